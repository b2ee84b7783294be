//! A lane's batches in flight, and how far they have got.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::task::Waker;

use super::{Health, Keep};
use crate::driver::background::ExitGuard;
use crate::driver::{Fence, lock};
use crate::{EventState, Result};

/// Past either bound, the next command waits for the oldest batch.
const MAX_BATCHES: usize = 64;
const MAX_STAGED_BYTES: usize = 48 << 20;

pub(super) struct Batch {
    /// Every command up to this tick has ended once the fence has.
    pub(super) tick: u64,
    pub(super) fence: Arc<dyn Fence>,
    pub(super) keep: Vec<Keep>,
    pub(super) staged_bytes: usize,
}

#[derive(Default)]
pub(super) struct Flight {
    batches: VecDeque<Batch>,
    staged_bytes: usize,
    /// Emptied keep-alive lists, so that steady work allocates none.
    spare_lists: Vec<Vec<Keep>>,
    /// The watcher follows the lane up to this tick.
    pub(super) wanted: u64,
    /// Futures to wake, as their id, their tick and their waker.
    pub(super) wakers: Vec<(u64, u64, Waker)>,
    pub(super) stopping: bool,
}

pub(super) struct Progress {
    pub(super) health: Arc<Health>,
    /// The last tick that was taken, the last that has a fence, and the last known to have ended.
    pub(super) issued: AtomicU64,
    pub(super) sealed: AtomicU64,
    completed: AtomicU64,
    pub(super) flight: Mutex<Flight>,
    pub(super) changed: Condvar,
}

impl Progress {
    pub(super) fn new(health: Arc<Health>) -> Self {
        let [issued, sealed, completed] = [0; 3].map(AtomicU64::new);
        let (flight, changed) = Default::default();
        Self { health, issued, sealed, completed, flight, changed }
    }

    #[inline]
    pub(super) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    /// Adds a batch, and returns an empty keep-alive list for the next.
    pub(super) fn push(&self, batch: Batch) -> Vec<Keep> {
        let mut flight = lock(&self.flight);
        let tick = batch.tick;
        flight.staged_bytes += batch.staged_bytes;
        flight.batches.push_back(batch);
        self.sealed.store(tick, Ordering::Release);
        flight.spare_lists.pop().unwrap_or_default()
    }

    /// The tick and fence of the batch that holds a sealed `tick`; `None` once that has ended.
    pub(super) fn fence_for(&self, tick: u64) -> Option<(u64, Arc<dyn Fence>)> {
        let flight = lock(&self.flight);
        let batch = flight.batches.iter().find(|batch| batch.tick >= tick)?;
        (self.completed() < tick).then(|| (batch.tick, batch.fence.clone()))
    }

    /// Blocks until a sealed tick has ended.
    pub(super) fn wait(&self, tick: u64) -> Result<()> {
        if let Some((tick, fence)) = self.fence_for(tick) {
            let _span = tracing::trace_span!("wait").entered();
            fence.wait()?;
            self.retire(tick);
        }
        Ok(())
    }

    /// Retires whatever has ended, without blocking.
    pub(super) fn poll(&self) -> Result<()> {
        while let Some((tick, fence)) = self.fence_for(self.completed() + 1)
            && fence.poll()? != EventState::Pending
        {
            self.retire(tick);
        }
        Ok(())
    }

    /// Blocks until there is room for another batch.
    pub(super) fn throttle(&self) -> Result<()> {
        self.poll()?;
        loop {
            let flight = lock(&self.flight);
            if flight.batches.len() < MAX_BATCHES && flight.staged_bytes < MAX_STAGED_BYTES {
                return Ok(());
            }
            drop(flight);
            self.wait(self.completed() + 1)?;
        }
    }

    /// Frees before publishing, so that whoever sees the tick complete sees the memory returned.
    fn retire(&self, tick: u64) {
        let _guard = ExitGuard::acquire();
        let mut flight = lock(&self.flight);
        while let Some(mut batch) = flight.batches.pop_front_if(|batch| batch.tick <= tick) {
            batch.keep.clear();
            flight.staged_bytes -= batch.staged_bytes;
            flight.spare_lists.push(batch.keep);
        }
        if self.completed.fetch_max(tick, Ordering::AcqRel) < flight.wanted {
            self.changed.notify_all();
        }
    }
}
