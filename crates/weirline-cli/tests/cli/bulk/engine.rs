//! A stand-in for a search engine, which follows the documentation of the bulk API.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::server::{Answer, Request, serve};

pub struct Operation {
    pub id: String,
    /// None for a delete.
    pub source: Option<Value>,
    pub lines: String,
}

pub fn operations(body: &str) -> Vec<Operation> {
    assert!(body.ends_with('\n'));
    let (mut lines, mut operations) = (body.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let action: Value = serde_json::from_str(line).unwrap();
        let source = action.get("index").map(|_| lines.next().unwrap());
        let id = action.get("index").unwrap_or(&action["delete"])["_id"].as_str().unwrap().into();
        let lines = [line].into_iter().chain(source).map(|it| format!("{it}\n")).collect();
        let source = source.map(|it| serde_json::from_str(it).unwrap());
        operations.push(Operation { id, source, lines });
    }
    operations
}

pub fn refusal(status: u16) -> Value {
    let (kind, reason) = match status {
        400 => ("mapper_parsing_exception", "failed to parse field [qty]"),
        403 => ("cluster_block_exception", "blocked by: [FORBIDDEN/8/index write (api)]"),
        _ => ("rejected_execution_exception", "the queue is full"),
    };
    json!({ "index": { "status": status, "error": { "type": kind, "reason": reason } } })
}

#[derive(Default)]
pub struct State {
    pub stored: BTreeMap<String, Value>,
    /// What a search sees.
    refreshed: BTreeMap<String, Value>,
    pub requests: Vec<Request>,
    /// Each operation that took effect, in order.
    pub applied: Vec<(String, Option<Value>)>,
    /// The next operation on this id gets this status, once.
    pub once: Vec<(&'static str, u16)>,
}

pub struct Engine {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Engine {
    pub fn start() -> Self {
        Self::behind(false, |_, _, pass| pass())
    }

    /// `front` gets each request with its number from 0, and a way to pass it on.
    pub fn behind(
        is_tls: bool,
        front: impl Fn(&Request, usize, &dyn Fn() -> Answer) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let own = Arc::clone(&state);
        let url = serve(is_tls, move |request| {
            let number = {
                let requests = &mut own.lock().unwrap().requests;
                requests.push(request.clone());
                requests.len() - 1
            };
            front(&request, number, &|| {
                Some((200, own.lock().unwrap().answer(&request).to_string()))
            })
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn ids(&self) -> String {
        Vec::from_iter(self.state().stored.keys().cloned()).join(" ")
    }

    /// The ids in each request.
    pub fn batches(&self) -> Vec<String> {
        let ids = |it: &Request| Vec::from_iter(operations(&it.body).into_iter().map(|it| it.id));
        self.state().requests.iter().map(|request| ids(request).join(" ")).collect()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Value {
        match request.path.rsplit('/').next().unwrap() {
            "_bulk" => {
                let items = operations(&request.body).into_iter().map(|it| self.apply(it));
                json!({ "items": Vec::from_iter(items) })
            }
            "_refresh" => {
                self.refreshed = self.stored.clone();
                json!({})
            }
            "_mget?_source=false" => {
                let asked: Value = serde_json::from_str(&request.body).unwrap();
                let ids = asked["ids"].as_array().unwrap().iter().filter_map(Value::as_str);
                let found = |id: &str| json!({ "_id": id, "found": self.stored.contains_key(id) });
                json!({ "docs": Vec::from_iter(ids.map(found)) })
            }
            "parent_id" => {
                let field = json!({ "mapping": { "parent_id": { "type": "keyword" } } });
                json!({ "i": { "mappings": { "parent_id": field } } })
            }
            // Every document, as the loosest of analysers would match.
            "_search" => {
                let hits =
                    self.refreshed.iter().map(|(id, it)| json!({ "_id": id, "_source": it }));
                json!({ "hits": { "hits": Vec::from_iter(hits) } })
            }
            other => panic!("no handler for {other}"),
        }
    }

    fn apply(&mut self, Operation { id, source, .. }: Operation) -> Value {
        if let Some(at) = self.once.iter().position(|it| it.0 == id) {
            return refusal(self.once.remove(at).1);
        }
        if source.as_ref().is_some_and(|it| it["qty"].is_string() || it.get("_id").is_some()) {
            return refusal(400);
        }
        self.applied.push((id.clone(), source.clone()));
        match source {
            Some(source) => {
                json!({ "index": { "status": self.stored.insert(id, source).map_or(201, |_| 200) } })
            }
            None => json!({ "delete": { "status": self.stored.remove(&id).map_or(404, |_| 200) } }),
        }
    }
}
