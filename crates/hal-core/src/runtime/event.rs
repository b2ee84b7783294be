//! Points in a queue to poll, wait for, await and time.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::device::Device;
use super::engine::{Permit, Timeline};
use crate::contract::driver::Fence;
use crate::contract::error::bail;
use crate::{Capabilities, EventState, Result};

/// A point in a queue. Dropping or forgetting it changes nothing. It can be awaited on any executor.
///
/// ```
/// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
/// let event = device.queue().event()?;
/// event.wait()?;
/// assert_eq!(event.poll()?, hal_core::EventState::Complete);
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Clone)]
pub struct Event(pub(crate) Arc<EventShared>);

pub(crate) struct EventShared {
    /// `None` if the work had already finished.
    fence: Option<Arc<dyn Fence>>,
    timed: bool,
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) tick: u64,
    _permit: Permit,
    pub(crate) device: Device,
}

impl Event {
    pub(crate) fn new(
        device: &Device,
        timeline: &Arc<Timeline>,
        tick: u64,
        fence: Option<Arc<dyn Fence>>,
        timed: bool,
    ) -> Result<Self> {
        Ok(Self(Arc::new(EventShared {
            fence,
            timed,
            timeline: timeline.clone(),
            tick,
            _permit: device.shared.events.take(1)?,
            device: device.clone(),
        })))
    }

    /// The state now, without blocking.
    pub fn poll(&self) -> Result<EventState> {
        let EventShared { fence, timeline, tick, device, .. } = &*self.0;
        let can_cancel = device.info().capabilities.contains(Capabilities::EVENT_CANCELLATION);
        device.run("poll", || {
            if !timeline.poll(*tick)? {
                return Ok(EventState::Pending);
            }
            match fence {
                // Only the fence knows whether the work finished or was cancelled.
                Some(fence) if can_cancel => fence.poll(),
                _ => Ok(EventState::Complete),
            }
        })
    }

    /// Blocks until the work has finished or been cancelled.
    pub fn wait(&self) -> Result<()> {
        self.0.device.run("wait", || self.0.timeline.wait(self.0.tick))?;
        self.0.device.print_log()
    }

    /// Blocks for at most `timeout`. Running out of time is no error: the state is then `Pending`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<EventState> {
        if !timeout.is_zero() && self.poll()? == EventState::Pending {
            self.0.device.run("wait", || self.0.timeline.wait_timeout(self.0.tick, timeout))?;
        }
        self.poll()
    }

    /// Waits for two [`timestamp`](crate::Queue::timestamp)s of one queue, and returns the device time
    /// between them; zero if `earlier` came later.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        self.0.device.run("duration_since", || {
            let (Some(end), Some(start)) = (self.timed_fence(), earlier.timed_fence()) else {
                bail!(InvalidArgument, "only events from `Queue::timestamp` know their time")
            };
            if !Arc::ptr_eq(&self.0.timeline, &earlier.0.timeline) {
                bail!(InvalidArgument, "timestamps of different queues cannot be compared");
            }
            self.0.timeline.wait(self.0.tick.max(earlier.0.tick))?;
            if self.0.tick <= earlier.0.tick {
                return Ok(Duration::ZERO);
            }
            // SAFETY: both fences are timed, complete, and from one queue.
            unsafe { end.duration_since(start) }
        })
    }

    fn timed_fence(&self) -> Option<&dyn Fence> {
        self.0.fence.as_deref().filter(|_| self.0.timed)
    }

    /// Stops the work before the event. It gives `Busy` if that has ended, and `Unsupported` on a
    /// device without [`Capabilities::EVENT_CANCELLATION`].
    pub fn cancel(&self) -> Result<()> {
        self.0.device.run("cancel", || {
            self.0.device.info().validate_event_cancellation()?;
            match &self.0.fence {
                Some(fence) => fence.cancel(),
                None => bail!(Busy, "the work has already finished"),
            }
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({}, command {})", self.0.device.id(), self.0.tick)
    }
}

/// What awaiting an [`Event`] polls.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct EventFuture {
    event: Event,
    /// The id of its waker in the timeline, once it has been polled.
    registration: Option<u64>,
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { event: self, registration: None }
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Self { event, registration } = self.get_mut();
        if event.poll()? != EventState::Pending {
            return Poll::Ready(Ok(()));
        }
        let EventShared { timeline, tick, device, .. } = &*event.0;
        device.run("wait", || timeline.wake_at(*tick, registration, context.waker()))?;
        Poll::Pending
    }
}

impl Drop for EventFuture {
    fn drop(&mut self) {
        if let Some(id) = self.registration {
            self.event.0.timeline.forget_waker(id);
        }
    }
}
