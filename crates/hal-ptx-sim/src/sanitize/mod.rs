//! What the sanitizer remembers of one launch, whose blocks all run on one core.
//!
//! Barriers and races are those of [`hal_ptx_ir::ordering`]. The sanitizer adds the tracking of
//! undefined values. The interpreter calls on both from `run::check`.

mod findings;
mod reachability;
mod tool;
mod undefined;
mod warnings;

use std::ops::Range;

use hal_ptx_ir::ir::Site;
use hal_ptx_ir::ordering::{Grid, LastStores};
use hal_ptx_ir::semantics::Mask;

use self::findings::Findings;
use self::reachability::Reachability;
pub(crate) use self::tool::{Inspector, Simulator};
use self::undefined::Sources;
pub(crate) use self::undefined::{Cause, Origin, Undefined};
use self::warnings::Warnings;
pub(crate) use self::warnings::{MAX_WARNINGS, Warning};
use crate::row::Slot;

#[derive(Default)]
pub(crate) struct Sanitizer {
    pub(crate) findings: Findings,
    pub(crate) warnings: Warnings,
    /// How often memory has changed. While that stands still, a repeating loop can never end.
    pub(crate) changes: u64,
    /// The shadow of global memory.
    pub(crate) grid: Grid<Simulator>,
    pub(crate) sources: Sources,
    pub(crate) reachability: Reachability,
}

/// What the sanitizer remembers of a warp.
#[derive(Default)]
pub(crate) struct WarpShadow {
    /// For each of its rows, the lanes that are undefined.
    pub(crate) rows: Vec<Undefined>,
    pub(crate) last_stores: LastStores<u32>,
    pub(crate) choices: Vec<OpenChoice>,
}

/// An undefined guard that is choosing between values.
pub(crate) struct OpenChoice {
    /// The instruction that has it, and the first row of its frame.
    pub(crate) site: Site,
    pub(crate) frame: u32,
    pub(crate) condition: Undefined,
}

impl WarpShadow {
    /// Makes the rows of a new frame undefined for the lanes that enter it.
    pub(crate) fn open_frame(&mut self, rows: Range<usize>, mask: Mask) {
        self.rows.resize(self.rows.len().max(rows.end), Undefined::NONE);
        let frame = &mut self.rows[rows];
        for row in frame.iter_mut() {
            row.assign(mask, Undefined { lanes: mask, origin: Origin::UNWRITTEN });
        }
        frame[Slot::FRAME.index()].assign(mask, Undefined::NONE);
    }
}
