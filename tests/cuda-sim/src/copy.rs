//! Copies and fills. Pinned memory is read and written only when the stream gets there.

use std::ptr;
use std::sync::Arc;

use hal_core::driver::Region;

use crate::context::{current, device_of};
use crate::device::Ordinal;
use crate::handles::Handle;
use crate::memory::{Allocation, find};
use crate::outcome::{INVALID_VALUE, Outcome, misuse, require};
use crate::stream::{self, Work};

/// A range of an allocation, checked when its work is issued.
pub(crate) struct Range {
    allocation: Arc<Allocation>,
    offset: usize,
}

impl Range {
    fn of_device(device: Ordinal, address: u64, bytes: usize) -> Outcome<Self> {
        let outside = || {
            misuse(
                INVALID_VALUE,
                format_args!("{bytes} bytes at {address:#x} lie in no allocation"),
            )
        };
        let inside =
            |(allocation, offset): &(Arc<Allocation>, usize)| bytes <= allocation.bytes - offset;
        let (allocation, offset) = find(address).filter(inside).ok_or_else(outside)?;
        require(allocation.device == device, "the memory belongs to another context")?;
        Ok(Self { allocation, offset })
    }

    pub(crate) fn new(address: u64, bytes: usize) -> Outcome<Self> {
        Self::of_device(current()?, address, bytes)
    }

    /// So many bytes of it as the simulator knows them, at the moment when its work runs.
    pub(crate) fn region(&self, bytes: u64) -> Outcome<Region<'_>> {
        self.allocation.check_exists()?;
        Ok(Region { memory: &self.allocation.memory, offset: self.offset as u64, bytes })
    }

    /// Its first byte, at the moment when its work runs.
    pub(crate) fn start(&self) -> Outcome<*mut u8> {
        self.allocation.check_exists().map(|()| self.allocation.at(self.offset))
    }
}

pub(crate) fn copy(to: Range, from: Range, bytes: usize) -> Outcome<Work> {
    let overlap =
        Arc::ptr_eq(&to.allocation, &from.allocation) && to.offset.abs_diff(from.offset) < bytes;
    require(!overlap, "the ranges overlap")?;
    Ok(Arc::new(move |_| {
        // SAFETY: both ranges exist, are that long, and are apart.
        unsafe { ptr::copy_nonoverlapping(from.start()?, to.start()?, bytes) };
        Ok(())
    }))
}

pub(crate) fn fill<T: Copy + Send + Sync + 'static>(
    address: u64,
    value: T,
    count: usize,
) -> Outcome<Work> {
    require(address.is_multiple_of(size_of::<T>() as u64), "the address is not aligned")?;
    let target = Range::new(address, count.saturating_mul(size_of::<T>()))?;
    Ok(Arc::new(move |_| {
        // SAFETY: the range exists, and is aligned and that long.
        unsafe { std::slice::from_raw_parts_mut(target.start()?.cast(), count) }.fill(value);
        Ok(())
    }))
}

exports!(
    /// Memory that is not pinned would make it wait, so that is a misuse. From host to host it always waits.
    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle) {
        let stream = stream::get(stream)?;
        let to = Range::new(to, bytes)?;
        let from = Range::new(from, bytes)?;
        let is_within_host = !to.allocation.is_on_device() && !from.allocation.is_on_device();
        stream.issue(copy(to, from, bytes)?)?;
        if is_within_host && !stream.is_captured() { stream.synchronize() } else { Ok(()) }
    }

    /// It takes any address that the device can reach, and never waits.
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) {
        stream::get(stream)?.issue(copy(Range::new(to, bytes)?, Range::new(from, bytes)?, bytes)?)
    }

    fn cuMemcpyPeerAsync(
        to: u64,
        ours: Handle,
        from: u64,
        theirs: Handle,
        bytes: usize,
        stream: Handle,
    ) {
        let to = Range::of_device(device_of(ours)?, to, bytes)?;
        let from = Range::of_device(device_of(theirs)?, from, bytes)?;
        require(
            to.allocation.is_on_device() && from.allocation.is_on_device(),
            "it is not device memory",
        )?;
        stream::get(stream)?.issue(copy(to, from, bytes)?)
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) {
        let to = Range::new(to, bytes)?;
        let data = std::slice::from_raw_parts(from, bytes).to_vec();
        stream::get(stream)?
            .issue(Arc::new(move |_| to.start().map(|to| to.copy_from(data.as_ptr(), bytes))))
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle) {
        let from = Range::new(from, bytes)?;
        stream::get(stream)?.synchronize()?;
        from.start().map(|from| to.copy_from(from, bytes))
    }

    fn cuMemsetD8Async(address: u64, byte: u8, count: usize, stream: Handle) {
        stream::get(stream)?.issue(fill(address, byte, count)?)
    }

    fn cuMemsetD32Async(address: u64, word: u32, count: usize, stream: Handle) {
        stream::get(stream)?.issue(fill(address, word, count)?)
    }
);
