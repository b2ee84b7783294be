//! Size, grid and time arithmetic that never wraps and never panics.
//!
//! A function either returns [`InvalidProgram`](crate::BackendError::InvalidProgram),
//! or logs one `tracing` error and returns a stated substitute. `label` and `backend` only name the
//! quantity in those messages. A basis point is one ten-thousandth.

mod float;
mod integer;
mod policy;
mod report;

pub use float::*;
pub use integer::*;
pub use policy::BackendNumericPolicy;
