//! Writes an object with edits applied, copying everything else as the bytes it came as.

use smallvec::SmallVec;

use crate::json::{self, Key, Member};
use crate::path::Keys;

/// An edit as seen from the object being written: the JSON to set, or `None` to remove.
pub(crate) type Change<'a> = (Keys<'a>, Option<&'a str>);

/// What all the changes to one key of an object come to.
struct Field<'a> {
    key: Key<'a>,
    state: State<'a>,
    /// Changes inside the value that `state` gives.
    inside: Vec<Change<'a>>,
    /// It was removed at some point, so if it is back it is a new field.
    lost_place: bool,
    written: bool,
}

#[derive(Clone, Copy)]
enum State<'a> {
    Original,
    Set(&'a str),
    Removed,
}

/// A filter over key tags that spares most keys the search among the changed ones.
#[derive(Default)]
struct Tags([u64; 16]);

impl Tags {
    fn insert(&mut self, tag: u32) {
        self.0[(tag >> 28) as usize] |= 1 << (tag >> 22 & 63);
    }

    fn may_hold(&self, tag: u32) -> bool {
        self.0[(tag >> 28) as usize] & 1 << (tag >> 22 & 63) != 0
    }
}

/// Writes `base` with `changes` inside it. What is not an object gives way to a new one.
pub(crate) fn write_value(base: Option<&str>, changes: &[Change<'_>], out: &mut Vec<u8>) {
    let object = base.filter(|json| json.starts_with('{')).unwrap_or("{}");
    let members: SmallVec<[Member; 8]> = json::members(object).collect();
    write_object(object, &members, changes.iter().copied(), out);
}

/// Writes `object`, whose members are `members`, with `changes` applied in order.
pub(crate) fn write_object<'a>(
    object: &str,
    members: &[Member],
    changes: impl Iterator<Item = Change<'a>>,
    out: &mut Vec<u8>,
) {
    let mut fields = SmallVec::<[Field<'a>; 12]>::new();
    let mut tags = Tags::default();
    changes.for_each(|change| merge(change, &mut fields, &mut tags));

    let bytes = object.as_bytes();
    // Everything before `copied` is dealt with; untouched neighbours go out in one piece.
    let mut copied = 0;
    let mut is_empty = true;
    for (index, member) in members.iter().enumerate() {
        let changed = match tags.may_hold(member.tag) {
            true => fields.iter_mut().find(|field| member.has_key(object, field.key)),
            false => None,
        };
        match changed {
            None => is_empty = false,
            Some(field) if field.lost_place || field.written => {
                // A member goes with the comma before it; the first, with the one after it.
                let next = members.get(index + 1).map_or(member.end, |next| next.start);
                let (from, to) = match is_empty {
                    true => (member.start, next),
                    false => (members[index - 1].end, member.end),
                };
                out.extend_from_slice(&bytes[copied..from]);
                copied = to;
            }
            Some(field) => {
                out.extend_from_slice(&bytes[copied..member.value_start]);
                field.write(object, members, out);
                (copied, is_empty) = (member.end, false);
            }
        }
    }

    let end = members.last().map_or_else(|| object.find('{').map_or(0, |at| at + 1), |m| m.end);
    out.extend_from_slice(&bytes[copied..end]);
    for field in &mut fields {
        if !field.written && !matches!(field.state, State::Removed) {
            if !std::mem::take(&mut is_empty) {
                out.push(b',');
            }
            out.push(b'"');
            out.extend_from_slice(field.key.text.as_bytes());
            out.extend_from_slice(b"\":");
            field.write(object, members, out);
        }
    }
    out.extend_from_slice(&bytes[end..]);
}

/// Folds one change into `fields`, which stay in the order in which they were set.
#[inline(always)]
fn merge<'a>((keys, json): Change<'a>, fields: &mut SmallVec<[Field<'a>; 12]>, tags: &mut Tags) {
    let key = keys.first;
    let known = tags.may_hold(key.tag).then(|| fields.iter().position(|field| field.key == key));
    let fresh =
        |state, lost_place| Field { key, state, inside: vec![], lost_place, written: false };
    let index = match known.flatten() {
        Some(index) if matches!(fields[index].state, State::Removed) => {
            fields.remove(index);
            fields.push(fresh(State::Set("{}"), true));
            fields.len() - 1
        }
        Some(index) => index,
        None => {
            tags.insert(key.tag);
            fields.push(fresh(State::Original, false));
            fields.len() - 1
        }
    };
    let field = &mut fields[index];
    match (keys.rest(), json) {
        (Some(rest), _) => field.inside.push((rest, json)),
        (None, Some(json)) => {
            field.state = State::Set(json);
            field.inside.clear();
        }
        (None, None) => (field.state, field.lost_place) = (State::Removed, true),
    }
}

impl Field<'_> {
    #[inline(always)]
    fn write(&mut self, object: &str, members: &[Member], out: &mut Vec<u8>) {
        self.written = true;
        match self.state {
            State::Set(json) if self.inside.is_empty() => out.extend_from_slice(json.as_bytes()),
            State::Set(json) => write_value(Some(json), &self.inside, out),
            State::Original | State::Removed => {
                let original = members.iter().rfind(|member| member.has_key(object, self.key));
                write_value(original.map(|member| member.value(object)), &self.inside, out);
            }
        }
    }
}
