//! Setting a kernel's arguments and enqueueing it.

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};
use std::sync::Arc;

use hal_core::driver::{Argument, Launch, Region, downcast};
use hal_core::{BackendError, ErrorKind, ParamKind, Result};
use opencl3::memory::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, create_sub_buffer,
    release_mem_object,
};
use opencl3::types::{cl_command_queue, cl_mem};

use crate::context::Context;
use crate::convert::{Checked, unsupported};
use crate::exit::{self, Shape};
use crate::fence::OpenClFence;
use crate::handle::{Handle, Temporaries};
use crate::instances::Instance;
use crate::memory::{self, buffer_of};
use crate::program::OpenClKernel;

use crate::texture::{self, OpenClTexture};

/// `queue_number` says how many queues the device made before this one.
///
/// # Safety
///
/// The queue is the context's, and the launch is as `driver::Encoder::encode` requires.
#[inline]
pub(crate) unsafe fn launch(
    context: &Context,
    queue: cl_command_queue,
    queue_number: usize,
    launch: &Launch<'_>,
) -> Result<()> {
    // SAFETY: the kernel comes from this device.
    let kernel = unsafe { downcast::<OpenClKernel>(&**launch.kernel) };
    let (local, global) = work_sizes(context, launch)?;
    let mut temporaries = Temporaries::new();
    let mut has_images = false;
    let Instance { handle, numbers, shapes } = &mut *kernel.instance(queue_number)?;
    for (index, (argument, param)) in
        launch.arguments.iter().zip(&kernel.signature.params).enumerate()
    {
        let set = |bytes, value: *const c_void| {
            let status = context.api.clSetKernelArg(handle.raw(), index as u32, bytes, value);
            status
                .checked("clSetKernelArg")
                .map_err(|error| error.about(format_args!("argument {index}")))
        };
        let set_buffer = |buffer: cl_mem| set(size_of::<cl_mem>(), ptr::from_ref(&buffer).cast());
        match *argument {
            Argument::Buffer(_) => {
                // SAFETY: the memory comes from this device.
                set_buffer(unsafe { bindable(context, launch.arguments, index, &mut temporaries) }?)
            }
            Argument::Value(value) if param.kind == ParamKind::Uniform => {
                let flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
                let source = value.as_ptr().cast_mut().cast();
                // SAFETY: the driver only reads the value, and before it returns.
                let buffer = unsafe { memory::create(context, flags, value.len(), source) }?;
                let raw = buffer.raw();
                temporaries.push((index, buffer));
                set_buffer(raw)
            }
            Argument::Value(value) => set(value.len(), value.as_ptr().cast()),
            // A slot that takes a number takes nothing else.
            Argument::Number(number) if numbers[index] == Some(number) => Ok(()),
            Argument::Number(number) => {
                numbers[index] = None;
                set(size_of::<u64>(), ptr::from_ref(&number).cast())?;
                numbers[index] = Some(number);
                Ok(())
            }
            Argument::Local(bytes) => set(bytes as usize, null()),
            Argument::Texture(image) => {
                has_images = true;
                // SAFETY: the textures come from this device.
                set_buffer(unsafe {
                    texture::bindable(queue, downcast(&**image), launch.arguments, &mut temporaries)
                }?)
            }
            Argument::Sampler(texture) => {
                // SAFETY: the texture comes from this device.
                set_buffer(unsafe { downcast::<OpenClTexture>(&**texture) }.sampler.raw())
            }
            _ => set_buffer(null_mut()),
        }?;
    }
    let dimensions = global.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u32 + 1);
    // Some drivers compare a required block size only if all three dimensions are given.
    let dimensions = if kernel.limits.block.is_some() { 3 } else { dimensions };
    let shape = Shape::new(local, global);
    let is_new = !shapes.contains(&shape);
    let may_compile = is_new && context.is_pocl();
    let mut event = null_mut();
    let global = global.as_ptr();
    let local = local.as_ptr();
    let status = context.api.clEnqueueNDRangeKernel(
        queue,
        handle.raw(),
        dimensions,
        null(),
        global,
        local,
        0,
        null(),
        if may_compile { &raw mut event } else { null_mut() },
    );
    status.checked("clEnqueueNDRangeKernel")?;
    if is_new {
        shapes.push(shape);
    }
    if may_compile {
        // SAFETY: the new reference is ours.
        exit::wait_at_exit_for(unsafe { OpenClFence::new(event) });
    }
    if has_images {
        // SAFETY: the textures come from this device.
        unsafe { texture::note_stores(launch.arguments) };
    }
    Ok(())
}

#[inline]
fn work_sizes(context: &Context, launch: &Launch<'_>) -> Result<([usize; 3], [usize; 3])> {
    let address_limit = u64::MAX >> (64 - context.info.address_bits.clamp(1, usize::BITS));
    let threads =
        [0, 1, 2].map(|axis| u64::from(launch.groups[axis]) * u64::from(launch.block[axis]));
    if let Some(&size) = threads.iter().find(|&&size| size > address_limit) {
        return Err(BackendError::over_limit(
            "the number of threads along an axis",
            "address_bits",
            size,
            address_limit,
        ));
    }
    // PoCL, for one, numbers the groups of a launch in 32 bits.
    let groups = crate::NUMERIC.checked_dim_product_u64(launch.groups).unwrap_or(u64::MAX);
    if groups > u32::MAX.into() {
        return Err(BackendError::over_limit(
            "the number of groups",
            "groups in a launch",
            groups,
            u32::MAX.into(),
        ));
    }
    Ok((launch.block.map(|side| side as usize), threads.map(|size| size as usize)))
}

/// A memory object whose first byte is that of the region at `index`.
///
/// # Safety
///
/// The arguments' memory comes from this device.
#[inline]
unsafe fn bindable(
    context: &Context,
    arguments: &[Argument<'_>],
    index: usize,
    temporaries: &mut Temporaries,
) -> Result<cl_mem> {
    let Argument::Buffer(region) = &arguments[index] else { return Ok(null_mut()) };
    let siblings = arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
        Argument::Buffer(other) if Arc::ptr_eq(other.memory, region.memory) => Some((index, other)),
        _ => None,
    });
    // SAFETY: the caller guarantees the type.
    let whole = unsafe { buffer_of(region) };
    if siblings.clone().all(|(_, other)| other.offset == 0) {
        return Ok(whole);
    }
    // Using a buffer beside its sub-buffer, or two that overlap, is undefined. Views that start at
    // one place can share a sub-buffer; other overlaps cannot be expressed.
    let end = |region: &Region<'_>| region.offset + region.bytes;
    let mut bytes = region.bytes;
    for (other_index, other) in siblings {
        if other.offset == region.offset {
            if let Some((_, made)) =
                temporaries.iter().find(|(made_for, _)| *made_for == other_index)
            {
                return Ok(made.raw());
            }
            bytes = bytes.max(other.bytes);
        } else if other.offset < end(region) && region.offset < end(other) {
            return Err(unsupported(format!(
                "arguments {index} and {other_index} overlap in part, which OpenCL C cannot be given; pass one view and an offset"
            )));
        }
    }
    let alignment = u64::from(context.info.memory_base_address_alignment.bytes());
    if !region.offset.is_multiple_of(alignment) {
        let message = format!(
            "argument {index} starts at byte {}, and OpenCL C needs a multiple of {alignment}",
            region.offset
        );
        return Err(BackendError::new(ErrorKind::InvalidArgument, message));
    }
    // A `cl_buffer_region`: the origin and the size.
    let range = [region.offset as usize, bytes as usize];
    // SAFETY: the range is aligned and in bounds, and the new reference is ours.
    let made = unsafe {
        let raw = create_sub_buffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, range.as_ptr().cast());
        Handle::new(raw.checked("clCreateSubBuffer")?, release_mem_object)
    };
    let raw = made.raw();
    temporaries.push((index, made));
    Ok(raw)
}
