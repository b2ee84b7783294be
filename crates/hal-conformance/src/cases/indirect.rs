//! Launches that take their group counts from a buffer.

use hal_core::ErrorKind::{InvalidArgument, OutOfBounds};
use hal_core::{
    Buffer, Commands, Features, Grid, ImageDesc, ImageFormat, Kernel, Result, TextureDesc,
};

use super::Need;
use crate::check::{Checked, refused};
use crate::context::Context;

cases! {
    counts_are_followed_up_to_the_maximum;
    counts_may_lie_anywhere_in_a_buffer;
    counts_come_from_earlier_work_on_any_queue;
    a_launch_may_overwrite_its_own_counts;
    a_recording_reads_the_counts_at_each_replay;
    arguments_may_overlap;
    the_maximum_may_pass_one_native_launch;
    textures_are_sampled if Need::Features(Features::TEXTURES);
    wrong_counts_and_arguments_are_refused;
}

/// It adds up its groups, and finds their greatest id and the number that they are told.
fn census(cx: &Context) -> Result<Kernel> {
    cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> seen: array<atomic<u32>>;
         var<workgroup> threads: atomic<u32>;
         @compute @workgroup_size(2, 2)
         fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) thread: u32) {
             atomicAdd(&threads, 1);
             workgroupBarrier();
             if thread == 3 { atomicAdd(&seen[0], atomicLoad(&threads) / 4); return; }
             atomicMax(&seen[1 + thread], id[thread] + 1);
             atomicMax(&seen[4 + thread], groups[thread]);
         }",
    )
}

#[track_caller]
fn expect_groups(cx: &Context, seen: &Buffer<u32>, [x, y, z]: [u32; 3]) -> Checked {
    cx.expect(seen, &if x * y * z == 0 { [0; 7] } else { [x * y * z, x, y, z, x, y, z] })
}

fn counts_are_followed_up_to_the_maximum(cx: &Context) -> Checked {
    let kernel = census(cx)?;
    for counts in
        [[1, 1, 1], [5, 3, 2], [4, 2, 1], [6, 1, 9], [u32::MAX; 3], [0, 1, 1], [2, 0, 2], [1, 1, 0]]
    {
        let seen = cx.zeros(7)?;
        let max_groups = [5, 3, 2];
        cx.queue.launch_indirect(
            &kernel,
            &cx.device.upload(&counts)?,
            Grid::threads([9, 6, 2]),
            &seen,
        )?;
        expect_groups(cx, &seen, [0, 1, 2].map(|axis| counts[axis].min(max_groups[axis])))?;
    }
    let seen = cx.zeros(7)?;
    cx.queue.launch_indirect(&kernel, &cx.zeros(3)?, Grid::groups(9), &seen)?;
    cx.queue.launch_indirect(&kernel, &cx.counting(3)?, Grid::groups(0), &seen)?;
    expect_groups(cx, &seen, [0; 3])
}

fn counts_may_lie_anywhere_in_a_buffer(cx: &Context) -> Checked {
    let kernel = census(cx)?;
    let aligned = cx.aligned_words();
    let counts =
        cx.device.upload(&(0..aligned as u32 + 4).map(|it| 1 + it % 5).collect::<Vec<_>>())?;
    for first in [0, 1, 3, aligned, aligned + 1] {
        let seen = cx.zeros(7)?;
        cx.queue.launch_indirect(&kernel, &counts.slice(first..)?, Grid::groups([5; 3]), &seen)?;
        expect_groups(cx, &seen, [0, 1, 2].map(|axis| 1 + (first as u32 + axis) % 5))?;
    }
    Ok(())
}

fn counts_come_from_earlier_work_on_any_queue(cx: &Context) -> Checked {
    let kernel = census(cx)?;
    for other in [cx.queue.clone(), cx.device.create_queue()?] {
        let counts = cx.zeros(3)?;
        let seen = cx.zeros(7)?;
        cx.slow_increment(&other, &cx.counting(3)?, &counts)?;
        cx.queue.launch_indirect(&kernel, &counts, Grid::groups([4; 3]), &seen)?;
        other.fill(&counts, 0)?;
        expect_groups(cx, &seen, [2, 3, 4])?;
    }
    Ok(())
}

fn a_launch_may_overwrite_its_own_counts(cx: &Context) -> Checked {
    let numbers = cx.device.upload(
        &[[7, 1, 1], [5; 3]].into_iter().cycle().take(100).flatten().collect::<Vec<u32>>(),
    )?;
    cx.queue.launch_indirect(
        cx.affine_kernel()?,
        &numbers,
        Grid::groups(9),
        (&numbers, [0u32, 0]),
    )?;
    let found = cx.queue.read(&numbers)?;
    check!(found.iter().position(|&it| it != 0) == Some(7 * 32) && !found[7 * 32..].contains(&0));
    Ok(())
}

fn a_recording_reads_the_counts_at_each_replay(cx: &Context) -> Checked {
    let kernel = census(cx)?;
    let counts = cx.zeros(4)?;
    let seen = [cx.zeros(7)?, cx.zeros(7)?];
    let step = |commands: &Commands| {
        cx.affine(commands, &counts, 1, 1)?;
        (0..2).try_for_each(|first| {
            commands.fill(&seen[first], 0)?;
            commands.launch_indirect(
                &kernel,
                &counts.slice(first..)?,
                Grid::groups([3, 2, 4]),
                &seen[first],
            )
        })
    };
    let once = cx.device.record(step)?;
    let twice = cx
        .device
        .record(|commands| commands.replay(&once).and_then(|()| commands.replay(&once)))?;
    for (recording, groups) in [(&once, [1, 1, 1]), (&twice, [3, 2, 3]), (&once, [3, 2, 4])] {
        cx.queue.replay(recording)?;
        seen.iter().try_for_each(|seen| expect_groups(cx, seen, groups))?;
    }
    Ok(())
}

fn arguments_may_overlap(cx: &Context) -> Checked {
    let x = cx.counting(64)?;
    let counts = cx.device.upload(&[1, 1, 1])?;
    cx.queue.launch_indirect(cx.add_kernel()?, &counts, Grid::threads(64), (&x, &x, &x))?;
    cx.expect(&x, &(1..=64).map(|it| if it <= 32 { 2 * it } else { it }).collect::<Vec<_>>())
}

fn the_maximum_may_pass_one_native_launch(cx: &Context) -> Checked {
    let seen = cx.zeros(7)?;
    cx.queue.launch_indirect(
        &census(cx)?,
        &cx.device.upload(&[1, 1, 65_537])?,
        Grid::groups([1, 1, 65_540]),
        &seen,
    )?;
    expect_groups(cx, &seen, [1, 1, 65_537])
}

fn textures_are_sampled(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var volume: texture_3d<f32>;
         @group(0) @binding(1) var how: sampler;
         @group(0) @binding(2) var<storage, read_write> out: array<f32>;
         @compute @workgroup_size(1)
         fn main(@builtin(workgroup_id) id: vec3u) { out[id.x] = textureSampleLevel(volume, how, vec3f(id) + 0.25, 0).r; }",
    )?;
    let image =
        cx.device.upload_image(ImageDesc::new_3d(ImageFormat::R_F32, 1, 1, 1), &[3.0f32])?;
    let bordered = TextureDesc::new().border([7.0; 4]);
    for (how, second) in [(TextureDesc::new(), 3.0), (bordered.texel_coords(), 7.0)] {
        let texture = image.texture(how)?;
        let out = cx.device.zeros::<f32>(3)?;
        cx.queue.launch_indirect(
            &kernel,
            &cx.device.upload(&[2, 1, 1])?,
            Grid::groups(3),
            (&texture, &texture, &out),
        )?;
        cx.expect(&out, &[3.0, second, 0.0])?;
    }
    Ok(())
}

fn wrong_counts_and_arguments_are_refused(cx: &Context) -> Checked {
    let kernel = census(cx)?;
    let counts = cx.counting(3)?;
    let seen = cx.zeros(7)?;
    let max_groups = Grid::groups(1);
    refused(
        cx.queue.launch_indirect(&kernel, &counts.slice(1..)?, max_groups, &seen),
        OutOfBounds,
        "three",
    )?;
    refused(
        cx.queue.launch_indirect(&kernel, &cx.reopened()?.counting(3)?, max_groups, &seen),
        InvalidArgument,
        "another device",
    )?;
    refused(
        cx.queue.launch_indirect(&kernel, &counts, max_groups, ()),
        InvalidArgument,
        "takes 1 arguments, not 0",
    )?;
    expect_groups(cx, &seen, [0; 3])
}
