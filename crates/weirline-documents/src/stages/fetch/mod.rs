//! The `fetch` stage.

mod guard;
mod request;

use std::time::Duration;

use encoding_rs::Encoding;
use indexmap::IndexMap;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use self::guard::ListedHost;
use self::request::{Fetcher, HARMLESS, Reply};
use crate::{
    AsyncStage, Attachment, Editor, Escaping, FieldPath, Lasting, Needs, Outcome, ParameterError,
    StageError, Template, Value, http, json,
};

/// Gets the URL in a field, or calls a service, and puts the reply in a field or attaches it for
/// `extract`. Many documents are fetched at a time. Unless the stage sets its own, its `timeout` is
/// 30 s and its `retry` 2, for network errors, time-outs and the statuses 408, 425, 429 and 5xx.
///
/// A URL in a document is data from outside. It may not lead to a loopback, private or link-local
/// address, also by redirect or DNS, unless its host is listed. A host that is written out in `url`
/// counts as listed. No proxy is used, and at most 10 redirects are followed.
///
/// ```yaml
/// stages:
///   - fetch:
///       url: '${SERVICE}/language'
///       body: '{"text": {{title}}}'
///       to: language
/// ```
/// ```jsonl
/// {"title":"Über das Wehr"}
/// ```
/// ```jsonl
/// {"title":"Über das Wehr","language":{"code":"de"}}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fetch {
    /// The field that holds the URL, or a list of them. Give this or `url`.
    from: Option<FieldPath>,
    /// The URL as a template, whose fields are percent-encoded.
    url: Option<Template>,
    /// A template that makes the request a POST; by default, it is a GET. It is JSON, unless
    /// `headers` gives another `Content-Type`. Fields are escaped for JSON, XML or a form.
    body: Option<Template>,
    /// Headers to send. Only listed hosts get any but `Accept`, `Accept-Language`, `Content-Type`
    /// and `User-Agent`.
    #[serde(default)]
    headers: IndexMap<String, String>,
    /// The field for the reply, which is a list if `from` is; by default, the reply is attached.
    to: Option<FieldPath>,
    /// Whether `to` gets the reply as `text` or as `json`; by default, as its `Content-Type` says.
    reply: Option<Form>,
    /// Hosts, each with or without a port, that may be private and that get all `headers`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    allow_hosts: Vec<ListedHost>,
    /// The most bytes in a reply, once unpacked; by default, 32 MiB.
    max_bytes: Option<u64>,
    /// On how many documents it runs at once, up to 1024; by default, 16.
    concurrency: Option<usize>,
    #[serde(skip)]
    fetcher: Fetcher,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Form {
    Text,
    Json,
}

impl AsyncStage for Fetch {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let refuse = |parameter, message: &str| Err(ParameterError::new(parameter, message));
        let mut listed = self.allow_hosts.clone();
        match (&self.from, &self.url) {
            (Some(_), None) => {}
            (None, Some(url)) => listed.extend(written_host(url)?),
            _ => {
                return refuse(
                    "url",
                    "there must be one source of the URL; give either `from` or `url`",
                );
            }
        }
        if self.reply.is_some() && self.to.is_none() {
            return refuse("reply", "`reply` is about the field `to`; add that, or remove this");
        }
        if self.concurrency.is_some_and(|calls| !(1..=1024).contains(&calls)) {
            return refuse("concurrency", "this is out of range; use 1 to 1024");
        }
        let headers = self.header_map()?;
        if listed.is_empty() && headers.keys().any(|name| !HARMLESS.contains(name)) {
            return refuse(
                "headers",
                "these may hold a secret, so only listed hosts get them; add `allow_hosts`",
            );
        }
        let most_bytes = self.max_bytes.unwrap_or(32 << 20);
        self.fetcher = Fetcher { listed, headers, most_bytes, ..Fetcher::default() };
        match &self.body {
            Some(body) if self.escaping() == Escaping::Json => (Value::from_json(&body.with_sample("0")).map(drop))
                .or_else(|_| refuse("body", "this is not JSON; write it as in '{\"text\": {{title}}}', or give a `Content-Type`")),
            _ => Ok(()),
        }
    }

    fn needs(&self) -> Needs {
        let (timeout, concurrency) = (Some(Duration::from_secs(30)), self.concurrency.or(Some(16)));
        Needs { timeout, retries: 2, concurrency, ..Needs::default() }
    }

    async fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let lasting = |error: StageError| Lasting(error.to_string());
        let (urls, is_list) = self.urls(document).map_err(lasting)?;
        if urls.is_empty() {
            return Ok(Outcome::Missing);
        }
        let body = self.body.as_ref().map(|body| body.render(document, self.escaping()));
        let body = body.transpose().map_err(lasting)?;
        let mut values = Vec::new();
        for url in urls {
            let reply = self.fetcher.fetch(&url, body.as_deref()).await?;
            match &self.to {
                Some(_) => values.push(self.value(&reply)?),
                None => {
                    let name = reply.url.path().rsplit('/').next().unwrap_or_default();
                    document.attach(Attachment::bytes(name, reply.content_type, reply.body));
                }
            }
        }
        if let Some(to) = &self.to {
            let joined = Vec::from_iter(values.iter().map(Value::json)).join(",");
            let value = Value::owned(if is_list { format!("[{joined}]") } else { joined });
            document.set(to, value).map_err(lasting)?;
        }
        Ok(Outcome::Done)
    }
}

impl Fetch {
    fn header_map(&self) -> Result<HeaderMap, ParameterError> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| {
                ParameterError::new(
                    "headers",
                    format!("`{name}` is not a valid header; look for a space or a line break"),
                )
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        if self.body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        Ok(headers)
    }

    /// How fields are written into the body.
    fn escaping(&self) -> Escaping {
        match self.fetcher.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).map(essence) {
            Some(essence) if essence.ends_with("json") => Escaping::Json,
            Some(essence) if essence.ends_with("urlencoded") => Escaping::Form,
            Some(essence) if essence.ends_with("xml") || essence == "text/html" => Escaping::Xml,
            _ => Escaping::Text,
        }
    }

    /// The URLs to fetch, and whether they came as a list.
    fn urls(&self, document: &mut Editor<'_>) -> Result<(Vec<String>, bool), StageError> {
        if let Some(url) = &self.url {
            return Ok((vec![url.render(document, Escaping::Url)?], false));
        }
        let Some(from) = &self.from else { return Ok(Default::default()) };
        let Some(value) = document.read(from)? else { return Ok(Default::default()) };
        let is_list = value.json().starts_with('[');
        let items =
            if is_list { Vec::from_iter(json::items(value.json())) } else { vec![value.json()] };
        let urls = items.into_iter().filter(|item| !matches!(*item, "null" | "\"\"")).map(|item| {
            let item = Value::borrowed(item);
            let kind = item.kind();
            item.as_text().map(String::from).ok_or_else(|| {
                format!("`{from}` holds {kind}, not a URL; name a field that holds text")
            })
        });
        Ok((urls.collect::<Result<_, _>>()?, is_list))
    }

    fn value(&self, reply: &Reply) -> Result<Value<'static>, Lasting> {
        let (content_type, url) =
            (reply.content_type.as_deref().unwrap_or_default(), http::shown(&reply.url));
        let charset = content_type.split(';').find_map(|part| {
            let (key, label) = part.split_once('=')?;
            let is_charset = key.trim().eq_ignore_ascii_case("charset");
            Encoding::for_label(label.trim_matches(['"', ' ']).as_bytes()).filter(|_| is_charset)
        });
        let (text, encoding, is_garbled) =
            charset.unwrap_or(encoding_rs::UTF_8).decode(&reply.body);
        if is_garbled {
            return Err(Lasting(format!(
                "the reply of {url} is not {} text; leave out `to`, which attaches it for `extract`",
                encoding.name()
            )));
        }
        let is_json = self
            .reply
            .map_or_else(|| essence(content_type).ends_with("json"), |form| form == Form::Json);
        if !is_json {
            return Ok(Value::text(&text));
        }
        Value::from_json(&text).map_err(|why| {
            Lasting(format!("the reply of {url} is not JSON ({why}); try `reply: text`"))
        })
    }
}

/// A media type without its parameters.
fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The host of a URL template, unless a field has a say in it.
fn written_host(url: &Template) -> Result<Option<ListedHost>, ParameterError> {
    let sample = |field| {
        Url::parse(&url.with_sample(field)).ok().filter(|url| url.scheme().starts_with("http"))
    };
    let Some(first) = sample("1").or_else(|| sample("a")) else {
        let hint = "this is not a URL; start it with http:// or https://, or use `from` for a field that holds a whole URL";
        return Err(ParameterError::new("url", hint));
    };
    let after_scheme =
        url.prefix().split_once("://").map_or("", |(_, rest)| rest.trim_start_matches('/'));
    let is_written = url.fixed().is_some() || after_scheme.contains(['/', '?']);
    Ok(ListedHost::of(&first).filter(|_| is_written))
}
