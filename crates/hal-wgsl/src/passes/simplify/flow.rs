//! Branches and loops.

use std::collections::HashSet;
use std::{mem, ptr};

use super::contents::{Contents, Place, join};
use super::hoist::Hoist;
use super::{Outcome, Simplifier};
use crate::ir::{Block, Case, MemoryId, Statement, Value, walk};

/// The jumps to one point.
#[derive(Default)]
pub(super) struct Jumps {
    /// The values from this number on are out of scope there.
    first_lost: usize,
    contents: Option<Contents>,
}

/// One attempt at a loop.
struct Round {
    statement: Statement,
    /// What its variables hold when it goes round again, and when it has ended.
    again: Option<Contents>,
    after: Option<Contents>,
    hoist: Option<Hoist>,
}

impl Simplifier<'_> {
    pub(super) fn next_value(&self) -> usize {
        self.kernel.value_names.len()
    }

    /// What variables hold, for a point where the values from `first_lost` on are out of scope.
    fn snapshot(&mut self, first_lost: usize) -> Outcome<Option<Contents>> {
        self.spend(self.contents.as_ref().map_or(0, Contents::len) / 8)?;
        let is_lost = |_, value: Value| value.index().is_some_and(|index| index >= first_lost);
        Ok(self.contents.as_ref().map(|contents| contents.outliving(&self.facts, is_lost)))
    }

    /// Writes a block of its own, in which a condition may be known. Returns it, and what variables
    /// hold at its end.
    pub(super) fn scope(
        &mut self,
        block: &[Statement],
        contents: Option<Contents>,
        known: Option<(Value, bool)>,
    ) -> Outcome<(Block, Option<Contents>)> {
        self.scope_with(contents, |simplifier| {
            known.inspect(|&(condition, holds)| simplifier.facts.assume(condition, holds));
            simplifier.statements(block)
        })
    }

    fn scope_with(
        &mut self,
        contents: Option<Contents>,
        write: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<(Block, Option<Contents>)> {
        let (mark, first, outer) =
            (self.facts.mark(), self.next_value(), mem::take(&mut self.block));
        self.contents = contents;
        write(self)?;
        let end = self.snapshot(first)?;
        self.facts.forget(mark);
        Ok((mem::replace(&mut self.block, outer), end))
    }

    pub(super) fn flow(&mut self, old: &Statement) -> Outcome {
        match old {
            Statement::If { condition, accept, reject } => {
                return self.branch(*condition, [accept, reject]);
            }
            Statement::Switch { selector, cases } => {
                return self.switch(self.value(*selector), cases);
            }
            Statement::Loop { body, continuing, exit_if } => {
                return match self.unroll(body, continuing, *exit_if)? {
                    true => Ok(()),
                    false => self.repeat(body, continuing, *exit_if),
                };
            }
            Statement::Return(values) => {
                self.block
                    .push(Statement::Return(values.iter().map(|&it| self.value(it)).collect()));
            }
            Statement::Break => {
                let here = self.snapshot(self.breaks.first_lost)?;
                join(&mut self.breaks.contents, here);
                self.block.push(Statement::Break);
            }
            _ => {
                let here = self.snapshot(self.continues.first_lost)?;
                join(&mut self.continues.contents, here);
                self.block.push(Statement::Continue);
            }
        }
        self.contents = None;
        Ok(())
    }

    fn branch(&mut self, condition: Value, [accept, reject]: [&Block; 2]) -> Outcome {
        let condition = self.condition(condition);
        if let Some(truth) = condition.as_int() {
            return self.statements(if truth != 0 { accept } else { reject });
        }
        let before = self.contents.take();
        let (accept, mut after) = self.scope(accept, before.clone(), Some((condition, true)))?;
        let (reject, other) = self.scope(reject, before, Some((condition, false)))?;
        if after.is_some() != other.is_some() {
            self.facts.assume(condition, after.is_some());
        }
        join(&mut after, other);
        self.contents = after;
        if !accept.is_empty() || !reject.is_empty() {
            self.block.push(Statement::If { condition, accept, reject });
        }
        Ok(())
    }

    fn new_jumps(&self) -> Jumps {
        Jumps { first_lost: self.next_value(), contents: None }
    }

    fn switch(&mut self, selector: Value, old: &[Case]) -> Outcome {
        let (before, breaks) = (self.contents.take(), self.new_jumps());
        let (outer, mut cases) = (mem::replace(&mut self.breaks, breaks), Vec::new());
        for case in old {
            let (body, end) = self.scope(&case.body, before.clone(), None)?;
            join(&mut self.breaks.contents, end);
            cases.push(Case { values: case.values.clone(), is_default: case.is_default, body });
        }
        self.contents = mem::replace(&mut self.breaks, outer).contents;
        self.block.push(Statement::Switch { selector, cases });
        Ok(())
    }

    /// The variables that some blocks may change.
    fn changed_by(&mut self, blocks: [&Block; 2]) -> Outcome<HashSet<MemoryId>> {
        let (mut changed, mut steps) = (HashSet::new(), 0);
        for block in blocks {
            walk(block, &mut |statement| {
                steps += 1;
                match statement {
                    Statement::Store { address, .. } => drop(changed.insert(address.memory)),
                    Statement::Call { function, .. } => {
                        changed.extend(&self.kernel.functions[*function].captures)
                    }
                    _ => {}
                }
            });
        }
        self.spend(steps / 8).map(|()| changed)
    }

    /// Writes a loop for a guess at what holds at its head, and again until its end bears the guess out.
    fn repeat(&mut self, body: &Block, continuing: &Block, exit_if: Option<Value>) -> Outcome {
        let changed = self.changed_by([body, continuing])?;
        let is_changed = |(memory, _): Place| changed.contains(&memory);
        let mut head = self
            .contents
            .take()
            .unwrap_or_default()
            .outliving(&self.facts, |place, _| is_changed(place));
        let start = head.clone();
        // An inner loop does not start over for each guess at an outer one.
        self.heads.get(&ptr::from_ref(body)).inspect(|earlier| head.resume(earlier, is_changed));
        loop {
            let Round { statement, again, mut after, hoist } =
                self.round(body, continuing, exit_if, &head)?;
            if again.is_some_and(|again| head.widen(&again)) {
                continue;
            }
            // lavapipe ends any loop after 65,535 rounds, so nothing is concluded from its test.
            after.iter_mut().for_each(|after| after.join(&head));
            self.heads.insert(body, head);
            self.contents = after;
            self.add_loop(statement, hoist, &start);
            return Ok(());
        }
    }

    fn round(
        &mut self,
        body: &Block,
        continuing: &Block,
        exit_if: Option<Value>,
        head: &Contents,
    ) -> Outcome<Round> {
        let [breaks, continues] = [self.new_jumps(), self.new_jumps()];
        let hoist = self.expands.map(|_| Hoist::new(self.next_value()));
        let outer = (
            mem::replace(&mut self.breaks, breaks),
            mem::replace(&mut self.continues, continues),
            mem::replace(&mut self.hoist, hoist),
        );
        let (body, mut end) = self.scope(body, Some(head.clone()), None)?;
        join(&mut end, mem::replace(&mut self.continues, outer.1).contents);
        let mut exit = None;
        let (continuing, again) = self.scope_with(end, |simplifier| {
            simplifier.statements(continuing)?;
            exit = exit_if.filter(|_| simplifier.contents.is_some()).map(|it| simplifier.value(it));
            if let Some(condition) = exit {
                let here = simplifier.snapshot(simplifier.breaks.first_lost)?;
                join(&mut simplifier.breaks.contents, here);
                simplifier.facts.assume(condition, false);
            }
            Ok(())
        })?;
        Ok(Round {
            statement: Statement::Loop { body, continuing, exit_if: exit },
            again,
            after: mem::replace(&mut self.breaks, outer.0).contents,
            hoist: mem::replace(&mut self.hoist, outer.2),
        })
    }
}
