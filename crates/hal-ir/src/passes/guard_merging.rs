//! Guard merging: making one test of a kernel's own `if` and the bounds check inside it.
//!
//! `if i < n { y[i] += x[i]; }` does nothing where the check on `y[i]` fails, so that check joins the condition.
//! The same holds for `var v = 0; if i < n { v = x[i]; }`, where a failed read puts zero in the place of zero.

use foldhash::{HashMap, HashSet};

use crate::analysis::invariants::Definitions;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Block, Footprint, Kernel, MemoryId, Op, Statement, Value};
use crate::rewrite::rewrite_blocks;

/// The elements of private variables that are known to hold zero, as offsets by variable.
#[derive(Default)]
struct Zeros(HashMap<MemoryId, HashSet<u64>>);

impl Zeros {
    fn update(&mut self, kernel: &Kernel, statement: &Statement) {
        let effects = statement.effects();
        match (statement, effects.writes) {
            (Statement::Store { address, value }, _)
                if address.is_fixed()
                    && value.bits() == Some(0)
                    && kernel.memory(address.memory).is_private() =>
            {
                self.0.entry(address.memory).or_default().insert(address.offset);
            }
            (_, Footprint::Memory(memory)) => _ = self.0.remove(&memory),
            (_, Footprint::Nothing) if !effects.branches => {}
            _ => self.0.clear(),
        }
    }
}

pub(super) fn run(kernel: &mut Kernel) {
    rewrite_blocks(kernel, |code, block| {
        let mut zeros = Zeros::default();
        for mut statement in block {
            if let Statement::If { condition, accept, reject } = &mut statement
                && reject.is_empty()
                && let Some(guard) = deciding_guard(accept, &zeros)
                && let Some([holds]) = Definitions::of(code.kernel, &[accept]).hoist(code, [guard])
            {
                *condition = code.and(*condition, holds);
                for address in accept.iter_mut().flat_map(Statement::addresses_mut) {
                    address.guard.take_if(|own| *own == guard);
                }
            }
            zeros.update(code.kernel, &statement);
            code.push(statement);
        }
    });
}

/// The guard without which a block changes nothing, if there is one.
fn deciding_guard(block: &Block, zeros: &Zeros) -> Option<Value> {
    // These values are zero where their guards are false.
    let mut guards_of_reads = HashMap::default();
    let mut deciding = None;
    for statement in block {
        match statement {
            Statement::Load { result, address } => {
                guards_of_reads.extend(address.guard.map(|guard| (*result, guard)));
            }
            Statement::Compute { result, op: Op::Extract(_), operands } => {
                let guard = guards_of_reads.get(&operands[0]).copied();
                guards_of_reads.extend(guard.map(|guard| (*result, guard)));
            }
            Statement::Store { address, value } => {
                let replaces_zero = address.is_fixed()
                    && zeros.0.get(&address.memory).is_some_and(|it| it.contains(&address.offset));
                let guard =
                    if replaces_zero { *guards_of_reads.get(value)? } else { address.guard? };
                if *deciding.get_or_insert(guard) != guard {
                    return None;
                }
            }
            _ if statement.effects().is_removable() => {}
            _ => return None,
        }
    }
    deciding
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    fn kernel(before: &str, condition: &str, inside: &str) -> String {
        format!(
            "
            @x = storage(read_write) argument(0) stride(4) element(u32)
            @v = private u32[1]
            fn f(%i: u32, %is_wanted: bool, %other: bool) locals(@v) {{
                {before}
                if {condition} {{
                    {inside}
                }}
            }}
            fn main() {{}}"
        )
    }

    const CHECK: &str = "%length: u32 = length @x\n%is_inside: bool = less %i, %length";

    #[test]
    fn the_guard_of_the_only_write_joins_the_condition() {
        let work = |guard: &str| {
            format!(
                "{CHECK}
                %old: u32 = load @x[%i * 4] align 4{guard}
                store @x[%i * 4] align 4{guard}, %old"
            )
        };
        let test = "%0: u32 = length @x\n%1: bool = less %i, %0\n%2: bool = and %is_wanted, %1";
        check(
            run,
            &kernel("", "%is_wanted", &work(" when %is_inside")),
            &kernel(test, "%2", &work("")),
        );
    }

    #[test]
    fn so_does_that_of_a_read_into_a_variable_that_holds_zero_and_no_other_number() {
        let read = |guard: &str| {
            format!("%x: u32 = load @x[%i * 4] align 4{guard}\nstore @v[0] align 4, %x")
        };
        let zeroing = "store @v[0] align 4, 0u32";
        check(
            run,
            &kernel(zeroing, "%is_wanted", &read(" when %other")),
            &kernel(&format!("{zeroing}\n%0: bool = and %is_wanted, %other"), "%0", &read("")),
        );
        let refilled = format!("{zeroing}\nstore @v[0] align 4, %i");
        check_unchanged(run, &kernel(&refilled, "%is_wanted", &read(" when %other")));
    }

    #[test]
    fn writes_with_different_guards_keep_them() {
        let work = format!(
            "{CHECK}
            store @x[%i * 4] align 4 when %is_inside, 1u32
            store @x[0] align 4 when %other, 2u32"
        );
        check_unchanged(run, &kernel("", "%is_wanted", &work));
    }
}
