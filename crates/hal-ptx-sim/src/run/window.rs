//! From a kernel's addresses to the host's. Every access is checked here.

use std::sync::atomic::Ordering::Relaxed;

use hal_ptx_ir::PtxBugClass::{AddressSpace, Misaligned, OutOfBounds};
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::{Mask, first_lane};

use super::Run;
use super::report::{Finding, Ran, Stop};
use crate::decode::op::Address;
use crate::decode::statics::{Bank, PARAMETERS, SHARED_ADDRESSES, window};
use crate::memory::{Allocation, Heap};
use crate::row::Row;

/// A variable, a buffer, or a thread's stack.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) space: Space,
    /// Its generic address, and its size. A stack's size is each lane's own.
    pub(crate) start: u64,
    len: u64,
    pub(crate) host: *mut u8,
    /// Where it starts in all of the block's shared memory; or else its generic address.
    pub(crate) identity: u64,
}

/// An access, which goes through its lanes a window at a time.
pub(crate) struct Piece {
    pub(crate) window: Window,
    /// Those that fall in the window.
    pub(crate) lanes: Mask,
    /// From the window's host address. For each of the lanes, the whole access lies in the window.
    pub(crate) offsets: Row,
    /// The lanes that are still to come, and what has been added to each offset for its lane.
    rest: Mask,
    stride: u64,
}

impl Piece {
    /// Before the first window.
    #[inline(always)]
    pub(super) fn new(addresses: Row, rest: Mask) -> Self {
        let host = std::ptr::null_mut();
        let window = Window { space: Space::Generic, start: 0, len: 0, host, identity: 0 };
        Self { window, lanes: 0, offsets: addresses, rest, stride: 0 }
    }

    /// A lane's generic address.
    #[inline(always)]
    pub(super) fn address(&self, lane: usize) -> u64 {
        self.offsets[lane].wrapping_add(self.window.start).wrapping_sub(lane as u64 * self.stride)
    }
}

/// How an operation uses memory.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) space: Space,
    pub(super) bytes: u64,
    /// A power of two.
    pub(super) align: u64,
    pub(super) writes: bool,
}

impl Use {
    pub(super) fn aligned(space: Space, bytes: u64, writes: bool) -> Self {
        Self { space, bytes, align: bytes, writes }
    }

    #[inline(always)]
    fn may_reach(self, space: Space) -> bool {
        let is_named = self.space == Space::Generic
            || self.space == space
            || (self.space, space) == (Space::Param, Space::Local);
        is_named && !(self.writes && matches!(space, Space::Const | Space::Param))
    }
}

#[inline(always)]
fn in_bank(bank: &Bank, space: Space, own: u64, host: *mut u8, total: u64) -> Option<Window> {
    // An address just below a variable counts as that variable's.
    let index = (own + (1 << (Bank::SPACING_BITS - 1))) >> Bank::SPACING_BITS;
    let (offset, len) = bank.window(index as usize, total)?;
    let start = window(space) + (index << Bank::SPACING_BITS);
    Some(Window { space, start, len, host: host.wrapping_add(offset as usize), identity: offset })
}

fn in_allocation(allocation: &Allocation, start: u64, len: u64) -> Window {
    let host = allocation.bytes.host().wrapping_add((start - allocation.address) as usize);
    Window { space: Space::Global, start, len, host, identity: start }
}

impl Run<'_> {
    #[inline(always)]
    pub(super) fn begin(&mut self, address: &Address, active: Mask) -> Piece {
        self.consume(address.base, active, "an address");
        let (bases, start) = (self.row(address.base), window(address.space));
        let generic = |lane: usize| {
            (bases[lane].wrapping_add(address.offset) & address.mask).wrapping_add(start)
        };
        Piece::new(Row::from_fn(generic), active)
    }

    /// The window that an address is in, or is nearest to.
    #[inline(always)]
    fn window(&mut self, address: u64) -> Option<Window> {
        const LOCAL: u64 = window(Space::Local) >> 32;
        const SHARED: u64 = window(Space::Shared) >> 32;
        const CONST: u64 = window(Space::Const) >> 32;

        let (context, own) = (self.context, address & 0xffff_ffff);
        match address >> 32 {
            SHARED => {
                let (host, total) = (self.commons.shared.host(), context.shared_bytes);
                in_bank(
                    &context.code.shared,
                    Space::Shared,
                    own.checked_sub(SHARED_ADDRESSES)?,
                    host,
                    total,
                )
            }
            CONST => {
                let statics = &context.kernel.loaded.statics;
                let (bank, host) = (&statics.constants, statics.constant_bytes.host());
                in_bank(bank, Space::Const, own, host, bank.fixed_bytes)
            }
            LOCAL if own < PARAMETERS => {
                let (start, host) = (address - own, self.warp.stacks.bytes.host());
                Some(Window { space: Space::Local, start, len: 0, host, identity: start })
            }
            LOCAL => {
                let (start, host) = (address - own + PARAMETERS, context.parameters.host());
                let len = context.kernel.signature.parameter_bytes;
                Some(Window { space: Space::Param, start, len, host, identity: start })
            }
            _ => self.global_window(address),
        }
    }

    fn global_window(&mut self, address: u64) -> Option<Window> {
        let (views, stretch) = (&self.context.views, Heap::region_of(address));
        let near = views.iter().filter(|view| Heap::region_of(view.address) == stretch);
        // Of those that hold it, the one that reaches furthest; else the last one before it.
        let nearest =
            near.max_by_key(|view| (view.address <= address).then_some(view.address + view.len));
        if let Some(view) = nearest {
            let allocation = &view.allocation;
            // Its other parts may be reached rightly, through an address that the host has taken.
            let is_fenced = self.sanitizer.is_some() && !allocation.is_exposed.load(Relaxed);
            return Some(match is_fenced || address.wrapping_sub(view.address) < view.len {
                true => in_allocation(allocation, view.address, view.len),
                false => in_allocation(allocation, allocation.address, allocation.len),
            });
        }
        let allocation = self.allocation(address)?;
        Some(in_allocation(allocation, allocation.address, allocation.len))
    }

    /// The block keeps it alive from here on.
    pub(crate) fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        use std::collections::hash_map::Entry;
        let stretch = Heap::region_of(address);
        Some(match self.commons.reached.entry(stretch) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(self.context.machine.heap.find(stretch)?),
        })
    }

    /// Moves on to the first of the lanes that are left, and those others that use the same window
    /// rightly. Gives whether there are any.
    #[inline(always)]
    pub(super) fn advance(&mut self, piece: &mut Piece, usage: Use) -> Ran<bool> {
        if piece.rest == 0 {
            return Ok(false);
        }
        let lane = first_lane(piece.rest);
        let address = piece.address(lane);
        let Some(window) = self.window(address).filter(|it| usage.may_reach(it.space)) else {
            return Err(self.bad_address(lane, address, usage));
        };
        if piece.stride != 0 {
            *piece = Piece::new(Row::from_fn(|lane| piece.address(lane)), piece.rest);
        }
        // Its sign is set where something is wrong. No size reaches the sign.
        let misfit = |offset: u64, len: u64| {
            let past = len.wrapping_sub(usage.bytes).wrapping_sub(offset);
            offset | past | (offset.wrapping_add(window.start) & (usage.align - 1)).wrapping_neg()
        };
        let (shift, mut misfits) = (piece.window.start.wrapping_sub(window.start), 0);
        for offset in piece.offsets.iter_mut() {
            *offset = offset.wrapping_add(shift);
            misfits |= misfit(*offset, window.len);
        }
        (piece.window, piece.lanes) = (window, piece.rest);
        if window.space == Space::Local {
            let stacks = &self.warp.stacks;
            let misfits = Row::from_fn(|lane| misfit(piece.offsets[lane], stacks.tops[lane]));
            piece.lanes &= misfits.which(|misfit| misfit as i64 >= 0);
            piece.stride = stacks.stride;
            piece.offsets =
                Row::from_fn(|lane| piece.offsets[lane].wrapping_add(lane as u64 * stacks.stride));
        } else if (misfits as i64) < 0 {
            piece.lanes &= piece.offsets.which(|offset| misfit(offset, window.len) as i64 >= 0);
        }
        piece.rest &= !piece.lanes;
        match piece.lanes >> lane & 1 {
            0 => Err(self.bad_address(lane, address, usage)),
            _ => Ok(true),
        }
    }

    /// What messages call a window.
    pub(crate) fn window_name(&mut self, of: Window) -> String {
        let context = self.context;
        let in_bank = |bank: &Bank| {
            let index = ((of.start - window(of.space)) >> Bank::SPACING_BITS).checked_sub(1)?;
            Some(context.variable_name(bank.extents.get(index as usize)?.variable?))
        };
        let name = match of.space {
            Space::Shared => in_bank(&context.code.shared),
            Space::Const => in_bank(&context.kernel.loaded.statics.constants),
            Space::Global => {
                let view = context
                    .views
                    .iter()
                    .find(|view| (view.address, view.len) == (of.start, of.len));
                let name = view.map(|view| context.view_name(view));
                name.or_else(|| self.allocation(of.start)?.name.clone()).or(Some("a buffer".into()))
            }
            Space::Param => Some("the parameters".into()),
            _ => None,
        };
        name.unwrap_or_else(|| format!("{} memory", of.space.keyword()))
    }

    #[cold]
    fn bad_address(&mut self, lane: usize, address: u64, usage: Use) -> Box<Stop> {
        let Use { space, bytes, align, writes } = usage;
        let own = address.wrapping_sub(window(space));
        // An address of another space is the likeliest reason for one that is far from everything.
        let is_foreign = space != Space::Generic && space != Space::Global && own >> 32 != 0;
        let is_cut = space == Space::Shared && own >> 31 == 1;
        let found = self.window(if is_foreign { own } else { address }).filter(|_| !is_cut);
        let whole = is_cut.then(|| self.window(address - SHARED_ADDRESSES)).flatten();
        let (class, what) = match found {
            _ if let Some(it) = whole => {
                let name = self.window_name(it);
                (
                    AddressSpace,
                    format!(
                        "as {space} memory, through the low half of a generic address of {name}"
                    ),
                )
            }
            Some(it) if is_foreign || !Use { writes: false, ..usage }.may_reach(it.space) => {
                let kind = if it.space == Space::Global { "" } else { "generic " };
                let name = self.window_name(it);
                (AddressSpace, format!("as {space} memory, through a {kind}address of {name}"))
            }
            Some(it) => {
                let (name, offset) = (self.window_name(it), address.wrapping_sub(it.start) as i64);
                let len =
                    if it.space == Space::Local { self.warp.stacks.tops[lane] } else { it.len };
                let at = format!("at offset {offset} of {name}");
                match () {
                    () if !usage.may_reach(it.space) => {
                        (AddressSpace, format!("{at}, which is read-only"))
                    }
                    () if offset < 0 || offset as u64 + bytes > len => {
                        (OutOfBounds, format!("{at}, which has {len} bytes"))
                    }
                    () => (Misaligned, format!("{at}, which is not aligned to {align}")),
                }
            }
            None => match self.window(window(Space::Shared).wrapping_add(own)) {
                Some(it)
                    if own < SHARED_ADDRESSES
                        && it.start != window(Space::Shared)
                        && space != Space::Const =>
                {
                    let name = self.window_name(it);
                    (
                        AddressSpace,
                        format!("as {space} memory, through a .shared address of {name}"),
                    )
                }
                _ => (
                    OutOfBounds,
                    format!("at the {space} address {own:#x}, where there is no memory"),
                ),
            },
        };
        let (thread, verb) = (self.thread_name(lane), if writes { "writes" } else { "reads" });
        let message = format!("{thread} {verb} {bytes} bytes {what}, at {}", self.place());
        Finding::new(class, self.pc, message).into()
    }
}
