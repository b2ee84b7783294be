//! The embedded backend, `sim`: runs PTX on the CPU, so that every machine has a device.
//!
//! ```
//! use hal_ptx_sim::hal_core::{Backends, Grid};
//!
//! let device = Backends::new().with(hal_ptx_sim::Sim).open_best()?;
//! let twice = hal_wgsl::compile(&device, "
//!     @group(0) @binding(0) var<storage, read_write> x: array<i32>;
//!     @compute @workgroup_size(64)
//!     fn twice(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2; }")?.kernel("twice")?;
//! let numbers = device.upload(&[1, 2, 3])?;
//! device.queue().launch(&twice, Grid::threads(3), &numbers)?;
//! assert_eq!(device.queue().read(&numbers)?, [2, 4, 6]);
//! # Ok::<(), hal_ptx_sim::hal_core::BackendError>(())
//! ```
//!
//! A bad address, a trap or a deadlock at a barrier ends the device with `DeviceLost`, and the
//! message names the kernel, the thread and the line. [`SimOptions::sanitize`] looks for more.

mod adapter;
mod decode;
mod device;
mod image;
mod limits;
mod machine;
mod memory;
mod program;
mod queue;
mod row;
mod run;
mod sanitize;
mod texture;

pub use hal_core;
pub use hal_ptx_ir::{PtxBug, PtxBugClass};
#[doc(hidden)]
pub use texture::NATIVE_SAMPLING;

use std::time::Duration;

use hal_core::driver::{Adapter, Backend, device_of, lock};
use hal_core::{BackendNumericPolicy, Device, Result};

const NUMERIC: BackendNumericPolicy = BackendNumericPolicy::new("sim");

/// The embedded backend. It sanitizes if the variable `HAL_SIM_SANITIZE` is `1`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sim;

impl Backend for Sim {
    fn name(&self) -> &'static str {
        NUMERIC.backend()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        let sanitize = std::env::var_os("HAL_SIM_SANITIZE").is_some_and(|value| value == "1");
        SimOptions { sanitize, ..SimOptions::new() }.adapters()
    }
}

/// The embedded backend with options. Give it to `Backends::with` in place of [`Sim`].
///
/// ```
/// use hal_ptx_sim::hal_core::{Backends, Grid};
/// use hal_ptx_sim::{PtxBugClass, SimOptions, findings};
///
/// let device = Backends::new().with(SimOptions::new().sanitize()).open("sim")?;
/// let count = hal_wgsl::compile(&device, "
///     @group(0) @binding(0) var<storage, read_write> total: u32;
///     @compute @workgroup_size(64)
///     fn count() { total += 1; }")?.kernel("count")?;
/// device.queue().launch(&count, Grid::groups(1), &device.zeros::<u32>(1)?)?;
/// assert!(device.wait().is_err());
/// let race = &findings(&device)?[0];
/// assert_eq!(race.class.rule(), "shared-race");
/// assert_eq!(race.source.as_ref().map(|source| source.line), Some(4));
/// # Ok::<(), hal_ptx_sim::hal_core::BackendError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SimOptions {
    /// Whether races, undefined values, wrong masks and divergent barriers are errors too.
    pub sanitize: bool,
    /// How long one launch may run before it ends the device.
    pub time_limit: Option<Duration>,
}

impl SimOptions {
    /// No sanitizer, and no time limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Turns the sanitizer on. A launch then runs on one core, and the same way each time.
    #[must_use]
    pub fn sanitize(self) -> Self {
        Self { sanitize: true, ..self }
    }

    /// Sets how long one launch may run.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }
}

impl Backend for SimOptions {
    fn name(&self) -> &'static str {
        NUMERIC.backend()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        Ok(vec![Box::new(adapter::SimAdapter::new(self.clone()))])
    }
}

/// What was found in the launch that ended the device, under the rules of `hal check`. It is empty
/// until a wait has reported that, and for a trap or a time limit.
///
/// # Errors
///
/// `InvalidArgument` if the device belongs to another backend.
pub fn findings(device: &Device) -> Result<Vec<PtxBug>> {
    Ok(lock(&device_of::<device::SimDevice>(device)?.0.findings).clone())
}
