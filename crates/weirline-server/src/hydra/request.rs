//! The parameters and the body of a request.

use axum::http::Uri;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::refusal::{Refusal, Result};

pub(super) struct Asked<'a> {
    query: &'a str,
    body: &'a [u8],
}

impl<'a> Asked<'a> {
    pub fn new(uri: &'a Uri, body: &'a [u8]) -> Self {
        Self { query: uri.query().unwrap_or_default(), body }
    }

    /// The client form-encodes `docid` alone. In the others, `+` is a plus.
    pub fn optional(&self, name: &str) -> Result<Option<String>> {
        let mut pairs = self.query.split('&').filter_map(|pair| pair.split_once('='));
        let Some((_, value)) = pairs.find(|(key, _)| *key == name) else { return Ok(None) };
        let value = if name == "docid" { &value.replace('+', " ") } else { value };
        let value = percent_decode_str(value).decode_utf8();
        let value = value.map_err(|_| Refusal::bad(format!("`{name}` is not UTF-8")))?;
        Ok(Some(value.into_owned()).filter(|value| !value.is_empty()))
    }

    pub fn required(&self, name: &str) -> Result<String> {
        let missing = || Refusal::bad(format!("`{name}` is missing; add it to the query string"));
        self.optional(name)?.ok_or_else(missing)
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match &*self.required(name)? {
            "0" => Ok(false),
            "1" => Ok(true),
            _ => Err(Refusal::bad(format!("`{name}` is 0 or 1"))),
        }
    }

    pub fn stage(&self) -> Result<String> {
        let stage = self.required("stage")?;
        match stage.len() > 256 || stage.contains(char::is_control) {
            true => Err(Refusal::bad("`stage` may have 256 bytes, and no control character")),
            false => Ok(stage),
        }
    }

    /// The body, which is an object that stands for `what`.
    pub fn json<T: Deserialize<'a>>(&self, what: &str) -> Result<T> {
        if !self.body.trim_ascii_start().starts_with(b"{") {
            return Err(Refusal::bad(format!("the body is no {what}; send a JSON object")));
        }
        serde_json::from_slice(self.body)
            .map_err(|why| Refusal::bad(format!("the body is no {what}: {why}")))
    }
}
