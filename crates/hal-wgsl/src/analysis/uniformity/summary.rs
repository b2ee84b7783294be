//! What the callers of a function need to know of it.

use super::graph::Reason;
use crate::diagnostic::Severity;
use crate::source::Span;

/// The threads that must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Workgroup,
    Subgroup,
}

/// Something that a caller decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    /// It is the control flow at the call.
    Flow,
    /// It is the value of an argument, or where a pointer points.
    Argument(usize),
    /// It is what a pointer into `function` memory points to.
    Contents(usize),
    /// It is the contents of the read-only buffers, which the launch decides.
    Buffers,
}

/// What must be uniform.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// It is the control flow at a barrier, or at a subgroup function.
    Flow,
    /// It is an argument of such a call.
    Argument,
    /// It is the control flow at an operation on matrices, or at a copy.
    MatrixFlow,
    MatrixArgument,
}

/// A call of a built-in function that needs something to be uniform.
#[derive(Clone)]
pub(super) struct Requirement {
    pub(super) severity: Severity,
    pub(super) span: Span,
    pub(super) subject: Subject,
    /// The steps from that call out to the function that has this requirement.
    pub(super) reasons: Vec<Reason>,
}

/// What decides whether something that a function leaves behind is uniform.
pub(super) struct Dependencies {
    pub(super) inputs: Vec<Input>,
    pub(super) is_varying: bool,
}

pub(super) struct Summary {
    /// The most severe requirement on each input that has one.
    pub(super) requirements: Vec<(Input, Requirement)>,
    pub(super) result: Dependencies,
    /// For each pointer into `function` memory, its position and what it points to afterwards.
    pub(super) outputs: Vec<(usize, Dependencies)>,
}
