//! Writes an object with edits applied, copying everything else as the bytes it came as.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::json::{self, Key, Member, Tags};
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

/// Up to so many changed keys are searched one by one.
const MOST_SCANNED: usize = 12;

/// The changed keys of an object, in the order in which they were set.
struct Fields<'a> {
    /// A key that was removed and came back is here again. The later one counts.
    list: Vec<Field<'a>>,
    tags: Tags,
    /// Only for a long list.
    positions: Option<HashMap<&'a [u8], usize>>,
}

/// Writes `base` with `changes` inside it. What is not an object gives way to a new one.
pub(crate) fn write_value(base: Option<&str>, changes: &[Change<'_>], out: &mut Vec<u8>) {
    let object = base.filter(|json| json.starts_with('{')).unwrap_or("{}");
    let members: SmallVec<[Member; 8]> = json::members(object).collect();
    write_object(object, &members, changes.iter().copied(), out);
}

/// Writes `object`, whose members are `members`, with `changes` applied in order.
pub(crate) fn write_object<'a>(
    object: &'a str,
    members: &[Member],
    changes: impl Iterator<Item = Change<'a>>,
    out: &mut Vec<u8>,
) {
    let mut fields = Fields { list: Vec::with_capacity(8), tags: Tags::default(), positions: None };
    changes.for_each(|change| fields.merge(change));
    if fields.list.iter().any(|field| matches!(field.state, State::Original)) {
        // Of duplicates, the last counts.
        for member in members.iter().rev() {
            if let Some(field @ Field { state: State::Original, .. }) = fields.of(member, object) {
                field.state = State::Set(member.value(object));
            }
        }
    }

    let bytes = object.as_bytes();
    // Everything before `copied` is dealt with; untouched neighbours go out in one piece.
    let mut copied = 0;
    let mut is_empty = true;
    for (index, member) in members.iter().enumerate() {
        match fields.of(member, object) {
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
                field.write(out);
                (copied, is_empty) = (member.end, false);
            }
        }
    }

    let end = members.last().map_or_else(|| object.find('{').map_or(0, |at| at + 1), |m| m.end);
    out.extend_from_slice(&bytes[copied..end]);
    for field in &mut fields.list {
        if !field.written && !matches!(field.state, State::Removed) {
            if !std::mem::take(&mut is_empty) {
                out.push(b',');
            }
            out.push(b'"');
            out.extend_from_slice(field.key.text.as_bytes());
            out.extend_from_slice(b"\":");
            field.write(out);
        }
    }
    out.extend_from_slice(&bytes[end..]);
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn position(&self, key: &[u8], tag: u32) -> Option<usize> {
        let is_it = |field: &Field<'_>| field.key.tag == tag && field.key.text.as_bytes() == key;
        match &self.positions {
            Some(positions) => positions.get(key).copied(),
            None => self.list.iter().rposition(is_it),
        }
    }

    #[inline(always)]
    fn of(&mut self, member: &Member, object: &str) -> Option<&mut Field<'a>> {
        if !self.tags.may_hold(member.tag) {
            return None;
        }
        self.position(&member.key(object), member.tag).map(|at| &mut self.list[at])
    }

    #[inline(always)]
    fn add(&mut self, (keys, json): Change<'a>, was_removed: bool) {
        let (state, inside) = match (keys.rest(), json) {
            (Some(rest), _) if was_removed => (State::Set("{}"), vec![(rest, json)]),
            (Some(rest), _) => (State::Original, vec![(rest, json)]),
            (None, Some(json)) => (State::Set(json), Vec::new()),
            (None, None) => (State::Removed, Vec::new()),
        };
        let lost_place = was_removed || matches!(state, State::Removed);
        let at = self.list.len();
        self.tags.insert(keys.first.tag);
        self.list.push(Field { key: keys.first, state, inside, lost_place, written: false });
        if at >= MOST_SCANNED {
            self.index();
        }
    }

    #[inline(never)]
    fn index(&mut self) {
        let from = if self.positions.is_some() { self.list.len() - 1 } else { 0 };
        let new = self.list[from..].iter().map(|field| field.key.text.as_bytes());
        self.positions.get_or_insert_default().extend(new.zip(from..));
    }

    #[inline(always)]
    fn merge(&mut self, (keys, json): Change<'a>) {
        let key = keys.first;
        let known =
            self.tags.may_hold(key.tag).then(|| self.position(key.text.as_bytes(), key.tag));
        let field = match known.flatten().map(|at| &mut self.list[at]) {
            Some(field) if !matches!(field.state, State::Removed) => field,
            removed => {
                let was_removed = removed.is_some();
                return self.add((keys, json), was_removed);
            }
        };
        match (keys.rest(), json) {
            (Some(rest), _) => field.inside.push((rest, json)),
            (None, Some(json)) => {
                field.state = State::Set(json);
                field.inside.clear();
            }
            (None, None) => (field.state, field.lost_place) = (State::Removed, true),
        }
    }
}

impl Field<'_> {
    #[inline(always)]
    fn write(&mut self, out: &mut Vec<u8>) {
        self.written = true;
        match self.state {
            State::Set(json) if self.inside.is_empty() => out.extend_from_slice(json.as_bytes()),
            State::Set(json) => write_value(Some(json), &self.inside, out),
            State::Original | State::Removed => write_value(None, &self.inside, out),
        }
    }
}
