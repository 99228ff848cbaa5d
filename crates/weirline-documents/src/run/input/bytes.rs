//! Turns the bytes of an input into UTF-8, undoing its compression and encoding.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::run::ReadSettings;
use crate::run::reject::MARK;

pub(super) type Bytes = Box<dyn Read + Send>;

const BUFFER_BYTES: usize = 64 << 10;
const DEFAULT_MAX_EXPANSION: u64 = 500;
/// So much may come of a compressed file of any size.
const FREE_EXPANSION_BYTES: u64 = 128 << 20;

pub(super) fn text(bytes: Bytes, settings: &ReadSettings) -> io::Result<Bytes> {
    let (start, mut bytes) = peek(bytes, &[b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"])?;
    if let Some(start) = start {
        let packed = Arc::new(AtomicU64::new(0));
        let counted = BufReader::with_capacity(BUFFER_BYTES, Counted(bytes, Arc::clone(&packed)));
        let unpacked: Bytes = match start[0] {
            0x1f => Box::new(flate2::bufread::MultiGzDecoder::new(counted)),
            _ => Box::new(zstd::Decoder::with_buffer(counted)?),
        };
        bytes = Box::new(Unpacked { unpacked, packed, count: 0, most: settings.max_expansion });
    }
    let (mark, mut bytes) = peek(bytes, &[b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", MARK])?;
    let encoding = match mark {
        // A rejects file is UTF-8. The setting is then for the originals in it.
        Some(mark) => Encoding::for_bom(mark).map_or(UTF_8, |(encoding, _)| encoding),
        None => settings.encoding.map_or(UTF_8, |encoding| encoding.0),
    };
    if encoding != UTF_8 {
        bytes = Box::new(transcoded(bytes, encoding));
    }
    Ok(bytes)
}

/// Which of `starts` the bytes start with. It reads no more than it must, as a pipe may be slow.
fn peek(mut bytes: Bytes, starts: &[&'static [u8]]) -> io::Result<(Option<&'static [u8]>, Bytes)> {
    let mut head = Vec::new();
    while starts.iter().any(|start| start.len() > head.len() && start.starts_with(&head)) {
        if bytes.by_ref().take(1).read_to_end(&mut head)? == 0 {
            // A terminal would let us read on after its end.
            bytes = Box::new(io::empty());
            break;
        }
    }
    let found = starts.iter().find(|start| head == **start).copied();
    Ok((found, Box::new(Cursor::new(head).chain(bytes))))
}

/// Fails if `packed` bytes have swollen to more than they may.
pub(super) fn check_expansion(
    packed: u64,
    unpacked: u64,
    most: Option<NonZero<u64>>,
) -> io::Result<()> {
    let most = most.map_or(DEFAULT_MAX_EXPANSION, NonZero::get);
    match unpacked > FREE_EXPANSION_BYTES.max(packed.saturating_mul(most)) {
        true => Err(io::Error::other(format!(
            "it swells past the limit of {most} times its compressed size; \
             if you trust it, raise `max_expansion` (--max-expansion)"
        ))),
        false => Ok(()),
    }
}

struct Counted(Bytes, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

struct Unpacked {
    unpacked: Bytes,
    packed: Arc<AtomicU64>,
    count: u64,
    most: Option<NonZero<u64>>,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.unpacked.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(format!(
                "the compressed data is damaged or cut off ({error}); get the file again"
            )),
        })?;
        self.count += count as u64;
        check_expansion(self.packed.load(Ordering::Relaxed), self.count, self.most).map(|()| count)
    }
}

/// `bytes` in UTF-8. What is not valid in `encoding` becomes the byte FF, which no document may
/// hold, so that its record is rejected.
pub(in crate::run) fn transcoded(bytes: impl Read, encoding: &'static Encoding) -> impl Read {
    Transcoder {
        bytes: BufReader::with_capacity(BUFFER_BYTES, bytes),
        decoder: Some(encoding.new_decoder_with_bom_removal()),
        text: Cursor::default(),
    }
}

struct Transcoder<R> {
    bytes: BufReader<R>,
    /// None after the end.
    decoder: Option<Decoder>,
    text: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.bytes.fill_buf()?;
            let (is_last, input) = (input.is_empty(), &input[..input.len().min(BUFFER_BYTES / 2)]);
            self.text.set_position(0);
            let text = self.text.get_mut();
            text.resize(3 * input.len() + 16, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(input, text, is_last);
            text.truncate(written);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => text.push(0xFF),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
        }
        self.text.read(buffer)
    }
}
