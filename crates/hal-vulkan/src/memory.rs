//! Choosing memory types, and the buffers and staging memory made from them.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};
use hal_core::driver::{self, Direction, MemoryTraits, Owner, Region, StagingRange, lock};
use hal_core::{BufferDesc, BufferInfo, BufferProperties, ErrorKind, MemoryDomain, Result};

use crate::convert::{Checked, unsupported};
use crate::device::Context;
use crate::heap::{Block, Chunk, GRANULE, Heap, fresh_id};

const MAPPABLE: Flags =
    Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

/// The best of the `allowed` types that have `required`. Earlier preferences weigh more; each is a
/// flag, and whether it should be there.
fn choose_type(
    types: &[vk::MemoryType],
    allowed: u32,
    required: Flags,
    preferences: &[(Flags, bool)],
) -> Option<u32> {
    // Protected, lazily allocated and vendor-specific types need features that are not enabled.
    let ordinary = MAPPABLE | Flags::DEVICE_LOCAL | Flags::HOST_CACHED;
    (0..)
        .zip(types.iter().map(|kind| kind.property_flags))
        .filter(|&(index, flags)| {
            allowed & (1 << index) != 0 && flags.contains(required) && ordinary.contains(flags)
        })
        .min_by_key(|&(_, flags)| {
            preferences.iter().fold(0, |misses, &(flag, wanted)| {
                2 * misses + u32::from(flags.contains(flag) != wanted)
            })
        })
        .map(|(index, _)| index)
}

/// The memory type for each purpose.
#[derive(Debug, PartialEq)]
struct Types {
    device: u32,
    host: u32,
    shared: u32,
    download: u32,
}

impl Types {
    fn choose(types: &[vk::MemoryType], allowed: u32, unified: bool) -> Option<Self> {
        let choose =
            |required, preferences: &[_]| choose_type(types, allowed, required, preferences);
        let (cached, local) = ((Flags::HOST_CACHED, true), |wanted| (Flags::DEVICE_LOCAL, wanted));
        Some(Self {
            device: choose(Flags::DEVICE_LOCAL, &[(MAPPABLE, unified), cached])?,
            host: choose(MAPPABLE, &[cached, local(false)])?,
            shared: choose(MAPPABLE, &[local(true), cached])?,
            // Reading uncached memory is many times slower, so here caching beats coherence.
            download: choose(Flags::HOST_VISIBLE, &[cached, (MAPPABLE, true), local(false)])?,
        })
    }
}

pub(crate) struct Heaps {
    device: Arc<Heap>,
    host: Arc<Heap>,
    shared: Arc<Heap>,
    upload: Arc<Heap>,
    download: Arc<Heap>,
    /// For values that are passed as uniforms.
    pub(crate) constants: Arc<Heap>,
    /// By memory type. They hold nothing else, so no buffer shares a page with an image.
    images: Mutex<BTreeMap<u32, Arc<Heap>>>,
    /// The memory types that a block can have.
    allowed: u32,
}

impl Heaps {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let (types, unified) =
            (context.physical.memory.memory_types_as_slice(), context.physical.unified_memory);
        // AMD's own driver shows the host only 256 MiB of an integrated GPU's memory.
        let largest = |needed: Flags| {
            let suited = types.iter().filter(|kind| kind.property_flags.contains(needed));
            suited
                .filter_map(|it| context.physical.memory.memory_heaps.get(it.heap_index as usize))
                .map(|heap| heap.size)
                .max()
        };
        let unified =
            unified && largest(Flags::DEVICE_LOCAL | MAPPABLE) >= largest(Flags::DEVICE_LOCAL);
        let allowed = Block::unbound(context, GRANULE)?.1.memory_type_bits;
        let Types { device, host, shared, download } = Types::choose(types, allowed, unified)
            .ok_or_else(|| unsupported("the device lacks the memory types that Vulkan requires"))?;
        let map_device = unified && types[device as usize].property_flags.contains(MAPPABLE);
        Ok(Self {
            device: Heap::new(context, device, map_device),
            host: Heap::new(context, host, true),
            shared: Heap::new(context, shared, true),
            upload: Heap::new(context, host, true),
            download: Heap::new(context, download, true),
            constants: Heap::new(context, host, true),
            images: Mutex::default(),
            allowed,
        })
    }

    pub(crate) fn device_type(&self) -> u32 {
        self.device.kind
    }

    pub(crate) fn allocate(&self, desc: BufferDesc) -> Result<VulkanMemory> {
        let chunk = match desc.domain {
            MemoryDomain::Host => self.host.allocate(desc.bytes()),
            // A discrete GPU may show the host only 256 MiB of its memory.
            MemoryDomain::Shared => {
                self.shared.allocate(desc.bytes()).or_else(|error| match error.kind() {
                    ErrorKind::OutOfMemory => self.host.allocate(desc.bytes()),
                    _ => Err(error),
                })
            }
            _ => self.device.allocate(desc.bytes()),
        }?;
        let mut properties = BufferProperties::DIRECT_BINDING;
        properties.set(BufferProperties::HOST_VISIBLE, chunk.mapping().is_some());
        properties
            .set(BufferProperties::DEVICE_LOCAL, chunk.heap.flags.contains(Flags::DEVICE_LOCAL));
        // Vulkan aligns a mapping to 64 bytes at least.
        let info = BufferInfo::new(desc, chunk.bytes, 64, properties)?;
        Ok(VulkanMemory {
            start: Place::in_chunk(&chunk, 0),
            info,
            chunk: Some(chunk),
            _owner: None,
        })
    }

    pub(crate) fn allocate_staging(
        &self,
        bytes: usize,
        direction: Direction,
    ) -> Result<VulkanStaging> {
        let heap = if direction == Direction::Upload { &self.upload } else { &self.download };
        let chunk = heap.allocate(bytes as u64)?;
        Ok(VulkanStaging { pointer: chunk.require_mapping()?, chunk, direction })
    }

    /// A chunk with room for an image at its first multiple of the alignment.
    pub(crate) fn allocate_image(
        &self,
        context: &Arc<Context>,
        needs: &vk::MemoryRequirements,
    ) -> Result<Chunk> {
        let (types, allowed) = (
            context.physical.memory.memory_types_as_slice(),
            self.allowed & needs.memory_type_bits,
        );
        let kind = choose_type(
            types,
            allowed,
            Flags::empty(),
            &[(Flags::DEVICE_LOCAL, true), (Flags::HOST_VISIBLE, false)],
        )
        .ok_or_else(|| unsupported("the device has no memory type for both images and buffers"))?;
        let heap = lock(&self.images)
            .entry(kind)
            .or_insert_with(|| Heap::new(context, kind, false))
            .clone();
        heap.allocate(needs.size.saturating_add(needs.alignment.saturating_sub(GRANULE)))
    }

    fn lent_out(&self) -> Vec<Arc<Heap>> {
        let buffers = [&self.device, &self.host, &self.shared, &self.upload, &self.download];
        buffers.into_iter().chain(lock(&self.images).values()).cloned().collect()
    }

    pub(crate) fn cached_bytes(&self) -> u64 {
        let free: u64 = self.lent_out().iter().map(|heap| heap.reserved_and_free_bytes().1).sum();
        free + self.constants.reserved_and_free_bytes().0
    }

    pub(crate) fn trim(&self) {
        self.lent_out().iter().chain([&self.constants]).for_each(|heap| heap.trim());
    }
}

pub(crate) struct VulkanMemory {
    start: Place,
    info: BufferInfo,
    /// It has this if it is ours, and otherwise an owner.
    chunk: Option<Chunk>,
    _owner: Option<Owner>,
}

impl VulkanMemory {
    pub(crate) fn adopted(buffer: vk::Buffer, offset: u64, info: BufferInfo, owner: Owner) -> Self {
        Self {
            start: Place { buffer, block_id: fresh_id(), offset },
            info,
            chunk: None,
            _owner: Some(owner),
        }
    }
}

// SAFETY: a chunk is exclusive, and only coherent memory is mapped for buffers.
unsafe impl driver::Memory for VulkanMemory {
    fn info(&self) -> BufferInfo {
        self.info
    }

    fn traits(&self) -> MemoryTraits {
        let mapped = self.chunk.as_ref().filter(|chunk| chunk.mapping().is_some());
        match mapped.map(|chunk| chunk.heap.flags.contains(Flags::HOST_CACHED)) {
            None => MemoryTraits::empty(),
            Some(false) => MemoryTraits::DIRECT_WRITE,
            Some(true) => MemoryTraits::DIRECT_WRITE | MemoryTraits::DIRECT_READ,
        }
    }

    fn mapping(&self) -> Option<NonNull<u8>> {
        self.chunk.as_ref()?.mapping()
    }

    fn device_address(&self) -> Option<u64> {
        self.chunk.as_ref()?.address()
    }
}

pub(crate) struct VulkanStaging {
    chunk: Chunk,
    pointer: NonNull<u8>,
    direction: Direction,
}

// SAFETY: the pointer is only an address here; core keeps accesses through it apart.
unsafe impl Send for VulkanStaging {}
// SAFETY: as for `Send`.
unsafe impl Sync for VulkanStaging {}

// SAFETY: the block stays mapped while the chunk lives.
unsafe impl driver::Staging for VulkanStaging {
    fn pointer(&self) -> NonNull<u8> {
        self.pointer
    }

    fn synchronize(&self, offset: usize, bytes: usize) -> Result<()> {
        let Chunk { block, heap, .. } = &self.chunk;
        if heap.flags.contains(MAPPABLE) && !block.context.physical.options.force_staging {
            return Ok(());
        }
        let start = offset as u64 / GRANULE * GRANULE;
        let end = ((offset + bytes) as u64).next_multiple_of(GRANULE);
        let range = vk::MappedMemoryRange::default().memory(block.memory);
        let range = [range.offset(self.chunk.offset + start).size(end - start)];
        // SAFETY: the range is mapped, and whole atoms of this chunk, whose data flows one way.
        unsafe {
            match self.direction {
                Direction::Upload => block
                    .context
                    .flush_mapped_memory_ranges(&range)
                    .checked("vkFlushMappedMemoryRanges"),
                Direction::Download => block
                    .context
                    .invalidate_mapped_memory_ranges(&range)
                    .checked("vkInvalidateMappedMemoryRanges"),
            }
        }
    }
}

/// A place in a block.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) buffer: vk::Buffer,
    pub(crate) block_id: u64,
    pub(crate) offset: u64,
}

impl Place {
    #[inline]
    pub(crate) fn in_chunk(chunk: &Chunk, offset: u64) -> Self {
        Self { buffer: chunk.block.buffer, block_id: chunk.block.id, offset: chunk.offset + offset }
    }

    /// # Safety
    ///
    /// The memory comes from this backend.
    #[inline]
    pub(crate) unsafe fn of(region: &Region<'_>) -> Self {
        // SAFETY: the caller guarantees the type.
        let start = unsafe { region.memory_as::<VulkanMemory>() }.start;
        Self { offset: start.offset + region.offset, ..start }
    }

    /// # Safety
    ///
    /// The staging memory comes from this backend.
    pub(crate) unsafe fn of_staging(range: &StagingRange<'_>) -> Self {
        // SAFETY: the caller guarantees the type.
        Self::in_chunk(&unsafe { range.staging_as::<VulkanStaging>() }.chunk, range.offset as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(flags: &[Flags], unified: bool) -> Option<Types> {
        let types =
            flags.iter().map(|&property_flags| vk::MemoryType { property_flags, heap_index: 0 });
        Types::choose(&types.collect::<Vec<_>>(), u32::MAX, unified)
    }

    #[test]
    fn a_discrete_gpu_keeps_its_visible_window_for_shared_buffers() {
        let (local, cached) = (Flags::DEVICE_LOCAL, MAPPABLE | Flags::HOST_CACHED);
        let flags =
            [Flags::empty(), local | Flags::PROTECTED, local | MAPPABLE, local, MAPPABLE, cached];
        assert_eq!(
            choose(&flags, false),
            Some(Types { device: 3, host: 5, shared: 2, download: 5 })
        );
    }

    #[test]
    fn only_downloads_use_memory_that_is_cached_but_not_coherent() {
        let local = Flags::DEVICE_LOCAL;
        let flags = [local, local | MAPPABLE, local | Flags::HOST_VISIBLE | Flags::HOST_CACHED];
        assert_eq!(
            choose(&flags, true),
            Some(Types { device: 1, host: 1, shared: 1, download: 2 })
        );
    }
}
