//! Each thread runs once, with the right ids.

use hal_core::ErrorKind::{Incompatible, InvalidArgument, ResourceLimit, Unsupported};
use hal_core::Grid;

use crate::check::{Checked, refused};
use crate::context::Context;

cases! {
    every_id_is_right_in_three_dimensions;
    threads_round_up_to_whole_groups;
    groups_are_run_exactly;
    an_empty_grid_runs_nothing;
    an_empty_grid_is_still_checked;
    many_groups_along_x;
    many_groups_along_y;
    many_groups_along_z;
    a_split_grid_in_a_recording;
    a_block_must_be_the_kernels_own;
    impossible_grids_are_refused;
    wgsl_has_no_dynamic_shared_memory;
}

fn every_id_is_right_in_three_dimensions(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Ids { @builtin(local_invocation_id) local: vec3u, @builtin(local_invocation_index) index: u32 }
         @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
         fn digits(v: vec3u) -> u32 { return 100 * v.z + 10 * v.y + v.x; }
         @compute @workgroup_size(4, 2, 3)
         fn main(ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                 @builtin(num_workgroups) groups: vec3u) {
             out[(id.z * 6 + id.y) * 8 + id.x] += vec4(digits(ids.local), ids.index, digits(group), digits(groups));
         }",
    )?;
    let out = cx.device.zeros::<[u32; 4]>(8 * 6 * 12)?;
    cx.queue.launch(&kernel, Grid::groups([2, 3, 4]), &out)?;
    let expected = (0..out.len() as u32).map(|at| {
        let x = at % 8;
        let y = at / 8 % 6;
        let z = at / 48;
        [
            100 * (z % 3) + 10 * (y % 2) + x % 4,
            (z % 3 * 2 + y % 2) * 4 + x % 4,
            100 * (z / 3) + 10 * (y / 2) + x / 4,
            432,
        ]
    });
    cx.expect(&out, &expected.collect::<Vec<_>>())
}

/// Launches blocks of 32 over 100 zeros, and checks how many threads ran.
fn expect_threads(cx: &Context, grid: Grid, ran: usize) -> Checked {
    let out = cx.zeros(100)?;
    cx.queue.launch(cx.affine_kernel()?, grid, (&out, [1u32, 1]))?;
    cx.expect(&out, &[vec![1; ran], vec![0; 100 - ran]].concat())
}

fn threads_round_up_to_whole_groups(cx: &Context) -> Checked {
    [(1, 32), (32, 32), (33, 64), (100, 100)]
        .into_iter()
        .try_for_each(|(asked, ran)| expect_threads(cx, Grid::threads(asked), ran))
}

fn groups_are_run_exactly(cx: &Context) -> Checked {
    expect_threads(cx, Grid::groups(3), 96)
}

fn an_empty_grid_runs_nothing(cx: &Context) -> Checked {
    [Grid::threads(0), Grid::groups([1, 0]), Grid::groups([u32::MAX, 1, 0])]
        .into_iter()
        .try_for_each(|grid| expect_threads(cx, grid, 0))
}

fn an_empty_grid_is_still_checked(cx: &Context) -> Checked {
    refused(
        cx.queue.launch(cx.affine_kernel()?, Grid::threads(0), ()),
        InvalidArgument,
        "2 arguments",
    )
}

/// Runs more groups along one axis than Vulkan must allow, and two along the next.
fn many_groups(cx: &Context, axis: u32, recorded: bool) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         var<immediate> axis: u32;
         @compute @workgroup_size(1)
         fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                 @builtin(num_workgroups) groups: vec3u) {
             out[2 * group[axis] + group[(axis + 1) % 3]] += id[axis] + groups[axis];
         }",
    )?;
    // An interpreter has no such limit to cross.
    let count = cx.size(81_920, 300) as u32;
    let out = cx.zeros(2 * count as usize + 2)?;
    let mut groups = [1; 3];
    groups[axis as usize] = count;
    groups[(axis as usize + 1) % 3] = 2;
    let launch = |commands: &hal_core::Commands| {
        commands.launch(&kernel, Grid::groups(groups), (&out, axis))
    };
    if recorded { cx.queue.replay(&cx.device.record(launch)?) } else { launch(&cx.queue) }?;
    cx.expect(&out, &(0..2 * count).map(|at| at / 2 + count).chain([0, 0]).collect::<Vec<_>>())
}

fn many_groups_along_x(cx: &Context) -> Checked {
    many_groups(cx, 0, false)
}

fn many_groups_along_y(cx: &Context) -> Checked {
    many_groups(cx, 1, false)
}

fn many_groups_along_z(cx: &Context) -> Checked {
    many_groups(cx, 2, false)
}

fn a_split_grid_in_a_recording(cx: &Context) -> Checked {
    many_groups(cx, 1, true)
}

fn a_block_must_be_the_kernels_own(cx: &Context) -> Checked {
    expect_threads(cx, Grid::groups(1).block(32), 32)?;
    refused(
        cx.queue.launch(cx.affine_kernel()?, Grid::groups(1).block(16), (&cx.zeros(1)?, [0u32; 2])),
        Incompatible,
        "[32, 1, 1]",
    )
}

fn impossible_grids_are_refused(cx: &Context) -> Checked {
    let launch = |grid| cx.queue.launch(cx.affine_kernel()?, grid, (&cx.zeros(1)?, [0u32; 2]));
    refused(launch(Grid::threads((1u64 << 32) + 1)), ResourceLimit, "32-bit")?;
    refused(launch(Grid::groups([1, 1u64 << 40])), ResourceLimit, "32-bit")?;
    refused(launch(Grid::groups([1 << 27, u32::MAX, u32::MAX])), ResourceLimit, "limit")?;
    refused(launch(Grid::threads(-1)), InvalidArgument, "negative")?;
    cx.still_works()
}

fn wgsl_has_no_dynamic_shared_memory(cx: &Context) -> Checked {
    let grid = Grid::groups(1).shared_bytes(64);
    refused(
        cx.queue.launch(cx.affine_kernel()?, grid, (&cx.zeros(1)?, [0u32; 2])),
        Unsupported,
        "dynamic shared memory",
    )
}
