//! A SPIR-V module taken apart, so that instructions can be added and its functions rewritten.

use spirv::{ExecutionModel, Op, StorageClass, Word};

use crate::instructions::{HEADER_WORDS, instructions, string, write_instruction};

#[derive(Clone)]
pub(super) struct Instruction {
    pub(super) op: Op,
    /// With the result's type and id first, if it has them.
    pub(super) operands: Vec<Word>,
}

impl Instruction {
    pub(super) fn new(op: Op, operands: &[Word]) -> Self {
        Self { op, operands: operands.to_vec() }
    }

    /// Whether an operand may name a result inside a function, and is no literal that only looks like one.
    /// It knows the instructions of the capabilities that a device may allow.
    pub(super) fn is_id(&self, index: usize) -> bool {
        use Op::*;
        let is_grouped = (GroupNonUniformIAdd as Word..=GroupNonUniformLogicalXor as Word)
            .contains(&(self.op as Word));
        match self.op {
            SelectionMerge | Switch => index < 1,
            LoopMerge | Store | CopyMemory => index < 2,
            BranchConditional | Load | ArrayLength | CompositeExtract => index < 3,
            CompositeInsert | VectorShuffle | SDot | UDot | SUDot => index < 4,
            SDotAccSat
            | UDotAccSat
            | SUDotAccSat
            | CooperativeMatrixLoadKHR
            | CooperativeMatrixMulAddKHR => index < 5,
            CooperativeMatrixStoreKHR => index < 4,
            Variable => index != 2,
            ExtInst | ImageWrite | GroupNonUniformBallotBitCount => index != 3,
            ImageSampleExplicitLod | ImageSampleProjExplicitLod | ImageFetch | ImageRead => {
                index != 4
            }
            ImageSampleDrefExplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageGather
            | ImageDrefGather => index != 5,
            _ => !is_grouped || index != 3,
        }
    }
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) label: Word,
    /// It ends with its terminator, which a merge instruction may precede.
    pub(super) body: Vec<Instruction>,
}

impl Block {
    /// The `OpSelectionMerge` or `OpLoopMerge` of a block that starts a construct.
    pub(super) fn merge(&self) -> Option<&Instruction> {
        self.body
            .iter()
            .rev()
            .nth(1)
            .filter(|it| matches!(it.op, Op::SelectionMerge | Op::LoopMerge))
    }

    /// The block after the loop, if this one is a loop's header.
    pub(super) fn loop_merge(&self) -> Option<Word> {
        self.merge().filter(|merge| merge.op == Op::LoopMerge)?.operands.first().copied()
    }

    /// The phis come first in a block.
    pub(super) fn phi_count(&self) -> usize {
        self.body.iter().take_while(|it| it.op == Op::Phi).count()
    }

    /// Each value of each phi, with the block that it comes from.
    pub(super) fn phi_pairs(&mut self) -> impl Iterator<Item = &mut [Word; 2]> {
        let phis = self.body.iter_mut().take_while(|it| it.op == Op::Phi);
        phis.flat_map(|phi| phi.operands.as_chunks_mut().0.iter_mut().skip(1))
    }

    /// Adds an instruction before the terminator, and before the merge instruction that goes with that.
    pub(super) fn append(&mut self, instruction: Instruction) {
        let ending = 1 + usize::from(self.merge().is_some());
        self.body.insert(self.body.len().saturating_sub(ending), instruction);
    }
}

pub(super) struct Function {
    pub(super) id: Word,
    /// `OpFunction` and the parameters.
    pub(super) head: Vec<Instruction>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Module {
    header: [Word; HEADER_WORDS],
    /// All that comes before the first type, which ends with the decorations.
    pub(super) preamble: Vec<Instruction>,
    pub(super) globals: Vec<Instruction>,
    pub(super) functions: Vec<Function>,
}

impl Module {
    const VERSION: usize = 1;
    const ID_BOUND: usize = 3;

    /// Line numbers are dropped, since they may stand between any two instructions.
    pub(super) fn parse(words: &[Word]) -> Option<Self> {
        let header = *words.first_chunk()?;
        let mut module =
            Self { header, preamble: Vec::new(), globals: Vec::new(), functions: Vec::new() };
        let mut open: Option<Function> = None;
        for next in instructions(words) {
            let (op, operands) = next?;
            let instruction = Instruction::new(op, operands);
            match (op, &mut open) {
                (Op::Line | Op::NoLine, _) => {}
                (Op::Function, _) => {
                    let id = *operands.get(1)?;
                    open = Some(Function { id, head: vec![instruction], blocks: Vec::new() });
                }
                (Op::FunctionEnd, _) => module.functions.push(open.take()?),
                (Op::Label, Some(function)) => {
                    function.blocks.push(Block { label: *operands.first()?, body: Vec::new() });
                }
                (_, Some(function)) => match function.blocks.last_mut() {
                    Some(block) => block.body.push(instruction),
                    None => function.head.push(instruction),
                },
                _ if op.is_type() || !module.globals.is_empty() => module.globals.push(instruction),
                _ => module.preamble.push(instruction),
            }
        }
        Some(module)
    }

    pub(super) fn to_words(&self) -> Vec<Word> {
        let mut words = self.header.to_vec();
        for Instruction { op, operands } in self.preamble.iter().chain(&self.globals) {
            write_instruction(&mut words, *op, operands);
        }
        for function in &self.functions {
            for Instruction { op, operands } in &function.head {
                write_instruction(&mut words, *op, operands);
            }
            for block in &function.blocks {
                write_instruction(&mut words, Op::Label, &[block.label]);
                for Instruction { op, operands } in &block.body {
                    write_instruction(&mut words, *op, operands);
                }
            }
            write_instruction(&mut words, Op::FunctionEnd, &[]);
        }
        words
    }

    /// The minor number of its SPIR-V version.
    pub(super) fn minor_version(&self) -> u8 {
        (self.header[Self::VERSION] >> 8) as u8
    }

    /// The function of the kernel with this name.
    pub(super) fn entry_point(&self, name: &str) -> Option<Word> {
        const COMPUTE: Word = ExecutionModel::GLCompute as Word;
        self.preamble.iter().find_map(|it| match (it.op, &it.operands[..]) {
            (Op::EntryPoint, &[COMPUTE, id, ref rest @ ..]) if string(rest) == name => Some(id),
            _ => None,
        })
    }

    pub(super) fn new_id(&mut self) -> Word {
        let id = self.header[Self::ID_BOUND];
        self.header[Self::ID_BOUND] = id.saturating_add(1);
        id
    }

    /// A type that is distinct from every other, so that it can be decorated.
    pub(super) fn new_type(&mut self, op: Op, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.globals.push(Instruction::new(op, &[&[id], operands].concat()));
        id
    }

    /// A type that may be declared only once.
    pub(super) fn ty(&mut self, op: Op, operands: &[Word]) -> Word {
        let declarations = self.globals.iter().filter(|it| it.op == op);
        let found =
            declarations.filter_map(|it| it.operands.split_first()).find(|it| it.1 == operands);
        found.map(|(&id, _)| id).unwrap_or_else(|| self.new_type(op, operands))
    }

    pub(super) fn constant(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.globals.push(Instruction::new(op, &[&[ty, id], operands].concat()));
        id
    }

    /// A variable that every entry point may use.
    pub(super) fn variable(
        &mut self,
        class: StorageClass,
        pointee: Word,
        initializer: Option<Word>,
    ) -> Word {
        let pointer = self.ty(Op::TypePointer, &[class as Word, pointee]);
        let operands = [&[class as Word], initializer.as_slice()].concat();
        let id = self.constant(Op::Variable, pointer, &operands);
        // From 1.4 on, an entry point lists all of its variables and not only its inputs.
        if self.minor_version() >= 4 {
            for entry_point in self.preamble.iter_mut().filter(|it| it.op == Op::EntryPoint) {
                entry_point.operands.push(id);
            }
        }
        id
    }
}

/// Writes the blocks of one function, in order.
pub(super) struct Builder<'a> {
    pub(super) module: &'a mut Module,
    finished: Vec<Block>,
    current: Block,
}

impl<'a> Builder<'a> {
    pub(super) fn new(module: &'a mut Module) -> Self {
        let current = Block { label: module.new_id(), body: Vec::new() };
        Self { module, finished: Vec::new(), current }
    }

    /// The block that is being written.
    pub(super) fn label(&self) -> Word {
        self.current.label
    }

    pub(super) fn emit(&mut self, op: Op, operands: &[Word]) {
        self.current.body.push(Instruction::new(op, operands));
    }

    /// Adds an instruction, and returns the id of its result.
    pub(super) fn value(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.module.new_id();
        self.emit(op, &[&[ty, id], operands].concat());
        id
    }

    /// Starts a block, after the terminator of the last.
    pub(super) fn open(&mut self, label: Word) {
        let next = Block { label, body: Vec::new() };
        self.finished.push(std::mem::replace(&mut self.current, next));
    }

    pub(super) fn continue_in(&mut self, label: Word) {
        self.emit(Op::Branch, &[label]);
        self.open(label);
    }

    /// Writes code that runs only where `condition` holds. Returns the blocks that the next one is
    /// reached from: where it held, and where it did not.
    pub(super) fn when(&mut self, condition: Word, inside: impl FnOnce(&mut Self)) -> [Word; 2] {
        let before = self.label();
        let taken = self.module.new_id();
        let merge = self.module.new_id();
        self.emit(Op::SelectionMerge, &[merge, 0]);
        self.emit(Op::BranchConditional, &[condition, taken, merge]);
        self.open(taken);
        inside(self);
        let last = self.label();
        self.continue_in(merge);
        [last, before]
    }

    pub(super) fn finish(mut self) -> Vec<Block> {
        self.finished.push(self.current);
        self.finished
    }
}

#[cfg(test)]
mod tests {
    use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
    use spirv::Capability;

    use super::*;

    #[test]
    fn no_literal_in_a_kernel_is_taken_for_an_id() {
        use Capability::*;
        const ALLOWED: [Capability; 7] = [
            Shader,
            Matrix,
            ImageQuery,
            GroupNonUniform,
            GroupNonUniformBallot,
            GroupNonUniformArithmetic,
            DotProduct,
        ];
        let mut literals = 0;
        for grammar in INSTRUCTION_TABLE.iter() {
            let op = grammar.opcode;
            let name = grammar.opname;
            let is_allowed = grammar.capabilities.is_empty()
                || grammar.capabilities.iter().any(|it| ALLOWED.contains(it));
            let is_outside_blocks = op.is_type()
                || op.is_constant()
                || op.is_annotation()
                || op.is_debug()
                || op as Word <= Op::Capability as Word && op != Op::ExtInst
                || matches!(op, Op::Function | Op::ExecutionModeId);
            let is_of_kernels = grammar.extensions.is_empty() && !name.contains("Implicit");
            if !is_allowed || is_outside_blocks || !is_of_kernels {
                continue;
            }
            for (index, operand) in grammar.operands.iter().enumerate() {
                let is_id = format!("{:?}", operand.kind).starts_with("Id");
                if !is_id && operand.kind != OperandKind::PairIdRefIdRef {
                    assert!(!Instruction::new(op, &[]).is_id(index), "{name} {index}");
                    literals += 1;
                }
            }
        }
        assert!(literals > 30, "{literals}");
    }
}
