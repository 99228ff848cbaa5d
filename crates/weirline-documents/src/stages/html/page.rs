//! A page's text, title and metadata, in one pass over its tokens and with no tree.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::text::{Role, Text, one_line};

pub(crate) struct Page {
    pub text: String,
    pub title: Option<String>,
    pub metadata: Metadata,
    /// Of any one tag.
    pub most_attributes: usize,
}

/// Names with their values. A name that has several is written with a list.
#[derive(Default)]
pub(crate) struct Metadata(IndexMap<String, Vec<String>>);

impl Metadata {
    /// Passes over an empty value.
    pub fn add(&mut self, name: &str, value: &str) {
        let value = one_line(value.as_bytes());
        if !value.is_empty() {
            self.0.entry(name.to_owned()).or_default().push(value);
        }
    }
}

#[cfg(feature = "extract")]
impl Metadata {
    pub fn first(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.first().map(String::as_str)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.shift_remove(name);
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Values<'a> {
            One(&'a str),
            Many(&'a [String]),
        }
        serializer.collect_map(self.0.iter().map(|(name, values)| match values.as_slice() {
            [one] => (name, Values::One(one)),
            many => (name, Values::Many(many)),
        }))
    }
}

impl Page {
    pub fn read(html: &str) -> Self {
        let mut reader = Reader::default();
        let html = html.strip_prefix('\u{feff}').unwrap_or(html);
        let Ok(()) = Tokenizer::new_with_emitter(html, &mut reader).finish();
        Self {
            text: reader.text.finish(),
            title: reader.title.map(|title| one_line(&title)).filter(|title| !title.is_empty()),
            metadata: reader.metadata,
            most_attributes: reader.most_attributes,
        }
    }
}

#[derive(Default)]
struct Reader {
    text: Text,
    title: Option<Vec<u8>>,
    in_title: bool,
    /// A `title` inside a drawing is not the page's.
    open_drawings: usize,
    metadata: Metadata,
    tag: Vec<u8>,
    is_end_tag: bool,
    is_self_closing: bool,
    /// The element whose end tag ends the raw text that is being read.
    raw_element: Vec<u8>,
    /// Names and values, kept only for the tags that hold metadata.
    attributes: Vec<(Vec<u8>, Vec<u8>)>,
    attribute_count: usize,
    most_attributes: usize,
}

impl Reader {
    fn start_tag(&mut self, is_end_tag: bool) {
        self.tag.clear();
        self.attributes.clear();
        self.attribute_count = 0;
        (self.is_end_tag, self.is_self_closing) = (is_end_tag, false);
    }

    fn attribute(&self, name: &str) -> Option<String> {
        let (_, value) = self.attributes.iter().find(|(found, _)| found == name.as_bytes())?;
        Some(String::from_utf8_lossy(value).into_owned())
    }

    fn note_metadata(&mut self) -> Option<()> {
        let (name, value) = if self.tag == b"html" {
            ("language".to_owned(), self.attribute("lang").or_else(|| self.attribute("xml:lang"))?)
        } else if let Some(charset) = self.attribute("charset") {
            ("charset".to_owned(), charset)
        } else {
            let name = ["name", "property", "http-equiv"].iter().find_map(|it| self.attribute(it));
            (name?.trim().to_lowercase(), self.attribute("content")?)
        };
        self.metadata.add(&name, &value);
        Some(())
    }

    /// How the content of the element that has just opened is to be read.
    fn enter(&mut self) -> Option<State> {
        let state = match self.tag.as_slice() {
            b"svg" => {
                self.open_drawings += 1;
                return None;
            }
            b"title" if self.title.is_none() && self.open_drawings == 0 => {
                (self.title, self.in_title) = (Some(Vec::new()), true);
                State::RcData
            }
            b"title" | b"textarea" => State::RcData,
            b"script" => State::ScriptData,
            b"style" | b"iframe" | b"xmp" | b"noembed" | b"noframes" | b"noscript" => {
                State::RawText
            }
            b"plaintext" => State::PlainText,
            _ => return None,
        };
        self.raw_element.clone_from(&self.tag);
        Some(state)
    }
}

impl Emitter for &mut Reader {
    type Token = Infallible;

    #[inline]
    fn emit_string(&mut self, text: &[u8]) {
        match &mut self.title {
            Some(title) if self.in_title => title.extend_from_slice(text),
            _ => self.text.characters(text),
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let role = Role::of(&self.tag);
        if self.is_end_tag {
            self.in_title = false;
            if self.tag == b"svg" {
                self.open_drawings = self.open_drawings.saturating_sub(1);
            }
            // Browsers take `</br>` for `<br>`.
            match role {
                Role::LineBreak => self.text.open(role),
                _ => self.text.close(role),
            }
            return None;
        }
        if !self.attributes.is_empty() {
            self.note_metadata();
        }
        self.text.open(role);
        // As in XHTML, or a `<script/>` would swallow the rest of the page.
        if self.is_self_closing {
            self.text.close(role);
            return None;
        }
        self.enter()
    }

    fn init_start_tag(&mut self) {
        self.start_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.start_tag(true);
    }

    #[inline]
    fn push_tag_name(&mut self, name: &[u8]) {
        self.tag.extend_from_slice(name);
    }

    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
    }

    #[inline]
    fn init_attribute(&mut self) {
        self.attribute_count += 1;
        self.most_attributes = self.most_attributes.max(self.attribute_count);
        if matches!(self.tag.as_slice(), b"meta" | b"html") {
            self.attributes.push(Default::default());
        }
    }

    #[inline]
    fn push_attribute_name(&mut self, part: &[u8]) {
        if let Some((name, _)) = self.attributes.last_mut() {
            name.extend_from_slice(part);
        }
    }

    #[inline]
    fn push_attribute_value(&mut self, part: &[u8]) {
        if let Some((_, value)) = self.attributes.last_mut() {
            value.extend_from_slice(part);
        }
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.is_end_tag && self.tag == self.raw_element
    }

    #[inline]
    fn should_emit_errors(&mut self) -> bool {
        false
    }

    #[inline]
    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_eof(&mut self) {}
    fn emit_error(&mut self, _: Error) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
