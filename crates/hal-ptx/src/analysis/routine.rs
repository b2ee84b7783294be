//! Functions, prepared for running: dense registers, flat operands, and which results are needed.

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::cfg::{Block, ControlFlowGraph};
use hal_ptx_ir::ir::{
    Base, Form, Function, FunctionId, Guard, Instruction, Modifier, Module, Opcode, Operand,
    Parameter, Register, Space, Special, VariableId,
};
use hal_ptx_ir::ordering::Strength;
use hal_ptx_ir::semantics::{self, Computation, Lanewise};

/// An index into a frame's registers.
pub(super) type Slot = u32;

/// The slot that takes what is written to `_`.
const SINK: Slot = 0;
const CARRY: Slot = 1;
const RESERVED_SLOTS: usize = 2;

/// What the instructions of one form do, which is worked out once for each module.
pub(super) struct FormSemantics {
    computation: Option<Computation>,
    combine: Option<Lanewise>,
    strength: Strength,
}

impl FormSemantics {
    pub(super) fn of(form: &Form) -> Self {
        let combines = matches!(form.opcode, Opcode::Atom | Opcode::Red | Opcode::Redux);
        Self {
            computation: semantics::computation(form),
            combine: if combines { semantics::atomic_operation(form) } else { None },
            strength: Strength::of(form),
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
    /// How an atomic or a warp's reduction combines two values.
    pub(super) combine: Option<&'a Lanewise>,
    pub(super) strength: Strength,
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
    /// The ranks of the basic blocks that may synchronise, in rising order.
    synchronising_ranks: Vec<u32>,
}

/// Flattens a function's operands, and gives its registers dense numbers on the way.
struct Builder<'a> {
    function: &'a Function,
    /// Registers with lower ids belong to the module, and any function may write them.
    first_own_register: u32,
    slots: HashMap<u32, Slot>,
    registers: Vec<u32>,
    outputs: Vec<Slot>,
    inputs: Vec<Input>,
}

impl<'a> Builder<'a> {
    fn new(function: &'a Function) -> Self {
        Self {
            function,
            first_own_register: function.registers.first().map_or(u32::MAX, |names| names.first),
            slots: HashMap::default(),
            registers: vec![u32::MAX; RESERVED_SLOTS],
            outputs: Vec::new(),
            inputs: Vec::new(),
        }
    }

    fn slot(&mut self, id: u32) -> Slot {
        *self.slots.entry(id).or_insert_with(|| {
            self.registers.push(id);
            self.registers.len() as Slot - 1
        })
    }

    fn storage(&mut self, parameter: &Parameter) -> Storage {
        match *parameter {
            Parameter::Variable(id) => Storage::Variable(id),
            Parameter::Registers(first, _) => Storage::Register(self.slot(first.id)),
        }
    }

    fn register(&mut self, register: Register) -> Input {
        let term = if register.id < self.first_own_register {
            Term::Unknown
        } else {
            Term::Register(self.slot(register.id))
        };
        Input { term, offset: 0, bits: register.ty.bits().min(64) as u8 }
    }

    fn input(&mut self, operand: &Operand) -> Input {
        match *operand {
            Operand::Register(register) => self.register(register),
            Operand::Not(register) => Input::predicate(Term::Not(self.slot(register.id))),
            Operand::Constant(constant) => Input::wide(Term::Zero).plus(constant.bits() as i64),
            Operand::Special(special, component) => Input::wide(Term::Special(special, component)),
            Operand::Variable(id) => Input::wide(Term::Variable(id)),
            Operand::Element { array, index: None, offset } => {
                Input::wide(Term::Variable(array)).plus(offset.into())
            }
            Operand::Function(id) => Input::wide(Term::Function(id)),
            Operand::Sum(base, offset) | Operand::Address(base, offset) => {
                let base = match base {
                    Base::Zero => Input::wide(Term::Zero),
                    Base::Register(register) => self.register(register),
                    Base::Variable(id) => Input::wide(Term::Variable(id)),
                };
                base.plus(offset)
            }
            _ => Input::wide(Term::Unknown),
        }
    }

    fn guard(&mut self, guard: Guard) -> Input {
        let slot = self.slot(guard.register);
        Input::predicate(if guard.negated { Term::Not(slot) } else { Term::Register(slot) })
    }

    fn step(
        &mut self,
        instruction: &Instruction,
        form: &'a Form,
        semantics: &'a FormSemantics,
    ) -> Step<'a> {
        let function = self.function;
        let first_output = self.outputs.len() as u32;
        let first_input = self.inputs.len() as u32;
        // A call's results may be variables, so all its operands count as inputs.
        let written = if form.opcode == Opcode::Call { 0 } else { instruction.destination_count };
        let (destinations, sources) = function.operands_of(instruction).split_at(written.into());
        for operand in destinations.iter().flat_map(|operand| function.scalars(operand)) {
            let slot = match *operand {
                Operand::Register(register) | Operand::Selection(register, _) => {
                    self.slot(register.id)
                }
                _ => SINK,
            };
            self.outputs.push(slot);
        }
        for operand in sources {
            let members = match *operand {
                Operand::Arguments(list) => function.list(list),
                _ => function.scalars(operand),
            };
            for member in members {
                let input = self.input(member);
                self.inputs.push(input);
            }
        }
        if form.has(Modifier::Cc) {
            self.outputs.push(CARRY);
        }
        if semantics::reads_carry(form) {
            self.inputs.push(Input::predicate(Term::Register(CARRY)));
        }
        Step {
            form,
            computation: semantics.computation.as_ref(),
            combine: semantics.combine.as_ref(),
            strength: semantics.strength,
            guard: instruction.guard.map(|guard| self.guard(guard)),
            outputs: first_output..self.outputs.len() as u32,
            inputs: first_input..self.inputs.len() as u32,
            is_needed: false,
        }
    }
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
        let steps = function.instructions.iter().map(|instruction| {
            builder.step(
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

    fn find_uses(&self) -> Vec<Uses> {
        use Opcode::*;
        let mut uses = vec![Uses::empty(); self.slot_count()];
        for (index, step) in (0..).zip(&self.steps) {
            // This says how many of the inputs, from the first, are used in what way.
            let (count, how) = match step.form.opcode {
                Ld | Ldu | St | Atom | Red | Cvta | CvtaTo => (1, Uses::AS_ADDRESS),
                Mul | Mad | Div | Rem | Shl | Shr | Cvt | Min | Max | Neg => (2, Uses::AS_NUMBER),
                Setp if step.form.which(&[Modifier::Eq, Modifier::Ne]).is_none() => {
                    (2, Uses::COMPARED | Uses::AS_NUMBER)
                }
                Setp | And => (2, Uses::COMPARED),
                Call => (self.call_operands(index).results.len(), Uses::WRITTEN),
                _ => (0, Uses::empty()),
            };
            for slot in self.inputs(step).iter().take(count).filter_map(Input::slot) {
                uses[slot as usize] |= how;
            }
            for &slot in self.outputs(step) {
                uses[slot as usize] |= Uses::WRITTEN;
            }
        }
        for slot in self.parameter_slots() {
            uses[slot as usize] |= Uses::WRITTEN;
        }
        uses
    }

    /// The inputs whose values a step needs, even if nothing needs its result.
    fn essential_inputs(&self, step: &Step) -> &[Input] {
        use Opcode::*;
        let inputs = self.inputs(step);
        match step.form.opcode {
            // The predicate decides which of the other inputs must be defined.
            Selp => &inputs[2..],
            _ if step.computation.is_some() => &[],
            Other | Cvt | Mma | WmmaMma | WgmmaMma => &[],
            St | Red | Atom if step.form.space() == Space::Global => &inputs[..1],
            _ => inputs,
        }
    }

    /// Takes the backward slice of those inputs. Most of a numeric kernel only feeds global memory,
    /// so it is outside the slice and need not be computed.
    fn mark_needed_steps(&mut self) {
        // This pairs each slot with the index of each step that writes it.
        let mut definitions = Vec::new();
        let mut worklist = Vec::new();
        for result in &self.results {
            if let Storage::Register(slot) = *result {
                worklist.push(slot);
            }
        }
        for (index, step) in self.steps.iter().enumerate() {
            definitions.extend(self.outputs(step).iter().map(|&slot| (slot, index as u32)));
            let essential = self.essential_inputs(step).iter().chain(&step.guard);
            worklist.extend(essential.filter_map(Input::slot));
        }
        definitions.sort_unstable();

        let mut is_visited = vec![false; self.slot_count()];
        while let Some(slot) = worklist.pop() {
            if is_visited[slot as usize] {
                continue;
            }
            is_visited[slot as usize] = true;
            let first = definitions.partition_point(|&(written, _)| written < slot);
            for &(_, index) in
                definitions[first..].iter().take_while(|(written, _)| *written == slot)
            {
                let step = &self.steps[index as usize];
                if !step.is_needed {
                    worklist.extend(self.inputs(step).iter().filter_map(Input::slot));
                    self.steps[index as usize].is_needed = true;
                }
            }
        }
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
            | MbarrierArrive
            | MbarrierTestWait
            | MbarrierTryWait
    )
}

/// Whether an instruction involves other threads. A kernel is fully analysed only if all such have run.
fn cooperates(form: &Form) -> bool {
    let is_collective =
        matches!(form.opcode, Opcode::Shfl | Opcode::Vote | Opcode::Match | Opcode::Redux);
    is_collective || synchronises(form) || form.spaces.contains(&Space::Shared)
}
