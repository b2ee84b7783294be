//! Statements and control flow.

use std::mem;

use super::dialect::ImageCall;
use super::{Expression, Writer};
use crate::ir::{
    Block, Case, ImageOp, Intrinsic, IntrinsicOp, Loop, MemoryId, Ordering, Statement, Value,
};
use crate::write::Unwritable;

impl Writer<'_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Compute { result, op, operands } => self.computation(*result, *op, operands),
            Statement::Load { result, address } => self.load(*result, address),
            Statement::Store { address, value } => self.store(address, *value),
            Statement::Atomic { result, op, ordering, address, operands } => {
                if ordering.releases() {
                    self.fence(Ordering::Release, address);
                }
                self.atomic(*result, *op, address, operands);
                if ordering.acquires() {
                    self.fence(Ordering::Acquire, address);
                }
            }
            Statement::Intrinsic(intrinsic) => self.intrinsic(intrinsic),
            Statement::Subgroup { result, op, operands } => {
                let scalar = operands[0].scalar();
                let operands = self.list(operands);
                let call = self.dialect.subgroup(*op, scalar, &operands, &mut self.unit.needs);
                self.declare(*result, &call);
            }
            Statement::Image { result, op, image, operands } => {
                self.image(*result, *op, *image, operands)
            }
            Statement::Barrier(barrier) => {
                self.flush_pending();
                let call = self.dialect.barrier(barrier, &mut self.unit.needs);
                self.line(call + ";");
            }
            Statement::Report(_) => self.unit.unwritable = Some(Unwritable::Report),
            Statement::Call { results, function, arguments } => {
                self.call(results, *function, arguments)
            }
            Statement::If { condition, accept, reject } => self.branch(*condition, accept, reject),
            Statement::Switch { selector, cases } => self.switch(*selector, cases),
            Statement::Loop(repeat) => self.repeat(repeat),
            Statement::Break | Statement::Continue => self.line(self.jump(statement)),
            Statement::Return(values) => {
                let values = self.list(values);
                self.return_with(&values);
            }
        }
    }

    fn intrinsic(&mut self, Intrinsic { op, results, operands, .. }: &Intrinsic) {
        let function = match *op {
            IntrinsicOp::UnitProduct(shape) => self.dialect.product(shape, &mut self.unit.needs),
            _ => None,
        };
        let Some(function) = function else {
            self.unit.unwritable = Some(Unwritable::Intrinsic(*op));
            return;
        };
        let (factors, sums) = operands.split_at(operands.len() - results.len());
        let (left, right) = factors.split_at(factors.len() / 2);
        let arrays = [("left", left), ("right", right), ("sums", sums)].map(|(hint, values)| {
            let name = self.unit.names.unique(hint);
            let ty = self.ty(values[0].ty);
            let numbers = self.list(values).join(", ");
            self.line(format!("{ty} {name}[] = {{{numbers}}};"));
            name
        });
        self.line(format!("{function}({});", arrays.join(", ")));
        for (position, index) in results.iter().filter_map(|result| result.index()).enumerate() {
            self.values[index] = format!("{}[{position}]", arrays[2]);
        }
    }

    fn image(&mut self, result: Option<Value>, op: ImageOp, memory: MemoryId, operands: &[Value]) {
        let Some(image) = self.kernel.memory(memory).image() else { return };
        let texel = result.or(operands.last().copied());
        let channel_type = self.ty(texel.map_or(image.result, Value::scalar));
        let operands = self.list(operands);
        let (coordinates, channels) = operands.split_at(image.coordinates());
        let name = &self.memories[memory.0];
        let call = self.dialect.image(&ImageCall {
            op,
            image,
            name,
            channel_type: &channel_type,
            coordinates,
            channels,
        });
        match result {
            Some(result) => self.declare(result, &call),
            None => self.line(call + ";"),
        }
    }

    /// Uses a value in the head of a statement that opens a block.
    fn head(&mut self, value: Value) -> Expression {
        let expression = self.value(value);
        self.flush_pending();
        expression
    }

    fn jump(&self, statement: &Statement) -> String {
        match (statement, &self.continue_label) {
            (Statement::Break, _) => "break;".into(),
            (_, Some(label)) => format!("goto {label};"),
            (_, None) => "continue;".into(),
        }
    }

    fn branch(&mut self, condition: Value, accept: &Block, reject: &Block) {
        let condition = self.head(condition);
        let (condition, first, second) = if accept.is_empty() {
            (format!("!{}", condition.as_operand()), reject, accept)
        } else {
            (condition.code, accept, reject)
        };
        if let ([only @ (Statement::Break | Statement::Continue)], []) = (&first[..], &second[..]) {
            return self.line(format!("if ({condition}) {}", self.jump(only)));
        }
        self.line(format!("if ({condition}) {{"));
        self.indented(|writer| writer.conditional_block(first));
        if !second.is_empty() {
            self.line("} else {");
            self.indented(|writer| writer.conditional_block(second));
        }
        self.line("}");
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let head = format!("switch ({}) ", self.head(selector).code);
        self.braced(&head, |writer| {
            for case in cases {
                writer.case(case);
            }
        });
    }

    fn case(&mut self, case: &Case) {
        let mut labels: String =
            self.list(&case.values).iter().map(|it| format!("case {it}: ")).collect();
        if case.is_default {
            labels += "default: ";
        }
        self.braced(&labels, |writer| {
            writer.conditional_block(&case.body);
            if !case.body.last().is_some_and(Statement::is_terminator) {
                writer.line("break;");
            }
        });
    }

    fn repeat(&mut self, Loop { body, continuing, exit_if, is_cold }: &Loop) {
        self.flush_pending();
        if *is_cold {
            self.line("#pragma unroll 1");
        }
        let has_tail = !continuing.is_empty() || exit_if.is_some();
        let label = has_tail.then(|| self.unit.names.unique("continuing"));
        let outer = mem::replace(&mut self.continue_label, label.clone());
        self.braced("for (;;) ", |writer| {
            let Some(label) = label else { return writer.statements(body) };
            // The body has a scope of its own, since C++ lets no `goto` pass a declaration.
            writer.braced("", |writer| writer.statements(body));
            writer.braced(&format!("{label}: "), |writer| {
                writer.statements(continuing);
                if let Some(condition) = *exit_if {
                    writer.statement(&Statement::break_if(condition));
                }
            });
        });
        self.continue_label = outer;
    }
}
