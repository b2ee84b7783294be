//! Which blocks the runs of a kernel have reached, and how to steer a run into the rest.

use foldhash::HashMap;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::ir::Site;

use super::library::Library;
use super::routine::Routine;

/// What is known of a block, from less to more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Seen {
    #[default]
    Never,
    /// It ran. If it branches, no input has a say.
    Fixed,
    /// Inputs decide its branch, for all threads alike.
    Steerable,
    /// Inputs decide its branch, for each thread apart.
    Selective,
}

#[derive(Default)]
pub(super) struct Coverage {
    /// By function and block.
    seen: HashMap<FunctionId, Vec<Seen>>,
    /// The successor that a steered run takes from a block.
    pub(super) steering: HashMap<(FunctionId, u32), u32>,
}

/// A branch that might have led to cooperating code which has not run.
struct Frontier {
    block: u32,
    untaken: u32,
    unreached: u32,
}

impl Coverage {
    pub(super) fn of(&mut self, routine: &Routine) -> &mut [Seen] {
        self.seen.entry(routine.id).or_insert_with(|| vec![Seen::Never; routine.flow.blocks.len()])
    }

    /// `least` is what a branch must be to count.
    fn frontiers(routine: &Routine, seen: &[Seen], least: Seen) -> Vec<Frontier> {
        let is_new = |block: u32| seen[block as usize] == Seen::Never;
        let blocks = 0..seen.len() as u32;
        let mut pending: Vec<_> = blocks
            .rev()
            .filter(|&block| is_new(block) && routine.cooperates[block as usize])
            .map(|block| (block, block))
            .collect();
        let (mut frontiers, mut is_done) = (Vec::new(), vec![false; seen.len()]);
        while let Some((untaken, unreached)) = pending.pop() {
            if std::mem::replace(&mut is_done[untaken as usize], true) {
                continue;
            }
            for &block in &routine.flow.block(untaken).predecessors {
                if is_new(block) {
                    pending.push((block, unreached));
                } else if seen[block as usize] >= least {
                    frontiers.push(Frontier { block, untaken, unreached });
                }
            }
        }
        frontiers
    }

    /// Plans a run towards what has not run. Gives whether the plan is new.
    pub(super) fn steer(&mut self, library: &Library) -> bool {
        let mut has_changed = false;
        for (&id, seen) in &self.seen {
            let frontiers = library
                .routine(id)
                .into_iter()
                .flat_map(|routine| Self::frontiers(routine, seen, Seen::Steerable));
            let plan: HashMap<_, _> = frontiers
                .filter(|frontier| seen[frontier.block as usize] == Seen::Steerable)
                .map(|frontier| ((id, frontier.block), frontier.untaken))
                .collect();
            for (branch, untaken) in plan {
                has_changed |= self.steering.insert(branch, untaken) != Some(untaken);
            }
        }
        has_changed
    }

    /// The first cooperating code that other inputs might reach, and no run has.
    pub(super) fn unreached(&self, library: &Library) -> Option<Site> {
        let sites = self.seen.iter().filter_map(|(&id, seen)| {
            let routine = library.routine(id)?;
            let first = Self::frontiers(routine, seen, Seen::Steerable)
                .iter()
                .map(|frontier| frontier.unreached)
                .min()?;
            Some(Site { function: id.0, index: routine.flow.block(first).start })
        });
        sites.min()
    }

    /// The blocks of the functions that have run, which is what planning costs.
    pub(super) fn size(&self) -> u64 {
        self.seen.values().map(|seen| seen.len() as u64).sum()
    }
}
