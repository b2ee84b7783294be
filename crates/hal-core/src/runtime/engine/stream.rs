//! The issuing end of a lane: the driver's queue and the open batch.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::progress::{Batch, Progress};
use super::staging::{BLOCK_BYTES, Belt};
use super::{Access, Keep, Sink, Staged, StagingPool};
use crate::Result;
use crate::driver::background::ExitGuard;
use crate::driver::{Command, Direction, Fence, Queue};

/// An open batch is started unasked once it holds this much.
const BATCH_STEPS: usize = 1024;
const BATCH_STAGED_BYTES: usize = 2 * BLOCK_BYTES;

/// What stands between a command and its place in the stream.
pub(crate) enum Claim {
    Granted,
    /// It must first follow this tick of another lane.
    Behind {
        lane: u32,
        tick: u64,
    },
}

pub(crate) struct Stream {
    /// First, so that dropping it drains the queue before anything that its work uses is freed.
    driver: Box<dyn Queue>,
    pub(super) progress: Arc<Progress>,
    lane: u32,
    /// A number that no other batch has.
    batch: u64,
    tick: u64,
    /// Every command up to this tick lies before a barrier.
    ordered: u64,
    barrier_due: bool,
    /// For each other lane, the tick that this one already follows.
    followed: Vec<u64>,
    /// The current command took on a buffer's zeros by promising to overwrite it.
    pub(super) took_on_zeros: bool,
    keep: Vec<Keep>,
    last_kept: usize,
    /// Those of the open batch, or enough to fill it once it has staged its share.
    steps: usize,
    staged_bytes: usize,
    uploads: Belt,
    downloads: Belt,
}

fn new_batch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Stream {
    pub(super) fn new(
        driver: Box<dyn Queue>,
        lane: u32,
        progress: Arc<Progress>,
        pool: &Arc<StagingPool>,
    ) -> Self {
        Self {
            driver,
            progress,
            lane,
            batch: new_batch(),
            tick: 0,
            ordered: 0,
            barrier_due: false,
            followed: Vec::new(),
            took_on_zeros: false,
            keep: Vec::new(),
            last_kept: 0,
            steps: 0,
            staged_bytes: 0,
            uploads: Belt::new(pool.clone(), Direction::Upload),
            downloads: Belt::new(pool.clone(), Direction::Download),
        }
    }

    /// The driver's queue, for work that core does not see.
    pub(crate) fn driver(&mut self) -> &mut dyn Queue {
        self.steps += 1;
        &mut *self.driver
    }

    #[inline]
    fn sealed(&self) -> u64 {
        self.progress.sealed.load(Relaxed)
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.steps >= BATCH_STEPS
    }

    /// Starts a full batch, and keeps to the bound on work in flight.
    #[inline]
    pub(crate) fn make_room(&mut self) -> Result<()> {
        if (1..BATCH_STEPS).contains(&self.steps) { Ok(()) } else { self.start_batch() }
    }

    #[inline(never)]
    fn start_batch(&mut self) -> Result<()> {
        if self.is_full() {
            self.flush()?;
        }
        if self.steps == 0 {
            self.progress.throttle()?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn advance(&mut self, ticks: u64) {
        self.tick += ticks;
        self.progress.issued.store(self.tick, Relaxed);
    }

    /// Takes `ticks` ticks, and stamps the last on each access in turn.
    ///
    /// A claim that stops halfway leaves stamps for a command that never runs. They only add order.
    #[inline]
    pub(super) fn claim(&mut self, accesses: &[Access<'_>], ticks: u64) -> Result<Claim> {
        self.advance(ticks);
        self.took_on_zeros = false;
        for access in accesses {
            if let behind @ Claim::Behind { .. } = self.claim_one(access)? {
                return Ok(behind);
            }
        }
        Ok(Claim::Granted)
    }

    /// Stamps the current tick on one access.
    #[inline(always)]
    pub(crate) fn claim_one(&mut self, access: &Access<'_>) -> Result<Claim> {
        let allocation = access.allocation;
        if access.bytes == allocation.bytes
            && let Some(tick) = allocation.extend_streak(self.batch, access.write, self.tick)
        {
            self.barrier_due |= tick > self.ordered;
            return Ok(Claim::Granted);
        }
        self.claim_afresh(*access)
    }

    #[inline(never)]
    fn claim_afresh(&mut self, access: Access<'_>) -> Result<Claim> {
        let (access, mut state) = (&access, access.allocation.lock());
        state.check_unmapped(access)?;
        if mem::replace(&mut state.kept_by, self.batch) != self.batch {
            self.keep.push(access.allocation.clone());
        }
        let (range, write) = state.footprint(access);
        let mut behind = None;
        state.uses.conflicts(range.clone(), write, |lane, tick| {
            if lane == self.lane {
                self.barrier_due |= tick > self.ordered;
            } else if tick > self.followed.get(lane as usize).copied().unwrap_or(0) {
                behind = behind.max(Some((tick, lane)));
            }
        });
        if let Some((tick, lane)) = behind {
            return Ok(Claim::Behind { lane, tick });
        }
        if state.owes_zeros {
            self.settle_zeros(access)?;
            state.owes_zeros = false;
        }
        state.uses.record(range, write, self.lane, self.tick);
        state.start_streak(self.batch, self.lane);
        Ok(Claim::Granted)
    }

    #[cold]
    fn settle_zeros(&mut self, access: &Access<'_>) -> Result<()> {
        if access.overwrites_allocation() {
            self.took_on_zeros = true;
        } else {
            // SAFETY: a claim on memory that owes zeros covers all of it, and that is whole words.
            unsafe { self.encode(&access.allocation.clearing()) }?;
            self.barrier();
        }
        Ok(())
    }

    /// Makes later commands start after a sealed tick of another lane.
    pub(super) fn follow(&mut self, lane: u32, producer: &Progress, mut tick: u64) -> Result<()> {
        if let Some((batch_tick, fence)) = producer.fence_for(tick) {
            // SAFETY: the fence comes from another lane of this device.
            unsafe { self.driver().wait_for(&fence) }?;
            self.keep.push(Arc::new(fence));
            self.advance(1);
            tick = batch_tick;
        }
        let lane = lane as usize;
        if self.followed.len() <= lane {
            self.followed.resize(lane + 1, 0);
        }
        self.followed[lane] = self.followed[lane].max(tick).max(producer.completed());
        Ok(())
    }

    /// Starts everything issued, and returns its last tick.
    pub(super) fn flush(&mut self) -> Result<u64> {
        if self.sealed() < self.tick {
            self.seal(self.tick, false)?;
        }
        Ok(self.tick)
    }

    /// Like [`flush`](Self::flush), with a fence that knows its time.
    pub(super) fn flush_timed(&mut self) -> Result<(u64, Arc<dyn Fence>)> {
        self.progress.throttle()?;
        self.advance(1);
        Ok((self.tick, self.seal(self.tick, true)?))
    }

    /// Starts the part of the current command that is encoded so far, and returns a tick for it.
    /// The command must have taken a spare tick for each such call.
    pub(super) fn flush_part(&mut self, access: &Access<'_>) -> Result<u64> {
        let tick = self.sealed() + 1;
        debug_assert!(tick < self.tick);
        self.seal(tick, false)?;
        self.keep.push(access.allocation.clone());
        self.progress.throttle()?;
        Ok(tick)
    }

    fn seal(&mut self, tick: u64, timed: bool) -> Result<Arc<dyn Fence>> {
        let _span = tracing::trace_span!("submit").entered();
        let _guard = ExitGuard::acquire();
        let fence = self.driver.signal(timed)?;
        let (keep, staged_bytes) = (mem::take(&mut self.keep), mem::take(&mut self.staged_bytes));
        self.keep = self.progress.push(Batch { tick, fence: fence.clone(), keep, staged_bytes });
        (self.steps, self.last_kept, self.batch) = (0, 0, new_batch());
        Ok(fence)
    }

    /// Adds a step that copies `source`, of at most a block, to staging memory.
    ///
    /// # Safety
    ///
    /// The current command declared `source`.
    pub(super) unsafe fn download(&mut self, source: &Access<'_>) -> Result<Staged> {
        let staged = self.downloads.take(source.bytes as usize)?;
        // SAFETY: the source is declared, and the piece is as long and is kept below.
        unsafe { self.encode(&Command::Download(source.region(), staged.range())) }?;
        self.keep.push(staged.keep());
        Ok(staged)
    }

    /// [`Sink::keep`] for an object at this address.
    #[inline(always)]
    pub(crate) fn keep_at(&mut self, address: usize, object: &Keep) {
        if self.last_kept != address {
            self.last_kept = address;
            self.keep.push(object.clone());
        }
    }

    pub(super) fn release_staging(&mut self) {
        self.uploads.release();
        self.downloads.release();
    }
}

impl Sink for Stream {
    #[inline(always)]
    unsafe fn encode(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the command, and the claim keeps its memory alive.
        unsafe { self.driver.encode(command, self.barrier_due) }?;
        if self.barrier_due {
            (self.barrier_due, self.ordered) = (false, self.tick - 1);
        }
        self.steps += 1;
        Ok(())
    }

    fn barrier(&mut self) {
        self.barrier_due = true;
    }

    unsafe fn upload(&mut self, target: &Access<'_>, data: &[u8]) -> Result<()> {
        for (index, chunk) in data.chunks(BLOCK_BYTES).enumerate() {
            // The device copies earlier chunks while the host stages later ones.
            if index > 0 && self.is_full() {
                self.flush_part(target)?;
            }
            let mut staged = self.uploads.take(chunk.len())?;
            staged.store(chunk)?;
            let part = target.part((index * BLOCK_BYTES) as u64, chunk.len() as u64);
            // SAFETY: the target is declared, and the piece is as long and is kept below.
            unsafe { self.encode(&Command::Upload(staged.range(), part.region())) }?;
            self.keep.push(staged.keep());
            self.staged_bytes += chunk.len();
            if self.staged_bytes >= BATCH_STAGED_BYTES {
                self.steps = self.steps.max(BATCH_STEPS);
            }
        }
        Ok(())
    }

    fn keep(&mut self, object: &Keep) {
        self.keep_at(Arc::as_ptr(object).addr(), object);
    }
}
