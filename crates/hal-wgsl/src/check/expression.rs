//! Literals, names and operators.

use std::mem;

use super::Checker;
use super::conversion::{mismatch, with_narrow_help};
use super::meaning::Meaning;
use crate::builtin::{self, Overload, table};
use crate::constant;
use crate::diagnostic::{Checked, Diagnostic, error};
use crate::operation::{BinaryOperator, Numbers, Operation, UnaryOperator};
use crate::source::Span;
use crate::syntax::ast::{self, ExpressionKind as Syntax, Extension};
use crate::tree::{Expression, ExpressionKind as Kind, Stage};
use crate::types::{ScalarType, Type};

impl Checker<'_> {
    /// Checks an expression, which may give a reference.
    pub(super) fn expression(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let ast::Expression { kind, operands, span, .. } = written;
        let span = *span;
        match *kind {
            Syntax::Literal(scalar, value) => {
                if scalar == ScalarType::F16 {
                    self.require(Extension::F16, span)?;
                }
                Ok(Expression::constant(
                    Numbers::new(&Type::Scalar(scalar), [value]),
                    Stage::Const,
                    span,
                ))
            }
            Syntax::String(_) => {
                Err(error(span, "a string can only be the format of `debugPrintf`"))
            }
            Syntax::Local(_) | Syntax::Global(_) => match self.meaning(written)? {
                Meaning::Value(value) => Ok(value),
                other => Err(self.misplaced(&other, span, "a value")),
            },
            Syntax::Call(_) => self.call(written),
            Syntax::Unary(operator) => self.unary(operator, &operands[0], span),
            Syntax::AddressOf => self.address_of(&operands[0], span),
            Syntax::Indirection => self.indirection(&operands[0], span),
            Syntax::Binary(operator) => {
                let left = self.value(&operands[0])?;
                let right = self.value(&operands[1])?;
                self.binary(operator, left, right, span)
            }
            Syntax::ShortCircuit(stops_at) => self.short_circuit(stops_at, operands, span),
            Syntax::Index => self.index(&operands[0], &operands[1], span),
            Syntax::Member(name) => self.member(&operands[0], name, span),
        }
    }

    /// Converts operands for the overload that suits them, and gives its result type. If none suits them, it
    /// leaves them as they are and gives `None`.
    pub(super) fn resolve(
        &mut self,
        overloads: &[Overload],
        operands: &mut Vec<Expression>,
        is_const_function: bool,
    ) -> Checked<Option<Type>> {
        let may_be_abstract =
            is_const_function && operands.iter().all(|it| it.stage == Stage::Const);
        let types: Vec<_> = operands.iter().map(|operand| &operand.ty).collect();
        let Some(signature) = builtin::resolve(overloads, &types, may_be_abstract) else {
            return Ok(None);
        };
        let pairs = mem::take(operands).into_iter().zip(&signature.parameters);
        *operands = pairs.map(|(operand, ty)| self.convert(operand, ty)).collect::<Checked<_>>()?;
        Ok(Some(signature.result))
    }

    /// Applies an operation to operands that have its types, and evaluates that if they are known.
    pub(super) fn apply(
        &self,
        operation: Operation,
        operands: Vec<Expression>,
        ty: Type,
        span: Span,
    ) -> Checked<Expression> {
        let known: Vec<_> = operands.iter().map(Expression::numbers).collect();
        let outcome = constant::evaluate(operation, &known, &ty);
        let applied = Expression::new(Kind::Operation(operation), operands, ty, span);
        match outcome {
            Ok(Some(numbers)) => Ok(Expression::constant(numbers, applied.stage, span)),
            Ok(None) => Ok(applied),
            Err(fault) => self.evaluation_failure(fault, &applied.ty, applied.stage, span),
        }
    }

    fn unary(
        &mut self,
        operator: UnaryOperator,
        operand: &ast::Expression,
        span: Span,
    ) -> Checked<Expression> {
        let operands = vec![self.value(operand)?];
        self.on_elements(operands, span, |checker, mut operands| {
            let Some(ty) = checker.resolve(table::of_unary(operator), &mut operands, true)? else {
                let message = format!("`{operator}` cannot be applied to `{}`", operands[0].ty);
                return Err(with_narrow_help(error(span, message), &operands));
            };
            checker.apply(Operation::Unary(operator), operands, ty, span)
        })
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: Expression,
        right: Expression,
        span: Span,
    ) -> Checked<Expression> {
        self.on_elements(vec![left, right], span, |checker, mut operands| {
            let Some(ty) = checker.resolve(table::of_binary(operator), &mut operands, true)? else {
                let unsuitable = unsuitable_operands(operator, &operands[0], &operands[1], span);
                return Err(with_narrow_help(unsuitable, &operands));
            };
            checker.apply(Operation::Binary(operator), operands, ty, span)
        })
    }

    fn short_circuit(
        &mut self,
        stops_at: bool,
        operands: &[ast::Expression],
        span: Span,
    ) -> Checked<Expression> {
        let left = self.value_of(&operands[0], &Type::BOOL)?;
        let stops = left.as_int() == Some(stops_at.into());
        let was_skipped = self.is_skipped;
        self.is_skipped |= stops;
        let right = self.value_of(&operands[1], &Type::BOOL);
        self.is_skipped = was_skipped;
        let right = right?;

        let result = left
            .numbers()
            .zip(right.numbers())
            .map(|(left, right)| if stops { left } else { right });
        let both =
            Expression::new(Kind::ShortCircuit(stops_at), vec![left, right], Type::BOOL, span);
        Ok(match result {
            Some(result) if both.stage != Stage::Runtime => {
                Expression::constant(result, both.stage, span)
            }
            _ => both,
        })
    }

    fn address_of(&mut self, operand: &ast::Expression, span: Span) -> Checked<Expression> {
        let mut place = self.expression(operand)?;
        let Type::Reference(view) = &place.ty else {
            let message =
                format!("`{}` is not a variable, and has no address", self.text(operand.span));
            return Err(error(span, message));
        };
        let base = place.operands.first().and_then(|base| base.ty.view());
        if base.is_some_and(|base| matches!(base.store, Type::Vector(..))) {
            return Err(error(span, "a component of a vector has no address"));
        }
        place.ty = Type::Pointer(view.clone());
        place.span = span;
        Ok(place)
    }

    fn indirection(&mut self, operand: &ast::Expression, span: Span) -> Checked<Expression> {
        let mut place = self.expression(operand)?;
        let Type::Pointer(view) = &place.ty else { return Err(mismatch(&place, "a pointer")) };
        place.ty = Type::Reference(view.clone());
        place.span = span;
        Ok(place)
    }
}

fn unsuitable_operands(
    operator: BinaryOperator,
    left: &Expression,
    right: &Expression,
    span: Span,
) -> Diagnostic {
    let message = format!("`{operator}` cannot be applied to `{}` and `{}`", left.ty, right.ty);
    let unsuitable = error(span, message)
        .label(left.span, format!("this is a `{}`", left.ty))
        .label(right.span, format!("this is a `{}`", right.ty));
    match (operator, left.ty.lanes(), right.ty.lanes()) {
        (BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight, ..) => {
            unsuitable.help("a shift takes an integer, and a `u32` for each of its components")
        }
        (_, Some((first, _)), Some((second, _)))
            if !first.converts_to(second) && !second.converts_to(first) =>
        {
            // Converting to the side that is a float loses no fraction.
            let (odd, scalar) = if second.is_float() && !first.is_float() {
                (left, second)
            } else {
                (right, first)
            };
            unsuitable.help(format!(
                "convert one side, as with `{}(...)`",
                odd.ty.with_leaf(scalar.concrete())
            ))
        }
        _ => unsuitable,
    }
}
