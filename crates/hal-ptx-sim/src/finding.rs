//! Why a launch ends early.

use hal_ptx_ir::PtxBugClass;

/// A broken rule.
pub(crate) struct Finding {
    pub(crate) class: PtxBugClass,
    /// The operation that broke it.
    pub(crate) pc: u32,
    pub(crate) message: String,
    /// The other operation that is involved, and what it does.
    pub(crate) related: Option<(u32, String)>,
}

impl Finding {
    pub(crate) fn new(class: PtxBugClass, pc: u32, message: String) -> Self {
        Self { class, pc, message, related: None }
    }

    /// Points to another operation too, unless that is the finding's own.
    pub(crate) fn with_related(self, pc: u32, label: String) -> Self {
        Self { related: (pc != self.pc).then_some((pc, label)), ..self }
    }
}

/// What makes it impossible to go on with a launch.
pub(crate) enum Abort {
    Finding(Finding),
    /// A trap, a failed assertion or a limit, with its message.
    Other(String),
}

/// The error is boxed, so that the results of the interpreter's hot functions stay in registers.
pub(crate) type RunResult<T = ()> = Result<T, Box<Abort>>;

impl From<Finding> for Box<Abort> {
    fn from(finding: Finding) -> Self {
        Self::new(Abort::Finding(finding))
    }
}

impl From<hal_core::BackendError> for Box<Abort> {
    fn from(error: hal_core::BackendError) -> Self {
        Self::new(Abort::Other(error.to_string()))
    }
}
