//! The error that the runtime keeps for each thread, until `hipGetLastError` fetches it.

use std::sync::OnceLock;

use hal_streams::{Call, Status};

type GetLastError = Call<unsafe extern "C" fn() -> Status>;

static GET_LAST_ERROR: OnceLock<GetLastError> = OnceLock::new();

/// # Safety
///
/// `function` is `hipGetLastError`, of a runtime that has started and stays loaded.
pub(crate) unsafe fn register(function: GetLastError) {
    GET_LAST_ERROR.get_or_init(|| function);
}

/// Fetches, and so clears, this thread's last error. It is `None` until the runtime has started.
pub(crate) fn take() -> Option<Status> {
    // SAFETY: the function takes nothing, and may be called at any time.
    Some(unsafe { (GET_LAST_ERROR.get()?.function)() })
}
