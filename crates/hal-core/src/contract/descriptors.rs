//! Requests for contexts, queues and memory, and what an allocation turned out to be.

use super::error::{BackendError, Result, bail};

bitflags::bitflags! {
    /// Reserved flags of a [`ContextDesc`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ContextFlags: u32 {
        /// Reserved.
        const SECURE = 1;
    }

    /// Reserved flags of a [`QueueDesc`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct QueueFlags: u32 {
        /// Reserved: every queue is in order without it.
        const IN_ORDER = 1;
    }

    /// What a buffer may be used for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct BufferUsage: u32 {
        /// Reads, and the source of a copy.
        const TRANSFER_SOURCE = 1;
        /// Writes, fills, and the destination of a copy.
        const TRANSFER_DESTINATION = 2;
        /// Kernels that only read it.
        const PROGRAM_INPUT = 4;
        /// Kernels that only write it.
        const PROGRAM_OUTPUT = 8;
        /// Kernels that read it, write it, or both.
        const MUTABLE_STATE = 16;
    }

    /// Where an allocation really lies.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BufferProperties: u32 {
        /// The host can reach it.
        const HOST_VISIBLE = 1;
        /// It is the device's own memory.
        const DEVICE_LOCAL = 2;
        /// Kernels use this very allocation, with no copy.
        const DIRECT_BINDING = 4;
    }
}

impl BufferUsage {
    /// Whether any kernel may use the buffer.
    pub const fn is_program_visible(self) -> bool {
        self.intersects(Self::PROGRAM_INPUT.union(Self::PROGRAM_OUTPUT).union(Self::MUTABLE_STATE))
    }

    /// Whether a kernel may use the buffer so. Input and output together do not allow `ReadWrite`.
    #[inline]
    pub const fn allows_access(self, access: AccessMode) -> bool {
        self.intersects(Self::MUTABLE_STATE.union(match access {
            AccessMode::Read => Self::PROGRAM_INPUT,
            AccessMode::Write => Self::PROGRAM_OUTPUT,
            AccessMode::ReadWrite => Self::empty(),
        }))
    }
}

/// A request to open a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ContextDesc {
    /// Must be empty.
    pub flags: ContextFlags,
}

impl ContextDesc {
    /// A request with these flags.
    pub const fn new(flags: ContextFlags) -> Self {
        Self { flags }
    }
}

/// A request for a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct QueueDesc {
    /// Must be empty.
    pub flags: QueueFlags,
}

impl QueueDesc {
    /// A request with these flags.
    pub const fn new(flags: QueueFlags) -> Self {
        Self { flags }
    }
}

/// Where a buffer lives. Kernels can use all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum MemoryDomain {
    /// Fastest for the host. It maps.
    Host = 1,
    /// Fastest for kernels. It never maps.
    Device = 2,
    /// One allocation that the host maps in place, as near to the device as that allows.
    Shared = 3,
}

impl TryFrom<u8> for MemoryDomain {
    type Error = BackendError;

    fn try_from(value: u8) -> Result<Self> {
        match value {
            1 => Ok(Self::Host),
            2 => Ok(Self::Device),
            3 => Ok(Self::Shared),
            _ => bail!(InvalidArgument, "{value} is not a memory domain; they are 1 to 3"),
        }
    }
}

/// What a kernel does to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum AccessMode {
    /// It only reads.
    Read = 1,
    /// It only writes.
    Write = 2,
    /// It may do both.
    ReadWrite = 3,
}

impl AccessMode {
    /// Whether the contents may change.
    #[inline]
    pub const fn writes(self) -> bool {
        !matches!(self, Self::Read)
    }
}

impl TryFrom<u8> for AccessMode {
    type Error = BackendError;

    fn try_from(value: u8) -> Result<Self> {
        match value {
            1 => Ok(Self::Read),
            2 => Ok(Self::Write),
            3 => Ok(Self::ReadWrite),
            _ => bail!(InvalidArgument, "{value} is not an access mode; they are 1 to 3"),
        }
    }
}

/// A request for one nonempty allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferDesc {
    bytes: u64,
    alignment: u64,
    /// Where it is to live.
    pub domain: MemoryDomain,
    /// What it may be used for.
    pub usage: BufferUsage,
}

impl BufferDesc {
    /// Gives `InvalidArgument` for no bytes, an alignment that is not a power of two, or a usage
    /// that is empty or has unknown bits.
    pub fn new(
        bytes: u64,
        alignment: u64,
        domain: MemoryDomain,
        usage: BufferUsage,
    ) -> Result<Self> {
        if bytes == 0 {
            bail!(InvalidArgument, "an allocation needs at least one byte");
        }
        if !alignment.is_power_of_two() {
            bail!(InvalidArgument, "the alignment {alignment} is not a power of two");
        }
        if usage.is_empty() || !BufferUsage::all().contains(usage) {
            bail!(InvalidArgument, "the usage {:#x} is empty or has unknown bits", usage.bits());
        }
        Ok(Self { bytes, alignment, domain, usage })
    }

    /// The size; never zero.
    pub const fn bytes(self) -> u64 {
        self.bytes
    }

    /// The alignment in bytes; a power of two.
    pub const fn alignment(self) -> u64 {
        self.alignment
    }
}

/// What a backend allocated for a [`BufferDesc`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferInfo {
    desc: BufferDesc,
    allocation_bytes: u64,
    alignment: u64,
    properties: BufferProperties,
}

impl BufferInfo {
    /// Gives `InvalidArgument` for a zero or an unknown property, and `Incompatible` when the
    /// allocation falls short of `desc` in size, alignment or properties.
    pub fn new(
        desc: BufferDesc,
        allocation_bytes: u64,
        alignment: u64,
        properties: BufferProperties,
    ) -> Result<Self> {
        let info = Self { desc, allocation_bytes, alignment, properties };
        if allocation_bytes == 0 || alignment == 0 || !BufferProperties::all().contains(properties)
        {
            bail!(InvalidArgument, "{info:?} has a zero size, a zero alignment or unknown bits");
        }
        if allocation_bytes < desc.bytes
            || !alignment.is_power_of_two()
            || alignment < desc.alignment
        {
            bail!(Incompatible, "{info:?} is smaller or less aligned than was asked");
        }
        let mut needed = match desc.domain {
            MemoryDomain::Host => BufferProperties::HOST_VISIBLE,
            MemoryDomain::Device => BufferProperties::DEVICE_LOCAL,
            MemoryDomain::Shared => {
                BufferProperties::HOST_VISIBLE | BufferProperties::DIRECT_BINDING
            }
        };
        if desc.usage.is_program_visible() {
            needed |= BufferProperties::DIRECT_BINDING;
        }
        if !properties.contains(needed) {
            bail!(Incompatible, "{info:?} lacks {:?}", needed - properties);
        }
        Ok(info)
    }

    /// The request.
    pub const fn desc(self) -> BufferDesc {
        self.desc
    }

    /// The bytes set aside, padding included.
    pub const fn allocation_bytes(self) -> u64 {
        self.allocation_bytes
    }

    /// The alignment in bytes.
    pub const fn alignment(self) -> u64 {
        self.alignment
    }

    /// Where the allocation lies.
    pub const fn properties(self) -> BufferProperties {
        self.properties
    }
}
