//! Finds the members and items of JSON text that is known to be valid.

use std::borrow::Cow;
use std::iter::from_fn;

use super::scan::{byte, skip_space};
use super::string::string;
use super::{quote, unquote};

/// A key in its one canonical spelling: what [`quote`] puts between the quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key<'a> {
    /// Rules out most other keys without a look at their text.
    pub tag: u32,
    pub text: &'a str,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self { tag: tag(text.as_bytes()), text }
    }

    #[inline(always)]
    pub fn is(self, tag: u32, text: &[u8]) -> bool {
        self.tag == tag && same(self.text.as_bytes(), text)
    }
}

/// `a == b`, which for a short text costs more in its call than in its work.
#[inline(always)]
pub(super) fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        length if length != b.len() => false,
        4..=8 => same_ends::<4>(a, b),
        9..=16 => same_ends::<8>(a, b),
        2..4 => same_ends::<2>(a, b),
        _ => a == b,
    }
}

#[inline(always)]
fn tag(key: &[u8]) -> u32 {
    let ends = match (key.first_chunk::<4>(), key.last_chunk::<4>()) {
        (Some(first), Some(last)) => {
            u32::from_le_bytes(*first).wrapping_mul(31) ^ u32::from_le_bytes(*last)
        }
        _ => key.iter().fold(0, |tag, &byte| tag << 8 | u32::from(byte)),
    };
    ends.wrapping_add(key.len() as u32).wrapping_mul(0x9E37_79B1)
}

/// A filter over the tags of changed keys, which spares most other keys a search among them.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tags(u64);

impl Tags {
    #[inline]
    pub fn insert(&mut self, tag: u32) {
        self.0 |= 1 << (tag >> 26);
    }

    #[inline]
    pub fn may_hold(self, tag: u32) -> bool {
        self.0 & 1 << (tag >> 26) != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A filter like [`Tags`] that a few hundred keys do not fill.
#[derive(Debug, Clone, Default)]
pub(crate) struct WideTags([u64; 32]);

impl WideTags {
    fn bits(tag: u32) -> (usize, u64) {
        (tag as usize >> 27, 1 << (tag >> 21 & 63) | 1 << (tag >> 15 & 63))
    }

    pub fn insert(&mut self, tag: u32) {
        let (word, bits) = Self::bits(tag);
        self.0[word] |= bits;
    }

    pub fn may_hold(&self, tag: u32) -> bool {
        let (word, bits) = Self::bits(tag);
        self.0[word] & bits == bits
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own |= other);
    }
}

/// The canonical spelling of a quoted key that has escapes.
#[cold]
fn canonical(quoted: &str) -> Vec<u8> {
    let quoted = quote(&unquote(quoted));
    quoted.as_bytes()[1..quoted.len() - 1].to_vec()
}

#[cold]
fn escaped_tag(quoted: &str) -> u32 {
    tag(&canonical(quoted))
}

/// Where one `"key": value` lies in the text of its object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Member {
    pub start: usize,
    key_end: usize,
    pub value_start: usize,
    pub end: usize,
    pub tag: u32,
    escaped: bool,
}

impl Member {
    #[inline(always)]
    pub(super) fn new(
        object: &str,
        (start, key_end, escaped): (usize, usize, bool),
        (value_start, end): (usize, usize),
    ) -> Self {
        let tag = match escaped {
            true => escaped_tag(&object[start..key_end]),
            false => tag(&object.as_bytes()[start + 1..key_end - 1]),
        };
        Self { start, key_end, value_start, end, tag, escaped }
    }

    /// The same key `by` bytes later, with a value that ends at `end`.
    #[inline(always)]
    pub fn moved(self, by: usize, end: usize) -> Self {
        let [start, key_end, value_start] =
            [self.start, self.key_end, self.value_start].map(|at| at + by);
        Self { start, key_end, value_start, end, ..self }
    }

    #[inline(always)]
    pub fn has_key(&self, object: &str, key: Key<'_>) -> bool {
        self.tag == key.tag
            && match self.escaped {
                true => self.has_escaped_key(object, key),
                false => key.is(self.tag, self.spelled_key(object)),
            }
    }

    #[cold]
    fn has_escaped_key(&self, object: &str, key: Key<'_>) -> bool {
        key.is(self.tag, &self.key(object))
    }

    #[inline(always)]
    fn spelled_key<'a>(&self, object: &'a str) -> &'a [u8] {
        &object.as_bytes()[self.start + 1..self.key_end - 1]
    }

    /// Its key in the canonical spelling.
    #[inline(always)]
    pub fn key<'a>(&self, object: &'a str) -> Cow<'a, [u8]> {
        match self.escaped {
            true => Cow::Owned(canonical(self.quoted_key(object))),
            false => Cow::Borrowed(self.spelled_key(object)),
        }
    }

    pub fn quoted_key<'a>(&self, object: &'a str) -> &'a str {
        &object[self.start..self.key_end]
    }

    #[inline]
    pub fn value<'a>(&self, object: &'a str) -> &'a str {
        &object[self.value_start..self.end]
    }
}

/// The value of `key`, if `json` is an object that has it. Of duplicates, the last counts.
pub(crate) fn find<'a>(json: &'a str, key: Key<'_>) -> Option<&'a str> {
    members(json).filter(|member| member.has_key(json, key)).last().map(|found| found.value(json))
}

/// The members of `json`; none if it is not an object.
pub(crate) fn members(json: &str) -> impl Iterator<Item = Member> {
    let bytes = json.as_bytes();
    // A document keeps the white space that its line started with.
    let open = skip_space(bytes, 0);
    let mut at = if byte(bytes, open) == b'{' { open } else { bytes.len() };
    from_fn(move || {
        let start = next_entry(bytes, at)?;
        let (key_end, escaped) = string(bytes, start).ok()?;
        let value_start = skip_space(bytes, skip_space(bytes, key_end) + 1);
        at = end_of_value(bytes, value_start)?;
        Some(Member::new(json, (start, key_end, escaped), (value_start, at)))
    })
}

/// The items of `list`.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    from_fn(move || {
        let start = next_entry(list.as_bytes(), at)?;
        at = end_of_value(list.as_bytes(), start)?;
        list.get(start..at)
    })
}

/// Steps over an opening bracket or a comma to the next entry, if there is one.
fn next_entry(bytes: &[u8], at: usize) -> Option<usize> {
    let at = skip_space(bytes, at);
    let start = skip_space(bytes, at + 1);
    let more = matches!(byte(bytes, at), b'{' | b'[' | b',');
    (more && !matches!(byte(bytes, start), b'}' | b']')).then_some(start)
}

/// Counts brackets instead of recursing, because edits can nest deeper than a line may.
fn end_of_value(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0_usize;
    loop {
        match *bytes.get(at)? {
            b'"' => at = string(bytes, at).ok()?.0,
            b'{' | b'[' => (at, depth) = (at + 1, depth + 1),
            b'}' | b']' => (at, depth) = (at + 1, depth.checked_sub(1)?),
            _ if depth > 0 => at += 1,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                return Some(at + bytes[at..].iter().position(ends)?);
            }
        }
        if depth == 0 {
            return Some(at);
        }
    }
}
