//! Unrolling counted loops: short ones wholly, and long ones in part.
//!
//! With its counter a constant, a body loses its bounds checks, and the private arrays that it indexes can
//! stay in registers.

use std::ptr;

use super::contents::Contents;
use super::{Consumer, Outcome, Simplifier};
use crate::ir::{Block, Op, Statement, Value, count, exit_of, walk};

const MOST_TRIPS: usize = 64;
/// How many statements one loop may become.
const MOST_STATEMENTS: usize = 8192;
/// Some compilers copy all that follows a barrier.
const MOST_BARRIERS: usize = 16;
/// The branches, calls and accesses to memory that a compiler is given for one loop.
const MOST_COSTLY: usize = 64;
/// How many trips and statements the body of a longer loop may become.
const STRIDE_LIMITS: (i128, usize) = (8, 512);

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

impl Simplifier<'_> {
    /// Writes each trip of a loop in turn, if it is known before each whether it runs.
    pub(super) fn unroll(
        &mut self,
        body: &Block,
        continuing: &Block,
        exit_if: Option<Value>,
    ) -> Outcome<bool> {
        let is_plain = self.expands.is_some()
            && !self.rolled.contains(&ptr::from_ref(body))
            && (continuing.is_empty() && exit_if.is_none())
            && body
                .iter()
                .all(|statement| exit_of(statement).is_some() || !jumps(statement, false));
        if !is_plain {
            return Ok(false);
        }
        let (mark, length, contents) = (self.facts.mark(), self.block.len(), self.contents.clone());
        let hoist = self.hoist.as_ref().map(|hoist| hoist.mark());
        if self.trips(body)? {
            return Ok(true);
        }
        self.facts.forget(mark);
        self.block.truncate(length);
        self.contents = contents;
        self.hoist.as_mut().zip(hoist).into_iter().for_each(|(hoist, mark)| hoist.forget(mark));
        self.rolled.insert(body);
        Ok(false)
    }

    fn costly(&self, block: &[Statement]) -> usize {
        let mut costly = 0;
        walk(block, &mut |statement| {
            let is_free = match statement.address() {
                Some(it) => {
                    it.terms.is_empty()
                        && it.guard.is_none()
                        && self.kernel.is_threads_own(it.memory)
                }
                None => matches!(statement, Statement::Compute { .. }),
            };
            costly += usize::from(!is_free && self.expands == Some(Consumer::Compiler));
        });
        costly
    }

    fn trips(&mut self, body: &Block) -> Outcome<bool> {
        let (mut size, mut barriers, mut costly) = (0, 0, 0);
        for _ in 0..=MOST_TRIPS {
            let start = self.block.len();
            for statement in body {
                match exit_of(statement).filter(|_| self.contents.is_some()) {
                    Some((condition, ends)) => match self.condition(condition).as_int() {
                        Some(truth) if (truth != 0) == ends => return Ok(true),
                        Some(_) => {}
                        None => return Ok(false),
                    },
                    None => self.statement(statement)?,
                }
            }
            walk(&self.block[start..], &mut |statement| {
                size += 1;
                barriers += usize::from(matches!(statement, Statement::Barrier(_)));
            });
            costly += self.costly(&self.block[start..]);
            if size > MOST_STATEMENTS
                || costly > MOST_COSTLY
                || barriers > MOST_BARRIERS
                || self.contents.is_none()
            {
                return Ok(self.contents.is_none());
            }
        }
        Ok(false)
    }

    /// A loop that makes several trips for each test, if its count is a known multiple of that. It has no calls.
    pub(super) fn in_strides(&self, repeat: &Statement, start: &Contents) -> Option<Statement> {
        use Statement::{Compute, Load, Loop, Store};
        let Loop { body, continuing, exit_if: None } = repeat else { return None };
        let [
            Load { results, address },
            Compute { result, op: Op::Less, operands: test },
            exit,
            work @ ..,
        ] = &body[..]
        else {
            return None;
        };
        let [
            ..,
            Compute { result: next, op: Op::Add, operands: step },
            Store { address: target, values },
        ] = work
        else {
            return None;
        };
        let (counter, mut stores) = (results[0], 0);
        walk(work, &mut |it| {
            stores += usize::from(matches!(it, Store { .. }) && it.memory() == Some(address.memory))
        });
        let is_counted = continuing.is_empty()
            && [address, target].iter().all(|it| it.terms.is_empty() && it.guard.is_none())
            && (target.memory, target.offset, stores) == (address.memory, address.offset, 1)
            && (test[0], step[0], values[0]) == (counter, counter, *next)
            && exit_of(exit) == Some((*result, false))
            && !work.iter().any(|statement| jumps(statement, false));
        let first =
            start.get((address.memory, address.offset)).filter(|_| is_counted)?.range.single()?;
        let (end, step) = (test[1].as_int()?, step[1].as_int().filter(|&step| step > 0)?);
        let trips = (end - first + step - 1) / step;
        let (size, costly) = (count(body), self.costly(work));
        let suits = |&stride: &i128| {
            trips % stride == 0
                && stride as usize * size <= STRIDE_LIMITS.1
                && stride as usize * costly <= MOST_COSTLY / 2
        };
        let stride = (2..=STRIDE_LIMITS.0)
            .rfind(suits)
            .filter(|_| trips > 0 && end + step <= counter.ty.range().1)?;

        // Testing for the last trip of each stride decides the tests between, and the checks that follow them.
        let last = Value::int(counter.ty, end - (stride - 1) * step);
        let early = Compute { result: *result, op: Op::Less, operands: vec![counter, last] };
        let head = [body[0].clone(), early, exit.clone()];
        let body = head.into_iter().chain((0..stride).flat_map(|_| body.clone())).collect();
        Some(Loop { body, continuing: Vec::new(), exit_if: None })
    }
}
