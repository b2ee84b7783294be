//! Version 1's PTX had loops with no counter, subgroup code for sm_50, and floats with no rounding named.

use std::collections::HashSet;

const DECLARE_COUNTER: &str =
    "    .reg .b64 %trips;\n    .reg .pred %spent;\n    mov.u64 %trips, 0;\n";

/// `ptxas` deletes an endless loop that has no side effects, and the bounds check that would end it. With
/// this on every back edge no loop is endless, although no thread lives to count that far.
const COUNT_TRIP: &str =
    "    add.u64 %trips, %trips, 1;\n    setp.eq.u64 %spent, %trips, 0;\n    @%spent ret;\n";

const WARP_INSTRUCTIONS: [&str; 3] = ["    vote.sync.", "    shfl.sync.", "    bar.warp.sync "];

/// Counts the trips of loops, raises the target where subgroups need it, and names the rounding of float
/// arithmetic so that it is not fused. The text has one kernel, with one instruction on each line.
pub(super) fn upgrade(text: &str, fast_math: bool) -> String {
    let uses_subgroups = WARP_INSTRUCTIONS.iter().any(|opcode| text.contains(opcode));
    let mut earlier_labels = HashSet::new();
    let mut upgraded = String::with_capacity(text.len());
    for line in text.lines() {
        if let Some(label) = line.strip_suffix(':') {
            earlier_labels.insert(label);
        }
        let target = line.split_once(" bra ").and_then(|(_, rest)| rest.strip_suffix(';'));
        if target.is_some_and(|label| earlier_labels.contains(label)) {
            upgraded += COUNT_TRIP;
        }
        if uses_subgroups && line.starts_with(".target sm_5") {
            upgraded += ".target sm_70";
        } else if !fast_math && can_be_fused(line) {
            upgraded += &line.replacen(".f", ".rn.f", 1);
        } else {
            upgraded += line;
        }
        upgraded.push('\n');
        if line == "{" {
            upgraded += DECLARE_COUNTER;
        }
    }
    upgraded
}

fn can_be_fused(line: &str) -> bool {
    ["    add.f", "    sub.f", "    mul.f"].iter().any(|opcode| line.starts_with(opcode))
}
