//! The rules for expressions and calls.

use super::Walk;
use super::graph::Node;
use super::summary::{Dependencies, Input, Requirement, Scope, Subject};
use crate::builtin::{BarrierFunction, SubgroupFunction, TextureFunction};
use crate::diagnostic::Severity;
use crate::link::DeclarationId;
use crate::source::Span;
use crate::tree::{Expression, ExpressionKind as Kind, MatrixOperation};
use crate::types::{Access, AddressSpace, Texture, TextureClass, Type};

impl Walk<'_> {
    /// The node of an expression's value. For a pointer or a reference, that is where it points.
    pub(super) fn value(&mut self, flow: Node, expression: &Expression) -> Node {
        let Expression { kind, operands, span, .. } = expression;
        if let Kind::ShortCircuit(_) = kind {
            return self.short_circuit(flow, &operands[0], &operands[1]);
        }
        let mut dependencies = vec![flow];
        dependencies.extend(operands.iter().map(|operand| self.value(flow, operand)));
        match *kind {
            Kind::Local(local) => dependencies.push(self.values[local.0]),
            Kind::Load => dependencies.push(self.contents_of(&operands[0])),
            Kind::Call(callee) => return self.call(callee, expression, &dependencies),
            Kind::Atomic(..) => return self.varying(*span, "each thread may get its own result"),
            Kind::Derivative => return self.varying(*span, "each thread gets its own result"),
            Kind::Barrier(BarrierFunction::SubgroupBarrier) => {}
            Kind::Barrier(_) => {
                self.require(Scope::Workgroup, Severity::Error, flow, *span, Subject::Flow)
            }
            Kind::WorkgroupUniformLoad => {
                self.require(Scope::Workgroup, Severity::Error, flow, *span, Subject::Flow);
                self.require(
                    Scope::Workgroup,
                    Severity::Error,
                    dependencies[1],
                    operands[0].span,
                    Subject::Argument,
                );
            }
            Kind::Subgroup(function, severity) => {
                return self.subgroup(function, severity, expression, dependencies);
            }
            Kind::Matrix(MatrixOperation::LoadElement | MatrixOperation::StoreElement, ..) => {
                return self.varying(*span, "this reads memory that threads can write");
            }
            Kind::Matrix(_, scope, severity) => {
                self.matrix(scope, severity, expression, &dependencies)
            }
            Kind::Texture(TextureFunction::TextureLoad, _)
                if is_writable_texture(&operands[0].ty) =>
            {
                return self.varying(*span, "this reads a texture that threads can write");
            }
            _ => {}
        }
        self.graph.join(dependencies)
    }

    /// The node of what a view leads to.
    pub(super) fn contents_of(&mut self, view: &Expression) -> Node {
        if let Some((variable, _)) = self.variable(view) {
            return self.contents[variable];
        }
        // The assignment that this is the target of accounts for its contents.
        if let Kind::Target = view.kind {
            return Node::START;
        }
        match view.ty.view().map(|view| (view.space, view.access)) {
            Some((AddressSpace::Storage, Access::Read)) => Node::BUFFERS,
            Some((_, Access::Read)) => Node::START,
            _ => self.varying(view.span, "this reads memory that threads can write"),
        }
    }

    fn require(
        &mut self,
        scope: Scope,
        severity: Severity,
        node: Node,
        span: Span,
        subject: Subject,
    ) {
        if scope == self.scope && severity != Severity::Off {
            self.demand(node, Requirement { severity, span, subject, reasons: Vec::new() });
        }
    }

    fn short_circuit(&mut self, flow: Node, left: &Expression, right: &Expression) -> Node {
        let first = self.value(flow, left);
        let inner_flow = self
            .graph
            .explained(vec![first], (left.span, "this decides whether the other side runs"));
        self.value(inner_flow, right)
    }

    /// The `inputs` are the control flow and then the arguments.
    fn subgroup(
        &mut self,
        function: SubgroupFunction,
        severity: Severity,
        call: &Expression,
        inputs: Vec<Node>,
    ) -> Node {
        self.require(Scope::Subgroup, severity, inputs[0], call.span, Subject::Flow);
        if function.is_relative() {
            self.require(
                Scope::Subgroup,
                severity,
                inputs[2],
                call.operands[1].span,
                Subject::Argument,
            );
        }
        if self.scope == Scope::Subgroup && function.is_uniform() {
            return self.graph.join(inputs);
        }
        self.varying(call.span, "this can differ between threads")
    }

    /// All threads must give the same arguments, apart from the matrices that they hold together.
    fn matrix(
        &mut self,
        scope: hal_ir::Scope,
        severity: Severity,
        call: &Expression,
        inputs: &[Node],
    ) {
        let scope =
            if scope == hal_ir::Scope::Subgroup { Scope::Subgroup } else { Scope::Workgroup };
        self.require(scope, severity, inputs[0], call.span, Subject::MatrixFlow);
        for (operand, &node) in call.operands.iter().zip(&inputs[1..]) {
            if operand.ty.fragment().is_none() {
                self.require(scope, severity, node, operand.span, Subject::MatrixArgument);
            }
        }
    }

    /// The `inputs` are the control flow and then the arguments.
    fn call(&mut self, callee: DeclarationId, call: &Expression, inputs: &[Node]) -> Node {
        let Some(summary) = self.summaries.get(&callee) else { return Node::VARYING };
        let mut contents = vec![Node::START; call.operands.len()];
        for &(position, _) in &summary.outputs {
            let held = self.contents_of(&call.operands[position]);
            contents[position] = self.graph.join(vec![inputs[position + 1], held]);
        }
        let node = |input: Input| match input {
            Input::Flow => inputs[0],
            Input::Buffers => Node::BUFFERS,
            Input::Argument(position) => inputs[position + 1],
            Input::Contents(position) => contents[position],
        };
        let nodes = |dependencies: &Dependencies| -> Vec<Node> {
            let given = dependencies.inputs.iter().map(|&input| node(input));
            given
                .chain(dependencies.is_varying.then_some(Node::VARYING))
                .chain([inputs[0]])
                .collect()
        };
        for (input, mut requirement) in summary.requirements.iter().cloned() {
            requirement.reasons.push((call.span, "this call leads to it"));
            self.demand(node(input), requirement);
        }
        for (position, dependencies) in &summary.outputs {
            self.write(
                &call.operands[*position],
                nodes(dependencies),
                "the call may make this differ",
            );
        }
        self.graph
            .explained(nodes(&summary.result), (call.span, "the result of this call may differ"))
    }
}

fn is_writable_texture(ty: &Type) -> bool {
    matches!(ty, Type::Texture(Texture { class: TextureClass::Storage(_, Access::ReadWrite), .. }))
}
