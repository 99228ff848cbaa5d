//! The cells of an XLSX workbook as text: each sheet's name, then a line a row.

use std::io::Cursor;

use calamine::{Reader, SheetType, Xlsx};

use super::{Settings, damaged};
use crate::stages::html::layout::{Gap, Layout};
use crate::{StageError, cell};

pub(super) fn read(
    bytes: &[u8],
    settings: &Settings,
    layout: &mut Layout,
) -> Result<(), StageError> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().to_vec();
    // Cells can share one long text, so the whole can be far larger than the file.
    let (mut length, mut text) = (0, String::new());
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        layout.gap(Gap::Paragraph);
        layout.words(sheet.name.as_bytes());
        layout.gap(Gap::Paragraph);
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut last_row = 0;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let row = cell.get_position().0;
            text.clear();
            cell::write(cell.get_value(), 0, ' ', &mut text)?;
            layout.gap(if row == last_row { Gap::Cell } else { Gap::Line });
            layout.words(text.as_bytes());
            last_row = row;
            length += text.len();
            settings.check_text(length)?;
        }
    }
    Ok(())
}
