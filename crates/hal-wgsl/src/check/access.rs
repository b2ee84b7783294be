//! Members, elements and swizzles, of values and of memory.

use std::sync::Arc;

use hal_ir::Value;

use super::Checker;
use super::conversion::mismatch;
use crate::diagnostic::{Checked, error};
use crate::operation::{BinaryOperator, Numbers};
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expression, ExpressionKind as Kind, Stage};
use crate::types::{Count, ScalarType, Type, View};

/// The type whose parts an expression has. A pointer has those of what it points to.
fn composite(base: &Expression) -> &Type {
    base.ty.view().map_or(&base.ty, |view| &view.store)
}

/// A part of `base` with a type of `part`, which is a reference if `base` is a view.
fn select(kind: Kind, operands: Vec<Expression>, part: Type, span: Span) -> Expression {
    let ty = match operands[0].ty.view() {
        Some(view) => Type::Reference(Arc::new(View { store: part, ..**view })),
        None => part,
    };
    Expression::new(kind, operands, ty, span)
}

fn uint(value: u32, span: Span) -> Expression {
    Expression::constant(Numbers::vector(vec![Value::uint(value)]), Stage::Const, span)
}

/// The components that a swizzle's letters name, which must all be from one set.
fn picks(letters: &str, lanes: u8) -> Option<Vec<u8>> {
    let in_set = |set: &str| -> Option<Vec<u8>> {
        letters.chars().map(|letter| Some(set[..lanes.into()].find(letter)? as u8)).collect()
    };
    in_set("xyzw").or_else(|| in_set("rgba")).filter(|picks| picks.len() <= 4)
}

/// Takes apart a swizzle of memory, so that what is done to it can be done to the vector itself.
fn unswizzled(mut base: Expression) -> (Expression, Option<Vec<u8>>) {
    match (&base.kind, &base.ty) {
        (Kind::Swizzle(picks), Type::Reference(_)) => {
            let picks = picks.clone();
            (base.operands.remove(0), Some(picks))
        }
        _ => (base, None),
    }
}

impl Checker<'_> {
    /// The part of a known value at a known position, which is in range unless the expression is skipped.
    fn known_part(
        &mut self,
        base: &Expression,
        position: usize,
        part: &Type,
        span: Span,
    ) -> Checked<Option<Expression>> {
        let mut known = match base.kind {
            Kind::Constant(_) => {
                self.count_scalars(part, span)?;
                let numbers = base.numbers().and_then(|whole| whole.part(position));
                Expression::constant(
                    numbers.unwrap_or_else(|| Numbers::zeros(part)),
                    base.stage,
                    span,
                )
            }
            Kind::Zero => self.zero(part, span),
            _ => return Ok(None),
        };
        known.stage = base.stage;
        Ok(Some(known))
    }

    pub(super) fn member(
        &mut self,
        base: &ast::Expression,
        name: Span,
        span: Span,
    ) -> Checked<Expression> {
        let base = self.expression(base)?;
        let text = self.text(name);
        let missing = || error(name, format!("`{}` has no member `{text}`", composite(&base)));
        match composite(&base).clone() {
            Type::Struct(structure) => {
                let names = || structure.members.iter().map(|member| &*member.name);
                let position =
                    structure.position(text).ok_or_else(|| missing().suggest(text, names()))?;
                let part = structure.members[position].ty.clone();
                let known = self.known_part(&base, position, &part, span)?;
                Ok(known.unwrap_or_else(|| select(Kind::Member(position), vec![base], part, span)))
            }
            Type::Vector(scalar, lanes) => {
                let picks = picks(text, lanes).ok_or_else(|| {
                    let (xyzw, rgba) = (&"xyzw"[..lanes.into()], &"rgba"[..lanes.into()]);
                    missing().help(format!(
                        "a swizzle is up to four letters of `{xyzw}`, or of `{rgba}`"
                    ))
                })?;
                Ok(swizzle(base, scalar, picks, span))
            }
            _ => Err(missing()),
        }
    }

    pub(super) fn index(
        &mut self,
        base: &ast::Expression,
        index: &ast::Expression,
        span: Span,
    ) -> Checked<Expression> {
        let mut base = self.expression(base)?;
        let index = self.value(index)?;
        if !matches!(index.ty, Type::Scalar(scalar) if scalar.is_integer()) {
            return Err(mismatch(&index, "an integer"));
        }
        // A constant above the range of `i32` can still be within an array.
        let is_large = index.ty.is_abstract() && index.as_int() > Some(0);
        let index =
            if is_large { self.convert(index, &Type::U32)? } else { self.concretize(index)? };
        if index.stage != Stage::Const {
            base = self.concretize(base)?;
        }
        let Some(sequence) = composite(&base).sequence() else {
            return Err(error(base.span, format!("`{}` cannot be indexed", composite(&base))));
        };
        if let Some(position) = index.as_int() {
            let is_outside =
                position < 0 || sequence.count.is_some_and(|count| position >= count.into());
            if is_outside && !self.is_skipped {
                let message = format!("the index {position} is outside `{}`", composite(&base));
                return Err(error(index.span, message));
            }
            if let Some(mut known) =
                self.known_part(&base, position as usize, &sequence.element, span)?
            {
                known.stage = known.stage.max(index.stage);
                return Ok(known);
            }
        }
        let (base, picks) = unswizzled(base);
        let index = match picks {
            Some(picks) => self.through_swizzle(index, &picks)?,
            None => index,
        };
        Ok(select(Kind::Index, vec![base, index], sequence.element, span))
    }

    /// The index into a vector that an index into a swizzle of it stands for.
    fn through_swizzle(&mut self, index: Expression, picks: &[u8]) -> Checked<Expression> {
        // The table holds each pick plus one. An index outside it gives zero, and so stays outside.
        let span = index.span;
        let entries: Vec<_> = picks.iter().map(|&pick| Value::uint(u32::from(pick) + 1)).collect();
        let ty = Type::array(Type::U32, Count::Fixed(picks.len() as u32));
        let table = Expression::constant(Numbers::new(&ty, entries), Stage::Const, span);
        let entry = select(Kind::Index, vec![table, index], Type::U32, span);
        self.binary(BinaryOperator::Subtract, entry, uint(1, span), span)
    }
}

fn swizzle(base: Expression, scalar: ScalarType, mut picks: Vec<u8>, span: Span) -> Expression {
    let part = Type::with_lanes(scalar, picks.len() as u8);
    if let Some(whole) = base.numbers() {
        let values: Vec<_> = picks.iter().map(|&pick| whole.component(pick.into())).collect();
        return Expression::constant(Numbers::new(&part, values), base.stage, span);
    }
    let (base, earlier) = unswizzled(base);
    if let Some(earlier) = earlier {
        picks = picks.iter().map(|&pick| earlier[usize::from(pick)]).collect();
    }
    match picks[..] {
        [only] => select(Kind::Index, vec![base, uint(only.into(), span)], part, span),
        _ => select(Kind::Swizzle(picks), vec![base], part, span),
    }
}
