//! Writes JSON by hand, without the values that came from the environment.

use crate::FieldPath;
use crate::file::Secrets;
use crate::json::{pieces, push_quoted, unquote};

/// Of a value that a `when` found, no more is kept, as it may be the whole text of a document.
const EXCERPT_BYTES: usize = 200;

pub(super) struct Text<'a> {
    out: &'a mut String,
    secrets: &'a Secrets,
}

impl<'a> Text<'a> {
    pub fn new(out: &'a mut String, secrets: &'a Secrets) -> Self {
        Self { out, secrets }
    }

    #[inline(always)]
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.out.push_str(json);
        self
    }

    /// Starts an item of a list.
    #[inline]
    pub fn next(&mut self) -> &mut Self {
        if !self.out.ends_with('[') {
            self.out.push(',');
        }
        self
    }

    #[inline]
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// A text that holds nothing from the environment.
    #[inline]
    pub fn name(&mut self, name: &str) -> &mut Self {
        push_quoted(self.out, name);
        self
    }

    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        match self.secrets.occur_in(text) {
            true => self.name(&self.secrets.redact_data(text)),
            false => self.name(text),
        }
    }

    #[inline]
    pub fn path(&mut self, path: &FieldPath) -> &mut Self {
        match path.as_plain_key() {
            Some(key) if !self.secrets.occur_in(key) => self.raw("\"").raw(key).raw("\""),
            _ => self.text(&path.to_string()),
        }
    }

    #[inline]
    pub fn value(&mut self, json: &str) -> &mut Self {
        match self.secrets.first_name() {
            None => self.raw(json),
            Some(_) => self.value_without_secrets(json),
        }
    }

    fn value_without_secrets(&mut self, json: &str) -> &mut Self {
        let is_mark = |c: char| "{}[]:,".contains(c) || c.is_whitespace();
        for piece in pieces(json) {
            if piece.starts_with('"') {
                let text = unquote(piece);
                if self.secrets.occur_in(&text) {
                    self.text(&text)
                } else {
                    self.raw(piece)
                };
                continue;
            }
            // A stage may have made a number of a secret.
            for part in piece.split_inclusive(is_mark) {
                let word = part.trim_end_matches(is_mark);
                if self.secrets.occur_in(word) && self.secrets.redact_data(word) != word {
                    self.text(word)
                } else {
                    self.raw(word)
                };
                self.raw(&part[word.len()..]);
            }
        }
        self
    }

    /// A value or, if it is long, a text with its start.
    pub fn excerpt(&mut self, json: &str) -> &mut Self {
        if json.len() <= EXCERPT_BYTES {
            return self.value(json);
        }
        // Secrets go first, or the cut could leave half of one.
        let json = super::redacted(json, self.secrets);
        let text = if json.starts_with('"') { unquote(&json) } else { json.as_str().into() };
        self.name(&format!("{}…", &text[..text.floor_char_boundary(EXCERPT_BYTES)]))
    }
}
