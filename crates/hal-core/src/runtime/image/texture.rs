//! An image with a way to read it.

use super::Image;
use crate::contract::driver::ViewDesc;
use crate::contract::error::bail;
use crate::{FilterMode, NativeSampling, ReadMode, Result, TextureDesc};

/// An [`Image`] and a [`TextureDesc`] that are valid together.
///
/// A kernel takes it for an image, for a sampler, or for both in one. The read mode and sRGB come
/// from the texture that is given as the image, and the rest from the one given as the sampler.
#[derive(Clone, Debug)]
pub struct Texture {
    image: Image,
    desc: TextureDesc,
}

impl Image {
    /// A texture that reads this image as `desc` says, or an error that names the field at fault.
    pub fn texture(&self, desc: TextureDesc) -> Result<Texture> {
        self.device().run("texture", || {
            desc.validate(&self.desc())?;
            // The device may lack the format as it is read.
            self.view(self.for_loads(desc.read_mode, desc.srgb), false)?;
            Ok(Texture { image: self.clone(), desc })
        })
    }

    /// Whether kernels must decode sRGB themselves.
    pub(super) fn lacks_srgb(&self) -> bool {
        !self.device().image_limits().native.contains(NativeSampling::SRGB)
    }

    /// The descriptor of a texture that only gives single texels, of any level.
    pub(crate) fn for_loads(&self, read_mode: ReadMode, srgb: bool) -> TextureDesc {
        let plain =
            TextureDesc { read_mode, srgb: srgb && !self.lacks_srgb(), ..TextureDesc::new() };
        let native_levels = if self.is_packed() { 1 } else { self.desc().levels };
        plain.canonical(&self.desc().levels(native_levels))
    }

    /// What the device's samplers cannot do of a canonical descriptor, as a phrase that names the field.
    pub(super) fn unsupported_sampling(&self, desc: &TextureDesc) -> Option<&'static str> {
        let driver = &self.device().shared.driver;
        let view = ViewDesc::new(self.level, false, *desc);
        self.sampling_beyond_limits(desc).or_else(|| driver.cannot_sample(&self.owner.desc, &view))
    }

    /// The part of that which the device's [`ImageLimits`](crate::ImageLimits) show.
    fn sampling_beyond_limits(&self, desc: &TextureDesc) -> Option<&'static str> {
        let limits = self.device().image_limits();
        let is_anisotropic = desc.max_anisotropy > 1;
        let missing = if self.is_packed() {
            NativeSampling::MIPMAPS
        } else {
            NativeSampling::needed(&self.desc(), desc) - limits.native
        };
        if let Some(first) = missing.iter().next() {
            Some(request_for(first))
        } else if is_anisotropic && desc.max_anisotropy > limits.max_native_anisotropy {
            Some("so great a `max_anisotropy`")
        } else if is_anisotropic && desc.filter_mode == FilterMode::Point {
            // Each vendor gives this another meaning.
            Some("`max_anisotropy` with a point filter")
        } else if desc.mipmap_level_bias.abs() > limits.max_native_level_bias as f32 {
            Some("so great a `mipmap_level_bias`")
        } else {
            None
        }
    }

    /// The canonical descriptor, if a native kernel can be given it, with its sampler or without.
    pub(crate) fn for_native(&self, desc: &TextureDesc, samples: bool) -> Result<TextureDesc> {
        let desc = desc.canonical(&self.desc());
        let unsupported = if samples {
            self.unsupported_sampling(&desc)
        } else {
            self.sampling_beyond_limits(&desc)
        };
        if let Some(request) = unsupported {
            bail!(Unsupported, "on this device only WGSL kernels can be given {request}");
        }
        Ok(desc)
    }
}

impl Texture {
    /// The image that it reads.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// How it reads that.
    pub fn desc(&self) -> &TextureDesc {
        &self.desc
    }

    /// Whether a native kernel can be given it. If not, the error names the field that the device's
    /// samplers lack. A WGSL kernel takes any texture.
    pub fn check_native(&self) -> Result<()> {
        self.image.device().run("texture", || self.image.for_native(&self.desc, true).map(drop))
    }
}

/// The request that needs one ability of a sampler, as a phrase that names its field.
fn request_for(ability: NativeSampling) -> &'static str {
    match ability {
        NativeSampling::PER_AXIS_MODES => "an `address_mode` that differs between axes",
        NativeSampling::BORDER_COLOR => "a `border_color` other than zero",
        NativeSampling::SRGB => "`srgb`",
        NativeSampling::MIPMAPS => "an image with mip `levels`",
        NativeSampling::ANISOTROPY => "a `max_anisotropy` above 1",
        NativeSampling::DEEP_TEXEL_COORDS => "a volume or an array without `normalized_coords`",
        _ => "a volume with a linear `filter_mode`",
    }
}
