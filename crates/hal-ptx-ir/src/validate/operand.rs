//! Whether an operand fits a slot.

use super::mismatch::{Checked, Mismatch, check_type};
use super::statement::Statement;
use crate::forms::{Count, Slot, SlotFlags, SlotKind, Values, is_compatible};
use crate::ir::{Base, Class, Constant, Operand, Space, Type};
use crate::report::PtxBugClass;

const MIXED_TYPES: Mismatch =
    Mismatch::Other(PtxBugClass::TypeMismatch, "the members of a vector have one type");

/// Whether a constant may stand for a value of type `wanted`.
pub(super) fn constant_fits(constant: Constant, wanted: Type) -> bool {
    match constant {
        Constant::Int(_) => wanted.is_integer() || wanted == Type::Pred,
        Constant::Single(_) => matches!(wanted, Type::F32 | Type::F64 | Type::B32),
        Constant::Double(_) => matches!(wanted, Type::F32 | Type::F64 | Type::B64),
    }
}

fn check_value(values: &Values, value: i64) -> Checked<'_> {
    if values.contains(value) { Ok(()) } else { Err(Mismatch::Value(values)) }
}

impl Statement<'_> {
    /// `members` has the members of all the function's operands that are lists.
    #[inline]
    pub(super) fn check_operand<'s>(
        &self,
        slot: &'s Slot,
        operand: &Operand,
        members: &[Operand],
    ) -> Checked<'s> {
        // Nearly every operand is a register of a fitting type, and that needs no call.
        match operand {
            Operand::Register(register) if slot.surely_takes_register(register.ty) => Ok(()),
            _ => self.check_by_kind(slot, operand, members),
        }
    }

    fn check_by_kind<'s>(
        &self,
        slot: &'s Slot,
        operand: &Operand,
        members: &[Operand],
    ) -> Checked<'s> {
        match (&slot.kind, *operand) {
            (SlotKind::Address(space), _) => self.check_address(*space, operand),
            (SlotKind::Handle, _) => self.check_handle(operand),
            (SlotKind::Tuple(slots), _) => self.check_tuple(slots, operand, members),

            (SlotKind::Label, Operand::Label(_)) => Ok(()),
            (SlotKind::Label, _) => Err(Mismatch::Expected("a label")),

            (SlotKind::JumpTable, Operand::JumpTable(_)) => Ok(()),
            (SlotKind::JumpTable, _) => Err(Mismatch::Expected("the label of a `.branchtargets`")),

            (SlotKind::Sink, Operand::Sink) => Ok(()),
            (SlotKind::Sink, _) => Err(Mismatch::Expected("`_`")),

            (SlotKind::Immediate, Operand::Constant(Constant::Int(value))) => {
                check_value(&slot.values, value)
            }
            (SlotKind::Immediate, _) => Err(Mismatch::Expected("an integer constant")),

            (SlotKind::TensorMap, Operand::Variable(_) | Operand::Sum(..)) => Ok(()),
            (SlotKind::TensorMap, Operand::Register(register)) => {
                let address = Operand::Address(Base::Register(register), 0);
                self.check_address(Some(Space::Generic), &address)
            }
            (SlotKind::TensorMap, _) => Err(Mismatch::Expected("the address of a tensor map")),

            (_, Operand::Pair(list))
                if slot.flags.intersects(SlotFlags::PAIR | SlotFlags::ONLY_PAIR) =>
            {
                let pair = &members[list.range()];
                self.check_data(slot, &pair[0], members)?;
                check_second_destination(&pair[1])
            }
            _ if slot.flags.contains(SlotFlags::ONLY_PAIR) => {
                Err(Mismatch::Expected("two destinations, as `d|p`"))
            }
            _ => self.check_data(slot, operand, members),
        }
    }

    fn check_tuple<'s>(
        &self,
        slots: &'s [Slot],
        operand: &Operand,
        members: &[Operand],
    ) -> Checked<'s> {
        match *operand {
            Operand::Tuple(list) if slots.len() == list.len as usize => {
                let mut pairs = slots.iter().zip(&members[list.range()]);
                pairs.try_for_each(|(slot, member)| self.check_operand(slot, member, members))
            }
            // The parser cannot tell `[handle]` from an address.
            Operand::Address(base, 0) if slots.len() == 1 => match base {
                Base::Register(register) => self.check_handle(&Operand::Register(register)),
                Base::Variable(id) => self.check_handle(&Operand::Variable(id)),
                Base::Zero => self.check_handle(operand),
            },
            _ if slots.len() == 1 => Err(Mismatch::Expected("`[handle]`")),
            _ => Err(Mismatch::Expected("`[handle, coordinates]`")),
        }
    }

    fn check_handle(&self, operand: &Operand) -> Checked<'static> {
        let is_handle = match *operand {
            Operand::Variable(id) => self.module.variable(id).ty.class() == Class::Opaque,
            Operand::Register(register) => {
                is_compatible(register.ty, Type::U64, SlotFlags::empty())
            }
            _ => false,
        };
        if is_handle {
            Ok(())
        } else {
            Err(Mismatch::Expected("a texture, sampler or surface, or a 64-bit register"))
        }
    }

    /// Checks a value that is read or written, which is a scalar or a vector.
    fn check_data<'s>(
        &self,
        slot: &'s Slot,
        operand: &Operand,
        members: &[Operand],
    ) -> Checked<'s> {
        let Some(ty) = slot.ty else { return Ok(()) };
        let Operand::Vector(list) = *operand else {
            return match slot.count {
                Count::Scalar | Count::One | Count::AtLeast(1) => {
                    self.check_scalar(slot, ty, operand)
                }
                Count::Exactly(length) | Count::AtLeast(length) => Err(Mismatch::Length(length)),
            };
        };
        match slot.count {
            Count::Scalar => Err(Mismatch::Expected("a scalar")),
            Count::One if list.len != 1 => Err(Mismatch::Expected("a scalar")),
            Count::Exactly(length) if list.len != length => Err(Mismatch::Length(length)),
            Count::AtLeast(length) if list.len < length || !matches!(list.len, 1 | 2 | 4) => {
                Err(Mismatch::Length(length))
            }
            _ => check_vector(slot, ty, &members[list.range()]),
        }
    }

    fn check_scalar<'s>(&self, slot: &'s Slot, wanted: Type, operand: &Operand) -> Checked<'s> {
        let flags = slot.flags;
        let check_takes_address =
            || if wanted.is_integer() { Ok(()) } else { Err(Mismatch::Constant(wanted)) };
        match *operand {
            Operand::Register(register) => check_type(register.ty, wanted, flags),
            Operand::Selection(register, selector) if flags.contains(SlotFlags::SELECTION) => {
                if selector.is_negated && !flags.contains(SlotFlags::NEGATION) {
                    let reason = "only the sources of `vmad` may be negated";
                    return Err(Mismatch::Other(PtxBugClass::Operand, reason));
                }
                check_type(register.ty, wanted, flags)
            }
            Operand::Sink if flags.contains(SlotFlags::SINK) && slot.count == Count::Scalar => {
                Ok(())
            }
            _ if slot.kind == SlotKind::Destination => Err(Mismatch::Expected("a register")),

            Operand::Not(register) if wanted == Type::Pred => {
                check_type(register.ty, wanted, flags)
            }

            Operand::Constant(constant) if !constant_fits(constant, wanted) => {
                Err(Mismatch::Constant(wanted))
            }
            Operand::Constant(Constant::Int(value)) => check_value(&slot.values, value),
            Operand::Constant(_) => Ok(()),

            Operand::Special(special, _)
                if matches!(slot.kind, SlotKind::MoveSource | SlotKind::ConvertSource) =>
            {
                let flags = if special.was_narrower() { flags | SlotFlags::WIDER } else { flags };
                check_type(special.ty(), wanted, flags)
            }
            Operand::Special(..) => Err(Mismatch::Other(
                PtxBugClass::Operand,
                "only `mov` and `cvt` between integers read a special register",
            )),

            Operand::Variable(id)
            | Operand::Sum(Base::Variable(id), _)
            | Operand::Element { array: id, .. }
                if matches!(slot.kind, SlotKind::MoveSource | SlotKind::Pointer) =>
            {
                check_takes_address()?;
                self.check_address_of(id, slot.kind == SlotKind::Pointer, wanted)
            }
            Operand::Variable(_) => Err(Mismatch::Other(
                PtxBugClass::Operand,
                "a variable is read with `ld`, and its address taken with `mov`",
            )),

            // The assembler takes `register+constant` as any source, and widens an integer base.
            Operand::Sum(Base::Register(base), _)
                if !base.ty.is_integer() || is_compatible(base.ty, wanted, flags) =>
            {
                check_type(base.ty, wanted, flags)
            }
            Operand::Sum(..) => check_takes_address(),

            Operand::Function(_)
                if flags.contains(SlotFlags::LOOSE) && slot.kind != SlotKind::Pointer =>
            {
                Ok(())
            }
            _ => Err(Mismatch::Expected("a register or a constant")),
        }
    }
}

/// Checks the `p` of `d|p`.
fn check_second_destination(operand: &Operand) -> Checked<'static> {
    match *operand {
        Operand::Register(register) if register.ty != Type::Pred => {
            Err(Mismatch::Type { actual: register.ty, wanted: Type::Pred })
        }
        Operand::Register(_) | Operand::Sink => Ok(()),
        _ => Err(Mismatch::Expected("a predicate register after `|`")),
    }
}

/// The assembler first finds one type for all of a vector's registers, and then checks that type.
fn check_vector(slot: &Slot, wanted: Type, members: &[Operand]) -> Checked<'static> {
    // A position in a layered texture has an integer layer beside its floats.
    let may_mix = matches!(slot.count, Count::AtLeast(_)) && wanted == Type::B32;
    let mut constants = members.iter().filter_map(|member| match *member {
        Operand::Constant(constant) => Some(constant),
        _ => None,
    });
    let Some(actual) = common_type(slot, members, may_mix)? else {
        return check_constant_vector(constants, wanted);
    };
    let takes_any_constant = may_mix || actual.class() == Class::Bits;
    if !takes_any_constant && !constants.all(|constant| constant_fits(constant, actual)) {
        return Err(MIXED_TYPES);
    }
    // Unlike a scalar, a vector of integers passes for one of floats of the same size.
    let is_reinterpreted = actual.is_integer()
        && actual.bits() == wanted.bits()
        && matches!(wanted, Type::F16 | Type::F32 | Type::F64);
    if is_reinterpreted { Ok(()) } else { check_type(actual, wanted, slot.flags) }
}

/// The type of a vector's registers, or `None` if it has none. It is `.bN` if they differ.
fn common_type(
    slot: &Slot,
    members: &[Operand],
    may_mix: bool,
) -> Result<Option<Type>, Mismatch<'static>> {
    let is_written = slot.kind == SlotKind::Destination;
    let mut common: Option<Type> = None;
    for member in members {
        let ty = match *member {
            Operand::Register(register) => register.ty,
            Operand::Special(special, _) => special.ty(),
            Operand::Sink if slot.flags.contains(SlotFlags::SINK) => continue,
            _ if is_written => return Err(Mismatch::Expected("a vector of registers")),
            Operand::Constant(_) => continue,
            _ => return Err(Mismatch::Expected("a vector of registers and constants")),
        };
        common = Some(match common {
            None => ty,
            Some(earlier) if ty == earlier => ty,
            Some(earlier) if ty.bits() != earlier.bits() => return Err(MIXED_TYPES),
            Some(earlier) if may_mix || is_compatible(ty, earlier, SlotFlags::empty()) => {
                Type::B32.resized(ty.bits()).unwrap_or(ty)
            }
            Some(_) => return Err(MIXED_TYPES),
        });
    }
    Ok(common)
}

/// Checks a vector that has no register.
fn check_constant_vector(
    constants: impl Iterator<Item = Constant>,
    wanted: Type,
) -> Checked<'static> {
    let mut constants = constants.peekable();
    if constants.peek().is_none() {
        return Err(Mismatch::Expected("at least one register"));
    }
    // In a vector, an integer passes as the bits of any encoded type.
    let fits = |constant| {
        constant_fits(constant, wanted)
            || (matches!(constant, Constant::Int(_)) && wanted.class() == Class::Encoded)
    };
    if constants.all(fits) { Ok(()) } else { Err(Mismatch::Constant(wanted)) }
}
