//! The errors of the driver and of NVRTC as ours.

use cudarc::driver::sys::CUresult;
use hal_core::{BackendError, ErrorKind};
use hal_streams::Status;

const DRIVER_DOMAIN: u32 = u32::from_be_bytes(*b"CUDA");
const NVRTC_DOMAIN: u32 = u32::from_be_bytes(*b"NVRT");

/// The stub library cannot name errors, and a code that `CUresult` lacks must never become one.
macro_rules! errors {
    ($($kind:ident: $($name:ident $(= $newer:literal)?),*;)*) => {
        const ERRORS: &[(Status, &str, ErrorKind)] =
            &[$($((errors!(@code $name $($newer)?), stringify!($name), ErrorKind::$kind),)*)*];
    };
    (@code $name:ident $newer:literal) => { $newer };
    (@code $name:ident) => { CUresult::$name as Status };
}

errors! {
    OutOfMemory: CUDA_ERROR_OUT_OF_MEMORY;
    ResourceLimit: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_ERROR_TOO_MANY_PEERS,
        CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED;
    Busy: CUDA_ERROR_DEVICE_UNAVAILABLE;
    DeadlineExpired: CUDA_ERROR_TIMEOUT;
    InvalidProgram: CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_INVALID_PTX,
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION, CUDA_ERROR_INVALID_SOURCE,
        CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC = 225;
    Unsupported: CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER = 36,
        CUDA_ERROR_NO_DEVICE, CUDA_ERROR_DEVICE_NOT_LICENSED, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_JIT_COMPILATION_DISABLED,
        CUDA_ERROR_NOT_SUPPORTED, CUDA_ERROR_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
    // After these the driver fails every call on the context.
    DeviceLost: CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_NVLINK_UNCORRECTABLE, CUDA_ERROR_CONTAINED = 226, CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED, CUDA_ERROR_TENSOR_MEMORY_LEAK = 721,
        CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_EXTERNAL_DEVICE;
    External: CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_INVALID_DEVICE,
        CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_OPERATING_SYSTEM, CUDA_ERROR_INVALID_HANDLE,
        CUDA_ERROR_ILLEGAL_STATE, CUDA_ERROR_NOT_FOUND, CUDA_ERROR_NOT_READY,
        CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, CUDA_ERROR_INVALID_CLUSTER_SIZE, CUDA_ERROR_UNKNOWN;
}

#[cold]
pub(crate) fn driver_error(function: &'static str, code: Status) -> BackendError {
    hal_streams::native_error(DRIVER_DOMAIN, ERRORS, function, code)
}

#[cold]
pub(crate) fn nvrtc_error(function: &'static str, code: Status) -> BackendError {
    const ERRORS: &[(Status, &str, ErrorKind)] = &[
        (1, "NVRTC_ERROR_OUT_OF_MEMORY", ErrorKind::OutOfMemory),
        (5, "NVRTC_ERROR_INVALID_OPTION", ErrorKind::InvalidArgument),
        (6, "NVRTC_ERROR_COMPILATION", ErrorKind::InvalidProgram),
        (7, "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE", ErrorKind::Unsupported),
    ];
    hal_streams::native_error(NVRTC_DOMAIN, ERRORS, function, code)
}

pub(crate) fn is(error: &BackendError, code: CUresult) -> bool {
    error.detail().native_code == Some(code as i64)
}
