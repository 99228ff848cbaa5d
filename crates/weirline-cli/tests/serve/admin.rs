//! The admin page under a server: who may see it, and how it describes a pipeline.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "0123456789abcdef";

#[track_caller]
fn api(server: &Server, path: &str) -> Value {
    server.get(&format!("/pipeline-admin/api/{path}")).ok()
}

/// One property of each step or sink.
fn each(parts: &Value, pointer: &str) -> Value {
    parts.as_array().unwrap().iter().map(|it| it.pointer(pointer).cloned()).collect()
}

#[test]
fn the_server_names_its_page_and_leads_there() {
    let server = Server::start(&pipeline("[]"));
    let url = format!("{}/pipeline-admin", server.url());
    wait_for("the page's address", || server.log().lines().nth(1)?.ends_with(&url).then_some(()));
    let reply = server.request(Method::GET, "/").send().unwrap();
    assert_eq!((reply.url().as_str(), reply.status().as_u16()), (&*url, 200));
    let ping = api(&server, "ping");
    assert_eq!([&ping["is_server"], &ping["needs_token"]], [true, false]);
    assert_eq!(api(&server, "runs/test"), json!([]));
    server.get("/pipeline-admin/api/runs/other").refused(404, "there is no pipeline");
    for path in ["/pipeline-admin/api/kpi", "stats"] {
        let proxied = server.request(Method::GET, path).header("x-forwarded-for", "192.0.2.1");
        Reply::to(proxied).refused(403, "proxy");
    }
}

#[test]
fn only_the_admin_token_opens_the_page_s_api() {
    for (role, status) in [("ADMIN", 200), ("SEND", 401), ("WORK", 401)] {
        let server = Server::prepare(&pipeline("[]"));
        let server = server.with_variable(&format!("WEIRLINE_{role}_TOKEN"), TOKEN).started();
        let request = || server.request(Method::GET, "/pipeline-admin/api/pipeline");
        assert_eq!(Reply::to(request().bearer_auth(TOKEN)).status, status, "{role}");
        Reply::to(request()).refused(401, "admin token");
        assert_eq!(api(&server, "ping")["needs_token"], true);
        assert_eq!(server.get("/pipeline-admin").status, 200);
    }
}

#[test]
fn the_file_gives_the_graph_and_the_store_the_counts() {
    let server = Server::start(
        "name: test
stages:
  - { id: drop, discard: {}, when: { equals: { lang: xx } } }
  - { id: move, rename: { from: n, to: count } }
  - { id: number, convert: { from: count, type: integer }, retry: 2 }
  - { id: fix, set: { fields: { count: 0 } }, when: { touched: move } }
  - { id: keep-it, copy: { from: count, to: stats.count } }
outputs:
  - out.jsonl
  - { jsonl: { path: ./out2.jsonl }, when: { exists: stats } }
",
    );
    server.send(r#"[{"n":"1"},{"n":"many"},{"lang":"xx"}]"#);
    assert_eq!(server.settled(), [1, 1, 1]);
    let described = api(&server, "pipeline/test");
    let (steps, sinks) = (&described["steps"], &described["sinks"]);
    assert_eq!(each(steps, "/name"), json!(["discard", "rename", "convert", "set", "copy"]));
    assert_eq!(steps[0]["conditions"], json!([r#"{"equals":{"lang":"xx"}}"#]));
    assert_eq!(each(steps, "/reads"), json!([["lang"], ["n", "count"], ["count"], [], ["count"]]));
    let makes = json!([[], ["count", "-n"], ["count"], ["count"], ["stats.count"]]);
    assert_eq!(each(steps, "/makes"), makes);
    assert_eq!(each(steps, "/reads_input"), json!([true, true, false, false, false]));
    let sources = json!([[], [], ["move"], ["move"], ["number", "fix"]]);
    assert_eq!(each(steps, "/reads_from"), sources);
    assert_eq!(each(steps, "/counts/failure"), json!([0, 0, 1, 0, 0]));
    assert_eq!(steps[2]["wrappers"][0]["name"], "retry");
    assert_eq!(each(sinks, "/id"), json!(["out.jsonl", "out2.jsonl"]));
    assert_eq!(each(sinks, "/name"), json!(["jsonl", "jsonl"]));
    assert_eq!(each(sinks, "/reads_from"), json!([[], ["keep-it"]]));

    let kpi = api(&server, "kpi/test");
    assert_eq!(kpi["counts"], described["counts"]);
    assert_eq!(["total", "success", "failure"].map(|it| kpi["counts"][it].clone()), [3, 2, 1]);
    assert_eq!(kpi["samples"].as_array().unwrap().last().unwrap()["timed"], 3);
}

#[test]
fn lineage_gives_the_fields_of_scripts_and_workers() {
    let server = Server::start(&pipeline(
        "[{ id: s, script: { source: 'doc.b = doc.a; for n in 0..80 { doc[\"x\" + n] = n }' } },
          { id: w, remote: {} }, { id: p, pool: {} }, { id: c, copy: { from: e, to: f } }]",
    ));
    server.send(r#"{"id":"1","a":1}"#);
    for (worker, from, to, verdict) in [("w", "b", "d", "done"), ("any", "d", "e", "processed")] {
        let edits = json!([{ "field": to, "value": 2 }]);
        let answer = json!({ "verdict": verdict, "edits": edits, "reads": [from] });
        assert_eq!(server.answer(worker, &server.claim_one(worker), answer), Value::Null);
    }
    assert_eq!(server.settled(), [1, 0, 0]);

    let steps = &api(&server, "pipeline/test")["steps"];
    assert_eq!(each(steps, "/reads/0"), json!(["a", "b", "d", "e"]));
    assert_eq!(each(steps, "/reads_from"), json!([[], ["s"], ["w"], ["p"]]));
    assert_eq!(steps[0]["makes"].as_array().unwrap().len(), 50);
    assert_eq!(each(steps, "/counts/total"), json!([1, 1, 1, 1]));
    let is_timed = [0, 1, 2, 3].map(|at| steps[at]["counts"]["timing"].is_object());
    assert_eq!(is_timed, [true, false, false, true]);
}

#[test]
fn a_stage_is_summed_over_documents_and_children() {
    let stages = "[{ split: { from: items } }, { set: { fields: { seen: true } } }]";
    let server = Server::start(&pipeline(stages));
    server.send(r#"[{"id":"a","items":[1,2,3]},{"id":"b"}]"#);
    assert_eq!(server.settled(), [2, 0, 0]);
    let described = api(&server, "pipeline/test");
    assert_eq!(each(&described["steps"], "/counts/total"), json!([2, 4]));
    for (counts, timed) in [(&described["counts"], 2.0), (&described["steps"][1]["counts"], 4.0)] {
        let seconds = |name| counts["timing"][name].as_f64().unwrap();
        assert_eq!((seconds("total") / seconds("mean")).round(), timed);
    }
}

#[test]
fn a_description_holds_no_secret() {
    let file = "name: test
stages:
  - copy: { from: a, to: '${FIELD}' }
    when: { any: [{ equals: { key: '${KEY}' } }, { equals: { password: classified-3 } }] }
outputs:
  - jsonl: { path: '${FIELD}.jsonl' }
  - { opensearch: { url: 'http://me:classified-4@127.0.0.1:PORT', index: news }, when: { exists: no } }
  - { opensearch: { url: 'http://127.0.0.1:PORT', index: news }, when: { exists: no } }
";
    let index = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = index.local_addr().unwrap().port().to_string();
    let server =
        Server::prepare(&file.replace("PORT", &port)).with_variable("FIELD", "classified-1");
    let server = server.with_variable("KEY", "classified\"2").started();
    let described = api(&server, "pipeline/test");
    assert!(!described.to_string().contains("classified"), "{described}");
    assert_eq!(described["steps"][0]["makes"], json!(["${FIELD}"]));
    let ids = json!(["${FIELD}.jsonl", "opensearch news", "opensearch news 2"]);
    assert_eq!(each(&described["sinks"], "/id"), ids);
}
