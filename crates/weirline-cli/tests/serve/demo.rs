//! `weirline demo`.

use std::fs;
use std::process::Child;

use serde_json::json;

use crate::support::*;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn the_demo_can_be_mended_as_it_says_and_leaves_nothing() {
    // It lends its folder and its client, and is never started.
    let mut server = Server::prepare("");
    fs::create_dir(server.path("tmp")).unwrap();
    let mut command = server.command("demo --listen 127.0.0.1:0");
    command.env("TMPDIR", server.path("tmp")).stderr(fs::File::create(server.path("log")).unwrap());
    let mut demo = Running(command.spawn().unwrap());
    let log = wait_for("the advice", || Some(server.log()).filter(|it| it.contains("'%Y-%m-%d'")));
    let page = log.split_once("the admin page is at http://").unwrap().1;
    server.address = page.split_once("/pipeline-admin").unwrap().0.to_owned();

    let at = |path: &str| format!("/v1/pipelines/news/{path}");
    let count = |name: &str| server.get(&at("stats")).ok()[name].as_u64().unwrap();
    wait_for("both fates", || (count("dead") > 0 && count("delivered") > 0).then_some(()));
    let letter = &server.post(&at("dead/search"), "{}").ok()["letters"][0];
    assert_eq!(letter["stage"], "parse-date");
    let text = server.get(&at("versions/1")).ok()["text"].as_str().unwrap().to_owned();
    let mended = json!({ "text": text.replace("%H:%M'", "%H:%M', '%Y-%m-%d'") });
    assert_eq!(server.post(&at("versions"), mended).ok()["warnings"], json!([]));
    server.post(&at("dead/replay"), r#"{"all":true}"#).ok();
    let history = at(&format!("history?id={}", letter["id"].as_str().unwrap()));
    let version = wait_for("its delivery", || {
        Some(server.get(&history).ok()["versions"][0].clone())
            .filter(|it| it["state"] == "delivered")
    });
    assert_eq!(version["trace"]["output"]["keywords"].as_array().unwrap().len(), 3);

    signal(demo.0.id(), "INT");
    assert_eq!(demo.0.wait().unwrap().code(), Some(0));
    assert_eq!(fs::read_dir(server.path("tmp")).unwrap().count(), 0);
}
