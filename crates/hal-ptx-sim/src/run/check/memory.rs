//! Shows each access to the model of ordering, and follows undefined values through memory.

use std::ops::Range;

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{self, Memory, Promise, Write};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane, lanes, lanes_where};

use crate::decode::op::{Access, Atomic};
use crate::memory::Allocation;
use crate::row::{Row, Slot};
use crate::run::executor::Executor;
use crate::run::window::{Cursor, Window};
use crate::sanitize::{Cause, Inspector, Origin, Sanitizer, Simulator, Undefined};

/// One element of an access, for the lanes of a cursor.
#[derive(Clone, Copy)]
struct Element<'a> {
    cursor: &'a Cursor,
    /// How many bytes into the access it lies.
    skip: u64,
    bytes: u32,
    promise: Promise,
}

impl<'a> Element<'a> {
    /// A lane's offset in the window.
    fn offset(&self, lane: usize) -> u64 {
        self.cursor.offsets[lane] + self.skip
    }

    /// A lane's bytes, as a range of the allocation that the window is in.
    fn range_in(&self, allocation: &Allocation, lane: usize) -> Range<u64> {
        let start = self.cursor.window.start - allocation.address + self.offset(lane);
        start..start + u64::from(self.bytes)
    }

    /// The element as the model takes it.
    #[inline(always)]
    fn access(&self, warp: usize, pc: u32) -> ordering::Access<'a, Simulator> {
        ordering::Access {
            warp,
            lanes: self.cursor.lanes,
            base: self.cursor.window.shadow_start + self.skip,
            offsets: &self.cursor.offsets,
            bytes: self.bytes,
            promise: self.promise,
            site: pc,
            data: (),
        }
    }
}

/// Each element of an access, with the row that it is loaded to or stored from.
fn elements<'a>(
    cursor: &'a Cursor,
    access: &'a Access,
) -> impl Iterator<Item = (Slot, Element<'a>)> {
    let bytes = access.ty.bytes();
    let skips = (0..).step_by(bytes as usize);
    let element = move |skip| Element { cursor, skip, bytes, promise: access.promise };
    access.values.iter().copied().zip(skips.map(element))
}

/// The model's memory for a space that threads share.
#[inline(always)]
fn memory_of(sanitizer: &mut Sanitizer, space: Space, rank: usize) -> Memory<'_, Simulator> {
    if space == Space::Shared { Memory::Shared(rank) } else { Memory::Global(&mut sanitizer.grid) }
}

impl Executor<'_> {
    /// Records a read of shared or global memory, or else this `write`, and reports a race that it is in.
    #[inline(always)]
    fn record<const LOADS: bool>(
        &mut self,
        space: Space,
        element: Element<'_>,
        write: Option<Write<'_>>,
        inspector: &mut Inspector<LOADS>,
    ) {
        let Some(sanitizer) = &mut self.sanitizer else { return };
        let memory = &mut memory_of(sanitizer, space, element.cursor.window.rank);
        let access = &element.access(self.warp.index, self.pc);
        match write {
            Some(write) => self.cluster.ordering.write(memory, access, write, inspector),
            None => self.cluster.ordering.read(memory, access, inspector),
        }
        if let Some(race) = &inspector.race {
            self.report_race(race, element.cursor.window, element.offset(race.later.lane()));
        }
    }

    /// Lets a strong access acquire and release.
    #[inline(always)]
    fn use_flags(&mut self, cursor: &Cursor, access: &Access) {
        let space = cursor.window.space.storage();
        if access.promise.strength.is_strong()
            && matches!(space, Space::Shared | Space::Global)
            && let Some(sanitizer) = &mut self.sanitizer
        {
            let whole =
                Element { cursor, skip: 0, bytes: access.bytes() as u32, promise: access.promise };
            let whole = whole.access(self.warp.index, self.pc);
            self.cluster.ordering.use_flags(
                &mut memory_of(sanitizer, space, cursor.window.rank),
                &whole,
                access.flags,
            );
        }
    }

    /// The origins of the bytes that a lane accesses in local memory.
    fn local_origins(&mut self, element: Element<'_>, lane: usize) -> &mut [Origin] {
        self.warp.stacks.origins(element.offset(lane) as usize, element.bytes as usize)
    }

    /// Records a load, or else this `update`, and returns the lanes that read an undefined value.
    #[inline(always)]
    fn check_read(&mut self, element: Element<'_>, update: Option<Write<'_>>) -> Undefined {
        let mut inspector = Inspector::<true>::new(Undefined::NONE);
        match element.cursor.window.space.storage() {
            Space::Shared => self.record(Space::Shared, element, update, &mut inspector),
            Space::Global => {
                self.record(
                    Space::Global,
                    element,
                    update,
                    &mut Inspector::<false>::new(Undefined::NONE),
                );
                return self.undefined_in_allocation(element);
            }
            Space::Local => {
                for lane in lanes(element.cursor.lanes) {
                    let origin =
                        Origin::of_parts(self.local_origins(element, lane).iter().copied());
                    inspector.note_read(lane, origin);
                }
            }
            _ => {}
        }
        self.undefined_from_unwritten(element, inspector.unwritten).union(inspector.undefined)
    }

    /// The lanes that read global memory which nothing has written.
    fn undefined_in_allocation(&mut self, element: Element<'_>) -> Undefined {
        let allocation = self.allocation(element.cursor.window.start);
        let Some(allocation) = allocation.filter(|it| it.may_be_unwritten()) else {
            return Undefined::NONE;
        };
        let is_unwritten =
            |lane: usize| allocation.is_unwritten(element.range_in(allocation, lane));
        let unwritten = lanes_where(element.cursor.lanes, is_unwritten);
        self.undefined_from_unwritten(element, unwritten)
    }

    /// Gives an origin to what some lanes have read from memory that nothing has written.
    #[inline(always)]
    fn undefined_from_unwritten(&mut self, element: Element<'_>, lanes: Mask) -> Undefined {
        if lanes == 0 {
            return Undefined::NONE;
        }
        let lane = first_lane(lanes);
        let window = element.cursor.window;
        let offset = element.cursor.address(lane) - window.start + element.skip;
        Undefined { lanes, origin: self.origin_of_unwritten(lane, window, offset) }
    }

    /// The origin of what a lane reads at an offset of a window, which nothing has written.
    pub(super) fn origin_of_unwritten(
        &mut self,
        lane: usize,
        window: Window,
        offset: u64,
    ) -> Origin {
        let cause = if window.space == Space::Local {
            Cause::LocalMemory
        } else {
            Cause::Memory(window.start)
        };
        self.origin_here(cause, |executor| {
            let thread = executor.thread_name(lane);
            let name = executor.window_name(window);
            let location = executor.location();
            format!(
                "{thread} reads offset {offset} of {name} at {location}, which nothing has written"
            )
        })
    }

    #[inline(never)]
    pub(in crate::run) fn check_load(&mut self, cursor: &Cursor, access: &Access) {
        // Core has made sure that nothing writes what a translated kernel takes to be constant.
        let cannot_race = access.promise.is_non_coherent() && self.context.kernel.is_translated;
        for (slot, element) in elements(cursor, access) {
            let undefined = if cannot_race {
                self.undefined_in_allocation(element)
            } else {
                self.check_read(element, None)
            };
            self.set_undefined(slot, cursor.lanes, undefined);
        }
        self.use_flags(cursor, access);
    }

    /// Tries the quick way to check a load by the whole warp, at these offsets from `start` in shared
    /// memory. If this returns false, the load must take the general path.
    #[inline(always)]
    pub(in crate::run) fn try_defer_load(
        &mut self,
        access: &Access,
        start: u64,
        offsets: &[u64; WARP_SIZE],
    ) -> bool {
        if self.read_undefined(access.address.base, Mask::MAX).lanes != 0 {
            return false;
        }
        let read = ordering::Access {
            warp: self.warp.index,
            lanes: Mask::MAX,
            base: start,
            offsets,
            bytes: 4 * access.values.len() as u32,
            promise: Promise::WEAK,
            site: self.pc,
            data: (),
        };
        self.cluster.ordering.try_defer_read(self.warp.rank, &read)
    }

    /// Notes that an element has been written, for the checks of later reads and barriers.
    fn note_store(&mut self, element: Element<'_>) {
        let cursor = element.cursor;
        if cursor.window.space == Space::Global
            && let Some(allocation) = self.allocation(cursor.window.start)
            && allocation.may_be_unwritten()
        {
            for lane in lanes(cursor.lanes) {
                allocation.mark_written(element.range_in(allocation, lane));
            }
        }
        if let Some(shadow) = &mut self.warp.shadow {
            shadow.last_stores.record(cursor.lanes, self.pc);
        }
    }

    #[inline(never)]
    pub(in crate::run) fn check_store(&mut self, cursor: &Cursor, access: &Access) {
        let space = cursor.window.space.storage();
        // An undefined element of a vector is taken for padding, unless all the elements are undefined
        // or it was loaded from memory.
        let mut in_all_elements: Option<Undefined> = None;
        let mut from_memory = Undefined::NONE;
        for (slot, element) in elements(cursor, access).filter(|&(slot, _)| slot != Slot::SINK) {
            let undefined = self.read_undefined(slot, cursor.lanes);
            if space == Space::Local {
                for lane in lanes(cursor.lanes) {
                    self.local_origins(element, lane).fill(undefined.origin_of(lane));
                }
                continue;
            }
            let values = *self.row(slot);
            let write = Some(Write::Store(&values));
            let inspector = &mut Inspector::<false>::new(undefined);
            // Each call is compiled for its own space.
            if space == Space::Shared {
                self.record(Space::Shared, element, write, inspector);
            } else {
                self.record(Space::Global, element, write, inspector);
            }
            self.note_store(element);
            in_all_elements = Some(in_all_elements.unwrap_or(undefined).within(undefined.lanes));
            if self.is_from_memory(undefined.origin) {
                from_memory = from_memory.union(undefined);
            }
        }
        self.use_flags(cursor, access);
        let undefined = from_memory.union(in_all_elements.unwrap_or(Undefined::NONE));
        if space == Space::Global && undefined.lanes != 0 {
            self.report_undefined(undefined, "global memory");
        }
    }

    pub(in crate::run) fn check_atomic(&mut self, cursor: &Cursor, atomic: &Atomic) {
        for (slot, element) in elements(cursor, &atomic.access) {
            let undefined = self.check_read(element, Some(Write::Update(None)));
            self.note_store(element);
            self.set_undefined(slot, cursor.lanes, undefined);
            // A counter that nothing has set is wrong however it is used later, but an exchange sets it.
            if undefined.lanes != 0 && !atomic.is_exchange {
                self.report_undefined(undefined, "an atomic");
            }
        }
        self.use_flags(cursor, &atomic.access);
    }

    /// Checks the read of so many bytes, from `skip` bytes into the source of a `cp.async`.
    pub(in crate::run) fn check_copy_source(&mut self, cursor: &Cursor, skip: u64, bytes: u32) {
        let element = Element { cursor, skip, bytes, promise: Promise::WEAK };
        self.record(Space::Global, element, None, &mut Inspector::<false>::new(Undefined::NONE));
    }

    /// Checks the write of a `cp.async`, and leaves its words in flight.
    pub(in crate::run) fn check_copy_destination(&mut self, cursor: &Cursor, words: &[Row]) {
        for (skip, word) in (0..).step_by(4).zip(words) {
            let element = Element { cursor, skip, bytes: 4, promise: Promise::WEAK };
            let inspector = &mut Inspector::<false>::new(Undefined::NONE);
            self.record(Space::Shared, element, Some(Write::Copy(Some(word))), inspector);
        }
    }
}
