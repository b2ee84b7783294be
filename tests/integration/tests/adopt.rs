//! We run on the devices, queues and memory of the plain binding crates, in order both ways, and leave
//! them as they were.

#![allow(clippy::unwrap_used)]

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use ash::vk::{self, Handle};
use hal_conformance::Suite;
use hal_core::{AccessMode, Buffer, Device, ErrorKind, Features, Grid, Queue, Result};
use hal_tests::affine;

type Uses<'a> = &'a [(&'a Buffer<u8>, AccessMode)];

/// The caller has started to fill `theirs` with 7. We wait for that on one queue, make it 71 on another,
/// and signal on a third.
fn take_a_turn(
    theirs: &Buffer<u32>,
    wait: impl FnOnce(&Queue, Uses<'_>) -> Result<()>,
    signal: impl FnOnce(&Queue, Uses<'_>) -> Result<()>,
) -> Result<()> {
    let device = theirs.device();
    let bytes = theirs.as_bytes();
    let queues = [device.create_queue()?, device.create_queue()?, device.create_queue()?];
    let kernel = affine(device)?;
    assert!(device.id().ends_with(":adopted") && device.resource_usage().used_bytes == 0);
    wait(&queues[0], &[(&bytes, AccessMode::ReadWrite)])?;
    queues[1].launch(&kernel, Grid::threads(theirs.len()), (theirs, [10u32, 1]))?;
    signal(&queues[2], &[(&bytes, AccessMode::ReadWrite)])
}

fn conforms(device: &Device, filters: &[&str]) {
    for filter in filters {
        let report = Suite::new().filter(*filter).run(device.adapter());
        assert!(report.is_success() && report.passed() > 0, "{report}");
    }
}

#[test]
fn cudarcs_context_stream_and_slice() -> Result<()> {
    use hal_cuda::raw;

    let Some(_) = hal_tests::device("cuda") else { return Ok(()) };
    let context = cudarc::driver::CudaContext::new(0).unwrap();
    for stream in [context.new_stream().unwrap(), context.default_stream()] {
        let other = context.new_stream().unwrap();
        let mut slice = stream.alloc_zeros::<u32>(5).unwrap();
        let address = cudarc::driver::DevicePtr::device_ptr(&slice, &stream).0;
        let owner = Arc::new(());
        // SAFETY: the handles outlive ours, and the memory is used in turns.
        unsafe {
            let device = raw::adopt_device(
                context.cu_ctx().cast(),
                stream.cu_stream().cast(),
                (stream.clone(), owner.clone()),
            )?;
            let theirs = raw::adopt_buffer::<u32>(&device, address, 5, owner.clone())?;
            assert_eq!(
                raw::adopt_buffer::<u32>(&device, address + 4, 1, ()).unwrap_err().kind(),
                ErrorKind::InvalidArgument
            );
            stream.memcpy_htod(&[3; 5], &mut slice).unwrap();
            assert_eq!(device.queue().read(&theirs)?, [3; 5]);

            cudarc::driver::sys::cuMemsetD32Async(address, 7, 5, other.cu_stream())
                .result()
                .unwrap();
            let filled = other.record_event(None).unwrap();
            let changed = context.new_event(None).unwrap();
            take_a_turn(
                &theirs,
                |queue, uses| raw::wait_for(queue, uses, filled.cu_event().cast()),
                |queue, uses| raw::signal(queue, uses, changed.cu_event().cast()),
            )?;
            other.wait(&changed).unwrap();
            assert_eq!(other.clone_dtoh(&slice).unwrap(), [71; 5]);
            other.synchronize().unwrap();
            conforms(&device, &["recordings.", "ordering."]);
        }
        assert_eq!(
            (Arc::strong_count(&owner), stream.clone_dtoh(&slice).unwrap()),
            (1, vec![71; 5])
        );
        drop(slice);
        stream.synchronize().unwrap();
    }
    Ok(())
}

#[test]
fn the_hip_runtimes_stream_and_memory() -> Result<()> {
    use hal_hip::raw;
    type Object = *mut c_void;

    let Some(_kept) = hal_tests::device("hip") else { return Ok(()) };
    let file = std::env::var_os("HAL_HIP_LIBRARY").unwrap_or_else(|| "libamdhip64.so".into());
    // SAFETY: the library is the runtime, the handles outlive ours, and the memory is used in turns.
    unsafe {
        let runtime = libloading::Library::new(file).unwrap();
        macro_rules! hip {
            ($name:ident($($argument:expr => $type:ty),*)) => {
                assert_eq!(runtime.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name).as_bytes()).unwrap()($($argument),*), 0)
            };
        }
        let mut streams = [null_mut(); 2];
        let mut events = [null_mut(); 2];
        let mut address = 0;
        let mut found = null_mut::<[u32; 5]>();
        hip!(hipHostMalloc(&mut found => &mut *mut [u32; 5], 20 => usize, 0 => u32));
        streams
            .iter_mut()
            .for_each(|stream| hip!(hipStreamCreateWithFlags(stream => &mut Object, 1 => u32)));
        events
            .iter_mut()
            .for_each(|event| hip!(hipEventCreateWithFlags(event => &mut Object, 0 => u32)));
        hip!(hipMalloc(&mut address => &mut u64, 20 => usize));
        let device = raw::adopt_device(0, streams[0], ())?;
        let theirs = raw::adopt_buffer::<u32>(&device, address, 5, ())?;
        hip!(hipMemsetD32Async(address => u64, 3 => u32, 5 => usize, streams[0] => Object));
        assert_eq!(device.queue().read(&theirs)?, [3; 5]);

        hip!(hipMemsetD32Async(address => u64, 7 => u32, 5 => usize, streams[1] => Object));
        hip!(hipEventRecord(events[0] => Object, streams[1] => Object));
        take_a_turn(
            &theirs,
            |queue, uses| raw::wait_for(queue, uses, events[0]),
            |queue, uses| raw::signal(queue, uses, events[1]),
        )?;
        hip!(hipStreamWaitEvent(streams[1] => Object, events[1] => Object, 0 => u32));
        hip!(hipMemcpyAsync(found => *mut [u32; 5], address => u64, 20 => usize, 4 => u32, streams[1] => Object));
        hip!(hipStreamSynchronize(streams[1] => Object));
        assert_eq!(found.read(), [71; 5]);
        hip!(hipHostFree(found => *mut [u32; 5]));
        drop((theirs, device));
        assert_eq!(
            raw::adopt_device(99, null_mut(), ()).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
        streams.into_iter().for_each(|stream| hip!(hipStreamDestroy(stream => Object)));
        events.into_iter().for_each(|event| hip!(hipEventDestroy(event => Object)));
        hip!(hipFree(address => u64));
    }
    Ok(())
}

#[test]
fn opencl3s_context_queue_and_buffer() -> Result<()> {
    use hal_opencl::raw;
    use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
    use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};

    let Some(ours) = hal_tests::device("opencl") else { return Ok(()) };
    let context = opencl3::context::Context::from_device(&opencl3::device::Device::new(
        raw::device(&ours)?.device,
    ))
    .unwrap();
    let [queue, other, loose] = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE]
        .map(|flags| CommandQueue::create_default(&context, flags));
    let queue = queue.unwrap();
    let other = other.unwrap();
    let mut found = [0; 5];
    // SAFETY: the handles are valid, and the memory is used in turns.
    unsafe {
        let mut buffer =
            opencl3::memory::Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, 5, null_mut())
                .unwrap();
        let device = raw::adopt_device(context.get(), queue.get())?;
        let theirs = raw::adopt_buffer::<u32>(&device, buffer.get(), 5)?;
        assert!(!device.features().contains(Features::TIMESTAMPS));
        assert_eq!(
            raw::adopt_buffer::<u32>(&device, buffer.get(), 6).unwrap_err().kind(),
            ErrorKind::OutOfBounds
        );
        assert_eq!(
            raw::adopt_buffer::<u32>(&ours, buffer.get(), 5).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        loose.iter().for_each(|it| {
            assert_eq!(
                raw::adopt_device(context.get(), it.get()).unwrap_err().kind(),
                ErrorKind::Unsupported
            )
        });
        queue.enqueue_fill_buffer(&mut buffer, &[3], 0, 20, &[]).unwrap();
        assert_eq!(device.queue().read(&theirs)?, [3; 5]);

        // Nothing may run until all of it has been issued.
        let gate =
            opencl3::event::Event::new(opencl3::event::create_user_event(context.get()).unwrap());
        let filled = other.enqueue_fill_buffer(&mut buffer, &[7], 0, 20, &[gate.get()]).unwrap();
        let mut changed = null_mut();
        other.flush().unwrap();
        take_a_turn(
            &theirs,
            |queue, uses| raw::wait_for(queue, uses, filled.get()),
            |queue, uses| raw::signal(queue, uses).map(|event| changed = event),
        )?;
        let changed = opencl3::event::Event::new(changed);
        let read = other.enqueue_read_buffer(&buffer, 0, 0, &mut found, &[changed.get()]).unwrap();
        opencl3::event::set_user_event_status(gate.get(), 0).unwrap();
        read.wait().unwrap();
        assert_eq!(found, [71; 5]);
        conforms(&device, &["recordings.", "events."]);
        drop((theirs, device));
        queue.enqueue_read_buffer(&buffer, 1, 16, &mut found[..1], &[]).unwrap();
    }
    Ok(())
}

/// A device with nothing but what we require.
unsafe fn bare_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    family: u32,
) -> ash::Device {
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[0.5])];
    let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
    // SAFETY: the caller vouches for the handles.
    unsafe { instance.create_device(physical, &info, None) }.unwrap()
}

/// A buffer of 512 bytes, and where the host sees that.
unsafe fn mapped_buffer(
    native: &ash::Device,
    types: &[vk::MemoryType],
) -> (vk::Buffer, vk::DeviceMemory, *mut [u32; 128]) {
    use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};

    let info = vk::BufferCreateInfo::default()
        .size(512)
        .usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER);
    // SAFETY: the memory suits the buffer, and the host can see it.
    unsafe {
        let buffer = native.create_buffer(&info, None).unwrap();
        let needs = native.get_buffer_memory_requirements(buffer);
        let suits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && types[index as usize]
                    .property_flags
                    .contains(Flags::HOST_VISIBLE | Flags::HOST_COHERENT)
        };
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index((0..32).find(suits).unwrap());
        let memory = native.allocate_memory(&info, None).unwrap();
        native.bind_buffer_memory(buffer, memory, 0).unwrap();
        (buffer, memory, native.map_memory(memory, 0, 512, Default::default()).unwrap().cast())
    }
}

#[test]
fn ashs_device_queue_and_buffer() -> Result<()> {
    use hal_vulkan::raw::{self, Adoption, RawDevice};

    let Some(ours) = hal_tests::device("vulkan") else { return Ok(()) };
    let family = raw::device(&ours)?.queue_family;
    let owner = Arc::new(());
    // SAFETY: the handles outlive ours, the queue is used only when it is lent, and the memory in turns.
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance = entry
            .create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )
            .unwrap();
        let is_ours = |&it: &_| {
            instance.get_physical_device_properties(it).device_name_as_c_str().unwrap().to_str()
                == Ok(ours.name())
        };
        let physical =
            instance.enumerate_physical_devices().unwrap().into_iter().find(is_ours).unwrap();
        let native = bare_device(&instance, physical, family);
        let (buffer, memory, host) = mapped_buffer(
            &native,
            instance.get_physical_device_memory_properties(physical).memory_types_as_slice(),
        );
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let semaphore = native
            .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None)
            .unwrap();
        let handles = RawDevice::new(
            instance.handle().as_raw(),
            physical.as_raw(),
            native.handle().as_raw(),
            family,
        );
        let adoption = |features| {
            Adoption::new(
                handles,
                native.get_device_queue(family, 0).as_raw(),
                vk::API_VERSION_1_2,
                features,
            )
        };
        assert!(
            raw::adopt_device(&adoption(&[]), ())
                .unwrap_err()
                .to_string()
                .contains("timelineSemaphore")
        );

        let device = raw::adopt_device(&adoption(raw::REQUIRED_FEATURES), owner.clone())?;
        let theirs = raw::adopt_buffer::<u32>(&device, buffer.as_raw(), 256, 5, owner.clone())?;
        assert!(
            !device
                .features()
                .intersects(Features::F64 | Features::I64 | Features::DEVICE_ADDRESSES)
        );
        host.write([3; 128]);
        take_a_turn(
            &theirs,
            |queue, uses| raw::wait_for(queue, uses, semaphore.as_raw(), 1),
            |queue, uses| raw::signal(queue, uses, semaphore.as_raw(), 2),
        )?;
        std::thread::sleep(std::time::Duration::from_millis(50));
        (&mut *host)[64..69].fill(7);
        native
            .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(1))
            .unwrap();
        native
            .wait_semaphores(
                &vk::SemaphoreWaitInfo::default().semaphores(&[semaphore]).values(&[2]),
                u64::MAX,
            )
            .unwrap();
        assert_eq!(host.read()[63..70], [3, 71, 71, 71, 71, 71, 3]);
        assert_eq!(device.queue().read(&theirs)?, [71; 5]);
        raw::with_native_queue(&device, |queue| native.queue_wait_idle(Handle::from_raw(queue)))?
            .unwrap();
        conforms(
            &device,
            &[
                "indirect.",
                "wgsl_layout.",
                "texture_texels.bytes",
                "every_mode_of_a_row",
                "threads.",
            ],
        );

        // The memory model with no device scope forbids WGSL's atomics, and nothing else.
        let strict = raw::adopt_device(&adoption(&["timelineSemaphore", "vulkanMemoryModel"]), ())?;
        hal_tests::affine(&strict)?;
        let counter = "
            @group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
            @compute @workgroup_size(1) fn main() { atomicAdd(&count, 1); }";
        let refusal = hal_wgsl::compile(&strict, counter)?.kernel("main").unwrap_err();
        assert!(refusal.to_string().contains("vulkanMemoryModelDeviceScope"), "{refusal}");

        drop((theirs, device, strict));
        assert_eq!(Arc::strong_count(&owner), 1);
        native.destroy_semaphore(semaphore, None);
        native.destroy_buffer(buffer, None);
        native.free_memory(memory, None);
        native.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}
