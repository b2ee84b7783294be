//! Asynchronous copies into shared memory, and the `mbarrier`s that signal them.

use hal_ptx_ir::ir::{Modifier, Opcode, Space};
use hal_ptx_ir::semantics::order::{Clock, merge};

use super::access::Purpose;
use super::layout::MOST_SHARED;
use super::shadow::{Stamp, State};
use super::state::{Group, Op};
use super::value::{Marks, Mask, Taint, Value, WARP_SIZE, first_lane, lanes, lanes_where};
use super::{Progress, Run};
use crate::analysis::routine::Input;

/// One thread's copy that has been started.
#[derive(Clone, Copy)]
struct Transfer {
    area: usize,
    offset: u64,
    bytes: u64,
    lane: usize,
    /// How many groups its thread had committed before.
    group: u32,
}

/// A warp's `cp.async`s that are in flight.
#[derive(Default)]
pub(super) struct Copies {
    transfers: Vec<Transfer>,
    committed: [u32; WARP_SIZE],
}

#[derive(Default)]
pub(super) struct Mbarrier {
    expected: i64,
    pending: i64,
    /// The bytes that this phase still expects.
    bytes: i64,
    /// Whether a copy of unknown size has been started, which is taken to bring them all.
    is_paid: bool,
    phase: u64,
    /// What has been released in this phase, and in those before.
    gathering: Clock,
    completed: Clock,
    /// The copies of this phase, and those of earlier ones that no thread has waited for.
    flying: Vec<Transfer>,
    landed: Vec<Transfer>,
}

impl Mbarrier {
    /// Gives whether the phase was complete.
    fn advance(&mut self) -> bool {
        let is_complete = self.pending <= 0 && (self.bytes == 0 || self.is_paid);
        if is_complete {
            (self.pending, self.bytes, self.is_paid, self.phase) =
                (self.expected, 0, false, self.phase + 1);
            merge(&mut self.completed, &self.gathering);
            self.landed.append(&mut self.flying);
        }
        is_complete
    }
}

/// An `mbarrier` has one key in every space that addresses it.
fn key(address: u64) -> u64 {
    address % (1 << 30)
}

impl<'a> Run<'a> {
    /// `cp.async`, or `cp.async.bulk` in either direction.
    pub(super) fn start_copy(&mut self, op: &Op<'a>) -> Progress {
        let form = op.step.form;
        let is_bulk = form.opcode == Opcode::CpAsyncBulk;
        if is_bulk
            && (form.spaces[..] != [Space::Global, Space::Shared]
                && form.spaces[1] != Space::Global
                || form.mnemonic.contains("multicast"))
        {
            self.unmodelled(op);
            return Ok(());
        }
        let size = self.consume(op, &op.inputs[2], "a size");
        let bytes = size.lanes[first_lane(op.mask())].min(MOST_SHARED) / 4 * 4;
        let purpose = |space: Space, verb| Purpose {
            space: space.storage(),
            bytes,
            align: if is_bulk { 16 } else { bytes },
            verb,
        };
        let mut access = |input: &Input, purpose| {
            let mut address = self.consume(op, input, "an address");
            address.marks.taint |= size.marks.taint & Taint::GUESSED;
            self.resolve_value(op, address, purpose)
        };
        let destination = access(&op.inputs[0], purpose(form.spaces[0], "copies"));
        // With a source size of zero, the source may be anything.
        let source = (is_bulk || op.inputs.len() == 3)
            .then(|| access(&op.inputs[1], purpose(form.spaces[1], "reads")));
        let is_inward = form.spaces[1] == Space::Global;
        let Some(shared) = (if is_inward { Some(destination) } else { source }) else {
            return Ok(());
        };
        let mut started = Vec::new();
        for part in &shared.parts {
            let Some(area) =
                part.area.filter(|&area| self.layout.areas[area].space == Space::Shared)
            else {
                continue;
            };
            self.charge((bytes / 64 + 1) * u64::from(part.mask.count_ones()))?;
            let offsets = shared.address.map(|address| address.wrapping_sub(part.base));
            self.touch_shared(
                &Op { group: Group { mask: part.mask, ..op.group }, ..*op },
                area,
                &offsets,
                bytes,
                is_inward,
            );
            for lane in lanes(part.mask).filter(|_| is_inward) {
                self.layout.areas[area]
                    .shadow
                    .span(offsets.lanes[lane], bytes)
                    .iter_mut()
                    .for_each(|cell| cell.state = State::InFlight);
                let group = self.warps[op.group.warp].copies.committed[lane];
                started.push(Transfer { area, offset: offsets.lanes[lane], bytes, lane, group });
            }
        }
        if !is_bulk {
            self.warps[op.group.warp].copies.transfers.append(&mut started);
        } else if is_inward {
            let has_margins = form.mnemonic.contains("ignore_oob");
            let address =
                self.consume(op, &op.inputs[if has_margins { 5 } else { 3 }], "an address");
            for lane in lanes(op.mask()) {
                let Some(mbarrier) = self.mbarriers.get_mut(&key(address.lanes[lane])) else {
                    continue;
                };
                mbarrier.flying.extend(started.iter().filter(|transfer| transfer.lane == lane));
                mbarrier.bytes -= size.lanes[lane] as i64 % (1 << 32);
                self.changes += u64::from(mbarrier.advance());
            }
        }
        Ok(())
    }

    /// From now on a copy counts as a store by `thread`.
    fn land(&mut self, transfer: Transfer, thread: usize) {
        self.work += transfer.bytes / 64;
        let shadow = &mut self.layout.areas[transfer.area].shadow;
        shadow.last_write = self.order.now();
        for cell in shadow
            .span(transfer.offset, transfer.bytes)
            .iter_mut()
            .filter(|cell| cell.state == State::InFlight)
        {
            cell.state = State::Written;
            cell.writes.0[0] = Stamp {
                time: self.order.now(),
                thread: thread as u16,
                is_copy: true,
                ..cell.writes.0[0]
            };
        }
    }

    /// Takes the copies of some lanes, but for those in their newest `spared` groups.
    fn take_copies(&mut self, warp: usize, mask: Mask, spared: Option<u64>) -> Vec<Transfer> {
        let Copies { transfers, committed } = &mut self.warps[warp].copies;
        self.work += transfers.len() as u64 / 8;
        let is_due = |transfer: &Transfer| {
            spared
                .is_none_or(|spared| u64::from(committed[transfer.lane] - transfer.group) > spared)
        };
        transfers
            .extract_if(.., |transfer| mask >> transfer.lane & 1 != 0 && is_due(transfer))
            .collect()
    }

    pub(super) fn advance_copies(&mut self, op: &Op) {
        let warp = &mut self.warps[op.group.warp];
        if op.step.form.opcode != Opcode::CpAsyncWait {
            lanes(op.mask()).for_each(|lane| warp.copies.committed[lane] += 1);
        }
        if op.step.form.opcode != Opcode::CpAsyncCommit {
            warp.synchronisations += 1;
            for transfer in self.take_copies(
                op.group.warp,
                op.mask(),
                op.inputs.first().map(|count| count.offset),
            ) {
                self.land(transfer, op.thread(transfer.lane));
            }
        }
    }

    /// Everything that changes an `mbarrier`.
    pub(super) fn signal(&mut self, op: &Op<'a>) {
        use Opcode::*;
        let (form, warp) = (op.step.form, op.group.warp);
        if form.opcode == CpAsyncBulkTensor {
            // Only the tensor map knows how much is copied.
            self.unmodelled(op);
            if form.spaces.last() != Some(&Space::Global) || op.inputs.len() < 3 {
                return;
            }
        }
        let address = self.consume(
            op,
            &op.inputs[if form.opcode == CpAsyncBulkTensor { 2 } else { 0 }],
            "an address",
        );
        let amounts = op
            .inputs
            .get(1)
            .filter(|_| form.opcode != CpAsyncBulkTensor)
            .map(|amount| self.consume(op, amount, "a count"));
        self.warps[warp].synchronisations += 1;
        if amounts.is_some_and(|amounts| amounts.marks.taint.is_guessed())
            || address.marks.taint.is_guessed()
        {
            self.doubts.has_steered = true;
        }
        let mut tokens = Value::each(Marks::default(), |_| 0);
        let mut rest = op.mask();
        while rest != 0 {
            let at = key(address.lanes[first_lane(rest)]);
            let same = lanes_where(rest, |lane| key(address.lanes[lane]) == at);
            rest &= !same;
            self.work += 4 + self.warps.len() as u64 / 2;
            let copies = if form.opcode == CpAsyncMbarrier {
                self.take_copies(warp, same, None)
            } else {
                Vec::new()
            };
            let amount =
                |lane: usize| amounts.map_or(1, |amounts| amounts.lanes[lane] as i64 % (1 << 32));
            if form.opcode == MbarrierInit {
                let expected = amount(first_lane(same));
                self.mbarriers
                    .insert(at, Mbarrier { expected, pending: expected, ..Mbarrier::default() });
                continue;
            }
            let Some(mbarrier) = self.mbarriers.get_mut(&at) else { continue };
            mbarrier.flying.extend(copies);
            self.order.release(warp, same, &mut mbarrier.gathering);
            for lane in lanes(same) {
                tokens.lanes[lane] = mbarrier.phase;
                let (arrivals, bytes) = match form.opcode {
                    MbarrierExpectTx => (0, amount(lane)),
                    MbarrierCompleteTx => (0, -amount(lane)),
                    CpAsyncBulkTensor => (0, 0),
                    CpAsyncMbarrier => (form.has(Modifier::Noinc).into(), 0),
                    _ if form.has(Modifier::ExpectTx) => (1, amount(lane)),
                    _ => (amount(lane), 0),
                };
                // Further copies of a phase that the first has paid for pay for nothing.
                mbarrier.is_paid |= form.opcode == CpAsyncBulkTensor && mbarrier.bytes > 0;
                mbarrier.expected -= if form.opcode == MbarrierArriveDrop { arrivals } else { 0 };
                (mbarrier.pending, mbarrier.bytes) =
                    (mbarrier.pending - arrivals, mbarrier.bytes + bytes);
                mbarrier.advance();
            }
        }
        self.changes += 1;
        op.outputs.first().inspect(|&&slot| self.write(op, slot, &tokens));
    }

    /// `test_wait` and `try_wait`. Gives whether the lanes go straight on.
    pub(super) fn test_phase(&mut self, op: &Op<'a>) -> bool {
        let (Some(address), Some(state)) = (op.inputs.first(), op.inputs.get(1)) else {
            return true;
        };
        let (address, state, warp) = (
            self.consume(op, address, "an address"),
            self.consume(op, state, "a phase"),
            op.group.warp,
        );
        // A phase that is computed from the arguments is out of step once a loop has been cut.
        self.doubts.has_steered |=
            self.doubts.has_cut_loop && (state.marks.taint | address.marks.taint).is_guessed();
        let has_passed = |lane: usize| {
            self.mbarriers.get(&key(address.lanes[lane])).is_some_and(|mbarrier| {
                match op.step.form.has(Modifier::Parity) {
                    true => (mbarrier.phase ^ state.lanes[lane]) & 1 != 0,
                    false => mbarrier.phase > state.lanes[lane],
                }
            })
        };
        let passed = lanes_where(op.mask(), has_passed);
        let mut rest = passed;
        while rest != 0 {
            let (lane, at) = (first_lane(rest), key(address.lanes[first_lane(rest)]));
            rest &= !lanes_where(rest, |lane| key(address.lanes[lane]) == at);
            let Some(mut mbarrier) = self.mbarriers.remove(&at) else { continue };
            if !mbarrier.landed.is_empty() {
                std::mem::take(&mut mbarrier.landed)
                    .into_iter()
                    .for_each(|transfer| self.land(transfer, op.thread(lane)));
                self.order.release(warp, 1 << lane, &mut mbarrier.completed);
            }
            self.order.acquire(warp, &mbarrier.completed);
            self.mbarriers.insert(at, mbarrier);
            self.work += self.warps.len() as u64 / 2;
        }
        self.work += 8;
        self.warps[warp].synchronisations += 1;
        let answers = Value::each(Marks::default(), |lane| u64::from(passed >> lane & 1));
        op.outputs.iter().for_each(|&slot| self.write(op, slot, &answers));
        passed == op.mask() || !self.give_way(op)
    }
}
