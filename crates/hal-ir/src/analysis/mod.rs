//! Analyses, which answer a question about a kernel and change nothing.

pub(crate) mod alignment;
pub(crate) mod captures;
pub(crate) mod features;
pub(crate) mod invariants;
pub(crate) mod products;
pub(crate) mod resources;
pub(crate) mod termination;
pub(crate) mod uniformity;
pub(crate) mod waits;
