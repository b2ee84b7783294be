//! The types that each operation takes and gives.

use super::{Rule, require};
use crate::ir::{Combiner, Kernel, Op, Role, Scalar, Scan, SubgroupOp, Type, Value};

const MISMATCH: Rule = "an operation has operands and a result of the types that it is defined for";

pub(super) fn check_compute(
    kernel: &Kernel,
    op: Op,
    result: Type,
    operands: &[Value],
) -> Result<(), Rule> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
    if let (Op::Bitcast, &[from]) = (op, &types[..])
        && from.components() != result.components()
    {
        let is_repacking =
            from.bytes() == result.bytes() && [from, result].contains(&Scalar::U32.into());
        return require(is_repacking, MISMATCH);
    }
    if op.is_element_wise() {
        let has_one_shape = types.iter().all(|ty| ty.with_scalar(result.scalar()) == result);
        require(
            has_one_shape,
            "the operands and the result of an element-wise operation have one shape",
        )?;
    }
    let scalars: Vec<_> = types.iter().map(|ty| ty.scalar()).collect();
    let to = result.scalar();
    let are_all =
        |count: usize| scalars.len() == count && scalars.iter().all(|&scalar| scalar == to);
    let is_number = to != Scalar::Bool;
    let is_full_float = |scalar| matches!(scalar, Scalar::F32 | Scalar::F64);
    let is_half_or_single = |scalar| matches!(scalar, Scalar::F16 | Scalar::F32);
    let only_moves = matches!(
        op,
        Op::Construct
            | Op::Extract(_)
            | Op::Splat
            | Op::Select
            | Op::Convert
            | Op::Bitcast
            | Op::MatrixMultiplyAdd
    );
    let has_narrow = to.is_narrow() || scalars.iter().any(|scalar| scalar.is_narrow());
    require(only_moves || !has_narrow, "a narrow type has no arithmetic")?;
    let is_defined = match op {
        Op::Builtin(_) => types.is_empty() && result == Scalar::U32,
        Op::Length(memory) => {
            let binding = kernel.memory(memory).binding();
            binding.is_some_and(|it| it.runtime_stride.is_some())
                && types.is_empty()
                && result == Scalar::U32
        }
        Op::Construct => {
            matches!(result, Type::Vector(_, lanes) if types == vec![Type::Scalar(to); lanes.into()])
        }
        Op::Extract(lane) => {
            matches!(types[..], [Type::Vector(of, lanes)] if lane < lanes && result == of)
        }
        Op::Splat => !result.is_scalar() && types == [Type::Scalar(to)],
        Op::MatrixMultiplyAdd => is_matrix_product(&types, result),
        Op::DotBytes => {
            types == [Scalar::U32, Scalar::U32, to] && matches!(to, Scalar::I32 | Scalar::U32)
        }
        Op::Negate => are_all(1) && is_number,
        Op::Not => are_all(1) && !to.is_float(),
        Op::And | Op::Or | Op::Xor => are_all(2) && !to.is_float(),
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Min | Op::Max => {
            are_all(2) && is_number
        }
        Op::MultiplyAdd => are_all(3) && to.is_float(),
        Op::Remainder => are_all(2) && to.is_integer(),
        Op::ShiftLeft | Op::ShiftRight => scalars == [to, Scalar::U32] && to.is_integer(),
        Op::Equal | Op::NotEqual => matches!(scalars[..], [a, b] if a == b) && !is_number,
        Op::Less | Op::LessEqual => {
            matches!(scalars[..], [a, b] if a == b && a != Scalar::Bool) && !is_number
        }
        Op::Select => scalars == [Scalar::Bool, to, to],
        Op::Convert if has_narrow => {
            matches!(scalars[..], [from] if from != to && (from.widened() == to || to.widened() == from))
        }
        // Between integers of one size there is nothing to convert, and writers expect a bitcast.
        Op::Convert => matches!(scalars[..], [from] if from != Scalar::Bool && is_number
            && (from.bytes() != to.bytes() || from.is_float() != to.is_float())),
        Op::Bitcast => matches!(scalars[..], [from] if from != Scalar::Bool && is_number
            && from.bytes() == to.bytes() && to != Scalar::F16),
        Op::LeadingZeros | Op::CountOnes | Op::ReverseBits => are_all(1) && to == Scalar::U32,
        Op::PackHalves => {
            matches!(scalars[..], [a, b] if a == b && is_half_or_single(a)) && to == Scalar::U32
        }
        Op::UnpackLowHalf => scalars == [Scalar::U32] && is_half_or_single(to),
        Op::Ldexp => scalars == [to, Scalar::I32] && is_full_float(to),
        Op::FrexpFraction => are_all(1) && is_full_float(to),
        Op::FrexpExponent => {
            matches!(scalars[..], [from] if is_full_float(from)) && to == Scalar::I32
        }
        Op::Math(function) if function.is_transcendental() => {
            are_all(function.arity()) && is_full_float(to)
        }
        Op::Math(function) => are_all(function.arity()) && to.is_float(),
    };
    require(is_defined, MISMATCH)
}

/// The factors have one type, which the accumulator has too unless it is wider and of the same kind.
fn is_matrix_product(operands: &[Type], result: Type) -> bool {
    let [Type::Fragment(left), Type::Fragment(right), Type::Fragment(sum)] = *operands else {
        return false;
    };
    let widens =
        left.scalar.is_float() == sum.scalar.is_float() && left.scalar.bytes() < sum.scalar.bytes();
    [left.role, right.role, sum.role] == [Role::Left, Role::Right, Role::Accumulator]
        && [left.rows, left.columns, right.columns] == [sum.rows, right.rows, sum.columns]
        && left.scalar == right.scalar
        && (left.scalar == sum.scalar || widens)
        && result == Type::Fragment(sum)
}

pub(super) fn check_subgroup(op: SubgroupOp, result: Type, operands: &[Value]) -> Result<(), Rule> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
    let is_exchangeable =
        matches!(result, Type::Scalar(it) if it != Scalar::Bool && it != Scalar::F16);
    let is_defined = match op {
        SubgroupOp::Ballot => types == [Scalar::Bool] && result == Type::Vector(Scalar::U32, 4),
        SubgroupOp::All | SubgroupOp::Any => types == [Scalar::Bool] && result == Scalar::Bool,
        SubgroupOp::Combine(combiner, scan) => {
            let suits = match combiner {
                Combiner::Add | Combiner::Multiply => true,
                Combiner::Min | Combiner::Max => scan != Scan::Exclusive,
                Combiner::And | Combiner::Or | Combiner::Xor => {
                    scan != Scan::Exclusive && result.scalar().is_integer()
                }
            };
            suits && is_exchangeable && types == [result]
        }
        SubgroupOp::BroadcastFirst => is_exchangeable && types == [result],
        SubgroupOp::Shuffle
        | SubgroupOp::ShuffleXor
        | SubgroupOp::ShuffleUp
        | SubgroupOp::ShuffleDown => is_exchangeable && types == [result, Scalar::U32.into()],
    };
    require(is_defined, MISMATCH)
}
