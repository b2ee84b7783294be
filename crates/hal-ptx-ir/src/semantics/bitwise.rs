//! Logic, shifts and bit fields.

use super::integer::to_i128;
use super::lanewise::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Opcode, Type};

/// An operation on the bits of values of the type `ty`.
pub(super) fn operation<L: LaneLoop>(form: &Form, ty: Type) -> Option<L> {
    let bits = u64::from(ty.bits());
    let mask = ty.mask();
    // With `.clamp` a count stops at 32, and with `.wrap` it is taken modulo 32.
    let clamps = form.has(Modifier::Clamp);
    let limited =
        move |count: u64| if clamps { u64::from(count as u32).min(32) } else { count & 31 };
    Some(match form.opcode {
        Opcode::And => lanewise(|[a, b, ..]| a & b),
        Opcode::Or => lanewise(|[a, b, ..]| a | b),
        Opcode::Xor => lanewise(|[a, b, ..]| a ^ b),
        Opcode::Not => lanewise(|[a, ..]| !a),
        Opcode::Cnot => lanewise(move |[a, ..]| (a & mask == 0).into()),
        // With `.and` or `.or` it has five sources, so the caller must split it.
        Opcode::Lop3 if form.which(&[Modifier::And, Modifier::Or]).is_none() => lanewise(lop3),

        Opcode::Shl => lanewise(|[a, b, ..]| a.checked_shl(b as u32).unwrap_or(0)),
        Opcode::Shr if ty.is_signed() => {
            lanewise(move |[a, b, ..]| (ty.extend(a) as i64 >> (b as u32).min(63)) as u64)
        }
        Opcode::Shr => lanewise(move |[a, b, ..]| (a & mask).checked_shr(b as u32).unwrap_or(0)),
        Opcode::Shf if form.has(Modifier::L) => {
            lanewise(move |[low, high, c, _]| (concatenate(high, low & mask) << limited(c)) >> 32)
        }
        Opcode::Shf => {
            lanewise(move |[low, high, c, _]| concatenate(high, low & mask) >> limited(c))
        }

        Opcode::Popc => lanewise(move |[a, ..]| (a & mask).count_ones().into()),
        Opcode::Clz => lanewise(move |[a, ..]| u64::from((a & mask).leading_zeros()) - (64 - bits)),
        Opcode::Brev => lanewise(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        Opcode::Bfind => {
            let gives_shift = form.has(Modifier::Shiftamt);
            lanewise(move |[a, ..]| {
                let without_sign = if to_i128(ty, a) < 0 { !a } else { a };
                match (without_sign & mask).checked_ilog2().map(u64::from) {
                    Some(position) if gives_shift => bits - 1 - position,
                    Some(position) => position,
                    None => u64::MAX,
                }
            })
        }
        Opcode::Fns => lanewise(find_nth_set_bit),

        Opcode::Bfe => lanewise(move |[a, b, c, _]| {
            let start = b & 0xff;
            let length = c & 0xff;
            let field = low_ones(length.min(bits.saturating_sub(start)));
            let is_negative =
                ty.is_signed() && length > 0 && (a >> (start + length - 1).min(bits - 1)) & 1 != 0;
            extend_field(a.checked_shr(start as u32).unwrap_or(0), field, is_negative)
        }),
        Opcode::Bfi => lanewise(|[inserted, base, start, length]| {
            let shifted = |value: u64| value.checked_shl(start as u32 & 0xff).unwrap_or(0);
            let field = shifted(low_ones(length & 0xff));
            (base & !field) | (shifted(inserted) & field)
        }),
        Opcode::Bmsk => {
            lanewise(move |[start, length, ..]| low_ones(limited(length)) << limited(start))
        }
        Opcode::Szext => lanewise(move |[a, length, ..]| {
            let field = low_ones(limited(length));
            let top_bit = field ^ (field >> 1);
            extend_field(a, field, ty.is_signed() && a & top_bit != 0)
        }),
        Opcode::Prmt => permute(form),
        _ => return None,
    })
}

/// A mask of the low `count` bits.
#[inline]
fn low_ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

/// Keeps the bits of `value` that are in the mask `field`, and fills the rest with the sign.
#[inline]
fn extend_field(value: u64, field: u64, is_negative: bool) -> u64 {
    if is_negative { value | !field } else { value & field }
}

/// Joins two words. `low` must have no bits above its 32.
#[inline]
fn concatenate(high: u64, low: u64) -> u64 {
    (high << 32) | low
}

/// Any function of three bits. Bit `4 * a + 2 * b + c` of the table is its result.
#[inline]
fn lop3([a, b, c, table]: [u64; 4]) -> u64 {
    let literal = |source: u64, is_true: bool| if is_true { source } else { !source };
    let minterm =
        |row: u64| literal(a, row & 4 != 0) & literal(b, row & 2 != 0) & literal(c, row & 1 != 0);
    (0..8).filter(|row| (table >> row) & 1 != 0).fold(0, |result, row| result | minterm(row))
}

/// `fns` counts set bits from `base`: upwards for a positive offset, and downwards for a negative one.
fn find_nth_set_bit([mask, base, offset, _]: [u64; 4]) -> u64 {
    let base = base & 31;
    let offset = offset as i32;
    let is_set = |bit: &u64| (mask >> bit) & 1 != 0;
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}

/// `prmt` picks four of eight bytes, each by one nibble of a selector.
fn permute<L: LaneLoop>(form: &Form) -> L {
    use Modifier::{B4e, Ecl, Ecr, F4e, Rc8, Rc16};

    // With a mode, the two low bits of the third source choose one of four fixed selectors.
    let mode_selectors: Option<[u64; 4]> =
        form.which(&[F4e, B4e, Rc8, Ecl, Ecr, Rc16]).map(|mode| match mode {
            F4e => [0x3210, 0x4321, 0x5432, 0x6543],
            B4e => [0x5670, 0x6701, 0x7012, 0x0123],
            Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
            Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
            Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
            _ => [0x1010, 0x3232, 0x1010, 0x3232],
        });
    lanewise(move |[a, b, c, _]| {
        let bytes = concatenate(b, a & 0xffff_ffff).to_le_bytes();
        let selector = mode_selectors.map_or(c, |selectors| selectors[c as usize & 3]);
        let pick = |nibble: u64| {
            let byte = bytes[nibble as usize & 7];
            let replicates_sign = nibble & 8 != 0;
            if replicates_sign { (byte as i8 >> 7) as u8 } else { byte }
        };
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selector >> shift))).into()
    })
}
