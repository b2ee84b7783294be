//! `barrier.cluster`, and when one block of a cluster may reach the shared memory of another.
//!
//! That memory exists only while its block runs. So a barrier of the cluster must come before any *visit*
//! to it, and each visit must happen before some thread of that block exits.

use foldhash::HashMap;

use super::access::Stamp;
use super::clock::Clock;
use super::hazard::{Actor, HazardKind};
use super::{Cluster, Tool};
use crate::ir::{Form, Modifier};
use crate::semantics::{Mask, WARP_SIZE, first_lane};

/// The lanes of a warp that have arrived at the barrier.
#[derive(Clone, Copy, Debug, Default)]
struct Arrivals {
    /// Those whose phase is not complete.
    pending: Mask,
    /// Those that have not waited since.
    unawaited: Mask,
}

#[derive(Debug, Default)]
pub(super) struct Peers<T: Tool> {
    /// By warp. It is empty until the first arrival.
    arrivals: Vec<Arrivals>,
    /// What has been released so far, and what of that was in phases that have completed.
    released: Clock,
    completed: Clock,
    /// Whether a phase has completed, so that every block has started.
    has_met: bool,
    /// The latest visit to each block by each warp, unless that block is known to outlive it.
    visits: HashMap<(usize, usize), Stamp<T>>,
}

impl<T: Tool> Cluster<T> {
    /// Runs `barrier.cluster.arrive`.
    pub fn arrive_at_cluster(&mut self, warp: usize, lanes: Mask, form: &Form) {
        if form.has(Modifier::Relaxed) {
            let fenced = self.fenced_by(warp);
            self.peers.released.join(&fenced);
        } else {
            self.order.release(warp, lanes, &mut self.peers.released);
        }
        self.peers.arrivals.resize(self.warps.len(), Arrivals::default());
        let arrivals = &mut self.peers.arrivals[warp];
        arrivals.pending |= lanes;
        arrivals.unawaited |= lanes;
        self.try_complete_cluster_phase();
    }

    fn try_complete_cluster_phase(&mut self) {
        let Peers { arrivals, released, completed, has_met, .. } = &mut self.peers;
        let is_awaited = arrivals.iter().any(|warp| warp.pending != 0);
        if is_awaited
            && self.warps.iter().zip(&*arrivals).all(|(warp, it)| warp.live & !it.pending == 0)
        {
            for warp in arrivals {
                warp.pending = 0;
            }
            completed.join(released);
            *has_met = true;
            self.progress += 1;
        }
    }

    /// Runs `barrier.cluster.wait`, if the lanes have arrived and their phase is complete. Otherwise it
    /// returns false, and they try again after some [progress](Self::progress).
    pub fn wait_at_cluster(&mut self, warp: usize, lanes: Mask) -> bool {
        let arrivals = self.peers.arrivals.get_mut(warp);
        let Some(arrivals) = arrivals.filter(|it| lanes & it.unawaited & !it.pending == lanes)
        else {
            return false;
        };
        arrivals.unawaited &= !lanes;
        self.order.acquire(warp, &self.peers.completed);
        true
    }

    /// Checks that the block of a region is running, and returns its rank unless it is the thread's own.
    pub(super) fn check_peer(&mut self, region: usize, actor: Actor<T>) -> Option<usize> {
        let block = self.shared(region).block;
        if block == self.geometry.block_of(actor.thread / WARP_SIZE) || !self.order.is_tracked() {
            return None;
        }
        if self.blocks[block].live_warps == 0 {
            self.add_hazard(HazardKind::ExitedPeer, actor, None);
        } else if !self.peers.has_met {
            self.add_hazard(HazardKind::UnstartedPeer, actor, None);
        }
        Some(block)
    }

    /// Does that for an access, and remembers it until the block exits.
    #[inline(never)]
    pub(super) fn visit(&mut self, region: usize, stamp: Stamp<T>) {
        if let Some(block) = self.check_peer(region, stamp.actor()) {
            self.peers.visits.insert((block, stamp.warp()), stamp);
        }
    }

    /// Is told that some lanes have exited.
    #[inline]
    pub(super) fn leave_peers(&mut self, warp: usize, lanes: Mask) {
        if !self.peers.arrivals.is_empty() {
            self.try_complete_cluster_phase();
        }
        if self.peers.visits.is_empty() {
            return;
        }
        let block = self.geometry.block_of(warp);
        let thread = warp * WARP_SIZE + first_lane(lanes);
        let visits = &mut self.peers.visits;
        visits.retain(|&(host, _), visit| host != block || !self.order.precedes(visit, thread));
        if self.blocks[block].live_warps == 0 {
            let unordered = visits.extract_if(|&(host, _), _| host == block);
            if let Some((_, visit)) = unordered.min_by_key(|&(key, _)| key) {
                self.add_hazard(HazardKind::ExitedPeer, visit.actor(), None);
            }
        }
    }
}
