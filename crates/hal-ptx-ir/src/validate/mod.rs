//! What the assembler checks beyond syntax and mnemonic.

mod address;
mod call;
mod module;
mod operand;

pub(crate) use call::parameter_key;
pub(crate) use module::{module, parameter_offsets, static_shared_bytes, stray_result};

use crate::PtxBugClass;
use crate::finding::{Diagnostic, quoted};
use crate::forms::{Layout, Usage};
use crate::ir::{Form, Module, Opcode, Operand, Span, Type};

/// An instruction that has just been read.
pub(crate) struct Site<'a> {
    pub(crate) module: &'a Module,
    pub(crate) source: &'a str,
    pub(crate) form: &'a Form,
    pub(crate) is_guarded: bool,
    pub(crate) mnemonic: Span,
    /// Of each operand.
    pub(crate) spans: &'a [Span],
}

/// Why an operand does not fit. It becomes text only if no other usage takes the operands.
#[derive(Clone, Copy)]
enum Mismatch<'a> {
    /// It is the wrong sort of thing: the slot wants this.
    Wanted(&'static str),
    /// A register has the first type, where the second is wanted.
    Type(Type, Type),
    /// A constant of the wrong kind for this type.
    Constant(Type),
    Length(u32),
    Value(&'a crate::forms::Values),
    Other(PtxBugClass, &'static str),
    /// A variable is in the first space, where the second is addressed.
    Space(crate::ir::Space, crate::ir::Space),
}

type Checked<'a> = Result<(), Mismatch<'a>>;

/// Checks the operands, and rounds their constants. Gives the number that are written.
#[inline]
pub(crate) fn instruction(
    site: &Site,
    usages: &[Usage],
    operands: &mut [Operand],
    lists: &mut [Operand],
) -> Result<u8, (Diagnostic, Span)> {
    if site.form.opcode == Opcode::Call {
        return call::check(site, operands, lists).map(|()| 1);
    }
    if matches!(site.form.opcode, Opcode::Cvta | Opcode::CvtaTo)
        && site.form.ty() == Type::U32
        && site.needs_wide_addresses()
    {
        return Err((
            Diagnostic::new(PtxBugClass::TypeMismatch, "a generic address has 64 bits: use `.u64`"),
            site.mnemonic,
        ));
    }
    let mut nearest: Option<(usize, Mismatch)> = None;
    for Usage { layout, unmet, written } in
        usages.iter().filter(|usage| takes(&usage.layout, operands.len()))
    {
        let mut pairs = layout.slots.iter().zip(&*operands).enumerate();
        let failure = pairs.find_map(|(index, (slot, operand))| {
            Some((index, site.check(slot, operand, lists).err()?))
        });
        match (failure, unmet) {
            (None, None) => {
                for (slot, operand) in layout
                    .slots
                    .iter()
                    .zip(operands)
                    .filter(|(_, operand)| !matches!(operand, Operand::Register(_)))
                {
                    slot.ty.inspect(|&ty| round_constants(operand, lists, ty));
                }
                return Ok(*written);
            }
            (None, Some(why)) => {
                return Err((Diagnostic::new(PtxBugClass::Target, why), site.mnemonic));
            }
            (Some(failure), _) => {
                // A usage that wants another sort of operand is further off than one that wants another type.
                let rank = |(index, mismatch): (usize, Mismatch)| {
                    (!matches!(mismatch, Mismatch::Wanted(_) | Mismatch::Length(_)), index)
                };
                nearest = nearest.filter(|&best| rank(best) >= rank(failure)).or(Some(failure));
            }
        }
    }
    Err(match nearest {
        Some((index, mismatch)) => site.explain(index, mismatch),
        None => (site.wrong_count(usages, operands.len()), site.mnemonic),
    })
}

fn takes(layout: &Layout, operands: usize) -> bool {
    operands == layout.slots.len() || (layout.is_open && operands > layout.slots.len())
}

#[inline]
fn round_constants(operand: &mut Operand, lists: &mut [Operand], ty: Type) {
    let members = match *operand {
        Operand::Vector(list) => &mut lists[list.start as usize..][..list.len as usize],
        _ => std::slice::from_mut(operand),
    };
    for member in members {
        if let Operand::Constant(constant) = member {
            *constant = constant.rounded_to(ty);
        }
    }
}

impl Site<'_> {
    #[cold]
    fn wrong_count(&self, usages: &[Usage], given: usize) -> Diagnostic {
        let mut counts: Vec<_> = usages.iter().map(|usage| usage.layout.slots.len()).collect();
        counts.sort_unstable();
        counts.dedup();
        let plural = if counts == [1] { "" } else { "s" };
        let counts = counts.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
        let message = format!(
            "{} takes {counts} operand{plural}, and has {given}",
            quoted(&self.form.mnemonic)
        );
        Diagnostic::new(PtxBugClass::Operand, message)
    }

    #[cold]
    fn explain(&self, index: usize, mismatch: Mismatch) -> (Diagnostic, Span) {
        use crate::forms::Values;
        let span = self.spans[index];
        let operand = quoted(&self.source[span.start as usize..span.end as usize]);
        let instruction = quoted(&self.form.mnemonic);
        let wants = |wanted: &str| format!("{instruction} takes {wanted} here, not {operand}");
        let (class, message) = match mismatch {
            Mismatch::Wanted(wanted) => (PtxBugClass::Operand, wants(wanted)),
            Mismatch::Length(count) => {
                (PtxBugClass::Operand, wants(&format!("a vector of {count}")))
            }
            Mismatch::Type(has, wanted) => (
                PtxBugClass::TypeMismatch,
                format!("{operand} has type {has}, but {instruction} takes {wanted} here"),
            ),
            Mismatch::Constant(wanted) => {
                (PtxBugClass::TypeMismatch, wants(&format!("a value of type {wanted}")))
            }
            Mismatch::Value(values) => {
                let wanted = match values {
                    Values::Range(low, high, 1) => format!("{low} to {high}"),
                    Values::Range(low, high, step) => {
                        format!("a multiple of {step} from {low} to {high}")
                    }
                    Values::OneOf(values) => {
                        values.iter().map(i64::to_string).collect::<Vec<_>>().join(" or ")
                    }
                    Values::Any => "any value".to_owned(),
                };
                (PtxBugClass::Operand, wants(&wanted))
            }
            Mismatch::Space(has, wanted) => (
                PtxBugClass::StateSpace,
                format!("{operand} is in {has} space, but {instruction} takes a {wanted} address"),
            ),
            Mismatch::Other(class, why) => (class, format!("{operand}: {why}")),
        };
        (Diagnostic::new(class, message), span)
    }
}
