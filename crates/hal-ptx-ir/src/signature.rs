//! What a module's kernels take.

use hal_core::{KernelLimits, Param, ParamKind, Signature};

use crate::ir::{Class, FunctionId, Module, Parameter, Space, Variable};
use crate::validate;

/// The most threads in a block, on every target since sm_20.
pub const MAX_BLOCK_THREADS: u32 = 1024;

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

/// That of one kernel of a valid module.
pub fn signature_of(module: &Module, id: FunctionId) -> KernelSignature {
    let kernel = module.function(id);
    let params = kernel.inputs.iter().filter_map(|input| match *input {
        Parameter::Variable(id) => Some(param(module, module.variable(id))),
        Parameter::Registers(..) => None,
    });
    let (offsets, parameter_bytes) = validate::parameter_offsets(module, kernel);
    let threads = kernel.required_block.or(kernel.max_block).map_or(u32::MAX, threads_of);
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

pub fn threads_of(block: [u32; 3]) -> u32 {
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
