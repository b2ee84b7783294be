//! Finding devices and choosing one.

use std::cmp::Reverse;
use std::sync::Arc;
use std::{env, fmt};

use super::adapter::Adapter;
use super::device::Device;
use crate::contract::driver;
use crate::contract::error::bail;
use crate::{BackendError, Description, ErrorKind, Format, Result};

/// The backends that a program may use.
///
/// ```
/// let backends = hal_core::Backends::new().with(hal_ptx_sim::Sim);
/// for adapter in backends.survey().adapters {
///     println!("{}: {}", adapter.id(), adapter.description().name);
/// }
/// ```
#[derive(Clone, Default)]
pub struct Backends(Vec<Arc<dyn driver::Backend>>);

/// What [`Backends::survey`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The devices, best first.
    pub adapters: Vec<Adapter>,
    /// The backends that gave none, and the devices that describe themselves wrongly.
    pub unavailable: Vec<Unavailable>,
}

/// Why a backend has no device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unavailable {
    /// The backend's name.
    pub backend: &'static str,
    /// What was tried, and what to install.
    pub reason: BackendError,
}

impl Backends {
    /// No backends yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a backend. Between devices that are otherwise equal, the one added first wins.
    #[must_use]
    pub fn with(mut self, backend: impl driver::Backend) -> Self {
        self.0.retain(|known| known.name() != backend.name());
        self.0.push(Arc::new(backend));
        self
    }

    /// Loads every backend and lists what it finds.
    pub fn survey(&self) -> Survey {
        self.survey_where(|_| true)
    }

    fn survey_where(&self, wanted: impl Fn(&str) -> bool) -> Survey {
        let mut survey = Survey::default();
        for source in self.0.iter().filter(|backend| wanted(backend.name())) {
            let backend = source.name();
            let _span = tracing::debug_span!("survey", backend).entered();
            let mut refuse = |reason| survey.unavailable.push(Unavailable { backend, reason });
            let unsupported = |why: &str| BackendError::new(ErrorKind::Unsupported, why);
            match source.adapters() {
                Err(reason) => refuse(reason),
                Ok(found) if found.is_empty() => refuse(unsupported("the driver has no device")),
                Ok(found) => {
                    for (index, driver) in found.into_iter().enumerate() {
                        let Description { name, info, .. } = driver.description();
                        match info.validate() {
                            Ok(()) => survey.adapters.push(Adapter::new(backend, index, driver)),
                            Err(why) => refuse(unsupported(&format!("{name}: {why}"))),
                        }
                    }
                }
            }
        }
        survey.adapters.sort_by_key(|adapter| {
            let Description { class, vendor_api, target, .. } = adapter.description();
            let runs_every_kernel = target.limits.max_loop_trips.is_none();
            Reverse((runs_every_kernel, *class, *vendor_api))
        });
        survey
    }

    /// Opens the best device that opens: a discrete GPU, then an integrated one, then a CPU driver,
    /// then the embedded device, and last a driver that cuts long loops short. The variable
    /// `HAL_DEVICE`, if set to an id, decides instead.
    pub fn open_best(&self) -> Result<Device> {
        self.open_best_where("was found", |_| true)
    }

    /// Like [`open_best`](Self::open_best), among the devices that load `format`.
    pub fn open_best_for(&self, format: Format) -> Result<Device> {
        self.open_best_where(&format!("loads {format}"), |device| device.formats.contains(&format))
    }

    /// `need` ends the sentence "no device ...", for the error.
    fn open_best_where(&self, need: &str, suits: impl Fn(&Description) -> bool) -> Result<Device> {
        if let Some(id) = env::var_os("HAL_DEVICE").filter(|id| !id.is_empty()) {
            return self.open(&id.to_string_lossy()).map_err(|error| error.about("HAL_DEVICE"));
        }
        let survey = self.survey();
        let mut first_failure = None;
        for adapter in survey.adapters.iter().filter(|adapter| suits(adapter.description())) {
            match adapter.open() {
                Ok(device) => return Ok(device),
                Err(error) => {
                    tracing::warn!("passing over {}: {error}", adapter.id());
                    first_failure.get_or_insert(error);
                }
            }
        }
        match first_failure {
            Some(error) => Err(error),
            None => bail!(Unsupported, "no device {need}\n{survey}"),
        }
    }

    /// Finds a device by id: `vulkan:1`, or `vulkan` for that backend's best. It loads that backend
    /// alone, unless it must list the alternatives for an error.
    pub fn adapter(&self, id: &str) -> Result<Adapter> {
        let wanted = id.trim().to_ascii_lowercase();
        let backend = wanted.split_once(':').map_or(&*wanted, |(backend, _)| backend);
        let mut found = self.survey_where(|name| name == backend).adapters.into_iter();
        match found.find(|adapter| wanted == backend || adapter.id() == wanted) {
            Some(adapter) => Ok(adapter),
            None => bail!(Unsupported, "there is no device `{id}`\n{}", self.survey()),
        }
    }

    /// Opens the device that [`adapter`](Self::adapter) finds.
    pub fn open(&self, id: &str) -> Result<Device> {
        self.adapter(id)?.open()
    }
}

impl fmt::Debug for Backends {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|backend| backend.name())).finish()
    }
}

/// A line for each device, and one for each reason why something is missing.
impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for adapter in &self.adapters {
            let Description { name, absent_formats, .. } = adapter.description();
            lines.push(format!("{}  {name}", adapter.id()));
            for (format, why) in absent_formats {
                lines.push(format!("  it cannot load {format}: {why}"));
            }
        }
        for Unavailable { backend, reason } in &self.unavailable {
            lines.push(format!("{backend} is unavailable: {reason}"));
        }
        f.write_str(&lines.join("\n"))
    }
}
