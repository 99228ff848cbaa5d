//! The header of a table, which makes a document of each row.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::syntax::{BadQuote, Cell, Dialect};
use crate::Document;
use crate::json::quote;
use crate::run::input::marks::Marks;

/// All that it takes to read a row. The reject of a row holds it, so that the row can run again.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::run) struct Header {
    /// The header's cells, as they were read.
    columns: Vec<String>,
    #[serde(flatten)]
    pub(super) dialect: Dialect,
    /// Rows end in one delimiter more than the header does.
    pub(super) trailing_delimiter: bool,
    /// Rows end at their last filled cell.
    #[serde(rename = "sheet")]
    pub(super) is_sheet: bool,
    #[serde(skip)]
    keys: OnceLock<Box<Keys>>,
}

#[derive(Clone)]
struct Keys {
    /// For each column, what comes before its text: `,"name":"`.
    openings: Vec<String>,
    /// A row may leave out the columns after the last one that has a name.
    needed: usize,
    bytes: usize,
}

impl Header {
    pub(super) fn new(columns: Vec<String>, dialect: Dialect) -> Self {
        Self { columns, dialect, trailing_delimiter: false, is_sheet: false, keys: OnceLock::new() }
    }

    /// How many bytes the keys add to each document.
    pub(super) fn key_bytes(&self) -> usize {
        self.keys().bytes
    }

    fn keys(&self) -> &Keys {
        self.keys.get_or_init(|| {
            let given = HashSet::<&str>::from_iter(self.columns.iter().map(String::as_str));
            let (mut used, mut repeats) = (HashSet::new(), HashMap::new());
            let openings = Vec::from_iter(self.columns.iter().enumerate().map(|(index, cell)| {
                let base =
                    if cell.is_empty() { format!("column_{}", index + 1) } else { cell.clone() };
                let mut name = base.clone();
                while (name != *cell && given.contains(&*name)) || !used.insert(name.clone()) {
                    let count = repeats.entry(base.clone()).or_insert(1);
                    *count += 1;
                    name = format!("{base}_{count}");
                }
                format!(",{}:\"", quote(&name))
            }));
            let needed =
                self.columns.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1);
            Box::new(Keys { bytes: openings.iter().map(String::len).sum(), openings, needed })
        })
    }

    /// The document of a row, or the cause for rejecting it. `json` is only room to work in.
    pub fn document(&self, row: &[u8], json: &mut Vec<u8>) -> Result<Document, String> {
        let Keys { openings, needed, .. } = self.keys();
        json.clear();
        let (mut count, mut filled) = (0, 0);
        let split = self.dialect.split(row, |cell| {
            let is_empty = cell.text.is_empty();
            if let Some(opening) = openings.get(count)
                && !(is_empty && self.columns[count].is_empty())
            {
                json.extend_from_slice(opening.as_bytes());
                write_text(&cell, json);
                json.push(b'"');
            }
            count += 1;
            filled = if is_empty { filled } else { count };
        });
        if let Err(bad) = split {
            let what = match bad {
                BadQuote::Unclosed => "opens a quote that is never closed; close it",
                BadQuote::TextAfter => "goes on after its closing quote; double the quotes in it",
            };
            return Err(format!(
                "cell {} {what}, or set `no_quoting` (--no-quoting) if quotes are just text",
                count + 1
            ));
        }
        let width = openings.len();
        if self.is_sheet {
            let missing = openings.iter().zip(&self.columns).skip(count);
            for (opening, _) in missing.filter(|(_, cell)| !cell.is_empty()) {
                json.extend_from_slice(opening.as_bytes());
                json.push(b'"');
            }
        }
        let is_short = count < *needed && !self.is_sheet;
        if is_short || filled > width || count > width + usize::from(self.trailing_delimiter) {
            return Err(format!(
                "the row has {count} cells and the header has {width}; mend the row (a cell that \
                 holds the delimiter needs quotes), or set `delimiter` or `header_row`"
            ));
        }
        match json.first_mut() {
            Some(comma) => *comma = b'{',
            None => json.push(b'{'),
        }
        json.push(b'}');
        Document::parse(json).map_err(|error| match str::from_utf8(row) {
            Ok(_) => error.to_string(),
            Err(error) => not_text("the row", error.valid_up_to()),
        })
    }
}

pub(super) fn not_text(what: &str, valid_bytes: usize) -> String {
    format!(
        "{what} is not valid text at byte {}; set `encoding` (--encoding) to the file's, such as \
         windows-1252, or save it as UTF-8",
        valid_bytes + 1
    )
}

/// Writes the text of a cell as the inside of a JSON string.
#[inline(always)]
fn write_text(cell: &Cell<'_>, json: &mut Vec<u8>) {
    let mut copied = 0;
    if !cell.is_plain {
        for at in Marks::new(cell.text, *b"\"\\") {
            if at < copied {
                continue;
            }
            json.extend_from_slice(&cell.text[copied..at]);
            copied = at + 1 + usize::from(cell.is_quoted && cell.text[at] == b'"');
            match cell.text[at] {
                b'\n' => json.extend_from_slice(b"\\n"),
                b'\r' => json.extend_from_slice(b"\\r"),
                b'\t' => json.extend_from_slice(b"\\t"),
                byte @ (b'"' | b'\\') => json.extend_from_slice(&[b'\\', byte]),
                byte => write!(json, "\\u{byte:04x}").expect("writing to memory cannot fail"),
            }
        }
    }
    json.extend_from_slice(&cell.text[copied..]);
}
