//! The embedded device's side of the model of ordering.

use hal_ptx_ir::ordering::{Effect, Observer, Race, RaceKind, Span, Tool};
use hal_ptx_ir::semantics::Mask;

use super::undefined::{Origin, Undefined};
use crate::memory::Delivery;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Simulator;

impl Tool for Simulator {
    /// The index of an operation.
    type Site = u32;
    type AccessData = ();
    type CellData = Origin;
    type WaiterData = ();
    type Payload = Delivery;

    /// Every finding ends the device, so the sanitizer lets two common idioms pass: `volatile` as a
    /// relaxed atomic, and the first read of a loop of compare-and-swaps.
    #[inline]
    fn reports(kind: RaceKind) -> bool {
        !matches!(kind, RaceKind::Volatile | RaceKind::CompareAndSwap)
    }

    #[inline(always)]
    fn is_defined(origin: &Origin) -> bool {
        *origin == Origin::DEFINED
    }
}

/// Follows one access: what it finds undefined, and its first race.
///
/// With `LOADS` it looks at what the cells hold. Stores need not, and neither do accesses to global
/// memory, whose allocations know what has been written.
pub(crate) struct Inspector<const LOADS: bool> {
    /// The lanes that write an undefined value.
    written: Undefined,
    /// The lanes that read an undefined value which was stored.
    pub(crate) undefined: Undefined,
    /// The lanes that read what nothing has written.
    pub(crate) unwritten: Mask,
    pub(crate) race: Option<Race<Simulator>>,
}

impl<const LOADS: bool> Inspector<LOADS> {
    #[inline(always)]
    pub(crate) fn new(written: Undefined) -> Self {
        Self { written, undefined: Undefined::NONE, unwritten: 0, race: None }
    }

    /// Notes the origin of what a lane reads.
    #[inline(always)]
    pub(crate) fn note_read(&mut self, lane: usize, origin: Origin) {
        match origin {
            Origin::DEFINED => {}
            Origin::UNWRITTEN => self.unwritten |= 1 << lane,
            _ => self.undefined = self.undefined.union(Undefined::of_lane(lane, origin)),
        }
    }
}

impl<const LOADS: bool> Observer<Simulator> for Inspector<LOADS> {
    #[inline(always)]
    fn on_access(&mut self, lane: usize, span: Span<'_, Simulator>) {
        if LOADS {
            let parts = span.data().map(|origin| origin.copied().unwrap_or(Origin::UNWRITTEN));
            self.note_read(lane, Origin::of_parts(parts));
        }
    }

    #[inline(always)]
    fn on_write(&mut self, lane: usize, _: usize, _: Effect, origin: &mut Origin) {
        *origin = self.written.origin_of(lane);
    }

    /// It keeps the race of the lowest lane, and there prefers one with a write to one with a read.
    #[cold]
    fn on_race(&mut self, race: Race<Simulator>) {
        let is_better = |kept: Race<Simulator>| {
            kept.later.thread == race.later.thread && race.earlier_writes && !kept.earlier_writes
        };
        if self.race.is_none_or(is_better) {
            self.race = Some(race);
        }
    }
}
