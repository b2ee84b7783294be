//! Taking turns, for a driver that is not thread-safe although OpenCL requires it: Oclgrind.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use hal_core::driver::lock;

/// Oclgrind's state is global, so once it is opened every call in the process takes turns.
static REQUIRED: AtomicBool = AtomicBool::new(false);
static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn require_for(device_name: &str) {
    if device_name.starts_with("Oclgrind") {
        REQUIRED.store(true, Ordering::Relaxed);
    }
}

pub(crate) struct Turn {
    _guard: MutexGuard<'static, ()>,
}

/// The guard to hold across driver calls. It is `None` if turns are not needed, or this thread has one.
#[inline]
#[must_use]
pub(crate) fn turn() -> Option<Turn> {
    (REQUIRED.load(Ordering::Relaxed) && !HAS_TURN.replace(true))
        .then(|| Turn { _guard: lock(&TURN) })
}

impl Drop for Turn {
    fn drop(&mut self) {
        HAS_TURN.set(false);
    }
}
