//! Finding devices and choosing one.

use std::cmp::Reverse;
use std::sync::Arc;
use std::{env, fmt};

use crate::contract::error::bail;
use crate::runtime::engine::Quota;
use crate::{BackendError, ContextDesc, Description, Device, ErrorKind, Format, Result, driver};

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
        first_failure.map_or_else(|| bail!(Unsupported, "no device {need}\n{survey}"), Err)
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

/// A line for each device and each reason, each after a line break.
impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for adapter in &self.adapters {
            let Description { name, absent_formats, .. } = adapter.description();
            lines.push(format!("{}  {name}", adapter.id()));
            lines.extend(
                absent_formats
                    .iter()
                    .map(|(format, why)| format!("  it cannot load {format}: {why}")),
            );
        }
        lines.extend(
            self.unavailable
                .iter()
                .map(|it| format!("{} is unavailable: {}", it.backend, it.reason)),
        );
        f.write_str(&lines.join("\n"))
    }
}

/// A device that can be opened.
#[derive(Clone)]
pub struct Adapter(pub(crate) Arc<AdapterShared>);

pub(crate) struct AdapterShared {
    backend: &'static str,
    id: String,
    pub(crate) driver: Box<dyn driver::Adapter>,
    pub(crate) contexts: Quota,
}

impl Adapter {
    pub(crate) fn new(
        backend: &'static str,
        index: impl fmt::Display,
        driver: Box<dyn driver::Adapter>,
    ) -> Self {
        let contexts = Quota::new("max_contexts", driver.description().info.limits.max_contexts);
        let id = format!("{backend}:{index}");
        Self(Arc::new(AdapterShared { backend, id, driver, contexts }))
    }

    /// The id, such as `vulkan:0`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The backend's name.
    pub fn backend(&self) -> &'static str {
        self.0.backend
    }

    /// What the device is and can do.
    pub fn description(&self) -> &Description {
        self.0.driver.description()
    }

    /// A name to store tuning results under, fit for a file. It stays the same from run to run and for
    /// identical devices, and changes with the model or the driver's version. An [`id`](Self::id) does neither.
    pub fn key(&self) -> String {
        let Description { name, driver, info, .. } = self.description();
        let identity = format!(
            "{name}\0{driver}\0{:x}\0{:x}",
            info.identity.vendor_id, info.identity.device_id
        );
        // FNV-1a, since the standard library's hash may change between releases.
        let hash = identity.bytes().fold(0xcbf2_9ce4_8422_2325u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let words = name
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let words: Vec<_> = [self.backend()].into_iter().chain(words.take(4)).collect();
        format!("{}-{hash:016x}", words.join("-").to_ascii_lowercase())
    }

    /// Opens the device, with all of its features and its real limits.
    pub fn open(&self) -> Result<Device> {
        self.open_with(ContextDesc::default())
    }

    /// Opens the device as `desc` asks.
    pub fn open_with(&self, desc: ContextDesc) -> Result<Device> {
        let _span = tracing::debug_span!("open", device = self.id()).entered();
        Device::open(self, desc).map_err(|e| e.with_backend(self.backend()).with_operation("open"))
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Adapter({}, {:?})", self.id(), self.description().name)
    }
}
