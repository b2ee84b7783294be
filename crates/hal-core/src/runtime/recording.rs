//! Commands that are recorded once and replayed many times.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use crate::driver::{Command, Encoder, Tape, lock};
use crate::runtime::commands::Destination;
use crate::runtime::engine::{Access, Allocation, Keep, Sink, StagingPool, Uses};
use crate::{Commands, Device, Result};

/// What a recording does to one allocation.
struct Touched {
    allocation: Arc<Allocation>,
    uses: Uses,
    /// The ranges, each with whether it is written.
    ranges: Vec<(bool, Range<u64>)>,
}

/// A recording in the making.
pub(crate) struct Draft {
    tape: Tape,
    touched: HashMap<usize, Touched>,
    keep: Vec<Keep>,
    /// As in a queue's stream: the last tick, and the last one that lies before a barrier.
    tick: u64,
    ordered: u64,
    barrier_due: bool,
    staging: Arc<StagingPool>,
}

impl Draft {
    pub(crate) fn issue(
        &mut self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        self.tick += 1;
        let key = |access: &Access<'_>| Arc::as_ptr(access.allocation).addr();
        for access in accesses {
            if let Some(touched) = self.touched.get(&key(access)) {
                touched.uses.conflicts(access.range(), access.write, |_, tick| {
                    self.barrier_due |= tick > self.ordered;
                });
            }
        }
        let before = (self.tape.len(), self.ordered);
        work(self).inspect_err(|_| {
            self.tape.truncate(before.0);
            self.ordered = before.1;
        })?;
        for access in accesses {
            let touched = self.touched.entry(key(access)).or_insert_with(|| Touched {
                allocation: access.allocation.clone(),
                uses: Uses::new(access.allocation.bytes),
                ranges: Vec::new(),
            });
            touched.uses.record(access.range(), access.write, 0, self.tick);
            touched.ranges.push((access.write, access.range()));
        }
        Ok(())
    }

    /// The fewest accesses that cover exactly what the commands read and write.
    fn footprint(&mut self) -> Vec<(Arc<Allocation>, Range<u64>, bool)> {
        let mut footprint = Vec::new();
        for Touched { allocation, mut ranges, .. } in mem::take(&mut self.touched).into_values() {
            ranges.sort_unstable_by_key(|(write, range)| (*write, range.start));
            ranges.dedup_by(|next, kept| {
                let joins = next.0 == kept.0 && next.1.start <= kept.1.end;
                if joins {
                    kept.1.end = kept.1.end.max(next.1.end);
                }
                joins
            });
            footprint.extend(
                ranges.into_iter().map(|(write, range)| (allocation.clone(), range, write)),
            );
        }
        footprint
    }
}

impl Sink for Draft {
    unsafe fn encode(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the command, and the recording keeps its objects.
        unsafe { self.tape.encode(command, self.barrier_due) }?;
        if mem::take(&mut self.barrier_due) {
            self.ordered = self.tick - 1;
        }
        Ok(())
    }

    fn barrier(&mut self) {
        self.barrier_due = true;
    }

    unsafe fn upload(&mut self, target: &Access<'_>, data: &[u8]) -> Result<()> {
        let mut staged = self.staging.dedicated(data.len())?;
        staged.store(data)?;
        self.keep.push(staged.keep());
        // SAFETY: the target is declared, and the piece is as long and is kept.
        unsafe { self.encode(&Command::Upload(staged.range(), target.region())) }
    }

    fn keep(&mut self, object: &Keep) {
        if !self.keep.last().is_some_and(|last| Arc::ptr_eq(last, object)) {
            self.keep.push(object.clone());
        }
    }
}

/// Takes [`Commands`] without running them. Values, grids and views are frozen as they are given.
pub struct Recorder {
    draft: Arc<Mutex<Draft>>,
    commands: Commands,
}

/// Commands to [`replay`](Commands::replay), on any queue and as often as wanted. It keeps its
/// buffers and kernels alive. Whatever changes between replays goes in a buffer.
#[derive(Clone)]
pub struct Recording(Arc<RecordingOwner>);

struct RecordingOwner {
    frozen: Arc<Frozen>,
    device: Device,
}

/// The part that work in flight holds.
struct Frozen {
    /// First, so that it is destroyed before what it names.
    native: Option<Keep>,
    tape: Tape,
    footprint: Vec<(Arc<Allocation>, Range<u64>, bool)>,
    _keep: Vec<Keep>,
}

impl Drop for RecordingOwner {
    fn drop(&mut self) {
        if Arc::strong_count(&self.frozen) > 1 {
            self.device.shared.lanes.reclaim_soon(0);
        }
    }
}

impl Device {
    /// Records what `record` issues.
    ///
    /// ```
    /// # fn main() -> hal_core::Result<()> {
    /// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
    /// let (from, to) = (device.zeros::<u32>(2)?, device.zeros::<u32>(2)?);
    /// let recording = device.record(|commands| commands.copy(&from, &to))?;
    /// let queue = device.queue();
    /// queue.write(&from, &[4, 5])?;
    /// queue.replay(&recording)?;
    /// assert_eq!(queue.read(&to)?, [4, 5]);
    /// # Ok(()) }
    /// ```
    pub fn record(&self, record: impl FnOnce(&Commands) -> Result<()>) -> Result<Recording> {
        let recorder = self.recorder();
        record(&recorder)?;
        recorder.finish()
    }

    /// Starts a recording.
    pub fn recorder(&self) -> Recorder {
        let draft = Arc::new(Mutex::new(Draft {
            tape: Tape::default(),
            touched: HashMap::new(),
            keep: Vec::new(),
            tick: 0,
            ordered: 0,
            barrier_due: false,
            staging: self.shared.lanes.staging.clone(),
        }));
        Recorder { commands: Commands::new(self, Destination::Recorder(draft.clone())), draft }
    }
}

impl Recorder {
    /// Ends the recording.
    pub fn finish(self) -> Result<Recording> {
        let device = self.device();
        device.run("record", || {
            let mut draft = lock(&self.draft);
            let native = device.shared.driver.create_recorder()?.map(|mut recorder| {
                // SAFETY: each command was checked as it was recorded, and `Frozen` keeps its objects.
                draft.tape.play(|command, barrier| unsafe { recorder.encode(command, barrier) })?;
                recorder.finish()
            });
            let frozen = Frozen {
                native: native.transpose()?,
                footprint: draft.footprint(),
                tape: mem::take(&mut draft.tape),
                _keep: mem::take(&mut draft.keep),
            };
            Ok(Recording(Arc::new(RecordingOwner {
                frozen: Arc::new(frozen),
                device: device.clone(),
            })))
        })
    }
}

impl Deref for Recorder {
    type Target = Commands;

    fn deref(&self) -> &Commands {
        &self.commands
    }
}

impl Recording {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub(crate) fn issue(&self, commands: &Commands, natively: bool) -> Result<()> {
        commands.device().check_owns(self.device(), "recording")?;
        let frozen = &self.0.frozen;
        let accesses = frozen.footprint.iter();
        let accesses: smallvec::SmallVec<[_; 32]> = accesses
            .map(|(allocation, range, write)| Access::new(allocation, range.clone(), *write))
            .collect();
        commands.issue(&accesses, |sink| {
            sink.keep(&(frozen.clone() as Keep));
            // SAFETY: the commands were checked as they were recorded, and the footprint is declared.
            unsafe {
                match frozen.native.as_deref().filter(|_| natively) {
                    Some(native) => sink.encode(&Command::Replay(native)),
                    None => frozen.tape.play(|command, barrier| {
                        if barrier {
                            sink.barrier();
                        }
                        sink.encode(command)
                    }),
                }
            }
        })
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} steps on {})", self.0.frozen.tape.len(), self.device().id())
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.fmt(f)
    }
}
