//! OpenCL's errors and query results as ours.

use hal_core::{BackendError, ErrorKind, Pod, Result, bytemuck};
use opencl3::error_codes::*;
use opencl3::types::cl_int;

const DOMAIN: u32 = u32::from_be_bytes(*b"OPCL");

#[cold]
pub(crate) fn error(function: &str, code: cl_int) -> BackendError {
    let message = format!("{function} failed with {}", error_text(code));
    let kind = match code {
        CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_MAP_FAILURE => {
            ErrorKind::OutOfMemory
        }
        CL_OUT_OF_RESOURCES
        | CL_INVALID_BUFFER_SIZE
        | CL_INVALID_WORK_GROUP_SIZE
        | CL_INVALID_WORK_ITEM_SIZE
        | CL_INVALID_GLOBAL_WORK_SIZE => ErrorKind::ResourceLimit,
        CL_INVALID_ARG_SIZE | CL_INVALID_ARG_VALUE | CL_INVALID_MEM_OBJECT => {
            ErrorKind::Incompatible
        }
        CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BINARY => ErrorKind::InvalidProgram,
        CL_INVALID_BUILD_OPTIONS => ErrorKind::InvalidArgument,
        CL_DEVICE_NOT_AVAILABLE
        | CL_COMPILER_NOT_AVAILABLE
        | DLOPEN_RUNTIME_LOAD_FAILED
        | DLOPEN_FUNCTION_NOT_AVAILABLE => ErrorKind::Unsupported,
        // A queue that we hold turns invalid only when a fault has ended its context.
        CL_INVALID_COMMAND_QUEUE | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
            ErrorKind::DeviceLost
        }
        _ => return BackendError::external(DOMAIN, code.into(), message),
    };
    BackendError::new(kind, message).with_native_code(code.into())
}

pub(crate) trait Checked<T> {
    /// Turns a failure of the OpenCL function of this name into our error.
    fn checked(self, function: &str) -> Result<T>;
}

impl<T> Checked<T> for Result<T, cl_int> {
    #[inline]
    fn checked(self, function: &str) -> Result<T> {
        self.map_err(|code| error(function, code))
    }
}

/// The status of a call through the function table, which is `None` if the function is missing.
impl Checked<()> for Option<cl_int> {
    #[inline]
    fn checked(self, function: &str) -> Result<()> {
        match self.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => Ok(()),
            code => Err(error(function, code)),
        }
    }
}

pub(crate) fn unsupported(message: impl Into<String>) -> BackendError {
    BackendError::new(ErrorKind::Unsupported, message)
}

/// A query's bytes as text, without the NULs and spaces that drivers pad it with.
pub(crate) fn text(bytes: Vec<u8>) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).trim().to_owned()
}

/// A query's bytes as a value of the type that the specification gives it.
pub(crate) fn value<T: Pod>(bytes: Vec<u8>) -> Result<T, cl_int> {
    bytemuck::try_pod_read_unaligned(&bytes).map_err(|_| CL_INVALID_VALUE)
}

pub(crate) fn sizes(bytes: Vec<u8>) -> Vec<usize> {
    bytes.chunks_exact(size_of::<usize>()).map(bytemuck::pod_read_unaligned).collect()
}

/// A size as one of our 32-bit limits, which saturate.
pub(crate) fn narrow(size: usize) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}
