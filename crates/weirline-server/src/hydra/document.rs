//! A document as Hydra's clients send and get it. Its values stay raw JSON.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weirline_documents::{Action, Value};

use super::request::Asked;
use super::{ids, timestamp};
use crate::refusal::{Refusal, Result};
use crate::store::Task;

const MOST_METADATA_BYTES: usize = 1 << 20;
/// Hydra's core keeps these itself, and a client only echoes them.
const BOOKKEEPING: [&str; 7] =
    ["touched", "fetched", "error", "processed", "discarded", "failed", PENDING];
/// Holds the turn in which a task was marked pending, so that the mark ends with its lease.
const PENDING: &str = "pending";
/// Of a stack trace, the exception and its causes are kept, up to so many characters.
const MOST_OF_A_CAUSE: usize = 500;

pub(super) type Fields = IndexMap<String, Box<RawValue>>;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(remote = "Action", rename_all = "UPPERCASE")]
enum Spelling {
    Add,
    Update,
    Delete,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HydraAction(#[serde(with = "Spelling")] pub Action);

#[derive(Deserialize)]
struct Wire {
    #[serde(rename = "_id")]
    id: Option<Box<RawValue>>,
    #[serde(rename = "_action")]
    action: Option<HydraAction>,
    contents: Option<Fields>,
    metadata: Option<Fields>,
}

/// What a client has sent.
pub(super) struct Written {
    pub id: Option<String>,
    pub action: Option<Action>,
    pub contents: IndexMap<String, Value<'static>>,
    /// What stages leave for each other.
    pub metadata: IndexMap<String, Value<'static>>,
    /// Stack traces by stage.
    errors: IndexMap<String, String>,
}

impl Written {
    pub fn read(asked: &Asked<'_>) -> Result<Self> {
        let Wire { id, action, contents, metadata } = asked.json("document")?;
        // Hydra would store an empty document, and lose what was meant for it.
        if contents.is_none() && id.is_none() {
            let keys: Fields = asked.json("document")?;
            if let Some(key) = keys
                .keys()
                .find(|key| !["_id", "_action", "contents", "metadata"].contains(&&***key))
            {
                return Err(Refusal::bad(format!(
                    "`{key:.60}` would be lost; the fields of a document go in `contents`"
                )));
            }
        }
        let mut metadata = metadata.unwrap_or_default();
        let errors = metadata.get("error").and_then(|it| serde_json::from_str(it.get()).ok());
        metadata.retain(|key, _| !BOOKKEEPING.contains(&&**key));
        // An `_id` that is no text was never ours.
        let id = id.map(|id| serde_json::from_str(id.get()).map_err(|_| ids::unknown()));
        Ok(Self {
            id: id.transpose()?,
            action: action.map(|it| it.0),
            contents: checked(contents.unwrap_or_default())?,
            metadata: checked(metadata)?,
            errors: errors.unwrap_or_default(),
        })
    }

    /// The contents of a new document, which has no null fields.
    pub fn line(&self) -> String {
        let fields = self.contents.iter().filter(|(_, value)| !value.is_null());
        object(fields.map(|(key, value)| (key, value.json())))
    }

    /// The task's metadata with this merged in.
    pub fn merged_metadata(&self, task: &Task) -> Result<Vec<(String, String)>> {
        let mut all = task.notes.metadata.clone();
        all.retain(|(key, _)| !self.metadata.contains_key(key));
        let sent = self.metadata.iter().filter(|(_, value)| !value.is_null());
        all.extend(sent.map(|(key, value)| (key.clone(), value.json().to_owned())));
        if all.iter().map(|(key, json)| key.len() + json.len()).sum::<usize>() > MOST_METADATA_BYTES
        {
            return Err(Refusal::bad("`metadata` may hold 1 MiB; put large values in `contents`"));
        }
        Ok(all)
    }

    /// The head of the stage's stack trace, with the exceptions that caused it.
    pub fn cause(&self, stage: &str) -> String {
        let trace = self.errors.get(stage).or(self.errors.values().next_back());
        let mut lines = trace.into_iter().flat_map(|it| it.lines()).map(str::trim);
        let Some(head) = lines.find(|line| !line.is_empty()) else {
            return "the stage marked it failed, and gave no cause".into();
        };
        let causes = lines.filter_map(|line| line.strip_prefix("Caused by: "));
        let all = Vec::from_iter([head].into_iter().chain(causes)).join("; caused by ");
        all.chars().take(MOST_OF_A_CAUSE).collect()
    }
}

fn checked(fields: Fields) -> Result<IndexMap<String, Value<'static>>> {
    let check = |(key, json): (String, Box<RawValue>)| match Value::from_json(json.get()) {
        Ok(value) => Ok((key, value)),
        Err(why) => Err(Refusal::bad(format!("the value of `{key:.60}`: {why}"))),
    };
    fields.into_iter().map(check).collect()
}

/// The reply to a poll. No time is kept for each stage, so all get that of the poll.
pub(super) fn polled(task: &Task) -> String {
    let (notes, now) = (&task.notes, format!("\"{}\"", timestamp(task.now)));
    let stamped =
        |names: Vec<&str>| object(IndexMap::<_, _>::from_iter(names.iter().map(|it| (it, &now))));
    let touched = stamped(notes.part.passed().collect());
    let fetched = stamped(notes.done_by.iter().map(String::as_str).chain(task.holder()).collect());
    let own = notes.metadata.iter().filter(|(key, _)| key != PENDING);
    let own = own.map(|(key, json)| (&**key, json));
    let metadata = object([("touched", &touched), ("fetched", &fetched)].into_iter().chain(own));
    let id = text(&ids::of_task(task));
    let action = notes.part.action.and_then(|it| serde_json::to_string(&HydraAction(it)).ok());
    let always = [("_id", &*id), ("contents", notes.part.body()), ("metadata", &metadata)];
    object(always.into_iter().chain(action.as_deref().map(|action| ("_action", action))))
}

pub(super) fn mark_pending(task: &mut Task) {
    task.notes.metadata.retain(|(key, _)| key != PENDING);
    task.notes.metadata.push((PENDING.into(), task.notes.turn.to_string()));
}

pub(super) fn is_pending(task: &Task) -> bool {
    task.notes.metadata.contains(&(PENDING.into(), task.notes.turn.to_string()))
}

/// The JSON of an object, from its keys and the JSON of its values.
pub(super) fn object(
    members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let mut json = String::from('{');
    for (key, value) in members {
        let comma = if json.len() > 1 { "," } else { "" };
        json.extend([comma, &text(key.as_ref()), ":", value.as_ref()]);
    }
    json + "}"
}

/// The JSON of a text.
pub(super) fn text(text: &str) -> String {
    Value::text(text).json().to_owned()
}
