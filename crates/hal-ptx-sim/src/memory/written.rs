//! Which bytes of an allocation have been written, so that the sanitizer can find undefined reads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hal_core::Result;

use super::bytes::Bytes;

/// A bit for each byte of an allocation, which is set once that byte has been written.
pub(super) struct WrittenBytes {
    bitmap: Bytes,
    /// How many bits are set. Once all are, the bitmap need not be looked at.
    count: AtomicU64,
}

impl WrittenBytes {
    pub(super) fn new(len: u64) -> Result<Self> {
        Ok(Self { bitmap: Bytes::zeroed(len.div_ceil(64) * 8, 8)?, count: AtomicU64::new(0) })
    }

    pub(super) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub(super) fn insert(&self, range: Range<u64>) {
        let mut added = 0;
        for (word, mask) in self.words_of(range) {
            let newly_set = mask & !word.fetch_or(mask, Relaxed);
            added += u64::from(newly_set.count_ones());
        }
        self.count.fetch_add(added, Relaxed);
    }

    pub(super) fn contains_any(&self, range: Range<u64>) -> bool {
        self.words_of(range).any(|(word, mask)| word.load(Relaxed) & mask != 0)
    }

    /// The words of the bitmap that a range covers, each with a mask of the range's bits in it.
    fn words_of(&self, range: Range<u64>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let first = range.start / 64;
        let end = range.end.div_ceil(64);
        let words = self.bitmap.as_atomic_words().get(first as usize..end as usize);
        words.unwrap_or_default().iter().zip(first..).map(move |(word, index)| {
            let bits_before = |byte: u64| {
                let count = byte.saturating_sub(index * 64).min(64);
                !u64::MAX.unbounded_shl(count as u32)
            };
            (word, bits_before(range.end) & !bits_before(range.start))
        })
    }
}
