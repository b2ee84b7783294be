//! The lock that each command takes on its stream and on each of its allocations.
//!
//! Taking and releasing the standard mutex is 40 instructions where it is not inlined, most of them for
//! poisoning, which made it a fifth of a launch. This is 8, and sleeps on that mutex when it must wait.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::driver::lock;

const FREE: u8 = 0;
const HELD: u8 = 1;
/// Held, and another thread may be asleep.
const AWAITED: u8 = 2;

pub(crate) struct Latch<T> {
    state: AtomicU8,
    sleepers: Mutex<()>,
    freed: Condvar,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for Latch<T> {}

// As with the standard mutex, whose poisoning core ignores.
impl<T> std::panic::RefUnwindSafe for Latch<T> {}

pub(crate) struct Latched<'a, T>(&'a Latch<T>, PhantomData<&'a mut T>);

impl<T> Latch<T> {
    pub(crate) fn new(value: T) -> Self {
        let (sleepers, freed) = Default::default();
        Self { state: AtomicU8::new(FREE), sleepers, freed, value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Latched<'_, T> {
        if self.state.compare_exchange(FREE, HELD, Acquire, Relaxed).is_err() {
            self.wait();
        }
        Latched(self, PhantomData)
    }

    #[cold]
    fn wait(&self) {
        let is_held = |(): &mut ()| self.state.swap(AWAITED, Acquire) != FREE;
        drop(
            self.freed
                .wait_while(lock(&self.sleepers), is_held)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    /// Whoever saw the latch held has gone to sleep by the time that `sleepers` can be locked.
    #[cold]
    fn wake(&self) {
        drop(lock(&self.sleepers));
        self.freed.notify_one();
    }
}

impl<T> Drop for Latched<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.state.swap(FREE, Release) == AWAITED {
            self.0.wake();
        }
    }
}

impl<T> Deref for Latched<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the latch.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Latched<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the latch, and is borrowed exclusively.
        unsafe { &mut *self.0.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn no_update_and_no_sleeper_is_lost() {
        let latch = Latch::new(0);
        let add = || {
            let mut count = latch.lock();
            let before = *count;
            thread::yield_now();
            *count = before + 1;
        };
        thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| (0..5000).for_each(|_| add()))))
        });
        assert_eq!(*latch.lock(), 40_000);
    }
}
