//! What orders accesses, other than barriers; and threads that pass a meeting by.
//!
//! A fence and then a strong write pass on all that came before, to whoever reads such a write
//! strongly. Which flag was read is not told apart: that can hide a race, but makes none up.

use hal_ptx_ir::PtxBugClass::WarpMask;
use hal_ptx_ir::semantics::order::Clock;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, lanes};

use super::Undefined;
use super::race::{Deed, Element};
use super::shadow::Stamp;
use crate::decode::Executable;
use crate::decode::op::{Callee, Kind, Strength};
use crate::row::Row;
use crate::run::{Finding, Piece, Run};

/// For each warp of a block, the time before which its accesses have been passed on to other blocks.
pub(super) struct Published(Box<[u32]>);

impl Published {
    pub(super) fn covers(&self, stamp: &Stamp) -> bool {
        self.0.get(stamp.warp().1).is_some_and(|&time| stamp.time < time)
    }
}

/// A word of a `cp.async` in flight.
pub(super) struct Copy {
    identity: u64,
    /// How many groups its thread had committed before it.
    group: u32,
}

/// Whether some path leads from one operation to another. A return leads to after every call.
fn reaches(code: &Executable, from: u32, to: u32) -> bool {
    let calls = (0..).zip(&code.ops).filter_map(|(pc, op)| match &op.kind {
        Kind::Call(call) => Some((pc, call.callee)),
        _ => None,
    });
    let (mut is_seen, mut pending) = (vec![false; code.ops.len()], vec![(from, true)]);
    // Within a call that has been followed, a return leads only to where the call itself does.
    while let Some((pc, may_return)) = pending.pop() {
        let Some(op) = code.ops.get(pc as usize) else { continue };
        let mut follow = |next: u32, may_return: bool| {
            if is_seen.get_mut(next as usize).is_some_and(|seen| !std::mem::replace(seen, true)) {
                pending.push((next, may_return));
            }
        };
        match &op.kind {
            Kind::Branch(target) => follow(*target, may_return),
            Kind::Switch(_, targets) => {
                targets.iter().for_each(|&target| follow(target, may_return))
            }
            Kind::Call(call) => {
                if let Callee::Routine(routine) = call.callee {
                    follow(code.routines[routine as usize].entry, false);
                }
            }
            &Kind::Return(routine) if may_return => calls
                .clone()
                .filter(
                    |(_, callee)| !matches!(*callee, Callee::Routine(other) if other != routine),
                )
                .for_each(|(call, _): (u32, _)| follow(call + 1, true)),
            _ => {}
        }
        let ends = matches!(
            op.kind,
            Kind::Branch(_) | Kind::Switch(..) | Kind::Return(_) | Kind::Exit | Kind::Trap
        );
        if !ends || op.guard.is_some() {
            follow(pc + 1, may_return);
        }
    }
    is_seen[to as usize]
}

impl Run<'_> {
    /// One of the `exited` lanes that did not just exit, but stored something in code that comes
    /// after `pc`; and that store.
    pub(crate) fn went_on(&mut self, pc: u32, exited: Mask) -> Option<(usize, u32)> {
        let (code, sanitizer, shadow) =
            (self.context.code, self.sanitizer.as_mut()?, self.warp.shadow.as_ref()?);
        let mut stores =
            lanes(exited & shadow.has_stored).map(|lane| (lane, shadow.last_stores[lane]));
        stores.find(|&(_, store)| {
            let follows = sanitizer.follows.entry((pc, store));
            *follows.or_insert_with(|| reaches(code, pc, store) && !reaches(code, store, pc))
        })
    }

    /// The lanes that are `present` have met, and those others that were `named` have exited.
    pub(crate) fn note_meeting(&mut self, named: Mask, present: Mask) {
        let Some(shadow) = &mut self.commons.shadow else { return };
        // Only `bar.warp.sync` promises to order memory, but in practice they all do.
        shadow.order.synchronise_lanes(self.warp.index, named);
        if let Some((lane, later)) = self.went_on(self.pc, named & self.warp.present & !present)
            && self.sanitizer.as_ref().is_some_and(|it| it.wants(WarpMask, self.pc, later))
        {
            let (thread, here, there) =
                (self.thread_name(lane), self.place(), self.context.place(later));
            let message = format!(
                "the mask {named:#010x} at {here} names {thread}, which skips it to go on at {there}"
            );
            self.record(
                Finding::new(WarpMask, self.pc, message)
                    .with(later, format!("{thread} goes on here")),
                None,
            );
        }
    }

    pub(crate) fn note_fence(&mut self, is_for_all: bool, active: Mask) {
        let Some(shadow) = &mut self.commons.shadow else { return };
        shadow.order.release(self.warp.index, active, &mut shadow.fenced);
        if is_for_all {
            let latest = |warp: &[u32]| warp.iter().copied().fold(shadow.order.floor(), u32::max);
            shadow.fenced_for_all =
                Some(Published(shadow.fenced.chunks(WARP_SIZE).map(latest).collect()));
        }
    }

    /// At a strong write. Gives whether it passes anything on.
    pub(super) fn publish(&mut self) -> bool {
        let (Some(sanitizer), Some(shadow)) = (&mut self.sanitizer, &mut self.commons.shadow)
        else {
            return false;
        };
        sanitizer
            .published
            .extend(shadow.fenced_for_all.take().map(|it| (self.commons.number as u32, it)));
        !shadow.fenced.is_empty()
    }

    pub(super) fn acquire(&mut self) {
        if let Some(shadow) = &mut self.commons.shadow {
            shadow.order.acquire(self.warp.index, &shadow.fenced);
            shadow.acquired |= 1 << self.warp.index;
        }
    }

    /// `passed` is the lanes whose wait is over, if it is a wait.
    pub(crate) fn note_mbarrier(&mut self, piece: &Piece, passed: Option<Mask>) {
        let Some(shadow) = &mut self.commons.shadow else { return };
        let mut rest = piece.lanes & passed.unwrap_or(Mask::MAX);
        while let Some(offset) = lanes(rest).next().map(|lane| piece.offsets[lane]) {
            let mask = rest & piece.offsets.which(|other| other == offset);
            let clock: &mut Clock =
                shadow.mbarriers.entry(piece.window.identity + offset).or_default();
            match passed {
                Some(_) => shadow.order.acquire(self.warp.index, clock),
                None => shadow.order.release(self.warp.index, mask, clock),
            }
            rest &= !mask;
        }
    }

    pub(crate) fn check_copy_target(&mut self, piece: &Piece, skip: u64, words: &Row) {
        let Some(shadow) = &mut self.warp.shadow else { return };
        for lane in lanes(piece.lanes) {
            let (copies, group) = &mut shadow.copies[lane];
            copies.push(Copy {
                identity: piece.window.identity + piece.offsets[lane] + skip,
                group: *group,
            });
        }
        self.commons
            .shadow
            .iter_mut()
            .for_each(|block| block.in_flight += piece.lanes.count_ones() as usize);
        let element = Element { skip, bytes: 4, strength: Strength::InFlight };
        self.enter_access(piece, element, Deed::Write(words, Undefined::default()));
    }

    pub(crate) fn commit_copies(&mut self, active: Mask) {
        if let Some(shadow) = &mut self.warp.shadow {
            lanes(active)
                .for_each(|lane| shadow.copies[lane].1 = shadow.copies[lane].1.wrapping_add(1));
        }
    }

    /// Ends the copies of all but the last groups; or all copies, committed or not.
    pub(crate) fn await_copies(&mut self, groups_left: Option<u32>, active: Mask) {
        let (Some(warp), Some(block)) = (&mut self.warp.shadow, &mut self.commons.shadow) else {
            return;
        };
        for lane in lanes(active) {
            let (copies, committed) = &mut warp.copies[lane];
            let is_done = |copy: &mut Copy| {
                groups_left.is_none_or(|left| committed.wrapping_sub(copy.group) > left)
            };
            for copy in copies.extract_if(.., is_done) {
                (block.in_flight, block.last_write) = (block.in_flight - 1, block.order.now());
                for stamp in block
                    .shared
                    .cells(copy.identity, 4)
                    .iter_mut()
                    .map(|cell| &mut cell.writes.0[0])
                {
                    if stamp.strength == Strength::InFlight {
                        (stamp.strength, stamp.time) = (Strength::Copied, block.order.now());
                    }
                }
            }
        }
    }
}
