//! A box of texels, and how it lies in linear memory.

use std::any::type_name;
use std::ops::Range;

use bytemuck::Pod;

use crate::contract::error::bail;
use crate::driver::ImageBox;
use crate::{Image, Result, Scalar};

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
        let (origin, size) = ([0; 3], image.size());
        Self { image: image.clone(), origin, size, row_pitch: None, slice_pitch: None }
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
        let (mut region, whole) = (ImageRegion::from(self), self.size());
        if (0..N)
            .any(|axis| origin[axis].checked_add(size[axis]).is_none_or(|end| end > whole[axis]))
        {
            bail!(
                OutOfBounds,
                "{size:?} texels at {origin:?} are not within an image of {whole:?}"
            );
        }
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
        let (owner, mut level, mut origin) =
            (&*self.image.owner, self.image.first_level(), self.origin);
        if self.image.is_packed() {
            origin[0] += super::packing::level_start(&owner.desc, std::mem::take(&mut level));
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
        let (format, tight) = (self.image.format(), self.tight());
        // Rust has no `f16`, so its bits stand for one.
        let is_same = |given| {
            given == format.scalar() || (given, format.scalar()) == (Scalar::U16, Scalar::F16)
        };
        let is_packed_texel = |given: Scalar| {
            !given.is_float() && given.bytes() == format.bytes() && format.channels() > 1
        };
        if let Some(given) = crate::runtime::element::scalar_of::<T>()
            .filter(|&it| !is_same(it) && !is_packed_texel(it))
        {
            bail!(
                Incompatible,
                "the image is {format} and the data {given}; pass bytes if that is meant"
            );
        }
        let (row_bytes, row_pitch) = (tight.row_bytes, self.row_pitch.unwrap_or(tight.row_bytes));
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
        let (layout, is_pitched) =
            (self.layout::<T>()?, self.row_pitch.or(self.slice_pitch).is_some());
        let (needed, size, format) = (layout.span(), self.size, self.image.format());
        if bytes < needed || (bytes > needed && !is_pitched) {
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
        let bytes = layout.slice_pitch.saturating_mul(if self.is_empty() {
            0
        } else {
            self.size[2].into()
        });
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

/// Where the rows of a box lie in linear memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) row_bytes: u64,
    pub(super) row_pitch: u64,
    pub(super) slice_pitch: u64,
    size: [u32; 3],
}

impl Layout {
    fn start(&self, y: u32, z: u32) -> u64 {
        let (rows, slices) =
            (self.row_pitch.saturating_mul(y.into()), self.slice_pitch.saturating_mul(z.into()));
        rows.saturating_add(slices)
    }

    /// The bytes from its first texel to the end of its last.
    pub(super) fn span(&self) -> u64 {
        if self.size.contains(&0) {
            return 0;
        }
        self.start(self.size[1] - 1, self.size[2] - 1).saturating_add(self.row_bytes)
    }

    /// The bytes of some whole rows, if nothing lies between them.
    pub(super) fn unbroken(
        &self,
        [_, y, z]: [u32; 3],
        [_, height, depth]: [u32; 3],
    ) -> Option<Range<usize>> {
        let (start, end) =
            (self.start(y, z), self.start(y + height - 1, z + depth - 1) + self.row_bytes);
        let is_unbroken = end - start == self.row_bytes * u64::from(height) * u64::from(depth);
        is_unbroken.then_some(start as usize..end as usize)
    }

    /// Where each of some whole rows starts.
    pub(super) fn rows(
        self,
        [_, y, z]: [u32; 3],
        [_, height, depth]: [u32; 3],
    ) -> impl Iterator<Item = u64> {
        (z..z + depth).flat_map(move |z| (y..y + height).map(move |y| self.start(y, z)))
    }

    /// The pitches for a driver, if it can take them: whole texels, whole rows, and 31 bits of each.
    pub(super) fn native_pitches(&self, texel_bytes: u64) -> Option<[u64; 2]> {
        let [_, height, depth] = self.size;
        let row = match (height, depth) {
            (1, 1) => self.row_bytes,
            (1, _) => self.slice_pitch,
            _ => self.row_pitch,
        };
        let slice = if depth == 1 { row.checked_mul(height.into())? } else { self.slice_pitch };
        let is_whole = row.is_multiple_of(texel_bytes) && slice.is_multiple_of(row);
        (is_whole && row.max(slice / row) < 1 << 31).then_some([row, slice])
    }
}
