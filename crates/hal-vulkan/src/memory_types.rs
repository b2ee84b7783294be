//! Choosing memory types.
//!
//! An integrated GPU has only the host's memory, but AMD's drivers call just a part of it device-local, and
//! that may be as little as 256 MiB. So there the other heaps take over once it is full. On a discrete GPU
//! they would be many times slower, and a full heap is an error.

use std::cmp::Reverse;

use ash::vk::{self, MemoryPropertyFlags as Flags};

pub(crate) const MAPPABLE: Flags =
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

/// A device's memory types and heaps.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub(crate) memory: &'a vk::PhysicalDeviceMemoryProperties,
    /// Whether the device's memory is the host's.
    pub(crate) is_unified: bool,
}

/// The memory type for each purpose.
#[derive(Debug, PartialEq)]
pub(crate) struct Types {
    /// These are in the order to try them.
    pub(crate) device: Vec<u32>,
    pub(crate) host: u32,
    pub(crate) shared: u32,
    pub(crate) download: u32,
}

impl Layout<'_> {
    pub(crate) fn flags(self, kind: u32) -> Flags {
        self.memory.memory_types[kind as usize].property_flags
    }

    pub(crate) fn heap_index(self, kind: u32) -> usize {
        self.memory.memory_types[kind as usize].heap_index as usize
    }

    fn heap_bytes(self, kind: u32) -> u64 {
        self.memory.memory_heaps[self.heap_index(kind)].size
    }

    fn kinds(self) -> impl Iterator<Item = u32> {
        0..self.memory.memory_type_count
    }

    /// `first`, and with unified memory a type in each other heap, the largest heap first.
    fn with_fallbacks(self, first: u32, allowed: u32) -> Vec<u32> {
        let mut kinds = vec![first];
        if !self.is_unified {
            return kinds;
        }
        for heap in (0..self.memory.memory_heaps_as_slice().len())
            .filter(|&heap| heap != self.heap_index(first))
        {
            let in_heap = self.kinds().filter(|&kind| self.heap_index(kind) == heap);
            let mask = in_heap.fold(0, |mask, kind| mask | 1 << kind);
            // The GPU is slower on memory that the host caches, since it must snoop those caches.
            let preferences = [(Flags::DEVICE_LOCAL, true), (Flags::HOST_CACHED, false)];
            let types = self.memory.memory_types_as_slice();
            if let Some(kind) = choose_type(types, allowed & mask, Flags::empty(), &preferences) {
                kinds.push(kind);
            }
        }
        kinds[1..].sort_by_key(|&kind| Reverse(self.heap_bytes(kind)));
        kinds
    }

    /// The types for buffers, among the `allowed` ones.
    pub(crate) fn for_buffers(self, allowed: u32) -> Option<Types> {
        let types = self.memory.memory_types_as_slice();
        let choose =
            |required, preferences: &[_]| choose_type(types, allowed, required, preferences);
        let cached = (Flags::HOST_CACHED, true);
        let local = |wanted| (Flags::DEVICE_LOCAL, wanted);
        let largest = |needed: Flags| {
            let suited = self.kinds().filter(|&kind| self.flags(kind).contains(needed));
            suited.map(|kind| self.heap_bytes(kind)).max()
        };
        // AMD's own driver shows the host only 256 MiB of an integrated GPU's device-local memory.
        let can_map_all = self.is_unified
            && largest(Flags::DEVICE_LOCAL | MAPPABLE) >= largest(Flags::DEVICE_LOCAL);
        let device = choose(Flags::DEVICE_LOCAL, &[(MAPPABLE, can_map_all), cached])?;
        Some(Types {
            device: self.with_fallbacks(device, allowed),
            host: choose(MAPPABLE, &[cached, local(false)])?,
            shared: choose(MAPPABLE, &[local(true), cached])?,
            // Reading uncached memory is many times slower, so here caching beats coherence.
            download: choose(Flags::HOST_VISIBLE, &[cached, (MAPPABLE, true), local(false)])?,
        })
    }

    /// The types for an image, among the `allowed` ones and in the order to try them.
    pub(crate) fn for_images(self, allowed: u32) -> Option<Vec<u32>> {
        let preferences = [(Flags::DEVICE_LOCAL, true), (Flags::HOST_VISIBLE, false)];
        let types = self.memory.memory_types_as_slice();
        let first = choose_type(types, allowed, Flags::empty(), &preferences)?;
        Some(self.with_fallbacks(first, allowed))
    }

    /// The sizes of the heaps that `Device` buffers can lie in.
    pub(crate) fn device_heap_bytes(self) -> Vec<u64> {
        let kinds = self.for_buffers(u32::MAX).map(|types| types.device).unwrap_or_default();
        kinds.into_iter().map(|kind| self.heap_bytes(kind)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCAL: Flags = Flags::DEVICE_LOCAL;

    /// Each type is its heap and its flags. The heaps' sizes are in MiB.
    fn memory(heaps: &[u64], types: &[(u32, Flags)]) -> vk::PhysicalDeviceMemoryProperties {
        let heap = |mib: &u64| vk::MemoryHeap::default().size(mib << 20);
        let kind =
            |&(heap_index, property_flags): &_| vk::MemoryType { property_flags, heap_index };
        vk::PhysicalDeviceMemoryProperties::default()
            .memory_heaps(&heaps.iter().map(heap).collect::<Vec<_>>())
            .memory_types(&types.iter().map(kind).collect::<Vec<_>>())
    }

    /// What AMD's own driver reports: device-local memory, the host's, and a window that both reach.
    fn amd(heaps: [u64; 3]) -> vk::PhysicalDeviceMemoryProperties {
        let special = Flags::DEVICE_COHERENT_AMD | Flags::DEVICE_UNCACHED_AMD;
        let usual =
            [(0, LOCAL), (1, MAPPABLE), (2, LOCAL | MAPPABLE), (1, MAPPABLE | Flags::HOST_CACHED)];
        memory(&heaps, &[usual, usual.map(|(heap, flags)| (heap, flags | special))].concat())
    }

    #[test]
    fn a_discrete_gpu_keeps_its_visible_window_for_shared_buffers() {
        let types = [
            (1, Flags::empty()),
            (0, LOCAL | Flags::PROTECTED),
            (2, LOCAL | MAPPABLE),
            (0, LOCAL),
            (1, MAPPABLE),
            (1, MAPPABLE | Flags::HOST_CACHED),
        ];
        let layout = Layout { memory: &memory(&[8192, 24_000, 246], &types), is_unified: false };
        assert_eq!(
            layout.for_buffers(u32::MAX),
            Some(Types { device: vec![3], host: 5, shared: 2, download: 5 })
        );
    }

    #[test]
    fn a_discrete_gpu_never_falls_back_to_the_hosts_memory() {
        let layout = Layout { memory: &amd([7936, 8176, 256]), is_unified: false };
        assert_eq!(layout.device_heap_bytes(), [7936 << 20]);
        assert_eq!(layout.for_images(u32::MAX), Some(vec![0]));
    }

    #[test]
    fn an_integrated_amd_gpu_falls_back_to_its_largest_heap() {
        let layout = Layout { memory: &amd([3840, 13_991, 256]), is_unified: true };
        assert_eq!(
            layout.for_buffers(u32::MAX),
            Some(Types { device: vec![0, 1, 2], host: 3, shared: 2, download: 3 })
        );
        assert_eq!(layout.for_images(0b1101), Some(vec![0, 3, 2]));
    }

    #[test]
    fn the_least_device_local_memory_leaves_the_hosts_usable() {
        let layout = Layout { memory: &amd([256, 15_800, 256]), is_unified: true };
        assert_eq!(layout.device_heap_bytes(), [256 << 20, 15_800 << 20, 256 << 20]);
    }

    #[test]
    fn only_downloads_use_memory_that_is_cached_but_not_coherent() {
        let cached = LOCAL | Flags::HOST_VISIBLE | Flags::HOST_CACHED;
        let memory = memory(&[8192], &[(0, LOCAL), (0, LOCAL | MAPPABLE), (0, cached)]);
        assert_eq!(
            Layout { memory: &memory, is_unified: true }.for_buffers(u32::MAX),
            Some(Types { device: vec![1], host: 1, shared: 1, download: 2 })
        );
    }
}
