//! Commands that are recorded once and replayed many times.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use smallvec::SmallVec;

use super::commands::{Commands, Destination};
use super::device::Device;
use super::engine::{KeepAlive, Sink};
use super::recording_builder::{OwnedAccess, RecordingBuilder};
use super::support::{Tape, lock};
use crate::Result;
use crate::contract::driver::Command;

/// Takes [`Commands`] without running them. Values, grids and views are frozen as they are given.
pub struct Recorder {
    builder: Arc<Mutex<RecordingBuilder>>,
    commands: Commands,
}

/// Commands to [`replay`](Commands::replay), on any queue and as often as wanted. It keeps its
/// buffers and kernels alive. Whatever changes between replays goes in a buffer.
#[derive(Clone)]
pub struct Recording(Arc<RecordingOwner>);

/// The users' share of a recording.
struct RecordingOwner {
    recorded: Arc<Recorded>,
    device: Device,
}

/// The part that work in flight holds.
struct Recorded {
    /// The driver's own recording, if it has those. It comes first, to be destroyed before what it names.
    native: Option<KeepAlive>,
    commands: Tape,
    accesses: Vec<OwnedAccess>,
    _keep: Vec<KeepAlive>,
}

impl Drop for RecordingOwner {
    fn drop(&mut self) {
        if Arc::strong_count(&self.recorded) > 1 {
            self.device.shared.scheduler.reclaim_soon(0);
        }
    }
}

impl Device {
    /// Records what `record` issues.
    ///
    /// ```
    /// # fn main() -> hal_core::Result<()> {
    /// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
    /// let from = device.zeros::<u32>(2)?;
    /// let to = device.zeros::<u32>(2)?;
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
        let staging = self.shared.scheduler.staging.clone();
        let builder = Arc::new(Mutex::new(RecordingBuilder::new(staging)));
        Recorder { commands: Commands::new(self, Destination::Recorder(builder.clone())), builder }
    }
}

impl Recorder {
    /// Ends the recording.
    pub fn finish(self) -> Result<Recording> {
        let device = self.device();
        device.run("record", || {
            let mut builder = lock(&self.builder);
            let native = device.shared.driver.create_recorder()?.map(|mut recorder| {
                builder.commands.play(|command, barrier| {
                    // SAFETY: the command was checked as it was recorded, and `Recorded` keeps its objects.
                    unsafe { recorder.encode(command, barrier) }
                })?;
                recorder.finish()
            });
            let recorded = Recorded {
                native: native.transpose()?,
                accesses: builder.take_accesses(),
                commands: mem::take(&mut builder.commands),
                _keep: mem::take(&mut builder.keep),
            };
            Ok(Recording(Arc::new(RecordingOwner {
                recorded: Arc::new(recorded),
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
}

impl Commands {
    /// Runs a recording as one command, on the current contents of its buffers.
    pub fn replay(&self, recording: &Recording) -> Result<()> {
        self.device().run("replay", || {
            self.device().check_owns(recording.device(), "recording")?;
            let recorded = &recording.0.recorded;
            let accesses: SmallVec<[_; 32]> =
                recorded.accesses.iter().map(OwnedAccess::borrow).collect();
            self.issue(&accesses, |sink| {
                sink.keep(&(recorded.clone() as KeepAlive));
                // SAFETY: the recording's accesses are declared, and it is kept.
                unsafe { recorded.encode(sink, self.is_queue()) }
            })
        })
    }
}

impl Recorded {
    /// Only a queue can take the driver's own recording. Another recording takes the commands one by one.
    ///
    /// # Safety
    ///
    /// The current command declared all of its accesses.
    unsafe fn encode(&self, sink: &mut dyn Sink, is_queue: bool) -> Result<()> {
        if is_queue && let Some(native) = self.native.as_deref() {
            // SAFETY: the commands were checked as they were recorded.
            return unsafe { sink.encode(&Command::Replay(native)) };
        }
        self.commands.play(|command, barrier| {
            if barrier {
                sink.barrier();
            }
            // SAFETY: the command was checked as it was recorded.
            unsafe { sink.encode(command) }
        })
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} steps on {})", self.0.recorded.commands.len(), self.device().id())
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.fmt(f)
    }
}
