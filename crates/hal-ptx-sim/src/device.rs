//! An opened device.

use std::sync::Arc;

use hal_core::driver::{self, Direction, ViewDesc};
use hal_core::translate::Artifact;
use hal_core::{BufferDesc, Code, ImageDesc, QueueDesc, Result, TensorMap, TensorMapDesc};
use hal_ptx_ir::semantics::tensor_map;

use crate::image::SimImage;
use crate::machine::Machine;
use crate::memory::{Bytes, HostMemory, SimMemory};
use crate::options::SimOptions;
use crate::program::{SimKernel, SimProgram};
use crate::queue::SimQueue;

pub(crate) struct SimDevice {
    pub(crate) machine: Arc<Machine>,
}

impl SimDevice {
    pub(crate) fn new(options: SimOptions) -> Self {
        Self { machine: Arc::new(Machine::new(options)) }
    }
}

impl Drop for SimDevice {
    fn drop(&mut self) {
        self.machine.heap.free_all();
    }
}

// SAFETY: each object's own `unsafe impl` says how it keeps its contract.
unsafe impl driver::Device for SimDevice {
    fn allocate(&self, desc: BufferDesc) -> Result<Arc<dyn driver::Memory>> {
        Ok(Arc::new(SimMemory::new(&self.machine.heap, desc, self.machine.options.sanitize)?))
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
        Ok(self.machine.textures.create(image, desc)?)
    }

    fn create_tensor_map(&self, address: u64, desc: &TensorMapDesc) -> Result<TensorMap> {
        Ok(TensorMap(tensor_map::encode(address, desc)))
    }

    unsafe fn load(&self, code: &Code) -> Result<Box<dyn driver::Program>> {
        Ok(Box::new(SimProgram::new(&self.machine, code)?))
    }

    unsafe fn load_artifact(&self, artifact: &Artifact) -> Result<Arc<dyn driver::Kernel>> {
        Ok(Arc::new(SimKernel::from_artifact(&self.machine, artifact)?))
    }

    fn free_bytes(&self) -> Result<Option<u64>> {
        Ok(Some(HostMemory::query().free_bytes))
    }

    fn create_queue(&self, _: QueueDesc) -> Result<Box<dyn driver::Queue>> {
        Ok(Box::new(SimQueue::new(self.machine.clone())?))
    }
}
