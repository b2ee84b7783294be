//! What both `raw` modules are built on.

use hal_core::driver::{self, Region, device_of};
use hal_core::{AccessMode, Buffer, Device, Queue, Result};

use crate::memory::address_of;
use crate::queue::StreamQueue;
use crate::{Api, Handle, StreamDevice};

/// The device behind a handle, or `InvalidArgument` if that is another backend's.
pub fn api_of<A: Api>(device: &Device) -> Result<&A> {
    Ok(&device_of::<StreamDevice<A>>(device)?.0.api)
}

/// Runs `work` with the device current, and gives it the queue's stream and what `raw` makes of each
/// buffer's address and size.
///
/// # Safety
///
/// As for `hal_core::driver::lend`.
pub unsafe fn lend<A: Api, B, R>(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    raw: impl Fn(u64, u64) -> B,
    work: impl FnOnce(Handle, &[B]) -> R,
) -> Result<R> {
    // SAFETY: the caller vouches for the work, and the regions come from the queue's device.
    unsafe {
        driver::lend(queue, buffers, |native: &mut StreamQueue<A>, regions| {
            let raw = |region: &Option<Region<'_>>| match region {
                Some(region) => raw(address_of::<A>(region), region.bytes),
                None => raw(0, 0),
            };
            let buffers: Vec<_> = regions.iter().map(raw).collect();
            native.stream.context.within(|_| Ok(work(native.stream.handle, &buffers)))
        })
    }
}
