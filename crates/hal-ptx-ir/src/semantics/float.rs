//! Floating-point instructions, in every rounding mode.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Opcode, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Half,
    Brain,
    Single,
    Double,
}

/// Evaluates `$body` with `$F` as the soft float of a format.
macro_rules! in_format {
    ($format:expr, $F:ident => $body:expr) => {
        match $format {
            Format::Half => {
                type $F = Half;
                $body
            }
            Format::Brain => {
                type $F = BFloat;
                $body
            }
            Format::Single => {
                type $F = Single;
                $body
            }
            Format::Double => {
                type $F = Double;
                $body
            }
        }
    };
}

/// The format of a type's elements, and how many it has.
pub(super) fn elements(ty: Type) -> Option<(Format, u32)> {
    Some(match ty {
        Type::F16 => (Format::Half, 1),
        Type::F16x2 => (Format::Half, 2),
        Type::Bf16 => (Format::Brain, 1),
        Type::Bf16x2 => (Format::Brain, 2),
        Type::F32 => (Format::Single, 1),
        Type::F32x2 => (Format::Single, 2),
        Type::F64 => (Format::Double, 1),
        _ => return None,
    })
}

pub(super) fn rounding(form: &Form) -> Round {
    use Modifier::*;
    match form.which(&[Rz, Rzi, Rm, Rmi, Rp, Rpi]) {
        Some(Rz | Rzi) => Round::TowardZero,
        Some(Rm | Rmi) => Round::TowardNegative,
        Some(_) => Round::TowardPositive,
        None => Round::NearestTiesToEven,
    }
}

impl Format {
    pub(super) fn bits(self) -> u32 {
        in_format!(self, F => F::BITS as u32)
    }

    fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(super) fn mask(self) -> u64 {
        self.sign() | (self.sign() - 1)
    }

    /// The bits of infinity, which are those of the exponent.
    fn exponent(self) -> u64 {
        in_format!(self, F => self.sign() - (1 << (F::PRECISION - 1)))
    }

    /// The NaN that the hardware makes.
    pub(super) fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub(super) fn largest(self) -> f64 {
        self.widen(self.exponent() - 1)
    }

    /// With a subnormal turned into zero, if `flushes`.
    #[inline]
    pub(super) fn flushed(self, bits: u64, flushes: bool) -> u64 {
        if flushes && bits & self.exponent() == 0 { bits & self.sign() } else { bits }
    }

    #[inline]
    pub(super) fn widen(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let wide: Double =
                    Half::from_bits(u128::from(bits as u16)).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
        }
    }

    pub(super) fn narrow(self, value: f64) -> u64 {
        self.round(value, Round::NearestTiesToEven)
    }

    pub(super) fn round(self, value: f64, round: Round) -> u64 {
        match self {
            Self::Double => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            Self::Single if round == Round::NearestTiesToEven => (value as f32).to_bits().into(),
            _ => in_format!(self, F => {
                let narrow: F = Double::from_bits(value.to_bits().into()).convert_r(round, &mut false).value;
                narrow.to_bits() as u64
            }),
        }
    }

    pub(super) fn round_integer(self, value: i128, round: Round) -> u64 {
        match (self, i32::try_from(value)) {
            (_, Ok(exact)) => self.round(exact.into(), round),
            _ => in_format!(self, F => F::from_i128_r(value, round).value.to_bits() as u64),
        }
    }

    /// One correctly rounded operation.
    fn exactly(self, opcode: Opcode, sources: [u64; 3], round: Round) -> u64 {
        in_format!(self, F => {
            let [a, b, c] = sources.map(|source| F::from_bits((source & self.mask()).into()));
            let result = match opcode {
                Opcode::Add => a.add_r(b, round),
                Opcode::Sub => a.sub_r(b, round),
                Opcode::Mul => a.mul_r(b, round),
                Opcode::Div => a.div_r(b, round),
                _ => a.mul_add_r(b, c, round),
            };
            if result.value.is_nan() { self.nan() } else { result.value.to_bits() as u64 }
        })
    }

    fn square_root(self, a: u64, round: Round) -> u64 {
        let value = self.widen(a);
        let nearest = self.narrow(value.sqrt());
        // Scaling keeps the residual from underflowing.
        let scale = if value < 1e-200 { 2f64.powi(300) } else { 1.0 };
        let root = self.widen(nearest) * scale;
        let excess = root.mul_add(root, -value * scale * scale);
        match round {
            Round::TowardZero | Round::TowardNegative if excess > 0.0 => nearest - 1,
            Round::TowardPositive if excess < 0.0 => nearest + 1,
            _ => nearest,
        }
    }
}

/// What `.ftz`, `.sat` and `.relu` do to a result.
pub(super) fn finish(form: &Form, format: Format) -> impl Fn(u64) -> u64 + Copy + use<> {
    let (flushes, saturates, rectifies) =
        (form.has(Modifier::Ftz), form.has(Modifier::Sat), form.has(Modifier::Relu));
    move |bits| {
        let bits = format.flushed(bits, flushes);
        if !saturates && !rectifies {
            return bits;
        }
        match format.widen(bits) {
            value if value.is_nan() => {
                if saturates {
                    0
                } else {
                    format.nan()
                }
            }
            value if value.is_sign_negative() => 0,
            value if saturates && value > 1.0 => format.narrow(1.0),
            _ => bits,
        }
    }
}

/// The host's own arithmetic, where it is the same but for the bits of a NaN.
fn native<L: LaneLoop>(form: &Form) -> Option<L> {
    macro_rules! with {
        ($float:ty, $nan:expr) => {{
            let of = |bits: u64| <$float>::from_bits(bits as _);
            let bits =
                |value: $float| if value.is_nan() { $nan } else { u64::from(value.to_bits()) };
            match form.opcode {
                Opcode::Add => lanewise(move |[a, b, ..]| bits(of(a) + of(b))),
                Opcode::Sub => lanewise(move |[a, b, ..]| bits(of(a) - of(b))),
                Opcode::Mul => lanewise(move |[a, b, ..]| bits(of(a) * of(b))),
                Opcode::Div => lanewise(move |[a, b, ..]| bits(of(a) / of(b))),
                Opcode::Fma | Opcode::Mad => {
                    lanewise(move |[a, b, c, _]| bits(of(a).mul_add(of(b), of(c))))
                }
                _ => return None,
            }
        }};
    }
    match form.types[..] {
        _ if rounding(form) != Round::NearestTiesToEven
            || form.which(&[Modifier::Ftz, Modifier::Sat]).is_some() =>
        {
            None
        }
        [Type::F32] => Some(with!(f32, 0x7fff_ffff)),
        [Type::F64] => Some(with!(f64, u64::MAX >> 1)),
        _ => None,
    }
}

pub(super) fn computation<L: LaneLoop>(form: &Form) -> Option<L> {
    if let Some(native) = native(form) {
        return Some(native);
    }
    if let [Type::F32, narrow] = form.types[..] {
        return mixed(form, elements(narrow).filter(|&(_, count)| count == 1)?.0);
    }
    let (format, count) = elements(form.ty()).filter(|_| form.types.len() == 1)?;
    if form.opcode == Opcode::Testp {
        return classify(form, format);
    }
    let (operation, finish, flushes) =
        (element(form, format)?, finish(form, format), form.has(Modifier::Ftz));
    Some(lanewise(move |[a, b, c, _]| {
        (0..count).map(|index| index * format.bits()).fold(0, |all, shift| {
            let sources =
                [a, b, c].map(|source| format.flushed(source >> shift & format.mask(), flushes));
            all | finish(operation(sources)) << shift
        })
    }))
}

/// An `.f32` instruction whose sources, but for the last, are narrower.
fn mixed<L: LaneLoop>(form: &Form, narrow: Format) -> Option<L> {
    let (operation, finish) = (element(form, Format::Single)?, finish(form, Format::Single));
    let widen = move |bits: u64| Format::Single.narrow(narrow.widen(bits));
    let is_product = form.opcode == Opcode::Fma;
    Some(lanewise(move |[a, b, c, _]| {
        finish(operation([widen(a), if is_product { widen(b) } else { b }, c]))
    }))
}

type Element = Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>;

fn element(form: &Form, format: Format) -> Option<Element> {
    let (opcode, round, sign) = (form.opcode, rounding(form), format.sign());
    let approximate = |function: fn(f64) -> f64| -> Element {
        Box::new(move |[a, ..]| format.narrow(function(format.widen(a))))
    };
    let in_turns = form.has(Modifier::TwoPi);
    Some(match opcode {
        // A product or sum of two narrower floats rounds alike whether or not by way of a double.
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Div
            if format != Format::Double && round == Round::NearestTiesToEven =>
        {
            Box::new(move |sources| {
                let [a, b, _] = sources.map(|source| format.widen(source));
                format.narrow(match opcode {
                    Opcode::Add => a + b,
                    Opcode::Sub => a - b,
                    Opcode::Mul => a * b,
                    _ => a / b,
                })
            })
        }
        Opcode::Fma | Opcode::Mad
            if format == Format::Single && round == Round::NearestTiesToEven =>
        {
            Box::new(move |sources| {
                let [a, b, c] = sources.map(|source| f32::from_bits(source as u32));
                format.narrow(a.mul_add(b, c).into())
            })
        }
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Div | Opcode::Fma | Opcode::Mad => {
            Box::new(move |sources| format.exactly(opcode, sources, round))
        }
        Opcode::Rcp if round == Round::NearestTiesToEven => approximate(f64::recip),
        Opcode::Rcp => {
            Box::new(move |[a, ..]| format.exactly(Opcode::Div, [format.narrow(1.0), a, 0], round))
        }
        Opcode::Sqrt => Box::new(move |[a, ..]| format.square_root(a, round)),
        Opcode::Rsqrt => approximate(|a| a.sqrt().recip()),
        Opcode::Sin if in_turns => approximate(|a| (a * std::f64::consts::TAU).sin()),
        Opcode::Cos if in_turns => approximate(|a| (a * std::f64::consts::TAU).cos()),
        Opcode::Sin => approximate(f64::sin),
        Opcode::Cos => approximate(f64::cos),
        Opcode::Lg2 => approximate(f64::log2),
        Opcode::Ex2 => approximate(f64::exp2),
        Opcode::Tanh => approximate(f64::tanh),
        Opcode::Abs => Box::new(move |[a, ..]| a & !sign),
        Opcode::Neg => Box::new(move |[a, ..]| a ^ sign),
        Opcode::Copysign => Box::new(move |[a, b, _]| (a & sign) | (b & !sign)),
        Opcode::Min | Opcode::Max => extremum(form, format),
        _ => return None,
    })
}

fn extremum(form: &Form, format: Format) -> Element {
    let (is_max, keeps_nan, xors_sign) =
        (form.opcode == Opcode::Max, form.has(Modifier::PropagateNan), form.has(Modifier::Xorsign));
    let kept = if form.has(Modifier::Abs) { !format.sign() } else { u64::MAX };
    let pick = move |a: u64, b: u64| match (format.widen(a), format.widen(b)) {
        (x, y) if (x.is_nan() && y.is_nan()) || (keeps_nan && (x.is_nan() || y.is_nan())) => {
            format.nan()
        }
        (x, y) if x.is_nan() || (!y.is_nan() && x.total_cmp(&y).is_lt() == is_max) => b,
        _ => a,
    };
    Box::new(move |[a, b, c]| match pick(pick(a & kept, b & kept), c & kept) {
        result if xors_sign && result != format.nan() => result | (a ^ b) & format.sign(),
        result => result,
    })
}

fn classify<L: LaneLoop>(form: &Form, format: Format) -> Option<L> {
    use Modifier::*;
    let test = form.which(&[Finite, Infinite, Number, NotANumber, Normal, Subnormal])?;
    Some(lanewise(move |[a, ..]| {
        let value = format.widen(a);
        let is_subnormal = a & format.exponent() == 0 && value != 0.0;
        u64::from(match test {
            Finite => value.is_finite(),
            Infinite => value.is_infinite(),
            Number => !value.is_nan(),
            NotANumber => value.is_nan(),
            // Zero counts as normal.
            Normal => value.is_finite() && !is_subnormal,
            _ => is_subnormal,
        })
    }))
}
