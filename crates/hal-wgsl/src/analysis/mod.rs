//! The rules of WGSL that are about a whole function or kernel, and not about one expression.

mod alias;
mod budget;
mod resources;
mod uniformity;

use self::budget::Budget;
use crate::diagnostic::{Checked, Diagnostics};
use crate::link::Linked;
use crate::tree::Program;

/// Analyses a program that has passed type checking.
pub(crate) fn analyze(linked: &Linked, program: &Program, diagnostics: &mut Diagnostics) {
    let mut budget = Budget::new();
    let mut all = || -> Checked {
        resources::check(linked, program, &mut budget, diagnostics)?;
        alias::check(linked, program, &mut budget, diagnostics)?;
        uniformity::check(linked, program, &mut budget, diagnostics)
    };
    let outcome = all();
    diagnostics.recover(outcome);
}
