//! Statements.

use std::mem;

use hal_core::Result;
use hal_ir::{Block, Case, Emit, Loop, Statement, continues};

use super::item::Item;
use super::report::Verb;
use super::{Frame, Lowering};
use crate::operation::Numbers;
use crate::tree::{self, Expression, StatementKind as Kind};
use crate::types::Type;

impl<'a> Lowering<'a> {
    pub(super) fn statements(
        &mut self,
        frame: &mut Frame<'a>,
        block: &'a tree::Block,
    ) -> Result<()> {
        for statement in &block.statements {
            if self.builder.block.last().is_some_and(Statement::is_terminator) {
                break;
            }
            self.visit(statement.span)?;
            self.statement(frame, &statement.kind)?;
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

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a tree::Block) -> Result<Block> {
        Ok(self.nested(|lowering| lowering.statements(frame, block))?.0)
    }

    /// Gives the scalars of a value their name in the source.
    pub(super) fn name(&mut self, item: &Item, name: &str) {
        let Item::Numbers(Numbers { ty, values }) = item else { return };
        for (position, value) in values.iter().enumerate() {
            self.builder.kernel.name_value(*value, || match ty {
                _ if values.len() == 1 => name.to_owned(),
                Type::Vector(..) => format!("{name}_{}", ['x', 'y', 'z', 'w'][position]),
                _ => format!("{name}_{position}"),
            });
        }
    }

    fn statement(&mut self, frame: &mut Frame<'a>, statement: &'a Kind) -> Result<()> {
        let function = frame.function;
        let sources = self.sources;
        match statement {
            Kind::Let(local, value) => {
                let item = self.item(frame, value)?;
                self.name(&item, sources.text(function.locals[local.0].name));
                frame.locals[local.0] = item;
            }
            Kind::Var(local, value) => {
                let initial = self.item(frame, value)?;
                let name = function.locals[local.0].name;
                self.visit(name)?;
                frame.locals[local.0] =
                    Item::Pointer(self.initialized(sources.text(name), &value.ty, &initial)?);
            }
            Kind::Assign { target, value } => self.assignment(frame, target, value)?,
            Kind::Evaluate(value) => _ = self.item(frame, value)?,
            Kind::If { condition, accept, reject } => {
                let condition = self.scalar(frame, condition)?;
                // This is how an override turns off code that needs a feature.
                if let Some(known) = condition.as_bool() {
                    return self.statements(frame, if known { accept } else { reject });
                }
                let accept = self.block(frame, accept)?;
                let reject = self.block(frame, reject)?;
                self.builder.push(Statement::If { condition, accept, reject });
            }
            Kind::Switch { selector, cases } => self.switch(frame, selector, cases)?,
            Kind::Loop { body, continuing, break_if } => {
                self.repeat(frame, body, continuing, break_if.as_ref())?;
            }
            Kind::Break => self.builder.push(Statement::Break),
            Kind::Continue => self.builder.push(Statement::Continue),
            Kind::Return(value) => self.return_statement(frame, value.as_ref())?,
        }
        Ok(())
    }

    fn assignment(
        &mut self,
        frame: &mut Frame<'a>,
        target: &'a Expression,
        value: &'a Expression,
    ) -> Result<()> {
        let place = self.place(frame, target)?;
        frame.target = Some(place.clone());
        let item = self.item(frame, value)?;
        self.visit(target.span)?;
        self.report_path(Verb::Writes, &place.pointer.address);
        let (Some(picks), Item::Numbers(numbers)) = (place.picks, &item) else {
            return self.store(&place.pointer, &item);
        };
        // The other components are not written, so another thread may own them.
        for (&pick, &component) in picks.iter().zip(&*numbers.values) {
            let part = self.builder.part(&place.pointer, pick.into());
            self.builder.store_numbers(&part, &[component]);
        }
        Ok(())
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: &'a Expression,
        clauses: &'a [tree::Case],
    ) -> Result<()> {
        let selector = self.scalar(frame, selector)?;
        let mut cases = Vec::new();
        for tree::Case { values, is_default, body } in clauses {
            self.visits += values.len() as u64;
            cases.push(Case {
                values: values.clone(),
                is_default: *is_default,
                body: self.block(frame, body)?,
            });
        }
        self.builder.push(Statement::Switch { selector, cases });
        Ok(())
    }

    fn repeat(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a tree::Block,
        continuing: &'a tree::Block,
        break_if: Option<&'a Expression>,
    ) -> Result<()> {
        let mut repeat = Loop { body: self.block(frame, body)?, ..Loop::default() };
        // A body that always leaves may have stopped short of declarations that `continuing` uses.
        if !repeat.body.last().is_some_and(Statement::is_terminator) || continues(&repeat.body) {
            (repeat.continuing, repeat.exit_if) = self.nested(|lowering| {
                lowering.statements(frame, continuing)?;
                break_if.map(|condition| lowering.scalar(frame, condition)).transpose()
            })?;
        }
        self.builder.push(Statement::Loop(repeat));
        Ok(())
    }

    fn return_statement(&mut self, frame: &Frame<'a>, value: Option<&'a Expression>) -> Result<()> {
        let mut values = Vec::new();
        match (value, &frame.result_place) {
            (None, _) => {}
            (Some(value), None) => values.extend(&*self.numbers(frame, value)?.values),
            (Some(value), Some(place)) => {
                let item = self.item(frame, value)?;
                self.store(place, &item)?;
            }
        }
        self.builder.push(Statement::Return(values));
        Ok(())
    }
}
