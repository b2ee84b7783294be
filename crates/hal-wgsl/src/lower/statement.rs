//! Statements.

use std::mem;

use hal_core::Result;
use hal_ir::{AtomicOp, Barrier, Block, Case, Emit, Loop, Op, Scalar, Scope, Statement, Value};
use naga::{AtomicFunction, Expression, Handle, SwitchValue};

use super::item::{Item, Numbers};
use super::{Frame, Lowering};
use crate::types::Type;

impl Lowering<'_> {
    pub(super) fn statements(&mut self, frame: &mut Frame<'_>, block: &naga::Block) -> Result<()> {
        for (statement, &span) in block.span_iter() {
            if self.builder.block.last().is_some_and(Statement::is_terminator) {
                break;
            }
            self.visit(span)?;
            self.statement(frame, statement)?;
        }
        Ok(())
    }

    /// Lowers into a block of its own, and returns that with what `lower` gives.
    pub(super) fn nested<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Block, T)> {
        let outer = mem::take(&mut self.builder.block);
        let result = lower(self)?;
        Ok((mem::replace(&mut self.builder.block, outer), result))
    }

    fn block(&mut self, frame: &mut Frame<'_>, block: &naga::Block) -> Result<Block> {
        Ok(self.nested(|lowering| lowering.statements(frame, block))?.0)
    }

    /// Gives an expression its value, and that value its name in the source.
    pub(super) fn define(&mut self, frame: &mut Frame<'_>, handle: Handle<Expression>, item: Item) {
        if let Some(name) = frame.function.named_expressions.get(&handle) {
            self.name(&item, name);
        }
        frame.emitted[handle.index()] = Some(item);
    }

    pub(super) fn name(&mut self, item: &Item, name: &str) {
        let Item::Numbers(Numbers { ty, values }) = item else { return };
        for (position, value) in values.iter().enumerate() {
            self.builder.kernel.name_value(*value, || match values.len() {
                1 => name.to_owned(),
                count if count == ty.lanes as usize => {
                    format!("{name}_{}", ['x', 'y', 'z', 'w'][position])
                }
                _ => format!("{name}_{position}"),
            });
        }
    }

    pub(super) fn barrier(&mut self, scope: Scope, orders: naga::Barrier) {
        self.builder.push(Statement::Barrier(Barrier {
            scope,
            orders_storage: orders.contains(naga::Barrier::STORAGE),
            orders_images: orders.contains(naga::Barrier::TEXTURE),
            location: self.builder.location,
        }));
    }

    fn statement(&mut self, frame: &mut Frame<'_>, statement: &naga::Statement) -> Result<()> {
        use naga::Statement as S;
        let function = frame.function;
        let lowered = match statement {
            S::Emit(range) => {
                for handle in range.clone() {
                    self.visit(function.expressions.get_span(handle))?;
                    let item = self.evaluate(&function.expressions[handle], Some(frame))?;
                    self.define(frame, handle, item);
                }
                return Ok(());
            }
            S::Block(block) => return self.statements(frame, block),
            S::If { condition, accept, reject } => {
                let condition = self.scalar(frame, *condition)?;
                // This is how an override turns off code that needs a feature.
                if let Some(known) = condition.as_int() {
                    return self.statements(frame, if known != 0 { accept } else { reject });
                }
                let (accept, reject) = (self.block(frame, accept)?, self.block(frame, reject)?);
                Statement::If { condition, accept, reject }
            }
            S::Switch { selector, cases } => self.switch(frame, *selector, cases)?,
            S::Loop { body, continuing, break_if } => {
                let body = self.block(frame, body)?;
                let (continuing, exit_if) = self.nested(|lowering| {
                    lowering.statements(frame, continuing)?;
                    break_if.map(|condition| lowering.scalar(frame, condition)).transpose()
                })?;
                Statement::Loop(Loop { body, continuing, exit_if })
            }
            S::Break => Statement::Break,
            S::Continue => Statement::Continue,
            S::Return { value } => self.give_back(frame, *value)?,
            &S::Store { pointer, value } => {
                let (pointer, value) =
                    (self.pointer(Some(frame), pointer)?, self.item(Some(frame), value)?);
                return self.store(&pointer, &value);
            }
            &S::ImageStore { image, coordinate, array_index, value } => {
                return self.image_store(frame, image, [Some(coordinate), array_index], value);
            }
            &S::ControlBarrier(flags) => {
                let is_subgroup = flags == naga::Barrier::SUB_GROUP;
                self.barrier(if is_subgroup { Scope::Subgroup } else { Scope::Workgroup }, flags);
                return Ok(());
            }
            &S::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.pointer(Some(frame), pointer)?;
                self.barrier(Scope::Workgroup, naga::Barrier::WORK_GROUP);
                let item = self.load(&pointer)?;
                self.barrier(Scope::Workgroup, naga::Barrier::WORK_GROUP);
                self.define(frame, result, item);
                return Ok(());
            }
            &S::Atomic { pointer, fun, value, result } => {
                let item = self.atomic(frame, pointer, fun, value)?;
                result.into_iter().for_each(|result| self.define(frame, result, item.clone()));
                return Ok(());
            }
            S::Call { function, arguments, result } => {
                let arguments: Vec<_> = arguments
                    .iter()
                    .map(|&argument| self.item(Some(frame), argument))
                    .collect::<Result<_>>()?;
                let item = self.call(*function, &arguments)?;
                result
                    .zip(item)
                    .into_iter()
                    .for_each(|(result, item)| self.define(frame, result, item));
                return Ok(());
            }
            _ => return self.subgroup_statement(frame, statement),
        };
        self.builder.push(lowered);
        Ok(())
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'_>,
        selector: Handle<Expression>,
        clauses: &[naga::SwitchCase],
    ) -> Result<Statement> {
        let selector = self.scalar(frame, selector)?;
        let mut cases = Vec::new();
        // WGSL has no fall-through: naga uses it for a clause with several selectors.
        for clause in clauses.split_inclusive(|case| !case.fall_through) {
            let mut case = Case { values: Vec::new(), is_default: false, body: Vec::new() };
            for part in clause {
                match part.value {
                    SwitchValue::I32(value) => {
                        case.values.push(Value::int(selector.scalar(), value.into()))
                    }
                    SwitchValue::U32(value) => {
                        case.values.push(Value::int(selector.scalar(), value.into()))
                    }
                    SwitchValue::Default => case.is_default = true,
                }
                case.body = self.block(frame, &part.body)?;
            }
            cases.push(case);
        }
        Ok(Statement::Switch { selector, cases })
    }

    fn give_back(
        &mut self,
        frame: &Frame<'_>,
        value: Option<Handle<Expression>>,
    ) -> Result<Statement> {
        let values = match (value, &frame.result_place) {
            (None, _) => Vec::new(),
            (Some(value), None) => self.numbers(Some(frame), value)?.values.to_vec(),
            (Some(value), Some(place)) => {
                let item = self.item(Some(frame), value)?;
                self.store(place, &item).map(|()| Vec::new())?
            }
        };
        Ok(Statement::Return(values))
    }

    fn atomic(
        &mut self,
        frame: &Frame<'_>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
    ) -> Result<Item> {
        let (address, mut value) =
            (self.pointer(Some(frame), pointer)?.address, self.scalar(frame, value)?);
        let op = match function {
            AtomicFunction::Add => AtomicOp::Add,
            AtomicFunction::Subtract => {
                value = self.builder.unary(Op::Negate, value);
                AtomicOp::Add
            }
            AtomicFunction::And => AtomicOp::And,
            AtomicFunction::InclusiveOr => AtomicOp::Or,
            AtomicFunction::ExclusiveOr => AtomicOp::Xor,
            AtomicFunction::Min => AtomicOp::Min,
            AtomicFunction::Max => AtomicOp::Max,
            AtomicFunction::Exchange { compare: None } => AtomicOp::Exchange,
            AtomicFunction::Exchange { compare: Some(expected) } => {
                let expected = self.scalar(frame, expected)?;
                let old = self.builder.atomic(
                    AtomicOp::CompareExchange,
                    &address,
                    value.scalar(),
                    &[expected, value],
                );
                // Out of bounds this is true for an expected zero, so the usual retry loop ends.
                let exchanged = self.builder.equal(old, expected);
                let ty = Type::pair(Type::scalar(value.scalar()), Type::scalar(Scalar::Bool));
                return Ok(Item::Numbers(Numbers { ty, values: [old, exchanged].into() }));
            }
        };
        Ok(Item::scalar(self.builder.atomic(op, &address, value.scalar(), &[value])))
    }
}
