//! Whether an operand fits a slot.

use super::{Checked, Mismatch, Site};
use crate::PtxBugClass;
use crate::forms::{Allows, Count, Kind, Slot, Values, is_compatible};
use crate::ir::{Base, Class, Constant, List, Operand, Space, Type};

pub(super) fn constant_fits(constant: Constant, wanted: Type) -> bool {
    match (constant, wanted) {
        (Constant::Int(_), _) => wanted.is_integer() || wanted == Type::Pred,
        (_, Type::F32 | Type::F64)
        | (Constant::Single(_), Type::B32)
        | (Constant::Double(_), Type::B64) => true,
        _ => false,
    }
}

fn members(lists: &[Operand], list: List) -> &[Operand] {
    &lists[list.start as usize..][..list.len as usize]
}

fn check_value(values: &Values, value: i64) -> Checked<'_> {
    let is_allowed = match *values {
        Values::Any => true,
        Values::Range(low, high, step) => (low..=high).contains(&value) && value % step == 0,
        Values::OneOf(ref values) => values.contains(&value),
    };
    if is_allowed { Ok(()) } else { Err(Mismatch::Value(values)) }
}

impl Site<'_> {
    #[inline]
    pub(super) fn check<'s>(
        &self,
        slot: &'s Slot,
        operand: &Operand,
        lists: &[Operand],
    ) -> Checked<'s> {
        // Nearly every operand is a register of just the right kind.
        match operand {
            Operand::Register(register) if slot.registers >> register.ty as u8 & 1 != 0 => Ok(()),
            _ => self.check_any(slot, operand, lists),
        }
    }

    fn check_any<'s>(&self, slot: &'s Slot, operand: &Operand, lists: &[Operand]) -> Checked<'s> {
        match (&slot.kind, *operand) {
            (Kind::Address(space), _) => self.check_address(*space, operand),
            (Kind::Label, Operand::Label(_))
            | (Kind::JumpTable, Operand::JumpTable(_))
            | (Kind::Sink, Operand::Sink) => Ok(()),
            (Kind::Label, _) => Err(Mismatch::Wanted("a label")),
            (Kind::JumpTable, _) => Err(Mismatch::Wanted("the label of a `.branchtargets`")),
            (Kind::Sink, _) => Err(Mismatch::Wanted("`_`")),
            (Kind::Immediate, Operand::Constant(Constant::Int(value))) => {
                check_value(&slot.values, value)
            }
            (Kind::Immediate, _) => Err(Mismatch::Wanted("an integer constant")),
            (Kind::Handle, _) => self.check_handle(operand),
            (Kind::TensorMap, Operand::Variable(_) | Operand::Sum(..)) => Ok(()),
            (Kind::TensorMap, Operand::Register(register)) => self.check_address(
                Some(Space::Generic),
                &Operand::Address(Base::Register(register), 0),
            ),
            (Kind::TensorMap, _) => Err(Mismatch::Wanted("the address of a tensor map")),
            (Kind::Tuple(slots), Operand::Tuple(list)) if slots.len() == list.len as usize => slots
                .iter()
                .zip(members(lists, list))
                .try_for_each(|(slot, member)| self.check(slot, member, lists)),
            (Kind::Tuple(slots), Operand::Address(base, 0)) if slots.len() == 1 => match base {
                Base::Register(register) => self.check_handle(&Operand::Register(register)),
                Base::Variable(id) => self.check_handle(&Operand::Variable(id)),
                Base::Zero => self.check_handle(operand),
            },
            (Kind::Tuple(slots), _) if slots.len() == 1 => Err(Mismatch::Wanted("`[handle]`")),
            (Kind::Tuple(_), _) => Err(Mismatch::Wanted("`[handle, coordinates]`")),
            (_, Operand::Pair(list))
                if slot.allows.intersects(Allows::PAIR | Allows::ONLY_PAIR) =>
            {
                let pair = members(lists, list);
                self.check_data(slot, &pair[0], lists)?;
                match pair[1] {
                    Operand::Register(register) if register.ty != Type::Pred => {
                        Err(Mismatch::Type(register.ty, Type::Pred))
                    }
                    Operand::Register(_) | Operand::Sink => Ok(()),
                    _ => Err(Mismatch::Wanted("a predicate register after `|`")),
                }
            }
            _ if slot.allows.contains(Allows::ONLY_PAIR) => {
                Err(Mismatch::Wanted("two destinations, as `d|p`"))
            }
            _ => self.check_data(slot, operand, lists),
        }
    }

    fn check_handle(&self, operand: &Operand) -> Checked<'static> {
        match *operand {
            Operand::Variable(id) if self.module.variable(id).ty.class() == Class::Opaque => Ok(()),
            Operand::Register(register)
                if is_compatible(register.ty, Type::U64, Allows::empty()) =>
            {
                Ok(())
            }
            _ => Err(Mismatch::Wanted("a texture, sampler or surface, or a 64-bit register")),
        }
    }

    fn check_data<'s>(&self, slot: &'s Slot, operand: &Operand, lists: &[Operand]) -> Checked<'s> {
        let Some(ty) = slot.ty else { return Ok(()) };
        let Operand::Vector(list) = *operand else {
            return match slot.count {
                Count::Scalar | Count::One | Count::AtLeast(1) => {
                    self.check_scalar(slot, ty, operand)
                }
                Count::Exactly(count) | Count::AtLeast(count) => Err(Mismatch::Length(count)),
            };
        };
        match slot.count {
            Count::Scalar => Err(Mismatch::Wanted("a scalar")),
            Count::One if list.len != 1 => Err(Mismatch::Wanted("a scalar")),
            Count::Exactly(count) if list.len != count => Err(Mismatch::Length(count)),
            Count::AtLeast(count) if list.len < count || !matches!(list.len, 1 | 2 | 4) => {
                Err(Mismatch::Length(count))
            }
            _ => self.check_vector(slot, ty, members(lists, list)),
        }
    }

    /// The assembler first finds one type for all the members, and then checks that.
    fn check_vector(&self, slot: &Slot, wanted: Type, members: &[Operand]) -> Checked<'static> {
        const MIXED: Mismatch =
            Mismatch::Other(PtxBugClass::TypeMismatch, "the members of a vector have one type");
        let is_written = slot.kind == Kind::Written;
        let may_mix = matches!(slot.count, Count::AtLeast(_)) && wanted == Type::B32;
        let mut common: Option<Type> = None;
        for member in members {
            let ty = match *member {
                Operand::Register(register) => register.ty,
                Operand::Special(special, _) => special.ty(),
                Operand::Sink if slot.allows.contains(Allows::SINK) => continue,
                Operand::Constant(_) if !is_written => continue,
                _ => {
                    return Err(Mismatch::Wanted(if is_written {
                        "a vector of registers"
                    } else {
                        "a vector of registers and constants"
                    }));
                }
            };
            common = Some(match common {
                Some(other) if ty.bits() != other.bits() => return Err(MIXED),
                Some(other) if ty == other => ty,
                Some(other) if may_mix || is_compatible(ty, other, Allows::empty()) => {
                    Type::B32.resized(ty.bits()).unwrap_or(ty)
                }
                Some(_) => return Err(MIXED),
                None => ty,
            });
        }
        let mut constants = members.iter().filter_map(|member| match *member {
            Operand::Constant(constant) => Some(constant),
            _ => None,
        });
        let Some(has) = common else {
            return match constants.clone().next() {
                None => Err(Mismatch::Wanted("at least one register")),
                Some(_)
                    if constants.all(|constant| {
                        constant_fits(constant, wanted) || is_untyped(constant, wanted)
                    }) =>
                {
                    Ok(())
                }
                Some(_) => Err(Mismatch::Constant(wanted)),
            };
        };
        if !may_mix
            && !constants.all(|constant| constant_fits(constant, has) || has.class() == Class::Bits)
        {
            return Err(MIXED);
        }
        let is_reinterpreted = has.is_integer()
            && has.bits() == wanted.bits()
            && matches!(wanted, Type::F16 | Type::F32 | Type::F64);
        if is_compatible(has, wanted, slot.allows) || is_reinterpreted {
            Ok(())
        } else {
            Err(Mismatch::Type(has, wanted))
        }
    }

    fn check_scalar<'s>(&self, slot: &'s Slot, wanted: Type, operand: &Operand) -> Checked<'s> {
        let register = |has: Type| {
            if is_compatible(has, wanted, slot.allows) {
                Ok(())
            } else {
                Err(Mismatch::Type(has, wanted))
            }
        };
        let integer = || if wanted.is_integer() { Ok(()) } else { Err(Mismatch::Constant(wanted)) };
        let takes_symbols = matches!(slot.kind, Kind::Moved | Kind::Pointer);
        match *operand {
            Operand::Register(has) => register(has.ty),
            Operand::Selection(has, _) if slot.allows.contains(Allows::SELECTION) => {
                register(has.ty)
            }
            Operand::Sink if slot.allows.contains(Allows::SINK) && slot.count == Count::Scalar => {
                Ok(())
            }
            _ if slot.kind == Kind::Written => Err(Mismatch::Wanted("a register")),
            Operand::Not(has) if wanted == Type::Pred => register(has.ty),
            Operand::Constant(constant) if !constant_fits(constant, wanted) => {
                Err(Mismatch::Constant(wanted))
            }
            Operand::Constant(Constant::Int(value)) => check_value(&slot.values, value),
            Operand::Constant(_) => Ok(()),
            Operand::Special(special, _) if matches!(slot.kind, Kind::Moved | Kind::Converted) => {
                let allows =
                    if special.was_narrower() { slot.allows | Allows::WIDER } else { slot.allows };
                if is_compatible(special.ty(), wanted, allows) {
                    Ok(())
                } else {
                    Err(Mismatch::Type(special.ty(), wanted))
                }
            }
            Operand::Special(..) => Err(Mismatch::Other(
                PtxBugClass::Operand,
                "only `mov` and `cvt` between integers read a special register",
            )),
            Operand::Variable(id)
            | Operand::Sum(Base::Variable(id), _)
            | Operand::Element { array: id, .. }
                if takes_symbols =>
            {
                integer()
                    .and_then(|()| self.check_address_of(id, slot.kind == Kind::Pointer, wanted))
            }
            Operand::Sum(Base::Register(base), _) if register(base.ty).is_ok() => Ok(()),
            Operand::Sum(Base::Register(base), _) if !base.ty.is_integer() => {
                Err(Mismatch::Type(base.ty, wanted))
            }
            Operand::Sum(..) => integer(),
            Operand::Function(_)
                if slot.allows.contains(Allows::LOOSE) && slot.kind != Kind::Pointer =>
            {
                Ok(())
            }
            Operand::Variable(_) => Err(Mismatch::Other(
                PtxBugClass::Operand,
                "a variable is read with `ld`, and its address taken with `mov`",
            )),
            _ => Err(Mismatch::Wanted("a register or a constant")),
        }
    }
}

/// In a vector, an integer constant passes as bits for any encoded type.
fn is_untyped(constant: Constant, wanted: Type) -> bool {
    matches!(constant, Constant::Int(_)) && wanted.class() == Class::Encoded
}
