//! What an instruction takes as each operand, and how the table writes that.

use super::counts::{self, Count};
use crate::ir::{Class, Form, Space, Type};

/// The sort of operand that a slot takes. Each variant's letter in the table comes first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    /// `d` is a register that is written, and `u` is one that is read as well.
    Destination,
    /// `a` is a register or a constant.
    Source,
    /// `v` is a register, a constant or a special register, as `cvt` reads.
    ConvertSource,
    /// `s` is any of those or the address of anything, as `mov` reads.
    MoveSource,
    /// `p` is a register, a constant, or the address of a variable in the instruction's state space.
    Pointer,
    /// `i` is an integer constant.
    Immediate,
    /// `m` is an address in brackets. The state space is `None` for tensor memory.
    Address(Option<Space>),
    /// `h` is a texture, a sampler or a surface.
    Handle,
    /// `t` is the generic address of a tensor map, with no brackets of its own.
    TensorMap,
    /// `l` is a label.
    Label,
    /// `j` is the label of a `.branchtargets`.
    JumpTable,
    /// `_` is the sink.
    Sink,
    /// `[a;b]` is a list in brackets.
    Tuple(Vec<Slot>),
}

bitflags::bitflags! {
    /// What else a slot takes. Each flag's character in the table comes first.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct SlotFlags: u8 {
        /// `+` allows a register that is wider than the type.
        const WIDER = 1;
        /// `_` allows the sink.
        const SINK = 2;
        /// `|` allows a second destination, which is a predicate.
        const PAIR = 4;
        /// `&` demands such a pair.
        const ONLY_PAIR = 8;
        /// `.` allows a selector, as video instructions have.
        const SELECTION = 16;
        /// `-` allows a minus sign too, as `vmad` has.
        const NEGATION = 32;
        /// This has no character. The slot has one of the mnemonic's own types, and the assembler
        /// checks those more loosely than a fixed one.
        const LOOSE = 64;
    }
}

impl SlotFlags {
    fn from_char(character: char) -> Option<Self> {
        match character {
            '+' => Some(Self::WIDER),
            '_' => Some(Self::SINK),
            '|' => Some(Self::PAIR),
            '&' => Some(Self::ONLY_PAIR),
            '.' => Some(Self::SELECTION),
            '-' => Some(Self::NEGATION),
            _ => None,
        }
    }
}

/// Whether a register of type `actual` may stand for a value of type `wanted`.
#[inline]
pub(crate) fn is_compatible(actual: Type, wanted: Type, flags: SlotFlags) -> bool {
    if actual == wanted {
        return true;
    }
    let is_wider = actual.bits() > wanted.bits() && flags.contains(SlotFlags::WIDER);
    if actual.bits() != wanted.bits() && !is_wider {
        return false;
    }
    match (actual.class(), wanted.class()) {
        (Class::Predicate, _) | (_, Class::Predicate) => false,
        (Class::Bits, Class::Encoded) => !is_wider,
        (Class::Bits, _) | (_, Class::Bits) => true,
        (Class::Signed | Class::Unsigned, Class::Signed | Class::Unsigned) => true,
        // The assembler takes an `.f16x2` register for an integer of the instruction's own type.
        _ => {
            actual == Type::F16x2
                && flags.contains(SlotFlags::LOOSE)
                && (wanted.is_integer() || matches!(wanted, Type::U16x2 | Type::S16x2))
        }
    }
}

/// The integer constants that an operand may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Values {
    Any,
    /// `{min..max}`, or `{min..max%step}` for the multiples of `step`. Both ends are included.
    Range {
        min: i64,
        max: i64,
        step: i64,
    },
    /// `{a,b}`.
    OneOf(Vec<i64>),
}

impl Values {
    fn parse(text: &str) -> Option<Self> {
        if let Some((min, rest)) = text.split_once("..") {
            let (max, step) = rest.split_once('%').unwrap_or((rest, "1"));
            Some(Self::Range {
                min: min.parse().ok()?,
                max: max.parse().ok()?,
                step: step.parse().ok()?,
            })
        } else {
            let values: Option<_> = text.split(',').map(|value| value.parse().ok()).collect();
            values.map(Self::OneOf)
        }
    }

    pub(crate) fn contains(&self, value: i64) -> bool {
        match *self {
            Self::Any => true,
            Self::Range { min, max, step } => (min..=max).contains(&value) && value % step == 0,
            Self::OneOf(ref values) => values.contains(&value),
        }
    }
}

/// What one operand must be, written `[MODIFIER?]KIND[:TYPE][FLAGS][*COUNT][{VALUES}][?]`.
///
/// - `MODIFIER?` makes the operand exist only in mnemonics with that modifier.
/// - `KIND` is the letter of a [`SlotKind`].
/// - `TYPE` is a type's name, the index of one of the mnemonic's types, `wide` for twice the size
///   of the first, or `any`. It is 0 if it is left out. For an address it is the index of one of the
///   mnemonic's state spaces, or `tensor`.
/// - `FLAGS` are the characters of [`SlotFlags`].
/// - `COUNT` makes it a vector, by a rule of [`counts::evaluate`].
/// - `VALUES` limits a constant to some [`Values`].
/// - A final `?` makes the operand optional.
///
/// So `a:u32{0..15}` is a `.u32` register or a constant up to 15, and `d_*v` is as many destinations
/// as `.vN` says, of which any may be `_`. In place of a slot, `...` stands for any further operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) kind: SlotKind,
    /// The type of the operand or of each member. `None` takes any.
    pub(crate) ty: Option<Type>,
    pub(crate) flags: SlotFlags,
    pub(crate) count: Count,
    pub(crate) values: Values,
    /// A bit for each [`Type`] of scalar register that fits. This alone settles most operands.
    scalar_register_types: u64,
}

/// The slots of one overload.
#[derive(Clone, Debug, Default)]
pub(crate) struct OperandList {
    pub(crate) slots: Vec<Slot>,
    /// Whether any further operands may follow.
    is_open: bool,
}

impl OperandList {
    /// Whether an instruction may have `count` operands.
    #[inline]
    pub(crate) fn takes(&self, count: usize) -> bool {
        count == self.slots.len() || (self.is_open && count > self.slots.len())
    }

    pub(super) fn destination_count(&self) -> u8 {
        let is_written = |slot: &&Slot| matches!(slot.kind, SlotKind::Destination | SlotKind::Sink);
        self.slots.iter().take_while(is_written).count() as u8
    }
}

/// Reads a row's operands for one mnemonic, and gives a list for each choice of the optional ones.
pub(super) fn operand_lists(operands: &[String], form: &Form) -> Option<Vec<OperandList>> {
    let mut lists = vec![OperandList::default()];
    for text in operands {
        if text == "..." {
            for list in &mut lists {
                list.is_open = true;
            }
            continue;
        }
        let is_optional = text.ends_with('?');
        let mut text = text.strip_suffix('?').unwrap_or(text);
        if let Some((modifiers, rest)) = text.split_once('?') {
            if !modifiers.split('|').any(|modifier| form.has_component(modifier)) {
                continue;
            }
            text = rest;
        }
        let slot = Slot::parse(text, form)?;
        let lists_without_it = if is_optional { lists.clone() } else { Vec::new() };
        for list in &mut lists {
            list.slots.push(slot.clone());
        }
        lists.extend(lists_without_it);
    }
    Some(lists)
}

impl Slot {
    /// Whether a scalar register of this type is known to fit. If not, it may fit all the same.
    #[inline]
    pub(crate) fn surely_takes_register(&self, ty: Type) -> bool {
        (self.scalar_register_types >> ty as u8) & 1 != 0
    }

    fn untyped(kind: SlotKind) -> Self {
        Self {
            kind,
            ty: None,
            flags: SlotFlags::empty(),
            count: Count::Scalar,
            values: Values::Any,
            scalar_register_types: 0,
        }
    }

    fn parse(text: &str, form: &Form) -> Option<Self> {
        if let Some(members) = text.strip_prefix('[') {
            let members = members.strip_suffix(']')?.split(';').map(|it| Self::parse(it, form));
            return Some(Self::untyped(SlotKind::Tuple(members.collect::<Option<_>>()?)));
        }
        let (text, values) = text.split_once('{').unwrap_or((text, ""));
        let (text, count_rule) = text.split_once('*').unwrap_or((text, ""));
        let (letter, text) = text.split_at_checked(1)?;
        let flags_start = text.trim_end_matches(|c| SlotFlags::from_char(c).is_some()).len();
        let (type_name, flags) = text.split_at(flags_start);
        let type_name = type_name.strip_prefix(':').unwrap_or("0");
        let index = type_name.parse::<usize>().ok();

        let mut slot = Self::untyped(match letter {
            "d" | "u" => SlotKind::Destination,
            "a" => SlotKind::Source,
            "v" => SlotKind::ConvertSource,
            "s" => SlotKind::MoveSource,
            "p" => SlotKind::Pointer,
            "i" => SlotKind::Immediate,
            "h" => SlotKind::Handle,
            "t" => SlotKind::TensorMap,
            "l" => SlotKind::Label,
            "j" => SlotKind::JumpTable,
            "_" => SlotKind::Sink,
            "m" if type_name == "tensor" => return Some(Self::untyped(SlotKind::Address(None))),
            "m" => {
                let space = index.and_then(|index| form.spaces.get(index).copied());
                return Some(Self::untyped(SlotKind::Address(space.or(Some(Space::Generic)))));
            }
            _ => return None,
        });
        slot.ty = match (type_name, index) {
            ("any", _) => None,
            ("wide", _) => Some(form.ty().resized(2 * form.ty().bits())?),
            (_, Some(index)) => form.types.get(index).copied(),
            (name, None) => Some(Type::from_keyword(name)?),
        };
        slot.flags = flags.chars().filter_map(SlotFlags::from_char).collect();
        slot.flags.set(SlotFlags::LOOSE, index.is_some());
        if let Some(values) = values.strip_suffix('}') {
            slot.values = Values::parse(values)?;
        }
        if !count_rule.is_empty() {
            let (count, member) = counts::evaluate(count_rule, form, slot.ty.unwrap_or(Type::B32))?;
            slot.count = count;
            slot.ty = slot.ty.and(Some(member));
        }
        slot.scalar_register_types = slot.find_scalar_register_types();
        Some(slot)
    }

    fn find_scalar_register_types(&self) -> u64 {
        use SlotKind::{ConvertSource, Destination, MoveSource, Source};

        let Some(wanted) = self.ty else { return 0 };
        let takes_scalar_register =
            matches!(self.kind, Destination | Source | MoveSource | ConvertSource)
                && matches!(self.count, Count::Scalar | Count::One)
                && !self.flags.contains(SlotFlags::ONLY_PAIR);
        if !takes_scalar_register {
            return 0;
        }
        // The types that a register may have come before the encoded ones.
        let register_types = Type::ALL.iter().take_while(|ty| ty.class() != Class::Encoded);
        let fitting = register_types.filter(|&&ty| is_compatible(ty, wanted, self.flags));
        fitting.fold(0, |set, &ty| set | (1 << ty as u8))
    }
}
