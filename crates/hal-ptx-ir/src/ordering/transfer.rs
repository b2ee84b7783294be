//! What a transfer does to shadow memory, and the fences that its proxy needs.
//!
//! A transfer is checked when it starts. Its destinations are then in flight and its sources in shared memory
//! are pinned, so that any conflicting access finds it. When it lands, both become accesses by the thread
//! that has waited for it.

use smallvec::SmallVec;

use super::access::{Access, Marks, Promise, Stamp};
use super::detector::{CellWrite, Observer};
use super::hazard::{Actor, HazardKind};
use super::race::{Race, RaceKind, Viewpoint};
use super::shadow::Cell;
use super::{Cluster, Grid, Memory, Tool};
use crate::ir::{Form, Space};
use crate::semantics::tensor_map::MAP_BYTES;
use crate::semantics::{Mask, lanes};

/// Neighbouring bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The region of shared memory, or `None` for global memory.
    pub region: Option<usize>,
    /// The address of the first.
    pub address: u64,
    /// How many there are.
    pub bytes: u32,
}

impl Extent {
    /// Sorts the extents of one region, and joins those that touch.
    pub fn merge(extents: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut extents: Vec<_> = extents.into_iter().filter(|it| it.bytes != 0).collect();
        extents.sort_unstable_by_key(|extent| extent.address);
        extents.dedup_by(|next, kept| {
            let touches = next.address <= kept.address + u64::from(kept.bytes);
            if touches {
                kept.bytes = kept.bytes.max((next.address - kept.address) as u32 + next.bytes);
            }
            touches
        });
        extents
    }

    fn contains(&self, region: usize, address: u64) -> bool {
        self.region == Some(region) && address.wrapping_sub(self.address) < self.bytes.into()
    }

    fn memory<'a, T: Tool>(&self, grid: &'a mut Grid<T>) -> Memory<'a, T> {
        self.region.map_or(Memory::Global(grid), Memory::Shared)
    }
}

/// An asynchronous copy, or the reading that a `wgmma` does. A tool that does not look for races leaves
/// out its extents.
#[derive(Debug)]
pub struct Transfer<T: Tool, Payload = <T as Tool>::Payload> {
    /// Who started it.
    pub actor: Actor<T>,
    /// What it reads of shared memory, which [`Cluster::check_source`] has checked.
    pub sources: Vec<Extent>,
    /// What it writes, which is in flight.
    pub destinations: SmallVec<[Extent; 1]>,
    /// What the tool wants back.
    pub payload: Payload,
}

/// A race, and the address at which it is.
#[derive(Clone, Copy, Debug)]
pub struct ExtentRace<T: Tool> {
    /// The two accesses.
    pub race: Race<T>,
    /// The address, in the extent's own terms.
    pub address: u64,
}

/// What a transfer finds in its source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inspection<T: Tool> {
    /// Its first race.
    pub race: Option<ExtentRace<T>>,
    /// How many of the bytes the cluster has not written, and the address of the first.
    pub unwritten: Option<(u32, u64)>,
}

impl<T: Tool> Observer<T> for Option<Race<T>> {
    fn on_race(&mut self, race: Race<T>) {
        self.get_or_insert(race);
    }
}

/// A `fence.proxy` or a `membar.proxy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyFence {
    /// It lets the async proxy see generic writes, to one state space or else to all.
    Async(Option<Space>),
    /// It lets tensor copies see the map at its address.
    AcquireTensorMap,
    /// It is for a proxy that is not modelled, or releases what an acquire must follow anyway.
    Other,
}

impl ProxyFence {
    /// The fence that an instruction is.
    pub fn of(form: &Form) -> Self {
        if form.has_component("async") || form.has_component("async::generic") {
            Self::Async(form.spaces.first().map(|space| space.storage()))
        } else if form.has_component("tensormap::generic") && form.has_component("acquire") {
            Self::AcquireTensorMap
        } else {
            Self::Other
        }
    }
}

impl Viewpoint<'_> {
    /// The generic write to a cell that an access through the async proxy may not see. `cp.async` is let
    /// pass, since Triton and CUTLASS both feed `wgmma` from it with no fence.
    fn find_unfenced_write<T: Tool>(
        &self,
        cell: &Cell<T>,
        later: &Stamp<T>,
        later_writes: bool,
        grid_has_fenced: bool,
    ) -> Option<Race<T>> {
        let earlier = cell.writes.latest;
        let is_generic = earlier.time != 0
            && !earlier.marks.intersects(Marks::ASYNC_PROXY | Marks::LANDED | Marks::IN_FLIGHT);
        if !is_generic || !later.marks.contains(Marks::ASYNC_PROXY) {
            return None;
        }
        let is_fenced = if earlier.cluster == self.cluster {
            self.order.is_proxy_fenced(&earlier, later.thread.into(), !self.is_shared)
        } else {
            self.is_shared || grid_has_fenced
        };
        let kind = RaceKind::Proxy;
        (!is_fenced).then_some(Race {
            kind,
            earlier,
            earlier_writes: true,
            later: *later,
            later_writes,
        })
    }
}

impl<T: Tool> Cluster<T> {
    fn stamp_with(&self, actor: Actor<T>, promise: Promise) -> Stamp<T> {
        Stamp { strength: promise.strength, marks: promise.marks, ..self.stamp_of(actor) }
    }

    /// Runs `fence.proxy.async`.
    pub fn fence_async_proxy(
        &mut self,
        grid: &mut Grid<T>,
        warp: usize,
        lanes: Mask,
        space: Option<Space>,
    ) {
        if space != Some(Space::Global) {
            self.order.fence_proxy(warp, lanes, false);
        }
        if space != Some(Space::Shared) {
            self.order.fence_proxy(warp, lanes, true);
            grid.has_proxy_fence = true;
        }
    }

    /// Runs the fence that acquires the tensor map at an address.
    pub fn acquire_tensor_map(&mut self, address: u64) {
        self.acquired_maps.insert(address, self.order.tick());
    }

    /// Checks a tensor copy's use of a map in global memory.
    pub fn use_tensor_map(&mut self, grid: &mut Grid<T>, actor: Actor<T>, address: u64) {
        let acquired = self.acquired_maps.get(&address).copied();
        let mut is_stale = false;
        grid.shadow.for_each_cell(address, MAP_BYTES as u32, |_, cell, _| {
            let write = &cell.writes.latest;
            let is_seen =
                acquired.is_some_and(|time| write.cluster != self.id || write.time < time);
            is_stale |= write.time != 0 && !is_seen;
        });
        if is_stale {
            self.add_hazard(HazardKind::StaleTensorMap, actor, None);
        }
    }

    /// Checks what a transfer is to read. Global memory counts as read at once.
    pub fn check_source(
        &mut self,
        grid: &mut Grid<T>,
        actor: Actor<T>,
        extent: Extent,
        promise: Promise,
    ) -> Inspection<T> {
        let stamp = self.stamp_with(actor, promise);
        let grid_has_fenced = grid.has_proxy_fence;
        let memory = &mut extent.memory(grid);
        let (shadow, view) = self.shadow_and_view(memory);
        let mut found = Inspection::default();
        shadow.for_each_cell(extent.address, extent.bytes, |address, cell, bytes| {
            if found.race.is_none() {
                let unfenced = || view.find_unfenced_write(cell, &stamp, false, grid_has_fenced);
                let race = view.find_race_of_read(cell, &stamp).or_else(unfenced);
                found.race = race.map(|race| ExtentRace { race, address });
            }
            if !view.is_shared {
                cell.reads.push(stamp, |earlier| view.can_race(earlier));
            } else if !cell.is_written_by(view.cluster) {
                found.unwritten.get_or_insert((0, address)).0 += bytes;
            }
        });
        found
    }

    /// Checks what a transfer is to write, and gives its cells the tool's `data`. They are then in flight,
    /// unless the writes are atomic: several reductions may go to one place at once.
    pub fn check_destination(
        &mut self,
        grid: &mut Grid<T>,
        actor: Actor<T>,
        extent: Extent,
        promise: Promise,
        data: T::CellData,
    ) -> Option<ExtentRace<T>> {
        let mut stamp = self.stamp_with(actor, promise);
        stamp.marks.set(Marks::IN_FLIGHT, !promise.strength.is_atomic());
        let mut found = None;
        if let Some(region) = extent.region {
            self.check_peer(region, actor);
            found = self.find_pin(region, extent.address, extent.bytes, stamp);
            let epoch = self.order.epoch();
            let shared = self.shared(region);
            shared.record_deferred_reads(epoch);
            shared.last_write = stamp.time;
        }
        let grid_has_fenced = grid.has_proxy_fence;
        let memory = &mut extent.memory(grid);
        let (shadow, view) = self.shadow_and_view(memory);
        let mut cleaned_bytes = 0;
        shadow.for_each_cell(extent.address, extent.bytes, |address, cell, bytes| {
            let was_clean = cell.is_clean(view.cluster);
            let unfenced = view.find_unfenced_write(cell, &stamp, true, grid_has_fenced);
            let mut race = None;
            CellWrite { stamp, value: None, is_update: true }.apply(cell, &view, &mut race);
            cell.data = data;
            found = found.or(race.or(unfenced).map(|race| ExtentRace { race, address }));
            let change = i64::from(cell.is_clean(view.cluster)) - i64::from(was_clean);
            cleaned_bytes += change * i64::from(bytes);
        });
        if let Some(region) = extent.region {
            let clean_bytes = &mut self.shared[region].clean_bytes;
            *clean_bytes = clean_bytes.saturating_add_signed(cleaned_bytes);
        }
        found
    }

    /// Reports a lane that writes what a transfer in flight reads.
    #[cold]
    pub(super) fn check_pins(
        &mut self,
        region: usize,
        access: &Access<'_, T>,
        first_stamp: Stamp<T>,
        observer: &mut impl Observer<T>,
    ) {
        let found = lanes(access.lanes).find_map(|lane| {
            self.find_pin(region, access.address(lane), access.bytes, first_stamp.for_lane(lane))
        });
        if let Some(found) = found {
            observer.on_race(found.race);
        }
    }

    fn find_pin(
        &self,
        region: usize,
        address: u64,
        bytes: u32,
        later: Stamp<T>,
    ) -> Option<ExtentRace<T>> {
        let address = self.shared.get(region)?.first_pinned(address, bytes)?;
        let stores = self.warps.iter().flat_map(|warp| warp.bulk_stores.transfers());
        let signalled = self.mbarriers.values().flat_map(|mbarrier| mbarrier.transfers());
        let copies = stores.chain(signalled).map(|it| (it.actor, &it.sources));
        let products = self.warpgroups.values().flat_map(|warpgroup| warpgroup.transfers());
        let (actor, _) = (copies.chain(products.map(|it| (it.actor, &it.sources))))
            .filter(|(_, sources)| sources.iter().any(|source| source.contains(region, address)))
            .min_by_key(|(actor, _)| actor.thread)?;
        let earlier = self.stamp_with(actor, Promise::ASYNC);
        let kind = RaceKind::Pinned;
        let race = Race { kind, earlier, earlier_writes: false, later, later_writes: true };
        Some(ExtentRace { race, address })
    }

    pub(super) fn pin(&mut self, sources: &[Extent]) {
        for &Extent { region, address, bytes } in sources {
            if let Some(region) = region {
                self.shared(region).change_pins(address, bytes, 1);
            }
        }
    }

    /// Makes a transfer's sources count as what `waiter` has just read, and forgets them.
    pub(super) fn unpin<P>(&mut self, transfer: &mut Transfer<T, P>, waiter: usize) {
        let stamp = self.stamp_with(Actor { thread: waiter, ..transfer.actor }, Promise::ASYNC);
        for Extent { region, address, bytes } in std::mem::take(&mut transfer.sources) {
            let Some(region) = region else { continue };
            self.shared(region).change_pins(address, bytes, -1);
            let memory = &mut Memory::Shared(region);
            let (shadow, view) = self.shadow_and_view(memory);
            shadow.for_each_cell(address, bytes, |_, cell, _| {
                cell.reads.push(stamp, |earlier| view.can_race(earlier));
            });
        }
    }

    /// Makes a transfer count as accesses that `waiter` has just made. The grid is needed only if it
    /// writes global memory.
    pub(super) fn land(
        &mut self,
        transfer: &mut Transfer<T>,
        waiter: usize,
        mut grid: Option<&mut Grid<T>>,
    ) {
        self.unpin(transfer, waiter);
        let cluster = self.id;
        let now = self.stamp_of(transfer.actor);
        for extent in &transfer.destinations {
            let mut cleaned_bytes = 0;
            let land_cell = |_, cell: &mut Cell<T>, bytes: u32| {
                cell.land_reduction(&now, waiter);
                if cell.land(waiter, now.time) && cell.is_clean(cluster) {
                    cleaned_bytes += u64::from(bytes);
                }
            };
            if let Some(region) = extent.region {
                let memory = self.shared(region);
                memory.shadow.for_each_cell(extent.address, extent.bytes, land_cell);
                memory.last_write = now.time;
                memory.clean_bytes += cleaned_bytes;
            } else if let Some(grid) = &mut grid {
                grid.shadow.for_each_cell(extent.address, extent.bytes, land_cell);
            }
        }
    }
}
