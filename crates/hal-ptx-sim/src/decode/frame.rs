//! A function's frame: a row for each register, and an offset for each local variable.
//!
//! Compilers write PTX with a new register for each value. Registers that live within one basic block
//! share rows here, which keeps a block of threads in the processor's cache.

use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::ir::{
    Function, FunctionId, Module, Parameter, Register, Role, Space, Variable, VariableId,
};

use crate::row::Slot;

/// A row holds 64 bits of each lane, so a `.b128` register takes two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Half {
    /// All of any narrower register.
    Low,
    High,
}

pub(super) struct Frame {
    /// For each register that may share its row, the last instruction that names it.
    last_uses: HashMap<u32, u32>,
    slots: HashMap<(u32, Half), Slot>,
    free_slots: Vec<Slot>,
    /// The slots that are free again once the current instruction has been decoded.
    expiring_slots: Vec<Slot>,
    /// How many rows there are so far.
    pub(super) rows: u32,
    /// The id of the register in each row that is not shared.
    pub(super) register_of_row: HashMap<usize, u32>,
    /// The offset of each `.local` variable, and of each `.param` but a kernel's.
    pub(super) local_offsets: HashMap<VariableId, u64>,
    pub(super) local_bytes: u64,
    pub(super) local_align: u64,
}

impl Frame {
    /// `blocks` has the instructions of each of the function's reachable basic blocks.
    pub(super) fn new(module: &Module, id: FunctionId, blocks: &[Range<u32>]) -> Self {
        let mut frame = Self {
            last_uses: block_local_registers(module.function(id), blocks),
            slots: HashMap::default(),
            free_slots: Vec::new(),
            expiring_slots: Vec::new(),
            rows: Slot::RESERVED,
            register_of_row: HashMap::default(),
            local_offsets: HashMap::default(),
            local_bytes: 0,
            local_align: 1,
        };
        // The `.local` arrays come last, so that overrunning the last one leaves the stack and faults.
        for space in [Space::Param, Space::Local] {
            for (id, variable) in module.variables_of(id) {
                if variable.space == space && variable.role != Role::KernelInput {
                    frame.place_local(id, variable);
                }
            }
        }
        frame
    }

    fn place_local(&mut self, id: VariableId, variable: &Variable) {
        // A size above this is refused anyway. Capping it keeps the sums from overflowing.
        const CAP: u64 = 1 << 32;

        // Compilers pass an aggregate in pieces that may reach past its end, so it is padded.
        let granule = if variable.space == Space::Param { 16 } else { 1 };
        let align = variable.align.max(granule);
        let bytes = variable.bytes.unwrap_or(0).min(CAP).next_multiple_of(granule);
        let offset = self.local_bytes.next_multiple_of(align.min(CAP));
        self.local_offsets.insert(id, offset);
        self.local_bytes = offset + bytes;
        self.local_align = self.local_align.max(align);
    }

    /// A row that only the current instruction uses.
    pub(super) fn scratch(&mut self) -> Slot {
        let slot = self.shared_row();
        self.expiring_slots.push(slot);
        slot
    }

    /// The row of a register that the instruction with the index `instruction` names.
    pub(super) fn slot(&mut self, register: Register, half: Half, instruction: u32) -> Slot {
        let last_use = self.last_uses.get(&register.id).copied();
        let slot = match self.slots.get(&(register.id, half)) {
            Some(&slot) => slot,
            None if last_use.is_some() => self.shared_row(),
            None => {
                let slot = self.new_row();
                self.register_of_row.insert(slot.index(), register.id);
                slot
            }
        };
        self.slots.insert((register.id, half), slot);
        if last_use == Some(instruction) && !self.expiring_slots.contains(&slot) {
            self.expiring_slots.push(slot);
        }
        slot
    }

    /// The row of a register, unless that is shared because the register lives within one block.
    pub(super) fn own_slot(&self, register: Register) -> Option<Slot> {
        self.slots
            .get(&(register.id, Half::Low))
            .copied()
            .filter(|_| !self.last_uses.contains_key(&register.id))
    }

    pub(super) fn end_instruction(&mut self) {
        self.free_slots.append(&mut self.expiring_slots);
    }

    fn shared_row(&mut self) -> Slot {
        self.free_slots.pop().unwrap_or_else(|| self.new_row())
    }

    fn new_row(&mut self) -> Slot {
        self.rows += 1;
        Slot::register(self.rows - 1)
    }
}

#[derive(Clone, Copy)]
enum LiveRange {
    /// One block surely writes the register before it reads it, and no other block names it.
    Block { block_start: u32, last_use: u32 },
    /// Its value may come from anywhere in the function, or from nowhere.
    Function,
}

/// The registers that live within one block, each with the last instruction that names it.
fn block_local_registers(function: &Function, blocks: &[Range<u32>]) -> HashMap<u32, u32> {
    let mut ranges = HashMap::default();
    for parameter in function.inputs.iter().chain(&function.results) {
        if let Parameter::Registers(first, count) = *parameter {
            ranges.extend((first.id..first.id + count).map(|id| (id, LiveRange::Function)));
        }
    }
    for block in blocks {
        for index in block.clone() {
            let here = LiveRange::Block { block_start: block.start, last_use: index };
            let mut record = |register: u32, is_definition: bool| match ranges.entry(register) {
                Entry::Vacant(entry) => {
                    entry.insert(if is_definition { here } else { LiveRange::Function });
                }
                Entry::Occupied(mut entry) => {
                    entry.insert(match *entry.get() {
                        LiveRange::Block { block_start, .. } if block_start == block.start => here,
                        _ => LiveRange::Function,
                    });
                }
            };
            let instruction = &function.instructions[index as usize];
            let operands = function.operands_of(instruction);
            let (outputs, inputs) = operands.split_at(instruction.destination_count.into());
            if let Some(guard) = instruction.guard {
                record(guard.register, false);
            }
            function.for_each_register(inputs, &mut |id| record(id, false));
            function.for_each_register(outputs, &mut |id| record(id, true));
            // A guarded instruction leaves the old value in some lanes, so it defines nothing.
            if instruction.guard.is_some() {
                function.for_each_register(outputs, &mut |id| {
                    _ = ranges.insert(id, LiveRange::Function)
                });
            }
        }
    }
    let last_uses = ranges.into_iter().filter_map(|(id, range)| match range {
        LiveRange::Block { last_use, .. } => Some((id, last_use)),
        LiveRange::Function => None,
    });
    last_uses.collect()
}
