//! Folding an array's stride into the bit field that indexes it.
//!
//! `table[(word >> 8) & 255]` is a shift, a mask and a multiplication. As `(word >> 6) & 1020` bytes it needs no
//! multiplication, which `ptxas` does not find for itself.

use foldhash::HashMap;

use super::Writer;
use crate::ir::{Kernel, Op, Scalar, Statement, Term, Value};

/// The `u32` `(source >> shift) & mask`.
#[derive(Clone, Copy)]
pub(super) struct BitField {
    source: Value,
    shift: u32,
    mask: u32,
}

pub(super) fn bit_fields(kernel: &Kernel) -> HashMap<Value, BitField> {
    let mut fields = HashMap::<Value, BitField>::default();
    kernel.walk(|statement| {
        let Statement::Compute { result, op, operands } = statement else { return };
        let &[source, constant] = &operands[..] else { return };
        let Some(bits) = constant.bits().filter(|_| result.ty == Scalar::U32) else { return };
        let bits = bits as u32;
        let field = match (op, fields.get(&source)) {
            (Op::ShiftRight, _) if bits < 32 => {
                BitField { source, shift: bits, mask: u32::MAX >> bits }
            }
            (Op::And, Some(&wider)) => BitField { mask: wider.mask & bits, ..wider },
            _ => return,
        };
        fields.insert(*result, field);
    });
    fields
}

impl Writer<'_> {
    /// The bytes that a term of a 32-bit address adds, if its index is a bit field that can take the stride.
    pub(super) fn scaled_field(&mut self, term: &Term) -> Option<String> {
        let BitField { source, shift, mask } = *self.bit_fields.get(&term.index)?;
        let scale = term.stride.trailing_zeros();
        let gains = term.stride.is_power_of_two() && mask != u32::MAX >> shift;
        if !gains || !(1..=shift).contains(&scale) {
            return None;
        }
        let source = self.value(source);
        let shifted = self.pure(Scalar::U32, "shr.u32", &[&source, &(shift - scale).to_string()]);
        Some(self.pure(Scalar::U32, "and.b32", &[&shifted, &(mask << scale).to_string()]))
    }
}
