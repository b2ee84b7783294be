//! The native handles behind a device, to run rocBLAS, RCCL or other HIP code on the same memory, in
//! order.
//!
//! Handles are plain pointers and integers. They stay ours: destroy none.

use std::ffi::{c_int, c_void};

use hal_core::{AccessMode, Buffer, Device, Queue, Result};
use hal_streams::{api_of, lend};

use crate::device::HipDevice;

/// A device's handles, valid while it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawDevice {
    /// The runtime's number for it.
    pub device: c_int,
}

/// One of our buffers. Both fields are zero if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawBuffer {
    /// The device pointer to its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// What [`with_queue`] lends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawQueue<'a> {
    /// The device, which is current.
    pub device: RawDevice,
    /// The `hipStream_t`. It does not wait for the default stream.
    pub stream: *mut c_void,
    /// The declared buffers, in order.
    pub buffers: &'a [RawBuffer],
}

/// The handles of a HIP device.
pub fn device(device: &Device) -> Result<RawDevice> {
    let api = api_of::<HipDevice>(device)?;
    Ok(RawDevice { device: api.ordinal })
}

/// Lets `enqueue` add native work to a queue's stream, ordered as one command that uses `buffers`.
///
/// # Safety
///
/// The caller guarantees that `enqueue`:
/// - uses of our memory only the declared ranges, as declared, and only on the lent stream;
/// - calls nothing of this device's safe API, since the queue is locked.
///
/// The current device, waits for other queues, and the buffers' lifetimes are handled.
pub unsafe fn with_queue<R>(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    enqueue: impl FnOnce(RawQueue<'_>) -> R,
) -> Result<R> {
    let (device, raw) = (device(queue.device())?, |address, bytes| RawBuffer { address, bytes });
    // SAFETY: the caller vouches for the work.
    unsafe {
        lend::<HipDevice, _, _>(queue, buffers, raw, |stream, buffers| {
            enqueue(RawQueue { device, stream: stream.0, buffers })
        })
    }
}
