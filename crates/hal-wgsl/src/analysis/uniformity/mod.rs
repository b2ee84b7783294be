//! The specification's uniformity analysis: all threads must reach a barrier, or a subgroup function, together.
//!
//! Each function becomes a graph of what depends on what. A place that must be uniform is wrong if it reaches
//! something that varies. If it reaches only the function's inputs, the requirement passes to the callers.

mod expression;
mod graph;
mod statement;
mod summary;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::graph::{Chain, Graph, Node};
use self::summary::{Dependencies, Input, Requirement, Scope, Subject, Summary};
use super::budget::Budget;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Severity, error};
use crate::link::{DeclarationId, Linked};
use crate::source::Span;
use crate::tree::{EntryPoint, Function, Parameter, Program};
use crate::types::{AddressSpace, BuiltinValue, Type};

/// A long chain is shown by so many of its first steps, and as many of its last.
const SHOWN_STEPS: usize = 4;

/// Builds the graph of one function.
struct Walk<'a> {
    scope: Scope,
    function: &'a Function,
    summaries: &'a HashMap<DeclarationId, Summary>,
    budget: &'a mut Budget,
    graph: Graph,
    /// For each local, its value. For a variable or a pointer, that is where it points.
    values: Vec<Node>,
    /// For each variable, and each parameter that points into `function` memory, what it holds now.
    contents: Vec<Node>,
    inputs: Vec<(Input, Node)>,
    result: Node,
    /// What each parameter that points into `function` memory holds when the function returns.
    outputs: Vec<(usize, Node)>,
    /// The places that must be uniform.
    demands: BTreeMap<Node, Requirement>,
    jumps: Vec<statement::Jumps>,
}

/// Gives the functions whose barriers are uniform only while the read-only buffers do not change.
pub(super) fn check(
    linked: &Linked,
    program: &Program,
    budget: &mut Budget,
    diagnostics: &mut Diagnostics,
) -> Checked<HashSet<DeclarationId>> {
    let mut steered = HashSet::new();
    for scope in
        [Scope::Workgroup].into_iter().chain(program.uses_subgroups.then_some(Scope::Subgroup))
    {
        let mut summaries = HashMap::new();
        for &id in &linked.order {
            let function =
                program.function(id).filter(|it| it.entry_point != Some(EntryPoint::Render));
            let Some(function) = function else { continue };
            let mut walk = Walk::new(scope, function, &summaries, budget);
            walk.body()?;
            let summary = walk.summarize(diagnostics)?;
            if scope == Scope::Workgroup
                && summary.requirements.iter().any(|it| it.0 == Input::Buffers)
            {
                steered.insert(id);
            }
            summaries.insert(id, summary);
        }
    }
    Ok(steered)
}

impl<'a> Walk<'a> {
    fn new(
        scope: Scope,
        function: &'a Function,
        summaries: &'a HashMap<DeclarationId, Summary>,
        budget: &'a mut Budget,
    ) -> Self {
        let mut graph = Graph::new();
        let mut walk = Self {
            scope,
            function,
            summaries,
            budget,
            result: graph.add(Vec::new()),
            graph,
            values: vec![Node::START; function.locals.len()],
            contents: vec![Node::START; function.locals.len()],
            inputs: vec![(Input::Flow, Node::START), (Input::Buffers, Node::BUFFERS)],
            outputs: Vec::new(),
            demands: BTreeMap::new(),
            jumps: Vec::new(),
        };
        for (position, parameter) in function.parameters.iter().enumerate() {
            walk.parameter(position, parameter);
        }
        walk
    }

    fn input(&mut self, input: Input) -> Node {
        let node = self.graph.add(Vec::new());
        self.inputs.push((input, node));
        node
    }

    fn parameter(&mut self, position: usize, parameter: &Parameter) {
        if self.function.entry_point.is_none() {
            self.values[position] = self.input(Input::Argument(position));
            if parameter.ty.view().is_some_and(|view| view.space == AddressSpace::Function) {
                self.contents[position] = self.input(Input::Contents(position));
                self.outputs.push((position, self.graph.add(Vec::new())));
            }
            return;
        }
        let is_uniform = |builtin: Option<BuiltinValue>| {
            use BuiltinValue::*;
            matches!(
                builtin,
                Some(WorkgroupId | WorkgroupIndex | NumWorkgroups | SubgroupSize | NumSubgroups)
            ) || (builtin == Some(SubgroupId) && self.scope == Scope::Subgroup)
        };
        let why = match &parameter.ty {
            Type::Struct(all) if all.members.iter().all(|member| is_uniform(member.builtin)) => {
                return;
            }
            Type::Struct(_) => {
                "a member of this differs between threads, so all of it counts as differing"
            }
            _ if is_uniform(parameter.builtin) => return,
            _ => "this differs between threads",
        };
        self.values[position] = self.varying(self.function.locals[position].name, why);
    }

    fn varying(&mut self, span: Span, why: &'static str) -> Node {
        self.graph.explained(vec![Node::VARYING], (span, why))
    }

    /// Asks that `node` be uniform.
    fn demand(&mut self, node: Node, requirement: Requirement) {
        let demand = self.graph.add(vec![node]);
        self.demands.insert(demand, requirement);
    }

    /// The requirement at the start of a chain, with the chain's steps added to its own.
    fn through(&self, chain: Chain) -> Requirement {
        let mut requirement = self.demands[&chain.start].clone();
        let reasons = &mut requirement.reasons;
        reasons.extend(chain.reasons);
        reasons.dedup();
        if reasons.len() > 2 * SHOWN_STEPS {
            reasons.drain(SHOWN_STEPS..reasons.len() - SHOWN_STEPS);
            reasons.shrink_to_fit();
        }
        requirement
    }

    fn summarize(&mut self, diagnostics: &mut Diagnostics) -> Checked<Summary> {
        let mut requirements: Vec<(Input, Requirement)> = Vec::new();
        for severity in [Severity::Error, Severity::Warning, Severity::Info] {
            let demands = self.demands.iter().filter(|(_, it)| it.severity == severity);
            let starts: Vec<_> = demands.map(|(&node, _)| node).collect();
            if starts.is_empty() {
                continue;
            }
            let search = self.graph.search(starts);
            self.budget.spend(search.steps, self.function.name)?;
            if let Some(chain) = search.chain_to(Node::VARYING) {
                diagnostics.report(self.failure(self.through(chain)));
            }
            for &(input, node) in &self.inputs {
                let is_new = requirements.iter().all(|&(known, _)| known != input);
                let chain = search.chain_to(node).filter(|_| is_new);
                requirements.extend(chain.map(|chain| (input, self.through(chain))));
            }
        }
        let outputs =
            self.outputs.clone().into_iter().map(|(at, node)| Ok((at, self.dependencies(node)?)));
        let outputs = outputs.collect::<Checked<_>>()?;
        Ok(Summary { requirements, result: self.dependencies(self.result)?, outputs })
    }

    fn dependencies(&mut self, node: Node) -> Checked<Dependencies> {
        let search = self.graph.search([node]);
        self.budget.spend(search.steps, self.function.name)?;
        let reached = self.inputs.iter().filter(|&&(_, node)| search.reaches(node));
        let inputs = reached.map(|&(input, _)| input).collect();
        Ok(Dependencies { inputs, is_varying: search.reaches(Node::VARYING) })
    }

    fn failure(&self, requirement: Requirement) -> Diagnostic {
        const TOGETHER: &str =
            "all threads do this together, so the control flow and the arguments must be uniform";
        const UNCHECKED: &str = "if they do agree, put `diagnostic(off, subgroup_matrix_uniformity);` at the top of the file";

        let Requirement { severity, span, subject, reasons } = requirement;
        let (message, help) = match (self.scope, subject) {
            (Scope::Workgroup, Subject::Flow) => (
                "only some threads of the workgroup may reach this barrier",
                "move the barrier out of the branch, or before the jump; \
                 `workgroupUniformLoad` reads a value that all threads agree on",
            ),
            (Scope::Workgroup, Subject::Argument) => (
                "only some threads of the workgroup may give this pointer to `workgroupUniformLoad`",
                "all threads must load from one place",
            ),
            (Scope::Subgroup, Subject::Flow) => (
                "only some threads of the subgroup may reach this call",
                "if that is meant, put `diagnostic(off, subgroup_uniformity);` at the top of the file",
            ),
            (Scope::Subgroup, Subject::Argument) => (
                "this distance may differ between the threads of the subgroup",
                "`subgroupShuffle` takes a lane that differs",
            ),
            (Scope::Workgroup, Subject::MatrixFlow) => {
                ("only some threads of the workgroup may reach this", TOGETHER)
            }
            (Scope::Workgroup, Subject::MatrixArgument) => {
                ("this may differ between the threads of the workgroup", TOGETHER)
            }
            (Scope::Subgroup, Subject::MatrixFlow) => {
                ("only some threads of the subgroup may reach this", UNCHECKED)
            }
            (Scope::Subgroup, Subject::MatrixArgument) => {
                ("this may differ between the threads of the subgroup", UNCHECKED)
            }
        };
        let mut failure = error(span, message).with_severity(severity).help(help);
        for (step, (span, why)) in (1..).zip(reasons) {
            failure = failure.label(span, format!("{step}. {why}"));
        }
        failure
    }
}
