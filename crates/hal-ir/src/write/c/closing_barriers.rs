//! Closing the code after a barrier that not every group reaches.
//!
//! PoCL 3 takes the branches in such code to be the same for all threads, unless another barrier follows before
//! the code joins the way round the first. That second barrier costs a GPU next to nothing.

use super::Writer;
use crate::ir::{Block, Statement, any, jumps_out};

/// A `return` in code that is closed goes to the closing barrier first. These names remember it meanwhile.
#[derive(Clone)]
pub(super) struct DeferredReturn {
    label: String,
    flag: String,
    results: Vec<String>,
}

fn returns(block: &[Statement]) -> bool {
    any(block, &|statement| matches!(statement, Statement::Return(_)))
}

impl Writer<'_> {
    /// The position of the last statement with a barrier in it, if the dialect closes code at all.
    fn last_barrier(&self, block: &Block) -> Option<usize> {
        self.dialect.closing_barrier()?;
        (0..block.len()).rfind(|&index| self.workgroup_waits.in_block(&block[index..=index]))
    }

    /// Writes a function's own block, in which it takes an early `return` to go round a barrier.
    pub(super) fn function_block(&mut self, block: &Block) {
        match self.last_barrier(block) {
            Some(last) if returns(&block[..last]) => self.conditional_block(block),
            _ => self.statements(block),
        }
    }

    /// Writes a block that some groups may skip.
    pub(super) fn conditional_block(&mut self, block: &Block) {
        let Some(last) = self.last_barrier(block) else { return self.statements(block) };
        // Threads can diverge only from the last barrier on, and each of them must come to the closing one.
        let has_terminator = block.last().is_some_and(Statement::is_terminator);
        let (body, terminator) = block.split_at(block.len() - usize::from(has_terminator));
        let (head, tail) = body.split_at(last);
        if matches!(tail, [Statement::Barrier(_)]) || jumps_out(tail) {
            return self.statements(block);
        }
        self.statements(head);
        self.flush_pending();
        if returns(tail) {
            self.close_with_deferred_return(tail);
        } else {
            self.close(tail, "");
        }
        self.statements(terminator);
    }

    fn close(&mut self, tail: &[Statement], label: &str) {
        self.statements(tail);
        self.flush_pending();
        self.line(format!("{label}{}", self.dialect.closing_barrier().unwrap_or_default()));
    }

    fn close_with_deferred_return(&mut self, tail: &[Statement]) {
        let label = self.unit.names.unique("closing");
        let flag = self.unit.names.unique("returns");
        self.line(format!("bool {flag} = false;"));
        let mut results = Vec::new();
        for &scalar in &self.kernel.function(self.function).results {
            let ty = self.ty(scalar);
            let name = self.unit.names.unique("returned");
            self.line(format!("{ty} {name} = 0;"));
            results.push(name);
        }
        let deferred = DeferredReturn { label, flag, results };
        let outer = self.deferred_return.replace(deferred.clone());
        self.close(tail, &format!("{}: ", deferred.label));
        self.deferred_return = outer;
        self.braced(&format!("if ({}) ", deferred.flag), |writer| {
            writer.return_with(&deferred.results)
        });
    }

    /// Returns, by way of the closing barrier if there is one.
    pub(super) fn return_with(&mut self, values: &[String]) {
        if let Some(DeferredReturn { label, flag, results }) = self.deferred_return.clone() {
            for (name, value) in results.iter().zip(values) {
                self.line(format!("{name} = {value};"));
            }
            self.line(format!("{flag} = true;"));
            self.line(format!("goto {label};"));
        } else if let [only] = values {
            self.line(format!("return {only};"));
        } else {
            for (index, value) in values.iter().enumerate() {
                self.line(format!("*result{index} = {value};"));
            }
            self.line("return;");
        }
    }
}
