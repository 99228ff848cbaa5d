//! Requests to one server.

use std::net::IpAddr;
use std::time::Duration;
use std::{env, fmt};

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Url, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::wire::{Pipelines, Problem, Stats};
use crate::{Error, RemotePipeline};

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:7340";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Well above the longest poll, and time enough for the largest body on a slow link.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

/// The way to a server. Its clones share their sockets.
#[derive(Clone)]
pub struct Connection {
    base: Url,
    authorization: Option<HeaderValue>,
    client: Client,
}

impl Connection {
    /// To `address`, such as `http://127.0.0.1:7340`. Nothing is sent yet.
    ///
    /// # Errors
    /// If the address or the token cannot be one.
    pub fn new(address: &str, token: Option<&str>) -> Result<Self, Error> {
        // The address is not quoted, as it may hold a password.
        let wrong = |why: &str| {
            Error::Invalid(format!("the server's address {why}; write it as {DEFAULT_ADDRESS}"))
        };
        let scheme = if address.contains("://") { "" } else { "http://" };
        let base = Url::parse(&format!("{scheme}{address}"))
            .map_err(|error| wrong(&format!("is no URL ({error})")))?;
        if !matches!(base.scheme(), "http" | "https") {
            return Err(wrong("must start with http:// or https://"));
        }
        if !base.username().is_empty() || base.password().is_some() || base.query().is_some() {
            return Err(wrong("cannot have a login or a query, as the token is WEIRLINE_TOKEN"));
        }
        let authorization = token.map(bearer).transpose()?;
        Ok(Self { client: client(&base)?, base, authorization })
    }

    /// To `address`, or else `WEIRLINE_SERVER`, or else this machine, with any `WEIRLINE_TOKEN`.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_env(address: Option<&str>) -> Result<Self, Error> {
        let variable = |name| {
            let value = env::var_os(name).filter(|value| !value.is_empty());
            value.map(|value| value.to_string_lossy().into_owned())
        };
        let (server, token) = (variable("WEIRLINE_SERVER"), variable("WEIRLINE_TOKEN"));
        Self::new(address.or(server.as_deref()).unwrap_or(DEFAULT_ADDRESS), token.as_deref())
    }

    /// The pipeline with this name on the server.
    pub fn pipeline(&self, name: impl Into<String>) -> RemotePipeline {
        RemotePipeline { connection: self.clone(), name: name.into() }
    }

    /// The server's pipelines, with their counts.
    pub async fn pipelines(&self) -> Result<Vec<Stats>, Error> {
        let request = self.request(Method::GET, &["v1", "pipelines"], None);
        Ok(self.json::<Pipelines>(request).await?.pipelines)
    }

    /// With sockets of its own, since a socket works only while the runtime that opened it does.
    pub(crate) fn apart(&self) -> Result<Self, Error> {
        Ok(Self { client: client(&self.base)?, ..self.clone() })
    }

    pub(crate) fn request(
        &self,
        method: Method,
        path: &[&str],
        query: Option<(&str, &str)>,
    ) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if let Some((key, value)) = query {
            url.query_pairs_mut().append_pair(key, value);
        }
        let request = self.client.request(method, url).timeout(REQUEST_TIMEOUT);
        self.authorization.iter().fold(request, |it, token| it.header(AUTHORIZATION, token))
    }

    pub(crate) async fn json<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes(request).await?).map_err(|error| {
            Error::Invalid(format!("cannot read the reply of {self}: {error}; is it Weirline?"))
        })
    }

    pub(crate) async fn bytes(&self, request: RequestBuilder) -> Result<Bytes, Error> {
        let response = request.send().await.map_err(|error| self.failed(&error))?;
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
        let retry_after = seconds.and_then(|it| it.parse().ok()).map(Duration::from_secs);
        let body = response.bytes().await.map_err(|error| self.failed(&error))?;
        if status.is_success() {
            return Ok(body);
        }
        let problem = serde_json::from_slice(&body).unwrap_or_else(|_| Problem {
            error: format!("{self} answered {status}; is it Weirline?"),
            line: None,
            column: None,
        });
        Err(Error::Refused { status: status.as_u16(), problem, retry_after })
    }

    fn failed(&self, error: &reqwest::Error) -> Error {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        match error.is_builder() {
            true => Error::Invalid(format!("cannot make a request to {self}: {cause}")),
            false => Error::Unreachable { server: self.to_string(), cause },
        }
    }
}

pub(crate) fn with_json(
    request: RequestBuilder,
    body: &impl Serialize,
) -> Result<RequestBuilder, Error> {
    let body = serde_json::to_vec(body)
        .map_err(|error| Error::Invalid(format!("the request has no JSON form: {error}")))?;
    Ok(request.header(CONTENT_TYPE, "application/json").body(body))
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Invalid("the token has a control character; copy it again".into()))?;
    header.set_sensitive(true);
    Ok(header)
}

fn client(base: &Url) -> Result<Client, Error> {
    let mut builder = Client::builder()
        .user_agent(concat!("weirline/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if is_this_machine(base) {
        builder = builder.no_proxy();
    }
    // Plain HTTP must also work where the system has no root certificates.
    if base.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| Error::io("start a client")(std::io::Error::other(error)))
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The server's address.
impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base.as_str().trim_end_matches('/'))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection({self})")
    }
}
