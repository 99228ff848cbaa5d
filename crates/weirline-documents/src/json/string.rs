//! Finds the end of a JSON string, and the characters that need an escape in one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use wide::u8x16;

use super::scan::{Problem, Stop, byte};

/// A bit for each quote, backslash or control character.
#[inline(always)]
fn specials(chunk: &[u8; 16]) -> u32 {
    let chunk = u8x16::from_array(*chunk);
    let special = chunk.simd_eq(u8x16::splat(b'"'))
        | chunk.simd_eq(u8x16::splat(b'\\'))
        | chunk.min(u8x16::splat(0x1F)).simd_eq(chunk);
    special.to_bitmask()
}

#[inline(always)]
fn chunk(bytes: &[u8], at: usize) -> Option<&[u8; 16]> {
    bytes.get(at..)?.first_chunk()
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = chunk(bytes, at) {
        match specials(chunk) {
            0 => at += 16,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    // The last 16 bytes overlap what was seen; the bit above them stands for the end.
    if let Some(last) = bytes.last_chunk() {
        let left = bytes.len().saturating_sub(at);
        return at + ((specials(last) | 1 << 16) >> (16 - left)).trailing_zeros() as usize;
    }
    while !matches!(byte(bytes, at), b'"' | b'\\' | ..0x20) {
        at += 1;
    }
    at
}

/// Whether `text` is spelled the same inside a JSON string.
#[inline(always)]
pub(super) fn is_plain(text: &[u8]) -> bool {
    match ends(text) {
        Some(ends) => specials(&ends.to_le_bytes()) == 0,
        None => next_special(text, 0) == text.len(),
    }
}

/// Every byte of a text of 1 to 16, some of them twice. It spares a short text a loop.
#[inline(always)]
fn ends(text: &[u8]) -> Option<u128> {
    let twice = |half: u64| u128::from(half) << 64 | u128::from(half);
    if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let [first, last] = [first, last].map(|half| u128::from(u64::from_le_bytes(*half)));
        (text.len() <= 16).then_some(last << 64 | first)
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let [first, last] = [first, last].map(|part| u64::from(u32::from_le_bytes(*part)));
        Some(twice(last << 32 | first))
    } else {
        let (&first, &last) = (text.first()?, text.last()?);
        let part = u64::from(u32::from_le_bytes([first, text[text.len() / 2], last, last]));
        Some(twice(part << 32 | part))
    }
}

/// The offset after the string that starts at `start`, and whether it holds an escape.
#[inline(always)]
pub(super) fn string(bytes: &[u8], start: usize) -> Result<(usize, bool), Stop> {
    let mut at = start + 1;
    // Most keys and many values end here.
    for _ in 0..2 {
        let Some(chunk) = chunk(bytes, at) else { break };
        let mask = specials(chunk);
        if mask != 0 {
            let special = mask.trailing_zeros() as usize & 15;
            if chunk[special] == b'"' {
                return Ok((at + special + 1, false));
            }
            break;
        }
        at += 16;
    }
    rest_of_string(bytes, at)
}

#[inline(never)]
fn rest_of_string(bytes: &[u8], mut at: usize) -> Result<(usize, bool), Stop> {
    let mut escaped = false;
    loop {
        if bytes.len() >= at + 64 {
            at = dispatch!(Level::new(), simd => skip_text(simd, bytes, at, &mut escaped));
        }
        at = next_special(bytes, at);
        match byte(bytes, at) {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => (at, escaped) = (escapes(bytes, at)?, true),
            _ => return Err((Problem::Control, at)),
        }
    }
}

/// Passes over text and its usual escapes, 64 bytes at a time. It decides nothing: it stops at the
/// closing quote, at anything doubtful, or near the end, and never inside an escape.
#[inline(always)]
fn skip_text<S: Simd>(simd: S, bytes: &[u8], mut at: usize, escaped: &mut bool) -> usize {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    while let Some(chunk) = bytes.get(at..at + 64) {
        let chunk = u8x64::from_slice(simd, chunk);
        let (quote, backslash) = (chunk.simd_eq(b'"'), chunk.simd_eq(b'\\'));
        let control = chunk.simd_lt(0x20);
        if !(quote | backslash | control).any_true() {
            at += 64;
            continue;
        }
        let (mut stops, backslashes) = ((quote | control).to_bitmask(), backslash.to_bitmask());
        if backslashes.trailing_zeros() < stops.trailing_zeros() {
            *escaped = true;
            // In a run of backslashes every other one starts an escape. Adding a run's first bit
            // clears the run, which tells those that start at an even place from the others.
            let firsts = backslashes & !(backslashes << 1);
            let even_runs = backslashes & !backslashes.wrapping_add(firsts & EVEN);
            let starts = backslashes & !(even_runs ^ EVEN);

            let letter = chunk.simd_eq(b'n') | chunk.simd_eq(b'r') | chunk.simd_eq(b't');
            let short = letter | quote | backslash | chunk.simd_eq(b'/');
            let lower = chunk | 0x20;
            let hex = ((chunk - b'0').simd_lt(10) | (lower - b'a').simd_lt(6)).to_bitmask();
            let surrogate =
                lower.simd_eq(b'd').to_bitmask() & !chunk.simd_lt(b'8').to_bitmask() >> 1;
            let unit = hex & hex >> 1 & hex >> 2 & hex >> 3 & !surrogate;
            let whole = short.to_bitmask() | chunk.simd_eq(b'u').to_bitmask() & unit >> 1;
            stops = stops & !(starts << 1) | starts & !(whole >> 1);
        }
        let stop = stops.trailing_zeros() as usize;
        at += stop;
        // An escape that is cut off by the end of this chunk starts the next.
        if stop < 64 - r"\u0000".len() {
            break;
        }
    }
    at
}

/// Takes a whole run of escapes, because some writers escape every non-ASCII character.
fn escapes(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    let unit = |at: usize| {
        let [b'\\', b'u', digits @ ..] = bytes.get(at..)?.first_chunk::<6>()? else { return None };
        digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
    };
    while byte(bytes, at) == b'\\' {
        at += match byte(bytes, at + 1) {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 2,
            _ => match unit(at) {
                Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => 12,
                Some(0xD800..0xE000) => return Err((Problem::Surrogate, at)),
                Some(_) => 6,
                None => return Err((Problem::Escape, at)),
            },
        };
    }
    Ok(at)
}
