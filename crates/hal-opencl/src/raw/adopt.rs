//! Running on a caller's context, queue and buffers.

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};
use std::sync::Arc;

use hal_core::driver::{self, device_of};
use hal_core::{AccessMode, BackendError, Buffer, Device, ErrorKind, Pod, Queue, Result};
use opencl3::command_queue::*;
use opencl3::memory::*;

use super::with_queue;
use crate::convert::{Checked, unsupported};
use crate::device::{Adopted, OpenClDevice};
use crate::handle::Handle;
use crate::memory::OpenClMemory;

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(BackendError::new(ErrorKind::InvalidArgument, message))
}

/// A [`Device`] on a caller's `cl_context`, whose default queue is the caller's `cl_command_queue`. We
/// keep a reference to each. The queue must be in order, and has timestamps if it has profiling.
///
/// # Safety
///
/// The caller guarantees that both handles are valid.
pub unsafe fn adopt_device(context: *mut c_void, queue: *mut c_void) -> Result<Device> {
    crate::loader::api()?;
    let query = |name| get_command_queue_info(queue, name).checked("clGetCommandQueueInfo");
    if query(CL_QUEUE_CONTEXT)?.to_ptr() as usize != context.addr() {
        return invalid("the queue belongs to another context");
    }
    let properties = query(CL_QUEUE_PROPERTIES)?.to_ulong();
    if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        return Err(unsupported(
            "the queue is out of order; adopt one that is in order, and join them with events",
        ));
    }
    let device = ptr::with_exposed_provenance_mut(query(CL_QUEUE_DEVICE)?.to_ptr() as usize);
    // SAFETY: the caller vouches for them.
    let adopted = unsafe { Adopted::retain(context, queue) }?;
    let adapter =
        crate::adapter::adopt(device, adopted, properties & CL_QUEUE_PROFILING_ENABLE != 0)?;
    driver::adopt_device(crate::NUMERIC.backend(), adapter)
}

/// A [`Buffer`] over the first `len` elements of a caller's `cl_mem`, to which we keep a reference. That
/// must be a whole buffer of this context, which kernels may read and write.
///
/// # Safety
///
/// The caller guarantees that:
/// - the handle is valid, and no other `Buffer` has it;
/// - host memory that it uses outlives our work;
/// - its own uses are ordered against ours: by the adopted queue, [`wait_for`], [`signal`] or waiting.
pub unsafe fn adopt_buffer<T: Pod>(
    device: &Device,
    buffer: *mut c_void,
    len: usize,
) -> Result<Buffer<T>> {
    let context = &device_of::<OpenClDevice>(device)?.context;
    let query = |name| get_mem_object_info(buffer, name).checked("clGetMemObjectInfo");
    let wrap = |info: hal_core::BufferInfo| {
        let wanted = info.allocation_bytes();
        let found = query(CL_MEM_SIZE)?.to_size() as u64;
        let restricted = CL_MEM_READ_ONLY
            | CL_MEM_WRITE_ONLY
            | CL_MEM_HOST_NO_ACCESS
            | CL_MEM_HOST_READ_ONLY
            | CL_MEM_HOST_WRITE_ONLY;
        if query(CL_MEM_CONTEXT)?.to_ptr() as usize != context.handle.raw().addr() {
            return invalid("the buffer belongs to another context");
        } else if query(CL_MEM_TYPE)?.to_uint() != CL_MEM_OBJECT_BUFFER
            || query(CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() != 0
        {
            return invalid("it is an image or a sub-buffer; adopt a whole buffer, and slice that");
        } else if query(CL_MEM_FLAGS)?.to_ulong() & restricted != 0 {
            return invalid("the buffer's flags forbid some reads or writes");
        } else if wanted > found {
            return Err(BackendError::new(
                ErrorKind::OutOfBounds,
                format!("the buffer has {found} bytes, not {wanted}"),
            ));
        }
        // SAFETY: the caller vouches for the handle, and the new reference is ours.
        let handle =
            unsafe { retain_mem_object(buffer).map(|()| Handle::new(buffer, release_mem_object)) };
        Ok(Arc::new(OpenClMemory::adopted(context, handle.checked("clRetainMemObject")?, info))
            as _)
    };
    // SAFETY: the memory is of our type, and as adopted has no direct transfers.
    unsafe { driver::adopt_memory(device, 0, len, wrap) }
}

/// Makes later work on `queue`, and on `buffers` on any queue, start after a `cl_event`.
///
/// # Safety
///
/// The caller guarantees that the event is valid and of this context, and that its queue has been flushed.
pub unsafe fn wait_for(
    queue: &Queue,
    buffers: &[(&Buffer<u8>, AccessMode)],
    event: *mut c_void,
) -> Result<()> {
    let api = crate::loader::api()?;
    // SAFETY: it touches no memory.
    unsafe {
        with_queue(queue, buffers, |raw| {
            api.clEnqueueBarrierWithWaitList(raw.queue, 1, &event, null_mut())
        })
    }?
    .checked("clEnqueueBarrierWithWaitList")
}

/// Starts our work, and gives a `cl_event` that completes after that on `queue`, and on `buffers` on any
/// queue. The caller releases it.
pub fn signal(queue: &Queue, buffers: &[(&Buffer<u8>, AccessMode)]) -> Result<*mut c_void> {
    // SAFETY: it touches no memory, and the wait list is empty.
    unsafe {
        with_queue(queue, buffers, |raw| {
            let event = enqueue_marker_with_wait_list(raw.queue, 0, null())
                .checked("clEnqueueMarkerWithWaitList")?;
            flush(raw.queue).checked("clFlush").map(|()| event)
        })?
    }
}
