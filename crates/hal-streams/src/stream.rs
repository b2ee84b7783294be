//! The stream of a queue.

use std::cell::OnceCell;
use std::ptr;
use std::sync::Arc;

use hal_core::Result;
use hal_core::driver::lock;

use crate::encoder::Sink;
use crate::fence::StreamFence;
use crate::memory::{Location, OnDevice};
use crate::{Api, Context, Handle, MemoryKind, NativeLaunch, TexelCopy};

/// The size of the pieces in which a copy from host to host passes through the device.
const BOUNCE_BYTES: usize = 4 << 20;

pub(crate) struct Stream<A: Api> {
    pub(crate) handle: Handle,
    pub(crate) context: Arc<Context<A>>,
    bounce_buffer: OnceCell<OnDevice<A>>,
}

impl<A: Api> Stream<A> {
    pub(crate) fn new(context: &Arc<Context<A>>) -> Result<Self> {
        Ok(Self::on(context, context.create_stream()?))
    }

    pub(crate) fn on(context: &Arc<Context<A>>, handle: Handle) -> Self {
        lock(&context.queue_streams).push(handle);
        Self { handle, context: context.clone(), bounce_buffer: OnceCell::new() }
    }

    /// Makes later work see what the host has written to memory that the device caches.
    ///
    /// A kernel starts by dropping only those cache lines that the device itself may have made stale. The
    /// barrier behind an event covers the whole system.
    #[cold]
    pub(crate) fn acquire_host_writes(&self) -> Result<()> {
        // SAFETY: the stream is the context's.
        unsafe { StreamFence::record(&self.context, self.handle, false) }.map(drop)
    }

    fn bounce_address(&self) -> Result<u64> {
        if let Some(buffer) = self.bounce_buffer.get() {
            return Ok(buffer.address);
        }
        let buffer = OnDevice::new(&self.context, BOUNCE_BYTES)?;
        Ok(self.bounce_buffer.get_or_init(|| buffer).address)
    }
}

impl<A: Api> Sink<A> for Stream<A> {
    #[inline(always)]
    fn context(&self) -> &Context<A> {
        &self.context
    }

    #[inline(always)]
    unsafe fn launch(&self, launch: &NativeLaunch) -> Result<()> {
        if let Some(cluster) = launch.cluster {
            // SAFETY: the caller vouches for the launch.
            return unsafe { self.context.api.launch_clusters(launch, cluster, self.handle) };
        }
        let [x, y, z] = launch.groups;
        let [width, height, depth] = launch.block;
        // SAFETY: the caller vouches for the launch.
        unsafe {
            self.context.calls.launch(
                launch.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                launch.shared_bytes,
                self.handle,
                launch.arguments,
                ptr::null_mut(),
            )
        }
    }

    unsafe fn copy(&self, to: Location, from: Location, bytes: usize) -> Result<()> {
        let api = &self.context.api;
        // Managed memory may be on the host at that moment.
        let is_within_host = to.kind != MemoryKind::Device && from.kind != MemoryKind::Device;
        if !(is_within_host && A::BLOCKS_ON_HOST_COPIES) {
            // SAFETY: the caller vouches for both ranges.
            return unsafe { api.copy(to.address, from.address, bytes, self.handle) };
        }
        let bounce = self.bounce_address()?;
        for offset in (0..bytes).step_by(BOUNCE_BYTES) {
            let piece = BOUNCE_BYTES.min(bytes - offset);
            // SAFETY: the piece lies in both ranges and fits the buffer, which only this stream uses.
            unsafe {
                api.copy(bounce, from.address + offset as u64, piece, self.handle)?;
                api.copy(to.address + offset as u64, bounce, piece, self.handle)?;
            }
        }
        Ok(())
    }

    unsafe fn fill(&self, address: u64, word: u32, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.context.calls.fill(address, word, count, self.handle) }
    }

    unsafe fn copy_texels(&self, copy: &TexelCopy) -> Result<()> {
        // SAFETY: the caller vouches for both sides.
        unsafe { self.context.api.copy_texels(copy, self.handle) }
    }
}

impl<A: Api> Drop for Stream<A> {
    fn drop(&mut self) {
        lock(&self.context.queue_streams).retain(|&stream| stream != self.handle);
        // SAFETY: the stream is ours.
        unsafe { self.context.destroy_stream(self.handle) }
    }
}
