//! The rules for statements, and for the values that reach each use of a variable.

use std::slice;

use super::Walk;
use super::graph::Node;
use crate::diagnostic::Checked;
use crate::source::Span;
use crate::tree::{
    Behavior, Block, Case, Expression, ExpressionKind, Origin, Root, Statement, StatementKind,
};
use crate::types::AddressSpace;

/// What some variables hold at one point, in the order of a list of those variables.
type Snapshot = Vec<Node>;

/// A loop or a switch that is being walked, and the jumps to it so far.
pub(super) struct Jumps {
    is_loop: bool,
    variables: Vec<usize>,
    breaks: Vec<Snapshot>,
    continues: Vec<Snapshot>,
}

impl Walk<'_> {
    pub(super) fn body(&mut self) -> Checked {
        let body = &self.function.body;
        self.block(Node::START, body)?;
        if body.behavior.contains(Behavior::NEXT) {
            self.leave_function();
        }
        Ok(())
    }

    /// The variable in `function` memory that a view leads into, and whether it covers all of that.
    pub(super) fn variable(&self, view: &Expression) -> Option<(usize, bool)> {
        view.ty.view().filter(|view| view.space == AddressSpace::Function)?;
        match view.origin(&self.function.locals)? {
            Origin { root: Root::Local(local), is_whole } => Some((local.0, is_whole)),
            Origin { root: Root::Global(_), .. } => None,
        }
    }

    /// Records a write through a view. One that covers only a part of its variable keeps the rest.
    pub(super) fn write(&mut self, view: &Expression, dependencies: Vec<Node>, why: &'static str) {
        let Some((variable, is_whole)) = self.variable(view) else { return };
        let mut written = self.graph.explained(dependencies, (view.span, why));
        if !is_whole {
            written = self.graph.add(vec![written, self.contents[variable]]);
        }
        self.contents[variable] = written;
    }

    /// The variables that a statement may change. No other needs a join after it.
    fn changed_by(&mut self, statement: &Statement) -> Checked<Vec<usize>> {
        let mut variables = Vec::new();
        let mut steps = 0;
        statement.walk(&mut |inner| {
            if let StatementKind::Assign { target, .. } = &inner.kind {
                variables.extend(self.variable(target));
            }
            inner.walk_expressions(&mut |expression| {
                steps += 1;
                if let ExpressionKind::Call(_) = expression.kind {
                    variables.extend(expression.operands.iter().filter_map(|it| self.variable(it)));
                }
            });
        });
        self.budget.spend(steps / 4, statement.span)?;
        let mut variables: Vec<_> = variables.into_iter().map(|(variable, _)| variable).collect();
        variables.sort_unstable();
        variables.dedup();
        Ok(variables)
    }

    fn snapshot(&mut self, variables: &[usize], span: Span) -> Checked<Snapshot> {
        self.budget.spend(4 * variables.len(), span)?;
        Ok(variables.iter().map(|&variable| self.contents[variable]).collect())
    }

    /// Makes each variable hold what it does in any of the snapshots.
    fn merge(&mut self, variables: &[usize], snapshots: &[Snapshot]) {
        for (position, &variable) in variables.iter().enumerate() {
            self.contents[variable] =
                self.graph.join(snapshots.iter().map(|it| it[position]).collect());
        }
    }

    fn leave_function(&mut self) {
        for &(position, output) in &self.outputs {
            self.graph.connect(output, self.contents[position]);
        }
    }

    /// This and those below take the control flow before some code, and give the control flow after it.
    fn block(&mut self, mut flow: Node, block: &Block) -> Checked<Node> {
        for statement in &block.statements {
            flow = self.statement(flow, statement)?;
            if !statement.behavior.contains(Behavior::NEXT) {
                break;
            }
        }
        Ok(flow)
    }

    fn statement(&mut self, flow: Node, statement: &Statement) -> Checked<Node> {
        let name = |local: usize| self.function.locals[local].name;
        match &statement.kind {
            StatementKind::Let(local, value) => {
                let reason = (name(local.0), "this is computed from what follows");
                let value = self.value(flow, value);
                self.values[local.0] = self.graph.explained(vec![value], reason);
            }
            StatementKind::Var(local, value) => {
                let reason = (name(local.0), "this starts with what follows");
                let value = self.value(flow, value);
                self.contents[local.0] = self.graph.explained(vec![value], reason);
            }
            StatementKind::Assign { target, value } => self.assignment(flow, target, value),
            StatementKind::Evaluate(value) => _ = self.value(flow, value),
            StatementKind::If { condition, accept, reject } => {
                return self.branches(
                    flow,
                    statement,
                    condition,
                    &mut [accept, reject].into_iter(),
                );
            }
            StatementKind::Switch { selector, cases } => {
                let mut bodies = cases.iter().map(|Case { body, .. }| body);
                return self.branches(flow, statement, selector, &mut bodies);
            }
            StatementKind::Loop { body, continuing, break_if } => {
                return self.repeat(flow, statement, body, continuing, break_if.as_ref());
            }
            StatementKind::Break | StatementKind::Continue => self.jump(statement)?,
            StatementKind::Return(value) => {
                if let Some(value) = value {
                    let value = self.value(flow, value);
                    self.graph.connect(self.result, value);
                }
                self.budget.spend(self.outputs.len(), statement.span)?;
                self.leave_function();
            }
        }
        Ok(flow)
    }

    fn assignment(&mut self, flow: Node, target: &Expression, value: &Expression) {
        let mut dependencies = vec![self.value(flow, target)];
        // A compound assignment is an operator whose left side loads the target.
        let loaded = value.operands.first().and_then(|left| left.operands.first());
        let is_compound = loaded.is_some_and(|it| matches!(it.kind, ExpressionKind::Target));
        dependencies.extend(is_compound.then(|| self.contents_of(target)));
        dependencies.push(self.value(flow, value));
        self.write(target, dependencies, "this is assigned from, or under, what follows");
    }

    fn jump(&mut self, statement: &Statement) -> Checked {
        let is_break = matches!(statement.kind, StatementKind::Break);
        let Some(depth) = self.jumps.iter().rposition(|target| is_break || target.is_loop) else {
            return Ok(());
        };
        let snapshot = self.snapshot(&self.jumps[depth].variables.clone(), statement.span)?;
        let target = &mut self.jumps[depth];
        if is_break { &mut target.breaks } else { &mut target.continues }.push(snapshot);
        Ok(())
    }

    fn branch_on(&mut self, flow: Node, condition: &Expression) -> Node {
        let value = self.value(flow, condition);
        self.graph.explained(vec![value], (condition.span, "the control flow depends on this"))
    }

    /// An `if` or a `switch`.
    fn branches(
        &mut self,
        flow: Node,
        statement: &Statement,
        selector: &Expression,
        bodies: &mut dyn Iterator<Item = &Block>,
    ) -> Checked<Node> {
        let inner_flow = self.branch_on(flow, selector);
        let variables = self.changed_by(statement)?;
        let before = [self.snapshot(&variables, statement.span)?];
        let is_switch = matches!(statement.kind, StatementKind::Switch { .. });
        if is_switch {
            let variables = variables.clone();
            self.jumps.push(Jumps {
                is_loop: false,
                variables,
                breaks: Vec::new(),
                continues: Vec::new(),
            });
        }
        let mut flows = Vec::new();
        let mut exits = Vec::new();
        for body in bodies {
            self.budget.spend(variables.len(), statement.span)?;
            self.merge(&variables, &before);
            flows.push(self.block(inner_flow, body)?);
            if body.behavior.contains(Behavior::NEXT) {
                exits.push(self.snapshot(&variables, statement.span)?);
            }
        }
        exits.extend(self.jumps.pop_if(|_| is_switch).into_iter().flat_map(|jumps| jumps.breaks));
        self.merge(&variables, &exits);
        if statement.behavior == Behavior::NEXT {
            return Ok(flow);
        }
        Ok(self.graph.explained(flows, (statement.span, "some threads may jump out of this")))
    }

    fn repeat(
        &mut self,
        flow: Node,
        statement: &Statement,
        body: &Block,
        continuing: &Block,
        break_if: Option<&Expression>,
    ) -> Checked<Node> {
        let variables = self.changed_by(statement)?;
        let before = self.snapshot(&variables, statement.span)?;
        // These are what the variables hold when a trip starts.
        let heads: Snapshot = before.into_iter().map(|node| self.graph.add(vec![node])).collect();
        self.merge(&variables, slice::from_ref(&heads));
        let head_flow = self.graph.add(vec![flow]);

        let depth = self.jumps.len();
        self.jumps.push(Jumps {
            is_loop: true,
            variables,
            breaks: Vec::new(),
            continues: Vec::new(),
        });
        let mut end_flow = self.block(head_flow, body)?;
        let Jumps { variables, mut breaks, mut continues, .. } = self.jumps.remove(depth);
        if body.behavior.contains(Behavior::NEXT) {
            continues.push(self.snapshot(&variables, statement.span)?);
        }
        if !continues.is_empty() {
            self.merge(&variables, &continues);
            end_flow = self.block(end_flow, continuing)?;
            if let Some(condition) = break_if {
                end_flow = self.branch_on(end_flow, condition);
                breaks.push(self.snapshot(&variables, statement.span)?);
            }
            self.graph.connect(head_flow, end_flow);
            for (&head, &variable) in heads.iter().zip(&variables) {
                self.graph.connect(head, self.contents[variable]);
            }
        }
        self.merge(&variables, &breaks);
        Ok(if body.behavior.contains(Behavior::RETURN) { end_flow } else { flow })
    }
}
