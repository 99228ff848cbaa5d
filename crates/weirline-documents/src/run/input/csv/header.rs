//! The header of a table, which makes a document of each row.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::syntax::{BadQuote, Cell, Dialect};
use crate::Document;
use crate::json::{Member, members, quote};
use crate::run::input::marks::Marks;

/// All that it takes to read a row. The reject of a row holds it, so that the row can run again.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::run) struct Header {
    /// The header's cells, as they were read.
    // Shared, as are the keys, because each row on its way to a service keeps its header.
    columns: Arc<[String]>,
    #[serde(flatten)]
    pub(super) dialect: Dialect,
    /// Rows end in one delimiter more than the header does.
    pub(super) trailing_delimiter: bool,
    /// Rows end at their last filled cell.
    #[serde(rename = "sheet")]
    pub(super) is_sheet: bool,
    #[serde(skip)]
    keys: OnceLock<Arc<Keys>>,
}

struct Keys {
    each: Vec<Key>,
    /// A row may leave out the columns after the last one that has a name.
    needed: usize,
    bytes: usize,
}

struct Key {
    /// What comes before the text of a cell: `,"name":"`.
    opening: String,
    /// Where the key lies in that.
    member: Member,
    is_named: bool,
}

impl Key {
    fn new(name: &str, is_named: bool) -> Self {
        let key = quote(name);
        let member = members(&format!("{{{key}:\"\"}}")).next().expect("it has one member");
        Self { opening: format!(",{key}:\""), member, is_named }
    }

    /// A column with no name gives a field only where it is filled.
    #[inline(always)]
    fn write(&self, cell: &Cell<'_>, json: &mut Vec<u8>, members: &mut Vec<Member>) {
        if self.is_named || !cell.text.is_empty() {
            let start = json.len();
            json.extend_from_slice(self.opening.as_bytes());
            write_text(cell, json);
            json.push(b'"');
            members.push(self.member.moved(start, json.len()));
        }
    }
}

impl Header {
    pub(super) fn new(columns: Vec<String>, dialect: Dialect) -> Self {
        let columns = columns.into();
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
            let each = Vec::from_iter(self.columns.iter().enumerate().map(|(index, cell)| {
                let base =
                    if cell.is_empty() { format!("column_{}", index + 1) } else { cell.clone() };
                let mut name = base.clone();
                while (name != *cell && given.contains(&*name)) || !used.insert(name.clone()) {
                    let count = repeats.entry(base.clone()).or_insert(1);
                    *count += 1;
                    name = format!("{base}_{count}");
                }
                Key::new(&name, !cell.is_empty())
            }));
            let needed =
                self.columns.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1);
            Arc::new(Keys { bytes: each.iter().map(|key| key.opening.len()).sum(), each, needed })
        })
    }

    /// The document of a row, or the cause for rejecting it. `json` is only room to work in.
    pub fn document(&self, row: &[u8], json: &mut Vec<u8>) -> Result<Document, String> {
        let Keys { each: keys, needed, .. } = self.keys();
        let mut members = Vec::with_capacity(keys.len());
        json.clear();
        let (mut count, mut filled) = (0, 0);
        let split = self.dialect.split(row, |cell| {
            if let Some(key) = keys.get(count) {
                key.write(&cell, json, &mut members);
            }
            count += 1;
            filled = if cell.text.is_empty() { filled } else { count };
        });
        if let Err(bad) = split {
            let what = match bad {
                BadQuote::Unclosed => {
                    "opens a quote that is never closed, or not within 32 MiB; close it"
                }
                BadQuote::TextAfter => "goes on after its closing quote; double the quotes in it",
            };
            return Err(format!(
                "cell {} {what}, or set `no_quoting` (--no-quoting) if quotes are just text",
                count + 1
            ));
        }
        let width = keys.len();
        if self.is_sheet {
            let empty = Cell { text: b"", is_quoted: false, is_plain: true };
            keys.iter().skip(count).for_each(|key| key.write(&empty, json, &mut members));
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
        match simdutf8::basic::from_utf8(json) {
            Ok(text) => Ok(Document::assembled(text, members)),
            Err(_) => {
                Err(not_text("the row", row.utf8_chunks().next().map_or(0, |it| it.valid().len())))
            }
        }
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
