//! All the lanes of a device, and the order between them.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use super::latch::Latched;
use super::patience;
use super::stream::{Claim, Stream};
use super::{Access, Health, Lane, Quota, StagingPool, Ticket};
use crate::driver::{Device, lock};
use crate::{QueueDesc, Result};

/// Allocating waits for older work each time this much was dropped while still in use.
const MAX_DROPPED_BYTES: u64 = 128 << 20;

/// A lane on loan to a user's queue. Lanes are reused, so stamps name a bounded set of them.
pub(crate) struct Lease {
    pub(crate) lane: Arc<Lane>,
    _ticket: Ticket,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let health = &self.lane.progress.health;
        if let Err(error) = health.check().and_then(|()| self.lane.flush()) {
            // The work stays in the lane, and whatever depends on it starts it.
            health.report("flush", error);
        }
        self.lane.leased.store(false, Ordering::Release);
    }
}

pub(crate) struct Lanes {
    all: RwLock<Vec<Arc<Lane>>>,
    pub(crate) quota: Quota,
    pub(crate) staging: Arc<StagingPool>,
    driver: Arc<dyn Device>,
    health: Arc<Health>,
    dropped_bytes: AtomicU64,
    /// Where each lane stood when `dropped_bytes` last passed its bound.
    drop_marks: Mutex<Vec<(Arc<Lane>, u64)>>,
}

impl Lanes {
    pub(crate) fn new(driver: Arc<dyn Device>, health: Arc<Health>, max_queues: u32) -> Self {
        Self {
            all: RwLock::default(),
            quota: Quota::new("max_queues_per_context", max_queues),
            staging: Arc::new(StagingPool::new(driver.clone())),
            driver,
            health,
            dropped_bytes: AtomicU64::new(0),
            drop_marks: Mutex::default(),
        }
    }

    pub(crate) fn lease(&self, desc: QueueDesc) -> Result<Lease> {
        /// With this many abandoned lanes still at work, a new queue lines up behind one.
        const MAX_ABANDONED: usize = 16;

        let ticket = self.quota.take(1)?;
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        let free: Vec<_> = all.iter().filter(|lane| !lane.leased.load(Ordering::Acquire)).collect();
        for lane in &free {
            lane.progress.poll()?;
        }
        let crowded = free.len() >= MAX_ABANDONED || self.quota.is_reached_by(all.len() as u64);
        let reused = free.iter().find(|lane| lane.is_idle()).or(free.first().filter(|_| crowded));
        let lane = match reused {
            Some(&lane) => lane.clone(),
            None => {
                let (index, queue) = (all.len() as u32, self.driver.create_queue(desc)?);
                let lane = Arc::new(Lane::new(index, queue, self.health.clone(), &self.staging));
                patience::wait_at_exit_for(&lane);
                all.push(lane.clone());
                lane
            }
        };
        lane.leased.store(true, Ordering::Release);
        Ok(Lease { lane, _ticket: ticket })
    }

    fn all(&self) -> RwLockReadGuard<'_, Vec<Arc<Lane>>> {
        self.all.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, index: u32) -> Arc<Lane> {
        self.all()[index as usize].clone()
    }

    pub(super) fn snapshot(&self) -> Vec<Arc<Lane>> {
        self.all().clone()
    }

    /// Orders one command after all that it conflicts with, then lets `work` encode its steps.
    ///
    /// The command takes `ticks` ticks: one, and one more for each part that it starts early.
    #[inline]
    pub(crate) fn issue<R>(
        &self,
        lane: &Lane,
        accesses: &[Access<'_>],
        ticks: u64,
        work: impl FnOnce(&mut Stream) -> Result<R>,
    ) -> Result<R> {
        let mut stream = lane.stream.lock();
        stream.make_room()?;
        self.issue_on(lane, stream, accesses, ticks, work)
    }

    /// [`issue`](Self::issue) on a stream that is locked already, however much is in flight there.
    #[inline(always)]
    pub(super) fn issue_on<'a, R>(
        &self,
        lane: &'a Lane,
        mut stream: Latched<'a, Stream>,
        accesses: &[Access<'_>],
        ticks: u64,
        work: impl FnOnce(&mut Stream) -> Result<R>,
    ) -> Result<R> {
        if let Claim::Behind { lane: producer, .. } = stream.claim(accesses, ticks)? {
            drop(stream);
            stream = self.catch_up(lane, producer, accesses, ticks)?;
        }
        // Returning the result as it is would copy all of its bytes on every command.
        let done = work(&mut stream).inspect_err(|_| {
            if let Some(target) = accesses.last().filter(|_| stream.took_on_zeros) {
                target.allocation.lock().owes_zeros = true;
            }
        })?;
        Ok(done)
    }

    /// Claims with the producers' streams locked too. They cannot stamp again meanwhile, so this
    /// ends however busy they are.
    #[cold]
    fn catch_up<'a>(
        &self,
        lane: &'a Lane,
        producer: u32,
        accesses: &[Access<'_>],
        ticks: u64,
    ) -> Result<Latched<'a, Stream>> {
        let mut producers = vec![self.get(producer)];
        loop {
            let (before, after) =
                producers.split_at(producers.partition_point(|p| p.index < lane.index));
            let mut held: Vec<_> = before.iter().map(|p| p.stream.lock()).collect();
            let mut stream = lane.stream.lock();
            held.extend(after.iter().map(|p| p.stream.lock()));
            let (position, newcomer) = loop {
                let Claim::Behind { lane: index, tick } = stream.claim(accesses, ticks)? else {
                    return Ok(stream);
                };
                match producers.binary_search_by_key(&index, |producer| producer.index) {
                    Ok(position) => {
                        let producer = &mut held[position];
                        if producer.progress.sealed.load(Ordering::Relaxed) < tick {
                            producer.flush()?;
                        }
                        stream.follow(index, &producer.progress, tick)?;
                    }
                    Err(position) => break (position, index),
                }
            };
            drop((held, stream));
            producers.insert(position, self.get(newcomer));
        }
    }

    pub(super) fn flush_all(&self) -> Result<Vec<(Arc<Lane>, u64)>> {
        self.snapshot().into_iter().map(|lane| lane.flush().map(|tick| (lane, tick))).collect()
    }

    pub(crate) fn wait_all(&self) -> Result<()> {
        self.flush_all()?.iter().try_for_each(|(lane, tick)| lane.wait(*tick))
    }

    /// Whether all that was issued is known to have ended.
    pub(super) fn are_idle(&self) -> bool {
        self.all().iter().all(|lane| lane.is_idle())
    }

    /// Waits for all work, then gives back what is only cached.
    pub(crate) fn trim(&self) -> Result<()> {
        self.wait_all()?;
        self.snapshot().iter().for_each(|lane| lane.stream.lock().release_staging());
        self.staging.trim();
        self.driver.trim();
        Ok(())
    }

    /// Notes that the user dropped something that work in flight may still hold.
    pub(crate) fn reclaim_soon(&self, bytes: u64) {
        self.dropped_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.all().iter().for_each(Lane::drain_soon);
    }

    /// Keeps a loop of allocate, use and drop from running ahead of the device without bound. It
    /// waits one round behind, so the device does not fall idle.
    pub(crate) fn bound_dropped_bytes(&self) -> Result<()> {
        if self.dropped_bytes.load(Ordering::Relaxed) < MAX_DROPPED_BYTES {
            return Ok(());
        }
        self.dropped_bytes.store(0, Ordering::Relaxed);
        let marks = self.flush_all()?;
        let older = mem::replace(&mut *lock(&self.drop_marks), marks);
        older.iter().try_for_each(|(lane, tick)| lane.wait(*tick))
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.snapshot().iter().for_each(|lane| lane.shut_down());
    }
}
