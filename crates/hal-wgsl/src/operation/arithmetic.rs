//! Operators and conversions, with WGSL's meaning where the targets leave it undefined.

use hal_ir::{Compute, Math, Op, Scalar, Value};

use super::operator::BinaryOperator;

impl<T: Compute> Arithmetic for T {}

pub(crate) trait Arithmetic: Compute {
    fn operator(&mut self, operator: BinaryOperator, left: Value, right: Value) -> Value {
        use BinaryOperator as B;
        match operator {
            B::Add => self.add(left, right),
            B::Subtract => self.sub(left, right),
            B::Multiply => self.mul(left, right),
            B::Divide => self.divide(left, right),
            B::Remainder => self.remainder(left, right),
            B::Equal => self.equal(left, right),
            B::NotEqual => self.binary(Op::NotEqual, left, right),
            B::Less => self.less(left, right),
            B::LessEqual => self.binary(Op::LessEqual, left, right),
            B::Greater => self.less(right, left),
            B::GreaterEqual => self.binary(Op::LessEqual, right, left),
            B::And => self.and(left, right),
            B::Or => self.or(left, right),
            B::Xor => self.binary(Op::Xor, left, right),
            B::ShiftLeft => self.shift(Op::ShiftLeft, left, right),
            B::ShiftRight => self.shift(Op::ShiftRight, left, right),
        }
    }

    /// The count is taken modulo the width.
    fn shift(&mut self, op: Op, value: Value, count: Value) -> Value {
        let count = self.and(count, Value::uint(value.scalar().bits() - 1));
        self.binary(op, value, count)
    }

    /// One in place of a divisor that is zero or overflows, which gives the results that WGSL asks.
    fn safe_divisor(&mut self, dividend: Value, divisor: Value) -> Value {
        let ty = divisor.scalar();
        let mut is_unsafe = self.equal(divisor, Value::zero(ty));
        if ty.is_signed() {
            let by_minus_one = self.equal(divisor, Value::int(ty, -1));
            let of_least = self.equal(dividend, Value::int(ty, ty.min_value()));
            let overflows = self.and(by_minus_one, of_least);
            is_unsafe = self.or(is_unsafe, overflows);
        }
        self.select(is_unsafe, Value::int(ty, 1), divisor)
    }

    fn divide(&mut self, dividend: Value, divisor: Value) -> Value {
        let divisor = if divisor.scalar().is_float() {
            divisor
        } else {
            self.safe_divisor(dividend, divisor)
        };
        self.binary(Op::Divide, dividend, divisor)
    }

    fn remainder(&mut self, dividend: Value, divisor: Value) -> Value {
        if !dividend.scalar().is_float() {
            let divisor = self.safe_divisor(dividend, divisor);
            return self.binary(Op::Remainder, dividend, divisor);
        }
        let quotient = self.divide(dividend, divisor);
        let whole = self.math(Math::Trunc, quotient);
        let taken = self.mul(divisor, whole);
        self.sub(dividend, taken)
    }

    fn convert(&mut self, value: Value, to: Scalar) -> Value {
        match (value.scalar(), to) {
            (from, _) if from == to => value,
            (from, _) if from.is_narrow() => {
                let wide = self.cast(value, from.widened());
                self.convert(wide, to)
            }
            (from, Scalar::Bool) => self.binary(Op::NotEqual, value, Value::zero(from)),
            (Scalar::Bool, _) => self.select(value, Value::number(to, 1.0), Value::zero(to)),
            (from, _) if from.is_float() && !to.is_float() => self.saturate(value, to),
            _ => self.cast(value, to),
        }
    }

    /// A float as the nearest integer that both types can hold; NaN becomes zero.
    fn saturate(&mut self, value: Value, to: Scalar) -> Value {
        let (precision, largest) = match value.scalar() {
            Scalar::F16 => (11, 65_504),
            Scalar::F32 => (24, i128::MAX),
            _ => (53, i128::MAX),
        };
        let least = to.min_value();
        let most = to.max_value();
        let lost_bits = most.count_ones().saturating_sub(precision);
        let most = (most >> lost_bits << lost_bits).min(largest);
        let is_number = self.equal(value, value);
        let clamped = self.clamp_to(value, least.max(-largest) as f64, most as f64);
        let defined = self.select(is_number, clamped, Value::zero(value.scalar()));
        self.cast(defined, to)
    }

    /// The dot product of two slices of one length above zero.
    fn dot(&mut self, left: &[Value], right: &[Value]) -> Value {
        let first = self.mul(left[0], right[0]);
        left.iter().zip(right).skip(1).fold(first, |sum, (&a, &b)| {
            let product = self.mul(a, b);
            self.add(sum, product)
        })
    }

    /// Computes in `f32` what is asked of `f16`.
    fn widened(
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

    /// The same bits as scalars of type `to`. The sizes add up.
    fn reinterpret(&mut self, values: &[Value], to: Scalar) -> Vec<Value> {
        if values.iter().all(|value| {
            value.scalar() == to || (value.scalar().bytes() == to.bytes() && to.bytes() >= 4)
        }) {
            return values.iter().map(|&value| self.bitcast(value, to)).collect();
        }
        let words = self.split_into_words(values);
        match to.bytes() {
            bytes @ (1 | 2) => {
                let count = values.iter().map(|value| value.ty.bytes()).sum::<u64>() / bytes;
                let lane = |start: u64| {
                    let bits = self.shift_by(
                        Op::ShiftRight,
                        words[start as usize / 4],
                        start as u32 % 4 * 8,
                    );
                    self.with_bits(bits, to)
                };
                (0..count).map(|position| position * bytes).map(lane).collect()
            }
            4 => words.into_iter().map(|word| self.bitcast(word, to)).collect(),
            _ => words.chunks_exact(2).map(|pair| self.join_words(pair[0], pair[1], to)).collect(),
        }
    }

    /// The values as `u32`, low word first.
    fn split_into_words(&mut self, values: &[Value]) -> Vec<Value> {
        match values.first().map(|value| value.scalar().bytes()) {
            Some(bytes @ (1 | 2)) => {
                values.chunks(4 / bytes as usize).map(|lanes| self.pack_word(lanes)).collect()
            }
            Some(8) => values
                .iter()
                .flat_map(|&value| {
                    let low = self.bitcast(value, Scalar::U64);
                    [low, self.shift_by(Op::ShiftRight, low, 32)]
                        .map(|half| self.convert(half, Scalar::U32))
                })
                .collect(),
            _ => values.iter().map(|&value| self.bitcast(value, Scalar::U32)).collect(),
        }
    }

    /// The word whose low bits are those of some narrow numbers.
    fn pack_word(&mut self, lanes: &[Value]) -> Value {
        if lanes.len() == 2 && lanes[0].ty == Scalar::F16 {
            return self.compute(Op::PackHalves, Scalar::U32, lanes);
        }
        (0..).zip(lanes).fold(Value::uint(0), |word, (position, &lane)| {
            let bits = self.bits_of(lane);
            let bits = self.shift_by(Op::ShiftLeft, bits, position * lane.scalar().bits());
            self.or(word, bits)
        })
    }

    fn join_words(&mut self, low: Value, high: Value, to: Scalar) -> Value {
        let [low, high] = [low, high].map(|word| self.convert(word, Scalar::U64));
        let high = self.shift_by(Op::ShiftLeft, high, 32);
        let joined = self.or(low, high);
        self.bitcast(joined, to)
    }

    fn unpack_halves(&mut self, word: Value, to: Scalar) -> [Value; 2] {
        [word, self.shift_by(Op::ShiftRight, word, 16)]
            .map(|half| self.compute(Op::UnpackLowHalf, to, &[half]))
    }
}
