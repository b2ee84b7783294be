//! Shares the clusters of a launch out among the cores. In most launches each block is one.
//!
//! A core runs one cluster at a time. If that polls global memory it may be waiting for one that has not
//! started, so the core then starts another and keeps both *resident*.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hal_ptx_ir::ordering::Geometry;

use super::cluster::{Cluster, Round};
use super::context::Context;
use crate::finding::{Abort, RunResult};
use crate::profile::Counts;
use crate::sanitize::Sanitizer;

/// A launch runs on one core for this long. One that ends sooner is not worth starting threads for.
const SINGLE_CORE_TIME: Duration = Duration::from_micros(200);
/// The limits on what one core keeps resident.
const MAX_RESIDENT_CLUSTERS: usize = 1024;
const MAX_RESIDENT_THREADS: usize = 1 << 17;
/// A cluster with a finding goes on for this many rounds, to show what else is wrong with it.
const MAX_ROUNDS_AFTER_FINDING: u32 = 1024;

/// What the cores that run one launch share.
struct Grid<'a> {
    context: &'a Context<'a>,
    clusters: u64,
    next_cluster: AtomicU64,
    start_time: Instant,
    is_cancelled: &'a (dyn Fn() -> bool + Sync),
    /// The first abort on any core, which stops them all.
    abort: OnceLock<Abort>,
}

/// Runs all the clusters, and returns why it could not. With a sanitizer or counts it uses only this thread.
pub(super) fn run(
    context: &Context<'_>,
    sanitizer: Option<&mut Sanitizer>,
    counts: Option<&mut [Counts]>,
    is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Option<Abort> {
    let grid = Grid {
        context,
        clusters: context.clusters().into_iter().map(u64::from).product(),
        next_cluster: AtomicU64::new(0),
        start_time: Instant::now(),
        is_cancelled,
        abort: OnceLock::new(),
    };
    let is_watched = sanitizer.is_some() || counts.is_some();
    let mut idle_cores = if is_watched { 0 } else { context.machine.cores as u64 - 1 };
    thread::scope(|scope| {
        grid.work(sanitizer, counts, || {
            if idle_cores > 0 && grid.start_time.elapsed() > SINGLE_CORE_TIME {
                let clusters_left = grid.clusters.saturating_sub(grid.next_cluster.load(Relaxed));
                for _ in 0..idle_cores.min(clusters_left) {
                    // If a thread cannot be started, the launch only takes longer.
                    _ = thread::Builder::new().spawn_scoped(scope, || grid.work(None, None, || ()));
                }
                idle_cores = 0;
            }
        })
    });
    grid.abort.into_inner()
}

impl<'a> Grid<'a> {
    /// The work of one core.
    fn work(
        &self,
        sanitizer: Option<&mut Sanitizer>,
        counts: Option<&mut [Counts]>,
        between_rounds: impl FnMut(),
    ) {
        if let Err(abort) = self.run_clusters(sanitizer, counts, between_rounds) {
            self.abort.get_or_init(|| *abort);
        }
    }

    /// Starts the next cluster, in the memory of a `finished` one if there is one. Returns false if no
    /// cluster is left.
    fn start_cluster(
        &self,
        resident: &mut VecDeque<Cluster<'a>>,
        finished: Option<Cluster<'a>>,
    ) -> RunResult<bool> {
        let number = self.next_cluster.fetch_add(1, Relaxed);
        if number >= self.clusters {
            return Ok(false);
        }
        let mut cluster = match finished {
            Some(cluster) => cluster,
            None => Cluster::new(self.context)?,
        };
        cluster.restart(number)?;
        resident.push_front(cluster);
        Ok(true)
    }

    fn run_clusters(
        &self,
        mut sanitizer: Option<&mut Sanitizer>,
        mut counts: Option<&mut [Counts]>,
        mut between_rounds: impl FnMut(),
    ) -> RunResult {
        let Geometry { blocks, block_threads, .. } = self.context.geometry;
        let max_resident =
            MAX_RESIDENT_CLUSTERS.min(MAX_RESIDENT_THREADS / (blocks * block_threads));
        let mut resident = VecDeque::new();
        let mut rounds_since_finding = 0;
        let mut livelock = LivelockDetector::default();
        self.start_cluster(&mut resident, None)?;
        while let Some(cluster) = resident.front_mut() {
            if self.abort.get().is_some() || (self.is_cancelled)() {
                return Ok(());
            }
            if let Some(limit) = self.context.machine.options.time_limit
                && self.start_time.elapsed() > limit
            {
                return Err(cluster.describe_timeout(limit));
            }
            let round = cluster.run_round(sanitizer.as_deref_mut(), counts.as_deref_mut())?;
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
                    self.start_cluster(&mut resident, finished)?;
                }
                Round::Polling => {
                    resident.rotate_left(1);
                    if resident.len() >= max_resident || !self.start_cluster(&mut resident, None)? {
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
    /// Hashing a cluster costs about as much as a round of it, so it is done once in this many.
    const ROUNDS_PER_SAMPLE: u64 = 64;

    fn is_repeating(&mut self, changes: u64, resident: &VecDeque<Cluster<'_>>) -> bool {
        if changes != self.changes {
            *self = Self { changes, ..Self::default() };
        }
        self.rounds += 1;
        let period = Self::ROUNDS_PER_SAMPLE * resident.len() as u64;
        if !self.rounds.is_multiple_of(period) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        for cluster in resident {
            cluster.hash_state(&mut hasher);
        }
        let state = Some(hasher.finish());
        let is_repeating = state == self.saved_state;
        if (self.rounds / period).is_power_of_two() {
            self.saved_state = state;
        }
        is_repeating
    }
}
