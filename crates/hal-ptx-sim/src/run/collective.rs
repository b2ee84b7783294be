//! What the lanes of a warp compute together: shuffles, votes, matches and reductions.

use hal_ptx_ir::PtxBugClass::WarpMask;
use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::ordering::{Rendezvous, Stall, lanes_outside_own_mask};
use hal_ptx_ir::semantics::{
    Mask, WARP_SIZE, first_lane, lanes, lanes_where, shuffle_source, vote,
};
use smallvec::SmallVec;

use super::executor::{Executor, Flow};
use super::warp::{Group, Status};
use crate::decode::op::{Collective, Kind};
use crate::finding::{Finding, RunResult};
use crate::row::Row;
use crate::sanitize::Undefined;

/// Lanes that take part in a collective, and the operation that they are at.
#[derive(Clone, Copy)]
struct Partner<'a> {
    group: Group,
    collective: &'a Collective,
}

/// What a collective gives its lanes.
struct Results {
    values: Row,
    undefined: Undefined,
    /// The lanes for which the second result, if there is one, is true.
    predicate: Mask,
}

impl<'a> Executor<'a> {
    pub(super) fn reach_collective(
        &mut self,
        collective: &'a Collective,
        active: Mask,
    ) -> RunResult<Flow> {
        let partner = Partner { group: self.group(active, Status::AtCollective), collective };
        let Some(members) = collective.members else {
            // With no member mask, it is for the lanes that happen to be here.
            self.perform(&[partner], active);
            return Ok(Flow::Continue);
        };
        self.require_defined(members, active, "a member mask");
        let masks = self.row(members);
        let rendezvous = Rendezvous { members: masks[first_lane(active)] as Mask, present: active };
        let agreeing = masks.which(|mask| mask as Mask == rendezvous.members);
        if agreeing & active == active
            && self.cluster.ordering.is_complete(self.warp.index, rendezvous)
        {
            self.complete_collective(&[partner], rendezvous);
            return Ok(Flow::Continue);
        }

        let masks = *masks;
        let members_of = |lane: usize| masks[lane] as Mask;
        if let Some(lane) = lanes(lanes_outside_own_mask(active, members_of)).next() {
            let does = format_args!(
                "gives the mask {:#010x}, which leaves out its own lane,",
                members_of(lane)
            );
            return Err(self.fault(WarpMask, lane, does));
        }
        self.cluster.ordering.join_rendezvous(
            self.warp.index,
            active,
            &collective.form,
            members_of,
        );
        self.warp.add(partner.group);
        self.resolve_collectives();
        Ok(Flow::Suspend)
    }

    /// Completes each collective whose live members have all come.
    pub(super) fn resolve_collectives(&mut self) {
        for rendezvous in self.cluster.ordering.pending_rendezvous(self.warp.index) {
            if self.cluster.ordering.is_complete(self.warp.index, rendezvous) {
                let partners = self.take_partners(rendezvous.present);
                self.complete_collective(&partners, rendezvous);
                for partner in partners {
                    self.warp.resume(partner.group);
                }
            }
        }
    }

    /// Takes some lanes that wait at collectives out of their groups.
    fn take_partners(&mut self, mask: Mask) -> SmallVec<[Partner<'a>; 2]> {
        let ops = &self.context.code.ops;
        let mut partners = SmallVec::new();
        self.warp.groups.retain(|group| {
            if group.mask & mask != 0
                && let Kind::Collective(collective) = &ops[group.pc as usize].kind
            {
                partners.push(Partner {
                    group: Group { mask: group.mask & mask, ..*group },
                    collective,
                });
                group.mask &= !mask;
            }
            group.mask != 0
        });
        partners
    }

    fn complete_collective(&mut self, partners: &[Partner<'_>], rendezvous: Rendezvous) {
        let exited = self.cluster.ordering.complete_rendezvous(self.warp.index, rendezvous);
        if exited != 0 {
            self.move_to(partners[0].group);
            self.check_exited_members(rendezvous.members, exited);
        }
        self.perform(partners, rendezvous.present);
    }

    /// Called when no lane of the warp can run. If some wait at a collective, that is a deadlock.
    pub(super) fn check_stalled_collective(&self) -> RunResult {
        let groups = &self.warp.groups;
        let Some(waiting) = groups.iter().find(|group| group.status == Status::AtCollective) else {
            return Ok(());
        };
        let lane = first_lane(waiting.mask);
        let Some(stall) = self.cluster.ordering.stall_of(self.warp.index, lane) else {
            return Ok(());
        };
        let Stall { rendezvous: Rendezvous { members, .. }, absent_lane, absent_members } = stall;
        let absent =
            groups.iter().find(|group| group.mask >> absent_lane & 1 != 0).unwrap_or(waiting);

        let this = self.thread_name(lane);
        let that = self.thread_name(absent_lane);
        let here = self.context.location(waiting.pc);
        let there = self.context.location(absent.pc);
        let mut message = format!(
            "deadlock: {this} waits at {here} for the lanes in {members:#010x}, but {that} waits at {there}"
        );
        if let Some(other_members) = absent_members {
            message += &format!(" with the mask {other_members:#010x}");
        }
        let finding = Finding::new(WarpMask, waiting.pc, message);
        Err(finding.with_related(absent.pc, format!("{that} waits here")).into())
    }

    /// Reads one input of all partners, as if they were at one operation.
    fn gather(&mut self, partners: &[Partner<'_>], index: usize) -> (Row, Undefined) {
        let mut values = Row::default();
        let mut undefined = Undefined::NONE;
        for &Partner { group, collective } in partners {
            self.move_to(group);
            // A whole row is quicker to copy, and nothing defined depends on the other lanes.
            let copied = if partners.len() == 1 { Mask::MAX } else { group.mask };
            values.assign(copied, self.row(collective.inputs[index]));
            undefined = undefined.union(self.read_undefined(collective.inputs[index], group.mask));
        }
        (values, undefined)
    }

    /// Computes a collective among the lanes that are `present`, and writes its results.
    fn perform(&mut self, partners: &[Partner<'_>], present: Mask) {
        let results = match partners[0].collective.form.opcode {
            Opcode::BarWarp => return,
            Opcode::Shfl => self.shuffle(partners, present),
            _ => self.combine(partners, present),
        };
        for &Partner { group, collective } in partners {
            self.move_to(group);
            if let Some(&to) = collective.outputs.first() {
                self.row_mut(to).assign(group.mask, &results.values);
                self.set_undefined(to, group.mask, results.undefined);
            }
            if let Some(&to) = collective.outputs.get(1) {
                self.set(
                    to,
                    group.mask,
                    &Row::from_fn(|lane| (results.predicate >> lane & 1).into()),
                );
            }
        }
    }

    fn shuffle(&mut self, partners: &[Partner<'_>], present: Mask) -> Results {
        let form = &partners[0].collective.form;
        let (values, undefined) = self.gather(partners, 0);
        let (selectors, _) = self.gather(partners, 1);
        let (limits, _) = self.gather(partners, 2);
        let in_range: [_; WARP_SIZE] = std::array::from_fn(|lane| {
            shuffle_source(form, lane as u32, selectors[lane], limits[lane])
        });
        let source_of =
            |lane: usize| in_range[lane].map_or(lane, |source| source as usize % WARP_SIZE);
        Results {
            values: Row::from_fn(|lane| values[source_of(lane)]),
            undefined: self.shuffle_undefined(undefined, present, source_of),
            predicate: lanes_where(present, |lane| in_range[lane].is_some()),
        }
    }

    /// The collectives in which each result depends on the inputs of all lanes.
    fn combine(&mut self, partners: &[Partner<'_>], present: Mask) -> Results {
        let collective = partners[0].collective;
        let form = &collective.form;
        let (inputs, mut undefined) = if collective.inputs.is_empty() {
            (Row::default(), Undefined::NONE)
        } else {
            self.gather(partners, 0)
        };
        if undefined.lanes != 0 {
            undefined.lanes = present;
        }
        let leader = first_lane(present);
        let mut predicate = 0;
        let values = match form.opcode {
            Opcode::Elect => {
                predicate = 1 << leader;
                Row::splat(leader as u64)
            }
            Opcode::Vote => Row::splat(vote(form, present, inputs.truths())),
            Opcode::Match => {
                let bits = form.ty().mask();
                let equal_to = |lane: usize| {
                    present & inputs.which(|other| (other ^ inputs[lane]) & bits == 0)
                };
                if equal_to(leader) == present {
                    predicate = present;
                }
                if form.has(Modifier::All) {
                    Row::splat(predicate.into())
                } else {
                    Row::from_fn(|lane| equal_to(lane).into())
                }
            }
            Opcode::Redux => {
                let total = lanes(present).map(|lane| inputs[lane]).reduce(|a, b| {
                    let mut result = [a];
                    if let Some(update) = &collective.update {
                        update(&mut result, [&[a], &[b], &[a], &[a]]);
                    }
                    result[0]
                });
                Row::splat(total.unwrap_or(0))
            }
            // This is `activemask`.
            _ => Row::splat(present.into()),
        };
        Results { values, undefined, predicate }
    }
}
