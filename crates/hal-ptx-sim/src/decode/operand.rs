//! Operands as rows. What is not a register or a constant is first worked out in a row of its own.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{Base, Operand, Register, Role, Space, Special, Type, VariableId};
use smallvec::SmallVec;

use super::op::{Address, Kind};
use super::statics::{PARAMETERS, function_address, window};
use super::{Body, Decoded};
use crate::row::Slot;

const RESERVED_SHARED_BYTES: u64 = 1024;

pub(super) type Slots = SmallVec<[Slot; 4]>;

impl Body<'_, '_> {
    pub(super) fn constant(&mut self, value: u64) -> Slot {
        self.decoder.constant(value)
    }

    pub(super) fn register(&mut self, register: Register) -> Decoded<Slot> {
        if self.function.registers.first().is_none_or(|own| register.id < own.first) {
            return Err(self.refuse("the simulator has no registers that functions share".into()));
        }
        Ok(self.frame.slot(register, false, self.site.index))
    }

    /// A variable's address in its own space, as a row and a constant to add to it.
    fn variable(&mut self, id: VariableId) -> Decoded<(Slot, u64)> {
        let variable = self.module.variable(id);
        let address = match variable.space {
            Space::Shared => Some(self.decoder.out.shared.place(Some(id), variable.bytes)),
            Space::Param if variable.role == Role::KernelInput => {
                self.decoder.parameters.get(&id).map(|offset| PARAMETERS + offset)
            }
            Space::Local | Space::Param => match self.frame.locals.get(&id) {
                Some(&offset) if self.routine > 0 => return Ok((Slot::FRAME, offset)),
                offset => offset.copied(),
            },
            _ => self.decoder.statics.address(id),
        };
        let name = quoted(&variable.name);
        let lack = || self.refuse(format!("{name} is not memory that the module defines"));
        Ok((Slot::ZERO, address.ok_or_else(lack)?))
    }

    /// An operand that is a row plus a constant, and the bits of the sum that count.
    fn sum(&mut self, operand: &Operand) -> Decoded<(Slot, u64, u64)> {
        let (base, offset) = match *operand {
            Operand::Sum(base, offset) | Operand::Address(base, offset) => (base, offset),
            Operand::Variable(id) => (Base::Variable(id), 0),
            Operand::Element { array: id, index: None, offset } => {
                (Base::Variable(id), offset.into())
            }
            Operand::Element { array: id, index: Some(index), offset } => {
                let (variable, (base, start)) = (self.module.variable(id), self.variable(id)?);
                let stride = u64::from(variable.ty.bytes() * variable.vector);
                let (ty, index) = (index.ty, self.register(index)?);
                let element = self.derive([index, base], move |[index, base, ..]| {
                    ty.extend(index).wrapping_mul(stride).wrapping_add(base)
                });
                return Ok((element, start.wrapping_add_signed(offset.into()), u64::MAX));
            }
            _ => return Err(self.left_out()),
        };
        let ((row, start), mask) = match base {
            Base::Zero => ((Slot::ZERO, 0), u64::MAX),
            Base::Register(register) => ((self.register(register)?, 0), register.ty.mask()),
            Base::Variable(id) => (self.variable(id)?, u64::MAX),
        };
        Ok((row, start.wrapping_add_signed(offset), mask))
    }

    pub(super) fn address(&mut self, space: Space, operand: &Operand) -> Decoded<Address> {
        let (base, mut offset, mask) = self.sum(operand)?;
        // A generic access to a variable goes to that variable's space.
        if let Operand::Address(Base::Variable(id), _) | Operand::Element { array: id, .. } =
            *operand
            && space == Space::Generic
        {
            offset = offset.wrapping_add(window(self.module.variable(id).space));
        }
        Ok(Address { space, base, offset, mask })
    }

    pub(super) fn source(&mut self, operand: &Operand) -> Decoded<Slot> {
        Ok(match *operand {
            Operand::Register(register) | Operand::Selection(register, _) => {
                self.register(register)?
            }
            Operand::Constant(constant) => self.constant(constant.bits()),
            Operand::Function(id) => self.constant(function_address(self.module, id)),
            Operand::Sink => Slot::SINK,
            Operand::Not(register) => {
                let predicate = self.register(register)?;
                self.derive([predicate], |[predicate, ..]| !predicate)
            }
            Operand::Special(special, component) => {
                let row = self.frame.scratch();
                self.special(row, special, component)?;
                row
            }
            _ => match self.sum(operand)? {
                (Slot::ZERO, value, _) => self.constant(value),
                (row, addend, _) => self.derive([row], move |[row, ..]| row.wrapping_add(addend)),
            },
        })
    }

    pub(super) fn special(&mut self, to: Slot, special: Special, component: u8) -> Decoded {
        if special.word().contains("cluster") {
            let why = format!("`{}` needs clusters, which the simulator lacks", special.word());
            return Err(self.refuse(why));
        }
        // Cooperative groups keep their scratch memory there.
        if special == Special::ReservedSmemOffset {
            let address = self.decoder.out.shared.place(None, Some(RESERVED_SHARED_BYTES));
            self.assign(to, [Slot::ZERO], move |_| address);
            return Ok(());
        }
        self.push(Kind::Special { to, special, component });
        Ok(())
    }

    pub(super) fn target(&mut self, operand: &Operand) -> Decoded<Slot> {
        match *operand {
            Operand::Register(register) | Operand::Selection(register, _) => {
                self.register(register)
            }
            _ => Ok(Slot::SINK),
        }
    }

    /// The rows of some operands: one for each member of a vector, and two for 128 bits.
    pub(super) fn rows(&mut self, operands: &[Operand]) -> Decoded<Slots> {
        let mut rows = Slots::new();
        for operand in operands.iter().flat_map(|operand| self.function.scalars(operand)) {
            rows.push(self.source(operand)?);
            if let Operand::Register(register @ Register { ty: Type::B128, .. }) = *operand {
                rows.push(self.frame.slot(register, true, self.site.index));
            }
        }
        Ok(rows)
    }
}
