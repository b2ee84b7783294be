//! What a module's kernels take.

use hal_core::{KernelLimits, Param, ParamKind, Result, Signature};

use crate::ir::{Class, FunctionId, Module, Parameter, Space, Variable};
use crate::parse::Bodies;
use crate::{listing, validate};

/// The most threads in a block, on every target since sm_20.
pub(crate) const MAX_BLOCK_THREADS: u32 = 1024;

/// What a launch needs to know of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSignature {
    /// Its name.
    pub name: String,
    /// Its parameters. An integer as wide as an address is [`ParamKind::Unknown`], unless `.ptr`
    /// says that it is a pointer.
    pub signature: Signature,
    /// Where each parameter starts in the kernel's parameter space.
    pub offsets: Vec<u64>,
    /// The size of that space.
    pub parameter_bytes: u64,
    /// Its `.reqntid`, its most threads, and its static shared memory.
    pub limits: KernelLimits,
}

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
    let (module, _) = listing::read(name, ptx.as_ref(), Bodies::Discard)?;
    Ok(module.kernels().map(|(id, _)| signature_of(&module, id)).collect())
}

/// That of one kernel of a valid module.
pub fn signature_of(module: &Module, id: FunctionId) -> KernelSignature {
    let kernel = module.function(id);
    let params = kernel.inputs.iter().filter_map(|input| match *input {
        Parameter::Variable(id) => Some(param(module, module.variable(id))),
        Parameter::Registers(..) => None,
    });
    let (offsets, parameter_bytes) = validate::parameter_offsets(module, kernel);
    let threads = kernel.required_block.or(kernel.largest_block).map_or(u32::MAX, threads_of);
    let (threads, shared_bytes) =
        (threads.min(MAX_BLOCK_THREADS), validate::static_shared_bytes(module, id));
    KernelSignature {
        name: kernel.name.clone(),
        signature: Signature::new(params.collect()),
        offsets,
        parameter_bytes,
        limits: KernelLimits::new(kernel.required_block, threads, shared_bytes),
    }
}

pub(crate) fn threads_of(block: [u32; 3]) -> u32 {
    block.into_iter().fold(1, u32::saturating_mul)
}

fn param(module: &Module, variable: &Variable) -> Param {
    let is_handle = variable.ty.class() == Class::Opaque;
    let may_point = variable.ty.is_integer()
        && !variable.is_array
        && variable.ty.bits() == module.address_bits.unwrap_or(64);
    let kind = match variable.points_to {
        Some(Space::Shared) => ParamKind::Local,
        Some(_) => ParamKind::Buffer,
        None if may_point || is_handle => ParamKind::Unknown,
        None => ParamKind::Value,
    };
    let mut param = Param::new(&variable.name, kind);
    param.bytes = variable.bytes.filter(|_| variable.points_to.is_none());
    param
}
