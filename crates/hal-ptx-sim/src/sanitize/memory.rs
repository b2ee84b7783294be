//! What the sanitizer does at each access.

use std::ops::Range;

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes, lanes_where};

use super::defined::{Cause, common_origin};
use super::race::{Deed, Element, Found};
use super::{Origin, Undefined};
use crate::decode::op::{Access, Atomic, Strength};
use crate::memory::Allocation;
use crate::row::Slot;
use crate::run::{Finding, Piece, Run};

fn elements(access: &Access) -> impl Iterator<Item = (Slot, Element)> {
    let (bytes, strength) = (access.ty.bytes(), access.strength);
    let skips = (0..).step_by(bytes as usize);
    access
        .values
        .iter()
        .zip(skips)
        .map(move |(&slot, skip)| (slot, Element { skip, bytes, strength }))
}

impl Run<'_> {
    pub(super) fn record(&mut self, finding: Finding, subject: Option<u64>) {
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.findings.push((finding, subject));
        }
    }

    /// Calls `visit` with the allocation, and with each lane's range in it.
    fn in_allocation(
        &mut self,
        piece: &Piece,
        Element { skip, bytes, .. }: Element,
        visit: impl Fn(&Allocation, Range<u64>) -> bool,
    ) -> Mask {
        self.allocation(piece.window.start).filter(|it| it.may_be_unwritten()).map_or(
            0,
            |allocation| {
                let start = piece.window.start - allocation.address + skip;
                lanes_where(piece.lanes, |lane| {
                    visit(
                        allocation,
                        start + piece.offsets[lane]..start + piece.offsets[lane] + u64::from(bytes),
                    )
                })
            },
        )
    }

    fn local_origins(&mut self, piece: &Piece, lane: usize, element: Element) -> &mut [Origin] {
        let start = (piece.offsets[lane] + element.skip) as usize;
        let origins = self.warp.stacks.origins.as_mut();
        origins.map_or(&mut [], |origins| &mut origins[start..][..element.bytes as usize])
    }

    /// Enters a read or an update, and gives what it finds undefined.
    #[inline(always)]
    fn look(&mut self, piece: &Piece, element: Element, deed: Deed<'_>) -> Undefined {
        let mut found = Found::default();
        match piece.window.space {
            Space::Shared => found = self.enter_access(piece, element, deed),
            Space::Global => {
                self.enter_access(piece, element, deed);
                return self.unwritten(piece, element);
            }
            Space::Local => {
                for lane in lanes(piece.lanes) {
                    match common_origin(self.local_origins(piece, lane, element).iter().copied()) {
                        Origin::UNWRITTEN => found.unwritten |= 1 << lane,
                        origin => found.stored = found.stored.or(Undefined::of_lane(lane, origin)),
                    }
                }
            }
            _ => {}
        }
        self.explain(piece, element, found)
    }

    /// What an access to global memory finds undefined.
    fn unwritten(&mut self, piece: &Piece, element: Element) -> Undefined {
        let unwritten = self.in_allocation(piece, element, |it, range| it.is_unwritten(range));
        self.explain(piece, element, Found { unwritten, ..Found::default() })
    }

    #[inline(always)]
    fn explain(&mut self, piece: &Piece, element: Element, found: Found) -> Undefined {
        if found.unwritten == 0 {
            return found.stored;
        }
        let (lane, is_local) = (first_lane(found.unwritten), piece.window.space == Space::Local);
        let cause = if is_local { Cause::Local } else { Cause::Memory(piece.window.start) };
        let origin = self.originate(cause, |run| {
            let start = if is_local { run.warp.stacks.index(lane, 0) as u64 } else { 0 };
            let (offset, name) =
                (piece.offsets[lane] + element.skip - start, run.window_name(piece.window));
            let (thread, place) = (run.thread_name(lane), run.place());
            format!(
                "{thread} reads offset {offset} of {name} at {place}, which nothing has written"
            )
        });
        Undefined { lanes: found.unwritten, origin }.or(found.stored)
    }

    #[inline(never)]
    pub(crate) fn check_load(&mut self, piece: &Piece, access: &Access) {
        for (slot, element) in elements(access) {
            // Core has seen to it that a translated kernel's promise holds.
            let undefined = match access.is_non_coherent && self.context.kernel.is_translated {
                true => self.unwritten(piece, element),
                false => self.look(piece, element, Deed::Read),
            };
            self.mark(slot, piece.lanes, undefined);
        }
    }

    fn note_store(&mut self, piece: &Piece, element: Element) {
        if piece.window.space == Space::Global {
            self.in_allocation(piece, element, |allocation, range| {
                allocation.mark_written(range);
                true
            });
        }
        if let Some(shadow) = &mut self.warp.shadow {
            shadow.has_stored |= piece.lanes;
            match piece.lanes {
                Mask::MAX => shadow.last_stores.fill(self.pc),
                some => lanes(some).for_each(|lane| shadow.last_stores[lane] = self.pc),
            }
        }
    }

    #[inline(never)]
    pub(crate) fn check_store(&mut self, piece: &Piece, access: &Access) {
        // In a vector, a register that nothing has written is taken for padding, unless all are.
        let (mut everywhere, mut from_memory) = (None, Undefined::default());
        for (slot, element) in elements(access).filter(|&(slot, _)| slot != Slot::SINK) {
            let undefined = self.undefined(slot, piece.lanes);
            if piece.window.space == Space::Local {
                lanes(piece.lanes).for_each(|lane| {
                    self.local_origins(piece, lane, element).fill(undefined.at(lane))
                });
                continue;
            }
            self.enter_access(piece, element, Deed::Write(&{ *self.row(slot) }, undefined));
            self.note_store(piece, element);
            everywhere = Some(everywhere.unwrap_or(undefined).within(undefined.lanes));
            if self.is_from_memory(undefined.origin) {
                from_memory = from_memory.or(undefined);
            }
        }
        let undefined = from_memory.or(everywhere.unwrap_or_default());
        if piece.window.space == Space::Global && undefined.lanes != 0 {
            self.report_undefined(undefined, "global memory");
        }
    }

    /// A counter that nothing has set is wrong however it is used later, but an exchange sets it.
    pub(crate) fn check_atomic(&mut self, piece: &Piece, atomic: &Atomic) {
        for (slot, element) in elements(&atomic.access) {
            let undefined = self.look(piece, element, Deed::Update);
            self.note_store(piece, element);
            self.mark(slot, piece.lanes, undefined);
            if undefined.lanes != 0 && !atomic.is_exchange {
                self.report_undefined(undefined, "an atomic");
            }
        }
    }

    pub(crate) fn check_copy_source(&mut self, piece: &Piece, bytes: u64) {
        let size = if bytes.is_multiple_of(4) { 4 } else { 1 };
        for skip in (0..bytes).step_by(size as usize) {
            self.enter_access(
                piece,
                Element { skip, bytes: size, strength: Strength::Plain },
                Deed::Read,
            );
        }
    }
}
