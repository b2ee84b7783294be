//! What stays the same throughout a launch.

use std::sync::{Arc, Mutex};

use hal_core::driver::{Argument, Launch};
use hal_core::{BackendError, ErrorKind, ParamKind, Result};
use hal_ptx_ir::ordering::Geometry;
use hal_ptx_ir::semantics::WARP_SIZE;

use crate::decode::Executable;
use crate::decode::statics::Placement;
use crate::machine::Machine;
use crate::memory::{Allocation, Bytes, SimMemory};
use crate::program::SimKernel;
use crate::row::Row;

/// The part of an allocation that is an argument.
pub(super) struct View {
    pub(super) address: u64,
    pub(super) len: u64,
    pub(super) allocation: Arc<Allocation>,
    /// The index of the parameter that it is bound to.
    pub(super) parameter: usize,
}

pub(super) struct Context<'a> {
    pub(super) machine: &'a Machine,
    pub(super) kernel: &'a SimKernel,
    pub(super) code: &'a Executable,
    /// The size of the grid in blocks, and of a block in threads.
    pub(super) groups: [u32; 3],
    pub(super) block: [u32; 3],
    /// The size of a cluster in blocks, and whether the launch has asked for that.
    pub(super) cluster: [u32; 3],
    pub(super) has_explicit_clusters: bool,
    pub(super) geometry: Geometry,
    /// The shared memory of a block that the launch sizes, and all of it.
    pub(super) dynamic_bytes: u64,
    pub(super) shared_bytes: u64,
    /// Each shared variable, as `Bank::window` gives them.
    pub(super) shared_windows: Vec<Placement>,
    pub(super) parameters: Bytes,
    pub(super) views: Vec<View>,
    /// For each warp of a block, its `%tid` along each axis.
    pub(super) thread_ids: Vec<[Row; 3]>,
    /// This is held for a strong access that is wider than the host's atomics, since a GPU does not tear one.
    pub(super) wide_access: Mutex<()>,
}

/// The coordinates of the cell with this number in a grid, where x runs fastest.
pub(super) fn position(number: u64, size: [u32; 3]) -> [u64; 3] {
    let [width, height, _] = size.map(u64::from);
    [number % width, number / width % height, number / width / height]
}

/// A launch's arguments, as the kernel sees them.
struct Arguments {
    parameters: Bytes,
    views: Vec<View>,
    dynamic_bytes: u64,
}

impl Arguments {
    fn bind(machine: &Machine, kernel: &SimKernel, launch: &Launch<'_>) -> Result<Self> {
        let signature = &kernel.signature;
        let mut bound = Self {
            parameters: Bytes::zeroed(signature.parameter_bytes, 16)?,
            views: Vec::new(),
            dynamic_bytes: launch.shared_bytes + kernel.pooled_bytes,
        };
        let params = signature.signature.params.iter().zip(&signature.offsets);
        for (index, (argument, (param, &offset))) in launch.arguments.iter().zip(params).enumerate()
        {
            let word = match *argument {
                Argument::Buffer(region) => {
                    // SAFETY: core gives a device only its own memory.
                    let memory = unsafe { region.memory_as::<SimMemory>() };
                    bound.add_view(index, memory.allocation.clone(), region.offset, region.bytes)
                }
                // The kernel takes a uniform by its address, so a plain value needs memory of its own.
                Argument::Value(value) if param.kind == ParamKind::Uniform => {
                    let len = value.len() as u64;
                    let mut bytes = Bytes::zeroed(len, 16)?;
                    bytes.as_mut_slice().copy_from_slice(value);
                    bound.add_view(index, machine.heap.allocate(bytes, len, None, false)?, 0, len)
                }
                Argument::Value(value) => {
                    bound.write_parameter(offset, value);
                    continue;
                }
                Argument::Number(number) => number,
                Argument::Texture(texture) | Argument::Sampler(texture) => {
                    texture.handle().unwrap_or(0)
                }
                // The kernel gets an address in the window that spans all shared memory.
                Argument::Local(bytes) => {
                    let start = bound.dynamic_bytes.next_multiple_of(16);
                    bound.dynamic_bytes = start + bytes;
                    kernel.executable.shared.dynamic_offset() + start
                }
                _ => 0,
            };
            let width = signature.offsets.get(index + 1).map_or(8, |next| (next - offset).min(8));
            bound.write_parameter(offset, &word.to_le_bytes()[..width as usize]);
        }
        Ok(bound)
    }

    /// Returns the view's address.
    fn add_view(
        &mut self,
        parameter: usize,
        allocation: Arc<Allocation>,
        offset: u64,
        len: u64,
    ) -> u64 {
        let address = allocation.address + offset;
        self.views.push(View { address, len, allocation, parameter });
        address
    }

    /// Writes as much of a value as there is room for.
    fn write_parameter(&mut self, offset: u64, value: &[u8]) {
        let room = self.parameters.as_mut_slice().iter_mut().skip(offset as usize);
        for (to, from) in room.zip(value) {
            *to = *from;
        }
    }
}

/// Refuses what NVIDIA's driver does, given the blocks in each cluster if the launch asks for clusters.
fn check_cluster(kernel: &SimKernel, blocks: Option<u32>) -> Result<()> {
    let function = kernel.loaded.listing.module.function(kernel.id);
    let problem = match (blocks, function.max_cluster_blocks) {
        (None, _) if function.needs_cluster => {
            "has `.explicitcluster`, and the launch has no clusters".into()
        }
        (Some(blocks), Some(max)) if blocks > max => {
            format!("allows {max} blocks in a cluster, not {blocks}")
        }
        _ => return Ok(()),
    };
    Err(BackendError::new(
        ErrorKind::InvalidArgument,
        format!("kernel `{}` {problem}", function.name),
    ))
}

impl<'a> Context<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        kernel: &'a SimKernel,
        launch: &Launch<'_>,
    ) -> Result<Self> {
        let Arguments { parameters, views, dynamic_bytes } =
            Arguments::bind(machine, kernel, launch)?;
        let threads = launch.block.iter().product::<u32>() as usize;
        let cluster = launch.cluster.unwrap_or([1; 3]);
        let blocks = cluster.iter().product::<u32>();
        check_cluster(kernel, launch.cluster.map(|_| blocks))?;
        let is_lockstep = kernel.loaded.listing.module.architecture.is_lockstep();
        let ids_of_warp = |first_thread: usize| {
            let id = |lane: usize| position((first_thread + lane) as u64, launch.block);
            [0, 1, 2].map(|axis| Row::from_fn(|lane| id(lane)[axis]))
        };
        let bank = &kernel.executable.shared;
        let shared_bytes = if dynamic_bytes == 0 {
            bank.fixed_bytes
        } else {
            bank.dynamic_offset() + dynamic_bytes
        };
        Ok(Self {
            machine,
            kernel,
            code: &kernel.executable,
            groups: launch.groups,
            block: launch.block,
            cluster,
            has_explicit_clusters: launch.cluster.is_some(),
            geometry: Geometry { blocks: blocks as usize, block_threads: threads, is_lockstep },
            dynamic_bytes,
            shared_bytes,
            shared_windows: (0..).map_while(|index| bank.window(index, shared_bytes)).collect(),
            parameters,
            views,
            thread_ids: (0..threads).step_by(WARP_SIZE).map(ids_of_warp).collect(),
            wide_access: Mutex::new(()),
        })
    }

    /// The size of the grid in clusters.
    pub(super) fn clusters(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.groups[axis] / self.cluster[axis])
    }

    /// The coordinates of the block that has a rank in the cluster with a number.
    pub(super) fn block_position(&self, cluster: u64, rank: usize) -> [u64; 3] {
        let outer = position(cluster, self.clusters());
        let inner = position(rank as u64, self.cluster);
        [0, 1, 2].map(|axis| outer[axis] * u64::from(self.cluster[axis]) + inner[axis])
    }
}
