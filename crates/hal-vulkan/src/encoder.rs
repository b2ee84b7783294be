//! Writing commands into command buffers.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use hal_core::driver::{self, Argument, Command, Launch, Region, downcast};
use hal_core::{Result, bytemuck};
use smallvec::SmallVec;

use crate::constants::Constants;
use crate::context::Context;
use crate::convert::{Checked, unsupported};
use crate::descriptors::Descriptors;
use crate::heap::{Chunk, Heap};
use crate::memory::{Heaps, Place};
use crate::program::{Set, VulkanKernel};

const WORK: Stage = Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::TRANSFER.as_raw());
const READS: Access = Access::from_raw(
    Access::SHADER_READ.as_raw() | Access::UNIFORM_READ.as_raw() | Access::TRANSFER_READ.as_raw(),
);
const WRITES: Access =
    Access::from_raw(Access::SHADER_WRITE.as_raw() | Access::TRANSFER_WRITE.as_raw());

/// Orders all work after all earlier writes. The flags of Vulkan 1.0 keep their values in the newer types.
const FULL_BARRIER: vk::DependencyInfo<'static> = vk::DependencyInfo {
    s_type: vk::StructureType::DEPENDENCY_INFO,
    p_next: ptr::null(),
    dependency_flags: vk::DependencyFlags::empty(),
    memory_barrier_count: 1,
    p_memory_barriers: &vk::MemoryBarrier2 {
        s_type: vk::StructureType::MEMORY_BARRIER_2,
        p_next: ptr::null(),
        src_stage_mask: vk::PipelineStageFlags2::from_raw(WORK.as_raw() as u64),
        src_access_mask: vk::AccessFlags2::from_raw(WRITES.as_raw() as u64),
        dst_stage_mask: vk::PipelineStageFlags2::from_raw(WORK.as_raw() as u64),
        dst_access_mask: vk::AccessFlags2::from_raw((READS.as_raw() | WRITES.as_raw()) as u64),
        _marker: PhantomData,
    },
    buffer_memory_barrier_count: 0,
    p_buffer_memory_barriers: ptr::null(),
    image_memory_barrier_count: 0,
    p_image_memory_barriers: ptr::null(),
    _marker: PhantomData,
};

/// A command pool, and what the commands in its buffers refer to. One buffer is open at a time.
pub(crate) struct Encoder {
    pub(crate) context: Arc<Context>,
    pool: vk::CommandPool,
    /// This is null between [`end`](Self::end) and [`begin`](Self::begin).
    pub(crate) open: vk::CommandBuffer,
    pub(crate) spare_buffers: Vec<vk::CommandBuffer>,
    /// What the open buffer has bound, to skip binding it again.
    pipeline: vk::Pipeline,
    last_set: vk::DescriptorSet,
    pub(crate) descriptors: Descriptors,
    pub(crate) constants: Constants,
    placeholder_heap: Arc<Heap>,
    /// This is bound for an empty buffer, since a descriptor cannot be empty.
    placeholder: Option<Chunk>,
    /// This is made at the first indirect launch.
    clamp: Option<Arc<dyn driver::Kernel>>,
}

impl Encoder {
    pub(crate) fn new(context: &Arc<Context>, heaps: &Heaps) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.physical.family);
        Ok(Self {
            // SAFETY: the family is the device's.
            pool: unsafe { context.create_command_pool(&info, None) }
                .checked("vkCreateCommandPool")?,
            context: context.clone(),
            open: vk::CommandBuffer::null(),
            spare_buffers: Vec::new(),
            pipeline: vk::Pipeline::null(),
            last_set: vk::DescriptorSet::null(),
            descriptors: Descriptors::default(),
            constants: Constants::new(&heaps.constants),
            placeholder_heap: heaps.constants.clone(),
            placeholder: None,
            clamp: None,
        })
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.open != vk::CommandBuffer::null()
    }

    pub(crate) fn begin(&mut self, usage: vk::CommandBufferUsageFlags) -> Result<()> {
        // SAFETY: the pool is borrowed exclusively, and a spare buffer is not pending.
        unsafe {
            if self.spare_buffers.is_empty() {
                let info = vk::CommandBufferAllocateInfo::default()
                    .command_pool(self.pool)
                    .command_buffer_count(1);
                self.spare_buffers = self
                    .context
                    .allocate_command_buffers(&info)
                    .checked("vkAllocateCommandBuffers")?;
            }
            let last = self.spare_buffers.len() - 1;
            let info = vk::CommandBufferBeginInfo::default().flags(usage);
            self.context
                .begin_command_buffer(self.spare_buffers[last], &info)
                .checked("vkBeginCommandBuffer")?;
            self.open = self.spare_buffers.remove(last);
        }
        self.forget_bindings();
        Ok(())
    }

    pub(crate) fn forget_bindings(&mut self) {
        self.pipeline = vk::Pipeline::null();
    }

    /// Ends the open buffer, with its writes made visible to the host.
    ///
    /// # Safety
    ///
    /// A buffer is open.
    pub(crate) unsafe fn end(&mut self) -> Result<vk::CommandBuffer> {
        // SAFETY: the buffer is open.
        unsafe {
            self.order((WORK, WRITES), (Stage::HOST, Access::HOST_READ | Access::HOST_WRITE));
            let buffer = std::mem::take(&mut self.open);
            self.context.end_command_buffer(buffer).checked("vkEndCommandBuffer").map(|()| buffer)
        }
    }

    /// # Safety
    ///
    /// A buffer is open, and the accesses belong to their stages.
    #[inline]
    pub(crate) unsafe fn order(&self, before: (Stage, Access), after: (Stage, Access)) {
        let barrier =
            [vk::MemoryBarrier::default().src_access_mask(before.1).dst_access_mask(after.1)];
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the caller guarantees all that the command needs.
        unsafe {
            self.context.cmd_pipeline_barrier(
                self.open,
                before.0,
                after.0,
                flags,
                &barrier,
                &[],
                &[],
            )
        };
    }

    /// # Safety
    ///
    /// A buffer is open.
    #[inline]
    pub(crate) unsafe fn barrier(&self) {
        // This barrier comes between most launches. Mesa converts the older call into the newer each time,
        // which costs as much as all of this encoder.
        if self.context.physical.enabled.v13.synchronization2 == vk::TRUE {
            // SAFETY: the buffer is open, the feature is on, and the barrier's pointer is to a constant.
            unsafe { self.context.cmd_pipeline_barrier2(self.open, &FULL_BARRIER) };
        } else {
            // SAFETY: the buffer is open.
            unsafe { self.order((WORK, WRITES), (WORK, READS | WRITES)) };
        }
    }

    /// # Safety
    ///
    /// A buffer is open, and the command is as `driver::Encoder::encode` requires.
    #[inline(always)]
    pub(crate) unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        // SAFETY: core has checked the command, and its objects come from this device.
        unsafe {
            if barrier {
                self.barrier();
            }
            let Command::Launch(launch) = command else { return self.transfer(command) };
            if let Some(counts) = launch.counts {
                return self.launch_indirectly(launch, counts);
            }
            self.bind(launch)?;
            let [x, y, z] = launch.groups;
            self.context.cmd_dispatch(self.open, x, y, z);
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn transfer(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: a buffer is open, and the caller vouches for the command.
        unsafe {
            match command {
                Command::Copy(from, to) => self.copy(Place::of(from), Place::of(to), to.bytes),
                Command::Upload(from, to) => {
                    self.copy(Place::of_staging(from), Place::of(to), to.bytes)
                }
                Command::Download(from, to) => {
                    self.copy(Place::of(from), Place::of_staging(to), from.bytes)
                }
                Command::Fill(region, word) => {
                    let place = Place::of(region);
                    self.context.cmd_fill_buffer(
                        self.open,
                        place.buffer,
                        place.offset,
                        region.bytes,
                        *word,
                    );
                }
                _ => return crate::image::encode(&self.context, self.open, command),
            }
        }
        Ok(())
    }

    unsafe fn copy(&self, from: Place, to: Place, size: u64) {
        let region = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size };
        // SAFETY: the ranges are in bounds and disjoint.
        unsafe { self.context.cmd_copy_buffer(self.open, from.buffer, to.buffer, &[region]) };
    }

    #[inline(never)]
    unsafe fn launch_indirectly(&mut self, launch: &Launch<'_>, counts: &Region<'_>) -> Result<()> {
        let clamp = match &self.clamp {
            Some(clamp) => clamp.clone(),
            None => self.clamp.insert(Arc::new(crate::clamp::kernel(&self.context)?)).clone(),
        };
        // A value that is given for a buffer gets a place among the constants, which takes the result.
        let arguments = [
            Argument::Buffer(*counts),
            Argument::Value(&[0; 12]),
            Argument::Value(bytemuck::bytes_of(&launch.groups)),
        ];
        let computing = Stage::COMPUTE_SHADER;
        let fetching = Stage::DRAW_INDIRECT;
        // SAFETY: a buffer is open, the arguments suit the kernels, and the result is within the limit.
        unsafe {
            self.bind(&Launch::new(&clamp, [1; 3], [1; 3], &arguments))?;
            let Some(clamped) = self.constants.last() else { return Ok(()) };
            // An earlier replay of these commands may still be using the place.
            self.order(
                (computing | fetching, Access::SHADER_WRITE),
                (computing, Access::SHADER_WRITE),
            );
            self.context.cmd_dispatch(self.open, 1, 1, 1);
            self.order(
                (computing, Access::SHADER_WRITE),
                (fetching, Access::INDIRECT_COMMAND_READ),
            );
            self.bind(launch)?;
            self.context.cmd_dispatch_indirect(self.open, clamped.buffer, clamped.offset);
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn bind(&mut self, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the kernel comes from this device, and core has checked the arguments against the
        // parameters that its layout was made from.
        unsafe {
            let kernel = downcast::<VulkanKernel>(&**launch.kernel);
            if self.pipeline != kernel.pipeline {
                self.context.cmd_bind_pipeline(
                    self.open,
                    vk::PipelineBindPoint::COMPUTE,
                    kernel.pipeline,
                );
                self.pipeline = kernel.pipeline;
                self.last_set = vk::DescriptorSet::null();
                if let Some((number, set)) = kernel.loop_status {
                    let point = vk::PipelineBindPoint::COMPUTE;
                    let layout = kernel.layout;
                    self.context.cmd_bind_descriptor_sets(
                        self.open,
                        point,
                        layout,
                        number,
                        &[set],
                        &[],
                    );
                }
            }
            for set in &kernel.sets {
                match self.descriptors.repeated(set, launch.arguments) {
                    Some(raw) => self.bind_set(kernel, set, raw, &[]),
                    None => self.describe_and_bind(kernel, set, launch.arguments)?,
                }
            }
            if let Some(Argument::Value(value)) =
                kernel.push_constants.map(|index| launch.arguments[index])
            {
                self.push_constants(kernel, value);
            }
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn describe_and_bind(
        &mut self,
        kernel: &VulkanKernel,
        set: &Set,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let mut dynamic_offsets = SmallVec::<[u32; 8]>::new();
        self.descriptors.begin(set);
        for binding in &set.bindings {
            let is_dynamic = binding.kind == vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC;
            let (mut place, bytes, is_value) = match &arguments[binding.argument] {
                // SAFETY: the memory comes from this device.
                Argument::Buffer(region) => (unsafe { Place::of(region) }, region.bytes, false),
                Argument::Value(value) => (self.constants.store(value)?, value.len() as u64, true),
                Argument::Texture(texture) | Argument::Sampler(texture) => {
                    // SAFETY: the texture comes from this device.
                    self.descriptors.bind_texture(unsafe { downcast(&***texture) });
                    continue;
                }
                // A descriptor cannot be empty, and one byte holds no element of any array.
                // SAFETY: a buffer is open.
                Argument::Empty => (unsafe { self.placeholder() }?, 1, false),
                other => {
                    return Err(unsupported(format!("Vulkan takes no such argument: {other:?}")));
                }
            };
            if is_dynamic {
                // Values move along a block, and one set serves them all.
                dynamic_offsets.push(if is_value {
                    std::mem::take(&mut place.offset) as u32
                } else {
                    0
                });
            }
            self.descriptors.bind(place, binding.uniform_bytes.unwrap_or(bytes));
        }
        // SAFETY: the ranges are aligned and within the limits, and the set has this layout.
        unsafe {
            let raw = self.descriptors.finish(&self.context, set)?;
            self.bind_set(kernel, set, raw, &dynamic_offsets);
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn bind_set(
        &mut self,
        kernel: &VulkanKernel,
        set: &Set,
        raw: vk::DescriptorSet,
        dynamic_offsets: &[u32],
    ) {
        if raw != self.last_set || !dynamic_offsets.is_empty() || kernel.sets.len() > 1 {
            let point = vk::PipelineBindPoint::COMPUTE;
            let layout = kernel.layout;
            // SAFETY: a buffer is open, and the set has the layout that the kernel has at its number.
            unsafe {
                self.context.cmd_bind_descriptor_sets(
                    self.open,
                    point,
                    layout,
                    set.number,
                    &[raw],
                    dynamic_offsets,
                )
            };
            self.last_set = raw;
        }
    }

    #[cold]
    unsafe fn placeholder(&mut self) -> Result<Place> {
        // It is never touched, but validation layers take two uses of it for a race.
        // SAFETY: a buffer is open.
        unsafe { self.barrier() };
        let chunk = match &mut self.placeholder {
            Some(chunk) => chunk,
            none => none.insert(self.placeholder_heap.allocate(1)?),
        };
        Ok(Place::in_chunk(chunk, 0))
    }

    #[inline]
    unsafe fn push_constants(&self, kernel: &VulkanKernel, value: &[u8]) {
        let push = |bytes: &[u8]| {
            // SAFETY: the layout's range is the value's size, rounded up to whole words.
            unsafe {
                self.context.cmd_push_constants(
                    self.open,
                    kernel.layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    bytes,
                )
            };
        };
        if value.len().is_multiple_of(4) {
            push(value);
        } else {
            let mut padded = SmallVec::<[u8; 256]>::from_slice(value);
            padded.resize(value.len().next_multiple_of(4), 0);
            push(&padded);
        }
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // SAFETY: its owner drops it only once none of its buffers is pending.
        unsafe { self.context.destroy_command_pool(self.pool, None) };
    }
}
