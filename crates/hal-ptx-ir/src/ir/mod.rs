//! A parsed and validated module. Names are resolved, and scopes are gone.

mod instruction;
mod special;
mod target;
mod types;
mod words;

use std::collections::BTreeMap;
use std::ops::Range;

pub use instruction::{Base, Form, Guard, Instruction, List, Operand, Register, Selector, Shape};
pub use special::Special;
pub use target::{Architecture, FeatureSet, Version};
pub use types::{Class, Constant, Type};
pub use words::{Modifier, Modifiers, Opcode, Space};

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// An index into [`Module::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub u32);

/// An index into [`Module::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// An instruction, as its function and its index there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub function: u32,
    pub index: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub version: Version,
    pub architecture: Architecture,
    /// The `.address_size`, if it is given.
    pub address_bits: Option<u32>,
    pub forms: Vec<Form>,
    /// Those of every scope, parameters among them.
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    /// The `.file`s, by their index.
    pub files: BTreeMap<u32, String>,
}

impl Module {
    pub fn form(&self, instruction: &Instruction) -> &Form {
        &self.forms[instruction.form as usize]
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// The function with the body that calling `id` runs, or else its last declaration.
    pub fn definition(&self, id: FunctionId) -> FunctionId {
        // An alias may name a declaration, but no other alias.
        (0..2).fold(id, |id, _| self.function(id).alias.unwrap_or(id))
    }

    /// The variables that a function declares, its parameters first.
    pub fn variables_of(&self, id: FunctionId) -> impl Iterator<Item = (VariableId, &Variable)> {
        let Range { start, end } = self.function(id).variables;
        let own = (start..end).map(|index| (VariableId(index), &self.variables[index as usize]));
        own.filter(move |(_, variable)| variable.owner == Some(id))
    }

    /// The entries that the module defines.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        let functions = (0..).map(FunctionId).zip(&self.functions);
        functions.filter(|(_, function)| function.is_kernel && function.is_defined)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

/// What a variable is to the function that declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    KernelInput,
    Input,
    Result,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub space: Space,
    pub linkage: Linkage,
    pub role: Role,
    /// The function that declares it, unless the module does.
    pub owner: Option<FunctionId>,
    pub ty: Type,
    /// The N of `.vN`, or 1.
    pub vector: u32,
    pub is_array: bool,
    /// `None` for an array of no given length.
    pub bytes: Option<u64>,
    pub align: u64,
    /// The space that `.ptr` says a kernel's parameter points into.
    pub points_to: Option<Space>,
    pub initializer: Initializer,
}

impl Variable {
    /// Whether this names the shared memory whose size the launch gives.
    pub fn is_dynamic_shared(&self) -> bool {
        self.space == Space::Shared && self.bytes.is_none()
    }
}

/// A variable's first contents. What neither list covers is zero.
#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Bytes, by rising offset.
    pub runs: Vec<(u64, Vec<u8>)>,
    /// By rising offset.
    pub addresses: Vec<StoredAddress>,
}

/// An address in an initializer, or one byte of it.
#[derive(Clone, Copy, Debug)]
pub struct StoredAddress {
    pub offset: u64,
    pub symbol: Symbol,
    pub addend: i64,
    pub is_generic: bool,
    /// The bits that the address is shifted right by.
    pub shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Variable(VariableId),
    Function(FunctionId),
}

/// A function's input or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Variable(VariableId),
    /// The first of so many registers.
    Registers(Register, u32),
}

/// Registers with consecutive ids, from one declaration.
#[derive(Clone, Debug)]
pub struct RegisterNames {
    pub first: u32,
    pub name: String,
    /// Whether it was `name<count>`, and not a scalar or a vector.
    pub is_numbered: bool,
}

/// A `.loc`, which holds from an instruction up to the next one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLoc {
    pub instruction: u32,
    pub file: u32,
    pub line: u32,
}

/// A kernel, a device function, or a `.callprototype`.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub span: Span,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub is_defined: bool,
    /// The later definition of this declaration, or what `.alias` makes it another name of.
    pub alias: Option<FunctionId>,
    pub inputs: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// Those declared within it, of which a prototype may own some.
    pub variables: Range<u32>,
    /// A hash of the types, sizes and alignments of both.
    pub parameter_key: u64,
    pub required_block: Option<[u32; 3]>,
    pub max_block: Option<[u32; 3]>,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// The members of vectors and other operands that are lists.
    pub members: Vec<Operand>,
    /// The instruction that each label stands before.
    pub labels: Vec<u32>,
    /// The labels of each `.branchtargets`.
    pub jump_tables: Vec<Vec<u32>>,
    /// By rising id.
    pub registers: Vec<RegisterNames>,
    pub debug_locs: Vec<DebugLoc>,
    /// The functions and the shared and constant variables that it declares or names, each once.
    pub references: Vec<Symbol>,
    /// The first thing in it that is newer than [`Version::NEWEST`], and was passed over.
    pub unknown: Option<Span>,
}

impl Function {
    pub fn list(&self, list: List) -> &[Operand] {
        &self.members[list.start as usize..][..list.len as usize]
    }

    pub fn operands_of(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.start as usize..][..instruction.operands.len as usize]
    }

    /// The members of a vector or a pair, and any other operand as it is.
    pub fn scalars<'a>(&'a self, operand: &'a Operand) -> &'a [Operand] {
        match *operand {
            Operand::Vector(list) | Operand::Pair(list) => self.list(list),
            _ => std::slice::from_ref(operand),
        }
    }

    pub fn register_name(&self, id: u32) -> String {
        let count = self.registers.partition_point(|names| names.first <= id);
        match self.registers[..count].last() {
            Some(names) if names.is_numbered => format!("{}{}", names.name, id - names.first),
            Some(names) => names.name.clone(),
            None => String::new(),
        }
    }

    pub fn debug_loc(&self, instruction: u32) -> Option<DebugLoc> {
        let count = self.debug_locs.partition_point(|mark| mark.instruction <= instruction);
        self.debug_locs[..count].last().copied().filter(|mark| mark.line != 0)
    }
}
