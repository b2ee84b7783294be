//! What the lanes of a warp do together. Those in a member mask wait for each other, and may come
//! to different instructions of one kind.

use hal_ptx_ir::PtxBugClass::WarpMask;
use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::semantics::{
    Mask, WARP_SIZE, first_lane, lanes, lanes_where, shuffle_source, vote,
};
use smallvec::SmallVec;

use super::Run;
use super::report::{Finding, Ran, Stop};
use super::warp::{Group, Status};
use crate::decode::op::{Collective, Kind};
use crate::row::Row;
use crate::sanitize::Undefined;

type Partners<'a> = SmallVec<[(Group, &'a Collective); 2]>;

fn union(partners: &[(Group, &Collective)]) -> Mask {
    partners.iter().fold(0, |mask, (group, _)| mask | group.mask)
}

impl<'a> Run<'a> {
    /// Gives whether the lanes go straight on.
    pub(super) fn reach_collective(
        &mut self,
        collective: &'a Collective,
        active: Mask,
    ) -> Ran<bool> {
        let here = self.group(active, Status::Collective);
        let Some(members) = collective.members else {
            self.perform(&[(here, collective)]);
            return Ok(true);
        };
        self.consume(members, active, "a member mask");
        let members = self.row(members);
        let named = members[first_lane(active)] as Mask;
        if named & self.warp.living == active
            && members.which(|it| it as Mask == named) & active == active
        {
            self.note_meeting(named, active);
            self.perform(&[(here, collective)]);
            return Ok(true);
        }
        let members = members.map(|mask| mask as Mask);
        if let Some(lane) = lanes(active).find(|&lane| members[lane] >> lane & 1 == 0) {
            let (thread, mask, place) = (self.thread_name(lane), members[lane], self.place());
            let message = format!(
                "{thread} gives the mask {mask:#010x}, which leaves out its own lane, at {place}"
            );
            return Err(Finding::new(WarpMask, self.pc, message).into());
        }
        lanes(active).for_each(|lane| self.warp.members[lane] = members[lane]);
        self.warp.add(here);
        self.resolve_collectives();
        Ok(false)
    }

    fn waiting(&self) -> Partners<'a> {
        let waiting = self.warp.groups.iter().filter(|group| group.status == Status::Collective);
        let at = |&group: &Group| match &self.context.code.ops[group.pc as usize].kind {
            Kind::Collective(collective) => Some((group, &**collective)),
            _ => None,
        };
        waiting.filter_map(at).collect()
    }

    /// The lanes that wait with the same mask as `lane`, at the same kind of instruction.
    fn partners(&self, waiting: &Partners<'a>, lane: usize) -> Partners<'a> {
        let members = &self.warp.members;
        let kind = |it: &Collective| (it.form.opcode, it.form.modifiers);
        let own =
            waiting.iter().find(|(group, _)| group.mask >> lane & 1 != 0).map(|(_, it)| kind(it));
        let narrowed =
            waiting.iter().filter(|(_, it)| Some(kind(it)) == own).map(|&(group, it)| {
                (
                    Group {
                        mask: lanes_where(group.mask, |other| members[other] == members[lane]),
                        ..group
                    },
                    it,
                )
            });
        narrowed.filter(|(group, _)| group.mask != 0).collect()
    }

    /// Completes each collective whose living members have all come.
    pub(super) fn resolve_collectives(&mut self) {
        let waiting = self.waiting();
        let mut rest = union(&waiting);
        while rest != 0 {
            let (partners, named) =
                (self.partners(&waiting, first_lane(rest)), self.warp.members[first_lane(rest)]);
            let present = union(&partners);
            rest &= !present;
            if named & self.warp.living == present {
                self.warp.groups.iter_mut().for_each(|group| group.mask &= !present);
                self.warp.groups.retain(|group| group.mask != 0);
                self.go_to(partners[0].0);
                self.note_meeting(named, present);
                self.perform(&partners);
                partners.iter().for_each(|&(group, _)| self.warp.resume(group));
            }
        }
    }

    /// When no lane of the warp can move: the fault, if some wait at a collective.
    pub(super) fn stuck_collective(&mut self) -> Option<Box<Stop>> {
        let waiting = self.waiting();
        let &(group, _) = waiting.first()?;
        let (lane, context) = (first_lane(group.mask), self.context);
        let named = self.warp.members[lane];
        let absent = first_lane(named & self.warp.living & !union(&self.partners(&waiting, lane)));
        let other = self.warp.groups.iter().find(|group| group.mask >> absent & 1 != 0)?;
        let how = match other.status {
            Status::Collective => format!(" with the mask {:#010x}", self.warp.members[absent]),
            _ => String::new(),
        };
        let (this, that) = (self.thread_name(lane), self.thread_name(absent));
        let message = format!(
            "deadlock: {this} waits at {} for the lanes in {named:#010x}, but {that} waits at {}{how}",
            context.place(group.pc),
            context.place(other.pc)
        );
        Some(
            Finding::new(WarpMask, group.pc, message)
                .with(other.pc, format!("{that} waits here"))
                .into(),
        )
    }

    /// One input of all partners, as if they were at one instruction.
    fn gather(&mut self, partners: &[(Group, &Collective)], index: usize) -> (Row, Undefined) {
        let (mut all, mut undefined) = (Row::default(), Undefined::default());
        for &(group, collective) in partners {
            self.go_to(group);
            all.assign(
                if partners.len() == 1 { Mask::MAX } else { group.mask },
                self.row(collective.inputs[index]),
            );
            undefined = undefined.or(self.undefined(collective.inputs[index], group.mask));
        }
        (all, undefined)
    }

    fn perform(&mut self, partners: &[(Group, &Collective)]) {
        let (collective, present) = (partners[0].1, union(partners));
        let (form, flags) =
            (&collective.form, |mask: Mask| Row::from_fn(|lane| (mask >> lane & 1).into()));
        let (values, mut undefined) = if collective.inputs.is_empty() {
            Default::default()
        } else {
            self.gather(partners, 0)
        };
        if form.opcode != Opcode::Shfl && undefined.lanes != 0 {
            undefined.lanes = present;
        }
        let (result, holds) = match form.opcode {
            Opcode::Activemask => (Row::splat(present.into()), 0),
            Opcode::Elect => (Row::splat(first_lane(present) as u64), 1 << first_lane(present)),
            Opcode::Vote => (Row::splat(vote(form, present, values.truths())), 0),
            Opcode::Shfl => {
                let ((b, _), (c, _)) = (self.gather(partners, 1), self.gather(partners, 2));
                let found: [_; WARP_SIZE] =
                    std::array::from_fn(|lane| shuffle_source(form, lane as u32, b[lane], c[lane]));
                let source =
                    |lane: usize| found[lane].map_or(lane, |source| source as usize % WARP_SIZE);
                undefined = self.shuffled(undefined, present, source);
                (
                    Row::from_fn(|lane| values[source(lane)]),
                    lanes_where(present, |lane| found[lane].is_some()),
                )
            }
            Opcode::Match => {
                let bits = form.ty().mask();
                let alike = |lane: usize| {
                    present & values.which(|other| (other ^ values[lane]) & bits == 0)
                };
                let all = if alike(first_lane(present)) == present { present } else { 0 };
                (
                    Row::from_fn(|lane| {
                        if form.has(Modifier::All) { all } else { alike(lane) }.into()
                    }),
                    all,
                )
            }
            Opcode::Redux => {
                let combine = |a: u64, b: u64| {
                    let mut both = [a];
                    collective
                        .update
                        .iter()
                        .for_each(|update| update(&mut both, [&[a], &[b], &[a], &[a]]));
                    both[0]
                };
                (
                    Row::splat(
                        lanes(present).map(|lane| values[lane]).reduce(combine).unwrap_or(0),
                    ),
                    0,
                )
            }
            _ => return,
        };
        for &(group, collective) in partners {
            self.go_to(group);
            if let Some(&to) = collective.outputs.first() {
                self.row_mut(to).assign(group.mask, &result);
                self.mark(to, group.mask, undefined);
            }
            collective.outputs.get(1).inspect(|&&to| self.set(to, group.mask, &flags(holds)));
        }
    }
}
