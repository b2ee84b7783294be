//! What stays the same throughout a launch.

use std::sync::{Arc, Mutex};

use hal_core::driver::{Argument, Launch};
use hal_core::{ParamKind, Result};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::semantics::WARP_SIZE;

use crate::decode::Executable;
use crate::machine::Machine;
use crate::memory::{Allocation, Bytes, SimMemory};
use crate::program::SimKernel;
use crate::row::Row;

/// The part of an allocation that is an argument.
pub(crate) struct View {
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) allocation: Arc<Allocation>,
    parameter: usize,
}

pub(crate) struct Context<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) kernel: &'a SimKernel,
    pub(crate) code: &'a Executable,
    pub(crate) groups: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) threads: usize,
    pub(crate) dynamic_bytes: u64,
    pub(crate) shared_bytes: u64,
    /// As [`Bank::window`](crate::decode::statics::Bank::window) gives them.
    pub(crate) shared_windows: Vec<(u64, u64)>,
    pub(crate) parameters: Bytes,
    pub(crate) views: Vec<View>,
    /// For each warp, its `%tid` along each axis.
    pub(crate) thread_ids: Vec<[Row; 3]>,
    /// Held for a strong access that is wider than the host's atomics, since GPUs do not tear one.
    pub(crate) wide_access: Mutex<()>,
}

/// The position of the `number`th cell of a grid.
pub(crate) fn position(number: u64, [x, y, _]: [u32; 3]) -> [u64; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y]
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        machine: &'a Machine,
        kernel: &'a SimKernel,
        launch: &Launch<'_>,
    ) -> Result<Self> {
        let (signature, mut views) = (&kernel.signature, Vec::new());
        let mut parameters = Bytes::zeroed(signature.parameter_bytes, 16)?;
        let mut dynamic_bytes = launch.shared_bytes + kernel.pooled_bytes;
        let params = signature.signature.params.iter().zip(&signature.offsets);
        for (parameter, (argument, (param, &offset))) in
            launch.arguments.iter().zip(params).enumerate()
        {
            let mut view = |allocation: Arc<Allocation>, offset: u64, len: u64| {
                let address = allocation.address + offset;
                views.push(View { address, len, allocation, parameter });
                address
            };
            let word = match *argument {
                Argument::Buffer(region) => {
                    // SAFETY: core gives a device only its own memory.
                    let memory = unsafe { region.memory_as::<SimMemory>() };
                    view(memory.allocation.clone(), region.offset, region.bytes)
                }
                Argument::Value(value) if param.kind == ParamKind::Uniform => {
                    let (mut bytes, len) =
                        (Bytes::zeroed(value.len() as u64, 16)?, value.len() as u64);
                    bytes.as_mut_slice().copy_from_slice(value);
                    view(machine.heap.allocate(bytes, len, None, false)?, 0, len)
                }
                Argument::Value(value) => {
                    let room = parameters.as_mut_slice().iter_mut().skip(offset as usize);
                    room.zip(value).for_each(|(to, from)| *to = *from);
                    continue;
                }
                Argument::Number(number) => number,
                Argument::Texture(texture) | Argument::Sampler(texture) => {
                    texture.handle().unwrap_or(0)
                }
                // It is found at the addresses that reach all shared memory.
                Argument::Local(bytes) => {
                    let start = dynamic_bytes.next_multiple_of(16);
                    dynamic_bytes = start + bytes;
                    kernel.executable.shared.dynamic_offset() + start
                }
                _ => 0,
            };
            let room = parameters.as_mut_slice().iter_mut().skip(offset as usize);
            let width = signature.offsets.get(parameter + 1).map_or(8, |next| next - offset);
            room.zip(word.to_le_bytes()).take(width as usize).for_each(|(to, from)| *to = from);
        }
        let threads = launch.block.iter().product::<u32>() as usize;
        let ids = |first: usize| {
            [0, 1, 2].map(|axis| {
                Row::from_fn(|lane| position((first + lane) as u64, launch.block)[axis])
            })
        };
        let bank = &kernel.executable.shared;
        let shared_bytes = match dynamic_bytes {
            0 => bank.fixed_bytes,
            _ => bank.dynamic_offset() + dynamic_bytes,
        };
        Ok(Self {
            machine,
            kernel,
            code: &kernel.executable,
            groups: launch.groups,
            block: launch.block,
            threads,
            dynamic_bytes,
            shared_bytes,
            shared_windows: (0..).map_while(|index| bank.window(index, shared_bytes)).collect(),
            parameters,
            views,
            thread_ids: (0..threads).step_by(WARP_SIZE).map(ids).collect(),
            wide_access: Mutex::new(()),
        })
    }

    pub(crate) fn view_name(&self, view: &View) -> String {
        let name = quoted(&self.kernel.signature.signature.params[view.parameter].name);
        if self.kernel.is_translated {
            name
        } else {
            format!("argument {} ({name})", view.parameter)
        }
    }
}
