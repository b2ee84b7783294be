//! The race detector, which checks each access against shadow memory and then records it there.

use super::access::{Access, Marks, Stamp, Strength};
use super::race::{Race, Viewpoint};
use super::shadow::{Cell, Shadow, Span};
use super::{Cluster, Memory, Tool};
use crate::semantics::{WARP_SIZE, first_lane};

/// A tool's part in an access. The methods are called lane by lane.
pub trait Observer<T: Tool> {
    /// Shows what a lane finds in memory, before it reads or writes.
    #[inline(always)]
    fn on_access(&mut self, _lane: usize, _span: Span<'_, T>) {}

    /// Lets the tool update its data for a cell that a lane writes. `part` counts the lane's cells.
    #[inline(always)]
    fn on_write(&mut self, _lane: usize, _part: usize, _effect: Effect, _data: &mut T::CellData) {}

    /// Reports a race. One access may be in many, of which the tool will want to word one.
    fn on_race(&mut self, race: Race<T>);
}

/// What the lanes of an access write. A value that is shorter than the access is repeated.
#[derive(Clone, Copy, Debug)]
pub enum Write<'a> {
    /// A store of these values.
    Store(&'a [u64; WARP_SIZE]),
    /// An atomic, with its results if the tool has them.
    Update(Option<&'a [u64; WARP_SIZE]>),
    /// The start of an asynchronous copy. Its cells are in flight until its `Transfer` lands.
    Copy(Option<&'a [u64; WARP_SIZE]>),
}

/// What a write does to a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It changes the value, or may.
    Changes,
    /// It changes the value, and races with another write.
    Collides,
    /// It stores the same value as another write, with which it would otherwise race.
    Agrees,
    /// It is weak, and stores the value that the cell had at the start of the epoch.
    Restores,
    /// It stores the same value as the last write, and does not race with that.
    Repeats,
}

/// One lane's write to one cell.
pub(super) struct CellWrite<T: Tool> {
    pub(super) stamp: Stamp<T>,
    pub(super) value: Option<u32>,
    pub(super) is_update: bool,
}

impl<T: Tool> CellWrite<T> {
    /// Checks the write and records it.
    #[inline(always)]
    pub(super) fn apply(
        mut self,
        cell: &mut Cell<T>,
        view: &Viewpoint<'_>,
        observer: &mut impl Observer<T>,
    ) -> Effect {
        let latest = &cell.writes.latest;
        let keeps_value = self.value == Some(cell.value)
            && latest.marks.contains(Marks::HAS_VALUE)
            && (latest.cluster == view.cluster || !view.is_shared);
        let is_contended = view.has_candidates(&cell.writes)
            || view.has_candidates(&cell.reads)
            || view.is_in_flight(latest)
            || (!view.is_shared && cell.reads.latest.marks.contains(Marks::NON_COHERENT));
        cell.value = self.value.unwrap_or(0);
        if is_contended {
            return self.apply_contended(cell, keeps_value, view, observer);
        }
        let effect =
            if keeps_value { self.effect_of_same_value(cell, view) } else { Effect::Changes };
        self.mark_redundancy(effect, cell);
        cell.writers = u32::from(!self.is_update) << self.stamp.lane();
        cell.writes.latest = self.stamp;
        effect
    }

    #[inline(never)]
    fn apply_contended(
        mut self,
        cell: &mut Cell<T>,
        keeps_value: bool,
        view: &Viewpoint<'_>,
        observer: &mut impl Observer<T>,
    ) -> Effect {
        let with_write = view.find_race(&cell.writes, true, &self.stamp, true);
        let effect = match (keeps_value, &with_write) {
            (false, None) => Effect::Changes,
            (false, Some(_)) => Effect::Collides,
            (true, None) => self.effect_of_same_value(cell, view),
            (true, Some(_)) => Effect::Agrees,
        };
        if !keeps_value {
            if let Some(race) = view.find_race_of_write(cell, &self.stamp) {
                observer.on_race(race);
            }
            if let Some(race) = with_write {
                observer.on_race(race);
            }
        }
        self.mark_redundancy(effect, cell);

        let latest = &cell.writes.latest;
        let joins_writers =
            keeps_value && latest.is_in_same_warp(&self.stamp) && view.can_race(latest);
        if !joins_writers || self.is_update {
            cell.writers = 0;
        }
        cell.writers |= u32::from(!self.is_update) << self.stamp.lane();
        // A copy in flight is only ever landed while it is the latest write.
        cell.writes.push(self.stamp, |earlier| view.can_race(earlier) && !earlier.is_in_flight());
        effect
    }

    /// The effect of a write that keeps the value, and has no unordered write before it.
    #[inline(always)]
    fn effect_of_same_value(&self, cell: &Cell<T>, view: &Viewpoint<'_>) -> Effect {
        if self.stamp.strength == Strength::Weak && !view.can_race(&cell.writes.latest) {
            Effect::Restores
        } else {
            Effect::Repeats
        }
    }

    #[inline(always)]
    fn mark_redundancy(&mut self, effect: Effect, cell: &Cell<T>) {
        self.stamp.marks |= match effect {
            Effect::Changes | Effect::Collides => Marks::empty(),
            Effect::Agrees | Effect::Restores => Marks::REDUNDANT,
            Effect::Repeats => cell.writes.latest.marks & Marks::REDUNDANT,
        };
    }
}

impl<T: Tool> Cluster<T> {
    /// The shadow of some memory, and what the cluster knows.
    #[inline(always)]
    pub(super) fn shadow_and_view<'a>(
        &'a mut self,
        memory: &'a mut Memory<'_, T>,
    ) -> (&'a mut Shadow<T>, Viewpoint<'a>) {
        let is_shared = matches!(memory, Memory::Shared(_));
        let shadow = match memory {
            Memory::Shared(region) => {
                self.shared(*region);
                &mut self.shared[*region].shadow
            }
            Memory::Global(grid) => &mut grid.shadow,
        };
        let view = Viewpoint {
            cluster: self.id,
            epoch: self.order.epoch(),
            order: &self.order,
            is_shared,
            is_lockstep: self.geometry.is_lockstep,
            warp_synchronous_lanes: 0,
        };
        (shadow, view)
    }

    /// The same for one access.
    #[inline(always)]
    fn prepare<'a>(
        &'a mut self,
        memory: &'a mut Memory<'_, T>,
        access: &Access<'_, T>,
    ) -> (&'a mut Shadow<T>, Viewpoint<'a>) {
        if self.geometry.blocks > 1
            && let Memory::Shared(region) = *memory
        {
            let stamp = access.stamp(self.id, self.order.now()).for_lane(first_lane(access.lanes));
            self.visit(region, stamp);
        }
        let (shadow, mut view) = self.shadow_and_view(memory);
        let is_volatile = access.promise.strength == Strength::Volatile;
        if view.is_shared && is_volatile && !view.is_lockstep && access.is_indexed() {
            view.warp_synchronous_lanes = access.lanes;
        }
        (shadow, view)
    }

    /// Checks a read and records it.
    #[inline(always)]
    pub fn read(
        &mut self,
        memory: &mut Memory<'_, T>,
        access: &Access<'_, T>,
        observer: &mut impl Observer<T>,
    ) {
        let first_stamp = access.stamp(self.id, self.order.now());
        let (shadow, view) = self.prepare(memory, access);
        shadow.for_each_lane(
            access,
            #[inline(always)]
            |lane, cells, cell_bits| {
                let stamp = first_stamp.for_lane(lane);
                observer.on_access(lane, Span { cells, cell_bits, cluster: view.cluster });
                for cell in cells {
                    if let Some(race) = view.find_race_of_read(cell, &stamp) {
                        observer.on_race(race);
                    }
                    cell.reads.push(stamp, |earlier| view.can_race(earlier));
                }
            },
        );
    }

    /// Checks a write and records it.
    #[inline(always)]
    pub fn write(
        &mut self,
        memory: &mut Memory<'_, T>,
        access: &Access<'_, T>,
        write: Write<'_>,
        observer: &mut impl Observer<T>,
    ) {
        let mut first_stamp = access.stamp(self.id, self.order.now());
        let values = match write {
            Write::Store(values) => Some(values),
            Write::Update(values) | Write::Copy(values) => values,
        };
        let is_update = matches!(write, Write::Update(_));
        first_stamp.marks.set(Marks::HAS_VALUE, values.is_some());
        first_stamp.marks.set(Marks::IN_FLIGHT, matches!(write, Write::Copy(_)));
        if let Memory::Shared(region) = *memory {
            let epoch = self.order.epoch();
            let shared = self.shared(region);
            shared.record_deferred_reads(epoch);
            shared.last_write = first_stamp.time;
            if shared.has_pins() {
                self.check_pins(region, access, first_stamp, observer);
            }
        }

        let (shadow, view) = self.prepare(memory, access);
        let mut cleaned_bits = 0;
        shadow.for_each_lane(
            access,
            #[inline(always)]
            |lane, cells, cell_bits| {
                let stamp = first_stamp.for_lane(lane);
                observer.on_access(lane, Span { cells, cell_bits, cluster: view.cluster });
                let mut bits = values.map(|values| values[lane]);
                for (part, cell) in cells.iter_mut().enumerate() {
                    let value =
                        bits.map(|bits| bits as u32 & (u32::MAX >> (u32::BITS - cell_bits)));
                    bits = bits.map(|bits| bits.rotate_right(cell_bits));
                    let was_clean = cell.is_clean(view.cluster);
                    let effect = CellWrite { stamp, value, is_update }.apply(cell, &view, observer);
                    observer.on_write(lane, part, effect, &mut cell.data);
                    let is_clean = !stamp.is_in_flight() && T::is_defined(&cell.data);
                    cleaned_bits +=
                        (i64::from(is_clean) - i64::from(was_clean)) * i64::from(cell_bits);
                }
            },
        );
        if let Memory::Shared(region) = *memory {
            let clean_bytes = &mut self.shared[region].clean_bytes;
            *clean_bytes = clean_bytes.saturating_add_signed(cleaned_bits / 8);
        }
    }
}
