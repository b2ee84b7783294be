//! Fences, each an event that is recorded once and then goes back for reuse.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use hal_core::driver::{self, downcast, lock};
use hal_core::{EventState, Result};

use crate::abi::{EVENT_BLOCKING_SYNC, EVENT_DISABLE_TIMING};
use crate::{Api, Context, Handle, query};

/// Waking a thread takes tens of microseconds, so a wait polls for this long before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(200);
/// A wait that goes on polling sleeps for a sixteenth of the time that it has taken, up to this.
const MAX_SLEEP: Duration = Duration::from_millis(1);
const MAX_SPARE_EVENTS: usize = 256;

pub(crate) struct StreamFence<A: Api> {
    pub(crate) event: Handle,
    is_timed: bool,
    context: Arc<Context<A>>,
}

impl<A: Api> StreamFence<A> {
    /// # Safety
    ///
    /// The stream is the context's.
    pub(crate) unsafe fn record(
        context: &Arc<Context<A>>,
        stream: Handle,
        is_timed: bool,
    ) -> Result<Self> {
        let timing = if is_timed { 0 } else { EVENT_DISABLE_TIMING };
        let flags = EVENT_BLOCKING_SYNC | A::EVENT_FLAGS | timing;
        // SAFETY: the device is current. A wait that was issued for a spare event keeps to the
        // record that the event had then.
        context.within(|calls| unsafe {
            let spare = lock(&context.spare_events[usize::from(is_timed)]).pop();
            let event = spare.map_or_else(|| query(|out| calls.event_create(out, flags)), Ok)?;
            let fence = Self { event, is_timed, context: context.clone() };
            calls.event_record(event, stream)?;
            Ok(fence)
        })
    }

    fn has_ended(&self) -> Result<bool> {
        // SAFETY: the event is live.
        unsafe { self.context.has_ended(self.context.calls.event_query, self.event) }
    }
}

impl<A: Api> Drop for StreamFence<A> {
    fn drop(&mut self) {
        let mut spare = lock(&self.context.spare_events[usize::from(self.is_timed)]);
        if spare.len() < MAX_SPARE_EVENTS {
            return spare.push(self.event);
        }
        drop(spare);
        // SAFETY: the event is ours, and may be destroyed while it is pending.
        self.context.release(|calls| unsafe { calls.event_destroy(self.event) });
    }
}

// SAFETY: an event completes once all earlier work of its stream has.
unsafe impl<A: Api> driver::Fence for StreamFence<A> {
    fn poll(&self) -> Result<EventState> {
        Ok(if self.has_ended()? { EventState::Complete } else { EventState::Pending })
    }

    fn wait(&self) -> Result<()> {
        let started = Instant::now();
        while !self.has_ended()? {
            let waited = started.elapsed();
            if waited < SPIN_TIME {
                std::hint::spin_loop();
            } else if A::WAITS_LOCK_EVENTS {
                // Other threads must still be able to poll the event, and to make their streams wait for it.
                thread::sleep((waited / 16).min(MAX_SLEEP));
            } else {
                // SAFETY: the event is live.
                return self.context.within(|calls| unsafe { calls.event_synchronize(self.event) });
            }
        }
        Ok(())
    }

    unsafe fn duration_since(&self, earlier: &dyn driver::Fence) -> Result<Duration> {
        // SAFETY: both are timed and complete, and come from one of our queues.
        let milliseconds = self.context.within(|calls| unsafe {
            query(|out| calls.event_elapsed_time(out, downcast::<Self>(earlier).event, self.event))
        })?;
        let nanoseconds = f64::from(milliseconds).max(0.0) * 1e6;
        Ok(Duration::from_nanos(
            A::NUMERIC.rounded_f64_to_u64(nanoseconds, "the time between events")?,
        ))
    }
}
