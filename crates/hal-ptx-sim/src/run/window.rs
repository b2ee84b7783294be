//! Translates a kernel's addresses to the host's. Every access is checked here.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{Extent, partition};
use hal_ptx_ir::semantics::{Mask, first_lane};

use super::executor::Executor;
use crate::decode::op::Address;
use crate::decode::statics::{
    Bank, PARAMETERS, SHARED_ADDRESSES, split_rank, window as generic_base,
};
use crate::finding::RunResult;
use crate::memory::{Allocation, Heap, HostRange};
use crate::row::Row;

/// A range of addresses that is contiguous on the host: a variable, a buffer, or a thread's stack.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// For shared memory this is `SharedCluster` if it is another block's, whose rank is given.
    pub(super) space: Space,
    pub(super) rank: usize,
    /// Its generic address.
    pub(super) start: u64,
    /// Its size. For a stack this is 0, since each lane has its own.
    pub(super) len: u64,
    pub(super) host: *mut u8,
    /// Where it starts in shadow memory. Windows into shared memory overlap, so for those this is the
    /// offset in all of the block's. For others it is the generic address.
    pub(super) shadow_start: u64,
}

impl Window {
    #[inline(always)]
    fn new(space: Space, start: u64, len: u64, host: *mut u8) -> Self {
        Self { space, rank: 0, start, len, host, shadow_start: start }
    }

    /// The variable that an address of a bank's own space is in or near. The bank has `total` bytes.
    #[inline(always)]
    fn in_bank(bank: &Bank, space: Space, address: u64, host: *mut u8, total: u64) -> Option<Self> {
        // Rounding makes an address just below a variable count as that variable's.
        let index = (address + (1 << (Bank::SPACING_BITS - 1))) >> Bank::SPACING_BITS;
        let placement = bank.window(index as usize, total)?;
        let host = host.wrapping_add(placement.offset as usize);
        let window =
            Self::new(space, generic_base(space) + placement.address, placement.bytes, host);
        Some(Self { shadow_start: placement.offset, ..window })
    }

    fn in_allocation(allocation: &Allocation, start: u64, len: u64) -> Self {
        let host = allocation.bytes.host().wrapping_add((start - allocation.address) as usize);
        Self::new(Space::Global, start, len, host)
    }

    fn of_allocation(allocation: &Allocation) -> Self {
        Self::in_allocation(allocation, allocation.address, allocation.len)
    }
}

/// Goes through the lanes of an access, one window at a time. Nearly always there is just one.
pub(super) struct Cursor {
    pub(super) window: Window,
    /// The lanes whose whole access is inside that window, and aligned.
    pub(super) lanes: Mask,
    /// Each lane's offset from the window's address on the host.
    pub(super) offsets: Row,
    /// The lanes that are still to come.
    remaining: Mask,
    /// In a stack, the offsets include the lane's number times this.
    lane_stride: u64,
}

impl Cursor {
    /// A cursor before its first window, for these generic addresses.
    #[inline(always)]
    pub(super) fn new(addresses: Row, lanes: Mask) -> Self {
        let window = Window::new(Space::Generic, 0, 0, std::ptr::null_mut());
        Self { window, lanes: 0, offsets: addresses, remaining: lanes, lane_stride: 0 }
    }

    /// A lane's generic address.
    #[inline(always)]
    pub(super) fn address(&self, lane: usize) -> u64 {
        let offset = self.offsets[lane].wrapping_sub(lane as u64 * self.lane_stride);
        self.window.start.wrapping_add(offset)
    }
}

/// Bytes of a window that one lane may access, as has been checked. They are not in a stack.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) window: Window,
    pub(super) offset: u64,
    pub(super) bytes: u32,
}

impl Piece {
    /// The access of one of a cursor's lanes.
    pub(super) fn of_lane(cursor: &Cursor, lane: usize, intent: Intent) -> Self {
        Self { window: cursor.window, offset: cursor.offsets[lane], bytes: intent.bytes as u32 }
    }

    pub(super) fn host(&self) -> HostRange {
        // SAFETY: the piece is inside its window, which other cores reach only through atomics. Whatever keeps
        // a range past this operation is part of the cluster's state, which owns its shared memory, and holds
        // any allocation that the range is in.
        unsafe { HostRange::new(self.window.host.add(self.offset as usize), self.bytes as usize) }
    }

    /// The piece as the model of ordering takes it.
    pub(super) fn extent(&self) -> Extent {
        let region = (self.window.space != Space::Global).then_some(self.window.rank);
        Extent { region, address: self.window.shadow_start + self.offset, bytes: self.bytes }
    }
}

/// What an operation means to do with an address.
#[derive(Clone, Copy)]
pub(super) struct Intent {
    pub(super) space: Space,
    pub(super) bytes: u64,
    /// A power of two.
    pub(super) align: u64,
    pub(super) writes: bool,
}

impl Intent {
    /// A read that is aligned to its size.
    pub(super) fn read(space: Space, bytes: u64) -> Self {
        Self { space, bytes, align: bytes, writes: false }
    }

    pub(super) fn write(space: Space, bytes: u64) -> Self {
        Self { writes: true, ..Self::read(space, bytes) }
    }

    /// Whether the operation's space includes memory of this one. The parameters of calls are local.
    #[inline(always)]
    pub(super) fn can_address(self, space: Space) -> bool {
        self.space == Space::Generic
            || self.space == space
            || matches!(
                (self.space, space),
                (Space::Param, Space::Local) | (Space::SharedCluster, Space::Shared)
            )
    }

    #[inline(always)]
    pub(super) fn is_allowed_in(self, space: Space) -> bool {
        self.can_address(space) && !(self.writes && matches!(space, Space::Const | Space::Param))
    }
}

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn open_access(&mut self, address: &Address, active: Mask) -> Cursor {
        self.require_defined(address.base, active, "an address");
        let bases = self.row(address.base);
        let start = generic_base(address.space);
        let generic = |lane: usize| {
            (bases[lane].wrapping_add(address.offset) & address.mask).wrapping_add(start)
        };
        Cursor::new(Row::from_fn(generic), active)
    }

    /// One lane's generic address.
    pub(super) fn lane_address(&mut self, address: &Address, lane: usize) -> u64 {
        self.open_access(address, 1 << lane).address(lane)
    }

    /// Groups some lanes by their generic addresses.
    pub(super) fn lanes_by_address(
        &mut self,
        address: &Address,
        mask: Mask,
    ) -> impl Iterator<Item = (u64, Mask)> + use<> {
        let cursor = self.open_access(address, mask);
        partition(mask, move |lane| cursor.address(lane))
    }

    /// Checks one lane's access at a generic address, which may be of any length.
    #[inline]
    pub(super) fn locate(&mut self, lane: usize, address: u64, intent: Intent) -> RunResult<Piece> {
        let piece = self.find_window(address).filter(|it| intent.is_allowed_in(it.space)).and_then(
            |window| {
                let offset = address.checked_sub(window.start)?;
                let is_inside =
                    offset.checked_add(intent.bytes)? <= window.len && window.space != Space::Local;
                let is_valid = is_inside && address & (intent.align - 1) == 0;
                is_valid.then_some(Piece { window, offset, bytes: intent.bytes.try_into().ok()? })
            },
        );
        piece.ok_or_else(|| self.address_fault(lane, address, intent))
    }

    /// The window that a generic address is in, or is nearest to.
    #[inline(always)]
    pub(super) fn find_window(&mut self, address: u64) -> Option<Window> {
        const LOCAL: u64 = generic_base(Space::Local) >> 32;
        const SHARED: u64 = generic_base(Space::Shared) >> 32;
        const CONST: u64 = generic_base(Space::Const) >> 32;

        let context = self.context;
        let low = address & 0xffff_ffff;
        match address >> 32 {
            SHARED => self.find_shared_window(low.checked_sub(SHARED_ADDRESSES)?),
            CONST => {
                let statics = &context.kernel.loaded.statics;
                let bank = &statics.constants;
                Window::in_bank(
                    bank,
                    Space::Const,
                    low,
                    statics.constant_bytes.host(),
                    bank.fixed_bytes,
                )
            }
            LOCAL if low < PARAMETERS => {
                Some(Window::new(Space::Local, address - low, 0, self.warp.stacks.bytes.host()))
            }
            LOCAL => {
                let len = context.kernel.signature.parameter_bytes;
                Some(Window::new(
                    Space::Param,
                    address - low + PARAMETERS,
                    len,
                    context.parameters.host(),
                ))
            }
            _ => self.find_global_window(address),
        }
    }

    #[inline(always)]
    fn find_shared_window(&self, address: u64) -> Option<Window> {
        let bank = &self.context.code.shared;
        let (rank, in_block) = if bank.has_ranks { split_rank(address) } else { (None, address) };
        let rank = rank.map_or(self.warp.rank, |rank| rank as usize);
        let space = if rank == self.warp.rank { Space::Shared } else { Space::SharedCluster };
        let host = self.cluster.shared.get(rank)?.host();
        let window = Window::in_bank(bank, space, in_block, host, self.context.shared_bytes)?;
        Some(Window { rank, start: window.start + (address - in_block), ..window })
    }

    fn find_global_window(&mut self, address: u64) -> Option<Window> {
        let region = Heap::region_of(address);
        let views =
            self.context.views.iter().filter(|view| Heap::region_of(view.address) == region);
        // Of the arguments that start at or before the address, this is the one that reaches furthest.
        let nearest =
            views.max_by_key(|view| (view.address <= address).then_some(view.address + view.len));
        let Some(view) = nearest else {
            return self.allocation(address).map(Window::of_allocation);
        };
        // The rest of its allocation may be reached rightly, through an address that the host has taken.
        let is_confined = self.sanitizer.is_some() && !view.allocation.is_exposed.load(Relaxed);
        if is_confined || address.wrapping_sub(view.address) < view.len {
            Some(Window::in_allocation(&view.allocation, view.address, view.len))
        } else {
            Some(Window::of_allocation(&view.allocation))
        }
    }

    /// The allocation that an address is in or near. The cluster keeps it alive from here on.
    pub(super) fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        let region = Heap::region_of(address);
        Some(match self.cluster.allocations.entry(region) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.context.machine.heap.find(region)?),
        })
    }

    /// The allocation in a region that has been reached, unless it is an argument and so outlives the launch.
    pub(super) fn hold_allocation(&self, region: usize) -> Option<Arc<Allocation>> {
        self.cluster.allocations.get(&region).cloned()
    }

    /// Moves a cursor to the window of the first lane that is left, together with all the other lanes
    /// that use that window rightly. Returns false if no lane is left.
    #[inline(always)]
    pub(super) fn next_window(&mut self, cursor: &mut Cursor, intent: Intent) -> RunResult<bool> {
        if cursor.remaining == 0 {
            return Ok(false);
        }
        let leader = first_lane(cursor.remaining);
        let address = cursor.address(leader);
        let Some(window) = self.find_window(address).filter(|it| intent.is_allowed_in(it.space))
        else {
            return Err(self.address_fault(leader, address, intent));
        };
        if cursor.lane_stride != 0 {
            *cursor = Cursor::new(Row::from_fn(|lane| cursor.address(lane)), cursor.remaining);
        }

        // This is negative if an access starts before the window, ends after it, or is misaligned.
        // It has no branch, so that it vectorises.
        let verdict = |offset: u64, len: u64| {
            let room_after = len.wrapping_sub(intent.bytes).wrapping_sub(offset);
            let misalignment = offset.wrapping_add(window.start) & (intent.align - 1);
            offset | room_after | misalignment.wrapping_neg()
        };
        let is_good = |verdict: u64| verdict as i64 >= 0;
        let rebase = cursor.window.start.wrapping_sub(window.start);
        let mut joint_verdict = 0;
        for offset in cursor.offsets.iter_mut() {
            *offset = offset.wrapping_add(rebase);
            joint_verdict |= verdict(*offset, window.len);
        }
        cursor.window = window;
        cursor.lanes = cursor.remaining;
        if window.space == Space::Local {
            let stacks = &self.warp.stacks;
            let verdicts = Row::from_fn(|lane| verdict(cursor.offsets[lane], stacks.tops[lane]));
            cursor.lanes &= verdicts.which(is_good);
            cursor.lane_stride = stacks.stride;
            cursor.offsets =
                Row::from_fn(|lane| cursor.offsets[lane].wrapping_add(lane as u64 * stacks.stride));
        } else if !is_good(joint_verdict) {
            cursor.lanes &= cursor.offsets.which(|offset| is_good(verdict(offset, window.len)));
        }
        cursor.remaining &= !cursor.lanes;
        if cursor.lanes >> leader & 1 == 0 {
            return Err(self.address_fault(leader, address, intent));
        }
        Ok(true)
    }
}
