//! What a module's kernels take.

use hal_core::Result;
use hal_ptx_ir::parse::Bodies;
use hal_ptx_ir::signature::signature_of;
use hal_ptx_ir::{KernelSignature, listing};

/// The kernels that a module defines, in order.
///
/// # Errors
///
/// `InvalidProgram` if the module is invalid, with its findings under the file's `name`.
///
/// ```
/// let ptx = ".version 8.0\n.target sm_80\n.entry scale(.param .f32 by, .param .u64 .ptr .global data) {}";
/// let kernels = hal_ptx::signatures("scale.ptx", ptx)?;
/// assert_eq!(kernels[0].signature.to_string(), "(by: value [4 bytes], data: buffer)");
/// assert_eq!(kernels[0].offsets, [0, 8]);
/// # Ok::<(), hal_core::BackendError>(())
/// ```
pub fn signatures(name: &str, ptx: impl AsRef<[u8]>) -> Result<Vec<KernelSignature>> {
    let (module, _) = listing::parse_valid(name, ptx.as_ref(), Bodies::Discard)?;
    Ok(module.kernels().map(|(id, _)| signature_of(&module, id)).collect())
}
