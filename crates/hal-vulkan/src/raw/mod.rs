//! Running beside other Vulkan code on the same memory, in order: on our handles, or on the caller's.
//!
//! Handles are plain integers; `ash::vk::Handle::from_raw` takes them. Each side destroys only its own.

mod adopt;

use ash::vk::{AccessFlags, Handle, PipelineStageFlags};
use hal_core::driver::{device_of, lend};
use hal_core::{AccessMode, Buffer, Device, Queue, Result};

pub use self::adopt::{adopt_buffer, adopt_device, signal, wait_for, with_native_queue};
use crate::device::VulkanDevice;
pub use crate::features::{OPTIONAL_EXTENSIONS, OPTIONAL_FEATURES, REQUIRED_FEATURES};
pub use crate::handles::{Adoption, RawDevice};
use crate::memory::Place;
use crate::queue::VulkanQueue;

/// One of our buffers: a range of a `VkBuffer` that it shares with others. All zero if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawBuffer {
    /// The `VkBuffer`.
    pub buffer: u64,
    /// Where the range starts, in bytes.
    pub offset: u64,
    /// Its size.
    pub bytes: u64,
}

/// What [`with_queue`] lends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawQueue<'a> {
    /// The device.
    pub device: RawDevice,
    /// An open `VkCommandBuffer` to add commands to.
    pub command_buffer: u64,
    /// The declared buffers, in order.
    pub buffers: &'a [RawBuffer],
}

/// The handles of a Vulkan device.
pub fn device(device: &Device) -> Result<RawDevice> {
    let context = &device_of::<VulkanDevice>(device)?.context;
    Ok(RawDevice {
        instance: context.physical.instance.raw.handle().as_raw(),
        physical_device: context.physical.raw.as_raw(),
        device: context.handle().as_raw(),
        queue_family: context.physical.family,
    })
}

/// Lets `record` add native commands to a queue, ordered as one command that uses `buffers`.
///
/// # Safety
///
/// The caller guarantees that `record`:
/// - records valid commands, and leaves the command buffer open;
/// - uses of our memory only the declared ranges, as declared;
/// - keeps its own objects alive until the queue has passed this point;
/// - calls nothing of this device's safe API, since the queue is locked.
///
/// Barriers before and after, waits for other queues and the buffers' lifetimes are handled.
pub unsafe fn with_queue<R>(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    record: impl FnOnce(RawQueue<'_>) -> R,
) -> Result<R> {
    let device = device(queue.device())?;
    let commands = PipelineStageFlags::ALL_COMMANDS;
    let memory = AccessFlags::MEMORY_READ | AccessFlags::MEMORY_WRITE;
    // SAFETY: the caller vouches for the commands. The regions come from this device, and the
    // barriers go into an open buffer.
    unsafe {
        lend(queue, buffers, |native: &mut VulkanQueue, regions| {
            let raw = |region| {
                let Place { buffer, offset, .. } = Place::of(region);
                RawBuffer { buffer: buffer.as_raw(), offset, bytes: region.bytes }
            };
            let buffers: Vec<_> =
                regions.iter().map(|region| region.as_ref().map(raw).unwrap_or_default()).collect();
            native.open()?;
            let encoder = &mut native.encoder;
            encoder.forget_bindings();
            encoder.order((commands, memory), (commands, memory));
            let result = record(RawQueue {
                device,
                command_buffer: encoder.open.as_raw(),
                buffers: &buffers,
            });
            encoder.order((commands, memory), (commands | PipelineStageFlags::HOST, memory));
            Ok(result)
        })
    }
}
