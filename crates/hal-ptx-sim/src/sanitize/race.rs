//! Races: two accesses to a place, one of them a write, that nothing orders.

use foldhash::HashMap;
use hal_ptx_ir::PtxBugClass::{AsyncCopy, MissingBarrierSync};
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::order::Order;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane, lanes, lanes_where};

use super::defined::common_origin;
use super::shadow::{Cell, Recent, Shadow, Stamp};
use super::synchronisation::Published;
use super::{Origin, Undefined};
use crate::decode::op::Strength;
use crate::row::Row;
use crate::run::{Finding, Piece, Run};

/// What an operation does to an element of memory.
#[derive(Clone, Copy)]
pub(super) enum Deed<'a> {
    Read,
    Write(&'a Row, Undefined),
    Update,
}

/// An element of an access.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub(super) skip: u64,
    pub(super) bytes: u32,
    pub(super) strength: Strength,
}

/// An earlier access that one lane's is in a race with.
#[derive(Clone, Copy)]
struct Conflict {
    lane: usize,
    earlier: Stamp,
    earlier_writes: bool,
}

/// What a warp knows to have happened before.
struct Knowledge<'a> {
    block: u32,
    order: &'a Order,
    is_shared: bool,
    /// What other blocks have passed on, once it has read any of that.
    published: Option<&'a HashMap<u32, Published>>,
    /// The lanes that run this access, if it is one that may count on their being in step.
    in_step: Mask,
}

impl Knowledge<'_> {
    /// Whether no barrier has put an access behind the whole block.
    #[inline(always)]
    fn matters(&self, earlier: &Stamp) -> bool {
        match earlier.block == self.block {
            true => earlier.time >= self.order.floor(),
            false => !self.is_shared && earlier.time != 0,
        }
    }

    #[inline(always)]
    fn races(&self, earlier: &Stamp, later: &Stamp, both_write: bool) -> bool {
        let is_in_flight = earlier.strength == Strength::InFlight && earlier.block == self.block;
        is_in_flight || (self.matters(earlier) && self.is_unordered(earlier, later, both_write))
    }

    #[inline(never)]
    fn is_unordered(&self, earlier: &Stamp, later: &Stamp, both_write: bool) -> bool {
        let (thread, strengths) = (usize::from(earlier.thread), [earlier.strength, later.strength]);
        let is_in_step = strengths == [Strength::Volatile; 2]
            && earlier.warp() == later.warp()
            && self.in_step >> (thread % WARP_SIZE) & 1 != 0;
        // A loop of compare-and-swap starts from a plain read, whose value is only a guess.
        let is_guess = !both_write && strengths.contains(&Strength::Swap);
        if is_guess || (strengths.iter().all(|it| it.is_strong()) && !is_in_step) {
            return false;
        }
        match earlier.block == self.block {
            true => !self.order.precedes(thread, earlier.time, later.thread.into()),
            false => !self
                .published
                .and_then(|all| all.get(&earlier.block))
                .is_some_and(|it| it.covers(earlier)),
        }
    }

    /// Enters the commonest write by far: a defined word of shared memory, over a defined one that
    /// nothing has touched since the last barrier. Gives the lanes that are not of that kind.
    #[inline(never)]
    fn overwrite(&self, memory: &mut Shadow, piece: &Piece, stamp: &Stamp, values: &Row) -> Mask {
        let floor = self.order.floor();
        lanes_where(piece.lanes, |lane| {
            let [cell] = memory.cells(piece.window.identity + piece.offsets[lane], 4) else {
                return true;
            };
            let Cell { writes: Recent([write, _]), reads: Recent([read, _]), .. } = cell;
            let is_settled = write.time < floor && write.strength != Strength::InFlight;
            if !is_settled
                || (read.block == self.block && read.time >= floor)
                || cell.origin_in(self.block) != Origin::DEFINED
            {
                return true;
            }
            cell.writes.0[0] = *stamp;
            cell.writes.0[0].thread += lane as u16;
            (cell.value, cell.writers) = (values[lane] as u32, 1 << lane);
            false
        })
    }

    /// The access in a race with this one, if any is; and the cell, updated.
    #[inline(always)]
    fn enter(
        &self,
        cell: &mut Cell,
        mut stamp: Stamp,
        deed: Deed<'_>,
        value: u32,
    ) -> Option<(Stamp, bool)> {
        let (lane, latest) = (usize::from(stamp.thread) % WARP_SIZE, cell.writes.0[0]);
        let reads = matches!(deed, Deed::Read);
        let racing = |recent: &[Stamp; 2], both_write: bool| {
            recent.iter().copied().find(|earlier| self.races(earlier, &stamp, both_write))
        };
        let mut write = racing(&cell.writes.0, !reads);
        if reads {
            // Having stored the value that all others do, it reads that whoever is last.
            write = write.filter(|_| {
                latest.strength == Strength::InFlight
                    || latest.warp() != stamp.warp()
                    || cell.writers >> lane & 1 == 0
            });
            cell.reads.add(stamp, |it| self.matters(it));
            return write.map(|earlier| (earlier, true));
        }
        let is_known = cell.writers != 0 && (latest.block == self.block || !self.is_shared);
        let is_same = matches!(deed, Deed::Write(..)) && is_known && cell.value == value;
        let read = racing(&cell.reads.0, false).map(|earlier| (earlier, false));
        let conflict = write.map(|earlier| (earlier, true)).or(read);
        let joins = is_same && latest.warp() == stamp.warp() && self.matters(&latest);
        cell.writers = match deed {
            Deed::Write(..) => 1 << lane | if joins { cell.writers } else { 0 },
            _ => 0,
        };
        stamp.publishes |= matches!(deed, Deed::Update) && latest.publishes;
        cell.value = value;
        cell.writes.add(stamp, |it| self.matters(it) && it.strength != Strength::InFlight);
        conflict.filter(|_| !is_same)
    }
}

/// What an access found in memory.
#[derive(Default)]
pub(super) struct Found {
    /// The lanes that read what an undefined value was stored in, and those that read what nothing was.
    pub(super) stored: Undefined,
    pub(super) unwritten: Mask,
}

impl Run<'_> {
    /// Enters an access to shared or global memory, and reports a race that it is in.
    #[inline(always)]
    pub(super) fn enter_access(
        &mut self,
        piece: &Piece,
        element: Element,
        deed: Deed<'_>,
    ) -> Found {
        let (Element { skip, bytes, strength }, mut found) = (element, Found::default());
        let reads = matches!(deed, Deed::Read);
        let publishes = strength.is_strong() && !reads && self.publish();
        let (is_shared, warp) = (piece.window.space == Space::Shared, self.warp.index);
        let is_indexed = || {
            piece.offsets.which(|it| it != piece.offsets[first_lane(piece.lanes)]) & piece.lanes
                != 0
        };
        let counts_on_step = is_shared
            && strength == Strength::Volatile
            && !self.context.kernel.loaded.listing.module.architecture.is_lockstep()
            && is_indexed();
        let (Some(sanitizer), Some(shadow)) = (&mut self.sanitizer, &mut self.commons.shadow)
        else {
            return found;
        };
        let block = self.commons.number as u32;
        if is_shared && !reads {
            shadow.enter_skims();
            shadow.last_write = shadow.order.now();
        }
        let knowledge = Knowledge {
            block,
            order: &shadow.order,
            is_shared,
            published: (shadow.acquired >> warp & 1 != 0).then_some(&sanitizer.published),
            in_step: if counts_on_step { piece.lanes } else { 0 },
        };
        let memory = if is_shared { &mut shadow.shared } else { &mut sanitizer.global };
        let (time, thread) = (shadow.order.now(), (warp * WARP_SIZE) as u16);
        let stamp = Stamp { block, time, pc: self.pc, thread, strength, publishes };
        let rest = match deed {
            Deed::Write(values, undefined)
                if is_shared && (skip, bytes, undefined.lanes) == (0, 4, 0) =>
            {
                knowledge.overwrite(memory, piece, &stamp, values)
            }
            _ => piece.lanes,
        };
        let (mut conflict, mut acquires) = (None, false);
        for lane in lanes(rest) {
            let stamp = Stamp { thread: thread + lane as u16, ..stamp };
            let cells = memory.cells(piece.window.identity + piece.offsets[lane] + skip, bytes);
            let origins = cells.iter().map(|cell| cell.origin_in(block));
            match if is_shared { common_origin(origins) } else { Origin::DEFINED } {
                Origin::DEFINED => {}
                Origin::UNWRITTEN => found.unwritten |= 1 << lane,
                origin => found.stored = found.stored.or(Undefined::of_lane(lane, origin)),
            }
            let bits = (8 * bytes) >> cells.len().trailing_zeros();
            for (index, cell) in (0..).zip(cells) {
                acquires |= cell.writes.0[0].publishes;
                let (mut value, was_defined) = (0, cell.origin_in(block) == Origin::DEFINED);
                if let Deed::Write(values, undefined) = deed {
                    value = (values[lane] >> (index * bits)) as u32 & u32::MAX >> (32 - bits);
                    cell.origin = undefined.at(lane);
                } else if !reads {
                    cell.origin = Origin::DEFINED;
                }
                if is_shared && !reads {
                    let change = i64::from(cell.origin == Origin::DEFINED) - i64::from(was_defined);
                    shadow.defined_bytes =
                        shadow.defined_bytes.wrapping_add_signed(change * i64::from(bits / 8));
                }
                if let Some((earlier, earlier_writes)) = knowledge.enter(cell, stamp, deed, value) {
                    conflict.get_or_insert(Conflict { lane, earlier, earlier_writes });
                }
            }
        }
        if acquires && strength.is_strong() && !matches!(deed, Deed::Write(..)) {
            self.acquire();
        }
        conflict.inspect(|&conflict| self.report_race(piece, element, !reads, conflict));
        found
    }

    #[cold]
    fn report_race(&mut self, piece: &Piece, element: Element, writes: bool, conflict: Conflict) {
        let Conflict { lane, earlier, earlier_writes } = conflict;
        let verb = |writes: bool, strength: Strength| match (writes, strength) {
            (_, Strength::InFlight | Strength::Copied) => "starts a copy to",
            (true, Strength::Atomic | Strength::Swap) => "atomically writes",
            (true, _) => "writes",
            (false, _) => "reads",
        };
        // A copy that only another thread has waited for is both a race, and in flight for this one.
        let lacks = [
            (earlier.strength != Strength::InFlight)
                .then_some((MissingBarrierSync, "with nothing to order them")),
            (earlier.strength == Strength::InFlight)
                .then_some((AsyncCopy, "which has not been waited for")),
            (earlier.strength == Strength::Copied && !writes)
                .then_some((AsyncCopy, "and no barrier follows its wait")),
        ];
        for (class, lack) in lacks.into_iter().flatten() {
            if !self.sanitizer.as_ref().is_some_and(|it| it.wants(class, self.pc, earlier.pc)) {
                continue;
            }
            let (this, that) = (
                self.thread_name(lane),
                self.context.thread_name(earlier.block.into(), earlier.thread.into()),
            );
            let (does, did) =
                (verb(writes, element.strength), verb(earlier_writes, earlier.strength));
            let (offset, name) =
                (piece.offsets[lane] + element.skip, self.window_name(piece.window));
            let (here, there) = (self.place(), self.context.place(earlier.pc));
            let message = format!(
                "{this} {does} offset {offset} of {name} at {here}, and {that} {did} it at {there}, {lack}"
            );
            let finding = Finding::new(class, self.pc, message)
                .with(earlier.pc, format!("{that} {did} it here"));
            self.record(finding, Some(piece.window.start));
        }
    }
}
