//! The example service, under a real Prometheus.

#[path = "../../examples/trips/flaky.rs"]
mod flaky;
#[path = "../../examples/trips/service.rs"]
mod service;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::net::TcpListener;
use tracing::subscriber::NoSubscriber;

use crate::{Outcome, client, subscribe};

const DASHBOARD: &str = include_str!("../../../../grafana/pipelines.json");

async fn start() -> Outcome<SocketAddr> {
    let router = service::router(service::pipeline(flaky::start().await?)?)?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}

async fn ask(service: SocketAddr, city: &str) -> Outcome<(u16, Value)> {
    let answer = client().get(format!("http://{service}/trips/{city}")).send().await?;
    Ok((answer.status().as_u16(), answer.json().await?))
}

#[tokio::test]
async fn it_answers_through_failures_and_says_how() -> Outcome {
    let _guard = subscribe(NoSubscriber::new());
    let service = start().await?;
    let (mut retried, mut fell_back, mut left_out) = (false, false, false);
    for _ in 0..12 {
        let (status, answer) = ask(service, "lund").await?;
        // A machine that stalls can miss the deadline.
        if status == 504 {
            continue;
        }
        assert!(status == 200 && answer["trip"]["fare"].is_u64(), "{answer}");
        let origins = answer["lineage"]["results"].as_array().unwrap();
        let origin = |step| origins.iter().find(|origin| origin["step"] == step).unwrap();
        retried |= origin("fare")["attempts"] == 2;
        fell_back |= origin("weather")["recovered"] == true;
        left_out |= answer["trip"]["tip"].is_null() && answer["unanswered"][0] == "tip";
    }
    assert_eq!((retried, fell_back, left_out), (true, true, true));
    assert_eq!(ask(service, "atlantis").await?.0, 404);
    Ok(())
}

struct Prometheus(Child);

impl Prometheus {
    fn scraping(target: SocketAddr, folder: &Path) -> Outcome<(Self, SocketAddr)> {
        let config = format!(
            "scrape_configs: [{{job_name: trips, scrape_interval: 500ms, \
             static_configs: [{{targets: ['{target}']}}]}}]"
        );
        fs::write(folder.join("prometheus.yml"), config)?;
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let child = Command::new("prometheus")
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"])
            .arg(format!("--web.listen-address={address}"))
            .current_dir(folder)
            .spawn()
            .map_err(|error| format!("cannot start prometheus: {error}"))?;
        Ok((Self(child), address))
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

async fn has_data(prometheus: SocketAddr, query: &str) -> Outcome<bool> {
    let request = client().get(format!("http://{prometheus}/api/v1/query"));
    let answer: Value = request.query(&[("query", query)]).send().await?.json().await?;
    assert_ne!(answer["errorType"], "bad_data", "{query}: {answer}");
    let series = answer["data"]["result"].as_array().ok_or("no result")?;
    Ok(series.iter().any(|series| series["value"][1] != "NaN"))
}

fn dashboard_queries() -> Outcome<Vec<String>> {
    let dashboard: Value = serde_json::from_str(DASHBOARD)?;
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = targets.map(|target| target["expr"].as_str().unwrap());
    let fill = |query: &str| query.replace("$pipeline", "trips").replace("$__rate_interval", "1m");
    Ok(queries.map(fill).collect())
}

#[tokio::test]
#[ignore = "needs prometheus and promtool"]
async fn prometheus_scrapes_it_and_each_query_of_the_dashboard_has_data() -> Outcome {
    let _guard = subscribe(NoSubscriber::new());
    let (service, folder) = (start().await?, tempfile::tempdir()?);
    let (_process, prometheus) = Prometheus::scraping(service, folder.path())?;

    let mut empty = dashboard_queries()?;
    assert_eq!(empty.len(), DASHBOARD.matches("\"expr\"").count());
    empty.push("up == 1".into());
    let started = Instant::now();
    while let Some(query) = empty.last() {
        assert!(started.elapsed() < Duration::from_secs(90), "no data for {query}");
        // Prometheus refuses connections, and then queries, while it starts.
        if has_data(prometheus, query).await.unwrap_or(false) {
            empty.pop();
        } else {
            ask(service, "lund").await?;
            ask(service, "atlantis").await?;
        }
    }

    let scrape = client().get(format!("http://{service}/metrics")).send().await?.text().await?;
    let path = folder.path().join("scrape");
    fs::write(&path, scrape)?;
    let check =
        Command::new("promtool").args(["check", "metrics"]).stdin(File::open(path)?).output()?;
    assert!(check.status.success(), "{check:?}");
    Ok(())
}
