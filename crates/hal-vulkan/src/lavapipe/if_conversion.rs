//! Replacing every branch but a loop's with predicates, so that no branch nests in another.
//!
//! The blocks of a function run one after another, each with a predicate that says whether the thread
//! would have come there. An instruction with an effect is put under that predicate. The others run
//! regardless, on whatever values there are, which is how lavapipe runs them anyway.
//!
//! A loop always runs its body to the end, and goes round if its back edge was taken. After the loop, each
//! value and predicate is therefore that of the trip on which the thread left.

use std::collections::HashMap;
use std::mem;

use spirv::{GlslStd450Op as Glsl, Op, StorageClass, Word};

use super::editor::{Block, Builder, Function, Instruction, Module};
use super::flow::Values;
use crate::instructions::is_atomic;

/// What all functions use.
struct Shared {
    bool_type: Word,
    /// A variable that gives a function the predicate of its call, so that calls need no branch.
    is_called: Word,
    values: Values,
}

struct Edge {
    from: Word,
    is_taken: Word,
}

/// An old `OpPhi`, with its forward edges merged into one value.
struct Phi {
    ty: Word,
    id: Word,
    on_entry: Word,
    /// What comes by the back edge, in a loop's header.
    on_repeat: Word,
}

/// A loop whose body is being written.
struct Loop {
    old_header: Word,
    old_merge: Word,
    header: Word,
    latch: Word,
    merge: Word,
}

struct Converter<'a> {
    builder: Builder<'a>,
    shared: &'a Shared,
    /// By block, the edges that lead there from the blocks so far.
    edges: HashMap<Word, Vec<Edge>>,
    loops: Vec<Loop>,
    /// The predicate and the value of each `OpReturnValue`.
    returns: Vec<(Word, Word)>,
    /// By result, each `OpSampledImage` that is yet to be written. It must share a block with its use.
    sampled_images: HashMap<Word, Instruction>,
}

/// `None` if the module is not valid.
pub(super) fn run(module: &mut Module) -> Option<()> {
    let shared = Shared::new(module);
    for mut function in mem::take(&mut module.functions) {
        let converter = Converter {
            builder: Builder::new(module),
            shared: &shared,
            edges: HashMap::new(),
            loops: Vec::new(),
            returns: Vec::new(),
            sampled_images: HashMap::new(),
        };
        function.blocks = converter.function(&function)?;
        module.functions.push(function);
    }
    Some(())
}

impl Shared {
    fn new(module: &mut Module) -> Self {
        let bool_type = module.ty(Op::TypeBool, &[]);
        let yes = module.constant(Op::ConstantTrue, bool_type, &[]);
        let is_called = module.variable(StorageClass::Private, bool_type, Some(yes));
        Self { bool_type, is_called, values: Values::new(module) }
    }

    /// Whether an instruction with a result touches memory, or depends on which threads run it.
    fn is_impure(&self, Instruction { op, operands }: &Instruction) -> bool {
        let subgroup_ops = Op::GroupNonUniformElect as Word..=Op::GroupNonUniformQuadSwap as Word;
        match (op, &operands[..]) {
            (Op::Load, [ty, ..]) => !self.values.is_handle(*ty),
            // These two store through their second operand.
            (Op::ExtInst, &[_, _, _, function, _, _]) => {
                function == Glsl::Modf as Word || function == Glsl::Frexp as Word
            }
            _ => is_atomic(*op) || subgroup_ops.contains(&(*op as Word)),
        }
    }
}

impl Converter<'_> {
    fn function(mut self, function: &Function) -> Option<Vec<Block>> {
        let Shared { bool_type, is_called, .. } = *self.shared;
        let first = function.blocks.first()?;
        for variable in first.body.iter().filter(|it| it.op == Op::Variable) {
            self.builder.emit(Op::Variable, &variable.operands);
        }
        let is_taken = self.builder.value(Op::Load, bool_type, &[is_called]);
        self.edges.insert(first.label, vec![Edge { from: self.builder.label(), is_taken }]);
        for block in self.shared.values.structured_order(function)? {
            if let Some(ended) = self.loops.pop_if(|it| it.old_merge == block.label) {
                self.close_loop(&ended);
            }
            self.block(block)?;
        }
        let result_type = *function.head.first()?.operands.first()?;
        if result_type == self.builder.module.ty(Op::TypeVoid, &[]) {
            self.builder.emit(Op::Return, &[]);
        } else {
            let returns = mem::take(&mut self.returns);
            let result = self.choose(result_type, &returns);
            self.builder.emit(Op::ReturnValue, &[result]);
        }
        Some(self.builder.finish())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        // The label stays, since a name may refer to it.
        self.builder.continue_in(block.label);
        let edges = self.edges.remove(&block.label).unwrap_or_default();
        let predicate = self.any(edges.iter().map(|edge| edge.is_taken));
        let ways_in = self.by_source(&edges);
        let mut phis = Vec::new();
        for phi in block.body.iter().filter(|it| it.op == Op::Phi) {
            phis.push(self.phi(phi, &ways_in)?);
        }
        match block.loop_merge() {
            Some(merge) => self.open_loop(block.label, merge, &phis),
            None => {
                for phi in phis {
                    self.builder.emit(Op::CopyObject, &[phi.ty, phi.id, phi.on_entry]);
                }
            }
        }
        let (terminator, instructions) = block.body.split_last()?;
        for instruction in instructions {
            self.instruction(instruction, predicate)?;
        }
        self.leave(block.label, terminator, predicate)
    }

    /// A switch may have several edges to one block.
    fn by_source(&mut self, edges: &[Edge]) -> HashMap<Word, Word> {
        let runs = edges.chunk_by(|a, b| a.from == b.from);
        runs.map(|run| (run[0].from, self.any(run.iter().map(|edge| edge.is_taken)))).collect()
    }

    fn phi(&mut self, phi: &Instruction, ways_in: &HashMap<Word, Word>) -> Option<Phi> {
        let (&[ty, id], pairs) = phi.operands.split_first_chunk()?;
        let mut choices = Vec::new();
        let mut on_repeat = id;
        for &[value, from] in pairs.as_chunks().0 {
            match ways_in.get(&from) {
                Some(&is_taken) => choices.push((is_taken, value)),
                None => on_repeat = value,
            }
        }
        Some(Phi { ty, id, on_entry: self.choose(ty, &choices), on_repeat })
    }

    fn open_loop(&mut self, old_header: Word, old_merge: Word, phis: &[Phi]) {
        let [header, body, latch, merge] = [(); 4].map(|()| self.builder.module.new_id());
        let before = self.builder.label();
        self.builder.continue_in(header);
        for phi in phis {
            let operands = [phi.ty, phi.id, phi.on_entry, before, phi.on_repeat, latch];
            self.builder.emit(Op::Phi, &operands);
        }
        self.builder.emit(Op::LoopMerge, &[merge, latch, 0]);
        self.builder.continue_in(body);
        self.loops.push(Loop { old_header, old_merge, header, latch, merge });
    }

    fn close_loop(&mut self, ended: &Loop) {
        let back_edges = self.edges.remove(&ended.old_header).unwrap_or_default();
        let repeats = self.any(back_edges.iter().map(|edge| edge.is_taken));
        self.builder.continue_in(ended.latch);
        self.builder.emit(Op::BranchConditional, &[repeats, ended.header, ended.merge]);
        self.builder.open(ended.merge);
    }

    fn instruction(&mut self, instruction: &Instruction, predicate: Word) -> Option<()> {
        let Instruction { op, operands } = instruction;
        match op {
            Op::Phi | Op::Variable | Op::SelectionMerge | Op::LoopMerge => {}
            Op::SampledImage => {
                self.sampled_images.insert(*operands.get(1)?, instruction.clone());
            }
            Op::FunctionCall => {
                self.builder.emit(Op::Store, &[self.shared.is_called, predicate]);
                self.builder.emit(*op, operands);
            }
            Op::Store
            | Op::CopyMemory
            | Op::AtomicStore
            | Op::ImageWrite
            | Op::ControlBarrier
            | Op::MemoryBarrier => {
                self.builder.when(predicate, |builder| builder.emit(*op, operands));
            }
            _ if self.shared.is_impure(instruction) => {
                let (&[ty, id], rest) = operands.split_first_chunk()?;
                let filler = self.shared.values.filler(self.builder.module, ty);
                let mut value = filler;
                let [inside, outside] =
                    self.builder.when(predicate, |builder| value = builder.value(*op, ty, rest));
                self.builder.emit(Op::Phi, &[ty, id, value, inside, filler, outside]);
            }
            _ => {
                if let Some(image) = operands.get(2).and_then(|id| self.sampled_images.remove(id)) {
                    self.builder.emit(image.op, &image.operands);
                }
                self.builder.emit(*op, operands);
            }
        }
        Some(())
    }

    /// Notes where a block's terminator leads, and under which predicates.
    fn leave(&mut self, from: Word, terminator: &Instruction, predicate: Word) -> Option<()> {
        let mut conditional_targets = Vec::new();
        let otherwise = match (terminator.op, &terminator.operands[..]) {
            (Op::Branch, &[target]) => target,
            (Op::BranchConditional, &[condition, accept, reject, ..]) => {
                conditional_targets.push((condition, accept));
                reject
            }
            (Op::Switch, operands @ &[selector, default, ..]) => {
                let ty = self.shared.values.type_of(selector)?;
                for (literal, target) in self.shared.values.cases(operands)? {
                    let constant = self.builder.module.constant(Op::Constant, ty, literal);
                    conditional_targets
                        .push((self.test(Op::IEqual, &[selector, constant]), target));
                }
                default
            }
            (Op::ReturnValue, &[value]) => {
                self.returns.push((predicate, value));
                return Some(());
            }
            _ => return Some(()),
        };
        let mut remaining = predicate;
        for (condition, target) in conditional_targets {
            let is_taken = self.test(Op::LogicalAnd, &[predicate, condition]);
            self.edges.entry(target).or_default().push(Edge { from, is_taken });
            let fails = self.test(Op::LogicalNot, &[condition]);
            remaining = self.test(Op::LogicalAnd, &[remaining, fails]);
        }
        self.edges.entry(otherwise).or_default().push(Edge { from, is_taken: remaining });
        Some(())
    }

    fn test(&mut self, op: Op, operands: &[Word]) -> Word {
        self.builder.value(op, self.shared.bool_type, operands)
    }

    fn any(&mut self, predicates: impl Iterator<Item = Word>) -> Word {
        let any = predicates.reduce(|earlier, next| self.test(Op::LogicalOr, &[earlier, next]));
        any.unwrap_or_else(|| {
            self.builder.module.constant(Op::ConstantFalse, self.shared.bool_type, &[])
        })
    }

    /// The value whose predicate holds. It is chosen by `OpPhi`, since `OpSelect` takes only some types.
    fn choose(&mut self, ty: Word, choices: &[(Word, Word)]) -> Word {
        let Some((&(_, first), others)) = choices.split_first() else {
            return self.builder.value(Op::Undef, ty, &[]);
        };
        others.iter().fold(first, |chosen, &(predicate, value)| {
            let [inside, outside] = self.builder.when(predicate, |_| {});
            self.builder.value(Op::Phi, ty, &[value, inside, chosen, outside])
        })
    }
}
