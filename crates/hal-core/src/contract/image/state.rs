//! What a translated kernel is told of its images and samplers, in [`SlotValue::Sampling`](crate::translate::SlotValue::Sampling).

use bytemuck::{Pod, Zeroable};

/// One image parameter, as a translated kernel sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
#[non_exhaustive]
pub struct ImageState {
    /// The size of its first level.
    pub size: [u32; 3],
    /// How many levels it has.
    pub levels: u32,
    /// How many channels it has. What the device gives for the others may be anything.
    pub channels: u32,
    /// 1 if the device gives sRGB as it is stored, for the kernel to decode. Never in the fast variant.
    pub decodes_srgb: u32,
    /// If this is not zero, the native image has one level, in which level N starts at the column
    /// `packed_span - (packed_span >> N) + N`. Never in the fast variant.
    pub packed_span: u32,
    /// The N of its first level, if they are packed.
    pub first_packed: u32,
}

/// One pair of an image and a sampler, as a translated kernel sees it.
///
/// The native sampler has no bias, level clamps or anisotropy: those are left to the kernel, because
/// devices differ in what they make of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
#[non_exhaustive]
pub struct SamplerState {
    /// The [`AddressMode`](crate::AddressMode) of each axis in two bits, from the lowest; then the
    /// flags that are this type's constants; and the greatest anisotropy in the highest byte.
    pub bits: u32,
    /// The level bias.
    pub bias: f32,
    /// The least and the greatest level, both within the image.
    pub level_clamp: [f32; 2],
    /// The border colour, as the words that the kernel gets.
    pub border: [u32; 4],
}

impl SamplerState {
    /// Texels are blended.
    pub const LINEAR: u32 = 1 << 8;
    /// Levels are blended.
    pub const LINEAR_LEVELS: u32 = 1 << 9;
    /// The kernel's coordinates are in texels.
    pub const TEXEL_COORDS: u32 = 1 << 10;
    /// The kernel must normalize its texel coordinates for the native sampler. Never in the fast variant.
    pub const NORMALIZES: u32 = 1 << 11;
    /// The native sampler is of no use, and the kernel loads each texel. Never in the fast variant.
    pub const EMULATED: u32 = 1 << 12;
}

// SAFETY: it is eight words, of which any value is valid.
unsafe impl Zeroable for ImageState {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for ImageState {}
// SAFETY: as for `ImageState`.
unsafe impl Zeroable for SamplerState {}
// SAFETY: as for `ImageState`.
unsafe impl Pod for SamplerState {}

// Translated kernels and bundles rely on both layouts, so neither can change.
const _: () = assert!(size_of::<ImageState>() == 32 && size_of::<SamplerState>() == 32);
