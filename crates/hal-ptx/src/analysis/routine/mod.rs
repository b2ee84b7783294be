//! Functions, prepared for running: dense registers, flat operands, and which results are needed.

mod builder;
mod dataflow;

use std::ops::Range;

use foldhash::HashSet;
use hal_ptx_ir::cfg::{Block, ControlFlowGraph};
use hal_ptx_ir::ir::{
    Form, Function, FunctionId, Module, Opcode, Operand, Parameter, Register, Space, Special,
    VariableId,
};
use hal_ptx_ir::ordering::{ProductRegisters, Promise, RegisterUse};
use hal_ptx_ir::semantics::matrix::{Movement, Product};
use hal_ptx_ir::semantics::{self, Computation, Lanewise};

use self::builder::Builder;

/// An index into a frame's registers.
pub(super) type Slot = u32;

/// The slot that takes what is written to `_`.
const SINK: Slot = 0;
const CARRY: Slot = 1;
const RESERVED_SLOTS: usize = 2;

/// What the instructions of one form do, which is worked out once for each module.
pub(super) struct FormSemantics {
    computation: Option<Computation>,
    /// How an atomic or a warp's reduction combines two values.
    pub(super) combine: Option<Lanewise>,
    pub(super) promise: Promise,
    /// For `wgmma`.
    pub(super) product: Option<Product>,
    /// For `wmma.load` and `wmma.store`.
    pub(super) movement: Option<Movement>,
}

impl FormSemantics {
    pub(super) fn of(form: &Form) -> Self {
        let combines = matches!(form.opcode, Opcode::Atom | Opcode::Red | Opcode::Redux);
        Self {
            computation: semantics::computation(form),
            combine: if combines { semantics::atomic_operation(form) } else { None },
            promise: Promise::of(form),
            product: (form.opcode == Opcode::WgmmaMma).then(|| Product::of(form)).flatten(),
            movement: matches!(form.opcode, Opcode::WmmaLoad | Opcode::WmmaStore)
                .then(|| Movement::of(form))
                .flatten(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Term {
    Zero,
    Register(Slot),
    /// The negation of a predicate.
    Not(Slot),
    /// A special register, with its component.
    Special(Special, u8),
    /// The address of a variable or a function.
    Variable(VariableId),
    Function(FunctionId),
    /// An operand that the analysis does not follow.
    Unknown,
}

/// A source operand: a term plus an offset, of which the low `bits` count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub(super) term: Term,
    pub(super) offset: u64,
    pub(super) bits: u8,
}

impl Input {
    /// All 64 bits of a term.
    pub(super) fn wide(term: Term) -> Self {
        Self { term, offset: 0, bits: 64 }
    }

    fn predicate(term: Term) -> Self {
        Self { term, offset: 0, bits: 1 }
    }

    fn plus(self, offset: i64) -> Self {
        Self { offset: offset as u64, ..self }
    }

    /// The register that it reads, if it reads one.
    pub(super) fn slot(&self) -> Option<Slot> {
        match self.term {
            Term::Register(slot) | Term::Not(slot) => Some(slot),
            _ => None,
        }
    }
}

/// An instruction, prepared for running.
pub(super) struct Step<'a> {
    pub(super) form: &'a Form,
    /// What it computes, if that is all that it does.
    pub(super) computation: Option<&'a Computation>,
    pub(super) semantics: &'a FormSemantics,
    /// What it does with the registers that a `wgmma` may hold.
    pub(super) product_registers: Option<Box<RegisterUse>>,
    pub(super) guard: Option<Input>,
    /// Its operands, as ranges of the routine's.
    outputs: Range<u32>,
    inputs: Range<u32>,
    /// Whether its result can reach an address, a condition, or memory that is modelled.
    pub(super) is_needed: bool,
}

bitflags::bitflags! {
    /// How a function uses a register.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Uses: u8 {
        const WRITTEN = 1;
        const AS_ADDRESS = 2;
        /// It is in arithmetic that pointers take no part in, such as a product.
        const AS_NUMBER = 4;
        const COMPARED = 8;
    }
}

/// Where a parameter or a result is kept.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    Register(Slot),
    Variable(VariableId),
}

impl Storage {
    /// Where a call's operand is kept, unless it is a constant.
    pub(super) fn of(input: &Input) -> Option<Self> {
        match input.term {
            Term::Register(slot) => Some(Self::Register(slot)),
            Term::Variable(id) => Some(Self::Variable(id)),
            _ => None,
        }
    }
}

pub(super) struct CallOperands<'a> {
    pub(super) results: &'a [Input],
    pub(super) target: Input,
    pub(super) arguments: &'a [Input],
}

pub(super) struct Routine<'a> {
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    pub(super) cfg: ControlFlowGraph,
    /// By instruction.
    pub(super) steps: Vec<Step<'a>>,
    /// The operands of all steps.
    outputs: Vec<Slot>,
    inputs: Vec<Input>,
    /// The id of each slot's register, and how it is used.
    registers: Vec<u32>,
    uses: Vec<Uses>,
    pub(super) parameters: Vec<Storage>,
    pub(super) results: Vec<Storage>,
    /// For each basic block, whether it synchronises, uses shared memory or calls.
    pub(super) cooperates: Vec<bool>,
    /// For each loop, whether it works a pipeline: uses an `mbarrier`, or calls a function that may.
    pub(super) pipeline_loops: Vec<bool>,
    /// For each loop, whether it may read a flag.
    pub(super) polling_loops: Vec<bool>,
    /// The ranks of the basic blocks that may synchronise, in rising order.
    synchronising_ranks: Vec<u32>,
}

impl<'a> Routine<'a> {
    /// `None` if the function has no body, or one that cannot be followed. `semantics` is by form.
    pub(super) fn new(
        module: &'a Module,
        semantics: &'a [FormSemantics],
        id: FunctionId,
    ) -> Option<Self> {
        let function = module.function(id);
        if !function.is_defined || function.unknown.is_some() {
            return None;
        }
        let cfg = ControlFlowGraph::new(module, function)?;
        let mut builder = Builder::new(function);
        let held = ProductRegisters::of(module, function);
        let steps = function.instructions.iter().map(|instruction| Step {
            product_registers: held.use_by(module, function, instruction).map(Box::new),
            ..builder.step(
                instruction,
                module.form(instruction),
                &semantics[instruction.form as usize],
            )
        });
        let steps: Vec<_> = steps.collect();
        let parameters = function.inputs.iter().map(|it| builder.storage(it)).collect();
        let results = function.results.iter().map(|it| builder.storage(it)).collect();

        let contains = |block: &Block, test: fn(&Form) -> bool| {
            steps[block.start as usize..block.end as usize].iter().any(|step| test(step.form))
        };
        let cooperates = cfg.blocks.iter().map(|block| contains(block, cooperates)).collect();
        let synchronising = cfg.blocks.iter().filter(|block| contains(block, synchronises));
        let mut synchronising_ranks: Vec<_> = synchronising.map(|block| block.rank).collect();
        synchronising_ranks.sort_unstable();
        let loops_with = |test: fn(&Form) -> bool| {
            let mut is_marked = vec![false; cfg.loops.len()];
            for block in cfg.blocks.iter().filter(|block| contains(block, test)) {
                let mut next = block.innermost_loop;
                while let Some(id) = next.filter(|&id| !is_marked[id as usize]) {
                    is_marked[id as usize] = true;
                    next = cfg.loops[id as usize].parent;
                }
            }
            is_marked
        };
        let pipeline_loops = loops_with(may_use_mbarrier);
        let polling_loops = loops_with(may_poll);

        let mut routine = Self {
            id,
            function,
            cfg,
            steps,
            outputs: builder.outputs,
            inputs: builder.inputs,
            registers: builder.registers,
            uses: Vec::new(),
            parameters,
            results,
            cooperates,
            pipeline_loops,
            polling_loops,
            synchronising_ranks,
        };
        routine.uses = routine.find_uses();
        routine.mark_needed_steps();
        Some(routine)
    }

    pub(super) fn outputs(&self, step: &Step) -> &[Slot] {
        &self.outputs[step.outputs.start as usize..step.outputs.end as usize]
    }

    pub(super) fn inputs(&self, step: &Step) -> &[Input] {
        &self.inputs[step.inputs.start as usize..step.inputs.end as usize]
    }

    pub(super) fn slot_count(&self) -> usize {
        self.registers.len()
    }

    pub(super) fn uses(&self, slot: Slot) -> Uses {
        self.uses[slot as usize]
    }

    /// Whether there is synchronisation between the end of a basic block and its post-dominator.
    pub(super) fn may_synchronise_after(&self, block: &Block) -> bool {
        let ranks = &self.synchronising_ranks;
        let next = ranks.get(ranks.partition_point(|&rank| rank <= block.rank));
        next.is_some_and(|&rank| rank < self.cfg.block(block.post_dominator).rank)
    }

    /// The slots of the parameters that are registers, with every element of a vector.
    pub(super) fn parameter_slots(&self) -> impl Iterator<Item = Slot> {
        let mut ranges = self.function.inputs.iter().filter_map(|parameter| match *parameter {
            Parameter::Registers(first, count) => Some(first.id..first.id + count),
            Parameter::Variable(_) => None,
        });
        // They are declared one after another, so their ids are consecutive.
        let first = ranges.next().unwrap_or_default();
        let ids = first.start..ranges.next_back().map_or(first.end, |last| last.end);
        (0..).zip(&self.registers).filter(move |(_, id)| ids.contains(id)).map(|(slot, _)| slot)
    }

    /// The slots of some registers.
    pub(super) fn slots_of(&self, registers: &[Register]) -> Vec<Slot> {
        let ids: HashSet<_> = registers.iter().map(|register| register.id).collect();
        (0..)
            .zip(&self.registers)
            .filter(|(_, id)| ids.contains(id))
            .map(|(slot, _)| slot)
            .collect()
    }

    pub(super) fn register_name(&self, slot: Slot) -> String {
        if slot == CARRY {
            "the carry flag".to_owned()
        } else {
            self.function.register_name(self.registers[slot as usize])
        }
    }

    /// The operands of the call that is the instruction with this index.
    pub(super) fn call_operands(&self, index: u32) -> CallOperands<'_> {
        let length = |operand: &Operand| match operand {
            Operand::Arguments(list) => list.len as usize,
            _ => 0,
        };
        let operands = self.function.operands_of(&self.function.instructions[index as usize]);
        let inputs = self.inputs(&self.steps[index as usize]);
        let (results, rest) = inputs.split_at(length(&operands[0]));
        CallOperands { results, target: rest[0], arguments: &rest[1..][..length(&operands[2])] }
    }
}

/// Whether an instruction may order this thread's accesses with another's.
fn synchronises(form: &Form) -> bool {
    use Opcode::*;
    matches!(
        form.opcode,
        Bar | BarWarp
            | Barrier
            | BarrierCluster
            | Call
            | CpAsyncWait
            | CpAsyncWaitAll
            | CpAsyncBulkWait
            | WgmmaWait
            | MbarrierArrive
            | MbarrierTestWait
            | MbarrierTryWait
    )
}

fn may_poll(form: &Form) -> bool {
    let is_read = matches!(form.opcode, Opcode::Ld | Opcode::Atom) && form.ty().is_integer();
    form.opcode == Opcode::Call || (is_read && Promise::of(form).strength.is_strong())
}

fn may_use_mbarrier(form: &Form) -> bool {
    form.opcode == Opcode::Call || form.mnemonic.contains("mbarrier")
}

/// Whether an instruction involves other threads. A kernel is fully analysed only if all such have run.
fn cooperates(form: &Form) -> bool {
    let is_collective =
        matches!(form.opcode, Opcode::Shfl | Opcode::Vote | Opcode::Match | Opcode::Redux);
    is_collective
        || synchronises(form)
        || form.spaces.iter().any(|space| space.storage() == Space::Shared)
}
