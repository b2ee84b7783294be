//! Queues, each a non-blocking stream.

use std::sync::Arc;

use hal_core::Result;
use hal_core::driver::{self, Command, Fence, downcast};

use crate::Api;
use crate::encoder::Stream;
use crate::fence::StreamFence;
use crate::values::Values;

pub(crate) struct StreamQueue<A: Api> {
    /// First, so that it is waited for before the values are freed.
    pub(crate) stream: Stream<A>,
    values: Values<A>,
}

impl<A: Api> StreamQueue<A> {
    pub(crate) fn new(stream: Stream<A>) -> Self {
        Self { values: Values::of_stream(&stream.context, stream.handle), stream }
    }
}

// SAFETY: a stream runs its work in order, and the driver copies a launch's arguments at once.
unsafe impl<A: Api> driver::Encoder for StreamQueue<A> {
    unsafe fn encode(&mut self, command: &Command<'_>, _barrier: bool) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        unsafe { self.stream.issue(command, &mut self.values) }
    }
}

// SAFETY: events and waits take their place in the stream, and dropping it waits.
unsafe impl<A: Api> driver::Queue for StreamQueue<A> {
    fn signal(&mut self, timed: bool) -> Result<Arc<dyn Fence>> {
        // SAFETY: the stream is the context's.
        let fence =
            unsafe { StreamFence::record(&self.stream.context, self.stream.handle, timed) }?;
        // Windows drivers hold work back in batches until something asks after it.
        if cfg!(windows) {
            _ = fence.poll()?;
        }
        Ok(Arc::new(fence))
    }

    unsafe fn wait_for(&mut self, fence: &Arc<dyn Fence>) -> Result<()> {
        // SAFETY: a peer's fences are of our type too, and a stream waits for any device's event.
        self.stream.context.within(|calls| unsafe {
            let event = downcast::<StreamFence<A>>(&**fence).event;
            calls.stream_wait_event(self.stream.handle, event, 0)
        })
    }
}
