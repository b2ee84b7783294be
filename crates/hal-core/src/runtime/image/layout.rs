//! How a box of texels lies in linear memory.

use std::ops::Range;

/// Where the rows of a box lie in linear memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) row_bytes: u64,
    pub(super) row_pitch: u64,
    pub(super) slice_pitch: u64,
    pub(super) size: [u32; 3],
}

impl Layout {
    /// Where row `y` of slice `z` starts.
    fn start(&self, y: u32, z: u32) -> u64 {
        let rows = self.row_pitch.saturating_mul(y.into());
        let slices = self.slice_pitch.saturating_mul(z.into());
        rows.saturating_add(slices)
    }

    /// The bytes from its first texel to the end of its last.
    pub(super) fn span(&self) -> u64 {
        if self.size.contains(&0) {
            return 0;
        }
        self.start(self.size[1] - 1, self.size[2] - 1).saturating_add(self.row_bytes)
    }

    /// The bytes of some whole rows, if nothing lies between them.
    pub(super) fn contiguous(
        &self,
        [_, y, z]: [u32; 3],
        [_, height, depth]: [u32; 3],
    ) -> Option<Range<usize>> {
        let start = self.start(y, z);
        let end = self.start(y + height - 1, z + depth - 1) + self.row_bytes;
        let is_contiguous = end - start == self.row_bytes * u64::from(height) * u64::from(depth);
        is_contiguous.then_some(start as usize..end as usize)
    }

    /// Where each of some whole rows starts.
    pub(super) fn rows(
        self,
        [_, y, z]: [u32; 3],
        [_, height, depth]: [u32; 3],
    ) -> impl Iterator<Item = u64> {
        (z..z + depth).flat_map(move |z| (y..y + height).map(move |y| self.start(y, z)))
    }

    /// The pitches for a driver, if it can take them: whole texels, whole rows, and 31 bits of each.
    pub(super) fn native_pitches(&self, texel_bytes: u64) -> Option<[u64; 2]> {
        let [_, height, depth] = self.size;
        let row = match (height, depth) {
            (1, 1) => self.row_bytes,
            (1, _) => self.slice_pitch,
            _ => self.row_pitch,
        };
        let slice = if depth == 1 { row.checked_mul(height.into())? } else { self.slice_pitch };
        let is_whole = row.is_multiple_of(texel_bytes) && slice.is_multiple_of(row);
        (is_whole && row.max(slice / row) < 1 << 31).then_some([row, slice])
    }
}
