//! Bulk copies, with a tensor map or without. Each lane that runs one starts a copy of its own.

use std::slice;

use hal_ptx_ir::PtxBugClass::{AsyncCopy, Misaligned, OutOfBounds};
use hal_ptx_ir::ir::{Space, Type};
use hal_ptx_ir::ordering::{Promise, Strength, Transfer};
use hal_ptx_ir::semantics::tensor_map::{BOX_ALIGN, CHUNK_BYTES, MAP_ALIGN, MAP_BYTES, TensorMap};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::executor::Executor;
use super::window::{Intent, Piece};
use crate::decode::op::{Address, BulkCopy, BulkSource};
use crate::decode::statics::with_rank;
use crate::finding::RunResult;
use crate::memory::{Delivery, Heap, Reduction};
use crate::row::Slot;

/// What one lane's copy reads, and where that goes.
#[derive(Default)]
struct Route {
    sources: Vec<Piece>,
    /// The bytes, unless they come from shared memory and so are read later.
    data: Vec<u8>,
    /// The generic address of each run of bytes, and how it is written.
    destinations: Vec<(u64, Intent)>,
    /// The type of the elements, if a tensor map gives that.
    ty: Option<Type>,
}

impl Executor<'_> {
    pub(super) fn bulk_copy(&mut self, copy: &BulkCopy, active: Mask) -> RunResult {
        for lane in lanes(self.distinct_copies(copy, active)) {
            let to = self.lane_address(&copy.to, lane);
            let route = match &copy.source {
                BulkSource::Memory { from, bytes } => {
                    self.route_bytes(copy, lane, to, from, *bytes)?
                }
                BulkSource::Tensor { from, coordinates } => {
                    self.route_box(copy, lane, to, from, coordinates)?
                }
                BulkSource::Registers { values, element_bytes } => {
                    let bytes_of = |&slot: &Slot| {
                        self.row(slot)[lane].to_le_bytes().into_iter().take(*element_bytes)
                    };
                    let data: Vec<_> = values.iter().flat_map(bytes_of).collect();
                    let intent = Intent::write(Space::SharedCluster, data.len() as u64);
                    Route { data, destinations: vec![(to, intent)], ..Route::default() }
                }
            };
            self.count_pieces(&route.sources, false);
            let Some(ranks) = copy.ranks else {
                self.start_bulk_copy(copy, lane, &route, |address| address)?;
                continue;
            };
            for rank in lanes(self.lane_value(ranks, lane, "a multicast's mask") as u16 as Mask) {
                self.start_bulk_copy(copy, lane, &route, |address| {
                    with_rank(address, rank as u32)
                })?;
            }
        }
        self.warp.spin.note_change();
        self.count_change();
        Ok(())
    }

    /// The lanes whose copies count. CUTLASS has a whole warp start one and the same store, which is no race.
    fn distinct_copies(&self, copy: &BulkCopy, active: Mask) -> Mask {
        let (from, sizes) = match &copy.source {
            BulkSource::Memory { from, bytes } => (from, slice::from_ref(bytes)),
            BulkSource::Tensor { from, coordinates } => (from, &coordinates[..]),
            BulkSource::Registers { .. } => return active,
        };
        let leader = first_lane(active);
        let is_uniform =
            |&slot: &Slot| lanes(active).all(|lane| self.row(slot)[lane] == self.row(slot)[leader]);
        let is_plain_store = copy.mbarrier.is_none() && copy.reduction.is_none();
        if is_plain_store && [copy.to.base, from.base].iter().chain(sizes).all(is_uniform) {
            1 << leader
        } else {
            active
        }
    }

    fn lane_value(&mut self, slot: Slot, lane: usize, sink: &str) -> u64 {
        self.require_defined(slot, 1 << lane, sink);
        self.row(slot)[lane]
    }

    fn route_bytes(
        &mut self,
        copy: &BulkCopy,
        lane: usize,
        to: u64,
        from: &Address,
        bytes: Slot,
    ) -> RunResult<Route> {
        let bytes = u64::from(self.lane_value(bytes, lane, "a copy's size") as u32);
        if !bytes.is_multiple_of(CHUNK_BYTES) {
            let does = format_args!("copies {bytes} bytes, which is no multiple of {CHUNK_BYTES},");
            return Err(self.fault(Misaligned, lane, does));
        }
        let intent = Intent { space: from.space, bytes, align: CHUNK_BYTES, writes: false };
        let address = self.lane_address(from, lane);
        let source = self.locate(lane, address, intent)?;
        let destinations = vec![(to, Intent { space: copy.to.space, writes: true, ..intent })];
        // The destination bounds the size, so it is checked before anything is read.
        self.locate(lane, to, destinations[0].1)?;
        let data =
            if from.space == Space::Global { source.host().bytes().collect() } else { Vec::new() };
        Ok(Route { sources: vec![source], data, destinations, ty: None })
    }

    fn route_box(
        &mut self,
        copy: &BulkCopy,
        lane: usize,
        to: u64,
        from: &Address,
        coordinates: &[Slot],
    ) -> RunResult<Route> {
        let is_load = copy.mbarrier.is_some();
        let from = self.lane_address(from, lane);
        let [map, shared] = if is_load { [from, to] } else { [to, from] };
        let map = self.read_tensor_map(lane, map, coordinates.len())?;
        let start: Vec<_> = coordinates
            .iter()
            .map(|&it| self.lane_value(it, lane, "a coordinate") as i32)
            .collect();
        if !is_load && start.iter().any(|&coordinate| coordinate < 0) {
            return Err(self.fault(
                OutOfBounds,
                lane,
                format_args!("stores a box at the negative coordinates {start:?}"),
            ));
        }
        let space = if is_load { copy.to.space } else { Space::Shared };
        self.locate(
            lane,
            shared,
            Intent { space, bytes: map.box_bytes(), align: BOX_ALIGN, writes: is_load },
        )?;

        let element_bytes = map.ty.bytes() as usize;
        let fill =
            map.fill.to_le_bytes()[..element_bytes].repeat(CHUNK_BYTES as usize / element_bytes);
        let mut route = Route { ty: Some(map.ty), ..Route::default() };
        for chunk in map.chunks(&start, shared) {
            let skip = chunk.inside.start;
            let global = chunk.global.wrapping_add(skip as u64);
            let inside = Intent {
                space: Space::Global,
                bytes: chunk.inside.len() as u64,
                align: 1,
                writes: !is_load,
            };
            if is_load {
                route.destinations.push((chunk.shared, Intent::write(space, CHUNK_BYTES)));
                route.data.extend(&fill[..skip]);
                if !chunk.inside.is_empty() {
                    let source = self.locate(lane, global, inside)?;
                    route.data.extend(source.host().bytes());
                    route.sources.push(source);
                }
                route.data.extend(&fill[chunk.inside.end.max(skip)..]);
            } else if !chunk.inside.is_empty() {
                route.destinations.push((global, inside));
                let read = Intent { space, writes: false, ..inside };
                route.sources.push(self.locate(lane, chunk.shared + skip as u64, read)?);
            }
        }
        Ok(route)
    }

    fn read_tensor_map(&mut self, lane: usize, address: u64, rank: usize) -> RunResult<TensorMap> {
        let intent = Intent {
            space: Space::Generic,
            bytes: MAP_BYTES as u64,
            align: MAP_ALIGN,
            writes: false,
        };
        let piece = self.locate(lane, address, intent)?;
        let mut bytes = [0; MAP_BYTES];
        for (to, from) in bytes.iter_mut().zip(piece.host().bytes()) {
            *to = from;
        }
        let actor = self.actor(lane);
        let decoded = match (piece.window.space, &mut self.sanitizer) {
            (Space::Global, Some(sanitizer)) => {
                self.cluster.ordering.use_tensor_map(&mut sanitizer.grid, actor, address);
                TensorMap::decode(&bytes, rank)
            }
            (Space::Global | Space::Param | Space::Const, _) => TensorMap::decode(&bytes, rank),
            (space, _) => Err(format!("in {space} memory")),
        };
        decoded.map_err(|problem| {
            self.fault(AsyncCopy, lane, format_args!("uses a tensor map {problem},"))
        })
    }

    /// Starts a copy. `redirect` takes its destinations and its `mbarrier` to one block of a multicast.
    fn start_bulk_copy(
        &mut self,
        copy: &BulkCopy,
        lane: usize,
        route: &Route,
        redirect: impl Fn(u64) -> u64,
    ) -> RunResult {
        let located = route
            .destinations
            .iter()
            .map(|&(address, intent)| self.locate(lane, redirect(address), intent));
        let destinations: Vec<_> = located.collect::<RunResult<_>>()?;
        self.count_pieces(&destinations, true);
        let payload = self.delivery(copy, lane, route, &destinations)?;
        let mut promise = if matches!(copy.source, BulkSource::Registers { .. }) {
            Promise::WEAK
        } else {
            Promise::ASYNC
        };
        if copy.reduction.is_some() {
            promise = promise.with_strength(Strength::Atomic);
        }
        let transfer = Transfer {
            actor: self.actor(lane),
            sources: self.check_bulk_sources(lane, &route.sources, copy.mbarrier.is_none()),
            destinations: self.check_bulk_destinations(lane, &destinations, promise).into(),
            payload,
        };
        let Some(mbarrier) = &copy.mbarrier else {
            self.cluster.ordering.start_bulk_store(transfer);
            return Ok(());
        };
        let address = redirect(self.lane_address(mbarrier, lane));
        let mbarrier = self.locate(lane, address, Intent::write(Space::SharedCluster, 8))?;
        let user = self.mbarrier_use(mbarrier.window, mbarrier.offset, 1 << lane);
        let bytes = destinations.iter().map(|piece| piece.bytes).sum();
        self.cluster.ordering.start_signalled_copy(user, transfer, Some(bytes));
        Ok(())
    }

    fn delivery(
        &mut self,
        copy: &BulkCopy,
        lane: usize,
        route: &Route,
        destinations: &[Piece],
    ) -> RunResult<Delivery> {
        let mut delivery = Delivery { data: route.data[..].into(), ..Delivery::default() };
        if route.data.is_empty() {
            delivery.sources = route.sources.iter().map(Piece::host).collect();
        }
        delivery.destinations = destinations.iter().map(Piece::host).collect();
        let mut regions: Vec<_> =
            destinations.iter().map(|piece| Heap::region_of(piece.window.start)).collect();
        regions.dedup();
        delivery.allocations =
            regions.into_iter().filter_map(|region| self.hold_allocation(region)).collect();
        if let Some(form) = &copy.reduction {
            let ty = route.ty.unwrap_or(form.ty());
            let Some(reduction) = Reduction::new(form, ty) else {
                let does =
                    format_args!("asks for a reduction that `.{}` does not have", ty.keyword());
                return Err(self.fault(AsyncCopy, lane, does));
            };
            delivery.reduction = Some(reduction.into());
        }
        Ok(delivery)
    }

    /// Runs `cp.async.bulk.wait_group`.
    pub(super) fn wait_for_bulk_stores(&mut self, newest: u32, only_reads: bool, active: Mask) {
        let ordering = &mut self.cluster.ordering;
        ordering.drain_bulk_stores(self.warp.index, active, newest, Delivery::read);
        if !only_reads {
            let grid = self.sanitizer.as_mut().map(|sanitizer| &mut sanitizer.grid);
            let landed = ordering.land_bulk_stores(grid, self.warp.index, active, newest);
            self.land(landed);
        }
    }
}
