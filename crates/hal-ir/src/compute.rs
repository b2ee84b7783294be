//! Composing operations, whether they are emitted as statements or performed on constants.

use crate::ir::{Builtin, Math, Op, Scalar, Type, Value};

macro_rules! binary_ops {
    ($($method:ident => $op:ident),*) => {$(
        #[doc = concat!("Computes [`Op::", stringify!($op), "`].")]
        fn $method(&mut self, left: Value, right: Value) -> Value {
            self.binary(Op::$op, left, right)
        }
    )*};
}

/// Something that gives the results of operations.
pub trait Compute: Sized {
    /// Gives the result of an operation, which has the type `ty`.
    fn compute(&mut self, op: Op, ty: impl Into<Type>, operands: &[Value]) -> Value;

    /// Computes an operation whose result has the type of its operand.
    fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.compute(op, operand.ty, &[operand])
    }

    /// Computes a comparison, or an operation whose result has the type of `left`.
    fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let ty = if op.is_comparison() { left.ty.with_scalar(Scalar::Bool) } else { left.ty };
        self.compute(op, ty, &[left, right])
    }

    binary_ops!(add => Add, sub => Subtract, mul => Multiply, and => And, or => Or);
    binary_ops!(min => Min, max => Max, equal => Equal, less => Less, less_equal => LessEqual);

    /// Shifts by a constant count, which is below the width.
    fn shift_by(&mut self, op: Op, value: Value, count: u32) -> Value {
        self.binary(op, value, Value::uint(count))
    }

    /// Computes [`Op::Select`].
    fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.compute(Op::Select, accept.ty, &[condition, accept, reject])
    }

    /// Keeps a value between two others.
    fn clamp(&mut self, value: Value, low: Value, high: Value) -> Value {
        let raised = self.max(value, low);
        self.min(raised, high)
    }

    /// Keeps a scalar between two constants.
    fn clamp_to(&mut self, value: Value, low: f64, high: f64) -> Value {
        let scalar = value.scalar();
        self.clamp(value, Value::number(scalar, low), Value::number(scalar, high))
    }

    /// Applies a function of one float.
    fn math(&mut self, function: Math, operand: Value) -> Value {
        self.unary(Op::Math(function), operand)
    }

    /// Computes [`Op::Bitcast`].
    fn bitcast(&mut self, value: Value, scalar: Scalar) -> Value {
        self.compute(Op::Bitcast, value.ty.with_scalar(scalar), &[value])
    }

    /// Converts between number types, by way of the wide type of one that is narrow. A float that becomes an
    /// integer must be within its range.
    fn cast(&mut self, value: Value, to: Scalar) -> Value {
        let from = value.scalar();
        if from == to {
            value
        } else if from.is_narrow() && from.widened() != to {
            let wide = self.cast(value, from.widened());
            self.cast(wide, to)
        } else if to.is_narrow() && to.widened() != from {
            let wide = self.cast(value, to.widened());
            self.cast(wide, to)
        } else if from.is_integer() && to.is_integer() && from.bytes() == to.bytes() {
            self.bitcast(value, to)
        } else {
            self.compute(Op::Convert, value.ty.with_scalar(to), &[value])
        }
    }

    /// The bits of a number of up to 32 bits, as the low ones of a `u32` whose others are zero.
    fn bits_of(&mut self, value: Value) -> Value {
        let scalar = value.scalar();
        match (scalar, value.bits()) {
            (_, Some(known)) => Value::uint(known as u32),
            (Scalar::F16, _) => {
                self.compute(Op::PackHalves, Scalar::U32, &[value, Value::zero(scalar)])
            }
            (Scalar::Bf16, _) => {
                let bits = self.bitcast(value, Scalar::U16);
                self.cast(bits, Scalar::U32)
            }
            (Scalar::I8 | Scalar::I16 | Scalar::U8 | Scalar::U16, _) => {
                let wide = self.cast(value, Scalar::U32);
                self.and(wide, Value::uint(u32::MAX >> (32 - scalar.bits())))
            }
            _ => self.bitcast(value, Scalar::U32),
        }
    }

    /// The number that the low bits of a `u32` are.
    fn with_bits(&mut self, word: Value, scalar: Scalar) -> Value {
        match scalar {
            Scalar::F16 => self.compute(Op::UnpackLowHalf, scalar, &[word]),
            Scalar::Bf16 => {
                let bits = self.cast(word, Scalar::U16);
                self.bitcast(bits, scalar)
            }
            Scalar::F32 => self.bitcast(word, scalar),
            _ => self.cast(word, scalar),
        }
    }

    /// Computes [`Op::Builtin`].
    fn builtin(&mut self, builtin: Builtin) -> Value {
        self.compute(Op::Builtin(builtin), Scalar::U32, &[])
    }

    /// Makes a vector of scalars. One scalar stays as it is.
    fn construct(&mut self, lanes: &[Value]) -> Value {
        if let [only] = *lanes {
            return only;
        }
        self.compute(Op::Construct, Type::Vector(lanes[0].scalar(), lanes.len() as u8), lanes)
    }

    /// Takes each lane of a vector. A scalar is its own only lane.
    fn lanes(&mut self, value: Value) -> Vec<Value> {
        let Type::Vector(scalar, lanes) = value.ty else { return vec![value] };
        (0..lanes).map(|lane| self.compute(Op::Extract(lane), scalar, &[value])).collect()
    }
}
