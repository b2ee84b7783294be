//! The ring through our public API, with every check on.

use anyhow::Result;
use hal_core::{
    Arg, Buffer, Code, Commands, Device, Format, Grid, Kernel, NativeKernel, Queue, Recording,
};

use super::ring::{BUFFERS, Contender, LAUNCHES, WGSL, WORDS};

enum Counter {
    Safe(Kernel),
    Native(NativeKernel),
}

pub struct Ours {
    queue: Queue,
    kernel: Counter,
    buffers: Vec<Buffer<u32>>,
    first_words: Vec<Buffer<u32>>,
    recording: Option<Recording>,
}

impl Ours {
    fn new(device: &Device, kernel: Counter) -> Result<Self> {
        let buffers: Vec<_> =
            (0..BUFFERS).map(|_| device.zeros(WORDS)).collect::<Result<_, _>>()?;
        let first_words =
            buffers.iter().map(|buffer| buffer.slice(..1)).collect::<Result<_, _>>()?;
        Ok(Self { queue: device.create_queue()?, kernel, buffers, first_words, recording: None })
    }

    pub fn wgsl(device: &Device) -> Result<Self> {
        Self::new(device, Counter::Safe(hal_wgsl::compile(device, WGSL)?.kernel("count")?))
    }

    pub fn native(device: &Device, format: Format, source: &str) -> Result<Self> {
        // SAFETY: the driver compiles the source.
        let program = unsafe { device.load(&Code::new(format, source)) }?;
        Self::new(device, Counter::Native(program.kernel("count")?))
    }

    /// Replays a recording in place of each [`LAUNCHES`] from the start of the ring.
    pub fn recorded(mut self) -> Result<Self> {
        self.recording =
            Some(self.queue.device().record(|commands| self.launch(commands, 0, LAUNCHES))?);
        Ok(self)
    }

    fn launch(&self, commands: &Commands, first: usize, count: u32) -> hal_core::Result<()> {
        for index in first..first + count as usize {
            let before = &self.buffers[index % BUFFERS];
            let after = &self.buffers[(index + 1) % BUFFERS];
            match &self.kernel {
                Counter::Safe(kernel) => {
                    commands.launch(kernel, Grid::groups(1), (before, after))?
                }
                // SAFETY: each of the 64 threads touches its own word of each buffer.
                Counter::Native(kernel) => unsafe {
                    commands.launch_native(kernel, Grid::groups(1), (Arg::read_only(before), after))
                }?,
            }
        }
        Ok(())
    }
}

impl Contender for Ours {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        match &self.recording {
            Some(recording) => self.queue.replay(recording)?,
            None => self.launch(&self.queue, first, count)?,
        }
        Ok(self.queue.flush()?)
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        let mut word = [0];
        self.launch(&self.queue, first, 1)?;
        self.queue.read_into(&self.first_words[(first + 1) % BUFFERS], &mut word)?;
        Ok(word[0])
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.queue.wait()?)
    }
}
