//! Recordings as graphs, captured from a stream of their own.

use std::any::Any;
use std::sync::{Arc, Mutex};

use hal_core::Result;
use hal_core::driver::{self, Command, lock};

use crate::calls::CAPTURE_RELAXED;
use crate::encoder::Stream;
use crate::values::Values;
use crate::{Api, Context, Handle, query};

pub(crate) struct Graph<A: Api> {
    /// Null if it has no commands. The driver takes it from one thread at a time.
    executable: Mutex<Handle>,
    values: Values<A>,
    context: Arc<Context<A>>,
}

impl<A: Api> Graph<A> {
    /// # Safety
    ///
    /// The device is current, and the stream is its own.
    pub(crate) unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let executable = lock(&self.executable);
        if !executable.exists() {
            return Ok(());
        }
        // SAFETY: the graph is live. A launch of it follows any that are still in flight.
        unsafe { self.context.calls.graph_launch(*executable, stream) }
    }
}

impl<A: Api> Drop for Graph<A> {
    fn drop(&mut self) {
        let executable = *lock(&self.executable);
        if executable.exists() {
            // SAFETY: it is ours, and core has kept it until its launches ended.
            self.context.release(|calls| unsafe { calls.executable_destroy(executable) });
        } else {
            // If it was never finished, its values may still be on their way.
            self.context.release(|_| self.values.settle());
        }
    }
}

/// A stream that is being captured, until this is dropped.
struct Capture<A: Api> {
    stream: Stream<A>,
    is_open: bool,
}

impl<A: Api> Capture<A> {
    /// Ends it, and lends the graph to `work`.
    fn end<T>(&mut self, work: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        // SAFETY: the stream is being captured, and the graph is not used after `work`.
        self.stream.context.within(|calls| unsafe {
            self.is_open = false;
            let graph = query(|out| calls.end_capture(self.stream.handle, out))?;
            let result = work(graph);
            // Failing here would lose what `work` has made.
            _ = calls.graph_destroy(graph);
            result
        })
    }
}

impl<A: Api> Drop for Capture<A> {
    fn drop(&mut self) {
        if self.is_open {
            _ = self.end(|_| Ok(()));
        }
    }
}

pub(crate) struct GraphRecorder<A: Api> {
    capture: Capture<A>,
    is_empty: bool,
    graph: Graph<A>,
}

impl<A: Api> GraphRecorder<A> {
    pub(crate) fn new(context: &Arc<Context<A>>) -> Result<Self> {
        let stream = Stream::new(context)?;
        // SAFETY: the stream is new.
        context.within(|calls| unsafe { calls.begin_capture(stream.handle, CAPTURE_RELAXED) })?;
        let (executable, values) = (Mutex::default(), Values::of_recording(context));
        let graph = Graph { executable, values, context: context.clone() };
        Ok(Self { capture: Capture { stream, is_open: true }, is_empty: true, graph })
    }
}

// SAFETY: a capture runs nothing, keeps the order, and copies each launch's arguments.
unsafe impl<A: Api> driver::Encoder for GraphRecorder<A> {
    unsafe fn encode(&mut self, command: &Command<'_>, _barrier: bool) -> Result<()> {
        self.is_empty = false;
        // SAFETY: the caller vouches for the command.
        unsafe { self.capture.stream.issue(command, &mut self.graph.values) }
    }
}

// SAFETY: a graph launches on any stream of its device, also while it is in flight.
unsafe impl<A: Api> driver::Recorder for GraphRecorder<A> {
    fn finish(self: Box<Self>) -> Result<Arc<dyn Any + Send + Sync>> {
        let Self { mut capture, is_empty, graph } = *self;
        if !is_empty {
            graph.values.settle()?;
            let calls = graph.context.calls;
            // SAFETY: the captured graph is live, and the device is current.
            let instantiate =
                |captured| query(|out| unsafe { calls.graph_instantiate(out, captured, 0) });
            *lock(&graph.executable) = capture.end(instantiate)?;
        }
        Ok(Arc::new(graph))
    }
}
