//! Memory for values that are passed as uniforms.

use std::ptr;
use std::sync::Arc;

use hal_core::Result;

use crate::heap::{Chunk, GRANULE, Heap};
use crate::memory::Place;

/// Chunks start small and double, so that a small recording stays small.
const MIN_CHUNK_BYTES: u64 = 1 << 10;
const MAX_CHUNK_BYTES: u64 = 64 << 10;

/// Values written one after another into mapped memory.
pub(crate) struct Constants {
    heap: Arc<Heap>,
    chunks: Vec<Chunk>,
    cursor: u64,
}

impl Constants {
    pub(crate) fn new(heap: &Arc<Heap>) -> Self {
        Self { heap: heap.clone(), chunks: Vec::new(), cursor: 0 }
    }

    pub(crate) fn store(&mut self, value: &[u8]) -> Result<Place> {
        let bytes = (value.len() as u64).next_multiple_of(GRANULE);
        let chunk = match self.chunks.last() {
            Some(last) if self.cursor + bytes <= last.bytes => last,
            last => {
                let size =
                    last.map_or(MIN_CHUNK_BYTES, |last| (2 * last.bytes).min(MAX_CHUNK_BYTES));
                let chunk = self.heap.allocate(size.max(bytes))?;
                self.cursor = 0;
                self.chunks.push_mut(chunk)
            }
        };
        // SAFETY: the range lies in the chunk, and no command names it yet.
        unsafe {
            let target = chunk.require_mapping()?.as_ptr().add(self.cursor as usize);
            ptr::copy_nonoverlapping(value.as_ptr(), target, value.len());
        }
        let place = Place::in_chunk(chunk, self.cursor);
        self.cursor += bytes;
        Ok(place)
    }

    /// Where the last value went, if it was small.
    pub(crate) fn last(&self) -> Option<Place> {
        Some(Place::in_chunk(self.chunks.last()?, self.cursor.checked_sub(GRANULE)?))
    }

    /// Hands over the memory written so far, to be kept until its commands have run.
    pub(crate) fn retire_into(&mut self, chunks: &mut Vec<Chunk>) {
        chunks.append(&mut self.chunks);
    }
}
