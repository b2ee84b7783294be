//! Barriers and subgroup operations.

use spirv::{Capability, GroupOperation, MemorySemantics, Op, Word};

use super::Writer;
use crate::ir::{Barrier, Combiner, Ordering, Scalar, Scan, Scope, SubgroupOp, Type, Value};

impl Writer<'_> {
    fn scope(&mut self, scope: Scope) -> Word {
        self.module.uint(match scope {
            Scope::Subgroup => spirv::Scope::Subgroup,
            Scope::Workgroup => spirv::Scope::Workgroup,
        } as Word)
    }

    pub(super) fn barrier(&mut self, barrier: &Barrier) {
        let scope = self.scope(barrier.scope);
        let mut memories = MemorySemantics::WORKGROUP_MEMORY;
        memories.set(MemorySemantics::UNIFORM_MEMORY, barrier.orders_storage);
        memories.set(MemorySemantics::IMAGE_MEMORY, barrier.orders_images);
        let semantics = self.semantics(Ordering::AcquireRelease, memories);
        self.module.code.emit(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    pub(super) fn subgroup(&mut self, op: SubgroupOp, result: Type, operands: &[Value]) -> Word {
        use Capability::*;
        let mut all = vec![self.scope(Scope::Subgroup)];
        let (instruction, capability) = match op {
            SubgroupOp::Ballot => (Op::GroupNonUniformBallot, GroupNonUniformBallot),
            SubgroupOp::BroadcastFirst => {
                (Op::GroupNonUniformBroadcastFirst, GroupNonUniformBallot)
            }
            SubgroupOp::All => (Op::GroupNonUniformAll, GroupNonUniformVote),
            SubgroupOp::Any => (Op::GroupNonUniformAny, GroupNonUniformVote),
            SubgroupOp::Shuffle => (Op::GroupNonUniformShuffle, GroupNonUniformShuffle),
            SubgroupOp::ShuffleXor => (Op::GroupNonUniformShuffleXor, GroupNonUniformShuffle),
            SubgroupOp::ShuffleUp => (Op::GroupNonUniformShuffleUp, GroupNonUniformShuffleRelative),
            SubgroupOp::ShuffleDown => {
                (Op::GroupNonUniformShuffleDown, GroupNonUniformShuffleRelative)
            }
            SubgroupOp::Combine(combiner, scan) => {
                all.push(match scan {
                    Scan::Reduce => GroupOperation::Reduce,
                    Scan::Inclusive => GroupOperation::InclusiveScan,
                    Scan::Exclusive => GroupOperation::ExclusiveScan,
                } as Word);
                (combination(combiner, result.scalar()), GroupNonUniformArithmetic)
            }
        };
        self.module.require(GroupNonUniform);
        self.module.require(capability);
        all.extend(self.values(operands));
        self.op(instruction, result, &all)
    }
}

fn combination(combiner: Combiner, of: Scalar) -> Op {
    match combiner {
        Combiner::And => Op::GroupNonUniformBitwiseAnd,
        Combiner::Or => Op::GroupNonUniformBitwiseOr,
        Combiner::Xor => Op::GroupNonUniformBitwiseXor,
        Combiner::Min if of.is_float() => Op::GroupNonUniformFMin,
        Combiner::Min if of.is_signed() => Op::GroupNonUniformSMin,
        Combiner::Min => Op::GroupNonUniformUMin,
        Combiner::Max if of.is_float() => Op::GroupNonUniformFMax,
        Combiner::Max if of.is_signed() => Op::GroupNonUniformSMax,
        Combiner::Max => Op::GroupNonUniformUMax,
        Combiner::Multiply if of.is_float() => Op::GroupNonUniformFMul,
        Combiner::Multiply => Op::GroupNonUniformIMul,
        Combiner::Add if of.is_float() => Op::GroupNonUniformFAdd,
        Combiner::Add => Op::GroupNonUniformIAdd,
    }
}
