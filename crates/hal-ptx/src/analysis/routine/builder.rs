//! Flattens a function's operands, and gives its registers dense numbers on the way.

use foldhash::HashMap;
use hal_ptx_ir::ir::{
    Base, Form, Function, Guard, Instruction, Modifier, Opcode, Operand, Parameter, Register,
};
use hal_ptx_ir::semantics;
use hal_ptx_ir::semantics::bulk::{BulkOperands, BulkSize};
use hal_ptx_ir::semantics::matrix::WarpgroupOperands;

use super::{CARRY, FormSemantics, Input, RESERVED_SLOTS, SINK, Slot, Step, Storage, Term};

pub(super) struct Builder<'a> {
    function: &'a Function,
    /// Registers with lower ids belong to the module, and any function may write them.
    first_own_register: u32,
    slots: HashMap<u32, Slot>,
    pub(super) registers: Vec<u32>,
    pub(super) outputs: Vec<Slot>,
    pub(super) inputs: Vec<Input>,
}

/// The sources of an instruction whose operands have no fixed places, with a stand-in for any that it lacks.
///
/// A bulk copy gets its destination, its source, its size, its `mbarrier` and its multicast's mask. A `wgmma`
/// gets its two descriptors, and then the registers of its left factor.
fn reorder(form: &Form, function: &Function, operands: &[Operand]) -> Option<Vec<Operand>> {
    use Opcode::*;

    const ABSENT: Operand = Operand::Address(Base::Zero, 0);
    let or_absent = |operand: Option<&Operand>| operand.copied().unwrap_or(ABSENT);
    match form.opcode {
        CpAsyncBulk | CpAsyncBulkTensor | CpReduceBulk | CpReduceBulkTensor => {
            let BulkOperands { to, from, size, mbarrier, ranks } =
                BulkOperands::of(form, function, operands)?;
            let size = if let BulkSize::Bytes(&bytes) = size { bytes } else { ABSENT };
            Some(vec![to.1, from.1, size, or_absent(mbarrier), or_absent(ranks)])
        }
        WgmmaMma => Some(match WarpgroupOperands::of(operands)?.factors {
            [&a @ Operand::Vector(_), &b] => vec![ABSENT, b, a],
            [&a, &b] => vec![a, b],
        }),
        _ => None,
    }
}

impl<'a> Builder<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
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

    pub(super) fn storage(&mut self, parameter: &Parameter) -> Storage {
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

    pub(super) fn step(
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
        let reordered = reorder(form, function, function.operands_of(instruction));
        for operand in reordered.as_deref().unwrap_or(sources) {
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
            semantics,
            product_registers: None,
            guard: instruction.guard.map(|guard| self.guard(guard)),
            outputs: first_output..self.outputs.len() as u32,
            inputs: first_input..self.inputs.len() as u32,
            is_needed: false,
        }
    }
}
