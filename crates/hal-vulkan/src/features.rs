//! The optional Vulkan features that matter to kernels. Each is enabled wherever it exists.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use hal_core::{Features, Result};
use rspirv::spirv::Capability;

use crate::convert::Checked;

#[derive(Clone, Default)]
pub(crate) struct Enabled {
    pub(crate) core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub(crate) v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub(crate) borders: vk::PhysicalDeviceCustomBorderColorFeaturesEXT<'static>,
    pub(crate) subgroup_operations: vk::SubgroupFeatureFlags,
    pub(crate) extensions: Vec<&'static CStr>,
    pub(crate) version: u32,
}

/// A structure with only the named fields of another, and no chain.
macro_rules! only {
    ($type:ident, $from:expr, $($field:ident),*) => {
        vk::$type { $($field: $from.$field,)* ..Default::default() }
    };
}

impl Enabled {
    /// `version` is the lower of the instance's and the device's, and at least 1.2.
    pub(crate) fn query(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        version: u32,
    ) -> Result<Self> {
        // SAFETY: the device belongs to the instance.
        let offered = unsafe { instance.enumerate_device_extension_properties(device) }
            .checked("vkEnumerateDeviceExtensionProperties")?;
        let mut extensions = vec![
            khr::portability_subset::NAME,
            khr::shader_non_semantic_info::NAME,
            ext::shader_atomic_float::NAME,
            ext::custom_border_color::NAME,
        ];
        extensions.retain(|&name| offered.iter().any(|e| e.extension_name_as_c_str() == Ok(name)));

        let mut all = Self { extensions, version, ..Self::default() };
        let mut chain = all.chain();
        // SAFETY: the chain holds only structures that this device knows.
        unsafe { instance.get_physical_device_features2(device, &mut chain) };
        let core = chain.features;
        Ok(Self {
            core: only!(
                PhysicalDeviceFeatures,
                core,
                shader_float64,
                shader_int64,
                shader_int16,
                robust_buffer_access,
                sampler_anisotropy,
                shader_image_gather_extended,
                shader_storage_image_extended_formats,
                shader_storage_image_read_without_format,
                shader_storage_image_write_without_format
            ),
            v11: only!(
                PhysicalDeviceVulkan11Features,
                all.v11,
                storage_buffer16_bit_access,
                uniform_and_storage_buffer16_bit_access,
                storage_push_constant16,
                variable_pointers_storage_buffer,
                variable_pointers
            ),
            v12: only!(
                PhysicalDeviceVulkan12Features,
                all.v12,
                timeline_semaphore,
                shader_float16,
                shader_int8,
                storage_buffer8_bit_access,
                uniform_and_storage_buffer8_bit_access,
                storage_push_constant8,
                shader_buffer_int64_atomics,
                shader_shared_int64_atomics,
                buffer_device_address,
                scalar_block_layout,
                uniform_buffer_standard_layout,
                vulkan_memory_model,
                vulkan_memory_model_device_scope,
                shader_subgroup_extended_types,
                subgroup_broadcast_dynamic_id
            ),
            v13: only!(
                PhysicalDeviceVulkan13Features,
                all.v13,
                maintenance4,
                shader_integer_dot_product,
                shader_zero_initialize_workgroup_memory
            ),
            float_atomics: only!(
                PhysicalDeviceShaderAtomicFloatFeaturesEXT,
                all.float_atomics,
                shader_buffer_float32_atomics,
                shader_buffer_float32_atomic_add,
                shader_buffer_float64_atomics,
                shader_buffer_float64_atomic_add,
                shader_shared_float32_atomics,
                shader_shared_float32_atomic_add
            ),
            borders: only!(
                PhysicalDeviceCustomBorderColorFeaturesEXT,
                all.borders,
                custom_border_colors
            ),
            ..all
        })
    }

    /// Links the structures. That leaves pointers in them, so it is done on a temporary copy.
    pub(crate) fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default()
            .features(self.core)
            .push_next(&mut self.v11)
            .push_next(&mut self.v12);
        if self.version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut self.v13);
        }
        if self.extensions.contains(&ext::shader_atomic_float::NAME) {
            chain = chain.push_next(&mut self.float_atomics);
        }
        if self.extensions.contains(&ext::custom_border_color::NAME) {
            chain = chain.push_next(&mut self.borders);
        }
        chain
    }

    pub(crate) fn portable(&self) -> Features {
        use Capability::*;
        let all = |needed: &[Capability]| needed.iter().all(|&capability| self.allows(capability));
        let subgroups = all(&[
            GroupNonUniform,
            GroupNonUniformVote,
            GroupNonUniformArithmetic,
            GroupNonUniformBallot,
            GroupNonUniformShuffle,
            GroupNonUniformShuffleRelative,
        ]);
        let shared_atomics = self.v12.shader_shared_int64_atomics == vk::TRUE;
        let mut features =
            Features::TEXTURES | Features::STORAGE_IMAGES_3D | Features::READ_WRITE_IMAGES;
        features.set(
            Features::F16,
            all(&[Float16, StorageBuffer16BitAccess, UniformAndStorageBuffer16BitAccess]),
        );
        features.set(Features::F64, all(&[Float64]));
        features.set(Features::I64, all(&[Int64]));
        features.set(Features::SUBGROUPS, subgroups);
        features.set(Features::F32_ATOMIC_ADD, all(&[AtomicFloat32AddEXT]));
        features.set(Features::I64_ATOMICS, all(&[Int64, Int64Atomics]) && shared_atomics);
        features.set(Features::DEVICE_ADDRESSES, all(&[PhysicalStorageBufferAddresses]));
        features
    }

    /// Whether a module may declare `capability`. Any other is undefined behaviour in the driver.
    pub(crate) fn allows(&self, capability: Capability) -> bool {
        use Capability::*;
        use vk::SubgroupFeatureFlags as Subgroup;
        let subgroup = |operation| self.subgroup_operations.contains(operation).into();
        let flag: vk::Bool32 = match capability {
            Matrix
            | Shader
            | InputAttachment
            | Sampled1D
            | Image1D
            | SampledBuffer
            | ImageBuffer
            | ImageQuery
            | DerivativeControl
            | StorageImageExtendedFormats
            | DeviceGroup
            | ShaderNonUniform => vk::TRUE,
            ImageGatherExtended => self.core.shader_image_gather_extended,
            StorageImageReadWithoutFormat => self.core.shader_storage_image_read_without_format,
            StorageImageWriteWithoutFormat => self.core.shader_storage_image_write_without_format,
            Float64 => self.core.shader_float64,
            Int64 => self.core.shader_int64,
            Int16 => self.core.shader_int16,
            StorageBuffer16BitAccess => self.v11.storage_buffer16_bit_access,
            UniformAndStorageBuffer16BitAccess => self.v11.uniform_and_storage_buffer16_bit_access,
            StoragePushConstant16 => self.v11.storage_push_constant16,
            VariablePointersStorageBuffer => self.v11.variable_pointers_storage_buffer,
            VariablePointers => self.v11.variable_pointers,
            Float16 => self.v12.shader_float16,
            Int8 => self.v12.shader_int8,
            StorageBuffer8BitAccess => self.v12.storage_buffer8_bit_access,
            UniformAndStorageBuffer8BitAccess => self.v12.uniform_and_storage_buffer8_bit_access,
            StoragePushConstant8 => self.v12.storage_push_constant8,
            Int64Atomics => self.v12.shader_buffer_int64_atomics,
            PhysicalStorageBufferAddresses => self.v12.buffer_device_address,
            VulkanMemoryModel => self.v12.vulkan_memory_model,
            VulkanMemoryModelDeviceScope => self.v12.vulkan_memory_model_device_scope,
            DotProduct
            | DotProductInputAll
            | DotProductInput4x8Bit
            | DotProductInput4x8BitPacked => self.v13.shader_integer_dot_product,
            AtomicFloat32AddEXT => self.float_atomics.shader_buffer_float32_atomic_add,
            AtomicFloat64AddEXT => self.float_atomics.shader_buffer_float64_atomic_add,
            GroupNonUniform => subgroup(Subgroup::BASIC),
            GroupNonUniformVote => subgroup(Subgroup::VOTE),
            GroupNonUniformArithmetic => subgroup(Subgroup::ARITHMETIC),
            GroupNonUniformBallot => subgroup(Subgroup::BALLOT),
            GroupNonUniformShuffle => subgroup(Subgroup::SHUFFLE),
            GroupNonUniformShuffleRelative => subgroup(Subgroup::SHUFFLE_RELATIVE),
            GroupNonUniformClustered => subgroup(Subgroup::CLUSTERED),
            GroupNonUniformQuad => subgroup(Subgroup::QUAD),
            _ => vk::FALSE,
        };
        flag == vk::TRUE
    }
}
