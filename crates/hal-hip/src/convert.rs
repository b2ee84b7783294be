//! The errors of the runtime and of hiprtc as ours.

use cubecl_hip_sys as sys;
use hal_core::{BackendError, ErrorKind};
use hal_streams::{Status, native_error};

use crate::last_error;

const RUNTIME_DOMAIN: u32 = u32::from_be_bytes(*b"HIP ");
const HIPRTC_DOMAIN: u32 = u32::from_be_bytes(*b"HRTC");

/// The bindings put the type's name before each constant's own.
macro_rules! errors {
    ($prefix:literal; $($kind:ident: $($name:ident),*;)*) => {
        const { &[$($((sys::$name as Status, stringify!($name).split_at($prefix.len()).1, ErrorKind::$kind),)*)*] }
    };
}

/// It is called on the thread of the call that failed, straight after that.
#[cold]
pub(crate) fn runtime_error(function: &'static str, code: Status) -> BackendError {
    let errors = errors! {
        "hipError_t_";
        OutOfMemory: hipError_t_hipErrorOutOfMemory, hipError_t_hipErrorRuntimeMemory;
        ResourceLimit: hipError_t_hipErrorLaunchOutOfResources, hipError_t_hipErrorInvalidConfiguration;
        InvalidProgram: hipError_t_hipErrorInvalidImage, hipError_t_hipErrorNoBinaryForGpu,
            hipError_t_hipErrorInvalidKernelFile, hipError_t_hipErrorInvalidSource,
            hipError_t_hipErrorSharedObjectSymbolNotFound, hipError_t_hipErrorSharedObjectInitFailed;
        Unsupported: hipError_t_hipErrorNoDevice, hipError_t_hipErrorInsufficientDriver,
            hipError_t_hipErrorPeerAccessUnsupported, hipError_t_hipErrorNotSupported;
        DeviceLost: hipError_t_hipErrorDeinitialized, hipError_t_hipErrorPriorLaunchFailure,
            hipError_t_hipErrorECCNotCorrectable, hipError_t_hipErrorIllegalAddress,
            hipError_t_hipErrorLaunchTimeOut, hipError_t_hipErrorContextIsDestroyed,
            hipError_t_hipErrorAssert, hipError_t_hipErrorLaunchFailure;
        External: hipError_t_hipErrorInvalidValue, hipError_t_hipErrorNotInitialized,
            hipError_t_hipErrorInvalidDevicePointer, hipError_t_hipErrorInvalidDeviceFunction,
            hipError_t_hipErrorInvalidDevice, hipError_t_hipErrorInvalidContext,
            hipError_t_hipErrorOperatingSystem, hipError_t_hipErrorInvalidHandle,
            hipError_t_hipErrorIllegalState, hipError_t_hipErrorNotFound, hipError_t_hipErrorNotReady,
            hipError_t_hipErrorStreamCaptureUnsupported, hipError_t_hipErrorStreamCaptureInvalidated,
            hipError_t_hipErrorUnknown, hipError_t_hipErrorRuntimeOther;
    };
    let error = native_error(RUNTIME_DOMAIN, errors, function, code);
    // ROCm 7 keeps an error until it is fetched, and the caller's own code would take ours for its own.
    last_error::take();
    // An error that fetching does not clear is a fault of the GPU, which may have any code.
    if last_error::take().is_some_and(|again| again != 0) {
        let message = error.detail().message.clone();
        return BackendError::new(ErrorKind::DeviceLost, message).with_native_code(code.into());
    }
    error
}

#[cold]
pub(crate) fn hiprtc_error(function: &'static str, code: Status) -> BackendError {
    let errors = errors! {
        "hiprtcResult_";
        OutOfMemory: hiprtcResult_HIPRTC_ERROR_OUT_OF_MEMORY;
        InvalidArgument: hiprtcResult_HIPRTC_ERROR_INVALID_OPTION;
        InvalidProgram: hiprtcResult_HIPRTC_ERROR_COMPILATION, hiprtcResult_HIPRTC_ERROR_LINKING;
        External: hiprtcResult_HIPRTC_ERROR_INVALID_INPUT, hiprtcResult_HIPRTC_ERROR_INTERNAL_ERROR;
    };
    native_error(HIPRTC_DOMAIN, errors, function, code)
}

pub(crate) fn is(error: &BackendError, code: sys::hipError_t) -> bool {
    error.detail().native_code == Some(code as i64)
}
