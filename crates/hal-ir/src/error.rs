//! Why a kernel cannot be compiled.

use hal_core::{ErrorKind, Features, Format};

use crate::ir::{Location, MAX_INLINED_STATEMENTS};

/// Why a kernel cannot be compiled. A front end shows the message at the [location](Self::location).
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
    /// Some threads of a workgroup may never come to the barrier at this place.
    #[error(
        "only some threads of the workgroup may reach this barrier; \
         move it out of the branch, or after the `return`, that depends on the thread"
    )]
    DivergentBarrier(Location),
    /// The analysis that looks for such a barrier gave up.
    #[error(
        "proving that all threads reach the kernel's barriers passes the limit of {max_steps} \
         steps; use fewer variables and branches, or split the kernel"
    )]
    DivergenceLimit { location: Location, max_steps: u64 },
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
            Self::DivergentBarrier(_) | Self::Internal { .. } => ErrorKind::InvalidProgram,
            Self::DivergenceLimit { .. } | Self::TooLarge => ErrorKind::ResourceLimit,
        }
    }

    /// The source text that it is about, if it is about any in particular.
    pub fn location(&self) -> Option<Location> {
        match *self {
            Self::DivergentBarrier(location) | Self::DivergenceLimit { location, .. } => {
                Some(location)
            }
            _ => None,
        }
    }
}
