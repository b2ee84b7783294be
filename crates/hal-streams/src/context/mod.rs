//! What every object of a device holds, and the way into the driver.

mod pool;
mod reclaim;

use std::ffi::c_int;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use hal_core::Result;
use hal_core::driver::background::ExitGuard;
use hal_core::driver::{Owner, lock};

use self::reclaim::Reclaimer;
use crate::abi::{NOT_READY, STREAM_NON_BLOCKING};
use crate::{Api, Call, Calls, Handle, Status, query};

/// How a device's memory is to be allocated.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// The largest allocation that comes from a stream-ordered pool; zero if it has none.
    pub max_pooled_bytes: usize,
    /// The host may touch managed memory while kernels run. Without that, none is used.
    pub has_managed_memory: bool,
}

/// A caller's stream, and what keeps that and its context alive.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Adopted {
    pub stream: Handle,
    pub owner: Owner,
}

/// An opened device.
pub struct Context<A: Api> {
    pub(crate) calls: &'static Calls,
    pub(crate) traits: Traits,
    /// A stream for allocating and freeing, which no kernel holds up.
    pub(crate) side_stream: Handle,
    /// The streams of its queues.
    pub(crate) queue_streams: Mutex<Vec<Handle>>,
    pub(crate) reclaimer: Reclaimer,
    /// This is null if the device has no pools.
    pool: Handle,
    /// Events to use again: those without timing, and those with.
    pub(crate) spare_events: [Mutex<Vec<Handle>>; 2],
    /// The devices that have been offered the pool's memory.
    peers: Mutex<Vec<c_int>>,

    pub(crate) api: A,
    /// This is the last field, so that it outlives every use of its context.
    pub(crate) adopted: Option<Adopted>,
}

/// Holds the device current on this thread.
pub(crate) struct Entered<'a, A: Api> {
    api: &'a A,
    /// What [`Api::leave`] needs to restore the caller's device.
    previous: c_int,
    _not_send: PhantomData<*const ()>,
}

impl<A: Api> Drop for Entered<'_, A> {
    #[inline]
    fn drop(&mut self) {
        self.api.leave(self.previous);
    }
}

impl<A: Api> Context<A> {
    pub(crate) fn new(api: A, traits: Traits, adopted: Option<Adopted>) -> Result<Arc<Self>> {
        let mut context = Self {
            calls: api.calls(),
            traits,
            side_stream: Handle::default(),
            queue_streams: Mutex::default(),
            reclaimer: Reclaimer::default(),
            pool: Handle::default(),
            spare_events: Default::default(),
            peers: Mutex::default(),

            api,
            adopted,
        };
        context.side_stream = context.create_stream()?;
        if traits.max_pooled_bytes > 0 {
            context.create_pool()?;
        }
        Ok(Arc::new(context))
    }

    /// The device.
    pub fn api(&self) -> &A {
        &self.api
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Entered<'_, A>> {
        Ok(Entered { api: &self.api, previous: self.api.enter()?, _not_send: PhantomData })
    }

    /// Runs `work` with the device current, and then restores the caller's.
    #[inline]
    pub fn within<T>(&self, work: impl FnOnce(&Calls) -> Result<T>) -> Result<T> {
        let _entered = self.enter()?;
        work(self.calls)
    }

    /// Runs `work` for a drop, and ignores its error. A release fails only on a lost device or at exit,
    /// and the driver then frees everything.
    pub(crate) fn release(&self, work: impl FnOnce(&Calls) -> Result<()>) {
        if let Err(error) = self.within(work) {
            tracing::debug!(%error, "an object was not released");
        }
    }

    /// Whether the work of an event or a stream has ended.
    ///
    /// # Safety
    ///
    /// The object is live, and `query` is the function for its kind.
    pub(crate) unsafe fn has_ended(
        &self,
        query: Call<unsafe extern "C" fn(Handle) -> Status>,
        object: Handle,
    ) -> Result<bool> {
        let _guard = ExitGuard::acquire();
        let _entered = self.enter()?;
        // SAFETY: the caller vouches for both, and the device is current.
        match unsafe { (query.function)(object) } {
            0 => Ok(true),
            NOT_READY => {
                self.api.forget_not_ready();
                Ok(false)
            }
            code => Err((self.calls.explain)(query.name, code)),
        }
    }

    /// Whether none of its queues is known to have work.
    pub(crate) fn is_idle(&self) -> bool {
        // SAFETY: a stream leaves the list before it is destroyed.
        let is_busy =
            |&stream| unsafe { self.has_ended(self.calls.stream_query, stream) } == Ok(false);
        !lock(&self.queue_streams).iter().any(is_busy)
    }

    pub(crate) fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the device is current.
        self.within(|calls| query(|out| unsafe { calls.stream_create(out, STREAM_NON_BLOCKING) }))
    }

    /// # Safety
    ///
    /// The stream is this device's, and is not used again.
    pub(crate) unsafe fn destroy_stream(&self, stream: Handle) {
        // SAFETY: the caller vouches for the stream. Destroying one does not wait for it.
        unsafe {
            self.release(|calls| calls.stream_synchronize(stream));
            if self.adopted.as_ref().is_none_or(|it| it.stream != stream) {
                self.release(|calls| calls.stream_destroy(stream));
            }
        }
    }
}

impl<A: Api> Drop for Context<A> {
    fn drop(&mut self) {
        // SAFETY: each handle is this context's own, and whatever used it held the context.
        unsafe {
            if self.side_stream.exists() {
                self.destroy_stream(self.side_stream);
            }
            if self.pool.exists() {
                self.release(|calls| calls.pool_destroy(self.pool));
            }
            for event in self.spare_events.iter().flat_map(|spare| lock(spare).split_off(0)) {
                self.release(|calls| calls.event_destroy(event));
            }
        }
    }
}

impl<A: Api> fmt::Debug for Context<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({}:{})", A::NUMERIC.backend(), self.api.ordinal())
    }
}
