//! Prepares the sanitizer for guards that only choose between values.

use foldhash::HashSet;
use hal_ptx_ir::cfg::ControlFlowGraph;
use hal_ptx_ir::choice::{Choice, only_writes_registers};
use hal_ptx_ir::ir::{Function, Module, Operand, Site};

use super::FunctionDecoder;
use super::executable::ChosenValues;

/// A function's choices, each with the instruction that has its guard.
#[derive(Default)]
pub(super) struct Choices {
    all: Vec<(u32, Choice)>,
    pub(super) joins: HashSet<u32>,
}

impl Choices {
    pub(super) fn of(module: &Module, function: &Function) -> Self {
        let mut all = Vec::new();
        if let Some(cfg) = ControlFlowGraph::new(module, function) {
            let at = |block| {
                Some((
                    cfg.block(block).end.checked_sub(1)?,
                    Choice::at(module, function, &cfg, block)?,
                ))
            };
            all.extend((0..cfg.exit()).filter_map(at));
        }
        for (index, instruction) in (0..).zip(&function.instructions) {
            let count = instruction.destination_count;
            if instruction.guard.is_some() && only_writes_registers(module.form(instruction), count)
            {
                let outputs = function.operands_of(instruction)[..count.into()].iter();
                let written = outputs
                    .flat_map(|it| function.scalars(it))
                    .filter_map(Operand::register)
                    .collect();
                all.push((index, Choice { join: index + 1, written }));
            }
        }
        Self { joins: all.iter().map(|(_, choice)| choice.join).collect(), all }
    }
}

impl FunctionDecoder<'_, '_> {
    /// Hands the choices to the executable, once each register has its row.
    pub(super) fn finish_choices(&mut self) {
        for (index, Choice { join, written }) in std::mem::take(&mut self.choices.all) {
            let slots =
                written.into_iter().filter_map(|register| self.frame.own_slot(register)).collect();
            self.kernel
                .executable
                .choices
                .insert(Site { index, ..self.site }, ChosenValues { join, slots });
        }
    }
}
