//! Loop bounding: giving every loop an end that compilers can rely on.
//!
//! C compilers and `ptxas` assume that a loop with no side effects ends, and so drop a bounds check that is its
//! only way out. A loop that is not seen to end therefore counts its trips down from 2⁶⁴, which it never uses
//! up in practice.
//!
//! *Loop versioning* saves most strided loops from that. `for (; i < n; i += step)` ends if `step` is positive and
//! `n + step` does not wrap. Nearly every launch is like that, and runs a copy of the loop that has no counter.

use foldhash::HashMap;

use crate::analysis::captures::Captures;
use crate::analysis::invariants::{Expression, LoopValues};
use crate::analysis::termination::{self, Termination};
use crate::analysis::waits::can_version;
use crate::capabilities::{Capabilities, Consumer};
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Kernel, Loop, Scalar, Statement, Value, size, walk};
use crate::rewrite::{Draft, Rewriter, rewrite};

/// A longer loop gains too little to be doubled.
const MAX_VERSIONED_SIZE: usize = 256;
/// How far a bound or a step is followed back.
const MAX_DEPTH: u32 = 6;

pub(super) fn run(kernel: &mut Kernel, target: &Capabilities) {
    let captured = Captures::new(kernel).all();
    // The words of the counter, lowest first.
    let counter: &[Scalar] =
        if target.has_long_counters { &[Scalar::U64] } else { &[Scalar::U32; 2] };
    rewrite(kernel, |rewriter, statement| {
        let Statement::Loop(repeat) = statement else { return rewriter.push(statement) };
        let ends = match termination::analyze(rewriter.kernel, &captured, &repeat) {
            Termination::Certain => Value::bool(true),
            // Only an assembler is not slowed by a second copy.
            Termination::Strided { bound, step } if target.consumer == Consumer::Assembler => {
                test_for_end(rewriter, &repeat, bound, step).unwrap_or(Value::bool(false))
            }
            Termination::Strided { .. } | Termination::Unknown => Value::bool(false),
        };
        match ends.as_bool() {
            Some(true) => rewriter.push(Statement::Loop(repeat)),
            Some(false) => push_counted(rewriter, repeat, counter),
            None => {
                let mut uncounted = vec![Statement::Loop(repeat.clone())];
                rewriter.kernel.renumber(&mut uncounted, &mut HashMap::default());
                let counted = rewriter.nested(|rewriter| push_counted(rewriter, repeat, counter));
                rewriter.push(Statement::If {
                    condition: ends,
                    accept: uncounted,
                    reject: counted,
                });
            }
        }
    });
}

/// Emits a loop that also leaves when a count of its trips runs out.
fn push_counted(rewriter: &mut Rewriter<'_>, mut repeat: Loop, counter: &[Scalar]) {
    let mut words = Vec::new();
    for &scalar in counter {
        let word = rewriter.add_local("trips_left", scalar);
        rewriter.store(word.clone(), Value::int(scalar, scalar.max_value()));
        words.push((word, scalar));
    }
    let head = rewriter.nested(|rewriter| {
        // Each word goes down by one when the word below it has come to zero.
        let mut borrows = Value::bool(true);
        for (word, scalar) in words {
            let before = rewriter.load(scalar, word.clone());
            let step = rewriter.select(borrows, Value::int(scalar, 1), Value::zero(scalar));
            let after = rewriter.sub(before, step);
            rewriter.store(word, after);
            borrows = rewriter.equal(after, Value::zero(scalar));
        }
        rewriter.push(Statement::break_if(borrows));
    });
    repeat.body.splice(..0, head);
    rewriter.push(Statement::Loop(repeat));
}

/// The expression of each value that a loop defines, where it has one.
struct Definitions(HashMap<Value, Option<Expression>>);

impl LoopValues for Definitions {
    fn is_inside(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    fn expression(&self, value: Value) -> Option<&Expression> {
        self.0.get(&value)?.as_ref()
    }
}

/// Emits a `bool` that holds only if a strided loop ends, or else emits nothing.
fn test_for_end(
    rewriter: &mut Rewriter<'_>,
    repeat: &Loop,
    bound: Value,
    step: Value,
) -> Option<Value> {
    if !can_version(repeat) || size(&repeat.body) + size(&repeat.continuing) >= MAX_VERSIONED_SIZE {
        return None;
    }
    let mut definitions = Definitions(HashMap::default());
    for block in [&repeat.body, &repeat.continuing] {
        walk(block, &mut |statement| {
            for &result in statement.results() {
                definitions.0.insert(result, Expression::of(rewriter.kernel, statement));
            }
        });
    }
    let mut test = Draft::new(rewriter.kernel);
    let bound = definitions.recompute(&mut test, bound, MAX_DEPTH)?;
    let step = definitions.recompute(&mut test, step, MAX_DEPTH)?;
    let scalar = step.scalar();
    let advances = test.less(Value::zero(scalar), step);
    let room = test.sub(Value::int(scalar, scalar.max_value()), step);
    let cannot_wrap = test.less_equal(bound, room);
    let ends = test.and(advances, cannot_wrap);
    let code = test.block;
    rewriter.block_mut().extend(code);
    Some(ends)
}

#[cfg(test)]
mod tests {
    use hal_core::Format;

    use super::super::testing::{capabilities, check, check_unchanged};
    use super::run;

    fn counting_by(step: &str) -> String {
        format!(
            "
            @i = private u32[1]
            fn f(%n: u32, %step: u32) locals(@i) {{
                loop {{
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, %n
                    if %goes_on {{}} else {{ break }}
                    %next: u32 = add %i, {step}
                    store @i[0] align 4, %next
                }}
            }}
            fn main() {{}}"
        )
    }

    #[test]
    fn a_loop_that_must_end_needs_no_counter() {
        check_unchanged(|kernel| run(kernel, &capabilities(Format::SpirV)), &counting_by("1u32"));
    }

    #[test]
    fn one_that_may_step_over_its_bound_counts_its_trips() {
        check(
            |kernel| run(kernel, &capabilities(Format::SpirV)),
            &counting_by("2u32"),
            "
            @i = private u32[1]
            @trips_left = private u32[1]
            @trips_left.2 = private u32[1]
            fn f(%n: u32, %step: u32) locals(@i, @trips_left, @trips_left.2) {
                store @trips_left[0] align 4, 4294967295u32
                store @trips_left.2[0] align 4, 4294967295u32
                loop {
                    %0: u32 = load @trips_left[0] align 4
                    %1: u32 = subtract %0, 1u32
                    store @trips_left[0] align 4, %1
                    %2: bool = equal %1, 0u32
                    %3: u32 = load @trips_left.2[0] align 4
                    %4: u32 = select %2, 1u32, 0u32
                    %5: u32 = subtract %3, %4
                    store @trips_left.2[0] align 4, %5
                    %6: bool = equal %5, 0u32
                    if %6 {
                        break
                    }
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, %n
                    if %goes_on {} else {
                        break
                    }
                    %next: u32 = add %i, 2u32
                    store @i[0] align 4, %next
                }
            }
            fn main() {}",
        );
    }

    #[test]
    fn for_an_assembler_it_also_gets_a_version_without_the_counter() {
        check(
            |kernel| run(kernel, &capabilities(Format::Ptx)),
            &counting_by("%step"),
            "
            @i = private u32[1]
            @trips_left = private u64[1]
            fn f(%n: u32, %step: u32) locals(@i, @trips_left) {
                %0: bool = less 0u32, %step
                %1: u32 = subtract 4294967295u32, %step
                %2: bool = less_equal %n, %1
                %3: bool = and %0, %2
                if %3 {
                    loop {
                        %i: u32 = load @i[0] align 4
                        %goes_on: bool = less %i, %n
                        if %goes_on {} else {
                            break
                        }
                        %next: u32 = add %i, %step
                        store @i[0] align 4, %next
                    }
                } else {
                    store @trips_left[0] align 8, 18446744073709551615u64
                    loop {
                        %4: u64 = load @trips_left[0] align 8
                        %5: u64 = subtract %4, 1u64
                        store @trips_left[0] align 8, %5
                        %6: bool = equal %5, 0u64
                        if %6 {
                            break
                        }
                        %i.2: u32 = load @i[0] align 4
                        %goes_on.2: bool = less %i.2, %n
                        if %goes_on.2 {} else {
                            break
                        }
                        %next.2: u32 = add %i.2, %step
                        store @i[0] align 4, %next.2
                    }
                }
            }
            fn main() {}",
        );
    }
}
