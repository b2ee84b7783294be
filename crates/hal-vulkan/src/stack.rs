//! The private memory that a CPU driver's stacks can hold.
//!
//! lavapipe and SwiftShader run a subgroup as one function, whose frame has the private memory of all its
//! threads. Neither returns an error if that is too large: the process ends.

use ash::vk::DriverId;

/// SwiftShader's compiler exits at a frame of 512 KiB, which also holds variables of its own.
const SWIFTSHADER_FRAME_BYTES: u64 = 480 << 10;

/// The stack of a thread that a driver starts, which glibc takes from `ulimit -s`.
#[cfg(target_os = "linux")]
fn worker_stack_bytes() -> u64 {
    use std::ffi::c_int;

    const IF_UNLIMITED: u64 = 2 << 20;
    const RLIMIT_STACK: c_int = 3;

    // SAFETY: Linux gives the soft and the hard limit as 64 bits each, on every architecture, and writes
    // nothing else.
    unsafe extern "C" {
        safe fn getrlimit64(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    }

    let mut limits = [0; 2];
    let is_known = getrlimit64(RLIMIT_STACK, &mut limits) == 0;
    let [soft, _] = limits;
    if is_known && soft != u64::MAX { soft } else { IF_UNLIMITED }
}

/// The usual default of Windows, or else that of macOS.
#[cfg(not(target_os = "linux"))]
fn worker_stack_bytes() -> u64 {
    if cfg!(windows) { 1 << 20 } else { 512 << 10 }
}

/// The most that one thread may have. A quarter of the stack is left to the driver.
pub(crate) fn max_private_bytes(driver: DriverId, subgroup_size: u32) -> u64 {
    let usable = worker_stack_bytes() / 4 * 3;
    let frame_bytes = match driver {
        DriverId::MESA_LLVMPIPE => usable,
        DriverId::GOOGLE_SWIFTSHADER => usable.min(SWIFTSHADER_FRAME_BYTES),
        _ => return u64::MAX,
    };
    frame_bytes / u64::from(subgroup_size.max(1))
}
