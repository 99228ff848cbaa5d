//! Cuts CSV into blocks of whole rows. Their cells are read later, on all cores.

mod header;
mod sample;
mod sniff;
mod syntax;
mod title;

use std::sync::Arc;

pub(in crate::run) use header::Header;
use syntax::Rows;

use super::window::Window;
use crate::run::block::{BLOCK_BYTES, BLOCK_RECORDS, Block, Record, Syntax};
use crate::run::driver::Source;
use crate::run::{MAX_LINE_BYTES, ReadSettings, RunError};

/// What made the rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Csv,
    Tsv,
    /// Our reader of sheets, whose rows end at their last filled cell.
    Sheet,
}

pub(super) struct Reader {
    window: Window,
    header: Arc<Header>,
    newline: u8,
    line: u64,
}

impl Reader {
    pub fn open(mut window: Window, kind: Kind, settings: &ReadSettings) -> Result<Self, RunError> {
        let sniff::Start { header, newline, line } =
            sniff::read_start(&mut window, kind, settings)?;
        Ok(Self { window, header: Arc::new(header), newline, line })
    }
}

impl Source for Reader {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        block.syntax = Syntax::Rows(Arc::clone(&self.header));
        // Every document repeats the header, which may be far longer than a row.
        let most = (4 * BLOCK_BYTES / (1 + self.header.key_bytes())).clamp(1, BLOCK_RECORDS);
        loop {
            let (bytes, dialect) = (self.window.bytes(), self.header.dialect);
            let mut rows = Rows::new(bytes, dialect, self.newline, self.window.ended);
            for (range, lines) in rows.by_ref().take(most) {
                if !dialect.is_blank(&bytes[range.clone()]) {
                    block.records.push(Record { line: self.line, range });
                }
                self.line += if self.header.is_sheet { 1 } else { lines };
            }
            if let done @ 1.. = rows.done() {
                self.window.give(done, block);
                return Ok(true);
            } else if self.window.ended {
                return Ok(false);
            }
            grow(&mut self.window, self.line)?;
        }
    }
}

/// Reads on for the row that starts on `line`.
fn grow(window: &mut Window, line: u64) -> Result<(), RunError> {
    if window.bytes().len() > MAX_LINE_BYTES + syntax::MAX_OPEN_QUOTE_BYTES {
        let limit = MAX_LINE_BYTES >> 20;
        return Err(window.refusal(format_args!(
            "has a row on line {line} that is longer than the limit of {limit} MiB; is it CSV?"
        )));
    }
    window.grow()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::input::window::tests::records;

    #[test]
    fn records_do_not_depend_on_how_the_bytes_arrive() {
        let start = format!("id,t\r\n{}", "0,0\r\n".repeat(200));
        let input = start + "a,\"x\"\"\r\ny\"\r\n,\r\nb,\"open\r\nc,5\"x\r\nd,\"\"\r\ne,\"z\"";
        let open = |window| Reader::open(window, Kind::Csv, &ReadSettings::default()).unwrap();
        let expected = [
            (202, "a,\"x\"\"\r\ny\""),
            (205, "b,\"open"),
            (206, "c,5\"x"),
            (207, "d,\"\""),
            (208, "e,\"z\""),
        ];
        assert_eq!(records(&input, open)[200..], expected.map(|(line, it)| (line, it.to_owned())));
    }
}
