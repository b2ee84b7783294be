//! The commonest access by far in kernels that take long: a whole warp reads words of one shared
//! variable. It has a short way of its own, and whatever that declines goes the general way.

use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::Run;
use crate::decode::op::Access;
use crate::decode::statics::Bank;
use crate::row::Row;

/// Inlined, it would have each place worked out ahead of the loop over elements, and spilled.
///
/// # Safety
///
/// Each place is the byte offset of a word that may be read.
#[inline(never)]
unsafe fn gather(values: &mut Row, host: *const u32, places: &[u64; WARP_SIZE]) {
    for (value, &place) in values.iter_mut().zip(places) {
        // SAFETY: the caller vouches for the place.
        *value = unsafe { host.byte_add(place as usize).read() }.into();
    }
}

impl Run<'_> {
    /// Gives whether it has done the load. It is plain, and of `.shared` elements of 32 bits.
    #[inline(always)]
    pub(super) fn load_tile(&mut self, access: &Access) -> bool {
        let (address, bytes) = (&access.address, 4 * access.values.len() as u64);
        let bases = self.row(address.base);
        let index = (bases[0].wrapping_add(address.offset) & address.mask) >> Bank::SPACING_BITS;
        let Some(&(start, len)) = self.context.shared_windows.get(index as usize) else {
            return false;
        };
        let (floor, last) = (index << Bank::SPACING_BITS, len.wrapping_sub(bytes));
        // Each offset is at most `last` if neither of these has its sign set.
        let (mut any, mut past, mut places) = (0, 0, [0; WARP_SIZE]);
        for (place, base) in places.iter_mut().zip(bases.iter()) {
            let offset = (base.wrapping_add(address.offset) & address.mask).wrapping_sub(floor);
            (any, past, *place) = (any | offset, past | last.wrapping_sub(offset), offset);
        }
        if ((any | past) as i64) < 0 || any & (bytes - 1) != 0 {
            return false;
        }
        if self.sanitizer.is_some() && !self.skim(access, start, &places) {
            return false;
        }
        let host = self.commons.shared.host().wrapping_add(start as usize).cast::<u32>();
        for (element, &slot) in access.values.iter().enumerate() {
            // SAFETY: each lane's access is aligned and within the variable, as is checked above.
            // Only this thread uses the block's shared memory.
            unsafe { gather(self.row_mut(slot), host.add(element), &places) };
            self.mark(slot, Mask::MAX, Default::default());
        }
        true
    }
}
