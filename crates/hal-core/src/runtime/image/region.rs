//! A box of texels, for a transfer.

use std::any::type_name;

use bytemuck::Pod;

use super::layout::Layout;
use super::{Image, packing};
use crate::contract::driver::ImageBox;
use crate::contract::error::bail;
use crate::runtime::element::scalar_of;
use crate::{Result, Scalar};

/// A box of texels in one level of an image, for a transfer. An `&Image` converts to all of it.
///
/// In a slice or a buffer its rows follow one another, and then its slices or layers. Without a
/// pitch nothing lies between them, and the length must be exact. With one, the length must reach to
/// the last texel, and the bytes between rows are left as they are.
#[derive(Clone, Debug)]
pub struct ImageRegion {
    pub(super) image: Image,
    pub(super) origin: [u32; 3],
    pub(super) size: [u32; 3],
    row_pitch: Option<u64>,
    slice_pitch: Option<u64>,
}

impl From<&Image> for ImageRegion {
    fn from(image: &Image) -> Self {
        Self {
            image: image.clone(),
            origin: [0; 3],
            size: image.size(),
            row_pitch: None,
            slice_pitch: None,
        }
    }
}

impl From<&Self> for ImageRegion {
    fn from(region: &Self) -> Self {
        region.clone()
    }
}

impl Image {
    /// The texels from `origin` on, `size` of them along each axis. It spans the axes that are left out.
    pub fn region<const N: usize>(&self, origin: [u32; N], size: [u32; N]) -> Result<ImageRegion> {
        const { assert!(N <= 3, "an image has at most three axes") };
        let whole = self.size();
        if (0..N)
            .any(|axis| origin[axis].checked_add(size[axis]).is_none_or(|end| end > whole[axis]))
        {
            bail!(
                OutOfBounds,
                "{size:?} texels at {origin:?} are not within an image of {whole:?}"
            );
        }
        let mut region = ImageRegion::from(self);
        region.origin[..N].copy_from_slice(&origin);
        region.size[..N].copy_from_slice(&size);
        Ok(region)
    }

    /// All of it, with rows that start so many bytes apart in linear memory.
    pub fn row_pitch(&self, bytes: u64) -> ImageRegion {
        ImageRegion::from(self).row_pitch(bytes)
    }
}

impl ImageRegion {
    /// Has its rows start so many bytes apart in linear memory.
    #[must_use]
    pub fn row_pitch(self, bytes: u64) -> Self {
        Self { row_pitch: Some(bytes), ..self }
    }

    /// Has its slices or layers start so many bytes apart in linear memory.
    #[must_use]
    pub fn slice_pitch(self, bytes: u64) -> Self {
        Self { slice_pitch: Some(bytes), ..self }
    }

    /// The image that it lies in.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Its first texel.
    pub fn origin(&self) -> [u32; 3] {
        self.origin
    }

    /// Its texels along each axis.
    pub fn size(&self) -> [u32; 3] {
        self.size
    }

    /// A box within it, with no pitch.
    pub(super) fn part(&self, start: [u32; 3], size: [u32; 3]) -> Self {
        let origin = [0, 1, 2].map(|axis| self.origin[axis] + start[axis]);
        Self { origin, size, ..Self::from(&self.image) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.size.contains(&0)
    }

    /// Where it lies in the driver's image.
    pub(super) fn native(&self) -> ImageBox<'_> {
        let owner = &*self.image.owner;
        let mut level = self.image.first_level();
        let mut origin = self.origin;
        if self.image.is_packed() {
            origin[0] += packing::level_start(&owner.desc, level);
            level = 0;
        }
        ImageBox { image: &owner.driver, level, origin, size: self.size }
    }

    /// The layout with nothing between rows.
    pub(super) fn tight(&self) -> Layout {
        let row_bytes = u64::from(self.size[0]) * self.image.format().bytes();
        let slice_pitch = row_bytes * u64::from(self.size[1]);
        Layout { row_bytes, row_pitch: row_bytes, slice_pitch, size: self.size }
    }

    /// Its layout as elements of `T`.
    pub(super) fn layout<T: Pod>(&self) -> Result<Layout> {
        let format = self.image.format();
        // Rust has no `f16`, so its bits stand for one.
        let is_same = |given| {
            given == format.scalar() || (given, format.scalar()) == (Scalar::U16, Scalar::F16)
        };
        // One integer may hold a whole texel, as a `u32` does for `rgba_u8`.
        let is_packed_texel = |given: Scalar| {
            !given.is_float() && given.bytes() == format.bytes() && format.channels() > 1
        };
        if let Some(given) = scalar_of::<T>()
            && !is_same(given)
            && !is_packed_texel(given)
        {
            bail!(
                Incompatible,
                "the image is {format} and the data {given}; pass bytes if that is meant"
            );
        }
        let tight = self.tight();
        let row_bytes = tight.row_bytes;
        let row_pitch = self.row_pitch.unwrap_or(row_bytes);
        if row_pitch < row_bytes {
            bail!(InvalidArgument, "the row pitch is {row_pitch} bytes, and a row has {row_bytes}");
        }
        let rows = u64::from(self.size[1]);
        let slice_pitch = self.slice_pitch.unwrap_or(row_pitch.saturating_mul(rows));
        let slice_bytes =
            row_pitch.saturating_mul(rows.saturating_sub(1)).saturating_add(row_bytes);
        if slice_pitch < slice_bytes && !self.is_empty() {
            bail!(
                InvalidArgument,
                "the slice pitch is {slice_pitch} bytes, and a slice has {slice_bytes}"
            );
        }
        Ok(Layout { row_pitch, slice_pitch, ..tight })
    }

    /// Its layout in so many bytes of `T`, which must suit it.
    pub(super) fn layout_in<T: Pod>(&self, bytes: u64) -> Result<Layout> {
        let layout = self.layout::<T>()?;
        let is_pitched = self.row_pitch.is_some() || self.slice_pitch.is_some();
        let needed = layout.span();
        if bytes < needed || (bytes > needed && !is_pitched) {
            let size = self.size;
            let format = self.image.format();
            bail!(
                OutOfBounds,
                "{size:?} texels of {format} take {needed} bytes, and there are {bytes}"
            );
        }
        Ok(layout)
    }

    /// How many `T` hold it, with the padding of the last row too.
    pub(super) fn len<T: Pod>(&self) -> Result<usize> {
        let layout = self.layout::<T>()?;
        let slices = if self.is_empty() { 0 } else { self.size[2] };
        let bytes = layout.slice_pitch.saturating_mul(slices.into());
        match usize::try_from(bytes) {
            Ok(bytes) if size_of::<T>() > 0 && bytes.is_multiple_of(size_of::<T>()) => {
                Ok(bytes / size_of::<T>())
            }
            _ => bail!(
                InvalidArgument,
                "{bytes} bytes are not a whole number of {}",
                type_name::<T>()
            ),
        }
    }
}
