//! An opened device.

use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use hal_core::driver::{self, Direction, ViewDesc};
use hal_core::translate::Artifact;
use hal_core::{BufferDesc, Code, ImageDesc, QueueDesc, Result};

use crate::SimOptions;
use crate::image::SimImage;
use crate::machine::Machine;
use crate::memory::{Bytes, SimMemory};
use crate::program::SimProgram;
use crate::queue::SimQueue;

pub(crate) struct SimDevice(pub(crate) Arc<Machine>);

impl SimDevice {
    pub(crate) fn new(options: SimOptions) -> Self {
        Self(Arc::new(Machine {
            options,
            heap: Arc::default(),
            textures: Arc::default(),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            opened: Instant::now(),
            lost: OnceLock::new(),
            findings: Mutex::default(),
        }))
    }
}

impl Drop for SimDevice {
    fn drop(&mut self) {
        self.0.heap.free_all();
    }
}

// SAFETY: each object's own `unsafe impl` says how it keeps its contract.
unsafe impl driver::Device for SimDevice {
    fn allocate(&self, desc: BufferDesc) -> Result<Arc<dyn driver::Memory>> {
        Ok(Arc::new(SimMemory::new(&self.0.heap, desc, self.0.options.sanitize)?))
    }

    fn allocate_staging(&self, bytes: usize, _: Direction) -> Result<Arc<dyn driver::Staging>> {
        Ok(Arc::new(Bytes::zeroed(bytes as u64, 16)?))
    }

    fn create_image(&self, desc: &ImageDesc) -> Result<Arc<dyn driver::Image>> {
        Ok(Arc::new(SimImage::new(desc)?))
    }

    unsafe fn create_texture(
        &self,
        image: &Arc<dyn driver::Image>,
        desc: &ViewDesc,
    ) -> Result<Arc<dyn driver::Texture>> {
        Ok(self.0.textures.create(image, desc)?)
    }

    unsafe fn load(&self, code: &Code) -> Result<Box<dyn driver::Program>> {
        Ok(Box::new(SimProgram::new(&self.0, code)?))
    }

    unsafe fn load_artifact(&self, artifact: &Artifact) -> Result<Arc<dyn driver::Kernel>> {
        Ok(Arc::new(crate::program::load_artifact(&self.0, artifact)?))
    }

    fn free_bytes(&self) -> Result<Option<u64>> {
        Ok(Some(crate::adapter::host_memory().1))
    }

    fn create_queue(&self, _: QueueDesc) -> Result<Box<dyn driver::Queue>> {
        Ok(Box::new(SimQueue::new(self.0.clone())?))
    }
}
