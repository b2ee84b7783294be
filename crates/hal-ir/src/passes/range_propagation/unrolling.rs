//! Loop unrolling: short counted loops are unrolled fully, and longer ones in part.
//!
//! With its induction variable a constant, a body loses its bounds checks, and the private arrays that it
//! indexes can stay in registers.

use std::{iter, ptr, slice};

use super::variables::{Element, Variables};
use super::{Budgeted, Propagator};
use crate::capabilities::Consumer;
use crate::ir::{Block, Footprint, Loop, Op, Statement, Value, any, jumps_out, size, walk};

/// The most trips of a loop that is unrolled fully.
const MAX_TRIPS: usize = 64;
/// The most statements that such a loop may become.
const MAX_SIZE: usize = 8192;
/// How many times that it may become, in a kernel that uses matrix units.
const MATRIX_SCALE: usize = 2;
/// The most barriers among those, if a compiler is to read them. Some copy all that follows a barrier.
const MAX_BARRIERS: usize = 16;
/// The most branches, calls and accesses to memory among those, if a compiler is to read them.
const MAX_COSTLY: usize = 64;
/// The most copies that the body of a longer loop may become.
const MAX_FACTOR: usize = 8;
/// The most statements that those copies may have together.
const MAX_PARTIAL_SIZE: usize = 512;

/// A loop of the form `for (i = first; i < end; i += step)`, where all three are constants.
struct CountedLoop<'a> {
    /// The statement that loads `i`.
    load: &'a Statement,
    /// The statement that leaves the loop.
    exit: &'a Statement,
    /// The rest of the body, which ends by stepping `i`.
    work: &'a [Statement],
    counter: Value,
    test: Value,
    first: i128,
    end: i128,
    step: i128,
}

impl<'a> CountedLoop<'a> {
    /// `start` is what the variables hold before the loop, which has no calls.
    fn recognize(repeat: &'a Loop, start: &Variables) -> Option<Self> {
        use Statement::{Compute, Load, Store};
        let [
            load @ Load { result: counter, address },
            Compute { result: test, op: Op::Less, operands: compared },
            exit,
            work @ ..,
        ] = &repeat.body[..]
        else {
            return None;
        };
        let [
            ..,
            Compute { result: next, op: Op::Add, operands: added },
            Store { address: target, value },
        ] = work
        else {
            return None;
        };
        let mut writes = 0;
        walk(work, &mut |statement| {
            writes += usize::from(statement.effects().writes == Footprint::Memory(address.memory));
        });
        let is_tested_first =
            compared[0] == *counter && exit.break_condition() == Some((*test, false));
        let is_stepped_last = added[0] == *counter && value == next && writes == 1;
        let is_one_element = address.is_fixed()
            && target.is_fixed()
            && target.memory == address.memory
            && target.offset == address.offset;
        let has_no_other_exit =
            repeat.continuing.is_empty() && repeat.exit_if.is_none() && !jumps_out(work);
        if !(is_tested_first && is_stepped_last && is_one_element && has_no_other_exit) {
            return None;
        }
        let element = Element { variable: address.memory, offset: address.offset };
        Some(Self {
            load,
            exit,
            work,
            counter: *counter,
            test: *test,
            first: start.get(element)?.range.single()?,
            end: compared[1].as_int()?,
            step: added[1].as_int().filter(|&step| step > 0)?,
        })
    }
}

impl Propagator<'_> {
    /// Writes each trip of a loop in turn, if it is known before each whether it runs. Returns whether it did.
    pub(super) fn unroll_fully(&mut self, repeat: &Loop) -> Budgeted<bool> {
        let is_simple = |statement: &Statement| {
            statement.break_condition().is_some() || !jumps_out(slice::from_ref(statement))
        };
        let may_unroll = self.expand_for.is_some()
            && !self.rolled_loops.contains(&ptr::from_ref(repeat))
            && !repeat.is_cold
            && repeat.continuing.is_empty()
            && repeat.exit_if.is_none()
            && repeat.body.iter().all(is_simple);
        if !may_unroll {
            return Ok(false);
        }
        let checkpoint = self.facts.checkpoint();
        let length = self.block.len();
        let variables = self.variables.clone();
        let proofs = self.predication.as_ref().map_or(0, |predication| predication.proofs.len());
        if self.write_trips(&repeat.body)? {
            return Ok(true);
        }
        self.facts.roll_back(checkpoint);
        self.block.truncate(length);
        self.variables = variables;
        if let Some(predication) = &mut self.predication {
            predication.proofs.truncate(proofs);
        }
        self.rolled_loops.insert(repeat);
        Ok(false)
    }

    /// Returns whether the loop came to its end within the limits.
    fn write_trips(&mut self, body: &Block) -> Budgeted<bool> {
        let mut total_size = 0;
        let mut barriers = 0;
        let mut costly = 0;
        // An array of matrices stays in registers only if the loops over it are unrolled.
        let is_worth_more = self.uses_matrix_units && self.indexes_private_memory(body);
        let scale = if is_worth_more { MATRIX_SCALE } else { 1 };
        for _ in 0..=MAX_TRIPS {
            let start = self.block.len();
            for statement in body {
                match statement.break_condition().filter(|_| self.variables.is_some()) {
                    Some((condition, breaks_on)) => match self.condition(condition).as_bool() {
                        Some(holds) if holds == breaks_on => return Ok(true),
                        Some(_) => {}
                        None => return Ok(false),
                    },
                    None => self.statement(statement)?,
                }
            }
            if self.variables.is_none() {
                return Ok(true);
            }
            let trip = &self.block[start..];
            total_size += size(trip);
            costly += self.costly_statements(trip);
            walk(trip, &mut |it| barriers += usize::from(matches!(it, Statement::Barrier(_))));
            if total_size > scale * MAX_SIZE
                || (costly > MAX_COSTLY && !is_worth_more)
                || (barriers > MAX_BARRIERS && self.expand_for == Some(Consumer::Compiler))
            {
                break;
            }
        }
        Ok(false)
    }

    fn indexes_private_memory(&self, block: &Block) -> bool {
        any(block, &|statement| {
            statement.address().is_some_and(|address| {
                !address.terms.is_empty() && self.kernel.memory(address.memory).is_private()
            })
        })
    }

    /// How many of the statements slow a compiler down. An assembler minds none.
    fn costly_statements(&self, block: &[Statement]) -> usize {
        if self.expand_for != Some(Consumer::Compiler) {
            return 0;
        }
        let mut costly = 0;
        walk(block, &mut |statement| {
            let is_free = match statement.address() {
                Some(address) => {
                    address.is_fixed() && !self.kernel.memory(address.memory).is_shared()
                }
                None => matches!(statement, Statement::Compute { .. }),
            };
            costly += usize::from(!is_free);
        });
        costly
    }

    /// A loop that makes several trips of a counted loop at a time, if the count is a multiple of that.
    ///
    /// Each copy of the body defines the same values, so the caller must renumber the loop.
    pub(super) fn unroll_partly(&self, repeat: &Loop, start: &Variables) -> Option<Loop> {
        let CountedLoop { load, exit, work, counter, test, first, end, step } =
            CountedLoop::recognize(repeat, start)?;
        let trips = (end - first + step - 1) / step;
        if trips <= 0 || end + step > counter.scalar().max_value() {
            return None;
        }
        let body_size = size(&repeat.body);
        let costly = self.costly_statements(work);
        let factor = (2..=MAX_FACTOR).rfind(|&factor| {
            trips % factor as i128 == 0
                && factor * body_size <= MAX_PARTIAL_SIZE
                && factor * costly <= MAX_COSTLY / 2
        })?;

        // One test for the last copy decides the tests of all copies, and the bounds checks that follow from
        // those. The next run of the pass removes them.
        let last_start = Value::int(counter.scalar(), end - (factor as i128 - 1) * step);
        let compare =
            Statement::Compute { result: test, op: Op::Less, operands: vec![counter, last_start] };
        let copies = iter::repeat_n(repeat.body.clone(), factor).flatten();
        let body = [load.clone(), compare, exit.clone()].into_iter().chain(copies).collect();
        Some(Loop { body, ..Loop::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::super::run_and_sweep;
    use crate::capabilities::Consumer;
    use crate::passes::testing::check;

    fn filling(trips: u32) -> String {
        format!(
            "
            @tile = workgroup u32[{trips}]
            @i = private u32[1]
            fn main() locals(@i) {{
                store @i[0] align 4, 0u32
                loop {{
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, {trips}u32
                    if %goes_on {{}} else {{ break }}
                    store @tile[%i * 4] align 4 when %goes_on, 7u32
                    %next: u32 = add %i, 1u32
                    store @i[0] align 4, %next
                }}
            }}"
        )
    }

    #[test]
    fn a_short_loop_is_unrolled_fully() {
        check(
            run_and_sweep(Some(Consumer::Assembler)),
            &filling(3),
            "
            @tile = workgroup u32[3]
            @i = private u32[1]
            fn main() locals(@i) {
                store @tile[0] align 4, 7u32
                store @tile[4] align 4, 7u32
                store @tile[8] align 4, 7u32
            }",
        );
    }

    #[test]
    fn a_long_loop_is_unrolled_by_a_factor_of_its_count() {
        check(
            run_and_sweep(Some(Consumer::Assembler)),
            &filling(2 * 101),
            "
            @tile = workgroup u32[202]
            @i = private u32[1]
            fn main() locals(@i) {
                store @i[0] align 4, 0u32
                loop {
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, 201u32
                    if %goes_on {} else {
                        break
                    }
                    store @tile[%i * 4] align 4, 7u32
                    %next: u32 = add %i, 1u32
                    store @i[0] align 4, %next
                    store @tile[%i * 4 + 4] align 4, 7u32
                    %next.2: u32 = add %next, 1u32
                    store @i[0] align 4, %next.2
                }
            }",
        );
    }
}
