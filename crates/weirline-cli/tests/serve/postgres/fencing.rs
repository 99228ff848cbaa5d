//! External versions in an index that is older than the store.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::json;

use super::database::Database;
use super::index::Index;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL and OpenSearch"]
fn a_new_store_updates_what_an_earlier_one_wrote() {
    let index = Index::new();
    let file = index.pipeline("[]") + "action_field: op\n";
    let deliver = |server: Server, lines: String| {
        let server = server.with_variable("SEARCH", &index.url).started();
        let count = server.send(lines)["accepted"].as_u64().unwrap();
        assert_eq!(server.settled(), [count, 0, 0]);
    };
    let version =
        |v| String::from_iter((0..500).map(|id| format!("{}\n", json!({ "id": id, "v": v }))));
    deliver(Server::prepare(&file), version(1));
    deliver(Database::new().server(&file), version(2));
    assert!(index.versions().into_values().eq([2; 500]));
    let last = json!([{ "id": 499, "v": 3 }, { "id": 498, "op": "delete" }]);
    deliver(Database::new().server(&file), last.to_string());
    let versions = index.versions();
    assert_eq!((versions["499"], versions.get("498")), (3, None));
}

#[test]
#[ignore = "needs PostgreSQL and OpenSearch"]
fn a_far_higher_version_from_elsewhere_gives_a_dead_letter() {
    let (database, index) = (Database::new(), Index::new());
    for id in ["a", "b"] {
        let path = format!("/_doc/{id}?version_type=external&version={}", i64::MAX / 10 * 9);
        index.call(Method::PUT, &path, &json!({ "v": 0 }));
    }
    let file = index.pipeline("[]") + "action_field: op\n";
    let server = database.server(&file).with_variable("SEARCH", &index.url).started();
    server
        .send(json!([{ "id": "a", "v": 1 }, { "id": "b", "op": "delete" }, { "id": "c", "v": 1 }]));
    assert_eq!(server.settled(), [1, 0, 2]);
    let letters = server.post("dead/search", "{}").ok().to_string();
    assert!(letters.contains("did not come from here"), "{letters}");
    let expected = [("a", 0), ("b", 0), ("c", 1)].map(|(id, v)| (id.to_owned(), v));
    assert_eq!(index.versions(), BTreeMap::from(expected));
}
