//! The state of a warp.
//!
//! Lanes that are at one operation form a group. The group that is furthest behind runs, and so
//! catches the others up. One that polls memory yields, so each lane makes its own progress.

use std::cmp::Reverse;

use hal_ptx_ir::semantics::{Mask, lanes};
use smallvec::{SmallVec, smallvec};

use super::spin::{Advice, SpinDetector};
use super::stack::Stacks;
use crate::decode::Routine;
use crate::finding::RunResult;
use crate::row::{Row, Slot};
use crate::sanitize::WarpShadow;

/// What the lanes of a group are waiting for.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Status {
    #[default]
    Ready,
    /// They wait for the warp's next turn.
    Yielded,
    /// They are at an operation with a member mask, and wait for the other members.
    AtCollective,
    /// They are at this barrier, and wait for the rest of their warp.
    Arriving(u8),
    /// Their warp has arrived at this barrier, and waits for the other warps.
    Arrived(u8),
    /// They run their operation again once some other thread has arrived, committed or exited.
    Blocked,
}

impl Status {
    pub(super) fn can_run(self) -> bool {
        matches!(self, Self::Ready | Self::Yielded)
    }
}

#[derive(Clone, Copy, Default, Hash)]
pub(super) struct Group {
    /// The index of its operation.
    pub(super) pc: u32,
    /// The first row of its function's frame.
    pub(super) frame: u32,
    pub(super) mask: Mask,
    pub(super) status: Status,
}

pub(super) type Groups = SmallVec<[Group; 4]>;

pub(super) struct Warp {
    /// Its index in the cluster, and the rank of its block.
    pub(super) index: usize,
    pub(super) rank: usize,
    /// All its groups but the one that is running.
    pub(super) groups: Groups,
    /// The frames of its calls. Lanes in different calls use the same rows, each in its own column.
    pub(super) rows: Vec<Row>,
    pub(super) stacks: Stacks,
    pub(super) spin: SpinDetector,
    /// Whether some lanes have seemed to wait for another thread in this turn.
    pub(super) is_polling: bool,
    pub(super) is_turn_over: bool,
    /// If some lanes are blocked, the cluster's progress when the first of them were.
    pub(super) blocked_since: Option<u64>,
    pub(super) shadow: Option<Box<WarpShadow>>,
}

impl Warp {
    pub(super) fn new(index: usize, rank: usize, sanitizes: bool) -> RunResult<Self> {
        Ok(Self {
            index,
            rank,
            groups: Groups::new(),
            rows: Vec::new(),
            stacks: Stacks::new(sanitizes)?,
            spin: SpinDetector::default(),
            is_polling: false,
            is_turn_over: false,
            blocked_since: None,
            shadow: sanitizes.then(Box::default),
        })
    }

    /// Puts the lanes of `mask` at the start of a kernel.
    pub(super) fn restart(&mut self, kernel: &Routine, mask: Mask) -> RunResult {
        self.groups = smallvec![Group { mask, ..Group::default() }];
        self.spin = SpinDetector::default();
        if let Some(shadow) = &mut self.shadow {
            shadow.last_stores.clear(Mask::MAX);
            shadow.choices.clear();
        }
        self.open_frame(0, kernel.rows, mask);
        self.rows[Slot::FRAME.index()] = Row::default();
        self.stacks.tops = Row::default();
        if kernel.local_bytes > 0 {
            for lane in lanes(mask) {
                self.stacks.push(lane, kernel.local_bytes, 1)?;
            }
        }
        Ok(())
    }

    /// Makes room for a frame of so many rows, which starts at the row `frame`.
    pub(super) fn open_frame(&mut self, frame: u32, rows: u32, mask: Mask) {
        let rows = frame as usize..(frame + rows) as usize;
        self.rows.resize(self.rows.len().max(rows.end), Row::default());
        if let Some(shadow) = &mut self.shadow {
            shadow.open_frame(rows, mask);
        }
    }

    pub(super) fn can_run(&self) -> bool {
        self.groups.iter().any(|group| group.status.can_run())
    }

    /// Adds a group, or merges it with the one that is in the same state.
    pub(super) fn add(&mut self, group: Group) {
        let state = |group: &Group| (group.pc, group.frame, group.status);
        if let Some(other) = self.groups.iter_mut().find(|other| state(other) == state(&group)) {
            other.mask |= group.mask;
        } else if group.mask != 0 {
            self.groups.push(group);
        }
    }

    /// Makes lanes ready to run the operation after theirs.
    pub(super) fn resume(&mut self, group: Group) {
        self.add(Group { pc: group.pc + 1, status: Status::Ready, ..group });
    }

    /// Removes the groups that have a status.
    pub(super) fn take(&mut self, status: Status) -> Groups {
        let taken = self.groups.iter().copied().filter(|group| group.status == status).collect();
        self.groups.retain(|group| group.status != status);
        taken
    }

    fn make_ready(&mut self, status: Status) {
        for group in self.take(status) {
            self.add(Group { status: Status::Ready, ..group });
        }
    }

    /// Lets blocked lanes try again, if the cluster has made progress since they last did.
    #[inline]
    pub(super) fn unblock(&mut self, progress: u64) {
        if self.blocked_since.take_if(|since| *since != progress).is_some() {
            self.make_ready(Status::Blocked);
        }
    }

    pub(super) fn start_turn(&mut self) {
        self.make_ready(Status::Yielded);
        self.is_polling = false;
        self.is_turn_over = false;
    }

    /// Removes the ready group that is furthest behind in the deepest call, unless the turn is over.
    pub(super) fn take_next(&mut self) -> Option<Group> {
        if self.is_turn_over {
            return None;
        }
        let ready = self.groups.iter().enumerate().filter(|(_, it)| it.status == Status::Ready);
        let (index, _) = ready.min_by_key(|(_, group)| (Reverse(group.frame), group.pc))?;
        Some(self.groups.swap_remove(index))
    }

    /// Counts a backward branch or a call, and returns the status that its lanes go on with.
    #[inline]
    pub(super) fn end_iteration(&mut self) -> Status {
        match self.spin.end_iteration() {
            Advice::Continue => Status::Ready,
            Advice::EndTurn => {
                self.is_turn_over = true;
                Status::Ready
            }
            Advice::Yield => Status::Yielded,
            Advice::Wait => {
                self.is_polling = true;
                Status::Yielded
            }
        }
    }
}
