//! Instructions and their operands.

use super::index::{FunctionId, List, Span, VariableId};
use super::special::Special;
use super::types::{Constant, Type};

/// One instruction of a function's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// An index into [`Module::forms`](super::Module::forms).
    pub form: u32,
    /// The predicate that it runs under.
    pub guard: Option<Guard>,
    /// Its operands. Those of a `call` always start with its results, its target and its arguments,
    /// even where the source leaves a list out.
    pub operands: List,
    /// How many of the operands, from the first, it writes.
    pub destination_count: u8,
    /// Its text, from its guard to its `;`.
    pub span: Span,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The id of the predicate register.
    pub register: u32,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

/// An operand, or a member of one that is a list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// A scalar register.
    Register(Register),
    /// `!p`.
    Not(Register),
    /// A constant, which is already in the precision that the instruction reads.
    Constant(Constant),
    /// A special register, and the index of its `.x`, `.y` or `.z`. The index of a scalar is 0.
    Special(Special, u8),
    /// The address of a variable in its own state space.
    Variable(VariableId),
    /// `base+offset`.
    Sum(Base, i64),
    /// `[base+offset]`.
    Address(Base, i64),
    /// `array[register+constant]`.
    Element {
        /// The array.
        array: VariableId,
        /// The register, which counts elements.
        index: Option<Register>,
        /// The constant, scaled to bytes.
        offset: i32,
    },
    /// `{a, b}`, or a vector register.
    Vector(List),
    /// `a|b`.
    Pair(List),
    /// `[a, b]`, as texture and tensor instructions take.
    Tuple(List),
    /// `(a, b)` in a call.
    Arguments(List),
    /// `-a` or `a.b0` in a video instruction.
    Selection(Register, Selector),
    /// An index into [`Function::labels`](super::Function::labels).
    Label(u32),
    /// An index into [`Function::jump_tables`](super::Function::jump_tables).
    JumpTable(u32),
    /// The target of a direct call, or a function's address.
    Function(FunctionId),
    /// A function with the same parameters as all that an indirect call may reach.
    Prototype(FunctionId),
    /// `_`, which discards a result.
    Sink,
}

impl Operand {
    /// The register that it is, if it is nothing more.
    pub fn register(&self) -> Option<Register> {
        if let Self::Register(register) = *self { Some(register) } else { None }
    }
}

/// A scalar register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// It is unique within a function. Ids are sparse, since `%r<1000000>` takes that many.
    pub id: u32,
    /// The type that it is declared with.
    pub ty: Type,
}

impl Register {
    /// The register `distance` places further on in the same declaration.
    #[inline]
    pub fn offset_by(self, distance: u32) -> Self {
        Self { id: self.id + distance, ty: self.ty }
    }
}

/// What an offset is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// Nothing: the offset is an absolute address.
    Zero,
    /// The value of a register.
    Register(Register),
    /// The address of a variable.
    Variable(VariableId),
}

/// The bytes or half-words that a video instruction reads or writes. The default is the whole word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    /// Whether the operand has a minus sign.
    pub is_negated: bool,
    /// The size of each part: 8 for `.b`, and 16 for `.h`.
    pub bits: u8,
    /// How many parts it names.
    pub count: u8,
    /// The parts' indices as one decimal number, which is 3210 for `.b3210`.
    pub digits: u16,
}

impl Selector {
    /// Reads a selector without its point, such as `b3210` or `h1`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['b', 'h'])?;
        Some(Self {
            is_negated: false,
            bits: if text.starts_with('b') { 8 } else { 16 },
            count: digits.len().min(4) as u8,
            digits: digits.parse().ok()?,
        })
    }

    /// The indices of the parts, from right to left: 0, 1, 2 and 3 for `.b3210`.
    pub fn parts(self) -> impl Iterator<Item = u32> {
        (0..self.count.into()).map(move |place| u32::from(self.digits) / 10u32.pow(place) % 10)
    }
}
