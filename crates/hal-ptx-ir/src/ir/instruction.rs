//! Instructions and their operands.

use smallvec::SmallVec;

use super::{
    Class, Constant, FunctionId, Modifier, Modifiers, Opcode, Space, Span, Special, Type,
    VariableId,
};

/// The dimensions of a matrix product, as in `.m16n8k16`. A plain matrix has no `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Shape {
    fn parse(word: &str) -> Option<Self> {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        let number = |digits: &str| digits.parse::<u16>().ok().map(u32::from);
        Some(Self { m: number(m)?, n: number(n)?, k: number(k)? })
    }
}

/// An opcode with its modifiers, decoded. Instructions that are spelled alike share one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    pub mnemonic: String,
    pub opcode: Opcode,
    /// In the order written.
    pub types: SmallVec<[Type; 4]>,
    /// In the order written.
    pub spaces: SmallVec<[Space; 2]>,
    pub modifiers: Modifiers,
    /// The N of `.vN`, or 1.
    pub vector: u32,
    /// The N of `.xN`, or 1.
    pub repeat: u32,
    pub shape: Shape,
}

impl Form {
    /// Decodes any mnemonic, valid or not.
    pub fn new(mnemonic: &str) -> Self {
        let ends = mnemonic.match_indices('.').map(|(end, _)| end).chain([mnemonic.len()]);
        let opcode = ends.take(4).filter_map(|end| Opcode::from_word(&mnemonic[..end])).last();
        let mut form = Self {
            mnemonic: mnemonic.to_owned(),
            opcode: opcode.unwrap_or(Opcode::Other),
            types: SmallVec::new(),
            spaces: SmallVec::new(),
            modifiers: Modifiers::default(),
            vector: 1,
            repeat: 1,
            shape: Shape::default(),
        };
        for word in mnemonic.split('.').skip(1) {
            let numbered = |stem| word.strip_prefix(stem)?.parse::<u8>().ok().map(u32::from);
            if let Some(ty) = Type::from_word(word) {
                form.types.push(ty);
            } else if let Some(space) = Space::from_modifier(word) {
                form.spaces.push(space);
            } else if let Some(modifier) = Modifier::from_word(word) {
                form.modifiers.insert(modifier);
            } else {
                form.vector = numbered('v').unwrap_or(form.vector);
                form.repeat = numbered('x').unwrap_or(form.repeat);
                form.shape = Shape::parse(word).unwrap_or(form.shape);
            }
        }
        // Beside another type, these mean nothing.
        let is_data = |ty: &Type| !matches!(ty.class(), Class::Predicate | Class::Opaque);
        if form.types.iter().any(is_data) {
            form.types.retain(|ty| is_data(ty));
        }
        form
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(modifier)
    }

    /// The first of `modifiers` that it has.
    pub fn which(&self, modifiers: &[Modifier]) -> Option<Modifier> {
        modifiers.iter().copied().find(|&modifier| self.has(modifier))
    }

    /// The first type, or `.b32` if there is none.
    pub fn ty(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::B32)
    }

    /// The last type: that of the sources, where they differ from the destination.
    pub fn source_type(&self) -> Type {
        self.types.last().copied().unwrap_or(Type::B32)
    }

    /// The first state space.
    pub fn space(&self) -> Space {
        self.spaces.first().copied().unwrap_or(Space::Generic)
    }

    /// The bytes that a load, store or atomic moves.
    pub fn access_bytes(&self) -> u32 {
        self.ty().bytes() * self.vector
    }
}

/// A scalar register. Ids are unique in a function, and far from dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub id: u32,
    pub ty: Type,
}

/// The parts of a word that a video instruction reads or writes. The default is all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    pub is_negated: bool,
    /// Of each part.
    pub bits: u8,
    pub count: u8,
    /// The parts, as the decimal number that they are written as.
    pub digits: u16,
}

impl Selector {
    /// Reads `b3210` or `h1`.
    pub fn parse(word: &str) -> Option<Self> {
        let digits = word.strip_prefix(['b', 'h'])?;
        let (bits, count) = (if word.starts_with('b') { 8 } else { 16 }, digits.len().min(4) as u8);
        Some(Self { is_negated: false, bits, count, digits: digits.parse().ok()? })
    }

    /// From the last that is written.
    pub fn parts(self) -> impl Iterator<Item = u32> {
        (0..self.count.into()).map(move |place| u32::from(self.digits) / 10u32.pow(place) % 10)
    }
}

/// A run of a function's operands, or of their members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List {
    pub start: u32,
    pub len: u32,
}

/// What an offset is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Register(Register),
    Variable(VariableId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Register(Register),
    /// `!p`.
    Not(Register),
    /// Already in the precision that the instruction reads.
    Constant(Constant),
    /// With its component, if it has any.
    Special(Special, u8),
    /// The address of a variable in its own space.
    Variable(VariableId),
    /// `base+offset`.
    Sum(Base, i64),
    /// `[base+offset]`.
    Address(Base, i64),
    /// `array[register+index]`, with the constant index scaled to bytes.
    Element {
        array: VariableId,
        index: Option<Register>,
        offset: i32,
    },
    /// `{a, b}`, or a vector register.
    Vector(List),
    /// `a|b`.
    Pair(List),
    /// `[a, b]`.
    Tuple(List),
    /// `(a, b)`.
    Arguments(List),
    /// `-a` or `a.b0` in a video instruction.
    Selection(Register, Selector),
    /// An index into [`Function::labels`](super::Function::labels).
    Label(u32),
    /// An index into [`Function::jump_tables`](super::Function::jump_tables).
    JumpTable(u32),
    Function(FunctionId),
    /// What an indirect call may reach: a function that all of them look like.
    Prototype(FunctionId),
    /// `_`.
    Sink,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub register: u32,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// An index into [`Module::forms`](super::Module::forms).
    pub form: u32,
    pub guard: Option<Guard>,
    /// A call's are always its results, its target and its arguments.
    pub operands: List,
    /// How many of the operands, from the first, are written.
    pub destination_count: u8,
    pub span: Span,
}
