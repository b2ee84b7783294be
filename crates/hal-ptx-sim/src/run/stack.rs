//! The local memory of a warp's lanes.

use hal_core::Result;
use hal_ptx_ir::semantics::WARP_SIZE;

use crate::limits::MAX_LOCAL_BYTES;
use crate::memory::Bytes;
use crate::row::Row;
use crate::sanitize::Origin;

/// Each lane has `stride` bytes, one lane after another.
pub(crate) struct Stacks {
    pub(crate) bytes: Bytes,
    pub(crate) stride: u64,
    /// How many each lane uses.
    pub(crate) tops: Row,
    /// For the sanitizer: why each byte is undefined, if it is.
    pub(crate) origins: Option<Vec<Origin>>,
}

impl Stacks {
    pub(crate) fn new(sanitizes: bool) -> Result<Self> {
        let origins = sanitizes.then(Vec::new);
        Ok(Self { bytes: Bytes::zeroed(0, 16)?, stride: 0, tops: Row::default(), origins })
    }

    /// Gives a lane so many more bytes, and their address. `None` if that passes the limit.
    pub(crate) fn push(&mut self, lane: usize, bytes: u64, align: u64) -> Result<Option<u64>> {
        let start = self.tops[lane].next_multiple_of(align);
        let Some(top) = start.checked_add(bytes).filter(|&top| top <= MAX_LOCAL_BYTES) else {
            return Ok(None);
        };
        if top > self.stride {
            self.widen(top.max(2 * self.stride).next_multiple_of(16))?;
        }
        self.tops[lane] = top;
        if let Some(origins) = &mut self.origins {
            origins[(lane as u64 * self.stride + start) as usize..][..bytes as usize]
                .fill(Origin::UNWRITTEN);
        }
        Ok(Some(start))
    }

    fn widen(&mut self, stride: u64) -> Result<()> {
        fn spread<T: Copy>(narrow: &[T], wide: &mut [T]) {
            let (from, to) = (narrow.len() / WARP_SIZE, wide.len() / WARP_SIZE);
            for lane in 0..WARP_SIZE {
                wide[lane * to..][..from].copy_from_slice(&narrow[lane * from..][..from]);
            }
        }
        let mut bytes = Bytes::zeroed(stride * WARP_SIZE as u64, 16)?;
        spread(self.bytes.as_mut_slice(), bytes.as_mut_slice());
        if let Some(origins) = &mut self.origins {
            let mut wide = vec![Origin::UNWRITTEN; stride as usize * WARP_SIZE];
            spread(origins, &mut wide);
            *origins = wide;
        }
        (self.bytes, self.stride) = (bytes, stride);
        Ok(())
    }

    /// Where one of a lane's addresses is among all the bytes.
    pub(crate) fn index(&self, lane: usize, address: u64) -> usize {
        (lane as u64 * self.stride + address) as usize
    }
}
