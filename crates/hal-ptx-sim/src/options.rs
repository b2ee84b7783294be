//! The options of the embedded device.

use std::time::Duration;

/// The embedded backend with options. Give it to `Backends::with` in place of [`Sim`](crate::Sim).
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
/// assert_eq!(race.class.rule(), "global-race");
/// assert_eq!(race.source.as_ref().map(|source| source.line), Some(4));
/// # Ok::<(), hal_ptx_sim::hal_core::BackendError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SimOptions {
    /// Whether races, undefined values, wrong masks and divergent barriers are errors too.
    pub sanitize: bool,
    /// Whether the sanitizer takes an index out of bounds in WGSL for an error, and not for a warning.
    pub strict: bool,
    /// Whether warnings go to standard error, for a program that does not know that it is sanitized.
    pub(crate) prints_warnings: bool,
    /// Whether launches are counted for [`take_profiles`](crate::take_profiles).
    pub profile: bool,
    /// How long one launch may run before it ends the device.
    pub time_limit: Option<Duration>,
    /// The GPU that WGSL is compiled for, such as 80 for sm_80. Without one, that is sm_90.
    pub architecture: Option<u32>,
}

impl SimOptions {
    /// Options with no sanitizer and no time limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Turns the sanitizer on. A launch then runs on one core, and the same way each time.
    #[must_use]
    pub fn sanitize(self) -> Self {
        Self { sanitize: true, ..self }
    }

    /// Turns the sanitizer on, and makes its warnings end the device as its errors do.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { strict: true, ..self.sanitize() }
    }

    /// Counts what each launch does, as a [`Profile`](crate::Profile). A launch then runs on one core.
    #[must_use]
    pub fn profile(self) -> Self {
        Self { profile: true, ..self }
    }

    /// Compiles WGSL as for another GPU than sm_90, which gives it other instructions.
    #[must_use]
    pub fn architecture(self, number: u32) -> Self {
        Self { architecture: Some(number), ..self }
    }

    /// Sets how long one launch may run.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }
}
