//! Subgroup built-ins.

use hal_core::Result;
use hal_ir::{Builtin, Combiner, Emit, Op, Scalar, Scan, Statement, SubgroupOp, Type, Value};
use naga::{BallotFindBitOrder, CollectiveOperation, GatherMode, SubgroupOperation};

use super::builder::Builder;
use super::item::{Item, Numbers};
use super::{Frame, Lowering};

impl Builder {
    fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Value {
        self.widened(operands, |builder, operands| {
            let result = builder.fresh(operands[0].scalar());
            builder.push(Statement::Subgroup { result, op, operands: operands.to_vec() });
            result
        })
    }

    /// The lowest or highest lane that is set in a ballot.
    fn find_lane(&mut self, order: BallotFindBitOrder, ballot: &[Value]) -> Value {
        if order == BallotFindBitOrder::Lsb {
            let mirrored: Vec<_> =
                ballot.iter().rev().map(|&word| self.unary(Op::ReverseBits, word)).collect();
            return self.leading_zeros_of_words(&mirrored);
        }
        let zeros = self.leading_zeros_of_words(ballot);
        self.sub(Value::uint(127), zeros)
    }
}

fn combination(operation: SubgroupOperation, collective: CollectiveOperation) -> SubgroupOp {
    let op = match operation {
        SubgroupOperation::All => return SubgroupOp::All,
        SubgroupOperation::Any => return SubgroupOp::Any,
        SubgroupOperation::Add => Combiner::Add,
        SubgroupOperation::Mul => Combiner::Multiply,
        SubgroupOperation::Min => Combiner::Min,
        SubgroupOperation::Max => Combiner::Max,
        SubgroupOperation::And => Combiner::And,
        SubgroupOperation::Or => Combiner::Or,
        SubgroupOperation::Xor => Combiner::Xor,
    };
    let scan = match collective {
        CollectiveOperation::Reduce => Scan::Reduce,
        CollectiveOperation::InclusiveScan => Scan::Inclusive,
        CollectiveOperation::ExclusiveScan => Scan::Exclusive,
    };
    SubgroupOp::Combine(op, scan)
}

impl Lowering<'_> {
    pub(super) fn subgroup_statement(
        &mut self,
        frame: &mut Frame<'_>,
        statement: &naga::Statement,
    ) -> Result<()> {
        use naga::Statement as S;
        let (result, numbers) = match *statement {
            S::SubgroupBallot { result, predicate } => {
                let operands =
                    vec![predicate.map_or(Ok(Value::bool(true)), |predicate| {
                        self.scalar(frame, predicate)
                    })?];
                let ballot = self.builder.fresh(Type::Vector(Scalar::U32, 4));
                self.builder.push(Statement::Subgroup {
                    result: ballot,
                    op: SubgroupOp::Ballot,
                    operands,
                });
                (result, Numbers::vector(self.builder.lanes(ballot)))
            }
            S::SubgroupBallotFindBit { order, argument, result } => {
                let ballot = self.numbers(Some(frame), argument)?;
                (result, Numbers::vector(vec![self.builder.find_lane(order, &ballot.values)]))
            }
            S::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let (op, argument) =
                    (combination(op, collective_op), self.numbers(Some(frame), argument)?);
                (
                    result,
                    self.map(&[&argument], |lowering, values| {
                        lowering.builder.subgroup(op, values)
                    }),
                )
            }
            S::SubgroupGather { mode, argument, result } => {
                let (argument, (op, lane)) =
                    (self.numbers(Some(frame), argument)?, self.gather(frame, mode)?);
                let gather = |lowering: &mut Self, values: &[Value]| {
                    lowering.builder.subgroup(op, &[values, lane.as_slice()].concat())
                };
                (result, self.map(&[&argument], gather))
            }
            _ => return Err(self.invalid()),
        };
        self.define(frame, result, Item::Numbers(numbers));
        Ok(())
    }

    /// The shuffle that does a gather, and its second operand. A quad is four lanes in a row.
    fn gather(
        &mut self,
        frame: &Frame<'_>,
        mode: GatherMode,
    ) -> Result<(SubgroupOp, Option<Value>)> {
        let (op, operand) = match mode {
            GatherMode::BroadcastFirst => return Ok((SubgroupOp::BroadcastFirst, None)),
            GatherMode::QuadSwap(direction) => {
                return Ok((SubgroupOp::ShuffleXor, Some(Value::uint(direction as u32 + 1))));
            }
            GatherMode::Broadcast(lane)
            | GatherMode::Shuffle(lane)
            | GatherMode::QuadBroadcast(lane) => (SubgroupOp::Shuffle, lane),
            GatherMode::ShuffleXor(mask) => (SubgroupOp::ShuffleXor, mask),
            GatherMode::ShuffleUp(delta) => (SubgroupOp::ShuffleUp, delta),
            GatherMode::ShuffleDown(delta) => (SubgroupOp::ShuffleDown, delta),
        };
        let operand = self.scalar(frame, operand)?;
        let builder = &mut self.builder;
        let mut operand = builder.index(operand);
        if let GatherMode::QuadBroadcast(_) = mode {
            let lane = builder.builtin(Builtin::SubgroupLane);
            let quad = builder.and(lane, Value::uint(!3));
            operand = builder.or(quad, operand);
        }
        // CPU drivers shuffle through an array, which a wild lane would index.
        let size = builder.builtin(Builtin::SubgroupSize);
        let last = builder.sub(size, Value::uint(1));
        Ok((op, Some(builder.min(operand, last))))
    }
}
