//! Recognising the two portable forms of a matrix product.

use crate::ir::{IntrinsicOp, Op, Scalar, Statement};

/// A product of subgroup matrices, or of two tiles.
pub(crate) struct Product {
    pub(crate) factor: Scalar,
    pub(crate) result: Scalar,
    /// The inner size.
    pub(crate) depth: u64,
}

impl Product {
    pub(crate) fn of(statement: &Statement) -> Option<Self> {
        let (factor, depth) = match statement {
            Statement::Compute { op: Op::MatrixMultiplyAdd, operands, .. } => {
                (operands[0].scalar(), operands[0].ty.fragment()?.columns.into())
            }
            Statement::Intrinsic(intrinsic) if intrinsic.op == IntrinsicOp::MultiplyTiles => {
                let (tiles, rest) = intrinsic.windows()?;
                (tiles[0].scalar, rest[0].bits()?)
            }
            _ => return None,
        };
        Some(Self { factor, result: statement.results().first()?.scalar(), depth })
    }
}
