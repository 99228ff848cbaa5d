//! An axum service with the admin page under `/ops`. It makes its own traffic, so the page is alive.
//!
//! `cargo run -p weirline-admin --example mounted -- [ADDR] [--token T] [--steps N]`

mod mounted {
    pub mod orders;
    pub mod sentences;
    pub mod trips;
    pub mod wide;
}

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use mounted::{orders, sentences, trips, wide};
use tokio::net::TcpListener;
use weirline::Pipeline;
use weirline_admin::{Admin, PATH};

const USAGE: &str = "usage: mounted [ADDR] [--token T] [--steps N], with N from 1 to 1000";

#[derive(Default)]
struct Options {
    address: Option<String>,
    token: Option<String>,
    steps: Option<usize>,
}

fn options() -> Option<Options> {
    let mut arguments = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned());
    let mut options = Options::default();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--token" => options.token = Some(arguments.next()?),
            "--steps" => {
                let steps = arguments.next()?.parse().ok();
                options.steps = Some(steps.filter(|steps| (1..=1000).contains(steps))?);
            }
            _ if argument.starts_with('-') || options.address.is_some() => return None,
            _ => options.address = Some(argument),
        }
    }
    Some(options)
}

async fn serve(options: Options) -> Result<(), Box<dyn Error>> {
    let (trips, sentences, orders) =
        (trips::pipeline()?, sentences::pipeline()?, orders::pipeline()?);
    let wide = options.steps.map(wide::pipeline).transpose()?;

    // The page shows values of these types, and only the names of others, such as `Account`.
    let mut admin = Admin::new()
        .with(&trips)
        .show::<trips::Request>()
        .show::<trips::Route>()
        .show::<trips::Weather>()
        .show::<trips::Trip>()
        .show_as(|fare: &trips::Fare| format!("€{}", fare.0))
        .with(&sentences)
        .show::<&str>()
        .show::<sentences::Matches>()
        .with(&orders)
        .show::<orders::Cents>();
    admin = wide.iter().fold(admin, |admin, wide| admin.with(wide));
    admin = options.token.into_iter().fold(admin, Admin::token);

    let listener =
        TcpListener::bind(options.address.as_deref().unwrap_or("127.0.0.1:8080")).await?;
    let address = listener.local_addr()?;
    let planner = trips.clone();
    let app = Router::new()
        .route("/trips/{city}", get(async move |Path(city)| plan(&planner, city).await))
        .nest("/ops", admin.router(address)?);
    println!("{}", weirline_admin::url(address).replace(PATH, &format!("/ops{PATH}")));

    drive(trips, 200, trips::request);
    drive(sentences, 20, sentences::sentence);
    drive(orders, 600, orders::order);
    wide.into_iter().for_each(|wide| drive(wide, 500, |number| number));
    Ok(axum::serve(listener, app).await?)
}

async fn plan(trips: &Pipeline<trips::Request>, city: String) -> (StatusCode, String) {
    let planned = trips.run_async(trips::Request { traveller: "guest", city }).await;
    match planned.and_then(|mut output| output.take::<trips::Trip>()) {
        Ok(trip) => (StatusCode::OK, format!("{trip}\n")),
        Err(error) => (StatusCode::BAD_GATEWAY, format!("{error}\n")),
    }
}

/// Stands in for clients: starts a run about every so many milliseconds.
fn drive<I: Send + Sync + 'static>(pipeline: Pipeline<I>, millis: u64, input: fn(usize) -> I) {
    tokio::spawn(async move {
        for number in 0.. {
            let pipeline = pipeline.clone();
            tokio::spawn(async move { pipeline.run_async(input(number)).await });
            pause(millis).await;
        }
    });
}

/// Stands in for a remote service, which takes about so many milliseconds.
async fn pause(millis: u64) {
    let spread = 0.7 + 0.6 * fastrand::f64();
    tokio::time::sleep(Duration::from_millis(millis).mul_f64(spread)).await;
}

#[tokio::main]
async fn main() -> ExitCode {
    let Some(options) = options() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let served = serve(options).await.inspect_err(|error| eprintln!("error: {error}"));
    served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
