//! The ring in raw Vulkan: descriptor sets written beforehand, one reused command buffer, one
//! barrier between launches, and results read through a mapping. Its objects live until exit.

use std::io::Cursor;

use anyhow::{Context, Result};
use ash::vk::{
    self, AccessFlags as Access, MemoryPropertyFlags as Memory, PipelineStageFlags as Stage,
};
use hal_core::KernelOptions;

use super::ring::{BUFFERS, Contender, WGSL, WORDS};
use crate::measure::poll_briefly;

const BYTES: u64 = 4 * WORDS as u64;

pub struct Peer {
    device: ash::Device,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSet>,
    words: *const u32,
    has_barrier2: bool,
}

impl Peer {
    /// Opens the same hardware as `ours`, and runs the same SPIR-V.
    pub fn new(ours: &hal_core::Device) -> Result<Self> {
        let code = hal_wgsl::Module::parse("ring", WGSL)?.to_code(
            &ours.description().target,
            &["count"],
            &KernelOptions::new(),
        )?;
        let spirv = ash::util::read_spv(&mut Cursor::new(code.bytes))?;
        // SAFETY: each object is created from valid parents, none is destroyed, and the library is
        // never unloaded.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load()?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance = entry.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let is_ours = |&physical: &_| {
                instance
                    .get_physical_device_properties(physical)
                    .device_name_as_c_str()
                    .is_ok_and(|name| name.to_bytes() == ours.name().as_bytes())
            };
            let physical = instance
                .enumerate_physical_devices()?
                .into_iter()
                .find(is_ours)
                .context("ash does not see the device")?;
            let family = hal_vulkan::raw::device(ours)?.queue_family;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[0.5])];
            // `hal-vulkan` takes the cheaper barrier of Vulkan 1.3 where there is one, so the peer must too.
            let version = instance.get_physical_device_properties(physical).api_version;
            let has_barrier2 = version >= vk::API_VERSION_1_3;
            let mut features = vk::PhysicalDeviceVulkan13Features::default().synchronization2(true);
            let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            if has_barrier2 {
                info = info.push_next(&mut features);
            }
            let device = instance.create_device(physical, &info, None)?;

            let info = vk::BufferCreateInfo::default()
                .size(BYTES * BUFFERS as u64)
                .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
            let buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let types = instance.get_physical_device_memory_properties(physical).memory_types;
            let suits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 == 1
                    && types[index as usize]
                        .property_flags
                        .contains(Memory::HOST_VISIBLE | Memory::HOST_COHERENT)
            };
            let kind = (0..32).find(suits).context("no memory type maps")?;
            let memory = device.allocate_memory(
                &vk::MemoryAllocateInfo::default()
                    .allocation_size(needs.size)
                    .memory_type_index(kind),
                None,
            )?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let words =
                device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<u32>();
            words.write_bytes(0, WORDS * BUFFERS);

            let ty = vk::DescriptorType::STORAGE_BUFFER;
            let binding = vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(ty)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE);
            let bindings = [binding.binding(0), binding.binding(1)];
            let set_layout = device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?;
            let layout = device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&[set_layout]),
                None,
            )?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&spirv), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"count");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline = device
                .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                .map_err(|(_, code)| code)?[0];

            let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: 2 * BUFFERS as u32 }];
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default()
                    .max_sets(BUFFERS as u32)
                    .pool_sizes(&sizes),
                None,
            )?;
            let sets = device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool)
                    .set_layouts(&[set_layout; BUFFERS]),
            )?;
            for (index, &set) in sets.iter().enumerate() {
                let ranges = [index, (index + 1) % BUFFERS].map(|at| vk::DescriptorBufferInfo {
                    buffer,
                    offset: at as u64 * BYTES,
                    range: BYTES,
                });
                device.update_descriptor_sets(
                    &[vk::WriteDescriptorSet::default()
                        .dst_set(set)
                        .descriptor_type(ty)
                        .buffer_info(&ranges)],
                    &[],
                );
            }

            let info = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                .queue_family_index(family);
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(device.create_command_pool(&info, None)?)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            let fence = device.create_fence(&Default::default(), None)?;
            Ok(Self {
                queue: device.get_device_queue(family, 0),
                device,
                commands,
                fence,
                pipeline,
                layout,
                sets,
                words,
                has_barrier2,
            })
        }
    }
}

impl Contender for Peer {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        let device = &self.device;
        let commands = self.commands;
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the last submission has been waited for, and the sets suit the pipeline.
        unsafe {
            let barrier = |stage: Stage, access: Access| {
                if self.has_barrier2 {
                    let barriers = [vk::MemoryBarrier2::default()
                        .src_stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER)
                        .src_access_mask(vk::AccessFlags2::SHADER_WRITE)
                        .dst_stage_mask(vk::PipelineStageFlags2::from_raw(stage.as_raw().into()))
                        .dst_access_mask(vk::AccessFlags2::from_raw(access.as_raw().into()))];
                    let info = vk::DependencyInfo::default().memory_barriers(&barriers);
                    return device.cmd_pipeline_barrier2(commands, &info);
                }
                let barrier = vk::MemoryBarrier::default()
                    .src_access_mask(Access::SHADER_WRITE)
                    .dst_access_mask(access);
                device.cmd_pipeline_barrier(
                    commands,
                    Stage::COMPUTE_SHADER,
                    stage,
                    Default::default(),
                    &[barrier],
                    &[],
                    &[],
                );
            };
            device.begin_command_buffer(
                commands,
                &vk::CommandBufferBeginInfo::default()
                    .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            )?;
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            for index in first..first + count as usize {
                if index > first {
                    barrier(Stage::COMPUTE_SHADER, Access::SHADER_READ | Access::SHADER_WRITE);
                }
                device.cmd_bind_descriptor_sets(
                    commands,
                    point,
                    self.layout,
                    0,
                    &[self.sets[index % BUFFERS]],
                    &[],
                );
                device.cmd_dispatch(commands, 1, 1, 1);
            }
            barrier(Stage::HOST, Access::HOST_READ);
            device.end_command_buffer(commands)?;
            Ok(device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                self.fence,
            )?)
        }
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        self.submit(first, 1)?;
        self.wait()?;
        // SAFETY: the word is mapped, and the device is idle.
        Ok(unsafe { self.words.add((first + 1) % BUFFERS * WORDS).read() })
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the fence was submitted, and is reset once it has been signalled.
        unsafe {
            if !poll_briefly(|| Ok(self.device.get_fence_status(self.fence)?))? {
                self.device.wait_for_fences(&[self.fence], true, u64::MAX)?;
            }
            Ok(self.device.reset_fences(&[self.fence])?)
        }
    }
}
