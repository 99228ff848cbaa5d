//! A collection that behaves as Solr's documentation says. Its field `qty` holds numbers, and
//! `parent_id` is analysed text, as Solr would guess it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Value, json};

use super::{Request, Server};

pub struct Solr {
    pub server: Server,
    collection: Arc<Mutex<Collection>>,
}

#[derive(Default)]
pub struct Collection {
    written: BTreeMap<String, Value>,
    /// As of the last commit.
    pub searchable: BTreeMap<String, Value>,
    /// It has the `TolerantUpdateProcessorFactory`.
    pub is_tolerant: bool,
    /// Each in turn is the answer to a request that is carried out all the same.
    pub false_answers: Vec<u16>,
}

impl Solr {
    pub fn start() -> Self {
        let collection = Arc::<Mutex<Collection>>::default();
        let shared = Arc::clone(&collection);
        let server = Server::start(move |request| {
            let mut collection = shared.lock().unwrap();
            let (status, answer) = collection.answer(request);
            match collection.false_answers.pop() {
                Some(status) => (status, String::new()),
                None => (status, answer.to_string()),
            }
        });
        Self { server, collection }
    }

    pub fn output(&self) -> String {
        format!("solr: {{ url: '{}/solr/news' }}", self.server.url)
    }

    pub fn collection(&self) -> MutexGuard<'_, Collection> {
        self.collection.lock().unwrap()
    }

    pub fn ids(&self) -> Vec<String> {
        self.collection().searchable.keys().cloned().collect()
    }
}

impl Collection {
    pub fn lose(&mut self, id: &str) {
        self.written.remove(id);
        self.searchable.remove(id);
    }

    fn answer(&mut self, Request { head, body }: &Request) -> (u16, Value) {
        if head.starts_with("POST /solr/news/select?") {
            return self.search(&serde_json::from_str::<Value>(body).unwrap()["params"]);
        } else if !head.starts_with("POST /solr/news/update?") {
            return (404, json!("Not Found"));
        }
        assert!(head.contains("content-type: application/json"));
        let mut errors = Vec::new();
        for (name, command) in
            serde_json::Deserializer::from_str(body).deserialize_map(InOrder).unwrap()
        {
            let document = &command["doc"];
            let id = document["id"].as_str().unwrap_or_default();
            match &*name {
                "commit" => self.searchable = self.written.clone(),
                "delete" => drop(self.written.remove(command["id"].as_str().unwrap())),
                _ if id.is_empty() => {
                    return error("Document is missing mandatory uniqueKey field: id");
                }
                _ if document["qty"].is_string() => {
                    let message = format!("ERROR: [doc={id}] Error adding field 'qty'");
                    if !self.is_tolerant {
                        return error(&message);
                    }
                    errors.push(json!({ "type": "ADD", "id": id, "message": message }));
                }
                _ => drop(self.written.insert(id.into(), document.clone())),
            }
        }
        (200, json!({ "responseHeader": { "errors": errors, "status": 0 } }))
    }

    fn search(&self, parameters: &Value) -> (u16, Value) {
        let query =
            parameters["q"].as_str().unwrap().replace("\\\\", "\0").replace("\\\"", "\u{1}");
        let is_defined = self.written.values().any(|it| it.get("parent_id").is_some());
        if query.contains("parent_id:(") && !is_defined {
            return error("undefined field parent_id");
        }
        let phrase = |it: &str| it.replace('\\', "").replace('\0', "\\").replace('\u{1}', "\"");
        let phrases = Vec::from_iter(query.split('"').skip(1).step_by(2).map(phrase));
        let hits = self.searchable.iter().filter(|(id, document)| {
            let parent = document["parent_id"].as_str().unwrap_or_default().to_lowercase();
            phrases.iter().any(|it| it == *id || parent.contains(&it.to_lowercase()))
        });
        let hits = Vec::from_iter(
            hits.map(|(id, it)| json!({ "id": id, "parent_id": [it["parent_id"]] })),
        );
        (200, json!({ "responseHeader": { "status": 0 }, "response": { "docs": hits } }))
    }
}

fn error(message: &str) -> (u16, Value) {
    (400, json!({ "responseHeader": { "status": 400 }, "error": { "msg": message, "code": 400 } }))
}

/// Reads an object whose keys repeat.
struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("commands")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
