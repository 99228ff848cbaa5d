//! Writes documents as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use indexmap::IndexSet;

use crate::FieldPath;
use crate::document::descend;
use crate::json::{is_number, members, unquote};
use crate::run::MAX_COLUMNS;

pub(super) struct Table {
    delimiter: u8,
    columns: Columns,
    rows: Vec<u8>,
}

enum Columns {
    Listed(Vec<FieldPath>),
    /// The last document may bring a new field, so the rows wait in a file for their header. Each
    /// follows its length and its number of cells.
    Found {
        names: IndexSet<String>,
        waiting: BufWriter<File>,
    },
}

impl Table {
    /// `waiting` makes the file for rows that have to wait.
    pub fn new(
        delimiter: u8,
        listed: Option<Vec<FieldPath>>,
        waiting: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Self> {
        let mut rows = Vec::new();
        let columns = match listed {
            Some(paths) => {
                write_row(paths.iter().map(|path| path.to_string().into()), delimiter, &mut rows);
                rows.push(b'\n');
                Columns::Listed(paths)
            }
            None => {
                let waiting = BufWriter::with_capacity(1 << 16, waiting()?);
                Columns::Found { names: IndexSet::new(), waiting }
            }
        };
        Ok(Self { delimiter, columns, rows })
    }

    /// Takes documents as JSON Lines.
    pub fn write(&mut self, lines: &[u8], out: &mut impl Write) -> io::Result<()> {
        let lines = simdutf8::basic::from_utf8(lines).map_err(io::Error::other)?;
        let mut values = Vec::new();
        for line in lines.split_terminator('\n').map(str::trim_start) {
            match &mut self.columns {
                Columns::Listed(paths) => {
                    let cells = paths.iter().map(|path| cell(descend(line, Some(path.keys()))));
                    write_row(cells, self.delimiter, &mut self.rows);
                    self.rows.push(b'\n');
                }
                Columns::Found { names, waiting } => {
                    values.clear();
                    for (position, member) in members(line).enumerate() {
                        let name = unquote(member.quoted_key(line));
                        let column = match names.get_index(position) {
                            Some(usual) if *usual == name => position,
                            _ => names
                                .get_index_of(&*name)
                                .unwrap_or_else(|| names.insert_full(name.into()).0),
                        };
                        values.resize(values.len().max(column + 1), None);
                        values[column] = Some(member.value(line));
                    }
                    if names.len() > MAX_COLUMNS {
                        return Err(io::Error::other(format!(
                            "the documents have more than the limit of {MAX_COLUMNS} different \
                             fields; list the `columns` that you want, or write JSON Lines"
                        )));
                    }
                    write_row(values.iter().copied().map(cell), self.delimiter, &mut self.rows);
                    for number in [self.rows.len(), values.len().max(1)] {
                        waiting.write_all(&number.to_ne_bytes())?;
                    }
                    waiting.write_all(&self.rows)?;
                    self.rows.clear();
                }
            }
        }
        out.write_all(&self.rows)?;
        self.rows.clear();
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        let Columns::Found { names, waiting } = self.columns else {
            return out.write_all(&self.rows);
        };
        let mut file = waiting.into_inner()?;
        if file.stream_position()? == 0 {
            return Ok(());
        }
        file.rewind()?;
        let mut waiting = BufReader::with_capacity(1 << 16, file);
        write_row(names.iter().map(Cow::from), self.delimiter, &mut self.rows);
        self.rows.push(b'\n');
        while !waiting.fill_buf()?.is_empty() {
            let mut numbers = [[0; size_of::<usize>()]; 2];
            waiting.read_exact(numbers.as_flattened_mut())?;
            let ([length, cells], start) = (numbers.map(usize::from_ne_bytes), self.rows.len());
            self.rows.resize(start + length + names.len().saturating_sub(cells), self.delimiter);
            waiting.read_exact(&mut self.rows[start..start + length])?;
            self.rows.push(b'\n');
            if self.rows.len() >= 1 << 18 {
                out.write_all(&self.rows)?;
                self.rows.clear();
            }
        }
        out.write_all(&self.rows)
    }
}

/// Text as it is, nothing for null, and any other value as JSON.
fn cell(json: Option<&str>) -> Cow<'_, str> {
    match json.filter(|json| *json != "null") {
        Some(json) if json.starts_with('"') => unquote(json),
        json => json.unwrap_or_default().into(),
    }
}

fn write_row<'a>(cells: impl Iterator<Item = Cow<'a, str>>, delimiter: u8, out: &mut Vec<u8>) {
    let start = out.len();
    for (index, text) in cells.enumerate() {
        if index > 0 {
            out.push(delimiter);
        }
        // A spreadsheet may split at a delimiter other than ours, and so start a cell mid-text.
        let is_special = |byte| byte == delimiter || matches!(byte, b'"' | b',' | b';' | ..b' ');
        let is_quoted = text.bytes().fold(false, |found, byte| found | is_special(byte));
        out.extend(is_quoted.then_some(b'"'));
        out.extend(is_formula(&text).then_some(b'\''));
        for part in text.split_inclusive('"') {
            out.extend_from_slice(part.as_bytes());
            out.extend(part.ends_with('"').then_some(b'"'));
        }
        out.extend(is_quoted.then_some(b'"'));
    }
    // An empty line would be no row.
    if out.len() == start {
        out.extend_from_slice(b"\"\"");
    }
}

/// Whether a spreadsheet could take `text` for a formula. A signed number is none.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches(|it: char| it.is_whitespace() || it.is_control());
    match text.strip_prefix(['+', '-']) {
        Some(rest) => {
            let is_grouped =
                rest.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
            !is_grouped && (rest.starts_with('-') || !is_number(rest))
        }
        None => text.starts_with(['=', '@', '＝', '＋', '－', '＠']),
    }
}
