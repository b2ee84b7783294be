//! Kernels, device functions and prototypes.

use std::ops::Range;

use super::index::{FunctionId, List, Span, Symbol, VariableId};
use super::instruction::{Base, Instruction, Operand, Register};
use super::variable::Linkage;

/// A formal input or return parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A `.param`.
    Variable(VariableId),
    /// A `.reg`, as its first register and the length of its vector, which is 1 for a scalar.
    Registers(Register, u32),
}

/// The name of the registers that one declarator makes. Their ids are consecutive.
#[derive(Clone, Debug)]
pub struct RegisterNames {
    /// The id of the first.
    pub first: u32,
    /// The declared name, such as `%r` for `%r<8>`.
    pub name: String,
    /// Whether the name is parameterized, as in `%r<8>`.
    pub is_numbered: bool,
}

/// A `.loc`, which holds from one instruction until the next `.loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLoc {
    /// The index of the first instruction that it holds for.
    pub instruction: u32,
    /// A key of [`Module::files`](super::Module::files).
    pub file: u32,
    /// The line in that file, from 1. Compilers write 0 for code that has no line.
    pub line: u32,
}

/// A kernel, a device function, or a `.callprototype`.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Where its head has that name.
    pub span: Span,
    /// Its linking directive.
    pub linkage: Linkage,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Whether it has a body.
    pub is_defined: bool,
    /// The later definition of this declaration, or the function that `.alias` makes it a name of.
    pub alias: Option<FunctionId>,
    /// Its input parameters.
    pub inputs: Vec<Parameter>,
    /// Its return parameters.
    pub results: Vec<Parameter>,
    /// The ids of the variables declared within it. A prototype in its body owns some of them.
    pub variables: Range<u32>,
    /// A hash of the types, sizes and alignments of its parameters. Two functions that can be
    /// called in the same way have the same key.
    pub parameter_key: u64,
    /// Its `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// Its `.maxntid`.
    pub max_block: Option<[u32; 3]>,
    /// Its `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    /// Its `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
    /// Whether it has `.explicitcluster`, and so must be launched in clusters.
    pub needs_cluster: bool,
    /// Whether it has `.blocksareclusters`, so that a launch counts clusters and not blocks.
    pub counts_clusters: bool,
    /// Its body.
    pub instructions: Vec<Instruction>,
    /// The operands of all its instructions.
    pub operands: Vec<Operand>,
    /// The members of those operands that are lists, such as vectors.
    pub members: Vec<Operand>,
    /// For each label, the index of the instruction that it stands before.
    pub labels: Vec<u32>,
    /// For each `.branchtargets`, its labels.
    pub jump_tables: Vec<Vec<u32>>,
    /// The names of its registers, by rising id.
    pub registers: Vec<RegisterNames>,
    /// Its `.loc` directives, in order.
    pub debug_locs: Vec<DebugLoc>,
    /// The functions and the shared and constant variables that it declares or names, each once.
    pub references: Vec<Symbol>,
    /// The first thing in it that was skipped because the module is newer than
    /// [`Version::NEWEST`](super::Version::NEWEST). Such a function is incomplete, and cannot run.
    pub unknown: Option<Span>,
}

impl Function {
    /// The members of an operand that is a list.
    #[inline]
    pub fn list(&self, list: List) -> &[Operand] {
        &self.members[list.range()]
    }

    /// The operands of one of its instructions, with the destinations first.
    #[inline]
    pub fn operands_of(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.range()]
    }

    /// The members of a vector or a pair, or else the operand itself.
    pub fn scalars<'a>(&'a self, operand: &'a Operand) -> &'a [Operand] {
        match *operand {
            Operand::Vector(list) | Operand::Pair(list) => self.list(list),
            _ => std::slice::from_ref(operand),
        }
    }

    /// Visits the id of each register in some operands, and in their members.
    pub fn for_each_register(&self, operands: &[Operand], visit: &mut impl FnMut(u32)) {
        for operand in operands {
            match *operand {
                Operand::Register(register)
                | Operand::Not(register)
                | Operand::Selection(register, _)
                | Operand::Element { index: Some(register), .. }
                | Operand::Sum(Base::Register(register), _)
                | Operand::Address(Base::Register(register), _) => visit(register.id),
                Operand::Vector(list)
                | Operand::Pair(list)
                | Operand::Tuple(list)
                | Operand::Arguments(list) => self.for_each_register(self.list(list), visit),
                _ => {}
            }
        }
    }

    /// The index of the instruction that a label stands before.
    pub fn label_target(&self, label: u32) -> u32 {
        self.labels[label as usize]
    }

    /// The indices of the instructions that a `.branchtargets` leads to.
    pub fn jump_table_targets(&self, table: u32) -> impl Iterator<Item = u32> {
        self.jump_tables[table as usize].iter().map(|&label| self.label_target(label))
    }

    /// The name of a register as the source has it. It is empty if the module declares the register.
    pub fn register_name(&self, id: u32) -> String {
        let count = self.registers.partition_point(|names| names.first <= id);
        match self.registers[..count].last() {
            Some(names) if names.is_numbered => format!("{}{}", names.name, id - names.first),
            Some(names) => names.name.clone(),
            None => String::new(),
        }
    }

    /// The `.loc` that holds for the instruction with this index, unless it names no line.
    pub fn debug_loc(&self, instruction: u32) -> Option<DebugLoc> {
        let count = self.debug_locs.partition_point(|loc| loc.instruction <= instruction);
        self.debug_locs[..count].last().copied().filter(|loc| loc.line != 0)
    }
}
