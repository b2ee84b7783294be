//! Findings that need no run.

use hal_ptx_ir::finding::{Diagnostic, Finding, Location, quoted};
use hal_ptx_ir::ir::{Opcode, Site, Span};
use hal_ptx_ir::{PtxBugClass, Severity};

use super::program::Program;
use super::routine::{Input, Routine, Step, Uses};

fn warning(class: PtxBugClass, message: String, location: Location) -> Finding {
    Finding {
        diagnostic: Diagnostic::new(class, message),
        severity: Severity::Warning,
        location,
        function: None,
        related: None,
    }
}

/// The first character that is not ASCII. In a valid module it can only be in a comment.
pub(super) fn non_ascii(text: &str) -> Option<Finding> {
    if text.is_ascii() {
        return None;
    }
    let (start, character) = text.char_indices().find(|(_, character)| !character.is_ascii())?;
    let code = u32::from(character);
    let message = format!("older assemblers and drivers refuse U+{code:04X}, even in a comment");
    let span = Span { start: start as u32, end: (start + character.len_utf8()) as u32 };
    Some(warning(PtxBugClass::NonAscii, message, Location { span, debug_loc: None }))
}

/// Whether a step computes with its inputs. Compilers do copy and select registers that hold nothing,
/// and pack them into words, so those instructions do not count.
fn is_arithmetic(step: &Step) -> bool {
    use Opcode::*;
    step.computation.is_some()
        && !matches!(step.form.opcode, Mov | Selp | Prmt | Bfi | Cvt | And | Or | Shl)
}

/// The first arithmetic or guard on a register that no instruction writes.
pub(super) fn never_written(program: &Program, routine: &Routine) -> Option<Finding> {
    (0..).zip(&routine.steps).find_map(|(index, step)| {
        let operands = if is_arithmetic(step) { routine.inputs(step) } else { &[] };
        let mut slots = operands.iter().chain(&step.guard).filter_map(Input::slot);
        let slot = slots.find(|&slot| !routine.uses(slot).contains(Uses::WRITTEN))?;
        let name = quoted(&routine.register_name(slot));
        let message = format!("{name} is read, but is never written");
        let location = program.location(Site { function: routine.id.0, index });
        let finding = warning(PtxBugClass::UninitRegister, message, location);
        Some(Finding { function: Some(routine.id), ..finding })
    })
}
