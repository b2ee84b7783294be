//! Loop bounding: giving every loop an end that compilers can rely on.
//!
//! C compilers and `ptxas` assume that a loop with no side effects ends, and so drop a bounds check that is its
//! only way out. A loop that is not seen to end therefore counts its trips down from 2⁶⁴, which it never uses
//! up in practice.
//!
//! Most strided loops, such as `for (; i < n; i += step)`, are saved from that in one of two ways.
//!
//! - With a constant step and no other way out, the loop ends unless `i` steps over all values from `n` up. Its
//!   bound is lowered to where that cannot happen. That changes only a loop that would never have ended.
//! - Otherwise it ends if `step` is positive and `n + step` does not wrap. Nearly every launch is like that, and
//!   runs a *version* of the loop that has no counter.

use std::mem;

use foldhash::HashMap;

use crate::analysis::captures::Captures;
use crate::analysis::invariants::Definitions;
use crate::analysis::termination::{self, Stride};
use crate::analysis::waits::can_version;
use crate::capabilities::{Capabilities, Consumer};
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Kernel, Loop, Op, Scalar, Statement, Value, leaves_loop, size};
use crate::rewrite::{Rewriter, rewrite};

/// A longer loop gains too little to be doubled.
const MAX_VERSIONED_SIZE: usize = 256;

pub(super) fn run(kernel: &mut Kernel, target: &Capabilities) {
    let captured = Captures::new(kernel).all();
    // The words of the counter, lowest first.
    let counter: &[Scalar] =
        if target.has_long_counters { &[Scalar::U64] } else { &[Scalar::U32; 2] };
    rewrite(kernel, |rewriter, statement| {
        let Statement::Loop(mut repeat) = statement else { return rewriter.push(statement) };
        if termination::must_end(rewriter.kernel, &captured, &repeat) {
            return rewriter.push(Statement::Loop(repeat));
        }
        let stride = termination::stride(rewriter.kernel, &captured, &repeat);
        if stride.as_ref().is_some_and(|it| lower_bound(rewriter, &mut repeat, it).is_some()) {
            return rewriter.push(Statement::Loop(repeat));
        }
        // Only an assembler is not slowed by a second copy.
        let ends = stride
            .filter(|_| target.consumer == Consumer::Assembler)
            .and_then(|stride| test_for_end(rewriter, &repeat, &stride));
        let Some(ends) = ends else { return push_counted(rewriter, repeat, counter) };
        let mut uncounted = vec![Statement::Loop(repeat.clone())];
        rewriter.kernel.renumber(&mut uncounted, &mut HashMap::default());
        let counted = rewriter.nested(|rewriter| push_counted(rewriter, repeat, counter));
        rewriter.push(Statement::If { condition: ends, accept: uncounted, reject: counted });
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

/// Makes a loop with a constant step end at the counter's greatest value, or else changes nothing.
///
/// If the step's lowest set bit is `b`, the counter comes to just one of the `b` greatest values of its type. A loop
/// that goes on there has gone on at every value that it can have, and so is endless.
fn lower_bound(rewriter: &mut Rewriter<'_>, repeat: &mut Loop, stride: &Stride) -> Option<()> {
    let position = stride.only_exit?;
    let step = stride.step.as_int().filter(|&step| step > 0)?;
    let definitions = Definitions::of(rewriter.kernel, &[&repeat.body, &repeat.continuing]);
    let Statement::If { condition, accept, reject } = &mut repeat.body[position] else {
        return None;
    };
    let [bound] = definitions.hoist(rewriter, [stride.bound])?;

    let scalar = bound.scalar();
    let first_of_greatest = scalar.max_value() + 1 - (1 << step.trailing_zeros());
    let limit = first_of_greatest - i128::from(stride.op == Op::LessEqual);
    let bound = rewriter.min(bound, Value::int(scalar, limit));
    let test = rewriter.nested(|code| *condition = code.binary(stride.op, stride.counter, bound));
    if leaves_loop(accept) {
        mem::swap(accept, reject);
    }
    repeat.body.splice(position..position, test);
    Some(())
}

/// Emits a `bool` that holds only if a strided loop ends, or else emits nothing.
fn test_for_end(rewriter: &mut Rewriter<'_>, repeat: &Loop, stride: &Stride) -> Option<Value> {
    if !can_version(repeat) || size(&repeat.body) + size(&repeat.continuing) >= MAX_VERSIONED_SIZE {
        return None;
    }
    let definitions = Definitions::of(rewriter.kernel, &[&repeat.body, &repeat.continuing]);
    let [bound, step] = definitions.hoist(rewriter, [stride.bound, stride.step])?;
    let scalar = step.scalar();
    let advances = rewriter.less(Value::zero(scalar), step);
    let room = rewriter.sub(Value::int(scalar, scalar.max_value()), step);
    let cannot_wrap = rewriter.less_equal(bound, room);
    Some(rewriter.and(advances, cannot_wrap))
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
    fn a_constant_step_lowers_the_bound_to_where_it_cannot_be_stepped_over() {
        check(
            |kernel| run(kernel, &capabilities(Format::SpirV)),
            &counting_by("48u32"),
            "
            @i = private u32[1]
            fn f(%n: u32, %step: u32) locals(@i) {
                %0: u32 = min %n, 4294967280u32
                loop {
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, %n
                    %1: bool = less %i, %0
                    if %1 {} else {
                        break
                    }
                    %next: u32 = add %i, 48u32
                    store @i[0] align 4, %next
                }
            }
            fn main() {}",
        );
    }

    #[test]
    fn with_any_other_step_it_counts_its_trips() {
        check(
            |kernel| run(kernel, &capabilities(Format::SpirV)),
            &counting_by("%step"),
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
                    %next: u32 = add %i, %step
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
