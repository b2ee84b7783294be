//! The registers that a `wgmma` holds while it is in flight.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::hazard::{Actor, HazardKind};
use super::{Cluster, Tool};
use crate::ir::{Function, Instruction, Module, Opcode, Operand};
use crate::semantics::WARP_SIZE;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hold<T: Tool> {
    /// Whether the register gets a part of the result, so that only the next `wgmma` may use it. Otherwise
    /// it has a part of the left factor, and may be read.
    is_accumulator: bool,
    /// The number of the product's group.
    group: u64,
    actor: Actor<T>,
}

/// What an instruction does with the registers that some `wgmma` may hold. They are given by their ids.
#[derive(Clone, Debug)]
pub struct RegisterUse {
    opcode: Opcode,
    reads: SmallVec<[u32; 4]>,
    writes: SmallVec<[u32; 4]>,
}

/// The registers of a function that some `wgmma` may hold.
#[derive(Debug, Default)]
pub struct ProductRegisters(HashSet<u32>);

fn ids(function: &Function, operands: &[Operand]) -> SmallVec<[u32; 4]> {
    let mut ids = SmallVec::new();
    function.for_each_register(operands, &mut |id| ids.push(id));
    ids
}

impl RegisterUse {
    fn of(module: &Module, function: &Function, instruction: &Instruction) -> Self {
        let opcode = module.form(instruction).opcode;
        let operands = function.operands_of(instruction);
        let (outputs, inputs) = match (opcode, operands) {
            // The descriptors and the scale are read at once.
            (Opcode::WgmmaMma, [_, Operand::Vector(_), ..]) => operands[..2].split_at(1),
            (Opcode::WgmmaMma, [_, ..]) => operands[..1].split_at(1),
            _ => operands.split_at(instruction.destination_count.into()),
        };
        Self { opcode, reads: ids(function, inputs), writes: ids(function, outputs) }
    }
}

impl ProductRegisters {
    /// Finds the operands of a function's products, and all that `mov` copies those to.
    pub fn of(module: &Module, function: &Function) -> Self {
        let with_opcode = |opcode| {
            let instructions = function.instructions.iter();
            let found = instructions.filter(move |it| module.form(it).opcode == opcode);
            found.map(|instruction| RegisterUse::of(module, function, instruction))
        };
        let products = with_opcode(Opcode::WgmmaMma);
        let mut pending: Vec<_> =
            products.flat_map(|it| it.reads.into_iter().chain(it.writes)).collect();
        if pending.is_empty() {
            return Self::default();
        }
        let mut copies = HashMap::<u32, Vec<u32>>::default();
        for RegisterUse { reads, writes, .. } in with_opcode(Opcode::Mov) {
            for from in reads {
                copies.entry(from).or_default().extend(&writes);
            }
        }
        let mut registers = HashSet::default();
        while let Some(register) = pending.pop() {
            registers.insert(register);
            pending.extend(copies.remove(&register).unwrap_or_default());
        }
        Self(registers)
    }

    /// What an instruction does with them, if it names any.
    pub fn use_by(
        &self,
        module: &Module,
        function: &Function,
        instruction: &Instruction,
    ) -> Option<RegisterUse> {
        if self.0.is_empty() {
            return None;
        }
        let mut found = RegisterUse::of(module, function, instruction);
        found.reads.retain(|id| self.0.contains(id));
        found.writes.retain(|id| self.0.contains(id));
        (found.reads.len() + found.writes.len() > 0).then_some(found)
    }
}

impl<T: Tool> Cluster<T> {
    /// Checks an instruction's registers. If it is a `wgmma`, it holds them from now on.
    pub fn use_registers(
        &mut self,
        actor: Actor<T>,
        RegisterUse { opcode, reads, writes }: &RegisterUse,
    ) {
        let products = &mut self.warps[actor.thread / WARP_SIZE].products;
        let completed = products.completed;
        let hold_of =
            |id: &u32| products.holds.get(id).copied().filter(|hold| hold.group >= completed);
        let mut conflict = reads.iter().filter_map(hold_of).find(|hold| hold.is_accumulator);
        match opcode {
            // Compilers copy accumulators that are in flight, and the assembler then gives both one place.
            Opcode::Mov => {
                for &id in writes {
                    match conflict {
                        Some(hold) => products.holds.insert(id, hold),
                        None => products.holds.remove(&id),
                    };
                }
                return;
            }
            Opcode::WgmmaMma => {
                let group = products.committed;
                for (ids, is_accumulator) in [(reads, false), (writes, true)] {
                    products
                        .holds
                        .extend(ids.iter().map(|&id| (id, Hold { is_accumulator, group, actor })));
                }
            }
            _ => conflict = conflict.or(writes.iter().find_map(hold_of)),
        }
        if let Some(hold) = conflict {
            self.add_hazard(HazardKind::BusyRegister, actor, Some(hold.actor));
        }
    }
}
