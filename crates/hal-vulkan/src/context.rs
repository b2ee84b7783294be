//! The native device, with its queues and what its objects share.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use ash::vk;
use hal_core::Result;
use hal_core::driver::lock;

use crate::convert::Checked;
use crate::lavapipe::LoopStatus;
use crate::physical::{Adopted, Physical};

/// The bindings of one descriptor set, in ascending order.
pub(crate) type SetShape = Vec<(u32, vk::DescriptorType)>;

/// The native device. Every native object holds it, so it is destroyed last.
pub(crate) struct Context {
    raw: ash::Device,
    pub(crate) queues: Vec<Arc<Mutex<vk::Queue>>>,
    /// Kernels with the same bindings share a layout, and so share cached descriptor sets.
    set_layouts: Mutex<HashMap<SetShape, vk::DescriptorSetLayout>>,
    /// Only a driver that cuts long loops short has this.
    pub(crate) loop_status: Option<LoopStatus>,
    pub(crate) physical: Physical,
}

impl Context {
    pub(crate) fn new(physical: Physical) -> Result<Self> {
        if let Some(Adopted { device, queue }) = physical.adopted.clone() {
            // SAFETY: whoever adopted the device vouched for it.
            let raw = unsafe { ash::Device::load(physical.instance.raw.fp_v1_0(), device) };
            return Self::with_queues(raw, vec![queue], physical);
        }
        let priorities = vec![0.5; physical.queue_count as usize];
        let queue_info = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(physical.family)
            .queue_priorities(&priorities)];
        let names: Vec<_> =
            physical.enabled.extensions.iter().map(|name| format!("{name}\0")).collect();
        let extensions: Vec<_> = names.iter().map(|name| name.as_ptr().cast()).collect();
        let mut enabled = physical.enabled.clone();
        let mut features = enabled.chain();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queue_info)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        // SAFETY: the queues, extensions and features are among those that the device offers.
        let raw = unsafe { physical.instance.raw.create_device(physical.raw, &info, None) }
            .checked("vkCreateDevice")?;
        let queues = (0..physical.queue_count)
            // SAFETY: the device was created with these queues.
            .map(|index| Mutex::new(unsafe { raw.get_device_queue(physical.family, index) }))
            .map(Arc::new)
            .collect();
        Self::with_queues(raw, queues, physical)
    }

    fn with_queues(
        raw: ash::Device,
        queues: Vec<Arc<Mutex<vk::Queue>>>,
        physical: Physical,
    ) -> Result<Self> {
        let mut context =
            Self { raw, queues, set_layouts: Mutex::default(), loop_status: None, physical };
        if context.physical.limits_loop_trips {
            let layout = context.set_layout(&vec![(0, LoopStatus::DESCRIPTOR_TYPE)])?;
            // SAFETY: the memory properties and the layout are this device's.
            let status = unsafe { LoopStatus::new(&context, &context.physical.memory, layout) }?;
            context.loop_status = Some(status);
        }
        Ok(context)
    }

    /// A layout that lives as long as the device. `shape` is within the device's limits.
    pub(crate) fn set_layout(&self, shape: &SetShape) -> Result<vk::DescriptorSetLayout> {
        let mut layouts = lock(&self.set_layouts);
        if let Some(&layout) = layouts.get(shape) {
            return Ok(layout);
        }
        let binding = |&(binding, kind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = shape.iter().map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are distinct.
        let layout = unsafe { self.create_descriptor_set_layout(&info, None) }
            .checked("vkCreateDescriptorSetLayout")?;
        layouts.insert(shape.clone(), layout);
        Ok(layout)
    }
}

impl Deref for Context {
    type Target = ash::Device;

    #[inline]
    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every other object held the context and is gone, and queues drain on drop.
        unsafe {
            if let Some(status) = self.loop_status.take() {
                status.destroy(&self.raw);
            }
            for &layout in lock(&self.set_layouts).values() {
                self.raw.destroy_descriptor_set_layout(layout, None);
            }
            if self.physical.adopted.is_none() {
                self.raw.destroy_device(None);
            }
        }
    }
}
