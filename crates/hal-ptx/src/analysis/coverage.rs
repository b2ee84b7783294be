//! Which basic blocks the runs of a kernel have reached, and how to steer a run into the rest.

use foldhash::HashMap;
use hal_ptx_ir::ir::{FunctionId, Site};

use super::program::Program;
use super::routine::Routine;

/// What the runs have shown of a basic block. A later variant replaces an earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visit {
    #[default]
    Unreached,
    /// It has run. If it ends in a branch, no input decides that.
    Reached,
    /// Inputs decide its branch alike for all threads, so a run may be steered either way.
    UniformBranch,
    /// Inputs decide its branch for each thread apart.
    DivergentBranch,
}

#[derive(Default)]
pub(super) struct Coverage {
    /// By function and basic block.
    visits: HashMap<FunctionId, Vec<Visit>>,
    /// The successor that a steered run takes from a basic block.
    steering: HashMap<(FunctionId, u32), u32>,
    /// The answer that it gives to a comparison of inputs. In `if (is_leader && n > 0)` the branch cannot be
    /// steered, since the thread decides it too, but the comparison can.
    answers: HashMap<Site, bool>,
}

/// A branch that inputs decide, and that might have led to cooperating code which has not run.
struct Frontier {
    branch: u32,
    /// The successor that no run has taken.
    untaken: u32,
    /// The cooperating block that lies beyond it.
    unreached: u32,
}

/// Searches backwards from each cooperating block that has not run, through others that have not.
fn frontiers(routine: &Routine, visits: &[Visit]) -> Vec<Frontier> {
    let is_unreached = |block: u32| visits[block as usize] == Visit::Unreached;
    let mut worklist: Vec<_> = (0..visits.len() as u32)
        .rev()
        .filter(|&block| is_unreached(block) && routine.cooperates[block as usize])
        .map(|block| (block, block))
        .collect();
    let mut is_searched = vec![false; visits.len()];
    let mut frontiers = Vec::new();
    while let Some((block, unreached)) = worklist.pop() {
        if is_searched[block as usize] {
            continue;
        }
        is_searched[block as usize] = true;
        for &predecessor in &routine.cfg.block(block).predecessors {
            if is_unreached(predecessor) {
                worklist.push((predecessor, unreached));
            } else if visits[predecessor as usize] >= Visit::UniformBranch {
                frontiers.push(Frontier { branch: predecessor, untaken: block, unreached });
            }
        }
    }
    frontiers
}

impl Coverage {
    /// Records a visit to a basic block, and returns all that is now known of it.
    pub(super) fn record(&mut self, routine: &Routine, block: u32, visit: Visit) -> Visit {
        let unreached = || vec![Visit::Unreached; routine.cfg.blocks.len()];
        let known = &mut self.visits.entry(routine.id).or_insert_with(unreached)[block as usize];
        *known = visit.max(*known);
        *known
    }

    /// The successor that the current run is to take from a basic block, if it is steered there.
    pub(super) fn steered_successor(&self, routine: &Routine, block: u32) -> Option<u32> {
        self.steering.get(&(routine.id, block)).copied()
    }

    /// The answer that the current run is to give to a comparison, if it is steered there.
    #[inline]
    pub(super) fn steered_answer(&self, site: Site) -> Option<bool> {
        self.answers.get(&site).copied()
    }

    /// Steers the next run towards what has not run. Returns whether that changed any branch.
    pub(super) fn steer(&mut self, program: &Program) -> bool {
        let mut has_changed = false;
        for (&id, visits) in &self.visits {
            let Some(routine) = program.routine(id) else { continue };
            // A branch may be on the frontier with both its successors, and the last one counts.
            let (uniform, divergent): (Vec<_>, Vec<_>) = frontiers(routine, visits)
                .into_iter()
                .map(|frontier| (frontier.branch, frontier.untaken))
                .partition(|&(branch, _)| visits[branch as usize] == Visit::UniformBranch);
            for (branch, successor) in HashMap::from_iter(uniform) {
                has_changed |= self.steering.insert((id, branch), successor) != Some(successor);
            }
            for (index, answer) in routine.comparisons_leading(&divergent) {
                has_changed |=
                    self.answers.insert(Site { function: id.0, index }, answer) != Some(answer);
            }
        }
        has_changed
    }

    /// The first cooperating code that other inputs might reach, and no run has.
    pub(super) fn first_unreached(&self, program: &Program) -> Option<Site> {
        let sites = self.visits.iter().filter_map(|(&id, visits)| {
            let routine = program.routine(id)?;
            let block = frontiers(routine, visits).iter().map(|it| it.unreached).min()?;
            Some(Site { function: id.0, index: routine.cfg.block(block).start })
        });
        sites.min()
    }

    /// The work of [`Coverage::steer`], which is the number of blocks in the functions that have run.
    pub(super) fn steering_cost(&self) -> u64 {
        self.visits.values().map(|visits| visits.len() as u64).sum()
    }
}
