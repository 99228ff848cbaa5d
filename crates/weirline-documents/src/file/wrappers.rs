//! `retry` and `timeout` beside a stage.

use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};
use weirline::wrapper::{Retry, Timeout, Wrapper};

use super::error::Mistake;
use super::node::{Content, Node};
use crate::parameters::from_text;

pub(super) fn read_retry(node: &Node) -> Result<Retry, Mistake> {
    if !matches!(node.content, Content::Mapping(_)) {
        return Ok(Retry::times(read_times(node)?));
    }
    node.check_keys(&["times", "backoff", "max_backoff"])?;
    let times = node.get("times");
    let times = times.ok_or_else(|| node.blame("`retry` needs `times`; add `times: 3`"))?;
    let mut retry = Retry::times(read_times(times)?);
    if let Some(first) = node.get("backoff") {
        retry = retry.backoff(first.read::<Length>()?.0);
    }
    let Some(longest) = node.get("max_backoff") else { return Ok(retry) };
    checked(retry.max_backoff(longest.read::<Length>()?.0), longest)
}

pub(super) fn read_timeout(node: &Node) -> Result<Timeout, Mistake> {
    checked(Timeout::after(node.read::<Length>()?.0), node)
}

fn read_times(node: &Node) -> Result<u32, Mistake> {
    let wrong = "expected the number of retries; write a whole number such as `3`";
    node.text().parse().map_err(|_| node.blame(wrong))
}

fn checked<W: Wrapper>(wrapper: W, node: &Node) -> Result<W, Mistake> {
    match wrapper.check() {
        Ok(()) => Ok(wrapper),
        Err(why) => {
            Err(node.blame(format!("this `{}` cannot work: {why}", wrapper.describe().name)))
        }
    }
}

/// A length of time with its unit.
#[derive(Clone, Copy, schemars::JsonSchema)]
#[schemars(rename = "Duration")]
pub(crate) struct Length(#[schemars(with = "String")] pub Duration);

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let signed = text.trim().to_lowercase().parse::<SignedDuration>().ok();
        signed.and_then(|signed| signed.try_into().ok()).map(Self).ok_or_else(|| {
            format!("`{text}` is not a duration; give a number and a unit, as in `500ms`, `2s`, `5m` or `1h`")
        })
    }
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a duration such as `2s`")
    }
}
