//! Performing the IR's operations on constants.

use hal_ir::{Compute, Math, Op, Scalar, Type, Value};

use crate::types::ScalarType;

const MAX_HALF: f64 = 65_504.0;

/// It gives zero for an operation that fails, and remembers why the first such one did.
pub(super) struct Interpreter {
    /// Whether 64-bit integers stand for abstract ones, which must not wrap.
    pub(super) is_abstract: bool,
    pub(super) fault: Option<String>,
}

impl Compute for Interpreter {
    fn compute(&mut self, op: Op, ty: impl Into<Type>, operands: &[Value]) -> Value {
        let scalar = ty.into().scalar();
        self.perform(op, scalar, operands).unwrap_or_else(|fault| {
            self.fault.get_or_insert(fault);
            Value::zero(scalar)
        })
    }
}

impl Interpreter {
    fn perform(&self, op: Op, scalar: Scalar, operands: &[Value]) -> Result<Value, String> {
        if self.is_abstract && scalar == Scalar::I64 && overflows(op, operands) {
            return Err("the result overflows the 64 bits of an abstract integer".into());
        }
        let result = hal_ir::fold(op, scalar.into(), operands)
            .or_else(|| on_bits(op, scalar, operands))
            .or_else(|| on_floats(op, scalar, operands))
            .ok_or("the operation is not defined for these values")?;
        let is_beyond_half = |value: &Value| value.as_float().is_some_and(|it| it.abs() > MAX_HALF);
        if op == Op::PackHalves && operands.iter().any(is_beyond_half) {
            return Err("a value is outside the range of f16".into());
        }
        // The product counts as a result too, as it does where it is not fused.
        if let (Op::Math(Math::Fma), &[a, b, _]) = (op, operands) {
            self.perform(Op::Multiply, scalar, &[a, b])?;
        }
        match result.as_float() {
            Some(number) if number.is_nan() => Err("the result is not a number".into()),
            Some(number) if number.is_infinite() => {
                Err(format!("the result is infinite in {}", ScalarType::from(scalar)))
            }
            _ => Ok(result),
        }
    }
}

fn overflows(op: Op, operands: &[Value]) -> bool {
    let [Some(a), Some(b)] = [0, 1].map(|at| operands.get(at)?.as_int()) else { return false };
    let exact = match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        _ => return false,
    };
    i64::try_from(exact).is_err()
}

fn as_half(value: Value) -> Value {
    Value::number(Scalar::F16, value.as_float().unwrap_or_default())
}

fn on_bits(op: Op, scalar: Scalar, operands: &[Value]) -> Option<Value> {
    let bits = operands.first()?.bits()?;
    let word = bits as u32;
    Some(match (op, operands) {
        (Op::Bitcast, _) => Value::from_bits(scalar, bits),
        (Op::LeadingZeros, _) => Value::uint(word.leading_zeros()),
        (Op::DotBytes, &[_, other, sum]) => {
            let bytes = |word: u64| {
                (word as u32).to_le_bytes().map(|byte| {
                    if scalar.is_signed() { i128::from(byte as i8) } else { byte.into() }
                })
            };
            let products = bytes(bits).into_iter().zip(bytes(other.bits()?)).map(|(a, b)| a * b);
            Value::int(scalar, products.sum::<i128>() + sum.as_int()?)
        }
        (Op::CountOnes, _) => Value::uint(word.count_ones()),
        (Op::ReverseBits, _) => Value::uint(word.reverse_bits()),
        (Op::PackHalves, &[low, high]) => {
            Value::from_bits(scalar, as_half(low).bits()? | as_half(high).bits()? << 16)
        }
        (Op::UnpackLowHalf, _) => {
            Value::number(scalar, Value::from_bits(Scalar::F16, bits & 0xffff).as_float()?)
        }
        _ => return None,
    })
}

/// Computes in `f64` and rounds once, which is as accurate as any device.
fn on_floats(op: Op, scalar: Scalar, operands: &[Value]) -> Option<Value> {
    if let (Op::Convert, Scalar::F32, Some(integer)) = (op, scalar, operands.first()?.as_int()) {
        // A 64-bit integer would otherwise be rounded twice.
        return Some(Value::number(scalar, (integer as f32).into()));
    }
    let number = |value: &Value| value.as_float().or_else(|| Some(value.as_int()? as f64));
    let numbers: Vec<_> = operands.iter().map(number).collect::<Option<_>>()?;
    let result = match (op, &numbers[..]) {
        (Op::Convert, &[x]) => x,
        (Op::Negate, &[x]) => -x,
        (Op::Add, &[a, b]) => a + b,
        (Op::Subtract, &[a, b]) => a - b,
        (Op::Multiply, &[a, b]) => a * b,
        (Op::Divide, &[a, b]) => a / b,
        (Op::Min, &[a, b]) => a.min(b),
        (Op::Max, &[a, b]) => a.max(b),
        (Op::Equal, &[a, b]) => (a == b).into(),
        (Op::NotEqual, &[a, b]) => (a != b).into(),
        (Op::Less, &[a, b]) => (a < b).into(),
        (Op::LessEqual, &[a, b]) => (a <= b).into(),
        (Op::Ldexp, &[x, exponent]) => libm::ldexp(x, exponent as i32),
        (Op::FrexpFraction, &[x]) => libm::frexp(x).0,
        (Op::FrexpExponent, &[x]) => libm::frexp(x).1.into(),
        (Op::Math(Math::Fma), &[a, b, c]) => libm::fma(a, b, c),
        (Op::Math(Math::Pow), &[x, y]) => libm::pow(x, y),
        (Op::Math(Math::Atan2), &[y, x]) => libm::atan2(y, x),
        (Op::Math(function), &[x]) => unary_function(function)?(x),
        _ => return None,
    };
    Some(Value::number(scalar, result))
}

/// These are not the host's own, so that every host builds the same kernel.
fn unary_function(function: Math) -> Option<fn(f64) -> f64> {
    Some(match function {
        Math::Abs => f64::abs,
        Math::Floor => f64::floor,
        Math::Ceil => f64::ceil,
        Math::Trunc => f64::trunc,
        Math::RoundEven => f64::round_ties_even,
        Math::Sqrt => f64::sqrt,
        Math::InverseSqrt => |x| x.sqrt().recip(),
        Math::Exp => libm::exp,
        Math::Exp2 => libm::exp2,
        Math::Log => libm::log,
        Math::Log2 => libm::log2,
        Math::Sin => libm::sin,
        Math::Cos => libm::cos,
        Math::Tan => libm::tan,
        Math::Asin => libm::asin,
        Math::Acos => libm::acos,
        Math::Atan => libm::atan,
        Math::Sinh => libm::sinh,
        Math::Cosh => libm::cosh,
        Math::Tanh => libm::tanh,
        Math::Asinh => libm::asinh,
        // The library gives a number for some that are far below zero.
        Math::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Math::Atanh => libm::atanh,
        Math::Fma | Math::Pow | Math::Atan2 => return None,
    })
}
