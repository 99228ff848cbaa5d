//! Against a real OpenSearch, at `WEIRLINE_OPENSEARCH_URL`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::RUN;
use super::engine::{operations, refusal};
use super::routing::shrink;
use super::server::{call, serve};
use crate::support::Folder;

/// An index that does not exist yet, and goes with this value.
struct Index {
    url: String,
    name: String,
}

impl Index {
    fn new(name: &str) -> Self {
        let url =
            std::env::var("WEIRLINE_OPENSEARCH_URL").expect("WEIRLINE_OPENSEARCH_URL is unset");
        Self { url, name: format!("weirline-test-{}-{name}", std::process::id()) }
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) = call(&self.url, method, &format!("/{}{path}", self.name), &body);
        assert_eq!(status, 200, "{reply}");
        serde_json::from_str(&reply).unwrap()
    }

    fn documents(&self) -> BTreeMap<String, Value> {
        self.call("POST", "/_refresh", &Value::Null);
        let (mut documents, mut query) =
            (BTreeMap::new(), json!({ "size": 10_000, "sort": ["_doc"] }));
        loop {
            let page = self.call("POST", "/_search", &query);
            let hits = page["hits"]["hits"].as_array().unwrap();
            documents.extend(
                hits.iter().map(|it| (it["_id"].as_str().unwrap().into(), it["_source"].clone())),
            );
            let Some(last) = hits.get(9_999) else { return documents };
            query["search_after"] = last["sort"].clone();
        }
    }

    fn folder(&self, top: &str, url: &str, settings: &str) -> Folder {
        let output = format!("opensearch: {{ url: '{url}', index: {}, {settings} }}", self.name);
        Folder::new(&format!("action_field: op\n{top}\noutputs: [{output}]"))
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        call(&self.url, "DELETE", &format!("/{}", self.name), "");
    }
}

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % sides
    }
}

/// Gives its URL, and how often it injected each fault.
fn faulty_proxy(to: &str) -> (String, Arc<Mutex<BTreeMap<&'static str, u32>>>) {
    let (to, dice, faults) =
        (to.to_owned(), Mutex::new(Dice(7)), Arc::<Mutex<BTreeMap<_, _>>>::default());
    let counted = Arc::clone(&faults);
    let url = serve(false, move |request| {
        let happens = |fault, one_in| {
            let happens = dice.lock().unwrap().roll(one_in) == 0;
            *counted.lock().unwrap().entry(fault).or_default() += u32::from(happens);
            happens
        };
        let pass = |body: &str| call(&to, &request.method, &request.path, body);
        if happens("429", 15) {
            return Some((429, String::new()));
        }
        if !request.path.ends_with("_bulk") {
            return Some(pass(&request.body)).filter(|_| !happens("lost", 15));
        }
        let sent = operations(&request.body);
        if sent.len() > 1 && happens("413", 8) {
            return Some((413, String::new()));
        }
        let held = Vec::from_iter(sent.iter().map(|_| happens("item 429", 500)));
        let passed = sent.iter().zip(&held).filter(|it| !it.1).map(|it| it.0.lines.as_str());
        let reply: Value = match String::from_iter(passed) {
            body if body.is_empty() => json!({ "items": [] }),
            body => serde_json::from_str(&pass(&body).1).unwrap(),
        };
        let mut results = reply["items"].as_array().unwrap().iter().cloned();
        let items =
            held.iter().map(|&held| if held { refusal(429) } else { results.next().unwrap() });
        let reply = json!({ "errors": true, "items": Vec::from_iter(items) });
        Some((200, reply.to_string())).filter(|_| !happens("lost", 15))
    });
    (url, faults)
}

#[test]
#[ignore = "needs OpenSearch"]
fn mixed_operations_through_a_faulty_proxy_leave_what_a_model_predicts() {
    let index = Index::new("mixed");
    let (url, faults) = faulty_proxy(&index.url);
    let (mut dice, mut model, mut input, mut id) = (Dice(1), BTreeMap::new(), String::new(), 0);
    for version in 0..100_000 {
        // A quarter follow an operation on the same id at once.
        id = if dice.roll(4) == 0 { id } else { dice.roll(20_000) };
        let op = ["add", "add", "update", "delete"][dice.roll(4) as usize];
        let document = json!({ "id": id, "op": op, "version": version });
        input += &format!("{document}\n");
        match op {
            "delete" => model.remove(&id.to_string()),
            _ => model.insert(id.to_string(), document),
        };
    }
    let ran = index.folder("", &url, "").with("in.jsonl", input).run(RUN).exits(0);
    println!("{}{faults:?}", ran.says("100000 read = 100000 delivered").stderr);
    assert!(index.documents() == model);
    assert_eq!(faults.lock().unwrap().values().filter(|&&count| count > 0).count(), 4);
}

#[test]
#[ignore = "needs OpenSearch"]
fn parents_that_grow_and_shrink_through_a_faulty_proxy_leave_what_a_model_predicts() {
    let index = Index::new("parents");
    let (url, _) = faulty_proxy(&index.url);
    let (mut dice, mut latest, mut input) = (Dice(2), BTreeMap::new(), String::new());
    for version in 0..3000 {
        let (id, parts) = (format!("docs/{}.md", dice.roll(1000)), dice.roll(6));
        let op = if parts == 0 { "delete" } else { "add" };
        input +=
            &format!("{}\n", json!({ "id": id, "op": op, "n": vec![version; parts as usize] }));
        latest.insert(id, (parts, version));
    }
    index
        .folder("stages: [split: { from: n }]", &url, "")
        .with("in.jsonl", input)
        .run(RUN)
        .exits(0);
    let model = latest.iter().flat_map(|(id, &(parts, version))| {
        (0..parts).map(move |part| (format!("{id}#{part}"), json!(version)))
    });
    let found = index.documents().into_iter().map(|(id, source)| (id, source["n"].clone()));
    assert!(BTreeMap::from_iter(found) == BTreeMap::from_iter(model));
}

#[test]
#[ignore = "needs OpenSearch"]
fn stale_children_go_however_the_parent_id_is_mapped() {
    let long = "Folder/".repeat(50);
    let short = json!({ "type": "keyword", "ignore_above": 4 });
    let cases = [
        (None, "Doc"),
        (None, &*long),
        (Some(json!({ "type": "keyword" })), "Doc"),
        (Some(short), "Doc-1"),
        (Some(json!({ "type": "text" })), "Doc/1"),
        (Some(json!({ "type": "text" })), "---"),
    ];
    for (number, (field, id)) in cases.into_iter().enumerate() {
        let index = Index::new(&format!("shrink-{number}"));
        let mappings = field.map_or(json!({}), |it| json!({ "properties": { "parent_id": it } }));
        let whole = json!({ "settings": { "refresh_interval": -1 }, "mappings": mappings });
        let files = Folder::new("").with("m.json", whole.to_string());
        let settings = format!("mapping: '{}'", files.path("m.json").display());
        let ids = || Vec::from_iter(index.documents().into_keys()).join("|");
        shrink(&index.url, &index.name, &settings, id, ids);
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn more_children_than_one_search_gives_go_with_their_parent() {
    let index = Index::new("many");
    let input =
        format!("{}\n{}\n", json!({ "id": 1, "n": vec![0; 11_000] }), json!({ "id": 1, "n": [1] }));
    let folder = index.folder("stages: [split: { from: n }]", &index.url, "");
    folder.with("in.jsonl", input).run(RUN).exits(0);
    assert_eq!(Vec::from_iter(index.documents().into_keys()), ["1#0"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn the_engines_own_refusals_cost_only_their_documents() {
    let index = Index::new("refusals");
    let long = json!({ "id": "x".repeat(600) });
    let documents = [json!({ "id": "a", "qty": 2 }), long, json!({ "id": "b", "qty": "many" })];
    let input = String::from_iter(documents.map(|it| format!("{it}\n")));
    let folder = index.folder("", &index.url, "mapping: m.json").with("in.jsonl", input);

    let folder = folder.with("m.json", r#"{"properties":{"qty":{"type":"lung"}}}"#);
    folder.run(RUN).exits(1).says("mend the `mapping` file");
    let folder = folder.with("m.json", r#"{"properties":{"qty":{"type":"long"}}}"#);
    folder.run(RUN).exits(3).says("1 delivered + 0 discarded + 2 rejected");
    assert!(folder.read("p.rejects.jsonl").contains("mapper_parsing_exception"));
    assert_eq!(Vec::from_iter(index.documents().into_keys()), ["a"]);

    index.call("PUT", "/_settings", &json!({ "index.blocks.write": true }));
    folder.run(RUN).exits(3).says("3 rejected").says("403, cluster_block_exception");
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_index_that_cannot_search_the_parent_id_stops_the_run() {
    let index = Index::new("unmapped");
    let folder = index.folder("stages: [split: { from: n }]", &index.url, "mapping: m.json");
    let folder = folder.with("m.json", r#"{"dynamic":false}"#).with("in.jsonl", "{\"n\":[1]}\n");
    folder.run(RUN).exits(1).says("map it as a `keyword`");
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_removed_index_is_filled_again_despite_its_state_file() {
    let index = Index::new("state");
    let folder = index.folder("", &index.url, "").with("a.txt", "a").with("b.txt", "b");
    let run = |skipped| folder.run("run p.yaml *.txt --state state").exits(0).says(skipped);
    run("0 skipped");
    run("2 skipped");
    index.call("DELETE", "/_doc/a.txt", &Value::Null);
    run("1 skipped");
    index.call("DELETE", "", &Value::Null);
    run("0 skipped");
    assert_eq!(index.documents().len(), 2);
}
