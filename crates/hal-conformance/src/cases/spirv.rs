//! Native SPIR-V, as another compiler writes it.

use hal_core::ErrorKind::{Incompatible, InvalidArgument, InvalidProgram, ResourceLimit};
use hal_core::{
    AccessMode, Arg, Buffer, Code, Features, Format, Grid, KernelOptions, NativeKernel,
    NativeProgram, Result,
};

use super::Need;
use crate::check::{Checked, equal, refused};
use crate::context::Context;

const SPIRV: Need = Need::Format(Format::SpirV);
const AFFINE: &[u8] = include_bytes!("../../kernels/affine.spv");

cases! {
    the_signature_is_what_is_statically_used if SPIRV;
    a_kernel_runs if SPIRV;
    constants_specialize_by_name_and_id if SPIRV;
    wrong_constants_are_refused if SPIRV;
    wrong_arguments_are_refused if SPIRV;
    a_grid_above_the_limit_is_refused if SPIRV;
    a_damaged_module_is_refused if SPIRV;
    a_buffer_is_reached_by_its_address if SPIRV, Need::Features(Features::DEVICE_ADDRESSES);
}

fn load(cx: &Context, bytes: &[u8]) -> Result<NativeProgram> {
    // SAFETY: the modules are valid, or damaged in their outer structure, which is checked.
    unsafe { cx.device.load(&Code::new(Format::SpirV, bytes)) }
}

/// `results = numbers * FACTOR + 1`.
fn affine(cx: &Context, kernel: &NativeKernel, grid: Grid) -> Result<Buffer<u32>> {
    let numbers = cx.counting(5)?;
    let results = cx.zeros(5)?;
    // SAFETY: the kernel keeps below the count, and only reads the numbers.
    unsafe {
        cx.queue.launch_native(kernel, grid, (5u32, Arg::read_only(&numbers), &results, 1u32))
    }
    .map(|()| results)
}

fn the_signature_is_what_is_statically_used(cx: &Context) -> Checked {
    let kernel = load(cx, AFFINE)?.kernel("main")?;
    let expected = "(Count: uniform of u32 [4 bytes], Input: buffer of u32, Output: buffer of u32, Addend: value of u32 [4 bytes])";
    equal(&*kernel.signature().to_string(), expected)
}

fn a_kernel_runs(cx: &Context) -> Checked {
    cx.expect(&affine(cx, &load(cx, AFFINE)?.kernel("main")?, Grid::threads(5))?, &[3, 5, 7, 9, 11])
}

fn constants_specialize_by_name_and_id(cx: &Context) -> Checked {
    let kernel = load(cx, AFFINE)?.kernel_with(
        "main",
        &KernelOptions::new().set("0", 3).set("FACTOR", 10).set("NEGATE", true),
    )?;
    equal(kernel.limits().block, Some([3, 1, 1]))?;
    cx.expect(&affine(cx, &kernel, Grid::groups(1))?.cast()?, &[-11, -21, -31, 0, 0])
}

fn wrong_constants_are_refused(cx: &Context) -> Checked {
    let with = |name: &str, value: i64| {
        load(cx, AFFINE)?.kernel_with("main", &KernelOptions::new().set(name, value))
    };
    refused(with("FACTORY", 1), InvalidArgument, "FACTOR, NEGATE")?;
    refused(with("FACTOR", -1), InvalidArgument, "not a u32")?;
    refused(with("0", 1 << 30), ResourceLimit, "max_block")
}

fn wrong_arguments_are_refused(cx: &Context) -> Checked {
    let kernel = load(cx, AFFINE)?.kernel("main")?;
    let x = cx.zeros(1)?;
    let grid = Grid::groups(1);
    // SAFETY: each launch is refused.
    unsafe {
        refused(
            cx.queue.launch_native(&kernel, grid, (1u32, &x, &x)),
            InvalidArgument,
            "4 arguments",
        )?;
        refused(
            cx.queue.launch_native(&kernel, grid, (1u32, 1u64, &x, 1u32)),
            Incompatible,
            "argument 1",
        )?;
        refused(
            cx.queue.launch_native(&kernel, grid, (1u32, &x, &x, 1u64)),
            Incompatible,
            "8 bytes",
        )
    }
}

fn a_grid_above_the_limit_is_refused(cx: &Context) -> Checked {
    let grid = Grid::groups([1, u64::from(cx.device.limits().max_groups[1]) + 1]);
    refused(affine(cx, &load(cx, AFFINE)?.kernel("main")?, grid), ResourceLimit, "limit")
}

fn a_damaged_module_is_refused(cx: &Context) -> Checked {
    for damaged in [
        &b""[..],
        b"#version 450",
        &AFFINE[..20],
        &AFFINE[..AFFINE.len() / 8 * 4],
        &AFFINE[..AFFINE.len() - 4],
        &AFFINE[1..],
    ] {
        refused(load(cx, damaged).and_then(|program| program.kernel("main")), InvalidProgram, "")?;
    }
    cx.still_works()
}

fn a_buffer_is_reached_by_its_address(cx: &Context) -> Checked {
    let kernel = load(cx, include_bytes!("../../kernels/gather.spv"))?.kernel("main")?;
    let source = cx.zeros(4)?;
    let results = cx.zeros(3)?;
    let other = cx.device.create_queue()?;
    cx.slow_increment(&other, &cx.counting(4)?, &source)?;
    let args =
        (&results, source.slice(1..)?.device_address()?, Arg::reached(&source, AccessMode::Read));
    // SAFETY: three threads read the last three words of the listed buffer.
    unsafe { cx.queue.launch_native(&kernel, Grid::threads(3), args) }?;
    cx.expect(&results, &[3, 4, 5])
}
