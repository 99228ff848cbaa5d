//! The commands that talk to a server.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Server, documents, pipeline, wait_for};

const DATES: &str = "[{ id: date, date: { from: t, format: '%Y-%m-%d' } }]";

/// Standard output, then standard error.
#[track_caller]
fn exits(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

#[track_caller]
fn says(server: &Server, arguments: &str, status: i32, words: &str) -> String {
    let text = exits(status, &mut server.command(arguments));
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
    text
}

#[track_caller]
fn json_of(server: &Server, arguments: &str) -> Vec<Value> {
    let text = exits(0, &mut server.command(&format!("{arguments} --json --quiet")));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn send_reads_every_format_in_order() {
    let server = Server::start(&pipeline("[]"));
    let versions =
        String::from_iter((0..6000).map(|n| format!("{{\"id\":{},\"n\":{n}.0}}\n", n % 3000)));
    server.write("a.jsonl", &versions);
    server.write("b.csv", "id;name\n0;Åsa\n");
    server.write("c.json", "[\n {\n  \"id\": \"c\"\n }\n]");
    says(&server, "send a.jsonl b.csv c.json", 0, "test: 6002 read = 6002 accepted + 0 rejected");
    assert_eq!(server.settled(), [6002, 0, 0]);
    let output = server.read("out.jsonl");
    let of_first = Vec::from_iter(
        output.lines().filter(|it| it.starts_with("{\"id\":0,") || it.contains('Å')),
    );
    assert_eq!(
        of_first,
        [r#"{"id":0,"n":0.0}"#, r#"{"id":0,"n":3000.0}"#, r#"{"id":"0","name":"Åsa"}"#]
    );
}

#[test]
fn send_keeps_unreadable_and_refused_records_whole() {
    let server = Server::start(&pipeline("[]"));
    server.write("in.jsonl", "{\"id\":\n{\"id\":\"a\"}\n{\"no\":\"id\"}\n{\"id\":\"b\"}\n");
    let text =
        says(&server, "send test in.jsonl --action delete", 3, "4 read = 2 accepted + 2 rejected");
    assert!(
        text.contains("in.jsonl, line 1") && text.contains("are in test.rejects.jsonl"),
        "{text}"
    );
    let rejects = server.read("test.rejects.jsonl");
    let originals =
        rejects.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()["original"].take());
    assert_eq!(Vec::from_iter(originals), ["{\"id\":", "{\"no\":\"id\"}"]);
    assert_eq!(json_of(&server, "status --id b")[0]["versions"][0]["action"], "delete");

    says(&server, "send test.rejects.jsonl", 3, "2 read = 1 accepted + 1 rejected");
    says(&server, "send in.jsonl --rejects in.jsonl", 1, "never overwritten");
    says(&server, "send other in.jsonl", 1, "there is no pipeline `other`");
}

#[test]
fn send_does_not_wait_for_a_slow_input_and_outlasts_a_restart() {
    let mut server = Server::start(&pipeline("[]"));
    let mut command = server.command("send");
    command.stdin(Stdio::piped()).stderr(File::create(server.path("send.log")).unwrap());
    let mut sender = command.spawn().unwrap();
    let mut input = sender.stdin.take().unwrap();
    input.write_all(documents(["a"]).as_bytes()).unwrap();
    wait_for("the first", || server.read("out.jsonl").contains("\"a\"").then_some(()));
    server.kill();
    input.write_all(documents(["b"]).as_bytes()).unwrap();
    wait_for("a retry", || server.read("send.log").contains("trying again").then_some(()));
    server.restart();
    drop(input);
    assert_eq!(sender.wait().unwrap().code(), Some(0), "{}", server.read("send.log"));
    wait_for("the second", || server.read("out.jsonl").contains("\"b\"").then_some(()));
}

#[test]
fn send_gives_up_on_a_full_server_and_says_where() {
    let server = Server::prepare(&pipeline("[]")).with_arguments("--max-backlog 1").started();
    says(&server, "pause", 0, "paused");
    server.send(documents(["a"]));
    server.write("in.jsonl", documents(["b", "c"]));
    let text = says(&server, "send in.jsonl --retry-for 1", 1, "gave up after 1 s");
    assert!(text.contains("+ 2 unsent") && text.contains("from in.jsonl, line 1 on"), "{text}");
    assert!(!says(&server, "resume test", 0, "1 received").contains("paused"));
    says(&server, "send in.jsonl", 0, "2 accepted");
}

#[test]
fn status_shows_counts_backlogs_and_one_id() {
    let server = Server::start(&pipeline("[set: { fields: { n: 1.0 } }, { id: w, remote: {} }]"));
    server.send("{\"id\":\"a\",\t\"t\":\"\u{9b}\"}");
    server.claim_one("w");
    let text =
        says(&server, "status", 0, "1 received = 0 delivered + 0 discarded + 0 dead + 1 pending");
    assert!(
        text.contains("stage w: 1 waiting, 1 of them leased") && text.contains("worker w: 1 lease")
    );
    assert_eq!(json_of(&server, "status test")[0]["pending"], 1);
    let text = says(&server, "status --id a", 0, "waiting at w");
    assert!(text.contains("+ n: 1.0") && !text.contains('\u{9b}'), "{text}");
    assert_eq!(json_of(&server, "status --id a")[0]["versions"][0]["original"]["t"], "\u{9b}");
    says(&server, "status --id nobody", 1, "nobody");
}

#[test]
fn the_name_is_needed_beside_another_pipeline_and_the_token_is_never_printed() {
    let (token, wrong) = ("plum-0123456789abcdef0123456789", "pear-0123456789abcdef0123456789");
    let server = Server::prepare(&pipeline("[]")).with_variable("WEIRLINE_ADMIN_TOKEN", token);
    server.write("other.yaml", "stages: []\noutputs: [other.jsonl]");
    let server = server.with_arguments("other.yaml").started();
    let with = |token, arguments, status| {
        exits(status, server.command(arguments).env("WEIRLINE_TOKEN", token))
    };
    assert!(with(token, "pause", 2).contains("`test`, `other`"));
    assert_eq!(with(token, "status", 0).lines().count(), 2);
    for text in [with(wrong, "status", 1), with("pear\nx", "status", 2)] {
        assert!(text.contains("token") && !text.contains("pear"), "{text}");
    }
    assert!(
        !with(token, &format!("status --server http://a:pear@{}", server.address), 2)
            .contains("pear")
    );
}

#[test]
fn apply_checks_applies_and_rolls_back() {
    let server = Server::prepare(&pipeline("[]")).with_variable("TAG", "on-server");
    let server = server.with_arguments("--allow-env TAG").started();
    server.write(
        "test.yaml",
        "stages:\n  - set: { fields: { tag: '${TAG}' } }\noutputs: [out.jsonl]",
    );
    says(&server, "apply test.yaml --check", 0, "would change test");
    says(&server, "apply test.yaml", 0, "test now runs version 2");
    says(&server, "apply test.yaml", 0, "unchanged");
    server.write("bad.yaml", "name: test\nstages:\n  - sett: {}\n");
    let text = says(&server, "apply bad.yaml", 1, "error: bad.yaml:3:5: unknown");
    assert!(text.contains(" 3 |   - sett: {}"), "{text}");
    server.send(documents(["a"]));
    server.settled();
    assert_eq!(server.output(), [json!({ "id": "a", "tag": "on-server" })]);
    says(&server, "apply --rollback", 0, "version 3");
    says(&server, "apply --rollback=2 test", 0, "version 4");
    says(&server, "apply --rollback=9 test", 1, "9");
}

#[test]
fn dead_letters_are_listed_shown_replayed_and_removed() {
    let server = Server::start(&pipeline(DATES));
    let line = |id: &str, t: &str| format!("{}\n", json!({ "id": id, "t": t }));
    server.send(
        line("a", "2/1/2026") + &String::from_iter((0..1500).map(|n| line(&n.to_string(), "?"))),
    );
    assert_eq!(server.settled(), [0, 0, 1501]);
    says(&server, "dead list test --stage date", 0, "1501 dead letters");
    let first = json_of(&server, "dead list --query {\"equals\":{\"t\":\"2/1/2026\"}}");
    assert!(first.len() == 1 && first[0]["id"] == "a");
    let text = says(&server, &format!("dead show {}", first[0]["sequence"]), 0, "dead at date");
    assert!(text.contains("2/1/2026") && text.contains("date: failed"), "{text}");
    says(&server, "dead show --id nobody", 1, "no such dead letter");

    server.write("p.yaml", pipeline(&DATES.replace("%Y-%m-%d", "%d/%m/%Y")));
    says(&server, "apply p.yaml", 0, "version 2");
    says(&server, "dead replay", 0, "1501 dead letters replayed");
    assert_eq!(server.settled(), [1, 0, 1500]);
    says(&server, "dead remove test", 2, "--all");
    assert_eq!(json_of(&server, "dead remove --id 7")[0]["handled"], 1);
    says(&server, "dead remove --all", 0, "1499 dead letters removed");
    assert_eq!(server.settled(), [1, 1500, 0]);
}

#[test]
fn the_commands_of_the_manual_run() {
    let page = include_str!("../../../../docs/command-line.md");
    let section = page.split_once("## Talking to a server").unwrap().1;
    let script = section.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    let server = Server::start("name: news\nstages: []\noutputs: [out.jsonl]");
    server.write("articles.jsonl", documents(["a"]));
    let script = format!("weirline() {{ \"$0\" \"$@\"; }}\n{script}");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script, crate::support::WEIRLINE]).current_dir(server.path(""));
    assert!(exits(0, shell.env("WEIRLINE_SERVER", server.url())).contains("1 received"));
}
