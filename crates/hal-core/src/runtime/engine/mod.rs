//! Ordering and keeping resources alive, written once for every backend.
//!
//! A queue is a [`Lane`]. Each command takes the lane's next *tick* and stamps it on the byte
//! ranges that it uses. A later command reads those stamps to learn whether it needs a barrier (a
//! conflict on its own lane) or a wait (one on another). The commands between two fences are a
//! *batch*, which keeps their resources until its fence completes.
//!
//! Locks are taken in this order: streams by lane index, one allocation, one lane's progress.

mod allocation;
mod closing;
mod health;
mod lane;
mod lanes;
mod latch;
mod patience;
mod progress;
mod quota;
mod staging;
mod stream;
mod transfer;
mod uses;

pub(crate) use allocation::{Access, Allocation, MapClaim};
pub(crate) use closing::OpenDevice;
pub(crate) use health::Health;
pub(crate) use lane::Lane;
pub(crate) use lanes::{Lanes, Lease};
pub(crate) use quota::{Quota, Ticket};
pub(crate) use staging::{Staged, StagingPool};
pub(crate) use stream::{Claim, Stream};
pub(crate) use transfer::fill;
pub(crate) use uses::Uses;

use std::any::Any;
use std::sync::Arc;

use crate::Result;
use crate::driver::Command;

/// Anything that work in flight must keep alive.
pub(crate) type Keep = Arc<dyn Any + Send + Sync>;

/// Where the steps of one ordered command go: a queue's stream, or a recording.
pub(crate) trait Sink {
    /// Adds a step, which may overlap the command's other steps.
    ///
    /// # Safety
    ///
    /// The step is valid for the driver, and touches only what the command declared.
    unsafe fn encode(&mut self, command: &Command<'_>) -> Result<()>;

    /// Makes the next step follow all earlier ones.
    fn barrier(&mut self);

    /// Adds steps that copy `data` to `target`, which is as long.
    ///
    /// # Safety
    ///
    /// The command declared that it writes `target`.
    unsafe fn upload(&mut self, target: &Access<'_>, data: &[u8]) -> Result<()>;

    /// Keeps `object` alive for as long as the command can run.
    fn keep(&mut self, object: &Keep);
}
