//! How much of each device's memory is taken.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::device::{MEMORY_BYTES, MODELS, Ordinal};
use crate::outcome::{OUT_OF_MEMORY, Outcome};

/// For each device, the bytes that allocations and pools hold.
static HELD: [AtomicUsize; MODELS.len()] = [const { AtomicUsize::new(0) }; MODELS.len()];

pub(crate) fn hold(device: Ordinal, bytes: usize) -> Outcome {
    let add = |held: usize| held.checked_add(bytes).filter(|&total| total <= MEMORY_BYTES);
    HELD[device].try_update(Relaxed, Relaxed, add).map(drop).map_err(|_| OUT_OF_MEMORY.into())
}

pub(crate) fn give_back(device: Ordinal, bytes: usize) {
    HELD[device].fetch_sub(bytes, Relaxed);
}

pub(crate) fn free_bytes(device: Ordinal) -> usize {
    MEMORY_BYTES - HELD[device].load(Relaxed)
}
