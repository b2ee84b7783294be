//! Buffers as host slices.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::engine::MapGuard;
use super::host::filled_vec;
use crate::contract::error::bail;
use crate::{MemoryDomain, Result};

/// A buffer's elements, to read. While it lives, whatever writes them gives `Busy`.
pub struct Mapped<T: Pod> {
    elements: NonNull<[T]>,
    /// Stands in for `elements` where the memory has no host address, or none that is aligned for `T`.
    copy: Option<Vec<T>>,
    guard: Option<MapGuard>,
    buffer: Buffer<T>,
}

// SAFETY: it is a borrowed slice of plain data, and may be released on any thread.
unsafe impl<T: Pod + Send + Sync> Send for Mapped<T> {}
// SAFETY: a shared guard gives out only a shared slice.
unsafe impl<T: Pod + Sync> Sync for Mapped<T> {}

/// A buffer's elements, to read and write. While it lives, whatever uses them gives `Busy`.
pub struct MappedMut<T: Pod>(Mapped<T>);

impl<T: Pod> Buffer<T> {
    /// Waits for earlier writes, then lends the elements. `Device` memory gives `Unsupported`.
    pub fn map(&self) -> Result<Mapped<T>> {
        self.map_for(false)
    }

    /// Waits for earlier work, then lends the elements. `Device` memory gives `Unsupported`.
    ///
    /// ```
    /// # fn main() -> hal_core::Result<()> {
    /// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
    /// let numbers = device.zeros_in::<u32>(hal_core::MemoryDomain::Host, 3)?;
    /// numbers.map_mut()?[1] = 7;
    /// assert_eq!(device.queue().read(&numbers)?, [0, 7, 0]);
    /// # Ok(()) }
    /// ```
    pub fn map_mut(&self) -> Result<MappedMut<T>> {
        self.map_for(true).map(MappedMut)
    }

    fn map_for(&self, write: bool) -> Result<Mapped<T>> {
        let shared = &self.device().shared;
        self.device().run("map", || {
            if self.domain() == MemoryDomain::Device {
                bail!(Unsupported, "Device memory never maps; allocate in Host or Shared memory");
            }
            let guard = self.view.access(write).as_ref().map(MapGuard::new).transpose()?;
            let mut first = NonNull::dangling();
            let mut copy = None;
            if let Some(access) = guard.as_ref().map(MapGuard::access) {
                match shared.scheduler.map_in_place(&access)?.map(NonNull::cast::<T>) {
                    Some(address) if address.is_aligned() => first = address,
                    _ => {
                        let timeline = &shared.default_queue.timeline;
                        // SAFETY: a read that succeeds fills all that it is given.
                        let elements = unsafe {
                            filled_vec(self.len(), |out| {
                                shared.scheduler.read(timeline, &access, out)
                            })
                        }?;
                        copy = Some(elements);
                    }
                }
            }
            let elements = NonNull::slice_from_raw_parts(first, self.len());
            Ok(Mapped { elements, copy, guard, buffer: self.clone() })
        })
    }
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.copy {
            Some(copy) => copy,
            // SAFETY: the elements are aligned and initialised, and the guard keeps writers out.
            None => unsafe { self.elements.as_ref() },
        }
    }
}

impl<T: Pod> Deref for MappedMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> DerefMut for MappedMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0.copy {
            Some(copy) => copy,
            // SAFETY: as for `deref`, and a writable guard keeps readers out too.
            None => unsafe { self.0.elements.as_mut() },
        }
    }
}

impl<T: Pod> Drop for MappedMut<T> {
    fn drop(&mut self) {
        let Mapped { copy: Some(copy), guard: Some(guard), buffer, .. } = &self.0 else { return };
        let device = buffer.device();
        let shared = &device.shared;
        let timeline = &shared.default_queue.timeline;
        let write_back =
            || shared.scheduler.write_back(timeline, &guard.access(), bytemuck::cast_slice(copy));
        let retry = |_| shared.scheduler.trim().and_then(|()| write_back());
        if let Err(error) = device.run("unmap", || write_back().or_else(retry)) {
            // A drop cannot return the error, and going on would lose the user's writes in silence.
            shared.status.mark_lost("unmap", &error);
        }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for MappedMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
