//! The `opensearch` and `elasticsearch` outputs, which share the bulk API.

mod children;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::children::Children;
use super::connection::{Connection, Reply};
use super::settings::{HttpSettings, http_settings};
use super::{Attempt, Batching, Failure, Family, Item, Output, Service, Verdict};
use crate::pipeline::IdFields;
use crate::{Action, http};

http_settings! {
    pub(crate) struct BulkSettings {
        /// The index or alias to write to.
        index: String,
        /// A JSON file with which the index is created if it is missing: its `mappings` and
        /// `settings`, or only the mappings. Default: none.
        mapping: Option<PathBuf>,
    }
}

impl BulkSettings {
    pub fn service(self, kind: &'static str) -> Result<Arc<dyn Service>, String> {
        let (http, Self { index, mapping, .. }) = (self.shared()?, self);
        let is_bad =
            |c: char| c.is_uppercase() || c.is_whitespace() || r#"\/*?"<>|,#:"#.contains(c);
        if matches!(&*index, "" | "." | "..")
            || index.starts_with(['_', '-', '+'])
            || index.contains(is_bad)
        {
            return Err(format!(
                "`{index}` cannot name an index; use lower-case letters, digits, `-` and `_`, and \
                 start with a letter"
            ));
        }
        Ok(Arc::new(Engine { kind, http, index, mapping }))
    }
}

struct Engine {
    kind: &'static str,
    http: HttpSettings,
    index: String,
    mapping: Option<PathBuf>,
}

impl Service for Engine {
    fn name(&self) -> String {
        let url = http::shown(&self.http.url);
        format!("{} index {} at {}", self.kind, self.index, url.trim_end_matches('/'))
    }

    fn batching(&self) -> Batching {
        self.http.batching
    }

    fn is_index(&self) -> bool {
        true
    }

    fn reserved_id_field(&self) -> Option<&'static str> {
        Some("_id")
    }

    fn output(&self, _: &str, ids: &IdFields) -> Result<Arc<dyn Output>, String> {
        let read = |path: &PathBuf| {
            let name = path.display();
            let text = std::fs::read_to_string(path)
                .map_err(|why| format!("cannot read the mapping {name}: {why}"))?;
            let given: Json = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
                .map_err(|why| format!("the mapping {name} is not JSON: {why}"))?;
            let is_whole =
                ["mappings", "settings", "aliases"].iter().any(|it| given.get(it).is_some());
            Ok::<_, String>(if is_whole { given } else { json!({ "mappings": given }) })
        };
        Ok(Arc::new(Bulk {
            connection: Connection::new(&self.http)?,
            index: self.index.clone(),
            mapping: self.mapping.as_ref().map(read).transpose()?,
            children: Children::new(&ids.parent_id),
        }))
    }
}

struct Bulk {
    connection: Connection,
    index: String,
    mapping: Option<Json>,
    children: Children,
}

#[derive(Deserialize)]
struct Results<'a> {
    #[serde(borrow)]
    items: Vec<Named<'a>>,
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow, alias = "delete", alias = "create", alias = "update")]
    index: ItemResult<'a>,
}

#[derive(Deserialize)]
struct ItemResult<'a> {
    status: u16,
    #[serde(borrow)]
    error: Option<&'a serde_json::value::RawValue>,
}

impl Output for Bulk {
    fn open(&self) -> Attempt<'_, ()> {
        Box::pin(async move {
            let Some(mapping) = &self.mapping else { return Ok(()) };
            let found = self.call(Method::HEAD, &[&self.index], &[], None).await?;
            match found.status.as_u16() {
                200 => return Ok(()),
                404 => {}
                _ => return Err(self.connection.failure(&found)),
            }
            let made = self.call(Method::PUT, &[&self.index], &[], Some(mapping)).await?;
            match error_of(&made) {
                _ if made.status.is_success() => Ok(()),
                Some(error) if error["type"] == "resource_already_exists_exception" => Ok(()),
                Some(error) if made.status == 400 => Err(Failure::Fatal(format!(
                    "cannot create the index: {}; mend the `mapping` file",
                    self.reason(&error)
                ))),
                _ => Err(self.connection.failure(&made)),
            }
        })
    }

    fn send<'a>(&'a self, items: &'a [&'a Item]) -> Attempt<'a, Vec<Verdict>> {
        Box::pin(async move {
            let request = self.connection.request(Method::POST, &[&self.index, "_bulk"], &[]);
            let request = request.header(CONTENT_TYPE, "application/x-ndjson").body(body(items));
            let reply = self.connection.send(request).await?;
            if !reply.status.is_success() {
                return Err(match error_of(&reply) {
                    // One item can fail the whole request, as with an id that is too long.
                    Some(error) if error["type"] == "action_request_validation_exception" => {
                        Failure::Refused(format!("status 400, {}", self.reason(&error)))
                    }
                    _ => self.connection.failure(&reply),
                });
            }
            let results: Results<'_> = match serde_json::from_slice(&reply.body) {
                Ok(results) => results,
                Err(why) if why.is_eof() && !reply.body.is_empty() => {
                    return Err(Failure::Outage("its reply was cut off".into()));
                }
                Err(_) => return Err(self.connection.failure(&reply)),
            };
            if results.items.len() > items.len() {
                return Err(self.connection.failure(&reply));
            }
            results
                .items
                .iter()
                .zip(items)
                .map(|(it, item)| self.verdict(&it.index, item))
                .collect()
        })
    }

    fn stored<'a>(&'a self, families: &'a [Family<'a>]) -> Attempt<'a, Vec<Vec<String>>> {
        Box::pin(self.children.stored(self, families))
    }

    fn lacking<'a>(&'a self, ids: &'a [&'a str]) -> Attempt<'a, Vec<String>> {
        Box::pin(async move {
            let (path, body) = ([&self.index, "_mget"], json!({ "ids": ids }));
            let reply =
                self.call(Method::POST, &path, &[("_source", "false")], Some(&body)).await?;
            let answer: Json = serde_json::from_slice(&reply.body).unwrap_or_default();
            let is_gone = |it: &Json| it["error"]["type"] == "index_not_found_exception";
            if is_gone(&answer) {
                return Ok(ids.iter().map(|&id| id.into()).collect());
            }
            let all = answer["docs"].as_array().ok_or_else(|| self.connection.failure(&reply))?;
            if let Some(error) = all.iter().filter(|it| !is_gone(it)).find_map(|it| it.get("error"))
            {
                return Err(Failure::Fatal(self.reason(error)));
            }
            let lacking = all.iter().filter(|it| it["found"] != true);
            Ok(lacking.filter_map(|it| Some(it["_id"].as_str()?.into())).collect())
        })
    }
}

impl Bulk {
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Json>,
    ) -> Result<Reply, Failure> {
        let mut request = self.connection.request(method, path, query);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        self.connection.send(request).await
    }

    fn verdict(&self, result: &ItemResult<'_>, item: &Item) -> Result<Verdict, Failure> {
        let (status, is_delete) = (result.status, item.action == Action::Delete);
        if result.error.is_none() && (matches!(status, 200..300) || (status == 404 && is_delete)) {
            return Ok(Verdict::Accepted);
        }
        let error = result.error.and_then(|it| serde_json::from_str(it.get()).ok());
        let error: Json = error.unwrap_or_default();
        let why = format!("status {status}, {}", self.reason(&error));
        Ok(match (status, error["type"].as_str().unwrap_or_default()) {
            (429 | 502..=504, _) => Verdict::Later(why),
            (409, "version_conflict_engine_exception") if let Some(fence) = item.fence => {
                match stored_version(&error).is_some_and(|stored| stored <= fence.highest) {
                    // A later version has taken its place already.
                    true => Verdict::Accepted,
                    false => Verdict::Refused(format!(
                        "{why}; the index has it under a version that did not come from here, so \
                         delete it there, or write to a new index"
                    )),
                }
            }
            (_, "index_not_found_exception") if is_delete => Verdict::Accepted,
            (_, "index_not_found_exception" | "invalid_index_name_exception") => {
                return Err(Failure::Fatal(format!("{why}; check `index`, or give a `mapping`")));
            }
            (400, "illegal_argument_exception")
                if why.contains("no write index") || why.contains("in data streams") =>
            {
                return Err(Failure::Fatal(format!("{why}; name a plain index as `index`")));
            }
            (_, "index_closed_exception") => {
                return Err(Failure::Fatal(format!("{why}; open the index")));
            }
            (_, "security_exception") => {
                return Err(Failure::Fatal(format!("{why}; check what the login may do")));
            }
            _ => Verdict::Refused(why),
        })
    }

    /// An error's type and reason, and those of its causes.
    fn reason(&self, error: &Json) -> String {
        let causes = std::iter::successors(Some(error), |error| error.get("caused_by"));
        let words = causes.flat_map(|error| [error, &error["type"], &error["reason"]]);
        let words = Vec::from_iter(words.filter_map(Json::as_str)).join(": ");
        self.connection.quote(&if words.is_empty() { Cow::from("no reason") } else { words.into() })
    }
}

/// The engines give it only in words, after the id.
fn stored_version(conflict: &Json) -> Option<i64> {
    let (_, rest) = conflict["reason"].as_str()?.rsplit_once("current version [")?;
    rest.split_once(']')?.0.parse().ok()
}

fn error_of(reply: &Reply) -> Option<Json> {
    Some(serde_json::from_slice::<Json>(&reply.body).ok()?.get_mut("error")?.take())
}

fn body(items: &[&Item]) -> Vec<u8> {
    let mut body = Vec::with_capacity(items.iter().map(|item| item.bytes()).sum());
    for item in items {
        let is_delete = item.action == Action::Delete;
        body.extend(if is_delete { r#"{"delete":{"_id":"# } else { r#"{"index":{"_id":"# }.bytes());
        serde_json::to_writer(&mut body, &item.id).expect("writing to memory cannot fail");
        if let Some(fence) = item.fence {
            // Not `external`, which would refuse the repeat of a write whose reply was lost.
            body.extend_from_slice(br#","version_type":"external_gte","version":"#);
            body.extend_from_slice(itoa::Buffer::new().format(fence.version).as_bytes());
        }
        body.extend_from_slice(b"}}\n");
        if !is_delete {
            body.extend_from_slice(&item.body);
            body.push(b'\n');
        }
    }
    body
}
