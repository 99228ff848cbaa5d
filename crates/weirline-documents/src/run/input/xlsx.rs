//! Streams a sheet of a workbook as CSV, so that one reader finds the header of both.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::bytes::{Bytes, check_expansion};
use crate::cell;
use crate::run::block::BLOCK_BYTES;
use crate::run::{MAX_COLUMNS, ReadSettings};

/// All parts but the sheets are held in memory, above all the table of shared text.
const MAX_HELD_BYTES: u64 = 1 << 30;
const MAX_ROWS: u32 = 1 << 24;

type Workbook = Xlsx<BufReader<File>>;

/// The sheet as CSV with a row for each of its rows. It is read on a thread of its own, because the
/// reader of cells borrows its workbook.
pub(super) fn open(file: File, settings: &ReadSettings) -> io::Result<Bytes> {
    let (sender, chunks) = sync_channel(2);
    let settings = settings.clone();
    thread::Builder::new().name("sheet".into()).spawn(move || {
        let read = catch_unwind(AssertUnwindSafe(|| read(file, &settings, &sender)));
        if let Err(error) = read.unwrap_or_else(|_| Err(damaged("its reader failed"))) {
            // Nobody listens if the run has ended.
            let _ = sender.send(Err(error));
        }
    })?;
    Ok(Box::new(Received { chunks, chunk: Cursor::default() }))
}

struct Received {
    chunks: Receiver<io::Result<String>>,
    chunk: Cursor<String>,
}

impl Read for Received {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty()
            && let Ok(chunk) = self.chunks.recv()
        {
            self.chunk = Cursor::new(chunk?);
        }
        self.chunk.read(buffer)
    }
}

fn damaged(why: impl Display) -> io::Error {
    io::Error::other(format!(
        "it is encrypted, damaged or no XLSX workbook ({why}); save it again as XLSX or CSV, with no password"
    ))
}

fn read(
    mut file: File,
    settings: &ReadSettings,
    out: &SyncSender<io::Result<String>>,
) -> io::Result<()> {
    let size = file.metadata()?.len();
    check_sizes(&file, size, settings)?;
    file.rewind()?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let sheet = choose_sheet(&mut workbook, settings.sheet.as_deref())?;
    let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(damaged)?;
    // A format such as 00000 keeps the leading zeros of a postal code.
    let digits = Vec::from_iter(cells.styles().iter().map(|style| {
        let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
        if code.bytes().all(|byte| byte == b'0') { code.len().min(64) } else { 0 }
    }));
    let (mut csv, mut at, mut is_taken, mut sent) = (String::new(), (0, 0), false, 0);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (row, column) = cell.get_position();
        if is_empty(cell.get_value()) {
            continue;
        } else if (row, column) < at || (is_taken && (row, column) == at) {
            return Err(damaged("its cells are out of order"));
        } else if row >= MAX_ROWS || column as usize >= MAX_COLUMNS {
            return Err(damaged("a cell lies outside any sheet"));
        }
        csv.extend((at.0..row).map(|_| '\n'));
        csv.extend((if row > at.0 { 0 } else { at.1 }..column).map(|_| ','));
        (at, is_taken) = ((row, column), true);
        write_cell(cell.get_value(), digits.get(style).copied().unwrap_or(0), &mut csv)
            .map_err(io::Error::other)?;
        if csv.len() >= BLOCK_BYTES / 4 {
            sent += csv.len() as u64;
            check_expansion(size, sent, settings.max_expansion)?;
            out.send(Ok(std::mem::take(&mut csv))).map_err(io::Error::other)?;
        }
    }
    out.send(Ok(csv)).map_err(io::Error::other)
}

/// Unpacks every part once, because the sizes that an archive declares can lie.
fn check_sizes(file: &File, size: u64, settings: &ReadSettings) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (mut total, mut held) = (0, 0);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        let is_sheet = part.name_raw().starts_with(b"xl/worksheets/");
        while let count @ 1.. =
            io::copy(&mut part.by_ref().take(1 << 20), &mut io::sink()).map_err(damaged)?
        {
            total += count;
            held += if is_sheet { 0 } else { count };
            check_expansion(size, total, settings.max_expansion)?;
            if held > MAX_HELD_BYTES {
                return Err(io::Error::other(
                    "its shared text and other parts pass the limit of 1 GiB; save the sheet as CSV",
                ));
            }
        }
    }
    Ok(())
}

fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> io::Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    let names = Vec::from_iter(sheets.iter().map(|sheet| sheet.name.as_str()));
    let refuse = |what: &str, names: &[&str]| {
        io::Error::other(format!("{what}; set `sheet` (--sheet) to one of {names:?}"))
    };
    if let Some(wanted) = wanted {
        let named = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
        let found = named.or_else(|| names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
        return found
            .map(|&name| name.into())
            .ok_or_else(|| refuse("it has no such sheet", &names));
    }
    let mut filled = Vec::new();
    for sheet in &sheets {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                if !is_empty(cell.get_value()) {
                    filled.push(sheet.name.as_str());
                    break;
                }
            }
        }
    }
    match filled.first().or(names.first()) {
        _ if filled.len() > 1 => Err(refuse("several of its sheets hold data", &filled)),
        name => name.map(|&name| name.into()).ok_or_else(|| damaged("it has no sheet")),
    }
}

fn is_empty(value: &DataRef<'_>) -> bool {
    matches!(value, DataRef::Empty | DataRef::SharedString(""))
        || matches!(value, DataRef::String(text) if text.is_empty())
}

fn write_cell(value: &DataRef<'_>, digits: usize, csv: &mut String) -> std::fmt::Result {
    match cell::text(value) {
        Some(text) => write!(csv, "\"{}\"", text.replace('"', "\"\"")),
        None => cell::write(value, digits, 'T', csv),
    }
}
