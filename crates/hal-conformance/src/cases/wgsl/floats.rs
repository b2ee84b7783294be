//! Floats, within WGSL's accuracy.

use std::f64::consts::PI;
use std::ops::Range;

use hal_core::Grid;

use super::{exactly, nearly, puts};
use crate::check::{Checked, Failure, same};
use crate::context::Context;

cases! {
    arithmetic;
    literals_are_exact;
    remainders_keep_the_dividends_sign;
    conversions_to_integers_saturate;
    conversions_from_integers_round;
    rounding;
    min_max_clamp_and_sign;
    interpolation;
    roots;
    exponentials;
    logarithms;
    powers;
    trigonometry;
    inverse_trigonometry;
    hyperbolic_functions;
    angles;
    splitting_and_scaling;
    lengths_and_directions;
    reflection_and_refraction;
    matrix_arithmetic;
    matrix_products;
    transpose_and_determinant;
    packing_normalized;
    unpacking_normalized;
    halves_without_the_feature;
    sums_are_not_reassociated;
    a_loop_adds_in_its_order;
    a_named_product_is_rounded;
    fast_math_is_still_near;
}

/// A function of `x`, where to try it, its true value, and the error allowed as in `nearly`.
type Sweep = (&'static str, Range<f64>, fn(f64) -> f64, f64);

/// Tries each function at a few hundred points of its range.
#[track_caller]
fn sweep(cx: &Context, functions: &[Sweep]) -> Checked {
    const POINTS: usize = 256;

    let apply = |(index, (expression, ..)): (usize, &Sweep)| {
        format!(
            "{{ let at = {index} * {POINTS} + id.x; let x = data[at]; data[at] = {expression}; }}"
        )
    };
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ {} }}",
        functions.iter().enumerate().map(apply).collect::<String>()
    ))?;
    let points = |(_, range, ..): &Sweep| {
        let start = range.start;
        let step = (range.end - range.start) / (POINTS - 1) as f64;
        (0..POINTS).map(move |index| (start + step * index as f64) as f32)
    };
    let inputs: Vec<_> = functions.iter().flat_map(points).collect();
    let data = cx.device.upload(&inputs)?;
    cx.queue.launch(&kernel, Grid::threads(POINTS), &data)?;
    for (index, (found, x)) in cx.queue.read(&data)?.into_iter().zip(inputs).enumerate() {
        let (expression, _, exact, tolerance) = &functions[index / POINTS];
        let expected = exact(x.into());
        let is_near = (f64::from(found) - expected).abs() <= tolerance * expected.abs().max(1.0);
        if !is_near {
            return Err(Failure::here(format!("`{expression}` at {x} is {found}, not {expected}")));
        }
    }
    Ok(())
}

fn arithmetic(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        4e-7,
        &[
            ("vec4(f(1.5) + 2, f(1.5) - 2, f(1.5) * -3, f(1) / 3)", &[3.5, -0.5, -4.5, 1.0 / 3.0]),
            ("-vec2(f(2), -3) * 2 - -f(1)", &[-3.0, 7.0]),
            ("6 / vec2(f(2), 3)", &[3.0, 2.0]),
            ("fma(vec2(f(2), 3), vec2(4.0), vec2(0.5))", &[8.5, 12.5]),
        ],
    )
}

fn literals_are_exact(cx: &Context) -> Checked {
    let bits = |value: f32| i64::from(value.to_bits());
    exactly(
        cx,
        "",
        &[
            (
                "bitcast<vec4u>(vec4(f(0.1), f(3.40282347e38), f(1.17549435e-38), f(16777216)))",
                &[0.1, f32::MAX, f32::MIN_POSITIVE, 16_777_216.0].map(bits),
            ),
            (
                "bitcast<vec2u>(vec2(f(0x1.fffffep-1), f(-1e-7)))",
                &[1.0 - f32::EPSILON / 2.0, -1e-7].map(bits),
            ),
        ],
    )
}

fn remainders_keep_the_dividends_sign(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        1e-6,
        &[("vec4(f(7.5), -7.5, 7.5, -7.5) % vec4(2, f(2), f(-2), f(-2))", &[1.5, -1.5, 1.5, -1.5])],
    )
}

/// The limits are the greatest values that both types can hold.
fn conversions_to_integers_saturate(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            (
                "vec4i(vec4(f(2.9), f(-2.9), f(1e20), f(-1e20)))",
                &[2, -2, 2_147_483_520, -2_147_483_648],
            ),
            (
                "vec4u(vec4(f(2.9), f(-2.9), f(1e20), f(3e9)))",
                &[2, 0, 4_294_967_040, 3_000_000_000],
            ),
            ("vec2(i32(f(2147483648)), i32(u32(f(4294967296))))", &[2_147_483_520, 4_294_967_040]),
            ("vec3<bool>(vec3(f(0), f(-0.0), f(0.25)))", &[0, 0, 1]),
        ],
    )
}

fn conversions_from_integers_round(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        1.2e-7,
        &[(
            "vec4(f32(u(0xffffffff)), f32(i(-16777217)), f32(u(7)), f32(u(1) == 1))",
            &[4_294_967_295.0, -16_777_217.0, 7.0, 1.0],
        )],
    )
}

fn rounding(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        0.0,
        &[
            ("round(vec4(f(0.5), f(1.5), f(2.5), f(-2.5)))", &[0.0, 2.0, 2.0, -2.0]),
            (
                "vec4(floor(f(-1.25)), ceil(f(-1.25)), trunc(f(-1.75)), ceil(f(1.25)))",
                &[-2.0, -1.0, -1.0, 2.0],
            ),
            ("fract(vec2(f(1.25), f(-1.25)))", &[0.25, 0.75]),
        ],
    )
}

fn min_max_clamp_and_sign(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        0.0,
        &[
            ("vec3(min(f(-1), 2), max(f(-1), 2), abs(f(-3)))", &[-1.0, 2.0, 3.0]),
            ("clamp(vec3(f(-9), 0.5, 9), vec3(-2.0), vec3(4.0))", &[-2.0, 0.5, 4.0]),
            ("saturate(vec3(f(-9), 0.5, 9))", &[0.0, 0.5, 1.0]),
            ("sign(vec3(f(-0.25), f(0), 9))", &[-1.0, 0.0, 1.0]),
        ],
    )
}

fn interpolation(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        1e-6,
        &[
            ("mix(vec2(f(1), 10), vec2(3.0, 20), f(0.25))", &[1.5, 12.5]),
            ("mix(vec2(f(1), 10), vec2(3.0, 20), vec2(2.0, -1))", &[5.0, 0.0]),
            ("step(vec3(f(2)), vec3(1.0, 2, 3))", &[0.0, 1.0, 1.0]),
            ("smoothstep(vec3(f(1)), vec3(5.0), vec3(0.0, 2, 9))", &[0.0, 0.156_25, 1.0]),
            ("smoothstep(f(5), f(1), 2)", &[0.843_75]),
        ],
    )
}

fn roots(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("sqrt(x)", 0.0..1e6, f64::sqrt, 6e-7),
            ("inverseSqrt(x)", 1e-3..4.0, |x| x.sqrt().recip(), 3e-7),
        ],
    )
}

fn exponentials(cx: &Context) -> Checked {
    sweep(cx, &[("exp(x)", -20.0..20.0, f64::exp, 6e-6), ("exp2(x)", -20.0..20.0, f64::exp2, 6e-6)])
}

fn logarithms(cx: &Context) -> Checked {
    sweep(cx, &[("log(x)", 1e-3..1e3, f64::ln, 6e-7), ("log2(x)", 0.5..2.0, f64::log2, 5e-7)])
}

fn powers(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("pow(x, 2.5)", 0.1..30.0, |x| x.powf(2.5), 1e-5),
            ("pow(3.0, x)", -8.0..8.0, |x| 3f64.powf(x), 1e-5),
        ],
    )
}

fn trigonometry(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("sin(x)", -PI..PI, f64::sin, 4.9e-4),
            ("cos(x)", -PI..PI, f64::cos, 4.9e-4),
            ("tan(x)", -1.2..1.2, f64::tan, 2e-3),
        ],
    )
}

fn inverse_trigonometry(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("asin(x)", -1.0..1.0, f64::asin, 4.9e-4),
            ("acos(x)", -1.0..1.0, f64::acos, 4.9e-4),
            ("atan(x)", -20.0..20.0, f64::atan, 4.9e-4),
            ("atan2(x, -2.0)", -9.0..9.0, |x| x.atan2(-2.0), 4.9e-4),
        ],
    )
}

fn hyperbolic_functions(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("sinh(x)", -6.0..6.0, f64::sinh, 1e-5),
            ("cosh(x)", -6.0..6.0, f64::cosh, 1e-5),
            ("tanh(x)", -12.0..12.0, f64::tanh, 1e-5),
            ("asinh(x)", -4.0..9.0, f64::asinh, 1e-4),
            ("acosh(x)", 1.01..9.0, f64::acosh, 1e-4),
            ("atanh(x)", -0.95..0.95, f64::atanh, 1e-5),
        ],
    )
}

fn angles(cx: &Context) -> Checked {
    sweep(
        cx,
        &[
            ("degrees(x)", -7.0..7.0, f64::to_degrees, 3e-7),
            ("radians(x)", -720.0..720.0, f64::to_radians, 3e-7),
        ],
    )
}

fn splitting_and_scaling(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        0.0,
        &[
            ("vec2(modf(f(-2.75)).fract, modf(f(-2.75)).whole)", &[-0.75, -2.0]),
            (
                "vec4(modf(vec2(f(1.5), 7.25)).fract, modf(vec2(f(1.5), 7.25)).whole)",
                &[0.5, 0.25, 1.0, 7.0],
            ),
            ("frexp(vec3(f(-12), 0.25, f(0))).fract", &[-0.75, 0.5, 0.0]),
            ("frexp(vec3(f(-12), 0.25, f(0))).exp", &[4.0, -1.0, 0.0]),
            ("ldexp(vec3(f(1.5)), vec3(i(4), i(-2), i(-2147483647)))", &[24.0, 0.375, 0.0]),
        ],
    )
}

fn lengths_and_directions(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        1e-6,
        &[
            (
                "vec4(length(vec3(f(2), 3, 6)), length(f(-4)), distance(vec2(f(1), 1), vec2(4, 5)), dot(vec4(f(1), 2, 3, 4), vec4(-1.0)))",
                &[7.0, 4.0, 5.0, -10.0],
            ),
            ("normalize(vec2(f(3), -4))", &[0.6, -0.8]),
            ("cross(vec3(f(1), 2, 3), vec3(4, 5, 7))", &[-1.0, 5.0, -3.0]),
        ],
    )
}

fn reflection_and_refraction(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        1e-6,
        &[
            ("reflect(vec2(f(1), -2), vec2(0, 1))", &[1.0, 2.0]),
            ("refract(vec2(f(0.6), -0.8), vec2(0, 1), 0.5)", &[0.3, -(0.91f64.sqrt())]),
            ("refract(vec2(f(0.8), -0.6), vec2(0, 1), 2)", &[0.0, 0.0]),
            (
                "vec4(faceForward(vec2(f(1), 2), vec2(1, 0), vec2(-1, 0)), faceForward(vec2(f(1), 2), vec2(1, 0), vec2(1, 0)))",
                &[1.0, 2.0, -1.0, -2.0],
            ),
        ],
    )
}

/// Two columns of three rows, and three of two.
const MATRICES: &str = "
    fn tall() -> mat2x3f { return mat2x3(f(1), 2, 3, 4, 5, 6); }
    fn wide() -> mat3x2f { return mat3x2(vec2(f(1), 0), vec2(2, 1), vec2(-1, 3)); }";

fn matrix_arithmetic(cx: &Context) -> Checked {
    nearly(
        cx,
        MATRICES,
        0.0,
        &[
            ("(tall() + tall() * 2)[1]", &[12.0, 15.0, 18.0]),
            ("(0.5 * tall() - tall())[0]", &[-0.5, -1.0, -1.5]),
        ],
    )
}

fn matrix_products(cx: &Context) -> Checked {
    nearly(
        cx,
        MATRICES,
        0.0,
        &[
            ("tall() * vec2(1, 10)", &[41.0, 52.0, 63.0]),
            ("vec3(1, 10, 100) * tall()", &[321.0, 654.0]),
            ("(tall() * wide())[2]", &[11.0, 13.0, 15.0]),
            ("vec4((wide() * tall())[0], (wide() * tall())[1])", &[2.0, 11.0, 8.0, 23.0]),
        ],
    )
}

fn transpose_and_determinant(cx: &Context) -> Checked {
    nearly(
        cx,
        MATRICES,
        1e-6,
        &[
            ("transpose(tall())[2]", &[3.0, 6.0]),
            ("determinant(mat2x2(f(1), 2, 3, 5))", &[-1.0]),
            ("determinant(mat3x3(f(2), 0, 1, 1, 3, 2, 1, 1, 4))", &[18.0]),
            ("determinant(mat4x4(f(1), 0, 2, -1, 3, 0, 0, 5, 2, 1, 4, -3, 1, 0, 5, 0))", &[30.0]),
        ],
    )
}

fn packing_normalized(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("pack4x8unorm(vec4(f(-1), 0.2, 0.501, 7))", &[0xff80_3300]),
            ("pack4x8snorm(vec4(f(-7), -0.2, 0.25, 7))", &[0x7f20_e781]),
            ("pack2x16unorm(vec2(f(0.25), 2))", &[0xffff_4000]),
            ("pack2x16snorm(vec2(f(-2), 0.25))", &[0x2000_8001]),
        ],
    )
}

fn unpacking_normalized(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        4e-7,
        &[
            ("unpack4x8unorm(u(0xff803300))", &[0.0, 0.2, 128.0 / 255.0, 1.0]),
            ("unpack4x8snorm(u(0x7f20e780))", &[-1.0, -25.0 / 127.0, 32.0 / 127.0, 1.0]),
            ("unpack2x16unorm(u(0xffff4000))", &[16_384.0 / 65_535.0, 1.0]),
            ("unpack2x16snorm(u(0x20008000))", &[-1.0, 8192.0 / 32_767.0]),
        ],
    )
}

fn halves_without_the_feature(cx: &Context) -> Checked {
    nearly(
        cx,
        "",
        0.0,
        &[
            ("pack2x16float(vec2(f(1.5), -2)) == 0xc0003e00", &[1.0]),
            ("unpack2x16float(u(0x7bff3555))", &[0.333_251_953_125, 65_504.0]),
            ("quantizeToF16(vec2(f(1.0001), f(-1024.25)))", &[1.0, -1024.0]),
        ],
    )
}

fn sums_are_not_reassociated(cx: &Context) -> Checked {
    let body = "
        var sum = f(16777216);
        var lost = 0.0;
        for (var k = 0u; k < u(1000); k++) {
            let term = f(1) - lost;
            let next = sum + term;
            lost = (next - sum) - term;
            sum = next;
        }
        put(u32(sum));
        let large = f(1e8);
        put(u32((f(3) + large) - large));
        put(u32((f(3) + 12582912.5) - 12582912.0));
        put(u32(large + 3.0 + 3.0 > large));
        put(u32(f(1e-30) * 1e30 * 1e9 > 9e8 && f(1e-30) * 1e30 * 1e9 < 2e9));";
    puts(cx, "", body, &[16_778_216, 0, 3, 0, 1])
}

/// Dekker's product recovers the rounding error only if each of its own products is rounded.
fn a_named_product_is_rounded(cx: &Context) -> Checked {
    let declarations = "
        fn split(x: f32) -> vec2f {
            let scaled = 4097.0 * x;
            let high = (x - scaled) + scaled;
            return vec2f(high, x - high);
        }
        fn times(a: f32, b: f32) -> f32 { return a * b; }";
    let body = "
        let p = split(f(10001));
        let q = split(f(7003));
        let product = f(10001) * f(7003);
        put(u32(((p.x * q.x - product) + p.x * q.y + p.y * q.x) + p.y * q.y));
        put(u32(p.y));
        put(u32(times(f(10003), f(7001)) - f(70030000)));";
    puts(cx, declarations, body, &[3, 1, 1000])
}

fn fast_math_is_still_near(cx: &Context) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> x: f32; @compute @workgroup_size(1) fn main() { x = exp(x) / sqrt(x + 3); }";
    let kernel = hal_wgsl::compile(&cx.device, source)?
        .kernel_with("main", &hal_core::KernelOptions::new().fast_math())?;
    let x = cx.device.upload(&[1.0f32])?;
    cx.queue.launch(&kernel, Grid::groups(1), &x)?;
    let found = cx.queue.read(&x)?[0];
    check!((found - std::f32::consts::E / 2.0).abs() < 1e-2, "e / 2 is not {found}");
    Ok(())
}

/// Each 1 is lost beside the large number that comes first, unless a vectorizer sums some of them apart.
fn a_loop_adds_in_its_order(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage> terms: array<f32>;
         @group(0) @binding(1) var<storage, read_write> out: f32;
         @compute @workgroup_size(1) fn main() {
             var sum = 0.0;
             for (var index = 0u; index < arrayLength(&terms); index++) { sum += terms[index]; }
             out = sum;
         }",
    )?;
    let mut terms = [1.0f32; 1000];
    terms[0] = 1e8;
    let out = cx.device.zeros::<f32>(1)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&cx.device.upload(&terms)?, &out))?;
    same(&cx.queue.read(&out.cast()?)?, &[1e8f32.to_bits()])
}
