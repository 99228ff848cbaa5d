//! Finds the delimiter and the header of a table from its first rows.

use std::cmp::Reverse;

use super::header::{Header, not_text};
use super::syntax::{Dialect, Rows};
use super::{Kind, grow};
use crate::run::input::layout::refuse_binary;
use crate::run::input::window::Window;
use crate::run::{Delimiter, MAX_COLUMNS, ReadSettings, RunError};

const DELIMITERS: &[u8] = b",;\t|";
const SAMPLE_ROWS: usize = 100;
/// With so many bytes, a few rows are sample enough.
const SAMPLE_BYTES: usize = 1 << 20;

/// How to read what the window holds from now on.
pub(super) struct Start {
    pub header: Header,
    pub newline: u8,
    pub line: u64,
}

/// A row of the sample that is not blank.
struct Row {
    line: u64,
    next_line: u64,
    /// Where the next row starts.
    end: usize,
    follows_blank: bool,
    /// None at all if its quoting is broken.
    cells: Vec<Vec<u8>>,
    filled: usize,
    /// How many cells it takes to reach the last filled one.
    extent: usize,
}

/// The sample as one dialect reads it.
struct Table {
    dialect: Dialect,
    rows: Vec<Row>,
    /// How many of them are a title above the header.
    titles: usize,
}

/// Reads up to the end of the header.
pub(super) fn read_start(
    window: &mut Window,
    kind: Kind,
    settings: &ReadSettings,
) -> Result<Start, RunError> {
    let is_sheet = kind == Kind::Sheet;
    while !window.ended && !window.bytes().iter().rev().skip(1).any(|byte| b"\r\n".contains(byte)) {
        grow(window, 1)?;
    }
    refuse_binary(window)?;
    window.skip_bom();
    let has_cr = window.bytes().contains(&b'\r');
    // A CR in a quoted cell of the header is no line end, so the whole sample decides.
    while has_cr
        && !window.ended
        && !window.bytes().contains(&b'\n')
        && window.bytes().len() < SAMPLE_BYTES
    {
        window.read()?;
    }
    let newline = if is_sheet { b'\n' } else { line_end(window.bytes()) };

    let mut line = 1;
    let named = if is_sheet { Some(Delimiter(b',')) } else { settings.delimiter };
    let mut delimiter = named;
    if !is_sheet && let Some((declared, length)) = declared_delimiter(window.bytes(), newline) {
        window.skip(length);
        (delimiter, line) = (named.or(Some(declared)), 2);
    }
    let quoting = is_sheet || !settings.no_quoting;
    let dialect = |delimiter| Dialect { delimiter, quoting, spaced: false };
    let plain = Dialect { quoting: is_sheet, ..dialect(Delimiter(b',')) };
    while settings.header_row.is_some_and(|row| line < row) {
        let mut rows = Rows::new(window.bytes(), plain, newline, window.ended);
        match rows.next().map(|_| rows.done()) {
            Some(done) => {
                window.skip(done);
                line += 1;
            }
            None if window.ended => return Err(window.refusal("ends before its `header_row`")),
            None => grow(window, line)?,
        }
    }

    let delimiters = delimiter.as_ref().map_or(DELIMITERS, |it| std::slice::from_ref(&it.0));
    let mut tables = Vec::new();
    for &delimiter in delimiters {
        let mut table =
            Table::read(window, dialect(Delimiter(delimiter)), newline, line, is_sheet)?;
        table.find_header(settings, is_sheet);
        if !is_sheet && table.is_spaced() {
            table = Table::read(
                window,
                Dialect { spaced: true, ..table.dialect },
                newline,
                line,
                false,
            )?;
            table.find_header(settings, false);
        }
        tables.push(table);
    }
    let has_tabs = |table: &Table| table.dialect.delimiter.0 == b'\t' && table.width() > 1;
    if kind == Kind::Tsv && tables.iter().any(has_tabs) {
        tables.retain(has_tabs);
    }
    let table = choose(tables).map_err(|[one, other]| {
        window.refusal(format_args!(
            "could have `{one}` or `{other}` between its cells; set `delimiter` (--delimiter)"
        ))
    })?;
    let Some(first) = table.header() else {
        return Ok(Start { header: Header::new(Vec::new(), table.dialect), newline, line });
    };
    if settings.header_row.is_none()
        && let Some(second) = table.second_header()
    {
        return Err(window.refusal(format_args!(
            "could have its header on line {} or {}; set `header_row` (--header-row)",
            first.line, second.line
        )));
    }
    let mut header = table.to_header(first, settings, is_sheet).map_err(|why| {
        window.refusal(format_args!("has no usable header on line {}: {why}", first.line))
    })?;
    header.is_sheet = is_sheet;
    if table.titles > 0 {
        tracing::warn!(
            "{}: took line {} for the header and what is above it for a title; \
             `header_row` (--header-row) says otherwise",
            window.name,
            first.line
        );
    }
    if settings.header_row != Some(0) {
        window.skip(first.end);
        line = first.next_line;
    }
    Ok(Start { header, newline, line })
}

/// The byte that ends lines: CR only where the first line end outside quotes is a CR alone.
fn line_end(text: &[u8]) -> u8 {
    let mut is_quoted = false;
    let first = text.iter().position(|&byte| {
        is_quoted ^= byte == b'"';
        !is_quoted && b"\r\n".contains(&byte)
    });
    let after = text[first.unwrap_or(0)..].iter().find(|&&byte| byte != b'\r');
    if first.is_some() && after != Some(&b'\n') { b'\r' } else { b'\n' }
}

/// The delimiter of a first line such as `sep=;`, and the length of that line.
fn declared_delimiter(text: &[u8], newline: u8) -> Option<(Delimiter, usize)> {
    let line = text.split_inclusive(|&byte| byte == newline).next()?;
    let (word, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (delimiter, rest) = rest.split_at_checked(1)?;
    let is_alone = rest.iter().all(|byte| b"\"\r\n".contains(byte) || *byte == delimiter[0]);
    let delimiter = str::from_utf8(delimiter).ok()?.parse().ok()?;
    (word.eq_ignore_ascii_case(b"sep=") && is_alone).then_some((delimiter, line.len()))
}

/// The reading that fits the sample best, or the delimiters of two that fit it equally.
fn choose(mut tables: Vec<Table>) -> Result<Table, [String; 2]> {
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
    fn read(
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

    /// The header is the first row, unless a later one is clearly wider than all above it.
    fn find_header(&mut self, settings: &ReadSettings, is_sheet: bool) {
        if settings.header_row.is_some() {
            return;
        }
        let rows = &self.rows;
        let width = |row: &Row| if is_sheet { 0 } else { row.cells.len() };
        let is_header = |at: usize| {
            let (above, row, below) = (&rows[..at], &rows[at], &rows[at + 1..]);
            let is_title = |title: &Row| {
                // `,name` is the header of a table whose first column has no name.
                (title.filled <= 1
                    && (title.extent <= 1 || title.extent < row.extent || row.filled > 2))
                    || (title.extent < row.extent
                        && !below.is_empty()
                        && (row.follows_blank || 2 * title.extent <= row.filled))
            };
            let like = |model: &Row| below.iter().filter(|it| width(it) == width(model)).count();
            let first_cell =
                row.cells.iter().map(|cell| cell.trim_ascii()).find(|it| !it.is_empty());
            row.filled >= 2
                && first_cell.is_some_and(|cell| {
                    cell.iter().any(|&it| it.is_ascii_alphabetic() || it == b'#' || !it.is_ascii())
                })
                && above.iter().all(is_title)
                && above.iter().all(|title| like(title) <= like(row))
        };
        self.titles = (1..rows.len()).find(|&at| is_header(at)).unwrap_or(0);
    }

    fn header(&self) -> Option<&Row> {
        self.rows.get(self.titles)
    }

    /// The row below a header with gaps, if it is full and has a name above a column of numbers.
    fn second_header(&self) -> Option<&Row> {
        let [first, second, below @ ..] = &self.rows[self.titles..] else { return None };
        let is_number = |row: &Row, at: usize| {
            let cell = row.cells.get(at).map_or(&[][..], |cell| cell.trim_ascii());
            matches!(cell, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..])
        };
        let mut columns = 0..second.extent;
        (first.filled < second.filled
            && second.filled == second.extent
            && !below.is_empty()
            && !columns.clone().any(|at| is_number(second, at))
            && columns.any(|at| below.iter().all(|row| is_number(row, at))))
        .then_some(second)
    }

    fn width(&self) -> usize {
        self.header().map_or(0, |header| header.cells.len())
    }

    /// The header, and the rows that fit it.
    fn fitting(&self) -> impl Iterator<Item = &Row> {
        let (least, width) = (self.header().map_or(0, |header| header.extent), self.width());
        let fits =
            move |row: &&Row| row.extent <= width && (least..=width + 1).contains(&row.cells.len());
        self.rows[self.titles..].iter().filter(fits)
    }

    fn is_spaced(&self) -> bool {
        let is_spaced = |header: &Row| header.cells[1..].iter().all(|cell| cell.starts_with(b" "));
        self.width() > 1 && self.dialect.delimiter.0 != b' ' && self.header().is_some_and(is_spaced)
    }

    fn to_header(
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
