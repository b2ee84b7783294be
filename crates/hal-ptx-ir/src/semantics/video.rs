//! The video instructions, which compute on the bytes or the half-words of words.

use super::lanewise::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Selector};

/// What a video instruction computes, given the selectors of its destination and its three sources.
///
/// It is `None` for any other instruction.
pub fn computation<L: LaneLoop>(form: &Form, selectors: [Selector; 4]) -> Option<L> {
    // `vset` has no type for its destination.
    let (is_result_signed, a_type, b_type) = match form.types[..] {
        [d_type, a_type, b_type] => (d_type.is_signed(), a_type, b_type),
        [a_type, b_type] => (false, a_type, b_type),
        _ => return None,
    };
    let [d, a, b, c] = selectors;
    let video = Video {
        d: Part { selector: d, is_signed: is_result_signed },
        a: Part { selector: a, is_signed: a_type.is_signed() },
        b: Part { selector: b, is_signed: b_type.is_signed() },
        saturates: form.has(Modifier::Sat),
        secondary: form.which(&[Modifier::Add, Modifier::Min, Modifier::Max]),
    };
    let stem = form.stem();
    Some(if let Some(name) = stem.strip_suffix('2') {
        video.simd(primary_operation(name, form)?, 2)
    } else if let Some(name) = stem.strip_suffix('4') {
        video.simd(primary_operation(name, form)?, 4)
    } else if stem == "vmad" {
        video.multiply_add(form, c)
    } else {
        video.scalar(primary_operation(stem, form)?)
    })
}

/// An operation on exact numbers, which cannot overflow.
type Operation = fn(i128, i128) -> i128;

fn primary_operation(name: &str, form: &Form) -> Option<Operation> {
    use Modifier::{Clamp, Eq, Ge, Gt, Le, Lt, Ne};

    Some(match (name, form.which(&[Clamp, Eq, Ne, Lt, Le, Gt, Ge])) {
        ("vadd", _) => |a, b| a + b,
        ("vsub", _) => |a, b| a - b,
        ("vavrg", _) => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        ("vabsdiff", _) => |a, b| (a - b).abs(),
        ("vmin", _) => i128::min,
        ("vmax", _) => i128::max,
        ("vshl", Some(_)) => |a, b| a << b.min(32),
        ("vshl", None) => |a, b| a << (b & 31),
        ("vshr", Some(_)) => |a, b| a >> b.min(32),
        ("vshr", None) => |a, b| a >> (b & 31),
        ("vset", Some(Eq)) => |a, b| (a == b).into(),
        ("vset", Some(Ne)) => |a, b| (a != b).into(),
        ("vset", Some(Lt)) => |a, b| (a < b).into(),
        ("vset", Some(Le)) => |a, b| (a <= b).into(),
        ("vset", Some(Gt)) => |a, b| (a > b).into(),
        ("vset", Some(Ge)) => |a, b| (a >= b).into(),
        _ => return None,
    })
}

/// How an operand is read or written.
#[derive(Clone, Copy)]
struct Part {
    selector: Selector,
    is_signed: bool,
}

impl Part {
    /// The field that a scalar instruction's selector names, which is the whole word without one.
    fn field(self) -> Field {
        match self.selector.parts().next() {
            Some(index) => Field { index, bits: self.selector.bits.into() },
            None => Field::WORD,
        }
    }

    fn read(self, word: u64) -> i128 {
        let value = self.field().extract(word, self.is_signed);
        if self.selector.is_negated { -value } else { value }
    }
}

/// The field of `bits` bits that is `index` such fields from the low end.
#[derive(Clone, Copy)]
struct Field {
    index: u32,
    bits: u32,
}

impl Field {
    const WORD: Self = Self { index: 0, bits: 32 };

    fn mask(self) -> u64 {
        (1 << self.bits) - 1
    }

    fn extract(self, words: u64, is_signed: bool) -> i128 {
        let value = i128::from((words >> (self.index * self.bits % 64)) & self.mask());
        let is_negative = is_signed && value >> (self.bits - 1) != 0;
        if is_negative { value - (1 << self.bits) } else { value }
    }

    fn insert(self, word: u64, value: i128) -> u64 {
        let shift = self.index * self.bits % 32;
        (word & !(self.mask() << shift)) | ((value as u64 & self.mask()) << shift)
    }

    fn saturate(self, value: i128, is_signed: bool) -> i128 {
        let min = if is_signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(min, min + i128::from(self.mask()))
    }
}

/// What all video instructions have in common. The operands have their names in the PTX ISA.
#[derive(Clone, Copy)]
struct Video {
    d: Part,
    a: Part,
    b: Part,
    saturates: bool,
    /// The operation that combines the result with `c`. Without one, the result is merged into `c`.
    secondary: Option<Modifier>,
}

impl Video {
    fn scalar<L: LaneLoop>(self, operation: Operation) -> L {
        let field = self.d.field();
        lanewise(move |[a, b, c, _]| {
            let mut value = operation(self.a.read(a), self.b.read(b));
            if self.saturates {
                value = field.saturate(value, self.d.is_signed);
            }
            let accumulator = Field::WORD.extract(c, self.d.is_signed);
            match self.secondary {
                Some(Modifier::Add) => (value + accumulator) as u64,
                Some(Modifier::Min) => value.min(accumulator) as u64,
                Some(_) => value.max(accumulator) as u64,
                None => field.insert(c, value),
            }
        })
    }

    /// An instruction such as `vadd4`, which works on `count` fields at once.
    fn simd<L: LaneLoop>(self, operation: Operation, count: u32) -> L {
        let bits = 32 / count;
        let written = self.d.selector;
        lanewise(move |[a, b, c, _]| {
            // Either selector may pick from both sources, whose fields are numbered as one row.
            let both = (b << 32) | (a & 0xffff_ffff);
            let mut result = c;
            for index in 0..count {
                if written.count != 0 && !written.parts().any(|part| part == index) {
                    continue;
                }
                let read = |part: Part, default: u32| {
                    let index = part.selector.parts().nth(index as usize).unwrap_or(default);
                    Field { index, bits }.extract(both, part.is_signed)
                };
                let value = operation(read(self.a, index), read(self.b, count + index));
                let field = Field { index, bits };
                result = if self.secondary.is_some() {
                    result.wrapping_add(value as u64)
                } else if self.saturates {
                    field.insert(result, field.saturate(value, self.d.is_signed))
                } else {
                    field.insert(result, value)
                };
            }
            result
        })
    }

    /// `vmad`. Its result is signed if anything in it may be negative, whatever its first type says.
    fn multiply_add<L: LaneLoop>(self, form: &Form, c_selector: Selector) -> L {
        let plus_one = i128::from(form.has_component("po"));
        let shift =
            7 * u32::from(form.has_component("shr7")) + 15 * u32::from(form.has_component("shr15"));
        let is_product_negated = self.a.selector.is_negated != self.b.selector.is_negated;
        let is_product_signed = self.a.is_signed || self.b.is_signed || is_product_negated;
        let is_result_signed = is_product_signed || c_selector.is_negated;
        let addend = Part { selector: c_selector, is_signed: is_product_signed };
        lanewise(move |[a, b, c, _]| {
            let mut value = (self.a.read(a) * self.b.read(b) + addend.read(c) + plus_one) >> shift;
            if self.saturates {
                value = Field::WORD.saturate(value, is_result_signed);
            }
            value as u64
        })
    }
}
