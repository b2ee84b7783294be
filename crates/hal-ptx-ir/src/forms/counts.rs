//! How many registers a vector operand has, where the mnemonic decides that.

use crate::ir::{Form, Matrix, Opcode, Shape, Type};

/// The length that a vector operand must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    /// It is a scalar.
    Scalar,
    /// It is a scalar, which may stand in braces.
    One,
    Exactly(u32),
    /// It is a vector of coordinates, which may be padded, and may mix an integer layer with floats.
    AtLeast(u32),
}

/// The count that the rule after a slot's `*` gives, and the type of each register.
///
/// `ty` is the slot's own type. A rule is a number, or one of the names below.
pub(super) fn evaluate(rule: &str, form: &Form, ty: Type) -> Option<(Count, Type)> {
    let by_modifier = |cases: &[(&str, u32)]| {
        cases.iter().find(|(modifier, _)| form.has_component(modifier)).map(|&(_, count)| count)
    };
    let tensor_rank =
        || by_modifier(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]).unwrap_or(1);
    let length = match rule {
        "v" if form.vector == 1 => return Some((Count::One, ty)),
        "v" => form.vector,
        "x" => form.repeat,
        "2x" => 2 * form.repeat,
        // These are the data of `tcgen05.ld` and `tcgen05.st`, and the lane mask of `tcgen05.mma`.
        "columns" => form.repeat * by_modifier(&[("16x128b", 2), ("16x256b", 4)]).unwrap_or(1),
        "disabled" => by_modifier(&[("cta_group::2", 8)]).unwrap_or(4),
        // These are the position of a tensor copy, and its `im2col` offsets.
        "coordinates" => {
            by_modifier(&[("tile::gather4", 5), ("tile::scatter4", 5)]).unwrap_or_else(tensor_rank)
        }
        "offsets" => tensor_rank().saturating_sub(2),
        // These are a position in a texture or a surface, and a gradient or an offset there.
        "point" => {
            let length = by_modifier(&[("1d", 1), ("2d", 2), ("a1d", 2)]).unwrap_or(4);
            let is_layered = ["a1d", "a2d", "acube"].into_iter().any(|it| form.has_component(it));
            return Some((Count::AtLeast(length), if is_layered { Type::B32 } else { ty }));
        }
        "gradient" => {
            let axes = [("1d", 1), ("a1d", 1), ("2d", 2), ("a2d", 2), ("2dms", 2), ("a2dms", 2)];
            return Some((Count::AtLeast(by_modifier(&axes).unwrap_or(4)), ty));
        }
        "A" => return Some(fragment(Matrix::A, form, ty)),
        "B" => return Some(fragment(Matrix::B, form, ty)),
        "C" => return Some(fragment(Matrix::C, form, ty)),
        number => number.parse().ok()?,
    };
    Some((Count::Exactly(length), ty))
}

/// How many registers each thread holds of a matrix of `element`, and their type.
fn fragment(matrix: Matrix, form: &Form, element: Type) -> (Count, Type) {
    let register = match element {
        Type::F16 => Type::F16x2,
        Type::Bf16 => Type::Bf16x2,
        Type::Tf32 | Type::F32 | Type::F64 | Type::S32 => element,
        _ => Type::B32,
    };
    (Count::Exactly(fragment_length(matrix, form, element)), register)
}

fn fragment_length(matrix: Matrix, form: &Form, element: Type) -> u32 {
    let Shape { m, n, k } = form.shape;
    let elements = match matrix {
        Matrix::A if form.is_sparse() => m * k / 2,
        Matrix::A => m * k,
        Matrix::B => k * n,
        Matrix::C => m * n,
    };
    let threads = match form.opcode {
        Opcode::WgmmaMma => 128,
        // This shape computes four products at once, each by a quarter of the warp.
        Opcode::Mma if m == 8 && k == 4 && element != Type::F64 => 8,
        // These fragments hold each element more than once, and always have eight registers.
        Opcode::WmmaLoad | Opcode::WmmaMma if element == Type::F16 && matrix != Matrix::C => {
            return 8;
        }
        _ => 32,
    };
    // A 4-bit float is padded to a byte, unless the instruction's kind packs them.
    let is_packed = form.has_component("kind::mxf4") || form.has_component("kind::mxf4nvf4");
    let bits = if element == Type::E2m1 && !is_packed { 8 } else { element.bits() };
    // An `.f64` takes one register, as a 32-bit element does.
    elements * bits.min(32) / (32 * threads)
}
