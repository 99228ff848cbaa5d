//! Claims by hand: through `RemotePipeline`, and as the manual shows them.

use serde::{Deserialize, Serialize};
use weirline_client::wire::{Claim, State, Verdict};
use weirline_documents::Action;

use super::*;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Line { length: u128, marks: Vec<Option<f64>> },
}

#[test]
fn a_value_is_put_in_a_document_and_read_back_as_its_type() -> Result<(), Error> {
    let server =
        Server::start(&pipeline("[{ id: 'a/b c', remote: { n: 2 } }, { id: w, remote: {} }]"));
    let (pipeline, first) = (remote(&server), "a/b c");
    let shape = Shape::Line { length: u128::MAX, marks: vec![None, Some(0.1)] };
    let claim = Claim { wait_ms: Some(30_000), ..Claim::default() };
    block_on(async {
        let receipt =
            pipeline.send(&[json!({ "id": "x&y", "old": 1 }), json!(1)], Action::Update).await?;
        assert_eq!((receipt.accepted, receipt.refused[0].line), (1, 2));
        assert_eq!(pipeline.parameters::<Value>(first, None).await?, json!({ "n": 2 }));

        let leased = pipeline.claim(first, &claim).await?.remove(0);
        for name in ["kept", "dropped"] {
            pipeline.write_file(&leased.lease, name, Some("text/plain"), name).await?;
        }
        pipeline.remove_file(&leased.lease, "dropped").await?;
        let saved = leased.answer(Verdict::Save).set("in.shape", &shape)?;
        let done = leased.answer(Verdict::Done).remove("old")?.made_from("old")?;
        assert!(pipeline.answer(first, &[saved, done]).await?.refused.is_empty());
        assert!(pipeline.answer(first, &[leased.fail("late", false)]).await?.refused[0].late);

        let leased = pipeline.claim("w", &claim).await?.remove(0);
        assert_eq!((leased.get("in.shape")?, leased.get::<u8>("old")?), (Some(shape), None));
        assert!(leased.get::<u8>("in").is_err() && leased.action == Action::Update);
        assert_eq!(pipeline.read_file(&leased.lease, "kept").await?, b"kept");
        let dropped = pipeline.read_file(&leased.lease, "dropped").await;
        assert_eq!(dropped.unwrap_err().status(), Some(404));
        assert_eq!(pipeline.history("x&y").await?.versions[0].state, State::Waiting);
        Ok(())
    })
}

#[test]
fn the_requests_of_the_manual_get_the_replies_that_it_shows() {
    let page = include_str!("../../../../../docs/workers.md");
    let blocks = |language| page.split("```").filter_map(move |it| it.strip_prefix(language));
    let server = Server::start(blocks("yaml\n").next().unwrap());
    server.post("/v1/pipelines/news/documents", r#"{"id":"n1","title":"Down the weir"}"#).ok();
    let mut lease = "LEASE".to_owned();
    for block in blocks("http\n") {
        let (request, shown) = block.split_once("\n\n").unwrap();
        let (line, body) = request.split_once('\n').unwrap_or((request, ""));
        let (method, path) = line.split_once(' ').unwrap();
        let path = format!("/v1/pipelines/news{path}");
        let reply = match method {
            "GET" => server.get(&path),
            _ => server.post(&path, body.replace("LEASE", &lease)),
        };
        let text = reply.text.clone();
        lease = reply.ok()["documents"][0]["lease"].as_str().map_or(lease, Into::into);
        assert_eq!(text.trim(), shown.trim().replace("LEASE", &lease));
    }
    wait_for("the output", || server.read("out.jsonl").contains("\"words\":3").then_some(()));
}
