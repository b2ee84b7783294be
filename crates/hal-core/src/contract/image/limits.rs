//! A device's limits on images, and what its samplers do by themselves.

use super::desc::ImageDesc;
use super::kind::ImageKind;
use super::sampling::{FilterMode, TextureDesc};
use crate::contract::error::{Result, bail, check_limit};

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
        /// Mip levels, with their filter, bias and clamps. It must be set just where the translator
        /// for the device's target samples levels natively.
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
        let desc = desc.canonical(image);
        let [x, y, z] = desc.address_mode;
        let is_linear = desc.filter_mode == FilterMode::Linear;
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
}

/// A device's limits on images. All are zero without [`Features::TEXTURES`](crate::Features::TEXTURES).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageLimits {
    /// The width of a row.
    pub max_image_1d: u32,
    /// The width and height of a picture.
    pub max_image_2d: [u32; 2],
    /// The sides of a volume.
    pub max_image_3d: [u32; 3],
    /// The width, height and layers of an array.
    pub max_image_2d_array: [u32; 3],
    /// What its samplers do by themselves.
    pub native: NativeSampling,
    /// The greatest `max_anisotropy` that a native kernel can be given, if that is above 1.
    pub max_native_anisotropy: u32,
    /// The greatest `mipmap_level_bias`, of either sign, that a native kernel can be given.
    pub max_native_level_bias: u32,
}

impl ImageLimits {
    /// The name of the limit for this kind of image, and its value along each axis.
    fn max_size(&self, kind: ImageKind) -> (&'static str, [u32; 3]) {
        match kind {
            ImageKind::D1 => ("max_image_1d", [self.max_image_1d, 1, 1]),
            ImageKind::D2 => ("max_image_2d", [self.max_image_2d[0], self.max_image_2d[1], 1]),
            ImageKind::D3 => ("max_image_3d", self.max_image_3d),
            ImageKind::D2Array => ("max_image_2d_array", self.max_image_2d_array),
        }
    }
}

impl ImageDesc {
    /// Checks it against a device's limits.
    pub fn validate(&self, limits: &ImageLimits) -> Result<()> {
        let Self { kind, size, levels, .. } = *self;
        let used_axes = if kind == ImageKind::D2Array { 3 } else { kind.axes() };
        if size.contains(&0) || size[used_axes..].iter().any(|&side| side != 1) {
            bail!(InvalidArgument, "a {kind} image cannot have the `size` {size:?}");
        }
        let max = self.max_levels();
        if !(1..=max).contains(&levels) {
            bail!(InvalidArgument, "`levels` is {levels}, and the size {size:?} allows 1 to {max}");
        }
        let (name, mut allowed) = limits.max_size(kind);
        if self.is_packed(limits.native) {
            // Together the levels are up to twice as wide as the first, and a column more for each.
            allowed[0] = allowed[0].saturating_sub(levels) / 2;
        }
        let third = if kind == ImageKind::D3 { "depth" } else { "layer count" };
        for (axis, side) in ["width", "height", third].into_iter().enumerate() {
            let what = format!("the {side} of a {self}");
            check_limit(&what, name, size[axis].into(), allowed[axis].into())?;
        }
        Ok(())
    }

    /// Whether its levels must lie side by side in a native image of one level.
    pub(crate) fn is_packed(&self, native: NativeSampling) -> bool {
        self.levels > 1 && !native.contains(NativeSampling::MIPMAPS)
    }
}
