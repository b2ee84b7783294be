//! A trap that only some threads reach through a call, ahead of a barrier.
//!
//! The assembler does not know that such a call never returns. It takes the code after the call for where
//! those threads go on, and so may leave a warp diverged at the barrier, which is undefined before sm_70. An
//! `exit` after the call, or after the trap, tells it better.

use foldhash::HashSet;
use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::ir::{FunctionId, Opcode, Site};

use super::Run;
use super::report::{Candidate, Confidence, Message};
use super::state::{Group, Op};
use crate::analysis::routine::{Routine, Term};

/// Whether an `exit` follows an instruction, with at most a `trap` between them. In a kernel, a `ret` that
/// no other path shares does as well.
fn is_sealed(routine: &Routine, index: u32) -> bool {
    let mut later = (index + 1..).zip(&routine.steps[index as usize + 1..]);
    later.find(|(_, step)| step.form.opcode != Opcode::Trap).is_some_and(|(next, step)| {
        let is_own_return = step.form.opcode == Opcode::Ret
            && routine.function.is_kernel
            && !routine.function.labels.contains(&next);
        step.guard.is_none() && (step.form.opcode == Opcode::Exit || is_own_return)
    })
}

fn callee_of(routine: &Routine, index: u32) -> Option<FunctionId> {
    let is_call = routine.steps[index as usize].form.opcode == Opcode::Call;
    match is_call.then(|| routine.call_operands(index).target.term)? {
        Term::Function(id) => Some(id),
        _ => None,
    }
}

/// The instructions from a basic block on, as far as the block `end`.
fn instructions_from(routine: &Routine, mut pending: Vec<u32>, end: Option<u32>) -> Vec<u32> {
    let mut visited = HashSet::from_iter(end);
    let mut instructions = Vec::new();
    while let Some(block) = pending.pop() {
        if visited.insert(block) {
            let block = routine.cfg.block(block);
            instructions.extend(block.start..block.end);
            pending.extend(&block.successors);
        }
    }
    instructions
}

impl<'a> Run<'a> {
    /// Finds one of some instructions that is wanted, or that calls a function which has one that is.
    /// `is_wanted` gives `None` to look into a call.
    fn search(
        &mut self,
        routine: &'a Routine<'a>,
        starts: Vec<u32>,
        is_wanted: impl Fn(&Routine, u32) -> Option<bool>,
    ) -> Option<Site> {
        let mut visited = HashSet::default();
        starts.into_iter().find_map(|start| {
            let mut pending = vec![(routine, start)];
            while let Some((within, index)) = pending.pop() {
                self.work += 1;
                let verdict = is_wanted(within, index);
                if verdict == Some(true) {
                    return Some(Site { function: routine.id.0, index: start });
                }
                let callee =
                    callee_of(within, index).filter(|&id| verdict.is_none() && visited.insert(id));
                if let Some(callee) = callee.and_then(|id| self.program.routine(id)) {
                    pending.extend((0..callee.steps.len() as u32).map(|index| (callee, index)));
                }
            }
            None
        })
    }

    /// A barrier that a group may come to, in its own function or in a caller.
    fn find_barrier_ahead(&mut self, group: Group) -> Option<Site> {
        let stack: Vec<_> =
            std::iter::successors(Some(group), |it| self.frames[it.frame].caller).collect();
        stack.into_iter().find_map(|group| {
            let routine = self.routine(group);
            let block = routine.cfg.block(group.block);
            let mut ahead: Vec<_> = (group.index + 1..block.end).collect();
            ahead.extend(instructions_from(routine, block.successors.to_vec(), None));
            self.search(routine, ahead, |routine, index| {
                matches!(routine.steps[index as usize].form.opcode, Opcode::Bar | Opcode::Barrier)
                    .then_some(true)
            })
        })
    }

    /// Checks an instruction whose guard depends on the thread.
    #[cold]
    pub(super) fn check_divergent_trap(&mut self, op: &Op) {
        let group = op.group;
        let mut callers = std::iter::successors(self.frames[group.frame].caller, |it| {
            self.frames[it.frame].caller
        });
        if !self.checked_guards.insert(op.site)
            || callers.any(|it| is_sealed(self.routine(it), it.index))
        {
            return;
        }
        let routine = self.routine(group);
        let block = routine.cfg.block(group.block);
        let guarded = match op.step.form.opcode {
            Opcode::Bra => {
                instructions_from(routine, block.successors.to_vec(), Some(block.post_dominator))
            }
            _ => vec![group.index],
        };
        let trap = self.search(routine, guarded, |routine, index| {
            match routine.steps[index as usize].form.opcode {
                Opcode::Trap => Some(!routine.function.is_kernel && !is_sealed(routine, index)),
                _ => is_sealed(routine, index).then_some(false),
            }
        });
        let Some((trap, barrier)) =
            trap.and_then(|trap| Some((trap, self.find_barrier_ahead(group)?)))
        else {
            return;
        };
        self.report(Candidate::at(DivergentBarrier, barrier, Confidence::Possible), |run| {
            let line = run.program.line(trap);
            let target = run.program.module.architecture;
            let text = format!(
                "some threads may reach a trap through a call at line {line}, which no `exit` follows, so on {target} \
                 the others may come to this barrier diverged"
            );
            Message::new(text).with_related_unless(trap, barrier, "they trap from here".into())
        });
    }
}
