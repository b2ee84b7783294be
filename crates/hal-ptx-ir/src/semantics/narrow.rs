//! Conversions to and from the floats that only matrix instructions compute with.

use super::float::{Format, elements};
use super::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Type};

/// A float of at most eight bits. Its codes rise with its magnitude.
#[derive(Clone, Copy)]
struct Narrow {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The code of the greatest finite value.
    largest: u64,
    nan: u64,
    /// The bits that each of a pair takes.
    stride: u32,
}

impl Narrow {
    fn of(pair: Type) -> Option<Self> {
        let (exponent_bits, fraction_bits, largest, nan) = match pair {
            Type::E4m3x2 => (4, 3, 0x7e, 0x7f),
            Type::E5m2x2 => (5, 2, 0x7b, 0x7f),
            // These have no NaN, which becomes their greatest value.
            Type::E2m3x2 => (2, 3, 0x1f, 0x1f),
            Type::E3m2x2 => (3, 2, 0x1f, 0x1f),
            Type::E2m1x2 => (2, 1, 0x7, 0x7),
            _ => return None,
        };
        Some(Self { exponent_bits, fraction_bits, largest, nan, stride: pair.bits() / 2 })
    }

    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The exponent of the last place of a subnormal.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    fn decode(self, bits: u64) -> f64 {
        let code = bits & (self.sign() - 1);
        let doublings = (code >> self.fraction_bits).saturating_sub(1);
        let magnitude = match code.saturating_sub(self.largest) {
            0 => {
                let significand = (code - (doublings << self.fraction_bits)) as f64;
                significand * 2f64.powi(self.least_exponent() + doublings as i32)
            }
            1 if code != self.nan => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// To the nearest finite value, and the even one of two.
    fn encode(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.nan;
        }
        let units = value.abs().min(self.decode(self.largest)) / 2f64.powi(self.least_exponent());
        let doublings = (units as u64 >> self.fraction_bits).checked_ilog2().unwrap_or(0);
        let significand = (units / 2f64.powi(doublings as i32)).round_ties_even() as u64;
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        sign | (significand + (u64::from(doublings) << self.fraction_bits))
    }
}

pub(super) fn computation<L: LaneLoop>(form: &Form) -> Option<L> {
    let (to, from, rectifies) = (form.ty(), form.source_type(), form.has(Modifier::Relu));
    let finite = form.has(Modifier::Satfinite);
    let rectified = move |value: f64| if rectifies && value <= 0.0 { 0.0 } else { value };
    if to == Type::Tf32 {
        let rounding = form.which(&[Modifier::Rna, Modifier::Rz]);
        let widen = |bits: u64| Format::Single.widen(bits);
        return Some(lanewise(move |[a, ..]| tensor_float(rectified(widen(a)), rounding, finite)));
    }
    if let Some((format, count)) = elements(from) {
        let pair = move |a: u64, b: u64| match count {
            1 => [a, b].map(|bits| format.widen(bits)),
            _ => [a >> 16, a].map(|bits| format.widen(bits)),
        };
        if to == Type::Ue8m0x2 {
            let rounds_up = form.has(Modifier::Rp);
            return Some(lanewise(move |[a, b, ..]| {
                let [high, low] = pair(a, b).map(|value| power_of_two(value, rounds_up, finite));
                high << 8 | low
            }));
        }
        let narrow = Narrow::of(to)?;
        return Some(lanewise(move |[a, b, ..]| {
            let [high, low] = pair(a, b).map(|value| narrow.encode(rectified(value)));
            high << narrow.stride | low
        }));
    }
    let (format, _) = elements(to)?;
    let most = if finite { format.largest() } else { f64::INFINITY };
    let narrow = if from == Type::Ue8m0x2 { None } else { Some(Narrow::of(from)?) };
    let each = move |bits: u64| {
        let value = match (narrow, bits & 0xff) {
            (Some(narrow), _) => narrow.decode(bits),
            (None, 0xff) => f64::NAN,
            (None, code) => 2f64.powi(code as i32 - 127),
        };
        format.narrow(rectified(value).clamp(-most, most))
    };
    Some(lanewise(move |[a, ..]| each(a >> (from.bits() / 2)) << 16 | each(a)))
}

/// An `f32` with the last thirteen bits rounded away.
fn tensor_float(value: f64, rounding: Option<Modifier>, is_finite: bool) -> u64 {
    const DROPPED: u64 = 0x1fff;

    let bits = Format::Single.narrow(value);
    let nudge = match rounding {
        _ if value.is_nan() => return bits & !DROPPED,
        Some(Modifier::Rz) => 0,
        Some(_) => DROPPED / 2 + 1,
        None => DROPPED / 2 + (bits >> 13 & 1),
    };
    let rounded = (bits + nudge) & !DROPPED;
    let is_infinite = Format::Single.widen(rounded).is_infinite();
    if is_finite && is_infinite { rounded - (DROPPED + 1) } else { rounded }
}

/// The biased exponent of a magnitude, as `.ue8m0` holds it.
fn power_of_two(value: f64, rounds_up: bool, is_finite: bool) -> u64 {
    if value.is_nan() {
        return 0xff;
    }
    let bits = value.abs().to_bits();
    let exponent = (bits >> 52) + u64::from(rounds_up && bits << 12 != 0);
    exponent.saturating_sub(1023 - 127).min(if is_finite { 0xfe } else { 0xff })
}
