//! The first rows of a table, as each possible dialect reads them.

use std::cmp::Reverse;

use super::header::{Header, not_text};
use super::syntax::{Dialect, Rows};
use super::{grow, title};
use crate::run::input::window::Window;
use crate::run::{MAX_COLUMNS, ReadSettings, RunError};

const SAMPLE_ROWS: usize = 100;
/// With so many bytes, a few rows are sample enough.
pub(super) const SAMPLE_BYTES: usize = 1 << 20;

/// A row of the sample that is not blank.
pub(super) struct Row {
    pub line: u64,
    pub next_line: u64,
    /// Where the next row starts.
    pub end: usize,
    pub follows_blank: bool,
    /// None at all if its quoting is broken.
    pub cells: Vec<Vec<u8>>,
    pub filled: usize,
    /// How many cells it takes to reach the last filled one.
    pub extent: usize,
}

/// The sample as one dialect reads it.
pub(super) struct Table {
    pub dialect: Dialect,
    pub rows: Vec<Row>,
    /// How many of them are a title above the header.
    pub titles: usize,
}

/// The reading that fits the sample best, or the delimiters of two that fit it equally.
pub(super) fn choose(mut tables: Vec<Table>) -> Result<Table, [String; 2]> {
    // A header that is a fitting row of another reading is no header.
    let is_data = |table: &Table| {
        table.header().is_some_and(|header| {
            tables
                .iter()
                .filter(|other| other.width() > 1)
                .any(|other| other.fitting().skip(1).any(|row| row.line == header.line))
        })
    };
    let scores = Vec::from_iter(tables.iter().map(|table| match table.width() {
        2.. if !is_data(table) => {
            let fitting = table.fitting().count();
            Some((fitting > 1, Reverse(table.rows.len() - table.titles - fitting)))
        }
        _ => None,
    }));
    let best = scores.iter().max().copied().flatten();
    let mut equals = Vec::from_iter((0..tables.len()).filter(|&at| scores[at] == best));
    // Commas and semicolons occur in names, and tabs do not.
    if best.is_some()
        && let Some(&tab) = equals.iter().find(|&&at| tables[at].dialect.delimiter.0 == b'\t')
    {
        equals = vec![tab];
    }
    match equals[..] {
        [one, other, ..] if best.is_some() => {
            Err([one, other].map(|at| tables[at].dialect.delimiter.into()))
        }
        _ => Ok(tables.swap_remove(equals[0])),
    }
}

impl Table {
    pub fn read(
        window: &mut Window,
        dialect: Dialect,
        newline: u8,
        first_line: u64,
        is_sheet: bool,
    ) -> Result<Self, RunError> {
        loop {
            let (text, mut rows) = (window.bytes(), Vec::new());
            let mut ranges = Rows::new(text, dialect, newline, window.ended);
            let (mut line, mut follows_blank) = (first_line, false);
            while let Some((range, lines)) = ranges.next() {
                let next_line = line + if is_sheet { 1 } else { lines };
                let is_blank = dialect.is_blank(&text[range.clone()]);
                if !is_blank {
                    let cells = cells(dialect, &text[range]);
                    let is_filled = |cell: &Vec<u8>| !cell.trim_ascii().is_empty();
                    let filled = cells.iter().filter(|cell| is_filled(cell)).count();
                    let extent = cells.iter().rposition(is_filled).map_or(0, |at| at + 1);
                    let end = ranges.done();
                    rows.push(Row { line, next_line, end, follows_blank, cells, filled, extent });
                }
                (line, follows_blank) = (next_line, is_blank);
                if rows.len() == SAMPLE_ROWS || (rows.len() >= 5 && ranges.done() > SAMPLE_BYTES) {
                    return Ok(Self { dialect, rows, titles: 0 });
                }
            }
            if window.ended || (rows.len() >= 2 && text.len() > 16 * SAMPLE_BYTES) {
                return Ok(Self { dialect, rows, titles: 0 });
            }
            grow(window, line)?;
        }
    }

    pub fn find_header(&mut self, settings: &ReadSettings, is_sheet: bool) {
        if settings.header_row.is_none() {
            self.titles = title::count(&self.rows, is_sheet);
        }
    }

    pub fn header(&self) -> Option<&Row> {
        self.rows.get(self.titles)
    }

    pub fn width(&self) -> usize {
        self.header().map_or(0, |header| header.cells.len())
    }

    /// The header, and the rows that fit it.
    fn fitting(&self) -> impl Iterator<Item = &Row> {
        let (least, width) = (self.header().map_or(0, |header| header.extent), self.width());
        let fits =
            move |row: &&Row| row.extent <= width && (least..=width + 1).contains(&row.cells.len());
        self.rows[self.titles..].iter().filter(fits)
    }

    pub fn is_spaced(&self) -> bool {
        let is_spaced = |header: &Row| header.cells[1..].iter().all(|cell| cell.starts_with(b" "));
        self.width() > 1 && self.dialect.delimiter.0 != b' ' && self.header().is_some_and(is_spaced)
    }

    pub fn to_header(
        &self,
        first: &Row,
        settings: &ReadSettings,
        is_sheet: bool,
    ) -> Result<Header, String> {
        if first.cells.is_empty() {
            return Err(
                "its quotes do not match; mend them, or set `no_quoting` or `header_row`".into()
            );
        } else if first.cells.len() > MAX_COLUMNS {
            return Err(format!("it has more than the limit of {MAX_COLUMNS} cells; is it CSV?"));
        }
        let name = |(index, cell): (usize, &Vec<u8>)| match str::from_utf8(cell) {
            _ if settings.header_row == Some(0) => Ok(format!("column_{}", index + 1)),
            Ok(name) => Ok(name.trim().to_owned()),
            Err(error) => Err(not_text(&format!("cell {}", index + 1), error.valid_up_to())),
        };
        let mut columns =
            first.cells.iter().enumerate().map(name).collect::<Result<Vec<_>, _>>()?;
        let (width, below) = (columns.len(), &self.rows[self.titles + 1..]);
        if is_sheet {
            let widest = below.iter().map(|row| row.extent).fold(width, usize::max);
            columns.resize(widest, String::new());
        }
        let mut header = Header::new(columns, self.dialect);
        let trailing =
            below.iter().filter(|row| row.cells.len() == width + 1 && row.extent <= width);
        header.trailing_delimiter = 2 * trailing.count() > below.len();
        Ok(header)
    }
}

fn cells(dialect: Dialect, row: &[u8]) -> Vec<Vec<u8>> {
    let mut cells = Vec::new();
    let split = dialect.split(row, |cell| {
        if cells.len() <= MAX_COLUMNS {
            let mut is_doubled = false;
            let is_data = |byte: &u8| {
                is_doubled = !is_doubled && cell.is_quoted && *byte == b'"';
                !is_doubled
            };
            cells.push(Vec::from_iter(cell.text.iter().copied().filter(is_data)));
        }
    });
    split.map_or(Vec::new(), |()| cells)
}
