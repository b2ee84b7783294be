//! The local memory of a warp's lanes.

use hal_core::Result;
use hal_ptx_ir::semantics::WARP_SIZE;

use crate::limits::MAX_LOCAL_BYTES;
use crate::memory::Bytes;
use crate::row::Row;
use crate::sanitize::Origin;

/// The stacks of all lanes, one after another. They grow together as any lane needs more.
pub(super) struct Stacks {
    pub(super) bytes: Bytes,
    /// How many bytes each lane has room for.
    pub(super) stride: u64,
    /// How many each lane uses.
    pub(super) tops: Row,
    /// Under the sanitizer, the origin of each byte.
    origins: Option<Vec<Origin>>,
}

/// Copies each lane's part of `narrow` to the start of its part of `wide`.
fn copy_lanes<T: Copy>(narrow: &[T], wide: &mut [T]) {
    let old_stride = narrow.len() / WARP_SIZE;
    let new_stride = wide.len() / WARP_SIZE;
    for lane in 0..WARP_SIZE {
        wide[lane * new_stride..][..old_stride]
            .copy_from_slice(&narrow[lane * old_stride..][..old_stride]);
    }
}

impl Stacks {
    pub(super) fn new(sanitizes: bool) -> Result<Self> {
        let origins = sanitizes.then(Vec::new);
        Ok(Self { bytes: Bytes::zeroed(0, 16)?, stride: 0, tops: Row::default(), origins })
    }

    /// Gives a lane so many more bytes, and returns their address. `None` if that passes the limit.
    pub(super) fn push(&mut self, lane: usize, bytes: u64, align: u64) -> Result<Option<u64>> {
        let start = self.tops[lane].next_multiple_of(align);
        let Some(top) = start.checked_add(bytes).filter(|&top| top <= MAX_LOCAL_BYTES) else {
            return Ok(None);
        };
        if top > self.stride {
            self.widen(top.max(2 * self.stride).next_multiple_of(16))?;
        }
        self.tops[lane] = top;
        self.origins(self.index(lane, start), bytes as usize).fill(Origin::UNWRITTEN);
        Ok(Some(start))
    }

    fn widen(&mut self, stride: u64) -> Result<()> {
        let mut bytes = Bytes::zeroed(stride * WARP_SIZE as u64, 16)?;
        copy_lanes(self.bytes.as_mut_slice(), bytes.as_mut_slice());
        if let Some(origins) = &mut self.origins {
            let mut wide = vec![Origin::UNWRITTEN; stride as usize * WARP_SIZE];
            copy_lanes(origins, &mut wide);
            *origins = wide;
        }
        self.bytes = bytes;
        self.stride = stride;
        Ok(())
    }

    /// The index among all the bytes of one of a lane's local addresses.
    pub(super) fn index(&self, lane: usize, address: u64) -> usize {
        (lane as u64 * self.stride + address) as usize
    }

    /// The origins of so many bytes from an index. There are none without the sanitizer.
    #[inline]
    pub(super) fn origins(&mut self, start: usize, len: usize) -> &mut [Origin] {
        self.origins.as_mut().map_or(&mut [], |origins| &mut origins[start..][..len])
    }

    /// Copies bytes, with their origins, from one index to another.
    pub(super) fn copy(&mut self, from: usize, to: usize, len: usize) {
        self.bytes.as_mut_slice().copy_within(from..from + len, to);
        if let Some(origins) = &mut self.origins {
            origins.copy_within(from..from + len, to);
        }
    }
}
