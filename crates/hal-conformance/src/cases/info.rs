//! What a device says of itself is valid, and true.

use hal_core::ErrorKind::Unsupported;
use hal_core::{
    Arg, ContextDesc, ContextFlags, Features, Grid, KernelOptions, QueueDesc, QueueFlags, bytemuck,
};

use crate::check::{Checked, equal, refused};
use crate::context::Context;

cases! {
    is_valid_and_stable;
    limits_agree_with_each_other;
    subgroup_range_goes_with_the_feature;
    reserved_context_flags_are_refused;
    reserved_queue_flags_are_refused;
    counts_follow_live_objects;
    the_largest_block_runs_or_is_refused;
    all_workgroup_memory_can_be_used;
    the_largest_immediate_arrives_whole;
    a_large_uniform_arrives_whole;
}

fn is_valid_and_stable(cx: &Context) -> Checked {
    equal(cx.device.info().validate(), Ok(()))?;
    equal(cx.reopened()?.device.info(), cx.device.info())?;
    check!(!cx.device.name().is_empty() && !cx.device.name().contains('\0'));
    Ok(())
}

fn limits_agree_with_each_other(cx: &Context) -> Checked {
    let limits = cx.device.limits();
    let description = cx.device.description();
    check!(
        limits.binding_alignment.is_power_of_two()
            && (16..=256).contains(&limits.binding_alignment)
    );
    check!(limits.max_block_threads >= 64 && limits.max_block_size[0] >= 64);
    check!(!limits.max_block_size.contains(&0) && !limits.max_groups.contains(&0));
    check!(limits.max_shared_bytes >= 16 << 10 && limits.max_immediate_bytes >= 128);
    check!(
        description.formats.is_empty() || description.formats.contains(&description.target.format)
    );
    Ok(())
}

fn subgroup_range_goes_with_the_feature(cx: &Context) -> Checked {
    let min_size = cx.device.limits().min_subgroup_size;
    let max_size = cx.device.limits().max_subgroup_size;
    check!(min_size <= max_size && max_size <= 128);
    equal(min_size > 0, cx.device.features().contains(Features::SUBGROUPS))
}

fn reserved_context_flags_are_refused(cx: &Context) -> Checked {
    [ContextFlags::SECURE, ContextFlags::from_bits_retain(1 << 9)].into_iter().try_for_each(
        |flags| {
            refused(cx.device.adapter().open_with(ContextDesc::new(flags)), Unsupported, "reserved")
        },
    )
}

fn reserved_queue_flags_are_refused(cx: &Context) -> Checked {
    [QueueFlags::IN_ORDER, QueueFlags::from_bits_retain(1 << 9)].into_iter().try_for_each(|flags| {
        refused(cx.device.create_queue_with(QueueDesc::new(flags)), Unsupported, "reserved")
    })
}

fn counts_follow_live_objects(cx: &Context) -> Checked {
    let counts = || {
        Some(cx.device.resource_usage())
            .map(|usage| [usage.buffers, usage.kernels, usage.queues, usage.events])
    };
    equal(counts(), Some([0, 0, 1, 0]))?;
    let objects = (
        cx.zeros(9)?,
        cx.kernel("@compute @workgroup_size(1) fn main() {}")?,
        cx.device.create_queue()?,
        cx.queue.event()?,
    );
    equal(counts(), Some([1, 1, 2, 1]))?;
    drop(objects);
    equal(counts(), Some([0, 0, 1, 0]))
}

/// A kernel's own limit may be below the device's.
fn the_largest_block_runs_or_is_refused(cx: &Context) -> Checked {
    let source = "
        override THREADS: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(THREADS) fn main(@builtin(local_invocation_index) i: u32) { out[i] = i + 1; }";
    let threads = cx.device.limits().max_block_threads.min(cx.device.limits().max_block_size[0]);
    let kernel = match hal_wgsl::compile(&cx.device, source)?
        .kernel_with("main", &KernelOptions::new().set("THREADS", threads))
    {
        Err(error)
            if error
                .detail()
                .limit
                .as_ref()
                .is_some_and(|limit| (64..threads.into()).contains(&limit.allowed)) =>
        {
            return Ok(());
        }
        kernel => kernel?,
    };
    let out = cx.zeros(threads as usize)?;
    cx.queue.launch(&kernel, Grid::groups(1), &out)?;
    cx.expect(&out, &(1..=threads).collect::<Vec<_>>())
}

fn all_workgroup_memory_can_be_used(cx: &Context) -> Checked {
    // Some drivers keep a little for themselves.
    let words = (cx.device.limits().max_shared_bytes.min(1 << 20) - 64) as u32 / 4;
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         var<workgroup> all: array<u32, {words}>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) thread: u32) {{
             for (var i = thread; i < {words}; i += 64) {{ all[i] += i; }}
             workgroupBarrier();
             out[thread] = all[{words} - 1 - thread];
         }}"
    ))?;
    equal(kernel.limits().shared_bytes, 4 * u64::from(words))?;
    let out = cx.zeros(2)?;
    cx.queue.launch(&kernel, Grid::groups(1), &out)?;
    cx.expect(&out, &[words - 1, words - 2])
}

/// Passes the numbers from 1 on as one value of `rows` vectors, which `body` copies to `out`.
fn pass_by_value(cx: &Context, declarations: &str, body: &str, rows: u32) -> Checked {
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<vec4u>; {declarations}
         @compute @workgroup_size(1) fn main() {{ {body} }}"
    ))?;
    let numbers: Vec<u32> = (1..=4 * rows).collect();
    let out = cx.zeros(numbers.len())?;
    cx.queue.launch(
        &kernel,
        Grid::groups(1),
        (&out, Arg::bytes(bytemuck::cast_slice(&numbers))),
    )?;
    cx.expect(&out, &numbers)
}

fn the_largest_immediate_arrives_whole(cx: &Context) -> Checked {
    let rows = cx.device.limits().max_immediate_bytes.min(4096) as u32 / 16;
    let members: String = (0..rows).map(|row| format!("row{row}: vec4u,")).collect();
    let body: String = (0..rows).map(|row| format!("out[{row}] = rows.row{row};")).collect();
    pass_by_value(
        cx,
        &format!("struct Rows {{ {members} }} var<immediate> rows: Rows;"),
        &body,
        rows,
    )
}

fn a_large_uniform_arrives_whole(cx: &Context) -> Checked {
    let rows = cx.device.limits().max_uniform_bytes.min(64 << 10) as u32 / 16;
    let declaration = format!("@group(0) @binding(1) var<uniform> rows: array<vec4u, {rows}>;");
    pass_by_value(
        cx,
        &declaration,
        &format!("for (var i = 0; i < {rows}; i++) {{ out[i] = rows[i]; }}"),
        rows,
    )
}
