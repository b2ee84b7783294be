//! Image views and samplers.

use std::sync::{Arc, Mutex, Weak};

use ash::vk::{self, FormatFeatureFlags};
use hal_core::driver::{self, ViewDesc, downcast, lock};
use hal_core::{
    AddressMode, FilterMode, ImageKind, ImageLimits, NativeSampling, Result, TextureDesc,
};

use crate::context::Context;
use crate::convert::{Checked, unsupported};
use crate::features::Enabled;
use crate::heap::fresh_id;
use crate::image::{VulkanImage, levels, native_format};
use crate::limits;

/// What the samplers of a Vulkan device do by themselves, if it has anisotropy and custom borders.
pub const NATIVE_SAMPLING: NativeSampling =
    NativeSampling::all().difference(NativeSampling::DEEP_TEXEL_COORDS);

/// This many of a device's samplers are left for plain views, which cannot be emulated.
const RESERVED_SAMPLERS: usize = 64;

pub(crate) fn image_limits(native: &vk::PhysicalDeviceLimits, enabled: &Enabled) -> ImageLimits {
    let mut limits = ImageLimits::default();
    let side = native.max_image_dimension2_d;
    limits.max_image_1d = native.max_image_dimension1_d;
    limits.max_image_2d = [side; 2];
    limits.max_image_3d = [native.max_image_dimension3_d; 3];
    limits.max_image_2d_array = [side, side, native.max_image_array_layers];
    limits.native = NATIVE_SAMPLING;
    limits.native.set(NativeSampling::ANISOTROPY, enabled.core.sampler_anisotropy == vk::TRUE);
    limits
        .native
        .set(NativeSampling::BORDER_COLOR, enabled.borders.custom_border_colors == vk::TRUE);
    limits.max_native_anisotropy = native.max_sampler_anisotropy as u32;
    // A driver over another API has a bias only with a feature that is not enabled.
    if !enabled.has(ash::khr::portability_subset::NAME) {
        limits.max_native_level_bias = native.max_sampler_lod_bias as u32;
    }
    limits
}

/// All that tells one sampler from another. The format counts only with a border colour.
#[derive(Clone, Copy, PartialEq)]
struct SamplerKey {
    sampling: TextureDesc,
    format: vk::Format,
    is_integer: bool,
    border: [u32; 4],
}

impl SamplerKey {
    fn has_colour(&self) -> bool {
        self.border != [0; 4]
    }
}

pub(crate) struct Sampler {
    pub(crate) raw: vk::Sampler,
    context: Arc<Context>,
}

impl Sampler {
    /// # Safety
    ///
    /// The sampling is as `ViewDesc` says, and the device has room for another such sampler.
    unsafe fn new(context: &Arc<Context>, key: &SamplerKey) -> Result<Self> {
        use vk::{BorderColor as Border, SamplerAddressMode as Address};
        let desc = &key.sampling;
        let [u, v, w] = desc.address_mode.map(|mode| match mode {
            AddressMode::Wrap => Address::REPEAT,
            AddressMode::Mirror => Address::MIRRORED_REPEAT,
            AddressMode::Border => Address::CLAMP_TO_BORDER,
            _ => Address::CLAMP_TO_EDGE,
        });
        let filter = if desc.filter_mode == FilterMode::Linear {
            vk::Filter::LINEAR
        } else {
            vk::Filter::NEAREST
        };
        let between_levels = match desc.mipmap_filter_mode {
            FilterMode::Linear => vk::SamplerMipmapMode::LINEAR,
            _ => vk::SamplerMipmapMode::NEAREST,
        };
        let border = match (key.has_colour(), key.is_integer) {
            (true, true) => Border::INT_CUSTOM_EXT,
            (true, false) => Border::FLOAT_CUSTOM_EXT,
            (false, true) => Border::INT_TRANSPARENT_BLACK,
            (false, false) => Border::FLOAT_TRANSPARENT_BLACK,
        };
        let mut colour = vk::SamplerCustomBorderColorCreateInfoEXT::default()
            .custom_border_color(vk::ClearColorValue { uint32: key.border })
            .format(key.format);
        let mut info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .mipmap_mode(between_levels)
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .mip_lod_bias(desc.mipmap_level_bias)
            .anisotropy_enable(desc.max_anisotropy > 1)
            .max_anisotropy(desc.max_anisotropy as f32)
            .min_lod(desc.min_mipmap_level_clamp)
            .max_lod(desc.max_mipmap_level_clamp)
            .border_color(border)
            .unnormalized_coordinates(!desc.normalized_coords);
        if key.has_colour() {
            info = info.push_next(&mut colour);
        }
        // SAFETY: texel coordinates come only with one level, clamps of zero, no anisotropy and no
        // repeating, and everything optional is within what the device advertises.
        let raw = unsafe { context.create_sampler(&info, None) }.checked("vkCreateSampler")?;
        Ok(Self { raw, context: context.clone() })
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: core keeps a texture until its launches have run.
        unsafe { self.context.destroy_sampler(self.raw, None) };
    }
}

/// A device has only some thousands of samplers, so textures share them.
#[derive(Default)]
pub(crate) struct Samplers(Mutex<Vec<(SamplerKey, Weak<Sampler>)>>);

impl Samplers {
    fn get(&self, context: &Arc<Context>, key: SamplerKey) -> Result<Arc<Sampler>> {
        let mut live = lock(&self.0);
        live.retain(|(_, sampler)| sampler.strong_count() > 0);
        if let Some(known) =
            live.iter().find(|(known, _)| *known == key).and_then(|(_, it)| it.upgrade())
        {
            return Ok(known);
        }

        let is_plain =
            key.sampling.read(Default::default()).level_clamp(0.0, 32.0) == TextureDesc::new();
        let reserved = if is_plain { 0 } else { RESERVED_SAMPLERS };
        let has_room = |name, count: usize, allowed: u32| {
            limits::check("the number of samplers", name, count as u64 + 1, allowed)
        };
        let physical = &context.physical;
        has_room(
            "maxSamplerAllocationCount",
            live.len() + reserved,
            physical.limits.max_sampler_allocation_count,
        )?;
        if key.has_colour() {
            let coloured = live.iter().filter(|(key, _)| key.has_colour()).count();
            has_room("maxCustomBorderColorSamplers", coloured, physical.max_border_samplers)?;
        }
        // SAFETY: core has checked the sampling, and there is room.
        let sampler = Arc::new(unsafe { Sampler::new(context, &key) }?);
        live.push((key, Arc::downgrade(&sampler)));
        Ok(sampler)
    }
}

pub(crate) struct VulkanTexture {
    pub(crate) view: vk::ImageView,
    pub(crate) sampler: Arc<Sampler>,
    /// Unlike a handle it is never reused, so a stale descriptor set is never mistaken for fresh.
    pub(crate) id: u64,
    _image: Arc<dyn driver::Image>,
}

impl VulkanTexture {
    /// # Safety
    ///
    /// As for `driver::Device::create_texture`.
    pub(crate) unsafe fn new(
        samplers: &Samplers,
        owner: &Arc<dyn driver::Image>,
        desc: &ViewDesc,
    ) -> Result<Self> {
        // SAFETY: the image comes from this device.
        let image = unsafe { downcast::<VulkanImage>(&**owner) };
        let context = &image.context;
        let stored = image.desc.format;
        let sampling = desc.sampling;
        let format = if sampling.srgb {
            vk::Format::R8G8B8A8_SRGB
        } else {
            native_format(stored, sampling.read_mode)
        };
        let (usage, needed, operation) = if desc.storage {
            (vk::ImageUsageFlags::STORAGE, FormatFeatureFlags::STORAGE_IMAGE, "store")
        } else {
            (vk::ImageUsageFlags::SAMPLED, FormatFeatureFlags::SAMPLED_IMAGE, "sample")
        };
        if !context.physical.supports(format, needed) {
            let mode = sampling.read_mode;
            return Err(unsupported(format!(
                "the device cannot {operation} {stored} with the `read_mode` {mode:?}"
            )));
        }
        let border = sampling.border_words(stored);
        let is_integer = !sampling.read_mode.result(stored).is_float();
        let mut key = SamplerKey { sampling, format: vk::Format::UNDEFINED, is_integer, border };
        key.sampling.srgb = false;
        if key.has_colour() {
            key.format = format;
        }
        let sampler = samplers.get(context, key)?;

        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
        let kind = match image.desc.kind {
            ImageKind::D1 => vk::ImageViewType::TYPE_1D,
            ImageKind::D2 => vk::ImageViewType::TYPE_2D,
            ImageKind::D3 => vk::ImageViewType::TYPE_3D,
            _ => vk::ImageViewType::TYPE_2D_ARRAY,
        };
        let info = vk::ImageViewCreateInfo::default()
            .image(image.raw)
            .view_type(kind)
            .format(format)
            .subresource_range(
                desc.level.map_or(levels(0, image.desc.levels), |level| levels(level, 1)),
            )
            .push_next(&mut usage);
        // SAFETY: the image lists the format and has the levels and the usage, which the format allows.
        let view =
            unsafe { context.create_image_view(&info, None) }.checked("vkCreateImageView")?;
        Ok(Self { view, sampler, id: fresh_id(), _image: owner.clone() })
    }
}

impl Drop for VulkanTexture {
    fn drop(&mut self) {
        // SAFETY: core keeps a texture until its launches have run.
        unsafe { self.sampler.context.destroy_image_view(self.view, None) };
    }
}

// SAFETY: its view has just the levels that were asked for.
unsafe impl driver::Texture for VulkanTexture {}
