//! Translates a kernel's addresses to the host's. Every access is checked here.

use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use hal_ptx_ir::PtxBugClass::{self, AddressSpace, Misaligned, OutOfBounds};
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::{Mask, first_lane};

use super::executor::Executor;
use crate::decode::op::Address;
use crate::decode::statics::{Bank, PARAMETERS, SHARED_ADDRESSES, window as generic_base};
use crate::finding::{Abort, RunResult};
use crate::memory::{Allocation, Heap};
use crate::row::Row;

/// A range of addresses that is contiguous on the host: a variable, a buffer, or a thread's stack.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) space: Space,
    /// Its generic address.
    pub(super) start: u64,
    /// Its size. For a stack this is 0, since each lane has its own.
    len: u64,
    pub(super) host: *mut u8,
    /// Where it starts in shadow memory. Windows into shared memory overlap, so for those this is the
    /// offset in all of the block's. For others it is the generic address.
    pub(super) shadow_start: u64,
}

impl Window {
    #[inline(always)]
    fn new(space: Space, start: u64, len: u64, host: *mut u8) -> Self {
        Self { space, start, len, host, shadow_start: start }
    }

    /// The variable that an address of a bank's own space is in or near. The bank has `total` bytes.
    #[inline(always)]
    fn in_bank(bank: &Bank, space: Space, address: u64, host: *mut u8, total: u64) -> Option<Self> {
        // Rounding makes an address just below a variable count as that variable's.
        let index = (address + (1 << (Bank::SPACING_BITS - 1))) >> Bank::SPACING_BITS;
        let (offset, len) = bank.window(index as usize, total)?;
        let start = generic_base(space) + (index << Bank::SPACING_BITS);
        Some(Self {
            space,
            start,
            len,
            host: host.wrapping_add(offset as usize),
            shadow_start: offset,
        })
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

    /// A number for the memory that a lane reaches, which is the same through any window.
    pub(super) fn shadow_address(&self, lane: usize) -> u64 {
        self.window.shadow_start + self.offsets[lane]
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
    fn can_address(self, space: Space) -> bool {
        self.space == Space::Generic
            || self.space == space
            || (self.space, space) == (Space::Param, Space::Local)
    }

    #[inline(always)]
    fn is_allowed_in(self, space: Space) -> bool {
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

    /// The window that a generic address is in, or is nearest to.
    #[inline(always)]
    fn find_window(&mut self, address: u64) -> Option<Window> {
        const LOCAL: u64 = generic_base(Space::Local) >> 32;
        const SHARED: u64 = generic_base(Space::Shared) >> 32;
        const CONST: u64 = generic_base(Space::Const) >> 32;

        let context = self.context;
        let low = address & 0xffff_ffff;
        match address >> 32 {
            SHARED => {
                let address = low.checked_sub(SHARED_ADDRESSES)?;
                let host = self.block.shared.host();
                Window::in_bank(
                    &context.code.shared,
                    Space::Shared,
                    address,
                    host,
                    context.shared_bytes,
                )
            }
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

    /// The allocation that an address is in or near. The block keeps it alive from here on.
    pub(super) fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        let region = Heap::region_of(address);
        Some(match self.block.allocations.entry(region) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.context.machine.heap.find(region)?),
        })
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

    /// What messages call a window.
    pub(super) fn window_name(&mut self, window: Window) -> String {
        let context = self.context;
        let variable_in = |bank: &Bank| {
            // The first window of a bank spans all its variables.
            let index = ((window.start - generic_base(window.space)) >> Bank::SPACING_BITS)
                .checked_sub(1)?;
            Some(context.variable_name(bank.extents.get(index as usize)?.variable?))
        };
        let name = match window.space {
            Space::Shared => variable_in(&context.code.shared),
            Space::Const => variable_in(&context.kernel.loaded.statics.constants),
            Space::Global => Some(self.global_name(window)),
            Space::Param => Some("the parameters".to_owned()),
            _ => None,
        };
        name.unwrap_or_else(|| format!("{} memory", window.space.keyword()))
    }

    fn global_name(&mut self, window: Window) -> String {
        let mut views = self.context.views.iter();
        if let Some(view) =
            views.find(|view| view.address == window.start && view.len == window.len)
        {
            return self.context.view_name(view);
        }
        let name = self.allocation(window.start).and_then(|allocation| allocation.name.clone());
        name.unwrap_or_else(|| "a buffer".to_owned())
    }

    /// Ends the launch because a lane cannot use a generic address as it means to.
    #[cold]
    fn address_fault(&mut self, lane: usize, address: u64, intent: Intent) -> Box<Abort> {
        let (class, problem) = self.diagnose(lane, address, intent);
        let verb = if intent.writes { "writes" } else { "reads" };
        self.fault(class, lane, format_args!("{verb} {} bytes {problem},", intent.bytes))
    }

    fn diagnose(&mut self, lane: usize, address: u64, intent: Intent) -> (PtxBugClass, String) {
        let space = intent.space;
        let wrong_space = |executor: &mut Self, window: Window, kind: &str| {
            let name = executor.window_name(window);
            (AddressSpace, format!("as {space} memory, through {kind} of {name}"))
        };
        // This is the address as the instruction has it.
        let operand = address.wrapping_sub(generic_base(space));
        let is_truncated_generic = space == Space::Shared && operand >> 31 == 1;
        if is_truncated_generic && let Some(window) = self.find_window(address - SHARED_ADDRESSES) {
            return wrong_space(self, window, "the low half of a generic address");
        }
        // An address that is too wide for its space is most likely one of another space.
        let is_too_wide = !matches!(space, Space::Generic | Space::Global) && operand >> 32 != 0;
        if !is_truncated_generic
            && let Some(window) = self.find_window(if is_too_wide { operand } else { address })
        {
            if is_too_wide || !intent.can_address(window.space) {
                let kind =
                    if window.space == Space::Global { "an address" } else { "a generic address" };
                return wrong_space(self, window, kind);
            }
            return self.diagnose_in_window(lane, address, intent, window);
        }
        let shared_base = generic_base(Space::Shared);
        if operand < SHARED_ADDRESSES
            && space != Space::Const
            && let Some(window) = self.find_window(shared_base + operand)
            && window.start != shared_base
        {
            return wrong_space(self, window, "a .shared address");
        }
        (OutOfBounds, format!("at the {space} address {operand:#x}, where there is no memory"))
    }

    fn diagnose_in_window(
        &mut self,
        lane: usize,
        address: u64,
        intent: Intent,
        window: Window,
    ) -> (PtxBugClass, String) {
        let offset = address.wrapping_sub(window.start) as i64;
        let len =
            if window.space == Space::Local { self.warp.stacks.tops[lane] } else { window.len };
        let position = format!("at offset {offset} of {}", self.window_name(window));
        if !intent.is_allowed_in(window.space) {
            (AddressSpace, format!("{position}, which is read-only"))
        } else if offset < 0 || offset as u64 + intent.bytes > len {
            (OutOfBounds, format!("{position}, which has {len} bytes"))
        } else {
            (Misaligned, format!("{position}, which is not aligned to {}", intent.align))
        }
    }
}
