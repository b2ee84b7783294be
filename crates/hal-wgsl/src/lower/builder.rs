//! Appending scalar operations to a kernel, folding those whose result is known.

use std::collections::HashMap;

use naga::Span;

use crate::ir::{Block, Builtin, ImageOp, Kernel, Math, MemoryId, Op, Scalar, Statement, Value};

#[derive(Default)]
pub(super) struct Builder {
    pub(super) kernel: Kernel,
    /// The open block, and the locals of the open function.
    pub(super) block: Block,
    pub(super) locals: Vec<MemoryId>,
    /// For each `u32` result, the most that it can be. It spares bounds checks.
    ceilings: Vec<u32>,
    /// How many statements there would be with every call inlined, as drivers do.
    pub(super) cost: u64,
    /// The source that is being lowered.
    pub(super) span: Span,
    /// Whether the target is an assembler, with no maths library and little optimising of its own.
    is_bare: bool,
    /// The results that are another plus a constant, without wrapping.
    sums: HashMap<Value, (Value, u32)>,
    /// For each memory, the first value that was stored in it, and how many stores it has.
    pub(super) stores: HashMap<MemoryId, (Value, u32)>,
    /// What the counters of the loops that are being unrolled hold.
    pub(super) counters: HashMap<MemoryId, Value>,
}

macro_rules! binary_ops {
    ($($method:ident => $op:ident),*) => {$(
        pub(super) fn $method(&mut self, left: Value, right: Value) -> Value {
            self.binary(Op::$op, left, right)
        }
    )*};
}

impl Builder {
    pub(super) fn new(is_bare: bool) -> Self {
        Self { is_bare, ..Self::default() }
    }

    pub(super) fn push(&mut self, mut statement: Statement) {
        self.cost += 1;
        if let Statement::Store { address, values } = &statement {
            self.stores.entry(address.memory).or_insert((values[0], 0)).1 += 1;
            if self.counters.contains_key(&address.memory) {
                return;
            }
        }
        if let Statement::Load { address, .. }
        | Statement::Store { address, .. }
        | Statement::Atomic { address, .. } = &mut statement
        {
            address.span = self.span;
        }
        self.block.push(statement);
    }

    pub(super) fn fresh(&mut self, ty: Scalar) -> Value {
        self.ceilings.push(u32::MAX);
        self.kernel.new_value(ty)
    }

    /// Notes that a result is never above `most`.
    pub(super) fn at_most(&mut self, value: Value, most: u32) -> Value {
        if let Some(index) = value.index() {
            self.ceilings[index] = self.ceilings[index].min(most);
        }
        value
    }

    fn ceiling(&self, value: Value) -> u32 {
        value
            .index()
            .map_or_else(|| value.as_int().unwrap_or(-1) as u32, |index| self.ceilings[index])
    }

    pub(super) fn compute(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        self.fold(op, ty, operands)
            .or_else(|| self.is_bare.then(|| self.elementary(op, operands))?)
            .unwrap_or_else(|| self.emit(op, ty, operands))
    }

    /// An operation just as it is.
    pub(super) fn emit(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        let result = self.fresh(ty);
        self.push(Statement::Compute { result, op, operands: operands.to_vec() });
        let (&[left, right], Scalar::U32) = (operands, ty) else { return result };
        let Some(most) = self.bound(op, left, right) else { return result };
        if op == Op::Add && self.is_bare {
            let [(left, more), (right, rest)] = [left, right].map(|side| self.as_sum(side));
            if let Some(constant) = [left, right].iter().position(|side| side.index().is_none()) {
                self.sums.insert(result, ([right, left][constant], more + rest));
            }
        }
        self.at_most(result, most)
    }

    /// A `u32` as another plus a constant, which an address can keep apart.
    pub(super) fn as_sum(&self, value: Value) -> (Value, u32) {
        match value.as_int() {
            Some(constant) => (Value::uint(0), constant as u32),
            None => self.sums.get(&value).copied().unwrap_or((value, 0)),
        }
    }

    fn bound(&self, op: Op, left: Value, right: Value) -> Option<u32> {
        let (a, b) = (self.ceiling(left), self.ceiling(right));
        let is_exact = right.as_int().is_some();
        match op {
            Op::Add => a.checked_add(b),
            Op::Multiply => a.checked_mul(b),
            Op::And | Op::Min => Some(a.min(b)),
            Op::Remainder => Some(a.min(b.saturating_sub(1))),
            Op::Divide if is_exact => a.checked_div(b),
            Op::ShiftRight if is_exact => a.checked_shr(b),
            Op::ShiftLeft => a.checked_mul(1u32.checked_shl(b)?),
            _ => None,
        }
    }

    pub(super) fn fold(&self, op: Op, ty: Scalar, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::Convert | Op::Bitcast, &[same]) if same.ty == ty => Some(same),
            (Op::Convert | Op::Bitcast, &[value]) if !ty.is_float() => {
                Some(Value::int(ty, value.as_int()?))
            }
            (Op::Not, &[value]) if ty == Scalar::Bool => Some(Value::bool(value.as_int()? == 0)),
            (Op::Select, &[condition, accept, reject]) => {
                Some(if condition.as_int()? != 0 { accept } else { reject })
            }
            (_, &[left, right]) if !left.ty.is_float() => self.fold_integers(op, ty, left, right),
            _ => None,
        }
    }

    fn fold_integers(&self, op: Op, ty: Scalar, left: Value, right: Value) -> Option<Value> {
        let number = |value| Some(Value::int(ty, value));
        let left_is_below =
            |limit: i128| left.ty == Scalar::U32 && i128::from(self.ceiling(left)) < limit;
        match (op, left.as_int(), right.as_int()) {
            (Op::Add, Some(a), Some(b)) => number(a + b),
            (Op::Subtract, Some(a), Some(b)) => number(a - b),
            (Op::Multiply, Some(a), Some(b)) => number(a.wrapping_mul(b)),
            (Op::And, Some(a), Some(b)) => number(a & b),
            (Op::Min, Some(a), Some(b)) => number(a.min(b)),
            (Op::Equal, Some(a), Some(b)) => number((a == b).into()),
            (Op::Less, Some(a), Some(b)) => number((a < b).into()),
            (Op::NotEqual, Some(a), Some(b)) => number((a != b).into()),
            (Op::LessEqual, Some(a), Some(b)) => number((a <= b).into()),
            (Op::ShiftLeft, Some(a), Some(b @ 0..64)) => number(a << b),
            (Op::ShiftRight, Some(a), Some(b @ 0..64)) => number(a >> b),
            (Op::Divide, Some(a), Some(b)) => number(a.checked_div(b)?),
            (Op::Remainder, Some(a), Some(b)) => number(a.checked_rem(b)?),
            (Op::Less, _, Some(limit)) if left_is_below(limit) => number(1),
            (Op::And, _, Some(mask)) if (mask + 1).count_ones() == 1 && left_is_below(mask + 1) => {
                Some(left)
            }
            (Op::And | Op::Multiply, Some(0), _) | (Op::And | Op::Multiply, _, Some(0)) => {
                number(0)
            }
            (Op::Add | Op::Or, Some(0), _) | (Op::Multiply, Some(1), _) => Some(right),
            (Op::Add | Op::Subtract | Op::Or | Op::ShiftLeft | Op::ShiftRight, _, Some(0)) => {
                Some(left)
            }
            (Op::Multiply | Op::Divide, _, Some(1)) => Some(left),
            (Op::And, Some(1), _) if ty == Scalar::Bool => Some(right),
            (Op::And, _, Some(1)) if ty == Scalar::Bool => Some(left),
            _ => None,
        }
    }

    pub(super) fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.compute(op, operand.ty, &[operand])
    }

    pub(super) fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let compares = matches!(op, Op::Equal | Op::NotEqual | Op::Less | Op::LessEqual);
        self.compute(op, if compares { Scalar::Bool } else { left.ty }, &[left, right])
    }

    binary_ops!(add => Add, sub => Subtract, mul => Multiply, and => And, or => Or, min => Min, max => Max);
    binary_ops!(equal => Equal, less => Less);

    pub(super) fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.compute(Op::Select, accept.ty, &[condition, accept, reject])
    }

    pub(super) fn clamp(&mut self, value: Value, low: Value, high: Value) -> Value {
        let raised = self.max(value, low);
        self.min(raised, high)
    }

    pub(super) fn clamp_to(&mut self, value: Value, low: f64, high: f64) -> Value {
        self.clamp(value, Value::number(value.ty, low), Value::number(value.ty, high))
    }

    pub(super) fn math(&mut self, function: Math, operand: Value) -> Value {
        self.unary(Op::Math(function), operand)
    }

    pub(super) fn bitcast(&mut self, value: Value, ty: Scalar) -> Value {
        self.compute(Op::Bitcast, ty, &[value])
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Value {
        self.compute(Op::Builtin(builtin), Scalar::U32, &[])
    }

    pub(super) fn image(
        &mut self,
        op: ImageOp,
        image: MemoryId,
        operands: Vec<Value>,
        types: &[Scalar],
    ) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.push(Statement::Image { results: results.clone(), op, image, operands });
        results
    }
}
