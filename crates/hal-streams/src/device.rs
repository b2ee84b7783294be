//! An opened device.

use std::any::Any;
use std::sync::Arc;

use hal_core::driver::{self, Direction, ViewDesc};
use hal_core::{Artifact, BufferDesc, Code, ImageDesc, QueueDesc, Result};

use crate::graph::GraphRecorder;
use crate::image::StreamImage;
use crate::memory::{Pinned, StreamMemory};
use crate::queue::StreamQueue;
use crate::texture::StreamTexture;
use crate::{Api, Context, Traits};

/// The device of either backend.
#[derive(Debug)]
pub struct StreamDevice<A: Api>(pub(crate) Arc<Context<A>>);

impl<A: Api> StreamDevice<A> {
    /// Sets up the pool and its stream.
    pub fn new(api: A, traits: Traits) -> Result<Self> {
        Context::new(api, traits).map(Self)
    }
}

// SAFETY: each object's own `unsafe impl` says how it keeps its contract.
unsafe impl<A: Api> driver::Device for StreamDevice<A> {
    fn allocate(&self, desc: BufferDesc) -> Result<Arc<dyn driver::Memory>> {
        Ok(Arc::new(StreamMemory::new(&self.0, desc)?))
    }

    fn allocate_staging(&self, bytes: usize, _: Direction) -> Result<Arc<dyn driver::Staging>> {
        Ok(Arc::new(Pinned::new(&self.0, bytes)?))
    }

    fn create_image(&self, desc: &ImageDesc) -> Result<Arc<dyn driver::Image>> {
        Ok(Arc::new(StreamImage::new(&self.0, desc)?))
    }

    unsafe fn create_texture(
        &self,
        image: &Arc<dyn driver::Image>,
        desc: &ViewDesc,
    ) -> Result<Arc<dyn driver::Texture>> {
        // SAFETY: the caller vouches for both.
        Ok(Arc::new(unsafe { StreamTexture::<A>::new(image, desc) }?))
    }

    unsafe fn load(&self, code: &Code) -> Result<Box<dyn driver::Program>> {
        // SAFETY: the caller vouches for the code.
        Ok(Box::new(unsafe { A::load(&self.0, code) }?))
    }

    unsafe fn load_artifact(&self, artifact: &Artifact) -> Result<Arc<dyn driver::Kernel>> {
        // SAFETY: the caller vouches for the code.
        Ok(Arc::new(unsafe { A::load(&self.0, &artifact.code) }?.translated(artifact)?))
    }

    fn create_queue(&self, _: QueueDesc) -> Result<Box<dyn driver::Queue>> {
        Ok(Box::new(StreamQueue::new(&self.0)?))
    }

    fn create_recorder(&self) -> Result<Option<Box<dyn driver::Recorder>>> {
        Ok(Some(Box::new(GraphRecorder::new(&self.0)?)))
    }

    fn is_peer(&self, other: &dyn driver::Device) -> bool {
        (other as &dyn Any).is::<Self>()
    }

    fn cached_bytes(&self) -> u64 {
        self.0.cached_bytes()
    }

    fn trim(&self) {
        self.0.trim();
    }
}
