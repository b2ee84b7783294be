//! How many registers a vector operand has, where the mnemonic decides it.

use crate::ir::{Form, Opcode, Type};

/// The length that a vector operand must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Scalar,
    /// A scalar, which may stand in braces.
    One,
    Exactly(u32),
    /// Coordinates, which may be padded, and may mix an integer layer with floats.
    AtLeast(u32),
}

/// The count that `rule` gives, and the type of each register.
pub(super) fn count(rule: &str, form: &Form, ty: Type) -> Option<(Count, Type)> {
    let has = |word: &str| form.mnemonic.split('.').any(|written| written == word);
    let first_of =
        |cases: &[(&str, u32)]| cases.iter().find(|(word, _)| has(word)).map(|&(_, count)| count);
    let dimensions =
        || first_of(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]).unwrap_or(1);
    let exactly = match rule {
        "v" if form.vector == 1 => return Some((Count::One, ty)),
        "v" => form.vector,
        "x" => form.repeat,
        "2x" => 2 * form.repeat,
        "columns" => form.repeat * first_of(&[("16x128b", 2), ("16x256b", 4)]).unwrap_or(1),
        "disabled" => first_of(&[("cta_group::2", 8)]).unwrap_or(4),
        "coordinates" => {
            first_of(&[("tile::gather4", 5), ("tile::scatter4", 5)]).unwrap_or_else(dimensions)
        }
        "offsets" => dimensions().saturating_sub(2),
        "point" => {
            let count = first_of(&[("1d", 1), ("2d", 2), ("a1d", 2)]).unwrap_or(4);
            let is_layered = ["a1d", "a2d", "acube"].into_iter().any(has);
            return Some((Count::AtLeast(count), if is_layered { Type::B32 } else { ty }));
        }
        "gradient" => {
            let count = first_of(&[
                ("1d", 1),
                ("a1d", 1),
                ("2d", 2),
                ("a2d", 2),
                ("2dms", 2),
                ("a2dms", 2),
            ]);
            return Some((Count::AtLeast(count.unwrap_or(4)), ty));
        }
        "A" | "B" | "C" => {
            let is_sparse = has("sp") || has("sp::ordered_metadata");
            let is_packed = has("kind::mxf4") || has("kind::mxf4nvf4");
            let bits = if ty == Type::E2m1 && !is_packed { 8 } else { ty.bits() };
            return Some((Count::Exactly(fragment(rule, form, ty, bits, is_sparse)), holder(ty)));
        }
        _ => rule.parse().ok()?,
    };
    Some((Count::Exactly(exactly), ty))
}

/// The registers that each thread holds of matrix A, B or C.
fn fragment(matrix: &str, form: &Form, ty: Type, bits: u32, is_sparse: bool) -> u32 {
    let shape = form.shape;
    let elements = match matrix {
        "A" => shape.m * shape.k / if is_sparse { 2 } else { 1 },
        "B" => shape.k * shape.n,
        _ => shape.m * shape.n,
    };
    let threads = match form.opcode {
        Opcode::WgmmaMma => 128,
        // Four products at once, each by a quarter of the warp.
        Opcode::Mma if (shape.m, shape.k) == (8, 4) && ty != Type::F64 => 8,
        // These fragments hold each element more than once.
        Opcode::WmmaLoad | Opcode::WmmaMma if ty == Type::F16 && matrix != "C" => return 8,
        _ => 32,
    };
    elements * bits.min(32) / (32 * threads)
}

/// The type of a register that holds matrix elements of `ty`.
fn holder(ty: Type) -> Type {
    match ty {
        Type::F16 => Type::F16x2,
        Type::Bf16 => Type::Bf16x2,
        Type::Tf32 | Type::F32 | Type::F64 | Type::S32 => ty,
        _ => Type::B32,
    }
}
