//! The shapes of stages that read a text, or each text of a list.

use std::borrow::Cow;

use crate::json::{List, items};
use crate::{Editor, FieldPath, Outcome, StageError, Value};

/// The value of a field, where `null` counts as missing.
#[inline(always)]
pub(super) fn present<'a>(
    document: &mut Editor<'a>,
    path: &FieldPath,
) -> Result<Option<Value<'a>>, StageError> {
    Ok(document.read(path)?.filter(|value| !value.is_null()))
}

/// The items of a list, or else the value itself.
pub(super) fn spread<'a>(value: &'a Value<'_>) -> impl Iterator<Item = Value<'a>> {
    let (list, one) = if value.is_list() { (value.json(), None) } else { ("", Some(value.json())) };
    items(list).chain(one).map(Value::borrowed)
}

/// The text of `value`, which is the field `from` or one of its items.
#[inline(always)]
pub(super) fn text_of<'a>(
    value: &'a Value<'_>,
    from: &FieldPath,
) -> Result<Cow<'a, str>, StageError> {
    value.as_text().ok_or_else(|| {
        let kind = value.kind();
        format!("`{from}` holds {kind}, not text; name a field with text or a list of texts").into()
    })
}

/// Sets `to`, or else `from`, to what `convert` makes of the value or of each item of a list.
/// Where it makes nothing, the value stays as it is.
#[inline(always)]
pub(super) fn each_value(
    document: &mut Editor<'_>,
    from: &FieldPath,
    to: Option<&FieldPath>,
    convert: impl Fn(&Value<'_>) -> Result<Option<Value<'static>>, StageError>,
) -> Result<Outcome, StageError> {
    let Some(value) = present(document, from)? else { return Ok(Outcome::Missing) };
    let made = if value.is_list() { each_item(&value, &convert)? } else { convert(&value)? };
    match (made, to) {
        (Some(made), _) => document.set(to.unwrap_or(from), made)?,
        (None, Some(to)) if to != from => document.set(to, value)?,
        (None, _) => {}
    }
    Ok(Outcome::Done)
}

#[inline(never)]
fn each_item(
    value: &Value<'_>,
    convert: &impl Fn(&Value<'_>) -> Result<Option<Value<'static>>, StageError>,
) -> Result<Option<Value<'static>>, StageError> {
    let (mut list, mut changed) = (List::with_capacity(value.json().len()), false);
    for item in spread(value) {
        let made = if item.is_null() { None } else { convert(&item)? };
        changed |= made.is_some();
        list.push(made.as_ref().map_or(item.json(), Value::json));
    }
    Ok(changed.then(|| list.finish()))
}

/// [`each_value`] for a stage that needs only the text.
#[inline(always)]
pub(super) fn each_text(
    document: &mut Editor<'_>,
    from: &FieldPath,
    to: Option<&FieldPath>,
    convert: impl Fn(&str) -> Result<Option<Value<'static>>, StageError>,
) -> Result<Outcome, StageError> {
    each_value(document, from, to, |value| convert(&text_of(value, from)?))
}

/// Shows `look` the text of `value`, or of each of its items but `null`.
#[inline]
pub(super) fn for_texts(
    value: &Value<'_>,
    from: &FieldPath,
    mut look: impl FnMut(&str),
) -> Result<(), StageError> {
    for item in spread(value).filter(|item| !item.is_null()) {
        look(&text_of(&item, from)?);
    }
    Ok(())
}

/// The start of `text`, for a message.
pub(super) fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}
