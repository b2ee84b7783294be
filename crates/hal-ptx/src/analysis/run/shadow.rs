//! Moves values and their taints between registers and the cells of shadow memory.

use hal_ptx_ir::ordering::{Effect, Observer, Race, Span};
use hal_ptx_ir::semantics::Mask;

use super::race::BestRace;
use super::tool::{Analyzer, CellData};
use super::value::{Provenance, Taint, Value};

/// Gathers the result of a load.
pub(super) struct Loader {
    pub(super) value: Value,
    /// The lanes that read only what nothing has written.
    pub(super) unwritten: Mask,
    /// The lanes that read what a bulk copy has brought, whose bits are not followed.
    pub(super) unknown: Mask,
    pub(super) race: BestRace,
    is_global: bool,
}

impl Loader {
    pub(super) fn new(is_global: bool) -> Self {
        let value = Value::from_fn(Provenance::default(), |_| 0);
        Self { value, unwritten: 0, unknown: 0, race: BestRace::default(), is_global }
    }

    #[inline]
    fn gather<'a>(&mut self, lane: usize, cells: impl Iterator<Item = Option<&'a CellData>>) {
        let provenance = &mut self.value.provenance;
        let mut has_defined_part = false;
        let mut has_unwritten_part = false;
        let mut stored_origin = None;
        for data in cells {
            let Some(data) = data else {
                has_unwritten_part = true;
                continue;
            };
            provenance.taint |= data.taint;
            self.unknown |= Mask::from(data.is_unknown) << lane;
            has_defined_part |= data.undefined.is_none();
            stored_origin = stored_origin.or(data.undefined);
        }
        if has_unwritten_part && (has_defined_part || !self.is_global) {
            provenance.taint |= Taint::DATA;
        }
        // A value that is only partly defined may be a struct with padding.
        if has_defined_part {
            return;
        }
        match stored_origin {
            Some(origin) => {
                *provenance =
                    provenance.join(Provenance { undefined: 1 << lane, origin, ..*provenance });
            }
            None => self.unwritten |= 1 << lane,
        }
    }
}

impl Observer<Analyzer> for Loader {
    #[inline]
    fn on_access(&mut self, lane: usize, span: Span<'_, Analyzer>) {
        self.value.lanes[lane] = span.value();
        if self.is_global {
            self.gather(lane, span.lasting_data());
        } else {
            self.gather(lane, span.data());
        }
    }

    fn on_race(&mut self, race: Race<Analyzer>) {
        self.race.offer(race);
    }
}

/// Gives cells the provenance of a stored value.
pub(super) struct Storer {
    provenance: Provenance,
    /// How many cells have changed, and how many lanes overwrote another thread's unordered write.
    pub(super) changes: u64,
    pub(super) collisions: u64,
    pub(super) race: BestRace,
}

impl Storer {
    pub(super) fn new(provenance: Provenance) -> Self {
        Self { provenance, changes: 0, collisions: 0, race: BestRace::default() }
    }
}

impl Observer<Analyzer> for Storer {
    #[inline]
    fn on_write(&mut self, lane: usize, part: usize, effect: Effect, data: &mut CellData) {
        let Provenance { taint, undefined, origin } = self.provenance;
        match effect {
            Effect::Changes | Effect::Collides => {
                self.changes += 1;
                self.collisions += u64::from(effect == Effect::Collides && part == 0);
                data.taint = taint;
            }
            Effect::Restores => data.taint = taint,
            Effect::Agrees => data.taint |= taint,
            Effect::Repeats => {}
        }
        data.is_unknown = false;
        data.undefined = (undefined >> lane & 1 != 0).then_some(origin);
    }

    fn on_race(&mut self, race: Race<Analyzer>) {
        self.race.offer(race);
    }
}
