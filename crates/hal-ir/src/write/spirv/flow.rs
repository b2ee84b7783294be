//! Statements and structured control flow.

use std::mem;

use spirv::{LoopControl, Op, SelectionControl, Word};

use super::Writer;
use crate::ir::{Block, Case, FunctionId, Loop, Statement, Value};
use crate::write::Unwritable;

impl Writer<'_> {
    pub(super) fn open(&mut self, label: Word) {
        self.module.code.emit(Op::Label, &[label]);
        self.label = Some(label);
    }

    /// Ends the open block, if there is one.
    pub(super) fn close(&mut self, op: Op, operands: &[Word]) {
        if self.label.take().is_some() {
            self.module.code.emit(op, operands);
        }
    }

    fn branch_on(&mut self, condition: Value, accept: Word, reject: Word, merge: Word) {
        let condition = self.value(condition);
        self.module.code.emit(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.close(Op::BranchConditional, &[condition, accept, reject]);
    }

    /// Runs `access` only where `guard` holds. The id that it returns is the result there, and elsewhere that is zero.
    fn guarded(
        &mut self,
        guard: Option<Value>,
        result: Option<Value>,
        access: impl FnOnce(&mut Self) -> Option<Word>,
    ) {
        let (Some(guard), Some(before)) = (guard, self.label) else {
            if let Some((result, id)) = result.zip(access(self)) {
                self.define(result, id);
            }
            return;
        };
        let inside = self.module.new_id();
        let merge = self.module.new_id();
        self.branch_on(guard, inside, merge, merge);
        self.open(inside);
        let id = access(self);
        self.close(Op::Branch, &[merge]);
        self.open(merge);
        if let Some((result, id)) = result.zip(id) {
            let zero = self.module.splat(result.ty, 0);
            let merged = self.op(Op::Phi, result.ty, &[id, inside, zero, before]);
            self.define(result, merged);
        }
    }

    pub(super) fn block(&mut self, block: &Block) {
        for statement in block {
            self.statement(statement);
        }
    }

    /// Writes a block from a label, and goes on to `next` if its end is reached.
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
            Statement::Load { result, address } => {
                self.guarded(address.guard, Some(*result), |writer| {
                    Some(writer.load(address, result.ty))
                });
            }
            Statement::Store { address, value } => self.guarded(address.guard, None, |writer| {
                writer.store(address, *value);
                None
            }),
            Statement::Atomic { result, op, ordering, address, operands } => {
                let atomic = |writer: &mut Self| {
                    writer.atomic(*op, *ordering, address, result.scalar(), operands)
                };
                self.guarded(address.guard, Some(*result), atomic);
            }
            Statement::Subgroup { result, op, operands } => {
                let id = self.subgroup(*op, result.ty, operands);
                self.define(*result, id);
            }
            Statement::Image { result, op, image, operands } => {
                self.image(*result, *op, *image, operands)
            }
            Statement::Intrinsic(intrinsic) => self.intrinsic(intrinsic),
            Statement::Barrier(barrier) => self.barrier(barrier),
            Statement::Report(_) => self.unwritable = Some(Unwritable::Report),
            Statement::Call { results, function, arguments } => {
                self.call(results, *function, arguments)
            }
            Statement::If { condition, accept, reject } => self.branch(*condition, accept, reject),
            Statement::Switch { selector, cases } => self.switch(*selector, cases),
            Statement::Loop(repeat) => self.repeat(repeat),
            Statement::Break => self.close(Op::Branch, &[self.break_target]),
            Statement::Continue => self.close(Op::Branch, &[self.continue_target]),
            Statement::Return(values) => self.return_with(values),
        }
    }

    fn call(&mut self, results: &[Value], function: FunctionId, arguments: &[Value]) {
        let ty = self.result_type(&self.kernel.function(function).results);
        let operands = [vec![self.functions[function.0]], self.values(arguments)].concat();
        let returned = self.module.op(Op::FunctionCall, ty, &operands);
        if let [only] = *results {
            return self.define(only, returned);
        }
        for (index, &result) in (0..).zip(results) {
            let member = self.op(Op::CompositeExtract, result.ty, &[returned, index]);
            self.define(result, member);
        }
    }

    fn return_with(&mut self, values: &[Value]) {
        let ids = self.values(values);
        match ids[..] {
            [] => self.close(Op::Return, &[]),
            [only] => self.close(Op::ReturnValue, &[only]),
            _ => {
                let scalars: Vec<_> = values.iter().map(|value| value.scalar()).collect();
                let ty = self.result_type(&scalars);
                let whole = self.module.op(Op::CompositeConstruct, ty, &ids);
                self.close(Op::ReturnValue, &[whole]);
            }
        }
    }

    fn branch(&mut self, condition: Value, accept: &Block, reject: &Block) {
        let first = self.module.new_id();
        let merge = self.module.new_id();
        let second = if reject.is_empty() { merge } else { self.module.new_id() };
        self.branch_on(condition, first, second, merge);
        self.arm(first, accept, merge);
        if second != merge {
            self.arm(second, reject, merge);
        }
        self.open(merge);
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let merge = self.module.new_id();
        let labels: Vec<_> = cases.iter().map(|_| self.module.new_id()).collect();
        let mut default = merge;
        let mut targets = Vec::new();
        for (case, &label) in cases.iter().zip(&labels) {
            if case.is_default {
                default = label;
            } else {
                let constants = case.values.iter().filter_map(|value| value.bits());
                targets.extend(constants.flat_map(|bits| [bits as Word, label]));
            }
        }
        let operands = [vec![self.value(selector), default], targets].concat();
        self.module.code.emit(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.close(Op::Switch, &operands);
        let outer_break = mem::replace(&mut self.break_target, merge);
        for (case, label) in cases.iter().zip(labels) {
            self.arm(label, &case.body, merge);
        }
        self.break_target = outer_break;
        self.open(merge);
    }

    fn repeat(&mut self, repeat: &Loop) {
        let [header, start, latch, merge] = [(); 4].map(|()| self.module.new_id());
        self.close(Op::Branch, &[header]);
        self.open(header);
        let control = if repeat.is_cold { LoopControl::DONT_UNROLL } else { LoopControl::NONE };
        self.module.code.emit(Op::LoopMerge, &[merge, latch, control.bits()]);
        self.close(Op::Branch, &[start]);
        let outer_break = mem::replace(&mut self.break_target, merge);
        let outer_continue = mem::replace(&mut self.continue_target, latch);
        self.arm(start, &repeat.body, latch);
        self.open(latch);
        self.block(&repeat.continuing);
        match repeat.exit_if.map(|condition| self.value(condition)) {
            Some(condition) => self.close(Op::BranchConditional, &[condition, merge, header]),
            None => self.close(Op::Branch, &[header]),
        }
        self.break_target = outer_break;
        self.continue_target = outer_continue;
        self.open(merge);
    }
}
