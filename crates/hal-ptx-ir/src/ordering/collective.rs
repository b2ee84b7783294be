//! Instructions with a member mask: `bar.warp.sync`, `shfl.sync`, `vote.sync` and their like.
//!
//! Lanes wait until all the live lanes that their mask names wait with the same mask. They need not be
//! at the same instruction, only at ones with the same opcode and modifiers.

use smallvec::SmallVec;

use super::{Cluster, Tool, partition};
use crate::ir::{Form, Modifiers, Opcode};
use crate::semantics::{Mask, first_lane, lanes_where};

/// Lanes of a warp that wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rendezvous {
    /// Their member mask.
    pub members: Mask,
    /// The lanes that have come so far.
    pub present: Mask,
}

/// Why a rendezvous cannot complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    /// The lanes that wait, and those that they wait for.
    pub rendezvous: Rendezvous,
    /// A member that has not come.
    pub absent_lane: usize,
    /// The member mask of that lane, if it waits in another rendezvous.
    pub absent_members: Option<Mask>,
}

#[derive(Debug)]
pub(super) struct Pending {
    rendezvous: Rendezvous,
    instruction: (Opcode, Modifiers),
}

/// The lanes that execute an instruction whose member mask leaves them out, which is undefined.
pub fn lanes_outside_own_mask(lanes: Mask, members_of: impl Fn(usize) -> Mask) -> Mask {
    lanes_where(lanes, |lane| members_of(lane) >> lane & 1 == 0)
}

impl<T: Tool> Cluster<T> {
    /// Makes lanes wait at an instruction. Lanes that are complete among themselves may skip this.
    pub fn join_rendezvous(
        &mut self,
        warp: usize,
        lanes: Mask,
        form: &Form,
        members_of: impl Fn(usize) -> Mask,
    ) {
        let instruction = (form.opcode, form.modifiers);
        let waiting = &mut self.warps[warp].rendezvous;
        for (members, present) in partition(lanes, members_of) {
            let partners = waiting.iter_mut().find(|other| {
                other.rendezvous.members == members && other.instruction == instruction
            });
            match partners {
                Some(partners) => partners.rendezvous.present |= present,
                None => waiting
                    .push(Pending { rendezvous: Rendezvous { members, present }, instruction }),
            }
        }
        waiting.sort_by_key(|pending| first_lane(pending.rendezvous.present));
    }

    /// Those of a warp that have not been completed, in the order of their lowest lanes.
    #[inline]
    pub fn pending_rendezvous(&self, warp: usize) -> SmallVec<[Rendezvous; 4]> {
        self.warps[warp].rendezvous.iter().map(|pending| pending.rendezvous).collect()
    }

    /// Whether all the members that have not exited are present.
    #[inline]
    pub fn is_complete(&self, warp: usize, rendezvous: Rendezvous) -> bool {
        rendezvous.members & self.live_lanes(warp) == rendezvous.present
    }

    /// Ends a rendezvous, and returns the members that had exited. Those may have skipped it.
    #[inline]
    pub fn complete_rendezvous(&mut self, warp: usize, rendezvous: Rendezvous) -> Mask {
        let waiting = &mut self.warps[warp].rendezvous;
        waiting.retain(|pending| pending.rendezvous.present & rendezvous.present == 0);
        // Only `bar.warp.sync` promises to order memory, but on the hardware they all do.
        self.synchronise_lanes(warp, rendezvous.members);
        rendezvous.members & self.exited_lanes(warp)
    }

    /// Orders the accesses of lanes that execute an `.aligned` instruction together, such as `ldmatrix`.
    #[inline]
    pub fn synchronise_lanes(&mut self, warp: usize, lanes: Mask) {
        self.order.synchronise_lanes(warp, lanes);
    }

    /// Says what a lane waits for, once no lane of its warp can run. `None` if it is in no rendezvous.
    pub fn stall_of(&self, warp: usize, lane: usize) -> Option<Stall> {
        let rendezvous_of = |lane: usize| {
            let mut all = self.warps[warp].rendezvous.iter().map(|pending| pending.rendezvous);
            all.find(|rendezvous| rendezvous.present >> lane & 1 != 0)
        };
        let rendezvous = rendezvous_of(lane)?;
        let absent_lane =
            first_lane(rendezvous.members & self.live_lanes(warp) & !rendezvous.present);
        let absent_members = rendezvous_of(absent_lane).map(|other| other.members);
        Some(Stall { rendezvous, absent_lane, absent_members })
    }
}
