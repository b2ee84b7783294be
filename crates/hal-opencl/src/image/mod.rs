//! Images.
//!
//! OpenCL fixes the read mode when an image is created. So one of 8- or 16-bit integers is kept as
//! fractions, and gets a twin of whole numbers once a kernel asks for that. A write leaves the other
//! behind, and it is copied when it is next used.

mod texels;

use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use hal_core::driver::{self, ImageBox, MemoryTraits, downcast, lock};
use hal_core::{BackendError, ImageDesc, ImageFormat, ImageKind, ReadMode, Result, Scalar};
use opencl3::memory::*;
use opencl3::types::{cl_command_queue, cl_image_desc, cl_image_format, cl_mem};

use self::texels::Texels;
pub(crate) use self::texels::encode;
use crate::context::Context;
use crate::convert::{Checked, unsupported};
use crate::handle::Handle;

fn channel_type(scalar: Scalar, mode: ReadMode) -> u32 {
    let [integer, normalized] = match scalar {
        Scalar::U8 => [CL_UNSIGNED_INT8, CL_UNORM_INT8],
        Scalar::I8 => [CL_SIGNED_INT8, CL_SNORM_INT8],
        Scalar::U16 => [CL_UNSIGNED_INT16, CL_UNORM_INT16],
        Scalar::I16 => [CL_SIGNED_INT16, CL_SNORM_INT16],
        Scalar::U32 => [CL_UNSIGNED_INT32; 2],
        Scalar::I32 => [CL_SIGNED_INT32; 2],
        Scalar::F16 => [CL_HALF_FLOAT; 2],
        _ => [CL_FLOAT; 2],
    };
    if mode == ReadMode::NormalizedFloat { normalized } else { integer }
}

fn object_type(kind: ImageKind) -> u32 {
    match kind {
        ImageKind::D1 => CL_MEM_OBJECT_IMAGE1D,
        ImageKind::D2 => CL_MEM_OBJECT_IMAGE2D,
        ImageKind::D3 => CL_MEM_OBJECT_IMAGE3D,
        _ => CL_MEM_OBJECT_IMAGE2D_ARRAY,
    }
}

/// A native image that is read in one way.
struct Twin {
    handle: Handle,
    mode: ReadMode,
    /// It has four channels if the device lacks the format with fewer.
    stored: ImageFormat,
    is_current: bool,
}

impl Twin {
    fn new(context: &Context, desc: &ImageDesc, mode: ReadMode) -> Result<Self> {
        let flags = if desc.storage { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY };
        let scalar = desc.format.scalar();
        let native = |format: ImageFormat| cl_image_format {
            image_channel_order: [CL_R, CL_RG, CL_RGBA][format.channels() as usize / 2],
            image_channel_data_type: channel_type(scalar, mode),
        };
        let offered =
            get_supported_image_formats(context.handle.raw(), flags, object_type(desc.kind))
                .checked("clGetSupportedImageFormats")?;
        let parts = |it: &cl_image_format| (it.image_channel_order, it.image_channel_data_type);
        // An old PoCL lists the format of one half, but reads a constant from every such image.
        let is_misread = desc.format == ImageFormat::R_F16 && context.is_pocl_before(7);
        let stored = [desc.format, ImageFormat::new(scalar, 4)?]
            .into_iter()
            .skip(is_misread.into())
            .find(|&format| offered.iter().any(|it| parts(it) == parts(&native(format))))
            .ok_or_else(|| {
                unsupported(format!("the device has no {desc} with the `read_mode` {mode:?}"))
            })?;
        let bytes = ImageDesc::new(stored, desc.kind, desc.size).bytes();
        let allowed = context.info.max_memory_allocation_size;
        if bytes > allowed {
            return Err(BackendError::over_limit(
                "the image's size in bytes",
                "max_buffer_bytes",
                bytes,
                allowed,
            ));
        }
        let [image_width, image_height, third] = desc.size.map(|side| side as usize);
        let shape = cl_image_desc {
            image_type: object_type(desc.kind),
            image_width,
            image_height,
            image_depth: if desc.kind == ImageKind::D3 { third } else { 0 },
            image_array_size: if desc.kind == ImageKind::D2Array { third } else { 0 },
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        // SAFETY: no host memory is given, and the new reference is ours.
        let handle = unsafe {
            let raw =
                create_image(context.handle.raw(), flags, &native(stored), &shape, null_mut());
            Handle::new(raw.checked("clCreateImage")?, release_mem_object)
        };
        Ok(Self { handle, mode, stored, is_current: false })
    }
}

pub(crate) struct OpenClImage {
    desc: ImageDesc,
    /// At least one of them has the current contents.
    twins: Mutex<Vec<Twin>>,
    pub(crate) context: Arc<Context>,
}

impl OpenClImage {
    pub(crate) fn new(context: &Arc<Context>, desc: &ImageDesc) -> Result<Self> {
        let first = Twin::new(context, desc, ReadMode::floats_of(desc.format))
            .or_else(|refusal| Twin::new(context, desc, ReadMode::ElementType).or(Err(refusal)))?;
        Ok(Self {
            desc: *desc,
            twins: Mutex::new(vec![Twin { is_current: true, ..first }]),
            context: context.clone(),
        })
    }

    /// Makes sure that it has a twin with this mode.
    pub(crate) fn offer(&self, mode: ReadMode) -> Result<()> {
        let mut twins = lock(&self.twins);
        if twins.iter().all(|twin| twin.mode != mode) {
            twins.push(Twin::new(&self.context, &self.desc, mode)?);
        }
        Ok(())
    }

    fn whole(&self, twin: &Twin) -> Texels<'_> {
        Texels::new(self, twin, [0; 3], self.desc.size)
    }

    /// The image for a mode that was offered, with the current contents.
    ///
    /// # Safety
    ///
    /// The queue is the context's, and has the image to itself.
    pub(crate) unsafe fn read_as(&self, queue: cl_command_queue, mode: ReadMode) -> Result<cl_mem> {
        let mut twins = lock(&self.twins);
        let wanted = twins.iter().position(|twin| twin.mode == mode).unwrap_or(0);
        if !twins[wanted].is_current {
            // SAFETY: both are whole images of one format and size.
            unsafe { self.whole(&twins[1 - wanted]).copy_to(queue, &self.whole(&twins[wanted])) }?;
            twins[wanted].is_current = true;
        }
        Ok(twins[wanted].handle.raw())
    }

    /// Notes that a command has written the twin with this mode.
    pub(crate) fn note_written(&self, mode: ReadMode) {
        for twin in lock(&self.twins).iter_mut() {
            twin.is_current = twin.mode == mode;
        }
    }

    /// A copy of a twin as it is at this point in the queue. The driver keeps it for its commands.
    ///
    /// # Safety
    ///
    /// As for [`read_as`](Self::read_as), which has been called.
    pub(crate) unsafe fn snapshot(
        &self,
        queue: cl_command_queue,
        mode: ReadMode,
    ) -> Result<Handle> {
        let twins = lock(&self.twins);
        let copy = Twin::new(&self.context, &self.desc, mode)?;
        let source = twins.iter().find(|twin| twin.mode == mode).unwrap_or(&twins[0]);
        // SAFETY: both are whole images of one format and size.
        unsafe { self.whole(source).copy_to(queue, &self.whole(&copy)) }.map(|()| copy.handle)
    }

    /// A box of a current twin.
    ///
    /// # Safety
    ///
    /// The image comes from this backend.
    unsafe fn texels<'a>(texels: &ImageBox<'a>) -> Texels<'a> {
        // SAFETY: the caller guarantees the type.
        let image = unsafe { downcast::<Self>(&**texels.image) };
        let twins = lock(&image.twins);
        Texels::new(
            image,
            twins.iter().find(|twin| twin.is_current).unwrap_or(&twins[0]),
            texels.origin,
            texels.size,
        )
    }

    /// # Safety
    ///
    /// As for [`read_as`](Self::read_as).
    unsafe fn clear(&self, queue: cl_command_queue) -> Result<()> {
        let twins = lock(&self.twins);
        let twin = &twins[0];
        let mode = twin.mode;
        // Channels that only the native image has must read as absent ones do: zero, and one for alpha.
        let one = if twin.mode.result(twin.stored).is_float() { 1f32.to_bits() } else { 1 };
        let colour = [0, 0, 0, if twin.stored == self.desc.format { 0 } else { one }];
        let origin = [0usize; 3];
        let size = self.desc.size.map(|side| side as usize);
        let colour = ptr::from_ref(&colour).cast();
        let status = self.context.api.clEnqueueFillImage(
            queue,
            twin.handle.raw(),
            colour,
            origin.as_ptr(),
            size.as_ptr(),
            0,
            null(),
            null_mut(),
        );
        drop(twins);
        status.checked("clEnqueueFillImage")?;
        self.note_written(mode);
        Ok(())
    }
}

// SAFETY: each twin has the format and shape, and a command gets one that is current.
unsafe impl driver::Image for OpenClImage {
    /// A read may have to copy one twin to the other.
    fn traits(&self) -> MemoryTraits {
        if self.desc.format.is_normalizable() {
            MemoryTraits::EXCLUSIVE
        } else {
            MemoryTraits::INDIVISIBLE
        }
    }
}
