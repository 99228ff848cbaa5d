//! Documents on their way from a request to the outputs.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

#[test]
fn a_document_passes_a_remote_stage_between_local_ones() {
    let server = Server::start(&pipeline(
        "[trim: { from: t }, { id: w, remote: {} }, uppercase: { from: u }]",
    ));
    server.send(r#"{"id":"a","t":" x ","n":1.50}"#);
    let leased = server.claim_one("w");
    assert_eq!(leased["document"]["t"], "x");
    let done =
        json!({ "verdict": "done", "reads": ["t"], "edits": [{ "field": "u", "value": "y" }] });
    assert!(server.answer("w", &leased, done).is_null());
    assert_eq!(server.settled(), [1, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"id\":\"a\",\"t\":\"x\",\"n\":1.50,\"u\":\"Y\"}\n");

    let version = &server.get("history?id=a").ok()["versions"][0];
    let stages = version["trace"]["stages"].as_array().unwrap();
    let edits = stages
        .iter()
        .map(|it| json!([it["stage"], it["edits"][0]["before"], it["edits"][0]["value"]]));
    assert_eq!(
        json!(Vec::from_iter(edits)),
        json!([["trim", " x ", "x"], ["w", null, "y"], ["uppercase", "y", "Y"]])
    );
    assert_eq!((&version["state"], &stages[1]["reads"]), (&json!("delivered"), &json!(["t"])));
}

#[test]
fn serve_and_run_write_the_same_bytes() {
    let stages =
        include_str!("../../../../examples/news/pipeline.yaml").replace("name: news", "name: test");
    let input = include_str!("../../../../examples/news/articles.jsonl");
    let server = Server::start(&stages);
    server.write("in.jsonl", input);
    server.send(input);
    assert_eq!(server.settled()[2], 0);
    let ran = server.run("run p.yaml in.jsonl");
    assert!(!ran.stdout.is_empty());
    assert_eq!(server.read("stdout").into_bytes(), ran.stdout);
}

#[test]
fn a_bad_line_costs_only_itself_and_a_document_without_an_id_gets_one() {
    let server = Server::start(&pipeline("[]"));
    let receipt = server.send("\u{feff}{\"id\":7}\r\n\r\n{\"id\":\n[1]\n{\"t\":1}\n{\"t\":1}");
    let lines = |key: &str| {
        Vec::from_iter(receipt[key].as_array().unwrap().iter().map(|it| it["line"].clone()))
    };
    assert_eq!(
        (&receipt["accepted"], lines("refused"), lines("given_ids")),
        (&json!(3), vec![json!(3), json!(4)], vec![json!(5), json!(6)])
    );
    assert_ne!(receipt["given_ids"][0]["id"], receipt["given_ids"][1]["id"]);
    assert_eq!(server.settled(), [3, 0, 0]);
    assert_eq!(server.read("out.jsonl"), "{\"id\":7}\n{\"t\":1}\n{\"t\":1}\n");
    let given = receipt["given_ids"][0]["id"].as_str().unwrap();
    assert_eq!(
        server.get(&format!("history?id={given}")).ok()["versions"][0]["original"],
        json!({ "t": 1 })
    );
    server.get("history?id=8").refused(404, "no document `8`");
}

#[test]
fn a_list_or_a_pretty_object_is_read_as_its_documents() {
    let server = Server::start(&pipeline("[]"));
    assert_eq!(server.send("[\n {\"id\": \"a\"},\n {\"id\": \"b\"}\n]")["accepted"], 2);
    assert_eq!(server.send("{\n \"id\": \"c\",\n \"n\": 1.0\n}\n")["accepted"], 1);
    for broken in
        ["{\n \"l\": [\n  {\"k\":1}\n ],\n}", "{\"l\": [\n  {\"k\":1}\n],}", "[\n{\"k\":1}\n"]
    {
        server.post("documents", broken).refused(400, "nothing was accepted");
    }
    server.settled();
    assert_eq!(
        server.output(),
        [json!({ "id": "a" }), json!({ "id": "b" }), json!({ "id": "c", "n": 1.0 })]
    );
}

#[test]
fn a_file_is_told_of_a_delete_and_of_sequence_numbers() {
    let server = Server::start(&format!("sequence_field: seq\n{}", pipeline("[]")));
    server.send(documents(["a"]));
    let receipt = server.post("documents?action=delete", "{\"id\":\"a\"}\n{}").ok();
    assert!(receipt["refused"][0]["cause"].as_str().unwrap().contains("a delete needs an id"));
    server.send(r#"{"id":"b","seq":1}"#);
    assert_eq!(server.settled(), [2, 0, 1]);
    let output = server.output();
    assert_eq!((&output[0]["_action"], &output[1]["_action"]), (&json!(null), &json!("delete")));
    assert!(output[0]["seq"].as_i64().unwrap() < output[1]["seq"].as_i64().unwrap());
    server.post("documents?action=remove", "{}").refused(400, "use add, update or delete");
}

#[test]
fn a_later_version_waits_for_the_one_that_a_worker_has() {
    let server = Server::start(&pipeline("[{ id: w, remote: {}, when: { exists: slow } }]"));
    server.send("{\"id\":\"a\",\"slow\":1}\n{\"id\":\"a\",\"v\":2}\n{\"id\":\"b\"}");
    let leased = server.claim_one("w");
    wait_for("b", || (server.stats()["delivered"] == 1).then_some(()));
    let states = server.get("history?id=a").ok();
    assert_eq!(
        [&states["versions"][0]["state"], &states["versions"][1]["state"]],
        ["held", "waiting"]
    );
    server.answer("w", &leased, json!({ "verdict": "done" }));
    server.settled();
    assert_eq!(
        server.output(),
        [json!({ "id": "b" }), json!({ "id": "a", "slow": 1 }), json!({ "id": "a", "v": 2 })]
    );
}

#[test]
fn an_id_that_a_stage_gives_keeps_its_order_and_finds_its_document() {
    let server = Server::start(&pipeline("[copy: { from: url, to: id }, { id: w, remote: {} }]"));
    server.send("{\"url\":\"u\",\"v\":1}\n{\"url\":\"u\",\"v\":2}");
    server.waiting(2);
    for version in [1, 2] {
        let leased = server.claim("w", json!({ "most": 9, "wait_ms": 30_000 }));
        assert_eq!((leased.len(), &leased[0]["document"]["v"]), (1, &json!(version)));
        server.answer("w", &leased[0], json!({ "verdict": "done" }));
    }
    server.settled();
    assert_eq!(server.get("history?id=u").ok()["versions"].as_array().unwrap().len(), 2);
}

#[test]
fn children_wait_one_by_one_and_are_delivered_together() {
    let stages = "[split: { from: items, to: item }, { id: w, remote: {}, when: { not_equals: { item: q } } }, \
                  { set: { fields: { seen: true } }, when: { touched: w } }]";
    let server = Server::start(&pipeline(stages));
    server.send(r#"{"id":"o","items":["p","q","r","s"]}"#);
    server.waiting(3);
    let leased = server.claim("w", json!({ "most": 9 }));
    server.answer("w", &leased[2], json!({ "verdict": "discard" }));
    server.answer(
        "w",
        &leased[1],
        json!({ "verdict": "done", "edits": [{ "field": "n", "value": null }] }),
    );
    assert_eq!(server.get("history?id=o%232").ok()["versions"][0]["state"], "waiting");
    server.answer("w", &leased[0], json!({ "verdict": "done" }));
    assert_eq!(server.settled(), [1, 0, 0]);
    let brief =
        server.output().into_iter().map(|it| json!([it["id"], it["parent_id"], it["seen"]]));
    assert_eq!(
        json!(Vec::from_iter(brief)),
        json!([["o#0", "o", null], ["o#1", "o", null], ["o#2", "o", true]])
    );
    let trace = &server.get("history?id=o").ok()["versions"][0]["trace"];
    let fates = trace["children"].as_array().unwrap().iter().map(|it| it["fate"].clone());
    assert_eq!(Vec::from_iter(fates), ["kept", "kept", "kept", "discarded"]);
}

#[test]
fn files_reach_local_stages_and_workers_and_survive_a_replay() {
    let server = Server::start(&pipeline("[{ id: w, remote: {} }, extract: { to: text }]"));
    let form = "--b\r\nContent-Disposition: form-data; name=\"document\"\r\n\r\n{\"id\":\"a\"}\r\n\
                --b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"n.txt\"\r\n\r\nfirst\r\n--b--\r\n";
    let request = server
        .request(Method::POST, "documents")
        .header("content-type", "multipart/form-data; boundary=b");
    Reply::to(request.body(form)).ok();
    for verdict in [json!({ "verdict": "fail", "lasting": true }), json!({ "verdict": "done" })] {
        server.post("dead/replay", json!({ "all": true })).ok();
        let leased = server.claim_one("w");
        let file = format!("leases/{}/file?name=n.txt", leased["lease"].as_str().unwrap());
        assert_eq!(server.get(&file).text, "first");
        assert_eq!(Reply::to(server.request(Method::PUT, &file).body("second")).status, 204);
        server.answer("w", &leased, verdict);
        server.get(&file).refused(409, "the lease has ended");
        server.settled();
    }
    assert_eq!(server.output(), [json!({ "id": "a", "text": "second" })]);
}

#[test]
fn a_pause_keeps_accepting_and_outlasts_a_restart() {
    let mut server = Server::start(&pipeline("[]"));
    server.post("pause", "").ok();
    server.send(documents(["a"]));
    server.restart();
    assert_eq!(server.get("history?id=a").ok()["versions"][0]["state"], "queued");
    assert_eq!(
        (&server.stats()["paused"], &server.stats()["unstarted"]),
        (&json!(true), &json!(1))
    );
    server.post("resume", "").ok();
    assert_eq!(server.settled(), [1, 0, 0]);
}

#[test]
fn a_full_backlog_acknowledges_nothing() {
    let server = Server::prepare(&pipeline("[]")).with_arguments("--max-backlog 2").started();
    server.post("pause", "").ok();
    server.send(documents(["a", "b"]));
    let refused = server.request(Method::POST, "documents").body(documents(["c"])).send().unwrap();
    assert_eq!(
        (refused.status().as_u16(), refused.headers().contains_key("retry-after")),
        (429, true)
    );
    server.post("resume", "").ok();
    assert_eq!(server.settled(), [2, 0, 0]);
    server.send(documents(["c"]));
}

#[test]
fn finished_documents_are_kept_only_within_their_limits() {
    for limit in ["--keep-mib 0", "--keep-for 1ms"] {
        let server = Server::prepare(&pipeline("[]")).with_arguments(limit).started();
        server.send(documents(["a"]));
        assert_eq!(server.settled(), [1, 0, 0]);
        wait_for("its removal", || (server.get("history?id=a").status == 404).then_some(()));
    }
}

#[test]
fn sigterm_delivers_what_it_can_and_repeats_nothing() {
    let mut server = Server::start(&pipeline("[]"));
    server.send(documents(0..5000));
    assert_eq!(server.terminate(), Some(0));
    server.restart();
    assert_eq!((server.settled(), server.output().len()), ([5000, 0, 0], 5000));
}

#[test]
fn what_would_be_taken_for_something_else_is_refused() {
    let server = Server::prepare(&pipeline("[]")).with_arguments("--allow-dir .").started();
    let typed = |media_type: &str, body: String| {
        Reply::to(
            server.request(Method::POST, "documents").header("content-type", media_type).body(body),
        )
    };
    typed("text/csv", "id\na\n".into()).refused(415, "`weirline send`");
    let file = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"n\"\r\n\r\n\r\n";
    typed("multipart/form-data; boundary=b", format!("{file}{file}--b--"))
        .refused(400, "two files are named `n`");
    server
        .post("check", json!({ "text": "{ name: test, outputs: [no/out.jsonl] }" }))
        .refused(422, "cannot write no/");
    for command in ["send nosuch.jsonl", "send p.yaml", "dead replay 999"] {
        assert_eq!(server.run(command).status.code(), Some(1), "{command}");
    }
    assert_eq!(server.settled(), [0, 0, 0]);
}

#[test]
fn an_add_never_reads_as_a_delete_in_a_file() {
    let lines = "{\"id\":\"a\",\"_action\":\"Delete\"}\n{\"id\":\"b\",\"_action\":\"buy\"}";
    let server = Server::start(&pipeline("[]"));
    server.send(lines);
    assert_eq!(server.settled(), [1, 0, 1]);
    assert_eq!(server.output(), [json!({ "id": "b", "_action": "buy" })]);
    assert!(server.post("dead/search", "").text.contains("`action_field: _action`"));

    let server = Server::start(&format!("action_field: op\n{}", pipeline("[]")));
    server.send(lines);
    assert_eq!(server.settled(), [2, 0, 0]);
}

#[test]
fn a_delete_never_reads_as_an_add_in_a_table() {
    let by_stage = "action_field: op\nstages: [{ set: { fields: { op: delete } }, when: { not: { exists: t } } }]";
    for (top, request, field) in [
        ("", "documents?action=delete", "_action"),
        ("action_field: op", "documents?action=delete", "op"),
        (by_stage, "documents", "op"),
    ] {
        let served = |columns: &str, when: &str| {
            let output = format!("{{ csv: {{ path: out.csv, columns: [{columns}] }}{when} }}");
            let server = Server::start(&format!("name: test\n{top}\noutputs: [{output}]"));
            server.send(r#"{"id":"a","t":"x"}"#);
            server.post(request, documents(["a"])).ok();
            (server.settled(), server.read("out.csv"), server.post("dead/search", "").text)
        };
        // With an `action_field`, only a `when` that names an action gets such a table past `check`.
        let (counts, rows, letters) = served("id, t", ", when: { not: { action: update } }");
        assert_eq!((counts, &*rows), ([1, 0, 1], "id,t\na,x\n"));
        assert!(letters.contains(&format!("list `{field}` in its `columns`")), "{letters}");
        let (counts, rows, _) = served(&format!("id, t, {field}"), "");
        assert_eq!((counts, rows), ([2, 0, 0], format!("id,t,{field}\na,x,\na,,delete\n")));
        let (counts, rows, _) = served("id, t", ", when: { not: { action: delete } }");
        assert_eq!((counts, &*rows), ([1, 1, 0], "id,t\na,x\n"));
    }
}

#[test]
fn a_server_says_that_it_reads_no_stream() {
    let stream = "jetstream: { url: '${NO_SUCH_URL}', stream: s }";
    let server = Server::start(&format!("inputs: [{stream}]\n{}", pipeline("[]")));
    assert!(server.log().contains("needs `weirline run p.yaml`"), "{}", server.log());
    let server = Server::start(&format!("# jetstream\n{}", pipeline("[]")));
    assert!(!server.log().contains("weirline run"), "{}", server.log());
}

#[test]
fn send_fails_if_the_server_refuses_every_line() {
    let server = Server::start(&pipeline("[]"));
    server.write("in.jsonl", "{\"n\":1}\n{\"n\":2}\n");
    let sent = server.run("send in.jsonl --action delete --rejects rejects.jsonl");
    assert_eq!(sent.status.code(), Some(3));
    assert_eq!(server.read("rejects.jsonl").matches("a delete needs an id").count(), 2);
}
