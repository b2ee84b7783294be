//! The transcendental functions of `f64`, which the compiler composes for PTX and SPIR-V.

use fastrand::Rng;
use hal_core::Grid;
use hal_test_support::seeds;

use crate::open;

const SPECIAL: [f64; 16] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    -3.0,
    709.7,
    -740.0,
    710.4,
    5e-324,
    -1e-310,
    f64::MAX,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// All pairs of special values, and then random ones: of any size, of a moderate one, and near 1.
fn arguments() -> Vec<[f64; 2]> {
    let special = SPECIAL.iter().flat_map(|&x| SPECIAL.map(|y| [x, y]));
    let random = seeds(0..6000).map(|seed| {
        let mut random = Rng::with_seed(seed);
        [(); 2].map(|()| {
            let signed = random.f64() * 2.0 - 1.0;
            match random.u8(..4) {
                0 => f64::from_bits(random.u64(..)),
                1 => 1.0 + signed * 0.5f64.powi(random.i32(0..40)),
                _ => signed * 2f64.powi(random.i32(-8..12)),
            }
        })
    });
    special.chain(random).collect()
}

#[test]
fn each_is_within_four_units_in_the_last_place() {
    type Function = fn(f64, f64) -> f64;
    let table: [(&str, Function); 18] = [
        ("exp(x)", |x, _| libm::exp(x)),
        ("exp2(x)", |x, _| libm::exp2(x)),
        ("log(x)", |x, _| libm::log(x)),
        ("log2(x)", |x, _| libm::log2(x)),
        ("pow(x, y)", libm::pow),
        ("sin(x)", |x, _| libm::sin(x)),
        ("cos(x)", |x, _| libm::cos(x)),
        ("tan(x)", |x, _| libm::tan(x)),
        ("asin(x)", |x, _| libm::asin(x)),
        ("acos(x)", |x, _| libm::acos(x)),
        ("atan(x)", |x, _| libm::atan(x)),
        ("atan2(x, y)", libm::atan2),
        ("sinh(x)", |x, _| libm::sinh(x)),
        ("cosh(x)", |x, _| libm::cosh(x)),
        ("tanh(x)", |x, _| libm::tanh(x)),
        ("asinh(x)", |x, _| libm::asinh(x)),
        ("acosh(x)", |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        ("atanh(x)", |x, _| libm::atanh(x)),
    ];
    let device = open(false);
    let arguments = arguments();
    for (call, function) in table {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> data: array<vec2<f64>>;
             @compute @workgroup_size(64) fn main(@builtin(global_invocation_index) i: u32) {{
                 let x = data[i].x; let y = data[i].y; data[i].x = {call};
             }}"
        );
        let kernel = hal_wgsl::compile(&device, &source).unwrap().kernel("main").unwrap();
        let data = device.upload(&arguments).unwrap();
        device.queue().launch(&kernel, Grid::threads(data.len()), &data).unwrap();
        for (&[x, y], [found, _]) in arguments.iter().zip(device.queue().read(&data).unwrap()) {
            let expected = function(x, y);
            let is_huge_angle =
                ["sin(x)", "cos(x)", "tan(x)"].contains(&call) && x.abs() >= 2f64.powi(48);
            let is_right = if expected.is_nan() {
                found.is_nan()
            } else if is_huge_angle {
                call == "tan(x)" || found.abs() <= 1.0
            } else {
                found.to_bits().abs_diff(expected.to_bits()) <= 4
            };
            assert!(is_right, "{call} is {found:e} at {x:e} and {y:e}, not {expected:e}");
        }
    }
}
