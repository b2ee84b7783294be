//! The C++ that reaches AMD's matrix units and dot products through clang's built-ins.

use super::dialect::lower_case;
use crate::capabilities::MatrixUnits;
use crate::ir::Scalar;

pub(super) fn dot_products(units: MatrixUnits) -> String {
    let signed = match units {
        MatrixUnits::Cdna { .. } => "sdot4(a, b, sum, false)",
        _ => "sudot4(true, a, true, b, sum, false)",
    };
    format!(
        "static __device__ int wgsl_dot_int(uint a, uint b, int sum) {{ return __builtin_amdgcn_{signed}; }}\n\
         static __device__ uint wgsl_dot_uint(uint a, uint b, uint sum) {{ return __builtin_amdgcn_udot4(a, b, sum, false); }}\n"
    )
}

pub(super) fn product_name(factor: Scalar) -> String {
    format!("wgsl_product_{}", lower_case(factor))
}

/// A call of the built-in for a product, on the factors `a` and `b` and the sums `c`.
fn built_in(units: MatrixUnits, factor: Scalar) -> String {
    let generation = if units == MatrixUnits::Rdna4 { "_gfx12" } else { "" };
    let name = match (units, factor) {
        (MatrixUnits::Cdna { .. }, Scalar::F16) => "f32_16x16x16f16",
        (MatrixUnits::Cdna { .. }, Scalar::Bf16) => "f32_16x16x16bf16_1k",
        (MatrixUnits::Cdna { .. }, Scalar::F32) => "f32_16x16x4f32",
        (MatrixUnits::Cdna { byte_depth: 16 }, _) => "i32_16x16x16i8",
        (MatrixUnits::Cdna { .. }, _) => "i32_16x16x32_i8",
        (_, Scalar::F16 | Scalar::Bf16) => {
            return format!("wmma_f32_16x16x16_{}_w32{generation}(a, b, c)", lower_case(factor));
        }
        _ => {
            let is_signed = factor.is_signed();
            return format!(
                "wmma_i32_16x16x16_iu8_w32{generation}({is_signed}, a, {is_signed}, b, c, false)"
            );
        }
    };
    format!("mfma_{name}(a, b, c, 0, 0, 0)")
}

/// The function that packs a lane's numbers as the built-in takes them.
pub(super) fn product(units: MatrixUnits, factor: Scalar) -> String {
    let (count, sums) = match (units, factor) {
        (MatrixUnits::Cdna { .. }, Scalar::F32) => (1, 4),
        (MatrixUnits::Cdna { byte_depth }, Scalar::I8) => (byte_depth / 4, 4),
        (MatrixUnits::Cdna { .. }, _) => (4, 4),
        (MatrixUnits::Rdna4, _) => (8, 8),
        _ => (16, 8),
    };
    let (number, operand) = match (factor, count) {
        (Scalar::F32, _) => ("float", "float".to_owned()),
        (Scalar::F16, _) => ("_Float16", format!("lanes<_Float16, {count}>")),
        (Scalar::Bf16, _) => ("short", format!("lanes<short, {count}>")),
        (_, 4) => ("uchar", "int".to_owned()),
        (_, 8) if sums == 4 => ("uchar", "long long".to_owned()),
        _ => ("uchar", format!("lanes<int, {}>", count / 4)),
    };
    let sum = if factor.is_float() { "float" } else { "int" };
    format!(
        "template <class T>
static __device__ void {name}(const T (&left)[{count}], const T (&right)[{count}], {sum} (&sums)[{sums}]) {{
    struct Factors {{ {number} at[{count}]; }} lefts, rights;
    for (int i = 0; i < {count}; i++) lefts.at[i] = ({number})left[i], rights.at[i] = ({number})right[i];
    const auto a = as<{operand}>(lefts), b = as<{operand}>(rights);
    lanes<{sum}, {sums}> c;
    for (int i = 0; i < {sums}; i++) c[i] = sums[i];
    c = __builtin_amdgcn_{call};
    for (int i = 0; i < {sums}; i++) sums[i] = c[i];
}}
",
        name = product_name(factor),
        call = built_in(units, factor),
    )
}
