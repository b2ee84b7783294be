//! Giving the threads that drivers start a larger stack. [`stack`](crate::stack) says why.

use std::hint::black_box;
use std::mem::MaybeUninit;

use libc::{c_int, pthread_attr_t};

/// This holds 1,024 threads with as much private memory as WGSL allows. Only the pages that a kernel
/// touches cost memory.
const MAX_STACK_BYTES: usize = 256 << 20;

unsafe extern "C" {
    fn pthread_getattr_default_np(attributes: *mut pthread_attr_t) -> c_int;
    fn pthread_setattr_default_np(attributes: *const pthread_attr_t) -> c_int;
}

/// The largest stack above `current` that every core can have in a quarter of the memory that may be
/// reserved. PoCL aborts if it cannot start a worker, as may happen under `ulimit -v`.
fn affordable_stack(current: usize) -> Option<usize> {
    // SAFETY: it only reads a setting.
    let cores = usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }).ok()?;
    let can_reserve = |bytes: &usize| {
        let mut probe = Vec::<u8>::new();
        let is_reserved = probe.try_reserve_exact(bytes.saturating_mul(4 * cores)).is_ok();
        // An allocation that nothing uses could be optimised away, and so never fail.
        black_box(probe);
        is_reserved
    };
    let sizes = std::iter::successors(Some(MAX_STACK_BYTES), |bytes| Some(bytes / 2));
    sizes.take_while(|&bytes| bytes > current).find(can_reserve)
}

/// Sets the default stack size to what `choose` makes of it, and returns the old one if it did.
fn replace_default(choose: impl FnOnce(usize) -> Option<usize>) -> Option<usize> {
    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    let mut old = 0;
    // SAFETY: the attributes are used only once they are initialised, and are then destroyed.
    unsafe {
        if pthread_getattr_default_np(attributes) != 0 {
            return None;
        }
        let is_set = libc::pthread_attr_getstacksize(attributes, &mut old) == 0
            && choose(old).is_some_and(|new| {
                libc::pthread_attr_setstacksize(attributes, new) == 0
                    && pthread_setattr_default_np(attributes) == 0
            });
        libc::pthread_attr_destroy(attributes);
        is_set.then_some(old)
    }
}

/// Runs `start` with a larger default stack for new threads. Rust's own threads never use the default.
pub(crate) fn with_large_stacks<T>(start: impl FnOnce() -> T) -> T {
    let old = replace_default(affordable_stack);
    let result = start();
    if old.is_some() {
        replace_default(|_| old);
    }
    result
}
