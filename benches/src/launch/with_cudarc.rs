//! The ring in cudarc's safe API, with its defaults.

use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
};

use super::ring::{BUFFERS, Contender, PTX, WORDS};

pub struct Peer {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    buffers: Vec<CudaSlice<u32>>,
}

impl Peer {
    /// On the default stream, cudarc tracks nothing. On a stream of its own, as a queue of ours is, it
    /// orders each launch by events.
    pub fn new(ours: &hal_core::Device, has_own_stream: bool) -> Result<Self> {
        let context = CudaContext::new(hal_cuda::raw::device(ours)?.device as usize)?;
        let stream = if has_own_stream { context.new_stream()? } else { context.default_stream() };
        let function = context.load_module(PTX.into())?.load_function("count")?;
        let buffers = (0..BUFFERS).map(|_| stream.alloc_zeros(WORDS)).collect::<Result<_, _>>()?;
        Ok(Self { stream, function, buffers })
    }

    fn launch(&mut self, index: usize) -> Result<()> {
        let [before, after] =
            self.buffers.get_disjoint_mut([index % BUFFERS, (index + 1) % BUFFERS])?;
        let grid_dim = (1, 1, 1);
        let block_dim = (WORDS as u32, 1, 1);
        let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
        // SAFETY: each of the 64 threads touches its own word of each buffer.
        unsafe {
            self.stream.launch_builder(&self.function).arg(&*before).arg(after).launch(config)
        }?;
        Ok(())
    }
}

impl Contender for Peer {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        (first..first + count as usize).try_for_each(|index| self.launch(index))
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        let mut word = [0];
        self.launch(first)?;
        self.stream.memcpy_dtoh(&self.buffers[(first + 1) % BUFFERS].slice(..1), &mut word)?;
        self.wait().map(|()| word[0])
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }
}
