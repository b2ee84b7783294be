//! Points in a queue to poll, wait for, await and time.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::contract::error::bail;
use crate::driver::Fence;
use crate::runtime::engine::{Lane, Ticket};
use crate::{Capabilities, Device, EventState, Queue, Result};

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
    pub(crate) lane: Arc<Lane>,
    pub(crate) tick: u64,
    _ticket: Ticket,
    pub(crate) device: Device,
}

impl Event {
    pub(crate) fn new(
        queue: &Queue,
        tick: u64,
        fence: Option<Arc<dyn Fence>>,
        timed: bool,
    ) -> Result<Self> {
        let (device, lane) = (queue.device().clone(), queue.lane().clone());
        let _ticket = device.shared.events.take(1)?;
        Ok(Self(Arc::new(EventShared { fence, timed, lane, tick, _ticket, device })))
    }

    /// The state now, without blocking.
    pub fn poll(&self) -> Result<EventState> {
        let EventShared { fence, lane, tick, device, .. } = &*self.0;
        let cancellable = device.info().capabilities.contains(Capabilities::EVENT_CANCELLATION);
        device.run("poll", || match fence {
            _ if !lane.poll(*tick)? => Ok(EventState::Pending),
            Some(fence) if cancellable => fence.poll(),
            _ => Ok(EventState::Complete),
        })
    }

    /// Blocks until the work has finished or been cancelled.
    pub fn wait(&self) -> Result<()> {
        self.0.device.run("wait", || self.0.lane.wait(self.0.tick))
    }

    /// Blocks for at most `timeout`. Running out of time is no error: the state is then `Pending`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<EventState> {
        if !timeout.is_zero() && self.poll()? == EventState::Pending {
            self.0.device.run("wait", || self.0.lane.wait_timeout(self.0.tick, timeout))?;
        }
        self.poll()
    }

    /// Waits for two [`timestamp`](Queue::timestamp)s of one queue, and returns the device time
    /// between them; zero if `earlier` came later.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        self.0.device.run("duration_since", || {
            let (Some(end), Some(start)) = (self.timed_fence(), earlier.timed_fence()) else {
                bail!(InvalidArgument, "only events from `Queue::timestamp` know their time")
            };
            if !Arc::ptr_eq(&self.0.lane, &earlier.0.lane) {
                bail!(InvalidArgument, "timestamps of different queues cannot be compared");
            }
            self.0.lane.wait(self.0.tick.max(earlier.0.tick))?;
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
        let EventShared { lane, tick, device, .. } = &*event.0;
        device.run("wait", || lane.wake_at(*tick, registration, context.waker()))?;
        Poll::Pending
    }
}

impl Drop for EventFuture {
    fn drop(&mut self) {
        self.registration.iter().for_each(|&id| self.event.0.lane.forget_waker(id));
    }
}
