//! Instructions that the lanes of a warp execute together, and the `warp-mask` rule.

use hal_ptx_ir::PtxBugClass::WarpMask;
use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::ordering::{Rendezvous, Stall, lanes_outside_own_mask};
use hal_ptx_ir::semantics::{
    Mask, WARP_SIZE, first_lane, lanes, lanes_where, shuffle_source, vote,
};
use smallvec::{SmallVec, smallvec};

use super::Run;
use super::report::{Candidate, Confidence, Message};
use super::state::{Flow, Op, Status};
use super::undefined::UndefinedSource;
use super::value::{Provenance, Taint, Value};
use crate::analysis::log::Subject;

/// Groups of one warp, each with the instruction that it is at.
type Ops<'a> = SmallVec<[Op<'a>; 2]>;

/// The parts of some groups that are among the lanes of `mask`.
fn among<'a>(ops: &[Op<'a>], mask: Mask) -> Ops<'a> {
    ops.iter().map(|op| op.with_mask(op.mask() & mask)).filter(|op| op.mask() != 0).collect()
}

impl<'a> Run<'a> {
    pub(super) fn reach_collective(&mut self, op: &Op<'a>) -> Flow {
        let warp = op.group.warp;
        let mask = op.mask();
        let Some(members) = op.inputs.last().filter(|_| op.step.form.has(Modifier::Sync)) else {
            // With no member mask, it is for the lanes that happen to be here.
            self.perform(&[*op], mask);
            return Flow::Continue;
        };
        let members = self.read_defined(op, members, "a member mask");
        let mut op = *op;
        if members.taint().is_guessed() {
            self.caveats.influences |= members.taint();
            op.group.control.selects_threads = true;
            op.group.control.taint |= members.taint() & Taint::GUESSED;
        }
        let members_of = |lane: usize| members.lanes[lane] as Mask;
        let rendezvous = Rendezvous { members: members_of(0), present: mask };
        if members.is_uniform && self.ordering.is_complete(warp, rendezvous) {
            self.complete_collective(&[op], rendezvous);
            return Flow::Continue;
        }

        let outsiders = lanes_outside_own_mask(mask, members_of);
        if outsiders == 0 {
            self.ordering.join_rendezvous(warp, mask, op.step.form, members_of);
        } else {
            let lane = first_lane(outsiders);
            self.report_mask(&op, Confidence::Certain, |run| {
                let thread = run.thread_name(op.thread(lane));
                let members = members_of(lane);
                Message::new(format!(
                    "{thread} executes this with the mask {members:#010x}, which leaves out its \
                     own lane, {lane}"
                ))
            });
            self.caveats.has_broken_synchronisation = true;
            // The run goes on as if the mask had named the lanes that are here.
            self.ordering.join_rendezvous(warp, mask, op.step.form, |_| mask);
        }
        self.suspend(op.group, Status::AtCollective);
        self.resolve_collectives(warp);
        Flow::Suspend
    }

    fn waiting_at_collectives(&self, warp: usize) -> Ops<'a> {
        let groups = self.warps[warp].groups.iter();
        groups.filter(|it| it.status == Status::AtCollective).map(|&group| self.op(group)).collect()
    }

    /// Completes each collective of a warp whose live members have all come.
    pub(super) fn resolve_collectives(&mut self, warp: usize) {
        let waiting = self.waiting_at_collectives(warp);
        for rendezvous in self.ordering.pending_rendezvous(warp) {
            self.work += waiting.len() as u64;
            if self.ordering.is_complete(warp, rendezvous) {
                self.release_partners(&among(&waiting, rendezvous.present), rendezvous);
            }
        }
    }

    fn release_partners(&mut self, partners: &[Op<'a>], rendezvous: Rendezvous) {
        self.warps[partners[0].group.warp].groups.retain_mut(|group| {
            group.mask &= !rendezvous.present;
            group.mask != 0
        });
        self.complete_collective(partners, rendezvous);
        for op in partners {
            self.resume(op.group);
        }
        self.changes += 1;
    }

    /// Called when no lane of a warp can run, and some wait at a collective. It reports that, and lets
    /// them go on without the lanes that they wait for.
    pub(super) fn break_stalled_collective(&mut self, warp: usize) {
        let waiting = self.waiting_at_collectives(warp);
        let lane = first_lane(waiting.iter().fold(0, |mask, op| mask | op.mask()));
        let Some(stall) = self.ordering.stall_of(warp, lane) else { return };
        let Stall { rendezvous: Rendezvous { members, present }, absent_lane, absent_members } =
            stall;
        let partners = among(&waiting, present);
        let absent =
            self.warps[warp].groups.iter().find(|group| group.mask >> absent_lane & 1 != 0);
        let Some(&absent) = absent else { return };
        let mut op = partners[0];

        op.group.control = op.group.control.join(absent.control);
        let elsewhere = self.op(absent).site;
        self.report_mask(&op, Confidence::Certain, |run| {
            let this = run.thread_name(op.thread(lane));
            let that = run.thread_name(op.thread(absent_lane));
            let line = run.program.line(elsewhere);
            let mut text = format!(
                "{this} waits for the lanes in {members:#010x}, but {that} waits at line {line}"
            );
            if let Some(other_members) = absent_members {
                text += &format!(" with the mask {other_members:#010x}");
            }
            let label = format!("lane {absent_lane} waits here");
            Message::new(text).with_related_unless(elsewhere, op.site, label)
        });
        self.caveats.has_broken_synchronisation = true;
        self.release_partners(&partners, Rendezvous { members: present, present });
    }

    fn report_mask(
        &mut self,
        op: &Op,
        confidence: Confidence,
        word: impl FnOnce(&Self) -> Message,
    ) {
        if !self.caveats.has_broken_synchronisation {
            self.report(Candidate::at(WarpMask, op.site, confidence.under(op.group.control)), word);
        }
    }

    fn complete_collective(&mut self, partners: &[Op<'a>], rendezvous: Rendezvous) {
        let op = &partners[0];
        let warp = op.group.warp;
        if op.step.form.opcode == Opcode::BarWarp {
            self.warps[warp].synchronisations += 1;
        }
        let exited = self.ordering.complete_rendezvous(warp, rendezvous);
        if exited != 0
            && self.log.accepts(WarpMask, Subject::Instruction(op.site), false)
            && let Some((lane, store)) = self.find_skipping_lane(op.group, warp, exited)
        {
            self.report_mask(op, Confidence::Possible, |run| {
                let members = rendezvous.members;
                let thread = run.thread_name(op.thread(lane));
                let line = run.program.line(store);
                let text = format!(
                    "the mask {members:#010x} names {thread}, which skips this and goes on at line {line}"
                );
                Message::new(text).with_related(store, format!("lane {lane} goes on here"))
            });
        }
        self.perform(partners, rendezvous.present);
    }

    /// Reads one input of all partners, as if they were at one instruction.
    fn gather(&mut self, partners: &[Op], index: usize) -> Value {
        let mut all = self.read(&partners[0], &partners[0].inputs[index]);
        for op in &partners[1..] {
            let value = self.read(op, &op.inputs[index]);
            for lane in lanes(op.mask()) {
                all.lanes[lane] = value.lanes[lane];
            }
            all.is_uniform = false;
            all.provenance = all.provenance.join(value.provenance);
        }
        all
    }

    /// Computes the results of a collective among the lanes that are `present`.
    fn perform(&mut self, partners: &[Op], present: Mask) {
        let op = &partners[0];
        let form = op.step.form;
        // Every result depends on who is present, and so on whatever decided that.
        let mut presence = Taint::THREAD;
        if op.group.control.selects_threads {
            presence |= op.group.control.taint;
        }
        let provenance_from = |taint: Taint| Provenance::tainted(taint | presence);
        self.work += 3;
        let results: SmallVec<[Value; 2]> = match form.opcode {
            Opcode::Activemask => {
                smallvec![Value::uniform(present.into(), provenance_from(presence))]
            }
            Opcode::Elect => {
                let leader = first_lane(present);
                let provenance = provenance_from(presence);
                [
                    Value::uniform(leader as u64, provenance),
                    Value::predicate(1 << leader, provenance),
                ]
                .into()
            }
            Opcode::Shfl => self.shuffle(partners, present).into(),
            Opcode::Vote => {
                let votes = self.gather(partners, 0);
                let result = vote(form, present, votes.true_lanes());
                smallvec![Value::uniform(result, provenance_from(votes.taint()))]
            }
            Opcode::Match => {
                let values = self.gather(partners, 0).map(|bits| bits & form.ty().mask());
                let provenance = provenance_from(values.taint());
                let equal_to = |lane: usize| {
                    lanes_where(present, |other| values.lanes[other] == values.lanes[lane])
                };
                let unanimous = if equal_to(first_lane(present)) == present { present } else { 0 };
                self.work += 16;
                let matches = Value::from_fn(provenance, |lane| {
                    u64::from(if form.has(Modifier::All) { unanimous } else { equal_to(lane) })
                });
                [matches, Value::predicate(unanimous, provenance)].into()
            }
            Opcode::Redux => {
                let values = self.gather(partners, 0);
                let total = lanes(present).map(|lane| values.lanes[lane]).reduce(|a, b| {
                    let mut result = [a];
                    if let Some(combine) = op.step.semantics.combine.as_ref() {
                        combine(&mut result, [&[a], &[b], &[a], &[a]]);
                    }
                    result[0]
                });
                smallvec![Value::uniform(total.unwrap_or(0), provenance_from(values.taint()))]
            }
            _ => SmallVec::new(),
        };
        for op in partners {
            for (&slot, value) in op.outputs.iter().zip(&results) {
                self.write(op, slot, value);
            }
        }
    }

    /// Returns the shuffled value, and the predicate that says whether the source lane was in range.
    fn shuffle(&mut self, partners: &[Op], present: Mask) -> [Value; 2] {
        let op = &partners[0];
        let [values, selectors, limits] = [0, 1, 2].map(|index| self.gather(partners, index));
        let in_range: [_; WARP_SIZE] = std::array::from_fn(|lane| {
            shuffle_source(op.step.form, lane as u32, selectors.lanes[lane], limits.lanes[lane])
        });
        let source_lanes = std::array::from_fn(|lane| in_range[lane].unwrap_or(lane as u32));
        let routing = selectors.taint() | limits.taint() | Taint::THREAD;
        let reading_from =
            |sources: Mask| lanes_where(present, |lane| sources >> source_lanes[lane] & 1 != 0);
        // Compilers shuffle a value that all threads have, to tell the assembler so.
        let is_common = values.is_uniform && !values.taint().contains(Taint::THREAD);
        let mut provenance = Provenance {
            taint: if is_common { values.taint() } else { values.taint() | routing },
            undefined: reading_from(values.provenance.undefined),
            origin: values.provenance.origin,
        };
        let undefined = reading_from(!present);
        if undefined != 0 && !routing.is_guessed() {
            let origin =
                self.note_undefined_read(op, undefined, UndefinedSource::Shuffle { source_lanes });
            provenance = Provenance { undefined, origin, ..provenance }.join(provenance);
        }
        [
            Value::from_fn(provenance, |lane| values.lanes[source_lanes[lane] as usize]),
            Value::from_fn(Provenance::tainted(routing), |lane| in_range[lane].is_some().into()),
        ]
    }
}
