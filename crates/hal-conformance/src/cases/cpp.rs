//! CUDA C++ and HIP C++, and the binaries that they become.

use hal_core::ErrorKind::{Incompatible, InvalidArgument, InvalidProgram, ResourceLimit};
use hal_core::{AccessMode, Arg, Args, Code, Format, Grid, NativeKernel, NativeProgram, Result};

use super::Need;
use crate::check::{Checked, equal, refused};
use crate::context::Context;

const CPP: Need = Need::AnyFormat(&[Format::CudaCpp, Format::HipCpp]);
const SOURCE: &str = include_str!("../../kernels/native.cu");

cases! {
    macros_arrive_and_exactly_the_asked_threads_run if CPP;
    all_shared_memory_can_be_dynamic if CPP;
    values_arrive_in_a_kernel_that_is_found_by_its_source_name if CPP;
    wrong_arguments_and_blocks_are_refused if CPP;
    an_error_shows_its_line if CPP;
    habits_of_real_files_change_nothing if CPP;
    its_binary_loads_again if CPP;
    what_is_no_binary_is_refused if Need::AnyFormat(&[Format::Cubin, Format::HsaCodeObject]);
}

fn is_cuda(cx: &Context) -> bool {
    cx.device.description().formats.contains(&Format::Cubin)
}

fn load(cx: &Context, source: &str, factor: u32) -> Result<NativeProgram> {
    let format = if is_cuda(cx) { Format::CudaCpp } else { Format::HipCpp };
    // SAFETY: it is source.
    unsafe {
        cx.device.load(&Code::new(format, source).named("native.cu").define("FACTOR", factor))
    }
}

fn launch(cx: &Context, kernel: &NativeKernel, grid: Grid, args: impl Args) -> Result<()> {
    // SAFETY: each case here gives buffers as long as its grid, or a launch that is refused.
    unsafe { cx.queue.launch_native(kernel, grid, args) }
}

/// Runs on all of a buffer but its last word.
fn expect_affine(cx: &Context, program: &NativeProgram, factor: u32) -> Checked {
    let numbers = cx.counting(1000)?;
    let results = cx.zeros(1001)?;
    launch(cx, &program.kernel("affine")?, Grid::threads(1000), (&numbers, &results, 1u32))?;
    cx.expect(
        &results,
        &(1..=1000).map(|number| factor * number + 1).chain([0]).collect::<Vec<_>>(),
    )
}

fn macros_arrive_and_exactly_the_asked_threads_run(cx: &Context) -> Checked {
    [2, 3, 2]
        .into_iter()
        .try_for_each(|factor| expect_affine(cx, &load(cx, SOURCE, factor)?, factor))
}

fn all_shared_memory_can_be_dynamic(cx: &Context) -> Checked {
    let reverse = load(cx, SOURCE, 2)?.kernel("reverse")?;
    let numbers = cx.counting(3)?;
    let grid = Grid::groups(1).block(3);
    let max_bytes = cx.device.limits().max_shared_bytes;
    let run = |bytes| launch(cx, &reverse, grid.shared_bytes(bytes), (&numbers, bytes as u32 / 4));
    [12, max_bytes, 1024].into_iter().try_for_each(run)?;
    refused(run(max_bytes + 1), ResourceLimit, "max_shared_bytes")?;
    cx.expect(&numbers, &[3, 2, 1])
}

fn values_arrive_in_a_kernel_that_is_found_by_its_source_name(cx: &Context) -> Checked {
    let program = load(cx, SOURCE, 2)?;
    let out = cx.zeros(5)?;
    let far = cx.device.upload(&[77u32])?;
    equal(program.symbol("mangled::value"), None)?;
    let pair = [far.device_address()?, 9];
    let reached = Arg::reached(&far, AccessMode::Read);
    let args = (&out, 200u8, pair, 5.5f64, &cx.zeros(0)?, reached);
    launch(cx, &program.kernel("mangled::values")?, Grid::threads(1), args)?;
    cx.expect(&out, &[200, 9, 77, 5, 1])
}

fn wrong_arguments_and_blocks_are_refused(cx: &Context) -> Checked {
    let program = load(cx, SOURCE, 2)?;
    let buffer = cx.zeros(4)?;
    let grid = Grid::threads(1);
    let affine = program.kernel("affine")?;
    let reverse = program.kernel("reverse")?;
    refused(launch(cx, &affine, grid, (&buffer, &buffer)), InvalidArgument, "3 arguments")?;
    refused(launch(cx, &affine, grid, (&buffer, &buffer, 1u64)), Incompatible, "argument 2")?;
    refused(launch(cx, &affine, grid, (&buffer, 1u32, 1u32)), Incompatible, "argument 1")?;
    refused(launch(cx, &affine, grid, (&buffer, &buffer, &buffer)), Incompatible, "argument 2")?;
    refused(launch(cx, &reverse, Grid::groups(1).block(65), (&buffer, 1u32)), ResourceLimit, "64")?;
    refused(program.kernel("nothing"), InvalidArgument, "affine")?;
    cx.still_works()
}

fn an_error_shows_its_line(cx: &Context) -> Checked {
    let broken = SOURCE.replacen("+ addend", "+ unheard_of", 1);
    refused(load(cx, &broken, 2), InvalidProgram, "native.cu:7:")?;
    refused(load(cx, &broken, 2), InvalidProgram, "unheard_of")
}

fn habits_of_real_files_change_nothing(cx: &Context) -> Checked {
    let header = if is_cuda(cx) { "cuda_runtime.h" } else { "hip/hip_runtime.h" };
    let source = format!("\u{feff}#include <{header}>\n// Größe\n{SOURCE}\0").replace('\n', "\r\n");
    expect_affine(cx, &load(cx, &source, 2)?, 2)?;
    expect_affine(cx, &load(cx, &SOURCE.replace('\n', "\r"), 2)?, 2)
}

fn its_binary_loads_again(cx: &Context) -> Checked {
    let binary = load(cx, SOURCE, 3)?.binary()?;
    check!(!matches!(binary.format, Format::CudaCpp | Format::HipCpp));
    // SAFETY: the same device gave it.
    expect_affine(cx, &unsafe { cx.device.load(&binary) }?, 3)
}

fn what_is_no_binary_is_refused(cx: &Context) -> Checked {
    let format = if is_cuda(cx) { Format::Cubin } else { Format::HsaCodeObject };
    for bytes in [&b""[..], b"\x7fELF\x02\x01\x01", SOURCE.as_bytes()] {
        // SAFETY: its outer structure is checked.
        let loaded = unsafe { cx.device.load(&Code::new(format, bytes).named("wrong.bin")) };
        refused(loaded, InvalidProgram, "wrong.bin")?;
    }
    cx.still_works()
}
