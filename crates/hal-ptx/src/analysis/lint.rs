//! Findings that need no run.

use hal_ptx_ir::finding::{Diagnostic, Finding, Location, quoted};
use hal_ptx_ir::ir::{Opcode, Site, Span};
use hal_ptx_ir::{PtxBugClass, Severity};

use super::library::Library;
use super::routine::{Input, Routine, Uses};

fn warning(class: PtxBugClass, message: String, location: Location) -> Finding {
    Finding {
        diagnostic: Diagnostic::new(class, message),
        severity: Severity::Warning,
        location,
        function: None,
        related: None,
    }
}

/// In a valid module only comments can have such characters.
pub(super) fn non_ascii(text: &str) -> Option<Finding> {
    if text.is_ascii() {
        return None;
    }
    let (start, character) = text.char_indices().find(|(_, character)| !character.is_ascii())?;
    let message = format!(
        "older assemblers and drivers refuse U+{:04X}, even in a comment",
        u32::from(character)
    );
    let span = Span { start: start as u32, end: (start + character.len_utf8()) as u32 };
    Some(warning(PtxBugClass::NonAscii, message, Location { span, debug_loc: None }))
}

/// The first arithmetic on a register that nothing writes. Compilers do copy and select such
/// registers, and pack them into vectors.
pub(super) fn never_written(library: &Library, routine: &Routine) -> Option<Finding> {
    use Opcode::*;
    (0..).zip(&routine.steps).find_map(|(index, step)| {
        let computes = step.meaning.is_some()
            && !matches!(step.form.opcode, Mov | Selp | Prmt | Bfi | Cvt | And | Or | Shl);
        let mut slots = routine
            .inputs(step)
            .iter()
            .filter(|_| computes)
            .chain(&step.guard)
            .filter_map(Input::slot);
        let slot = slots.find(|&slot| !routine.uses[slot as usize].contains(Uses::WRITTEN))?;
        let message =
            format!("{} is read, but is never written", quoted(&routine.register_name(slot)));
        let location = library.place(Site { function: routine.id.0, index });
        Some(Finding {
            function: Some(routine.id),
            ..warning(PtxBugClass::UninitRegister, message, location)
        })
    })
}
