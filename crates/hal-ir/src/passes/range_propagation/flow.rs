//! Branches and loops: what holds on each way through them, and where those ways meet.

use std::{mem, ptr};

use foldhash::HashSet;

use super::predication::Predication;
use super::variables::{Element, Variables, join};
use super::{Budgeted, Propagator};
use crate::ir::{Block, Case, Loop, MemoryId, Statement, Value, walk};

/// Copying or scanning this many things costs one step of the budget.
const ITEMS_PER_STEP: usize = 8;

/// The point that a `break` or a `continue` goes to.
#[derive(Default)]
pub(super) struct JumpTarget {
    /// The values from this number on are out of scope there.
    first_lost: usize,
    /// What the variables hold there, after all jumps so far.
    variables: Option<Variables>,
}

/// A new block, and what the variables hold at its end if that is reached.
pub(super) struct Scoped {
    pub(super) block: Block,
    end: Option<Variables>,
}

/// A loop that has been written for one guess at what holds at its head.
struct Attempt {
    repeat: Loop,
    /// What the variables hold when it goes round again.
    again: Option<Variables>,
    /// What they hold when it has ended.
    after: Option<Variables>,
    predication: Option<Predication>,
}

impl Propagator<'_> {
    /// What the variables hold now, for a point where the values from `first_lost` on are out of scope.
    fn snapshot(&mut self, first_lost: usize) -> Budgeted<Option<Variables>> {
        self.spend(self.variables.as_ref().map_or(0, Variables::len) / ITEMS_PER_STEP)?;
        let is_lost = |_, value: Value| value.index().is_some_and(|index| index >= first_lost);
        Ok(self.variables.as_ref().map(|variables| variables.outliving(&self.facts, is_lost)))
    }

    /// Writes a block of its own, starting from `variables`, and then forgets what was learnt in it.
    pub(super) fn scope(
        &mut self,
        variables: Option<Variables>,
        write: impl FnOnce(&mut Self) -> Budgeted,
    ) -> Budgeted<Scoped> {
        let checkpoint = self.facts.checkpoint();
        let first_value = self.kernel.value_count();
        let outer = mem::take(&mut self.block);
        self.variables = variables;
        write(self)?;
        let end = self.snapshot(first_value)?;
        self.facts.roll_back(checkpoint);
        Ok(Scoped { block: mem::replace(&mut self.block, outer), end })
    }

    fn new_target(&self) -> JumpTarget {
        JumpTarget { first_lost: self.kernel.value_count(), variables: None }
    }

    fn note_break(&mut self) -> Budgeted {
        let here = self.snapshot(self.break_target.first_lost)?;
        join(&mut self.break_target.variables, here);
        Ok(())
    }

    pub(super) fn control_flow(&mut self, old: &Statement) -> Budgeted {
        match old {
            Statement::If { condition, accept, reject } => {
                return self.branch(*condition, accept, reject);
            }
            Statement::Switch { selector, cases } => {
                return self.switch(self.value(*selector), cases);
            }
            Statement::Loop(repeat) => {
                return if self.unroll_fully(repeat)? { Ok(()) } else { self.repeat(repeat) };
            }
            Statement::Break => self.note_break()?,
            Statement::Continue => {
                let here = self.snapshot(self.continue_target.first_lost)?;
                join(&mut self.continue_target.variables, here);
            }
            _ => {}
        }
        let mut jump = old.clone();
        jump.map_operands(|operand| self.value(operand));
        self.block.push(jump);
        self.variables = None;
        Ok(())
    }

    fn branch(&mut self, condition: Value, accept: &Block, reject: &Block) -> Budgeted {
        let condition = self.condition(condition);
        if let Some(holds) = condition.as_bool() {
            return self.statements(if holds { accept } else { reject });
        }
        let before = self.variables.take();
        let mut arm = |block: &Block, holds: bool, variables| {
            self.scope(variables, |propagator| {
                propagator.facts.assume(condition, holds);
                propagator.statements(block)
            })
        };
        let accept = arm(accept, true, before.clone())?;
        let reject = arm(reject, false, before)?;
        // If only one arm comes out, what led into it still holds after the branch.
        if accept.end.is_some() != reject.end.is_some() {
            self.facts.assume(condition, accept.end.is_some());
        }
        self.variables = accept.end;
        join(&mut self.variables, reject.end);
        if !accept.block.is_empty() || !reject.block.is_empty() {
            self.block.push(Statement::If {
                condition,
                accept: accept.block,
                reject: reject.block,
            });
        }
        Ok(())
    }

    fn switch(&mut self, selector: Value, old: &[Case]) -> Budgeted {
        let before = self.variables.take();
        let end = self.new_target();
        let outer = mem::replace(&mut self.break_target, end);
        let mut cases = Vec::new();
        for case in old {
            let Scoped { block, end } =
                self.scope(before.clone(), |it| it.statements(&case.body))?;
            join(&mut self.break_target.variables, end);
            cases.push(Case {
                values: case.values.clone(),
                is_default: case.is_default,
                body: block,
            });
        }
        self.variables = mem::replace(&mut self.break_target, outer).variables;
        self.block.push(Statement::Switch { selector, cases });
        Ok(())
    }

    fn written_by(&mut self, repeat: &Loop) -> Budgeted<HashSet<MemoryId>> {
        let mut written = HashSet::default();
        let mut scanned = 0;
        for block in [&repeat.body, &repeat.continuing] {
            walk(block, &mut |statement| {
                scanned += statement.cost();
                written.extend(self.captures.resolve(&statement.effects().writes));
            });
        }
        self.spend(scanned / ITEMS_PER_STEP)?;
        Ok(written)
    }

    /// Writes a loop for a guess at what holds at its head, and again with a wider guess until the end of a trip
    /// bears the guess out.
    fn repeat(&mut self, old: &Loop) -> Budgeted {
        let written = self.written_by(old)?;
        let is_written = |element: Element| written.contains(&element.variable);
        let before = self.variables.take().unwrap_or_default();
        let start = before.outliving(&self.facts, |element, _| is_written(element));
        let mut head = start.clone();
        // An inner loop does not start over for each guess at an outer one.
        if let Some(earlier) = self.loop_heads.get(&ptr::from_ref(old)) {
            head.resume(earlier, is_written);
        }
        loop {
            let Attempt { repeat, again, mut after, predication } = self.attempt(old, &head)?;
            if again.is_some_and(|again| head.widen(&again)) {
                continue;
            }
            // Old lavapipe ends any loop after 65,535 trips, so nothing is concluded from the loop's own test.
            if let Some(after) = &mut after {
                after.join(&head);
            }
            self.loop_heads.insert(old, head);
            self.variables = after;
            self.push_loop(repeat, predication, &start);
            return Ok(());
        }
    }

    fn attempt(&mut self, old: &Loop, head: &Variables) -> Budgeted<Attempt> {
        let end = self.new_target();
        let latch = self.new_target();
        let predication = self
            .expand_for
            .filter(|_| !old.is_cold)
            .map(|_| Predication::new(self.kernel.value_count()));
        let outer_break = mem::replace(&mut self.break_target, end);
        let outer_continue = mem::replace(&mut self.continue_target, latch);
        let outer_predication = mem::replace(&mut self.predication, predication);

        let mut body = self.scope(Some(head.clone()), |it| it.statements(&old.body))?;
        join(&mut body.end, mem::replace(&mut self.continue_target, outer_continue).variables);
        let mut exit_if = None;
        let continuing = self.scope(body.end, |propagator| {
            propagator.statements(&old.continuing)?;
            if let Some(condition) = old.exit_if.filter(|_| propagator.variables.is_some()) {
                let condition = propagator.value(condition);
                propagator.note_break()?;
                propagator.facts.assume(condition, false);
                exit_if = Some(condition);
            }
            Ok(())
        })?;
        Ok(Attempt {
            repeat: Loop {
                body: body.block,
                continuing: continuing.block,
                exit_if,
                is_cold: old.is_cold,
            },
            again: continuing.end,
            after: mem::replace(&mut self.break_target, outer_break).variables,
            predication: mem::replace(&mut self.predication, outer_predication),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::run_and_sweep;
    use crate::passes::testing::check;

    #[test]
    fn an_early_return_proves_the_check_after_it() {
        check(
            run_and_sweep(None),
            "
            @x = storage(read_write) argument(0) stride(4) element(u32)
            fn main() {
                %i: u32 = group_id.x
                %n: u32 = length @x
                %is_past: bool = less_equal %n, %i
                if %is_past { return }
                %is_inside: bool = less %i, %n
                store @x[%i * 4] align 4 when %is_inside, 1u32
            }",
            "
            @x = storage(read_write) argument(0) stride(4) element(u32)
            fn main() {
                %i: u32 = group_id.x
                %n: u32 = length @x
                %is_past: bool = less_equal %n, %i
                if %is_past {
                    return
                }
                store @x[%i * 4] align 4, 1u32
            }",
        );
    }
}
