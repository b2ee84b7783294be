//! Native calls through each backend's `raw` module are ordered with our own commands.

#![allow(clippy::unwrap_used)]

use ash::vk::{self, Handle};
use hal_core::{AccessMode, Buffer, Device, ErrorKind, Grid, Queue, Result};

/// Runs `copy` on one queue, between kernels on another.
fn copy_between_kernels(
    device: &Device,
    copy: impl FnOnce(&Queue, &[(&Buffer<u8>, AccessMode)]) -> Result<()>,
) -> Result<()> {
    let queue = device.queue();
    let kernel = hal_tests::affine(device)?;
    let source = device.upload(&[1u32, 2, 3])?;
    let target = device.zeros::<u32>(4)?;
    queue.launch(&kernel, Grid::threads(3), (&source, [10u32, 0]))?;
    copy(
        &device.create_queue()?,
        &[
            (&source.slice(1..)?.as_bytes(), AccessMode::Read),
            (&target.slice(2..)?.as_bytes(), AccessMode::Write),
        ],
    )?;
    drop(source);
    queue.launch(&kernel, Grid::threads(4), (&target, [1u32, 1]))?;
    assert_eq!(queue.read(&target)?, [1, 1, 21, 31]);
    Ok(())
}

#[test]
fn ash_records_into_our_queue() -> Result<()> {
    let Some(device) = hal_tests::device("vulkan") else { return Ok(()) };
    let handles = hal_vulkan::raw::device(&device)?;
    // SAFETY: the handles are alive, and the copy is of the declared ranges.
    copy_between_kernels(&device, |queue, buffers| unsafe {
        let entry = ash::Entry::load().unwrap();
        let instance =
            ash::Instance::load(entry.static_fn(), vk::Instance::from_raw(handles.instance));
        let native = ash::Device::load(instance.fp_v1_0(), vk::Device::from_raw(handles.device));
        hal_vulkan::raw::with_queue(queue, buffers, |raw| {
            let [from, to] = [raw.buffers[0], raw.buffers[1]];
            let region =
                vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: to.bytes };
            native.cmd_copy_buffer(
                Handle::from_raw(raw.command_buffer),
                Handle::from_raw(from.buffer),
                Handle::from_raw(to.buffer),
                &[region],
            );
        })
    })?;
    assert_eq!(hal_opencl::raw::device(&device).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn opencl3_enqueues_on_our_queue() -> Result<()> {
    let Some(device) = hal_tests::device("opencl") else { return Ok(()) };
    // SAFETY: the handles are alive, and the copy is of the declared ranges.
    copy_between_kernels(&device, |queue, buffers| unsafe {
        hal_opencl::raw::with_queue(queue, buffers, |raw| {
            let [from, to] = [raw.buffers[0], raw.buffers[1]];
            let [from_at, to_at, bytes] =
                [from.offset, to.offset, to.bytes].map(|number| number as usize);
            let event = opencl3::command_queue::enqueue_copy_buffer(
                raw.queue,
                from.buffer,
                to.buffer,
                from_at,
                to_at,
                bytes,
                0,
                std::ptr::null(),
            );
            opencl3::event::release_event(event.unwrap()).unwrap();
        })
    })
}

#[test]
fn cudarc_enqueues_on_our_stream() -> Result<()> {
    let Some(device) = hal_tests::device("cuda") else { return Ok(()) };
    // SAFETY: the handles are alive, and the copy is of the declared ranges.
    copy_between_kernels(&device, |queue, buffers| unsafe {
        hal_cuda::raw::with_queue(queue, buffers, |raw| {
            let [from, to] = [raw.buffers[0], raw.buffers[1]];
            let stream = raw.stream.cast();
            let copy = cudarc::driver::sys::cuMemcpyAsync;
            copy(to.address, from.address, to.bytes as usize, stream).result().unwrap();
        })
    })?;
    assert_eq!(hal_hip::raw::device(&device).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn the_hip_runtime_enqueues_on_our_stream() -> Result<()> {
    type Copy = unsafe extern "C" fn(u64, u64, usize, u32, *mut std::ffi::c_void) -> i32;
    const ANY_DIRECTION: u32 = 4;

    let Some(device) = hal_tests::device("hip") else { return Ok(()) };
    let file = std::env::var_os("HAL_HIP_LIBRARY").unwrap_or_else(|| "libamdhip64.so".into());
    // SAFETY: the library is the runtime, the handles are alive, and the copy is of the declared ranges.
    copy_between_kernels(&device, |queue, buffers| unsafe {
        let runtime = libloading::Library::new(file).unwrap();
        let copy = runtime.get::<Copy>(b"hipMemcpyAsync").unwrap();
        hal_hip::raw::with_queue(queue, buffers, |raw| {
            let [from, to] = [raw.buffers[0], raw.buffers[1]];
            assert_eq!(
                copy(to.address, from.address, to.bytes as usize, ANY_DIRECTION, raw.stream),
                0
            );
        })
    })
}
