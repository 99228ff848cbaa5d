//! Values and names from a document, made short and harmless for a terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use weirline_documents::Value;
use weirline_documents::trace::Trace;

use crate::report::push_escaped;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The most characters shown of a value, and how many of them lead up to a difference.
const WIDTH: usize = 80;
const LEAD: usize = 20;

/// Lines of text, in which only the styles given here reach the terminal as control characters.
#[derive(Default)]
pub(super) struct Page(pub String);

impl Page {
    pub fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        _ = write!(self.0, "{style}");
        push_escaped(&mut self.0, &text.to_string());
        _ = write!(self.0, "{style:#}");
        self
    }

    pub fn plain(&mut self, text: impl Display) -> &mut Self {
        self.put(Style::new(), text)
    }

    pub fn indent(&mut self, depth: usize) -> &mut Self {
        self.plain("  ".repeat(depth))
    }

    pub fn end(&mut self) {
        self.0.push('\n');
    }

    /// Says which document this is about.
    pub fn heading(&mut self, trace: &Trace, id: Option<&Value<'_>>) {
        let id = id.map(|id| format!(", id {}", short(id))).unwrap_or_default();
        self.put(BOLD, format_args!("{}, line {}{id}", trace.file, trace.line)).end();
    }
}

pub(super) fn short(value: &Value<'_>) -> String {
    window(value.json(), 0)
}

/// Two values, each from a little before the place where they part.
pub(super) fn short_pair(old: &Value<'_>, new: &Value<'_>) -> [String; 2] {
    let [old, new] = [old.json(), new.json()];
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let start = if shared > WIDTH - LEAD && old != new { shared - LEAD } else { 0 };
    [window(old, start), window(new, start)]
}

fn window(json: &str, start: usize) -> String {
    let length = json.chars().count();
    if length <= WIDTH {
        return json.to_owned();
    }
    let shown = String::from_iter(json.chars().skip(start).take(WIDTH));
    let [before, after] = [start > 0, start + WIDTH < length].map(|cut| if cut { "…" } else { "" });
    format!("{before}{shown}{after} ({length} characters)")
}
