//! The limit on the analyses' work, which could otherwise grow with the square of the source.

use crate::diagnostic::{Checked, over_limit};
use crate::source::Span;

const MAX_STEPS: usize = 1 << 24;

pub(super) struct Budget {
    steps: usize,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { steps: 0 }
    }

    /// Accounts for work on the source at `span`.
    pub(super) fn spend(&mut self, steps: usize, span: Span) -> Checked {
        self.steps += steps;
        if self.steps <= MAX_STEPS {
            return Ok(());
        }
        let message = format!(
            "analysing the module passes the limit of {MAX_STEPS} steps; \
             use fewer variables and branches, or split it"
        );
        Err(over_limit(span, message))
    }
}
