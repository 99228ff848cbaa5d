//! The cells of an XLSX workbook as text: each sheet's name, then a line a row.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx};

use super::{Settings, damaged};
use crate::StageError;
use crate::stages::html::layout::{Gap, Layout};

pub(super) fn read(
    bytes: &[u8],
    settings: &Settings,
    layout: &mut Layout,
) -> Result<(), StageError> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().to_vec();
    // Cells can share one long text, so the whole can be far larger than the file.
    let mut length = 0;
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        layout.gap(Gap::Paragraph);
        layout.words(sheet.name.as_bytes());
        layout.gap(Gap::Paragraph);
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut last_row = 0;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (row, text) = (cell.get_position().0, text_of(cell.get_value()));
            layout.gap(if row == last_row { Gap::Cell } else { Gap::Line });
            layout.words(text.as_bytes());
            last_row = row;
            length += text.len();
            settings.check_text(length)?;
        }
    }
    Ok(())
}

fn text_of(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 => number.to_string(),
        // A spreadsheet shows 15 digits, and so 0.3 for 0.1 + 0.2.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(time) => time_of(time),
        DataRef::Error(error) => error.to_string(),
    }
}

fn time_of(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let sign = if time.as_f64() < 0.0 { "-" } else { "" };
        let seconds = (time.as_f64().abs() * 86_400.0).round() as u64;
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
