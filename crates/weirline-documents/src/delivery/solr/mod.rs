//! The `solr` output.

mod children;
mod flat;

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value as Json;

use self::children::Children;
use super::connection::{Connection, Reply};
use super::settings::{HttpSettings, http_settings};
use super::{Attempt, Batching, Failure, Family, Item, Output, Service, Verdict};
use crate::file::Length;
use crate::json::quote;
use crate::pipeline::IdFields;
use crate::{Action, http};

http_settings! {
    pub(crate) struct SolrSettings {
        /// The collection or core, if `url` ends before it, at `/solr`. Default: none.
        collection: Option<String>,
        /// The schema's `uniqueKey`, which gets the document's id. Default: `id`.
        unique_key: Option<String>,
        /// How soon a change is searchable while the run goes on. Default: `10s`.
        commit_within: Option<Length>,
    }
}

impl SolrSettings {
    pub fn service(self) -> Result<Arc<dyn Service>, String> {
        let mut http = self.shared()?;
        if let (Some(name), Ok(mut path)) = (&self.collection, http.url.path_segments_mut()) {
            path.pop_if_empty().push(name);
        }
        if matches!(http.url.path().trim_end_matches('/'), "" | "/solr") {
            return Err("`url` names no collection; write it as in \
                        http://localhost:8983/solr/news, or add `collection`"
                .into());
        }
        let unique_key = self.unique_key.unwrap_or_else(|| "id".into());
        let commit_within = self.commit_within.map_or(10_000, |it| it.0.as_millis());
        let commit_within = commit_within.clamp(1, i32::MAX as u128).to_string();
        Ok(Arc::new(Collection { http, unique_key, commit_within }))
    }
}

#[derive(Clone)]
struct Collection {
    http: HttpSettings,
    unique_key: String,
    commit_within: String,
}

impl Service for Collection {
    fn name(&self) -> String {
        format!("solr at {}", http::shown(&self.http.url).trim_end_matches('/'))
    }

    fn batching(&self) -> Batching {
        self.http.batching
    }

    fn is_index(&self) -> bool {
        true
    }

    fn output(&self, _: &str, ids: &IdFields) -> Result<Arc<dyn Output>, String> {
        Ok(Arc::new(Solr {
            connection: Connection::new(&self.http)?,
            collection: self.clone(),
            children: Children::new(&ids.parent_id),
        }))
    }
}

struct Solr {
    connection: Connection,
    collection: Collection,
    children: Children,
}

impl Output for Solr {
    fn send<'a>(&'a self, items: &'a [&'a Item]) -> Attempt<'a, Vec<Verdict>> {
        Box::pin(async move {
            let (mut commands, mut verdicts) = (String::new(), Vec::new());
            for item in items {
                let command = match item.action {
                    Action::Delete => Ok(format!(r#""delete":{{"id":{}}}"#, quote(&item.id))),
                    _ => flat::document(item, &self.collection.unique_key)
                        .map(|document| format!(r#""add":{{"doc":{document}}}"#)),
                };
                verdicts.push(command.map_or_else(Verdict::Refused, |command| {
                    commands.extend([if commands.is_empty() { "{" } else { "," }, &command]);
                    Verdict::Accepted
                }));
            }
            if commands.is_empty() {
                return Ok(verdicts);
            }
            let within = [("commitWithin", &*self.collection.commit_within)];
            let answer = self.update(&within, commands + "}").await?;
            for error in answer["responseHeader"]["errors"].as_array().into_iter().flatten() {
                let why = self.connection.quote(error["message"].as_str().unwrap_or("no reason"));
                match items.iter().position(|item| error["id"] == item.id.as_str()) {
                    Some(at) => verdicts[at] = Verdict::Refused(why),
                    None => return Err(Failure::Refused(why)),
                }
            }
            Ok(verdicts)
        })
    }

    fn stored<'a>(&'a self, families: &'a [Family<'a>]) -> Attempt<'a, Vec<Vec<String>>> {
        Box::pin(self.children.stored(self, families))
    }

    fn lacking<'a>(&'a self, ids: &'a [&'a str]) -> Attempt<'a, Vec<String>> {
        Box::pin(self.children.lacking(self, ids))
    }

    fn close(&self) -> Attempt<'_, ()> {
        Box::pin(self.commit(r#"{"commit":{}}"#))
    }
}

impl Solr {
    async fn commit(&self, command: &str) -> Result<(), Failure> {
        match self.update(&[], command.into()).await {
            Err(Failure::Refused(why) | Failure::Fatal(why)) => {
                Err(Failure::Fatal(format!("cannot commit: {why}")))
            }
            other => other.map(drop),
        }
    }

    async fn update(&self, query: &[(&str, &str)], commands: String) -> Result<Json, Failure> {
        self.answer(&self.post("update", query, commands).await?)
    }

    async fn post(
        &self,
        path: &str,
        query: &[(&str, &str)],
        json: String,
    ) -> Result<Reply, Failure> {
        let query = [query, &[("wt", "json")]].concat();
        let request = self.connection.request(Method::POST, &[path], &query);
        self.connection.send(request.header(CONTENT_TYPE, "application/json").body(json)).await
    }

    /// A request stops at its first error, and those before it may have taken effect. Sending them
    /// again, in halves, does no harm.
    fn answer(&self, reply: &Reply) -> Result<Json, Failure> {
        let answer: Json = serde_json::from_slice(&reply.body).unwrap_or_default();
        let status = match answer["responseHeader"]["status"].as_u64() {
            Some(0) if reply.status.is_success() => return Ok(answer),
            Some(status) if reply.status.is_success() => status,
            _ => reply.status.as_u16().into(),
        };
        let Some(message) = answer["error"]["msg"].as_str() else {
            return Err(self.connection.failure(reply));
        };
        let why = format!("status {status}, {}", self.connection.quote(message));
        Err(match status {
            400 if message.contains("missing mandatory uniqueKey") => {
                Failure::Fatal(format!("{why}; name that field with `unique_key`"))
            }
            400 | 409 => Failure::Refused(why),
            // A field type that fails on a value can give a 500, which no wait would mend.
            500 if message.contains("[doc=") => Failure::Refused(why),
            429 | 500.. => Failure::Outage(why),
            _ => self.connection.failure(reply),
        })
    }
}
