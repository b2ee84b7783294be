//! The numeric built-in functions, composed from the few that every target has.

use std::f64::consts::PI;

use hal_ir::{Compute, Math, Op, Scalar, Value};

use super::arithmetic::Arithmetic;
use super::bits::Bits;
use super::function::NumericFunction as F;
use super::numbers::Numbers;
use crate::types::Type;

/// The functions that the IR has under the same name, for `f32` and `f64`.
fn transcendental(function: F) -> Option<Math> {
    macro_rules! same_names {
        ($($name:ident)*) => { match function { $(F::$name => Some(Math::$name),)* _ => None } };
    }
    same_names!(Exp Exp2 Log Log2 Pow Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh)
}

impl<T: Compute> Numeric for T {}

pub(super) trait Numeric: Arithmetic {
    /// The scalars of a call's result, or `None` if the function takes no such arguments.
    fn numeric_function(&mut self, function: F, arguments: &[Numbers]) -> Option<Vec<Value>> {
        let first = arguments.first()?;
        let values: Vec<_> = arguments.iter().map(|argument| &argument.values[..]).collect();
        if let Some(result) =
            self.packing_function(function, &values).or_else(|| self.geometry(function, &values))
        {
            return Some(result);
        }
        match (function, &first.ty) {
            (F::All | F::Any, _) => {
                let op = if function == F::All { Op::And } else { Op::Or };
                let flags = first.values.iter().copied();
                Some(vec![flags.reduce(|all, flag| self.binary(op, all, flag))?])
            }
            (F::Transpose, &Type::Matrix { rows, .. }) => {
                let rows = usize::from(rows);
                let row = |row| first.values.iter().copied().skip(row).step_by(rows);
                Some((0..rows).flat_map(row).collect())
            }
            (F::Determinant, &Type::Matrix { rows, .. }) => {
                let columns: Vec<_> = first.values.chunks(rows.into()).collect();
                Some(vec![self.determinant(&columns)])
            }
            (F::Modf | F::Frexp, _) => {
                let split =
                    |&value| if function == F::Modf { self.modf(value) } else { self.frexp(value) };
                let (fractions, rest): (Vec<_>, Vec<_>) = first.values.iter().map(split).unzip();
                Some([fractions, rest].concat())
            }
            _ => {
                let component = |index| {
                    let scalars: Vec<_> =
                        arguments.iter().map(|argument| argument.component(index)).collect();
                    self.bit_function(function, &scalars)
                        .or_else(|| self.scalar_function(function, &scalars))
                };
                (0..first.values.len()).map(component).collect()
            }
        }
    }

    fn in_full_precision(&mut self, op: Op, operands: &[Value]) -> Value {
        self.widened(operands, |code, operands| code.compute(op, operands[0].scalar(), operands))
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
            (F::Select, &[reject, accept, condition]) => self.select(condition, accept, reject),
            (F::Min, &[a, b]) => self.min(a, b),
            (F::Max, &[a, b]) => self.max(a, b),
            (F::Clamp, &[x, low, high]) => self.clamp(x, low, high),
            (F::Saturate, &[x]) => self.clamp_to(x, 0.0, 1.0),
            (F::Sign, &[x]) => {
                let is_positive = self.less(number(0.0), x);
                let is_negative = self.less(x, number(0.0));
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
            (F::Smoothstep, &[low, high, x]) => {
                let along = self.sub(x, low);
                let width = self.sub(high, low);
                let ratio = self.divide(along, width);
                let t = self.clamp_to(ratio, 0.0, 1.0);
                let square = self.mul(t, t);
                let twice = self.add(t, t);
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
        let exponent =
            self.widened(&[value], |code, wide| code.compute(Op::FrexpExponent, Scalar::I32, wide));
        (self.in_full_precision(Op::FrexpFraction, &[value]), exponent)
    }

    fn length(&mut self, vector: &[Value]) -> Value {
        match *vector {
            [scalar] => self.math(Math::Abs, scalar),
            _ => self.widened(vector, |code, wide| {
                let square = code.dot(wide, wide);
                code.math(Math::Sqrt, square)
            }),
        }
    }

    /// `left * a - right * b`.
    fn difference(&mut self, (left, a): (Value, Value), (right, b): (Value, Value)) -> Value {
        let first = self.mul(left, a);
        let second = self.mul(right, b);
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
        let zero = Value::zero(ratio.scalar());
        let one = Value::number(ratio.scalar(), 1.0);
        let cosine = self.dot(normal, incident);
        let cosine_squared = self.mul(cosine, cosine);
        let ratio_squared = self.mul(ratio, ratio);
        let sine_squared = self.sub(one, cosine_squared);
        let bent = self.mul(ratio_squared, sine_squared);
        let k = self.sub(one, bent);
        let reflects_totally = self.less(k, zero);
        // What is not used must still not overflow or be NaN, which would be an error in a constant.
        let radicand = self.max(k, zero);
        let ratio = self.select(reflects_totally, zero, ratio);
        let root = self.in_full_precision(Op::Math(Math::Sqrt), &[radicand]);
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
    fn matrix_product(&mut self, left: &Numbers, right: &Numbers) -> Option<Vec<Value>> {
        // A vector is a row on the left, and a column on the right.
        let (inner, rows) = match (&left.ty, &right.ty) {
            (&Type::Matrix { columns, rows, .. }, Type::Matrix { .. } | Type::Vector(..)) => {
                (columns, usize::from(rows))
            }
            (&Type::Vector(_, lanes), Type::Matrix { .. }) => (lanes, 1),
            _ => return None,
        };
        let mut values = Vec::new();
        for column in right.values.chunks(inner.into()) {
            for row in 0..rows {
                let row: Vec<_> = left.values.iter().skip(row).step_by(rows).copied().collect();
                values.push(self.dot(&row, column));
            }
        }
        Some(values)
    }
}
