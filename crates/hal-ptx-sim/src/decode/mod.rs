//! Decodes a kernel, and the functions that it may call, into one list of operations.
//!
//! All that can be settled before a launch is settled here. Each register becomes a [`Slot`] of its
//! function's frame, each variable becomes an address, and each instruction that only computes
//! becomes a loop over lanes. An instruction that the device lacks is refused here too, so that a
//! kernel never stops halfway for that reason.
//!
//! [`op`] has what comes out. `kernel` drives the decoding, and the files named after a family of
//! instructions each add methods to [`FunctionDecoder`].

mod asynchronous;
mod choice;
mod compute;
mod control;
mod executable;
mod frame;
mod image;
mod instruction;
mod kernel;
mod matrix;
mod memory;
pub(crate) mod op;
mod operand;
mod space;
pub(crate) mod statics;
pub(crate) mod texture;

use std::sync::Arc;

use foldhash::HashMap;
use hal_ptx_ir::ir::{Function, FunctionId, Module, Site, Span, VariableId};
use hal_ptx_ir::ordering::ProductRegisters;
use hal_ptx_ir::semantics::Computation;
use hal_ptx_ir::semantics::matrix::Product;

pub(crate) use self::executable::{ChosenValues, Executable, Routine};
use self::frame::Frame;
pub(crate) use self::kernel::decode;
pub(crate) use self::statics::Statics;
use crate::options::SimOptions;
use crate::row::{Compute, Slot};

/// Why a valid kernel cannot run on this device.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct DecodeError {
    /// The instruction or the function that is to blame.
    pub(crate) span: Span,
    reason: String,
}

type Decoded<T = ()> = Result<T, DecodeError>;

/// The state that all the functions of one kernel share.
struct KernelDecoder<'a> {
    module: &'a Module,
    statics: &'a Statics,
    options: &'a SimOptions,
    executable: Executable,
    /// The functions that have a routine or will get one, in the order of their routines.
    worklist: Vec<FunctionId>,
    /// The slot of each constant so far.
    constants: HashMap<u64, Slot>,
    /// The loops of each mnemonic so far.
    computations: HashMap<String, Computation<Compute>>,
    /// The same for matrix products.
    products: HashMap<String, Arc<Product>>,
    /// The offset of each of the kernel's parameters.
    parameter_offsets: HashMap<VariableId, u64>,
    parameter_bytes: u64,
}

/// The state while one function is decoded.
struct FunctionDecoder<'a, 'k> {
    kernel: &'k mut KernelDecoder<'a>,
    module: &'a Module,
    function: &'a Function,
    /// The index of the function's routine. That of the kernel is 0.
    routine: u32,
    frame: Frame,
    /// The instruction that is being decoded.
    site: Site,
    /// The guard of every operation that this instruction becomes.
    guard: Option<(Slot, bool)>,
    product_registers: ProductRegisters,
    choices: choice::Choices,
}
