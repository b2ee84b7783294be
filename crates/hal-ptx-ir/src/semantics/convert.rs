//! `cvt`. Its integer results are extended, as their register may be wider than their type.

use rustc_apfloat::Round;

use super::float::{Format, elements, finish, rounding};
use super::integer::{extension, number, saturate};
use super::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Opcode, Type};

fn to_integral(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}

pub(super) fn computation<L: LaneLoop>(form: &Form) -> Option<L> {
    if form.opcode == Opcode::CvtPack {
        return Some(pack(form.ty()));
    }
    let (to, from, round) = (form.ty(), form.source_type(), rounding(form));
    let flushes = form.has(Modifier::Ftz) && from == Type::F32;
    Some(match (elements(to), elements(from)) {
        _ if to.is_integer() && from.is_integer() && form.has(Modifier::Sat) => {
            lanewise(move |[a, ..]| saturate(to, number(from, a)))
        }
        _ if to.is_integer() && from.is_integer() => {
            let (narrow, widen) = (extension(to), extension(from));
            lanewise(move |[a, ..]| narrow(widen(a)))
        }
        (Some((format, 1)), _) if from.is_integer() => {
            let finish = finish(form, format);
            lanewise(move |[a, ..]| finish(format.round_integer(number(from, a), round)))
        }
        (_, Some((format, 1))) if to.is_integer() => {
            lanewise(move |[a, ..]| match format.widen(format.flushed(a, flushes)) {
                value if value.is_nan() && (from == Type::F64 || to.bits() == 64) => {
                    to.extend(1 << (to.bits() - 1))
                }
                value => saturate(to, to_integral(value, round) as i128),
            })
        }
        (Some((format, count)), Some((source, 1))) => {
            let each = between_floats(form, format, source);
            lanewise(
                move |[a, b, ..]| {
                    if count == 1 { each(a) } else { each(a) << format.bits() | each(b) }
                },
            )
        }
        _ => return None,
    })
}

fn between_floats(form: &Form, to: Format, from: Format) -> impl Fn(u64) -> u64 + use<> {
    use Modifier::*;
    let (round, finish) = (rounding(form), finish(form, to));
    let is_integral = form.which(&[Rni, Rzi, Rmi, Rpi]).is_some();
    let most = if form.has(Satfinite) { to.largest() } else { f64::INFINITY };
    let flushes = form.has(Ftz) && from == Format::Single;
    // `.ftz` is about `.f32` alone.
    let keeps_subnormals = form.has(Ftz) && to != Format::Single && !form.has(Sat);
    move |a| {
        let value = from.widen(from.flushed(a, flushes));
        let value = if is_integral { to_integral(value, round) } else { value };
        let bits = to.round(value.clamp(-most, most), round);
        if keeps_subnormals { bits } else { finish(bits) }
    }
}

/// Two saturated values side by side, below what fits of the third operand.
fn pack<L: LaneLoop>(ty: Type) -> L {
    let (bits, is_signed) = (ty.bits(), ty.word().starts_with('s'));
    let (least, most) =
        if is_signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
    let field = move |value: u64| (value as i32).clamp(least, most) as u64 & ty.mask();
    lanewise(move |[a, b, c, _]| (c << bits | field(a)) << bits | field(b))
}
