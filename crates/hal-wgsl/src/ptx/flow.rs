//! Statements and control flow.
//!
//! A subgroup operation must name the lanes that take part, and the hardware does not keep lanes
//! together. So around such operations the mask is worked out by voting at each branch. A lane that
//! jumps out of a construct first goes to its end, to vote itself out, and goes on from there.

use std::collections::BTreeSet;
use std::mem;

use super::{Needs, Writer, moved, typed};
use crate::ir::{Block, Builtin, Case, Function, Scalar, Statement, Value, walk};

pub(super) const ALL_LANES: &str = "0xffffffff";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Jump {
    Break = 1,
    Continue,
    Return,
}

pub(super) enum Scope {
    /// Where a kind of jump ends.
    Target(Jump, String),
    /// Where all lanes meet again, and the jumps that pass through there.
    Meeting(String, BTreeSet<Jump>),
}

fn lone_jump(block: &Block) -> Option<Jump> {
    match &block[..] {
        [Statement::Break] => Some(Jump::Break),
        [Statement::Continue] => Some(Jump::Continue),
        [Statement::Return(values)] if values.is_empty() => Some(Jump::Return),
        _ => None,
    }
}

fn negated(predicate: &str) -> String {
    predicate.strip_prefix('!').map_or_else(|| format!("!{predicate}"), str::to_owned)
}

impl Writer<'_, '_> {
    pub(super) fn kernel_body(&mut self) {
        let functions = &self.kernel.functions;
        for function in functions {
            self.cooperates.push(self.has_subgroup_work(&function.body));
        }
        if self.cooperates.last() == Some(&true) {
            self.need(Needs::MEMBER_MASKS);
            self.leaving = self.fresh(Scalar::U32, "mov.u32", &["0"]);
            self.mask = Some(self.lanes_present());
        }
        functions.last().inspect(|entry| self.block(&entry.body));
        if !self.code.ends_with("    ret;\n") {
            self.emit("ret");
        }
    }

    /// The last warp of a block may be short.
    fn lanes_present(&mut self) -> String {
        let threads: u32 = self.kernel.block.iter().product();
        if threads.is_multiple_of(32) {
            return ALL_LANES.to_owned();
        }
        let warp = self.builtin(Builtin::SubgroupId);
        let is_last = self.pure(Scalar::Bool, "setp.eq.u32", &[&warp, &(threads / 32).to_string()]);
        let short = format!("{:#x}", (1u32 << (threads % 32)) - 1);
        self.pure(Scalar::U32, "selp.b32", &[&short, ALL_LANES, &is_last])
    }

    fn has_subgroup_work(&self, block: &[Statement]) -> bool {
        let mut has = false;
        walk(block, &mut |statement| {
            has |= match statement {
                Statement::Subgroup { .. } => true,
                Statement::Barrier(barrier) => !barrier.whole_group,
                Statement::Call { function, .. } => self.cooperates[*function],
                _ => false,
            }
        });
        has
    }

    pub(super) fn label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    pub(super) fn mark(&mut self, label: &str) {
        self.write_back();
        self.held.clear();
        self.code.extend([label, ":\n"]);
    }

    pub(super) fn go_to(&mut self, guard: Option<&str>, label: &str) {
        self.write_back();
        self.emit_if(guard, format!("bra {label}"));
    }

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Compute { result, op, operands } => {
                let (of, operands) = (operands.first().unwrap_or(result).ty, self.list(operands));
                let operands: Vec<_> = operands.iter().map(String::as_str).collect();
                let operand = self.compute(*op, of, result.ty, &operands);
                self.define(*result, operand);
            }
            Statement::Load { results, address } => self.load(results, address),
            Statement::Store { address, values } => self.store(address, values),
            Statement::Atomic { result, op, address, operands } => {
                self.atomic(*result, *op, address, operands)
            }
            Statement::Subgroup { results, op, operands } => self.subgroup(results, *op, operands),
            Statement::Image { results, op, image, operands } => {
                self.image(results, *op, *image, operands)
            }
            Statement::Barrier(barrier) => {
                self.locate(barrier.span);
                match &self.mask {
                    Some(mask) if !barrier.whole_group => {
                        self.emit(format!("bar.warp.sync {mask}"))
                    }
                    _ => self.emit("bar.sync 0"),
                }
            }
            Statement::Break => self.jump(Jump::Break, None),
            Statement::Continue => self.jump(Jump::Continue, None),
            Statement::Return(values) => {
                for (register, &value) in self.results.clone().iter().zip(values) {
                    let operand = self.value(value);
                    self.emit(format!("mov.{} {register}, {operand}", moved(value.ty)));
                }
                self.jump(Jump::Return, None);
            }
            Statement::If { condition, accept, reject } => {
                let condition = self.value(*condition);
                let (condition, first, second) = match accept.is_empty() {
                    true => (negated(&condition), reject, accept),
                    false => (condition, accept, reject),
                };
                match lone_jump(first).filter(|_| second.is_empty()) {
                    Some(jump) => self.leave_if(jump, &condition),
                    None => {
                        self.construct(statement, |writer| writer.branch(&condition, first, second))
                    }
                }
            }
            Statement::Switch { selector, cases } => {
                self.construct(statement, |writer| writer.switch(*selector, cases))
            }
            Statement::Loop { body, continuing, exit_if } => {
                self.construct(statement, |writer| writer.repeat(body, continuing, *exit_if))
            }
            Statement::Call { results, function, arguments } => {
                let (function, arguments) =
                    (&self.kernel.functions[*function], self.list(arguments));
                self.construct(statement, |writer| writer.inline(function, arguments, results));
            }
        }
    }

    /// The lanes of the mask where `predicate` holds. All of them must come here.
    fn poll(&mut self, predicate: &str) -> Option<String> {
        let mask = self.mask.clone()?;
        Some(self.fresh(Scalar::U32, "vote.sync.ballot.b32", &[predicate, &mask]))
    }

    fn construct(&mut self, statement: &Statement, inside: impl FnOnce(&mut Self)) {
        self.meeting_after(|writer| {
            if writer.mask.is_some() && !writer.has_subgroup_work(std::slice::from_ref(statement)) {
                writer.mask = None;
            }
            writer.apart(inside);
        });
    }

    /// Writes code that lanes may part in, and then finds the mask of those that go on.
    fn meeting_after(&mut self, inside: impl FnOnce(&mut Self)) {
        let Some(mask) = self.mask.clone() else { return inside(self) };
        let label = self.label();
        self.scopes.push(Scope::Meeting(label.clone(), BTreeSet::new()));
        inside(self);
        self.mask = Some(mask);
        let Some(Scope::Meeting(_, jumps)) = self.scopes.pop() else { return };
        if jumps.is_empty() {
            return;
        }
        self.mark(&label);
        let leaving = self.leaving.clone();
        let stays = self.fresh(Scalar::Bool, "setp.eq.u32", &[&leaving, "0"]);
        self.mask = self.poll(&stays);
        for jump in jumps {
            let takes =
                self.fresh(Scalar::Bool, "setp.eq.u32", &[&leaving, &(jump as u8).to_string()]);
            self.emit_if(Some(&takes), format!("mov.u32 {leaving}, 0"));
            self.jump(jump, Some(&takes));
        }
    }

    /// Writes code that a kind of jump goes to the end of.
    fn ending(&mut self, jump: Jump, inside: impl FnOnce(&mut Self)) {
        let label = self.label();
        self.scopes.push(Scope::Target(jump, label.clone()));
        inside(self);
        self.scopes.pop();
        let needless = format!("    bra {label};\n");
        self.code.truncate(self.code.strip_suffix(&needless).map_or(self.code.len(), str::len));
        self.mark(&label);
    }

    fn jump(&mut self, jump: Jump, guard: Option<&str>) {
        let next = self.scopes.iter_mut().rev().find_map(|scope| match scope {
            Scope::Target(kind, label) => (*kind == jump).then(|| (label.clone(), false)),
            Scope::Meeting(label, jumps) => {
                jumps.insert(jump);
                Some((label.clone(), true))
            }
        });
        let Some((label, is_on_the_way)) = next else { return self.emit_if(guard, "ret") };
        if is_on_the_way {
            self.emit_if(guard, format!("mov.u32 {}, {}", self.leaving, jump as u8));
        }
        self.go_to(guard, &label);
    }

    fn leave_if(&mut self, jump: Jump, condition: &str) {
        self.mask = self.poll(&negated(condition));
        self.jump(jump, Some(condition));
    }

    /// Votes for the mask of each side of a branch, which each lane then has for its own side.
    fn part(&mut self, condition: &str) {
        if let Some((mask, ayes)) = self.mask.clone().zip(self.poll(condition)) {
            self.emit_if(Some(&negated(condition)), format!("xor.b32 {ayes}, {ayes}, {mask}"));
            self.mask = Some(ayes);
        }
    }

    fn branch(&mut self, condition: &str, first: &Block, second: &Block) {
        self.part(condition);
        let (mask, mut end) = (self.mask.clone(), self.label());
        self.go_to(Some(&negated(condition)), &end);
        self.apart(|writer| writer.block(first));
        if !second.is_empty() {
            let otherwise = mem::replace(&mut end, self.label());
            if !first.last().is_some_and(Statement::leaves_block) {
                self.go_to(None, &end);
            }
            self.mark(&otherwise);
            self.mask = mask;
            self.block(second);
        }
        self.mark(&end);
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let (compare, selector) = (format!("setp.eq.{}", typed(selector.ty)), self.value(selector));
        let (default, others): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.is_default);
        let mut arms = Vec::new();
        for case in others {
            let mut matches: Option<String> = None;
            for value in self.list(&case.values) {
                let equal = self.fresh(Scalar::Bool, &compare, &[&selector, &value]);
                matches = Some(match matches {
                    Some(earlier) => self.fresh(Scalar::Bool, "or.pred", &[&earlier, &equal]),
                    None => equal,
                });
            }
            let (Some(matches), label) = (matches, self.label()) else { continue };
            self.part(&matches);
            self.go_to(Some(&matches), &label);
            arms.push((case, Some(label), self.mask.clone()));
        }
        let default = default.into_iter().map(|case| (case, None, self.mask.clone()));
        let arms: Vec<_> = default.chain(arms).collect();
        self.ending(Jump::Break, |writer| {
            for (case, label, mask) in arms {
                label.inspect(|label| writer.mark(label));
                writer.mask = mask;
                writer.apart(|writer| writer.block(&case.body));
                if !case.body.last().is_some_and(Statement::leaves_block) {
                    writer.jump(Jump::Break, None);
                }
            }
        });
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, exit_if: Option<Value>) {
        let looping = self.mask.clone().map(|mask| self.fresh(Scalar::U32, "mov.b32", &[&mask]));
        self.mask.clone_from(&looping);
        let head = self.label();
        self.mark(&head);
        self.ending(Jump::Break, |writer| {
            if crate::passes::continues(body) {
                writer.meeting_after(|writer| {
                    writer
                        .ending(Jump::Continue, |writer| writer.apart(|writer| writer.block(body)))
                });
            } else {
                writer.apart(|writer| writer.block(body));
            }
            writer.block(continuing);
            if let Some(condition) = exit_if.map(|condition| writer.value(condition)) {
                writer.leave_if(Jump::Break, &condition);
            }
            if let Some((looping, mask)) = looping.zip(writer.mask.clone()) {
                writer.emit(format!("mov.b32 {looping}, {mask}"));
            }
            writer.go_to(None, &head);
        });
    }

    fn inline(&mut self, function: &Function, arguments: Vec<String>, results: &[Value]) {
        for (&param, argument) in function.params.iter().zip(arguments) {
            self.define(param, argument);
        }
        let registers: Vec<_> = results.iter().map(|result| self.register(result.ty)).collect();
        let outer = mem::replace(&mut self.results, registers);
        self.ending(Jump::Return, |writer| writer.block(&function.body));
        for (&result, register) in results.iter().zip(mem::replace(&mut self.results, outer)) {
            self.define(result, register);
        }
    }
}
