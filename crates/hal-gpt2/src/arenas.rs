//! A few large buffers, which tensors are views into.

use hal_core::{Buffer, Device, Pod, Result};

/// No device needs views to be further apart.
const ALIGNMENT: usize = 256;

pub(crate) struct Arenas {
    /// What is left of the newest one.
    free: Buffer<u8>,
    max_bytes: usize,
    to_come: usize,
}

impl Arenas {
    /// For about `total` bytes, with `max_bytes` in an arena unless one tensor has more.
    pub(crate) fn new(device: &Device, total: usize, max_bytes: usize) -> Result<Self> {
        Ok(Self { free: device.zeros(0)?, max_bytes, to_come: total + total / 32 })
    }

    pub(crate) fn place<T: Pod>(&mut self, tensor: &[T]) -> Result<Buffer<T>> {
        let device = self.free.device().clone();
        let bytes = size_of_val(tensor);
        if self.free.len() < bytes {
            self.free = device.zeros(self.to_come.min(self.max_bytes).max(bytes))?;
        }
        let view = self.free.slice(..bytes)?.cast()?;
        self.free = self.free.slice(bytes.next_multiple_of(ALIGNMENT).min(self.free.len())..)?;
        self.to_come = self.to_come.saturating_sub(bytes);
        device.queue().write(&view, tensor).map(|()| view)
    }
}
