//! The rules of WGSL that are about a whole function or kernel, and not about one expression.

mod alias;
mod budget;
mod resources;
mod uniformity;

use std::collections::HashSet;

use self::budget::Budget;
use crate::diagnostic::{Checked, Diagnostics};
use crate::link::{DeclarationId, Linked};
use crate::tree::Program;

/// Analyses a program that has passed type checking. It gives the functions whose barriers are uniform only while
/// the read-only buffers do not change.
pub(crate) fn analyze(
    linked: &Linked,
    program: &Program,
    diagnostics: &mut Diagnostics,
) -> HashSet<DeclarationId> {
    let mut budget = Budget::new();
    let mut all = || -> Checked<_> {
        resources::check(linked, program, &mut budget, diagnostics)?;
        alias::check(linked, program, &mut budget, diagnostics)?;
        uniformity::check(linked, program, &mut budget, diagnostics)
    };
    let outcome = all();
    diagnostics.recover(outcome).unwrap_or_default()
}
