//! Queues, each with a thread that runs its commands in order, and their fences.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use hal_core::driver::{self, Command, Region, StagingRange, Tape, downcast, lock};
use hal_core::{BackendError, ErrorKind, EventState, Result};

use crate::machine::Machine;
use crate::memory::SimMemory;
use crate::run;

/// What a queue shares with its fences. Those are numbered from 1.
struct Line {
    machine: Arc<Machine>,
    /// The last fence whose launches are cancelled.
    cancelled: AtomicU64,
    /// Held to end a fence or to cancel it, so that only one of those happens.
    deciding: Mutex<()>,
}

struct SimFence {
    line: Arc<Line>,
    number: u64,
    ending: OnceLock<(EventState, Instant)>,
}

enum Work {
    /// Commands before the fence with this number.
    Run(Tape, u64),
    Signal(Arc<SimFence>),
    Wait(Arc<dyn driver::Fence>),
}

pub(crate) struct SimQueue {
    line: Arc<Line>,
    open: Tape,
    next_fence: u64,
    worker: Option<(mpsc::Sender<Work>, JoinHandle<()>)>,
}

impl SimQueue {
    pub(crate) fn new(machine: Arc<Machine>) -> Result<Self> {
        let line =
            Arc::new(Line { machine, cancelled: AtomicU64::new(0), deciding: Mutex::new(()) });
        let (sender, receiver) = mpsc::channel();
        let shared = line.clone();
        let serve = move || receiver.into_iter().for_each(|work| shared.perform(work));
        let thread =
            thread::Builder::new().name("hal-sim".into()).spawn(serve).map_err(|error| {
                BackendError::new(ErrorKind::OutOfMemory, format!("cannot start a thread: {error}"))
            })?;
        Ok(Self { line, open: Tape::default(), next_fence: 1, worker: Some((sender, thread)) })
    }

    /// Starts the commands so far, and then `next`.
    fn send(&mut self, next: Work) -> Result<()> {
        let commands = Work::Run(mem::take(&mut self.open), self.next_fence);
        let sent = self.worker.as_ref().and_then(|(sender, _)| {
            [commands, next].into_iter().try_for_each(|work| sender.send(work)).ok()
        });
        sent.ok_or_else(|| BackendError::new(ErrorKind::DeviceLost, "the queue's thread has ended"))
    }
}

impl Line {
    fn perform(&self, work: Work) {
        match work {
            Work::Run(commands, fence) => {
                let play = || commands.play(|command, _| self.execute(command, fence));
                match catch_unwind(AssertUnwindSafe(play)) {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => self.machine.lose(error.to_string(), Vec::new()),
                    Err(_) => {
                        let message = "the simulator crashed; report this kernel as a bug";
                        self.machine.lose(message.into(), Vec::new())
                    }
                }
            }
            Work::Signal(fence) => {
                let _deciding = lock(&self.deciding);
                let is_cancelled = self.cancelled.load(Relaxed) >= fence.number;
                let state = if is_cancelled { EventState::Cancelled } else { EventState::Complete };
                fence.ending.get_or_init(|| (state, Instant::now()));
            }
            // If it failed, the device is lost, and that is known here too.
            Work::Wait(fence) => _ = fence.wait(),
        }
    }

    /// Cancelling stops only launches: core counts on a transfer once it has issued it.
    fn execute(&self, command: &Command<'_>, fence: u64) -> Result<()> {
        let host =
            |range: &StagingRange<'_>| range.staging.pointer().as_ptr().wrapping_add(range.offset);
        // SAFETY: core has checked each range, and keeps all other use of it apart. The objects
        // come from this device.
        unsafe {
            let memory = |region: &Region<'_>| ptr::from_ref(region.memory_as::<SimMemory>());
            match command {
                Command::Launch(launch) => {
                    let must_stop = || {
                        self.cancelled.load(Relaxed) >= fence || self.machine.lost.get().is_some()
                    };
                    run::launch(&self.machine, downcast(&**launch.kernel), launch, &must_stop)?
                }
                Command::Copy(from, to) => {
                    (*memory(to)).copy_in(to.offset, (*memory(from)).at(from.offset), to.bytes)
                }
                Command::Upload(from, to) => (*memory(to)).copy_in(to.offset, host(from), to.bytes),
                Command::Download(from, to) => {
                    let source = (*memory(from)).at(from.offset);
                    ptr::copy_nonoverlapping(source, host(to), from.bytes as usize)
                }
                Command::Fill(to, word) => {
                    let memory = &*memory(to);
                    let (start, count) = (memory.at(to.offset).cast(), to.bytes as usize / 4);
                    std::slice::from_raw_parts_mut::<u32>(start, count).fill(*word);
                    memory.allocation.mark_written(to.offset..to.offset + to.bytes)
                }
                _ => crate::image::execute(command)?,
            }
        }
        Ok(())
    }
}

// SAFETY: commands run one after another, from a tape that owns what they borrowed.
unsafe impl driver::Encoder for SimQueue {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        unsafe { self.open.encode(command, barrier) }
    }
}

// SAFETY: the thread takes fences and waits in order with the commands, and `drop` joins it.
unsafe impl driver::Queue for SimQueue {
    fn signal(&mut self, _timed: bool) -> Result<Arc<dyn driver::Fence>> {
        let (line, number) = (self.line.clone(), self.next_fence);
        let fence = Arc::new(SimFence { line, number, ending: OnceLock::new() });
        self.send(Work::Signal(fence.clone()))?;
        self.next_fence += 1;
        Ok(fence)
    }

    unsafe fn wait_for(&mut self, fence: &Arc<dyn driver::Fence>) -> Result<()> {
        self.send(Work::Wait(fence.clone()))
    }
}

impl Drop for SimQueue {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

impl SimFence {
    fn unless_lost(&self, state: EventState) -> Result<EventState> {
        self.line.machine.lost.get().map_or(Ok(state), |cause| Err(cause.clone()))
    }
}

// SAFETY: the queue's thread ends it, after all that came before.
unsafe impl driver::Fence for SimFence {
    fn poll(&self) -> Result<EventState> {
        self.ending.get().map_or(Ok(EventState::Pending), |&(state, _)| self.unless_lost(state))
    }

    fn wait(&self) -> Result<()> {
        self.unless_lost(self.ending.wait().0).map(drop)
    }

    unsafe fn duration_since(&self, earlier: &dyn driver::Fence) -> Result<Duration> {
        // SAFETY: both fences come from one of our queues.
        let earlier = unsafe { downcast::<Self>(earlier) };
        Ok(self.ending.wait().1.saturating_duration_since(earlier.ending.wait().1))
    }

    fn cancel(&self) -> Result<()> {
        let _deciding = lock(&self.line.deciding);
        if self.ending.get().is_some() {
            return Err(BackendError::new(ErrorKind::Busy, "the work has already ended"));
        }
        self.line.cancelled.fetch_max(self.number, Relaxed);
        Ok(())
    }
}
