//! What only some devices have: other number types, more atomics, and subgroups.

use hal_core::{Arg, Features, Grid};
use half::f16;

use super::{exactly, nearly};
use crate::cases::Need;
use crate::check::{Checked, equal, same};
use crate::context::Context;

const F16: Need = Need::Features(Features::F16);
const F64: Need = Need::Features(Features::F64);
const I64: Need = Need::Features(Features::I64);
const SUBGROUPS: Need = Need::Features(Features::SUBGROUPS);

cases! {
    f16_arithmetic_rounds_each_step if F16;
    f16_built_ins if F16;
    f16_conversions_and_bitcasts if F16;
    f16_in_buffers if F16;
    f16_in_uniforms_and_variables if F16;
    f64_keeps_its_precision if F64;
    f64_built_ins if F64;
    f64_in_buffers_and_values if F64;
    i64_arithmetic if I64;
    i64_bits if I64;
    i64_conversions if I64;
    i64_indices_are_checked_whole if I64;
    bitcasts_of_64_bits if I64, F64;
    f32_atomic_add_loses_nothing if Need::Features(Features::F32_ATOMIC_ADD);
    f32_atomics_work_in_workgroup_memory;
    i64_atomics_use_all_their_bits if Need::Features(Features::I64_ATOMICS);
    subgroups_tile_the_workgroup if SUBGROUPS;
    subgroups_tile_a_workgroup_of_any_shape if SUBGROUPS;
    subgroup_reductions if SUBGROUPS;
    subgroup_scans if SUBGROUPS;
    subgroup_votes if SUBGROUPS;
    subgroup_shuffles if SUBGROUPS;
    subgroup_quads if SUBGROUPS;
}

const HALF: &str = "enable f16; fn h(x: f32) -> f16 { return f16(f(x)); }";

fn f16_arithmetic_rounds_each_step(cx: &Context) -> Checked {
    nearly(
        cx,
        HALF,
        0.0,
        &[
            ("vec4(h(1.5) + 2h, h(1.5) * -3h, h(1) / 4h, h(7.5) % 2h)", &[3.5, -4.5, 0.25, 1.5]),
            ("h(2048) + h(0.25)", &[2048.0]),
            ("mat2x2(h(1), 2, 3, 4) * vec2(1h, 10)", &[31.0, 42.0]),
            ("h(1.0001) == 1h", &[1.0]),
        ],
    )
}

fn f16_built_ins(cx: &Context) -> Checked {
    nearly(
        cx,
        HALF,
        4e-3,
        &[
            (
                "vec4(sqrt(h(2)), exp(h(1)), sin(h(1)), pow(h(2), 3h))",
                &[2f64.sqrt(), 1f64.exp(), 1f64.sin(), 8.0],
            ),
            (
                "vec4(floor(h(-1.5)), round(h(2.5)), clamp(h(9), 0h, 2h), fma(h(2), 3h, 1h))",
                &[-2.0, 2.0, 2.0, 7.0],
            ),
            (
                "vec4(length(vec2(h(3), 4)), ldexp(h(1.5), i(3)), frexp(h(12)).fract, modf(h(2.25)).fract)",
                &[5.0, 12.0, 0.75, 0.25],
            ),
        ],
    )
}

fn f16_conversions_and_bitcasts(cx: &Context) -> Checked {
    exactly(
        cx,
        HALF,
        &[
            ("vec3(i32(h(-2.75)), i32(u32(h(-2))), i32(h(65504)))", &[-2, 0, 65_504]),
            ("u32(f16(u(1000)) + f16(i(-1)))", &[999]),
            ("bitcast<u32>(vec2(h(1.5), -2h))", &[0xc000_3e00]),
            ("vec2i(bitcast<vec2h>(u(0xc0004200)))", &[3, -2]),
        ],
    )
}

fn f16_in_buffers(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "enable f16;
         struct List { count: u32, scale: f16, items: array<f16> }
         @group(0) @binding(0) var<storage> triples: array<vec3h>;
         @group(0) @binding(1) var<storage, read_write> list: List;
         @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
             list.items[i] = triples[i / 3][i % 3] * list.scale;
             if i == 0 { list.count = arrayLength(&list.items); }
         }",
    )?;
    let halves =
        |values: &[f32]| values.iter().map(|&value| f16::from_f32(value)).collect::<Vec<_>>();
    let list = cx.device.upload(&halves(&[0.0, 0.0, 0.5, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0]))?;
    let triples = cx.device.upload(&halves(&[1.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0, 0.0]))?;
    cx.queue.launch(&kernel, Grid::groups(1), (&triples, &list.slice(..8)?))?;
    cx.expect(&list.slice(..2)?.cast()?, &[5u32])?;
    cx.expect(&list.slice(2..)?, &halves(&[0.5, 0.5, 1.0, 1.5, 2.0, 2.5, 9.0]))
}

fn f16_in_uniforms_and_variables(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "enable f16;
         @group(0) @binding(0) var<uniform> table: array<f16, 3>;
         @group(0) @binding(1) var<uniform> scale: f16;
         @group(0) @binding(2) var<storage, read_write> out: array<f32>;
         var<workgroup> tile: array<f16, 3>;
         @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) {
             tile[i] += table[i] * scale; workgroupBarrier(); out[i] = f32(tile[2 - i]);
         }",
    )?;
    let out = cx.device.zeros::<f32>(3)?;
    cx.queue.launch(
        &kernel,
        Grid::groups(1),
        ([1.0, 2.0, 3.0].map(f16::from_f32), f16::from_f32(-0.5), &out),
    )?;
    cx.expect(&out, &[-1.5, -1.0, -0.5])
}

const DOUBLE: &str = "fn d(x: f64) -> f64 { return x + f64(zero); }";

fn f64_keeps_its_precision(cx: &Context) -> Checked {
    nearly(
        cx,
        DOUBLE,
        1e-3,
        &[
            ("(d(1) + d(1e-12) - d(1)) * 1e12", &[1.0]),
            ("(d(1) / 3 - d(0.333333333333)) * 1e12", &[1.0 / 3.0]),
            ("d(1e300) / d(1e299)", &[10.0]),
            (
                "vec3(u32(d(4294967295.5)) == 0xffffffff, i32(d(-1e30)) < -2147483647, f64(u(0xffffffff)) == 4294967295)",
                &[1.0; 3],
            ),
        ],
    )
}

fn f64_built_ins(cx: &Context) -> Checked {
    nearly(
        cx,
        DOUBLE,
        1e-6,
        &[
            (
                "vec4(sqrt(d(2)), inverseSqrt(d(4)), abs(d(-3)), fma(d(2), 3, 1))",
                &[2f64.sqrt(), 0.5, 3.0, 7.0],
            ),
            (
                "vec4(floor(d(-1.5)), round(d(2.5)), fract(d(1.25)), d(7.5) % 2)",
                &[-2.0, 2.0, 0.25, 1.5],
            ),
            (
                "vec4(length(vec2(d(3), 4)), clamp(d(9), 0, 2), mix(d(1), 3, 0.25), sign(d(-2)))",
                &[5.0, 2.0, 1.5, -1.0],
            ),
        ],
    )
}

fn f64_in_buffers_and_values(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Terms { count: u32, weights: array<f64, 2> }
         @group(0) @binding(0) var<uniform> terms: Terms;
         @group(0) @binding(1) var<storage, read_write> rows: array<vec2<f64>>;
         var<immediate> addend: f64;
         @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) { rows[i] = rows[i] * terms.weights[i] + addend; }",
    )?;
    let rows = cx.device.upload(&[1.0, 2.0, 3.0, 1e100])?;
    let terms = [0.0, 0.5, 4.0f64];
    cx.queue.launch(
        &kernel,
        Grid::groups(1),
        (Arg::bytes(hal_core::bytemuck::bytes_of(&terms)), &rows, 1e-10f64),
    )?;
    cx.expect(&rows, &[0.5 + 1e-10, 1.0 + 1e-10, 12.0 + 1e-10, 4e100])
}

/// `halves` shows a 64-bit result as its high and low words.
const LONG: &str = "
    fn l(x: i64) -> i64 { return x ^ i64(zero); }
    fn ul(x: u64) -> u64 { return x ^ u64(zero); }
    fn halves(x: u64) -> vec2u { return vec2(u32(x >> 32), u32(x)); }";

fn i64_arithmetic(cx: &Context) -> Checked {
    exactly(
        cx,
        LONG,
        &[
            ("halves(ul(0xffffffff) * ul(0xffffffff) + 2)", &[0xffff_fffe, 3]),
            ("halves(u64(l(0x7fffffffffffffff) + 1))", &[0x8000_0000, 0]),
            ("halves(u64(l(-70000000000) / l(7)))", &[-3, -1_410_065_408]),
            ("vec4(l(-7) % l(3), l(5) / l(0), l(5) % l(0), i64(l(-1) < 1))", &[-1, 5, 0, 1]),
            ("halves(u64((l(-0x7fffffffffffffff) - 1) / l(-1)))", &[0x8000_0000, 0]),
            ("vec3(abs(l(-4)), min(l(-4), 1), i64(max(ul(1) << 63, 1) >> 62))", &[4, -4, 2]),
        ],
    )
}

fn i64_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        LONG,
        &[
            ("halves(ul(1) << u(104))", &[256, 0]),
            ("l(-0x100000000) >> u(33)", &[-1]),
            ("halves((~ul(0xff00000000) & ul(0xffffffffff)) ^ 0x100000001)", &[1, 0xffff_fffe]),
        ],
    )
}

fn i64_conversions(cx: &Context) -> Checked {
    exactly(
        cx,
        LONG,
        &[
            (
                "vec4(halves(u64(i64(i(-2)))), halves(u64(i64(u(0xfffffffe)))))",
                &[-1, -2, 0, 0xffff_fffe],
            ),
            ("halves(u64(i(-2)))", &[-1, -2]),
            (
                "vec4(halves(u64(f(1e30))), halves(u64(i64(f(-1e30)))))",
                &[0xffff_ff00, 0, 0x8000_0000, 0],
            ),
            ("vec2(i32(l(0x1fffffffe)), i32(f32(ul(1) << 40) / 1048576))", &[-2, 1 << 20]),
        ],
    )
}

fn i64_indices_are_checked_whole(cx: &Context) -> Checked {
    exactly(
        cx,
        LONG,
        &[(
            "vec3(array(5u, 6)[ul(1)], array(5u, 6)[ul(0x100000001)], array(5u, 6)[l(-0xffffffff)])",
            &[6, 0, 0],
        )],
    )
}

fn bitcasts_of_64_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        LONG,
        &[
            ("bitcast<vec2u>(ul(0x100000002))", &[2, 1]),
            ("halves(bitcast<u64>(vec2(u(2), 1)))", &[1, 2]),
            ("halves(bitcast<u64>(f64(f(1.5))))", &[0x3ff8_0000, 0]),
            ("i32(bitcast<f64>(vec2(u(0), 0xc0080000)))", &[-3]),
            ("bitcast<vec4u>(vec2(l(-1), 5))", &[-1, -1, 5, 0]),
        ],
    )
}

fn f32_atomics_work_in_workgroup_memory(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> out: array<f32>;
         struct Totals { count: atomic<u32>, sums: array<atomic<f32>, 3> }
         var<workgroup> totals: Totals;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {
             atomicAdd(&totals.sums[t % 2], f32(t) * 0.5); atomicAdd(&totals.sums[t + 3], 1.0);
             if t == 0 { atomicStore(&totals.sums[2], 7.0); out[3] = atomicExchange(&totals.sums[2], -1.5); }
             workgroupBarrier();
             if t < 3 { out[t] = atomicLoad(&totals.sums[t]); }
         }",
    )?;
    let out = cx.device.zeros::<f32>(4)?;
    cx.queue.launch(&kernel, Grid::groups(1), &out)?;
    cx.expect(&out, &[496.0, 512.0, -1.5, 7.0])
}

fn f32_atomic_add_loses_nothing(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> sums: array<atomic<f32>>;
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
             atomicAdd(&sums[id.x % 2], 0.5); atomicSub(&sums[2], 0.25); atomicAdd(&sums[9], 1.0);
             if id.x == 0 { atomicStore(&sums[3], atomicAdd(&sums[4], 1.0) + atomicLoad(&sums[3])); }
         }",
    )?;
    let sums = cx.device.upload(&[0.0f32, 1.0, 0.0, 5.0, 7.0])?;
    cx.queue.launch(&kernel, Grid::groups(8), &sums)?;
    cx.expect(&sums, &[128.0, 129.0, -128.0, 12.0, 8.0])
}

fn i64_atomics_use_all_their_bits(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Totals { sum: atomic<u64>, most: atomic<u64>, least: atomic<i64>, flags: atomic<u64> }
         @group(0) @binding(0) var<storage, read_write> totals: Totals;
         var<workgroup> flags: atomic<u64>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
             atomicAdd(&totals.sum, 0xffffffff); atomicMax(&totals.most, u64(i) << 58); atomicMin(&totals.least, -(i64(i) << 40));
             atomicOr(&flags, 1lu << i);
             workgroupBarrier();
             if i == 0 { atomicCompareExchangeWeak(&totals.flags, 0, atomicLoad(&flags)); }
         }",
    )?;
    let totals = cx.device.zeros::<u64>(4)?;
    cx.queue.launch(&kernel, Grid::groups(1), &totals)?;
    cx.expect(&totals, &[64 * 0xffff_ffff, 63 << 58, (-63i64 << 40) as u64, u64::MAX])
}

/// An expression, and its value given the subgroup's numbers by lane and the thread's own lane.
/// `None` stands for an unspecified value.
type Lanewise = (&'static str, fn(&[u32], usize) -> Option<u32>);

/// Gives each of 128 threads a number `x`, and checks each expression on each of them.
fn across_lanes(cx: &Context, table: &[Lanewise]) -> Checked {
    const THREADS: usize = 128;

    let stores: String = table
        .iter()
        .enumerate()
        .map(|(row, (expression, _))| {
            format!("out[{} + t] = u32({expression});", (row + 1) * THREADS)
        })
        .collect();
    let kernel = cx.kernel(&format!(
        "enable subgroups;
         @group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size({THREADS})
         fn main(@builtin(local_invocation_index) t: u32, @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_id) subgroup: u32,
                 @builtin(subgroup_size) size: u32, @builtin(num_subgroups) count: u32) {{
             let x = (t * 37 + 11) % 101;
             out[t] = (subgroup << 16) | lane;
             {stores}
         }}"
    ))?;
    let out = cx.zeros((table.len() + 1) * THREADS)?;
    cx.queue.launch(&kernel, Grid::groups(1), &out)?;
    let out = cx.queue.read(&out)?;
    let mut threads: Vec<_> = (0..THREADS).collect();
    threads.sort_by_key(|&thread| out[thread]);
    for subgroup in threads.chunk_by(|&a, &b| out[a] >> 16 == out[b] >> 16) {
        same(
            &subgroup.iter().map(|&thread| out[thread] & 0xffff).collect::<Vec<_>>(),
            &(0..subgroup.len() as u32).collect::<Vec<_>>(),
        )?;
        let numbers: Vec<_> =
            subgroup.iter().map(|&thread| (thread as u32 * 37 + 11) % 101).collect();
        let limits = cx.device.limits();
        check!(
            (limits.min_subgroup_size..=limits.max_subgroup_size).contains(&(numbers.len() as u32)),
            "a subgroup has {} threads",
            numbers.len()
        );
        for (row, (expression, expected)) in table.iter().enumerate() {
            for (lane, &thread) in subgroup.iter().enumerate() {
                let found = out[(row + 1) * THREADS + thread];
                equal(
                    (expression, lane, found),
                    (expression, lane, expected(&numbers, lane).unwrap_or(found)),
                )?;
            }
        }
    }
    Ok(())
}

fn subgroups_tile_the_workgroup(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[("size", |all, _| Some(all.len() as u32)), ("count * size", |_, _| Some(128))],
    )
}

/// Which threads share a subgroup is the device's choice, but the ids must agree with what the subgroups do.
fn subgroups_tile_a_workgroup_of_any_shape(cx: &Context) -> Checked {
    for [x, y, z] in [[16, 8, 1], [4, 4, 8], [1, 64, 1], [3, 5, 7]] {
        let kernel = cx.kernel(&format!(
            "enable subgroups;
             @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
             @compute @workgroup_size({x}, {y}, {z})
             fn main(@builtin(local_invocation_index) t: u32, @builtin(subgroup_id) subgroup: u32,
                     @builtin(subgroup_invocation_id) lane: u32, @builtin(num_subgroups) count: u32) {{
                 out[t] = vec4(subgroup, lane, count, subgroupAdd(t));
             }}"
        ))?;
        let out = cx.device.zeros::<[u32; 4]>(x * y * z)?;
        cx.queue.launch(&kernel, Grid::groups(1), &out)?;
        let mut threads: Vec<_> = cx.queue.read(&out)?.into_iter().zip(0u32..).collect();
        threads.sort_unstable();
        let subgroups: Vec<_> = threads.chunk_by(|a, b| a.0[0] == b.0[0]).collect();
        for (id, members) in (0..).zip(&subgroups) {
            let sum = members.iter().map(|&(_, thread)| thread).sum();
            for (lane, &(found, _)) in (0..).zip(*members) {
                equal(([x, y, z], found), ([x, y, z], [id, lane, subgroups.len() as u32, sum]))?;
            }
        }
    }
    Ok(())
}

fn subgroup_reductions(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[
            ("subgroupAdd(x)", |all, _| Some(all.iter().sum())),
            ("subgroupAdd(vec2(f32(x), 1)).x", |all, _| Some(all.iter().sum())),
            ("subgroupMul(x | 1)", |all, _| {
                Some(all.iter().fold(1, |product: u32, x| product.wrapping_mul(x | 1)))
            }),
            ("subgroupMin(i32(x) - 50) + 50", |all, _| all.iter().copied().min()),
            ("subgroupMax(f32(x))", |all, _| all.iter().copied().max()),
            ("subgroupAnd(x | 8)", |all, _| all.iter().map(|x| x | 8).reduce(|a, b| a & b)),
            ("subgroupOr(x)", |all, _| all.iter().copied().reduce(|a, b| a | b)),
            ("subgroupXor(x)", |all, _| all.iter().copied().reduce(|a, b| a ^ b)),
        ],
    )
}

fn subgroup_scans(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[
            ("subgroupInclusiveAdd(x)", |all, lane| Some(all[..=lane].iter().sum())),
            ("subgroupExclusiveAdd(x)", |all, lane| Some(all[..lane].iter().sum())),
            ("subgroupInclusiveMul(x | 1)", |all, lane| {
                Some(all[..=lane].iter().fold(1, |product: u32, x| product.wrapping_mul(x | 1)))
            }),
            ("subgroupExclusiveMul(x | 1)", |all, lane| {
                Some(all[..lane].iter().fold(1, |product: u32, x| product.wrapping_mul(x | 1)))
            }),
        ],
    )
}

fn subgroup_votes(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[
            ("subgroupAll(x > 5)", |all, _| Some(all.iter().all(|&x| x > 5).into())),
            ("subgroupAny(x > 95)", |all, _| Some(all.iter().any(|&x| x > 95).into())),
            ("subgroupBallot(x % 2 == 1).x", |all, _| {
                Some(all.iter().take(32).rev().fold(0, |bits, x| 2 * bits + x % 2))
            }),
            ("subgroupElect()", |_, lane| Some((lane == 0).into())),
        ],
    )
}

fn subgroup_shuffles(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[
            ("subgroupBroadcastFirst(x)", |all, _| Some(all[0])),
            ("subgroupBroadcast(f32(x), 2u)", |all, _| all.get(2).copied()),
            ("subgroupShuffle(x, size - 1 - lane)", |all, lane| Some(all[all.len() - 1 - lane])),
            ("subgroupShuffleXor(x, 1)", |all, lane| all.get(lane ^ 1).copied()),
            ("subgroupShuffleUp(x, 1)", |all, lane| lane.checked_sub(1).map(|lane| all[lane])),
            ("subgroupShuffleDown(x, 2)", |all, lane| all.get(lane + 2).copied()),
        ],
    )
}

fn subgroup_quads(cx: &Context) -> Checked {
    across_lanes(
        cx,
        &[
            ("quadBroadcast(x, 2u)", |all, lane| all.get(lane / 4 * 4 + 2).copied()),
            ("quadSwapX(x)", |all, lane| all.get(lane ^ 1).copied()),
            ("quadSwapY(x)", |all, lane| all.get(lane ^ 2).copied()),
            ("quadSwapDiagonal(x)", |all, lane| all.get(lane ^ 3).copied()),
        ],
    )
}
