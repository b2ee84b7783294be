//! Pipelines and their layouts.

use std::borrow::Cow;
use std::ffi::CString;
use std::sync::Arc;

use ash::vk;
use hal_core::translate::Artifact;
use hal_core::{
    BackendError, Code, ErrorKind, KernelLimits, KernelOptions, Param, ParamKind, Result,
    Signature, bytemuck, driver,
};

use crate::context::{Context, SetShape};
use crate::convert::{Checked, unsupported};
use crate::lavapipe;
use crate::limits::{check, check_block, check_resources};
use crate::reflect::{self, Interface, Module, Resource};

pub(crate) struct VulkanProgram {
    words: Vec<u32>,
    module: Module,
    context: Arc<Context>,
}

impl VulkanProgram {
    pub(crate) fn new(context: &Arc<Context>, code: &Code) -> Result<Self> {
        if !code.defines.is_empty() || !code.options.is_empty() {
            return Err(unsupported("SPIR-V takes no macros or compiler options; use overrides"));
        }
        let words = reflect::words(code)?;
        let module = Module::parse(&code.name, &words)?;
        let newest =
            if context.physical.enabled.version >= vk::API_VERSION_1_3 { (1, 6) } else { (1, 5) };
        if let found @ (major, minor) = module.version()
            && found > newest
        {
            let message =
                format!("{} is SPIR-V {major}.{minor}; the device takes 1.{}", code.name, newest.1);
            return Err(unsupported(message));
        }
        Ok(Self { words, module, context: context.clone() })
    }
}

// SAFETY: kernels are laid out as the module declares them.
unsafe impl driver::Program for VulkanProgram {
    fn kernel_names(&self) -> Vec<String> {
        self.module.kernel_names()
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn driver::Kernel>> {
        let interface = self.module.interface(name, options)?;
        // SAFETY: whoever loaded the program vouched for it, and the interface is its own.
        Ok(Arc::new(unsafe { VulkanKernel::new(&self.context, &self.words, name, interface) }?))
    }
}

pub(crate) struct Binding {
    pub(crate) number: u32,
    pub(crate) kind: vk::DescriptorType,
    /// The index of its argument in a launch.
    pub(crate) argument: usize,
    /// How much a uniform binds: its type's size in whole 16-byte rows, as drivers read it. Chunks
    /// and offsets are aligned to more than that, so the padding is always there.
    pub(crate) uniform_bytes: Option<u64>,
}

/// A descriptor set with at least one binding.
pub(crate) struct Set {
    pub(crate) number: u32,
    pub(crate) layout: vk::DescriptorSetLayout,
    pub(crate) bindings: Vec<Binding>,
}

pub(crate) struct VulkanKernel {
    pub(crate) pipeline: vk::Pipeline,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) sets: Vec<Set>,
    /// The index of the argument that is pushed.
    pub(crate) push_constants: Option<usize>,
    /// If the kernel reports loops that were cut short, this is the set for that, with its number.
    pub(crate) loop_status: Option<(u32, vk::DescriptorSet)>,
    signature: Signature,
    limits: KernelLimits,
    context: Arc<Context>,
}

fn first_free_set(resources: &[Resource]) -> u32 {
    let bound = resources.iter().filter(|it| it.param.kind != ParamKind::Value);
    bound.map(|it| it.set.saturating_add(1)).max().unwrap_or(0)
}

/// One entry for each set number up to the highest, the unused ones empty.
fn lay_out_sets(context: &Context, resources: &[Resource]) -> Result<Vec<Set>> {
    let mut dynamic_left = context.physical.limits.max_descriptor_set_uniform_buffers_dynamic;
    let mut sets = Vec::<Vec<Binding>>::new();
    for (argument, Resource { set, binding, param }) in resources.iter().enumerate() {
        let kind = match param.kind {
            ParamKind::Buffer => vk::DescriptorType::STORAGE_BUFFER,
            ParamKind::Uniform if dynamic_left > 0 => {
                dynamic_left -= 1;
                vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC
            }
            ParamKind::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
            ParamKind::Image => vk::DescriptorType::SAMPLED_IMAGE,
            ParamKind::Sampler => vk::DescriptorType::SAMPLER,
            ParamKind::Texture => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
            ParamKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
            _ => continue,
        };
        let uniform_bytes = (param.kind == ParamKind::Uniform)
            .then(|| param.bytes.unwrap_or(0).clamp(1, 1 << 62).next_multiple_of(16));
        sets.resize_with(sets.len().max(*set as usize + 1), Vec::new);
        sets[*set as usize].push(Binding { number: *binding, kind, argument, uniform_bytes });
    }
    let with_layout = |(number, bindings): (u32, Vec<Binding>)| {
        let shape: SetShape =
            bindings.iter().map(|binding| (binding.number, binding.kind)).collect();
        Ok(Set { number, layout: context.set_layout(&shape)?, bindings })
    };
    (0..).zip(sets).map(with_layout).collect()
}

impl VulkanKernel {
    /// # Safety
    ///
    /// The artifact is valid SPIR-V that declares its slots.
    pub(crate) unsafe fn from_artifact(
        context: &Arc<Context>,
        artifact: &Artifact,
    ) -> Result<Self> {
        // Translated code that uses subgroups has all its threads along x.
        if artifact.features.contains(hal_core::Features::SUBGROUPS) {
            let threads = artifact.block.into_iter().map(u64::from).product();
            let allowed = context.physical.limits.max_compute_work_group_size[0];
            check(
                "the number of threads in a block that uses subgroups",
                "max_block_size",
                threads,
                allowed,
            )?;
        }
        let resources = (0..).zip(&artifact.slots).map(|(binding, slot)| {
            let mut param = Param::new("", slot.kind);
            param.bytes = Some(slot.bytes);
            Resource { set: 0, binding, param }
        });
        let interface = Interface {
            resources: resources.collect(),
            block: artifact.block,
            shared_bytes: artifact.shared_bytes,
            subgroup_size: artifact.subgroup_size,
            subgroups_may_vary: artifact.features.contains(hal_core::Features::SUBGROUPS)
                && context.physical.enabled.v13.subgroup_size_control == vk::TRUE,
            ..Interface::default()
        };
        // SAFETY: the caller vouches for the code, whose slots are its interface.
        unsafe { Self::new(context, &reflect::words(&artifact.code)?, &artifact.entry, interface) }
    }

    /// # Safety
    ///
    /// `words` is valid SPIR-V, with a compute entry point of this name and interface.
    unsafe fn new(
        context: &Arc<Context>,
        words: &[u32],
        name: &str,
        interface: Interface,
    ) -> Result<Self> {
        if let Some(missing) =
            reflect::capabilities(words).find(|&found| !context.physical.enabled.allows(found))
        {
            return Err(unsupported(format!(
                "the kernel needs the SPIR-V capability {missing:?}, which the device lacks"
            )));
        }
        context.physical.enabled.check_memory_scopes(words)?;
        let free_set = first_free_set(&interface.resources);
        let mut status = context.loop_status.as_ref();
        let words = if context.physical.is_lavapipe {
            let legalized = lavapipe::legalize(words, name, status.map(|_| free_set))?;
            if !legalized.has_probe {
                status = None;
            }
            legalized.words
        } else {
            Cow::Borrowed(words)
        };
        let status_resource = status.map(|_| Resource {
            set: free_set,
            binding: 0,
            param: Param::new("", ParamKind::Buffer),
        });
        let resources: Vec<_> = interface.resources.iter().chain(&status_resource).collect();
        check_resources(&resources, &context.physical.limits)?;
        check_block(&interface, &context.physical.limits)?;
        let name = CString::new(name).map_err(|_| {
            BackendError::new(ErrorKind::InvalidArgument, "a kernel's name has a NUL")
        })?;
        let mut sets = lay_out_sets(context, &interface.resources)?;
        let mut set_layouts: Vec<_> = sets.iter().map(|set| set.layout).collect();
        if let Some(status) = status {
            set_layouts.push(status.layout);
        }
        sets.retain(|set| !set.bindings.is_empty());
        let params: Vec<_> =
            interface.resources.into_iter().map(|resource| resource.param).collect();
        let push_constants = params.iter().position(|param| param.kind == ParamKind::Value);
        let push_range = push_constants.map(|index| {
            let size = (params[index].bytes.unwrap_or(0) as u32).max(1).next_multiple_of(4);
            vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size }
        });
        let layout_info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(push_range.as_slice());
        let threads: u32 = interface.block.iter().product();
        let mut width = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = interface.subgroup_size {
            let what = "the number of subgroups in the block";
            let allowed = context.physical.max_block_subgroups;
            check(what, "maxComputeWorkgroupSubgroups", threads.div_ceil(size).into(), allowed)?;
            width.required_subgroup_size = size;
        }
        let needs_full_subgroups =
            reflect::capabilities(&words).any(|it| it == spirv::Capability::CooperativeMatrixKHR);
        let constants: Vec<_> =
            interface.specialization.entries.iter().map(|it| (it.constant_id, it.offset)).collect();
        let settings = format!("{name:?} {:?} {constants:?}", interface.subgroup_size);
        let specialization = vk::SpecializationInfo::default()
            .map_entries(&interface.specialization.entries)
            .data(&interface.specialization.data);

        // SAFETY: the caller vouches for the code, and its capabilities and limits were checked. On
        // failure, dropping `kernel` cleans up.
        unsafe {
            let mut kernel = Self {
                pipeline: vk::Pipeline::null(),
                layout: context
                    .create_pipeline_layout(&layout_info, None)
                    .checked("vkCreatePipelineLayout")?,
                sets,
                push_constants,
                loop_status: status.map(|status| (free_set, status.set)),
                signature: Signature::new(params),
                limits: KernelLimits::new(Some(interface.block), threads, interface.shared_bytes),
                context: context.clone(),
            };
            let module_info = vk::ShaderModuleCreateInfo::default().code(&words);
            let module =
                context.create_shader_module(&module_info, None).checked("vkCreateShaderModule")?;
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(&name)
                .specialization_info(&specialization);
            if interface.subgroup_size.is_some() {
                stage = stage.push_next(&mut width);
            } else if interface.subgroups_may_vary {
                stage =
                    stage.flags(vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE);
            }
            if needs_full_subgroups {
                stage.flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            }
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(kernel.layout);
            let identity =
                [bytemuck::cast_slice(&words), settings.as_bytes(), &interface.specialization.data];
            let pipeline = crate::pipeline::create(context, info, identity);
            context.destroy_shader_module(module, None);
            kernel.pipeline = pipeline?;
            Ok(kernel)
        }
    }
}

// SAFETY: the layout was made from the same parameters as the signature.
unsafe impl driver::Kernel for VulkanKernel {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn limits(&self) -> KernelLimits {
        self.limits
    }

    fn takes_dynamic_shared_memory(&self) -> bool {
        false
    }
}

impl Drop for VulkanKernel {
    fn drop(&mut self) {
        // SAFETY: core keeps a kernel until its launches have run. A null handle is ignored.
        unsafe {
            self.context.destroy_pipeline(self.pipeline, None);
            self.context.destroy_pipeline_layout(self.layout, None);
        }
    }
}
