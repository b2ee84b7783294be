//! The cluster's barrier, and addresses in other blocks.

use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::ir::{Modifier, Space};
use hal_ptx_ir::semantics::lanes;

use super::Run;
use super::layout::{NOWHERE, without_window};
use super::report::{Candidate, Message};
use super::state::{Flow, Op};
use super::value::{Provenance, Taint, Value};

impl Run<'_> {
    /// The rank of the block that an instruction runs in.
    pub(super) fn rank(&self, op: &Op) -> usize {
        self.geometry.block_of(op.group.warp)
    }

    pub(super) fn cluster_barrier(&mut self, op: &Op) -> Flow {
        let warp = op.group.warp;
        self.work += self.clock_work();
        if op.step.form.has(Modifier::Arrive) {
            self.ordering.arrive_at_cluster(warp, op.mask(), op.step.form);
        } else if !self.ordering.wait_at_cluster(warp, op.mask()) {
            return self.block(op);
        }
        self.warps[warp].synchronisations += 1;
        self.changes += 1;
        Flow::Continue
    }

    /// The area of shared memory that an address is in or near.
    fn shared_area_at(&self, address: u64) -> Option<usize> {
        self.layout
            .find(address)
            .map(|hit| hit.area)
            .filter(|&it| self.layout.areas[it].space == Space::Shared)
    }

    /// Takes each lane's address to the same place in the block with a rank.
    pub(super) fn map_to_block(&mut self, op: &Op, address: &Value, rank: &Value) -> Value {
        let mut mapped = Value {
            is_uniform: false,
            provenance: address.provenance.join(rank.provenance),
            ..*address
        };
        for lane in lanes(op.mask()) {
            let wanted = rank.lanes[lane] as u32 as usize;
            if wanted >= self.geometry.blocks {
                self.report_absent_block(op, lane, rank);
            }
            let own =
                self.shared_area_at(address.lanes[lane]).filter(|_| wanted < self.geometry.blocks);
            let Some((own, peer)) =
                own.and_then(|own| Some((own, self.area_in_block(own, wanted)?)))
            else {
                mapped.lanes[lane] = NOWHERE;
                mapped.provenance.taint |= Taint::DATA;
                continue;
            };
            let offset =
                without_window(address.lanes[lane]).wrapping_sub(self.layout.areas[own].start);
            let window = address.lanes[lane] - without_window(address.lanes[lane]);
            mapped.lanes[lane] = (window + self.layout.areas[peer].start).wrapping_add(offset);
        }
        self.work += u64::from(op.mask().count_ones()) / 4;
        mapped
    }

    fn report_absent_block(&mut self, op: &Op, lane: usize, rank: &Value) {
        if self.config.is_cluster_guessed {
            // This speaks against the guess more than all the accesses can.
            self.fit.bad_accesses += self.fit.accesses + 1;
        } else if let Some(confidence) = self.confidence_of_address(op, rank.taint()) {
            self.report(Candidate::at(OutOfBounds, op.site, confidence), |run| {
                let thread = run.thread_name(op.thread(lane));
                let blocks = run.geometry.blocks;
                Message::new(format!(
                    "{thread} names the block of rank {} in a cluster of {blocks}",
                    rank.lanes[lane] as u32
                ))
            });
        }
    }

    /// Runs `mapa`.
    pub(super) fn map_address(&mut self, op: &Op) {
        let address = self.read_address(op, &op.inputs[0], op.step.form.space());
        let rank = self.read_defined(op, &op.inputs[1], "an address");
        let mapped = self.map_to_block(op, &address, &rank);
        self.write(op, op.outputs[0], &mapped);
    }

    /// Runs `getctarank`.
    pub(super) fn rank_of_address(&mut self, op: &Op) {
        let address = self.read_address(op, &op.inputs[0], op.step.form.space());
        let provenance = Provenance::tainted(address.taint() & Taint::INPUT | Taint::THREAD);
        let rank_at = |address| {
            self.shared_area_at(address).map_or(self.rank(op), |it| self.layout.areas[it].rank)
        };
        let ranks = Value::from_fn(provenance, |lane| rank_at(address.lanes[lane]) as u64);
        self.write(op, op.outputs[0], &ranks);
    }
}
