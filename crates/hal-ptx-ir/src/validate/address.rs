//! Addresses, and the state spaces of the variables in them.

use super::mismatch::{Checked, Mismatch};
use super::statement::Statement;
use crate::ir::{Base, Class, Opcode, Operand, Register, Role, Space, Type, VariableId};
use crate::report::PtxBugClass::{Operand as BadOperand, StateSpace, Target, TypeMismatch};

const NARROW_ADDRESS: Mismatch =
    Mismatch::Other(TypeMismatch, "a global or generic address has 64 bits");

impl Statement<'_> {
    /// Whether global and generic addresses must have 64 bits. They may have 32 only before sm_90,
    /// in a module that does not say `.address_size 64`.
    pub(super) fn needs_wide_addresses(&self) -> bool {
        self.module.address_bits == Some(64) || self.module.architecture.number >= 90
    }

    /// Checks `[base+offset]` or `array[index]`. `space` is `None` for tensor memory.
    pub(super) fn check_address(
        &self,
        space: Option<Space>,
        operand: &Operand,
    ) -> Checked<'static> {
        let base = match *operand {
            Operand::Address(base, _) => base,
            Operand::Element { array, .. } => Base::Variable(array),
            _ => return Err(Mismatch::Expected("an address in brackets")),
        };
        if space == Some(Space::Generic) && self.module.architecture.number < 20 {
            let reason = "generic addressing needs sm_20 or later: name a state space";
            return Err(Mismatch::Other(Target, reason));
        }
        match (base, space) {
            (Base::Register(register), _) => self.check_base_register(register, space),
            (Base::Zero, Some(Space::Local)) => Ok(()),
            (Base::Zero, _) => {
                Err(Mismatch::Other(BadOperand, "only `.local` memory has absolute addresses"))
            }
            (Base::Variable(id), Some(space)) => self.check_variable_access(id, space),
            (Base::Variable(_), None) => {
                Err(Mismatch::Expected("a register with an address in tensor memory"))
            }
        }
    }

    /// Checks that a variable's address may be read as a value of type `ty`.
    ///
    /// `mov` takes any variable. An instruction such as `cvta` takes only one that `is_in_own_space`.
    pub(super) fn check_address_of(
        &self,
        id: VariableId,
        is_in_own_space: bool,
        ty: Type,
    ) -> Checked<'static> {
        let variable = self.module.variable(id);
        if is_in_own_space && variable.space != self.form.space().storage() {
            return Err(Mismatch::Space { actual: variable.space, wanted: self.form.space() });
        }
        if variable.is_call_parameter() {
            return Err(Mismatch::Other(BadOperand, "a call's argument or result has no address"));
        }
        let is_wide = variable.ty.class() == Class::Opaque
            || (variable.space == Space::Global && self.needs_wide_addresses());
        if is_wide && ty.bits() == 32 { Err(NARROW_ADDRESS) } else { Ok(()) }
    }

    fn check_base_register(&self, register: Register, space: Option<Space>) -> Checked<'static> {
        if !register.ty.is_integer() || register.ty.bits() > 64 {
            return Err(Mismatch::Type { actual: register.ty, wanted: Type::U64 });
        }
        let is_narrow = register.ty.bits() == 32
            && matches!(space, Some(Space::Generic | Space::Global))
            && self.needs_wide_addresses();
        if is_narrow && !self.widens_addresses() { Err(NARROW_ADDRESS) } else { Ok(()) }
    }

    /// Whether the assembler widens a 32-bit address for this instruction. It does so for all but the
    /// ordinary accesses and cache hints.
    fn widens_addresses(&self) -> bool {
        let form = self.form;
        let is_access =
            matches!(form.stem(), "ld" | "ldu" | "st" | "atom" | "red" | "multimem" | "mbarrier");
        let is_hint = matches!(form.stem(), "prefetch" | "prefetchu" | "discard" | "applypriority");
        let is_asynchronous =
            ["async", "bulk", "tensormap"].iter().any(|it| form.has_component(it));
        is_asynchronous || !(is_access || is_hint)
    }

    fn check_variable_access(&self, id: VariableId, space: Space) -> Checked<'static> {
        let variable = self.module.variable(id);
        let is_reached_generically = space == Space::Generic
            && matches!(variable.space, Space::Global | Space::Shared | Space::Local);
        if variable.space != space.storage() && !is_reached_generically {
            return Err(Mismatch::Space { actual: variable.space, wanted: space });
        }
        if variable.ty.class() == Class::Opaque && variable.space == Space::Global {
            return Err(Mismatch::Other(BadOperand, "a texture, sampler or surface is not memory"));
        }
        if space == Space::Param { self.check_parameter_access(variable.role) } else { Ok(()) }
    }

    fn check_parameter_access(&self, role: Role) -> Checked<'static> {
        let is_store = self.form.opcode == Opcode::St;
        let mnemonic = &self.form.mnemonic;
        Err(match role {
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
}
