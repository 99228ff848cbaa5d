//! Three local services, each unreliable in its own way, and their clients.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub struct Services {
    pub fares: Client,
    pub forecasts: Client,
    pub guide: Client,
}

enum Behaviour {
    Answer(Value),
    Fail(StatusCode),
    Hang,
}

pub async fn start() -> io::Result<Services> {
    use Behaviour::{Answer, Fail, Hang};

    let fares = serve(|nth, city| match city {
        _ if nth % 3 == 1 => Fail(StatusCode::SERVICE_UNAVAILABLE),
        "lund" => Answer(json!(120)),
        "visby" => Answer(json!(340)),
        _ => Fail(StatusCode::NOT_FOUND),
    });
    let forecasts = serve(|nth, _| match nth % 12 {
        3..6 => Fail(StatusCode::INTERNAL_SERVER_ERROR),
        _ => Answer(json!("light rain")),
    });
    let guide =
        serve(|nth, _| if nth % 4 == 2 { Hang } else { Answer(json!("see the cathedral")) });
    Ok(Services { fares: fares.await?, forecasts: forecasts.await?, guide: guide.await? })
}

/// Starts a service that treats its nth request, about a city, as `behave` says.
async fn serve(behave: fn(u32, &str) -> Behaviour) -> io::Result<Client> {
    let requests = Arc::new(AtomicU32::new(0));
    let answer = async move |Query(query): Query<HashMap<String, String>>| {
        let city = query.get("city").ok_or(StatusCode::BAD_REQUEST)?;
        match behave(requests.fetch_add(1, Relaxed), city) {
            Behaviour::Answer(value) => Ok(Json(value)),
            Behaviour::Fail(status) => Err(status),
            Behaviour::Hang => {
                tokio::time::sleep(Duration::from_secs(60)).await;
                Err(StatusCode::GATEWAY_TIMEOUT)
            }
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(answer))).into_future());
    let http = reqwest::Client::builder().no_proxy().build().map_err(io::Error::other)?;
    Ok(Client { http, url })
}

pub struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    pub async fn ask<T: DeserializeOwned>(&self, city: &str) -> reqwest::Result<T> {
        let answer = self.http.get(&self.url).query(&[("city", city)]).send().await?;
        answer.error_for_status()?.json().await
    }
}
