//! Mends the end of a file whose writer may have been killed in mid-line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use serde::de::IgnoredAny;

const CHUNK_BYTES: usize = 1 << 16;

pub(super) enum Layout {
    Lines,
    Rows { header: Vec<u8>, delimiter: u8, columns: usize },
}

impl Layout {
    pub fn header(&self) -> &[u8] {
        match self {
            Self::Lines => b"",
            Self::Rows { header, .. } => header,
        }
    }

    /// Makes the file end in a whole line, and gives its length then. It did so at `whole_at`.
    pub fn mend(&self, file: &File, length: u64, whole_at: Option<u64>) -> io::Result<u64> {
        // After a power cut, zeros may stand for what was written last.
        let written = end_of_last(file, length, |byte| byte != 0)?;
        let Self::Rows { header, delimiter, columns } = self else {
            return mend_lines(file, length, written);
        };
        let mut start = Vec::new();
        part(file, 0, written.min(header.len() as u64))?.read_to_end(&mut start)?;
        if !header.starts_with(&start) {
            return Err(foreign("its header is not that of these `columns`"));
        }
        let rows_end = |from| end_of_rows(part(file, from, length)?, from, *delimiter, *columns);
        // A line break may lie within quotes, so rows can only be told from a row's start.
        if let Some(from) = whole_at.filter(|&from| from <= length)
            && rows_end(from)? == Some(length)
        {
            return Ok(length);
        }
        let end = rows_end(0)?.ok_or_else(|| foreign("it does not end in one of our rows"))?;
        cut(file, length, end)
    }
}

fn mend_lines(mut file: &File, length: u64, written: u64) -> io::Result<u64> {
    let start = end_of_last(file, written, |byte| byte == b'\n')?;
    if end_of_last(file, written, |byte| !byte.is_ascii_whitespace())? <= start {
        return cut(file, length, start);
    }
    let parse = |end| match serde_json::from_reader(part(file, start, end)?) {
        Err(error) if error.is_io() => Err(io::Error::from(error)),
        parsed => Ok(parsed.map(|IgnoredAny| ())),
    };
    if parse(written)?.is_ok() {
        cut(file, length, written)?;
        file.write_all(b"\n")?;
        return Ok(written + 1);
    }
    // The parser takes a number that is cut short for a wrong one.
    let before_number = end_of_last(file, written, |byte| !b"+-.eE".contains(&byte))?;
    let first = part(file, start, written)?.bytes().find(|it| !matches!(it, Ok(b' ' | b'\t')));
    match (first.transpose()?, parse(before_number)?) {
        (Some(b'{'), Err(error)) if error.is_eof() => cut(file, length, start),
        _ => Err(foreign("it ends in something that is no JSON line, nor the start of one")),
    }
}

/// Where the last whole row ends, unless what follows it cannot be the start of one of ours.
fn end_of_rows(
    mut bytes: impl BufRead,
    from: u64,
    delimiter: u8,
    columns: usize,
) -> io::Result<Option<u64>> {
    let (mut at, mut end, mut cells, mut last) = (from, from, 1, b'\n');
    let (mut is_quoted, mut is_ours) = (false, true);
    loop {
        let chunk = bytes.fill_buf()?;
        if chunk.is_empty() {
            return Ok((is_ours && cells <= columns).then_some(end));
        }
        for &byte in chunk {
            at += 1;
            match byte {
                b'"' if is_quoted => is_quoted = false,
                _ if is_quoted => {}
                b'"' if [delimiter, b'\n', b'"'].contains(&last) && is_ours => is_quoted = true,
                b'\n' => (end, cells, is_ours) = (at, 1, true),
                _ if byte == delimiter => cells += 1,
                0 => {}
                _ => is_ours &= byte != b'"' && last != b'"',
            }
            last = byte;
        }
        let count = chunk.len();
        bytes.consume(count);
    }
}

/// The position after the last byte before `end` that `is_wanted`, or 0.
fn end_of_last(mut file: &File, mut end: u64, is_wanted: fn(u8) -> bool) -> io::Result<u64> {
    let mut chunk = [0; 4096];
    while end > 0 {
        let start = end.saturating_sub(chunk.len() as u64);
        let chunk = &mut chunk[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(chunk)?;
        if let Some(found) = chunk.iter().rposition(|&byte| is_wanted(byte)) {
            return Ok(start + found as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

fn part(mut file: &File, start: u64, end: u64) -> io::Result<BufReader<io::Take<&File>>> {
    file.seek(SeekFrom::Start(start))?;
    Ok(BufReader::with_capacity(CHUNK_BYTES, file.take(end.saturating_sub(start))))
}

fn cut(file: &File, length: u64, end: u64) -> io::Result<u64> {
    if end < length {
        file.set_len(end)?;
    }
    Ok(end)
}

fn foreign(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{why}; move it away, or name another file"))
}
