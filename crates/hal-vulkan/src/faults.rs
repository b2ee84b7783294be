//! The conformance cases that a driver is proven to fail.

use ash::vk::DriverId;
use hal_core::KnownFault;

pub(crate) fn of_driver(driver: DriverId, version: &str) -> Vec<KnownFault> {
    match driver {
        DriverId::MESA_LLVMPIPE if version.starts_with("Mesa 22.") => vec![KnownFault::new(
            "wgsl_flow.a_long_loop_runs_to_its_end",
            "lavapipe 22 silently ends a thread's loops after 65,535 iterations in all; \
             a counting loop compiled by glslang stops there too",
        )],
        _ => Vec::new(),
    }
}
