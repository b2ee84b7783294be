//! The instructions and the layouts of NVIDIA's and AMD's matrix units.
//!
//! The layouts are those of the PTX ISA's section on `mma`, and of AMD's manuals for RDNA 3, RDNA 4 and CDNA.

use super::layout::{Bit, Layout, column, row};
use crate::capabilities::MatrixUnits::{self, Cdna, Nvidia, Rdna3, Rdna4};
use crate::ir::Scalar::{self, Bf16, F16, F32, F64, I8, I32, U8};
use crate::ir::Shape;

/// The instruction for a product of some factors. Its result has the type `wanted` if the units have that.
pub(super) fn shape(units: MatrixUnits, factor: Scalar, wanted: Scalar) -> Option<Shape> {
    let [m, n, k] = match (units, factor) {
        (Nvidia(80..), F16 | Bf16) => [16, 8, 16],
        (Nvidia(80..), I8 | U8) => [16, 8, 32],
        (Nvidia(80..), F64) => [8, 8, 4],
        (Nvidia(_), F16) => [16, 8, 8],
        (Nvidia(_), I8 | U8) => [8, 8, 16],
        (Rdna3 | Rdna4, F16 | Bf16 | I8 | U8) | (Cdna { .. }, F16 | Bf16) => [16, 16, 16],
        (Cdna { byte_depth }, I8) => [16, 16, byte_depth],
        (Cdna { .. }, F32) => [16, 16, 4],
        _ => return None,
    };
    let result = match (units, factor, wanted) {
        (_, I8 | U8, _) => I32,
        (_, F64, _) => F64,
        (Nvidia(_), F16, F16) => F16,
        _ => F32,
    };
    (wanted.bytes() <= result.bytes()).then_some(Shape { factor, result, m, n, k })
}

/// The layout of an accumulator, which is the same for all types.
pub(super) fn accumulator(units: MatrixUnits) -> Option<Layout> {
    let across = [column(1), column(2), column(4), column(8)];
    Some(Layout(match units {
        Nvidia(_) => vec![column(2), column(4), row(1), row(2), row(4)],
        Rdna3 => [&across[..], &[row(1)]].concat(),
        Rdna4 => [&across[..], &[row(8)]].concat(),
        Cdna { .. } => [&across[..], &[row(4), row(8)]].concat(),
        MatrixUnits::None | MatrixUnits::Opaque(_) => return None,
    }))
}

/// The layout of a left factor. That of a right one is its transpose.
pub(super) fn left_factor(units: MatrixUnits, factor: Scalar) -> Option<Layout> {
    let depth = u32::from(shape(units, factor, factor)?.k);
    let down = [row(1), row(2), row(4), row(8)];
    Some(Layout(match units {
        Nvidia(_) => {
            let run = numbers_in_register(units, factor);
            [&[column(run), column(2 * run)], &down[..3]].concat()
        }
        Rdna3 => [&down[..], &[Bit::Copy]].concat(),
        Rdna4 => [&down[..], &[column(depth / 2)]].concat(),
        _ => [&down[..], &[column(depth / 4), column(depth / 2)]].concat(),
    }))
}

/// How many neighbours an operand of the instruction has. A compiler for AMD packs them itself.
pub(super) fn numbers_in_register(units: MatrixUnits, scalar: Scalar) -> u32 {
    if matches!(units, Nvidia(_)) { (4 / scalar.bytes() as u32).max(1) } else { 1 }
}
