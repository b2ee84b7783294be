//! Native PTX.

use hal_core::ErrorKind::{Incompatible, InvalidArgument, InvalidProgram, ResourceLimit};
use hal_core::{
    AccessMode, Arg, Args, Code, Features, Format, Grid, NativeKernel, NativeProgram, Result,
};

use super::Need;
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

const PTX: Need = Need::Format(Format::Ptx);
const SOURCE: &str = include_str!("../../kernels/native.ptx");

cases! {
    the_signature_is_as_declared if PTX;
    exactly_the_asked_threads_run if PTX;
    a_buffer_may_be_smaller_than_a_pointer if PTX;
    all_shared_memory_can_be_dynamic if PTX;
    values_addresses_and_variables_arrive if PTX, Need::Features(Features::DEVICE_ADDRESSES);
    wrong_arguments_and_blocks_are_refused if PTX;
    an_error_shows_its_line if PTX;
    line_endings_a_mark_and_a_final_nul_change_nothing if PTX;
}

fn load(cx: &Context, source: &str) -> Result<NativeProgram> {
    // SAFETY: it is source.
    unsafe { cx.device.load(&Code::new(Format::Ptx, source).named("native.ptx")) }
}

fn kernel(cx: &Context, name: &str) -> Result<NativeKernel> {
    load(cx, SOURCE)?.kernel(name)
}

fn launch(cx: &Context, kernel: &NativeKernel, grid: Grid, args: impl Args) -> Result<()> {
    // SAFETY: each case here gives buffers as long as its grid, or a launch that is refused.
    unsafe { cx.queue.launch_native(kernel, grid, args) }
}

fn the_signature_is_as_declared(cx: &Context) -> Checked {
    let program = load(cx, SOURCE)?;
    same(&program.kernel_names(), &["affine", "reverse", "values"].map(String::from))?;
    equal(program.kernel("reverse")?.limits().block, Some([3, 1, 1]))?;
    equal(
        &*program.kernel("affine")?.signature().to_string(),
        "(numbers: unknown [8 bytes], results: unknown [8 bytes], addend: value [4 bytes])",
    )
}

/// Runs on all of a buffer but its last word.
fn expect_affine(cx: &Context, source: &str, threads: u32) -> Checked {
    let numbers = cx.counting(threads)?;
    let results = cx.zeros(threads as usize + 1)?;
    let affine = load(cx, source)?.kernel("affine")?;
    let grid = Grid::threads(threads);
    launch(cx, &affine, grid, (Arg::read_only(&numbers), &results, 1u32))?;
    cx.expect(&results, &(1..=threads).map(|number| 2 * number + 1).chain([0]).collect::<Vec<_>>())
}

fn exactly_the_asked_threads_run(cx: &Context) -> Checked {
    [257, 1000].into_iter().try_for_each(|threads| expect_affine(cx, SOURCE, threads))
}

fn a_buffer_may_be_smaller_than_a_pointer(cx: &Context) -> Checked {
    expect_affine(cx, SOURCE, 1)
}

fn all_shared_memory_can_be_dynamic(cx: &Context) -> Checked {
    let reverse = kernel(cx, "reverse")?;
    let numbers = cx.counting(3)?;
    let grid = Grid::groups(1);
    let max_bytes = cx.device.limits().max_shared_bytes;
    for bytes in [12, max_bytes, 1024] {
        launch(cx, &reverse, grid.shared_bytes(bytes), &numbers)?;
    }
    refused(
        launch(cx, &reverse, grid.shared_bytes(max_bytes + 1), &numbers),
        ResourceLimit,
        "max_shared_bytes",
    )?;
    cx.expect(&numbers, &[3, 2, 1])
}

fn values_addresses_and_variables_arrive(cx: &Context) -> Checked {
    let values = kernel(cx, "values")?;
    let out = cx.zeros(5)?;
    let far = cx.device.upload(&[77u32])?;
    let pair = [far.device_address()?, 9];
    let nothing = cx.zeros(0)?;
    for launches in [40, 41] {
        let reached = Arg::reached(&far, AccessMode::Read);
        launch(cx, &values, Grid::threads(1), (&out, 200u8, pair, &nothing, reached))?;
        cx.expect(&out, &[200, 9, 77, 1, launches])?;
    }
    Ok(())
}

fn wrong_arguments_and_blocks_are_refused(cx: &Context) -> Checked {
    let affine = kernel(cx, "affine")?;
    let buffer = cx.zeros(4)?;
    let grid = Grid::threads(1);
    refused(launch(cx, &affine, grid, (&buffer, &buffer)), InvalidArgument, "3 arguments")?;
    refused(launch(cx, &affine, grid, (&buffer, &buffer, 1u64)), Incompatible, "addend")?;
    refused(launch(cx, &affine, grid, (&buffer, 1u32, 1u32)), Incompatible, "results")?;
    refused(launch(cx, &affine, grid, (&buffer, &buffer, &buffer)), Incompatible, "addend")?;
    refused(launch(cx, &kernel(cx, "reverse")?, grid.block(4), &buffer), Incompatible, "block")?;
    cx.still_works()
}

fn an_error_shows_its_line(cx: &Context) -> Checked {
    let broken = SOURCE.replacen("mov.u32 index,", "mov.u32 from,", 1);
    refused(load(cx, &broken), InvalidProgram, "native.ptx:12:")
}

fn line_endings_a_mark_and_a_final_nul_change_nothing(cx: &Context) -> Checked {
    expect_affine(cx, &format!("\u{feff}{}\0", SOURCE.replace('\n', "\r\n")), 5)
}
