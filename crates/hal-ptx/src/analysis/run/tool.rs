//! What the analyzer has the model of ordering keep for it.

use hal_ptx_ir::ir::Site;
use hal_ptx_ir::ordering::{Actor, RaceKind, Tool};

use super::state::{Group, Op};
use super::value::{Origin, Taint};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Analyzer;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AccessData {
    /// What made-up values its address came from, and `THREAD` if they chose the thread.
    pub(super) guessed: Taint,
    /// Whether its address depends on the thread.
    pub(super) is_indexed: bool,
    /// Whether made-up data has decided that it is made at all.
    pub(super) is_chosen_by_data: bool,
}

impl AccessData {
    /// That of an access whose address has this taint.
    #[inline]
    pub(super) fn of(op: &Op, taint: Taint) -> Self {
        let control = op.group.control;
        let mut guessed = taint & Taint::GUESSED;
        guessed.set(Taint::THREAD, control.singles_out_threads);
        Self {
            guessed,
            is_indexed: taint.contains(Taint::THREAD),
            is_chosen_by_data: control.taint.contains(Taint::DATA),
        }
    }
}

impl Op<'_> {
    /// Its first lane as the model knows it, using an address with this taint.
    pub(super) fn actor(&self, taint: Taint) -> Actor<Analyzer> {
        Actor {
            thread: self.thread(self.first_lane()),
            site: self.site,
            data: AccessData::of(self, taint),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CellData {
    pub(super) taint: Taint,
    /// Where the value came from, if it is undefined.
    pub(super) undefined: Option<Origin>,
    /// Whether the cell does not have the value's bits.
    pub(super) is_unknown: bool,
}

impl CellData {
    /// What a bulk copy leaves.
    pub(super) const UNKNOWN: Self = Self { taint: Taint::DATA, undefined: None, is_unknown: true };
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
    type Payload = ();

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
