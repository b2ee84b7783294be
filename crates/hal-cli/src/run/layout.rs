//! How an array's numbers lie in the memory of a kernel's parameter.

use hal_core::{Param, Scalar};

use crate::data::{Numbers, Rounding};

/// An array in the kernel's own type.
pub(super) struct Layout {
    numbers: Numbers,
    /// Whether every three numbers are followed by room for a fourth.
    is_padded: bool,
}

/// Whether the rows are vectors of three that the kernel pads, or whole elements of such vectors.
fn needs_padding(numbers: &Numbers, param: &Param) -> bool {
    let row = numbers.shape.last().copied().unwrap_or(1);
    let padded_bytes = (row / 3).saturating_mul(4 * numbers.scalar.bytes());
    // With one axis, a multiple of four may have its padding already.
    let is_one_element = Some(padded_bytes) == param.stride || Some(padded_bytes) == param.bytes;
    let is_unambiguous = numbers.shape.len() > 1 || !row.is_multiple_of(4);
    param.padded_vec3 && (row == 3 || (row.is_multiple_of(3) && is_one_element && is_unambiguous))
}

/// Whether some last axes, without the first, hold `count` numbers together.
fn has_inner_axes_of(shape: &[u64], count: u64) -> bool {
    (1..shape.len()).any(|axis| shape[axis..].iter().copied().fold(1, u64::saturating_mul) == count)
}

/// Refuses rows that would straddle the kernel's elements.
pub(super) fn check_rows(numbers: &Numbers, param: &Param) -> Result<(), String> {
    let Numbers { scalar, shape } = numbers;
    let element = param.stride.map(|stride| stride / scalar.bytes());
    let row = shape.last().copied().filter(|&row| shape.len() > 1 && row > 1);
    if param.padded_vec3 && !needs_padding(numbers, param) {
        let is_padded_already = match row {
            Some(row) => row == 4 || Some(row) == element,
            None => numbers.count().is_multiple_of(4),
        };
        if !is_padded_already {
            return Err(format!(
                "it has the shape {shape:?}, and the kernel takes vectors of three; give it the \
                 shape N×3, or N×4 with the padding"
            ));
        }
    } else if let Some((row, element)) = row.zip(element).filter(|_| !param.padded_vec3)
        && row < element
        && !has_inner_axes_of(shape, element)
    {
        return Err(format!(
            "its rows have {row} numbers, and the kernel's elements take the room of {element}; pad \
             the rows, or flatten the array"
        ));
    }
    Ok(())
}

impl Layout {
    /// `numbers` has the kernel's scalar.
    pub(super) fn new(numbers: Numbers, param: &Param) -> Self {
        Self { is_padded: needs_padding(&numbers, param), numbers }
    }

    pub(super) fn bytes(&self) -> usize {
        let count = self.numbers.count();
        let room = if self.is_padded { (count / 3).saturating_mul(4) } else { count };
        room.saturating_mul(self.numbers.scalar.bytes()).try_into().unwrap_or(usize::MAX)
    }

    /// The kernel's bytes for the same numbers of type `from`.
    pub(super) fn pack(&self, data: Vec<u8>, from: Scalar) -> Result<Vec<u8>, String> {
        let given = Numbers { scalar: from, shape: self.numbers.shape.clone() };
        let data = given.convert(data, self.numbers.scalar, Rounding::FloatsOnly)?;
        if !self.is_padded {
            return Ok(data);
        }
        let each = self.numbers.scalar.bytes() as usize;
        let mut padded = vec![0; self.bytes()];
        for (room, vector) in padded.chunks_exact_mut(4 * each).zip(data.chunks_exact(3 * each)) {
            room[..3 * each].copy_from_slice(vector);
        }
        Ok(padded)
    }

    /// The numbers in the kernel's bytes, as type `to`.
    pub(super) fn unpack(&self, mut data: Vec<u8>, to: Scalar) -> Result<Vec<u8>, String> {
        if self.is_padded {
            let each = self.numbers.scalar.bytes() as usize;
            data =
                data.chunks_exact(4 * each).flat_map(|room| &room[..3 * each]).copied().collect();
        }
        self.numbers.convert(data, to, Rounding::FloatsOnly)
    }
}
