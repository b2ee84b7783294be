//! Reading and writing shared memory, whose values and taints are kept in the model's shadow memory.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{
    Access, Effect, Memory, Observer, Operation, Race, Scope, Span, Strength, Write,
};
use hal_ptx_ir::semantics::{Mask, lanes};

use super::Run;
use super::race::BestRace;
use super::state::Op;
use super::tool::{AccessData, Analyzer, CellData};
use super::undefined::UndefinedSource;
use super::value::{Provenance, Taint, Value};
use crate::analysis::trial::hash;

/// A run has only one block, and this is its id in the model.
const BLOCK: u32 = 0;

/// Where the lanes of an instruction access shared memory, and how.
#[derive(Clone, Copy)]
pub(super) struct SharedAccess<'a> {
    pub(super) area: usize,
    /// Each lane's offset in the area.
    pub(super) offsets: &'a Value,
    pub(super) bytes: u32,
    pub(super) strength: Strength,
}

impl<'a> SharedAccess<'a> {
    /// The access as the model takes it.
    #[inline]
    fn by(&self, op: &Op) -> Access<'a, Analyzer> {
        let taint = self.offsets.taint();
        let mut guessed = taint & Taint::GUESSED;
        guessed.set(Taint::THREAD, op.group.control.singles_out_threads);
        Access {
            warp: op.group.warp,
            lanes: op.mask(),
            base: 0,
            offsets: &self.offsets.lanes,
            bytes: self.bytes,
            strength: self.strength,
            site: op.site,
            data: AccessData { guessed, is_indexed: taint.contains(Taint::THREAD) },
        }
    }
}

/// Gathers the result of a load.
struct Loader {
    value: Value,
    /// The lanes that read only what nothing has written.
    unwritten: Mask,
    race: BestRace,
}

impl Observer<Analyzer> for Loader {
    #[inline]
    fn on_access(&mut self, lane: usize, span: Span<'_, Analyzer>) {
        let provenance = &mut self.value.provenance;
        let mut has_defined_part = false;
        let mut stored_origin = None;
        for data in span.data() {
            let Some(data) = data else {
                provenance.taint |= Taint::DATA;
                continue;
            };
            provenance.taint |= data.taint;
            has_defined_part |= data.undefined.is_none();
            stored_origin = stored_origin.or(data.undefined);
        }
        self.value.lanes[lane] = span.value();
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

    fn on_race(&mut self, race: Race<Analyzer>) {
        self.race.offer(race);
    }
}

/// Gives cells the provenance of a stored value.
struct Storer {
    provenance: Provenance,
    /// How many cells have changed, and how many lanes overwrote another thread's unordered write.
    changes: u64,
    collisions: u64,
    race: BestRace,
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
        data.undefined = (undefined >> lane & 1 != 0).then_some(origin);
    }

    fn on_race(&mut self, race: Race<Analyzer>) {
        self.race.offer(race);
    }
}

impl Run<'_> {
    /// Counts the work of an access, which includes making its cells.
    fn charge_access(&mut self, op: &Op, access: SharedAccess) {
        let bytes = u64::from(access.bytes);
        let end =
            lanes(op.mask()).map(|lane| access.offsets.lanes[lane] + bytes).max().unwrap_or(0);
        let memory = self.ordering.shared(access.area);
        let new_cells = memory.reserve(access.bytes, end) as u64;
        self.work += 2 + new_cells / 2 + bytes / u64::from(memory.cell_bytes());
    }

    /// Tries the quick way to make a load whose values are not needed. `access` has addresses in place
    /// of offsets, and the area starts at `start`. If this returns false, the load has not been made.
    pub(super) fn try_defer_load(&mut self, op: &Op, access: SharedAccess, start: u64) -> bool {
        self.work += 2;
        self.ordering
            .try_defer_read(access.area, &Access { base: start.wrapping_neg(), ..access.by(op) })
    }

    /// Checks all the bytes of a load, and returns the first eight.
    pub(super) fn load_shared(&mut self, op: &Op, access: SharedAccess) -> Value {
        let SharedAccess { area, offsets, strength, .. } = access;
        self.charge_access(op, access);
        let value = Value::from_fn(Provenance::default(), |_| 0);
        let mut loader = Loader { value, unwritten: 0, race: BestRace::default() };
        self.ordering.read(&mut Memory::Shared(area), &access.by(op), &mut loader);
        if let Some(race) = &loader.race.0 {
            self.report_race(race, area, offsets);
        }

        let mut provenance = loader.value.provenance;
        // A made-up index may pick what real ones never do, but any bin of a histogram can be hit.
        let is_plausible = !offsets.taint().is_guessed() || strength.is_atomic();
        if loader.unwritten != 0 && is_plausible && !self.caveats.has_unseen_writes {
            self.caveats.has_guessed_branch |= offsets.taint().is_guessed();
            let source =
                UndefinedSource::Shared { area, offsets: offsets.lanes.map(|it| it as u32) };
            let origin = self.note_undefined_read(op, loader.unwritten, source);
            provenance =
                provenance.join(Provenance { undefined: loader.unwritten, origin, ..provenance });
        }
        // Whoever stored it, all threads that load from one address get the same value.
        provenance.taint -= Taint::THREAD;
        if offsets.is_uniform {
            Value::uniform(loader.value.lanes[op.first_lane()], provenance)
        } else {
            Value { provenance, ..loader.value }
        }
    }

    /// Makes a store, an update or a copy of values with this provenance.
    pub(super) fn write_shared(
        &mut self,
        op: &Op,
        access: SharedAccess,
        write: Write,
        mut provenance: Provenance,
    ) {
        self.charge_access(op, access);
        let by_lanes = access.by(op);
        let guessed = by_lanes.data.guessed;
        provenance.taint |= (op.group.control.taint & Taint::GUESSED) | guessed;
        let mut storer =
            Storer { provenance, changes: 0, collisions: 0, race: BestRace::default() };
        self.ordering.write(&mut Memory::Shared(access.area), &by_lanes, write, &mut storer);

        self.changes += storer.changes;
        if guessed.is_guessed() {
            // Real indices would have written other elements.
            self.caveats.has_unseen_writes |= !access.strength.is_atomic();
        } else {
            self.fit.bad_accesses += storer.collisions / 4;
        }
        if let Some(race) = &storer.race.0 {
            self.report_race(race, access.area, access.offsets);
        }
    }

    /// Stands in for data that is not followed. It differs between threads and between writes, so that
    /// no race is excused as storing the same value.
    pub(super) fn unknown_data(&self, op: &Op) -> Value {
        Value::from_fn(Provenance::tainted(Taint::DATA), |lane| {
            hash(self.work << 16 | op.thread(lane) as u64)
        })
    }

    pub(super) fn fence(&mut self, op: &Op) {
        let follows_skip = self.caveats.skipped_synchronisation == Some(self.ordering.now());
        // Only one block is run, so a wider scope would have nothing more to order.
        self.ordering.fence(op.group.warp, op.mask(), Scope::Block);
        // A lock in global memory is taken with a spin and a fence, and the doubt is about what follows both.
        if follows_skip {
            self.caveats.skipped_synchronisation = Some(self.ordering.now());
        }
    }

    /// Orders threads that signal each other through a strong access. With `releases`, a fence comes first.
    pub(super) fn use_flags(&mut self, op: &Op, access: SharedAccess, releases: bool) {
        if releases {
            self.fence(op);
        }
        let operation = Operation::of(op.step.form);
        let flags =
            self.ordering.use_flags(&mut Memory::Shared(access.area), &access.by(op), operation);
        self.work += flags as u64 * self.clock_work();
    }

    pub(super) fn is_partly_written(&mut self, area: usize) -> bool {
        self.ordering.shared(area).cells().iter().any(|cell| cell.is_written_by(BLOCK))
    }

    /// Adds up how well the block used its shared arrays.
    pub(super) fn measure_fit(&mut self) {
        for (index, area) in self.layout.areas.iter().enumerate() {
            if area.space != Space::Shared {
                continue;
            }
            let memory = self.ordering.shared(index);
            let mut written_bytes = 0;
            let mut only_read_bytes = 0;
            for cell in memory.cells() {
                if cell.is_written_by(BLOCK) {
                    written_bytes += u64::from(memory.cell_bytes());
                } else if cell.is_read_by(BLOCK) {
                    only_read_bytes += u64::from(memory.cell_bytes());
                }
            }
            if !self.caveats.has_unseen_writes {
                self.fit.bad_accesses += only_read_bytes / 4;
            }
            if let Some(bytes) = area.bytes {
                self.fit.declared_words += bytes / 4;
                self.fit.written_words += written_bytes / 4;
            }
        }
    }
}
