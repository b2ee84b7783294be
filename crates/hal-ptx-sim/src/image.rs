//! Images, each level a tight array of texels. Kernels may race on one, so each byte is an atomic.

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

    /// Empty if the level has no such row.
    pub(crate) fn row(&self, level: u32, y: u32, z: u32) -> &[AtomicU8] {
        let [width, height, depth] = self.desc.level_size(level).map(|side| side as usize);
        let (y, z, row_bytes) = (y as usize, z as usize, width * self.desc.format.bytes() as usize);
        match self.levels.get(level as usize).filter(|_| y < height && z < depth) {
            // SAFETY: the row lies in the level, whose bytes are initialised and reached in no other way
            // while a kernel runs.
            Some(bytes) => unsafe {
                std::slice::from_raw_parts(
                    bytes.host().add((z * height + y) * row_bytes).cast(),
                    row_bytes,
                )
            },
            None => &[],
        }
    }
}

// SAFETY: its levels are host allocations of its own.
unsafe impl driver::Image for SimImage {}

/// So many bytes of a row, as a little-endian number.
pub(crate) fn read(bytes: &[AtomicU8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(byte.load(Relaxed)))
}

pub(crate) fn write(bytes: &[AtomicU8], number: u64) {
    bytes.iter().zip(number.to_le_bytes()).for_each(|(byte, value)| byte.store(value, Relaxed));
}

/// Each row of a box.
///
/// # Safety
///
/// The image comes from this backend.
unsafe fn rows<'a>(texels: &ImageBox<'a>) -> impl Iterator<Item = &'a [AtomicU8]> {
    // SAFETY: the caller guarantees the type.
    let image = unsafe { downcast::<SimImage>(&**texels.image) };
    let (ImageBox { level, origin: [x, y, z], size: [width, height, depth], .. }, texel) =
        (*texels, image.desc.format.bytes() as usize);
    let row = move |y, z| &image.row(level, y, z)[x as usize * texel..][..width as usize * texel];
    (z..z + depth).flat_map(move |z| (y..y + height).map(move |y| row(y, z)))
}

/// Where each row of a box starts in its buffer's allocation.
fn starts(rows: &Rows<'_>, [_, height, depth]: [u32; 3]) -> impl Iterator<Item = u64> {
    let (first, row_pitch, slice_pitch) = (rows.region.offset, rows.row_pitch, rows.slice_pitch);
    (0..depth.into()).flat_map(move |z: u64| {
        (0..height.into()).map(move |y: u64| first + z * slice_pitch + y * row_pitch)
    })
}

/// # Safety
///
/// The command is as `driver::Encoder::encode` requires, and nothing else is using what it writes.
pub(crate) unsafe fn execute(command: &Command<'_>) -> Result<()> {
    let host = |row: &[AtomicU8]| row.as_ptr().cast::<u8>().cast_mut();
    // SAFETY: the objects come from this device, each range is in bounds, and the two of a copy are apart.
    unsafe {
        match command {
            // It was allocated as zeros.
            Command::ClearImage(_) => {}
            Command::CopyToImage(from, to) => {
                let memory = downcast::<SimMemory>(&**from.region.memory);
                rows(to)
                    .zip(starts(from, to.size))
                    .for_each(|(row, at)| host(row).copy_from(memory.at(at), row.len()));
            }
            Command::CopyFromImage(from, to) => {
                let memory = downcast::<SimMemory>(&**to.region.memory);
                rows(from)
                    .zip(starts(to, from.size))
                    .for_each(|(row, at)| memory.copy_in(at, host(row), row.len() as u64));
            }
            Command::CopyImage(from, to) => {
                rows(from)
                    .zip(rows(to))
                    .for_each(|(from, to)| host(to).copy_from(host(from), to.len()));
            }
            _ => {
                let message = format!("{command:?} is unknown to this backend");
                return Err(BackendError::new(ErrorKind::Unsupported, message));
            }
        }
    }
    Ok(())
}
