//! Overload resolution: which of a mnemonic's operand lists an instruction has.

use super::mismatch::Mismatch;
use super::statement::{InstructionError, Statement};
use crate::finding::quoted;
use crate::forms::{Overload, Slot};
use crate::ir::{Opcode, Operand, Type};
use crate::report::PtxBugClass;

/// The first operand that one overload does not take.
#[derive(Clone, Copy)]
struct Failure<'a> {
    index: usize,
    mismatch: Mismatch<'a>,
}

impl Failure<'_> {
    /// The failure with the highest score is reported. An overload that wants another type is nearer
    /// to what was meant than one that wants another sort of operand, and a later operand is nearer.
    fn score(&self) -> (bool, usize) {
        let is_right_sort = !matches!(self.mismatch, Mismatch::Expected(_) | Mismatch::Length(_));
        (is_right_sort, self.index)
    }
}

/// Checks an instruction's operands, and rounds its constants to the types that it reads them as.
///
/// `members` has the members of those operands that are lists. The result is how many of the
/// operands are destinations.
#[inline]
pub(crate) fn check_instruction(
    statement: &Statement,
    overloads: &[Overload],
    operands: &mut [Operand],
    members: &mut [Operand],
) -> Result<u8, InstructionError> {
    let form = statement.form;
    if form.opcode == Opcode::Call {
        statement.check_call(operands, members)?;
        // Its list of results is its one destination.
        return Ok(1);
    }
    if matches!(form.opcode, Opcode::Cvta | Opcode::CvtaTo)
        && form.ty() == Type::U32
        && statement.needs_wide_addresses()
    {
        let message = "a generic address has 64 bits: use `.u64`";
        return Err(statement.error_at_mnemonic(PtxBugClass::TypeMismatch, message));
    }
    let mut nearest: Option<Failure> = None;
    for overload in overloads {
        if !overload.operands.takes(operands.len()) {
            continue;
        }
        let slots = &overload.operands.slots;
        if let Err(failure) = check_operands(statement, slots, operands, members) {
            if nearest.is_none_or(|nearest| failure.score() > nearest.score()) {
                nearest = Some(failure);
            }
            continue;
        }
        if let Some(reason) = &overload.unmet_requirement {
            return Err(statement.error_at_mnemonic(PtxBugClass::Target, reason));
        }
        round_constants(slots, operands, members);
        return Ok(overload.destination_count);
    }
    Err(match nearest {
        Some(failure) => statement.explain(failure.index, failure.mismatch),
        None => wrong_operand_count(statement, overloads, operands.len()),
    })
}

#[inline]
fn check_operands<'s>(
    statement: &Statement,
    slots: &'s [Slot],
    operands: &[Operand],
    members: &[Operand],
) -> Result<(), Failure<'s>> {
    for (index, (slot, operand)) in slots.iter().zip(operands).enumerate() {
        statement
            .check_operand(slot, operand, members)
            .map_err(|mismatch| Failure { index, mismatch })?;
    }
    Ok(())
}

#[inline]
fn round_constants(slots: &[Slot], operands: &mut [Operand], members: &mut [Operand]) {
    for (slot, operand) in slots.iter().zip(operands) {
        let scalars = match *operand {
            Operand::Constant(_) => std::slice::from_mut(operand),
            Operand::Vector(list) => &mut members[list.range()],
            _ => continue,
        };
        let Some(ty) = slot.ty else { continue };
        for scalar in scalars {
            if let Operand::Constant(constant) = scalar {
                *constant = constant.rounded_to(ty);
            }
        }
    }
}

#[cold]
fn wrong_operand_count(
    statement: &Statement,
    overloads: &[Overload],
    given: usize,
) -> InstructionError {
    let mut counts: Vec<_> =
        overloads.iter().map(|overload| overload.operands.slots.len()).collect();
    counts.sort_unstable();
    counts.dedup();
    let plural = if counts == [1] { "" } else { "s" };
    let counts = counts.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
    let mnemonic = quoted(&statement.form.mnemonic);
    let message = format!("{mnemonic} takes {counts} operand{plural}, and has {given}");
    statement.error_at_mnemonic(PtxBugClass::Operand, message)
}
