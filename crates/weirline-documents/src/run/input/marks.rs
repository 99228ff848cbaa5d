//! Finds the few bytes of a text that give it structure, 32 bytes at a time.

use wide::u8x16;

/// The positions of some bytes in a text, in order.
pub(super) struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8x16; N],
    /// Bytes up to this one are marks too.
    low: u8x16,
    base: usize,
    mask: u32,
}

impl<'a, const N: usize> Marks<'a, N> {
    /// Finds the `wanted` bytes and all control characters.
    #[inline(always)]
    pub fn new(text: &'a [u8], wanted: [u8; N]) -> Self {
        let (wanted, low) = (wanted.map(u8x16::splat), u8x16::splat(0x1F));
        let mut marks = Self { text, wanted, low, base: 0, mask: 0 };
        marks.seek(0);
        marks
    }

    /// Goes on from `at`.
    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        self.base = at;
        let rest = self.text.get(at..).unwrap_or_default();
        self.mask = match (rest.first_chunk(), self.text.last_chunk()) {
            _ if rest.is_empty() => 0,
            (Some(chunk), _) => self.mask_of(chunk),
            (None, Some(last)) => self.mask_of(last) >> (32 - rest.len()),
            (None, None) => {
                let mut padded = [0xFF; 32];
                padded[..rest.len()].copy_from_slice(rest);
                self.mask_of(&padded)
            }
        };
    }

    #[inline(always)]
    fn mask_of(&self, chunk: &[u8; 32]) -> u32 {
        let half = |half: [u8; 16]| {
            let half = u8x16::from_array(half);
            let controls = half.min(self.low).simd_eq(half);
            self.wanted
                .iter()
                .fold(controls, |found, &byte| found | half.simd_eq(byte))
                .to_bitmask()
        };
        let (halves, _) = chunk.as_chunks();
        half(halves[0]) | half(halves[1]) << 16
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            if self.base + 32 >= self.text.len() {
                return None;
            }
            self.seek(self.base + 32);
        }
        let at = self.base + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(at)
    }
}
