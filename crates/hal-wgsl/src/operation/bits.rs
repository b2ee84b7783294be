//! The built-in functions on bits, and those that pack and unpack.

use hal_ir::{Compute, Math, Op, Scalar, Value};

use super::arithmetic::Arithmetic;
use super::function::NumericFunction as F;

impl<T: Compute> Bits for T {}

pub(super) trait Bits: Arithmetic {
    /// One component of a built-in on the bits of integers; `None` if it is another.
    fn bit_function(&mut self, function: F, arguments: &[Value]) -> Option<Value> {
        let ty = arguments.first()?.scalar();
        let count = match (function, arguments) {
            (F::CountOneBits, &[value]) => self.count_ones(value),
            (F::CountLeadingZeros, &[value]) => self.leading_zeros(value),
            (F::CountTrailingZeros, &[value]) => self.trailing_zeros(value),
            (F::FirstLeadingBit, &[value]) => return Some(self.first_leading_bit(value)),
            (F::FirstTrailingBit, &[value]) => {
                let is_zero = self.equal(value, Value::zero(ty));
                let zeros = self.trailing_zeros(value);
                let position = self.convert(zeros, ty);
                return Some(self.select(is_zero, Value::int(ty, -1), position));
            }
            (F::ReverseBits, &[value]) => {
                let words = self.split_into_words(&[value]);
                let reversed: Vec<_> =
                    words.into_iter().rev().map(|word| self.unary(Op::ReverseBits, word)).collect();
                return self.reinterpret(&reversed, ty).pop();
            }
            (F::ExtractBits, &[value, offset, count]) => {
                return Some(self.extract_bits(value, offset, count));
            }
            (F::InsertBits, &[value, bits, offset, count]) => {
                return Some(self.insert_bits(value, bits, offset, count));
            }
            _ => return None,
        };
        Some(self.convert(count, ty))
    }

    fn count_ones(&mut self, value: Value) -> Value {
        self.split_into_words(&[value]).into_iter().fold(Value::uint(0), |total, word| {
            let ones = self.unary(Op::CountOnes, word);
            self.add(total, ones)
        })
    }

    fn leading_zeros(&mut self, value: Value) -> Value {
        let words = self.split_into_words(&[value]);
        let count = |below: Option<Value>, &word: &Value| {
            let zeros = self.unary(Op::LeadingZeros, word);
            let Some(below) = below else { return Some(zeros) };
            let is_zero = self.equal(word, Value::uint(0));
            let through = self.add(below, Value::uint(32));
            Some(self.select(is_zero, through, zeros))
        };
        words.iter().fold(None, count).unwrap_or(Value::uint(0))
    }

    fn trailing_zeros(&mut self, value: Value) -> Value {
        let below = self.sub(value, Value::int(value.scalar(), 1));
        let inverted = self.unary(Op::Not, value);
        let trailing = self.and(below, inverted);
        self.count_ones(trailing)
    }

    /// The highest bit that differs from the sign, or all ones if none does.
    fn first_leading_bit(&mut self, mut value: Value) -> Value {
        let ty = value.scalar();
        if ty.is_signed() {
            let sign = self.shift_by(Op::ShiftRight, value, ty.bits() - 1);
            value = self.binary(Op::Xor, value, sign);
        }
        let zeros = self.leading_zeros(value);
        let zeros = self.convert(zeros, ty);
        self.sub(Value::int(ty, (ty.bits() - 1).into()), zeros)
    }

    /// A field clamped to the type: its offset, the bits outside it, and whether it is empty.
    fn field(&mut self, ty: Scalar, offset: Value, count: Value) -> (Value, Value, Value) {
        let width = Value::uint(ty.bits());
        let offset = self.min(offset, width);
        let room = self.sub(width, offset);
        let count = self.min(count, room);
        (offset, self.sub(width, count), self.equal(count, Value::uint(0)))
    }

    fn extract_bits(&mut self, value: Value, offset: Value, count: Value) -> Value {
        let (offset, outside, is_empty) = self.field(value.scalar(), offset, count);
        let above = self.sub(outside, offset);
        let at_top = self.shift(Op::ShiftLeft, value, above);
        let extended = self.shift(Op::ShiftRight, at_top, outside);
        self.select(is_empty, Value::zero(value.scalar()), extended)
    }

    fn insert_bits(&mut self, value: Value, bits: Value, offset: Value, count: Value) -> Value {
        let (offset, outside, is_empty) = self.field(value.scalar(), offset, count);
        let low_mask =
            self.shift(Op::ShiftRight, Value::int(value.scalar().unsigned(), -1), outside);
        let low_mask = self.bitcast(low_mask, value.scalar());
        let [mask, moved] = [low_mask, bits].map(|part| self.shift(Op::ShiftLeft, part, offset));
        let differences = self.binary(Op::Xor, value, moved);
        let changes = self.and(differences, mask);
        let inserted = self.binary(Op::Xor, value, changes);
        self.select(is_empty, value, inserted)
    }

    /// A built-in that packs a vector into a word or unpacks one; `None` if it is another.
    fn packing_function(&mut self, function: F, arguments: &[&[Value]]) -> Option<Vec<Value>> {
        let first = *arguments.first()?;
        let word = *first.first()?;
        let packed = match function {
            F::Pack4x8snorm | F::Pack2x16snorm => self.pack_normalized(first, true),
            F::Pack4x8unorm | F::Pack2x16unorm => self.pack_normalized(first, false),
            F::Pack2x16float => self.compute(Op::PackHalves, Scalar::U32, first),
            F::Pack4xI8 | F::Pack4xU8 => self.pack(first),
            F::Pack4xI8Clamp | F::Pack4xU8Clamp => {
                let (low, high) =
                    if word.scalar().is_signed() { (-128.0, 127.0) } else { (0.0, 255.0) };
                let clamped: Vec<_> =
                    first.iter().map(|&value| self.clamp_to(value, low, high)).collect();
                self.pack(&clamped)
            }
            F::Dot4I8Packed | F::Dot4U8Packed => {
                let scalar = if function == F::Dot4I8Packed { Scalar::I32 } else { Scalar::U32 };
                self.compute(
                    Op::DotBytes,
                    scalar,
                    &[word, *arguments.get(1)?.first()?, Value::zero(scalar)],
                )
            }
            F::Unpack4x8snorm => return Some(self.unpack_normalized(word, 4, true)),
            F::Unpack4x8unorm => return Some(self.unpack_normalized(word, 4, false)),
            F::Unpack2x16snorm => return Some(self.unpack_normalized(word, 2, true)),
            F::Unpack2x16unorm => return Some(self.unpack_normalized(word, 2, false)),
            F::Unpack2x16float => return Some(self.unpack_halves(word, Scalar::F32).into()),
            F::Unpack4xI8 | F::Unpack4xU8 => {
                return Some(self.unpack(word, 4, function == F::Unpack4xI8));
            }
            _ => return None,
        };
        Some(vec![packed])
    }

    /// The low bits of each integer, side by side in a word.
    fn pack(&mut self, fields: &[Value]) -> Value {
        let width = 32 / fields.len() as u32;
        (0..).zip(fields).fold(Value::uint(0), |word, (index, &field)| {
            let bits = self.bitcast(field, Scalar::U32);
            let low = self.and(bits, Value::uint((1 << width) - 1));
            let placed = self.shift_by(Op::ShiftLeft, low, index * width);
            self.or(word, placed)
        })
    }

    fn unpack(&mut self, word: Value, count: u32, signed: bool) -> Vec<Value> {
        let width = 32 / count;
        let word = self.bitcast(word, if signed { Scalar::I32 } else { Scalar::U32 });
        let field = |index| {
            let at_top = self.shift_by(Op::ShiftLeft, word, 32 - width * (index + 1));
            self.shift_by(Op::ShiftRight, at_top, 32 - width)
        };
        (0..count).map(field).collect()
    }

    fn pack_normalized(&mut self, values: &[Value], signed: bool) -> Value {
        let scale = full_scale(values.len() as u32, signed);
        let quantize = |&value| {
            let clamped = self.clamp_to(value, if signed { -1.0 } else { 0.0 }, 1.0);
            let scaled = self.mul(clamped, scale);
            let centred = self.add(scaled, Value::number(Scalar::F32, 0.5));
            let level = self.math(Math::Floor, centred);
            self.convert(level, Scalar::I32)
        };
        let fields: Vec<_> = values.iter().map(quantize).collect();
        self.pack(&fields)
    }

    fn unpack_normalized(&mut self, word: Value, count: u32, signed: bool) -> Vec<Value> {
        let fields = self.unpack(word, count, signed);
        let normalize = |field| {
            let level = self.convert(field, Scalar::F32);
            let value = self.divide(level, full_scale(count, signed));
            if signed { self.max(value, Value::number(Scalar::F32, -1.0)) } else { value }
        };
        fields.into_iter().map(normalize).collect()
    }
}

/// The level that stands for 1.0 when a word holds `count` fields.
fn full_scale(count: u32, signed: bool) -> Value {
    Value::number(Scalar::F32, f64::from((1u32 << (32 / count - u32::from(signed))) - 1))
}
