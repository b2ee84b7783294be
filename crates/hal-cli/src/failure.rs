//! Errors, sorted by the exit status that scripts rely on.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use hal_core::{BackendError, ErrorKind};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("error: {message}")]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The kernel, the file or the suite is at fault.
    pub(crate) fn fault(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::usage(format_args!("{}: {problem}", path.display()))
    }

    pub(crate) fn no_device(message: impl Display) -> Self {
        Self { status: 3, message: message.to_string() }
    }

    /// An error from compiling, where only a wrong name or override is the command line's.
    pub(crate) fn of_kernel(error: BackendError) -> Self {
        if error.kind() == ErrorKind::InvalidArgument {
            Self::usage(error)
        } else {
            Self::fault(error)
        }
    }

    /// An error from allocating or launching, which the command line asked for.
    pub(crate) fn of_request(error: BackendError) -> Self {
        match error.kind() {
            ErrorKind::DeviceLost | ErrorKind::External | ErrorKind::InvalidProgram => {
                Self::fault(error)
            }
            _ => Self::usage(error),
        }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(self.status)
    }
}
