//! `cvt` to and from the floats that only matrix instructions compute with: `.tf32`, the floats of
//! eight bits or fewer, and the scale factor `.ue8m0`.

use super::format::{Format, elements};
use super::lanewise::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Type};

/// The code of a NaN in `.ue8m0`. Any other code is a biased exponent, as in an `f32`.
const UE8M0_NAN: u64 = 0xff;
const UE8M0_BIAS: i32 = 127;

pub(super) fn operation<L: LaneLoop>(form: &Form) -> Option<L> {
    if form.ty() == Type::Tf32 {
        Some(to_tf32(form))
    } else if elements(form.source_type()).is_some() {
        to_narrow_pair(form)
    } else {
        from_narrow_pair(form)
    }
}

/// What `.relu` does to a source. A NaN stays one.
fn relu(form: &Form) -> impl Fn(f64) -> f64 + Copy + use<> {
    let has_relu = form.has(Modifier::Relu);
    move |value| if has_relu && value <= 0.0 { 0.0 } else { value }
}

/// A `.tf32` is an `f32` whose last thirteen bits are rounded away.
fn to_tf32<L: LaneLoop>(form: &Form) -> L {
    const ULP: u64 = 1 << 13;

    let rounding = form.which(&[Modifier::Rna, Modifier::Rz]);
    let saturates = form.has(Modifier::Satfinite);
    let relu = relu(form);
    lanewise(move |[a, ..]| {
        let value = relu(Format::F32.to_f64(a));
        let bits = Format::F32.nearest(value);
        let increment = match rounding {
            _ if value.is_nan() => 0,
            Some(Modifier::Rz) => 0,
            // Ties go away from zero with `.rna`, and otherwise to even.
            Some(_) => ULP / 2,
            None => ULP / 2 - 1 + u64::from(bits & ULP != 0),
        };
        let rounded = (bits + increment) & !(ULP - 1);
        if saturates && Format::F32.to_f64(rounded).is_infinite() { rounded - ULP } else { rounded }
    })
}

/// Converts two scalar sources, or the halves of one packed source.
fn to_narrow_pair<L: LaneLoop>(form: &Form) -> Option<L> {
    let (from, count) = elements(form.source_type())?;
    let read_pair = move |a: u64, b: u64| {
        let high_and_low = if count == 1 { [a, b] } else { [a >> 16, a] };
        high_and_low.map(|bits| from.to_f64(bits))
    };
    if form.ty() == Type::Ue8m0x2 {
        let rounds_up = form.has(Modifier::Rp);
        let saturates = form.has(Modifier::Satfinite);
        return Some(lanewise(move |[a, b, ..]| {
            let [high, low] = read_pair(a, b).map(|value| to_ue8m0(value, rounds_up, saturates));
            (high << 8) | low
        }));
    }
    let to = Minifloat::element_of(form.ty())?;
    let stride = form.ty().bits() / 2;
    let relu = relu(form);
    Some(lanewise(move |[a, b, ..]| {
        let [high, low] = read_pair(a, b).map(|value| to.encode(relu(value)));
        (high << stride) | low
    }))
}

/// Converts a packed pair to `.f16x2` or `.bf16x2`.
fn from_narrow_pair<L: LaneLoop>(form: &Form) -> Option<L> {
    let (to, _) = elements(form.ty())?;
    let from = form.source_type();
    let minifloat = if from == Type::Ue8m0x2 { None } else { Some(Minifloat::element_of(from)?) };
    let max = if form.has(Modifier::Satfinite) { to.max_finite() } else { f64::INFINITY };
    let relu = relu(form);
    let convert = move |bits: u64| {
        let value = match minifloat {
            Some(minifloat) => minifloat.decode(bits),
            None => from_ue8m0(bits & 0xff),
        };
        to.nearest(relu(value).clamp(-max, max))
    };
    let stride = from.bits() / 2;
    Some(lanewise(move |[a, ..]| (convert(a >> stride) << 16) | convert(a)))
}

/// Rounds a magnitude to a power of two, either up or towards zero.
fn to_ue8m0(value: f64, rounds_up: bool, saturates: bool) -> u64 {
    const F64_BIAS: u64 = 1023;

    if value.is_nan() {
        return UE8M0_NAN;
    }
    let bits = value.abs().to_bits();
    let has_fraction = bits << 12 != 0;
    let exponent = (bits >> 52) + u64::from(rounds_up && has_fraction);
    let code = exponent.saturating_sub(F64_BIAS - UE8M0_BIAS as u64);
    code.min(if saturates { UE8M0_NAN - 1 } else { UE8M0_NAN })
}

fn from_ue8m0(code: u64) -> f64 {
    if code == UE8M0_NAN { f64::NAN } else { 2f64.powi(code as i32 - UE8M0_BIAS) }
}

/// A float of at most eight bits. A code is its bits without the sign, and rises with its magnitude.
#[derive(Clone, Copy)]
pub(super) struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The code of the greatest finite value.
    max_finite: u64,
    /// The code that a NaN becomes. In a format that has none, this is `max_finite`.
    nan: u64,
}

impl Minifloat {
    /// The format of a type, or of each half of a pair.
    pub(super) fn element_of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::E4m3 | Type::E4m3x2 => {
                Self { exponent_bits: 4, fraction_bits: 3, max_finite: 0x7e, nan: 0x7f }
            }
            Type::E5m2 | Type::E5m2x2 => {
                Self { exponent_bits: 5, fraction_bits: 2, max_finite: 0x7b, nan: 0x7f }
            }
            Type::E2m3 | Type::E2m3x2 => {
                Self { exponent_bits: 2, fraction_bits: 3, max_finite: 0x1f, nan: 0x1f }
            }
            Type::E3m2 | Type::E3m2x2 => {
                Self { exponent_bits: 3, fraction_bits: 2, max_finite: 0x1f, nan: 0x1f }
            }
            Type::E2m1 | Type::E2m1x2 => {
                Self { exponent_bits: 2, fraction_bits: 1, max_finite: 0x7, nan: 0x7 }
            }
            _ => return None,
        })
    }

    fn sign_mask(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The exponent of the smallest subnormal. Every value is `significand << scale` of those.
    fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    pub(super) fn decode(self, bits: u64) -> f64 {
        let code = bits & (self.sign_mask() - 1);
        let magnitude = if code <= self.max_finite {
            let scale = (code >> self.fraction_bits).saturating_sub(1);
            let significand = code - (scale << self.fraction_bits);
            significand as f64 * 2f64.powi(self.min_exponent() + scale as i32)
        } else if code == self.max_finite + 1 && code != self.nan {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign_mask() == 0 { magnitude } else { -magnitude }
    }

    /// The bits of the nearest finite value, with ties going to the even one.
    fn encode(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.nan;
        }
        let magnitude = value.abs().min(self.decode(self.max_finite));
        let units = magnitude / 2f64.powi(self.min_exponent());
        let scale = (units as u64 >> self.fraction_bits).checked_ilog2().unwrap_or(0);
        let significand = (units / 2f64.powi(scale as i32)).round_ties_even() as u64;
        let sign = if value.is_sign_negative() { self.sign_mask() } else { 0 };
        // A significand that was rounded up to the next power of two carries into the exponent.
        sign | (significand + (u64::from(scale) << self.fraction_bits))
    }
}
