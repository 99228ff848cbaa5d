//! The `http` output, which posts batches to a webhook.

use std::sync::Arc;

use indexmap::IndexMap;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::Connection;
use super::settings::{HttpSettings, http_settings};
use super::{Attempt, Batching, Failure, Item, Output, Service, Verdict};
use crate::Action;
use crate::json::quote;
use crate::pipeline::IdFields;

http_settings! {
    pub(crate) struct WebhookSettings {
        /// `json` for an array of changes, or `jsonl` for one a line. Default: `json`.
        #[serde(default)]
        format: Format,
        /// Further headers of each request. Default: none.
        #[serde(default)]
        headers: IndexMap<String, String>,
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "WebhookFormat")]
enum Format {
    #[default]
    Json,
    Jsonl,
}

impl WebhookSettings {
    pub fn service(self) -> Result<Arc<dyn Service>, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| {
                format!("the header `{name}` holds a character that a header cannot; check it")
            })?;
            if ["content-length", "transfer-encoding"].contains(&name.as_str()) {
                return Err(format!("the header `{name}` follows from each batch; leave it out"));
            }
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(match self.format {
            Format::Json => "application/json",
            Format::Jsonl => "application/x-ndjson",
        }));
        let http = self.shared()?;
        // Whoever knows the path of a webhook, or its headers, can often post to it.
        let path = http.url.path_segments().into_iter().flatten();
        let words = self.headers.values().flat_map(|value| value.split(' ')).chain(path);
        let secrets = words.filter(|word| word.len() >= 8).map(String::from).collect();
        Ok(Arc::new(Address { http, format: self.format, headers, secrets }))
    }
}

#[derive(Clone)]
struct Address {
    http: HttpSettings,
    format: Format,
    headers: HeaderMap,
    /// What a reply must not show if it echoes it.
    secrets: Vec<String>,
}

impl Service for Address {
    fn name(&self) -> String {
        format!("the webhook at {}", self.http.url.origin().ascii_serialization())
    }

    fn batching(&self) -> Batching {
        self.http.batching
    }

    fn output(&self, _: &str, _: &IdFields) -> Result<Arc<dyn Output>, String> {
        let connection = Connection::new(&self.http)?;
        Ok(Arc::new(Webhook { connection, address: self.clone() }))
    }
}

struct Webhook {
    connection: Connection,
    address: Address,
}

impl Output for Webhook {
    fn send<'a>(&'a self, items: &'a [&'a Item]) -> Attempt<'a, Vec<Verdict>> {
        Box::pin(async move {
            let Address { format, headers, secrets, .. } = &self.address;
            let request = self.connection.request(Method::POST, &[], &[]);
            let request = request.headers(headers.clone()).body(body(items, *format));
            let mut reply = self.connection.send(request).await?;
            let said = String::from_utf8_lossy(&reply.body).into_owned();
            reply.body = secrets.iter().fold(said, |said, it| said.replace(it, "***")).into();
            match reply.status.as_u16() {
                200..300 => Ok(vec![Verdict::Accepted; items.len()]),
                400 | 409 | 422 => Err(Failure::Refused(self.connection.describe(&reply))),
                _ => Err(self.connection.failure(&reply)),
            }
        })
    }
}

fn body(items: &[&Item], format: Format) -> Vec<u8> {
    let (start, between, end) = match format {
        Format::Json => ("[", ",", "]"),
        Format::Jsonl => ("", "\n", "\n"),
    };
    let mut body = Vec::with_capacity(items.iter().map(|item| item.bytes() + 8).sum());
    for (at, item) in items.iter().enumerate() {
        let action = match item.action {
            Action::Add => r#","action":"add","document":"#,
            Action::Update => r#","action":"update","document":"#,
            Action::Delete => r#","action":"delete""#,
        };
        for part in [if at == 0 { start } else { between }, r#"{"id":"#, &quote(&item.id), action] {
            body.extend_from_slice(part.as_bytes());
        }
        if item.action != Action::Delete {
            body.extend_from_slice(&item.body);
        }
        body.push(b'}');
    }
    body.extend_from_slice(end.as_bytes());
    body
}
