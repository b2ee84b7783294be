//! Native OpenCL C.

use hal_core::ErrorKind::{
    Incompatible, InvalidArgument, InvalidProgram, ResourceLimit, Unsupported,
};
use hal_core::{Arg, Args, Code, Format, Grid, NativeKernel, NativeProgram, Result};

use super::Need;
use super::threads::in_parallel;
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

const OPENCL_C: Need = Need::Format(Format::OpenClC);

cases! {
    the_signature_comes_from_the_driver if OPENCL_C;
    exactly_the_asked_threads_run if OPENCL_C;
    macros_and_options_reach_the_compiler if OPENCL_C;
    local_arguments_are_sized_at_launch if OPENCL_C;
    structs_vectors_and_constants_arrive if OPENCL_C;
    a_required_block_is_used if OPENCL_C;
    views_start_where_they_should if OPENCL_C;
    views_that_overlap_in_part_are_refused if OPENCL_C;
    an_empty_buffer_is_a_null_pointer if OPENCL_C;
    wrong_arguments_are_refused if OPENCL_C;
    wrong_blocks_are_refused if OPENCL_C;
    a_compile_error_shows_its_place if OPENCL_C;
    threads_share_one_kernel if OPENCL_C;
    a_binary_loads_again if OPENCL_C, Need::Format(Format::OpenClBinary);
}

fn code() -> Code {
    Code::new(Format::OpenClC, include_str!("../../kernels/native.cl"))
}

fn load(cx: &Context, code: &Code) -> Result<NativeProgram> {
    // SAFETY: it is source, or a binary that this device has just made.
    unsafe { cx.device.load(code) }
}

fn kernel(cx: &Context, name: &str) -> Result<NativeKernel> {
    load(cx, &code())?.kernel(name)
}

fn launch(cx: &Context, kernel: &NativeKernel, grid: Grid, args: impl Args) -> Result<()> {
    // SAFETY: each case here gives buffers as long as its grid, or a launch that is refused.
    unsafe { cx.queue.launch_native(kernel, grid, args) }
}

fn the_signature_comes_from_the_driver(cx: &Context) -> Checked {
    let program = load(cx, &code())?;
    let mut names = program.kernel_names();
    names.sort();
    same(&names, &["affine", "fixed", "is_null", "reverse", "values"].map(String::from))?;
    equal(
        &*program.kernel("affine")?.signature().to_string(),
        "(numbers: buffer of u32, results: buffer of u32, addend: value of u32 [4 bytes])",
    )
}

fn expect_affine(cx: &Context, program: &NativeProgram, threads: u32, factor: u32) -> Checked {
    let numbers = cx.counting(threads + 1)?;
    let results = cx.zeros(threads as usize + 1)?;
    launch(
        cx,
        &program.kernel("affine")?,
        Grid::threads(threads),
        (Arg::read_only(&numbers), &results, 1u32),
    )?;
    cx.expect(
        &results,
        &(1..=threads).map(|number| number * factor + 1).chain([0]).collect::<Vec<_>>(),
    )
}

fn exactly_the_asked_threads_run(cx: &Context) -> Checked {
    let program = load(cx, &code())?;
    [257, 1000].into_iter().try_for_each(|threads| expect_affine(cx, &program, threads, 2))
}

fn macros_and_options_reach_the_compiler(cx: &Context) -> Checked {
    expect_affine(cx, &load(cx, &code().define("FACTOR", "3 + EXTRA").option("-DEXTRA=4"))?, 4, 7)?;
    refused(load(cx, &code().define("FACTOR", "1\n#error")), InvalidArgument, "one line")
}

fn local_arguments_are_sized_at_launch(cx: &Context) -> Checked {
    let reverse = kernel(cx, "reverse")?;
    let numbers = cx.counting(6)?;
    let grid = Grid::groups(2).block(3);
    launch(cx, &reverse, grid, (&numbers, Arg::local(12)))?;
    refused(
        launch(cx, &reverse, grid, (&numbers, Arg::local(cx.device.limits().max_shared_bytes + 1))),
        ResourceLimit,
        "max_shared_bytes",
    )?;
    refused(launch(cx, &reverse, grid, (&numbers, &numbers)), Incompatible, "local memory")?;
    cx.expect(&numbers, &[3, 2, 1, 6, 5, 4])
}

fn structs_vectors_and_constants_arrive(cx: &Context) -> Checked {
    let values = kernel(cx, "values")?;
    let results = cx.zeros(2)?;
    let table = cx.counting(2)?;
    let settings =
        [&1u32.to_ne_bytes()[..], &20f32.to_ne_bytes(), &(300u64 << 32).to_ne_bytes()].concat();
    let with = |settings| {
        launch(
            cx,
            &values,
            Grid::threads(1),
            (&results, Arg::bytes(settings), 100u8, [0u32, 0, 50, 0], &table),
        )
    };
    with(&settings)?;
    refused(with(&settings[..12]), Incompatible, "16 bytes")?;
    cx.expect(&results, &[321, 152])
}

fn a_required_block_is_used(cx: &Context) -> Checked {
    let fixed = kernel(cx, "fixed")?;
    let results = cx.zeros(12)?;
    equal(fixed.limits().block, Some([2, 3, 1]))?;
    launch(cx, &fixed, Grid::groups([1, 2]), &results)?;
    cx.expect(&results, &[0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2])
}

/// OpenCL's own alignment for a view may be above the advertised one, but no driver's is above this.
const VIEW_WORDS: usize = 1024;

fn views_start_where_they_should(cx: &Context) -> Checked {
    let affine = kernel(cx, "affine")?;
    let arena = cx.counting(VIEW_WORDS as u32 + 3)?;
    let front = arena.slice(..2)?;
    let back = arena.slice(VIEW_WORDS..VIEW_WORDS + 2)?;
    launch(cx, &affine, Grid::threads(2), (&front, &back, 0u32))?;
    launch(cx, &affine, Grid::threads(2), (&back, &back, 1u32))?;
    cx.expect(&arena.slice(VIEW_WORDS - 1..)?, &[VIEW_WORDS as u32, 5, 9, VIEW_WORDS as u32 + 3])
}

fn views_that_overlap_in_part_are_refused(cx: &Context) -> Checked {
    let arena = cx.zeros(2 * VIEW_WORDS)?;
    refused(
        launch(
            cx,
            &kernel(cx, "affine")?,
            Grid::threads(1),
            (&arena, &arena.slice(VIEW_WORDS..)?, 1u32),
        ),
        Unsupported,
        "overlap",
    )?;
    cx.expect(&arena, &[0; 2 * VIEW_WORDS])
}

fn an_empty_buffer_is_a_null_pointer(cx: &Context) -> Checked {
    let results = cx.zeros(1)?;
    launch(cx, &kernel(cx, "is_null")?, Grid::threads(1), (&results, &cx.zeros(0)?))?;
    cx.expect(&results, &[1])
}

fn wrong_arguments_are_refused(cx: &Context) -> Checked {
    let affine = kernel(cx, "affine")?;
    let x = cx.zeros(1)?;
    let grid = Grid::threads(1);
    refused(launch(cx, &affine, grid, (&x, &x)), InvalidArgument, "3 arguments")?;
    refused(launch(cx, &affine, grid, (0xdead_beef_u64, &x, 1u32)), Incompatible, "numbers")?;
    refused(launch(cx, &affine, grid, (&x, &x, &x)), Incompatible, "addend")?;
    refused(launch(cx, &affine, grid, (&x, &x, 1u64)), Incompatible, "8 bytes")?;
    refused(launch(cx, &affine, grid, (&x.cast::<f32>()?, &x, 1u32)), Incompatible, "f32")?;
    cx.still_works()
}

fn wrong_blocks_are_refused(cx: &Context) -> Checked {
    let affine = kernel(cx, "affine")?;
    let x = cx.zeros(1)?;
    let with = |grid| launch(cx, &affine, grid, (&x, &x, 1u32));
    refused(with(Grid::groups(1)), InvalidArgument, "block size")?;
    refused(with(Grid::groups(1).block([1, 0])), InvalidArgument, "no threads")?;
    refused(
        with(Grid::groups(1).block([cx.device.limits().max_block_threads, 2])),
        ResourceLimit,
        "max_block",
    )
}

fn a_compile_error_shows_its_place(cx: &Context) -> Checked {
    let source = "\u{feff}kernel void broken(global int *x) {\r\n    x[0] = unknown;\r\n}";
    let broken =
        || load(cx, &Code::new(Format::OpenClC, source).named("broken.cl").define("UNUSED", 1));
    refused(broken(), InvalidProgram, "broken.cl:2:12")?;
    refused(broken(), InvalidProgram, "x[0] = unknown;")?;
    cx.still_works()
}

fn threads_share_one_kernel(cx: &Context) -> Checked {
    let affine = load(cx, &code().define("FACTOR", 1))?.kernel("affine")?;
    let rounds = cx.size(300, 15) as u32;
    in_parallel(|index| {
        let queue = cx.device.create_queue()?;
        let x = cx.zeros(1)?;
        // SAFETY: one thread touches the one element.
        (0..rounds).try_for_each(|_| unsafe {
            queue.launch_native(&affine, Grid::threads(1), (&x, &x, index))
        })?;
        same(&queue.read(&x)?, &[index * rounds])
    })
}

fn a_binary_loads_again(cx: &Context) -> Checked {
    let source = "kernel void affine(global const uint *x, global uint *y, uint a) { y[get_global_id(0)] = x[get_global_id(0)] * 5 + a; }";
    let binary = load(cx, &Code::new(Format::OpenClC, source))?.binary()?;
    expect_affine(cx, &load(cx, &binary)?, 4, 5)
}
