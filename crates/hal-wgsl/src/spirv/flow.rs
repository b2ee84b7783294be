//! Statements and structured control flow.

use std::mem;

use spirv::{LoopControl, Op, SelectionControl, Word};

use super::Writer;
use crate::ir::{Block, Case, Statement, Value};

impl Writer<'_> {
    pub(super) fn open(&mut self, label: Word) {
        self.module.code.emit(Op::Label, &[label]);
        self.label = label;
    }

    /// Ends the open block, if there is one.
    pub(super) fn close(&mut self, op: Op, operands: &[Word]) {
        if mem::take(&mut self.label) != 0 {
            self.module.code.emit(op, operands);
        }
    }

    fn branch_on(&mut self, condition: Value, accept: Word, reject: Word, merge: Word) {
        let condition = self.value(condition);
        self.module.code.emit(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.close(Op::BranchConditional, &[condition, accept, reject]);
    }

    /// Runs `access` only where `guard` holds. It gives an id for each result; elsewhere they are zero.
    pub(super) fn guarded(
        &mut self,
        guard: Option<Value>,
        results: &[Value],
        access: impl FnOnce(&mut Self) -> Vec<Word>,
    ) {
        let Some(guard) = guard else {
            let ids = access(self);
            return results.iter().zip(ids).for_each(|(&result, id)| self.define(result, id));
        };
        let (before, inside, merge) = (self.label, self.module.id(), self.module.id());
        self.branch_on(guard, inside, merge, merge);
        self.open(inside);
        let ids = access(self);
        self.close(Op::Branch, &[merge]);
        self.open(merge);
        for (&result, id) in results.iter().zip(ids) {
            let zero = self.module.constant(Value::zero(result.ty));
            let id = self.op(Op::Phi, result.ty, &[id, inside, zero, before]);
            self.define(result, id);
        }
    }

    pub(super) fn block(&mut self, block: &Block) {
        for statement in block {
            if self.label == 0 {
                break;
            }
            self.statement(statement);
        }
    }

    fn arm(&mut self, label: Word, block: &Block, next: Word) {
        self.open(label);
        self.block(block);
        self.close(Op::Branch, &[next]);
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Compute { result, op, operands } => {
                let id = self.compute(*op, result.ty, operands);
                self.define(*result, id);
            }
            Statement::Load { results, address } => {
                self.guarded(address.guard, results, |writer| writer.load(address, results))
            }
            Statement::Store { address, values } => self.guarded(address.guard, &[], |writer| {
                writer.store(address, values);
                Vec::new()
            }),
            Statement::Atomic { result, op, address, operands } => {
                self.guarded(address.guard, &[*result], |writer| {
                    vec![writer.atomic(*op, address, result.ty, operands)]
                });
            }
            Statement::Subgroup { results, op, operands } => {
                let id = self.subgroup(*op, results, operands);
                self.unpack(results, id);
            }
            Statement::Image { results, op, image, operands } => {
                self.image(results, *op, *image, operands)
            }
            Statement::Barrier(barrier) => self.barrier(barrier),
            Statement::Call { results, function, arguments } => {
                let ty = self.result_type(&self.kernel.functions[*function].results);
                let operands = [vec![self.functions[*function]], self.values(arguments)].concat();
                let id = self.module.op(Op::FunctionCall, ty, &operands);
                self.unpack(results, id);
            }
            Statement::If { condition, accept, reject } => {
                let (first, merge) = (self.module.id(), self.module.id());
                let second = if reject.is_empty() { merge } else { self.module.id() };
                self.branch_on(*condition, first, second, merge);
                self.arm(first, accept, merge);
                if second != merge {
                    self.arm(second, reject, merge);
                }
                self.open(merge);
            }
            Statement::Switch { selector, cases } => self.switch(*selector, cases),
            Statement::Loop { body, continuing, exit_if } => {
                self.repeat(body, continuing, *exit_if)
            }
            Statement::Break => self.close(Op::Branch, &[self.break_target]),
            Statement::Continue => self.close(Op::Branch, &[self.continue_target]),
            Statement::Return(values) => match self.values(values)[..] {
                [] => self.close(Op::Return, &[]),
                [only] => self.close(Op::ReturnValue, &[only]),
                ref several => {
                    let ty =
                        self.result_type(&values.iter().map(|value| value.ty).collect::<Vec<_>>());
                    let whole = self.module.op(Op::CompositeConstruct, ty, several);
                    self.close(Op::ReturnValue, &[whole]);
                }
            },
        }
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let merge = self.module.id();
        let labels: Vec<_> = cases.iter().map(|_| self.module.id()).collect();
        let mut operands = vec![self.value(selector), merge];
        for (case, &label) in cases.iter().zip(&labels) {
            if case.is_default {
                operands[1] = label;
            } else {
                operands.extend(
                    case.values
                        .iter()
                        .flat_map(|value| [value.as_int().unwrap_or(0) as Word, label]),
                );
            }
        }
        self.module.code.emit(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.close(Op::Switch, &operands);
        let outer = mem::replace(&mut self.break_target, merge);
        cases.iter().zip(labels).for_each(|(case, label)| self.arm(label, &case.body, merge));
        self.break_target = outer;
        self.open(merge);
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, exit_if: Option<Value>) {
        let [header, start, latch, merge] = [(); 4].map(|()| self.module.id());
        self.close(Op::Branch, &[header]);
        self.open(header);
        self.module.code.emit(Op::LoopMerge, &[merge, latch, LoopControl::NONE.bits()]);
        self.close(Op::Branch, &[start]);
        let outer = (
            mem::replace(&mut self.break_target, merge),
            mem::replace(&mut self.continue_target, latch),
        );
        self.arm(start, body, latch);
        self.open(latch);
        self.block(continuing);
        match exit_if.map(|condition| self.value(condition)) {
            Some(condition) => self.close(Op::BranchConditional, &[condition, merge, header]),
            None => self.close(Op::Branch, &[header]),
        }
        (self.break_target, self.continue_target) = outer;
        self.open(merge);
    }
}
