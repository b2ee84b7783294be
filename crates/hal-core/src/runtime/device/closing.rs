//! Closing a device, without waiting for ever on a kernel that never ends.
//!
//! Nothing that work in flight uses may be freed, and most drivers cannot stop that work. So a thread
//! takes over all that the device holds, and the last handle waits for that thread only while the work advances.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::mpsc::{self, RecvTimeoutError};

use super::DeviceShared;
use crate::Capabilities;
use crate::runtime::engine::{STALL_TIMEOUT, wait_while_progressing};
use crate::runtime::support::background::{self, ExitGuard};

/// What all the handles of a device share. Dropping it closes the device.
pub(crate) struct OpenDevice(ManuallyDrop<DeviceShared>);

impl OpenDevice {
    pub(crate) fn new(shared: DeviceShared) -> Self {
        Self(ManuallyDrop::new(shared))
    }
}

impl Deref for OpenDevice {
    type Target = DeviceShared;

    #[inline]
    fn deref(&self) -> &DeviceShared {
        &self.0
    }
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let shared = unsafe { ManuallyDrop::take(&mut self.0) };
        let (progress, reports) = mpsc::channel();
        // Even an idle device needs the thread: a free may wait for another handle's kernel on the same GPU.
        // If no thread can be started, the device closes here, as the closure is dropped.
        let spawned =
            background::spawn("hal-close", move || close(shared, || _ = progress.send(())));
        // A waker may drop the last handle on a watcher, which closing joins.
        let Some(thread) = spawned.ok().filter(|_| !background::is_current()) else { return };
        loop {
            match reports.recv_timeout(STALL_TIMEOUT) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return,
                Err(RecvTimeoutError::Disconnected) => {
                    _ = thread.join();
                    return;
                }
            }
        }
    }
}

fn close(shared: DeviceShared, on_progress: impl FnMut()) {
    // After a failure here, dropping the driver's queues still drains them.
    if !shared.status.is_lost() && shared.scheduler.flush_all().is_ok() {
        let timelines = shared.scheduler.timelines();
        wait_while_progressing(&timelines, on_progress);
        if shared.info.capabilities.contains(Capabilities::EVENT_CANCELLATION) {
            // No handle is left that could see the results. Cancelling is refused only if the work has just ended.
            for fence in
                timelines.iter().filter_map(|timeline| timeline.fence_for(timeline.submitted()))
            {
                _ = fence.cancel();
            }
        }
        _ = shared.scheduler.wait_all();
    }
    let _guard = ExitGuard::acquire();
    drop(shared);
}
