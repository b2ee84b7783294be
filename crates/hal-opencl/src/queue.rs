//! In-order command queues.

use std::ptr::{self, null, null_mut};
use std::sync::Arc;

use hal_core::Result;
use hal_core::driver::{self, Command, StagingRange, downcast};
use opencl3::command_queue::{enqueue_marker_with_wait_list, finish, flush};
use opencl3::types::CL_FALSE;

use crate::context::Context;
use crate::convert::Checked;
use crate::fence::OpenClFence;
use crate::handle::Handle;
use crate::launch::launch;
use crate::memory::buffer_of;
use crate::turns::turn;

pub(crate) struct OpenClQueue {
    pub(crate) handle: Handle,
    /// How many queues the device made before it.
    pub(crate) number: usize,
    pub(crate) context: Arc<Context>,
}

// SAFETY: the queue is in order, so every command has a barrier. The driver copies values.
unsafe impl driver::Encoder for OpenClQueue {
    unsafe fn encode(&mut self, command: &Command<'_>, _barrier: bool) -> Result<()> {
        let _turn = turn();
        let api = self.context.api;
        let queue = self.handle.raw();
        // SAFETY: core has checked the command, its objects come from this device, and it keeps
        // staging memory until the transfer has ended.
        unsafe {
            let host = |range: &StagingRange<'_>| {
                range.staging.pointer().as_ptr().add(range.offset).cast()
            };
            match command {
                Command::Launch(kernel) => launch(&self.context, queue, self.number, kernel),
                Command::Copy(from, to) => {
                    let source = from.offset as usize;
                    let target = to.offset as usize;
                    let bytes = to.bytes as usize;
                    api.clEnqueueCopyBuffer(
                        queue,
                        buffer_of(from),
                        buffer_of(to),
                        source,
                        target,
                        bytes,
                        0,
                        null(),
                        null_mut(),
                    )
                    .checked("clEnqueueCopyBuffer")
                }
                Command::Fill(to, word) => {
                    let pattern = ptr::from_ref(word).cast();
                    let offset = to.offset as usize;
                    let bytes = to.bytes as usize;
                    api.clEnqueueFillBuffer(
                        queue,
                        buffer_of(to),
                        pattern,
                        4,
                        offset,
                        bytes,
                        0,
                        null(),
                        null_mut(),
                    )
                    .checked("clEnqueueFillBuffer")
                }
                Command::Upload(from, to) => {
                    let offset = to.offset as usize;
                    let bytes = to.bytes as usize;
                    api.clEnqueueWriteBuffer(
                        queue,
                        buffer_of(to),
                        CL_FALSE,
                        offset,
                        bytes,
                        host(from),
                        0,
                        null(),
                        null_mut(),
                    )
                    .checked("clEnqueueWriteBuffer")
                }
                Command::Download(from, to) => {
                    let offset = from.offset as usize;
                    let bytes = from.bytes as usize;
                    api.clEnqueueReadBuffer(
                        queue,
                        buffer_of(from),
                        CL_FALSE,
                        offset,
                        bytes,
                        host(to),
                        0,
                        null(),
                        null_mut(),
                    )
                    .checked("clEnqueueReadBuffer")
                }
                _ => crate::image::encode(queue, command),
            }
        }
    }
}

// SAFETY: a marker follows all before it, a barrier holds back all after it, and `drop` drains.
unsafe impl driver::Queue for OpenClQueue {
    fn signal(&mut self, _timed: bool) -> Result<Arc<dyn driver::Fence>> {
        let _turn = turn();
        // SAFETY: the wait list is empty, and the new reference is ours.
        let fence = unsafe {
            let marker = enqueue_marker_with_wait_list(self.handle.raw(), 0, null());
            OpenClFence::new(marker.checked("clEnqueueMarkerWithWaitList")?)
        };
        flush(self.handle.raw()).checked("clFlush")?;
        Ok(Arc::new(fence))
    }

    unsafe fn wait_for(&mut self, fence: &Arc<dyn driver::Fence>) -> Result<()> {
        let _turn = turn();
        // SAFETY: the fence comes from this device, and its queue was flushed when it was made.
        let event = unsafe { downcast::<OpenClFence>(&**fence) }.0.raw();
        let status =
            self.context.api.clEnqueueBarrierWithWaitList(self.handle.raw(), 1, &event, null_mut());
        status.checked("clEnqueueBarrierWithWaitList")
    }
}

impl Drop for OpenClQueue {
    fn drop(&mut self) {
        let _turn = turn();
        // If this fails, the context has ended and its work with it.
        let _ = finish(self.handle.raw());
        crate::exit::forget_started_launches();
    }
}
