//! One queue, and the thread that watches it.
//!
//! Most APIs have no timed wait, and their callbacks may not call the driver. So a lane starts a
//! thread when one is first needed, which blocks on its fences for timed waits, futures and the
//! return of dropped memory. An untimed wait blocks on the fence itself.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::latch::Latch;
use super::progress::{Flight, Progress};
use super::stream::Stream;
use super::{Health, StagingPool};
use crate::Result;
use crate::driver::{Fence, Queue, background, lock};

/// How long an open batch may keep growing before the watcher starts it to get memory back.
const LINGER: Duration = Duration::from_millis(2);

pub(crate) struct Lane {
    pub(super) index: u32,
    pub(crate) stream: Latch<Stream>,
    pub(super) progress: Arc<Progress>,
    pub(super) leased: AtomicBool,
    /// Its work has been taken to be endless.
    pub(super) is_stalled: AtomicBool,
    drain_requested: AtomicBool,
    next_waker_id: AtomicU64,
    watcher: Mutex<Option<JoinHandle<()>>>,
}

impl Lane {
    pub(super) fn new(
        index: u32,
        driver: Box<dyn Queue>,
        health: Arc<Health>,
        pool: &Arc<StagingPool>,
    ) -> Self {
        let progress = Arc::new(Progress::new(health));
        Self {
            index,
            stream: Latch::new(Stream::new(driver, index, progress.clone(), pool)),
            progress,
            leased: AtomicBool::new(true),
            is_stalled: AtomicBool::new(false),
            drain_requested: AtomicBool::new(false),
            next_waker_id: AtomicU64::new(0),
            watcher: Mutex::default(),
        }
    }

    fn issued(&self) -> u64 {
        self.progress.issued.load(Ordering::Relaxed)
    }

    pub(super) fn sealed(&self) -> u64 {
        self.progress.sealed.load(Ordering::Acquire)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.progress.completed() >= self.issued()
    }

    pub(crate) fn has_open_batch(&self) -> bool {
        self.sealed() < self.issued()
    }

    /// Starts everything issued, and returns its last tick.
    pub(crate) fn flush(&self) -> Result<u64> {
        self.stream.lock().flush()
    }

    pub(crate) fn flush_timed(&self) -> Result<(u64, Arc<dyn Fence>)> {
        self.stream.lock().flush_timed()
    }

    /// The fence of a sealed tick, unless that has ended.
    pub(crate) fn fence_for(&self, tick: u64) -> Option<Arc<dyn Fence>> {
        self.progress.fence_for(tick).map(|(_, fence)| fence)
    }

    /// Makes later commands start after a sealed tick of `producer`.
    pub(crate) fn follow(&self, producer: &Self, tick: u64) -> Result<()> {
        let mut stream = self.stream.lock();
        if producer.index == self.index {
            super::Sink::barrier(&mut *stream);
            return Ok(());
        }
        stream.follow(producer.index, &producer.progress, tick)
    }

    /// Whether `tick` has ended, without blocking.
    pub(crate) fn poll(&self, tick: u64) -> Result<bool> {
        if self.progress.completed() < tick {
            self.progress.poll()?;
        }
        Ok(self.progress.completed() >= tick)
    }

    /// Blocks until `tick` has ended, starting it if need be.
    pub(crate) fn wait(&self, tick: u64) -> Result<()> {
        if self.sealed() < tick {
            self.flush()?;
        }
        self.progress.wait(tick)
    }

    /// Blocks until a sealed tick has ended, the device is lost, or the time is up.
    pub(crate) fn wait_timeout(self: &Arc<Self>, tick: u64, timeout: Duration) -> Result<()> {
        let _span = tracing::trace_span!("wait").entered();
        self.wait_untraced(tick, timeout)
    }

    /// The same, also for the end of the process, where a subscriber's thread-local state may be gone.
    pub(super) fn wait_untraced(self: &Arc<Self>, tick: u64, timeout: Duration) -> Result<()> {
        let progress = &self.progress;
        let flight = self.watch(tick)?;
        let pending =
            |_: &mut Flight| progress.completed() < tick && progress.health.check().is_ok();
        drop(progress.changed.wait_timeout_while(flight, timeout, pending));
        progress.health.check()
    }

    /// Has `waker` woken once a sealed tick has ended. `id` names the registration.
    pub(crate) fn wake_at(
        self: &Arc<Self>,
        tick: u64,
        id: &mut Option<u64>,
        waker: &Waker,
    ) -> Result<()> {
        id.iter().for_each(|&id| self.forget_waker(id));
        let id = *id.insert(self.next_waker_id.fetch_add(1, Ordering::Relaxed));
        let waker = waker.clone();
        self.watch(tick)?.wakers.push((id, tick, waker));
        Ok(())
    }

    pub(crate) fn forget_waker(&self, id: u64) {
        let mut flight = lock(&self.progress.flight);
        let index = flight.wakers.iter().position(|entry| entry.0 == id);
        let entry = index.map(|index| flight.wakers.swap_remove(index));
        // Dropping a waker can drop a task, and with it any handle of ours.
        drop(flight);
        drop(entry);
    }

    /// Has everything issued started and retired soon, with no further call.
    pub(crate) fn drain_soon(self: &Arc<Self>) {
        if !self.is_idle()
            && !self.drain_requested.swap(true, Ordering::Relaxed)
            && self.watch(0).is_err()
        {
            // With no thread, the next flush or wait retires it.
            self.drain_requested.store(false, Ordering::Relaxed);
        }
    }

    /// Wakes the watcher, which looks once the returned guard is dropped.
    fn watch(self: &Arc<Self>, tick: u64) -> Result<MutexGuard<'_, Flight>> {
        let mut watcher = lock(&self.watcher);
        if watcher.is_none() {
            let lane = self.clone();
            *watcher = Some(background::spawn("hal-watcher", move || lane.run())?);
        }
        let mut flight = lock(&self.progress.flight);
        flight.wanted = flight.wanted.max(tick);
        self.progress.changed.notify_all();
        Ok(flight)
    }

    fn run(&self) {
        let progress = &self.progress;
        let mut flight = lock(&progress.flight);
        while !flight.stopping {
            let lost = progress.health.check().is_err();
            let completed = progress.completed();
            let due: Vec<_> = flight.wakers.extract_if(.., |w| lost || w.1 <= completed).collect();
            if !due.is_empty() {
                drop(flight);
                due.into_iter().for_each(|(_, _, waker)| waker.wake());
            } else if !lost && completed < flight.wanted {
                drop(flight);
                self.survive(progress.wait(completed + 1));
            } else if !lost && self.drain_requested.load(Ordering::Relaxed) {
                let quiet = |flight: &mut Flight| !flight.stopping && flight.wanted <= completed;
                drop(progress.changed.wait_timeout_while(flight, LINGER, quiet));
                self.drain_requested.store(false, Ordering::Relaxed);
                self.survive(self.flush().map(|tick| {
                    let mut flight = lock(&progress.flight);
                    flight.wanted = flight.wanted.max(tick);
                }));
            } else {
                if lost {
                    progress.changed.notify_all();
                }
                flight = progress.changed.wait(flight).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            flight = lock(&progress.flight);
        }
    }

    /// A lost device is remembered. Any other failure is left for the next try to meet or not.
    fn survive(&self, result: Result<()>) {
        if let Err(error) = result {
            self.progress.health.report("wait", error);
            thread::sleep(LINGER);
        }
    }

    /// Finishes the lane's work and ends its watcher.
    pub(super) fn shut_down(&self) {
        if self.progress.health.check().is_ok() {
            // On failure, dropping the driver's queue still drains it.
            let _ = self.wait(self.issued());
        }
        lock(&self.progress.flight).stopping = true;
        self.progress.changed.notify_all();
        // With no thread to close the device on, a waker may bring us here on the watcher itself.
        let watcher = lock(&self.watcher).take();
        if let Some(watcher) = watcher.filter(|w| w.thread().id() != thread::current().id()) {
            let _ = watcher.join();
        }
    }
}
