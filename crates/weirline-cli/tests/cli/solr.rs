//! The `solr` output, against a stand-in.

use serde_json::{Value, json};

use crate::stand_in::Server;
use crate::stand_in::solr::Solr;
use crate::support::{A, Folder, Ran};

fn run(solr: &Solr, start: &str, documents: &[Value]) -> (Folder, Ran) {
    let folder = Folder::new(&format!("{start}\naction_field: op\noutputs:\n- {}", solr.output()));
    let folder = folder.with("in", String::from_iter(documents.iter().map(|it| format!("{it}\n"))));
    let ran = folder.run("run p.yaml in");
    (folder, ran)
}

#[test]
fn a_bad_document_costs_only_itself_whether_or_not_errors_are_tolerated() {
    for is_tolerant in [false, true] {
        let solr = Solr::start();
        solr.collection().is_tolerant = is_tolerant;
        let qty = |n: usize| if n % 7 == 3 { json!("many") } else { json!(n) };
        let documents = Vec::from_iter((0..12).map(|n| json!({ "id": n, "qty": qty(n) })));
        let (folder, ran) = run(&solr, "", &documents);
        ran.exits(3).says("10 delivered + 0 discarded + 2 rejected");
        assert_eq!(solr.ids(), ["0", "1", "11", "2", "4", "5", "6", "7", "8", "9"]);
        let rejects = folder.read("p.rejects.jsonl");
        assert!(rejects.contains("[doc=3] Error adding") && rejects.contains("[doc=10]"));
        assert_eq!(solr.server.requests().len() == 2, is_tolerant);
    }
}

#[test]
fn an_object_is_never_sent_as_a_partial_update() {
    let solr = Solr::start();
    let nested =
        json!({ "id": "a", "n": { "set": 1 }, "l": [{ "add": "x" }, { "add": [null, "y"] }] });
    let (_, ran) = run(&solr, "", &[nested, json!({ "id": "b", "_version_": 1 })]);
    ran.exits(3).says("`_version_`");
    assert_eq!(solr.ids(), ["a"]);
    assert_eq!(
        solr.collection().searchable["a"],
        json!({ "id": "a", "n.set": 1, "l.add": ["x", "y"] })
    );
}

#[test]
fn the_unique_key_gets_the_id_and_is_never_overwritten() {
    let solr = Solr::start();
    let documents = [json!({ "url": "u" }), json!({ "url": "v", "id": "w" }), json!({ "t": 1 })];
    run(&solr, "id_field: url", &documents).1.exits(3).says("its field `id` is not its id");
    assert!(matches!(&solr.ids()[..], [hash, u] if hash.len() == 32 && u == "u"));
}

#[test]
fn changes_of_one_id_keep_their_order_through_an_outage() {
    let solr = Solr::start();
    solr.collection().false_answers = vec![503];
    let (put, delete) =
        (|id, v| json!({ "id": id, "v": v }), |id| json!({ "id": id, "op": "delete" }));
    let documents = [put("a", 1), put("b", 1), delete("a"), put("a", 2), delete("b"), delete("c")];
    run(&solr, "", &documents).1.exits(0).says("6 delivered");
    assert_eq!(solr.ids(), ["a"]);
    assert_eq!(solr.collection().searchable["a"]["v"], 2);
}

#[test]
fn stale_children_go_and_those_of_a_like_parent_stay() {
    let (solr, split) = (Solr::start(), "stages: [split: { from: parts, to: part }]");
    let (d, like) = ("d \"x\"", "old/D \"x\"");
    let parent = |id, parts: usize| json!({ "id": id, "parts": vec![1; parts] });
    run(&solr, split, &[json!({ "id": d })]).1.exits(0);
    run(&solr, split, &[parent(d, 5), parent(like, 1)]).1.exits(0);
    assert_eq!(solr.ids().len(), 6);
    run(&solr, split, &[parent(d, 7), parent(d, 2)]).1.exits(0);
    assert_eq!(solr.ids(), [format!("{d}#0"), format!("{d}#1"), format!("{like}#0")]);
    run(&solr, split, &[json!({ "id": d, "parts": [1], "qty": "many" })]).1.exits(3);
    assert_eq!(solr.ids().len(), 3);
    run(&solr, split, &[json!({ "id": d, "op": "delete" })]).1.exits(0);
    assert_eq!(solr.ids(), [format!("{like}#0")]);
}

#[test]
fn a_wrong_setting_stops_the_run_and_rejects_nothing() {
    let (solr, page) = (Solr::start(), Server::start(|_| (200, "<html>".into())));
    let (url, page) = (&solr.server.url, &page.url);
    for (settings, message) in [
        (format!("url: '{url}/solr'"), "names no collection"),
        (format!("url: '{url}/solr/', collection: olds"), "404"),
        (format!("url: '{url}/solr/', collection: news, unique_key: k"), "with `unique_key`"),
        (format!("url: '{page}/solr/news'"), "check `url`"),
    ] {
        let folder = Folder::new(&format!("id_field: k\noutputs: [solr: {{ {settings} }}]"));
        let folder = folder.with("in", A.replace("id", "k"));
        folder.run("run p.yaml in").exits(1).says(message);
        assert_eq!(folder.names(), ["in", "p.yaml"]);
    }
}
