//! Statements, and their behaviors.

use std::collections::HashMap;

use hal_ir::Value;

use super::Checker;
use super::function::{Enclosing, Skipped};
use crate::diagnostic::{Checked, Diagnostic, ensure, error};
use crate::operation::{BinaryOperator, Numbers};
use crate::source::Span;
use crate::syntax::ast::{self, StatementKind as Syntax};
use crate::tree::{
    Behavior, Block, Case, Expression, ExpressionKind, LocalId, Stage, Statement,
    StatementKind as Kind,
};
use crate::types::{Access, AddressSpace, Type};

impl Checker<'_> {
    /// Checks a block, and leaves out each statement that it reports an error in.
    pub(super) fn block(&mut self, statements: &[ast::Statement]) -> Block {
        let mut block = Block::new();
        self.append(statements, &mut block);
        block
    }

    fn append(&mut self, statements: &[ast::Statement], block: &mut Block) {
        for ast::Statement { kind, span } in statements {
            if self.diagnostics.is_full() {
                self.body.has_errors = true;
                return;
            }
            if let Syntax::Block(inner) = kind {
                self.append(inner, block);
                continue;
            }
            let outcome = self.statement(kind, *span);
            if let Some(kind) = self.recover(outcome).flatten() {
                block.push(Statement { behavior: behavior(&kind), kind, span: *span });
            }
        }
    }

    fn recover<T>(&mut self, outcome: Checked<T>) -> Option<T> {
        self.body.has_errors |= outcome.is_err();
        self.diagnostics.recover(outcome)
    }

    /// Gives `None` for a statement that does nothing at run time.
    fn statement(&mut self, kind: &Syntax, span: Span) -> Checked<Option<Kind>> {
        Ok(Some(match kind {
            Syntax::Const(local, binding) => {
                self.body.reserve(*local);
                let value = self.constant(binding)?;
                self.body.define_constant(*local, value);
                return Ok(None);
            }
            Syntax::Assertion(condition) => return self.assertion(condition).map(|()| None),
            Syntax::Discard => {
                self.body.needs_fragment.get_or_insert(span);
                return Ok(None);
            }
            Syntax::Block(_) => return Ok(None),
            Syntax::Let(local, binding) => self.let_statement(*local, binding)?,
            Syntax::Var(local, binding) => self.var_statement(*local, binding)?,
            Syntax::Assign { target, operator, value } => {
                let target = self.target(target)?;
                let value = self.value(value)?;
                self.assignment(target, *operator, value)?
            }
            Syntax::Step(target, operator) => self.step(target, *operator)?,
            Syntax::Phony(written) => Kind::Evaluate(self.value(written)?),
            Syntax::Call(call) => Kind::Evaluate(self.call_statement(call)?),
            Syntax::If { condition, accept, reject } => {
                let condition = self.condition(condition);
                let accept = self.block(accept);
                let reject = self.block(reject);
                Kind::If { condition: condition?, accept, reject }
            }
            Syntax::Switch { selector, cases } => self.switch(selector, cases)?,
            Syntax::Loop(repeat) => self.loop_statement(repeat, span)?,
            Syntax::Break => self.break_statement(span)?,
            Syntax::Continue => self.continue_statement(span)?,
            Syntax::Return(value) => self.return_statement(value.as_ref(), span)?,
        }))
    }

    /// Its error is reported at once, so that the blocks under it can be checked before giving up.
    fn condition(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let condition = self.value_of(written, &Type::BOOL);
        self.recover(condition).ok_or_else(Diagnostic::follow_up)
    }

    fn let_statement(&mut self, local: LocalId, binding: &ast::Binding) -> Checked<Kind> {
        self.body.reserve(local);
        let (ty, value) = self.typed_initializer(binding)?;
        let value = value.ok_or_else(Diagnostic::follow_up)?;
        self.require_passable(&ty, binding.name, "be the type of a `let`")?;
        self.body.define(local, ty, value.origin(&self.body.locals));
        Ok(Kind::Let(local, value))
    }

    fn var_statement(&mut self, local: LocalId, binding: &ast::Binding) -> Checked<Kind> {
        self.body.reserve(local);
        let (view, initializer) = self.variable_view(binding, AddressSpace::Function)?;
        if view.space != AddressSpace::Function {
            let message =
                format!("a `{}` variable must be declared outside all functions", view.space);
            return Err(error(binding.name, message));
        }
        self.check_pointee(&view, binding.ty.as_ref().map_or(binding.name, |ty| ty.span))?;
        let value = initializer.unwrap_or_else(|| self.zero(&view.store, binding.name));
        self.body.define(local, Type::Reference(view), None);
        Ok(Kind::Var(local, value))
    }

    /// The reference that an assignment writes to.
    fn target(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let target = self.expression(written)?;
        let refusal = |why: &str| {
            error(written.span, format!("cannot assign to `{}`: {why}", self.text(written.span)))
        };
        let view = match &target.ty {
            Type::Reference(view) => view,
            Type::Pointer(_) => return Err(refusal("it is a pointer").help("put `*` before it")),
            _ => return Err(refusal("it is a value").help("only a `var` can change")),
        };
        if view.access == Access::Read {
            let read_only = refusal(&format!("it is in read-only `{}` memory", view.space));
            return Err(read_only.help("a buffer that is written is a `var<storage, read_write>`"));
        }
        if let ExpressionKind::Swizzle(picks) = &target.kind
            && (1..picks.len()).any(|at| picks[..at].contains(&picks[at]))
        {
            return Err(refusal("it names a component twice"));
        }
        self.require_constructible(&view.store, written.span, "be assigned")?;
        Ok(target)
    }

    fn assignment(
        &mut self,
        target: Expression,
        operator: Option<BinaryOperator>,
        mut value: Expression,
    ) -> Checked<Kind> {
        let reference =
            Expression::runtime(ExpressionKind::Target, Vec::new(), target.ty.clone(), target.span);
        let old = self.load(reference)?;
        let store = old.ty.clone();
        if let Some(operator) = operator {
            let span = target.span.to(value.span);
            value = self.binary(operator, old, value, span)?;
        }
        Ok(Kind::Assign { value: self.convert(value, &store)?, target })
    }

    fn step(&mut self, written: &ast::Expression, operator: BinaryOperator) -> Checked<Kind> {
        let target = self.target(written)?;
        let scalar = match target.ty.view().map(|view| &view.store) {
            Some(&Type::Scalar(scalar)) if scalar.is_integer() => scalar,
            _ => {
                let message =
                    format!("`++` and `--` need an integer, but this is a `{}`", target.ty);
                return Err(error(written.span, message));
            }
        };
        let one = Numbers::vector(vec![Value::int(scalar.ir(), 1)]);
        self.assignment(
            target,
            Some(operator),
            Expression::constant(one, Stage::Const, written.span),
        )
    }

    fn within(
        &mut self,
        enclosing: Enclosing,
        statements: &[ast::Statement],
    ) -> (Block, Enclosing) {
        self.body.enclosing.push(enclosing);
        let block = self.block(statements);
        (block, self.body.enclosing.pop().unwrap_or(enclosing))
    }

    fn switch(&mut self, selector: &ast::Expression, clauses: &[ast::Case]) -> Checked<Kind> {
        let mut cases = Vec::new();
        let mut selectors = vec![self.value(selector)];
        for clause in clauses {
            selectors.extend(clause.selectors.iter().map(|selector| self.value(selector)));
            let (body, _) = self.within(Enclosing::Switch, &clause.body);
            cases.push(Case { values: Vec::new(), is_default: clause.is_default, body });
        }
        let mut selectors: Vec<_> = selectors.into_iter().collect::<Checked<_>>()?;
        let ty = self.common_type(&selectors)?.concrete();
        let mut labels = selectors.split_off(1).into_iter();
        let selector = self.convert(selectors.remove(0), &ty)?;
        let selector = self.index_type(selector)?;

        let mut seen = HashMap::new();
        for (case, clause) in cases.iter_mut().zip(clauses) {
            for label in labels.by_ref().take(clause.selectors.len()) {
                self.require_stage(&label, Stage::Const)?;
                let label = self.convert(label, &ty)?;
                let value = label.numbers().ok_or_else(Diagnostic::follow_up)?.component(0);
                if let Some(earlier) = seen.insert(value, label.span) {
                    let twice = error(label.span, "two cases have this value");
                    return Err(twice.label(earlier, "this is the other"));
                }
                case.values.push(value);
            }
        }
        Ok(Kind::Switch { selector, cases })
    }

    fn loop_statement(&mut self, repeat: &ast::Loop, span: Span) -> Checked<Kind> {
        let mut body = Block::new();
        if let Some(Ok(condition)) = repeat.condition.as_ref().map(|it| self.condition(it)) {
            let mut reject = Block::new();
            reject.push(Statement { kind: Kind::Break, behavior: Behavior::BREAK, span });
            let test = Kind::If { condition, accept: Block::new(), reject };
            body.push(Statement { behavior: behavior(&test), kind: test, span });
        }
        let (rest, enclosing) = self.within(Enclosing::LoopBody(None), &repeat.body);
        rest.statements.into_iter().for_each(|statement| body.push(statement));

        let outer_skips = self.body.skipped.len();
        if let Enclosing::LoopBody(Some((jump, first))) = enclosing {
            self.body.skipped.push(Skipped { locals: first..self.body.declared(), jump });
        }
        let (continuing, _) = self.within(Enclosing::Continuing, &repeat.continuing);
        let break_if = repeat.break_if.as_ref().map(|it| self.condition(it)).transpose();
        self.body.skipped.truncate(outer_skips);

        let repeat = Kind::Loop { body, continuing, break_if: break_if? };
        let can_end = !behavior(&repeat).is_empty() || self.body.has_errors;
        ensure(can_end, span, "this loop has no way out")?;
        Ok(repeat)
    }

    fn break_statement(&self, span: Span) -> Checked<Kind> {
        match self.body.enclosing.last() {
            Some(Enclosing::Switch | Enclosing::LoopBody(_)) => Ok(Kind::Break),
            Some(Enclosing::Continuing) => {
                Err(error(span, "`break` cannot leave `continuing`").help("end it with `break if`"))
            }
            None => Err(error(span, "`break` must be in a loop or a `switch`")),
        }
    }

    fn continue_statement(&mut self, span: Span) -> Checked<Kind> {
        let declared = self.body.declared();
        match self.body.enclosing.iter_mut().rfind(|it| !matches!(it, Enclosing::Switch)) {
            Some(Enclosing::LoopBody(first)) => _ = first.get_or_insert((span, declared)),
            Some(_) => return Err(error(span, "`continue` cannot leave `continuing`")),
            None => return Err(error(span, "`continue` must be in a loop")),
        }
        Ok(Kind::Continue)
    }

    fn return_statement(&mut self, value: Option<&ast::Expression>, span: Span) -> Checked<Kind> {
        let is_continuing =
            self.body.enclosing.iter().any(|it| matches!(it, Enclosing::Continuing));
        ensure(!is_continuing, span, "`return` cannot leave `continuing`")?;
        match (value, self.body.result.clone()) {
            (None, None) => Ok(Kind::Return(None)),
            (Some(value), Some(ty)) => Ok(Kind::Return(Some(self.value_of(value, &ty)?))),
            (None, Some(ty)) => Err(error(span, format!("this must return a `{ty}`"))),
            (Some(value), None) => Err(error(value.span, "the function has no result type")),
        }
    }
}

/// The specification's behavior analysis.
fn behavior(statement: &Kind) -> Behavior {
    let ends_breaks = |inner: Behavior| {
        let next = if inner.contains(Behavior::BREAK) { Behavior::NEXT } else { Behavior::empty() };
        (inner - Behavior::BREAK) | next
    };
    match statement {
        Kind::Let(..) | Kind::Var(..) | Kind::Assign { .. } | Kind::Evaluate(_) => Behavior::NEXT,
        Kind::If { accept, reject, .. } => accept.behavior | reject.behavior,
        Kind::Switch { cases, .. } => {
            ends_breaks(cases.iter().map(|case| case.body.behavior).collect())
        }
        Kind::Loop { body, break_if, .. } => {
            let mut exits = body.behavior - (Behavior::NEXT | Behavior::CONTINUE);
            if break_if.is_some() && body.behavior != Behavior::RETURN {
                exits |= Behavior::BREAK;
            }
            ends_breaks(exits)
        }
        Kind::Break => Behavior::BREAK,
        Kind::Continue => Behavior::CONTINUE,
        Kind::Return(_) => Behavior::RETURN,
    }
}
