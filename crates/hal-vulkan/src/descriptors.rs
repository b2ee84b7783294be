//! Descriptor sets, cached by their contents. Writing a new set costs more than a launch.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk::{self, Handle};
use hal_core::Result;
use hal_core::driver::Argument;
use smallvec::SmallVec;

use crate::context::Context;
use crate::convert::{Checked, error};
use crate::memory::Place;
use crate::program::Set;
use crate::texture::VulkanTexture;

/// A queue empties its cache once it holds this many sets.
const MAX_CACHED_SETS: usize = 16 << 10;
/// Each pool has twice the sets of the last, between these bounds.
const MIN_POOL_SETS: u32 = 16;
const MAX_POOL_SETS: u32 = 1024;

pub(crate) struct DescriptorPool {
    raw: vk::DescriptorPool,
    sets: u32,
    context: Arc<Context>,
}

impl DescriptorPool {
    /// A pool for `sets` ordinary sets, in which one with `bindings` fits too.
    fn new(context: &Arc<Context>, sets: u32, bindings: u32) -> Result<Self> {
        use vk::DescriptorType as Kind;
        let sizes = [
            (Kind::STORAGE_BUFFER, 4),
            (Kind::UNIFORM_BUFFER_DYNAMIC, 1),
            (Kind::UNIFORM_BUFFER, 0),
            (Kind::COMBINED_IMAGE_SAMPLER, 1),
            (Kind::SAMPLED_IMAGE, 1),
            (Kind::STORAGE_IMAGE, 1),
            (Kind::SAMPLER, 1),
        ]
        .map(|(ty, each)| vk::DescriptorPoolSize { ty, descriptor_count: sets * each + bindings });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(sets).pool_sizes(&sizes);
        // SAFETY: every count is above zero, since a set has a binding.
        let raw = unsafe { context.create_descriptor_pool(&info, None) }
            .checked("vkCreateDescriptorPool")?;
        Ok(Self { raw, sets, context: context.clone() })
    }

    fn allocate(&self, layout: vk::DescriptorSetLayout) -> Result<vk::DescriptorSet, vk::Result> {
        let layouts = [layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.raw)
            .set_layouts(&layouts);
        // SAFETY: the pool belongs to one encoder, which is borrowed exclusively.
        unsafe { self.context.allocate_descriptor_sets(&info) }.map(|sets| sets[0])
    }
}

impl Drop for DescriptorPool {
    fn drop(&mut self) {
        // SAFETY: its owner keeps it until the commands that use its sets have run.
        unsafe { self.context.destroy_descriptor_pool(self.raw, None) };
    }
}

/// The layout, then four words for each binding: the block's id and buffer, the offset and the size;
/// or the texture's id, view and sampler, and zero.
type Key = Arc<[u64]>;

struct Cached {
    key: Key,
    raw: vk::DescriptorSet,
    /// The set that came next last time. Programs repeat their launches, so this saves a lookup.
    next: usize,
}

#[derive(Default)]
pub(crate) struct Descriptors {
    sets: Vec<Cached>,
    /// Where each key is in `sets`.
    index: HashMap<Key, usize>,
    /// The set last used.
    last: usize,
    pools: Vec<DescriptorPool>,
    /// The set being described.
    key: Vec<u64>,
}

impl Descriptors {
    /// The set that came next last time, if it is just these buffers again.
    ///
    /// # Safety
    ///
    /// The arguments' memory comes from this device.
    #[inline(always)]
    pub(crate) unsafe fn repeated(
        &mut self,
        set: &Set,
        arguments: &[Argument<'_>],
    ) -> Option<vk::DescriptorSet> {
        let next = self.sets.get(self.last)?.next;
        let Cached { key, raw, .. } = self.sets.get(next)?;
        let (_, bound) = key.split_first().filter(|&(&layout, _)| layout == set.layout.as_raw())?;
        let bound = bound.as_chunks::<4>().0;
        if bound.len() != set.bindings.len() {
            return None;
        }
        for (binding, &[block_id, _, offset, bytes]) in set.bindings.iter().zip(bound) {
            let Argument::Buffer(region) = arguments.get(binding.argument)? else { return None };
            // SAFETY: the caller guarantees the type.
            let place = unsafe { Place::of(region) };
            let is_storage = binding.kind == vk::DescriptorType::STORAGE_BUFFER;
            if !is_storage
                || (place.block_id, place.offset, region.bytes) != (block_id, offset, bytes)
            {
                return None;
            }
        }
        self.last = next;
        Some(*raw)
    }

    #[inline]
    pub(crate) fn begin(&mut self, set: &Set) {
        self.key.clear();
        self.key.push(set.layout.as_raw());
    }

    #[inline]
    pub(crate) fn bind(&mut self, place: Place, bytes: u64) {
        self.key.extend([place.block_id, place.buffer.as_raw(), place.offset, bytes]);
    }

    pub(crate) fn bind_texture(&mut self, texture: &VulkanTexture) {
        self.key.extend([texture.id, texture.view.as_raw(), texture.sampler.raw.as_raw(), 0]);
    }

    /// The set with what was bound since [`begin`](Self::begin).
    ///
    /// # Safety
    ///
    /// Each of the set's bindings was given a live range that is valid for its type.
    #[inline]
    pub(crate) unsafe fn finish(
        &mut self,
        context: &Arc<Context>,
        set: &Set,
    ) -> Result<vk::DescriptorSet> {
        let guess = self.sets.get(self.last).map(|last| last.next);
        self.last = match guess.filter(|&guess| *self.sets[guess].key == *self.key) {
            Some(guess) => guess,
            // SAFETY: the caller vouches for the ranges.
            None => unsafe { self.look_up(context, set) }?,
        };
        Ok(self.sets[self.last].raw)
    }

    unsafe fn look_up(&mut self, context: &Arc<Context>, set: &Set) -> Result<usize> {
        let found = match self.index.get(self.key.as_slice()) {
            Some(&found) => found,
            // SAFETY: the caller vouches for the ranges.
            None => unsafe { self.create(context, set) }?,
        };
        self.sets[self.last].next = found;
        Ok(found)
    }

    #[cold]
    unsafe fn create(&mut self, context: &Arc<Context>, set: &Set) -> Result<usize> {
        use vk::Result as Code;
        let raw = match self.pools.last().map(|pool| pool.allocate(set.layout)) {
            None | Some(Err(Code::ERROR_OUT_OF_POOL_MEMORY | Code::ERROR_FRAGMENTED_POOL)) => {
                let sets = self
                    .pools
                    .last()
                    .map_or(MIN_POOL_SETS, |pool| (2 * pool.sets).min(MAX_POOL_SETS));
                let pool = DescriptorPool::new(context, sets, set.bindings.len() as u32)?;
                self.pools.push_mut(pool).allocate(set.layout)
            }
            Some(result) => result,
        }
        .map_err(|code| error("vkAllocateDescriptorSets", code))?;

        let describe = |&[_, object, second, range]: &[u64; 4]| {
            let image_view = Handle::from_raw(object);
            let sampler = Handle::from_raw(second);
            (
                [vk::DescriptorBufferInfo {
                    buffer: Handle::from_raw(object),
                    offset: second,
                    range,
                }],
                [vk::DescriptorImageInfo {
                    sampler,
                    image_view,
                    image_layout: vk::ImageLayout::GENERAL,
                }],
            )
        };
        let both: SmallVec<[_; 8]> = self.key[1..].as_chunks().0.iter().map(describe).collect();
        let writes = set.bindings.iter().zip(&both).map(|(binding, (buffer, image))| {
            let write = vk::WriteDescriptorSet::default().dst_set(raw).dst_binding(binding.number);
            let write = write.descriptor_type(binding.kind);
            if buffer[0].range == 0 { write.image_info(image) } else { write.buffer_info(buffer) }
        });
        // SAFETY: the set is new, and the caller vouches for the ranges.
        unsafe { context.update_descriptor_sets(&writes.collect::<SmallVec<[_; 8]>>(), &[]) };
        let key = Key::from(self.key.as_slice());
        let position = self.sets.len();
        self.index.insert(key.clone(), position);
        self.sets.push(Cached { key, raw, next: position });
        Ok(position)
    }

    /// Empties a full cache, handing over its pools to be kept until their commands have run.
    pub(crate) fn evict_into(&mut self, pools: &mut Vec<DescriptorPool>) {
        if self.sets.len() >= MAX_CACHED_SETS {
            self.sets.clear();
            self.index.clear();
            self.last = 0;
            pools.append(&mut self.pools);
        }
    }
}
