//! The example that starts the server's page.

use std::process::Command;

use crate::support::*;

fn block(language: &str) -> &'static str {
    let page = include_str!("../../../../docs/server.md");
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
#[ignore = "needs curl"]
fn the_first_example_does_what_the_page_says() {
    let server = Server::start(block("yaml"));
    // The server has been started on a free port, and the commands wait for it to catch up.
    let script = block("sh").strip_prefix("weirline serve news.yaml &\n").unwrap();
    let caught_up =
        "until weirline status --json | grep -q '\"pending\": *0'; do :; done\nweirline status\n";
    let script =
        script.replace("127.0.0.1:7340", &server.address).replace("weirline status\n", caught_up);
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("weirline() {{ '{WEIRLINE}' \"$@\"; }}\n{script}")]);
    let ran = shell.env("WEIRLINE_SERVER", server.url()).env("no_proxy", "*").output().unwrap();
    let shown = String::from_utf8_lossy(&ran.stdout);
    assert!(
        ran.status.success() && shown.contains("soon"),
        "{shown}{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    assert_eq!(server.read("out.jsonl"), "{\"id\":\"a\",\"published\":\"2026-03-01T00:00:00Z\"}\n");
}
