//! Addresses, and the spaces of the variables in them.

use super::{Checked, Mismatch, Site};
use crate::PtxBugClass::{Operand as BadOperand, StateSpace, Target, TypeMismatch};
use crate::ir::{Base, Class, Opcode, Operand, Role, Space, Type, VariableId};

const NARROW: Mismatch = Mismatch::Other(TypeMismatch, "a global or generic address has 64 bits");

impl Site<'_> {
    /// Only assemblers for older targets take 32-bit addresses, in modules that do not say 64.
    pub(super) fn needs_wide_addresses(&self) -> bool {
        self.module.address_bits == Some(64) || self.module.architecture.number >= 90
    }

    /// The assembler widens a 32-bit address for the other instructions, which are mostly newer.
    fn refuses_narrow_addresses(&self) -> bool {
        let mut words = self.form.mnemonic.split('.');
        let family = words.next().unwrap_or_default();
        let is_plain = !words.any(|word| matches!(word, "async" | "bulk" | "tensormap"));
        let is_access = matches!(family, "ld" | "ldu" | "st" | "atom" | "red" | "multimem");
        let is_hint = matches!(family, "prefetch" | "prefetchu" | "discard" | "applypriority");
        is_plain && (is_access || is_hint || family == "mbarrier") && self.needs_wide_addresses()
    }

    /// `space` is `None` for tensor memory.
    pub(super) fn check_address(
        &self,
        space: Option<Space>,
        operand: &Operand,
    ) -> Checked<'static> {
        let base = match *operand {
            Operand::Address(base, _) => base,
            Operand::Element { array: id, .. } => Base::Variable(id),
            _ => return Err(Mismatch::Wanted("an address in brackets")),
        };
        if space == Some(Space::Generic) && self.module.architecture.number < 20 {
            return Err(Mismatch::Other(
                Target,
                "generic addressing needs sm_20 or later: name a state space",
            ));
        }
        match (base, space) {
            (Base::Register(register), _)
                if !register.ty.is_integer() || register.ty.bits() > 64 =>
            {
                Err(Mismatch::Type(register.ty, Type::U64))
            }
            (Base::Register(register), Some(Space::Generic | Space::Global))
                if register.ty.bits() == 32 && self.refuses_narrow_addresses() =>
            {
                Err(NARROW)
            }
            (Base::Register(_), _) | (Base::Zero, Some(Space::Local)) => Ok(()),
            (Base::Zero, _) => {
                Err(Mismatch::Other(BadOperand, "only `.local` memory has absolute addresses"))
            }
            (Base::Variable(_), None) => {
                Err(Mismatch::Wanted("a register with an address in tensor memory"))
            }
            (Base::Variable(id), Some(space)) => self.check_variable_access(id, space),
        }
    }

    fn check_variable_access(&self, id: VariableId, space: Space) -> Checked<'static> {
        let variable = self.module.variable(id);
        let is_in_window = matches!(variable.space, Space::Global | Space::Shared | Space::Local);
        if variable.space != space.storage() && !(space == Space::Generic && is_in_window) {
            return Err(Mismatch::Space(variable.space, space));
        }
        if variable.ty.class() == Class::Opaque && variable.space == Space::Global {
            return Err(Mismatch::Other(BadOperand, "a texture, sampler or surface is not memory"));
        }
        if space != Space::Param {
            return Ok(());
        }
        let is_store = self.form.opcode == Opcode::St;
        let mnemonic = &self.form.mnemonic;
        Err(match variable.role {
            Role::KernelInput | Role::Input if is_store => {
                Mismatch::Other(BadOperand, "a function's inputs are read-only")
            }
            Role::Result if !is_store => {
                Mismatch::Other(BadOperand, "a function's result is write-only")
            }
            Role::Plain if self.is_guarded => {
                Mismatch::Other(BadOperand, "an access to a call's argument or result has no guard")
            }
            Role::KernelInput if mnemonic.contains("::func") => {
                Mismatch::Other(StateSpace, "a kernel's parameter is in `.param::entry`")
            }
            Role::Input | Role::Plain if mnemonic.contains("::entry") => {
                Mismatch::Other(StateSpace, "this parameter is in `.param::func`")
            }
            _ => return Ok(()),
        })
    }

    /// The source of a `mov`, or of an instruction that converts an address of its own space.
    pub(super) fn check_address_of(
        &self,
        id: VariableId,
        is_converted: bool,
        ty: Type,
    ) -> Checked<'static> {
        let variable = self.module.variable(id);
        if is_converted && variable.space != self.form.space().storage() {
            return Err(Mismatch::Space(variable.space, self.form.space()));
        }
        if variable.space == Space::Param && variable.role == Role::Plain {
            return Err(Mismatch::Other(BadOperand, "a call's argument or result has no address"));
        }
        let is_wide = variable.ty.class() == Class::Opaque
            || (variable.space == Space::Global && self.needs_wide_addresses());
        if is_wide && ty.bits() == 32 { Err(NARROW) } else { Ok(()) }
    }
}
