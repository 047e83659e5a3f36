//! Finds quotes that may be only a few bytes apart, where a `memchr` call for each costs more than the search.

use memchr::memchr;
use wide::u8x16;

const BLOCK: usize = u64::BITS as usize;

pub(super) struct Quotes<'a> {
    quote: u8,
    bytes: &'a [u8],
    /// One bit for each byte of the block that ends at `block_end`, set where it is a quote.
    marks: u64,
    block_end: usize,
}

impl<'a> Quotes<'a> {
    pub(super) fn new(quote: u8, bytes: &'a [u8]) -> Self {
        Self { quote, bytes, marks: 0, block_end: 0 }
    }

    /// How far from `at` the next quote is. `at` never goes back.
    #[inline]
    pub(super) fn distance_from(&mut self, at: usize) -> Option<usize> {
        let mut ahead = if at < self.block_end { self.marks >> (at + BLOCK - self.block_end) } else { 0 };
        if ahead == 0
            && let Some(block) = self.bytes[at..].first_chunk::<BLOCK>()
        {
            let marks_of = |lane: &[u8; 16]| u8x16::from_array(*lane).simd_eq(u8x16::splat(self.quote)).to_bitmask();
            ahead = block.as_chunks().0.iter().rfold(0, |marks, lane| marks << 16 | u64::from(marks_of(lane)));
            (self.marks, self.block_end) = (ahead, at + BLOCK);
        }
        if ahead == 0 { memchr(self.quote, &self.bytes[at..]) } else { Some(ahead.trailing_zeros() as usize) }
    }
}
