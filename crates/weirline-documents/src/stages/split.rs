//! The `split` stage.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, FieldPath, Needs, Outcome, Stage, StageError, Value, json};

/// Makes a child document of each item of a list. A child is its parent with one item in place of
/// the list, its own id, and its parent's. Children take the parent's place in the later stages.
///
/// A document whose list is empty goes on as it is. A value that is no list is one item.
///
/// ```yaml
/// stages:
///   - split: { from: items, to: item }
/// ```
/// ```jsonl
/// {"id":"o1","shop":"n","items":[{"sku":"p"},{"sku":"q"}]}
/// ```
/// ```jsonl
/// {"id":"o1#0","shop":"n","item":{"sku":"p"},"parent_id":"o1"}
/// {"id":"o1#1","shop":"n","item":{"sku":"q"},"parent_id":"o1"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Split {
    /// The list.
    from: FieldPath,
    /// The child's field for its item; by default, `from`.
    to: Option<FieldPath>,
    /// The child's field for its position, from 0; by default, none.
    position: Option<FieldPath>,
}

impl Stage for Split {
    fn needs(&self) -> Needs {
        Needs { fans_out: true, ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(list) = document.read(&self.from)?.filter(|list| !list.is_null()) else {
            return Ok(Outcome::Missing);
        };
        let is_list = list.json().starts_with('[');
        let listed = is_list.then(|| json::items(list.json())).into_iter().flatten();
        let items = listed.chain((!is_list).then(|| list.json())).map(Value::borrowed);
        fan_out(document, &self.from, self.to.as_ref(), self.position.as_ref(), items)
    }
}

/// Makes a child of each part, which takes the place of the field `from`.
pub(super) fn fan_out<'a>(
    document: &mut Editor<'_>,
    from: &FieldPath,
    to: Option<&FieldPath>,
    position: Option<&FieldPath>,
    parts: impl Iterator<Item = Value<'a>>,
) -> Result<Outcome, StageError> {
    let mut parts = parts.enumerate().peekable();
    if parts.peek().is_none() {
        return Ok(Outcome::Missing);
    }
    let to = to.unwrap_or(from);
    match to == from {
        // Not removed, so that the field keeps its place.
        true => document.set(from, Value::borrowed("null"))?,
        false => document.remove(from),
    }
    for (number, part) in parts {
        document.child(|child| {
            child.set(to, part)?;
            position.map_or(Ok(()), |field| child.set(field, Value::owned(number.to_string())))
        })?;
    }
    Ok(Outcome::Done)
}
