//! What is particular to CUDA and HIP. It holds on the stand-ins and on hardware alike.

#![allow(clippy::unwrap_used)]

use std::thread;

use cudarc::driver::sys;
use hal_core::{Code, Device, ErrorKind, Format, Grid, MemoryDomain, NativeProgram, Result};
use hal_cuda::CudaDeviceInfo;
use hal_tests::{affine, backends, device};

const PTX: &str = ".version 8.0\n.target sm_50\n.address_size 64
.entry put(.param .u64 place) {
    .reg .u64 address;
    ld.param.u64 address, [place];
    st.global.u32 [address], 7;
}";

/// A backend's first and last device. Where it has just one, that is opened twice.
fn pairs() -> impl Iterator<Item = [Device; 2]> {
    ["cuda", "hip"].into_iter().filter_map(device).map(|first| {
        let mut adapters = backends().survey().adapters.into_iter();
        let last = adapters.rfind(|adapter| adapter.backend() == first.adapter().backend());
        [first, last.unwrap().open().unwrap()]
    })
}

fn load(device: &Device, code: Code) -> Result<NativeProgram> {
    // SAFETY: each is source, or what a compiler made.
    unsafe { device.load(&code.named("put.ptx")) }
}

fn expect_put(device: &Device, program: &NativeProgram) -> Result<()> {
    let place = device.zeros::<u32>(1)?;
    // SAFETY: it writes one word.
    unsafe { device.queue().launch_native(&program.kernel("put")?, Grid::threads(1), &place) }?;
    assert_eq!(device.queue().read(&place)?, [7]);
    Ok(())
}

#[test]
fn two_devices_are_used_in_turn_and_across_threads() -> Result<()> {
    for devices in pairs() {
        let make = |device: &Device| {
            Ok((affine(device)?, device.upload(&[1u32, 2])?, device.create_queue()?))
        };
        let made =
            thread::scope(|scope| scope.spawn(|| devices.each_ref().map(make)).join().unwrap());
        let made = made.into_iter().collect::<Result<Vec<_>>>()?;
        let launch = || {
            let turns = made.iter().cycle().take(6);
            turns.into_iter().try_for_each(|(kernel, x, queue)| {
                queue.launch(kernel, Grid::threads(2), (x, [2u32, 0]))
            })
        };
        thread::scope(|scope| scope.spawn(launch).join().unwrap())?;
        for (_, x, queue) in &made {
            assert_eq!(queue.read(x)?, [8, 16]);
        }
        thread::spawn(move || drop((made, devices))).join().unwrap();
    }
    Ok(())
}

#[test]
fn peers_copy_in_both_directions_at_once() -> Result<()> {
    for [first, second] in pairs() {
        let there_and_back = |home: &Device, away: &Device, domain| -> Result<()> {
            let x = home.upload(&[0u32; 1000])?;
            let y = away.zeros_in::<u32>(domain, 1000)?;
            let steps =
                [(home, &x, &y), (away, &y, &x)].map(|it| (affine(it.0).unwrap(), it.1, it.2));
            for (kernel, here, there) in steps.iter().cycle().take(40) {
                here.device().queue().launch(kernel, Grid::threads(1000), (*here, [1u32, 1]))?;
                there.device().create_queue()?.copy_across(here, there)?;
            }
            assert_eq!(home.queue().read(&x)?, [40; 1000]);
            Ok(())
        };
        thread::scope(|scope| {
            scope.spawn(|| there_and_back(&first, &second, MemoryDomain::Device).unwrap());
            there_and_back(&second, &first, MemoryDomain::Device)?;
            there_and_back(&second, &first, MemoryDomain::Shared)
        })?;
    }
    Ok(())
}

#[test]
fn a_copy_crosses_backends_in_pieces() -> Result<()> {
    let Some((cuda, sim)) = device("cuda").zip(device("sim")) else { return Ok(()) };
    let data: Vec<u32> = (0..5 << 20).collect();
    let target = cuda.zeros(data.len())?;
    cuda.queue().copy_across(&sim.upload(&data)?, &target)?;
    assert!(cuda.queue().read(&target)? == data);
    Ok(())
}

#[test]
fn the_callers_context_stays_current() -> Result<()> {
    let Some([theirs, ours]) = pairs().find(|pair| pair[0].id().starts_with("cuda")) else {
        return Ok(());
    };
    for context in [hal_cuda::raw::device(&theirs)?.context.cast(), std::ptr::null_mut()] {
        // SAFETY: the context is live or null.
        unsafe { sys::cuCtxSetCurrent(context) }.result().unwrap();
        expect_put(&ours, &load(&ours, Code::new(Format::Ptx, PTX))?)?;
        assert_eq!(
            cudarc::driver::result::ctx::get_current().unwrap().unwrap_or_default(),
            context
        );
    }
    Ok(())
}

#[test]
fn ptx_that_is_too_new_names_both_versions() {
    let Some(device) = device("cuda") else { return };
    let (major, minor) = device.description().details::<CudaDeviceInfo>().unwrap().driver_version;
    let error = load(&device, Code::new(Format::Ptx, PTX.replace("8.0", "19.9"))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidProgram);
    for part in ["PTX 19.9", &format!("CUDA {major}.{minor}"), &format!("up to PTX {}.", major - 4)]
    {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn refused_ptx_has_our_finding_and_the_drivers_log() {
    let Some(device) = device("cuda") else { return };
    let error =
        load(&device, Code::new(Format::Ptx, PTX.replace("[address]", "[adress]"))).unwrap_err();
    for part in ["put.ptx:7:", "`adress`", "CUDA_ERROR_INVALID_PTX", "The driver says: ptxas"] {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn a_comment_in_any_script_changes_nothing() -> Result<()> {
    let Some(device) = device("cuda") else { return Ok(()) };
    let ptx = format!("// Größe, 大小\n/* \u{2014} */{PTX}");
    expect_put(&device, &load(&device, Code::new(Format::Ptx, ptx))?)
}

#[test]
fn a_cubin_loads_by_itself() -> Result<()> {
    let Some(device) = device("cuda") else { return Ok(()) };
    let source = Code::new(Format::CudaCpp, "__global__ void put(unsigned* place) { *place = 7; }");
    let Some(program) = hal_test_support::found("NVRTC", load(&device, source.option("-lineinfo")))
    else {
        return Ok(());
    };
    let cubin = program.binary()?;
    assert_eq!(cubin.format, Format::Cubin);
    expect_put(&device, &load(&device, cubin)?)
}

#[test]
fn values_for_uniforms_survive_many_launches_in_flight() -> Result<()> {
    const LAUNCHES: u32 = 1500;
    let source = "
        @group(0) @binding(0) var<uniform> values: array<vec4u, 256>;
        @group(0) @binding(1) var<storage, read_write> total: u32;
        @compute @workgroup_size(1) fn main() { total = total * 3 + values[255].w; }";
    for device in ["cuda", "hip"].into_iter().filter_map(device) {
        let kernel = hal_wgsl::compile(&device, source)?.kernel("main")?;
        let total = device.zeros::<u32>(1)?;
        let queue = device.queue();
        (0..LAUNCHES)
            .try_for_each(|at| queue.launch(&kernel, Grid::groups(1), ([at / 2; 1024], &total)))?;
        let expected =
            (0..LAUNCHES).fold(0u32, |total, at| total.wrapping_mul(3).wrapping_add(at / 2));
        assert_eq!(queue.read(&total)?, [expected]);
    }
    Ok(())
}
