//! The state of an opened device.

use std::collections::BTreeMap;
use std::io::{Write, stderr};
use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use hal_core::driver::lock;
use hal_core::{BackendError, ErrorKind};
use hal_ptx_ir::{PtxBug, Severity};

use crate::memory::Heap;
use crate::options::SimOptions;
use crate::profile::Profile;
use crate::sanitize::MAX_WARNINGS;
use crate::texture::Textures;

/// What a device's queues and programs share.
pub(crate) struct Machine {
    pub(crate) options: SimOptions,
    pub(crate) heap: Arc<Heap>,
    pub(crate) textures: Arc<Textures>,
    /// How many of the host's threads one launch may use.
    pub(crate) cores: usize,
    /// The time that `%clock` and `%globaltimer` count from.
    pub(crate) opened: Instant,
    /// Why the device was lost, once it is.
    pub(crate) lost: OnceLock<BackendError>,
    /// What was found in the launch that lost it.
    pub(crate) findings: Mutex<Vec<PtxBug>>,
    /// The warnings of all launches, each with what it is about.
    pub(crate) warnings: Mutex<Vec<(String, PtxBug)>>,
    /// By the name of each kernel.
    pub(crate) profiles: Mutex<BTreeMap<String, Profile>>,
}

impl Machine {
    pub(crate) fn new(options: SimOptions) -> Self {
        Self {
            options,
            heap: Arc::default(),
            textures: Arc::default(),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            opened: Instant::now(),
            lost: OnceLock::new(),
            findings: Mutex::default(),
            warnings: Mutex::default(),
            profiles: Mutex::default(),
        }
    }

    /// Keeps a finding as a warning, unless an earlier launch has given one about the same subject.
    pub(crate) fn warn(&self, subject: String, mut bug: PtxBug) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() == MAX_WARNINGS || warnings.iter().any(|(known, _)| *known == subject) {
            return;
        }
        let line = format!("{}: {}", bug.class.rule(), bug.message);
        tracing::warn!("{line}");
        if self.options.prints_warnings {
            _ = writeln!(stderr(), "warning: {line}");
        }
        bug.severity = Severity::Warning;
        warnings.push((subject, bug));
    }

    /// Marks the device as lost. Only the first cause is kept.
    pub(crate) fn lose(&self, message: String, findings: Vec<PtxBug>) {
        self.lost.get_or_init(|| {
            *lock(&self.findings) = findings;
            BackendError::new(ErrorKind::DeviceLost, message)
        });
    }
}
