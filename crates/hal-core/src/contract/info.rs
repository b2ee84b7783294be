//! What a device offers, and the checks that every request passes before a backend sees it.

use super::descriptors::{BufferDesc, BufferInfo, ContextDesc, MemoryDomain, QueueDesc};
use super::error::{Result, bail, check_limit};

/// The broad family of an accelerator. Numbers without a name here are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AcceleratorClass(u16);

impl AcceleratorClass {
    /// None of the named families, such as a CPU.
    pub const OTHER: Self = Self(0);
    /// A neural processing unit.
    pub const NPU: Self = Self(1);
    /// A graphics processor.
    pub const GPU: Self = Self(2);
    /// A digital signal processor.
    pub const DSP: Self = Self(3);

    /// The class with this number.
    pub const fn new(value: u16) -> Self {
        Self(value)
    }

    /// The class's number.
    pub const fn get(self) -> u16 {
        self.0
    }
}

/// Which hardware a device is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceIdentity {
    /// The driver's identifier for the device; all zero if it gives none.
    pub uuid: [u8; 16],
    /// The device's family.
    pub class: AcceleratorClass,
    /// A PCI vendor id, or a Khronos one from `0x10000` up.
    pub vendor_id: u32,
    /// The vendor's number for the model; zero if it gives none.
    pub device_id: u32,
}

bitflags::bitflags! {
    /// Memory domains and services of a device. Unassigned bits are kept and enable nothing.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities: u64 {
        /// [`MemoryDomain::Host`] buffers can be allocated.
        const HOST_VISIBLE_MEMORY = 1 << 0;
        /// [`MemoryDomain::Device`] buffers can be allocated.
        const DEVICE_LOCAL_MEMORY = 1 << 1;
        /// Pending events can be cancelled.
        const EVENT_CANCELLATION = 1 << 2;
        /// Reserved for importing and exporting memory.
        const EXTERNAL_MEMORY = 1 << 3;
        /// Reserved.
        const SECURE_CONTEXTS = 1 << 4;
        /// [`MemoryDomain::Shared`] buffers can be allocated.
        const SHARED_MEMORY = 1 << 5;
    }
}

impl Capabilities {
    /// The bits that stand for a memory domain.
    pub const MEMORY_DOMAINS: Self =
        Self::HOST_VISIBLE_MEMORY.union(Self::DEVICE_LOCAL_MEMORY).union(Self::SHARED_MEMORY);
    /// The bits that no device may set.
    pub const RESERVED: Self = Self::EXTERNAL_MEMORY.union(Self::SECURE_CONTEXTS);

    /// Whether buffers can be allocated in `domain`. No domain implies another.
    pub const fn supports_memory_domain(self, domain: MemoryDomain) -> bool {
        self.contains(match domain {
            MemoryDomain::Host => Self::HOST_VISIBLE_MEMORY,
            MemoryDomain::Device => Self::DEVICE_LOCAL_MEMORY,
            MemoryDomain::Shared => Self::SHARED_MEMORY,
        })
    }
}

/// How many objects a device holds, and how large. A context is an opened device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceLimits {
    /// Devices open at once from one adapter.
    pub max_contexts: u32,
    /// Live allocations; views and empty buffers do not count.
    pub max_buffers_per_context: u32,
    /// Live compiled kernels.
    pub max_programs_per_context: u32,
    /// Live queues, the default one included.
    pub max_queues_per_context: u32,
    /// Live events.
    pub max_events_per_context: u32,
    /// Parameters of one kernel.
    pub max_bindings_per_submission: u32,
    /// Bytes in one allocation.
    pub max_buffer_bytes: u64,
    /// Bytes of code in one program.
    pub max_artifact_bytes: u64,
}

/// Why a backend's [`DeviceInfo`] is unusable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceInfoError {
    /// A bit of [`Capabilities::RESERVED`] is set.
    #[error("the device advertises a reserved capability")]
    ReservedCapabilities,
    /// No memory domain is advertised.
    #[error("the device advertises no memory domain")]
    MissingMemoryDomain,
    /// A limit is zero.
    #[error("the device advertises a limit of zero")]
    ZeroLimit,
}

/// A device's identity, capabilities and limits. It never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceInfo {
    /// Which hardware this is.
    pub identity: DeviceIdentity,
    /// What it can do.
    pub capabilities: Capabilities,
    /// How much of it.
    pub limits: DeviceLimits,
}

impl DeviceInfo {
    /// Checks that the description is one that a device may give.
    pub const fn validate(self) -> Result<(), DeviceInfoError> {
        let limits = self.limits;
        if self.capabilities.intersects(Capabilities::RESERVED) {
            Err(DeviceInfoError::ReservedCapabilities)
        } else if !self.capabilities.intersects(Capabilities::MEMORY_DOMAINS) {
            Err(DeviceInfoError::MissingMemoryDomain)
        } else if limits.max_contexts == 0
            || limits.max_buffers_per_context == 0
            || limits.max_programs_per_context == 0
            || limits.max_queues_per_context == 0
            || limits.max_events_per_context == 0
            || limits.max_bindings_per_submission == 0
            || limits.max_buffer_bytes == 0
            || limits.max_artifact_bytes == 0
        {
            Err(DeviceInfoError::ZeroLimit)
        } else {
            Ok(())
        }
    }

    /// Checks a request to open the device. Every flag is reserved, so any gives `Unsupported`.
    pub fn validate_context_desc(self, desc: ContextDesc) -> Result<()> {
        if !desc.flags.is_empty() {
            bail!(Unsupported, "context flags {:#x} are reserved; pass none", desc.flags.bits());
        }
        Ok(())
    }

    /// Checks an allocation's size (`ResourceLimit`), then its domain (`Unsupported`).
    pub fn validate_buffer_desc(self, desc: BufferDesc) -> Result<()> {
        let allowed = self.limits.max_buffer_bytes;
        check_limit("the buffer's size in bytes", "max_buffer_bytes", desc.bytes(), allowed)?;
        self.validate_memory_domain(desc.domain)
    }

    pub(crate) fn validate_memory_domain(self, domain: MemoryDomain) -> Result<()> {
        if !self.capabilities.supports_memory_domain(domain) {
            bail!(Unsupported, "the device has no {domain:?} memory; choose another domain");
        }
        Ok(())
    }

    /// Checks the request, then that the backend allocated exactly that (`Incompatible`).
    pub fn validate_buffer_info(self, requested: BufferDesc, actual: BufferInfo) -> Result<()> {
        self.validate_buffer_desc(requested)?;
        if actual.desc() != requested {
            bail!(Incompatible, "asked for {requested:?} but was given {:?}", actual.desc());
        }
        Ok(())
    }

    /// Checks a request for a queue. Every flag is reserved, so any gives `Unsupported`.
    pub fn validate_queue_desc(self, desc: QueueDesc) -> Result<()> {
        if !desc.flags.is_empty() {
            bail!(Unsupported, "queue flags {:#x} are reserved; pass none", desc.flags.bits());
        }
        Ok(())
    }

    /// Gives `Unsupported` unless the device can cancel pending work.
    pub fn validate_event_cancellation(self) -> Result<()> {
        if !self.capabilities.contains(Capabilities::EVENT_CANCELLATION) {
            bail!(Unsupported, "the device cannot cancel work once it is issued");
        }
        Ok(())
    }
}
