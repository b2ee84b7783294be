//! What a kernel takes, and how it may be launched.

use hal_core::{KernelLimits, Param, ParamKind, Signature};

use crate::ir::{Class, FunctionId, Module, Parameter, Space, Variable};
use crate::layout;

/// The most threads in a block, on every target since sm_20.
pub const MAX_BLOCK_THREADS: u32 = 1024;

/// The most blocks in a cluster, on any target. Only half as many are portable.
pub const MAX_CLUSTER_BLOCKS: u32 = 16;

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
    /// Its `.reqntid` and `.reqnctapercluster`, the most threads that its block may have, and its static
    /// shared memory.
    pub limits: KernelLimits,
}

/// The signature of one kernel of a valid module.
pub fn signature_of(module: &Module, id: FunctionId) -> KernelSignature {
    let kernel = module.function(id);
    let params = kernel.inputs.iter().filter_map(|input| match *input {
        Parameter::Variable(id) => Some(describe_parameter(module, module.variable(id))),
        Parameter::Registers(..) => None,
    });
    let parameters = layout::parameters(module, kernel);
    let declared_threads = kernel.required_block.or(kernel.max_block).map_or(u32::MAX, threads_of);
    let max_threads = declared_threads.min(MAX_BLOCK_THREADS);
    let shared_bytes = layout::static_shared_bytes(module, id);
    let mut limits = KernelLimits::new(kernel.required_block, max_threads, shared_bytes);
    // With `.blocksareclusters` the driver forms the clusters, and the grid need not divide.
    limits.cluster =
        kernel.required_cluster.filter(|it| !it.contains(&0) && !kernel.counts_clusters);
    KernelSignature {
        name: kernel.name.clone(),
        signature: Signature::new(params.collect()),
        offsets: parameters.offsets,
        parameter_bytes: parameters.bytes,
        limits,
    }
}

/// How many threads a block of this size has. The count saturates.
pub fn threads_of(block: [u32; 3]) -> u32 {
    block.into_iter().fold(1, u32::saturating_mul)
}

fn describe_parameter(module: &Module, variable: &Variable) -> Param {
    let is_handle = variable.ty.class() == Class::Opaque;
    let may_be_pointer = variable.ty.is_integer()
        && !variable.is_array
        && variable.ty.bits() == module.address_bits.unwrap_or(64);
    let kind = match variable.points_to {
        Some(Space::Shared) => ParamKind::Local,
        Some(_) => ParamKind::Buffer,
        None if may_be_pointer || is_handle => ParamKind::Unknown,
        None => ParamKind::Value,
    };
    let mut param = Param::new(&variable.name, kind);
    param.bytes = if variable.points_to.is_none() { variable.bytes } else { None };
    param
}
