//! The fast path for the commonest access by far in kernels that take long: a whole warp reads words
//! of one shared variable. Whatever it declines takes the general path, which has the errors.

use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::executor::Executor;
use crate::decode::op::Access;
use crate::decode::statics::{Bank, Placement};
use crate::row::Row;
use crate::sanitize::Undefined;

/// If this were inlined, each address would be worked out ahead of the loop over elements, and spilled.
///
/// # Safety
///
/// Each offset, in bytes from `host`, is that of an aligned word which may be read.
#[inline(never)]
unsafe fn gather(values: &mut Row, host: *const u32, offsets: &[u64; WARP_SIZE]) {
    for (value, &offset) in values.iter_mut().zip(offsets) {
        // SAFETY: the caller vouches for the offset.
        *value = unsafe { host.byte_add(offset as usize).read() }.into();
    }
}

impl Executor<'_> {
    /// Tries a weak load of 32-bit elements from `.shared` by all lanes. Returns whether it made it.
    #[inline(always)]
    pub(super) fn try_load_shared(&mut self, access: &Access) -> bool {
        let address = &access.address;
        let bytes = 4 * access.values.len() as u64;
        let bases = self.row(address.base);
        let variable = (bases[0].wrapping_add(address.offset) & address.mask) >> Bank::SPACING_BITS;
        let Some(&Placement { address: first_address, offset: start, bytes: len }) =
            self.context.shared_windows.get(variable as usize)
        else {
            return false;
        };
        let last_offset = len.wrapping_sub(bytes);

        // All lanes are checked at once, with no branch. An offset is within 0..=last_offset if neither
        // it nor its distance from the last is negative, and the unions keep any sign or low bit.
        let mut offsets = [0; WARP_SIZE];
        let mut union_of_offsets = 0;
        let mut union_of_distances = 0;
        for (offset, base) in offsets.iter_mut().zip(bases.iter()) {
            *offset =
                (base.wrapping_add(address.offset) & address.mask).wrapping_sub(first_address);
            union_of_offsets |= *offset;
            union_of_distances |= last_offset.wrapping_sub(*offset);
        }
        let is_inside = (union_of_offsets | union_of_distances) as i64 >= 0;
        if !is_inside || union_of_offsets & (bytes - 1) != 0 {
            return false;
        }
        if self.sanitizer.is_some() && !self.try_defer_load(access, start, &offsets) {
            return false;
        }

        let host =
            self.cluster.shared[self.warp.rank].host().wrapping_add(start as usize).cast::<u32>();
        for (element, &slot) in access.values.iter().enumerate() {
            // SAFETY: each lane's access is aligned and within the variable, as is checked above.
            // Only this thread uses the block's shared memory.
            unsafe { gather(self.row_mut(slot), host.add(element), &offsets) };
            self.set_undefined(slot, Mask::MAX, Undefined::NONE);
        }
        true
    }
}
