//! Shows bulk copies and the factors of `wgmma` to the model of ordering, and words its hazards.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{Actor, Extent, ExtentRace, HazardKind, Inspection, Promise, Transfer};
use hal_ptx_ir::semantics::tensor_map::CHUNK_BYTES;

use crate::finding::{Finding, RunResult};
use crate::run::executor::Executor;
use crate::run::window::{Piece, Window};
use crate::sanitize::{Origin, Simulator, Undefined};

fn extents_of(pieces: &[Piece]) -> Vec<Extent> {
    Extent::merge(pieces.iter().map(Piece::extent))
}

/// The window that an address of some pieces is in, and the offset there.
fn find_in(pieces: &[Piece], address: u64) -> Option<(Window, u64)> {
    let offsets =
        pieces.iter().map(|piece| (piece, address.wrapping_sub(piece.window.shadow_start)));
    let mut inside =
        offsets.filter(|(piece, offset)| offset.wrapping_sub(piece.offset) < piece.bytes.into());
    inside.next().map(|(piece, offset)| (piece.window, offset))
}

impl Executor<'_> {
    fn report_extent_race(&mut self, pieces: &[Piece], found: Option<ExtentRace<Simulator>>) {
        if let Some(ExtentRace { race, address }) = found
            && let Some((window, offset)) = find_in(pieces, address)
        {
            self.report_race(&race, window, offset);
        }
    }

    /// Checks the reading of one extent of some pieces, and returns what it finds that nothing has written.
    fn check_source(&mut self, lane: usize, pieces: &[Piece], extent: Extent) -> Option<Undefined> {
        let actor = self.actor(lane);
        let grid = &mut self.sanitizer.as_mut()?.grid;
        let Inspection { race, unwritten } =
            self.cluster.ordering.check_source(grid, actor, extent, Promise::ASYNC);
        self.report_extent_race(pieces, race);
        // Less than a chunk may be padding.
        let (_, address) = unwritten.filter(|&(bytes, _)| u64::from(bytes) >= CHUNK_BYTES)?;
        let (window, offset) = find_in(pieces, address)?;
        Some(Undefined::of_lane(lane, self.origin_of_unwritten(lane, window, offset)))
    }

    /// Checks what a bulk copy reads, and returns the part that is in shared memory.
    pub(in crate::run) fn check_bulk_sources(
        &mut self,
        lane: usize,
        pieces: &[Piece],
        writes_global: bool,
    ) -> Vec<Extent> {
        if self.sanitizer.is_none() {
            return Vec::new();
        }
        let mut extents = extents_of(pieces);
        for &extent in &extents {
            if let Some(undefined) =
                self.check_source(lane, pieces, extent).filter(|_| writes_global)
            {
                self.report_undefined(undefined, "global memory");
            }
        }
        extents.retain(|extent| extent.region.is_some());
        extents
    }

    /// Checks what a bulk copy writes, and returns that.
    pub(in crate::run) fn check_bulk_destinations(
        &mut self,
        lane: usize,
        pieces: &[Piece],
        promise: Promise,
    ) -> Vec<Extent> {
        let actor = self.actor(lane);
        let Some(sanitizer) = &mut self.sanitizer else { return Vec::new() };
        let extents = extents_of(pieces);
        let mut race = None;
        for &extent in &extents {
            let ordering = &mut self.cluster.ordering;
            race = race.or(ordering.check_destination(
                &mut sanitizer.grid,
                actor,
                extent,
                promise,
                Origin::DEFINED,
            ));
        }
        self.report_extent_race(pieces, race);
        for extent in extents.iter().filter(|extent| extent.region.is_none()) {
            if let Some(allocation) = self.allocation(extent.address) {
                let start = extent.address - allocation.address;
                allocation.mark_written(start..start + u64::from(extent.bytes));
            }
        }
        extents
    }

    /// Checks and pins a factor of a `wgmma`. Returns the index of each piece that nothing has written.
    pub(in crate::run) fn check_factor(&mut self, pieces: &[Piece]) -> Vec<(usize, Undefined)> {
        let sources = extents_of(pieces);
        let mut has_unwritten = false;
        for &extent in &sources {
            has_unwritten |= self.check_source(0, pieces, extent).is_some();
        }
        let check_piece = |(index, piece): (usize, &Piece)| {
            Some((index, self.check_source(0, &[*piece], piece.extent())?))
        };
        let unwritten = if has_unwritten {
            pieces.iter().enumerate().filter_map(check_piece).collect()
        } else {
            Vec::new()
        };
        let read = Transfer {
            actor: self.actor(0),
            sources,
            destinations: Default::default(),
            payload: (),
        };
        self.cluster.ordering.start_product(read);
        unwritten
    }

    pub(in crate::run) fn fence_async_proxy(&mut self, space: Option<Space>, active: u32) {
        if let Some(sanitizer) = &mut self.sanitizer {
            self.cluster.ordering.fence_async_proxy(
                &mut sanitizer.grid,
                self.warp.index,
                active,
                space,
            );
        }
    }

    /// Reports what the model has found since the last call. Without the sanitizer it finds only what makes
    /// it impossible to go on as a GPU would.
    pub(in crate::run) fn report_hazards(&mut self) -> RunResult {
        for hazard in self.cluster.ordering.take_hazards() {
            let name = |actor: &Actor<Simulator>| {
                [
                    self.context.thread_name(self.cluster.number, actor.thread),
                    self.context.location(actor.site),
                ]
            };
            let (message, label) = hazard.describe(name);
            let pc = hazard.actor.site;
            let other_pc = hazard.other.map_or(pc, |other| other.site);
            let finding = Finding::new(hazard.class(), pc, message).with_related(other_pc, label);
            match &mut self.sanitizer {
                Some(sanitizer) if hazard.kind != HazardKind::DeadMbarrier => {
                    // One missing wait shows at each of a product's registers.
                    let is_repeat = hazard.kind == HazardKind::BusyRegister
                        && sanitizer.findings.has_class(finding.class);
                    if !is_repeat && sanitizer.findings.accepts(finding.class, pc, other_pc) {
                        sanitizer.findings.add(finding, None);
                    }
                }
                _ => return Err(finding.into()),
            }
        }
        Ok(())
    }
}
