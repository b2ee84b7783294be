//! The numeric built-in functions, composed from the few that every target has.

use std::f64::consts::PI;

use hal_ir::{Emit, Math, Op, Scalar, Value};
use naga::MathFunction as F;

use super::builder::Builder;
use super::item::Numbers;
use crate::types::Type;

/// The functions that targets have for `f32` alone.
pub(super) fn transcendental(function: F) -> Option<Math> {
    macro_rules! same_names {
        ($($name:ident)*) => { match function { $(F::$name => Some(Math::$name),)* _ => None } };
    }
    same_names!(Exp Exp2 Log Log2 Pow Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh)
}

impl Builder {
    /// Any built-in function of numbers; `None` if WGSL has no such one.
    pub(super) fn math_function(&mut self, function: F, arguments: &[Numbers]) -> Option<Numbers> {
        let first = arguments.first()?;
        let values: Vec<_> = arguments.iter().map(|argument| &argument.values[..]).collect();
        if let Some(result) =
            self.packing_function(function, &values).or_else(|| self.geometry(function, &values))
        {
            return Some(Numbers::vector(result));
        }
        match function {
            F::Transpose => {
                let (columns, rows) = first.ty.matrix_size()?;
                let values = (0..rows).flat_map(|row| {
                    (0..columns).map(move |column| first.values[column * rows + row])
                });
                Some(Numbers {
                    ty: Type::matrix(first.scalar(), rows, columns),
                    values: values.collect(),
                })
            }
            F::Determinant => {
                let columns: Vec<_> = first.values.chunks(first.ty.matrix_size()?.1).collect();
                Some(Numbers::vector(vec![self.determinant(&columns)]))
            }
            F::Modf | F::Frexp => {
                let split =
                    |&value| if function == F::Modf { self.modf(value) } else { self.frexp(value) };
                let (fractions, rest): (Vec<_>, Vec<_>) = first.values.iter().map(split).unzip();
                let ty =
                    Type::pair(first.ty.clone(), Type::vector(rest.first()?.scalar(), rest.len()));
                Some(Numbers { ty, values: fractions.into_iter().chain(rest).collect() })
            }
            _ => {
                let component = |index| {
                    let scalars: Vec<_> =
                        arguments.iter().map(|argument| argument.component(index)).collect();
                    self.bit_function(function, &scalars)
                        .or_else(|| self.scalar_function(function, &scalars))
                };
                (0..first.values.len()).map(component).collect::<Option<_>>().map(Numbers::vector)
            }
        }
    }

    /// Computes in `f32` what is asked of `f16`.
    pub(super) fn widened(
        &mut self,
        operands: &[Value],
        compute: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let is_half = operands.iter().any(|operand| operand.scalar() == Scalar::F16);
        let widen = |&operand: &Value| {
            if operand.scalar() == Scalar::F16 {
                self.convert(operand, Scalar::F32)
            } else {
                operand
            }
        };
        let operands: Vec<_> = operands.iter().map(widen).collect();
        let result = compute(self, &operands);
        if is_half && result.scalar() == Scalar::F32 {
            self.convert(result, Scalar::F16)
        } else {
            result
        }
    }

    fn in_full_precision(&mut self, op: Op, operands: &[Value]) -> Value {
        self.widened(operands, |builder, operands| {
            builder.compute(op, operands[0].scalar(), operands)
        })
    }

    fn scalar_function(&mut self, function: F, arguments: &[Value]) -> Option<Value> {
        let ty = arguments.first()?.scalar();
        let number = |value| Value::number(ty, value);
        if let Some(function) = transcendental(function) {
            return Some(self.in_full_precision(Op::Math(function), arguments));
        }
        Some(match (function, arguments) {
            (F::Abs, &[x]) if ty.is_float() => self.math(Math::Abs, x),
            (F::Abs, &[x]) if ty.is_signed() => {
                let negated = self.unary(Op::Negate, x);
                self.max(x, negated)
            }
            (F::Abs, &[x]) => x,
            (F::Min, &[a, b]) => self.min(a, b),
            (F::Max, &[a, b]) => self.max(a, b),
            (F::Clamp, &[x, low, high]) => self.clamp(x, low, high),
            (F::Saturate, &[x]) => self.clamp_to(x, 0.0, 1.0),
            (F::Sign, &[x]) => {
                let (is_positive, is_negative) =
                    (self.less(number(0.0), x), self.less(x, number(0.0)));
                let unless_positive = self.select(is_negative, number(-1.0), number(0.0));
                self.select(is_positive, number(1.0), unless_positive)
            }
            (F::Radians, &[x]) => self.mul(x, number(PI / 180.0)),
            (F::Degrees, &[x]) => self.mul(x, number(180.0 / PI)),
            (F::Ceil, &[x]) => self.math(Math::Ceil, x),
            (F::Floor, &[x]) => self.math(Math::Floor, x),
            (F::Round, &[x]) => self.math(Math::RoundEven, x),
            (F::Trunc, &[x]) => self.math(Math::Trunc, x),
            (F::Fract, &[x]) => {
                let floor = self.math(Math::Floor, x);
                self.sub(x, floor)
            }
            (F::Sqrt, &[_]) => self.in_full_precision(Op::Math(Math::Sqrt), arguments),
            (F::InverseSqrt, &[_]) => {
                self.in_full_precision(Op::Math(Math::InverseSqrt), arguments)
            }
            (F::Fma, &[_, _, _]) => self.compute(Op::Math(Math::Fma), ty, arguments),
            (F::Ldexp, &[x, exponent]) => {
                // Every float has overflowed or vanished by then, and no driver's sum wraps.
                let exponent = self.clamp_to(exponent, -4096.0, 4096.0);
                self.in_full_precision(Op::Ldexp, &[x, exponent])
            }
            (F::Mix, &[a, b, weight]) => {
                let rest = self.sub(number(1.0), weight);
                self.dot(&[a, b], &[rest, weight])
            }
            (F::Step, &[edge, x]) => {
                let is_past = self.binary(Op::LessEqual, edge, x);
                self.convert(is_past, ty)
            }
            (F::SmoothStep, &[low, high, x]) => {
                let (along, width) = (self.sub(x, low), self.sub(high, low));
                let ratio = self.divide(along, width);
                let t = self.clamp_to(ratio, 0.0, 1.0);
                let (square, twice) = (self.mul(t, t), self.add(t, t));
                let factor = self.sub(number(3.0), twice);
                self.mul(square, factor)
            }
            (F::QuantizeToF16, &[x]) => {
                let packed = self.compute(Op::PackHalves, Scalar::U32, &[x, number(0.0)]);
                self.compute(Op::UnpackLowHalf, ty, &[packed])
            }
            _ => return None,
        })
    }

    fn modf(&mut self, value: Value) -> (Value, Value) {
        let whole = self.math(Math::Trunc, value);
        (self.sub(value, whole), whole)
    }

    fn frexp(&mut self, value: Value) -> (Value, Value) {
        let exponent = self.widened(&[value], |builder, wide| {
            builder.compute(Op::FrexpExponent, Scalar::I32, wide)
        });
        // naga gives the exponent the width of an `f64`.
        let exponent = if value.scalar() == Scalar::F64 {
            self.convert(exponent, Scalar::I64)
        } else {
            exponent
        };
        (self.in_full_precision(Op::FrexpFraction, &[value]), exponent)
    }

    /// Of two slices of one length above zero.
    pub(super) fn dot(&mut self, left: &[Value], right: &[Value]) -> Value {
        let first = self.mul(left[0], right[0]);
        left.iter().zip(right).skip(1).fold(first, |sum, (&a, &b)| {
            let product = self.mul(a, b);
            self.add(sum, product)
        })
    }

    fn length(&mut self, vector: &[Value]) -> Value {
        match *vector {
            [scalar] => self.math(Math::Abs, scalar),
            _ => self.widened(vector, |builder, wide| {
                let square = builder.dot(wide, wide);
                builder.math(Math::Sqrt, square)
            }),
        }
    }

    /// `left * a - right * b`.
    fn difference(&mut self, (left, a): (Value, Value), (right, b): (Value, Value)) -> Value {
        let (first, second) = (self.mul(left, a), self.mul(right, b));
        self.sub(first, second)
    }

    fn geometry(&mut self, function: F, arguments: &[&[Value]]) -> Option<Vec<Value>> {
        let ty = arguments.first()?.first()?.scalar();
        let number = |value| Value::number(ty, value);
        Some(match (function, arguments) {
            (F::Dot, &[a, b]) => vec![self.dot(a, b)],
            (F::Length, &[a]) => vec![self.length(a)],
            (F::Distance, &[a, b]) => {
                let between: Vec<_> = a.iter().zip(b).map(|(&a, &b)| self.sub(a, b)).collect();
                vec![self.length(&between)]
            }
            (F::Normalize, &[a]) => {
                let length = self.length(a);
                a.iter().map(|&component| self.divide(component, length)).collect()
            }
            (F::Cross, &[a, b]) => [(1, 2), (2, 0), (0, 1)]
                .map(|(i, j)| self.difference((a[i], b[j]), (a[j], b[i])))
                .into(),
            (F::FaceForward, &[normal, incident, reference]) => {
                let cosine = self.dot(incident, reference);
                let faces = self.less(cosine, number(0.0));
                let flip = |&component| {
                    let negated = self.unary(Op::Negate, component);
                    self.select(faces, component, negated)
                };
                normal.iter().map(flip).collect()
            }
            (F::Reflect, &[incident, normal]) => {
                let cosine = self.dot(normal, incident);
                let twice = self.add(cosine, cosine);
                let reflect = |(&incident, &normal)| {
                    let along = self.mul(twice, normal);
                    self.sub(incident, along)
                };
                incident.iter().zip(normal).map(reflect).collect()
            }
            (F::Refract, &[incident, normal, &[ratio]]) => self.refract(incident, normal, ratio),
            _ => return None,
        })
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Vec<Value> {
        let (zero, one) = (Value::zero(ratio.scalar()), Value::number(ratio.scalar(), 1.0));
        let cosine = self.dot(normal, incident);
        let (cosine_squared, ratio_squared) = (self.mul(cosine, cosine), self.mul(ratio, ratio));
        let sine_squared = self.sub(one, cosine_squared);
        let bent = self.mul(ratio_squared, sine_squared);
        let k = self.sub(one, bent);
        let (reflects_totally, root) =
            (self.less(k, zero), self.in_full_precision(Op::Math(Math::Sqrt), &[k]));
        let scaled = self.mul(ratio, cosine);
        let along = self.add(scaled, root);
        let component = |(&incident, &normal)| {
            let refracted = self.difference((ratio, incident), (along, normal));
            self.select(reflects_totally, zero, refracted)
        };
        incident.iter().zip(normal).map(component).collect()
    }

    /// Expands along the first row.
    fn determinant(&mut self, columns: &[&[Value]]) -> Value {
        if let [[only]] = columns {
            return *only;
        }
        let mut total = None;
        for (index, column) in columns.iter().enumerate() {
            let others = columns.iter().enumerate().filter(|&(other, _)| other != index);
            let minor = self.determinant(&others.map(|(_, other)| &other[1..]).collect::<Vec<_>>());
            let term = self.mul(column[0], minor);
            let op = if index % 2 == 0 { Op::Add } else { Op::Subtract };
            total = Some(total.map_or(term, |total| self.binary(op, total, term)));
        }
        total.unwrap_or(Value::zero(Scalar::F32))
    }

    /// A product in which one side is a matrix and the other no scalar; `None` for any other.
    pub(super) fn matrix_product(&mut self, left: &Numbers, right: &Numbers) -> Option<Numbers> {
        if left.values.len() == 1 || right.values.len() == 1 {
            return None;
        }
        // A vector is a row on the left, and a column on the right.
        let (inner, rows) = left
            .ty
            .matrix_size()
            .or_else(|| right.ty.matrix_size().map(|_| (left.values.len(), 1)))?;
        let mut values = Vec::new();
        for column in right.values.chunks(inner) {
            for row in 0..rows {
                let row: Vec<_> = left.values.iter().skip(row).step_by(rows).copied().collect();
                values.push(self.dot(&row, column));
            }
        }
        Some(match (rows, values.len() / rows) {
            (1, _) | (_, 1) => Numbers::vector(values),
            (_, columns) => {
                Numbers { ty: Type::matrix(left.scalar(), columns, rows), values: values.into() }
            }
        })
    }
}
