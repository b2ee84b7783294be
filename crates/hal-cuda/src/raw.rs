//! The native handles behind a device, to run cuBLAS, NCCL or other CUDA code on the same memory, in
//! order.
//!
//! Handles are plain pointers and integers. They stay ours: destroy none.

use std::ffi::{c_int, c_void};

use hal_core::{AccessMode, Buffer, Device, Queue, Result};
use hal_streams::{api_of, lend};

use crate::device::CudaDevice;

/// A device's handles, valid while it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawDevice {
    /// The `CUdevice`, which is also the CUDA runtime's number for it.
    pub device: c_int,
    /// The `CUcontext`, which is the device's primary one.
    pub context: *mut c_void,
}

/// One of our buffers. Both fields are zero if it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawBuffer {
    /// The `CUdeviceptr` of its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// What [`with_queue`] lends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawQueue<'a> {
    /// The device, whose context is current.
    pub device: RawDevice,
    /// The `CUstream` or `cudaStream_t`. It does not wait for the default stream.
    pub stream: *mut c_void,
    /// The declared buffers, in order.
    pub buffers: &'a [RawBuffer],
}

/// The handles of a CUDA device.
pub fn device(device: &Device) -> Result<RawDevice> {
    let api = api_of::<CudaDevice>(device)?;
    Ok(RawDevice { device: api.device, context: api.context.0 })
}

/// Lets `enqueue` add native work to a queue's stream, ordered as one command that uses `buffers`.
///
/// # Safety
///
/// The caller guarantees that `enqueue`:
/// - uses of our memory only the declared ranges, as declared, and only on the lent stream;
/// - calls nothing of this device's safe API, since the queue is locked.
///
/// The current context, waits for other queues, and the buffers' lifetimes are handled.
pub unsafe fn with_queue<R>(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    enqueue: impl FnOnce(RawQueue<'_>) -> R,
) -> Result<R> {
    let (device, raw) = (device(queue.device())?, |address, bytes| RawBuffer { address, bytes });
    // SAFETY: the caller vouches for the work.
    unsafe {
        lend::<CudaDevice, _, _>(queue, buffers, raw, |stream, buffers| {
            enqueue(RawQueue { device, stream: stream.0, buffers })
        })
    }
}
