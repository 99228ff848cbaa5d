//! One request of the `fetch` stage, through its redirects to a reply of bounded size.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{
    ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, RETRY_AFTER, USER_AGENT,
};
use reqwest::{Client, Response, StatusCode, Url};

use super::guard::{ListedHost, PublicOnly, System, check_literal};
use crate::{Lasting, StageError, http};

const MOST_REDIRECTS: usize = 10;
/// The longest `Retry-After` that is waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The headers that any host may see. The others may hold a secret.
pub(super) const HARMLESS: [HeaderName; 4] = [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, USER_AGENT];

#[derive(Default)]
pub(super) struct Fetcher {
    pub listed: Vec<ListedHost>,
    pub headers: HeaderMap,
    pub most_bytes: u64,
    /// Made on first use, since that reads the system's certificates.
    pub clients: OnceLock<Result<Clients, String>>,
}

pub(super) struct Clients {
    listed: Client,
    guarded: Client,
}

pub(super) struct Reply {
    pub url: Url,
    pub content_type: Option<String>,
    pub body: Vec<u8>,
}

impl Fetcher {
    /// A GET or, with a body, a POST.
    pub async fn fetch(&self, url: &str, mut body: Option<&str>) -> Result<Reply, StageError> {
        let mut url = Url::parse(url.trim()).map_err(|why| {
            Lasting(format!(
                "the URL is not valid ({why}); it must be whole, as in https://example.org/page"
            ))
        })?;
        let was_private = url.scheme() == "https";
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send(&url, body, was_private).await?;
            let status = response.status();
            let location = header(&response, LOCATION).filter(|_| status.is_redirection());
            let Some(location) = location else { return self.read(url, response).await };
            url = (url.join(&location)).map_err(|why| {
                Lasting(format!("{} redirects to no valid URL ({why})", http::shown(&url)))
            })?;
            if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
                body = None;
            }
        }
        Err(Lasting(format!(
            "{} is still a redirect after {MOST_REDIRECTS} of them",
            http::shown(&url)
        ))
        .into())
    }

    async fn send(
        &self,
        url: &Url,
        body: Option<&str>,
        was_private: bool,
    ) -> Result<Response, StageError> {
        if !matches!(url.scheme(), "http" | "https") {
            let scheme = url.scheme();
            return Err(Lasting(format!(
                "a `{scheme}:` URL cannot be fetched; use http or https, or `attach` a file"
            ))
            .into());
        }
        let is_listed = self.listed.iter().any(|host| host.covers(url));
        if !is_listed {
            check_literal(url)?;
        }
        let clients = self.clients()?;
        let client = if is_listed { &clients.listed } else { &clients.guarded };
        let mut request = match body {
            Some(body) => client.post(url.clone()).body(body.to_owned()),
            None => client.get(url.clone()),
        };
        let is_trusted = is_listed && (url.scheme() == "https" || !was_private);
        for (name, value) in &self.headers {
            if (is_trusted || HARMLESS.contains(name)) && (body.is_some() || name != CONTENT_TYPE) {
                request = request.header(name, value);
            }
        }
        request.send().await.map_err(|error| failed(url, error))
    }

    fn clients(&self) -> Result<&Clients, Lasting> {
        let make = || {
            let guarded = http::client().dns_resolver(PublicOnly(System));
            Ok(Clients { listed: http::client().build()?, guarded: guarded.build()? })
        };
        let clients = self.clients.get_or_init(|| {
            make().map_err(|error: reqwest::Error| http::root_cause(&error).to_string())
        });
        clients.as_ref().map_err(|why| Lasting(format!("cannot set up HTTP: {why}")))
    }

    async fn read(&self, url: Url, mut response: Response) -> Result<Reply, StageError> {
        let status = response.status();
        if !status.is_success() {
            let message = format!("{} answered {status}", http::shown(&url));
            if !(status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429)) {
                return Err(Lasting(message).into());
            }
            if let Some(seconds) = header(&response, RETRY_AFTER).and_then(|it| it.parse().ok()) {
                tokio::time::sleep(Duration::from_secs(seconds).min(LONGEST_PAUSE)).await;
            }
            return Err(message.into());
        }
        let check = |bytes: u64| match bytes > self.most_bytes {
            true => Err(Lasting(format!(
                "the reply of {} has over {} bytes; raise `max_bytes` if that is expected",
                http::shown(&url),
                self.most_bytes
            ))),
            false => Ok(()),
        };
        check(response.content_length().unwrap_or(0))?;
        let mut body = Vec::new();
        while let Some(part) = response.chunk().await.map_err(|error| failed(&url, error))? {
            check((body.len() + part.len()) as u64)?;
            body.extend_from_slice(&part);
        }
        Ok(Reply { content_type: header(&response, CONTENT_TYPE), url, body })
    }
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

fn failed(url: &Url, error: reqwest::Error) -> StageError {
    let error = error.without_url();
    let cause = http::root_cause(&error);
    match cause.downcast_ref::<Lasting>() {
        Some(refusal) => Lasting(refusal.0.clone()).into(),
        None => format!("cannot fetch {}: {cause}", http::shown(url)).into(),
    }
}
