//! Which operations come after which, to tell a thread that skips a barrier from one that just exits.

use foldhash::HashMap;

use crate::decode::Executable;
use crate::decode::op::{Callee, Kind};

/// The answers so far for one kernel.
#[derive(Default)]
pub(crate) struct Reachability(HashMap<(u32, u32), bool>);

impl Reachability {
    /// Whether some path leads from `earlier` to `later`, and none leads back.
    pub(crate) fn strictly_precedes(
        &mut self,
        code: &Executable,
        earlier: u32,
        later: u32,
    ) -> bool {
        let search = || reaches(code, earlier, later) && !reaches(code, later, earlier);
        *self.0.entry((earlier, later)).or_insert_with(search)
    }
}

/// The operations that follow the calls which may be of this routine.
fn return_points(code: &Executable, routine: u32) -> impl Iterator<Item = u32> {
    (0..).zip(&code.ops).filter_map(move |(pc, op)| match &op.kind {
        Kind::Call(call) if !matches!(call.callee, Callee::Routine(other) if other != routine) => {
            Some(pc + 1)
        }
        _ => None,
    })
}

/// Whether some path leads from one operation to another.
fn reaches(code: &Executable, from: u32, to: u32) -> bool {
    let mut is_reached = vec![false; code.ops.len()];
    // The caller of the starting routine is not known, so its return leads to after every call. In a
    // call that the search has entered itself, the return leads nowhere new. The flag tells them apart.
    let mut worklist = vec![(from, true)];
    while let Some((pc, may_return)) = worklist.pop() {
        let Some(op) = code.ops.get(pc as usize) else { continue };
        let mut visit = |next: u32, may_return: bool| {
            if let Some(is_reached @ false) = is_reached.get_mut(next as usize) {
                *is_reached = true;
                worklist.push((next, may_return));
            }
        };
        match &op.kind {
            Kind::Branch(target) => visit(*target, may_return),
            Kind::Switch(_, targets) => {
                for &target in targets {
                    visit(target, may_return);
                }
            }
            Kind::Call(call) => {
                if let Callee::Routine(routine) = call.callee {
                    visit(code.routines[routine as usize].entry, false);
                }
            }
            &Kind::Return(routine) if may_return => {
                for next in return_points(code, routine) {
                    visit(next, true);
                }
            }
            _ => {}
        }
        let is_terminator = matches!(
            op.kind,
            Kind::Branch(_) | Kind::Switch(..) | Kind::Return(_) | Kind::Exit | Kind::Trap
        );
        if !is_terminator || op.guard.is_some() {
            visit(pc + 1, may_return);
        }
    }
    is_reached[to as usize]
}
