//! Integer arithmetic.

use super::lanewise::{Computation, LaneLoop, Lanewise, lanewise};
use crate::ir::{Form, Modifier, Opcode, Type};

/// The number that the low bits of `value` stand for in the type `ty`.
#[inline]
pub(super) fn to_i128(ty: Type, value: u64) -> i128 {
    if ty.is_signed() { (ty.extend(value) as i64).into() } else { ty.extend(value).into() }
}

/// Does what [`Type::extend`] does, without a branch.
pub(super) fn extender(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let mask = ty.mask();
    let sign = sign_bit(ty);
    move |value| ((value & mask) ^ sign).wrapping_sub(sign)
}

/// Maps the values of `ty` to unsigned ones in the same order, by flipping the sign bit.
pub(super) fn order_key(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let mask = ty.mask();
    let sign = sign_bit(ty);
    move |value| (value & mask) ^ sign
}

/// The sign bit of a signed type, and 0 for any other.
fn sign_bit(ty: Type) -> u64 {
    u64::from(ty.is_signed()) << (ty.bits() - 1)
}

/// The nearest value that `ty` has, extended to 64 bits.
#[inline]
pub(super) fn saturate(ty: Type, value: i128) -> u64 {
    let max = i128::from(if ty.is_signed() { ty.mask() >> 1 } else { ty.mask() });
    let min = if ty.is_signed() { -max - 1 } else { 0 };
    value.clamp(min, max) as u64
}

/// The upper half of the full product.
#[inline]
fn multiply_high(ty: Type, a: u64, b: u64) -> u64 {
    (to_i128(ty, a).wrapping_mul(to_i128(ty, b)) >> ty.bits()) as u64
}

/// Whether the instruction reads the carry flag, as one more source after its own.
pub fn reads_carry(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
}

/// An instruction that reads the carry flag, writes it, or does both.
pub(super) fn with_carry<L: LaneLoop>(form: &Form) -> Computation<L> {
    let ty = form.ty();
    let opcode = form.opcode;
    let is_high = form.has(Modifier::Hi);
    let has_carry_in = reads_carry(form);
    let full_sum = move |[a, b, c, d]: [u64; 4]| {
        let unsigned = |value: u64| i128::from(value & ty.mask());
        let carry_in = |flag: u64| i128::from(has_carry_in && flag & 1 != 0);
        match opcode {
            Opcode::Add | Opcode::Addc => unsigned(a) + unsigned(b) + carry_in(c),
            // The hardware adds the complement, so its flag is set where there is no borrow. That
            // shows only in a chain that mixes sums and differences.
            Opcode::Sub => unsigned(a) + unsigned(!b) + 1,
            Opcode::Subc => unsigned(a) + unsigned(!b) + carry_in(c),
            _ => {
                let product = if is_high { multiply_high(ty, a, b) } else { a.wrapping_mul(b) };
                unsigned(product) + unsigned(c) + carry_in(d)
            }
        }
    };
    let carry_out = move |sources| u64::from(full_sum(sources) >> ty.bits() != 0);
    Computation {
        result: lanewise(move |sources| full_sum(sources) as u64),
        second: form.has(Modifier::Cc).then(|| lanewise(carry_out)),
    }
}

/// Arithmetic on each of the integers that a type such as `.u16x2` packs into a word.
pub(super) fn packed_operation<L: LaneLoop>(form: &Form) -> Option<L> {
    let element = match form.ty() {
        Type::U16x2 => Type::U16,
        Type::S16x2 => Type::S16,
        Type::U8x4 => Type::U8,
        Type::S8x4 => Type::S8,
        _ => return None,
    };
    let on_element: Lanewise = operation(form, element)?;
    Some(lanewise(move |sources| {
        let mut packed = 0;
        for shift in (0..32).step_by(element.bits() as usize) {
            let [a, b, c, d] = sources.map(|source| [source >> shift]);
            let mut result = [0];
            on_element(&mut result, [&a, &b, &c, &d]);
            packed |= (result[0] & element.mask()) << shift;
        }
        packed
    }))
}

/// Arithmetic on values of the type `ty`.
pub(super) fn operation<L: LaneLoop>(form: &Form, ty: Type) -> Option<L> {
    let saturates = form.has(Modifier::Sat);
    let has_relu = form.has(Modifier::Relu);
    let int = move |value: u64| to_i128(ty, value);
    let key = order_key(ty);
    Some(match form.opcode {
        Opcode::Add if saturates => lanewise(move |[a, b, ..]| saturate(ty, int(a) + int(b))),
        Opcode::Sub if saturates => lanewise(move |[a, b, ..]| saturate(ty, int(a) - int(b))),
        Opcode::Add => lanewise(|[a, b, ..]| a.wrapping_add(b)),
        Opcode::Sub => lanewise(|[a, b, ..]| a.wrapping_sub(b)),
        Opcode::Mul | Opcode::Mad | Opcode::Mul24 | Opcode::Mad24 => multiply(form, ty),
        Opcode::Div => divide(ty, i64::wrapping_div, u64::wrapping_div),
        Opcode::Rem => divide(ty, i64::wrapping_rem, u64::wrapping_rem),
        Opcode::Sad => lanewise(move |[a, b, c, _]| c.wrapping_add(int(a).abs_diff(int(b)) as u64)),
        Opcode::Abs => lanewise(move |[a, ..]| int(a).unsigned_abs() as u64),
        Opcode::Neg => lanewise(|[a, ..]| a.wrapping_neg()),
        Opcode::Min if has_relu => lanewise(move |[a, b, ..]| int(a).min(int(b)).max(0) as u64),
        Opcode::Max if has_relu => lanewise(move |[a, b, ..]| int(a).max(int(b)).max(0) as u64),
        Opcode::Min => lanewise(move |[a, b, ..]| if key(a) < key(b) { a } else { b }),
        Opcode::Max => lanewise(move |[a, b, ..]| if key(a) < key(b) { b } else { a }),
        Opcode::Dp4a | Opcode::Dp2a => dot_product(form, ty)?,
        _ => return None,
    })
}

/// `mul` and `mul24`, and `mad` and `mad24`, which also add their third source.
fn multiply<L: LaneLoop>(form: &Form, ty: Type) -> L {
    let is_high = form.has(Modifier::Hi);
    let saturates = form.has(Modifier::Sat);
    // Masking the addend lets `mul` share the loops of `mad`, with no branch.
    let addend_mask = if matches!(form.opcode, Opcode::Mad | Opcode::Mad24) { u64::MAX } else { 0 };
    let add = move |product: u64, c: u64| product.wrapping_add(c & addend_mask);
    let add_or_saturate = move |product: u64, c: u64| {
        if saturates {
            saturate(ty, to_i128(ty, product) + to_i128(ty, c))
        } else {
            add(product, c)
        }
    };
    if matches!(form.opcode, Opcode::Mul24 | Opcode::Mad24) {
        // The high part of the 48-bit product is its top 32 bits.
        let shift = if is_high { 16 } else { 0 };
        let low_24_bits = move |value: u64| to_i128(ty, value << 8) >> 8;
        return lanewise(move |[a, b, c, _]| {
            add_or_saturate(((low_24_bits(a) * low_24_bits(b)) >> shift) as u64, c)
        });
    }
    if is_high && saturates {
        return lanewise(move |[a, b, c, _]| add_or_saturate(multiply_high(ty, a, b), c));
    }
    if is_high {
        return lanewise(move |[a, b, c, _]| add(multiply_high(ty, a, b), c));
    }
    // A product of 32-bit factors is one vector instruction, while one of 64 bits takes several.
    if ty.bits() != 32 {
        let extend = extender(ty);
        lanewise(move |[a, b, c, _]| add(extend(a).wrapping_mul(extend(b)), c))
    } else if ty.is_signed() && form.has(Modifier::Wide) {
        lanewise(move |[a, b, c, _]| add((i64::from(a as i32) * i64::from(b as i32)) as u64, c))
    } else {
        lanewise(move |[a, b, c, _]| add(u64::from(a as u32) * u64::from(b as u32), c))
    }
}

/// `div` or `rem`, given what it does to a divisor that is not zero.
fn divide<L: LaneLoop>(
    ty: Type,
    signed: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    unsigned: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> L {
    // PTX leaves the result of dividing by zero unspecified. NVIDIA's hardware gives all ones.
    if ty.is_signed() {
        lanewise(move |[a, b, ..]| match ty.extend(b) as i64 {
            0 => u64::MAX,
            divisor => signed(ty.extend(a) as i64, divisor) as u64,
        })
    } else {
        lanewise(move |[a, b, ..]| match ty.extend(b) {
            0 => u64::MAX,
            divisor => unsigned(ty.extend(a), divisor),
        })
    }
}

/// `dp4a` multiplies four bytes by four bytes, and `dp2a` two half-words by two of four bytes.
fn dot_product<L: LaneLoop>(form: &Form, ty: Type) -> Option<L> {
    let term_count = if form.opcode == Opcode::Dp4a { 4 } else { 2 };
    let first_byte = if form.opcode == Opcode::Dp2a && form.has(Modifier::Hi) { 2 } else { 0 };
    let left_type = ty.resized(32 / term_count)?;
    let right_type = form.source_type().resized(8)?;
    Some(lanewise(move |[a, b, c, _]| {
        let term = |index: u32| {
            let left = left_type.extend(a >> (index * left_type.bits()));
            let right = right_type.extend(b >> ((first_byte + index) * 8));
            left.wrapping_mul(right)
        };
        (0..term_count).map(term).fold(c, u64::wrapping_add)
    }))
}
