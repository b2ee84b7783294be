//! Memory that can be reached only through commands.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use hal_core::BufferInfo;
use hal_core::driver::{Memory, MemoryTraits, Region};

pub(super) struct WrappedMemory {
    inner: Arc<dyn Memory>,
    /// Offered as its mapping, although no command ever touches it.
    stale_copy: Option<Box<[AtomicU64]>>,
}

impl WrappedMemory {
    pub(super) fn new(inner: Arc<dyn Memory>, maps_a_stale_copy: bool) -> Self {
        let words = inner.info().allocation_bytes().div_ceil(8);
        Self {
            stale_copy: maps_a_stale_copy.then(|| (0..words).map(|_| AtomicU64::new(0)).collect()),
            inner,
        }
    }
}

// SAFETY: it is the real memory. A stale copy is valid host memory of the same size.
unsafe impl Memory for WrappedMemory {
    fn info(&self) -> BufferInfo {
        self.inner.info()
    }

    fn traits(&self) -> MemoryTraits {
        self.inner.traits() & MemoryTraits::INDIVISIBLE
    }

    fn mapping(&self) -> Option<NonNull<u8>> {
        self.stale_copy.as_deref().map(|copy| NonNull::from(copy).cast())
    }

    fn device_address(&self) -> Option<u64> {
        self.inner.device_address()
    }
}

/// The same range of the real memory.
pub(super) fn unwrapped(region: Region<'_>) -> Region<'_> {
    // SAFETY: core hands a device only its own memory.
    Region { memory: &unsafe { region.memory_as::<WrappedMemory>() }.inner, ..region }
}
