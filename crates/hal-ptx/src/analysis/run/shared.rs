//! Reading and writing shared memory, whose values and taints are kept in the model's shadow memory.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{Access, Fence, FlagUse, Memory, Promise, Write};
use hal_ptx_ir::semantics::lanes;

use super::Run;
use super::race::{BestRace, Place};
use super::shadow::{Loader, Storer};
use super::state::Op;
use super::tool::{AccessData, Analyzer};
use super::undefined::UndefinedSource;
use super::value::{Provenance, Taint, Value};
use crate::analysis::trial::hash;

/// Where the lanes of an instruction access shared memory, and how.
#[derive(Clone, Copy)]
pub(super) struct SharedAccess<'a> {
    pub(super) area: usize,
    /// Each lane's offset in the area.
    pub(super) offsets: &'a Value,
    pub(super) bytes: u32,
    pub(super) promise: Promise,
}

impl<'a> SharedAccess<'a> {
    /// The access as the model takes it.
    #[inline]
    fn by(&self, op: &Op) -> Access<'a, Analyzer> {
        Access {
            warp: op.group.warp,
            lanes: op.mask(),
            base: 0,
            offsets: &self.offsets.lanes,
            bytes: self.bytes,
            promise: self.promise,
            site: op.site,
            data: AccessData::of(op, self.offsets.taint()),
        }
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
        let SharedAccess { area, offsets, promise, .. } = access;
        self.charge_access(op, access);
        let mut loader = Loader::new(false);
        self.ordering.read(&mut Memory::Shared(area), &access.by(op), &mut loader);
        self.report_shared_race(&loader.race, access);
        for lane in lanes(loader.unknown) {
            loader.value.lanes[lane] = hash(offsets.lanes[lane]);
        }

        let mut provenance = loader.value.provenance;
        // A made-up index may pick what real ones never do, but any bin of a histogram can be hit.
        let is_plausible = !offsets.taint().is_guessed() || promise.strength.is_atomic();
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
        let mut storer = Storer::new(provenance);
        self.ordering.write(&mut Memory::Shared(access.area), &by_lanes, write, &mut storer);

        self.changes += storer.changes;
        if guessed.is_guessed() {
            // Real indices would have written other elements.
            self.caveats.has_unseen_writes |= !access.promise.strength.is_atomic();
        } else {
            self.fit.bad_accesses += storer.collisions / 4;
        }
        self.report_shared_race(&storer.race, access);
    }

    #[inline]
    fn report_shared_race(
        &mut self,
        race: &BestRace,
        SharedAccess { area, offsets, .. }: SharedAccess,
    ) {
        if let Some(race) = &race.0 {
            self.report_race(
                race,
                Place::Shared { area, offset: offsets.lanes[race.later.lane()] },
            );
        }
    }

    /// Stands in for data that is not followed. It differs between threads and between writes, so that
    /// no race is excused as storing the same value.
    pub(super) fn unknown_data(&self, op: &Op) -> Value {
        Value::from_fn(Provenance::tainted(Taint::DATA), |lane| {
            hash(self.work << 16 | op.thread(lane) as u64)
        })
    }

    pub(super) fn fence(&mut self, op: &Op, fence: Fence) {
        let follows_skip = self.caveats.skipped_synchronisation == Some(self.ordering.now());
        self.ordering.fence(op.group.warp, op.mask(), fence);
        // A lock in global memory is taken with a spin and a fence, and the doubt is about what follows both.
        if follows_skip {
            self.caveats.skipped_synchronisation = Some(self.ordering.now());
        }
    }

    /// Orders threads that signal each other through a strong access.
    pub(super) fn use_flags(&mut self, op: &Op, access: SharedAccess) {
        let how = FlagUse::of(op.step.form);
        let flags = self.ordering.use_flags(&mut Memory::Shared(access.area), &access.by(op), how);
        self.work += flags as u64 * self.clock_work();
    }

    pub(super) fn is_partly_written(&mut self, area: usize) -> bool {
        let cluster = self.ordering.id();
        self.ordering.shared(area).cells().iter().any(|cell| cell.is_written_by(cluster))
    }

    /// Adds up how well the block used its shared arrays.
    pub(super) fn measure_fit(&mut self) {
        let cluster = self.ordering.id();
        for (index, area) in self.layout.areas.iter().enumerate() {
            if area.space != Space::Shared {
                continue;
            }
            let memory = self.ordering.shared(index);
            let mut written_bytes = 0;
            let mut only_read_bytes = 0;
            for cell in memory.cells() {
                if cell.is_written_by(cluster) {
                    written_bytes += u64::from(memory.cell_bytes());
                } else if cell.is_read_by(cluster) {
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
