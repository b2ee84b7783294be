//! Running beside other OpenCL code on the same memory, in order: on our handles, or on the caller's.
//!
//! Handles are plain pointers. Each side releases only its own references.

mod adopt;

use std::ffi::c_void;
use std::ptr;

use hal_core::driver::{device_of, lend};
use hal_core::{AccessMode, Buffer, Device, Queue, Result};

pub use self::adopt::{adopt_buffer, adopt_device, signal, wait_for};
use crate::device::OpenClDevice;
use crate::memory::buffer_of;
use crate::queue::OpenClQueue;

/// A device's handles, valid while it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawDevice {
    /// The `cl_platform_id`.
    pub platform: *mut c_void,
    /// The `cl_device_id`.
    pub device: *mut c_void,
    /// The `cl_context`.
    pub context: *mut c_void,
}

/// One of our buffers, as a range of a memory object. Null and zero if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawBuffer {
    /// The `cl_mem` of the whole allocation.
    pub buffer: *mut c_void,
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
    /// The `cl_command_queue`, which is in order.
    pub queue: *mut c_void,
    /// The declared buffers, in order.
    pub buffers: &'a [RawBuffer],
}

/// The handles of an OpenCL device.
pub fn device(device: &Device) -> Result<RawDevice> {
    let context = &device_of::<OpenClDevice>(device)?.context;
    let platform = ptr::with_exposed_provenance_mut(context.platform);
    Ok(RawDevice { platform, device: context.device(), context: context.handle.raw() })
}

/// Lets `enqueue` add native commands to a queue, ordered as one command that uses `buffers`.
///
/// # Safety
///
/// The caller guarantees that `enqueue`:
/// - uses of our memory only the declared ranges, as declared, and only on the lent queue;
/// - calls nothing of this device's safe API, since the queue is locked.
///
/// Waits for other queues, flushing and the buffers' lifetimes are handled.
pub unsafe fn with_queue<R>(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    enqueue: impl FnOnce(RawQueue<'_>) -> R,
) -> Result<R> {
    let device = device(queue.device())?;
    // SAFETY: the caller vouches for the commands, and the regions come from this device.
    unsafe {
        lend(queue, buffers, |native: &mut OpenClQueue, regions| {
            let _turn = crate::turns::turn();
            let raw = |region| RawBuffer {
                buffer: buffer_of(region),
                offset: region.offset,
                bytes: region.bytes,
            };
            let buffers: Vec<_> =
                regions.iter().map(|region| region.as_ref().map(raw).unwrap_or_default()).collect();
            Ok(enqueue(RawQueue { device, queue: native.handle.raw(), buffers: &buffers }))
        })
    }
}
