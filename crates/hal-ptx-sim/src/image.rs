//! Images. Each level is an array of texels with no padding.
//!
//! Kernels on several cores may race on a texel, so each byte is accessed as an atomic.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use hal_core::driver::{self, Command, ImageBox, Rows, downcast};
use hal_core::{BackendError, ErrorKind, ImageDesc, Result};

use crate::memory::{Bytes, SimMemory};

pub(crate) struct SimImage {
    pub(crate) desc: ImageDesc,
    levels: Vec<Bytes>,
}

impl SimImage {
    pub(crate) fn new(desc: &ImageDesc) -> Result<Self> {
        let levels = (0..desc.levels).map(|level| Bytes::zeroed(desc.level_bytes(level), 16));
        Ok(Self { desc: *desc, levels: levels.collect::<Result<_>>()? })
    }

    /// The bytes of one row of texels. It is empty if the level has no such row.
    pub(crate) fn row(&self, level: u32, y: u32, z: u32) -> &[AtomicU8] {
        let [width, height, depth] = self.desc.level_size(level);
        let Some(bytes) = self.levels.get(level as usize) else { return &[] };
        if y >= height || z >= depth {
            return &[];
        }
        let row_bytes = width as usize * self.desc.format.bytes() as usize;
        let offset = (z as usize * height as usize + y as usize) * row_bytes;
        // SAFETY: the row lies in the level, whose bytes are initialised and are reached in no other
        // way while a kernel runs.
        unsafe { std::slice::from_raw_parts(bytes.host().add(offset).cast(), row_bytes) }
    }
}

// SAFETY: its levels are host allocations of its own.
unsafe impl driver::Image for SimImage {}

/// Reads up to eight bytes of a row as a little-endian number.
pub(crate) fn read(bytes: &[AtomicU8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| (number << 8) | u64::from(byte.load(Relaxed)))
}

/// Writes the low bytes of a number to up to eight bytes of a row.
pub(crate) fn write(bytes: &[AtomicU8], number: u64) {
    for (byte, value) in bytes.iter().zip(number.to_le_bytes()) {
        byte.store(value, Relaxed);
    }
}

/// The part of each row of an image that lies in a box.
///
/// # Safety
///
/// The image comes from this backend.
unsafe fn image_rows<'a>(texels: &ImageBox<'a>) -> impl Iterator<Item = &'a [AtomicU8]> {
    // SAFETY: the caller guarantees the type.
    let image = unsafe { downcast::<SimImage>(&**texels.image) };
    let ImageBox { level, origin: [x, y, z], size: [width, height, depth], .. } = *texels;
    let texel_bytes = image.desc.format.bytes() as usize;
    let start = x as usize * texel_bytes;
    let end = start + width as usize * texel_bytes;
    (z..z + depth)
        .flat_map(move |z| (y..y + height).map(move |y| &image.row(level, y, z)[start..end]))
}

/// Where each row of a box of this size starts in a buffer's allocation.
fn buffer_offsets(rows: &Rows<'_>, [_, height, depth]: [u32; 3]) -> impl Iterator<Item = u64> {
    let Rows { row_pitch, slice_pitch, .. } = *rows;
    let first = rows.region.offset;
    (0..u64::from(depth)).flat_map(move |z| {
        (0..u64::from(height)).map(move |y| first + z * slice_pitch + y * row_pitch)
    })
}

fn as_mut_ptr(row: &[AtomicU8]) -> *mut u8 {
    row.as_ptr().cast::<u8>().cast_mut()
}

/// Runs a command on images.
///
/// # Safety
///
/// The command is as `driver::Encoder::encode` requires, and nothing else is using what it writes.
pub(crate) unsafe fn execute(command: &Command<'_>) -> Result<()> {
    match command {
        // An image is allocated as zeros.
        Command::ClearImage(_) => {}
        // SAFETY: both objects come from this device, and each row is in bounds of both.
        Command::CopyToImage(from, to) => unsafe {
            let memory = from.region.memory_as::<SimMemory>();
            for (row, offset) in image_rows(to).zip(buffer_offsets(from, to.size)) {
                as_mut_ptr(row).copy_from(memory.at(offset), row.len());
            }
        },
        // SAFETY: as above, and nothing else is using those rows of the buffer.
        Command::CopyFromImage(from, to) => unsafe {
            let memory = to.region.memory_as::<SimMemory>();
            for (row, offset) in image_rows(from).zip(buffer_offsets(to, from.size)) {
                memory.copy_in(offset, as_mut_ptr(row), row.len() as u64);
            }
        },
        // SAFETY: both images come from this device, and their boxes have rows of the same size.
        Command::CopyImage(from, to) => unsafe {
            for (from, to) in image_rows(from).zip(image_rows(to)) {
                as_mut_ptr(to).copy_from(as_mut_ptr(from), to.len());
            }
        },
        _ => {
            let message = format!("{command:?} is unknown to this backend");
            return Err(BackendError::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}
