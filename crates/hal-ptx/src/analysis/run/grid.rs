//! The trial that runs a small grid, one cluster after another, to follow global memory.
//!
//! Only accesses through pointer arguments and variables count, and only if no data is in their addresses.
//! Flags and counters start at zero. A cluster that waits for a later one is given up where it waits.

use hal_ptx_ir::ir::{Space, Type};
use hal_ptx_ir::ordering::{Access, Extent, FlagUse, Memory, Promise, Write};
use hal_ptx_ir::semantics::{Lanewise, Mask, lanes, lanes_where};

use super::access::{Part, Resolved};
use super::race::{BestRace, Place};
use super::shadow::{Loader, Storer};
use super::state::Op;
use super::tool::{AccessData, Analyzer, CellData};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult, Termination};
use crate::analysis::trial::{POINTER_SHIFT, Trial};

/// The work of making one page of the shadow.
const PAGE_WORK: u64 = 16;

/// Where some lanes access global memory that is followed.
pub(super) struct GlobalAccess {
    pub(super) address: Value,
    pub(super) bytes: u32,
    pub(super) promise: Promise,
}

impl GlobalAccess {
    fn by<'a>(&'a self, op: &Op) -> Access<'a, Analyzer> {
        Access {
            warp: op.group.warp,
            lanes: op.mask(),
            base: 0,
            offsets: &self.address.lanes,
            bytes: self.bytes,
            promise: self.promise,
            site: op.site,
            data: AccessData::of(op, self.address.taint()),
        }
    }

    /// One element of a vector, which lies `skip` bytes into the access.
    pub(super) fn element(&self, skip: u64, bytes: u32) -> Self {
        Self { address: self.address.map(|address| address.wrapping_add(skip)), bytes, ..*self }
    }
}

impl Run<'_> {
    /// Runs each cluster of the grid as far as it gets.
    pub(super) fn run_grid(&mut self, clusters: u32, is_reversed: bool) -> StepResult {
        let mut result = Ok(());
        for index in 0..clusters {
            self.ordering.restart(if is_reversed { clusters - 1 - index } else { index });
            self.caveats = self.caveats.for_next_cluster();
            match self.start().and_then(|()| self.schedule()) {
                Ok(()) | Err(Termination::Trapped(_)) => {}
                Err(Termination::Stuck) => result = Err(Termination::Stuck),
                Err(termination) => return Err(termination),
            }
        }
        result
    }

    /// The access of a part's lanes, if this run follows it.
    pub(super) fn global_access(
        &mut self,
        resolved: &Resolved,
        part: &Part,
        bytes: u32,
        promise: Promise,
    ) -> Option<GlobalAccess> {
        if !matches!(self.config.trial, Trial::Grid(_))
            || self.space_of(part) != Space::Global
            || part.mask == 0
        {
            return None;
        }
        let taint = resolved.address.taint();
        let address = match part.area {
            Some(_) => self.own_address(part, &resolved.offsets(part, 0)),
            None => resolved.address,
        };
        let align = u64::from(bytes).min(4);
        let is_known = |lane: usize| {
            let address = address.lanes[lane];
            let is_pointer =
                taint.contains(Taint::POINTER) && (1..64).contains(&(address >> POINTER_SHIFT));
            (part.area.is_some() || is_pointer) && address.is_multiple_of(align)
        };
        if taint.intersects(Taint::DATA | Taint::FLAG)
            || lanes_where(part.mask, is_known) != part.mask
        {
            // What it orders is not known either.
            self.caveats.has_unseen_flags |= promise.strength.is_strong() && self.has_fences;
            return None;
        }
        self.caveats.has_guessed_global |= taint.contains(Taint::ARGUMENT);
        Some(GlobalAccess { address, bytes, promise })
    }

    fn finish_global(&mut self, access: &GlobalAccess, race: BestRace, pages_before: usize) {
        self.work += 4 + PAGE_WORK * (self.grid.pages() - pages_before) as u64;
        if let Some(race) = &race.0 {
            self.report_race(race, Place::Global(access.address.lanes[race.later.lane()]));
        }
    }

    /// Checks a read, and returns what the launch has written there, and otherwise `initial`.
    pub(super) fn read_global(&mut self, op: &Op, access: &GlobalAccess, initial: &Value) -> Value {
        let pages = self.grid.pages();
        let mut loader = Loader::new(true);
        self.ordering.read(&mut Memory::Global(&mut self.grid), &access.by(op), &mut loader);
        let unknown: Mask = loader.unwritten | loader.unknown;
        let mut taint = loader.value.taint() | (access.address.taint() & Taint::THREAD);
        if unknown != 0 {
            taint |= initial.taint();
        }
        let source = |lane: usize| if unknown >> lane & 1 != 0 { initial } else { &loader.value };
        let value = Value::from_fn(Provenance::tainted(taint), |lane| source(lane).lanes[lane]);
        self.finish_global(access, loader.race, pages);
        value
    }

    pub(super) fn write_global(
        &mut self,
        op: &Op,
        access: &GlobalAccess,
        write: Write,
        taint: Taint,
    ) {
        let pages = self.grid.pages();
        let mut storer =
            Storer::new(Provenance::tainted(taint | (op.group.control.taint & Taint::DATA)));
        self.ordering.write(
            &mut Memory::Global(&mut self.grid),
            &access.by(op),
            write,
            &mut storer,
        );
        self.changes += storer.changes;
        if storer.changes != 0 {
            self.idle_polls = 0;
        }
        self.finish_global(access, storer.race, pages);
    }

    pub(super) fn use_global_flags(&mut self, op: &Op, access: &GlobalAccess) {
        let memory = &mut Memory::Global(&mut self.grid);
        let flags = self.ordering.use_flags(memory, &access.by(op), FlagUse::of(op.step.form));
        self.work += flags as u64 * self.clock_work();
    }

    /// What a flag or a counter holds before the launch writes it, given its initial value if it has one.
    pub(super) fn initial_flag(access: &GlobalAccess, initial: Option<Value>) -> Value {
        // Counters that differ between threads may well start at different numbers.
        let is_own = access.address.taint().intersects(Taint::BLOCK | Taint::THREAD);
        let provenance = Provenance::tainted(if is_own { Taint::FLAG } else { Taint::empty() });
        Value { provenance, ..initial.unwrap_or(Value::uniform(0, provenance)) }
    }

    /// Runs an atomic, one lane after another.
    pub(super) fn update_global(
        &mut self,
        op: &Op,
        access: &GlobalAccess,
        initial: &Value,
        combine: &Lanewise,
    ) {
        let ty = op.step.form.ty();
        let mut initial = *initial;
        if !ty.is_integer() || ty == Type::B128 {
            initial.provenance.taint |= Taint::DATA;
        }
        for lane in lanes(op.mask()) {
            let op = &op.with_mask(1 << lane);
            let old = self.read_global(op, access, &initial);
            let (new, provenance) = self.apply_atomic(op, combine, old);
            self.write_global(op, access, Write::Update(Some(&new)), provenance.taint);
            self.use_global_flags(op, access);
        }
    }

    /// Checks the global side of a bulk copy, and returns it if it is written and so is in flight.
    pub(super) fn check_global_extent(
        &mut self,
        op: &Op,
        access: &GlobalAccess,
        writes: bool,
    ) -> Option<Extent> {
        let lane = op.first_lane();
        let extent =
            Extent { region: None, address: access.address.lanes[lane], bytes: access.bytes };
        let actor = op.actor(access.address.taint());
        let found = if writes {
            self.ordering.check_destination(
                &mut self.grid,
                actor,
                extent,
                access.promise,
                CellData::UNKNOWN,
            )
        } else {
            self.ordering.check_source(&mut self.grid, actor, extent, access.promise).race
        };
        self.work += u64::from(access.bytes) / 8;
        if let Some(found) = found {
            self.report_race(&found.race, Place::Global(found.address));
        }
        writes.then_some(extent)
    }
}
