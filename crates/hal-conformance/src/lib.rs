//! The conformance suite: give it a backend, get a report.
//!
//! ```
//! let reports = hal_conformance::Suite::new().filter("info.").run_backend(hal_ptx_sim::Sim)?;
//! for report in reports {
//!     assert!(report.is_success(), "{report}");
//! }
//! # Ok::<(), hal_core::BackendError>(())
//! ```
//!
//! Each case gets a freshly opened device, which must hold nothing when the case ends. A case is
//! skipped only for what the device does not advertise. A backend lists the cases that its driver
//! is proven to fail in [`Description::known_faults`](hal_core::Description::known_faults), and one
//! of those that passes is a failure.

#[macro_use]
mod check;
mod cases;
mod context;
mod report;
mod suite;

pub use hal_core;
pub use report::{CaseResult, Outcome, Report};
pub use suite::Suite;
