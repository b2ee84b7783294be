//! Undefined values. Compilers move them about freely, so one is a finding only where it has an effect.

use hal_ptx_ir::PtxBugClass::{UninitRegister, UninitShared, WarpMask};
use hal_ptx_ir::choice::{Choice, only_writes_registers};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{FunctionId, Opcode, Site};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::Run;
use super::report::{Candidate, Confidence, Message};
use super::state::{ControlDependence, Frame, Group, Op, OpenChoice};
use super::value::{Origin, Provenance};
use crate::analysis::routine::Uses;

/// What some lanes read an undefined value from.
#[derive(Clone, Copy)]
pub(super) enum UndefinedSource {
    /// Shared memory that nothing has written, at these offsets in an area.
    Shared { area: usize, offsets: [u32; WARP_SIZE] },
    /// These lanes, which take no part in a shuffle.
    Shuffle { source_lanes: [u32; WARP_SIZE] },
}

/// A load or a shuffle that gave some lanes an undefined value.
#[derive(Clone, Copy)]
pub(super) struct UndefinedRead {
    site: Site,
    warp: usize,
    lanes: Mask,
    source: UndefinedSource,
    control: ControlDependence,
}

impl Run<'_> {
    /// Lists a read whose result is undefined in some lanes, and returns the origin for that result.
    pub(super) fn note_undefined_read(
        &mut self,
        op: &Op,
        lanes: Mask,
        source: UndefinedSource,
    ) -> Origin {
        self.undefined_reads.push(UndefinedRead {
            site: op.site,
            warp: op.group.warp,
            lanes,
            source,
            control: op.group.control,
        });
        Origin::Read(self.undefined_reads.len() as u32 - 1)
    }

    /// Whether a value comes from a register that no instruction writes.
    pub(super) fn is_never_written(&self, origin: Origin) -> bool {
        let Origin::Register(site, slot) = origin else { return false };
        let routine = self.program.routine(FunctionId(site.function));
        !routine.is_some_and(|routine| routine.uses(slot).contains(Uses::WRITTEN))
    }

    /// If an undefined guard only chooses between values, has those become undefined, and returns true.
    #[cold]
    pub(super) fn defer_undefined_condition(&mut self, op: &Op, condition: Provenance) -> bool {
        let routine = self.routine(op.group);
        let instruction = &routine.function.instructions[op.group.index as usize];
        let choice = if only_writes_registers(op.step.form, instruction.destination_count) {
            Some((op.group.index + 1, op.outputs.to_vec()))
        } else if op.step.form.opcode == Opcode::Bra {
            self.work += routine.slot_count() as u64 / 8;
            let choice =
                Choice::at(self.program.module, routine.function, &routine.cfg, op.group.block);
            choice.map(|Choice { join, written }| (join, routine.slots_of(&written)))
        } else {
            None
        };
        let Some((join, slots)) = choice else { return false };
        self.frames[op.group.frame].choices.push(OpenChoice { join, slots, condition });
        true
    }

    /// Ends the choices whose sides meet where a group is.
    #[cold]
    pub(super) fn close_choices(&mut self, group: Group) {
        let Frame { choices, registers, .. } = &mut self.frames[group.frame];
        for OpenChoice { slots, condition, .. } in
            choices.iter_mut().filter(|it| it.join == group.index)
        {
            for &slot in &*slots {
                let provenance = &mut registers[slot as usize].provenance;
                *provenance = condition.within(group.mask).join(*provenance);
            }
            condition.undefined &= !group.mask;
        }
        choices.retain(|choice| choice.condition.undefined != 0);
    }

    /// Reports that an undefined value has reached a `sink` of an instruction, such as "an address".
    #[cold]
    pub(super) fn report_undefined(&mut self, op: &Op, value: Provenance, sink: &str) {
        let lane = first_lane(value.undefined);
        // Any decision on a made-up value might have been the one that skipped the write.
        let confidence = if self.caveats.has_guessed_branch {
            Confidence::InputDependent
        } else {
            Confidence::Certain
        };
        match value.origin {
            Origin::Unread => {}
            Origin::Register(site, slot) => {
                self.report(Candidate::at(UninitRegister, site, confidence), |run| {
                    let routine = run.program.routine(FunctionId(site.function));
                    let name =
                        quoted(&routine.map(|it| it.register_name(slot)).unwrap_or_default());
                    let thread = run.thread_name(op.thread(lane));
                    let cause = format!("{thread} reads {name} before writing it");
                    run.word_undefined(cause, site, op, sink)
                });
            }
            Origin::Read(_) if self.caveats.has_broken_synchronisation => {}
            Origin::Read(index) => {
                let read = self.undefined_reads[index as usize];
                // The value may have moved to another thread since.
                let is_own = read.warp == op.group.warp && read.lanes >> lane & 1 != 0;
                let lane = if is_own { lane } else { first_lane(read.lanes) };
                self.report_undefined_read(op, &read, lane, confidence, sink);
            }
        }
    }

    fn report_undefined_read(
        &mut self,
        op: &Op,
        read: &UndefinedRead,
        lane: usize,
        confidence: Confidence,
        sink: &str,
    ) {
        let site = read.site;
        let thread = read.warp * WARP_SIZE + lane;
        match read.source {
            UndefinedSource::Shared { area, offsets } => {
                let subject = self.area_subject(area);
                let may_have_missed_write = self.caveats.has_cut_loop || self.caveats.has_steered;
                if may_have_missed_write || !self.log.accepts(UninitShared, subject, false) {
                    return;
                }
                // If a part of the array is written, a larger block might have written the rest.
                let is_partly_written = self.is_partly_written(area);
                let confidence = confidence.min(self.certain_unless_shape(is_partly_written));
                self.report(Candidate { class: UninitShared, subject, site, confidence }, |run| {
                    let thread = run.thread_name(thread);
                    let offset = offsets[lane];
                    let name = run.area_name(area);
                    let cause = format!(
                        "{thread} reads offset {offset} of {name}, which no thread has written"
                    );
                    run.word_undefined(cause, site, op, sink)
                });
            }
            UndefinedSource::Shuffle { source_lanes } => {
                let confidence = confidence.under(read.control.join(op.group.control));
                self.report(Candidate::at(WarpMask, site, confidence), |run| {
                    let thread = run.thread_name(thread);
                    let source = source_lanes[lane];
                    let cause =
                        format!("{thread} shuffles from lane {source}, which takes no part");
                    run.word_undefined(cause, site, op, sink)
                });
            }
        }
    }

    /// Adds to the `cause`, which is at `site`, where the value has gone.
    fn word_undefined(&self, cause: String, site: Site, op: &Op, sink: &str) -> Message {
        let line = self.program.line(op.site);
        Message::new(format!("{cause}, and the value reaches {sink} at line {line}"))
            .with_related_unless(op.site, site, format!("the value reaches {sink} here"))
    }
}
