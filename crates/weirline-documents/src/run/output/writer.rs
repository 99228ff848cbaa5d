//! An open output, with its format and compression.

use std::io::{self, Write};

use flate2::write::GzEncoder;

use super::Target;
use super::csv::Table;
use crate::run::OutputSpec;
use crate::run::spec::{self, Compression};

type Bytes = Box<dyn Write + Send>;

/// Several times as fast as gzip's usual 6, for files a few percent larger.
const GZIP_LEVEL: u32 = 2;

pub(in crate::run) struct Output {
    pub name: String,
    table: Option<Table>,
    writer: Writer,
}

enum Writer {
    Plain(Bytes),
    Gzip(Box<GzEncoder<Bytes>>),
    Zstd(zstd::Encoder<'static, Bytes>),
}

impl Output {
    pub fn new(spec: &OutputSpec, target: &Target, bytes: Bytes) -> io::Result<Self> {
        let writer = match spec::extensions(&spec.path).1 {
            None => Writer::Plain(bytes),
            Some(Compression::Gzip) => {
                Writer::Gzip(Box::new(GzEncoder::new(bytes, flate2::Compression::new(GZIP_LEVEL))))
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(bytes, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Writer::Zstd(encoder)
            }
        };
        // Beside the output there must be room anyway, and the temporary folder may be memory.
        let waiting = || match target {
            Target::File(path) => tempfile::tempfile_in(path.parent().unwrap_or(path)),
            _ => tempfile::tempfile(),
        };
        let table = spec.cell_delimiter().map(|it| Table::new(it, spec.columns.clone(), waiting));
        Ok(Self { name: spec.name(), table: table.transpose()?, writer })
    }

    /// Takes documents as JSON Lines. Where it can, it sends them out at once.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        match &mut self.table {
            Some(table) => table.write(lines, &mut self.writer.get())?,
            None => self.writer.get().write_all(lines)?,
        }
        if let Writer::Plain(bytes) = &mut self.writer { bytes.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Some(table) = self.table {
            table.finish(&mut self.writer.get())?;
        }
        match self.writer {
            Writer::Plain(mut bytes) => bytes.flush(),
            Writer::Gzip(encoder) => encoder.finish()?.flush(),
            Writer::Zstd(encoder) => encoder.finish()?.flush(),
        }
    }
}

impl Writer {
    fn get(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}
