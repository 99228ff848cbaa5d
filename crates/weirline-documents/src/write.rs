//! Writes an object with edits applied, copying everything else as the bytes it came as.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::json::{self, Key, Member, Tags};
use crate::path::Keys;
use crate::{Document, Edit};

/// An edit as seen from the object being written: the JSON to set, or `None` to remove.
pub(crate) type Change<'a> = (Keys<'a>, Option<&'a str>);

/// What all the changes to one key of an object come to.
struct Field<'a> {
    key: Key<'a>,
    state: State<'a>,
    /// Where in `Fields::inside` the changes inside the value that `state` gives are.
    inside: Option<usize>,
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
    inside: Vec<Vec<Change<'a>>>,
    tags: Tags,
    /// Only for a long list.
    positions: Option<HashMap<&'a [u8], usize>>,
}

/// Writes `base` with `changes` inside it. What is not an object gives way to a new one.
pub(crate) fn write_value(base: Option<&str>, changes: &[Change<'_>], out: &mut Vec<u8>) {
    let object = base.filter(|json| json.starts_with('{')).unwrap_or("{}");
    let members: SmallVec<[Member; 8]> = json::members(object).collect();
    let mut fields = Fields::new();
    changes.iter().for_each(|&change| fields.merge(change));
    write_object(object, &members, &mut fields, out);
}

/// Writes `document` with the `edits` of `layers`, oldest first.
#[inline]
pub(crate) fn write_document<'a, L>(
    document: &'a Document,
    layers: impl Iterator<Item = L>,
    edits: impl Fn(L) -> &'a [Edit],
    out: &mut Vec<u8>,
) {
    let (text, mut fields) = (document.as_str(), Fields::new());
    // With room for a few edits, so that a large document is not moved for their sake.
    out.reserve(text.len() + 256);
    layers.fold(
        &mut fields,
        #[inline(always)]
        |fields, layer| {
            for edit in edits(layer) {
                fields.merge(edit.change());
            }
            fields
        },
    );
    match fields.list.is_empty() {
        true => out.extend_from_slice(text.as_bytes()),
        false => write_object(text, document.members(), &mut fields, out),
    }
}

/// Writes `object`, whose members are `members`, with `fields` changed.
fn write_object<'a>(
    object: &'a str,
    members: &[Member],
    fields: &mut Fields<'a>,
    out: &mut Vec<u8>,
) {
    if !fields.inside.is_empty() {
        // Of duplicates, the last counts.
        for member in members.iter().rev() {
            if let Some(field) = fields.of(member, object).map(|at| &mut fields.list[at])
                && let State::Original = field.state
            {
                field.state = State::Set(member.value(object));
            }
        }
    }

    let bytes = object.as_bytes();
    // Everything before `copied` is dealt with; untouched neighbours go out in one piece.
    let mut copied = 0;
    let mut is_empty = true;
    for (index, member) in members.iter().enumerate() {
        match fields.of(member, object).map(|at| &mut fields.list[at]) {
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
                field.write(&fields.inside, out);
                (copied, is_empty) = (member.end, false);
            }
        }
    }

    let end = members.last().map_or_else(|| object.find('{').map_or(0, |at| at + 1), |m| m.end);
    out.extend_from_slice(&bytes[copied..end]);
    for field in &mut fields.list {
        if !field.written && !matches!(field.state, State::Removed) {
            match std::mem::take(&mut is_empty) {
                true => out.push(b'"'),
                false => out.extend_from_slice(b",\""),
            }
            out.extend_from_slice(field.key.text.as_bytes());
            out.extend_from_slice(b"\":");
            field.write(&fields.inside, out);
        }
    }
    out.extend_from_slice(&bytes[end..]);
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn new() -> Self {
        Self { list: Vec::new(), inside: Vec::new(), tags: Tags::default(), positions: None }
    }

    /// The position of the field that `member` is, if it is changed.
    #[inline(always)]
    fn of(&self, member: &Member, object: &str) -> Option<usize> {
        match &self.positions {
            _ if !self.tags.may_hold(member.tag) => None,
            Some(positions) => look_up(positions, &member.key(object)),
            None => self.search(member, object),
        }
    }

    #[inline(always)]
    fn search(&self, member: &Member, object: &str) -> Option<usize> {
        let mut rest = &self.list[..];
        loop {
            let at = rest.iter().rposition(|field| field.key.tag == member.tag)?;
            if member.has_key(object, rest[at].key) {
                return Some(at);
            }
            rest = &rest[..at];
        }
    }

    #[inline(always)]
    fn merge(&mut self, (keys, json): Change<'a>) {
        match self.tags.may_hold(keys.first.tag) || keys.is_nested() {
            true => self.merge_with_known(keys.first.text, keys.rest(), json),
            false => self.add(keys.first, json.map_or(State::Removed, State::Set), json.is_none()),
        }
    }

    #[inline(always)]
    fn add(&mut self, key: Key<'a>, state: State<'a>, lost_place: bool) {
        if self.list.capacity() == 0 {
            self.list = Vec::with_capacity(MOST_SCANNED);
        }
        self.tags.insert(key.tag);
        // Filled in place: a whole field is built elsewhere first, and its move stalls the processor.
        let field = self.list.push_mut(Field::BLANK);
        (field.key.tag, field.key.text, field.state) = (key.tag, key.text, state);
        field.lost_place = lost_place;
        if self.list.len() > MOST_SCANNED {
            self.index();
        }
    }

    #[inline(never)]
    fn index(&mut self) {
        let from = if self.positions.is_some() { self.list.len() - 1 } else { 0 };
        let new = self.list[from..].iter().map(|field| field.key.text.as_bytes());
        let positions = self.positions.get_or_insert_with(|| HashMap::with_capacity(100));
        new.zip(from..).for_each(|(key, at)| _ = positions.insert(key, at));
    }

    #[inline(never)]
    fn merge_with_known(&mut self, key: &'a str, rest: Option<Keys<'a>>, json: Option<&'a str>) {
        let (key, text) = (Key::new(key), key.as_bytes());
        let known = match &self.positions {
            Some(positions) => look_up(positions, text),
            None => self.list.iter().rposition(|field| field.key.is(key.tag, text)),
        };
        let at = known.filter(|&at| !matches!(self.list[at].state, State::Removed));
        let at = at.unwrap_or_else(|| {
            let was_removed = known.is_some();
            self.add(
                key,
                if was_removed { State::Set("{}") } else { State::Original },
                was_removed,
            );
            self.list.len() - 1
        });
        let field = &mut self.list[at];
        match (rest, json) {
            (Some(rest), _) => match field.inside {
                Some(own) => self.inside[own].push((rest, json)),
                None => {
                    field.inside = Some(self.inside.len());
                    self.inside.push(vec![(rest, json)]);
                }
            },
            (None, Some(json)) => (field.state, field.inside) = (State::Set(json), None),
            (None, None) => (field.state, field.lost_place) = (State::Removed, true),
        }
    }
}

#[inline(never)]
fn look_up(positions: &HashMap<&[u8], usize>, key: &[u8]) -> Option<usize> {
    positions.get(key).copied()
}

impl Field<'_> {
    const BLANK: Self = Self {
        key: Key { tag: 0, text: "" },
        state: State::Original,
        inside: None,
        lost_place: false,
        written: false,
    };

    #[inline(always)]
    fn write(&mut self, inside: &[Vec<Change<'_>>], out: &mut Vec<u8>) {
        self.written = true;
        let inside = self.inside.map_or(&[][..], |own| &inside[own]);
        match self.state {
            State::Set(json) if inside.is_empty() => out.extend_from_slice(json.as_bytes()),
            State::Set(json) => write_value(Some(json), inside, out),
            State::Original | State::Removed => write_value(None, inside, out),
        }
    }
}
