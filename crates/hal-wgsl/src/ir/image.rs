//! Images. Only what every texture unit does alike is left to one: the rest is ordinary arithmetic.

use hal_core::translate::{Slot, SlotValue};
use hal_core::{AccessMode, ImageFormat, ImageKind, ParamKind};

use super::{Scalar, Value};

/// An image that comes with a launch, alone or with a sampler.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Image {
    /// `Argument` or `Pair`.
    pub(crate) supply: SlotValue,
    pub(crate) kind: ImageKind,
    /// What its channels are read as.
    pub(crate) result: Scalar,
    pub(crate) storage: Option<(ImageFormat, AccessMode)>,
}

impl Image {
    pub(crate) fn has_sampler(&self) -> bool {
        matches!(self.supply, SlotValue::Pair(..))
    }

    pub(crate) fn is_array(&self) -> bool {
        self.kind == ImageKind::D2Array
    }

    /// Its slot, in a format that can take an image and a sampler in one.
    pub(crate) fn slot(&self) -> Slot {
        let kind = match (self.storage, self.has_sampler()) {
            (Some(_), _) => ParamKind::StorageImage,
            (None, true) => ParamKind::Texture,
            (None, false) => ParamKind::Image,
        };
        Slot::new(kind, 0, self.supply)
    }

    /// An operation's operands as its coordinates, with the layer last, and the rest.
    pub(crate) fn split<'a>(&self, operands: &'a [Value]) -> (&'a [Value], &'a [Value]) {
        operands.split_at(self.kind.axes() + usize::from(self.is_array()))
    }
}

/// Its operands are the coordinates, a layer as a `u32` within the array, and what each one says. All
/// but `Write` give four channels, of which those that the image lacks may be anything.
///
/// In PTX a storage image has no format: x counts bytes, and a texel is the words that hold it. In
/// HIP it has that of its integers, even if they stand for fractions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageOp {
    /// With the slot's sampler, at floats, and at a level as a float in a format that has levels.
    Sample,
    /// One channel of the four texels around some floats, in WGSL's order.
    Gather(u32),
    /// At `u32` within the image, and at such a level in a format that has levels.
    Fetch,
    /// The same of a storage image.
    Read,
    /// The texel follows. The format holds it exactly.
    Write,
}
