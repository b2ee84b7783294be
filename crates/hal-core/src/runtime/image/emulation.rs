//! What a translated kernel is told, so that it can do what the device's samplers cannot.

use std::sync::Arc;

use super::Image;
use crate::contract::driver;
use crate::contract::image::{ImageState, SamplerState};
use crate::{ErrorKind, FilterMode, NativeSampling, Result, TextureDesc};

impl Image {
    pub(crate) fn state(&self, srgb: bool, is_storage: bool) -> ImageState {
        let shape = self.desc();
        ImageState {
            size: shape.size,
            levels: if is_storage { 1 } else { shape.levels },
            channels: shape.format.channels(),
            decodes_srgb: (srgb && self.lacks_srgb()).into(),
            packed_span: if self.is_packed() { 2 * self.owner.desc.size[0] } else { 0 },
            first_packed: if self.is_packed() { self.first_level() } else { 0 },
        }
    }

    /// The driver's texture that does as much of `desc` as it can, and what is left to the kernel.
    pub(crate) fn sampler(
        &self,
        desc: TextureDesc,
    ) -> Result<(Arc<dyn driver::Texture>, SamplerState)> {
        let shape = self.desc();
        desc.validate(&shape)?;
        let desc = desc.canonical(&shape);
        // Devices differ in what they make of these three, so they are always left to the kernel.
        let mut native =
            desc.anisotropy(1).level_bias(0.0).level_clamp(0.0, (shape.levels - 1) as f32);
        let missing = NativeSampling::needed(&shape, &native) - self.device().image_limits().native;
        let normalizes = missing.contains(NativeSampling::DEEP_TEXEL_COORDS);
        native.normalized_coords |= normalizes;
        let texture = self.native_sampler(native)?;
        let flags = [
            (SamplerState::LINEAR, desc.filter_mode == FilterMode::Linear),
            (SamplerState::LINEAR_LEVELS, desc.mipmap_filter_mode == FilterMode::Linear),
            (SamplerState::TEXEL_COORDS, !desc.normalized_coords),
            (SamplerState::NORMALIZES, normalizes),
            (SamplerState::EMULATED, texture.is_none()),
        ];
        let flags: u32 =
            flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).sum();
        let [x, y, z] = desc.address_mode.map(|mode| mode as u32);
        let state = SamplerState {
            bits: x | y << 2 | z << 4 | flags | desc.max_anisotropy << 24,
            bias: desc.mipmap_level_bias,
            level_clamp: [desc.min_mipmap_level_clamp, desc.max_mipmap_level_clamp],
            border: desc.border_words(shape.format),
        };
        let texture = match texture {
            Some(texture) => texture,
            None => self.view(self.for_loads(desc.read_mode, desc.srgb), false)?,
        };
        Ok((texture, state))
    }

    /// `None` if the device cannot sample so, or has run out of samplers.
    fn native_sampler(&self, desc: TextureDesc) -> Result<Option<Arc<dyn driver::Texture>>> {
        if self.unsupported_sampling(&desc).is_some() {
            return Ok(None);
        }
        match self.view(desc, false) {
            Ok(texture) => Ok(Some(texture)),
            Err(error) if error.kind() == ErrorKind::ResourceLimit => Ok(None),
            Err(error) => Err(error),
        }
    }
}
