//! Operations that only compute.

use spirv::{BuiltIn, Capability, Decoration, GlslStd450Op as Glsl, Op as Spv, StorageClass, Word};

use super::Writer;
use super::module::GLSL;
use crate::ir::{Builtin, Math, Op, Scalar, Type, Value};
use crate::write::Unwritable;

/// Picks the instruction for a float, a signed integer or an unsigned one.
fn by_kind<T>(scalar: Scalar, float: T, signed: T, unsigned: T) -> T {
    if scalar.is_float() {
        float
    } else if scalar.is_signed() {
        signed
    } else {
        unsigned
    }
}

fn math(function: Math) -> Glsl {
    macro_rules! same_names {
        ($($name:ident)*) => { match function { Math::Abs => Glsl::FAbs, $(Math::$name => Glsl::$name,)* } };
    }
    same_names!(
        Floor Ceil Trunc RoundEven Sqrt InverseSqrt Fma Exp Exp2 Log Log2 Pow
        Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh
    )
}

impl Writer<'_> {
    fn glsl(&mut self, function: Glsl, ty: Word, operands: &[Word]) -> Word {
        self.module.op(Spv::ExtInst, ty, &[&[GLSL, function as Word], operands].concat())
    }

    pub(super) fn compute(&mut self, op: Op, result: Type, operands: &[Value]) -> Word {
        use Op::{Add, Divide, Multiply, MultiplyAdd, Negate, Subtract};
        let Some(id) = self.try_compute(op, result, operands) else {
            self.unwritable.get_or_insert(Unwritable::Operation(op));
            return 0;
        };
        let is_arithmetic = matches!(
            op,
            Negate | Add | Subtract | Multiply | MultiplyAdd | Divide | Op::Math(Math::Fma)
        );
        // Vulkan lets a driver reassociate whatever lacks this.
        if is_arithmetic && result.scalar().is_float() && !self.kernel.fast_math {
            self.module.decorate(id, Decoration::NoContraction, &[]);
        }
        id
    }

    fn try_compute(&mut self, op: Op, result: Type, operands: &[Value]) -> Option<Word> {
        let ids = self.values(operands);
        let ty = self.module.value_type(result);
        let to = result.scalar();
        let of = operands.first().map_or(to, |operand| operand.scalar());
        let arithmetic = |float, integer| if of.is_float() { float } else { integer };
        let bitwise = |integer, boolean| if of == Scalar::Bool { boolean } else { integer };
        let instruction = match op {
            Op::Builtin(builtin) => return Some(self.builtin(builtin)),
            Op::Length(memory) => return self.length(memory),
            Op::Construct => Spv::CompositeConstruct,
            Op::Extract(lane) => {
                return Some(self.op(Spv::CompositeExtract, to, &[ids[0], lane.into()]));
            }
            Op::Splat if result.is_fragment() => Spv::CompositeConstruct,
            Op::MatrixMultiplyAdd => return Some(self.multiply_matrices(of, result, &ids)),
            Op::Splat | Op::DotBytes => return None,
            Op::Negate => arithmetic(Spv::FNegate, Spv::SNegate),
            Op::Not => bitwise(Spv::Not, Spv::LogicalNot),
            Op::And => bitwise(Spv::BitwiseAnd, Spv::LogicalAnd),
            Op::Or => bitwise(Spv::BitwiseOr, Spv::LogicalOr),
            Op::Xor => bitwise(Spv::BitwiseXor, Spv::LogicalNotEqual),
            Op::Add => arithmetic(Spv::FAdd, Spv::IAdd),
            Op::Subtract => arithmetic(Spv::FSub, Spv::ISub),
            Op::Multiply => arithmetic(Spv::FMul, Spv::IMul),
            Op::MultiplyAdd => return Some(self.glsl(Glsl::Fma, ty, &ids)),
            Op::Divide => by_kind(of, Spv::FDiv, Spv::SDiv, Spv::UDiv),
            // Vulkan leaves `OpSRem` undefined for negative operands.
            Op::Remainder if of.is_signed() => {
                let quotient = self.op(Spv::SDiv, to, &ids);
                let taken = self.op(Spv::IMul, to, &[quotient, ids[1]]);
                return Some(self.op(Spv::ISub, to, &[ids[0], taken]));
            }
            Op::Remainder => Spv::UMod,
            Op::ShiftLeft => Spv::ShiftLeftLogical,
            Op::ShiftRight if of.is_signed() => Spv::ShiftRightArithmetic,
            Op::ShiftRight => Spv::ShiftRightLogical,
            Op::Equal => bitwise(arithmetic(Spv::FOrdEqual, Spv::IEqual), Spv::LogicalEqual),
            Op::NotEqual => {
                bitwise(arithmetic(Spv::FUnordNotEqual, Spv::INotEqual), Spv::LogicalNotEqual)
            }
            Op::Less => by_kind(of, Spv::FOrdLessThan, Spv::SLessThan, Spv::ULessThan),
            Op::LessEqual => {
                by_kind(of, Spv::FOrdLessThanEqual, Spv::SLessThanEqual, Spv::ULessThanEqual)
            }
            Op::Min => {
                return Some(self.glsl(by_kind(of, Glsl::NMin, Glsl::SMin, Glsl::UMin), ty, &ids));
            }
            Op::Max => {
                return Some(self.glsl(by_kind(of, Glsl::NMax, Glsl::SMax, Glsl::UMax), ty, &ids));
            }
            Op::Select => Spv::Select,
            Op::Convert => return Some(self.convert(ids[0], of, result)),
            Op::Bitcast => return Some(self.bitcast(ids[0], operands[0].ty, result)),
            Op::LeadingZeros => {
                let top_bit = self.module.uint(31);
                let highest_set = self.glsl(Glsl::FindUMsb, ty, &ids);
                return Some(self.op(Spv::ISub, to, &[top_bit, highest_set]));
            }
            Op::CountOnes => Spv::BitCount,
            Op::ReverseBits => Spv::BitReverse,
            Op::PackHalves => return Some(self.pack_halves(of, &ids)),
            Op::UnpackLowHalf => return Some(self.unpack_low_half(ids[0], to)),
            Op::Ldexp => return Some(self.glsl(Glsl::Ldexp, ty, &ids)),
            Op::FrexpFraction | Op::FrexpExponent => {
                let pair_type = self.result_type(&[of, Scalar::I32]);
                let pair = self.glsl(Glsl::FrexpStruct, pair_type, &ids);
                return Some(self.op(
                    Spv::CompositeExtract,
                    to,
                    &[pair, (op == Op::FrexpExponent).into()],
                ));
            }
            Op::Math(function) => return Some(self.glsl(math(function), ty, &ids)),
        };
        Some(self.module.op(instruction, ty, &ids))
    }

    fn convert(&mut self, id: Word, from: Scalar, result: Type) -> Word {
        let to = result.scalar();
        let instruction = if from.is_float() {
            by_kind(to, Spv::FConvert, Spv::ConvertFToS, Spv::ConvertFToU)
        } else if from.is_signed() {
            by_kind(to, Spv::ConvertSToF, Spv::SConvert, Spv::SConvert)
        } else if to.is_signed() {
            // `OpUConvert` gives only unsigned results.
            let resized = self.op(Spv::UConvert, to.unsigned(), &[id]);
            return self.op(Spv::Bitcast, to, &[resized]);
        } else if to.is_float() {
            Spv::ConvertUToF
        } else {
            Spv::UConvert
        };
        self.op(instruction, result, &[id])
    }

    fn pack_halves(&mut self, of: Scalar, halves: &[Word]) -> Word {
        let word = self.module.value_type(Scalar::U32);
        let pair = [self.op(Spv::CompositeConstruct, Type::Vector(of, 2), halves)];
        if of == Scalar::F16 {
            self.module.op(Spv::Bitcast, word, &pair)
        } else {
            self.glsl(Glsl::PackHalf2x16, word, &pair)
        }
    }

    fn unpack_low_half(&mut self, word: Word, to: Scalar) -> Word {
        let pair_type = self.module.value_type(Type::Vector(to, 2));
        let pair = if to == Scalar::F16 {
            self.module.op(Spv::Bitcast, pair_type, &[word])
        } else {
            self.glsl(Glsl::UnpackHalf2x16, pair_type, &[word])
        };
        self.op(Spv::CompositeExtract, to, &[pair, 0])
    }

    fn builtin(&mut self, builtin: Builtin) -> Word {
        let (name, axis) = match builtin {
            Builtin::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Builtin::GroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Builtin::GroupCount(axis) => (BuiltIn::NumWorkgroups, Some(axis)),
            Builtin::SubgroupSize => (BuiltIn::SubgroupSize, None),
            Builtin::SubgroupLane => (BuiltIn::SubgroupLocalInvocationId, None),
            Builtin::SubgroupId => (BuiltIn::SubgroupId, None),
            Builtin::SubgroupCount => (BuiltIn::NumSubgroups, None),
        };
        let ty = self
            .module
            .value_type(Type::with_lanes(Scalar::U32, if axis.is_some() { 3 } else { 1 }));
        let input = *self.inputs.entry(name).or_insert_with(|| {
            let input = self.module.variable(StorageClass::Input, ty, None);
            self.module.decorate(input, Decoration::BuiltIn, &[name as Word]);
            input
        });
        let whole = self.module.op(Spv::Load, ty, &[input]);
        let Some(axis) = axis else {
            self.module.require(Capability::GroupNonUniform);
            return whole;
        };
        self.op(Spv::CompositeExtract, Scalar::U32, &[whole, axis as Word])
    }
}
