//! What a library chooses its kernels by.

use hal_core::ErrorKind::Unsupported;
use hal_core::{Features, Grid, KernelOptions};

use super::Need;
use crate::check::{Checked, equal, refused};
use crate::context::Context;

cases! {
    each_offered_subgroup_size_is_kept if Need::Features(Features::SUBGROUPS);
    another_subgroup_size_is_refused;
    an_override_turns_off_what_needs_a_feature;
    free_memory_is_within_what_we_leave;
    the_key_is_stable_and_fit_for_a_file;
}

const WIDTH: &str = "
    override SUBGROUPS = true;
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    fn width(told: u32) -> u32 {
        if !SUBGROUPS { return 1; }
        return 1000 * told + subgroupAdd(1u);
    }
    @compute @workgroup_size(128)
    fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) told: u32) { out[thread] = width(told); }";

fn each_offered_subgroup_size_is_kept(cx: &Context) -> Checked {
    let program = hal_wgsl::compile(&cx.device, WIDTH)?;
    let out = cx.zeros(128)?;
    let limits = cx.device.limits();
    for size in cx.device.subgroup_sizes() {
        check!((limits.min_subgroup_size..=limits.max_subgroup_size).contains(&size));
        cx.queue.launch(
            &program.kernel_with("main", &KernelOptions::new().subgroup_size(size))?,
            Grid::groups(1),
            &out,
        )?;
        cx.expect(&out, &[1001 * size; 128])?;
    }
    Ok(())
}

fn another_subgroup_size_is_refused(cx: &Context) -> Checked {
    let program = hal_wgsl::compile(&cx.device, WIDTH)?;
    let with = |size| program.kernel_with("main", &KernelOptions::new().subgroup_size(size));
    [0, 3, 256].into_iter().try_for_each(|size| refused(with(size), Unsupported, "`subgroup_size`"))
}

fn an_override_turns_off_what_needs_a_feature(cx: &Context) -> Checked {
    let options = KernelOptions::new().set("SUBGROUPS", false);
    let out = cx.zeros(128)?;
    cx.queue.launch(
        &hal_wgsl::compile(&cx.device, WIDTH)?.kernel_with("main", &options)?,
        Grid::groups(1),
        &out,
    )?;
    cx.expect(&out, &[1; 128])
}

/// Other programs allocate too, so how it changes cannot be checked.
fn free_memory_is_within_what_we_leave(cx: &Context) -> Checked {
    let buffer = cx.zeros(1 << 20)?;
    let total = cx.device.description().memory_bytes;
    let free = cx.device.free_bytes()?;
    check!(free > 0 && free + buffer.byte_len() <= total, "{free} of {total} bytes are free");
    Ok(())
}

fn the_key_is_stable_and_fit_for_a_file(cx: &Context) -> Checked {
    let key = cx.device.key();
    check!(
        key.starts_with(cx.device.adapter().backend())
            && key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-'),
        "{key}"
    );
    equal(cx.reopened()?.device.key(), key)
}
