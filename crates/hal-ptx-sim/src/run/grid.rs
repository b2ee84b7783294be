//! Shares the blocks of a launch out among the cores.
//!
//! A core runs one block at a time. If that polls memory it may be waiting for a block that has not
//! started, so the core then starts another and keeps both *resident*.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::block::{Block, Round};
use super::context::Context;
use crate::finding::{Abort, RunResult};
use crate::sanitize::Sanitizer;

/// A launch runs on one core for this long. One that ends sooner is not worth starting threads for.
const SINGLE_CORE_TIME: Duration = Duration::from_micros(200);
/// The limits on what one core keeps resident.
const MAX_RESIDENT_BLOCKS: usize = 1024;
const MAX_RESIDENT_THREADS: usize = 1 << 17;
/// A block with a finding goes on for this many rounds, to show what else is wrong with it.
const MAX_ROUNDS_AFTER_FINDING: u32 = 1024;

/// What the cores that run one launch share.
struct Grid<'a> {
    context: &'a Context<'a>,
    blocks: u64,
    next_block: AtomicU64,
    start_time: Instant,
    is_cancelled: &'a (dyn Fn() -> bool + Sync),
    /// The first abort on any core, which stops them all.
    abort: OnceLock<Abort>,
}

/// Runs all the blocks, and returns why it could not. With a sanitizer it uses only this thread.
pub(super) fn run(
    context: &Context<'_>,
    sanitizer: Option<&mut Sanitizer>,
    is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Option<Abort> {
    let grid = Grid {
        context,
        blocks: context.groups.into_iter().map(u64::from).product(),
        next_block: AtomicU64::new(0),
        start_time: Instant::now(),
        is_cancelled,
        abort: OnceLock::new(),
    };
    let mut idle_cores = if sanitizer.is_some() { 0 } else { context.machine.cores as u64 - 1 };
    thread::scope(|scope| {
        grid.work(sanitizer, || {
            if idle_cores > 0 && grid.start_time.elapsed() > SINGLE_CORE_TIME {
                let blocks_left = grid.blocks.saturating_sub(grid.next_block.load(Relaxed));
                for _ in 0..idle_cores.min(blocks_left) {
                    // If a thread cannot be started, the launch only takes longer.
                    _ = thread::Builder::new().spawn_scoped(scope, || grid.work(None, || ()));
                }
                idle_cores = 0;
            }
        })
    });
    grid.abort.into_inner()
}

impl<'a> Grid<'a> {
    /// The work of one core.
    fn work(&self, sanitizer: Option<&mut Sanitizer>, between_rounds: impl FnMut()) {
        if let Err(abort) = self.run_blocks(sanitizer, between_rounds) {
            self.abort.get_or_init(|| *abort);
        }
    }

    /// Starts the next block, in the memory of a `finished` one if there is one. Returns false if no
    /// block is left.
    fn start_block(
        &self,
        resident: &mut VecDeque<Block<'a>>,
        finished: Option<Block<'a>>,
    ) -> RunResult<bool> {
        let number = self.next_block.fetch_add(1, Relaxed);
        if number >= self.blocks {
            return Ok(false);
        }
        let mut block = match finished {
            Some(block) => block,
            None => Block::new(self.context)?,
        };
        block.restart(number)?;
        resident.push_front(block);
        Ok(true)
    }

    fn run_blocks(
        &self,
        mut sanitizer: Option<&mut Sanitizer>,
        mut between_rounds: impl FnMut(),
    ) -> RunResult {
        let max_resident = MAX_RESIDENT_BLOCKS.min(MAX_RESIDENT_THREADS / self.context.threads);
        let mut resident = VecDeque::new();
        let mut rounds_since_finding = 0;
        let mut livelock = LivelockDetector::default();
        self.start_block(&mut resident, None)?;
        while let Some(block) = resident.front_mut() {
            if self.abort.get().is_some() || (self.is_cancelled)() {
                return Ok(());
            }
            if let Some(limit) = self.context.machine.options.time_limit
                && self.start_time.elapsed() > limit
            {
                return Err(block.describe_timeout(limit));
            }
            let round = block.run_round(sanitizer.as_deref_mut())?;
            if let Some(sanitizer) = &sanitizer {
                if !sanitizer.findings.is_empty() {
                    rounds_since_finding += 1;
                    if round == Round::Finished || rounds_since_finding > MAX_ROUNDS_AFTER_FINDING {
                        return Ok(());
                    }
                }
                if round != Round::Finished && livelock.is_repeating(sanitizer.changes, &resident) {
                    return Err(resident[0].describe_livelock());
                }
            }
            match round {
                Round::Busy => {}
                Round::Finished => {
                    let finished = resident.pop_front();
                    self.start_block(&mut resident, finished)?;
                }
                Round::Polling => {
                    resident.rotate_left(1);
                    if resident.len() >= max_resident || !self.start_block(&mut resident, None)? {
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
///
/// This is Brent's cycle detection: it compares the state with one that it saves ever more rarely, and
/// so finds a cycle of any length.
#[derive(Default)]
struct LivelockDetector {
    /// The sanitizer's count of changes to memory, and the rounds since that moved.
    changes: u64,
    rounds: u64,
    saved_state: Option<u64>,
}

impl LivelockDetector {
    /// Hashing a block costs about as much as a round of it, so it is done once in this many.
    const ROUNDS_PER_SAMPLE: u64 = 64;

    fn is_repeating(&mut self, changes: u64, resident: &VecDeque<Block<'_>>) -> bool {
        if changes != self.changes {
            *self = Self { changes, ..Self::default() };
        }
        self.rounds += 1;
        let period = Self::ROUNDS_PER_SAMPLE * resident.len() as u64;
        if !self.rounds.is_multiple_of(period) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        for block in resident {
            block.hash_state(&mut hasher);
        }
        let state = Some(hasher.finish());
        let is_repeating = state == self.saved_state;
        if (self.rounds / period).is_power_of_two() {
            self.saved_state = state;
        }
        is_repeating
    }
}
