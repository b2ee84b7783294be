//! Integer, bit and predicate instructions.

use super::{Computation, LaneLoop, Lanewise, lanewise, reads_carry};
use crate::ir::{Form, Modifier, Opcode, Type};

/// A value of `ty` as the number that it stands for.
#[inline]
pub(super) fn number(ty: Type, value: u64) -> i128 {
    if ty.is_signed() { (ty.extend(value) as i64).into() } else { ty.extend(value).into() }
}

/// Extends a value of `ty` to 64 bits, without a branch.
pub(super) fn extension(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let (mask, sign) = (ty.mask(), u64::from(ty.is_signed()) << (ty.bits() - 1));
    move |value| ((value & mask) ^ sign).wrapping_sub(sign)
}

/// Flipping the sign bit orders signed values as unsigned ones.
pub(super) fn order_key(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let (mask, sign) = (ty.mask(), u64::from(ty.is_signed()) << (ty.bits() - 1));
    move |value| (value & mask) ^ sign
}

/// The nearest value that `ty` has.
pub(super) fn saturate(ty: Type, value: i128) -> u64 {
    let most = i128::from(if ty.is_signed() { ty.mask() >> 1 } else { ty.mask() });
    value.clamp(if ty.is_signed() { !most } else { 0 }, most) as u64
}

/// The upper half of a product.
#[inline]
fn high(ty: Type, a: u64, b: u64) -> u64 {
    (number(ty, a).wrapping_mul(number(ty, b)) >> ty.bits()) as u64
}

/// Ones in the low `count` bits.
fn ones(count: u64) -> u64 {
    u64::MAX.checked_shl(count.min(64) as u32).map_or(u64::MAX, |above| !above)
}

pub(super) fn computation<L: LaneLoop>(form: &Form) -> Option<Computation<L>> {
    if form.has(Modifier::Cc) || reads_carry(form) {
        return Some(with_carry(form));
    }
    let result = match form.ty() {
        Type::U16x2 => packed(form, Type::U16)?,
        Type::S16x2 => packed(form, Type::S16)?,
        Type::U8x4 => packed(form, Type::U8)?,
        Type::S8x4 => packed(form, Type::S8)?,
        ty if ty.is_integer() || ty == Type::Pred => {
            arithmetic(form, ty).or_else(|| bitwise(form, ty))?
        }
        _ => return None,
    };
    Some(Computation::of(result))
}

fn packed<L: LaneLoop>(form: &Form, element: Type) -> Option<L> {
    let each: Lanewise = arithmetic(form, element)?;
    Some(lanewise(move |sources| {
        (0..32).step_by(element.bits() as usize).fold(0, |all, shift| {
            let (sources, mut result) = (sources.map(|source| [source >> shift]), [0]);
            each(&mut result, sources.each_ref().map(|source| &source[..]));
            all | (result[0] & element.mask()) << shift
        })
    }))
}

fn with_carry<L: LaneLoop>(form: &Form) -> Computation<L> {
    let (ty, opcode, is_high, has_carry) =
        (form.ty(), form.opcode, form.has(Modifier::Hi), reads_carry(form));
    let exact = move |[a, b, c, d]: [u64; 4]| {
        let unsigned = |value: u64| i128::from(value & ty.mask());
        let carry = |flag: u64| i128::from(has_carry && flag & 1 != 0);
        match opcode {
            Opcode::Add | Opcode::Addc => unsigned(a) + unsigned(b) + carry(c),
            // The hardware adds the complement, so its flag is set where there is no borrow. That
            // shows only in a chain that mixes sums and differences.
            Opcode::Sub => unsigned(a) + unsigned(!b) + 1,
            Opcode::Subc => unsigned(a) + unsigned(!b) + carry(c),
            _ => {
                unsigned(if is_high { high(ty, a, b) } else { a.wrapping_mul(b) })
                    + unsigned(c)
                    + carry(d)
            }
        }
    };
    let carry = lanewise(move |sources| (exact(sources) >> ty.bits() != 0).into());
    Computation {
        result: lanewise(move |sources| exact(sources) as u64),
        second: form.has(Modifier::Cc).then_some(carry),
    }
}

fn arithmetic<L: LaneLoop>(form: &Form, ty: Type) -> Option<L> {
    let (is_high, is_wide, saturates) =
        (form.has(Modifier::Hi), form.has(Modifier::Wide), form.has(Modifier::Sat));
    let of = move |value: u64| number(ty, value);
    let (extend, key, rectifies) = (extension(ty), order_key(ty), form.has(Modifier::Relu));
    let addend = u64::from(matches!(form.opcode, Opcode::Mad | Opcode::Mad24));
    let add = move |product: u64, c: u64| match saturates {
        true => saturate(ty, of(product) + of(c)),
        false => product.wrapping_add(c * addend),
    };
    Some(match form.opcode {
        Opcode::Add if saturates => lanewise(move |[a, b, ..]| saturate(ty, of(a) + of(b))),
        Opcode::Sub if saturates => lanewise(move |[a, b, ..]| saturate(ty, of(a) - of(b))),
        Opcode::Add => lanewise(|[a, b, ..]| a.wrapping_add(b)),
        Opcode::Sub => lanewise(|[a, b, ..]| a.wrapping_sub(b)),
        Opcode::Mul | Opcode::Mad if is_high => {
            lanewise(move |[a, b, c, _]| add(high(ty, a, b), c))
        }
        Opcode::Mul | Opcode::Mad => {
            let kept = addend.wrapping_neg();
            // A product of 32-bit factors is one vector instruction, and one of 64 is several.
            match (ty.bits(), is_wide && ty.is_signed()) {
                (32, false) => lanewise(move |[a, b, c, _]| {
                    (u64::from(a as u32) * u64::from(b as u32)).wrapping_add(c & kept)
                }),
                (32, true) => lanewise(move |[a, b, c, _]| {
                    ((i64::from(a as i32) * i64::from(b as i32)) as u64).wrapping_add(c & kept)
                }),
                _ => lanewise(move |[a, b, c, _]| {
                    extend(a).wrapping_mul(extend(b)).wrapping_add(c & kept)
                }),
            }
        }
        Opcode::Mul24 | Opcode::Mad24 => lanewise(move |[a, b, c, _]| {
            let low24 = |value: u64| of(value << 8) >> 8;
            add(((low24(a) * low24(b)) >> if is_high { 16 } else { 0 }) as u64, c)
        }),
        // Dividing by zero is unspecified. NVIDIA's hardware gives all ones.
        Opcode::Div if ty.is_signed() => lanewise(move |[a, b, ..]| match ty.extend(b) as i64 {
            0 => u64::MAX,
            b => (ty.extend(a) as i64).wrapping_div(b) as u64,
        }),
        Opcode::Rem if ty.is_signed() => lanewise(move |[a, b, ..]| match ty.extend(b) as i64 {
            0 => u64::MAX,
            b => (ty.extend(a) as i64).wrapping_rem(b) as u64,
        }),
        Opcode::Div => {
            lanewise(move |[a, b, ..]| ty.extend(a).checked_div(ty.extend(b)).unwrap_or(u64::MAX))
        }
        Opcode::Rem => {
            lanewise(move |[a, b, ..]| ty.extend(a).checked_rem(ty.extend(b)).unwrap_or(u64::MAX))
        }
        Opcode::Sad => {
            lanewise(move |[a, b, c, _]| c.wrapping_add((of(a) - of(b)).unsigned_abs() as u64))
        }
        Opcode::Abs => lanewise(move |[a, ..]| of(a).unsigned_abs() as u64),
        Opcode::Neg => lanewise(|[a, ..]| a.wrapping_neg()),
        Opcode::Min if rectifies => lanewise(move |[a, b, ..]| of(a).min(of(b)).max(0) as u64),
        Opcode::Max if rectifies => lanewise(move |[a, b, ..]| of(a).max(of(b)).max(0) as u64),
        Opcode::Min => lanewise(move |[a, b, ..]| if key(a) < key(b) { a } else { b }),
        Opcode::Max => lanewise(move |[a, b, ..]| if key(a) < key(b) { b } else { a }),
        Opcode::Dp4a | Opcode::Dp2a => {
            let (terms, first) =
                if form.opcode == Opcode::Dp4a { (4, 0) } else { (2, if is_high { 2 } else { 0 }) };
            let (left, right) = (ty.resized(32 / terms)?, form.source_type().resized(8)?);
            lanewise(move |[a, b, c, _]| {
                let term = |index: u32| {
                    left.extend(a >> (index * left.bits()))
                        .wrapping_mul(right.extend(b >> ((first + index) * 8)))
                };
                (0..terms).map(term).fold(c, u64::wrapping_add)
            })
        }
        _ => return None,
    })
}

fn bitwise<L: LaneLoop>(form: &Form, ty: Type) -> Option<L> {
    let (bits, mask) = (u64::from(ty.bits()), ty.mask());
    let clamps = form.has(Modifier::Clamp);
    let amount =
        move |count: u64| if clamps { u64::from(count as u32).min(32) } else { count & 31 };
    Some(match form.opcode {
        Opcode::And => lanewise(|[a, b, ..]| a & b),
        Opcode::Or => lanewise(|[a, b, ..]| a | b),
        Opcode::Xor => lanewise(|[a, b, ..]| a ^ b),
        Opcode::Not => lanewise(|[a, ..]| !a),
        Opcode::Cnot => lanewise(move |[a, ..]| (a & mask == 0).into()),
        Opcode::Lop3 if form.which(&[Modifier::And, Modifier::Or]).is_none() => {
            lanewise(|[a, b, c, table]| {
                let pick = |source: u64, is_set: u64| if is_set != 0 { source } else { !source };
                let rows = (0..8).filter(|row| table >> row & 1 != 0);
                rows.fold(0, |all, row| {
                    all | (pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
                })
            })
        }
        Opcode::Shl => lanewise(|[a, b, ..]| a.checked_shl(b as u32).unwrap_or(0)),
        Opcode::Shr if ty.is_signed() => {
            lanewise(move |[a, b, ..]| (ty.extend(a) as i64 >> (b as u32).min(63)) as u64)
        }
        Opcode::Shr => lanewise(move |[a, b, ..]| (a & mask).checked_shr(b as u32).unwrap_or(0)),
        Opcode::Shf if form.has(Modifier::L) => {
            lanewise(move |[a, b, c, _]| (b << 32 | a & mask) << amount(c) >> 32)
        }
        Opcode::Shf => lanewise(move |[a, b, c, _]| (b << 32 | a & mask) >> amount(c)),
        Opcode::Popc => lanewise(move |[a, ..]| (a & mask).count_ones().into()),
        Opcode::Clz => lanewise(move |[a, ..]| u64::from((a & mask).leading_zeros()) - (64 - bits)),
        Opcode::Brev => lanewise(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        Opcode::Bfind => {
            let gives_shift = form.has(Modifier::Shiftamt);
            lanewise(move |[a, ..]| {
                let top =
                    (if number(ty, a) < 0 { !a } else { a } & mask).checked_ilog2().map(u64::from);
                top.map_or(u64::MAX, |top| if gives_shift { bits - 1 - top } else { top })
            })
        }
        Opcode::Bfe => lanewise(move |[a, b, c, _]| {
            let (start, length) = (b & 0xff, c & 0xff);
            let kept = ones(length.min(bits.saturating_sub(start)));
            let is_negative =
                ty.is_signed() && length > 0 && a >> (start + length - 1).min(bits - 1) & 1 != 0;
            (a.checked_shr(start as u32).unwrap_or(0) & kept) | if is_negative { !kept } else { 0 }
        }),
        Opcode::Bfi => lanewise(|[a, b, c, d]| {
            let shifted = |value: u64| value.checked_shl(c as u32 & 0xff).unwrap_or(0);
            let field = shifted(ones(d & 0xff));
            (b & !field) | (shifted(a) & field)
        }),
        Opcode::Bmsk => lanewise(move |[a, b, ..]| ones(amount(b)) << amount(a)),
        Opcode::Szext => lanewise(move |[a, b, ..]| {
            let kept = ones(amount(b));
            let is_negative = ty.is_signed() && a & (kept ^ kept >> 1) != 0;
            (a & kept) | if is_negative { !kept } else { 0 }
        }),
        Opcode::Fns => lanewise(|[set, base, offset, _]| {
            let (base, offset) = (base & 31, offset as i32);
            let is_set = |bit: &u64| set >> bit & 1 != 0;
            let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(skipped),
                _ => (0..=base).rev().filter(is_set).nth(skipped),
            };
            found.unwrap_or(u64::MAX)
        }),
        Opcode::Prmt => permute(form),
        _ => return None,
    })
}

fn permute<L: LaneLoop>(form: &Form) -> L {
    use Modifier::*;
    // A mode turns two bits into one of four ordinary selectors.
    let selectors: Option<[u64; 4]> =
        form.which(&[F4e, B4e, Rc8, Ecl, Ecr, Rc16]).map(|mode| match mode {
            F4e => [0x3210, 0x4321, 0x5432, 0x6543],
            B4e => [0x5670, 0x6701, 0x7012, 0x0123],
            Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
            Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
            Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
            _ => [0x1010, 0x3232, 0x1010, 0x3232],
        });
    lanewise(move |[a, b, c, _]| {
        let bytes = (b << 32 | a & 0xffff_ffff).to_le_bytes();
        let selector = selectors.map_or(c, |selectors| selectors[c as usize & 3]);
        let pick = |nibble: u64| match bytes[nibble as usize & 7] {
            byte if nibble & 8 != 0 => (byte as i8 >> 7) as u8,
            byte => byte,
        };
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selector >> shift))).into()
    })
}
