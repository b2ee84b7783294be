//! Control flow, and the member masks that follow from it.
//!
//! A subgroup operation must name the lanes that take part, and the hardware does not keep lanes together. So
//! around such operations the mask is worked out by voting at each branch. A lane that jumps out of a construct
//! first goes to the construct's end, to vote itself out, and goes on from there. A branch that all lanes are
//! known to take alike needs none of this.

use std::collections::BTreeSet;
use std::{mem, slice};

use super::Writer;
use super::syntax::{ALL_LANES, arithmetic_type, negated};
use crate::ir::{Block, Builtin, Case, Function, Loop, Scalar, Statement, Value, continues};

/// A kind of jump, with the number that stands for it in the register of the pending jump.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Jump {
    Break = 1,
    Continue,
    Return,
}

/// Something that the open code is inside of, and that its jumps must heed.
pub(super) enum JumpScope {
    /// One kind of jump ends at this label.
    Target { jump: Jump, label: String },
    /// All lanes reconverge at this label, so every jump passes through it. These have so far.
    Reconvergence { label: String, jumps: BTreeSet<Jump> },
}

/// One case of a switch, with the label that leads to it and the lanes that take it.
struct Arm<'a> {
    case: &'a Case,
    label: Option<String>,
    mask: Option<String>,
}

fn lone_jump(block: &Block) -> Option<Jump> {
    match &block[..] {
        [Statement::Break] => Some(Jump::Break),
        [Statement::Continue] => Some(Jump::Continue),
        [Statement::Return(values)] if values.is_empty() => Some(Jump::Return),
        _ => None,
    }
}

impl Writer<'_> {
    /// The mask that a kernel starts with. The last warp of a block may be short.
    pub(super) fn lanes_present(&mut self) -> String {
        let threads: u32 = self.kernel.block.iter().product();
        if threads.is_multiple_of(32) {
            return ALL_LANES.to_owned();
        }
        let warp = self.builtin(Builtin::SubgroupId);
        let is_last = self.pure(Scalar::Bool, "setp.eq.u32", &[&warp, &(threads / 32).to_string()]);
        let short = format!("{:#x}", (1u32 << (threads % 32)) - 1);
        self.pure(Scalar::U32, "selp.b32", &[&short, ALL_LANES, &is_last])
    }

    pub(super) fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    pub(super) fn place_label(&mut self, label: &str) {
        self.write_back();
        self.forwarded.clear();
        self.code.extend([label, ":\n"]);
    }

    pub(super) fn go_to(&mut self, guard: Option<&str>, label: &str) {
        self.write_back();
        self.emit_if(guard, format!("bra {label}"));
    }

    /// The lanes of the mask where `predicate` holds, if a mask is kept here. All its lanes must come to this vote.
    fn vote(&mut self, predicate: &str) -> Option<String> {
        let mask = self.mask.clone()?;
        Some(self.fresh(Scalar::U32, "vote.sync.ballot.b32", &[predicate, &mask]))
    }

    /// Writes a statement that lanes may diverge in. No mask is kept inside one that has no subgroup operation.
    pub(super) fn construct(&mut self, statement: &Statement, inside: impl FnOnce(&mut Self)) {
        let may_part =
            self.mask.is_some() && self.uniformity.may_leave_in_part(slice::from_ref(statement));
        self.reconverging(may_part, |writer| {
            if writer.mask.is_some() && !writer.subgroup_waits.in_block(slice::from_ref(statement))
            {
                writer.mask = None;
            }
            writer.conditionally(inside);
        });
    }

    /// Writes code that lanes may jump out of, and then finds the mask of those that go on.
    fn reconverging(&mut self, may_part: bool, inside: impl FnOnce(&mut Self)) {
        let Some(mask) = self.mask.clone() else { return inside(self) };
        if !may_part {
            inside(self);
            self.mask = Some(mask);
            return;
        }
        let label = self.new_label();
        self.scopes.push(JumpScope::Reconvergence { label, jumps: BTreeSet::new() });
        inside(self);
        self.mask = Some(mask);
        let Some(JumpScope::Reconvergence { label, jumps }) = self.scopes.pop() else { return };
        if jumps.is_empty() {
            return;
        }
        self.place_label(&label);
        let pending = self.pending_jump.clone();
        let stays = self.fresh(Scalar::Bool, "setp.eq.u32", &[&pending, "0"]);
        self.mask = self.vote(&stays);
        for jump in jumps {
            let takes =
                self.fresh(Scalar::Bool, "setp.eq.u32", &[&pending, &(jump as u8).to_string()]);
            self.emit_if(Some(&takes), format!("mov.u32 {pending}, 0"));
            self.jump(jump, Some(&takes));
        }
    }

    /// Writes code whose end is where one kind of jump goes.
    fn with_target(&mut self, jump: Jump, inside: impl FnOnce(&mut Self)) {
        let label = self.new_label();
        self.scopes.push(JumpScope::Target { jump, label: label.clone() });
        inside(self);
        self.scopes.pop();
        // A branch to the very next instruction is left out.
        if let Some(before) = self.code.strip_suffix(&format!("    bra {label};\n")) {
            self.code.truncate(before.len());
        }
        self.place_label(&label);
    }

    pub(super) fn jump(&mut self, jump: Jump, guard: Option<&str>) {
        for scope in self.scopes.iter_mut().rev() {
            match scope {
                JumpScope::Target { jump: kind, label } if *kind == jump => {
                    let label = label.clone();
                    return self.go_to(guard, &label);
                }
                JumpScope::Target { .. } => {}
                JumpScope::Reconvergence { label, jumps } => {
                    jumps.insert(jump);
                    let label = label.clone();
                    self.emit_if(guard, format!("mov.u32 {}, {}", self.pending_jump, jump as u8));
                    return self.go_to(guard, &label);
                }
            }
        }
        // Only a return from the entry point has no scope to go to.
        self.emit_if(guard, "ret");
    }

    fn jump_if(&mut self, jump: Jump, condition: &str, is_uniform: bool) {
        if !is_uniform {
            self.mask = self.vote(&negated(condition));
        }
        self.jump(jump, Some(condition));
    }

    /// Votes before a branch, so that each lane has the mask of the side that it takes.
    fn split_mask(&mut self, condition: &str) {
        if let Some(whole) = self.mask.clone()
            && let Some(side) = self.vote(condition)
        {
            self.emit_if(Some(&negated(condition)), format!("xor.b32 {side}, {side}, {whole}"));
            self.mask = Some(side);
        }
    }

    pub(super) fn branch(
        &mut self,
        statement: &Statement,
        condition: Value,
        accept: &Block,
        reject: &Block,
    ) {
        let is_uniform = self.uniformity.is_uniform(condition);
        let condition = self.value(condition);
        let (condition, first, second) = if accept.is_empty() {
            (negated(&condition), reject, accept)
        } else {
            (condition, accept, reject)
        };
        match lone_jump(first) {
            Some(jump) if second.is_empty() => self.jump_if(jump, &condition, is_uniform),
            _ => self.construct(statement, |writer| {
                if !is_uniform {
                    writer.split_mask(&condition);
                }
                writer.arms(&condition, first, second);
            }),
        }
    }

    fn arms(&mut self, condition: &str, first: &Block, second: &Block) {
        let mask = self.mask.clone();
        let after_first = self.new_label();
        self.go_to(Some(&negated(condition)), &after_first);
        self.conditionally(|writer| writer.block(first));
        if second.is_empty() {
            return self.place_label(&after_first);
        }
        let end = self.new_label();
        if !first.last().is_some_and(Statement::is_terminator) {
            self.go_to(None, &end);
        }
        self.place_label(&after_first);
        self.mask = mask;
        self.block(second);
        self.place_label(&end);
    }

    /// Whether the selector equals any of some constants. There is no predicate if there are none.
    fn equals_any(&mut self, selector: &str, constants: &[Value]) -> Option<String> {
        let mut any: Option<String> = None;
        for &constant in constants {
            let opcode = format!("setp.eq.{}", arithmetic_type(constant.scalar()));
            let constant = self.value(constant);
            let equal = self.fresh(Scalar::Bool, &opcode, &[selector, &constant]);
            any = Some(match any {
                Some(earlier) => self.fresh(Scalar::Bool, "or.pred", &[&earlier, &equal]),
                None => equal,
            });
        }
        any
    }

    pub(super) fn switch(&mut self, selector: Value, cases: &[Case]) {
        let is_uniform = self.uniformity.is_uniform(selector);
        let selector = self.value(selector);
        let mut arms = Vec::new();
        for case in cases.iter().filter(|case| !case.is_default) {
            let Some(is_chosen) = self.equals_any(&selector, &case.values) else { continue };
            let label = self.new_label();
            if !is_uniform {
                self.split_mask(&is_chosen);
            }
            self.go_to(Some(&is_chosen), &label);
            arms.push(Arm { case, label: Some(label), mask: self.mask.clone() });
        }
        // The lanes that no test has taken fall into the default, which therefore comes first.
        if let Some(case) = cases.iter().find(|case| case.is_default) {
            arms.insert(0, Arm { case, label: None, mask: self.mask.clone() });
        }
        self.with_target(Jump::Break, |writer| {
            for Arm { case, label, mask } in arms {
                if let Some(label) = label {
                    writer.place_label(&label);
                }
                writer.mask = mask;
                writer.conditionally(|writer| writer.block(&case.body));
                if !case.body.last().is_some_and(Statement::is_terminator) {
                    writer.jump(Jump::Break, None);
                }
            }
        });
    }

    pub(super) fn repeat(&mut self, repeat: &Loop) {
        // This register carries the mask from the end of each trip to the start of the next.
        let carried = self.mask.clone().filter(|_| self.uniformity.may_part_in(repeat));
        let looping = carried.map(|mask| self.fresh(Scalar::U32, "mov.b32", &[&mask]));
        if looping.is_some() {
            self.mask.clone_from(&looping);
        }
        let head = self.new_label();
        self.place_label(&head);
        if repeat.is_cold {
            self.emit(".pragma \"nounroll\"");
        }
        self.with_target(Jump::Break, |writer| {
            let body =
                |writer: &mut Self| writer.conditionally(|writer| writer.block(&repeat.body));
            if continues(&repeat.body) {
                writer.reconverging(looping.is_some(), |writer| {
                    writer.with_target(Jump::Continue, body)
                });
            } else {
                body(writer);
            }
            writer.block(&repeat.continuing);
            if let Some(condition) = repeat.exit_if {
                let is_uniform = writer.uniformity.is_uniform(condition);
                let condition = writer.value(condition);
                writer.jump_if(Jump::Break, &condition, is_uniform);
            }
            if let (Some(looping), Some(mask)) = (looping, &writer.mask) {
                writer.emit(format!("mov.b32 {looping}, {mask}"));
            }
            writer.go_to(None, &head);
        });
    }

    pub(super) fn inline(
        &mut self,
        function: &Function,
        arguments: Vec<String>,
        results: &[Value],
    ) {
        for (&param, argument) in function.params.iter().zip(arguments) {
            self.define(param, argument);
        }
        let registers = results.iter().map(|result| self.register(result.scalar())).collect();
        let outer = mem::replace(&mut self.results, registers);
        self.with_target(Jump::Return, |writer| writer.block(&function.body));
        for (&result, register) in results.iter().zip(mem::replace(&mut self.results, outer)) {
            self.define(result, register);
        }
    }
}
