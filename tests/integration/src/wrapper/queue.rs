//! Queues that put work off, and the sabotage of single commands.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, thread};

use hal_core::driver::{
    Argument, Command, Encoder, Fence, ImageBox, Memory, Queue, Recorder, Region, Rows, Tape,
    downcast, lock,
};
use hal_core::{EventState, Result};

use super::Behaviour;
use super::Sabotage::*;
use super::memory::unwrapped;

/// One command, and whether a barrier comes before it.
type Step = (Arc<Tape>, bool);

fn step(command: &Command<'_>, barrier: bool) -> Result<Step> {
    let mut tape = Tape::default();
    // SAFETY: a tape runs nothing.
    unsafe { tape.encode(command, barrier) }.map(|()| (Arc::new(tape), barrier))
}

/// The one real queue, which runs batches strictly one after another.
pub(super) struct Runner {
    real: Mutex<Box<dyn Queue>>,
    pub(super) behaviour: Behaviour,
    first_value: OnceLock<Vec<u8>>,
    pub(super) last_input: Mutex<Option<Arc<dyn Memory>>>,
}

impl Runner {
    pub(super) fn new(real: Box<dyn Queue>, behaviour: Behaviour) -> Self {
        Self {
            real: Mutex::new(real),
            behaviour,
            first_value: OnceLock::new(),
            last_input: Mutex::default(),
        }
    }

    pub(super) fn dirty(&self, memory: &Arc<dyn Memory>) -> Result<()> {
        let mut real = lock(&self.real);
        let bytes = memory.info().desc().bytes().min(1 << 20);
        // SAFETY: the range is whole words of new memory, which outlives the wait.
        unsafe {
            real.encode(&Command::Fill(Region { memory, offset: 0, bytes }, 0xdead_beef), true)
        }?;
        real.signal(false)?.wait()
    }

    fn run(&self, steps: &[Step]) -> Result<()> {
        let mut real = lock(&self.real);
        for unordered in steps.chunk_by(|_, (_, barrier)| !barrier) {
            unordered.iter().rev().try_for_each(|(tape, _)| {
                tape.play(|command, _| self.forward(&mut **real, command))
            })?;
        }
        real.signal(false)?.wait()
    }

    fn forward(&self, real: &mut dyn Queue, command: &Command<'_>) -> Result<()> {
        let does = |sabotage| self.behaviour.does(sabotage);
        let cut = |region, sabotage| {
            let region = unwrapped(region);
            Region { bytes: (region.bytes - u64::from(does(sabotage))).max(1), ..region }
        };
        let to_the_end = |region: &Region<'_>| region.memory.info().desc().bytes() - region.offset;
        let arguments: Vec<_>;
        let command = match *command {
            Command::Copy(from, to) => {
                Command::Copy(cut(from, TruncatesCopies), cut(to, TruncatesCopies))
            }
            Command::Upload(from, to) => Command::Upload(from, cut(to, TruncatesUploads)),
            Command::Download(from, to) => Command::Download(cut(from, TruncatesDownloads), to),
            Command::Fill(_, 0) if does(SkipsZeroing) => return Ok(()),
            Command::Fill(to, word) => {
                let bytes = if does(FillsOneWordTooMany) {
                    to_the_end(&to).min(to.bytes + 4)
                } else {
                    to.bytes
                };
                Command::Fill(
                    Region { bytes, ..unwrapped(to) },
                    if does(SwapsFillBytes) { word.swap_bytes() } else { word },
                )
            }
            Command::CopyToImage(from, to) => {
                let origin = if does(IgnoresImageOrigins) { [0; 3] } else { to.origin };
                Command::CopyToImage(
                    Rows { region: unwrapped(from.region), ..from },
                    ImageBox { origin, ..to },
                )
            }
            Command::CopyFromImage(from, mut to) => {
                if does(IgnoresRowPitch) && from.size[1] > 1 && from.size[2] == 1 {
                    to.row_pitch = to.region.bytes - to.row_pitch * u64::from(from.size[1] - 1);
                    to.slice_pitch = to.row_pitch * u64::from(from.size[1]);
                }
                Command::CopyFromImage(from, Rows { region: unwrapped(to.region), ..to })
            }
            Command::Launch(mut launch) => {
                let alter = |&argument| match argument {
                    Argument::Buffer(region) => Argument::Buffer(Region {
                        offset: if does(IgnoresViewOffsets) { 0 } else { region.offset },
                        bytes: if does(BindsToTheEndOfTheAllocation) {
                            to_the_end(&region)
                        } else {
                            region.bytes
                        },
                        ..unwrapped(region)
                    }),
                    Argument::Value(value) if does(ReusesTheFirstValue) => {
                        let first = self.first_value.get_or_init(|| value.to_vec());
                        Argument::Value(if first.len() == value.len() { first } else { value })
                    }
                    other => other,
                };
                arguments = launch.arguments.iter().map(alter).collect();
                launch.arguments = &arguments;
                launch.groups[0] = (launch.groups[0] - u32::from(does(DropsTheLastGroup))).max(1);
                launch.groups[2] = if does(IgnoresTheThirdAxis) { 1 } else { launch.groups[2] };
                Command::Launch(launch)
            }
            other => other,
        };
        let times =
            if does(LaunchesTwice) && matches!(command, Command::Launch(_)) { 2 } else { 1 };
        // SAFETY: the command is core's, changed only within the memory that it names.
        (0..times).try_for_each(|_| unsafe { real.encode(&command, true) })
    }
}

#[derive(Default)]
struct Work {
    after: Vec<Arc<dyn Fence>>,
    steps: Vec<Step>,
}

/// A queue's batches that have not run, each with the place for its time of ending.
type Backlog = Mutex<VecDeque<(Work, Arc<OnceLock<Instant>>)>>;

struct LazyFence {
    backlog: Arc<Backlog>,
    ended: Arc<OnceLock<Instant>>,
    was_polled: AtomicBool,
    runner: Arc<Runner>,
}

impl LazyFence {
    /// Runs this batch, those before it in its queue, and those that they wait for: no others.
    fn force(&self) -> Result<()> {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some((work, _)) = backlog.front_mut().filter(|_| self.ended.get().is_none()) else {
                return Ok(());
            };
            if let Some(earlier) = work.after.last().cloned() {
                // Queues wait for each other in both directions, so no lock is held across.
                drop(backlog);
                // SAFETY: the fence is one of ours.
                unsafe { downcast::<Self>(&*earlier) }.force()?;
                lock(&self.backlog)
                    .iter_mut()
                    .for_each(|(work, _)| work.after.retain(|fence| !Arc::ptr_eq(fence, &earlier)));
            } else if let Some((work, ended)) = backlog.pop_front() {
                self.runner.run(&work.steps)?;
                ended.get_or_init(Instant::now);
            }
        }
    }
}

// SAFETY: it ends when its work has run. A sabotage that lies leaves the work unrun, not running.
unsafe impl Fence for LazyFence {
    fn poll(&self) -> Result<EventState> {
        let behaviour = &self.runner.behaviour;
        behaviour.controls.call()?;
        if behaviour.does(PollsCompleteEarly) {
            return Ok(EventState::Complete);
        }
        // Polling must make progress too, but core polls in passing, which should not hurry work.
        if self.was_polled.swap(true, SeqCst) && !behaviour.controls.is_held() {
            self.force()?;
        }
        Ok(if self.ended.get().is_some() { EventState::Complete } else { EventState::Pending })
    }

    fn wait(&self) -> Result<()> {
        let behaviour = &self.runner.behaviour;
        behaviour.controls.call()?;
        while behaviour.controls.is_held() {
            thread::sleep(Duration::from_millis(1));
        }
        if behaviour.does(WaitsReturnEarly) { Ok(()) } else { self.force() }
    }

    unsafe fn duration_since(&self, earlier: &dyn Fence) -> Result<Duration> {
        // SAFETY: the fence is one of ours.
        let times = self.ended.get().zip(unsafe { downcast::<Self>(earlier) }.ended.get());
        Ok(times
            .filter(|_| !self.runner.behaviour.does(StopsTheClock))
            .map_or(Duration::ZERO, |(end, start)| *end - *start))
    }
}

pub(super) struct LazyQueue {
    open: Work,
    backlog: Arc<Backlog>,
    runner: Arc<Runner>,
}

impl LazyQueue {
    pub(super) fn new(runner: Arc<Runner>) -> Self {
        Self { open: Work::default(), backlog: Arc::default(), runner }
    }
}

// SAFETY: tapes own what commands borrow, and barriers are kept.
unsafe impl Encoder for LazyQueue {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        let behaviour = &self.runner.behaviour;
        behaviour.controls.call()?;
        behaviour.controls.barriers.fetch_add(barrier.into(), SeqCst);
        let barrier = barrier && !behaviour.does(DropsBarriers);
        if let Command::Launch(launch) = command
            && let Some(&Argument::Buffer(input)) =
                launch.arguments.first().filter(|_| behaviour.does(FreesEarly))
        {
            *lock(&self.runner.last_input) = Some(unwrapped(input).memory.clone());
        }
        let steps = &mut self.open.steps;
        match *command {
            Command::Replay(recording) => {
                // SAFETY: the recording is one of ours.
                let TapeRecorder { steps: recorded, was_replayed, .. } =
                    unsafe { downcast(recording) };
                if !(was_replayed.swap(true, SeqCst) && behaviour.does(ReplaysOnlyOnce)) {
                    steps.push((Arc::default(), barrier));
                    steps.extend(recorded.iter().cloned());
                }
            }
            _ => steps.push(step(command, barrier)?),
        }
        Ok(())
    }
}

// SAFETY: a batch runs after those before it and those that it waits for, and none is running once
// `force` has returned.
unsafe impl Queue for LazyQueue {
    fn signal(&mut self, _: bool) -> Result<Arc<dyn Fence>> {
        self.runner.behaviour.controls.call()?;
        self.runner.behaviour.controls.signals.fetch_add(1, SeqCst);
        let ended = Arc::new(OnceLock::new());
        lock(&self.backlog).push_back((mem::take(&mut self.open), ended.clone()));
        Ok(Arc::new(LazyFence {
            backlog: self.backlog.clone(),
            ended,
            was_polled: AtomicBool::new(false),
            runner: self.runner.clone(),
        }))
    }

    unsafe fn wait_for(&mut self, fence: &Arc<dyn Fence>) -> Result<()> {
        let behaviour = &self.runner.behaviour;
        behaviour.controls.call()?;
        behaviour.controls.waits.fetch_add(1, SeqCst);
        if !behaviour.does(DropsWaitsBetweenQueues) {
            self.open.after.push(fence.clone());
        }
        Ok(())
    }
}

impl Drop for LazyQueue {
    fn drop(&mut self) {
        let unrun = mem::take(&mut *lock(&self.backlog));
        drop(unrun);
    }
}

pub(super) struct TapeRecorder {
    steps: Vec<Step>,
    was_replayed: AtomicBool,
    behaviour: Behaviour,
}

impl TapeRecorder {
    pub(super) fn new(behaviour: Behaviour) -> Self {
        Self { steps: Vec::new(), was_replayed: AtomicBool::new(false), behaviour }
    }
}

// SAFETY: tapes own what commands borrow.
unsafe impl Encoder for TapeRecorder {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        self.behaviour.controls.call()?;
        self.steps.push(step(command, barrier && !self.behaviour.does(RecordsWithoutBarriers))?);
        Ok(())
    }
}

// SAFETY: a replay only copies the steps.
unsafe impl Recorder for TapeRecorder {
    fn finish(self: Box<Self>) -> Result<Arc<dyn Any + Send + Sync>> {
        Ok(Arc::new(*self))
    }
}
