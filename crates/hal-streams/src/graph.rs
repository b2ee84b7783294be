//! Recordings as graphs, built node by node.
//!
//! Capturing a stream would be shorter, but it fails any other thread that waits for the whole context.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use hal_core::Result;
use hal_core::driver::{self, Command, lock};

use crate::encoder::{self, Sink};
use crate::memory::Location;
use crate::values::Values;
use crate::{Api, Context, Handle, NativeLaunch, Side, TexelCopy, query};

/// A node copies rows, and a row's pitch must be below 2 GiB.
const MAX_ROW_BYTES: usize = 1 << 30;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Debug)]
#[repr(C)]
pub struct KernelNode {
    function: Handle,
    groups: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    arguments: *mut *const c_void,
    /// Other ways to give the arguments, the kernel and its context.
    unused: [Handle; 3],
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Debug)]
#[repr(C)]
pub struct FillNode {
    address: u64,
    row_pitch: usize,
    value: c_uint,
    element_bytes: c_uint,
    width: usize,
    height: usize,
}

crate::functions! {
    /// Graphs, as documented for CUDA's driver API. A new node follows `count` others.
    pub struct GraphCalls {
        create(graph: *mut Handle, flags: c_uint);
        add_kernel(node: *mut Handle, graph: Handle, after: *const Handle, count: usize, kernel: *const KernelNode);
        destroy(graph: Handle);
        instantiate(executable: *mut Handle, graph: Handle, flags: u64);
        launch(executable: Handle, stream: Handle);
        destroy_executable(executable: Handle);
    }
}

/// A node whose call differs with the API.
#[derive(Clone, Copy, Debug)]
pub enum TransferNode<'a> {
    /// Repeats a word.
    Fill(&'a FillNode),
    /// Copies rows. Here both sides may be linear.
    Copy(&'a TexelCopy),
}

pub(crate) struct Graph<A: Api> {
    /// This is null if the recording has no commands. The driver takes it from one thread at a time.
    executable: Mutex<Handle>,
    values: Values<A>,
    calls: &'static GraphCalls,
    context: Arc<Context<A>>,
}

impl<A: Api> Graph<A> {
    /// # Safety
    ///
    /// The stream is its device's.
    pub(crate) unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let executable = lock(&self.executable);
        if !executable.exists() {
            return Ok(());
        }
        // SAFETY: the graph is live. A launch of it follows any that are still in flight.
        self.context.within(|_| unsafe { self.calls.launch(*executable, stream) })
    }
}

impl<A: Api> Drop for Graph<A> {
    fn drop(&mut self) {
        let executable = *lock(&self.executable);
        if executable.exists() {
            // SAFETY: it is ours, and core has kept it until its launches ended.
            self.context.release(|_| unsafe { self.calls.destroy_executable(executable) });
        } else {
            // If it was never finished, its values may still be on their way.
            self.context.release(|_| self.values.settle());
        }
    }
}

/// A graph in which each node follows the one before.
struct Chain<A: Api> {
    graph: Handle,
    last: Cell<Option<Handle>>,
    calls: &'static GraphCalls,
    context: Arc<Context<A>>,
}

impl<A: Api> Chain<A> {
    /// `add` is given the nodes to follow, and returns the new one.
    fn append(&self, add: impl FnOnce(&[Handle]) -> Result<Handle>) -> Result<()> {
        let node = add(self.last.get().as_slice())?;
        self.last.set(Some(node));
        Ok(())
    }

    /// # Safety
    ///
    /// As for the methods of [`Sink`].
    unsafe fn append_transfer(&self, node: TransferNode<'_>) -> Result<()> {
        // SAFETY: the graph and its last node are live, and the caller vouches for the rest.
        self.append(|after| unsafe { self.context.api.add_transfer(self.graph, after, node) })
    }
}

impl<A: Api> Sink<A> for Chain<A> {
    fn context(&self) -> &Context<A> {
        &self.context
    }

    unsafe fn launch(&self, launch: &NativeLaunch) -> Result<()> {
        let &NativeLaunch { function, groups, block, cluster, shared_bytes, arguments } = launch;
        let unused = Default::default();
        let node = KernelNode { function, groups, block, shared_bytes, arguments, unused };
        self.append(|after| {
            let first = after.first().map_or(ptr::null(), ptr::from_ref);
            // SAFETY: the graph and its last node are live, and the caller vouches for the launch.
            unsafe {
                let added =
                    query(|out| self.calls.add_kernel(out, self.graph, first, after.len(), &node))?;
                if let Some(cluster) = cluster {
                    self.context.api.set_cluster(added, cluster)?;
                }
                Ok(added)
            }
        })
    }

    unsafe fn copy(&self, to: Location, from: Location, bytes: usize) -> Result<()> {
        for offset in (0..bytes).step_by(MAX_ROW_BYTES) {
            let width = MAX_ROW_BYTES.min(bytes - offset);
            let row = |start: Location| Side::Linear {
                address: start.address + offset as u64,
                kind: start.kind,
                row_pitch: width,
                rows: 1,
            };
            let copy =
                TexelCopy { from: row(from), to: row(to), size: [width, 1, 1], texel_bytes: 1 };
            // SAFETY: the row lies in both ranges.
            unsafe { self.append_transfer(TransferNode::Copy(&copy)) }?;
        }
        Ok(())
    }

    unsafe fn fill(&self, address: u64, value: u32, width: usize) -> Result<()> {
        let fill = FillNode { address, row_pitch: 0, value, element_bytes: 4, width, height: 1 };
        // SAFETY: the caller vouches for the range. A single row needs no pitch.
        unsafe { self.append_transfer(TransferNode::Fill(&fill)) }
    }

    unsafe fn copy_texels(&self, copy: &TexelCopy) -> Result<()> {
        // SAFETY: the caller vouches for both sides.
        unsafe { self.append_transfer(TransferNode::Copy(copy)) }
    }
}

impl<A: Api> Drop for Chain<A> {
    fn drop(&mut self) {
        // SAFETY: it is ours, and an executable graph does not need the one that it was made from.
        self.context.release(|_| unsafe { self.calls.destroy(self.graph) });
    }
}

pub(crate) struct GraphRecorder<A: Api> {
    chain: Chain<A>,
    graph: Graph<A>,
}

impl<A: Api> GraphRecorder<A> {
    pub(crate) fn new(context: &Arc<Context<A>>, calls: &'static GraphCalls) -> Result<Self> {
        // SAFETY: the device is current.
        let graph = context.within(|_| query(|out| unsafe { calls.create(out, 0) }))?;
        let chain = Chain { graph, last: Cell::new(None), calls, context: context.clone() };
        let graph = Graph {
            executable: Mutex::default(),
            values: Values::of_recording(context),
            calls,
            context: context.clone(),
        };
        Ok(Self { chain, graph })
    }
}

// SAFETY: adding a node runs nothing, keeps the order, and copies a launch's arguments.
unsafe impl<A: Api> driver::Encoder for GraphRecorder<A> {
    unsafe fn encode(&mut self, command: &Command<'_>, _barrier: bool) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        unsafe { encoder::issue(&self.chain, command, &mut self.graph.values) }
    }
}

// SAFETY: a graph launches on any stream of its device, also while it is in flight.
unsafe impl<A: Api> driver::Recorder for GraphRecorder<A> {
    fn finish(self: Box<Self>) -> Result<Arc<dyn Any + Send + Sync>> {
        let Self { chain, graph } = *self;
        if chain.last.get().is_some() {
            graph.values.settle()?;
            // SAFETY: the graph is live, and the device is current.
            let instantiate = |out| unsafe { chain.calls.instantiate(out, chain.graph, 0) };
            *lock(&graph.executable) = chain.context.within(|_| query(instantiate))?;
        }
        Ok(Arc::new(graph))
    }
}
