//! Device memory, staging memory, and ranges of each.

use std::any::Any;
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::downcast::downcast;
use crate::contract::descriptors::BufferInfo;
use crate::contract::error::{Result, bail};

bitflags::bitflags! {
    /// How core may treat a [`Memory`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MemoryTraits: u32 {
        /// [`Memory::read`] works, and is at least as fast as staging.
        const DIRECT_READ = 1;
        /// [`Memory::write`] works, and is at least as fast as staging.
        const DIRECT_WRITE = 2;
        /// Two queues may not use it at once if either writes, even in different ranges.
        const INDIVISIBLE = 4;
        /// Two queues may not use it at once, even to read.
        const EXCLUSIVE = 8;
    }
}

/// One allocation.
///
/// # Safety
///
/// It has the size that its info gives, and shares no byte with another.
pub unsafe trait Memory: Any + Send + Sync {
    /// What was allocated.
    fn info(&self) -> BufferInfo;

    /// How core may treat it.
    fn traits(&self) -> MemoryTraits;

    /// The host address of its first byte, if it is mapped for its whole life, aligned as asked,
    /// and coherent at each fence. Without one, core emulates maps by copying.
    fn mapping(&self) -> Option<NonNull<u8>> {
        None
    }

    /// The address that kernels know its first byte by.
    fn device_address(&self) -> Option<u64> {
        None
    }

    /// Copies bytes to the host at once, filling all of `out`. By default it goes through the mapping.
    ///
    /// # Safety
    ///
    /// The range lies inside the allocation, and nothing is writing it.
    unsafe fn read(&self, offset: u64, out: &mut [MaybeUninit<u8>]) -> Result<()> {
        let Some(base) = self.mapping() else { bail!(Unsupported, "the memory is not mapped") };
        // SAFETY: the range is mapped and unchanging, and `out` is borrowed exclusively.
        unsafe {
            let source = base.as_ptr().add(offset as usize);
            ptr::copy_nonoverlapping(source, out.as_mut_ptr().cast(), out.len());
        }
        Ok(())
    }

    /// Copies bytes from the host at once. By default it goes through the mapping.
    ///
    /// # Safety
    ///
    /// The range lies inside the allocation, and nothing else is using it.
    unsafe fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let Some(base) = self.mapping() else { bail!(Unsupported, "the memory is not mapped") };
        // SAFETY: the range is mapped and unused, so `data` cannot lie in it.
        unsafe {
            ptr::copy_nonoverlapping(data.as_ptr(), base.as_ptr().add(offset as usize), data.len());
        }
        Ok(())
    }
}

/// Which way staged data flows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The host writes it and the device reads it.
    Upload,
    /// The device writes it and the host reads it, so it should be cached.
    Download,
}

/// Host memory that transfers pass through.
///
/// # Safety
///
/// Its pointer is valid for its whole size and life.
pub unsafe trait Staging: Any + Send + Sync {
    /// The host address of its first byte.
    fn pointer(&self) -> NonNull<u8>;

    /// Flushes what the host wrote to a range, or fetches what the device did, if the memory is
    /// not coherent.
    fn synchronize(&self, _offset: usize, _bytes: usize) -> Result<()> {
        Ok(())
    }
}

/// A nonempty range of an allocation.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// The allocation.
    pub memory: &'a Arc<dyn Memory>,
    /// Where the range starts, in bytes.
    pub offset: u64,
    /// Its size.
    pub bytes: u64,
}

impl<'a> Region<'a> {
    /// The allocation as the backend's own type.
    ///
    /// # Safety
    ///
    /// It is a `T`. Core only ever gives a device the memory that it created.
    #[inline]
    pub unsafe fn memory_as<T: Memory>(&self) -> &'a T {
        // SAFETY: the caller guarantees the type.
        unsafe { downcast(&**self.memory) }
    }
}

/// A place in staging memory. The [`Region`] beside it gives the size.
#[derive(Clone, Copy)]
pub struct StagingRange<'a> {
    /// The staging memory.
    pub staging: &'a Arc<dyn Staging>,
    /// Where the range starts, in bytes.
    pub offset: usize,
}

impl<'a> StagingRange<'a> {
    /// The staging memory as the backend's own type.
    ///
    /// # Safety
    ///
    /// As for [`Region::memory_as`].
    #[inline]
    pub unsafe fn staging_as<T: Staging>(&self) -> &'a T {
        // SAFETY: the caller guarantees the type.
        unsafe { downcast(&**self.staging) }
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:p}[{}; {}]", Arc::as_ptr(self.memory).cast::<()>(), self.offset, self.bytes)
    }
}

impl fmt::Debug for StagingRange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:p}[{}]", self.staging.pointer(), self.offset)
    }
}
