//! Streams. Nothing on one runs until something waits for it, so a missing wait gives a wrong result.

use std::collections::VecDeque;
use std::ffi::c_uint;
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};

use hal_core::driver::{self, Command, lock};

use crate::context::current;
use crate::device::{MODELS, machine};
use crate::handles::Handle;
use crate::outcome::{
    CAPTURE_UNSUPPORTED, ILLEGAL_ADDRESS, LAUNCH_FAILED, MISALIGNED_ADDRESS, NOT_READY, Outcome,
    check_sticky, give, make_sticky, misuse, require,
};
use crate::table::Table;

pub(crate) type Work = Arc<dyn Fn(&Stream) -> Outcome + Send + Sync>;

pub(crate) static STREAMS: Table<Stream> = Table::new("stream");

#[derive(Default)]
struct State {
    waiting: VecDeque<Work>,
    issued: u64,
    ended: u64,
    is_running: bool,
    captured: Option<Vec<Work>>,
}

#[derive(Default)]
pub(crate) struct Stream {
    state: Mutex<State>,
    changed: Condvar,
    /// The simulator's queue, once it has needed one.
    queue: Mutex<Option<Box<dyn driver::Queue>>>,
}

/// The three lowest handles are the default stream, which here is ordered with no other.
pub(crate) fn get(handle: Handle) -> Outcome<Arc<Stream>> {
    static DEFAULTS: LazyLock<[Arc<Stream>; MODELS.len()]> = LazyLock::new(Default::default);
    if handle <= 2 { Ok(DEFAULTS[current()?].clone()) } else { STREAMS.get(handle) }
}

/// The streams of the current context, the default one included.
fn all() -> Outcome<Vec<Arc<Stream>>> {
    Ok(STREAMS.of_device(current()?).into_iter().chain([get(0)?]).collect())
}

/// A real free also waits for the device. Here the wait follows the free, so that a free that comes too
/// early is still noticed.
pub(crate) fn wait_for_device() -> Outcome {
    all()?.iter().try_for_each(|stream| {
        let issued = lock(&stream.state).issued;
        stream.run_to(issued)
    })
}

impl State {
    fn check_not_captured(&self) -> Outcome {
        let refusal = |_| Err(misuse(CAPTURE_UNSUPPORTED, "the stream is being captured"));
        self.captured.as_ref().map_or(Ok(()), refusal)
    }

    fn append(&mut self, work: Work) -> u64 {
        self.waiting.push_back(work);
        self.issued += 1;
        self.issued
    }
}

impl Stream {
    /// Adds work to the stream, or to its capture.
    pub(crate) fn issue(&self, work: Work) -> Outcome {
        let mut state = lock(&self.state);
        match &mut state.captured {
            Some(captured) => captured.push(work),
            None => _ = state.append(work),
        }
        Ok(())
    }

    /// Adds work that a graph cannot hold here, and returns its position.
    pub(crate) fn issue_directly(
        &self,
        work: impl Fn(&Self) -> Outcome + Send + Sync + 'static,
    ) -> Outcome<u64> {
        let mut state = lock(&self.state);
        state.check_not_captured()?;
        Ok(state.append(Arc::new(work)))
    }

    /// Runs a command on the simulator, to its end.
    ///
    /// # Safety
    ///
    /// As for `Encoder::encode`.
    pub(crate) unsafe fn simulate(&self, command: &Command<'_>) -> Outcome {
        let machine = machine()?;
        let run = || {
            let mut own = lock(&self.queue);
            let queue = own.take().map_or_else(|| machine.create_queue(Default::default()), Ok)?;
            let queue = own.insert(queue);
            // SAFETY: the caller vouches for the command.
            unsafe { queue.encode(command, true) }?;
            queue.signal(false)?.wait()
        };
        run().map_err(|fault| {
            let text = fault.to_string();
            eprintln!("stand-in: {text}");
            let causes = [("misaligned", MISALIGNED_ADDRESS), ("out-of-bounds", ILLEGAL_ADDRESS)];
            causes
                .iter()
                .find(|(rule, _)| text.contains(rule))
                .map_or(LAUNCH_FAILED, |it| it.1)
                .into()
        })
    }

    pub(crate) fn has_passed(&self, position: u64) -> bool {
        lock(&self.state).ended >= position
    }

    /// Runs its work on this thread, up to `position` and no further.
    pub(crate) fn run_to(&self, position: u64) -> Outcome {
        let mut state = lock(&self.state);
        while state.ended < position {
            if state.is_running {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let Some(work) = state.waiting.pop_front() else { break };
            state.is_running = true;
            drop(state);
            check_sticky().and_then(|()| work(self)).unwrap_or_else(make_sticky);
            drop(work);
            state = lock(&self.state);
            state.is_running = false;
            state.ended += 1;
            self.changed.notify_all();
        }
        check_sticky()
    }

    pub(crate) fn synchronize(&self) -> Outcome {
        self.run_to(self.issue_directly(|_| Ok(()))?)
    }

    pub(crate) fn is_running(&self) -> bool {
        lock(&self.state).is_running
    }

    pub(crate) fn is_captured(&self) -> bool {
        lock(&self.state).captured.is_some()
    }

    pub(crate) fn begin_capture(&self) -> Outcome {
        let mut state = lock(&self.state);
        state.check_not_captured()?;
        state.captured = Some(Vec::new());
        Ok(())
    }

    pub(crate) fn end_capture(&self) -> Option<Vec<Work>> {
        lock(&self.state).captured.take()
    }
}

exports!(
    fn cuStreamCreate(out: *mut Handle, flags: c_uint) {
        require(flags == 1, "the stream would block on the default one")?;
        give(out, STREAMS.add(Stream::default())?)
    }

    /// It starts nothing.
    fn cuStreamQuery(stream: Handle) {
        let stream = get(stream)?;
        let state = lock(&stream.state);
        state.check_not_captured()?;
        if state.ended == state.issued { Ok(()) } else { Err(NOT_READY.into()) }
    }

    fn cuStreamSynchronize(stream: Handle) {
        get(stream)?.synchronize()
    }

    fn cuCtxSynchronize() {
        if all()?.iter().any(|stream| stream.is_captured()) {
            return Err(misuse(CAPTURE_UNSUPPORTED, "a stream of the context is being captured"));
        }
        wait_for_device()
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        STREAMS.remove(stream)?.synchronize()
    }
);
