//! The shape of an image.

use std::fmt;

use super::format::ImageFormat;
use super::kind::ImageKind;

/// What an image is created with.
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
        let longest = self.size[..self.kind.axes()].iter().copied().fold(1, u32::max);
        longest.ilog2() + 1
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

    /// The size of all levels together, in bytes.
    pub fn bytes(&self) -> u64 {
        (0..self.levels.min(32)).map(|level| self.level_bytes(level)).fold(0, u64::saturating_add)
    }
}

impl fmt::Display for ImageDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} image of {}", self.kind, self.format)?;
        if self.levels > 1 { write!(f, " with {} levels", self.levels) } else { Ok(()) }
    }
}
