//! A function's frame: a row for each register, and a place for each local variable.
//!
//! Compilers write PTX with a new register for each value. Those that live within one basic block
//! share rows here, which keeps a block of threads in the processor's cache.

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::ir::{Base, Function, Module, Operand, Parameter, Register, Space, VariableId};

use crate::row::Slot;

/// A register, and for one of 128 bits, whether this is its upper half.
type Key = (u32, bool);

pub(super) struct Frame {
    /// For each register that may share its row, the last instruction that names it.
    last_uses: HashMap<u32, u32>,
    slots: HashMap<Key, Slot>,
    free: Vec<Slot>,
    /// Rows that are free again after the instruction that is being decoded.
    ending: Vec<Slot>,
    pub(super) rows: u32,
    /// The registers that have a row to themselves.
    pub(super) register_of_row: HashMap<usize, u32>,
    pub(super) locals: HashMap<VariableId, u64>,
    pub(super) local_bytes: u64,
    pub(super) local_align: u64,
}

fn for_each_register(function: &Function, operand: &Operand, visit: &mut impl FnMut(u32)) {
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
        | Operand::Arguments(list) => {
            function.list(list).iter().for_each(|member| for_each_register(function, member, visit))
        }
        _ => {}
    }
}

/// The registers that one block surely writes before it reads them, and that no other names.
fn short_lived(function: &Function, blocks: &[Range<u32>]) -> HashMap<u32, u32> {
    let mut lives = HashMap::<u32, Option<(u32, u32)>>::default();
    for parameter in function.inputs.iter().chain(&function.results) {
        if let Parameter::Registers(first, count) = *parameter {
            lives.extend((first.id..first.id + count).map(|id| (id, None)));
        }
    }
    for (start, index) in blocks.iter().flat_map(|block| block.clone().map(|at| (block.start, at)))
    {
        let instruction = &function.instructions[index as usize];
        let mut note = |id: u32, defines: bool| {
            let life = lives.entry(id).or_insert(defines.then_some((start, index)));
            *life = life.filter(|&(block, _)| block == start).map(|_| (start, index));
        };
        let (written, read) =
            function.operands_of(instruction).split_at(instruction.destination_count.into());
        instruction.guard.inspect(|guard| note(guard.register, false));
        for (operands, defines) in [(read, false), (written, instruction.guard.is_none())] {
            for operand in operands {
                for_each_register(function, operand, &mut |id| note(id, defines));
            }
        }
    }
    lives.into_iter().filter_map(|(id, life)| Some((id, life?.1))).collect()
}

impl Frame {
    /// `variables` are the function's own, apart from a kernel's parameters.
    pub(super) fn new(
        module: &Module,
        function: &Function,
        blocks: &[Range<u32>],
        variables: &[VariableId],
    ) -> Self {
        let mut frame = Self {
            last_uses: short_lived(function, blocks),
            slots: HashMap::default(),
            free: Vec::new(),
            ending: Vec::new(),
            rows: Slot::RESERVED,
            register_of_row: HashMap::default(),
            locals: HashMap::default(),
            local_bytes: 0,
            local_align: 1,
        };
        // With the arrays last, running off the end of the last one leaves the stack.
        for space in [Space::Param, Space::Local] {
            for &id in variables.iter().filter(|&&id| module.variable(id).space == space) {
                let variable = module.variable(id);
                // Compilers pass an aggregate in pieces that may be wider than it.
                let grain = if space == Space::Param { 16 } else { 1 };
                let (align, bytes) = (variable.align.max(grain), variable.bytes.unwrap_or(0));
                let offset = frame.local_bytes.next_multiple_of(align.min(1 << 32));
                frame.locals.insert(id, offset);
                frame.local_bytes = offset + bytes.min(1 << 32).next_multiple_of(grain);
                frame.local_align = frame.local_align.max(align);
            }
        }
        frame
    }

    fn new_row(&mut self) -> Slot {
        self.rows += 1;
        Slot::register(self.rows - 1)
    }

    /// A row for one instruction's own use.
    pub(super) fn scratch(&mut self) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| self.new_row());
        self.ending.push(slot);
        slot
    }

    /// The row of a register, or of its upper half, as the instruction at `index` names it.
    pub(super) fn slot(&mut self, register: Register, is_upper: bool, index: u32) -> Slot {
        let last_use = self.last_uses.get(&register.id).copied();
        let slot = self.slots.get(&(register.id, is_upper)).copied().unwrap_or_else(|| {
            let slot = last_use.and_then(|_| self.free.pop()).unwrap_or_else(|| self.new_row());
            self.slots.insert((register.id, is_upper), slot);
            self.register_of_row.extend(last_use.is_none().then_some((slot.index(), register.id)));
            slot
        });
        if last_use == Some(index) && !self.ending.contains(&slot) {
            self.ending.push(slot);
        }
        slot
    }

    pub(super) fn end_instruction(&mut self) {
        self.free.append(&mut self.ending);
    }
}
