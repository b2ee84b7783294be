//! Operands as slots. One that is not a register or a constant is first computed into a scratch row.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{Base, Operand, Register, Role, Space, Special, Type, VariableId};

use super::frame::Half;
use super::op::{Address, Kind};
use super::statics::{PARAMETERS, function_address, window};
use super::{Decoded, FunctionDecoder};
use crate::row::{Slot, Slots};

/// How much shared memory the driver reserves in each block.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// The value `(base + offset) & mask`, where only `base` is not known until the kernel runs.
struct Sum {
    base: Slot,
    offset: u64,
    mask: u64,
}

impl Sum {
    fn new(base: Slot, offset: u64) -> Self {
        Self { base, offset, mask: u64::MAX }
    }

    fn plus(self, addend: i64) -> Self {
        Self { offset: self.offset.wrapping_add_signed(addend), ..self }
    }
}

/// The value of an operand that validation has found to be a constant.
pub(super) fn immediate(operand: &Operand) -> u64 {
    match operand {
        Operand::Constant(constant) => constant.bits(),
        _ => 0,
    }
}

impl FunctionDecoder<'_, '_> {
    /// The slot that has an operand's value.
    pub(super) fn source(&mut self, operand: &Operand) -> Decoded<Slot> {
        Ok(match *operand {
            Operand::Register(register) | Operand::Selection(register, _) => {
                self.register(register)?
            }
            Operand::Constant(constant) => self.kernel.constant(constant.bits()),
            Operand::Function(id) => self.kernel.constant(function_address(self.module, id)),
            Operand::Sink => Slot::SINK,
            Operand::Not(register) => {
                let predicate = self.register(register)?;
                self.temporary([predicate], |[predicate, ..]| !predicate)
            }
            Operand::Special(special, component) => {
                let slot = self.frame.scratch();
                self.read_special(slot, special, component);
                slot
            }
            _ => {
                let Sum { base, offset, .. } = self.sum(operand)?;
                if base == Slot::ZERO {
                    self.kernel.constant(offset)
                } else {
                    self.temporary([base], move |[base, ..]| base.wrapping_add(offset))
                }
            }
        })
    }

    /// The slot that a scalar result goes to.
    pub(super) fn destination(&mut self, operand: &Operand) -> Decoded<Slot> {
        match *operand {
            Operand::Register(register) | Operand::Selection(register, _) => {
                self.register(register)
            }
            _ => Ok(Slot::SINK),
        }
    }

    /// The slots of some operands: one for each member of a vector or a pair, and two for 128 bits.
    pub(super) fn slots(&mut self, operands: &[Operand]) -> Decoded<Slots> {
        let mut slots = Slots::new();
        for operand in operands.iter().flat_map(|operand| self.function.scalars(operand)) {
            slots.push(self.source(operand)?);
            if let Operand::Register(register) = *operand
                && register.ty == Type::B128
            {
                slots.push(self.frame.slot(register, Half::High, self.site.index));
            }
        }
        Ok(slots)
    }

    pub(super) fn register(&mut self, register: Register) -> Decoded<Slot> {
        // The registers that a module declares, as it may before PTX 3.0, have the lowest ids.
        if self.function.registers.first().is_none_or(|own| register.id < own.first) {
            return Err(self.error("the simulator has no registers that functions share"));
        }
        Ok(self.frame.slot(register, Half::Low, self.site.index))
    }

    /// The address that an instruction which names the state space `space` accesses.
    pub(super) fn address(&mut self, space: Space, operand: &Operand) -> Decoded<Address> {
        let Sum { base, mut offset, mask } = self.sum(operand)?;
        // A generic access to a variable goes to that variable's state space.
        if let Operand::Address(Base::Variable(id), _) | Operand::Element { array: id, .. } =
            *operand
            && space == Space::Generic
        {
            offset = offset.wrapping_add(window(self.module.variable(id).space));
        }
        Ok(Address { space, base, offset, mask })
    }

    /// Emits a read of a special register into the slot `to`.
    pub(super) fn read_special(&mut self, to: Slot, special: Special, component: u8) {
        if special == Special::ReservedSmemOffset {
            // Cooperative groups keep their scratch memory there, so it must really exist.
            let address = self.kernel.executable.shared.place(None, Some(RESERVED_SHARED_BYTES), 1);
            self.assign(to, [Slot::ZERO], move |_| address);
        } else {
            self.emit(Kind::Special { to, special, component });
        }
    }

    /// Decodes an operand that is an address or a sum.
    fn sum(&mut self, operand: &Operand) -> Decoded<Sum> {
        match *operand {
            Operand::Sum(base, offset) | Operand::Address(base, offset) => {
                Ok(self.base(base)?.plus(offset))
            }
            Operand::Variable(id) => self.variable_address(id),
            Operand::Element { array, index, offset } => {
                let mut element = self.variable_address(array)?;
                if let Some(register) = index {
                    let stride = u64::from(self.module.variable(array).element_bytes());
                    let index = self.register(register)?;
                    element.base =
                        self.temporary([index, element.base], move |[index, base, ..]| {
                            register.ty.extend(index).wrapping_mul(stride).wrapping_add(base)
                        });
                }
                Ok(element.plus(offset.into()))
            }
            _ => Err(self.unsupported()),
        }
    }

    fn base(&mut self, base: Base) -> Decoded<Sum> {
        match base {
            Base::Zero => Ok(Sum::new(Slot::ZERO, 0)),
            // An address in a 32-bit register wraps at 32 bits.
            Base::Register(register) => {
                Ok(Sum { base: self.register(register)?, offset: 0, mask: register.ty.mask() })
            }
            Base::Variable(id) => self.variable_address(id),
        }
    }

    /// A variable's address in its own state space.
    fn variable_address(&mut self, id: VariableId) -> Decoded<Sum> {
        let variable = self.module.variable(id);
        let mut base = Slot::ZERO;
        let offset = match variable.space {
            Space::Shared => {
                Some(self.kernel.executable.shared.place(Some(id), variable.bytes, variable.align))
            }
            Space::Param if variable.role == Role::KernelInput => {
                self.kernel.parameter_offsets.get(&id).map(|offset| PARAMETERS + offset)
            }
            Space::Local | Space::Param => {
                // A kernel's frame is at the bottom of the stack, so its addresses are constants.
                if !self.is_kernel() {
                    base = Slot::FRAME;
                }
                self.frame.local_offsets.get(&id).copied()
            }
            _ => self.kernel.statics.address(id),
        };
        let Some(offset) = offset else {
            let name = quoted(&variable.name);
            return Err(self.error(format!("{name} is not memory that the module defines")));
        };
        Ok(Sum::new(base, offset))
    }
}
