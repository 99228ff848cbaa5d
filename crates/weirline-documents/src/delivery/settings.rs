//! The settings that all outputs over HTTP have.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::Batching;
use crate::file::Length;

/// Declares an output's settings: its own fields and the shared ones, which `shared()` checks.
///
/// Serde's `flatten` would lose the line and column of a mistake, and the check for unknown keys.
macro_rules! http_settings {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        $visibility struct $name {
            /// The address, with `http://` or `https://`. It may hold `user:password@`.
            url: String,
            /// The user for basic login. Default: none.
            #[serde(alias = "user")]
            username: Option<String>,
            /// That user's password, best as `${NAME}`. Default: none.
            password: Option<String>,
            /// A token, sent as `Authorization: Bearer`. Default: none.
            token: Option<String>,
            /// An encoded API key, sent as `Authorization: ApiKey`. Default: none.
            api_key: Option<String>,
            /// A PEM file with the certificates to trust. Default: those of the system.
            ca: Option<std::path::PathBuf>,
            /// The most documents in a request. Default: 1000.
            batch_size: Option<std::num::NonZero<u32>>,
            /// The most bytes in a request, unless one document has more. Default: 5000000.
            batch_bytes: Option<std::num::NonZero<u32>>,
            /// How long a document waits for its batch to fill. Default: `200ms`.
            batch_wait: Option<$crate::file::Length>,
            /// The most requests in flight. Default: 4.
            concurrency: Option<std::num::NonZero<u8>>,
            /// How long one request may take. Default: `90s`.
            timeout: Option<$crate::file::Length>,
            /// How long an outage is waited out before the run stops. Default: `1h`.
            retry_for: Option<$crate::file::Length>,
            $($own)*
        }

        impl $name {
            fn shared(&self) -> Result<$crate::delivery::settings::HttpSettings, String> {
                $crate::delivery::settings::Given {
                    url: &self.url,
                    username: self.username.clone(),
                    password: self.password.clone(),
                    token: self.token.clone(),
                    api_key: self.api_key.clone(),
                    ca: self.ca.clone(),
                    batch_size: self.batch_size,
                    batch_bytes: self.batch_bytes,
                    batch_wait: self.batch_wait,
                    concurrency: self.concurrency,
                    timeout: self.timeout,
                    retry_for: self.retry_for,
                }
                .check()
            }
        }
    };
}
pub(crate) use http_settings;

/// The shared settings as the pipeline file gives them.
pub(crate) struct Given<'a> {
    pub url: &'a str,
    pub username: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    pub api_key: Option<String>,
    pub ca: Option<PathBuf>,
    pub batch_size: Option<NonZero<u32>>,
    pub batch_bytes: Option<NonZero<u32>>,
    pub batch_wait: Option<Length>,
    pub concurrency: Option<NonZero<u8>>,
    pub timeout: Option<Length>,
    pub retry_for: Option<Length>,
}

#[derive(Clone)]
pub(crate) struct HttpSettings {
    /// Without its login.
    pub url: Url,
    pub batching: Batching,
    pub(super) login: Option<Login>,
    pub(super) ca: Option<PathBuf>,
    pub(super) timeout: Duration,
}

#[derive(Clone)]
pub(super) enum Login {
    Basic { username: String, password: String },
    Token { scheme: &'static str, token: String },
}

impl Given<'_> {
    pub fn check(self) -> Result<HttpSettings, String> {
        // An `@` further on is the rest of a password that was cut at its `/`, `?` or `#`.
        let is_whole = |url: &Url| {
            let mut rest = [Some(url.path()), url.fragment()].into_iter().flatten();
            matches!(url.scheme(), "http" | "https") && !rest.any(|part| part.contains('@'))
        };
        let mut url = Url::parse(self.url.trim()).ok().filter(is_whole).ok_or(
            "`url` is not valid; write it whole, as in http://localhost:9200, and put a password \
             with special characters in `password`",
        )?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let username = given(self.username).or(given(Some(decoded(url.username()))));
        let password = given(self.password).or(url.password().map(decoded));
        let _ = (url.set_username(""), url.set_password(None));

        let token = |scheme, token: String| Login::Token { scheme, token: token.trim().into() };
        let login = match (username, password, given(self.token), given(self.api_key)) {
            (None, None, None, None) => None,
            (Some(username), password, None, None) => {
                Some(Login::Basic { username, password: password.unwrap_or_default() })
            }
            (None, None, Some(bearer), None) => Some(token("Bearer", bearer)),
            (None, None, None, Some(key)) => Some(token("ApiKey", key)),
            (None, Some(_), None, None) => return Err("`password` needs a `username`".into()),
            _ => return Err("give only one login: `username`, `token` or `api_key`".into()),
        };
        let length = |given: Option<Length>, usual| given.map_or(usual, |it| it.0);
        let timeout = length(self.timeout, Duration::from_secs(90));
        if timeout.is_zero() {
            return Err("with a `timeout` of 0 no request can succeed; raise it".into());
        }
        let batching = Batching {
            items: self.batch_size.map_or(1000, NonZero::get) as usize,
            bytes: self.batch_bytes.map_or(5_000_000, NonZero::get) as usize,
            wait: length(self.batch_wait, Duration::from_millis(200)),
            concurrency: self.concurrency.map_or(4, NonZero::get).into(),
            retry_for: length(self.retry_for, Duration::from_secs(3600)),
        };
        Ok(HttpSettings { url, batching, login, ca: self.ca, timeout })
    }
}
