//! Integers and truth values, above all where C leaves things undefined.

use super::{exactly, puts};
use crate::check::Checked;
use crate::context::Context;

const MIN: i64 = i32::MIN as i64;
const MAX: i64 = i32::MAX as i64;

cases! {
    division_by_constants_is_exact;
    signed_arithmetic_wraps;
    unsigned_arithmetic_wraps;
    overflow_is_not_assumed_away;
    division_by_zero_gives_the_dividend;
    division_that_overflows_gives_the_dividend;
    division_truncates;
    shift_counts_wrap;
    right_shifts_keep_the_sign;
    bitwise_operators;
    comparisons_know_their_sign;
    vector_comparisons_give_one_or_zero;
    select_all_and_any;
    abs_min_max_clamp_and_sign;
    counting_bits;
    finding_bits;
    reversing_bits;
    extracting_bits;
    inserting_bits;
    dot_products;
    packing_bytes;
    unpacking_bytes;
    conversions_keep_the_bits;
    compound_assignment;
}

fn signed_arithmetic_wraps(cx: &Context) -> Checked {
    exactly(
        cx,
        "const LEAST = i32(-2147483648);",
        &[
            ("i(2147483647) + i(1)", &[MIN]),
            ("i(LEAST) - 1", &[MAX]),
            ("i(65537) * i(-65537)", &[-131_073]),
            ("-i(LEAST)", &[MIN]),
            ("vec2(i(2147483647), 3) * 2", &[-2, 6]),
        ],
    )
}

fn unsigned_arithmetic_wraps(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("u(0xffffffff) + 2", &[1]),
            ("u(0) - u(1)", &[0xffff_ffff]),
            ("u(0x10001) * u(0x10001)", &[0x20001]),
            ("5u - vec2(u(6), 1)", &[-1, 4]),
        ],
    )
}

fn overflow_is_not_assumed_away(cx: &Context) -> Checked {
    let body = "
        let most = i(2147483647);
        put(u32(most + 1 > most));
        put(u32(most * 2 / 2));
        put(u32(abs(most + 1) < 0));
        var steps = 0u;
        for (var k = most - 2; k > 0; k++) { steps++; }
        put(steps);";
    puts(cx, "", body, &[0, u32::MAX, 1, 3])
}

fn division_by_zero_gives_the_dividend(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("u(7) / u(0)", &[7]),
            ("i(-7) / i(0)", &[-7]),
            ("u(7) % u(0)", &[0]),
            ("i(-7) % i(0)", &[0]),
            ("vec3(8u, 9, 10) / vec3(u(2), u(0), 5)", &[4, 9, 2]),
        ],
    )
}

fn division_that_overflows_gives_the_dividend(cx: &Context) -> Checked {
    exactly(
        cx,
        "const LEAST = i32(-2147483648);",
        &[
            ("i(LEAST) / i(-1)", &[MIN]),
            ("i(LEAST) % i(-1)", &[0]),
            ("i(LEAST) / -1", &[MIN]),
            ("LEAST / i(-1)", &[MIN]),
            ("i(LEAST + 1) / i(-1)", &[MAX]),
        ],
    )
}

fn division_truncates(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec4(i(7), -7, 7, -7) / vec4(2, i(2), i(-2), i(-2))", &[3, -3, -3, 3]),
            ("vec4(i(7), -7, 7, -7) % vec4(3, i(3), i(-3), i(-3))", &[1, -1, 1, -1]),
            ("u(0xfffffffe) / 3", &[0x5555_5554]),
            ("u(0xffffffff) % u(10)", &[5]),
        ],
    )
}

fn shift_counts_wrap(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec4(1u) << vec4(u(31), u(32), u(33), u(0xffffffff))", &[1 << 31, 1, 2, 1 << 31]),
            ("vec2(256u) >> vec2(u(32), u(36))", &[256, 16]),
            ("i(-1) << u(63)", &[MIN]),
            ("i(3) << 30", &[-(1 << 30)]),
        ],
    )
}

fn right_shifts_keep_the_sign(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("i(-16) >> u(2)", &[-4]),
            ("i(-1) >> 31", &[-1]),
            ("u(0xfffffff0) >> u(2)", &[0x3fff_fffc]),
            ("i(-64) >> u(35)", &[-8]),
        ],
    )
}

fn bitwise_operators(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec4(u(12) & 10, u(12) | 10, u(12) ^ 10, ~u(12))", &[8, 14, 6, -13]),
            ("vec3(i(-4) & 6, i(-4) | 1, i(-4) ^ -1)", &[4, -3, 3]),
            (
                "vec3((u(1) == 1) & (u(1) == 2), (u(1) == 1) | (u(1) == 2), !(u(1) == 2))",
                &[0, 1, 1],
            ),
            ("(u(1) == 1) != (u(2) == 2)", &[0]),
        ],
    )
}

fn comparisons_know_their_sign(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec4((i(-1) < 1), (i(-1) <= -1), (i(-1) > 1), (i(-1) >= 0))", &[1, 1, 0, 0]),
            (
                "vec4((u(0xffffffff) < 1), (u(5) <= 5), (u(0x80000000) > 1), (u(0) >= 1))",
                &[0, 1, 1, 0],
            ),
        ],
    )
}

fn vector_comparisons_give_one_or_zero(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec3i(vec3(i(1), 2, 3) < vec3(2))", &[1, 0, 0]),
            ("vec2u(vec2(f(1), 2) == vec2(2.0)) + 1", &[1, 2]),
            ("!(vec2(u(1), 2) != vec2(2u))", &[0, 1]),
            ("vec2i(vec2f(vec2(u(1), 0) > vec2(0u)) * 3)", &[3, 0]),
        ],
    )
}

fn select_all_and_any(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("select(vec3(1u, 2, 3), vec3(4u, 5, 6), vec3(u(1), 0, 1) == vec3(1u))", &[4, 2, 6]),
            ("select(vec2(1, 2), vec2(3, 4), u(1) == 1)", &[3, 4]),
            (
                "vec4(all(vec2(u(1), 1) == vec2(1u)), all(vec2(u(1), 0) == vec2(1u)), any(vec2(u(0), 1) == vec2(1u)), any(u(0) == 1))",
                &[1, 0, 1, 0],
            ),
        ],
    )
}

fn abs_min_max_clamp_and_sign(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("abs(vec3(i(-5), 5, i(-2147483647) - 1))", &[5, 5, MIN]),
            ("abs(u(0xfffffffb))", &[-5]),
            ("vec2(min(i(-1), 1), max(i(-1), 1))", &[-1, 1]),
            ("vec2(min(u(0xffffffff), 1), max(u(0xffffffff), 1))", &[1, -1]),
            ("clamp(vec3(i(-9), 2, 9), vec3(-3), vec3(4))", &[-3, 2, 4]),
            ("clamp(i(5), i(9), i(1))", &[1]),
            ("sign(vec3(i(-9), i(0), 9))", &[-1, 0, 1]),
        ],
    )
}

fn counting_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("countOneBits(vec3(u(0), u(0xf0f1), u(0xffffffff)))", &[0, 9, 32]),
            ("countLeadingZeros(vec3(u(0), u(1), u(0x80000000)))", &[32, 31, 0]),
            ("countTrailingZeros(vec3(u(0), u(24), u(0x80000000)))", &[32, 3, 31]),
            (
                "vec3(countOneBits(i(-1)), countLeadingZeros(i(-1)), countTrailingZeros(i(-8)))",
                &[32, 0, 3],
            ),
        ],
    )
}

fn finding_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("firstLeadingBit(vec3(u(0), u(5), u(0xffffffff)))", &[-1, 2, 31]),
            ("firstLeadingBit(vec4(i(0), i(-1), i(5), i(-5)))", &[-1, -1, 2, 2]),
            ("firstTrailingBit(vec2(u(0), u(40)))", &[-1, 3]),
            ("firstTrailingBit(vec2(i(0), i(-4)))", &[-1, 2]),
        ],
    )
}

fn reversing_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("reverseBits(vec2(u(1), u(0x12345678)))", &[1 << 31, 0x1e6a_2c48]),
            ("reverseBits(i(-2))", &[MAX]),
        ],
    )
}

fn extracting_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("extractBits(vec2(u(0xabcd), 0xff0), u(4), u(8))", &[0xbc, 0xff]),
            ("extractBits(vec2(i(0xabcd), 0x7f0), u(4), u(8))", &[-0x44, 0x7f]),
            ("extractBits(u(0xabcd1234), u(0), u(32))", &[0xabcd_1234]),
            (
                "vec3(extractBits(i(-1), u(3), u(0)), extractBits(i(-1), u(32), u(4)), extractBits(i(-1), u(99), u(99)))",
                &[0, 0, 0],
            ),
            ("extractBits(u(0xabcd1234), u(28), u(0xffffffff))", &[0xa]),
        ],
    )
}

fn inserting_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("insertBits(vec2(u(0xffff), 0), vec2(0xf12u), u(4), u(8))", &[0xf12f, 0x120]),
            ("insertBits(i(-1), 0, u(1), u(30))", &[MIN + 1]),
            (
                "vec3(insertBits(u(5), 9, u(0), u(32)), insertBits(u(5), 9, u(1), u(0)), insertBits(u(5), 9, u(32), u(1)))",
                &[9, 5, 5],
            ),
            ("insertBits(u(1), 0xff, u(28), u(99))", &[0xf000_0001]),
        ],
    )
}

fn dot_products(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("dot(vec3(i(1), -2, 3), vec3(4, 5, 6))", &[12]),
            ("dot(vec2(u(0x80000000), 3), vec2(2u, 5))", &[15]),
            ("dot4U8Packed(u(0xff020304), 0x02010101)", &[519]),
            ("dot4I8Packed(u(0xff020380), 0x02010101)", &[-125]),
        ],
    )
}

fn packing_bytes(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("pack4xU8(vec4(u(1), 2, 0x1ff, 4))", &[0x04ff_0201]),
            ("pack4xI8(vec4(i(-1), 2, 0x180, -128))", &[0x8080_02ff]),
            ("pack4xU8Clamp(vec4(u(1), 256, 0xffffffff, 4))", &[0x04ff_ff01]),
            ("pack4xI8Clamp(vec4(i(-200), 200, -1, 4))", &[0x04ff_7f80]),
        ],
    )
}

fn unpacking_bytes(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("unpack4xU8(u(0x80ff0201))", &[1, 2, 255, 128]),
            ("unpack4xI8(u(0x80ff7f01))", &[1, 127, -1, -128]),
        ],
    )
}

fn conversions_keep_the_bits(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("i32(u(0xffffffff)) < 0", &[1]),
            ("u32(i(-2)) / 2", &[MAX]),
            ("vec3<bool>(vec3(i(0), i(-1), i(256)))", &[0, 1, 1]),
            ("bitcast<vec2i>(vec2(u(0x80000000), 1)) >> vec2(1u)", &[MIN / 2, 0]),
        ],
    )
}

fn compound_assignment(cx: &Context) -> Checked {
    let body = "
        var x = u(7);
        x += 5; x *= 3; x -= 1; x /= u(2); x %= 10; put(x);
        x <<= 4; x |= 3; x ^= 1; x &= 0x7e; x >>= 1; x++; put(x);
        var v = vec2(u(0), 4);
        v += 1; v.x--; v.x--; v /= vec2(u(0), 2); put(v.x); put(v.y);";
    puts(cx, "", body, &[7, 58, u32::MAX, 2])
}

fn division_by_constants_is_exact(cx: &Context) -> Checked {
    let divisors = [1, 3, 7, 16, 641, 1000, 0x8000_0000, 0x8000_0001, u32::MAX];
    let dividends = [0, 6, 999, 0x8000_0000, u32::MAX - 4, u32::MAX];
    let pairs =
        || dividends.into_iter().flat_map(|dividend| divisors.map(|divisor| (dividend, divisor)));
    let body: String =
        pairs().map(|(a, b)| format!("put(u({a}) / {b}u); put(u({a}) % {b}u);")).collect();
    super::puts(cx, "", &body, &pairs().flat_map(|(a, b)| [a / b, a % b]).collect::<Vec<_>>())
}
