//! The table of instruction forms: which mnemonics exist, what each takes, and what it needs.
//!
//! The table is data, in the `.forms` files beside this one. `table` describes their lines and `slot`
//! describes the notation of operands. A mnemonic is looked up once for each module that has it.

mod counts;
mod diagnose;
mod requirement;
mod row;
mod slot;
mod table;

pub(crate) use counts::Count;
pub(crate) use requirement::Requirement;
pub(crate) use slot::{OperandList, Slot, SlotFlags, SlotKind, Values, is_compatible};

use crate::finding::Diagnostic;
use crate::ir::{Architecture, Form, Version};

/// Matching takes more than linear time in a mnemonic's length. No real one comes near this.
const MAX_MNEMONIC_BYTES: usize = 512;

/// One way to give operands to a mnemonic.
#[derive(Clone, Debug)]
pub(crate) struct Overload {
    pub(crate) operands: OperandList,
    /// Why the module's version or target rules it out, if one does.
    pub(crate) unmet_requirement: Option<String>,
    /// How many of the operands, from the first, are written.
    pub(crate) destination_count: u8,
}

/// The overloads of a mnemonic, with those that the module may use first. There is at least one.
///
/// # Errors
///
/// No row of the table has this mnemonic.
pub(crate) fn overloads(
    form: &Form,
    version: Version,
    target: Architecture,
) -> Result<Vec<Overload>, Diagnostic> {
    if form.mnemonic.len() > MAX_MNEMONIC_BYTES {
        return Err(diagnose::unknown_instruction(form));
    }
    let mut overloads = Vec::new();
    for row in table::rows(form.stem()) {
        let Some(matched) = row.compare(&form.mnemonic).filter(|it| it.is_exact()) else {
            continue;
        };
        let unmet_requirement = matched.unmet_requirement(version, target);
        for operands in slot::operand_lists(&row.operands, form).unwrap_or_default() {
            overloads.push(Overload {
                destination_count: operands.destination_count(),
                operands,
                unmet_requirement: unmet_requirement.clone(),
            });
        }
    }
    if overloads.is_empty() {
        return Err(diagnose::invalid_mnemonic(form));
    }
    overloads.sort_by_key(|overload| overload.unmet_requirement.is_some());
    Ok(overloads)
}
