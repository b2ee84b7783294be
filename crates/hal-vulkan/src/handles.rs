//! A device's native handles, as the `raw` module lends them and takes them from a caller.

/// A device's handles, valid while it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawDevice {
    /// The `VkInstance`.
    pub instance: u64,
    /// The `VkPhysicalDevice`.
    pub physical_device: u64,
    /// The `VkDevice`.
    pub device: u64,
    /// The family of all our queues.
    pub queue_family: u32,
}

impl RawDevice {
    /// These handles, for [`adopt_device`](crate::raw::adopt_device).
    pub const fn new(instance: u64, physical_device: u64, device: u64, queue_family: u32) -> Self {
        Self { instance, physical_device, device, queue_family }
    }
}

/// A caller's device, and how it was created.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Adoption<'a> {
    /// Its handles.
    pub device: RawDevice,
    /// A `VkQueue` of that family, which can compute. All our queues submit to it.
    pub queue: u64,
    /// The instance's `apiVersion`, 1.2 at least.
    pub api_version: u32,
    /// The features that were enabled, as the specification spells them. They include
    /// [`REQUIRED_FEATURES`](crate::raw::REQUIRED_FEATURES).
    pub features: &'a [&'a str],
    /// The device extensions that were enabled.
    pub extensions: &'a [&'a str],
}

impl<'a> Adoption<'a> {
    /// A device with these features, and no extensions.
    pub const fn new(
        device: RawDevice,
        queue: u64,
        api_version: u32,
        features: &'a [&'a str],
    ) -> Self {
        Self { device, queue, api_version, features, extensions: &[] }
    }

    /// Names its extensions.
    #[must_use]
    pub const fn extensions(self, extensions: &'a [&'a str]) -> Self {
        Self { extensions, ..self }
    }
}
