//! Counts of live objects and bytes, held to a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::contract::error::check_limit;

/// A count with a limit.
pub(crate) struct Quota {
    /// The name of the limit, for the error.
    name: &'static str,
    limit: u64,
    used: Arc<AtomicU64>,
}

/// A share of a [`Quota`], given back on drop.
pub(crate) struct Permit {
    used: Arc<AtomicU64>,
    amount: u64,
}

impl Quota {
    pub(crate) fn new(name: &'static str, limit: impl Into<u64>) -> Self {
        Self { name, limit: limit.into(), used: Arc::default() }
    }

    pub(crate) fn take(&self, amount: u64) -> Result<Permit> {
        let total = self.used.fetch_add(amount, Relaxed).saturating_add(amount);
        // If the check fails, dropping the permit gives the amount back.
        let permit = Permit { used: self.used.clone(), amount };
        check_limit("the number in use", self.name, total, self.limit)?;
        Ok(permit)
    }

    pub(crate) fn is_reached_by(&self, amount: u64) -> bool {
        amount >= self.limit
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.used.fetch_sub(self.amount, Relaxed);
    }
}
