//! Each driver call of a realistic program goes wrong in turn, on every backend.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use hal_core::ErrorKind::{DeviceLost, OutOfMemory};
use hal_core::driver::Backend;
use hal_core::{
    BackendError, Backends, Device, EventState, Grid, ImageDesc, ImageFormat, MemoryDomain, Result,
    TextureDesc,
};
use hal_test_support::{found, within};
use hal_tests::wrapper::{Controls, Fault, Wrapper};

const SOURCE: &str = "
    @group(0) @binding(0) var picture: texture_2d<u32>;
    @group(0) @binding(1) var<uniform> scale: u32;
    @group(0) @binding(2) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        x[id.x] = x[id.x] * scale + textureLoad(picture, vec2(id.x, 0), 0).x;
    }";

/// Three times `2 * x + texel` is `8 * x + 7 * texel`, and the first word is then the second.
const ANSWER: [u32; 4] = [100, 100, 122, 144];

/// It uses most of the API, on two queues.
fn program(device: &Device, module: &hal_wgsl::Module) -> Result<Vec<u32>> {
    let queue = device.queue();
    let other = device.create_queue()?;
    let kernel = module.program(device).kernel("main")?;
    let image =
        device.upload_image(ImageDesc::new_2d(ImageFormat::R_U32, 4, 1), &[10u32, 12, 14, 16])?;
    let texture = image.texture(TextureDesc::new())?;
    let x = device.upload(&[1u32, 2, 3, 4])?;
    let y = device.zeros_in::<u32>(MemoryDomain::Host, 4)?;
    let recording = device
        .record(|commands| commands.launch(&kernel, Grid::threads(4), (&texture, 2u32, &x)))?;
    queue.replay(&recording)?;
    other.launch(&kernel, Grid::threads(4), (&image, 2u32, &x))?;
    queue.launch(&kernel, Grid::threads(4), (&texture, 2u32, &x))?;
    other.fill(&y, 9)?;
    other.copy(&x.slice(1..)?, &y.slice(1..)?)?;
    let event = other.event()?;
    while event.wait_timeout(Duration::from_millis(5))? == EventState::Pending {}
    let second = y.map()?[1];
    queue.write(&y.slice(..1)?, &[second])?;
    other.read_async(&y)?.wait()
}

/// Gives `fault` to each driver call of [`program`] in turn, and `check` the device and the outcome.
fn at_each_call(
    backend: impl Backend + Clone,
    fault: &Fault,
    check: impl Fn(&Device, &dyn Fn() -> Result<Vec<u32>>, Result<Vec<u32>>),
) {
    let module = hal_wgsl::Module::parse("faults", SOURCE).unwrap();
    let wrapper = Wrapper::new(backend.clone());
    let controls: Arc<Controls> = wrapper.controls.clone();
    let Some(adapter) = found(backend.name(), Backends::new().with(wrapper).adapter("wrapper"))
    else {
        return;
    };
    for call in 0.. {
        *controls.fault.lock().unwrap() = Some((controls.calls.load(SeqCst) + call, fault.clone()));
        let device = match adapter.open() {
            Ok(device) => device,
            Err(error) => {
                assert_eq!((&*error.detail().message, controls.live()), ("injected", [0; 2]));
                continue;
            }
        };
        let outcome = program(&device, &module);
        if controls.fault.lock().unwrap().take().is_some() {
            assert_eq!(outcome, Ok(ANSWER.into()));
            assert!(call > 30, "the program made only {call} calls");
            return;
        }
        check(&device, &|| program(&device, &module), outcome);
        drop(device);
        assert_eq!(controls.live(), [0; 2], "devices and memory were left after call {call}");
    }
}

fn out_of_memory(backend: impl Backend + Clone) {
    at_each_call(
        backend,
        &Fault::Error(BackendError::new(OutOfMemory, "injected")),
        |device, again, outcome| {
            // Core retries some calls, and makes others with no caller to tell.
            match outcome {
                Ok(found) => assert_eq!(found, ANSWER),
                Err(error) => assert!(
                    error.kind() == OutOfMemory && error.detail().message.ends_with("injected"),
                    "{error:?}"
                ),
            }
            assert_eq!(again(), Ok(ANSWER.into()));
            device.wait().unwrap();
            let usage = device.resource_usage();
            assert_eq!(
                [usage.buffers, usage.images, usage.kernels, usage.events, usage.used_bytes],
                [0; 5]
            );
        },
    );
}

fn device_lost(backend: impl Backend + Clone) {
    at_each_call(
        backend,
        &Fault::Error(BackendError::new(DeviceLost, "injected")),
        |device, again, outcome| {
            // The loss may strike while the program's handles are being dropped.
            let first = outcome.and_then(|_| device.wait()).unwrap_err();
            assert!(
                first.kind() == DeviceLost && first.detail().message == "injected",
                "{first:?}"
            );
            let later = [again().err(), device.zeros::<u8>(1).err(), device.queue().flush().err()];
            assert_eq!(later, [(); 3].map(|()| Some(first.clone())));
        },
    );
}

fn late_fence(backend: impl Backend + Clone) {
    at_each_call(backend, &Fault::Late(Duration::from_millis(25)), |_, _, outcome| {
        assert_eq!(outcome, Ok(ANSWER.into()));
    });
}

macro_rules! on_each {
    ($($name:ident: $backend:expr),*) => {$(
        #[test]
        fn $name() {
            within(Duration::from_secs(600), || {
                out_of_memory($backend);
                device_lost($backend);
                late_fence($backend);
            });
        }
    )*};
}
on_each!(
    cuda_reports_each_fault_and_leaks_nothing: hal_cuda::Cuda,
    hip_reports_each_fault_and_leaks_nothing: hal_hip::Hip,
    opencl_reports_each_fault_and_leaks_nothing: hal_opencl::OpenCl,
    sim_reports_each_fault_and_leaks_nothing: hal_ptx_sim::Sim,
    vulkan_reports_each_fault_and_leaks_nothing: hal_vulkan::Vulkan
);
