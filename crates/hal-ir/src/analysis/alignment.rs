//! The powers of two that integers are known to be multiples of.
//!
//! Each value, private variable and parameter starts as a multiple of everything, and loses what any of its
//! definitions does not bear out. Wrapping around keeps such a multiple.

use foldhash::HashMap;

use crate::ir::{Kernel, MemoryId, Op, Statement, Value};

/// No access is wider than 2 to this power.
const MAX_ZEROS: u32 = 4;
/// If so many rounds do not settle it, nothing is known.
const MAX_ROUNDS: u32 = 12;

/// How many of the low bits of each value are zero.
pub(crate) struct Alignments {
    values: Vec<u32>,
    variables: HashMap<MemoryId, u32>,
    has_changed: bool,
}

impl Alignments {
    pub(crate) fn new(kernel: &Kernel) -> Self {
        let values = vec![MAX_ZEROS; kernel.value_count()];
        let mut known = Self { values, variables: HashMap::default(), has_changed: false };
        for _ in 0..MAX_ROUNDS {
            kernel.walk(|statement| known.visit(kernel, statement));
            if !std::mem::take(&mut known.has_changed) {
                return known;
            }
        }
        known.values.clear();
        known
    }

    /// Whether a value times `scale` is a multiple of a power of two.
    pub(crate) fn is_multiple(&self, value: Value, scale: u64, of: u64) -> bool {
        self.zeros(value) + scale.trailing_zeros() >= of.trailing_zeros()
    }

    fn zeros(&self, value: Value) -> u32 {
        match value.bits() {
            Some(bits) => bits.trailing_zeros().min(MAX_ZEROS),
            None => value.index().and_then(|index| self.values.get(index)).copied().unwrap_or(0),
        }
    }

    fn limit(&mut self, value: Value, zeros: u32) {
        if let Some(index) = value.index().filter(|&index| zeros < self.values[index]) {
            self.values[index] = zeros;
            self.has_changed = true;
        }
    }

    fn visit(&mut self, kernel: &Kernel, statement: &Statement) {
        let is_private =
            statement.address().is_some_and(|it| kernel.memory(it.memory).is_private());
        let zeros = match statement {
            Statement::Compute { result, op, operands } if result.scalar().is_integer() => {
                self.of_operation(*op, operands)
            }
            Statement::Load { address, .. } if is_private => {
                self.variables.get(&address.memory).copied().unwrap_or(MAX_ZEROS)
            }
            Statement::Store { address, value } if is_private => {
                let zeros = self.zeros(*value);
                let known = self.variables.entry(address.memory).or_insert(MAX_ZEROS);
                self.has_changed |= zeros < *known;
                *known = zeros.min(*known);
                return;
            }
            Statement::Call { function, arguments, .. } => {
                for (&param, &argument) in kernel.function(*function).params.iter().zip(arguments) {
                    self.limit(param, self.zeros(argument));
                }
                0
            }
            Statement::Intrinsic(intrinsic) => {
                if let crate::ir::IntrinsicOp::MapElements(function) = intrinsic.op {
                    kernel.function(function).params.iter().for_each(|&param| self.limit(param, 0));
                }
                0
            }
            _ => 0,
        };
        for &result in statement.results() {
            self.limit(result, zeros);
        }
    }

    fn of_operation(&self, op: Op, operands: &[Value]) -> u32 {
        let zeros = |index: usize| self.zeros(operands[index]);
        match op {
            Op::Bitcast | Op::Convert
                if operands[0].ty.is_scalar() && operands[0].scalar().is_integer() =>
            {
                zeros(0)
            }
            Op::Add | Op::Subtract | Op::Or | Op::Xor | Op::Min | Op::Max | Op::Remainder => {
                zeros(0).min(zeros(1))
            }
            Op::Select => zeros(1).min(zeros(2)),
            Op::Multiply => zeros(0) + zeros(1),
            Op::And => zeros(0).max(zeros(1)),
            Op::ShiftLeft => zeros(0) + operands[1].bits().map_or(0, |count| count as u32),
            _ => 0,
        }
    }
}
