//! What an instruction takes as each operand.

use super::counts::{self, Count};
use crate::ir::{Class, Form, Space, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `d`, or `u` if it is read as well: a register.
    Written,
    /// `a`: a register or a constant.
    Read,
    /// `v`: that, or a special register.
    Converted,
    /// `s`: that, or the address of anything.
    Moved,
    /// `p`: a register, a constant, or the address of a variable in the instruction's space.
    Pointer,
    /// `i`: an integer constant.
    Immediate,
    /// `m`: an address in a space; `None` for tensor memory.
    Address(Option<Space>),
    /// `h`: a texture, sampler or surface.
    Handle,
    /// `t`: the generic address of a tensor map, with no brackets of its own.
    TensorMap,
    /// `l`.
    Label,
    /// `j`: the label of a `.branchtargets`.
    JumpTable,
    /// `_`.
    Sink,
    /// `[a;b]`.
    Tuple(Vec<Slot>),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Allows: u8 {
        /// `+`: a wider register.
        const WIDER = 1;
        /// `_`: the sink.
        const SINK = 2;
        /// `|`: a second destination, which is a predicate.
        const PAIR = 4;
        /// `&`: nothing but such a pair.
        const ONLY_PAIR = 8;
        /// `.`: a sign or a selector, as video instructions have.
        const SELECTION = 16;
        /// The type is the instruction's own, which the assembler checks more loosely.
        const LOOSE = 32;
    }
}

/// Whether a register of type `has` may stand for a value of type `wanted`.
#[inline]
pub(crate) fn is_compatible(has: Type, wanted: Type, allows: Allows) -> bool {
    if has == wanted {
        return true;
    }
    let is_wider = has.bits() > wanted.bits() && allows.contains(Allows::WIDER);
    if has.bits() != wanted.bits() && !is_wider {
        return false;
    }
    match (has.class(), wanted.class()) {
        (Class::Predicate, _) | (_, Class::Predicate) => false,
        (Class::Bits, Class::Encoded) => !is_wider,
        (Class::Bits, _) | (_, Class::Bits) => true,
        (Class::Signed | Class::Unsigned, Class::Signed | Class::Unsigned) => true,
        _ => {
            has == Type::F16x2
                && allows.contains(Allows::LOOSE)
                && (wanted.is_integer() || matches!(wanted, Type::U16x2 | Type::S16x2))
        }
    }
}

/// The constants that an operand may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Values {
    Any,
    /// `{low..high}` or `{low..high%step}`, inclusive.
    Range(i64, i64, i64),
    /// `{a,b}`.
    OneOf(Vec<i64>),
}

impl Values {
    fn parse(text: &str) -> Option<Self> {
        let Some((low, rest)) = text.split_once("..") else {
            return text
                .split(',')
                .map(|value| value.parse().ok())
                .collect::<Option<_>>()
                .map(Self::OneOf);
        };
        let (high, step) = rest.split_once('%').unwrap_or((rest, "1"));
        Some(Self::Range(low.parse().ok()?, high.parse().ok()?, step.parse().ok()?))
    }
}

/// Written `[MODIFIER?]KIND[:TYPE][ALLOWS][*COUNT][{VALUES}][?]`.
///
/// `MODIFIER?` makes it exist only with that modifier, and a final `?` makes it optional. `TYPE` is
/// a name, the index of one of the instruction's types (0 if left out), `wide` for twice the first,
/// or `any`. For an address it picks a space in the same way. `COUNT` is a number or a rule of
/// `counts.rs`. `...` stands for any further operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) kind: Kind,
    pub(crate) ty: Option<Type>,
    pub(crate) allows: Allows,
    pub(crate) count: Count,
    pub(crate) values: Values,
    /// A bit for each type of scalar register that fits, which is all that most operands need.
    pub(crate) registers: u64,
}

/// One way to give an instruction its operands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    /// Whether any operands may follow.
    pub(crate) is_open: bool,
}

/// A layout for each choice of the optional operands.
pub(super) fn layouts(operands: &[String], form: &Form) -> Option<Vec<Layout>> {
    let mut layouts = vec![Layout::default()];
    for text in operands {
        if text == "..." {
            layouts.iter_mut().for_each(|layout| layout.is_open = true);
            continue;
        }
        let optional = text.strip_suffix('?');
        let mut text = optional.unwrap_or(text);
        if let Some((modifiers, rest)) = text.split_once('?') {
            if !form
                .mnemonic
                .split('.')
                .any(|word| modifiers.split('|').any(|wanted| wanted == word))
            {
                continue;
            }
            text = rest;
        }
        let slot = Slot::parse(text, form)?;
        let without = optional.map(|_| layouts.clone());
        layouts.iter_mut().for_each(|layout| layout.slots.push(slot.clone()));
        layouts.extend(without.into_iter().flatten());
    }
    Some(layouts)
}

impl Slot {
    fn parse(text: &str, form: &Form) -> Option<Self> {
        let mut slot = Self {
            kind: Kind::Read,
            ty: None,
            allows: Allows::empty(),
            count: Count::Scalar,
            values: Values::Any,
            registers: 0,
        };
        if let Some(members) = text.strip_prefix('[') {
            let members =
                members.strip_suffix(']')?.split(';').map(|member| Self::parse(member, form));
            return Some(Self { kind: Kind::Tuple(members.collect::<Option<_>>()?), ..slot });
        }
        let (text, values) = text.split_once('{').unwrap_or((text, ""));
        if let Some(values) = values.strip_suffix('}') {
            slot.values = Values::parse(values)?;
        }
        let (text, count) = text.split_once('*').unwrap_or((text, ""));
        let (kind, text) = text.split_at_checked(1)?;
        let name = text.trim_end_matches(['+', '_', '|', '&', '.']);
        for mark in text[name.len()..].chars() {
            slot.allows |= Allows::from_bits_truncate(1 << "+_|&.".find(mark)?);
        }
        let name = name.strip_prefix(':').unwrap_or("0");
        let index = name.parse::<usize>().ok();
        slot.kind = match kind {
            "d" | "u" => Kind::Written,
            "a" => Kind::Read,
            "v" => Kind::Converted,
            "s" => Kind::Moved,
            "p" => Kind::Pointer,
            "i" => Kind::Immediate,
            "h" => Kind::Handle,
            "t" => Kind::TensorMap,
            "l" => Kind::Label,
            "j" => Kind::JumpTable,
            "_" => Kind::Sink,
            "m" => {
                let space = index.and_then(|index| form.spaces.get(index).copied());
                let space = (name != "tensor").then_some(space.unwrap_or(Space::Generic));
                return Some(Self { kind: Kind::Address(space), ..slot });
            }
            _ => return None,
        };
        slot.ty = match (name, index) {
            ("any", _) => None,
            ("wide", _) => Some(form.ty().resized(2 * form.ty().bits())?),
            (_, Some(index)) => form.types.get(index).copied(),
            _ => Some(Type::from_word(name)?),
        };
        slot.allows.set(Allows::LOOSE, index.is_some());
        if !count.is_empty() {
            let (count, ty) = counts::count(count, form, slot.ty.unwrap_or(Type::B32))?;
            (slot.count, slot.ty) = (count, slot.ty.and(Some(ty)));
        }
        let takes_scalars = matches!(slot.count, Count::Scalar | Count::One)
            && !slot.allows.contains(Allows::ONLY_PAIR);
        if let (Kind::Written | Kind::Read | Kind::Moved | Kind::Converted, Some(wanted), true) =
            (&slot.kind, slot.ty, takes_scalars)
        {
            let fitting = Type::ALL
                .iter()
                .take_while(|ty| ty.class() != Class::Encoded)
                .filter(|&&has| is_compatible(has, wanted, slot.allows));
            slot.registers = fitting.fold(0, |set, &ty| set | 1 << ty as u8);
        }
        Some(slot)
    }
}
