//! Runtime unrolling: making several trips at a time of a short loop whose count is not known.
//!
//! A thread that reads one number on each trip waits for memory on each. With four trips in a row and no test
//! between them, an assembler starts four loads together. The loop itself stays, for the trips that are left over.

use foldhash::HashMap;

use crate::analysis::captures::Captures;
use crate::analysis::invariants::Definitions;
use crate::analysis::termination::{self, Stride};
use crate::analysis::waits::can_version;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Footprint, Kernel, Loop, Op, Statement, Value, any, continues, size};
use crate::rewrite::{Rewriter, rewrite};

/// How many trips become one.
const FACTOR: i128 = 4;
/// A loop with more statements has work of its own to do while it waits.
const MAX_SIZE: usize = 80;

pub(super) fn run(kernel: &mut Kernel) {
    let captured = Captures::new(kernel).all();
    rewrite(kernel, |code, statement| {
        let Statement::Loop(mut repeat) = statement else { return code.push(statement) };
        if gains(code.kernel, &repeat)
            && let Some(stride) = termination::stride(code.kernel, &captured, &repeat)
            && let Some(unrolled) = unroll(code, &repeat, &stride)
        {
            code.push(Statement::Loop(unrolled));
            repeat.is_cold = true;
        }
        code.push(Statement::Loop(repeat));
    });
}

/// Whether a loop is short, and reads a buffer with no bounds check. One that has checks is for the edges.
fn gains(kernel: &Kernel, repeat: &Loop) -> bool {
    let reads_freely = |statement: &Statement| {
        matches!(statement, Statement::Load { address, .. }
            if kernel.memory(address.memory).binding().is_some()
                && !address.terms.is_empty()
                && address.guard.is_none_or(|guard| guard == Value::bool(true)))
    };
    !repeat.is_cold
        && repeat.continuing.is_empty()
        && !continues(&repeat.body)
        && can_version(repeat)
        && size(&repeat.body) <= MAX_SIZE
        && repeat.body.iter().any(reads_freely)
}

/// A loop that makes [`FACTOR`] trips at a time, for as long as the last of them would pass the test.
fn unroll(code: &mut Rewriter<'_>, repeat: &Loop, stride: &Stride) -> Option<Loop> {
    let exit = stride.only_exit.filter(|&exit| repeat.body[exit].break_condition().is_some())?;
    let steps = |it: &Statement| it.effects().writes == Footprint::Memory(stride.variable.memory);
    if stride.op != Op::Less || any(&repeat.body[..exit], &steps) {
        return None;
    }
    let definitions = Definitions::of(code.kernel, &[&repeat.body]);
    let [bound, step] = definitions.hoist(code, [stride.bound, stride.step])?;
    let limit = limit_of_first_trip(code, bound, step);

    let mut body = code.nested(|code| {
        let counter = code.load(bound.ty, stride.variable.clone());
        let condition = code.less(counter, limit);
        code.push(Statement::If { condition, accept: Vec::new(), reject: vec![Statement::Break] });
    });
    for _ in 0..FACTOR {
        let mut trip = repeat.body.clone();
        trip.remove(exit);
        code.kernel.renumber(&mut trip, &mut HashMap::default());
        body.extend(trip);
    }
    Some(Loop { body, ..Loop::default() })
}

/// What the first of the trips must start below, for the last to start below `bound`. Where that would wrap, it is
/// the type's least value, which nothing is below.
fn limit_of_first_trip(code: &mut Rewriter<'_>, bound: Value, step: Value) -> Value {
    let scalar = step.scalar();
    let least = Value::int(scalar, scalar.min_value());
    let greatest_step = Value::int(scalar.unsigned(), scalar.max_value() / FACTOR);
    let unsigned_step = code.bitcast(step, scalar.unsigned());
    let is_small = code.less_equal(unsigned_step, greatest_step);

    let span = code.mul(step, Value::int(scalar, FACTOR - 1));
    let least_bound = code.add(least, span);
    let bound = code.max(bound, least_bound);
    let limit = code.sub(bound, span);
    code.select(is_small, limit, least)
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    fn reading(guard: &str) -> String {
        format!(
            "
            @x = storage(read) argument(0) stride(4) element(u32)
            @i = private u32[1]
            fn f(%n: u32, %is_inside: bool) locals(@i) {{
                loop {{
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, %n
                    if %goes_on {{}} else {{ break }}
                    %x: u32 = load @x[%i * 4] align 4 {guard}
                    %next: u32 = add %i, 64u32
                    store @i[0] align 4, %next
                }}
            }}
            fn main() {{}}"
        )
    }

    #[test]
    fn four_trips_share_one_test_and_the_loop_takes_the_rest() {
        let trip = |copy: &str| {
            format!(
                "%i{copy}: u32 = load @i[0] align 4
                %goes_on{copy}: bool = less %i{copy}, %n
                %x{copy}: u32 = load @x[%i{copy} * 4] align 4
                %next{copy}: u32 = add %i{copy}, 64u32
                store @i[0] align 4, %next{copy}\n"
            )
        };
        let trips = ["", ".2", ".3", ".4"].map(trip).concat();
        let after = format!(
            "
            @x = storage(read) argument(0) stride(4) element(u32)
            @i = private u32[1]
            fn f(%n: u32, %is_inside: bool) locals(@i) {{
                %0: u32 = max %n, 192u32
                %1: u32 = subtract %0, 192u32
                loop {{
                    %2: u32 = load @i[0] align 4
                    %3: bool = less %2, %1
                    if %3 {{}} else {{
                        break
                    }}
                    {trips}
                }}
                loop cold {{
                    %i.5: u32 = load @i[0] align 4
                    %goes_on.5: bool = less %i.5, %n
                    if %goes_on.5 {{}} else {{
                        break
                    }}
                    %x.5: u32 = load @x[%i.5 * 4] align 4
                    %next.5: u32 = add %i.5, 64u32
                    store @i[0] align 4, %next.5
                }}
            }}
            fn main() {{}}"
        );
        check(run, &reading(""), &after);
    }

    #[test]
    fn a_loop_that_checks_its_reads_stays_as_it_is() {
        check_unchanged(run, &reading("when %is_inside"));
    }
}
