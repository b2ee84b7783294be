//! Neighbouring accesses keep their meaning where they merge, and atomics can order other accesses.

use hal_core::Scalar::{self, F16, F32, I8};
use hal_core::{Features, Grid};

use super::numbers::{UNTOUCHED, expect, random, upload};
use crate::cases::Need;
use crate::check::Checked;
use crate::context::Context;

cases! {
    each_word_keeps_its_result_at_the_edge;
    each_narrower_number_does_too if Need::Features(Features::F16.union(Features::NARROW_TYPES));
    a_store_between_neighbours_is_seen;
    the_last_workgroup_acquires_what_all_released if Need::Features(Features::ATOMIC_ORDERINGS);
}

/// Each thread copies a run of neighbours. The buffers end within a run, and the runs start at any alignment.
fn copy_runs(cx: &Context, scalar: Scalar, run: usize) -> Checked {
    let each = |statement: &dyn Fn(usize) -> String| (0..run).map(statement).collect::<String>();
    let kernel = cx.kernel(&format!(
        "enable f16, narrow_types;
        @group(0) @binding(0) var<storage> a: array<{scalar}>;
        @group(0) @binding(1) var<storage, read_write> c: array<{scalar}>;
        var<immediate> skipped: vec2u;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) thread: u32) {{
            let source = {run} * thread + skipped.x;
            let sink = {run} * thread + skipped.y;
            {}{}
        }}",
        each(&|at| format!("let x{at} = a[source + {at}];")),
        each(&|at| format!("c[sink + {at}] = x{};", run - 1 - at)),
    ))?;
    let a = random(I8, 20 * run + 3, 1);
    let wrapping = 0u32.wrapping_sub(run as u32);
    for skipped in [[0, 0], [1, 16], [16, 3], [wrapping, wrapping], [u32::MAX, u32::MAX - 1]] {
        let mut c = vec![UNTOUCHED; 25 * run + 1];
        let output = upload(cx, scalar, &c)?;
        cx.queue.launch(&kernel, Grid::groups(1), (&upload(cx, scalar, &a)?, &output, skipped))?;
        for index in 0..32 * run {
            let mirrored = index / run * run + run - 1 - index % run;
            let [from, to] = [(mirrored, skipped[0]), (index, skipped[1])]
                .map(|(it, by)| by.wrapping_add(it as u32) as usize);
            if let Some(place) = c.get_mut(to) {
                *place = a.get(from).copied().unwrap_or(0.0);
            }
        }
        expect(cx, &format!("runs of {run} {scalar} after {skipped:?}"), scalar, &output, &c)?;
    }
    Ok(())
}

fn each_word_keeps_its_result_at_the_edge(cx: &Context) -> Checked {
    [2, 4, 6].into_iter().try_for_each(|run| copy_runs(cx, F32, run))
}

fn each_narrower_number_does_too(cx: &Context) -> Checked {
    copy_runs(cx, F16, 8)?;
    copy_runs(cx, I8, 2)?;
    copy_runs(cx, I8, 16)
}

fn a_store_between_neighbours_is_seen(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<immediate> other: u32;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {
            let start = 4 * group.x;
            let first = x[start] + x[start + 1];
            x[other] = 100;
            let second = x[start + 2] + x[start + 3];
            x[start + 4] = first;
            x[start + 5] = second;
            x[start + 6] = x[other + 3];
            x[start + 7] = 0;
        }",
    )?;
    let x = cx.counting(8)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&x, 2u32))?;
    cx.expect(&x, &[1, 2, 100, 4, 3, 104, 104, 0])
}

fn the_last_workgroup_acquires_what_all_released(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "enable atomic_orderings;
        struct Progress { finished: atomic<u32>, total: u32 }
        @group(0) @binding(0) var<storage, read_write> parts: array<u32>;
        @group(0) @binding(1) var<storage, read_write> progress: Progress;
        var<workgroup> flag: atomic<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
            parts[group.x] = group.x + 1;
            atomicStore<release>(&flag, 1);
            if atomicAdd<acq_rel>(&progress.finished, atomicLoad<acquire>(&flag)) + 1 == groups.x {
                for (var i = 0u; i < groups.x; i++) { progress.total += parts[i]; }
            }
        }",
    )?;
    let groups = cx.size(5000, 50) as u32;
    let progress = cx.zeros(2)?;
    cx.queue.launch(&kernel, Grid::groups(groups), (&cx.zeros(groups as usize)?, &progress))?;
    cx.expect(&progress, &[groups, groups * (groups + 1) / 2])
}
