//! Requests to one service, and what their failures mean for any output.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, Method, RequestBuilder, StatusCode, Url};

use super::Failure;
use super::settings::{HttpSettings, Login};
use crate::http;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest `Retry-After` that is waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// What hangs up for so long, and has never answered, does not speak plain HTTP.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
const MOST_REPLY_BYTES: usize = 256 << 20;
const MOST_QUOTED_CHARACTERS: usize = 1000;

pub(crate) struct Connection {
    client: Client,
    url: Url,
    secrets: Vec<String>,
    /// Until it has, a service that cannot be reached is a wrong address and not an outage.
    has_answered: AtomicBool,
    first_hang_up: OnceLock<Instant>,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Connection {
    pub fn new(settings: &HttpSettings) -> Result<Self, String> {
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        if let Some(login) = &settings.login {
            let (scheme, credentials, secret) = match login {
                Login::Basic { username, password } => {
                    ("Basic", BASE64.encode(format!("{username}:{password}")), password)
                }
                Login::Token { scheme, token } => (*scheme, token.clone(), token),
            };
            let mut value = HeaderValue::try_from(format!("{scheme} {credentials}"))
                .map_err(|_| "the token holds a character that a header cannot; check it")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
            let quoted = crate::json::quote(secret);
            secrets = vec![credentials, quoted[1..quoted.len() - 1].into(), secret.clone()];
        }
        secrets.extend(settings.url.query().map(String::from));
        secrets.retain(|secret| !secret.is_empty());

        let mut client = (http::client().default_headers(headers))
            .timeout(settings.timeout)
            .connect_timeout(CONNECT_TIMEOUT);
        if let Some(path) = &settings.ca {
            let name = path.display();
            let pem = std::fs::read(path).map_err(|why| format!("cannot read {name}: {why}"))?;
            let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|it| !it.is_empty());
            client = client.tls_certs_only(certificates.ok_or_else(|| {
                format!("{name} holds no certificate; `ca` must name a file in PEM format")
            })?);
        } else if settings.url.scheme() == "http" {
            // Spares reading the system's certificates, of which a container may have none.
            client = client.tls_certs_only([]);
        }
        let client = (client.build())
            .map_err(|error| format!("cannot set up HTTP: {}", http::root_cause(&error)))?;
        let (has_answered, first_hang_up) = Default::default();
        Ok(Self { client, url: settings.url.clone(), secrets, has_answered, first_hang_up })
    }

    /// A request to the URL with these segments after its path, and this query after its own.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.url.clone();
        if !path.is_empty()
            && let Ok(mut segments) = url.path_segments_mut()
        {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.client.request(method, url)
    }

    /// The reply, whatever its status. One that the caller does not expect is a [`Self::failure`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let mut response = request.send().await.map_err(|error| self.unanswered(error))?;
        self.has_answered.store(true, Relaxed);
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(part) = response.chunk().await.map_err(|error| self.unanswered(error))? {
            if body.len() + part.len() > MOST_REPLY_BYTES {
                return Err(Failure::Fatal("its reply has over 256 MiB; check `url`".into()));
            }
            body.extend_from_slice(&part);
        }
        let pause = response.headers().get(RETRY_AFTER).filter(|_| is_passing(status));
        if let Some(seconds) = pause.and_then(|it| it.to_str().ok()?.parse().ok()) {
            tokio::time::sleep(Duration::from_secs(seconds).min(LONGEST_PAUSE)).await;
        }
        Ok(Reply { status, body })
    }

    /// What a reply means by its status alone.
    pub fn failure(&self, reply: &Reply) -> Failure {
        let answer = self.describe(reply);
        match reply.status.as_u16() {
            _ if is_passing(reply.status) => Failure::Outage(answer),
            413 => Failure::Refused(answer),
            401 | 403 | 407 => Failure::Fatal(format!(
                "{answer}; check the login (`username` and `password`, `token` or `api_key`) and \
                 what it may do"
            )),
            300..=399 => Failure::Fatal(format!("{answer}; give the address it leads to as `url`")),
            _ => Failure::Fatal(format!("{answer}; check `url`")),
        }
    }

    /// Its status and the start of its body, fit for a message.
    pub fn describe(&self, reply: &Reply) -> String {
        match self.quote(&String::from_utf8_lossy(&reply.body)) {
            body if body.is_empty() => format!("it answered {}", reply.status),
            body => format!("it answered {}: {body}", reply.status),
        }
    }

    /// What the service said, on one short line and without any secret that it echoed.
    pub fn quote(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, "***"));
        let plain = |c: char| if c.is_control() { ' ' } else { c };
        text.trim().chars().take(MOST_QUOTED_CHARACTERS).map(plain).collect()
    }

    fn unanswered(&self, error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let cause = self.quote(&http::root_cause(&error).to_string());
        let is_new = !self.has_answered.load(Relaxed);
        if error.is_connect() && cause.contains("certificate") {
            Failure::Fatal(format!(
                "its certificate is not trusted ({cause}); check `url`, or name its authority's \
                 certificate with `ca`"
            ))
        } else if error.is_connect() && is_new && cause.contains("corrupt message") {
            Failure::Fatal("it does not speak TLS; check `url`, which may need http".into())
        } else if error.is_connect() && is_new {
            Failure::Fatal(format!("cannot connect: {cause}; check `url`, and that it is running"))
        } else if error.is_timeout() {
            Failure::Outage("the request timed out".into())
        } else if is_new
            && self.url.scheme() == "http"
            && self.first_hang_up.get_or_init(Instant::now).elapsed() >= LONGEST_SILENCE
        {
            Failure::Fatal(format!("it never answers ({cause}); check `url`, which may need https"))
        } else {
            Failure::Outage(format!("no answer: {cause}"))
        }
    }
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 506..)
}
