//! Running a launch. Each core takes blocks in order, and runs a block a warp at a time.

mod access;
mod asynchronous;
mod barrier;
mod block;
mod call;
mod collective;
mod context;
mod report;
mod special;
mod stack;
mod system;
mod texture;
mod tile;
mod warp;
mod window;

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hal_core::Result;
use hal_core::driver::Launch;

use self::block::{Block, Round};
pub(crate) use self::context::Context;
pub(crate) use self::report::Finding;
use self::report::{Ran, Stop};
pub(crate) use self::warp::Run;
pub(crate) use self::window::Piece;
use crate::machine::Machine;
use crate::program::SimKernel;
use crate::sanitize::Sanitizer;

/// A launch that is done by then is not worth starting threads for.
const ALONE_FOR: Duration = Duration::from_micros(200);
/// How many blocks, and how many threads, a core keeps started while they wait for later ones.
const MOST_RESIDENT: (usize, usize) = (1024, 1 << 17);
/// A block with a finding goes on for this many rounds, to show what else is wrong with it.
const ROUNDS_AFTER_A_FINDING: u32 = 1024;

/// What the cores that run one launch share.
struct Grid<'a> {
    context: &'a Context<'a>,
    blocks: u64,
    next: AtomicU64,
    started: Instant,
    must_stop: &'a (dyn Fn() -> bool + Sync),
    stop: OnceLock<Box<Stop>>,
}

/// Runs a launch to its end. If that is a fault, the device is lost.
pub(crate) fn launch(
    machine: &Machine,
    kernel: &SimKernel,
    launch: &Launch<'_>,
    must_stop: &(dyn Fn() -> bool + Sync),
) -> Result<()> {
    let context = &Context::new(machine, kernel, launch)?;
    let blocks = launch.groups.into_iter().map(u64::from).product();
    let (next, started, stop) = (AtomicU64::new(0), Instant::now(), OnceLock::new());
    let grid = Grid { context, blocks, next, started, must_stop, stop };
    let mut sanitizer = machine.options.sanitize.then(Sanitizer::default);
    let mut helpers = if sanitizer.is_some() { 0 } else { machine.cores as u64 - 1 };
    thread::scope(|scope| {
        grid.work(sanitizer.as_mut(), || {
            if helpers > 0 && started.elapsed() > ALONE_FOR {
                let left = blocks.saturating_sub(grid.next.load(Relaxed));
                for _ in 0..std::mem::take(&mut helpers).min(left) {
                    // Without it, the launch only takes longer.
                    _ = thread::Builder::new().spawn_scoped(scope, || grid.work(None, || ()));
                }
            }
        })
    });
    let findings = sanitizer.map_or(Vec::new(), Sanitizer::into_findings);
    context.report(findings, grid.stop.into_inner());
    Ok(())
}

impl<'a> Grid<'a> {
    fn work(&self, sanitizer: Option<&mut Sanitizer>, between_rounds: impl FnMut()) {
        if let Err(stop) = self.run_blocks(sanitizer, between_rounds) {
            self.stop.get_or_init(|| stop);
        }
    }

    /// Gives whether there was a block left to start.
    fn start(&self, resident: &mut VecDeque<Block<'a>>, used: Option<Block<'a>>) -> Ran<bool> {
        let number = self.next.fetch_add(1, Relaxed);
        if number < self.blocks {
            let mut block = used.map_or_else(|| Block::new(self.context), Ok)?;
            block.restart(number)?;
            resident.push_front(block);
        }
        Ok(number < self.blocks)
    }

    fn run_blocks(
        &self,
        mut sanitizer: Option<&mut Sanitizer>,
        mut between_rounds: impl FnMut(),
    ) -> Ran {
        let (mut resident, mut rounds_since_finding) = (VecDeque::new(), 0);
        let most_resident = MOST_RESIDENT.0.min(MOST_RESIDENT.1 / self.context.threads);
        let mut repetition = Repetition::default();
        self.start(&mut resident, None)?;
        while let Some(block) = resident.front_mut() {
            if self.stop.get().is_some() || (self.must_stop)() {
                return Ok(());
            }
            if let Some(limit) = self.context.machine.options.time_limit
                && self.started.elapsed() > limit
            {
                return Err(block.overdue(limit));
            }
            let round = block.round(sanitizer.as_deref_mut())?;
            if let Some(sanitizer) = &sanitizer {
                rounds_since_finding += u32::from(sanitizer.has_findings());
                if rounds_since_finding
                    > if round == Round::Last { 0 } else { ROUNDS_AFTER_A_FINDING }
                {
                    return Ok(());
                }
                if round != Round::Last && repetition.is_back(sanitizer.changes, &resident) {
                    return Err(resident[0].endless());
                }
            }
            match round {
                Round::Busy => {}
                Round::Last => {
                    let used = resident.pop_front();
                    self.start(&mut resident, used)?;
                }
                // It may be waiting for a block that has not started.
                Round::Waiting => {
                    resident.rotate_left(1);
                    if resident.len() >= most_resident || !self.start(&mut resident, None)? {
                        thread::yield_now();
                    }
                }
            }
            between_rounds();
        }
        Ok(())
    }
}

/// Notices that the threads are just as they were, with no memory changed, and so will never end.
#[derive(Default)]
struct Repetition {
    changes: u64,
    /// Since memory last changed.
    rounds: u64,
    remembered: Option<u64>,
}

impl Repetition {
    fn is_back(&mut self, changes: u64, resident: &VecDeque<Block<'_>>) -> bool {
        const QUIET_ROUNDS: u64 = 64;

        if changes != self.changes {
            *self = Self { changes, ..Self::default() };
        }
        self.rounds += 1;
        // Looking costs as much as a round of each block.
        let every = QUIET_ROUNDS * resident.len() as u64;
        if !self.rounds.is_multiple_of(every) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        resident.iter().for_each(|block| block.hash_state(&mut hasher));
        let state = Some(hasher.finish());
        let is_back = state == self.remembered;
        // Remembering ever more rarely finds a cycle of any length.
        if (self.rounds / every).is_power_of_two() {
            self.remembered = state;
        }
        is_back
    }
}
