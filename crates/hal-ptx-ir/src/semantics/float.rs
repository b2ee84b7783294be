//! Floating-point arithmetic.

use std::f64::consts::TAU;

use rustc_apfloat::Round;

use super::format::{Format, elements, output_modifiers, rounding};
use super::lanewise::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Opcode, Type};

/// An operation on one element of each of three sources.
type ElementOperation = Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>;

pub(super) fn operation<L: LaneLoop>(form: &Form) -> Option<L> {
    if let Some(native) = native_operation(form) {
        return Some(native);
    }
    let (format, count) = match form.types[..] {
        [Type::F32, source] => return mixed_precision(form, source),
        [ty] => elements(ty)?,
        _ => return None,
    };
    if form.opcode == Opcode::Testp {
        return testp(form, format);
    }
    let operation = element_operation(form, format)?;
    let finish = output_modifiers(form, format);
    let flushes = form.has(Modifier::Ftz);
    Some(lanewise(move |[a, b, c, _]| {
        let mut packed = 0;
        for shift in (0..count).map(|index| index * format.bits()) {
            let element = |source: u64| format.flushed((source >> shift) & format.mask(), flushes);
            packed |= finish(operation([a, b, c].map(element))) << shift;
        }
        packed
    }))
}

/// The host's own arithmetic, where that differs from a GPU's only in the bits of a NaN.
fn native_operation<L: LaneLoop>(form: &Form) -> Option<L> {
    macro_rules! with_host_float {
        ($float:ty, $format:expr) => {{
            let float = |bits: u64| <$float>::from_bits(bits as _);
            let bits = |value: $float| {
                if value.is_nan() { $format.nan() } else { u64::from(value.to_bits()) }
            };
            Some(match form.opcode {
                Opcode::Add => lanewise(move |[a, b, ..]| bits(float(a) + float(b))),
                Opcode::Sub => lanewise(move |[a, b, ..]| bits(float(a) - float(b))),
                Opcode::Mul => lanewise(move |[a, b, ..]| bits(float(a) * float(b))),
                Opcode::Div => lanewise(move |[a, b, ..]| bits(float(a) / float(b))),
                Opcode::Fma | Opcode::Mad => {
                    lanewise(move |[a, b, c, _]| bits(float(a).mul_add(float(b), float(c))))
                }
                _ => return None,
            })
        }};
    }
    if rounding(form) != Round::NearestTiesToEven
        || form.has(Modifier::Ftz)
        || form.has(Modifier::Sat)
    {
        return None;
    }
    match form.types[..] {
        [Type::F32] => with_host_float!(f32, Format::F32),
        [Type::F64] => with_host_float!(f64, Format::F64),
        _ => None,
    }
}

/// An instruction such as `fma.f32.f16`, in which all sources but the last have the type `source`.
fn mixed_precision<L: LaneLoop>(form: &Form, source: Type) -> Option<L> {
    let (source, 1) = elements(source)? else { return None };
    let operation = element_operation(form, Format::F32)?;
    let finish = output_modifiers(form, Format::F32);
    let to_f32 = move |bits: u64| Format::F32.nearest(source.to_f64(bits));
    let is_fma = form.opcode == Opcode::Fma;
    Some(lanewise(move |[a, b, c, _]| {
        let b = if is_fma { to_f32(b) } else { b };
        finish(operation([to_f32(a), b, c]))
    }))
}

fn element_operation(form: &Form, format: Format) -> Option<ElementOperation> {
    let opcode = form.opcode;
    let round = rounding(form);
    let is_nearest = round == Round::NearestTiesToEven;
    let sign = format.sign_mask();
    let through_f64 = |function: fn(f64) -> f64| -> ElementOperation {
        Box::new(move |[a, ..]| format.nearest(function(format.to_f64(a))))
    };
    Some(match opcode {
        // An `f64` has over twice the precision of these formats, so rounding twice does no harm.
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Div
            if format != Format::F64 && is_nearest =>
        {
            Box::new(move |[a, b, _]| {
                let a = format.to_f64(a);
                let b = format.to_f64(b);
                format.nearest(match opcode {
                    Opcode::Add => a + b,
                    Opcode::Sub => a - b,
                    Opcode::Mul => a * b,
                    _ => a / b,
                })
            })
        }
        Opcode::Fma | Opcode::Mad if format == Format::F32 && is_nearest => {
            Box::new(move |sources| {
                let [a, b, c] = sources.map(|source| f32::from_bits(source as u32));
                format.nearest(a.mul_add(b, c).into())
            })
        }
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Div | Opcode::Fma | Opcode::Mad => {
            Box::new(move |sources| format.arithmetic(opcode, sources, round))
        }
        Opcode::Rcp if is_nearest => through_f64(f64::recip),
        Opcode::Rcp => {
            let one = format.nearest(1.0);
            Box::new(move |[a, ..]| format.arithmetic(Opcode::Div, [one, a, 0], round))
        }
        Opcode::Sqrt => Box::new(move |[a, ..]| format.square_root(a, round)),
        // A GPU only approximates these, so any result within its error is right.
        Opcode::Rsqrt => through_f64(|a| a.sqrt().recip()),
        Opcode::Sin if form.has(Modifier::TwoPi) => through_f64(|turns| (turns * TAU).sin()),
        Opcode::Cos if form.has(Modifier::TwoPi) => through_f64(|turns| (turns * TAU).cos()),
        Opcode::Sin => through_f64(f64::sin),
        Opcode::Cos => through_f64(f64::cos),
        Opcode::Lg2 => through_f64(f64::log2),
        Opcode::Ex2 => through_f64(f64::exp2),
        Opcode::Tanh => through_f64(f64::tanh),
        Opcode::Abs => Box::new(move |[a, ..]| a & !sign),
        Opcode::Neg => Box::new(move |[a, ..]| a ^ sign),
        Opcode::Copysign => Box::new(move |[a, b, _]| (a & sign) | (b & !sign)),
        Opcode::Min | Opcode::Max => min_or_max(form, format),
        _ => return None,
    })
}

/// This is for two sources or three. With two, the third repeats the first and changes nothing.
fn min_or_max(form: &Form, format: Format) -> ElementOperation {
    let is_max = form.opcode == Opcode::Max;
    let propagates_nan = form.has(Modifier::PropagateNan);
    let xors_signs = form.has(Modifier::Xorsign);
    let mask = if form.has(Modifier::Abs) { !format.sign_mask() } else { u64::MAX };
    let pick = move |a: u64, b: u64| {
        let x = format.to_f64(a);
        let y = format.to_f64(b);
        match (x.is_nan(), y.is_nan()) {
            (true, true) => format.nan(),
            (true, _) | (_, true) if propagates_nan => format.nan(),
            (true, _) => b,
            (_, true) => a,
            // The total order puts -0.0 below +0.0, as PTX does.
            _ if x.total_cmp(&y).is_lt() == is_max => b,
            _ => a,
        }
    };
    Box::new(move |[a, b, c]| {
        let result = pick(pick(a & mask, b & mask), c & mask);
        if xors_signs && result != format.nan() {
            result | ((a ^ b) & format.sign_mask())
        } else {
            result
        }
    })
}

fn testp<L: LaneLoop>(form: &Form, format: Format) -> Option<L> {
    use Modifier::{Finite, Infinite, Normal, NotANumber, Number, Subnormal};

    let property = form.which(&[Finite, Infinite, Number, NotANumber, Normal, Subnormal])?;
    Some(lanewise(move |[a, ..]| {
        let value = format.to_f64(a);
        let is_subnormal = a & format.exponent_mask() == 0 && value != 0.0;
        u64::from(match property {
            Finite => value.is_finite(),
            Infinite => value.is_infinite(),
            Number => !value.is_nan(),
            NotANumber => value.is_nan(),
            // In PTX, zero counts as normal.
            Normal => value.is_finite() && !is_subnormal,
            _ => is_subnormal,
        })
    }))
}
