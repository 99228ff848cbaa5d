//! `weirline demo`: a server, a worker and a sender in one process, to see the admin page alive.

mod articles;
mod keywords;

use std::net::SocketAddr;
use std::time::Duration;
use std::{env, fs, io};

use clap::Args;
use tempfile::TempDir;
use tokio::time::MissedTickBehavior;
use tracing::Level;
use weirline_client::{Connection, Error, RemotePipeline, Worker};
use weirline_documents::{Action, Registry};
use weirline_server::{Server, Settings, Tokens};

use crate::messages::say;
use crate::serve::{address, host};
use crate::{Status, fail};

const FILE: &str = "news.yaml";
const TICK: Duration = Duration::from_millis(200);
const ADVICE: &str = "\
Made-up articles flow through the pipeline until you press Ctrl-C. Things to try on the page:
  1. Find the stage that fails, and open one of its dead letters.
  2. In the pipeline file, add '%Y-%m-%d' to the formats of parse-date. Try it, and apply it.
  3. Replay the dead letters, and see them delivered.
  4. Open a delivered document, and choose a field to see where its value came from.";

#[derive(Args)]
pub(crate) struct DemoArguments {
    /// The address of the page and the API; any but loopback needs WEIRLINE_ADMIN_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7340", value_parser = address)]
    listen: SocketAddr,
}

pub(crate) fn demo(arguments: DemoArguments, registry: &Registry) -> Result<Status, Status> {
    let folder = enter_new_folder().map_err(|why| {
        fail(format_args!("cannot make a temporary folder: {why}; set TMPDIR to another place"))
    })?;
    let (mut settings, token) = (Settings::default(), Tokens::from_environment().admin);
    settings.pipelines = vec![FILE.into()];
    settings.listen = arguments.listen;
    settings.tokens.admin = token.clone();
    settings.retention.bytes = 64 << 20;
    let status = host(settings, registry, "stopping", async |server| {
        let place = folder.path().display();
        say(Level::INFO, format_args!("its files are in {place}, which is removed at the end"));
        say(Level::INFO, ADVICE);
        keep_busy(server, token.as_deref()).await.map_err(fail)
    });
    // Some systems do not remove the current folder.
    let _ = env::set_current_dir(env::temp_dir());
    status
}

/// Paths in a pipeline file start at the current folder.
fn enter_new_folder() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("weirline-demo-").tempdir()?;
    env::set_current_dir(folder.path())?;
    fs::write(FILE, include_str!("news.yaml"))?;
    Ok(folder)
}

async fn keep_busy(server: &Server, token: Option<&str>) -> Result<(), Error> {
    let page = server.page_url();
    let api = page.rsplit_once('/').map_or(&*page, |(api, _)| api);
    let pipeline = Connection::new(api, token)?.pipeline("news");
    let worker = Worker::new::<keywords::Keywords>(pipeline.clone(), "keywords");
    tokio::select! {
        ended = worker.concurrency(4).ignoring_signals().run_async() => ended,
        ended = feed(&pipeline) => ended,
    }
}

/// From 20 to 60 articles a second, in a wave of about a minute.
async fn feed(pipeline: &RemotePipeline) -> Result<(), Error> {
    let (mut ticks, mut sent, mut due) = (tokio::time::interval(TICK), 0, 0.0);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for tick in 0u64.. {
        ticks.tick().await;
        let seconds = tick as f64 * TICK.as_secs_f64();
        let rate = 40.0 + 16.0 * (seconds / 10.0).sin() + 4.0 * (seconds / 1.7).sin();
        due += rate * TICK.as_secs_f64();
        let articles = Vec::from_iter((sent + 1..=due as u64).map(articles::article));
        sent = due as u64;
        match pipeline.send(&articles, Action::Add).await {
            Err(error) if !error.is_retryable() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
