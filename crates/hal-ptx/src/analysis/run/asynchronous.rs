//! Asynchronous copies to and from shared memory, and the `mbarrier`s that signal them.

use hal_ptx_ir::ir::{Opcode, Space};
use hal_ptx_ir::ordering::{MbarrierOp, Strength, Transfer, Write, partition};
use hal_ptx_ir::semantics::lanes;

use super::access::{Intent, Resolved, Verb};
use super::layout::{MAX_SHARED_BYTES, without_window};
use super::shared::SharedAccess;
use super::state::{Flow, Op};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult};
use crate::analysis::routine::Input;

/// The work of landing some copies.
fn landing_work(transfers: &[Transfer]) -> u64 {
    transfers.iter().map(|transfer| u64::from(transfer.bytes / 64)).sum()
}

impl<'a> Run<'a> {
    /// Runs `cp.async`, or `cp.async.bulk` between global and shared memory in either direction.
    pub(super) fn start_copy(&mut self, op: &Op<'a>) -> StepResult {
        let form = op.step.form;
        let is_bulk = form.opcode == Opcode::CpAsyncBulk;
        let is_to_shared = form.spaces[1] == Space::Global;
        let is_from_shared = form.spaces[..] == [Space::Global, Space::Shared];
        if is_bulk && (!(is_to_shared || is_from_shared) || form.mnemonic.contains("multicast")) {
            self.skip_unmodelled(op);
            return Ok(());
        }
        let size = self.read_defined(op, &op.inputs[2], "a size");
        let bytes = size.lanes[op.first_lane()].min(MAX_SHARED_BYTES) / 4 * 4;
        let align = if is_bulk { 16 } else { bytes };
        let mut resolve = |operand: usize, verb: Verb| {
            let mut address = self.read_defined(op, &op.inputs[operand], "an address");
            address.provenance.taint |= size.taint() & Taint::GUESSED;
            let intent = Intent { space: form.spaces[operand].storage(), bytes, align, verb };
            self.resolve_value(op, address, intent)
        };
        let destination = resolve(0, Verb::Copies);
        // A further operand may make the size of the source zero, and then its address may be anything.
        let source =
            if is_bulk || op.inputs.len() == 3 { Some(resolve(1, Verb::Reads)) } else { None };

        if !is_to_shared {
            if let Some(source) = source {
                self.access_copied_memory(op, &source, bytes as u32, false)?;
            }
            return Ok(());
        }
        let transfers = self.access_copied_memory(op, &destination, bytes as u32, true)?;
        if is_bulk {
            self.attach_to_mbarrier(op, &transfers, &size);
        } else {
            for transfer in transfers {
                self.ordering.start_copy(transfer);
            }
        }
        Ok(())
    }

    /// Reads or writes the shared side of a copy, and returns the transfers that a write starts.
    fn access_copied_memory(
        &mut self,
        op: &Op,
        resolved: &Resolved,
        bytes: u32,
        writes: bool,
    ) -> StepResult<Vec<Transfer>> {
        let mut transfers = Vec::new();
        for part in &resolved.parts {
            let Some(area) = self.shared_area(part) else { continue };
            self.charge(u64::from(bytes / 64 + 1) * u64::from(part.mask.count_ones()))?;
            let op = op.with_mask(part.mask);
            let offsets = &resolved.offsets(part, 0);
            let access = SharedAccess { area, offsets, bytes, strength: Strength::Weak };
            if writes {
                let data = self.unknown_data(&op);
                self.write_shared(&op, access, Write::Copy(&data.lanes), data.provenance);
                transfers.extend(lanes(part.mask).map(|lane| Transfer {
                    thread: op.thread(lane),
                    region: area,
                    address: offsets.lanes[lane],
                    bytes,
                }));
            } else {
                self.load_shared(&op, access);
            }
        }
        Ok(transfers)
    }

    /// Makes each lane's bulk copy count towards the `mbarrier` that it names.
    fn attach_to_mbarrier(&mut self, op: &Op, transfers: &[Transfer], size: &Value) {
        // With `.ignore_oob`, two more operands come before the `mbarrier`.
        let operand = if op.step.form.mnemonic.contains("ignore_oob") { 5 } else { 3 };
        let address = self.read_defined(op, &op.inputs[operand], "an address");
        for lane in lanes(op.mask()) {
            let transfer = transfers.iter().copied().find(|it| it.thread == op.thread(lane));
            let mbarrier = without_window(address.lanes[lane]);
            if self.ordering.start_bulk_copy(transfer, mbarrier, size.lanes[lane] as u32) {
                self.changes += 1;
            }
        }
    }

    /// Only the tensor map knows what is copied, so all that is followed is the signal at the end.
    pub(super) fn start_tensor_copy(&mut self, op: &Op<'a>) {
        self.skip_unmodelled(op);
        if op.step.form.spaces.last() == Some(&Space::Global)
            && let Some(mbarrier) = op.inputs.get(2)
        {
            self.update_mbarrier(op, MbarrierOp::CompleteUnknownBytes, mbarrier, None);
        }
    }

    /// Runs `cp.async.commit_group`, `cp.async.wait_group`, or `cp.async.wait_all`, which is both.
    pub(super) fn commit_or_wait(&mut self, op: &Op) {
        let warp = op.group.warp;
        let opcode = op.step.form.opcode;
        if opcode != Opcode::CpAsyncWait {
            self.ordering.commit_copies(warp, op.mask());
        }
        if opcode != Opcode::CpAsyncCommit {
            let newest =
                op.inputs.first().map_or(0, |count| count.offset.min(u32::MAX.into()) as u32);
            self.warps[warp].synchronisations += 1;
            self.work += self.ordering.copies_in_flight(warp) as u64 / 8;
            self.work += landing_work(&self.ordering.wait_for_copies(warp, op.mask(), newest));
        }
    }

    pub(super) fn update_mbarrier(
        &mut self,
        op: &Op<'a>,
        operation: MbarrierOp,
        address: &Input,
        operand: Option<&Input>,
    ) {
        let warp = op.group.warp;
        let address = self.read_defined(op, address, "an address");
        let operands = match operand {
            Some(operand) => self.read_defined(op, operand, "a count"),
            None => Value::uniform(1, Provenance::default()),
        };
        self.warps[warp].synchronisations += 1;
        // With made-up counts, phases complete at other times than in a real launch.
        self.caveats.has_steered |= (operands.taint() | address.taint()).is_guessed();

        let mut tokens = Value::from_fn(Provenance::default(), |_| 0);
        for (mbarrier, mask) in partition(op.mask(), |lane| without_window(address.lanes[lane])) {
            self.work += 4 + self.clock_work();
            if matches!(operation, MbarrierOp::TrackCopies { .. }) {
                self.work += self.ordering.copies_in_flight(warp) as u64 / 8;
            }
            let operands = &operands.lanes;
            self.ordering.update_mbarrier(
                warp,
                mask,
                mbarrier,
                operation,
                operands,
                &mut tokens.lanes,
            );
        }
        self.changes += 1;
        if let Some(&slot) = op.outputs.first() {
            self.write(op, slot, &tokens);
        }
    }

    /// Runs `mbarrier.test_wait` or `mbarrier.try_wait`.
    pub(super) fn test_mbarrier(&mut self, op: &Op<'a>) -> Flow {
        let [address, phase, ..] = op.inputs else { return Flow::Continue };
        let warp = op.group.warp;
        let address = self.read_defined(op, address, "an address");
        let phase = self.read_defined(op, phase, "a phase");
        // A phase that is computed from the arguments is out of step once a loop has been cut short.
        self.caveats.has_steered |=
            self.caveats.has_cut_loop && (phase.taint() | address.taint()).is_guessed();

        let mut passed = 0;
        for (mbarrier, mask) in partition(op.mask(), |lane| without_window(address.lanes[lane])) {
            let test =
                self.ordering.test_mbarrier(warp, mask, mbarrier, op.step.form, &phase.lanes);
            if test.passed != 0 {
                self.work += self.clock_work() + landing_work(&test.landed);
            }
            passed |= test.passed;
        }
        self.work += 8;
        self.warps[warp].synchronisations += 1;
        let results = Value::predicate(passed, Provenance::default());
        for &slot in op.outputs {
            self.write(op, slot, &results);
        }
        if passed == op.mask() { Flow::Continue } else { self.yield_in_loop(op) }
    }
}
