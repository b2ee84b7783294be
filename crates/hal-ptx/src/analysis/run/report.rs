//! Weighing findings, and putting them into words.

use hal_ptx_ir::Category;
use hal_ptx_ir::PtxBugClass::{self, MissingBarrierSync, UninitRegister, UninitShared, WarpMask};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::ir::Site;

use super::Run;
use super::state::{Control, Op};
use super::value::{Marks, Mask, Origin, WARP_SIZE, first_lane, lanes};
use crate::analysis::log::{Entry, Subject};
use crate::analysis::routine::Uses;
use crate::analysis::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sureness {
    /// It happens with this trial's inputs, which a real launch may never have.
    OnInputs,
    /// It happens whatever the inputs, but may do no harm.
    Possible,
    Certain,
}

#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) class: PtxBugClass,
    pub(super) subject: Subject,
    pub(super) site: Site,
    pub(super) sureness: Sureness,
}

/// A load or a shuffle that gave some lanes nothing.
pub(super) struct Undefined {
    pub(super) site: Site,
    pub(super) warp: usize,
    pub(super) lanes: Mask,
    /// Each lane's offset in the area, or else its source lane.
    pub(super) details: [u32; WARP_SIZE],
    pub(super) area: Option<usize>,
    pub(super) control: Control,
}

/// A message, and the other instruction involved with its part.
type Words = (String, Option<(Site, String)>);

impl Run<'_> {
    pub(super) fn report(&mut self, claim: Claim, words: impl FnOnce(&Self) -> Words) {
        self.record(claim, self.is_plain_run() && claim.sureness == Sureness::Certain, words);
    }

    pub(super) fn is_plain_run(&self) -> bool {
        self.plan.trial == Trial::Large && !self.doubts.has_steered
    }

    /// Certain, unless it `takes_threads` that a block of another size may not have.
    pub(super) fn unless_block_decides(&self, takes_threads: bool) -> Sureness {
        if takes_threads && self.plan.is_shape_guessed {
            Sureness::Possible
        } else {
            Sureness::Certain
        }
    }

    pub(super) fn record(
        &mut self,
        claim: Claim,
        is_certain: bool,
        words: impl FnOnce(&Self) -> Words,
    ) {
        let Claim { class, subject, site, sureness } = claim;
        if !self.log.wants(class, subject, is_certain) {
            return;
        }
        let (mut message, related) = words(self);
        let rests_on_inputs =
            !is_certain && (sureness != Sureness::Possible || self.doubts.has_steered);
        if rests_on_inputs && class.category() == Category::Bug {
            let (size, block) =
                (self.plan.trial.size(self.threads as u32), self.plan.trial.block_index());
            message += &match self.doubts.has_steered {
                true => " (on a path that the arguments may rule out)".to_owned(),
                false => format!(
                    " (in block {block}, with made-up data and each integer argument {size})"
                ),
            };
        }
        self.log.add(Entry { class, subject, site, message, related, is_certain, rests_on_inputs });
    }

    /// Drops what only follows from another finding, or from arguments that the kernel cannot take.
    pub(super) fn discard_echoes(&mut self) {
        let raced: Vec<_> = self
            .log
            .entries
            .iter()
            .filter(|entry| entry.class == MissingBarrierSync)
            .map(|entry| entry.subject)
            .collect();
        self.log.entries.retain(|entry| {
            let is_echo = entry.class == UninitShared && raced.contains(&entry.subject);
            let is_far_fetched = entry.rests_on_inputs
                && self.doubts.is_implausible
                && entry.class.category() == Category::Bug;
            !is_echo && !is_far_fetched
        });
    }

    pub(super) fn leave_gap(&mut self, op: &Op, why: &str) {
        let library = self.library;
        self.gap.get_or_insert_with(|| {
            format!("{} at line {} {why}", quoted(&op.step.form.mnemonic), library.line(op.site))
        });
    }

    pub(super) fn thread_name(&self, thread: usize) -> String {
        let [width, height, depth] = self.plan.shape.map(|size| size as usize);
        let (x, y, z) = (thread % width, thread / width % height, thread / (width * height));
        match (height, depth) {
            (1, 1) => format!("thread {x}"),
            (_, 1) => format!("thread ({x},{y})"),
            _ => format!("thread ({x},{y},{z})"),
        }
    }

    pub(super) fn area_name(&self, area: usize) -> String {
        let variable = self.layout.areas[area].variable;
        variable
            .map_or("shared memory".to_owned(), |id| quoted(&self.library.module.variable(id).name))
    }

    /// Names an area alike in all runs.
    pub(super) fn area_key(&self, area: usize) -> u32 {
        self.layout.areas[area].variable.map_or(u32::MAX / 2, |id| id.0)
    }

    /// Remembers that lanes did something, to tell those that go on from those that just exit.
    pub(super) fn note_effect(&mut self, op: &Op) {
        let effect = Some((op.site, self.kernel_instruction(op.group)));
        lanes(op.mask()).for_each(|lane| self.warps[op.group.warp].last_effect[lane] = effect);
    }

    pub(super) fn is_ever_written(&self, origin: Origin) -> bool {
        let Origin::Register(site, slot) = origin else { return true };
        self.library
            .routine(FunctionId(site.function))
            .is_some_and(|routine| routine.uses[slot as usize].contains(Uses::WRITTEN))
    }

    /// An undefined value has reached `purpose`.
    #[cold]
    pub(super) fn report_undefined(&mut self, op: &Op, marks: Marks, purpose: &str) {
        let lane = first_lane(marks.undefined);
        let reaches = |run: &Self| {
            format!("and the value reaches {purpose} at line {}", run.library.line(op.site))
        };
        let related = |site: Site| {
            (site != op.site).then(|| (op.site, format!("the value reaches {purpose} here")))
        };
        // Any decision on an input might have been the one that skipped the write.
        let sureness = if self.doubts.has_decided { Sureness::OnInputs } else { Sureness::Certain };
        match marks.origin {
            Origin::Here => {}
            Origin::Register(site, slot) => {
                self.report(
                    Claim {
                        class: UninitRegister,
                        subject: Subject::Instruction(site),
                        site,
                        sureness,
                    },
                    |run| {
                        let routine = run.library.routine(FunctionId(site.function));
                        let name = quoted(
                            &routine.map(|routine| routine.register_name(slot)).unwrap_or_default(),
                        );
                        (
                            format!(
                                "{} reads {name} before writing it, {}",
                                run.thread_name(op.thread(lane)),
                                reaches(run)
                            ),
                            related(site),
                        )
                    },
                );
            }
            Origin::Listed(index) => {
                let Undefined { site, warp, lanes, details, area, control } =
                    self.undefined[index as usize];
                let lane = if warp == op.group.warp && lanes >> lane & 1 != 0 {
                    lane
                } else {
                    first_lane(lanes)
                };
                let (thread, detail) = (warp * WARP_SIZE + lane, details[lane]);
                match area {
                    _ if self.doubts.is_derailed => {}
                    Some(_) if self.doubts.has_cut_loop || self.doubts.has_steered => {}
                    Some(area)
                        if !self.log.wants(
                            UninitShared,
                            Subject::Variable(self.area_key(area)),
                            false,
                        ) => {}
                    Some(area) => self.report(
                        Claim {
                            class: UninitShared,
                            subject: Subject::Variable(self.area_key(area)),
                            site,
                            sureness: sureness.min(
                                self.unless_block_decides(
                                    self.layout.areas[area].shadow.is_written(),
                                ),
                            ),
                        },
                        |run| {
                            let read = format!(
                                "{} reads offset {detail} of {}",
                                run.thread_name(thread),
                                run.area_name(area)
                            );
                            (
                                format!("{read}, which no thread has written, {}", reaches(run)),
                                related(site),
                            )
                        },
                    ),
                    None => {
                        let is_chosen = control.selects || op.group.control.selects;
                        let sureness = if is_chosen { Sureness::OnInputs } else { sureness };
                        self.report(
                            Claim {
                                class: WarpMask,
                                subject: Subject::Instruction(site),
                                site,
                                sureness,
                            },
                            |run| {
                                (
                                    format!(
                                        "{} shuffles from lane {detail}, which takes no part, {}",
                                        run.thread_name(thread),
                                        reaches(run)
                                    ),
                                    related(site),
                                )
                            },
                        );
                    }
                }
            }
        }
    }
}
