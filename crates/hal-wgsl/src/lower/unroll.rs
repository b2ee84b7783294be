//! Loops, and unrolling the short counted ones for a target that only assembles.
//!
//! With its counter a constant, a body loses its bounds checks, and the private arrays that it
//! indexes can stay in registers.

use hal_core::Result;
use naga::{Expression, Handle};

use super::{Frame, Lowering};
use crate::ir::{Address, MemoryId, Op, Statement, Value, walk};
use crate::types::Shape;

const MOST_TRIPS: u64 = 32;
/// How many statements one loop may become.
const MOST_STATEMENTS: u64 = 8192;
/// How far before a loop its counter's first value is looked for.
const LOOK_BACK: usize = 8;

/// An operation on a counter and a constant.
struct WithConstant<'a> {
    counter: MemoryId,
    loaded: Value,
    op: Op,
    operands: &'a [Value],
    result: Value,
}

impl<'a> WithConstant<'a> {
    fn of(load: &Statement, compute: &'a Statement) -> Option<Self> {
        let (
            Statement::Load { results, address },
            &Statement::Compute { result, op, ref operands },
        ) = (load, compute)
        else {
            return None;
        };
        let (counter, loaded) = (address.memory, results[0]);
        Some(Self { counter, loaded, op, operands, result })
    }

    fn apply(&self, lowering: &Lowering<'_>, value: Value) -> Option<Value> {
        let known = |&operand: &Value| if operand == self.loaded { value } else { operand };
        let operands: Vec<_> = self.operands.iter().map(known).collect();
        lowering.builder.fold(self.op, self.result.ty, &operands).filter(|it| it.as_int().is_some())
    }
}

/// Whether a statement in a loop's body breaks out of that loop or continues it.
fn jumps(statement: &Statement, is_in_switch: bool) -> bool {
    match statement {
        Statement::Break => !is_in_switch,
        Statement::Continue => true,
        Statement::Loop { .. } => false,
        _ => {
            let is_in_switch = is_in_switch || matches!(statement, Statement::Switch { .. });
            statement.blocks().into_iter().flatten().any(|inner| jumps(inner, is_in_switch))
        }
    }
}

fn stores(block: &[Statement], memory: MemoryId) -> usize {
    let mut count = 0;
    walk(block, &mut |statement| {
        count += usize::from(
            matches!(statement, Statement::Store { address, .. } if address.memory == memory),
        )
    });
    count
}

impl Lowering<'_> {
    pub(super) fn repeat(
        &mut self,
        frame: &mut Frame<'_>,
        blocks: [&naga::Block; 2],
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let cost = self.builder.cost;
        frame.loop_depth += 1;
        let (body, ()) = self.nested(|lowering| lowering.statements(frame, blocks[0]))?;
        let (continuing, exit_if) = self.nested(|lowering| {
            lowering.statements(frame, blocks[1])?;
            break_if.map(|condition| lowering.scalar(frame, condition)).transpose()
        })?;
        let most_trips = MOST_TRIPS.min(MOST_STATEMENTS / (self.builder.cost - cost).max(1));
        let may_unroll = self.unrolls && exit_if.is_none();
        match may_unroll.then(|| self.count(frame, &body, &continuing, most_trips)).flatten() {
            Some((counter, values)) => self.unroll(frame, blocks, counter, &values)?,
            None => self.builder.push(Statement::Loop { body, continuing, exit_if }),
        }
        frame.loop_depth -= 1;
        Ok(())
    }

    /// The counter of a loop that only its first test ends, and each value that it takes.
    fn count(
        &self,
        frame: &Frame<'_>,
        body: &[Statement],
        continuing: &[Statement],
        most_trips: u64,
    ) -> Option<(MemoryId, Vec<Value>)> {
        let [load, compare, Statement::If { condition, accept, reject }, rest @ ..] = body else {
            return None;
        };
        let [.., reload, advance, Statement::Store { address, values }] =
            (if continuing.is_empty() { rest } else { continuing })
        else {
            return None;
        };
        let (test, step) = (WithConstant::of(load, compare)?, WithConstant::of(reload, advance)?);
        let counter = address.memory;
        let is_own_scalar = frame.locals.iter().any(|local| {
            local.address.memory == counter && matches!(local.ty.shape, Shape::Scalar(_))
        });
        let is_counted = matches!((&accept[..], &reject[..]), ([], [Statement::Break]))
            && (test.counter, test.result) == (counter, *condition)
            && (step.counter, step.result) == (counter, values[0])
            && is_own_scalar
            && !self.lent.contains(&counter)
            && stores(body, counter) + stores(continuing, counter) == 1
            && !rest.iter().any(|statement| jumps(statement, false));
        let mut values = vec![is_counted.then(|| self.first_value(frame, counter))??];
        while let Some(&value) = values.last().filter(|_| values.len() as u64 <= most_trips + 1) {
            if test.apply(self, value)? == Value::bool(false) {
                // Lowering a body again to run it once would double the work at each level.
                return (values.len() > 2).then_some((counter, values));
            }
            values.push(step.apply(self, value)?);
        }
        None
    }

    /// What a counter holds before the loop that has just been lowered.
    fn first_value(&self, frame: &Frame<'_>, counter: MemoryId) -> Option<Value> {
        // Outside loops, naga moves a constant initializer to the start of the function.
        let value = match self.builder.stores.get(&counter) {
            Some(&(initial, 2)) if frame.loop_depth == 1 => initial,
            _ => {
                let before = self.builder.block.iter().rev().take(LOOK_BACK);
                let mut plain = before.take_while(|statement| statement.blocks().is_empty());
                plain.find_map(|statement| match statement {
                    Statement::Store { address, values } if address.memory == counter => {
                        Some(values[0])
                    }
                    _ => None,
                })?
            }
        };
        value.as_int().map(|_| value)
    }

    fn unroll(
        &mut self,
        frame: &mut Frame<'_>,
        blocks: [&naga::Block; 2],
        counter: MemoryId,
        values: &[Value],
    ) -> Result<()> {
        let Some((&last, trips)) = values.split_last() else { return Ok(()) };
        for &value in trips {
            self.builder.counters.insert(counter, value);
            blocks.iter().try_for_each(|block| self.statements(frame, block))?;
        }
        self.builder.counters.remove(&counter);
        if !self.builder.block.last().is_some_and(Statement::leaves_block) {
            let address = Address::start_of(counter);
            self.builder.push(Statement::Store { address, values: vec![last] });
        }
        Ok(())
    }
}
