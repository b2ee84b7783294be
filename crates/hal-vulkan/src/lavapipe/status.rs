//! The word in which a device's kernels report that their loops were cut short.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use ash::vk;
use hal_core::{BackendError, ErrorKind, Result};

use super::MAX_LOOP_TRIPS;
use crate::convert::{Checked, unsupported};

/// The probe makes one trip for each word. With three, it still has a loop if one trip is peeled off.
const STATUS_BYTES: u64 = 12;

/// The context owns it, so unlike other objects it cannot hold the context or a chunk of a heap.
#[derive(Default)]
pub(crate) struct LoopStatus {
    pub(crate) layout: vk::DescriptorSetLayout,
    pub(crate) set: vk::DescriptorSet,
    pool: vk::DescriptorPool,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapping: AtomicPtr<u32>,
}

impl LoopStatus {
    /// The type of the set's only binding, whose number is 0.
    pub(crate) const DESCRIPTOR_TYPE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

    /// # Safety
    ///
    /// `memory` and `layout` belong to `device`, and the layout has just that binding.
    pub(crate) unsafe fn new(
        device: &ash::Device,
        memory: &vk::PhysicalDeviceMemoryProperties,
        layout: vk::DescriptorSetLayout,
    ) -> Result<Self> {
        let mut status = Self { layout, ..Self::default() };
        match status.create_buffer(device, memory).and_then(|()| status.create_set(device)) {
            Ok(()) => Ok(status),
            Err(error) => {
                // SAFETY: nothing has used it.
                unsafe { status.destroy(device) };
                Err(error)
            }
        }
    }

    fn create_buffer(
        &mut self,
        device: &ash::Device,
        memory: &vk::PhysicalDeviceMemoryProperties,
    ) -> Result<()> {
        let info = vk::BufferCreateInfo::default()
            .size(STATUS_BYTES)
            .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
        let mappable =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory's type suits the buffer and can be mapped, and the mapping covers a word.
        unsafe {
            self.buffer = device.create_buffer(&info, None).checked("vkCreateBuffer")?;
            let needs = device.get_buffer_memory_requirements(self.buffer);
            let (index, _) = (0..)
                .zip(memory.memory_types_as_slice())
                .filter(|(index, _)| needs.memory_type_bits & (1 << index) != 0)
                .find(|(_, kind)| kind.property_flags.contains(mappable))
                .ok_or_else(|| unsupported("the device has no memory that the host can map"))?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            self.memory = device.allocate_memory(&info, None).checked("vkAllocateMemory")?;
            device.bind_buffer_memory(self.buffer, self.memory, 0).checked("vkBindBufferMemory")?;
            let mapping = device.map_memory(self.memory, 0, vk::WHOLE_SIZE, Default::default());
            let mapping = mapping.checked("vkMapMemory")?.cast::<u32>();
            mapping.write(0);
            self.mapping = mapping.into();
        }
        Ok(())
    }

    fn create_set(&mut self, device: &ash::Device) -> Result<()> {
        let ty = Self::DESCRIPTOR_TYPE;
        let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: 1 }];
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let range =
            [vk::DescriptorBufferInfo { buffer: self.buffer, offset: 0, range: STATUS_BYTES }];
        let layouts = [self.layout];
        // SAFETY: the pool has room for the set, whose one binding is given the whole buffer.
        unsafe {
            self.pool =
                device.create_descriptor_pool(&info, None).checked("vkCreateDescriptorPool")?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.pool)
                .set_layouts(&layouts);
            self.set =
                device.allocate_descriptor_sets(&info).checked("vkAllocateDescriptorSets")?[0];
            let write = vk::WriteDescriptorSet::default().dst_set(self.set).descriptor_type(ty);
            device.update_descriptor_sets(&[write.buffer_info(&range)], &[]);
        }
        Ok(())
    }

    /// Fails from the first kernel on that was cut short, since its results are wrong and later work
    /// may have used them.
    pub(crate) fn check(&self) -> Result<()> {
        // SAFETY: the mapping lives as long as `self`, and a kernel writes only whole words there.
        let flag = unsafe { AtomicU32::from_ptr(self.mapping.load(Ordering::Relaxed)) };
        if flag.load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        let message = format!(
            "a kernel's loops passed this lavapipe's limit of {MAX_LOOP_TRIPS} trips in all \
             (max_loop_trips), so its results are wrong; use another device, or Mesa 25.0.7 or later"
        );
        Err(BackendError::new(ErrorKind::DeviceLost, message))
    }

    /// # Safety
    ///
    /// It was made on this device, and no pending command uses it.
    pub(crate) unsafe fn destroy(self, device: &ash::Device) {
        // SAFETY: the caller vouches for that. Freeing unmaps, and a null handle is ignored.
        unsafe {
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}
