//! Where a tile in workgroup memory keeps each of its numbers.

use crate::capabilities::{Capabilities, MatrixUnits};
use crate::compute::Compute;
use crate::ir::{Op, Scalar, Value};

/// The pieces that a swizzle moves.
const CHUNK_BYTES: u32 = 16;
/// One access to all the banks of workgroup memory takes so many.
const BANK_ROW_BYTES: u32 = 128;

/// A `u32` as the sum of a part that is known only at run time, and a constant. Addresses that differ only in
/// the constant then share their arithmetic.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Index {
    pub varying: Value,
    pub fixed: u32,
}

impl Index {
    /// The same, so much further on.
    #[must_use]
    pub fn plus(self, constant: u32) -> Self {
        Self { fixed: self.fixed + constant, ..self }
    }

    /// The sum.
    pub fn value(self, code: &mut impl Compute) -> Value {
        code.add(self.varying, Value::uint(self.fixed))
    }
}

impl From<Value> for Index {
    fn from(varying: Value) -> Self {
        Self { varying, fixed: 0 }
    }
}

/// A tile is cut into *panels* of whole columns, which follow one another. Each has its rows in order.
///
/// In a swizzled panel the chunks of each row change places, so that eight rows of one chunk lie in different
/// banks. That is the arrangement which `wgmma` reads.
#[derive(Clone, Copy, Debug)]
pub struct TileLayout {
    scalar_bytes: u32,
    rows: u32,
    /// The bytes of a row of a panel.
    pub(crate) panel_bytes: u32,
    is_swizzled: bool,
}

impl TileLayout {
    /// That of a tile whose rows are a multiple of 8, and have a multiple of 32 bytes.
    pub fn of(target: &Capabilities, scalar: Scalar, rows: u32, columns: u32) -> Self {
        let scalar_bytes = scalar.bytes() as u32;
        let row_bytes = columns * scalar_bytes;
        let widest = BANK_ROW_BYTES.min(1 << row_bytes.trailing_zeros());
        let (panel_bytes, is_swizzled) = match target.units {
            MatrixUnits::None => (row_bytes, false),
            // A driver takes only rows at equal distances, and short ones conflict least.
            MatrixUnits::Opaque(_) => (widest.min(32.max(16 * scalar_bytes)), false),
            _ => (widest, true),
        };
        Self { scalar_bytes, rows, panel_bytes, is_swizzled }
    }

    /// The same panels with no swizzle. The start of every eighth row is the same in both.
    pub(crate) fn unswizzled(self) -> Self {
        Self { is_swizzled: false, ..self }
    }

    /// The bytes from one panel to the next.
    pub(crate) fn panel_stride(self) -> u32 {
        self.rows * self.panel_bytes
    }

    /// Where a number is, counted in numbers. The two parts of `column` have no bit in common.
    pub fn position(self, code: &mut impl Compute, mut row: Index, column: Index) -> Index {
        let width = self.panel_bytes / self.scalar_bytes;
        let panel_size = self.rows * width;
        let panel = code.binary(Op::Divide, column.varying, Value::uint(width));
        let mut along = code.binary(Op::Remainder, column.varying, Value::uint(width));
        let mut fixed = column.fixed / width * panel_size;
        if self.is_swizzled {
            if !row.fixed.is_multiple_of(8) {
                row = row.value(code).into();
            }
            let bank_row = code.binary(
                Op::Divide,
                row.varying,
                Value::uint(BANK_ROW_BYTES / self.panel_bytes),
            );
            let turn = code.and(bank_row, Value::uint(self.panel_bytes / CHUNK_BYTES - 1));
            let turn = code.mul(turn, Value::uint(CHUNK_BYTES / self.scalar_bytes));
            along = code.binary(Op::Xor, along, turn);
            along = code.binary(Op::Xor, along, Value::uint(column.fixed % width));
        } else {
            fixed += column.fixed % width;
        }
        let panel_start = code.mul(panel, Value::uint(panel_size));
        let row_start = code.mul(row.varying, Value::uint(width));
        let start = code.add(panel_start, row_start);
        Index { varying: code.add(start, along), fixed: fixed + row.fixed * width }
    }
}
