//! What a texture or surface instruction is decoded into.

use hal_core::ImageKind;
use hal_ptx_ir::ir::Type;

use crate::row::{Slot, Slots};

/// One texture or surface instruction.
pub(crate) struct TextureAccess {
    pub(crate) operation: TextureOperation,
    pub(crate) is_surface: bool,
    /// The geometry that the instruction names. A query names none.
    pub(crate) kind: Option<ImageKind>,
    /// The handle of the texture or the surface.
    pub(crate) object: Slot,
    /// The handle of the sampler, which is the object itself unless the instruction names another.
    pub(crate) sampler: Slot,
    /// The position. In a layered image, the layer comes first.
    pub(crate) coordinates: Slots,
    /// The further sources, whose meaning depends on the operation.
    pub(crate) values: Slots,
    /// An offset in texels along each axis, or nothing.
    pub(crate) offset: Slots,
    pub(crate) results: Slots,
    /// The type of each result.
    pub(crate) ty: Type,
    /// The predicate that is told that the texels are resident, as they always are.
    pub(crate) residency: Slot,
}

#[derive(Clone, Copy)]
pub(crate) enum TextureOperation {
    /// `tex` at float coordinates. The values are a level, two gradients, or nothing.
    Sample,
    /// `tex` at integer coordinates. The values are a level, or nothing.
    Fetch,
    /// `tld4` of the channel with this index.
    Gather(usize),
    /// `txq` or `suq`. The values are a level, or nothing.
    Query(Query),
    /// `suld.b` of elements of this many bytes. Its x counts bytes.
    Load(u32, BoundaryMode),
    /// `sust.b` of the values, which are elements of this many bytes. Its x counts bytes.
    Store(u32, BoundaryMode),
    /// `sust.p` of the values, which are channels that are converted to the surface's format.
    StoreFormatted(BoundaryMode),
}

/// What `txq` or `suq` asks.
#[derive(Clone, Copy)]
pub(crate) enum Query {
    /// The size along this axis. The third axis of a layered image is its layers.
    Size(usize),
    Levels,
    HasNormalizedCoords,
}

/// What a surface instruction does at a position outside the surface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BoundaryMode {
    Trap,
    Clamp,
    /// A load gives zero, and a store does nothing.
    Zero,
}
