//! The shape of an image, and a device's limits on it.

use std::fmt;

use crate::error::{bail, check_limit};
use crate::{ImageFormat, NativeSampling, Result};

/// How an image's texels are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// A row.
    D1,
    /// A picture.
    D2,
    /// A volume.
    D3,
    /// Pictures of one size, called layers. Nothing is filtered across them.
    D2Array,
}

impl ImageKind {
    /// The number of axes that are filtered, and that halve from one level to the next.
    pub const fn axes(self) -> usize {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D2Array => 2,
            Self::D3 => 3,
        }
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}D{}", self.axes(), if *self == Self::D2Array { " array" } else { "" })
    }
}

/// What an [`Image`](crate::Image) is created with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageDesc {
    /// How a texel is stored.
    pub format: ImageFormat,
    /// How the texels are arranged.
    pub kind: ImageKind,
    /// The width, the height, and the depth or the layers. An axis that it lacks has 1.
    pub size: [u32; 3],
    /// The number of mip levels, the full-sized one included.
    pub levels: u32,
    /// Whether kernels may take it as a storage image. Transfers can write any image.
    pub storage: bool,
}

impl ImageDesc {
    /// An image of one level that kernels only sample.
    pub const fn new(format: ImageFormat, kind: ImageKind, size: [u32; 3]) -> Self {
        Self { format, kind, size, levels: 1, storage: false }
    }

    /// A row.
    pub const fn new_1d(format: ImageFormat, width: u32) -> Self {
        Self::new(format, ImageKind::D1, [width, 1, 1])
    }

    /// A picture.
    pub const fn new_2d(format: ImageFormat, width: u32, height: u32) -> Self {
        Self::new(format, ImageKind::D2, [width, height, 1])
    }

    /// A volume.
    pub const fn new_3d(format: ImageFormat, width: u32, height: u32, depth: u32) -> Self {
        Self::new(format, ImageKind::D3, [width, height, depth])
    }

    /// Layers of pictures.
    pub const fn new_2d_array(format: ImageFormat, width: u32, height: u32, layers: u32) -> Self {
        Self::new(format, ImageKind::D2Array, [width, height, layers])
    }

    /// Gives it so many mip levels.
    #[must_use]
    pub const fn levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// Gives it every mip level, down to one texel.
    #[must_use]
    pub fn mipmapped(self) -> Self {
        self.levels(self.max_levels())
    }

    /// Lets kernels write it, as a storage image.
    #[must_use]
    pub const fn storage(self) -> Self {
        Self { storage: true, ..self }
    }

    /// The number of levels down to one texel.
    pub fn max_levels(&self) -> u32 {
        self.size[..self.kind.axes()].iter().fold(1, |most, &side| side.max(most)).ilog2() + 1
    }

    /// The size of a mip level: each side halved so often and rounded down, but at least 1.
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let mut size = self.size;
        for side in &mut size[..self.kind.axes()] {
            *side = side.unbounded_shr(level).max(1);
        }
        size
    }

    /// The size of a mip level in bytes, with nothing between its rows.
    pub fn level_bytes(&self, level: u32) -> u64 {
        let sides = self.level_size(level).map(u64::from);
        sides.into_iter().fold(self.format.bytes(), u64::saturating_mul)
    }

    /// The same for all levels together.
    pub fn bytes(&self) -> u64 {
        (0..self.levels.min(32)).map(|level| self.level_bytes(level)).fold(0, u64::saturating_add)
    }

    /// Checks it against a device's limits.
    pub fn validate(&self, limits: &ImageLimits) -> Result<()> {
        let Self { kind, size, levels, .. } = *self;
        let used = if kind == ImageKind::D2Array { 3 } else { kind.axes() };
        if size.contains(&0) || size[used..].iter().any(|&side| side != 1) {
            bail!(InvalidArgument, "a {kind} image cannot have the `size` {size:?}");
        }
        let most = self.max_levels();
        if !(1..=most).contains(&levels) {
            bail!(
                InvalidArgument,
                "`levels` is {levels}, and the size {size:?} allows 1 to {most}"
            );
        }
        let (name, mut allowed) = limits.of(kind);
        if self.is_packed(limits.native) {
            allowed[0] = allowed[0].saturating_sub(levels) / 2;
        }
        let sides =
            ["width", "height", if kind == ImageKind::D3 { "depth" } else { "layer count" }];
        (0..3).try_for_each(|axis| {
            let what = format!("the {} of a {self}", sides[axis]);
            check_limit(&what, name, size[axis].into(), allowed[axis].into())
        })
    }

    /// Whether its levels lie side by side in a native image of one level.
    pub(crate) fn is_packed(&self, native: NativeSampling) -> bool {
        self.levels > 1 && !native.contains(NativeSampling::MIPMAPS)
    }

    /// Where a level starts if they are packed. Kernels work out the same: see
    /// [`ImageState`](crate::translate::ImageState).
    pub(crate) fn packed_start(&self, level: u32) -> u32 {
        let span = 2 * self.size[0];
        span - (span >> level) + level
    }

    /// What the driver is asked for.
    pub(crate) fn native(&self, native: NativeSampling) -> Self {
        if !self.is_packed(native) {
            return *self;
        }
        let last = self.levels - 1;
        let width = self.packed_start(last) + self.level_size(last)[0];
        Self { size: [width, self.size[1], self.size[2]], levels: 1, ..*self }
    }
}

impl fmt::Display for ImageDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} image of {}", self.kind, self.format)?;
        if self.levels > 1 { write!(f, " with {} levels", self.levels) } else { Ok(()) }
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
    fn of(&self, kind: ImageKind) -> (&'static str, [u32; 3]) {
        match kind {
            ImageKind::D1 => ("max_image_1d", [self.max_image_1d, 1, 1]),
            ImageKind::D2 => ("max_image_2d", [self.max_image_2d[0], self.max_image_2d[1], 1]),
            ImageKind::D3 => ("max_image_3d", self.max_image_3d),
            ImageKind::D2Array => ("max_image_2d_array", self.max_image_2d_array),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_levels_lie_apart_and_within_the_limit() {
        for (width, height) in (1..70).flat_map(|width| [1, 5, 64, 1000].map(|it| (width, it))) {
            let desc = ImageDesc::new_2d(ImageFormat::R_U8, width, height).mipmapped();
            let end = (0..desc.levels).fold(0, |end, level| {
                assert!(desc.packed_start(level) >= end, "{desc:?}");
                desc.packed_start(level) + desc.level_size(level)[0]
            });
            assert_eq!(desc.native(NativeSampling::empty()).size[0], end);
            assert!(end <= 2 * width + desc.levels);
        }
    }
}
