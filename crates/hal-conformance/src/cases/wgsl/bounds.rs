//! A read outside an array gives zero, and a write there is dropped.

use hal_core::Grid;

use super::puts;
use crate::check::Checked;
use crate::context::Context;

cases! {
    reads_past_a_view_give_zero;
    writes_past_a_view_are_dropped;
    negative_indices_are_outside;
    indices_do_not_wrap_with_their_stride;
    an_inner_index_stays_in_its_own_array;
    a_partial_element_is_outside;
    atomics_outside_do_nothing;
    a_retry_loop_outside_ends;
    constant_indices_into_an_empty_buffer;
    uniforms_and_immediates_are_checked;
    variables_are_checked;
    values_and_tables_are_checked;
    masks_and_remainders_keep_their_checks;
    a_loop_that_runs_past_the_end_keeps_its_checks;
    checks_survive_a_loop_that_might_not_end;
}

/// Just outside, far outside, and where a product with a stride wraps.
const WILD: &str = "const WILD = array(8u, 9, 64, 0x10000, 0x10000000, 0x20000001, 0x40000000, 0x40000001, 0x7fffffff, 0x80000000, 0xffffffff);";

/// Binds `words` words in the middle of a buffer of sevens as `data`, and runs `body` with each
/// wild index as `k`. It must leave zero in `seen`, and the whole buffer as it was.
#[track_caller]
fn stays_inside(cx: &Context, declarations: &str, words: usize, body: &str) -> Checked {
    let kernel = cx.kernel(&format!(
        "{WILD} {declarations}
         @group(0) @binding(0) var<storage, read_write> data: Data;
         @group(0) @binding(1) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
             let k = WILD[id.x]; var seen = 0u; _ = &data; {body} out[id.x] = seen + 1;
         }}"
    ))?;
    let start = cx.aligned_words().max(64);
    let out = cx.zeros(11)?;
    let sevens = vec![7u32; 2 * start + words + 256];
    let buffer = cx.device.upload(&sevens)?;
    cx.queue.launch(
        &kernel,
        Grid::groups(11),
        (&buffer.slice(start..start + words)?.as_bytes(), &out),
    )?;
    cx.expect(&out, &[1; 11])?;
    cx.expect(&buffer, &sevens)
}

fn reads_past_a_view_give_zero(cx: &Context) -> Checked {
    stays_inside(cx, "alias Data = array<u32>;", 8, "seen = data[k];")
}

fn writes_past_a_view_are_dropped(cx: &Context) -> Checked {
    stays_inside(cx, "alias Data = array<u32>;", 8, "data[k] = 1; data[k] += 1; seen = data[k];")
}

fn negative_indices_are_outside(cx: &Context) -> Checked {
    stays_inside(
        cx,
        "alias Data = array<u32>;",
        8,
        "let below = -1 - i32(k % 60); data[below] = 1; seen = data[below] + data[i32(k)];",
    )
}

fn indices_do_not_wrap_with_their_stride(cx: &Context) -> Checked {
    stays_inside(
        cx,
        "alias Data = array<mat2x2f>;",
        32,
        "data[k][1].y = 1; data[k] = mat2x2f(); seen = bitcast<u32>(data[k][0].x);",
    )
}

fn an_inner_index_stays_in_its_own_array(cx: &Context) -> Checked {
    let declarations = "struct Row { cells: array<u32, 8>, at: vec4u } struct Data { head: array<u32, 4>, rows: array<Row> }";
    stays_inside(
        cx,
        declarations,
        40,
        "data.head[k] = 1; data.rows[0].cells[k] = 1; data.rows[1].at[k] = 1; seen = data.head[k] + data.rows[0].cells[k] + data.rows[0].at[k];",
    )
}

fn a_partial_element_is_outside(cx: &Context) -> Checked {
    stays_inside(cx, "alias Data = array<vec4u>;", 35, "data[k].x = 1; seen = data[k].y;")
}

fn atomics_outside_do_nothing(cx: &Context) -> Checked {
    let body = "atomicStore(&data[k], 1); atomicMax(&data[k], 9); seen = atomicAdd(&data[k], 1) + atomicExchange(&data[k], 2) + atomicLoad(&data[k]);";
    stays_inside(cx, "alias Data = array<atomic<u32>>;", 8, body)
}

fn a_retry_loop_outside_ends(cx: &Context) -> Checked {
    let body = "loop { let old = atomicLoad(&data[k]); seen += old; if atomicCompareExchangeWeak(&data[k], old, old + 1).exchanged { break; } }";
    stays_inside(cx, "alias Data = array<atomic<u32>>;", 8, body)
}

/// Each loop would be wholly inside if a sum or a product of its limits were taken to wrap.
fn a_loop_that_runs_past_the_end_keeps_its_checks(cx: &Context) -> Checked {
    let body = "
        let n = 9 + id.y;
        for (var i = 0u; i < n; i++) { seen += data[i]; }
        for (var i = 0u; i < n; i++) { seen += data[i + (id.y - 4)]; }
        for (var i = 0u; i < n; i++) { seen += data[i * (0x20000000 + id.y)]; }
        for (var i = -1; i < i32(n) - 1; i++) { seen += data[i]; }
        seen -= 7 * (8 + 5 + 2 + 8);";
    stays_inside(cx, "alias Data = array<u32>;", 8, body)
}

fn constant_indices_into_an_empty_buffer(cx: &Context) -> Checked {
    stays_inside(
        cx,
        "alias Data = array<u32>;",
        0,
        "data[0] = 1; seen = data[0] + data[2000000000] + data[arrayLength(&data) - 1] + arrayLength(&data);",
    )
}

fn uniforms_and_immediates_are_checked(cx: &Context) -> Checked {
    let kernel = cx.kernel(&format!(
        "{WILD}
         struct Table {{ rows: array<vec4u, 2>, after: array<vec4u, 4> }}
         @group(0) @binding(0) var<uniform> table: Table;
         @group(0) @binding(1) var<storage, read_write> out: array<u32>;
         struct Matrices {{ rows: mat2x4f, after: mat4x4f }}
         var<immediate> pushed: Matrices;
         @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
             let k = WILD[id.x] - 6 * u32(id.x == 0);
             out[id.x] = table.rows[k].x + u32(pushed.rows[k].y) + table.after[0][k + 2 * u32(k == 2)] + table.rows[1].w;
         }}"
    ))?;
    let out = cx.zeros(11)?;
    cx.queue.launch(&kernel, Grid::groups(11), ([7u32; 24], &out, [7f32; 24]))?;
    cx.expect(&out, &[7; 11])
}

fn variables_are_checked(cx: &Context) -> Checked {
    let declarations = "
        alias Data = array<u32>;
        struct Fenced { inside: array<u32, 8>, fence: array<u32, 64> }
        var<private> outer: Fenced; var<workgroup> common_one: Fenced; var<workgroup> counters: array<atomic<u32>, 8>;
        fn poke(p: ptr<function, u32>) -> u32 { *p = 1; return *p; }";
    let body = "
        var inner: Fenced; var matrix: mat2x2f; var one: array<u32, 1>;
        inner.inside[k] = 1; outer.inside[k] = 1; common_one.inside[k] = 1; matrix[k][0] = 1; one[k] = 1; atomicAdd(&counters[k], 1);
        seen = inner.inside[k] + outer.inside[k] + common_one.inside[k] + u32(matrix[k].x) + one[k] + one[0] + atomicLoad(&counters[k]) + poke(&inner.inside[k]);
        for (var j = 0u; j < 64; j++) { seen += inner.fence[j] + outer.fence[j] + common_one.fence[j]; }";
    stays_inside(cx, declarations, 1, body)
}

fn values_and_tables_are_checked(cx: &Context) -> Checked {
    let declarations = "alias Data = array<u32>; const TABLE = array(1u, 2, 3); const GRID = array(array(1u, 2), array(3u, 4));";
    stays_inside(
        cx,
        declarations,
        1,
        "let list = array(k, k, k); seen = TABLE[k] + GRID[k][0] + GRID[0][k] + list[k] + vec4(k)[k] + u32(mat2x2(1, 2, 3, f32(k))[k].y);",
    )
}

/// Each index here is just past what a careless proof of its range would allow.
fn masks_and_remainders_keep_their_checks(cx: &Context) -> Checked {
    let body = "
        var all: array<u32, 8>;
        for (var k = 0u; k < 8; k++) { all[k] = 5; }
        let big = u(0xffffffff);
        put(all[big & 8]); put(all[u(8) % 9]); put(all[min(big, 8)]); put(all[(big >> 29) + 1]); put(all[(big & 3) - 4]);
        put(all[(big & 1) << 3]); put(all[(big & 7) / u(0) + 1]); put(all[i(-1) % 8]); put(all[(big & 7) % u(0)]); put(all[big & 7]);";
    puts(cx, "", body, &[0, 0, 0, 0, 0, 0, 0, 0, 5, 5])
}

/// A compiler that takes the loop to end may conclude that `k` is small, and drop the check. The
/// loop is never entered with a wild index, so the case does not hang.
fn checks_survive_a_loop_that_might_not_end(cx: &Context) -> Checked {
    stays_inside(
        cx,
        "alias Data = array<u32, 8>;",
        8,
        "data[k] = 1; seen = data[k]; if out[id.x] == 0 { out[id.x] = seen + 1; return; } while k >= 8 { }",
    )
}
