//! Images. Only what every texture unit does alike is left to one, and the rest is ordinary arithmetic.

use hal_core::translate::{Slot, SlotValue};
use hal_core::{AccessMode, ImageFormat, ImageKind, ParamKind};

use super::types::Scalar;

/// How a storage image is declared.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct StorageImage {
    pub format: ImageFormat,
    pub access: AccessMode,
}

/// An image that comes with a launch, alone or with a sampler.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// What the launch passes for it: an `Argument`, or a `Pair` if it has a sampler.
    pub supply: SlotValue,
    /// Its shape.
    pub kind: ImageKind,
    /// The type that its channels are read as.
    pub result: Scalar,
    /// This is absent for an image that is sampled or fetched from.
    pub storage: Option<StorageImage>,
}

impl Image {
    /// Whether a sampler comes with it.
    pub fn has_sampler(&self) -> bool {
        matches!(self.supply, SlotValue::Pair(..))
    }

    /// Whether it has layers.
    pub fn is_array(&self) -> bool {
        self.kind == ImageKind::D2Array
    }

    /// What the kernel may do with it.
    pub fn access(&self) -> AccessMode {
        self.storage.map_or(AccessMode::Read, |storage| storage.access)
    }

    /// How many operands say where a texel is: one for each axis, and then the layer.
    pub fn coordinates(&self) -> usize {
        self.kind.axes() + usize::from(self.is_array())
    }

    /// Its slot, in a format that can take an image and a sampler in one.
    pub fn slot(&self) -> Slot {
        let kind = if self.storage.is_some() {
            ParamKind::StorageImage
        } else if self.has_sampler() {
            ParamKind::Texture
        } else {
            ParamKind::Image
        };
        Slot::new(kind, 0, self.supply)
    }
}

/// An operation on an image.
///
/// Its operands are the coordinates, then a layer as a `u32` within the array, and then what each variant
/// says. All but `Write` give a vector of four channels, of which those that the image lacks may be anything.
/// What a storage image's texel looks like depends on the target's [`Texels`](crate::Texels).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageOp {
    /// Samples at float coordinates. A level follows as a float, if the target has levels.
    Sample,
    /// Gives this channel of the four texels around float coordinates, in WGSL's order.
    Gather(u8),
    /// Reads the texel at `u32` coordinates within the image. A level follows, if the target has levels.
    Fetch,
    /// Reads such a texel of a storage image.
    Read,
    /// Writes the channels that follow, which the image's format holds exactly.
    Write,
}
