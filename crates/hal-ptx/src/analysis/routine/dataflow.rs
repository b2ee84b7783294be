//! How a function uses each register, and which of its results the analysis needs.

use foldhash::HashMap;
use hal_ptx_ir::ir::{Modifier, Opcode, Space};

use super::{Input, Routine, Step, Storage, Term, Uses};

impl Routine<'_> {
    pub(super) fn find_uses(&self) -> Vec<Uses> {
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

    /// The comparisons that decide some branches through `and`, `or` and `not`, each with the answer that helps
    /// to take the successor that is given with its branch.
    pub(in crate::analysis) fn comparisons_leading(
        &self,
        branches: &[(u32, u32)],
    ) -> HashMap<u32, bool> {
        let mut pending: Vec<(Input, bool)> = branches
            .iter()
            .filter_map(|&(branch, successor)| {
                let block = self.cfg.block(branch);
                Some((
                    self.steps[block.end.checked_sub(1)? as usize].guard?,
                    block.successors[0] == successor,
                ))
            })
            .collect();
        let mut definitions = HashMap::default();
        for (index, step) in (0..)
            .zip(&self.steps)
            .filter(|(_, step)| !pending.is_empty() && step.computation.is_some())
        {
            definitions.extend(self.outputs(step).iter().map(|&slot| (slot, index)));
        }
        let mut answers = HashMap::default();
        while let Some((input, wanted)) = pending.pop() {
            let Some(index) = input.slot().and_then(|slot| definitions.remove(&slot)) else {
                continue;
            };
            let step = &self.steps[index as usize];
            let wanted = wanted != matches!(input.term, Term::Not(_));
            match step.form.opcode {
                Opcode::Setp => _ = answers.insert(index, wanted),
                Opcode::And | Opcode::Or => {
                    pending.extend(self.inputs(step).iter().map(|&it| (it, wanted)))
                }
                Opcode::Not => pending.extend(self.inputs(step).iter().map(|&it| (it, !wanted))),
                _ => {}
            }
        }
        answers
    }

    /// The inputs whose values a step needs, even if nothing needs its result.
    fn essential_inputs(&self, step: &Step) -> &[Input] {
        use Opcode::*;
        let inputs = self.inputs(step);
        match step.form.opcode {
            // The predicate decides which of the other inputs must be defined.
            Selp => &inputs[2..],
            _ if step.computation.is_some() => &[],
            Other | Cvt | Mma | WmmaMma | Movmatrix => &[],
            WgmmaMma => &inputs[..inputs.len().min(2)],
            Stmatrix => &inputs[..1],
            St | Red | Atom if step.form.space() == Space::Global => &inputs[..1],
            _ => inputs,
        }
    }

    /// Takes the backward slice of those inputs. Most of a numeric kernel only feeds global memory,
    /// so it is outside the slice and need not be computed.
    pub(super) fn mark_needed_steps(&mut self) {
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
