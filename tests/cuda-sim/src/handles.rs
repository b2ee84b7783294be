//! Handles, which are never used twice.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It has a pointer's size, and points nowhere.
pub(crate) type Handle = usize;

pub(crate) fn fresh_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Relaxed)
}
