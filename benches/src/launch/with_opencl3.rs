//! The ring in opencl3, through its direct calls and not its slower `ExecuteKernel` builder.

use std::ptr::{null, null_mut};

use anyhow::{Error, Result};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::ring::{BUFFERS, Contender, OPENCL_C, WORDS};

pub struct Peer {
    queue: CommandQueue,
    kernel: Kernel,
    buffers: Vec<Buffer<u32>>,
}

impl Peer {
    /// Opens the same hardware as `ours`.
    pub fn new(ours: &hal_core::Device) -> Result<Self> {
        let context = Context::from_device(&Device::new(hal_opencl::raw::device(ours)?.device))?;
        let queue = CommandQueue::create_default(&context, 0)?;
        let program =
            Program::create_and_build_from_source(&context, OPENCL_C, "").map_err(Error::msg)?;
        // SAFETY: the buffer has no host pointer, and the blocking write is of its own size.
        let zeros = |_| unsafe {
            let mut buffer = Buffer::create(&context, CL_MEM_READ_WRITE, WORDS, null_mut())?;
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[0; WORDS], &[])?;
            Ok(buffer)
        };
        let buffers = (0..BUFFERS).map(zeros).collect::<Result<_>>()?;
        Ok(Self { kernel: Kernel::create(&program, "count")?, queue, buffers })
    }

    fn launch(&self, index: usize) -> Result<()> {
        // SAFETY: each of the 64 threads touches its own word of each buffer.
        unsafe {
            self.kernel.set_arg(0, &self.buffers[index % BUFFERS].get())?;
            self.kernel.set_arg(1, &self.buffers[(index + 1) % BUFFERS].get())?;
            self.queue.enqueue_nd_range_kernel(
                self.kernel.get(),
                1,
                null(),
                &WORDS,
                &WORDS,
                &[],
            )?;
        }
        Ok(())
    }
}

impl Contender for Peer {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        (first..first + count as usize).try_for_each(|index| self.launch(index))?;
        Ok(self.queue.flush()?)
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        let mut word = [0];
        self.launch(first)?;
        // SAFETY: the read is in bounds, and blocks.
        unsafe {
            self.queue.enqueue_read_buffer(
                &self.buffers[(first + 1) % BUFFERS],
                CL_BLOCKING,
                0,
                &mut word,
                &[],
            )
        }?;
        Ok(word[0])
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.queue.finish()?)
    }
}
