//! Recordings, as command buffers that are submitted again and again.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use hal_core::Result;
use hal_core::driver::{self, Command};

use crate::context::Context;
use crate::encoder::Encoder;
use crate::memory::Heaps;

/// An encoder whose buffer is open from start to finish.
pub(crate) struct VulkanRecorder(Encoder);

pub(crate) struct VulkanRecording {
    pub(crate) buffer: vk::CommandBuffer,
    _encoder: Encoder,
}

impl VulkanRecorder {
    pub(crate) fn new(context: &Arc<Context>, heaps: &Heaps) -> Result<Self> {
        let mut encoder = Encoder::new(context, heaps)?;
        encoder.begin(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
        // A replay usually needs this, and then takes no command buffer of the queue's.
        // SAFETY: the buffer is open.
        unsafe { encoder.barrier() };
        Ok(Self(encoder))
    }
}

// SAFETY: the encoder copies what a command borrows.
unsafe impl driver::Encoder for VulkanRecorder {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        // SAFETY: the buffer is open, and the caller vouches for the command.
        unsafe { self.0.encode(command, barrier) }
    }
}

// SAFETY: all queues are of one family, and the buffer allows simultaneous use.
unsafe impl driver::Recorder for VulkanRecorder {
    fn finish(mut self: Box<Self>) -> Result<Arc<dyn Any + Send + Sync>> {
        // SAFETY: the buffer is open.
        let buffer = unsafe { self.0.end() }?;
        Ok(Arc::new(VulkanRecording { buffer, _encoder: self.0 }))
    }
}
