//! The host's side of a transfer.

use std::mem::MaybeUninit;
use std::slice;

use bytemuck::Pod;

use crate::Result;
use crate::contract::error::bail;

/// Refuses a transfer whose two sides have different numbers of elements.
pub(crate) fn check_lengths(source: usize, target: usize) -> Result<()> {
    if source != target {
        bail!(
            OutOfBounds,
            "the source has {source} elements and the target {target}; slice the longer one"
        );
    }
    Ok(())
}

/// A vector of `len` elements whose bytes `fill` writes, without clearing them first.
///
/// # Safety
///
/// If `fill` succeeds, it has initialised all that it was given.
pub(crate) unsafe fn filled_vec<T: Pod>(
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<()>,
) -> Result<Vec<T>> {
    let mut elements = Vec::<T>::new();
    if elements.try_reserve_exact(len).is_err() {
        bail!(OutOfMemory, "the host has no room for {len} elements of {} bytes", size_of::<T>());
    }
    // SAFETY: the room is reserved, `fill` initialises it, and any bytes are a valid `Pod`.
    unsafe {
        fill(slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), len * size_of::<T>()))?;
        elements.set_len(len);
    }
    Ok(elements)
}

/// The bytes of `elements`, as a place for a read to fill.
///
/// # Safety
///
/// Only initialised bytes are written through the result.
pub(crate) unsafe fn as_output<T: Pod>(elements: &mut [T]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the same memory under the same borrow; any initialised bytes are a valid `Pod`.
    unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}
