//! `cvt` among integers and IEEE floats.
//!
//! An integer result is extended to 64 bits, since its register may be wider than its type.

use rustc_apfloat::Round;

use super::format::{Format, elements, output_modifiers, rounding};
use super::integer::{extender, saturate, to_i128};
use super::lanewise::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Type};

pub(super) fn operation<L: LaneLoop>(form: &Form) -> Option<L> {
    let to = form.ty();
    let from = form.source_type();
    match (elements(to), elements(from)) {
        _ if to.is_integer() && from.is_integer() => Some(integer_to_integer(form)),
        (Some((to, 1)), _) if from.is_integer() => Some(integer_to_float(form, to)),
        (_, Some((from, 1))) if to.is_integer() => Some(float_to_integer(form, from)),
        (Some((to, count)), Some((from, 1))) => {
            let convert = float_to_float(form, to, from);
            Some(lanewise(move |[a, b, ..]| {
                if count == 1 { convert(a) } else { (convert(a) << to.bits()) | convert(b) }
            }))
        }
        _ => None,
    }
}

fn integer_to_integer<L: LaneLoop>(form: &Form) -> L {
    let to = form.ty();
    let from = form.source_type();
    if form.has(Modifier::Sat) {
        return lanewise(move |[a, ..]| saturate(to, to_i128(from, a)));
    }
    let extend_source = extender(from);
    let extend_result = extender(to);
    lanewise(move |[a, ..]| extend_result(extend_source(a)))
}

fn integer_to_float<L: LaneLoop>(form: &Form, to: Format) -> L {
    let from = form.source_type();
    let round = rounding(form);
    let finish = output_modifiers(form, to);
    lanewise(move |[a, ..]| finish(to.round_integer(to_i128(from, a), round)))
}

fn float_to_integer<L: LaneLoop>(form: &Form, from: Format) -> L {
    let to = form.ty();
    let round = rounding(form);
    let flushes = form.has(Modifier::Ftz) && from == Format::F32;
    // A NaN becomes the sign bit alone if either type has 64 bits, and otherwise 0.
    let has_64_bits = from == Format::F64 || to.bits() == 64;
    let from_nan = if has_64_bits { to.extend(1 << (to.bits() - 1)) } else { 0 };
    lanewise(move |[a, ..]| {
        let value = from.to_f64(from.flushed(a, flushes));
        if value.is_nan() {
            from_nan
        } else {
            saturate(to, round_to_integral(value, round) as i128)
        }
    })
}

fn float_to_float(form: &Form, to: Format, from: Format) -> impl Fn(u64) -> u64 + use<> {
    use Modifier::{Ftz, Rmi, Rni, Rpi, Rzi, Sat, Satfinite};

    let round = rounding(form);
    let finish = output_modifiers(form, to);
    let is_integral = form.which(&[Rni, Rzi, Rmi, Rpi]).is_some();
    let max = if form.has(Satfinite) { to.max_finite() } else { f64::INFINITY };
    // Here `.ftz` applies only to the side that is an `.f32`.
    let flushes_source = form.has(Ftz) && from == Format::F32;
    let keeps_subnormal_result = form.has(Ftz) && to != Format::F32 && !form.has(Sat);
    move |a| {
        let value = from.to_f64(from.flushed(a, flushes_source));
        let value = if is_integral { round_to_integral(value, round) } else { value };
        let bits = to.round(value.clamp(-max, max), round);
        if keeps_subnormal_result { bits } else { finish(bits) }
    }
}

fn round_to_integral(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}

/// `cvt.pack` saturates two values to `ty`, and shifts them into the low end of its third source.
pub(super) fn pack<L: LaneLoop>(ty: Type) -> Option<L> {
    let bits = ty.bits();
    if bits > 16 {
        return None;
    }
    // `.s4` and `.s2` are encoded types, so `Type::is_signed` does not know them.
    let is_signed = ty.keyword().starts_with('s');
    let min = if is_signed { -1 << (bits - 1) } else { 0 };
    let max = min + (1 << bits) - 1;
    let field = move |value: u64| (value as i32).clamp(min, max) as u64 & ty.mask();
    Some(lanewise(move |[a, b, c, _]| (((c << bits) | field(a)) << bits) | field(b)))
}
