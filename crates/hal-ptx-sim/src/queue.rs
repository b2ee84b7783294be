//! Queues, each with a thread that runs its commands in order, and their fences.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{mem, ptr, slice};

use hal_core::driver::{self, Command, StagingRange, Tape, downcast, lock};
use hal_core::{BackendError, ErrorKind, EventState, Result};

use crate::machine::Machine;
use crate::memory::SimMemory;
use crate::{image, run};

/// What a queue shares with its thread and its fences.
struct Shared {
    machine: Arc<Machine>,
    /// The launches before every fence up to this number are cancelled. Fences count from 1.
    cancelled_through: AtomicU64,
    /// This is held to signal a fence or to cancel it, so that only one of the two happens.
    signal_or_cancel: Mutex<()>,
}

struct SimFence {
    shared: Arc<Shared>,
    number: u64,
    outcome: OnceLock<Outcome>,
}

/// How and when the work before a fence ended.
struct Outcome {
    state: EventState,
    time: Instant,
}

/// What a queue sends to its thread.
enum Work {
    Run {
        commands: Tape,
        /// The number of the next fence, whose cancelling stops these commands.
        fence: u64,
    },
    Signal(Arc<SimFence>),
    Wait(Arc<dyn driver::Fence>),
}

struct Worker {
    sender: mpsc::Sender<Work>,
    thread: JoinHandle<()>,
}

pub(crate) struct SimQueue {
    shared: Arc<Shared>,
    /// The commands that have not been sent yet.
    pending: Tape,
    next_fence: u64,
    /// This is `None` only while the queue is dropped.
    worker: Option<Worker>,
}

impl SimQueue {
    pub(crate) fn new(machine: Arc<Machine>) -> Result<Self> {
        let shared = Arc::new(Shared {
            machine,
            cancelled_through: AtomicU64::new(0),
            signal_or_cancel: Mutex::new(()),
        });
        let (sender, receiver) = mpsc::channel();
        let of_worker = shared.clone();
        let serve = move || {
            for work in receiver {
                of_worker.perform(work);
            }
        };
        let thread =
            thread::Builder::new().name("hal-sim".into()).spawn(serve).map_err(|error| {
                BackendError::new(ErrorKind::OutOfMemory, format!("cannot start a thread: {error}"))
            })?;
        let worker = Some(Worker { sender, thread });
        Ok(Self { shared, pending: Tape::default(), next_fence: 1, worker })
    }

    /// Sends the pending commands to the thread, and then `next`.
    fn flush_then(&mut self, next: Work) -> Result<()> {
        let run = Work::Run { commands: mem::take(&mut self.pending), fence: self.next_fence };
        if let Some(worker) = &self.worker
            && worker.sender.send(run).is_ok()
            && worker.sender.send(next).is_ok()
        {
            return Ok(());
        }
        Err(BackendError::new(ErrorKind::DeviceLost, "the queue's thread has ended"))
    }
}

impl Shared {
    fn is_cancelled(&self, fence: u64) -> bool {
        self.cancelled_through.load(Relaxed) >= fence
    }

    fn perform(&self, work: Work) {
        match work {
            Work::Run { commands, fence } => {
                let play = || commands.play(|command, _| self.execute(command, fence));
                // The thread must survive a panic, or whoever waits for a fence would hang.
                let message = match catch_unwind(AssertUnwindSafe(play)) {
                    Ok(Ok(())) => return,
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => "the simulator crashed; report this kernel as a bug".into(),
                };
                self.machine.lose(message, Vec::new());
            }
            Work::Signal(fence) => {
                let _guard = lock(&self.signal_or_cancel);
                let is_cancelled = self.is_cancelled(fence.number);
                let state = if is_cancelled { EventState::Cancelled } else { EventState::Complete };
                fence.outcome.get_or_init(|| Outcome { state, time: Instant::now() });
            }
            // A wait fails only if the device is lost, and this queue sees that for itself.
            Work::Wait(fence) => _ = fence.wait(),
        }
    }

    /// Cancelling stops only launches, because core counts on a transfer once it has issued it.
    fn execute(&self, command: &Command<'_>, fence: u64) -> Result<()> {
        let Command::Launch(launch) = command else {
            // SAFETY: core has checked the command, and keeps all other use of its ranges apart.
            return unsafe { transfer(command) };
        };
        let must_stop = || self.is_cancelled(fence) || self.machine.lost.get().is_some();
        // SAFETY: core gives a device only its own kernels.
        let kernel = unsafe { downcast(&**launch.kernel) };
        run::launch(&self.machine, kernel, launch, &must_stop)
    }
}

/// Runs a command that is not a launch.
///
/// # Safety
///
/// The command is as `driver::Encoder::encode` requires, and nothing else is using what it writes.
unsafe fn transfer(command: &Command<'_>) -> Result<()> {
    let staged =
        |range: &StagingRange<'_>| range.staging.pointer().as_ptr().wrapping_add(range.offset);
    match command {
        // SAFETY: both regions are in this device's memory, and they do not overlap.
        Command::Copy(from, to) => unsafe {
            let source = from.memory_as::<SimMemory>().at(from.offset);
            to.memory_as::<SimMemory>().copy_in(to.offset, source, to.bytes);
        },
        // SAFETY: the region is in this device's memory, and the staging range is as long.
        Command::Upload(from, to) => unsafe {
            to.memory_as::<SimMemory>().copy_in(to.offset, staged(from), to.bytes);
        },
        // SAFETY: as for an upload.
        Command::Download(from, to) => unsafe {
            let source = from.memory_as::<SimMemory>().at(from.offset);
            ptr::copy_nonoverlapping(source, staged(to), from.bytes as usize);
        },
        // SAFETY: the region is in this device's memory, and is made of whole, aligned words.
        Command::Fill(to, word) => unsafe {
            let memory = to.memory_as::<SimMemory>();
            let start = memory.at(to.offset).cast::<u32>();
            slice::from_raw_parts_mut(start, to.bytes as usize / 4).fill(*word);
            memory.allocation.mark_written(to.offset..to.offset + to.bytes);
        },
        // SAFETY: the caller's guarantee is the one that this needs.
        _ => unsafe { image::execute(command)? },
    }
    Ok(())
}

// SAFETY: commands run one after another, from a tape that owns what they borrowed.
unsafe impl driver::Encoder for SimQueue {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        unsafe { self.pending.encode(command, barrier) }
    }
}

// SAFETY: the thread takes fences and waits in order with the commands, and `drop` joins it.
unsafe impl driver::Queue for SimQueue {
    fn signal(&mut self, _timed: bool) -> Result<Arc<dyn driver::Fence>> {
        let fence = Arc::new(SimFence {
            shared: self.shared.clone(),
            number: self.next_fence,
            outcome: OnceLock::new(),
        });
        self.flush_then(Work::Signal(fence.clone()))?;
        self.next_fence += 1;
        Ok(fence)
    }

    unsafe fn wait_for(&mut self, fence: &Arc<dyn driver::Fence>) -> Result<()> {
        self.flush_then(Work::Wait(fence.clone()))
    }
}

impl Drop for SimQueue {
    fn drop(&mut self) {
        if let Some(Worker { sender, thread }) = self.worker.take() {
            // The thread ends when it has emptied the closed channel.
            drop(sender);
            _ = thread.join();
        }
    }
}

impl SimFence {
    fn unless_lost(&self, state: EventState) -> Result<EventState> {
        match self.shared.machine.lost.get() {
            Some(cause) => Err(cause.clone()),
            None => Ok(state),
        }
    }
}

// SAFETY: the queue's thread signals it only after all that came before.
unsafe impl driver::Fence for SimFence {
    fn poll(&self) -> Result<EventState> {
        match self.outcome.get() {
            Some(outcome) => self.unless_lost(outcome.state),
            None => Ok(EventState::Pending),
        }
    }

    fn wait(&self) -> Result<()> {
        self.unless_lost(self.outcome.wait().state).map(drop)
    }

    unsafe fn duration_since(&self, earlier: &dyn driver::Fence) -> Result<Duration> {
        // SAFETY: both fences come from one of our queues.
        let earlier = unsafe { downcast::<Self>(earlier) };
        Ok(self.outcome.wait().time.saturating_duration_since(earlier.outcome.wait().time))
    }

    fn cancel(&self) -> Result<()> {
        let _guard = lock(&self.shared.signal_or_cancel);
        if self.outcome.get().is_some() {
            return Err(BackendError::new(ErrorKind::Busy, "the work has already ended"));
        }
        self.shared.cancelled_through.fetch_max(self.number, Relaxed);
        Ok(())
    }
}
