//! The subgroup and quad built-in functions. A quad is four lanes in a row.

use hal_ir::{Builtin, Combiner, Compute, Emit, Scalar, Scan, Statement, SubgroupOp, Type, Value};

use super::builder::Builder;
use crate::builtin::SubgroupFunction;
use crate::operation::{Arithmetic, Numbers};

impl Builder {
    fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Value {
        self.widened(operands, |builder, operands| {
            let result = builder.fresh(operands[0].scalar());
            builder.push(Statement::Subgroup { result, op, operands: operands.to_vec() });
            result
        })
    }

    pub(super) fn subgroup_function(
        &mut self,
        function: SubgroupFunction,
        arguments: &[Numbers],
    ) -> Vec<Value> {
        use SubgroupFunction as F;
        let reduce = |combiner| SubgroupOp::Combine(combiner, Scan::Reduce);
        let op = match function {
            F::Elect => return vec![self.elect()],
            F::Ballot => return self.ballot(arguments[0].component(0)),
            F::All => SubgroupOp::All,
            F::Any => SubgroupOp::Any,
            F::Add => reduce(Combiner::Add),
            F::Mul => reduce(Combiner::Multiply),
            F::Min => reduce(Combiner::Min),
            F::Max => reduce(Combiner::Max),
            F::And => reduce(Combiner::And),
            F::Or => reduce(Combiner::Or),
            F::Xor => reduce(Combiner::Xor),
            F::InclusiveAdd => SubgroupOp::Combine(Combiner::Add, Scan::Inclusive),
            F::ExclusiveAdd => SubgroupOp::Combine(Combiner::Add, Scan::Exclusive),
            F::InclusiveMul => SubgroupOp::Combine(Combiner::Multiply, Scan::Inclusive),
            F::ExclusiveMul => SubgroupOp::Combine(Combiner::Multiply, Scan::Exclusive),
            F::BroadcastFirst => SubgroupOp::BroadcastFirst,
            F::Broadcast | F::Shuffle | F::QuadBroadcast => SubgroupOp::Shuffle,
            F::ShuffleUp => SubgroupOp::ShuffleUp,
            F::ShuffleDown => SubgroupOp::ShuffleDown,
            F::ShuffleXor | F::QuadSwapX | F::QuadSwapY | F::QuadSwapDiagonal => {
                SubgroupOp::ShuffleXor
            }
        };
        let lane = match function {
            F::QuadSwapX => Some(Value::uint(1)),
            F::QuadSwapY => Some(Value::uint(2)),
            F::QuadSwapDiagonal => Some(Value::uint(3)),
            _ => arguments.get(1).map(|given| self.lane(function, given.component(0))),
        };
        let each = |&value: &Value| self.subgroup(op, &[&[value], lane.as_slice()].concat());
        arguments[0].values.iter().map(each).collect()
    }

    fn elect(&mut self) -> Value {
        let own = self.builtin(Builtin::SubgroupLane);
        let lowest = self.subgroup(SubgroupOp::BroadcastFirst, &[own]);
        self.equal(own, lowest)
    }

    fn ballot(&mut self, condition: Value) -> Vec<Value> {
        let result = self.fresh(Type::Vector(Scalar::U32, 4));
        self.push(Statement::Subgroup {
            result,
            op: SubgroupOp::Ballot,
            operands: vec![condition],
        });
        self.lanes(result)
    }

    /// The second operand of a shuffle.
    fn lane(&mut self, function: SubgroupFunction, given: Value) -> Value {
        let mut lane = self.index(given);
        if function == SubgroupFunction::QuadBroadcast {
            let own = self.builtin(Builtin::SubgroupLane);
            let quad = self.and(own, Value::uint(!3));
            lane = self.or(quad, lane);
        }
        // CPU drivers shuffle through an array, which a wild lane would index.
        let size = self.builtin(Builtin::SubgroupSize);
        let last = self.sub(size, Value::uint(1));
        self.min(lane, last)
    }
}
