//! The types that are only stored and converted, and the arithmetic on packed numbers.

use hal_core::Scalar::{Bf16, I8, I16, U8, U16};
use hal_core::{Features, Grid};

use super::numbers::{UNTOUCHED, expect, upload};
use super::{exactly, nearly};
use crate::cases::Need;
use crate::check::Checked;
use crate::context::Context;

const NARROW: Need = Need::Features(Features::NARROW_TYPES);
const ENABLE: &str = "enable narrow_types;";

cases! {
    integers_wrap_and_floats_saturate if NARROW;
    bf16_rounds_to_the_nearest_even if NARROW;
    each_thread_writes_only_its_own_element if NARROW;
    narrow_members_and_vectors_have_their_layout if NARROW;
    packed_bytes_have_a_dot_product;
}

fn integers_wrap_and_floats_saturate(cx: &Context) -> Checked {
    exactly(
        cx,
        ENABLE,
        &[
            ("vec4i(vec4<i8>(vec4(i(127), i(128), i(-129), i(511))))", &[127, -128, 127, -1]),
            ("vec2u(vec2<u8>(vec2(i(-1), i(256))))", &[255, 0]),
            ("vec2i(vec2<i16>(vec2(u(32768), u(65537))))", &[-32768, 1]),
            ("vec3i(vec3<i8>(vec3(f(300), f(-300), f(-5.9))))", &[127, -128, -5]),
            ("vec2u(vec2<u16>(vec2(f(1e9), f(-1))))", &[65535, 0]),
            (
                "vec3(i32(u8(i8(i(-2)))), i32(i16(i8(i(-2)))), i32(u16(i8(i(-2)))))",
                &[254, -2, 65534],
            ),
            ("bitcast<u32>(vec4<u8>(vec4(u(1), u(2), u(3), u(255))))", &[0xff03_0201]),
            ("vec2i(bitcast<vec2<i16>>(u(0x8000ffff)))", &[-1, -32768]),
            ("i32(array<i8, 3>(-128, 5, 127)[u(0)])", &[-128]),
            ("vec2(bool(u8(u(256))), bool(u8(true)))", &[0, 1]),
        ],
    )
}

fn bf16_rounds_to_the_nearest_even(cx: &Context) -> Checked {
    nearly(
        cx,
        ENABLE,
        0.0,
        &[
            (
                "vec4f(vec4<bf16>(vec4(f(257), f(259), f(-257.5), f(0.5))))",
                &[256.0, 260.0, -258.0, 0.5],
            ),
            ("vec2(f32(bf16(i(-3))), f32(bf16(259)))", &[-3.0, 260.0]),
        ],
    )?;
    exactly(
        cx,
        ENABLE,
        &[
            ("u32(bitcast<u16>(bf16(bitcast<f32>(u(0x7f7fffff)))))", &[0x7f80]),
            ("(u32(bitcast<u16>(bf16(bitcast<f32>(u(0x7f800001))))) & 0x7fff) > 0x7f80", &[1]),
            ("i32(bitcast<bf16>(u16(u(0xc040))))", &[-3]),
        ],
    )
}

fn each_thread_writes_only_its_own_element(cx: &Context) -> Checked {
    for scalar in [I8, U8, I16, U16, Bf16] {
        let kernel = cx.kernel(&format!(
            "{ENABLE}
            @group(0) @binding(0) var<storage> a: array<{scalar}>;
            @group(0) @binding(1) var<storage, read_write> c: array<{scalar}>;
            var<workgroup> staged: array<{scalar}, 32>;
            @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) thread: u32) {{
                staged[thread] = a[thread];
                workgroupBarrier();
                if thread % 3 != 0 {{ c[thread] = {scalar}(f32(staged[thread ^ 1]) + f32(arrayLength(&a))); }}
            }}"
        ))?;
        let a: Vec<_> = (0..21).map(|index| f64::from(3 * index)).collect();
        let output = upload(cx, scalar, &[UNTOUCHED; 27])?;
        cx.queue.launch(&kernel, Grid::groups(1), (&upload(cx, scalar, &a)?, &output))?;
        let element = |index: usize| {
            if index.is_multiple_of(3) {
                UNTOUCHED
            } else {
                a.get(index ^ 1).unwrap_or(&0.0) + 21.0
            }
        };
        expect(cx, &scalar.to_string(), scalar, &output, &Vec::from_iter((0..27).map(element)))?;
    }
    Ok(())
}

fn narrow_members_and_vectors_have_their_layout(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "enable narrow_types;
        struct Block { scale: bf16, bias: i8, sign: u8, codes: array<vec4<i8>, 2>, count: vec2<u16> }
        @group(0) @binding(0) var<storage> stored: Block;
        @group(0) @binding(1) var<uniform> fixed: Block;
        @group(0) @binding(2) var<storage, read_write> sums: array<i32>;
        var<immediate> given: vec4<i8>;
        fn total(block: Block, codes: vec4<i8>) -> i32 {
            return i32(block.scale) * dot(vec4i(codes), vec4i(given)) + i32(block.bias) + i32(block.sign) + i32(block.count.y);
        }
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) thread: u32) {
            sums[thread] = total(stored, stored.codes[thread]);
            sums[2 + thread] = total(fixed, fixed.codes[thread]);
        }",
    )?;
    let block =
        cx.device.upload(&[0xc8fe_4000u32, 0x0403_02ff, 0x8000_0001, 0xea60_0001])?.as_bytes();
    let sums = cx.device.zeros::<i32>(4)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&block, &block, &sums, [1i8, -1, 2, 3]))?;
    let rest = -2 + 200 + 60_000;
    cx.expect(&sums, &[2 * 15 + rest, 2 * -383 + rest].repeat(2))
}

fn packed_bytes_have_a_dot_product(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("i(7) + dot4I8Packed(u(0x80ff027f), u(0x8003fe7f))", &[7 + 16_384 - 3 - 4 + 16_129]),
            (
                "dot4U8Packed(u(0x80ff027f), u(0x8003fe7f)) + u(7)",
                &[7 + 16_384 + 765 + 508 + 16_129],
            ),
            ("dot4I8Packed(0x80ff027f, 0x8003fe7f)", &[16_384 - 3 - 4 + 16_129]),
        ],
    )
}
