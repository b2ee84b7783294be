//! The state of an opened device.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use hal_core::driver::lock;
use hal_core::{BackendError, ErrorKind};
use hal_ptx_ir::PtxBug;

use crate::SimOptions;
use crate::memory::Heap;
use crate::texture::Textures;

/// What a device's queues and programs share.
pub(crate) struct Machine {
    pub(crate) options: SimOptions,
    pub(crate) heap: Arc<Heap>,
    pub(crate) textures: Arc<Textures>,
    pub(crate) cores: usize,
    /// What the device's clocks count from.
    pub(crate) opened: Instant,
    pub(crate) lost: OnceLock<BackendError>,
    pub(crate) findings: Mutex<Vec<PtxBug>>,
}

impl Machine {
    /// Only the first cause counts.
    pub(crate) fn lose(&self, message: String, findings: Vec<PtxBug>) {
        self.lost.get_or_init(|| {
            *lock(&self.findings) = findings;
            BackendError::new(ErrorKind::DeviceLost, message)
        });
    }
}
