//! A device before it is opened.

use std::fmt;
use std::sync::Arc;

use super::engine::Quota;
use crate::Description;
use crate::contract::driver;

/// A device that can be opened.
#[derive(Clone)]
pub struct Adapter(pub(crate) Arc<AdapterShared>);

pub(crate) struct AdapterShared {
    backend: &'static str,
    id: String,
    pub(crate) driver: Box<dyn driver::Adapter>,
    /// How many devices are open from it.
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
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Adapter({}, {:?})", self.id(), self.description().name)
    }
}
