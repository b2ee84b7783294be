//! Values whose operators emit statements, so that a formula reads as one.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::ir::{Math, Op, Scalar, Value};

type Emitter<'a> = &'a dyn Fn(Op, Scalar, &[Value]) -> Value;

/// An `f64` of the kernel.
#[derive(Clone, Copy)]
pub(super) struct Real<'a> {
    emit: Emitter<'a>,
    pub(super) value: Value,
}

/// A `bool` of the kernel.
#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    emit: Emitter<'a>,
    value: Value,
}

impl From<Real<'_>> for Operand {
    fn from(real: Real<'_>) -> Self {
        Self(real.value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self(Value::number(Scalar::F64, number))
    }
}

/// A [`Real`] or a constant.
pub(super) struct Operand(Value);

impl<'a> Condition<'a> {
    pub(super) fn select(self, accept: impl Into<Operand>, reject: impl Into<Operand>) -> Real<'a> {
        let operands = [self.value, accept.into().0, reject.into().0];
        Real::new(self.emit, (self.emit)(Op::Select, Scalar::F64, &operands))
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { value: (self.emit)(Op::Or, Scalar::Bool, &[self.value, other.value]), ..self }
    }
}

impl<'a> Real<'a> {
    pub(super) fn new(emit: Emitter<'a>, value: Value) -> Self {
        Self { emit, value }
    }

    pub(super) fn constant(self, number: f64) -> Self {
        Self::new(self.emit, Operand::from(number).0)
    }

    fn apply(self, op: Op, operands: &[Value]) -> Self {
        Self::new(self.emit, (self.emit)(op, Scalar::F64, operands))
    }

    fn compare(self, op: Op, left: Operand, right: Operand) -> Condition<'a> {
        Condition { emit: self.emit, value: (self.emit)(op, Scalar::Bool, &[left.0, right.0]) }
    }

    pub(super) fn is_below(self, other: impl Into<Operand>) -> Condition<'a> {
        self.compare(Op::Less, self.into(), other.into())
    }

    pub(super) fn is_above(self, other: impl Into<Operand>) -> Condition<'a> {
        self.compare(Op::Less, other.into(), self.into())
    }

    pub(super) fn equals(self, other: impl Into<Operand>) -> Condition<'a> {
        self.compare(Op::Equal, self.into(), other.into())
    }

    /// Whether its sign is set, which that of a zero can be too.
    pub(super) fn is_negative(self) -> Condition<'a> {
        self.is_below(0.0).or((1.0 / self).is_below(0.0))
    }

    pub(super) fn abs(self) -> Self {
        self.apply(Op::Math(Math::Abs), &[self.value])
    }

    pub(super) fn round(self) -> Self {
        self.apply(Op::Math(Math::RoundEven), &[self.value])
    }

    pub(super) fn sqrt(self) -> Self {
        self.apply(Op::Math(Math::Sqrt), &[self.value])
    }

    /// Keeps it within `limit` of zero. NaN becomes a number.
    pub(super) fn limited(self, limit: f64) -> Self {
        let raised = self.apply(Op::Max, &[self.value, self.constant(-limit).value]);
        self.apply(Op::Min, &[raised.value, self.constant(limit).value])
    }

    /// Itself, or `argument` if that is NaN.
    pub(super) fn unless_nan(self, argument: Self) -> Self {
        argument.equals(argument).select(self, argument)
    }

    /// What an odd function gives for `argument`, if it gives this for the magnitude of that.
    pub(super) fn with_sign_of(self, argument: Self) -> Self {
        argument.equals(0.0).select(argument, argument.is_below(0.0).select(-self, self))
    }

    /// Two to this power, which is a whole number that a normal `f64` can have as its exponent.
    pub(super) fn power_of_two(self) -> Self {
        let exponent = (self.emit)(Op::Convert, Scalar::I32, &[self.value]);
        self.apply(Op::Ldexp, &[self.constant(1.0).value, exponent])
    }

    /// The fraction and the exponent of a normal number, as C's `frexp` gives them.
    pub(super) fn frexp(self) -> (Self, Self) {
        let exponent = (self.emit)(Op::FrexpExponent, Scalar::I32, &[self.value]);
        (self.apply(Op::FrexpFraction, &[self.value]), self.apply(Op::Convert, &[exponent]))
    }

    /// The polynomial in it with so many terms, by Horner's rule.
    pub(super) fn polynomial(self, terms: u32, coefficient: impl Fn(u32) -> f64) -> Self {
        let highest = self.constant(coefficient(terms - 1));
        (0..terms - 1).rev().fold(highest, |sum, power| sum * self + coefficient(power))
    }
}

pub(super) fn factorial(number: u32) -> f64 {
    (1..=number).map(f64::from).product()
}

impl Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::Negate, &[self.value])
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<Operand>> $trait<T> for Real<'_> {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.apply(Op::$op, &[self.value, right.into().0])
            }
        }

        impl<'a> $trait<Real<'a>> for f64 {
            type Output = Real<'a>;

            fn $method(self, right: Real<'a>) -> Real<'a> {
                right.constant(self).$method(right)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
