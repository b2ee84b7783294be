//! Handing each statement to the code that writes its kind.

use super::flow::Jump;
use super::in_flight::InFlight;
use super::packed::is_packed;
use super::{Requirement, Writer};
use crate::ir::{Barrier, Op, Scalar, Scope, Statement, Type, Value};

impl Writer<'_> {
    pub(super) fn kernel_body(&mut self) {
        if self.subgroup_waits.in_kernel() {
            self.require(Requirement::MEMBER_MASKS);
            self.pending_jump = self.fresh(Scalar::U32, "mov.u32", &["0"]);
            self.mask = Some(self.lanes_present());
        }
        if let Some(entry) = self.kernel.functions.last() {
            self.block(&entry.body);
        }
        if !self.code.ends_with("    ret;\n") {
            self.emit("ret");
        }
    }

    pub(super) fn block(&mut self, block: &[Statement]) {
        let mut product: Option<InFlight<'_>> = None;
        for statement in block {
            if product.as_mut().is_some_and(|it| it.postpones(self.kernel, statement)) {
                continue;
            }
            if let Some(product) = product.take_if(|it| !it.can_overlap(statement)) {
                self.finish_product(product);
            }
            self.statement(statement);
            product = product.or_else(|| InFlight::started_by(statement));
        }
        if let Some(product) = product {
            self.finish_product(product);
        }
    }

    fn finish_product(&mut self, product: InFlight<'_>) {
        self.emit("wgmma.wait_group.sync.aligned 0");
        for store in product.postponed {
            self.statement(store);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        let source =
            statement.results().first().and_then(|&result| self.kernel.value_location(result));
        if let Some(location) = source.filter(|_| statement.address().is_none()) {
            self.locate(location);
        }
        match statement {
            Statement::Compute { result, op, operands } => self.computation(*result, *op, operands),
            Statement::Load { result, address } => self.load(*result, address),
            Statement::Store { address, value } => self.store(address, *value),
            Statement::Atomic { result, op, ordering, address, operands } => {
                self.atomic(*result, *op, *ordering, address, operands)
            }
            Statement::Intrinsic(intrinsic) => self.intrinsic(intrinsic),
            Statement::Subgroup { result, op, operands } => self.subgroup(*result, *op, operands),
            Statement::Image { result, op, image, operands } => {
                self.image(*result, *op, *image, operands)
            }
            Statement::Barrier(barrier) => self.barrier(barrier),
            Statement::Report(report) => self.report(report),
            Statement::Break => self.jump(Jump::Break, None),
            Statement::Continue => self.jump(Jump::Continue, None),
            Statement::Return(values) => {
                for (register, &value) in self.results.clone().iter().zip(values) {
                    let operand = self.value(value);
                    self.emit_move(value.scalar(), register, &operand);
                }
                self.jump(Jump::Return, None);
            }
            Statement::If { condition, accept, reject } => {
                self.branch(statement, *condition, accept, reject)
            }
            Statement::Switch { selector, cases } => {
                self.construct(statement, |writer| writer.switch(*selector, cases));
            }
            Statement::Loop(repeat) => self.construct(statement, |writer| writer.repeat(repeat)),
            Statement::Call { results, function, arguments } => {
                let function = self.kernel.function(*function);
                let arguments = self.list(arguments);
                self.construct(statement, |writer| writer.inline(function, arguments, results));
            }
        }
    }

    /// Unless it is packed, a vector is just the operands of its lanes, so making one or taking it apart takes no instruction.
    fn computation(&mut self, result: Value, op: Op, operands: &[Value]) {
        let lanes = match op {
            Op::Construct if is_packed(result.ty) => {
                let lanes = self.list(operands);
                self.pack(result.scalar(), &lanes)
            }
            Op::Extract(lane) if is_packed(operands[0].ty) => {
                let words = self.lanes(operands[0]);
                vec![self.unpack(result.scalar(), &words, lane.into())]
            }
            Op::Bitcast if is_packed(result.ty) || is_packed(operands[0].ty) => {
                let word = self.value(operands[0]);
                let is_register = word.starts_with('%');
                vec![if is_register { word } else { self.pure(Scalar::U32, "mov.b32", &[&word]) }]
            }
            Op::Add | Op::Subtract | Op::Multiply | Op::MultiplyAdd | Op::Math(_)
                if is_packed(result.ty) =>
            {
                let pairs = self.list(operands);
                vec![self.compute_pairs(op, &pairs)]
            }
            Op::Divide | Op::Remainder
                if let (Type::Scalar(Scalar::U32), Some(divisor @ 1..)) =
                    (result.ty, operands[1].bits()) =>
            {
                let dividend = self.value(operands[0]);
                vec![self.divide_by_constant(op, &dividend, divisor as u32)]
            }
            Op::Construct => self.list(operands),
            Op::Extract(lane) => vec![self.lanes(operands[0]).swap_remove(lane.into())],
            _ => {
                let of = operands.first().unwrap_or(&result).scalar();
                let operands = self.list(operands);
                let operands: Vec<_> = operands.iter().map(String::as_str).collect();
                vec![self.compute(op, of, result.scalar(), &operands)]
            }
        };
        self.define_lanes(result, lanes);
    }

    fn barrier(&mut self, barrier: &Barrier) {
        self.locate(barrier.location);
        match (&self.mask, barrier.scope) {
            (Some(mask), Scope::Subgroup) => self.emit(format!("bar.warp.sync {mask}")),
            _ => self.emit("bar.sync 0"),
        }
    }
}
