//! What the analyzer has the model of ordering keep for it.

use hal_ptx_ir::ir::Site;
use hal_ptx_ir::ordering::{RaceKind, Tool};

use super::state::Group;
use super::value::{Origin, Taint};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Analyzer;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AccessData {
    /// What made-up values its address came from, and `THREAD` if they chose the thread.
    pub(super) guessed: Taint,
    /// Whether its address depends on the thread.
    pub(super) is_indexed: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CellData {
    pub(super) taint: Taint,
    /// Where the value came from, if it is undefined.
    pub(super) undefined: Option<Origin>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WaiterData {
    pub(super) group: Group,
    /// For `.red`, the taint of the warp's predicates.
    pub(super) vote_taint: Taint,
}

impl Tool for Analyzer {
    type Site = Site;
    type AccessData = AccessData;
    type CellData = CellData;
    type WaiterData = WaiterData;

    /// The analyzer has warnings for the doubtful kinds. It leaves out a read that meets only stores
    /// of the value that was there, since that is how threads raise a common flag.
    #[inline]
    fn reports(kind: RaceKind) -> bool {
        kind != RaceKind::RedundantStore
    }

    #[inline]
    fn is_defined(data: &CellData) -> bool {
        data.undefined.is_none()
    }
}
