//! Functions, prepared for running: dense registers, flat operands, and what each step is good for.

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::cfg::ControlFlowGraph;
use hal_ptx_ir::ir::{
    Base, Form, Function, FunctionId, Modifier, Opcode, Operand, Parameter, Register, Space,
    Special, VariableId,
};
use hal_ptx_ir::semantics::{self, Computation, Lanewise};

use super::library::Library;

/// An index into a frame's registers.
pub(super) type Slot = u32;

/// Takes what is written to `_`.
pub(super) const SINK: Slot = 0;
const CARRY: Slot = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Term {
    Zero,
    Register(Slot),
    Not(Slot),
    Special(Special, u8),
    Variable(VariableId),
    Function(FunctionId),
    /// An operand that the analysis does not follow.
    Unknown,
}

/// A term plus an offset, of which the low `bits` count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub(super) term: Term,
    pub(super) offset: u64,
    pub(super) bits: u8,
}

impl Input {
    pub(super) fn slot(&self) -> Option<Slot> {
        match self.term {
            Term::Register(slot) | Term::Not(slot) => Some(slot),
            _ => None,
        }
    }
}

pub(super) struct Step<'a> {
    pub(super) form: &'a Form,
    pub(super) meaning: Option<&'a Computation>,
    /// What an atomic or a reduction computes.
    pub(super) update: Option<&'a Lanewise>,
    pub(super) guard: Option<Input>,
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
        /// In arithmetic that pointers take no part in.
        const AS_NUMBER = 4;
        const COMPARED = 8;
    }
}

/// Where a parameter lives.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Register(Slot),
    Variable(VariableId),
}

pub(super) struct Routine<'a> {
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    pub(super) flow: ControlFlowGraph,
    pub(super) steps: Vec<Step<'a>>,
    outputs: Vec<Slot>,
    inputs: Vec<Input>,
    /// The id of each slot's register.
    registers: Vec<u32>,
    pub(super) uses: Vec<Uses>,
    pub(super) parameters: Vec<Home>,
    pub(super) results: Vec<Home>,
    /// By block: whether it synchronises, uses shared memory or calls.
    pub(super) cooperates: Vec<bool>,
    /// The ranks of the blocks that may synchronise, rising.
    pub(super) synchronising_ranks: Vec<u32>,
}

#[derive(Default)]
struct Numbering {
    slots: HashMap<u32, Slot>,
    registers: Vec<u32>,
    /// Those before it belong to the module, and any function may write them.
    first_own: u32,
}

impl Numbering {
    fn slot(&mut self, id: u32) -> Slot {
        *self.slots.entry(id).or_insert_with(|| {
            self.registers.push(id);
            self.registers.len() as Slot - 1
        })
    }

    fn home(&mut self, parameter: &Parameter) -> Home {
        match *parameter {
            Parameter::Variable(id) => Home::Variable(id),
            Parameter::Registers(first, _) => Home::Register(self.slot(first.id)),
        }
    }

    fn input(&mut self, operand: &Operand) -> Input {
        let mut of_register = |register: Register| {
            let term = if register.id < self.first_own {
                Term::Unknown
            } else {
                Term::Register(self.slot(register.id))
            };
            (term, register.ty.bits().min(64) as u8)
        };
        let ((term, bits), offset) = match *operand {
            Operand::Register(register) => (of_register(register), 0),
            Operand::Not(register) => ((Term::Not(self.slot(register.id)), 1), 0),
            Operand::Constant(constant) => ((Term::Zero, 64), constant.bits() as i64),
            Operand::Special(special, component) => ((Term::Special(special, component), 64), 0),
            Operand::Variable(id) => ((Term::Variable(id), 64), 0),
            Operand::Element { array: id, index: None, offset } => {
                ((Term::Variable(id), 64), offset.into())
            }
            Operand::Function(id) => ((Term::Function(id), 64), 0),
            Operand::Sum(base, offset) | Operand::Address(base, offset) => match base {
                Base::Zero => ((Term::Zero, 64), offset),
                Base::Register(register) => (of_register(register), offset),
                Base::Variable(id) => ((Term::Variable(id), 64), offset),
            },
            _ => ((Term::Unknown, 64), 0),
        };
        Input { term, offset: offset as u64, bits }
    }
}

impl<'a> Routine<'a> {
    pub(super) fn new(library: &Library<'a>, id: FunctionId) -> Option<Self> {
        let function = library.module.function(id);
        if !function.is_defined || function.unknown.is_some() {
            return None;
        }
        let flow = ControlFlowGraph::new(library.module, function)?;
        let mut numbering = Numbering {
            registers: vec![u32::MAX; 2],
            first_own: function.registers.first().map_or(u32::MAX, |names| names.first),
            ..Numbering::default()
        };
        let (mut steps, mut outputs, mut inputs) =
            (Vec::with_capacity(function.instructions.len()), Vec::new(), Vec::new());
        for instruction in &function.instructions {
            let form = library.module.form(instruction);
            let (meaning, update) = &library.semantics[instruction.form as usize];
            let (first_output, first_input) = (outputs.len() as u32, inputs.len() as u32);
            // A call's results may be variables, so all its operands count as inputs.
            let is_call = form.opcode == Opcode::Call;
            let written = if is_call { 0 } else { instruction.destination_count.into() };
            let (destinations, sources) = function.operands_of(instruction).split_at(written);
            for operand in destinations.iter().flat_map(|operand| function.scalars(operand)) {
                outputs.push(match *operand {
                    Operand::Register(register) | Operand::Selection(register, _) => {
                        numbering.slot(register.id)
                    }
                    _ => SINK,
                });
            }
            for operand in sources {
                let members = if let Operand::Arguments(list) = *operand {
                    function.list(list)
                } else {
                    function.scalars(operand)
                };
                inputs.extend(members.iter().map(|member| numbering.input(member)));
            }
            outputs.extend(form.has(Modifier::Cc).then_some(CARRY));
            inputs.extend(semantics::reads_carry(form).then_some(Input {
                term: Term::Register(CARRY),
                offset: 0,
                bits: 1,
            }));
            let guard = instruction.guard.map(|guard| {
                let slot = numbering.slot(guard.register);
                Input {
                    term: if guard.negated { Term::Not(slot) } else { Term::Register(slot) },
                    offset: 0,
                    bits: 1,
                }
            });
            steps.push(Step {
                form,
                meaning: meaning.as_ref(),
                update: update.as_ref(),
                guard,
                outputs: first_output..outputs.len() as u32,
                inputs: first_input..inputs.len() as u32,
                is_needed: false,
            });
        }
        let parameters =
            function.inputs.iter().map(|parameter| numbering.home(parameter)).collect();
        let results = function.results.iter().map(|parameter| numbering.home(parameter)).collect();
        let has = |block: &hal_ptx_ir::cfg::Block, test: fn(&Form) -> bool| {
            steps[block.start as usize..block.end as usize].iter().any(|step| test(step.form))
        };
        let cooperates = flow.blocks.iter().map(|block| has(block, cooperates)).collect();
        let mut synchronising_ranks: Vec<_> = flow
            .blocks
            .iter()
            .filter(|block| has(block, synchronises))
            .map(|block| block.rank)
            .collect();
        synchronising_ranks.sort_unstable();
        let (registers, uses) = (numbering.registers, Vec::new());
        let mut routine = Self {
            id,
            function,
            flow,
            steps,
            outputs,
            inputs,
            registers,
            uses,
            parameters,
            results,
            cooperates,
            synchronising_ranks,
        };
        routine.note_uses();
        routine.mark_needed();
        Some(routine)
    }

    pub(super) fn outputs(&self, step: &Step) -> &[Slot] {
        &self.outputs[step.outputs.start as usize..step.outputs.end as usize]
    }

    pub(super) fn inputs(&self, step: &Step) -> &[Input] {
        &self.inputs[step.inputs.start as usize..step.inputs.end as usize]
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

    /// A call's inputs: its results, its target and its arguments.
    pub(super) fn call_operands(&self, index: u32) -> (&[Input], Input, &[Input]) {
        let length = |operand: &Operand| {
            if let Operand::Arguments(list) = operand { list.len as usize } else { 0 }
        };
        let operands = self.function.operands_of(&self.function.instructions[index as usize]);
        let (results, rest) =
            self.inputs(&self.steps[index as usize]).split_at(length(&operands[0]));
        (results, rest[0], &rest[1..][..length(&operands[2])])
    }

    fn note_uses(&mut self) {
        use Opcode::*;
        let mut uses = vec![Uses::empty(); self.registers.len()];
        for (index, step) in (0..).zip(&self.steps) {
            let inputs = self.inputs(step);
            let (count, how) = match step.form.opcode {
                Ld | Ldu | St | Atom | Red | Cvta | CvtaTo => (1, Uses::AS_ADDRESS),
                Mul | Mad | Div | Rem | Shl | Shr | Cvt | Min | Max | Neg => (2, Uses::AS_NUMBER),
                Setp if step.form.which(&[Modifier::Eq, Modifier::Ne]).is_none() => {
                    (2, Uses::COMPARED | Uses::AS_NUMBER)
                }
                Setp | And => (2, Uses::COMPARED),
                Call => (self.call_operands(index).0.len(), Uses::WRITTEN),
                _ => (0, Uses::empty()),
            };
            inputs
                .iter()
                .take(count)
                .filter_map(Input::slot)
                .for_each(|slot| uses[slot as usize] |= how);
            self.outputs(step).iter().for_each(|&slot| uses[slot as usize] |= Uses::WRITTEN);
        }
        for slot in self.parameter_slots() {
            uses[slot as usize] |= Uses::WRITTEN;
        }
        self.uses = uses;
    }

    /// Most of a numeric kernel only feeds global memory, and need not be computed.
    fn mark_needed(&mut self) {
        let mut writers: Vec<(Slot, u32)> = Vec::new();
        let mut pending: Vec<Slot> = self
            .results
            .iter()
            .filter_map(|home| if let Home::Register(slot) = *home { Some(slot) } else { None })
            .collect();
        for (index, step) in (0..).zip(&self.steps) {
            writers.extend(self.outputs(step).iter().map(|&slot| (slot, index)));
            let inputs = self.inputs(step);
            let always = match step.form.opcode {
                // These decide which of the other inputs must be defined.
                Opcode::Selp => &inputs[2..],
                _ if step.meaning.is_some() => &[],
                Opcode::Other | Opcode::Cvt | Opcode::Mma | Opcode::WmmaMma | Opcode::WgmmaMma => {
                    &[]
                }
                Opcode::St | Opcode::Red | Opcode::Atom if step.form.space() == Space::Global => {
                    &inputs[..1]
                }
                _ => inputs,
            };
            pending.extend(always.iter().chain(&step.guard).filter_map(Input::slot));
        }
        writers.sort_unstable();
        let mut is_needed = vec![false; self.registers.len()];
        while let Some(slot) = pending.pop() {
            if std::mem::replace(&mut is_needed[slot as usize], true) {
                continue;
            }
            let first = writers.partition_point(|&(written, _)| written < slot);
            for &(_, index) in writers[first..].iter().take_while(|(written, _)| *written == slot) {
                if !std::mem::replace(&mut self.steps[index as usize].is_needed, true) {
                    pending.extend(
                        self.inputs(&self.steps[index as usize]).iter().filter_map(Input::slot),
                    );
                }
            }
        }
    }
}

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

fn cooperates(form: &Form) -> bool {
    let is_collective =
        matches!(form.opcode, Opcode::Shfl | Opcode::Vote | Opcode::Match | Opcode::Redux);
    is_collective || synchronises(form) || form.spaces.contains(&Space::Shared)
}
