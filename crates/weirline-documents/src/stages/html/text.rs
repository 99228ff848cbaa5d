//! What each element does to the text of a page.

use super::layout::{Gap, Layout};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Inline,
    Block(Gap),
    LineBreak,
    Cell,
    Preformatted,
    /// Its content is not shown.
    Hidden,
}

impl Role {
    pub fn of(name: &[u8]) -> Self {
        match name {
            b"p" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"blockquote" | b"ul"
            | b"ol" | b"dl" | b"table" | b"hr" | b"section" | b"article" | b"aside" | b"header"
            | b"footer" | b"nav" | b"main" | b"figure" | b"address" | b"form" | b"fieldset"
            | b"details" | b"dialog" | b"menu" | b"hgroup" => Self::Block(Gap::Paragraph),
            b"div" | b"li" | b"dt" | b"dd" | b"tr" | b"caption" | b"figcaption" | b"summary"
            | b"legend" | b"option" | b"center" | b"textarea" => Self::Block(Gap::Line),
            b"button" | b"select" | b"input" | b"text" | b"rt" => Self::Block(Gap::Space),
            b"br" => Self::LineBreak,
            b"td" | b"th" => Self::Cell,
            b"pre" | b"listing" | b"xmp" | b"plaintext" => Self::Preformatted,
            b"script" | b"style" | b"title" | b"template" | b"noscript" | b"iframe"
            | b"noembed" | b"noframes" => Self::Hidden,
            _ => Self::Inline,
        }
    }
}

/// The text of a page, or of a part of it, from its tags and characters in order.
#[derive(Default)]
pub(super) struct Text {
    layout: Layout,
    hidden: usize,
    preformatted: usize,
    /// A line break right after `<pre>` is no part of the text.
    at_start_of_pre: bool,
}

impl Text {
    pub fn open(&mut self, role: Role) {
        self.at_start_of_pre = role == Role::Preformatted;
        match role {
            Role::Hidden => self.hidden += 1,
            _ if self.hidden > 0 => {}
            Role::Inline => {}
            Role::Block(gap) => self.layout.gap(gap),
            Role::LineBreak => self.layout.line_break(),
            Role::Cell => self.layout.gap(Gap::Cell),
            Role::Preformatted => {
                self.preformatted += 1;
                self.layout.gap(Gap::Paragraph);
            }
        }
    }

    pub fn close(&mut self, role: Role) {
        match role {
            Role::Hidden => self.hidden = self.hidden.saturating_sub(1),
            _ if self.hidden > 0 => {}
            Role::Inline | Role::LineBreak => {}
            Role::Block(gap) => self.layout.gap(gap),
            Role::Cell => self.layout.gap(Gap::Cell),
            Role::Preformatted => {
                self.preformatted = self.preformatted.saturating_sub(1);
                self.layout.gap(Gap::Paragraph);
            }
        }
    }

    #[inline]
    pub fn characters(&mut self, text: &[u8]) {
        if self.hidden > 0 || text.is_empty() {
        } else if self.preformatted == 0 {
            self.layout.words(text);
        } else if std::mem::take(&mut self.at_start_of_pre) {
            self.layout.verbatim(text.strip_prefix(b"\n").unwrap_or(text));
        } else {
            self.layout.verbatim(text);
        }
    }

    pub fn finish(self) -> String {
        self.layout.finish()
    }
}

/// `text` with each run of white space as one space.
pub(crate) fn one_line(text: &[u8]) -> String {
    let mut layout = Layout::default();
    layout.words(text);
    layout.finish()
}
