//! Running on a caller's device, queue and buffers.

use std::any::Any;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use hal_core::driver::{self, Owner, device_of, lend, lock};
use hal_core::{AccessMode, Buffer, Device, Pod, Queue, Result};

use super::RawDevice;
use crate::VulkanOptions;
use crate::convert::Checked;
use crate::device::VulkanDevice;
use crate::loader::Instance;
use crate::memory::VulkanMemory;
use crate::queue::VulkanQueue;

/// A caller's device, and how it was created.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Adoption<'a> {
    /// Its handles.
    pub device: RawDevice,
    /// A `VkQueue` of that family, which can compute. All our queues submit to it.
    pub queue: u64,
    /// The instance's `apiVersion`, 1.2 at least.
    pub api_version: u32,
    /// The features that were enabled, as the specification spells them. They include
    /// [`REQUIRED_FEATURES`](super::REQUIRED_FEATURES).
    pub features: &'a [&'a str],
    /// The device extensions that were enabled.
    pub extensions: &'a [&'a str],
}

impl<'a> Adoption<'a> {
    /// A device with these features, and no extensions.
    pub const fn new(
        device: RawDevice,
        queue: u64,
        api_version: u32,
        features: &'a [&'a str],
    ) -> Self {
        Self { device, queue, api_version, features, extensions: &[] }
    }

    /// Names its extensions.
    #[must_use]
    pub const fn extensions(self, extensions: &'a [&'a str]) -> Self {
        Self { extensions, ..self }
    }
}

/// What a device that is not ours is opened with.
#[derive(Clone)]
pub(crate) struct Adopted {
    pub(crate) device: vk::Device,
    pub(crate) queue: Arc<Mutex<vk::Queue>>,
}

/// A [`Device`] on a caller's `VkDevice`, which we never destroy. It has the features that were enabled.
/// `owner` is dropped once we have done with that.
///
/// # Safety
///
/// The caller guarantees that:
/// - `adoption` is true, and its instance came from the system's loader;
/// - the handles stay valid until `owner` is dropped;
/// - until then it uses the `VkQueue` only within [`with_native_queue`], since we submit from any thread.
pub unsafe fn adopt_device(
    adoption: &Adoption<'_>,
    owner: impl Any + Send + Sync,
) -> Result<Device> {
    let (RawDevice { instance, physical_device, .. }, owner) = (adoption.device, Arc::new(owner));
    // SAFETY: the caller vouches for the handles.
    let instance = Arc::new(unsafe {
        Instance::adopt(Handle::from_raw(instance), adoption.api_version, owner)
    }?);
    let adapter = crate::adapter::describe(
        &instance,
        Handle::from_raw(physical_device),
        VulkanOptions::default(),
        Some(adoption),
    )?;
    driver::adopt_device(crate::NUMERIC.backend(), adapter)
}

/// A [`Buffer`] over `len` elements of a caller's `VkBuffer`, from `offset` bytes on. `owner` is dropped
/// once our work on it has ended.
///
/// # Safety
///
/// The caller guarantees that:
/// - the buffer is this device's, is bound to memory, and stays so until `owner` is dropped;
/// - it holds the range, rounded up to 16 bytes if that is passed as a uniform;
/// - it has the `TRANSFER_SRC`, `TRANSFER_DST`, `STORAGE_BUFFER` or `UNIFORM_BUFFER` usage for each
///   way that it is used, and our queue family may use it;
/// - no other `Buffer` has those bytes;
/// - its own uses of them are ordered against ours, by [`wait_for`], [`signal`] or waiting on the host.
pub unsafe fn adopt_buffer<T: Pod>(
    device: &Device,
    buffer: u64,
    offset: u64,
    len: usize,
    owner: impl Any + Send + Sync,
) -> Result<Buffer<T>> {
    device_of::<VulkanDevice>(device)?;
    let (buffer, owner): (_, Owner) = (vk::Buffer::from_raw(buffer), Arc::new(owner));
    // SAFETY: the memory is of our type, and is not mapped.
    unsafe {
        driver::adopt_memory(device, offset, len, |info| {
            Ok(Arc::new(VulkanMemory::adopted(buffer, offset, info, owner)))
        })
    }
}

/// Lends the `VkQueue` of the default queue, with our own submissions held back meanwhile. `submit` must
/// call nothing of this device.
pub fn with_native_queue<R>(device: &Device, submit: impl FnOnce(u64) -> R) -> Result<R> {
    let queue = lock(&device_of::<VulkanDevice>(device)?.context.queues[0]);
    Ok(submit(queue.as_raw()))
}

/// Makes later work on `queue`, and on `buffers` on any queue, start after a `VkSemaphore` has reached
/// `value`. A binary one ignores that.
///
/// # Safety
///
/// The caller guarantees that the semaphore is this device's and outlives the wait, and that it can be
/// waited for: what signals a binary one has been submitted.
pub unsafe fn wait_for(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    semaphore: u64,
    value: u64,
) -> Result<()> {
    // SAFETY: the caller vouches for the semaphore.
    unsafe { exchange(queue, buffers, semaphore, value, true) }
}

/// Starts our work, and sets a `VkSemaphore` to `value` after that on `queue`, and on `buffers` on any
/// queue. A binary one ignores the value.
///
/// # Safety
///
/// The caller guarantees that the semaphore is this device's, outlives the work, and may be signalled so.
pub unsafe fn signal(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    semaphore: u64,
    value: u64,
) -> Result<()> {
    // SAFETY: the caller vouches for the semaphore.
    unsafe { exchange(queue, buffers, semaphore, value, false) }
}

/// A semaphore orders whatever was submitted before or after it, so it has a submission to itself.
unsafe fn exchange(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    semaphore: u64,
    value: u64,
    waits: bool,
) -> Result<()> {
    let (semaphores, values) = ([vk::Semaphore::from_raw(semaphore)], [value]);
    let (stages, mut timeline) =
        ([vk::PipelineStageFlags::ALL_COMMANDS], vk::TimelineSemaphoreSubmitInfo::default());
    let mut info = vk::SubmitInfo::default();
    if waits {
        (timeline, info) = (
            timeline.wait_semaphore_values(&values),
            info.wait_semaphores(&semaphores).wait_dst_stage_mask(&stages),
        );
    } else {
        (timeline, info) =
            (timeline.signal_semaphore_values(&values), info.signal_semaphores(&semaphores));
    }
    // SAFETY: the caller vouches for the semaphore, and the native queue is locked.
    unsafe {
        lend(queue, buffers, |native: &mut VulkanQueue, _| {
            driver::Queue::signal(native, false)?;
            let context = &native.encoder.context;
            let infos = [info.push_next(&mut timeline)];
            context
                .queue_submit(*lock(&context.queues[native.native]), &infos, vk::Fence::null())
                .checked("vkQueueSubmit")?;
            // A wait holds back later commands, and the next signal only by way of one.
            if waits { native.open().map(|()| native.encoder.barrier()) } else { Ok(()) }
        })
    }
}
