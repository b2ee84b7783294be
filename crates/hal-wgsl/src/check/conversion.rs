//! Loads, automatic conversions, and what a context asks of an expression.

use std::collections::HashMap;
use std::sync::Arc;

use hal_ir::Value;

use super::Checker;
use crate::constant;
use crate::diagnostic::{Checked, Diagnostic, error, over_limit};
use crate::operation::{MAX_LOOSE_SCALARS, Numbers};
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expression, ExpressionKind as Kind, Stage};
use crate::types::{Contents, ScalarType, Type};

const MAX_CONSTANT_SCALARS: u64 = 1 << 18;
/// A short source can copy a large constant many times, so there is a limit on all the copies too.
const MAX_EVALUATED_SCALARS: u64 = 1 << 23;

/// An abstract table is converted wherever it is indexed, so each conversion of a large constant is kept.
///
/// The key is the address of the constant's scalars. The entry holds those too, so that the address stays theirs.
pub(super) type Conversions = HashMap<(*const Value, Type), (Arc<[Value]>, Numbers)>;

pub(super) fn mismatch(expression: &Expression, wanted: &str) -> Diagnostic {
    error(expression.span, format!("expected {wanted}, but found `{}`", expression.ty))
}

/// Says why no operation suits some operands, if that is because one has a narrow type.
pub(super) fn with_narrow_help(unsuitable: Diagnostic, operands: &[Expression]) -> Diagnostic {
    match operands.iter().filter_map(|operand| operand.ty.leaf()).find(|leaf| leaf.is_narrow()) {
        Some(narrow) => unsuitable.help(format!(
            "`{narrow}` is only stored and converted; compute in `{}`",
            narrow.computed()
        )),
        None => unsuitable,
    }
}

impl Checker<'_> {
    /// Checks an expression, and loads it if it is a reference.
    pub(super) fn value(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let expression = self.expression(written)?;
        self.load(expression)
    }

    /// Checks each of some expressions, and reports all their errors.
    pub(super) fn values(&mut self, written: &[ast::Expression]) -> Checked<Vec<Expression>> {
        let mut values = Vec::with_capacity(written.len());
        for expression in written {
            if self.diagnostics.is_full() {
                break;
            }
            let value = self.value(expression);
            values.extend(self.diagnostics.recover(value));
        }
        if values.len() == written.len() { Ok(values) } else { Err(Diagnostic::follow_up()) }
    }

    pub(super) fn value_of(&mut self, written: &ast::Expression, ty: &Type) -> Checked<Expression> {
        let value = self.value(written)?;
        self.convert(value, ty)
    }

    /// The specification's load rule.
    pub(super) fn load(&self, expression: Expression) -> Checked<Expression> {
        let span = expression.span;
        match &expression.ty {
            Type::Reference(view) => {
                let store = view.store.clone();
                self.require_constructible(&store, span, "be read as a value")?;
                Ok(Expression::runtime(Kind::Load, vec![expression], store, span))
            }
            Type::Void => Err(error(span, "this call gives no value")),
            _ => Ok(expression),
        }
    }

    pub(super) fn convert(&mut self, value: Expression, ty: &Type) -> Checked<Expression> {
        if value.ty == *ty {
            return Ok(value);
        }
        let Some(numbers) = value.numbers().filter(|_| value.ty.converts_to(ty)) else {
            let wrong = mismatch(&value, &format!("`{ty}`"));
            return Err(match (value.ty.lanes(), ty.lanes()) {
                (Some((_, has)), Some((_, wants))) if has == wants => {
                    wrong.help(format!("convert it with `{ty}(...)`"))
                }
                _ => wrong,
            });
        };
        let key = (numbers.values.as_ptr(), ty.clone());
        if let Some((_, converted)) = self.conversions.get(&key) {
            return Ok(Expression::constant(converted.clone(), value.stage, value.span));
        }
        self.count_scalars(ty, value.span)?;
        let converted = match constant::convert(&numbers, ty) {
            Ok(converted) => converted,
            Err(fault) => return self.evaluation_failure(fault, ty, value.stage, value.span),
        };
        if ty.scalars() > MAX_LOOSE_SCALARS {
            self.conversions.insert(key, (numbers.values, converted.clone()));
        }
        Ok(Expression::constant(converted, value.stage, value.span))
    }

    pub(super) fn concretize(&mut self, value: Expression) -> Checked<Expression> {
        let ty = value.ty.concrete();
        self.convert(value, &ty)
    }

    /// The type that all of one or more values convert to.
    pub(super) fn common_type(&self, values: &[Expression]) -> Checked<Type> {
        let mut widest = values.first().ok_or_else(Diagnostic::follow_up)?;
        for value in values {
            if widest.ty.converts_to(&value.ty) {
                widest = value;
            } else if !value.ty.converts_to(&widest.ty) {
                let wrong = mismatch(value, &format!("`{}`", widest.ty));
                return Err(wrong.label(widest.span, format!("this is a `{}`", widest.ty)));
            }
        }
        Ok(widest.ty.clone())
    }

    /// Makes a value an `i32` or a `u32`.
    pub(super) fn index_type(&mut self, value: Expression) -> Checked<Expression> {
        use ScalarType::{AbstractInt, I32, U32};
        if !matches!(value.ty, Type::Scalar(AbstractInt | I32 | U32)) {
            return Err(mismatch(&value, "`i32` or `u32`"));
        }
        self.concretize(value)
    }

    /// An `i32` or a `u32` that must be known by some stage.
    pub(super) fn early_integer(
        &mut self,
        written: &ast::Expression,
        stage: Stage,
    ) -> Checked<Expression> {
        let value = self.value(written)?;
        self.require_stage(&value, stage)?;
        self.index_type(value)
    }

    pub(super) fn require_stage(&self, value: &Expression, latest: Stage) -> Checked {
        if value.stage <= latest {
            return Ok(());
        }
        let mut cause = value;
        while let Some(operand) = cause.operands.iter().find(|operand| operand.stage > latest) {
            cause = operand;
        }
        let wanted =
            if latest == Stage::Const { "a constant" } else { "a constant or an override" };
        let when = if cause.stage == Stage::Runtime { "runs" } else { "is created" };
        Err(error(value.span, format!("this must be {wanted}"))
            .label(cause.span, format!("this is not known until the kernel {when}")))
    }

    pub(super) fn zero(&self, ty: &Type, span: Span) -> Expression {
        let is_unsized = ty.has(Contents::OVERRIDE_SIZE);
        if !is_unsized && ty.scalars() <= MAX_LOOSE_SCALARS {
            return Expression::constant(Numbers::zeros(ty), Stage::Const, span);
        }
        let mut zero = Expression::new(Kind::Zero, Vec::new(), ty.clone(), span);
        zero.stage = if is_unsized { Stage::Override } else { Stage::Const };
        zero
    }

    /// The error for an expression that fails to evaluate, or a stand-in if it is skipped.
    pub(super) fn evaluation_failure(
        &self,
        fault: String,
        ty: &Type,
        stage: Stage,
        span: Span,
    ) -> Checked<Expression> {
        if !self.is_skipped {
            return Err(error(span, fault));
        }
        Ok(Expression::constant(Numbers::zeros(ty), stage, span))
    }

    /// Accounts for a constant that is about to be made.
    pub(super) fn count_scalars(&mut self, ty: &Type, span: Span) -> Checked {
        self.evaluated_scalars += ty.scalars();
        let (what, limit) = if ty.scalars() > MAX_CONSTANT_SCALARS {
            ("a constant passes", MAX_CONSTANT_SCALARS)
        } else if self.evaluated_scalars > MAX_EVALUATED_SCALARS {
            ("the constants together pass", MAX_EVALUATED_SCALARS)
        } else {
            return Ok(());
        };
        Err(over_limit(span, format!("{what} the limit of {limit} numbers; use a buffer")))
    }
}
