//! Tells a title above a table from its header.

use std::collections::HashSet;

use super::sample::Row;

/// What stands in a column of numbers for a missing one.
const PLACEHOLDERS: [&str; 11] =
    ["na", "n/a", "#n/a", "n.a.", "nan", "null", "nil", "none", "unknown", "missing", "tbd"];
const USUAL_NAMES: [&str; 6] = ["id", "name", "title", "sku", "url", "email"];
/// Above so many numbers, a word is more likely their name than a slip.
const MANY_NUMBERS: usize = 10;
const MOST_TITLE_ROWS: usize = 10;

/// How many rows are a title: none, unless a later one is clearly wider than all above it.
pub(super) fn count(rows: &[Row], is_sheet: bool) -> usize {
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
        let first_cell = row.cells.iter().map(|cell| cell.trim_ascii()).find(|it| !it.is_empty());
        row.filled >= 2
            && first_cell.is_some_and(|cell| {
                cell.iter().any(|&it| it.is_ascii_alphabetic() || it == b'#' || !it.is_ascii())
            })
            && above.iter().all(is_title)
            && above.iter().all(|title| like(title) <= like(row))
    };
    (1..rows.len()).find(|&at| is_header(at)).unwrap_or(0)
}

/// A later row that may as well be the header as the first, which would then be a wide title.
pub(super) fn rival(rows: &[Row]) -> Option<&Row> {
    let after_blank = rows.iter().take(MOST_TITLE_ROWS).skip(1).position(|row| row.follows_blank);
    let mut places = [1].into_iter().chain(after_blank.map(|at| at + 1));
    places.find(|&at| at + 1 < rows.len() && signs(rows, at) >= 2).map(|at| &rows[at])
}

/// How much speaks for the row `at` as the header. Any one sign also occurs in a clean table.
fn signs(rows: &[Row], at: usize) -> usize {
    let (first, row, below) = (&rows[0], &rows[at], &rows[at + 1..]);
    let columns = || 0..row.extent;
    if row.filled < row.extent || columns().any(|column| is_number(cell(row, column))) {
        return 0;
    }
    let names_numbers = |&column: &usize| {
        let name = cell(row, column);
        name.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
            && !is_among(name, &PLACEHOLDERS)
            && below.iter().all(|row| is_number(cell(row, column)))
    };
    let numbers = columns().filter(names_numbers).count() * below.len();
    if first.filled < row.filled && numbers > 0 {
        return 2;
    }
    let distinct = HashSet::<_>::from_iter(columns().map(|column| cell(row, column)));
    if distinct.len() < row.extent || row.extent < first.extent.max(2) {
        return 0;
    }
    let has_usual_name = |row: &Row| row.cells.iter().any(|it| is_among(it, &USUAL_NAMES));
    let signs = [
        numbers > 0,
        numbers >= MANY_NUMBERS && at == 1,
        row.follows_blank && !below.iter().any(|row| row.follows_blank),
        rows[..at].iter().flat_map(|row| &row.cells).any(|it| is_caption(it)),
        has_usual_name(row),
    ];
    if has_usual_name(first) { 0 } else { signs.into_iter().filter(|&sign| sign).count() }
}

fn cell(row: &Row, column: usize) -> &[u8] {
    row.cells.get(column).map_or(&[], |cell| cell.trim_ascii())
}

fn is_number(cell: &[u8]) -> bool {
    matches!(cell, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..])
}

fn is_among(cell: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| cell.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// As in `Printed:`, `May 2025` and `2025-05-31`. A year alone often names a column.
fn is_caption(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    let is_year = |digits: &[u8]| matches!(digits, [b'1', b'9', _, _] | [b'2', b'0', _, _]);
    cell.ends_with(b":") || (cell.len() > 4 && cell.split(|it| !it.is_ascii_digit()).any(is_year))
}
