//! Why a kernel cannot be compiled.

use hal_core::{ErrorKind, Features, Format};

use crate::ir::MAX_INLINED_STATEMENTS;

/// Why a kernel cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    /// The format has no writer, or its Cargo feature is off.
    #[error("this build does not write {0}")]
    UnknownFormat(Format),
    /// The target lacks features that the kernel uses.
    #[error(
        "`{kernel}` needs the feature {}, which the device lacks",
        missing.names().collect::<Vec<_>>().join(" and ")
    )]
    MissingFeatures { kernel: String, missing: Features },
    /// The kernel is too large once what the target lacks has been replaced.
    #[error(
        "with its calls inlined, the kernel passes the limit of {MAX_INLINED_STATEMENTS} operations"
    )]
    TooLarge,
    /// The compiler itself is at fault: it broke a rule of the IR, or left a writer something that the target lacks.
    #[error("the compiler crashed in {stage}: {problem}; report this source as a bug")]
    Internal { stage: &'static str, problem: String },
}

impl Error {
    /// The kind that users match on.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownFormat(_) | Self::MissingFeatures { .. } => ErrorKind::Unsupported,
            Self::Internal { .. } => ErrorKind::InvalidProgram,
            Self::TooLarge => ErrorKind::ResourceLimit,
        }
    }
}
