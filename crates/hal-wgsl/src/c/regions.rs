//! Closing the code after a barrier that not every group reaches.
//!
//! PoCL 3 takes the branches in such code to be the same for all threads, unless another barrier follows
//! before it joins the way round the first. That one costs a GPU next to nothing.

use super::Writer;
use crate::ir::{Block, Function, Statement, walk};

/// Where a `return` goes first, and the variables that remember it.
#[derive(Clone)]
pub(super) struct Exit {
    label: String,
    flag: String,
    results: Vec<String>,
}

fn has(block: &[Statement], is_it: impl Fn(&Statement) -> bool) -> bool {
    let mut found = false;
    walk(block, &mut |statement| found |= is_it(statement));
    found
}

fn returns(block: &[Statement]) -> bool {
    has(block, |statement| matches!(statement, Statement::Return(_)))
}

/// Whether a `break` or a `continue` leaves it. `caught` is whether each stays inside.
fn escapes(block: &[Statement], caught: [bool; 2]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Break => !caught[0],
        Statement::Continue => !caught[1],
        Statement::Loop { .. } => statement.blocks().iter().any(|inner| escapes(inner, [true; 2])),
        Statement::Switch { .. } => {
            statement.blocks().iter().any(|inner| escapes(inner, [true, caught[1]]))
        }
        _ => statement.blocks().iter().any(|inner| escapes(inner, caught)),
    })
}

/// Whether each function reaches a barrier of the whole group.
pub(super) fn find_waiting(functions: &[Function]) -> Vec<bool> {
    functions.iter().fold(Vec::new(), |mut earlier, function| {
        earlier.push(waits(&function.body, &earlier));
        earlier
    })
}

fn waits(block: &[Statement], functions: &[bool]) -> bool {
    has(block, |statement| match *statement {
        Statement::Barrier(barrier) => barrier.whole_group,
        Statement::Call { function, .. } => functions[function],
        _ => false,
    })
}

impl Writer<'_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    /// The index of the last statement with a barrier in it, if the dialect closes code at all.
    fn last_barrier(&self, block: &Block) -> Option<usize> {
        self.dialect.closing_barrier()?;
        (0..block.len()).rfind(|&index| waits(&block[index..=index], &self.waiting))
    }

    /// A function's own block, in which it is an early `return` that goes round a barrier.
    pub(super) fn outermost_block(&mut self, block: &Block) {
        match self.last_barrier(block) {
            Some(last) if returns(&block[..last]) => self.conditional_block(block),
            _ => self.statements(block),
        }
    }

    pub(super) fn conditional_block(&mut self, block: &Block) {
        let Some(last) = self.last_barrier(block) else { return self.statements(block) };
        // Threads can part only from the last barrier on, and each of them must come to the new one.
        let (body, end) = block
            .split_at(block.len() - usize::from(block.last().is_some_and(Statement::leaves_block)));
        let (head, tail) = body.split_at(last);
        if matches!(tail, [Statement::Barrier(_)]) || escapes(tail, [false; 2]) {
            return self.statements(block);
        }
        self.statements(head);
        self.settle();
        let exit = returns(tail).then(|| self.open_exit());
        let outer = exit.clone().and_then(|exit| self.exit.replace(exit));
        self.statements(tail);
        self.settle();
        let label = exit.as_ref().map_or(String::new(), |exit| format!("{}: ", exit.label));
        self.line(label + self.dialect.closing_barrier().unwrap_or_default());
        if let Some(Exit { flag, results, .. }) = exit {
            self.exit = outer;
            self.braced(&format!("if ({flag}) "), |writer| writer.leave_with(&results));
        }
        self.statements(end);
    }

    fn open_exit(&mut self) -> Exit {
        let (label, flag) = (self.names.unique("closing"), self.names.unique("returns"));
        self.line(format!("bool {flag} = false;"));
        let scalars = &self.kernel.functions[self.function].results;
        let declare = |&scalar| {
            let (ty, name) = (self.ty(scalar), self.names.unique("returned"));
            self.line(format!("{ty} {name} = 0;"));
            name
        };
        Exit { label, flag, results: scalars.iter().map(declare).collect() }
    }

    /// Returns, by way of the closing barrier if there is one.
    pub(super) fn leave_with(&mut self, results: &[String]) {
        let lines: Vec<_> = match (&self.exit, results) {
            (Some(Exit { label, flag, results: kept }), _) => {
                let kept = kept.iter().zip(results).map(|(name, text)| format!("{name} = {text};"));
                kept.chain([format!("{flag} = true;"), format!("goto {label};")]).collect()
            }
            (None, [only]) => vec![format!("return {only};")],
            (None, _) => (0..)
                .zip(results)
                .map(|(index, text)| format!("*result{index} = {text};"))
                .chain(["return;".into()])
                .collect(),
        };
        lines.into_iter().for_each(|line| self.line(line));
    }
}
