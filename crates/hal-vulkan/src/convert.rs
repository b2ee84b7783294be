//! Vulkan's errors as ours.

use ash::prelude::VkResult;
use ash::vk;
use hal_core::{BackendError, ErrorKind, Result};

const DOMAIN: u32 = u32::from_be_bytes(*b"VULK");

#[cold]
pub(crate) fn error(function: &str, code: vk::Result) -> BackendError {
    let message = format!("{function} failed with {code:?}");
    let kind = match code {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_MEMORY_MAP_FAILED => ErrorKind::OutOfMemory,
        vk::Result::ERROR_DEVICE_LOST => ErrorKind::DeviceLost,
        vk::Result::ERROR_TOO_MANY_OBJECTS => ErrorKind::ResourceLimit,
        vk::Result::ERROR_FEATURE_NOT_PRESENT
        | vk::Result::ERROR_EXTENSION_NOT_PRESENT
        | vk::Result::ERROR_LAYER_NOT_PRESENT
        | vk::Result::ERROR_INCOMPATIBLE_DRIVER => ErrorKind::Unsupported,
        _ => return BackendError::external(DOMAIN, code.as_raw().into(), message),
    };
    BackendError::new(kind, message).with_native_code(code.as_raw().into())
}

pub(crate) trait Checked<T> {
    /// Turns a failure of the Vulkan function of this name into our error.
    fn checked(self, function: &str) -> Result<T>;
}

impl<T> Checked<T> for VkResult<T> {
    #[inline]
    fn checked(self, function: &str) -> Result<T> {
        self.map_err(|code| error(function, code))
    }
}

pub(crate) fn unsupported(message: impl Into<String>) -> BackendError {
    BackendError::new(ErrorKind::Unsupported, message)
}

pub(crate) fn version_text(version: u32) -> String {
    let major = vk::api_version_major(version);
    let minor = vk::api_version_minor(version);
    format!("{major}.{minor}.{}", vk::api_version_patch(version))
}
