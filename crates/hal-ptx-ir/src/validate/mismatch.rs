//! Why an operand does not fit its slot.

use super::statement::{InstructionError, Statement};
use crate::finding::quoted;
use crate::forms::{SlotFlags, Values, is_compatible};
use crate::ir::{Space, Type};
use crate::report::PtxBugClass::{self, Operand, StateSpace, TypeMismatch};

/// Why an operand does not fit. It is cheap to make, since another overload may yet take the operand.
#[derive(Clone, Copy)]
pub(super) enum Mismatch<'a> {
    /// The operand is the wrong sort of thing. The text says what the slot takes.
    Expected(&'static str),
    /// A register has the wrong type.
    Type { actual: Type, wanted: Type },
    /// A constant is of the wrong kind for this type.
    Constant(Type),
    /// The operand is not a vector of this length.
    Length(u32),
    /// A constant is not one of these values.
    Value(&'a Values),
    /// A variable is not in the state space that the instruction addresses.
    Space { actual: Space, wanted: Space },
    /// The operand breaks this rule, for this reason.
    Other(PtxBugClass, &'static str),
}

/// Whether an operand fits.
pub(super) type Checked<'a> = Result<(), Mismatch<'a>>;

/// Checks that a register of type `actual` may stand for a value of type `wanted`.
#[inline]
pub(super) fn check_type(actual: Type, wanted: Type, flags: SlotFlags) -> Checked<'static> {
    if is_compatible(actual, wanted, flags) {
        Ok(())
    } else {
        Err(Mismatch::Type { actual, wanted })
    }
}

impl Statement<'_> {
    /// Puts into words why the operand at `index` does not fit.
    #[cold]
    pub(super) fn explain(&self, index: usize, mismatch: Mismatch) -> InstructionError {
        let operand = quoted(&self.source[self.operand_spans[index].range()]);
        let instruction = quoted(&self.form.mnemonic);
        let takes = |wanted: &str| format!("{instruction} takes {wanted} here, not {operand}");
        let (class, message) = match mismatch {
            Mismatch::Expected(wanted) => (Operand, takes(wanted)),
            Mismatch::Length(length) => (Operand, takes(&format!("a vector of {length}"))),
            Mismatch::Value(values) => (Operand, takes(&describe(values))),
            Mismatch::Constant(ty) => (TypeMismatch, takes(&format!("a value of type {ty}"))),
            Mismatch::Type { actual, wanted } => (
                TypeMismatch,
                format!("{operand} has type {actual}, but {instruction} takes {wanted} here"),
            ),
            Mismatch::Space { actual, wanted } => (
                StateSpace,
                format!(
                    "{operand} is in {actual} space, but {instruction} takes a {wanted} address"
                ),
            ),
            Mismatch::Other(class, reason) => (class, format!("{operand}: {reason}")),
        };
        self.error_at_operand(index, class, message)
    }
}

fn describe(values: &Values) -> String {
    match values {
        Values::Any => "any value".to_owned(),
        Values::Range { min, max, step: 1 } => format!("{min} to {max}"),
        Values::Range { min, max, step } => format!("a multiple of {step} from {min} to {max}"),
        Values::OneOf(values) => values.iter().map(i64::to_string).collect::<Vec<_>>().join(" or "),
    }
}
