//! Branches that only choose between values, as `selp` does.
//!
//! An undefined condition does no harm there, and only makes the chosen values undefined. CUB's raking scan
//! relies on that: it applies the user's operator to the padding of its last segment, and drops the results.

use smallvec::SmallVec;

use crate::cfg::ControlFlowGraph;
use crate::ir::{Form, Function, Module, Opcode, Operand, Register};

/// The two sides of a choice have at most this many instructions together.
const MAX_INSTRUCTIONS: u32 = 128;

/// Whether an instruction has no effect but on its destinations.
pub fn only_writes_registers(form: &Form, destination_count: u8) -> bool {
    use Opcode::*;

    let involves_others =
        matches!(form.opcode, Shfl | Vote | Match | Redux | Elect | Activemask | Bar | Barrier);
    let is_matrix =
        matches!(form.opcode, Mma | WmmaLoad | WmmaMma | WgmmaMma | Ldmatrix | Movmatrix);
    let has_effect =
        matches!(form.opcode, Atom | Call | Alloca | Tcgen05 | Other) || form.stem() == "mbarrier";
    destination_count > 0 && !involves_others && !is_matrix && !has_effect
}

/// The code between a branch and the place where its two sides meet.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The instruction at which they meet.
    pub join: u32,
    /// The registers that either side writes.
    pub written: Vec<Register>,
}

impl Choice {
    /// `None` unless a basic block ends in a conditional branch whose sides are short and only write registers.
    pub fn at(
        module: &Module,
        function: &Function,
        cfg: &ControlFlowGraph,
        block: u32,
    ) -> Option<Self> {
        let head = cfg.block(block);
        let branch = function.instructions[head.start as usize..head.end as usize].last()?;
        if branch.guard.is_none()
            || module.form(branch).opcode != Opcode::Bra
            || head.post_dominator == cfg.exit()
        {
            return None;
        }
        let mut visited = SmallVec::<[u32; 8]>::from_elem(head.post_dominator, 1);
        let mut pending = head.successors.to_vec();
        let mut instructions_left = MAX_INSTRUCTIONS;
        let mut written = Vec::new();
        while let Some(next) = pending.pop() {
            if visited.contains(&next) {
                continue;
            }
            let side = cfg.block(next);
            if side.rank <= head.rank
                || side.innermost_loop != head.innermost_loop
                || side.successors.is_empty()
            {
                return None;
            }
            instructions_left = instructions_left.checked_sub((side.end - side.start).max(1))?;
            for instruction in &function.instructions[side.start as usize..side.end as usize] {
                let form = module.form(instruction);
                if form.opcode != Opcode::Bra
                    && !only_writes_registers(form, instruction.destination_count)
                {
                    return None;
                }
                let outputs =
                    &function.operands_of(instruction)[..instruction.destination_count.into()];
                written.extend(
                    outputs
                        .iter()
                        .flat_map(|it| function.scalars(it))
                        .filter_map(Operand::register),
                );
            }
            visited.push(next);
            pending.extend(&side.successors);
        }
        Some(Self { join: cfg.block(head.post_dominator).start, written })
    }
}
