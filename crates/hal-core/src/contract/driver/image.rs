//! Images, and the views that kernels take of them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::memory::{MemoryTraits, Region};
use crate::contract::image::TextureDesc;

/// One image. The first command on it is [`Command::ClearImage`](super::Command::ClearImage).
///
/// # Safety
///
/// It has the format and shape that it was created with, and shares no texel with another.
pub unsafe trait Image: Any + Send + Sync {
    /// How far queues may share it. Only `INDIVISIBLE` and `EXCLUSIVE` apply to an image.
    fn traits(&self) -> MemoryTraits {
        MemoryTraits::empty()
    }
}

/// What a kernel takes: a view of an image, with a sampler. It keeps the image alive.
///
/// # Safety
///
/// It reaches only the levels that it was created for.
pub unsafe trait Texture: Any + Send + Sync {
    /// The 64-bit handle that kernels know it by, in an API that has such handles.
    fn handle(&self) -> Option<u64> {
        None
    }
}

/// What a [`Texture`] is created with.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ViewDesc {
    /// One level of an image that has several, or `None` for all that there are.
    pub level: Option<u32>,
    /// Whether it is a storage image, which has one level, and of the sampling only the read mode.
    pub storage: bool,
    /// It is valid for the image, and within the device's [`NativeSampling`](crate::NativeSampling).
    /// An axis that the image lacks has the first one's mode, and the clamps are within the levels.
    pub sampling: TextureDesc,
}

impl ViewDesc {
    /// A descriptor with these values.
    pub const fn new(level: Option<u32>, storage: bool, sampling: TextureDesc) -> Self {
        Self { level, storage, sampling }
    }
}

/// A nonempty box of texels. In an array, the third axis counts layers.
#[derive(Clone, Copy)]
pub struct ImageBox<'a> {
    /// The image.
    pub image: &'a Arc<dyn Image>,
    /// The level.
    pub level: u32,
    /// The first texel.
    pub origin: [u32; 3],
    /// The texels along each axis.
    pub size: [u32; 3],
}

impl fmt::Debug for ImageBox<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { image, level, origin, size } = self;
        write!(f, "{:p}[{level}][{origin:?}; {size:?}]", Arc::as_ptr(image).cast::<()>())
    }
}

impl fmt::Debug for dyn Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({:p})", std::ptr::from_ref(self).cast::<()>())
    }
}

impl fmt::Debug for dyn Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Texture({:p})", std::ptr::from_ref(self).cast::<()>())
    }
}

/// The texels of an [`ImageBox`] in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// From the first texel, at a multiple of its size, to the end of the last.
    pub region: Region<'a>,
    /// The bytes from one row to the next: whole texels, and below 2 GiB.
    pub row_pitch: u64,
    /// The bytes from one slice or layer to the next: whole rows.
    pub slice_pitch: u64,
}
