//! Reads the start of a table: its line ends, its delimiter and its header.

use super::header::Header;
use super::sample::{SAMPLE_BYTES, Table, choose};
use super::syntax::{Dialect, Rows};
use super::{Kind, grow, title};
use crate::run::input::layout::refuse_binary;
use crate::run::input::window::Window;
use crate::run::{Delimiter, ReadSettings, RunError};

const DELIMITERS: &[u8] = b",;\t|";

/// How to read what the window holds from now on.
pub(super) struct Start {
    pub header: Header,
    pub newline: u8,
    pub line: u64,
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
        && let Some(second) = title::rival(&table.rows[table.titles..])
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
