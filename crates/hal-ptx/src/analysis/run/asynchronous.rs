//! Asynchronous copies, tensor maps and proxy fences.
//!
//! Only its tensor map knows the size of a box, and the host makes most maps. So a tensor copy counts as one of
//! its box's first chunk, and its phase completes once no thread can get on without that. A bulk copy whose
//! size is made up is treated in the same way.

use hal_ptx_ir::ir::{Opcode, Space};
use hal_ptx_ir::ordering::{Extent, Promise, ProxyFence, Strength, Transfer, Write};
use hal_ptx_ir::semantics::bulk::{BulkOperands, BulkSize};
use hal_ptx_ir::semantics::tensor_map::{CHUNK_BYTES, Field, MAP_BYTES};
use hal_ptx_ir::semantics::{Mask, lanes};
use smallvec::smallvec;

use super::access::{Intent, Resolved, Verb};
use super::layout::MAX_SHARED_BYTES;
use super::race::Place;
use super::shared::SharedAccess;
use super::state::Op;
use super::tool::{Analyzer, CellData};
use super::value::{Taint, Value};
use super::{Run, StepResult};
use crate::analysis::routine::Input;

/// The work of checking or landing so many bytes.
pub(super) fn transfer_work(bytes: u32) -> u64 {
    1 + u64::from(bytes / 128)
}

/// The work of landing some copies.
pub(super) fn landing_work(transfers: &[Transfer<Analyzer>]) -> u64 {
    transfers
        .iter()
        .flat_map(|transfer| &transfer.destinations)
        .map(|it| u64::from(it.bytes / 128))
        .sum()
}

/// One lane's bulk copy.
struct BulkCopy {
    /// The state space and the address of each side. One that a tensor map stands for has none.
    to: Option<(Space, Value)>,
    from: Option<(Space, Value)>,
    /// Its size, if that is known.
    bytes: Option<u32>,
    align: u64,
    /// That of its writes.
    promise: Promise,
    mbarrier: Option<(Space, Value)>,
}

impl<'a> Run<'a> {
    /// Runs `cp.async`.
    pub(super) fn start_copy(&mut self, op: &Op<'a>) -> StepResult {
        let bytes = op.inputs[2].offset.min(CHUNK_BYTES);
        let intent = |space, verb| Intent { space, bytes, align: bytes, verb };
        let destination = self.resolve(op, &op.inputs[0], intent(Space::Shared, Verb::Copies));
        // A further operand may make the size of the source zero, and then its address may be anything.
        if op.inputs.len() == 3 {
            let source = self.resolve(op, &op.inputs[1], intent(Space::Global, Verb::Reads));
            self.access_unfollowed(op, &source, bytes as u32, false)?;
        }
        for part in &destination.parts {
            let Some(area) = self.shared_area(part) else { continue };
            self.charge(part.mask.count_ones().into())?;
            let op = op.with_mask(part.mask);
            let offsets = &destination.offsets(part, 0);
            let access =
                SharedAccess { area, offsets, bytes: bytes as u32, promise: Promise::WEAK };
            let data = self.unknown_data(&op);
            self.write_shared(&op, access, Write::Copy(Some(&data.lanes)), data.provenance);
            for lane in lanes(part.mask) {
                self.ordering.start_copy(Transfer {
                    actor: op.with_mask(1 << lane).actor(offsets.taint()),
                    sources: Vec::new(),
                    destinations: smallvec![Extent {
                        region: Some(area),
                        address: offsets.lanes[lane],
                        bytes: access.bytes
                    }],
                    payload: (),
                });
            }
        }
        Ok(())
    }

    /// Runs `cp.async.commit_group`, `cp.async.wait_group`, or `cp.async.wait_all`, which is both.
    pub(super) fn commit_or_wait(&mut self, op: &Op) {
        let warp = op.group.warp;
        let opcode = op.step.form.opcode;
        if opcode != Opcode::CpAsyncWait {
            self.ordering.commit_copies(warp, op.mask());
        }
        if opcode != Opcode::CpAsyncCommit {
            self.warps[warp].synchronisations += 1;
            self.work += self.ordering.copies_in_flight(warp) as u64 / 8;
            self.work +=
                landing_work(&self.ordering.wait_for_copies(warp, op.mask(), op.pending_groups()));
        }
    }

    /// Runs `cp.async.bulk.wait_group`.
    pub(super) fn wait_for_bulk_stores(&mut self, op: &Op) {
        let warp = op.group.warp;
        self.warps[warp].synchronisations += 1;
        self.work += self.ordering.copies_in_flight(warp) as u64;
        self.ordering.drain_bulk_stores(warp, op.mask(), op.pending_groups(), |()| {});
        if !op.step.form.has_component("read") {
            let landed = self.ordering.land_bulk_stores(
                Some(&mut self.grid),
                warp,
                op.mask(),
                op.pending_groups(),
            );
            self.work += landing_work(&landed);
        }
    }

    /// Runs a bulk copy or a bulk reduction, whose inputs are in the order that `routine` gives them.
    pub(super) fn start_bulk_copies(&mut self, op: &Op<'a>) -> StepResult {
        let function = self.routine(op.group).function;
        let operands = function.operands_of(&function.instructions[op.group.index as usize]);
        let (Some(operands), [to, from, size, mbarrier, ranks, ..]) =
            (BulkOperands::of(op.step.form, function, operands), op.inputs)
        else {
            self.skip_unmodelled(op);
            return Ok(());
        };
        let is_tensor = matches!(operands.size, BulkSize::Box(_));
        let size = self.read_defined(op, size, "a size");
        let ranks = operands.ranks.map(|_| self.read_defined(op, ranks, "a multicast's mask"));
        let mut side = |space: Space, input: &Input| (space, self.read_address(op, input, space));
        let mut to = Some(side(operands.to.0, to));
        let mut from = Some(side(operands.from.0, from));
        let mbarrier = operands.mbarrier.map(|_| side(operands.to.0, mbarrier));
        if is_tensor
            && let Some((_, map)) = if mbarrier.is_some() { from.take() } else { to.take() }
        {
            self.use_tensor_map(op, &map);
        }
        let strength =
            if op.step.form.has_component("reduce") { Strength::Atomic } else { Strength::Weak };
        // CUTLASS has a whole warp start one and the same store, which is no race.
        let is_uniform = [to, from].iter().flatten().all(|(_, address)| address.is_uniform);
        let is_one_store = is_uniform && mbarrier.is_none() && strength == Strength::Weak;
        for lane in lanes(if is_one_store { 1 << op.first_lane() } else { op.mask() }) {
            let op = &op.with_mask(1 << lane);
            let bytes = size.lanes[lane].min(MAX_SHARED_BYTES) as u32;
            let bytes = (!is_tensor && !size.taint().is_guessed()).then_some(bytes);
            let promise = Promise::ASYNC.with_strength(strength);
            let copy = BulkCopy { to, from, bytes, align: CHUNK_BYTES, promise, mbarrier };
            let Some(ranks) = &ranks else {
                self.start_bulk_copy(op, &copy)?;
                continue;
            };
            self.caveats.has_steered |= ranks.taint().is_guessed();
            for rank in lanes(ranks.lanes[lane] as u16 as Mask) {
                let rank = Value::uniform(rank as u64, Default::default());
                let mut redirect = |(space, address): (Space, Value)| {
                    (space, self.map_to_block(op, &address, &rank))
                };
                let copy = BulkCopy {
                    to: to.map(&mut redirect),
                    mbarrier: mbarrier.map(redirect),
                    ..copy
                };
                self.start_bulk_copy(op, &copy)?;
            }
        }
        Ok(())
    }

    /// Runs `st.async` or `red.async`, which is a small bulk copy from registers.
    pub(super) fn start_async_stores(&mut self, op: &Op<'a>) -> StepResult {
        let form = op.step.form;
        let ([to, _, .., mbarrier], true) = (op.inputs, form.mnemonic.contains("mbarrier")) else {
            self.skip_unmodelled(op);
            return Ok(());
        };
        let space = if form.spaces.is_empty() { Space::Generic } else { Space::SharedCluster };
        let strength =
            if form.opcode == Opcode::RedAsync { Strength::Atomic } else { Strength::Weak };
        let copy = BulkCopy {
            to: Some((space, self.read_address(op, to, space))),
            from: None,
            bytes: Some(form.access_bytes()),
            align: form.access_bytes().into(),
            promise: Promise::WEAK.with_strength(strength),
            mbarrier: Some((space, self.read_address(op, mbarrier, space))),
        };
        lanes(op.mask()).try_for_each(|lane| self.start_bulk_copy(&op.with_mask(1 << lane), &copy))
    }

    /// Starts the copy of an instruction's one lane.
    fn start_bulk_copy(&mut self, op: &Op, copy: &BulkCopy) -> StepResult {
        let bytes = copy.bytes.unwrap_or(CHUNK_BYTES as u32);
        self.charge(4 + 2 * transfer_work(bytes))?;
        let mut taint = Taint::empty();
        let mut check = |side: Option<(Space, Value)>, verb: Verb, promise: Promise| {
            let (space, address) = side?;
            taint |= address.taint();
            let resolved = self.resolve_value(
                op,
                address,
                Intent { space, bytes: bytes.into(), align: copy.align, verb },
            );
            self.check_extent(op, &resolved, bytes, promise, verb != Verb::Reads)
        };
        let sources = check(copy.from, Verb::Reads, Promise::ASYNC).into_iter().collect();
        let destination = check(copy.to, Verb::Copies, copy.promise);
        if let (Some(Extent { region: Some(area), address, .. }), None) = (destination, copy.bytes)
        {
            self.unsized_copies.insert((area, address), self.ordering.now());
        }
        let destinations = destination.into_iter().collect();
        let transfer = Transfer { actor: op.actor(taint), sources, destinations, payload: () };
        self.changes += 1;
        let Some((space, address)) = copy.mbarrier else {
            self.ordering.start_bulk_store(transfer);
            return Ok(());
        };
        self.caveats.has_unseen_writes |= copy.bytes.is_none();
        if let Some(user) = self.find_mbarriers(op, space, address).pop() {
            self.ordering.start_signalled_copy(user, transfer, copy.bytes);
        }
        Ok(())
    }

    /// Checks one side of a transfer by one lane, and returns it if the model has to keep it until it lands.
    pub(super) fn check_extent(
        &mut self,
        op: &Op,
        resolved: &Resolved,
        bytes: u32,
        promise: Promise,
        writes: bool,
    ) -> Option<Extent> {
        let part = resolved.parts.iter().find(|part| part.mask != 0)?;
        let Some(area) = self.shared_area(part) else {
            let access = self.global_access(resolved, part, bytes, promise)?;
            return self.check_global_extent(op, &access, writes);
        };
        let address = resolved.offsets(part, 0).lanes[op.first_lane()];
        let extent = Extent { region: Some(area), address, bytes };
        self.check_shared_extent(op, extent, resolved.address.taint(), promise, writes);
        Some(extent)
    }

    /// `taint` is that of the extent's address.
    pub(super) fn check_shared_extent(
        &mut self,
        op: &Op,
        extent: Extent,
        taint: Taint,
        promise: Promise,
        writes: bool,
    ) {
        let Some(area) = extent.region else { return };
        let actor = op.actor(taint);
        let end = extent.address + u64::from(extent.bytes);
        self.work += self.ordering.shared(area).reserve(extent.bytes, end) as u64 / 8;
        let found = if writes {
            self.ordering.check_destination(
                &mut self.grid,
                actor,
                extent,
                promise,
                CellData::UNKNOWN,
            )
        } else {
            self.ordering.check_source(&mut self.grid, actor, extent, promise).race
        };
        if let Some(found) = found {
            self.report_race(&found.race, Place::Shared { area, offset: found.address });
        }
    }

    /// The address of each tensor map that is in global memory, if this run follows that.
    fn global_maps(&mut self, op: &Op, address: &Value) -> Vec<u64> {
        let intent = Intent { space: Space::Generic, bytes: 1, align: 1, verb: Verb::Reads };
        let resolved = self.resolve_value(&op.with_mask(1 << op.first_lane()), *address, intent);
        let accesses = resolved
            .parts
            .iter()
            .filter_map(|part| self.global_access(&resolved, part, 1, Promise::WEAK));
        accesses.map(|access| access.address.lanes[op.first_lane()]).collect()
    }

    fn use_tensor_map(&mut self, op: &Op, map: &Value) {
        for address in self.global_maps(op, map) {
            self.ordering.use_tensor_map(&mut self.grid, op.actor(map.taint()), address);
        }
    }

    pub(super) fn fence_proxy(&mut self, op: &Op) {
        match (ProxyFence::of(op.step.form), op.inputs) {
            (ProxyFence::Async(space), _) => {
                self.work += 2 * self.clock_work();
                self.warps[op.group.warp].synchronisations += 1;
                self.ordering.fence_async_proxy(&mut self.grid, op.group.warp, op.mask(), space);
            }
            (ProxyFence::AcquireTensorMap, [map, ..]) => {
                let map = self.read_address(op, map, Space::Generic);
                for address in self.global_maps(op, &map) {
                    self.ordering.acquire_tensor_map(address);
                }
            }
            _ => {}
        }
    }

    /// Runs `tensormap.replace`. An axis comes before the value, if the field has several.
    pub(super) fn replace_map_field(&mut self, op: &Op) -> StepResult {
        let axis = if let [_, axis, _] = op.inputs { axis.offset as usize } else { 0 };
        let Some(Field { offset, bytes }) = Field::of(op.step.form, axis) else { return Ok(()) };
        let space = op.step.form.space();
        let address =
            self.read_address(op, &op.inputs[0], space).map(|it| it.wrapping_add(offset as u64));
        let intent = Intent { space, bytes: bytes as u64, align: 1, verb: Verb::Writes };
        let resolved = self.resolve_value(op, address, intent);
        self.access_unfollowed(op, &resolved, bytes as u32, true)
    }

    /// Runs `tensormap.cp_fenceproxy`, whose copy the first lane makes for its warp.
    pub(super) fn copy_tensor_map(&mut self, op: &Op) -> StepResult {
        self.ordering.synchronise_lanes(op.group.warp, op.mask());
        let leader = &op.with_mask(1 << op.first_lane());
        for (operand, space, verb) in
            [(1, Space::Shared, Verb::Reads), (0, Space::Global, Verb::Writes)]
        {
            let intent = Intent { space, bytes: MAP_BYTES as u64, align: 1, verb };
            let resolved = self.resolve(leader, &op.inputs[operand], intent);
            self.access_unfollowed(leader, &resolved, MAP_BYTES as u32, verb == Verb::Writes)?;
        }
        // It has finished with the map in shared memory, whichever proxy writes there next.
        self.ordering.synchronise_lanes(op.group.warp, op.mask());
        self.ordering.fence_async_proxy(
            &mut self.grid,
            op.group.warp,
            op.mask(),
            Some(Space::Shared),
        );
        Ok(())
    }
}
