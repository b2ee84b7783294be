//! A few large buffers, which tensors are views into.

use hal_core::{Buffer, Result};

/// No device needs views to be further apart.
const ALIGNED_FLOATS: usize = 64;

pub(crate) struct Arenas {
    /// What is left of the newest one.
    free: Buffer<f32>,
    max_length: usize,
    to_come: usize,
}

impl Arenas {
    /// For about `total` floats, with `max_length` in an arena unless one tensor has more.
    pub(crate) fn new(device: &hal_core::Device, total: usize, max_length: usize) -> Result<Self> {
        Ok(Self { free: device.zeros(0)?, max_length, to_come: total + total / 64 })
    }

    pub(crate) fn place(&mut self, tensor: &[f32]) -> Result<Buffer<f32>> {
        let device = self.free.device().clone();
        if self.free.len() < tensor.len() {
            self.free = device.zeros(self.to_come.min(self.max_length).max(tensor.len()))?;
        }
        let view = self.free.slice(..tensor.len())?;
        self.free = self
            .free
            .slice(tensor.len().next_multiple_of(ALIGNED_FLOATS).min(self.free.len())..)?;
        self.to_come = self.to_come.saturating_sub(tensor.len());
        device.queue().write(&view, tensor).map(|()| view)
    }
}
