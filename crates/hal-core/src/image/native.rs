//! What a device's samplers do by themselves.

use crate::{FilterMode, ImageDesc, ImageKind, ImageLimits, TextureDesc};

bitflags::bitflags! {
    /// What only some samplers can do. A WGSL kernel gets the rest by emulation; a native kernel is
    /// refused a texture that needs it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct NativeSampling: u32 {
        /// Address modes that differ between axes.
        const PER_AXIS_MODES = 1 << 0;
        /// A border colour other than zero.
        const BORDER_COLOR = 1 << 1;
        /// Decoding sRGB.
        const SRGB = 1 << 2;
        /// Mip levels, with their filter, bias and clamps. A device whose WGSL becomes PTX has this,
        /// and one whose WGSL becomes C does not.
        const MIPMAPS = 1 << 3;
        /// Anisotropy, with a linear filter.
        const ANISOTROPY = 1 << 4;
        /// Texel coordinates in volumes and arrays.
        const DEEP_TEXEL_COORDS = 1 << 5;
        /// A linear filter in volumes.
        const LINEAR_3D = 1 << 6;
    }
}

impl NativeSampling {
    /// What sampling `image` as `desc` says takes of a sampler. The two are valid together.
    pub fn needed(image: &ImageDesc, desc: &TextureDesc) -> Self {
        let desc = desc.reduced(image);
        let ([x, y, z], is_linear) = (desc.address_mode, desc.filter_mode == FilterMode::Linear);
        let is_deep = matches!(image.kind, ImageKind::D3 | ImageKind::D2Array);
        let needs = [
            (Self::PER_AXIS_MODES, x != y || x != z),
            (Self::BORDER_COLOR, desc.border_color != [0.0; 4]),
            (Self::SRGB, desc.srgb),
            (Self::MIPMAPS, image.levels > 1),
            (Self::ANISOTROPY, desc.max_anisotropy > 1),
            (Self::DEEP_TEXEL_COORDS, is_deep && !desc.normalized_coords),
            (Self::LINEAR_3D, is_linear && image.kind == ImageKind::D3),
        ];
        needs.into_iter().filter(|&(_, is_needed)| is_needed).map(|(need, _)| need).collect()
    }

    /// The name of each one in the set, in snake case.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase())
    }

    /// The request that needs the first of them, by its field.
    pub(crate) fn request(self) -> Option<&'static str> {
        Some(match self.iter().next()? {
            Self::PER_AXIS_MODES => "an `address_mode` that differs between axes",
            Self::BORDER_COLOR => "a `border_color` other than zero",
            Self::SRGB => "`srgb`",
            Self::MIPMAPS => "an image with mip `levels`",
            Self::ANISOTROPY => "a `max_anisotropy` above 1",
            Self::DEEP_TEXEL_COORDS => "a volume or an array without `normalized_coords`",
            _ => "a volume with a linear `filter_mode`",
        })
    }
}

impl ImageLimits {
    /// What the device's samplers cannot do of a reduced descriptor, by its field.
    pub(crate) fn beyond_samplers(
        &self,
        image: &ImageDesc,
        desc: &TextureDesc,
    ) -> Option<&'static str> {
        let is_anisotropic = desc.max_anisotropy > 1;
        let others = [
            (
                is_anisotropic && desc.max_anisotropy > self.max_native_anisotropy,
                "so great a `max_anisotropy`",
            ),
            // Each vendor does something else.
            (
                is_anisotropic && desc.filter_mode == FilterMode::Point,
                "`max_anisotropy` with a point filter",
            ),
            (
                desc.mipmap_level_bias.abs() > self.max_native_level_bias as f32,
                "so great a `mipmap_level_bias`",
            ),
        ];
        let other =
            others.into_iter().find(|&(is_beyond, _)| is_beyond).map(|(_, request)| request);
        (NativeSampling::needed(image, desc) - self.native).request().or(other)
    }
}
