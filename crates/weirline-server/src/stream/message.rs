//! A message that was read, and the document in it.

use axum::body::Bytes;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::IgnoredAny;
use serde_json::Value;
use weirline_documents::jetstream::{ACTION_HEADER, ID_HEADER, decode_id};
use weirline_documents::serve::{End, Passage, Record, Served};
use weirline_documents::{Action, Document, FieldPath, View};

/// On a replay: the position up to which its id has no later version, and the pipeline's token.
pub(super) const REPLAY_HEADER: &str = "Weirline-Replay";

pub(super) struct Message {
    /// Its number in the stream.
    pub position: u64,
    /// In milliseconds since 1970.
    pub stored_at: i64,
    pub payload: Bytes,
    id: Option<String>,
    action: std::result::Result<Action, String>,
    pub replay: Option<(u64, String)>,
}

impl Message {
    pub fn new<'a>(
        (position, stored_at): (u64, i64),
        payload: Bytes,
        header: impl Fn(&'static str) -> Option<&'a str>,
    ) -> Self {
        let action = match header(ACTION_HEADER) {
            None | Some("add") => Ok(Action::Add),
            Some("update") => Ok(Action::Update),
            Some("delete") => Ok(Action::Delete),
            Some(other) => Err(format!(
                "`{other:.40}` is no action; set {ACTION_HEADER} to add, update or delete"
            )),
        };
        let replay = header(REPLAY_HEADER).and_then(|it| it.split_once(' '));
        let replay = replay.and_then(|(checked, name)| Some((checked.parse().ok()?, name.into())));
        let id = header(ID_HEADER).filter(|id| !id.is_empty()).map(decode_id);
        Self { position, stored_at, payload, id, action, replay }
    }

    /// From the reply to a request for one message.
    pub fn stored(stored: &Value) -> Self {
        let decoded = |key: &str| BASE64_STANDARD.decode(stored[key].as_str().unwrap_or_default());
        let headers = String::from_utf8_lossy(&decoded("hdrs").unwrap_or_default()).into_owned();
        let header = |name: &str| {
            headers
                .lines()
                .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
        };
        let time = stored["time"].as_str().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        let place = (stored["seq"].as_u64().unwrap_or(0), time.map_or(0, |it| it.as_millisecond()));
        Self::new(place, decoded("data").unwrap_or_default().into(), header)
    }

    /// The id of which it is a new version. A replay is none.
    pub fn version_of(&self, id_field: &FieldPath) -> Option<String> {
        let own = Document::parse(&self.line()).ok().and_then(|it| own_id(&it, id_field));
        own.or(self.id.clone()).filter(|_| self.replay.is_none())
    }

    /// One that is no document is dead from the start.
    pub fn passage(&self, sequence: i64, served: &Served) -> Passage {
        let action = self.action.clone();
        let identified = action.clone().and_then(|action| {
            // The header names what to delete.
            served.identify(&self.line(), if self.id.is_some() { Action::Add } else { action })
        });
        let record = |id, body| {
            let given = || self.id.clone().unwrap_or_else(|| sequence.to_string());
            Record::new(id, given, action.ok(), body, self.stored_at)
        };
        match identified {
            Ok((id, body)) => Passage::new(sequence, record(id, body), None),
            Err(cause) => Passage {
                is_left_out: true,
                end: End::Dead { stage: "input".into(), cause },
                ..Passage::new(sequence, record(None, String::new()), None)
            },
        }
    }

    fn line(&self) -> Bytes {
        if self.payload.is_empty() && self.action == Ok(Action::Delete) {
            return Bytes::from_static(b"{}");
        }
        as_line(&self.payload)
    }
}

/// In valid JSON a line break can only be white space.
pub(super) fn as_line(payload: &Bytes) -> Bytes {
    let is_spread = memchr::memchr2(b'\n', b'\r', payload).is_some()
        && serde_json::from_slice::<IgnoredAny>(payload).is_ok();
    match is_spread {
        true => payload.iter().map(|it| if b"\r\n".contains(it) { b' ' } else { *it }).collect(),
        false => payload.clone(),
    }
}

pub(super) fn own_id(document: &Document, field: &FieldPath) -> Option<String> {
    let view = View::new(document, &[]);
    view.get(field)?.as_text().map(|id| id.to_string()).filter(|id| !id.is_empty())
}
