//! Copying texels. OpenCL's own copies to and from buffers take no pitch, and an image may have more
//! channels natively than its data does, so such copies pass through a buffer of the native layout.

use std::ptr::{null, null_mut};

use hal_core::driver::{Command, Rows, downcast};
use hal_core::{ImageFormat, ReadMode, Result, Scalar};
use opencl3::memory::CL_MEM_READ_WRITE;
use opencl3::types::{cl_command_queue, cl_mem};

use super::{OpenClImage, Twin};
use crate::convert::{Checked, unsupported};
use crate::handle::Handle;
use crate::memory::{self, buffer_of};

/// A box of one native image.
pub(super) struct Texels<'a> {
    image: &'a OpenClImage,
    raw: cl_mem,
    mode: ReadMode,
    stored: ImageFormat,
    origin: [usize; 3],
    size: [usize; 3],
}

/// Texels in a buffer: where the first is, and the bytes to the next texel, row and slice.
#[derive(Clone, Copy)]
struct Linear {
    buffer: cl_mem,
    offset: usize,
    pitches: [usize; 3],
}

impl Linear {
    /// # Safety
    ///
    /// The memory comes from this backend.
    unsafe fn of(rows: &Rows<'_>, format: ImageFormat) -> Self {
        let pitches =
            [format.bytes(), rows.row_pitch, rows.slice_pitch].map(|bytes| bytes as usize);
        // SAFETY: the caller guarantees the type.
        let buffer = unsafe { buffer_of(&rows.region) };
        Self { buffer, offset: rows.region.offset as usize, pitches }
    }
}

/// The bytes of a channel that reads as one.
fn one(scalar: Scalar, mode: ReadMode) -> Vec<u8> {
    let is_fraction = mode == ReadMode::NormalizedFloat;
    let bytes = scalar.bytes() as usize;
    let bits = match scalar {
        Scalar::F16 => 0x3c00,
        Scalar::F32 => 1f32.to_bits(),
        Scalar::U8 | Scalar::U16 if is_fraction => u32::MAX,
        _ if is_fraction => u32::MAX >> (33 - 8 * bytes),
        _ => 1,
    };
    bits.to_ne_bytes()[if cfg!(target_endian = "big") { 4 - bytes } else { 0 }..][..bytes].to_vec()
}

impl<'a> Texels<'a> {
    pub(super) fn new(
        image: &'a OpenClImage,
        twin: &Twin,
        origin: [u32; 3],
        size: [u32; 3],
    ) -> Self {
        let [origin, size] = [origin, size].map(|it| it.map(|texels| texels as usize));
        Self { image, raw: twin.handle.raw(), mode: twin.mode, stored: twin.stored, origin, size }
    }

    fn tight_pitches(&self, format: ImageFormat) -> [usize; 3] {
        let texel = format.bytes() as usize;
        let [width, height, _] = self.size;
        [texel, texel * width, texel * width * height]
    }

    /// A buffer for them in a format. The driver keeps it for the commands that use it.
    fn scratch(&self, format: ImageFormat) -> Result<(Handle, Linear)> {
        let pitches = self.tight_pitches(format);
        // SAFETY: no host memory is given.
        let buffer = unsafe {
            memory::create(
                &self.image.context,
                CL_MEM_READ_WRITE,
                pitches[2] * self.size[2],
                null_mut(),
            )
        }?;
        let linear = Linear { buffer: buffer.raw(), offset: 0, pitches };
        Ok((buffer, linear))
    }

    /// Copies the channels that the image has from one layout to another.
    unsafe fn repitch(&self, queue: cl_command_queue, from: Linear, to: Linear) -> Result<()> {
        let api = self.image.context.api;
        let texel = self.image.desc.format.bytes() as usize;
        let [width, height, depth] = self.size;
        let copy = |slice: usize, region: [usize; 3], first: usize| {
            let [source, target] = [from, to].map(|it| [it.offset + slice * it.pitches[2], 0, 0]);
            let source_pitches = &from.pitches[first..];
            let target_pitches = &to.pitches[first..];
            let status = api.clEnqueueCopyBufferRect(
                queue,
                from.buffer,
                to.buffer,
                source.as_ptr(),
                target.as_ptr(),
                region.as_ptr(),
                source_pitches[0],
                source_pitches[1],
                target_pitches[0],
                target_pitches[1],
                0,
                null(),
                null_mut(),
            );
            status.checked("clEnqueueCopyBufferRect")
        };
        if from.pitches[0] == to.pitches[0] {
            return copy(0, [texel * width, height, depth], 1);
        }
        // Each texel is a row of the copy, and each row a slice.
        (0..depth).try_for_each(|slice| copy(slice, [texel, width, height], 0))
    }

    unsafe fn write(&self, queue: cl_command_queue, mut from: Linear) -> Result<()> {
        let api = self.image.context.api;
        let mut _scratch = None;
        if from.pitches != self.tight_pitches(self.stored) {
            let native = _scratch.insert(self.scratch(self.stored)?).1;
            if self.stored != self.image.desc.format {
                let one = one(self.stored.scalar(), self.mode);
                let texel = [vec![0; 3 * one.len()], one].concat();
                let bytes = native.pitches[2] * self.size[2];
                api.clEnqueueFillBuffer(
                    queue,
                    native.buffer,
                    texel.as_ptr().cast(),
                    texel.len(),
                    0,
                    bytes,
                    0,
                    null(),
                    null_mut(),
                )
                .checked("clEnqueueFillBuffer")?;
            }
            // SAFETY: both layouts hold the box.
            unsafe { self.repitch(queue, from, native) }?;
            from = native;
        }
        let origin = self.origin.as_ptr();
        let size = self.size.as_ptr();
        api.clEnqueueCopyBufferToImage(
            queue,
            from.buffer,
            self.raw,
            from.offset,
            origin,
            size,
            0,
            null(),
            null_mut(),
        )
        .checked("clEnqueueCopyBufferToImage")
    }

    unsafe fn read(&self, queue: cl_command_queue, to: Linear) -> Result<()> {
        let scratch = (to.pitches != self.tight_pitches(self.stored))
            .then(|| self.scratch(self.stored))
            .transpose()?;
        let native = scratch.as_ref().map_or(to, |it| it.1);
        let origin = self.origin.as_ptr();
        let size = self.size.as_ptr();
        let api = self.image.context.api;
        api.clEnqueueCopyImageToBuffer(
            queue,
            self.raw,
            native.buffer,
            origin,
            size,
            native.offset,
            0,
            null(),
            null_mut(),
        )
        .checked("clEnqueueCopyImageToBuffer")?;
        if scratch.is_some() {
            // SAFETY: both layouts hold the box.
            unsafe { self.repitch(queue, native, to) }?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The queue is the context's, and the boxes are of one size and format and do not overlap.
    pub(super) unsafe fn copy_to(&self, queue: cl_command_queue, to: &Self) -> Result<()> {
        if (self.mode, self.stored) == (to.mode, to.stored) {
            let [from_origin, to_origin, size] =
                [&self.origin, &to.origin, &self.size].map(|it| it.as_ptr());
            let api = self.image.context.api;
            return api
                .clEnqueueCopyImage(
                    queue,
                    self.raw,
                    to.raw,
                    from_origin,
                    to_origin,
                    size,
                    0,
                    null(),
                    null_mut(),
                )
                .checked("clEnqueueCopyImage");
        }
        let (_scratch, between) = self.scratch(self.image.desc.format)?;
        // SAFETY: the buffer holds either box.
        unsafe { self.read(queue, between).and_then(|()| to.write(queue, between)) }
    }
}

/// # Safety
///
/// The command is as `driver::Encoder::encode` requires, and the queue is the context's.
pub(crate) unsafe fn encode(queue: cl_command_queue, command: &Command<'_>) -> Result<()> {
    // SAFETY: core has checked the command, and its objects come from this device.
    let written = unsafe {
        match command {
            Command::ClearImage(image) => return downcast::<OpenClImage>(&***image).clear(queue),
            Command::CopyFromImage(from, to) => {
                let from = OpenClImage::texels(from);
                return from.read(queue, Linear::of(to, from.image.desc.format));
            }
            Command::CopyToImage(from, to) => {
                let to = OpenClImage::texels(to);
                to.write(queue, Linear::of(from, to.image.desc.format))?;
                to
            }
            Command::CopyImage(from, to) => {
                let to = OpenClImage::texels(to);
                OpenClImage::texels(from).copy_to(queue, &to)?;
                to
            }
            _ => return Err(unsupported(format!("{command:?} is unknown to this backend"))),
        }
    };
    written.image.note_written(written.mode);
    Ok(())
}
