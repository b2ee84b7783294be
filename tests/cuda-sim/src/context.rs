//! Primary contexts, and each thread's stack of current ones.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Mutex;

use hal_core::driver::lock;

use crate::device::{MODELS, Ordinal, machine, ordinal};
use crate::handles::{Handle, fresh_handle};
use crate::outcome::{INVALID_CONTEXT, Outcome, check_sticky, give, misuse, require};

#[derive(Clone, Copy)]
struct Primary {
    /// It changes whenever the context is made anew, so that a stale one is noticed.
    handle: Handle,
    references: usize,
}

static PRIMARIES: Mutex<[Primary; MODELS.len()]> =
    Mutex::new([Primary { handle: 0, references: 0 }; MODELS.len()]);

const MAX_DEPTH: usize = 16;

thread_local! {
    /// The top is first. It has no destructor, so it serves drops while a thread ends.
    static STACK: Cell<[Handle; MAX_DEPTH]> = const { Cell::new([0; MAX_DEPTH]) };
}

pub(crate) fn retained() -> usize {
    lock(&PRIMARIES).iter().map(|primary| primary.references).sum()
}

pub(crate) fn device_of(context: Handle) -> Outcome<Ordinal> {
    machine()?;
    let found = lock(&PRIMARIES).iter().position(|it| it.handle == context && it.references > 0);
    let rule = if context == 0 { "no context is current" } else { "the context is not retained" };
    found.ok_or_else(|| misuse(INVALID_CONTEXT, rule))
}

/// The current context's device, unless there has been a fault.
pub(crate) fn current() -> Outcome<Ordinal> {
    let device = device_of(STACK.get()[0])?;
    check_sticky().map(|()| device)
}

fn push(context: Handle) -> Outcome {
    device_of(context)?;
    let mut stack = STACK.get();
    stack.rotate_right(1);
    require(
        std::mem::replace(&mut stack[0], context) == 0,
        "contexts are pushed and never popped",
    )?;
    STACK.set(stack);
    Ok(())
}

fn pop() -> Handle {
    let mut stack = STACK.get();
    let top = std::mem::take(&mut stack[0]);
    stack.rotate_left(1);
    STACK.set(stack);
    top
}

exports!(
    fn cuDevicePrimaryCtxRetain(out: *mut Handle, device: c_int) {
        let primary = &mut lock(&PRIMARIES)[ordinal(device)?];
        if primary.references == 0 {
            primary.handle = fresh_handle();
        }
        primary.references += 1;
        give(out, primary.handle)
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        let primary = &mut lock(&PRIMARIES)[ordinal(device)?];
        require(primary.references > 0, "the context is not retained")?;
        primary.references -= 1;
        Ok(())
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        push(context)
    }

    fn cuCtxPopCurrent_v2(out: *mut Handle) {
        match pop() {
            0 => Err(misuse(INVALID_CONTEXT, "no context is current")),
            _ if out.is_null() => Ok(()),
            top => give(out, top),
        }
    }

    fn cuCtxGetCurrent(out: *mut Handle) {
        give(out, STACK.get()[0])
    }

    fn cuCtxSetCurrent(context: Handle) {
        pop();
        if context == 0 { Ok(()) } else { push(context) }
    }

    fn cuCtxGetDevice(out: *mut c_int) {
        give(out, current()? as c_int)
    }
);
