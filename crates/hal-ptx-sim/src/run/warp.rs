//! A warp, and the loop that runs it.
//!
//! Lanes that are at one operation form a group. The group that is furthest behind runs, and so
//! catches the others up. One that polls memory steps aside, so each lane makes its own progress.

use std::cmp::Reverse;
use std::sync::atomic::{Ordering, fence};

use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane, lanes, lanes_where};
use smallvec::SmallVec;

use super::Context;
use super::block::Commons;
use super::report::{Finding, Ran, Stop};
use super::stack::Stacks;
use crate::decode::Routine;
use crate::decode::op::{Kind, Op};
use crate::row::{Row, Slot, row, widest};
use crate::sanitize::{Sanitizer, WarpShadow};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Status {
    #[default]
    Ready,
    /// Until the warp's next turn.
    Yielded,
    /// For the other lanes in its member mask.
    Collective,
    /// At a barrier: for the rest of the warp, and then for the other warps.
    Arriving(u8),
    Arrived(u8),
}

impl Status {
    pub(super) fn can_run(self) -> bool {
        matches!(self, Self::Ready | Self::Yielded)
    }
}

#[derive(Clone, Copy, Default, Hash)]
pub(crate) struct Group {
    pub(crate) pc: u32,
    /// The first row of its function's frame.
    pub(crate) frame: u32,
    pub(crate) mask: Mask,
    pub(crate) status: Status,
}

/// What tells a loop that waits from one that works.
#[derive(Clone, Copy, Default, Hash)]
pub(super) struct Pace {
    /// A digest of the addresses that were polled in this trip, and in the last that polled any.
    polled: u64,
    polled_before: u64,
    has_changed_memory: bool,
    has_polled_this_turn: bool,
    idle_trips: u8,
    trips: u16,
    /// How many turns have run out of trips. It wraps.
    full_turns: u8,
}

impl Pace {
    const TRIPS_IN_A_TURN: u16 = 1024;

    pub(super) fn note_poll(&mut self, address: u64) {
        self.polled = (self.polled.rotate_left(7) ^ address) | 1;
    }

    pub(super) fn note_change(&mut self) {
        self.has_changed_memory = true;
    }
}

pub(crate) struct Warp {
    pub(crate) index: usize,
    pub(crate) present: Mask,
    pub(crate) living: Mask,
    pub(crate) groups: SmallVec<[Group; 4]>,
    /// The frames of its calls. Lanes in different calls use the same rows, each in its own column.
    pub(crate) rows: Vec<Row>,
    pub(crate) stacks: Stacks,
    /// The member mask that each lane waits with.
    pub(super) members: [Mask; WARP_SIZE],
    pub(super) pace: Pace,
    is_waiting: bool,
    is_out_of_trips: bool,
    pub(crate) shadow: Option<Box<WarpShadow>>,
}

impl Warp {
    pub(super) fn new(index: usize, present: Mask, sanitizes: bool) -> Ran<Self> {
        Ok(Self {
            index,
            present,
            living: 0,
            groups: SmallVec::new(),
            rows: Vec::new(),
            stacks: Stacks::new(sanitizes)?,
            members: [0; WARP_SIZE],
            pace: Pace::default(),
            is_waiting: false,
            is_out_of_trips: false,
            shadow: sanitizes.then(Box::default),
        })
    }

    pub(super) fn restart(&mut self, kernel: &Routine) -> Ran {
        (self.living, self.pace) = (self.present, Pace::default());
        self.groups = [Group { mask: self.present, ..Group::default() }].into_iter().collect();
        self.shadow.iter_mut().for_each(|shadow| shadow.restart());
        self.open_frame(0, kernel.rows, self.present);
        (self.rows[Slot::FRAME.index()], self.stacks.tops) = Default::default();
        for lane in lanes(self.present).filter(|_| kernel.local_bytes > 0) {
            self.stacks.push(lane, kernel.local_bytes, 1)?;
        }
        Ok(())
    }

    pub(super) fn open_frame(&mut self, frame: u32, rows: u32, mask: Mask) {
        let rows = frame as usize..(frame + rows) as usize;
        self.rows.resize(self.rows.len().max(rows.end), Row::default());
        self.shadow.iter_mut().for_each(|shadow| shadow.open_frame(rows.clone(), mask));
    }

    pub(super) fn can_run(&self) -> bool {
        self.groups.iter().any(|group| group.status.can_run())
    }

    /// Joins the group that is at the same place, if there is one.
    pub(super) fn add(&mut self, group: Group) {
        let place = |group: &Group| (group.pc, group.frame, group.status);
        match self.groups.iter_mut().find(|other| place(other) == place(&group)) {
            Some(other) => other.mask |= group.mask,
            None if group.mask != 0 => self.groups.push(group),
            None => {}
        }
    }

    /// Lets parked lanes go on after their operation.
    pub(super) fn resume(&mut self, group: Group) {
        self.add(Group { pc: group.pc + 1, status: Status::Ready, ..group });
    }

    pub(super) fn take(&mut self, test: impl Fn(Status) -> bool) -> SmallVec<[Group; 4]> {
        let taken = self.groups.iter().copied().filter(|group| test(group.status)).collect();
        self.groups.retain(|group| !test(group.status));
        taken
    }

    fn take_hindmost(&mut self) -> Option<Group> {
        let ready =
            self.groups.iter().enumerate().filter(|(_, group)| group.status == Status::Ready);
        let (index, _) = ready.min_by_key(|(_, group)| (Reverse(group.frame), group.pc))?;
        Some(self.groups.swap_remove(index))
    }

    /// Counts a trip round a loop, or a call. Gives the status that its lanes go on with.
    #[inline]
    pub(super) fn trip(&mut self) -> Status {
        let pace = &mut self.pace;
        let mut steps_aside = false;
        if pace.polled != 0 {
            let is_idle = pace.polled == pace.polled_before && !pace.has_changed_memory;
            pace.idle_trips = if is_idle { pace.idle_trips % 2 + 1 } else { 0 };
            (pace.polled_before, pace.polled) = (pace.polled, 0);
            (pace.has_changed_memory, pace.has_polled_this_turn) = (false, true);
            steps_aside = pace.idle_trips == 2;
            self.is_waiting |= steps_aside;
        }
        pace.trips += 1;
        if pace.trips == Pace::TRIPS_IN_A_TURN {
            (pace.trips, pace.full_turns) = (0, pace.full_turns.wrapping_add(1));
            // Stepping aside parts the lanes, so a loop that only may be waiting seldom does it.
            let may_wait = std::mem::take(&mut pace.has_polled_this_turn)
                && pace.full_turns.is_multiple_of(16);
            self.is_waiting |= may_wait;
            steps_aside |= may_wait || pace.full_turns == 0;
            self.is_out_of_trips = !steps_aside;
        }
        if steps_aside { Status::Yielded } else { Status::Ready }
    }
}

/// A warp at one operation, with all that it can reach.
pub(crate) struct Run<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) warp: &'a mut Warp,
    pub(crate) commons: &'a mut Commons,
    pub(crate) sanitizer: Option<&'a mut Sanitizer>,
    pub(crate) pc: u32,
    pub(crate) frame: u32,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(crate) fn row(&self, slot: Slot) -> &Row {
        row(&self.warp.rows[self.frame as usize..], &self.context.code.constants, slot)
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.warp.rows[self.frame as usize + slot.index()]
    }

    /// Writes a value that is defined.
    #[inline(always)]
    pub(crate) fn set(&mut self, slot: Slot, mask: Mask, values: &Row) {
        self.row_mut(slot).assign(mask, values);
        self.mark(slot, mask, Default::default());
    }

    pub(crate) fn thread_name(&self, lane: usize) -> String {
        self.context.thread_name(self.commons.number, self.warp.index * WARP_SIZE + lane)
    }

    pub(crate) fn place(&self) -> String {
        self.context.place(self.pc)
    }

    /// Ends the launch for something that a lane does here.
    #[cold]
    pub(super) fn stop(&self, lane: usize, deed: impl std::fmt::Display) -> Box<Stop> {
        Box::new(Stop::Other(format!("{} {deed} at {}", self.thread_name(lane), self.place())))
    }

    pub(super) fn go_to(&mut self, group: Group) -> &'a Op {
        (self.pc, self.frame) = (group.pc, group.frame);
        &self.context.code.ops[group.pc as usize]
    }

    /// The lanes of `mask`, here.
    pub(super) fn group(&self, mask: Mask, status: Status) -> Group {
        Group { pc: self.pc, frame: self.frame, mask, status }
    }

    /// Runs until no lane can, or for long enough. Gives whether some lanes are polling.
    pub(super) fn turn(&mut self) -> Ran<bool> {
        for group in self.warp.take(|status| status == Status::Yielded) {
            self.warp.add(Group { status: Status::Ready, ..group });
        }
        (self.warp.is_waiting, self.warp.is_out_of_trips) = (false, false);
        while !self.warp.is_out_of_trips
            && let Some(group) = self.warp.take_hindmost()
        {
            widest(
                #[inline(always)]
                || self.run_group(group),
            )?;
        }
        Ok(self.warp.is_waiting)
    }

    /// Runs until its lanes part, wait, or meet another group.
    #[inline(always)]
    fn run_group(&mut self, group: Group) -> Ran {
        let (code, mask) = (self.context.code, group.mask);
        let others = self.warp.groups.iter();
        let ahead =
            others.filter(|other| (other.frame, other.status) == (group.frame, Status::Ready));
        let meeting = ahead.map(|other| other.pc).min().unwrap_or(u32::MAX);
        // What lanes that have exited hold is of no account, and a full mask is the fast case.
        let gone = !self.warp.living;
        self.go_to(group);
        while self.pc < meeting {
            let op = &code.ops[self.pc as usize];
            let active = match op.guard {
                Some((predicate, is_negated)) => {
                    self.consume(predicate, mask, "a condition");
                    mask & (self.row(predicate).truths() ^ Mask::from(is_negated).wrapping_neg())
                }
                None => mask,
            };
            match &op.kind {
                _ if active == 0 => {}
                Kind::Compute { compute, operands, propagation: spread } => {
                    self.spread(operands, *spread, active);
                    let frame = &mut self.warp.rows[self.frame as usize..];
                    let written = if active | gone == Mask::MAX { Mask::MAX } else { active };
                    (compute.0)(frame, &code.constants, operands, written);
                }
                Kind::Load(access)
                    if access.is_shared_word && active == Mask::MAX && self.load_tile(access) => {}
                Kind::Load(access) => self.load(access, active)?,
                Kind::Store(access) => self.store(access, active)?,
                &Kind::Branch(target) if active == mask => {
                    let status = if target <= self.pc { self.warp.trip() } else { Status::Ready };
                    self.pc = target;
                    if status == Status::Ready && !self.warp.is_out_of_trips {
                        continue;
                    }
                    self.warp.add(self.group(mask, status));
                    return Ok(());
                }
                kind => {
                    let rest = self.group(mask & !active, Status::Ready);
                    if !self.step(kind, active)? {
                        self.warp.resume(rest);
                        return Ok(());
                    }
                }
            }
            self.pc += 1;
        }
        self.warp.add(self.group(mask, Status::Ready));
        Ok(())
    }

    fn branch(&mut self, target: u32, mask: Mask) {
        let status = if target <= self.pc { self.warp.trip() } else { Status::Ready };
        self.warp.add(Group { pc: target, ..self.group(mask, status) });
    }

    /// Calls `visit` with each value that some lanes have in a row, and with those lanes.
    pub(super) fn for_each_value(
        &mut self,
        values: Row,
        mut rest: Mask,
        mut visit: impl FnMut(&mut Self, u64, Mask) -> Ran,
    ) -> Ran {
        while rest != 0 {
            let value = values[first_lane(rest)];
            let alike = lanes_where(rest, |lane| values[lane] == value);
            visit(self, value, alike)?;
            rest &= !alike;
        }
        Ok(())
    }

    fn switch(&mut self, index: Slot, targets: &[u32], active: Mask) -> Ran {
        self.consume(index, active, "a jump");
        self.for_each_value(*self.row(index), active, |run, index, mask| {
            let (index, count) = (index as u32, targets.len());
            let Some(&target) = targets.get(index as usize) else {
                let (thread, place) = (run.thread_name(first_lane(mask)), run.place());
                let message =
                    format!("{thread} jumps to entry {index} of a table of {count} at {place}");
                return Err(Finding::new(OutOfBounds, run.pc, message).into());
            };
            run.branch(target, mask);
            Ok(())
        })
    }

    /// The less common operations. Gives whether the lanes go straight on; if not, it has put them
    /// where they belong.
    #[inline(never)]
    fn step(&mut self, kind: &'a Kind, active: Mask) -> Ran<bool> {
        match *kind {
            Kind::Special { to, special, component } => {
                self.special(to, special, component, active)
            }
            Kind::Parameter { to, ty, offset } => self.parameter(to, ty, offset, active),
            Kind::Atomic(ref atomic) => self.atomic(atomic, active)?,
            Kind::Fence { is_device_wide } => {
                fence(Ordering::SeqCst);
                self.note_fence(is_device_wide, active);
            }
            Kind::Copy(ref copy) => self.copy(copy, active)?,
            Kind::Texture(ref texture) => self.texture(texture, active)?,
            Kind::CommitCopies => self.commit_copies(active),
            Kind::WaitCopies(left) => self.await_copies(Some(left), active),
            Kind::Mbarrier(ref mbarrier) => self.mbarrier(mbarrier, active)?,
            Kind::Alloca { to, size, align } => self.alloca(to, size, align, active)?,
            Kind::SaveStack(to) => self.set(to, active, &{ self.warp.stacks.tops }),
            Kind::RestoreStack(from) => self.restore_stack(from, active),
            Kind::Collective(ref collective) => return self.reach_collective(collective, active),
            Kind::Call(ref call) => return self.call(call, active),
            Kind::Trap => return Err(self.stop(first_lane(active), "traps")),
            Kind::Return(routine) => return self.give_back(routine, active).map(|()| false),
            Kind::Switch(index, ref targets) => {
                return self.switch(index, targets, active).map(|()| false);
            }
            Kind::Branch(target) => {
                self.branch(target, active);
                return Ok(false);
            }
            Kind::Barrier(ref barrier) => {
                self.reach_barrier(barrier, active);
                return Ok(false);
            }
            Kind::Exit => {
                self.warp.living &= !active;
                self.resolve_collectives();
                return Ok(false);
            }
            Kind::Compute { .. } | Kind::Load(_) | Kind::Store(_) => {}
        }
        Ok(true)
    }
}
