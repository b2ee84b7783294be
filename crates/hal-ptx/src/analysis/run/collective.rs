//! Instructions that the lanes of a warp execute together.

use hal_ptx_ir::PtxBugClass::WarpMask;
use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::semantics::{shuffle_source, vote};
use smallvec::SmallVec;

use super::Run;
use super::report::{Claim, Sureness};
use super::state::{Group, Op, Status};
use super::value::{Marks, Mask, Taint, Value, WARP_SIZE, first_lane, lanes, lanes_where};
use crate::analysis::log::Subject;

impl<'a> Run<'a> {
    /// Gives whether the lanes go straight on.
    pub(super) fn reach_collective(&mut self, op: &Op<'a>) -> bool {
        let (warp, mask) = (op.group.warp, op.mask());
        let Some(members) = op.inputs.last().filter(|_| op.step.form.has(Modifier::Sync)) else {
            self.perform(&[*op], mask, op.group.control.taint);
            return true;
        };
        let members = self.consume(op, members, "a member mask");
        let mut op = *op;
        if members.marks.taint.is_guessed() {
            self.doubts.heeded |= members.marks.taint;
            (op.group.control.selects, op.group.control.taint) =
                (true, op.group.control.taint | members.marks.taint & Taint::GUESSED);
        }
        let named = |lane: usize| members.lanes[lane] as Mask;
        let strangers = lanes_where(mask, |lane| named(lane) >> lane & 1 == 0);
        if strangers != 0 {
            let lane = first_lane(strangers);
            self.report_mask(&op, Sureness::Certain, None, |run| {
                format!("{} executes this with the mask {:#010x}, which leaves out its own lane, {lane}", run.thread_name(op.thread(lane)), named(lane))
            });
            self.doubts.is_derailed = true;
        }
        if members.is_uniform && named(0) & self.warps[warp].living == mask {
            self.complete(&[op], named(0));
            return true;
        }
        lanes(mask).for_each(|lane| {
            self.warps[warp].members[lane] = if strangers == 0 { named(lane) } else { mask }
        });
        self.park(op.group, Status::Collective);
        self.resolve_collectives(warp);
        false
    }

    fn waiting(&self, warp: usize) -> SmallVec<[Op<'a>; 2]> {
        let groups =
            self.warps[warp].groups.iter().filter(|group| group.status == Status::Collective);
        groups.map(|&group| self.op(group)).collect()
    }

    /// The lanes that wait with the same mask as `lane`, at the same kind of instruction.
    fn partners(&self, warp: usize, waiting: &[Op<'a>], lane: usize) -> SmallVec<[Op<'a>; 2]> {
        let members = &self.warps[warp].members;
        let kind = |op: &Op| (op.step.form.opcode, op.step.form.modifiers);
        let own = waiting.iter().find(|op| op.mask() >> lane & 1 != 0).map(kind);
        let narrowed = waiting.iter().filter(|op| Some(kind(op)) == own).map(|op| {
            let mask = lanes_where(op.mask(), |other| members[other] == members[lane]);
            Op { group: Group { mask, ..op.group }, ..*op }
        });
        narrowed.filter(|op| op.mask() != 0).collect()
    }

    /// Completes each collective whose living members have all come.
    pub(super) fn resolve_collectives(&mut self, warp: usize) {
        let waiting = self.waiting(warp);
        let mut rest = union(&waiting);
        while rest != 0 {
            let (partners, named) = (
                self.partners(warp, &waiting, first_lane(rest)),
                self.warps[warp].members[first_lane(rest)],
            );
            rest &= !union(&partners);
            self.work += waiting.len() as u64;
            if named & self.warps[warp].living == union(&partners) {
                self.release_partners(&partners, named);
            }
        }
    }

    fn release_partners(&mut self, partners: &[Op<'a>], named: Mask) {
        let groups = &mut self.warps[partners[0].group.warp].groups;
        groups.iter_mut().for_each(|group| group.mask &= !union(partners));
        groups.retain(|group| group.mask != 0);
        self.complete(partners, named);
        partners.iter().for_each(|op| self.resume(op.group));
        self.changes += 1;
    }

    /// No lane of the warp can move, and some wait at a collective: reports it, and lets them go.
    pub(super) fn break_collective(&mut self, warp: usize) {
        let waiting = self.waiting(warp);
        let lane = first_lane(union(&waiting));
        let (partners, named) =
            (self.partners(warp, &waiting, lane), self.warps[warp].members[lane]);
        let absent = first_lane(named & self.warps[warp].living & !union(&partners));
        let elsewhere = self.warps[warp]
            .groups
            .iter()
            .find(|group| group.mask >> absent & 1 != 0)
            .map(|&group| self.op(group));
        if let (Some(&(mut op)), Some(other)) = (partners.first(), elsewhere) {
            op.group.control = op.group.control.and(other.group.control);
            let (line, other_mask) =
                (self.library.line(other.site), self.warps[warp].members[absent]);
            let how = if other.group.status == Status::Collective {
                format!(" with the mask {other_mask:#010x}")
            } else {
                String::new()
            };
            let related =
                (other.site != op.site).then(|| (other.site, format!("lane {absent} waits here")));
            self.report_mask(&op, Sureness::Certain, related, |run| {
                format!(
                    "{} waits for the lanes in {named:#010x}, but {} waits at line {line}{how}",
                    run.thread_name(op.thread(lane)),
                    run.thread_name(op.thread(absent))
                )
            });
            self.doubts.is_derailed = true;
            self.release_partners(&partners, union(&partners));
        }
    }

    fn report_mask(
        &mut self,
        op: &Op,
        most: Sureness,
        related: Option<(hal_ptx_ir::ir::Site, String)>,
        message: impl FnOnce(&Self) -> String,
    ) {
        let sureness = if op.group.control.selects { Sureness::OnInputs } else { most };
        if !self.doubts.is_derailed {
            self.report(
                Claim {
                    class: WarpMask,
                    subject: Subject::Instruction(op.site),
                    site: op.site,
                    sureness,
                },
                |run| (message(run), related),
            );
        }
    }

    fn complete(&mut self, partners: &[Op<'a>], named: Mask) {
        let (op, present) = (&partners[0], union(partners));
        let warp = &mut self.warps[op.group.warp];
        warp.synchronisations += u32::from(op.step.form.opcode == Opcode::BarWarp);
        let exited = named & warp.present & !warp.living;
        // Only `bar.warp.sync` promises to order memory, but in practice they all do.
        self.order.synchronise_lanes(op.group.warp, present | named & !warp.living);
        if exited != 0
            && self.log.wants(WarpMask, Subject::Instruction(op.site), false)
            && let Some((lane, site)) = self.went_on(op.group, op.group.warp, exited)
        {
            let related = Some((site, format!("lane {lane} goes on here")));
            self.report_mask(op, Sureness::Possible, related, |run| {
                format!(
                    "the mask {named:#010x} names {}, which skips this and goes on at line {}",
                    run.thread_name(op.thread(lane)),
                    run.library.line(site)
                )
            });
        }
        self.perform(partners, present, op.group.control.taint);
    }

    /// One input of all partners, as if they were at one instruction.
    fn gather(&mut self, partners: &[Op], index: usize) -> Value {
        let mut all = self.read(&partners[0], &partners[0].inputs[index]);
        for op in &partners[1..] {
            let value = self.read(op, &op.inputs[index]);
            lanes(op.mask()).for_each(|lane| all.lanes[lane] = value.lanes[lane]);
            (all.is_uniform, all.marks) = (false, all.marks.and(value.marks));
        }
        all
    }

    /// `chosen` is the taint of whatever decided who is present.
    fn perform(&mut self, partners: &[Op], present: Mask, chosen: Taint) {
        let op = &partners[0];
        let form = op.step.form;
        let chosen = if op.group.control.selects { chosen } else { Taint::empty() } | Taint::THREAD;
        let marks = |value: &Value| Marks::tainted(value.marks.taint | chosen);
        let flag =
            |holds: Mask, marks: Marks| Value::each(marks, |lane| u64::from(holds >> lane & 1));
        self.work += 3;
        let results: [Option<Value>; 2] = match form.opcode {
            Opcode::Activemask => {
                [Some(Value::uniform(present.into(), Marks::tainted(chosen))), None]
            }
            Opcode::Elect => [
                Some(Value::uniform(first_lane(present) as u64, Marks::tainted(chosen))),
                Some(flag(1 << first_lane(present), Marks::tainted(chosen))),
            ],
            Opcode::Shfl => self.shuffle(partners, present).map(Some),
            Opcode::Vote => {
                let votes = self.gather(partners, 0);
                [Some(Value::uniform(vote(form, present, votes.truths()), marks(&votes))), None]
            }
            Opcode::Match => {
                let values = self.gather(partners, 0).map(|bits| bits & form.ty().mask());
                let alike = |lane: usize| {
                    lanes_where(present, |other| values.lanes[other] == values.lanes[lane])
                };
                let all = if alike(first_lane(present)) == present { present } else { 0 };
                self.work += 16;
                [
                    Some(Value::each(marks(&values), |lane| {
                        if form.has(Modifier::All) { all } else { alike(lane) }.into()
                    })),
                    Some(flag(all, marks(&values))),
                ]
            }
            Opcode::Redux => {
                let values = self.gather(partners, 0);
                let total = lanes(present).map(|lane| values.lanes[lane]).reduce(|a, b| {
                    let mut result = [a];
                    op.step.update.inspect(|update| update(&mut result, [&[a], &[b], &[a], &[a]]));
                    result[0]
                });
                [total.map(|total| Value::uniform(total, marks(&values))), None]
            }
            _ => [None, None],
        };
        for op in partners {
            op.outputs
                .iter()
                .zip(results.iter().flatten())
                .for_each(|(&slot, value)| self.write(op, slot, value));
        }
    }

    fn shuffle(&mut self, partners: &[Op], present: Mask) -> [Value; 2] {
        let op = &partners[0];
        let [a, b, c] = [0, 1, 2].map(|index| self.gather(partners, index));
        let found: [_; WARP_SIZE] = std::array::from_fn(|lane| {
            shuffle_source(op.step.form, lane as u32, b.lanes[lane], c.lanes[lane])
        });
        let sources: [u32; WARP_SIZE] =
            std::array::from_fn(|lane| found[lane].unwrap_or(lane as u32));
        let route = b.marks.taint | c.marks.taint | Taint::THREAD;
        let mut marks = Marks {
            taint: a.marks.taint | route,
            undefined: lanes_where(present, |lane| a.marks.undefined >> sources[lane] & 1 != 0),
            ..a.marks
        };
        let absent = lanes_where(present, |lane| present >> sources[lane] & 1 == 0);
        if absent != 0 && !route.is_guessed() {
            marks = Marks {
                undefined: absent,
                origin: self.list_undefined(op, absent, sources, None),
                ..marks
            }
            .and(marks);
        }
        let value = Value::each(marks, |lane| a.lanes[sources[lane] as usize]);
        [value, Value::each(Marks::tainted(route), |lane| found[lane].is_some().into())]
    }
}

fn union(ops: &[Op]) -> Mask {
    ops.iter().fold(0, |mask, op| mask | op.mask())
}
