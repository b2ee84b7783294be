//! Values, and the operations on them.
//!
//! A result that is used once is written into that use, so that the output reads as a person would write it.

use std::mem;

use super::dialect::Support;
use super::{Expression, Writer};
use crate::ir::{Math, Op, Scalar, Source, Type, Value};
use crate::write::Unwritable;

/// A longer expression than this gets a name, even if it is used just once.
const MAX_INLINE_BYTES: usize = 64;
/// At most this many results wait for their use, since each use searches them.
const MAX_PENDING: usize = 32;

fn float_literal(value: f64, digits: String) -> Expression {
    if value.is_nan() {
        Expression::tight("NAN".into())
    } else if value.is_infinite() {
        Expression::loose(if value < 0.0 { "-INFINITY" } else { "INFINITY" }.into())
    } else {
        Expression { code: digits, is_tight: value.is_sign_positive() }
    }
}

fn signed_literal(value: i64, scalar: Scalar, suffix: &str) -> Expression {
    // The least value has no literal, since its digits overflow before they are negated.
    if i128::from(value) == scalar.min_value() {
        return Expression::loose(format!("{}{suffix} - 1", value + 1));
    }
    Expression { code: format!("{value}{suffix}"), is_tight: value >= 0 }
}

impl Writer<'_> {
    pub(super) fn literal(&mut self, scalar: Scalar, bits: u64) -> Expression {
        self.require_type(scalar);
        let long = self.dialect.long_suffix();
        let single = |value: f32| float_literal(value.into(), format!("{value:?}f"));
        match scalar {
            Scalar::Bool => Expression::tight((bits != 0).to_string()),
            Scalar::I8 => signed_literal((bits as i8).into(), Scalar::I32, ""),
            Scalar::I16 => signed_literal((bits as i16).into(), Scalar::I32, ""),
            Scalar::U8 | Scalar::U16 | Scalar::Bf16 => Expression::tight(bits.to_string()),
            Scalar::I32 => signed_literal((bits as i32).into(), scalar, ""),
            Scalar::I64 => signed_literal(bits as i64, scalar, long),
            Scalar::U32 => Expression::tight(format!("{bits}u")),
            Scalar::U64 => Expression::tight(format!("{bits}u{long}")),
            Scalar::F16 => single(half::f16::from_bits(bits as u16).to_f32()),
            Scalar::F32 => single(f32::from_bits(bits as u32)),
            Scalar::F64 => {
                float_literal(f64::from_bits(bits), format!("{:?}", f64::from_bits(bits)))
            }
        }
    }

    /// A use of a value. If the value was waiting for it, this is its whole expression, so write it just once.
    pub(super) fn value(&mut self, value: Value) -> Expression {
        match value.source {
            Source::Constant(bits) => self.literal(value.scalar(), bits),
            Source::Result(index) => {
                match self.pending.iter().rposition(|(waiting, _)| *waiting == value) {
                    Some(position) => self.pending.remove(position).1,
                    None => Expression::tight(self.values[index as usize].clone()),
                }
            }
        }
    }

    pub(super) fn list(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.value(value).code).collect()
    }

    /// Gives a result the name that it is known by from here on.
    pub(super) fn name(&mut self, result: Value) -> String {
        let Some(index) = result.index() else { return String::new() };
        self.values[index] = match self.kernel.value_name(result) {
            Some(hint) => self.unit.names.unique(hint),
            None => {
                self.temporaries += 1;
                format!("t{}", self.temporaries)
            }
        };
        self.values[index].clone()
    }

    pub(super) fn use_count(&self, result: Value) -> u32 {
        result.index().map_or(0, |index| self.use_counts[index])
    }

    pub(super) fn declare(&mut self, result: Value, code: &str) {
        let ty = self.ty(result.ty);
        let name = self.name(result);
        self.line(format!("const {ty} {name} = {code};"));
    }

    /// Defines a result whose expression has no side effect: in its one use if that reads well, and otherwise here.
    pub(super) fn define(&mut self, result: Value, expression: Expression) {
        self.require_type(result.scalar());
        let may_wait = self.kernel.value_name(result).is_none()
            && expression.code.len() <= MAX_INLINE_BYTES
            && self.pending.len() < MAX_PENDING;
        match self.use_count(result) {
            0 => {}
            1 if may_wait => self.pending.push((result, expression)),
            _ => self.declare(result, &expression.code),
        }
    }

    /// Declares the waiting results, which must be done before memory changes or a block opens.
    pub(super) fn flush_pending(&mut self) {
        for (result, expression) in mem::take(&mut self.pending) {
            self.declare(result, &expression.code);
        }
    }

    /// Calls one of the functions of [`Support::Halves`].
    pub(super) fn half_helper(&mut self, name: &str, argument: &str) -> Expression {
        self.unit.needs.insert(Support::Halves);
        Expression::tight(format!("wgsl_f16_{name}({argument})"))
    }

    pub(super) fn computation(&mut self, result: Value, op: Op, operands: &[Value]) {
        use Op::{Add, Convert, Divide, Multiply, MultiplyAdd, Subtract};
        let Some(mut expression) = self.expression(op, result.ty, operands) else {
            self.unit.unwritable.get_or_insert(Unwritable::Operation(op));
            return;
        };
        let may_round = matches!(
            op,
            Add | Subtract | Multiply | MultiplyAdd | Divide | Convert | Op::Math(Math::Fma)
        );
        if result.ty == Scalar::F16 && may_round {
            expression = self.half_helper("round", &expression.code);
        }
        match (op, result.index()) {
            // A vector that is taken apart has been declared, so its lane is as good as a name.
            (Op::Extract(_), Some(index)) => self.values[index] = expression.code,
            // Inside the expression of a sum, C would be free to skip the product's rounding.
            (Multiply, _) if result.scalar().is_float() && !self.kernel.fast_math => {
                self.declare(result, &expression.code);
            }
            _ => self.define(result, expression),
        }
    }

    fn expression(&mut self, op: Op, result: Type, operands: &[Value]) -> Option<Expression> {
        let to = result.scalar();
        let of = operands.first().map_or(to, |operand| operand.scalar());
        let operands: Vec<_> = operands.iter().map(|&operand| self.value(operand)).collect();
        let arguments = || operands.iter().map(|operand| operand.code.clone()).collect::<Vec<_>>();
        let operand = |index: usize| operands[index].as_operand();
        let ty = self.ty(result);
        let unsigned = self.dialect.type_name(of.unsigned());
        let infix =
            |operator| Expression::loose(format!("{} {operator} {}", operand(0), operand(1)));
        let logical =
            |on_bools, on_bits| infix(if of == Scalar::Bool { on_bools } else { on_bits });
        let cast = || Expression::tight(format!("({ty}){}", operand(0)));
        // Signed overflow is undefined in C, whereas unsigned arithmetic wraps.
        let wrapping = |operator| {
            if !of.is_signed() {
                return infix(operator);
            }
            Expression::tight(format!(
                "({ty})(({unsigned}){} {operator} ({unsigned}){})",
                operand(0),
                operand(1)
            ))
        };
        Some(match op {
            Op::Builtin(builtin) => Expression::tight(self.dialect.builtin(
                builtin,
                self.kernel.block,
                &mut self.unit.needs,
            )),
            Op::Length(memory) => Expression::tight(format!("{}length", self.memories[memory.0])),
            Op::Construct => Expression::tight(self.dialect.vector(&ty, &arguments())),
            Op::Extract(lane) => Expression::tight(format!(
                "{}.{}",
                operand(0),
                ['x', 'y', 'z', 'w'][usize::from(lane)]
            )),
            Op::Splat | Op::MatrixMultiplyAdd => return None,
            Op::Negate if of.is_signed() => {
                Expression::tight(format!("({ty})(-({unsigned}){})", operand(0)))
            }
            Op::Negate => Expression::loose(format!("-{}", operand(0))),
            Op::Not if of == Scalar::Bool => Expression::tight(format!("!{}", operand(0))),
            Op::Not => Expression::tight(format!("~{}", operand(0))),
            Op::And => logical("&&", "&"),
            Op::Or => logical("||", "|"),
            Op::Xor => logical("!=", "^"),
            Op::Add => wrapping("+"),
            Op::Subtract => wrapping("-"),
            Op::Multiply => wrapping("*"),
            Op::MultiplyAdd => {
                Expression::loose(format!("{} * {} + {}", operand(0), operand(1), operand(2)))
            }
            Op::ShiftLeft => wrapping("<<"),
            Op::ShiftRight => infix(">>"),
            Op::Divide => infix("/"),
            Op::Remainder => infix("%"),
            Op::Equal => infix("=="),
            Op::NotEqual => infix("!="),
            Op::Less => infix("<"),
            Op::LessEqual => infix("<="),
            Op::Select => {
                Expression::loose(format!("{} ? {} : {}", operand(0), operand(1), operand(2)))
            }
            Op::Convert => cast(),
            Op::Bitcast if of == Scalar::F16 => self.half_helper("bits", &operands[0].code),
            Op::Bitcast if to.is_narrow() || of.is_float() == to.is_float() => cast(),
            Op::PackHalves => {
                let [low, high] =
                    [0, 1].map(|index| self.half_helper("bits", &operands[index].code).code);
                Expression::loose(format!("(uint){low} | (uint){high} << 16"))
            }
            Op::UnpackLowHalf => self.half_helper("value", &format!("(ushort){}", operand(0))),
            Op::Bitcast
            | Op::Min
            | Op::Max
            | Op::DotBytes
            | Op::LeadingZeros
            | Op::CountOnes
            | Op::ReverseBits
            | Op::Ldexp
            | Op::FrexpFraction
            | Op::FrexpExponent
            | Op::Math(_) => {
                let function = self.dialect.function(op, of, to, &mut self.unit.needs);
                Expression::tight(format!("{function}({})", arguments().join(", ")))
            }
        })
    }
}
