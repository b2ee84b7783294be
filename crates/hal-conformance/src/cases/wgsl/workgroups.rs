//! Threads that work together: workgroup memory, barriers and atomics.

use hal_core::Grid;

use super::puts;
use crate::check::{Checked, same};
use crate::context::Context;

cases! {
    memory_is_zero_after_a_dirtying_kernel;
    memory_of_every_type_is_zero;
    memory_that_is_replaced_in_part_is_zero_elsewhere;
    vectors_are_shared_whole_and_by_component;
    a_vector_that_is_replaced_in_part_is_zero_elsewhere;
    a_barrier_shares_workgroup_memory;
    a_storage_barrier_shares_buffers;
    barriers_in_loops_and_functions;
    a_barrier_under_a_uniform_condition;
    threads_part_after_a_barrier_that_some_groups_skip;
    a_uniform_load_gives_one_value;
    a_uniform_load_steers_a_loop;
    each_atomic_gives_the_old_value;
    atomics_know_their_sign;
    compare_exchange_tells_whether_it_did;
    a_histogram_loses_no_count;
    tickets_are_unique;
    atomics_in_a_struct_of_mixed_types;
}

/// Runs `groups` groups of 64 with `t` the thread and `g` the group, over `data`.
fn run(
    cx: &Context,
    declarations: &str,
    body: &str,
    groups: u32,
    data: &[u32],
) -> Checked<Vec<u32>> {
    let kernel = cx.kernel(&format!(
        "{declarations} @group(0) @binding(0) var<storage, read_write> data: Data;
         @compute @workgroup_size(16, 4) fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3u) {{
             let g = group.x; {body}
         }}"
    ))?;
    let data = cx.device.upload(data)?;
    cx.queue.launch(&kernel, Grid::groups(groups), &data.as_bytes())?;
    Ok(cx.queue.read(&data)?)
}

const WORDS: &str = "alias Data = array<u32>;";

fn ids(count: u32) -> Vec<u32> {
    (0..count).collect()
}

fn memory_is_zero_after_a_dirtying_kernel(cx: &Context) -> Checked {
    // Each group dirties the memory for whichever runs next.
    let body = "
        var seen = 0u;
        for (var k = 63 - t; k < 4000; k += 64) { seen |= all[k]; all[k] = ~k; }
        workgroupBarrier();
        data[64 * g + t] = seen + u32(all[3999] != 0);";
    let declarations = format!("{WORDS} var<workgroup> all: array<u32, 4000>;");
    (0..2).try_for_each(|_| same(&run(cx, &declarations, body, 6, &[9; 384])?, &[1; 384]))
}

fn memory_that_is_replaced_in_part_is_zero_elsewhere(cx: &Context) -> Checked {
    let body = "
        all[t] = t + 1;
        all[t + 128] = 2;
        workgroupBarrier();
        data[64 * g + t] = all[63 - t] + all[127 - t] + all[191 - t];
        workgroupBarrier();
        all[t + 64] = 1000;";
    let declarations = format!("{WORDS} var<workgroup> all: array<u32, 192>;");
    let expected: Vec<_> = (0..384).map(|at| 66 - at % 64).collect();
    (0..2).try_for_each(|_| same(&run(cx, &declarations, body, 6, &[9; 384])?, &expected))
}

fn a_vector_that_is_replaced_in_part_is_zero_elsewhere(cx: &Context) -> Checked {
    let body = "
        rows[t].x = 1;
        workgroupBarrier();
        data[64 * g + t] = dot(rows[t], vec4(1));
        workgroupBarrier();
        rows[t] = vec4(77);";
    let declarations = format!("{WORDS} var<workgroup> rows: array<vec4u, 64>;");
    same(&run(cx, &declarations, body, 6, &[9; 384])?, &[1; 384])
}

fn vectors_are_shared_whole_and_by_component(cx: &Context) -> Checked {
    let declarations = format!(
        "{WORDS} struct Both {{ one: vec2u, many: array<vec2u, 64> }}
         var<workgroup> rows: array<array<vec4u, 8>, 9>; var<workgroup> both: Both;"
    );
    let body = "
        rows[t / 8][t % 8] = vec4(t, 1, 2, 3);
        both.many[t][t % 2] = 5;
        if t == 0 { both.one = vec2(0, 7); }
        workgroupBarrier();
        let other = 63 - t;
        data[t] = dot(rows[other / 8][other % 8], vec4(1000, 100, 10, 1)) + rows[t / 8][0][t % 5]
            + dot(both.many[other] + both.one, vec2(1, 2)) + dot(rows[8 + t % 2][t % 8], vec4(1));";
    let expected = |t: u32| {
        (63 - t) * 1000 + 123 + [t / 8 * 8, 1, 2, 3, 0][t as usize % 5] + 14 + 5 * (2 - t % 2)
    };
    same(&run(cx, &declarations, body, 1, &[0; 64])?, &(0..64).map(expected).collect::<Vec<_>>())
}

fn memory_of_every_type_is_zero(cx: &Context) -> Checked {
    let declarations = format!(
        "{WORDS} struct All {{ flag: bool, count: atomic<i32>, matrix: mat3x3f, rows: array<array<vec3u, 5>, 13> }}
         var<workgroup> all: All; var<workgroup> lone: u32;"
    );
    let body = "
        let seen = u32(all.flag) + u32(atomicLoad(&all.count)) + u32(all.matrix[t % 3].z) + all.rows[12 - t % 13][4 - t % 5].z + lone;
        workgroupBarrier();
        if t == 0 { all.flag = true; lone = 1; atomicStore(&all.count, 1); all.matrix[2].z = 1; all.rows[12][4].z = 1; }
        workgroupBarrier();
        data[64 * g + t] = seen + lone;";
    same(&run(cx, &declarations, body, 6, &[9; 384])?, &[1; 384])
}

fn a_barrier_shares_workgroup_memory(cx: &Context) -> Checked {
    let body = "tile[t] = data[64 * g + t]; workgroupBarrier(); data[64 * g + t] = tile[63 - t];";
    same(
        &run(cx, &format!("{WORDS} var<workgroup> tile: array<u32, 64>;"), body, 3, &ids(192))?,
        &ids(192).iter().map(|id| id ^ 63).collect::<Vec<_>>(),
    )
}

fn a_storage_barrier_shares_buffers(cx: &Context) -> Checked {
    let body = "data[t] *= 2; storageBarrier(); let other = data[63 - t]; storageBarrier(); data[t] = other;";
    same(
        &run(cx, WORDS, body, 1, &ids(64))?,
        &ids(64).iter().map(|id| 2 * (63 - id)).collect::<Vec<_>>(),
    )
}

fn barriers_in_loops_and_functions(cx: &Context) -> Checked {
    let declarations = format!(
        "{WORDS} var<workgroup> sums: array<u32, 64>;
         fn widen(t: u32, reach: u32) {{ workgroupBarrier(); let before = sums[t - reach]; workgroupBarrier(); sums[t] += before; }}"
    );
    let body = "sums[t] = data[64 * g + t]; for (var reach = 1u; reach < 64; reach *= 2) { widen(t, reach); } data[64 * g + t] = sums[t];";
    let expected = ids(128).into_iter().map(|id| (id / 64 * 64..=id).sum());
    same(&run(cx, &declarations, body, 2, &ids(128))?, &expected.collect::<Vec<_>>())
}

fn a_barrier_under_a_uniform_condition(cx: &Context) -> Checked {
    let body = "
        if g == 2 { return; }
        var k = t; tile[k] = data[64 * g + k];
        k = g;
        if k == 1 { workgroupBarrier(); data[64 * g + t] = tile[t ^ 1]; }";
    let expected = ids(192).into_iter().map(|id| id ^ u32::from(id / 64 == 1));
    same(
        &run(cx, &format!("{WORDS} var<workgroup> tile: array<u32, 64>;"), body, 3, &ids(192))?,
        &expected.collect::<Vec<_>>(),
    )
}

fn a_uniform_load_gives_one_value(cx: &Context) -> Checked {
    let declarations = format!(
        "{WORDS} struct Note {{ from_whom: u32, words: array<u32, 70> }} var<workgroup> note: Note; var<workgroup> count: atomic<u32>;"
    );
    let body = "
        note.words[t] = t; if t == 40 { note.from_whom = t + g; }
        atomicAdd(&count, 1);
        let read = workgroupUniformLoad(&note);
        note.words[t] = 0;
        data[64 * g + t] = 10000 * workgroupUniformLoad(&count) + 100 * read.from_whom + read.words[63 - t];";
    let expected = ids(128).into_iter().map(|id| 640_000 + 100 * (40 + id / 64) + 63 - id % 64);
    same(&run(cx, &declarations, body, 2, &[0; 128])?, &expected.collect::<Vec<_>>())
}

fn a_uniform_load_steers_a_loop(cx: &Context) -> Checked {
    let body = "
        if t == 5 { left = 3 + g; }
        while workgroupUniformLoad(&left) > 0 { data[64 * g + t]++; if t == 9 { left--; } }";
    same(
        &run(cx, &format!("{WORDS} var<workgroup> left: u32;"), body, 2, &[0; 128])?,
        &[[3; 64], [4; 64]].concat(),
    )
}

fn each_atomic_gives_the_old_value(cx: &Context) -> Checked {
    let body = "
        atomicStore(&x, u(12));
        put(atomicAdd(&x, 3)); put(atomicSub(&x, 1)); put(atomicAnd(&x, 6)); put(atomicOr(&x, 9)); put(atomicXor(&x, 5));
        put(atomicMax(&x, 20)); put(atomicMin(&x, 2)); put(atomicExchange(&x, 77)); put(atomicLoad(&x));";
    puts(cx, "var<workgroup> x: atomic<u32>;", body, &[12, 15, 14, 6, 15, 10, 20, 2, 77])
}

fn atomics_know_their_sign(cx: &Context) -> Checked {
    let declarations = "struct Data { low: atomic<i32>, high: atomic<i32>, low_bits: atomic<u32>, high_bits: atomic<u32>, total: atomic<i32> }";
    let body = "
        let x = i32(t) - 20;
        atomicMin(&data.low, x); atomicMax(&data.high, x); atomicMin(&data.low_bits, u32(x)); atomicMax(&data.high_bits, u32(x));
        atomicSub(&data.total, 2147483647);";
    same(&run(cx, declarations, body, 2, &[5; 5])?, &[-20i32 as u32, 43, 0, u32::MAX, 5 + 128])
}

fn compare_exchange_tells_whether_it_did(cx: &Context) -> Checked {
    let body = "
        let miss = atomicCompareExchangeWeak(&data[1], 8, 9);
        if miss.exchanged || miss.old_value != 3 { atomicStore(&data[2], 1); }
        var expected = 0u;
        loop { let result = atomicCompareExchangeWeak(&data[0], expected, expected + t); if result.exchanged { break; } expected = result.old_value; }";
    same(&run(cx, "alias Data = array<atomic<u32>>;", body, 3, &[0, 3, 0])?, &[3 * 2016, 3, 0])
}

fn a_histogram_loses_no_count(cx: &Context) -> Checked {
    let groups = cx.size(200, 4) as u32;
    let declarations =
        "alias Data = array<atomic<u32>>; var<workgroup> bins: array<atomic<u32>, 7>;";
    let body = "let n = 64 * g + t; atomicAdd(&bins[n * n % 7], 1); workgroupBarrier(); atomicAdd(&data[t], atomicLoad(&bins[t]));";
    let mut expected = [0; 7];
    (0..64 * groups).for_each(|number| expected[(number * number % 7) as usize] += 1);
    same(&run(cx, declarations, body, groups, &[0; 7])?, &expected)
}

fn tickets_are_unique(cx: &Context) -> Checked {
    let declarations = "struct Data { next: atomic<u32>, holders: array<u32> }";
    let mut found = run(
        cx,
        declarations,
        "data.holders[atomicAdd(&data.next, 1)] = 64 * g + t;",
        5,
        &[0; 321],
    )?;
    found.sort();
    same(&found, &ids(321))
}

fn atomics_in_a_struct_of_mixed_types(cx: &Context) -> Checked {
    let declarations = "struct Cell { weight: f32, count: atomic<i32> } alias Data = array<Cell>;";
    let body = "atomicAdd(&data[t % 2].count, i32(data[t % 2].weight));";
    let [two, minus_three] = [2f32, -3.0].map(f32::to_bits);
    same(
        &run(cx, declarations, body, 1, &[two, 0, minus_three, 0])?,
        &[two, 64, minus_three, -96i32 as u32],
    )
}

fn threads_part_after_a_barrier_that_some_groups_skip(cx: &Context) -> Checked {
    let share = "shared_word += 7; } workgroupBarrier();";
    let declarations = format!(
        "alias Data = array<u32>; var<workgroup> shared_word: u32;
         fn share(t: u32) {{ if t == 9 {{ {share} }}
         fn part(t: u32, g: u32) {{ if t % 3 == 1 {{ data[64 * g + t] = shared_word; return; }} if t > 40 {{ data[64 * g + t] = t; }} }}
         fn early(t: u32, g: u32) {{ if g == 1 {{ return; }} share(t); part(t, g); }}
         fn valued(t: u32, g: u32) -> u32 {{ if g == 1 {{ return 0; }} share(t); if t % 3 == 1 {{ return shared_word; }} part(t, g); return data[64 * g + t]; }}"
    );
    let parting = "if t % 3 == 1 { data[64 * g + t] = shared_word; return; } if t > 40 { data[64 * g + t] = t; }";
    let value = |at: u32| {
        if at / 64 == 1 {
            0
        } else if at % 64 % 3 == 1 {
            7
        } else {
            at % 64 * u32::from(at % 64 > 40)
        }
    };
    for body in [
        format!("if g == 1 {{ return; }} share(t); {parting}"),
        format!("if g != 1 {{ share(t); {parting} }}"),
        "if g != 1 { share(t); part(t, g); }".into(),
        "switch g { case 1: {} default: { share(t); part(t, g); } }".into(),
        "for (var round = g % 2; round < 1; round++) { share(t); part(t, g); }".into(),
        "if g != 1 { share(t); } if g != 1 { part(t, g); }".into(),
        "early(t, g);".into(),
        "data[64 * g + t] = valued(t, g);".into(),
    ] {
        let found = run(cx, &declarations, &body, 3, &[0; 192])?;
        check!(found == (0..192).map(value).collect::<Vec<_>>(), "`{body}` gives {found:?}");
    }
    Ok(())
}
