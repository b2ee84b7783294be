//! Operations that only compute.

use super::syntax::{arithmetic_type, bit_type, braced, move_type};
use super::{Requirement, Writer};
use crate::ir::{Axis, Builtin, Math, Op, Scalar};
use crate::write::Unwritable;

impl Writer<'_> {
    pub(super) fn builtin(&mut self, builtin: Builtin) -> String {
        let block = self.kernel.block;
        let special = match builtin {
            Builtin::LocalId(axis) => format!("%tid.{}", axis.letter()),
            Builtin::GroupId(axis) => format!("%ctaid.{}", axis.letter()),
            Builtin::GroupCount(axis) => format!("%nctaid.{}", axis.letter()),
            Builtin::SubgroupLane => "%laneid".to_owned(),
            Builtin::SubgroupSize => return "32".to_owned(),
            Builtin::SubgroupCount => {
                return block.iter().product::<u32>().div_ceil(32).to_string();
            }
            // `%warpid` is where a warp happens to run, and may change.
            Builtin::SubgroupId => {
                let mut index = "0".to_owned();
                for axis in Axis::ALL.into_iter().rev().filter(|&axis| block[axis as usize] > 1) {
                    let id = self.builtin(Builtin::LocalId(axis));
                    let size = block[axis as usize].to_string();
                    index = self.pure(Scalar::U32, "mad.lo.u32", &[&index, &size, &id]);
                }
                return self.pure(Scalar::U32, "shr.u32", &[&index, "5"]);
            }
        };
        self.pure(Scalar::U32, "mov.u32", &[&special])
    }

    pub(super) fn select(
        &mut self,
        scalar: Scalar,
        condition: &str,
        accept: &str,
        reject: &str,
    ) -> String {
        if scalar != Scalar::Bool {
            return self.pure(
                scalar,
                &format!("selp.{}", move_type(scalar)),
                &[accept, reject, condition],
            );
        }
        let otherwise = self.pure(scalar, "not.pred", &[condition]);
        let accepted = self.pure(scalar, "and.pred", &[condition, accept]);
        let rejected = self.pure(scalar, "and.pred", &[&otherwise, reject]);
        self.pure(scalar, "or.pred", &[&accepted, &rejected])
    }

    /// Computes a scalar of the type `to`. The first operand has the type `of`.
    pub(super) fn compute(&mut self, op: Op, of: Scalar, to: Scalar, operands: &[&str]) -> String {
        self.try_compute(op, of, to, operands).unwrap_or_else(|| {
            self.module.unwritable.get_or_insert(Unwritable::Operation(op));
            String::new()
        })
    }

    /// Writes the operations that are not just one instruction here, and leaves the others to [`opcode`].
    fn try_compute(&mut self, op: Op, of: Scalar, to: Scalar, operands: &[&str]) -> Option<String> {
        Some(match op {
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Length(memory) => self.length_of(memory)?,
            Op::Convert | Op::Bitcast if to.bytes() == 1 => self.byte_of(operands[0], 0, to),
            Op::Convert if of.bytes() == 1 => operands[0].to_owned(),
            // A register has no type but its width.
            Op::Bitcast if operands[0].starts_with('%') => operands[0].to_owned(),
            Op::Select => self.select(to, operands[0], operands[1], operands[2]),
            Op::PackHalves => {
                let to_half =
                    |&it: &&str| if of == Scalar::F16 { it.to_owned() } else { self.narrow(it) };
                let halves: Vec<_> = operands.iter().map(to_half).collect();
                self.pure(to, "mov.b32", &[&braced(&halves)])
            }
            Op::UnpackLowHalf => {
                let half = self.pure(Scalar::F16, "cvt.u16.u32", operands);
                if to == Scalar::F16 { half } else { self.widen(&half) }
            }
            Op::Equal if of == Scalar::Bool => {
                let differs = self.pure(to, "xor.pred", operands);
                self.pure(to, "not.pred", &[&differs])
            }
            Op::Math(Math::InverseSqrt) if of == Scalar::F64 => {
                let root = self.pure(to, "sqrt.rn.f64", operands);
                self.pure(to, "rcp.rn.f64", &[&root])
            }
            _ if of == Scalar::F16 && op != Op::Convert => self.compute_halves(op, to, operands)?,
            _ => self.pure(to, &opcode(op, of, to, self.kernel.fast_math)?, operands),
        })
    }

    /// Computes on both lanes of some `f16x2`.
    pub(super) fn compute_pairs(&mut self, op: Op, pairs: &[String]) -> String {
        self.require(Requirement::HALF_ARITHMETIC);
        let opcode =
            opcode(op, Scalar::F16, Scalar::F16, self.kernel.fast_math).unwrap_or_default();
        let pairs: Vec<_> = pairs.iter().map(String::as_str).collect();
        self.pure(Scalar::U32, &(opcode + "x2"), &pairs)
    }

    fn widen(&mut self, half: &str) -> String {
        self.pure(Scalar::F32, "cvt.f32.f16", &[half])
    }

    fn narrow(&mut self, single: &str) -> String {
        self.pure(Scalar::F16, "cvt.rn.f16.f32", &[single])
    }

    /// What only newer architectures have for `f16` goes by way of `f32`.
    fn compute_halves(&mut self, op: Op, to: Scalar, operands: &[&str]) -> Option<String> {
        let is_native = op.is_comparison()
            || matches!(
                op,
                Op::Add | Op::Subtract | Op::Multiply | Op::MultiplyAdd | Op::Math(Math::Fma)
            );
        Some(match op {
            Op::Negate => self.pure(to, "xor.b16", &[operands[0], "0x8000"]),
            Op::Math(Math::Abs) => self.pure(to, "and.b16", &[operands[0], "0x7fff"]),
            _ if is_native => {
                self.require(Requirement::HALF_ARITHMETIC);
                self.pure(to, &opcode(op, Scalar::F16, to, self.kernel.fast_math)?, operands)
            }
            _ => {
                let singles: Vec<_> = operands.iter().map(|half| self.widen(half)).collect();
                let singles: Vec<_> = singles.iter().map(String::as_str).collect();
                let result = self.try_compute(op, Scalar::F32, Scalar::F32, &singles)?;
                self.narrow(&result)
            }
        })
    }
}

/// The one instruction for an operation, with its type, if PTX has one.
fn opcode(op: Op, of: Scalar, to: Scalar, fast_math: bool) -> Option<String> {
    let ty = arithmetic_type(of);
    let bits = bit_type(of);
    // With no rounding named, `ptxas` may contract a product and a sum.
    let rounding = if of.is_float() && !fast_math { ".rn" } else { "" };
    let is_approximate = fast_math && of == Scalar::F32;
    Some(match op {
        Op::Bitcast => format!("mov.{}", move_type(of)),
        Op::Convert => conversion(of, to),
        Op::Negate if of.is_float() => format!("neg.{ty}"),
        Op::Negate => format!("neg.s{}", of.bits()),
        Op::Not => format!("not.{bits}"),
        Op::And => format!("and.{bits}"),
        Op::Or => format!("or.{bits}"),
        Op::Xor => format!("xor.{bits}"),
        Op::Add => format!("add{rounding}.{ty}"),
        Op::Subtract => format!("sub{rounding}.{ty}"),
        Op::Multiply if of.is_float() => format!("mul{rounding}.{ty}"),
        Op::Multiply => format!("mul.lo.{ty}"),
        Op::MultiplyAdd => format!("fma.rn.{ty}"),
        Op::Divide if is_approximate => "div.approx.ftz.f32".to_owned(),
        Op::Divide if of.is_float() => format!("div.rn.{ty}"),
        Op::Divide => format!("div.{ty}"),
        Op::Remainder => format!("rem.{ty}"),
        Op::ShiftLeft => format!("shl.{bits}"),
        Op::ShiftRight => format!("shr.{ty}"),
        Op::Equal => format!("setp.eq.{ty}"),
        Op::NotEqual if of == Scalar::Bool => "xor.pred".to_owned(),
        Op::NotEqual if of.is_float() => format!("setp.neu.{ty}"),
        Op::NotEqual => format!("setp.ne.{ty}"),
        Op::Less => format!("setp.lt.{ty}"),
        Op::LessEqual => format!("setp.le.{ty}"),
        Op::Min => format!("min.{ty}"),
        Op::Max => format!("max.{ty}"),
        Op::DotBytes => format!("dp4a.{0}.{0}", arithmetic_type(to)),
        Op::LeadingZeros => "clz.b32".to_owned(),
        Op::CountOnes => "popc.b32".to_owned(),
        Op::ReverseBits => "brev.b32".to_owned(),
        Op::Math(function) => math_opcode(function, ty, is_approximate)?,
        // The callers write these.
        Op::Builtin(_)
        | Op::Length(_)
        | Op::Construct
        | Op::Extract(_)
        | Op::Select
        | Op::PackHalves
        | Op::UnpackLowHalf => return None,
        // Passes replace these.
        Op::Splat | Op::MatrixMultiplyAdd | Op::Ldexp | Op::FrexpFraction | Op::FrexpExponent => {
            return None;
        }
    })
}

fn math_opcode(function: Math, ty: &str, is_approximate: bool) -> Option<String> {
    let flush = if is_approximate { ".ftz" } else { "" };
    let approximate = |name| format!("{name}.approx{flush}.{ty}");
    Some(match function {
        Math::Abs => format!("abs.{ty}"),
        Math::Floor => format!("cvt.rmi.{ty}.{ty}"),
        Math::Ceil => format!("cvt.rpi.{ty}.{ty}"),
        Math::Trunc => format!("cvt.rzi.{ty}.{ty}"),
        Math::RoundEven => format!("cvt.rni.{ty}.{ty}"),
        Math::Fma => format!("fma.rn.{ty}"),
        Math::Sqrt if is_approximate => approximate("sqrt"),
        Math::Sqrt => format!("sqrt.rn.{ty}"),
        Math::InverseSqrt => approximate("rsqrt"),
        Math::Exp2 => approximate("ex2"),
        Math::Log2 => approximate("lg2"),
        Math::Sin => approximate("sin"),
        Math::Cos => approximate("cos"),
        // Math expansion composes the others.
        _ => return None,
    })
}

fn conversion(from: Scalar, to: Scalar) -> String {
    let rounding = match (from.is_float(), to.is_float()) {
        (true, false) => ".rzi",
        (false, true) => ".rn",
        (true, true) if to.bytes() < from.bytes() => ".rn",
        _ => "",
    };
    format!("cvt{rounding}.{}.{}", arithmetic_type(to), arithmetic_type(from))
}
