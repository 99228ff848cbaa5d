//! examples/workers/worker.py.

use std::process::{Child, Command, Stdio};

use super::*;
use crate::support::signal;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/workers");

struct Python(Child);

impl Python {
    /// `change` is code that runs first, with the file as the module `worker`.
    fn start(server: &Server, change: &str) -> Self {
        let code = format!("import sys, time, worker\n{change}\nsys.exit(worker.main())");
        let mut command = Command::new("python3");
        command.args(["-B", "-c", &code, "test", "w"]).current_dir(FOLDER).stdin(Stdio::null());
        command.stderr(std::fs::File::create(server.path("python.log")).unwrap());
        Self(command.env("WEIRLINE_SERVER", server.url()).spawn().expect("python3"))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Python"]
fn it_edits_fails_reconnects_and_stops() {
    let mut server = Server::start(&pipeline("[{ id: w, remote: { from: a.title } }]"));
    let mut python = Python::start(&server, "");
    let start = format!(r#"{{"id":"a","n":[1.10,{}],"a":{{"title":"x \u00e5"}}"#, "9".repeat(5000));
    server.send(format!("{start}}}\n{}", r#"{"id":"b","a":{"title":[]}}"#));
    assert_eq!(server.settled(), [1, 0, 1]);
    assert_eq!(server.read("out.jsonl"), format!("{start},\"words\":2}}\n"));
    assert!(cause_of(&server, "b").contains("`a.title` is not text"));

    server.restart();
    server.send(documents(["c"]));
    assert_eq!(server.settled(), [2, 0, 1]);
    signal(python.0.id(), "TERM");
    assert_eq!(python.0.wait().unwrap().code(), Some(0));
}

#[test]
#[ignore = "needs Python"]
fn it_extends_a_lease_and_copies_numbers_as_they_are() {
    let server = Server::start(&pipeline("[{ id: w, remote: {}, timeout: 1500ms, retry: 0 }]"));
    let slow = "{'verdict': 'done', 'edits': [{'field': 'copy', 'value': document['n']}]}";
    let _python = Python::start(
        &server,
        &format!("worker.process = lambda document, _: time.sleep(4) or {slow}"),
    );
    server.send(r#"{"id":"a","n":1.10}"#);
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"id\":\"a\",\"n\":1.10,\"copy\":1.10}\n");
}

#[test]
#[ignore = "needs Python"]
fn a_wrong_parameter_stops_it_at_the_start() {
    let server = Server::start(&pipeline("[{ id: w, remote: { to: [] } }]"));
    assert_eq!(Python::start(&server, "").0.wait().unwrap().code(), Some(1));
    assert!(server.read("python.log").contains("`parameters.to`"));
}
