//! Computed values: constant folding, algebraic simplification and value numbering.

use super::Propagator;
use super::facts::Relation;
use super::range::Range;
use crate::analysis::invariants::Expression;
use crate::fold::fold;
use crate::ir::{Builtin, Op, Scalar, Statement, Type, Value};

impl Propagator<'_> {
    /// The value of an operation on new operands. It adds a statement only if nothing in scope has that value.
    pub(super) fn compute(&mut self, op: Op, ty: Type, mut operands: Vec<Value>) -> Value {
        for operand in operands.iter_mut().filter(|operand| operand.ty == Scalar::Bool) {
            *operand = self.condition(*operand);
        }
        if let Some(value) = fold(op, ty, &operands).or_else(|| self.simplify(op, ty, &operands)) {
            return value;
        }
        let range = self.range_of(op, ty.scalar(), &operands);
        // Only a `bool` becomes a constant. A number may be constant on this path alone, and as an index it could
        // then make an access whose guard is older look as if it were out of bounds.
        if let Some(truth) = range.single().filter(|_| ty == Scalar::Bool) {
            return Value::bool(truth != 0);
        }
        let expression = Expression::Compute { op, ty, operands: operands.clone() };
        let result = self.facts.available(&expression).unwrap_or_else(|| {
            let result = self.kernel.new_value(ty);
            self.facts.define(result, expression);
            self.block.push(Statement::Compute { result, op, operands: operands.clone() });
            self.look_for_proof(result);
            result
        });
        if ty.is_scalar() {
            self.facts.narrow(result, range);
        }
        self.relate_to_operands(result, op, &operands);
        result
    }

    fn range_of(&self, op: Op, scalar: Scalar, operands: &[Value]) -> Range {
        if let Op::Builtin(Builtin::LocalId(axis)) = op {
            return Range::new(0, i128::from(self.kernel.block[axis as usize]) - 1);
        }
        if op == Op::Builtin(Builtin::SubgroupLane) {
            return Range::new(0, i128::from(*self.kernel.subgroup_sizes().end()) - 1);
        }
        if op == Op::Builtin(Builtin::SubgroupId) {
            let threads = self.kernel.threads();
            return Range::new(
                0,
                i128::from(threads.div_ceil(*self.kernel.subgroup_sizes().start())) - 1,
            );
        }
        let is_plain = |it: &Value| it.ty.is_scalar() && !it.scalar().is_float();
        if scalar.is_float() || !operands.iter().all(is_plain) {
            return Range::full(scalar);
        }
        if let (Some(relation), &[a, b]) = (Relation::of(op), operands) {
            if self.facts.proves(a, relation, b) {
                return Range::of_value(Value::bool(true));
            }
            if self.facts.proves(b, relation.converse(), a) {
                return Range::of_value(Value::bool(false));
            }
        }
        let ranges: Vec<_> = operands.iter().map(|&operand| self.facts.range(operand)).collect();
        Range::of_operation(op, scalar, &ranges)
    }

    /// An operand, or a simpler operation, that gives the same result here.
    fn simplify(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::Select, &[_, accept, reject]) if accept == reject => Some(accept),
            (Op::Select, &[condition, accept, reject]) if ty == Scalar::Bool => {
                self.select_as_logic(condition, accept, reject)
            }
            (Op::Not, &[value]) => match self.facts.operation(value)? {
                (Op::Not, &[inner]) => Some(inner),
                _ => None,
            },
            (Op::Extract(lane), &[vector]) => match self.facts.operation(vector)? {
                (Op::Construct, lanes) => Some(lanes[usize::from(lane)]),
                _ => None,
            },
            (Op::Construct, lanes) => self.source_of(lanes).filter(|whole| whole.ty == ty),
            (Op::Bitcast, &[value]) => match self.facts.operation(value)? {
                (Op::Bitcast, &[inner])
                    if inner.ty == ty && !(ty.is_scalar() && value.ty.is_scalar()) =>
                {
                    Some(inner)
                }
                _ => None,
            },
            // A mask of low bits changes nothing of a value that has no others.
            (Op::And, &[value, mask]) => {
                let mask =
                    mask.as_int().filter(|&mask| mask > 0 && (mask + 1).count_ones() == 1)?;
                Range::new(0, mask).contains(self.facts.range(value)).then_some(value)
            }
            _ => None,
        }
    }

    /// The vector that some values are the lanes of, in their order.
    fn source_of(&self, lanes: &[Value]) -> Option<Value> {
        let (_, &[whole]) = self.facts.operation(*lanes.first()?)? else { return None };
        let is_lane = |(position, &lane): (u8, &Value)| {
            self.facts.operation(lane) == Some((Op::Extract(position), &[whole]))
        };
        (0..).zip(lanes).all(is_lane).then_some(whole)
    }

    /// Turns `select(c, true, x)` into `c | x`, and likewise for the other three places of a constant.
    fn select_as_logic(&mut self, condition: Value, accept: Value, reject: Value) -> Option<Value> {
        let (op, is_negated, other) = match (accept.as_bool(), reject.as_bool()) {
            (Some(true), _) => (Op::Or, false, reject),
            (Some(false), _) => (Op::And, true, reject),
            (None, Some(true)) => (Op::Or, true, accept),
            (None, Some(false)) => (Op::And, false, accept),
            (None, None) => return None,
        };
        let ty = condition.ty;
        let condition =
            if is_negated { self.compute(Op::Not, ty, vec![condition]) } else { condition };
        Some(self.compute(op, ty, vec![condition, other]))
    }

    /// Learns which of its operands a result cannot exceed.
    fn relate_to_operands(&mut self, result: Value, op: Op, operands: &[Value]) {
        let [a, b] = *operands else { return };
        if result.scalar().is_float() {
            return;
        }
        let of_a = self.facts.range(a);
        let of_b = self.facts.range(b);
        let are_natural = of_a.min >= 0 && of_b.min >= 0;
        match op {
            Op::Min => {
                self.facts.relate(result, Relation::AtMost, a);
                self.facts.relate(result, Relation::AtMost, b);
            }
            Op::Subtract
                if are_natural
                    && (of_b.max <= of_a.min || self.facts.proves(b, Relation::AtMost, a)) =>
            {
                let relation = if of_b.min > 0 { Relation::Below } else { Relation::AtMost };
                self.facts.narrow(result, Range::new(0, of_a.max));
                self.facts.relate(result, relation, a);
            }
            Op::ShiftRight | Op::Divide if are_natural => {
                self.facts.relate(result, Relation::AtMost, a)
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::run_and_sweep;
    use crate::passes::testing::check;

    #[test]
    fn equal_expressions_become_one_and_a_mask_that_changes_nothing_goes() {
        check(
            run_and_sweep(None),
            "
            block(64, 1, 1)
            fn f(%n: u32) -> (u32, u32) {
                %t: u32 = local_id.x
                %masked: u32 = and %t, 255u32
                %first: u32 = add %n, %t
                %second: u32 = add %n, %masked
                return %first, %second
            }
            fn main() {}",
            "
            block(64, 1, 1)
            fn f(%n: u32) -> (u32, u32) {
                %t: u32 = local_id.x
                %first: u32 = add %n, %t
                return %first, %first
            }
            fn main() {}",
        );
    }
}
