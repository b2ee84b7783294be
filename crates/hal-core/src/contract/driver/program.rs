//! Loaded code, and its entry points.

use std::any::Any;
use std::sync::Arc;

use crate::contract::code::{Code, KernelOptions};
use crate::contract::error::{Result, bail};
use crate::contract::signature::{KernelLimits, Signature};

/// Loaded native code.
///
/// # Safety
///
/// Its kernels keep the contract of [`Kernel`].
pub unsafe trait Program: Send + Sync + 'static {
    /// The names of its kernels.
    fn kernel_names(&self) -> Vec<String>;

    /// Creates the kernel with one of those names.
    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>>;

    /// The program as code that loads without compiling.
    fn binary(&self) -> Result<Code> {
        bail!(Unsupported, "this backend does not give out compiled programs")
    }
}

/// One entry point, ready to launch from several queues at once.
///
/// # Safety
///
/// A launch that fits its signature and limits is valid for the native API.
pub unsafe trait Kernel: Any + Send + Sync {
    /// Its parameters. Not asked of a kernel that came from an artifact.
    fn signature(&self) -> Signature;

    /// Its own limits.
    fn limits(&self) -> KernelLimits;

    /// Whether it heeds [`Launch::shared_bytes`](super::Launch::shared_bytes). If not, core refuses a
    /// launch that asks for any. Not asked of a kernel that came from an artifact, which takes none.
    fn takes_dynamic_shared_memory(&self) -> bool {
        true
    }

    /// Whether its signature shows a parameter for a texture as one for a buffer, because both are
    /// pointers in its code. Core then lets either through. Not asked of one from an artifact.
    fn takes_textures_as_pointers(&self) -> bool {
        false
    }
}
