//! The IEEE 754 formats, and rounding to them in every mode.
//!
//! The host's floats serve where they round to nearest. The other modes use software floats.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::ir::{Form, Modifier, Opcode, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

/// Evaluates `$body` with the type `$F` standing for the software float of a format.
macro_rules! with_soft_float {
    ($format:expr, $F:ident => $body:expr) => {
        match $format {
            Format::F16 => {
                type $F = Half;
                $body
            }
            Format::Bf16 => {
                type $F = BFloat;
                $body
            }
            Format::F32 => {
                type $F = Single;
                $body
            }
            Format::F64 => {
                type $F = Double;
                $body
            }
        }
    };
}

/// The format of a floating-point type's elements, and how many it packs.
pub(super) fn elements(ty: Type) -> Option<(Format, u32)> {
    Some(match ty {
        Type::F16 => (Format::F16, 1),
        Type::F16x2 => (Format::F16, 2),
        Type::Bf16 => (Format::Bf16, 1),
        Type::Bf16x2 => (Format::Bf16, 2),
        Type::F32 => (Format::F32, 1),
        Type::F32x2 => (Format::F32, 2),
        Type::F64 => (Format::F64, 1),
        _ => return None,
    })
}

/// The rounding mode of an instruction, whether it rounds to a float or to an integer.
pub(super) fn rounding(form: &Form) -> Round {
    use Modifier::{Rm, Rmi, Rp, Rpi, Rz, Rzi};

    match form.which(&[Rz, Rzi, Rm, Rmi, Rp, Rpi]) {
        Some(Rz | Rzi) => Round::TowardZero,
        Some(Rm | Rmi) => Round::TowardNegative,
        Some(_) => Round::TowardPositive,
        None => Round::NearestTiesToEven,
    }
}

impl Format {
    #[inline]
    pub(super) fn bits(self) -> u32 {
        with_soft_float!(self, F => F::BITS as u32)
    }

    #[inline]
    pub(super) fn sign_mask(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// A mask of all the bits of a value.
    #[inline]
    pub(super) fn mask(self) -> u64 {
        self.sign_mask() | (self.sign_mask() - 1)
    }

    /// A mask of the exponent, which is also the bits of infinity.
    #[inline]
    pub(super) fn exponent_mask(self) -> u64 {
        with_soft_float!(self, F => self.sign_mask() - (1 << (F::PRECISION - 1)))
    }

    /// The canonical NaN, which has every bit set but the sign.
    #[inline]
    pub(super) fn nan(self) -> u64 {
        self.sign_mask() - 1
    }

    /// The greatest finite value.
    pub(super) fn max_finite(self) -> f64 {
        self.to_f64(self.exponent_mask() - 1)
    }

    /// Turns a subnormal into a zero of the same sign, if `flushes`.
    #[inline]
    pub(super) fn flushed(self, bits: u64, flushes: bool) -> u64 {
        if flushes && bits & self.exponent_mask() == 0 { bits & self.sign_mask() } else { bits }
    }

    /// The exact value of `bits`.
    #[inline]
    pub(super) fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F16 => {
                // Among the bits of an `f32`, the magnitude is right but for the bias of its exponent.
                let magnitude = f32::from_bits((bits as u32 & 0x7fff) << 13);
                let magnitude = match bits & 0x7fff {
                    ..0x7c00 => f64::from(magnitude) * 2f64.powi(127 - 15),
                    0x7c00 => f64::INFINITY,
                    _ => f64::NAN,
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    /// The bits of the nearest value, with ties going to the even one.
    #[inline]
    pub(super) fn nearest(self, value: f64) -> u64 {
        self.round(value, Round::NearestTiesToEven)
    }

    pub(super) fn round(self, value: f64, round: Round) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            Self::F32 if round == Round::NearestTiesToEven => (value as f32).to_bits().into(),
            _ => with_soft_float!(self, F => {
                let double = Double::from_bits(value.to_bits().into());
                let rounded: F = double.convert_r(round, &mut false).value;
                rounded.to_bits() as u64
            }),
        }
    }

    pub(super) fn round_integer(self, value: i128, round: Round) -> u64 {
        // An `f64` holds any `i32` exactly, so going through it rounds only once.
        match i32::try_from(value) {
            Ok(small) => self.round(small.into(), round),
            Err(_) => {
                with_soft_float!(self, F => F::from_i128_r(value, round).value.to_bits() as u64)
            }
        }
    }

    /// Adds, subtracts, multiplies or divides with one rounding. Any other opcode is a fused `fma`.
    pub(super) fn arithmetic(self, opcode: Opcode, sources: [u64; 3], round: Round) -> u64 {
        with_soft_float!(self, F => {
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

    /// Rounds to nearest, and then moves by one unit if the square of that lies on the wrong side.
    pub(super) fn square_root(self, bits: u64, round: Round) -> u64 {
        let value = self.to_f64(bits);
        let nearest = self.nearest(value.sqrt());
        // Scaling keeps the residual of a tiny value from underflowing.
        let scale = if value < 1e-200 { 2f64.powi(300) } else { 1.0 };
        let root = self.to_f64(nearest) * scale;
        let residual = root.mul_add(root, -value * scale * scale);
        match round {
            Round::TowardZero | Round::TowardNegative if residual > 0.0 => nearest - 1,
            Round::TowardPositive if residual < 0.0 => nearest + 1,
            _ => nearest,
        }
    }
}

/// What `.ftz`, `.sat` and `.relu` do to a result.
pub(super) fn output_modifiers(form: &Form, format: Format) -> impl Fn(u64) -> u64 + Copy + use<> {
    let flushes = form.has(Modifier::Ftz);
    let saturates = form.has(Modifier::Sat);
    let has_relu = form.has(Modifier::Relu);
    move |bits| {
        let bits = format.flushed(bits, flushes);
        if !saturates && !has_relu {
            return bits;
        }
        let value = format.to_f64(bits);
        if value.is_nan() {
            if saturates { 0 } else { format.nan() }
        } else if value.is_sign_negative() {
            0
        } else if saturates && value > 1.0 {
            format.nearest(1.0)
        } else {
            bits
        }
    }
}
