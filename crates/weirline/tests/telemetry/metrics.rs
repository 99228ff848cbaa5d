//! The metrics as a scraper gets them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use tracing::subscriber::NoSubscriber;
use weirline::Metrics;
use weirline::prelude::*;
use weirline::wrapper::{Next, Reply, Wrapper, WrapperDescription};

use crate::{Outcome, client, subscribe};

#[test]
fn a_blocking_program_serves_until_the_server_is_dropped() -> Outcome {
    let _guard = subscribe(NoSubscriber::new());
    let pipeline = Pipeline::builder("p").build()?;
    let server = Metrics::new().with(&pipeline)?.serve("127.0.0.1:0")?;
    pipeline.run(())?;
    let (mut stream, mut answer) = (TcpStream::connect(server.address())?, String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    assert!(answer.contains("content-type: text/plain; version=0.0.4"), "{answer}");
    assert!(answer.contains("\npipeline_run_total{pipeline=\"p\"} 1\n"), "{answer}");

    let address = server.address();
    let taken = Metrics::new().serve(address).unwrap_err().to_string();
    assert!(taken.starts_with(&format!("cannot serve metrics on {address}: ")), "{taken}");
    drop(server);
    TcpListener::bind(address)?;
    Ok(())
}

#[tokio::test]
async fn an_async_program_serves_by_the_same_call() -> Outcome {
    let _guard = subscribe(NoSubscriber::new());
    let pipeline = Pipeline::builder("p").build()?;
    let server = Metrics::new().with(&pipeline)?.serve("127.0.0.1:0")?;
    pipeline.run_async(()).await?;
    let answer = client().get(format!("http://{}/metrics", server.address())).send().await?;
    assert!(answer.text().await?.contains("pipeline_run_total{pipeline=\"p\"} 1\n"));
    Ok(())
}

struct Gate(u64);

impl Wrapper for Gate {
    fn call<'a>(&'a self, next: Next<'a>) -> Reply<'a> {
        next.run()
    }

    fn describe(&self) -> WrapperDescription {
        let mut description = WrapperDescription::new("gate");
        description.state = Some("open");
        description.events.insert("passed", self.0);
        description
    }
}

#[test]
fn each_wrapper_has_series_of_its_own() -> Outcome {
    let step = step_fn!(|| ()).with_id("s").wrap(Gate(3)).wrap(Gate(5));
    let pipeline = Pipeline::<()>::builder("p").step(step).build()?;
    let text = Metrics::new().with(&pipeline)?.text();
    let labels = r#"pipeline="p",component="s",wrapper="#;
    for line in [
        format!(r#"pipeline_wrapper_event_total{{{labels}"gate",event="passed"}} 3"#),
        format!(r#"pipeline_wrapper_event_total{{{labels}"gate#2",event="passed"}} 5"#),
        format!(r#"pipeline_wrapper_state{{{labels}"gate",state="open"}} 1"#),
    ] {
        assert!(text.lines().any(|other| other == line), "no {line} in\n{text}");
    }
    Ok(())
}

struct File(String);

impl Indexable for File {
    fn uid(&self) -> Uid {
        self.0.as_str().into()
    }
}

#[step]
fn read(#[object] file: &File) -> Result<usize, String> {
    if file.0.ends_with('3') { Err(format!("{} is unreadable", file.0)) } else { Ok(file.0.len()) }
}

#[test]
fn ten_thousand_files_make_the_same_series_as_ten() -> Outcome {
    let _guard = subscribe(NoSubscriber::new());
    let pipeline = Pipeline::<File>::builder("files")
        .author_resolver(|file, _| format!("192.0.2.{}", file.0.len()))
        .index_one(|file: &File| file)
        .step(read.wrap(Gate(0)))
        .build()?;
    let metrics = Metrics::new().with(&pipeline)?;
    let series_after = |files: std::ops::Range<u32>| {
        files.for_each(|n| _ = pipeline.run(File(format!("/inbox/letter-{n}"))));
        let series = |line: &str| line.rsplit_once(' ').unwrap().0.to_owned();
        Vec::from_iter(metrics.text().lines().map(series))
    };
    let (few, many) = (series_after(0..10), series_after(10..10_000));
    assert_eq!(few, many);
    assert!(metrics.text().contains(r#"step="read",error="failed"} 1000"#));
    assert!(["letter", "unreadable", "192.0.2"].iter().all(|text| !many.concat().contains(text)));
    Ok(())
}
