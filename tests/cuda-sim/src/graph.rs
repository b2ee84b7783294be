//! Graphs, captured or built from nodes. Only chains are stood in for.

use std::ffi::c_uint;
use std::sync::Mutex;

use hal_core::driver::lock;

use crate::array::Copy3d;
use crate::context::{current, device_of};
use crate::copy::fill;
use crate::handles::{Handle, fresh_handle};
use crate::launch::{AttributeValue, KernelLaunch, Pending};
use crate::outcome::{INVALID_VALUE, Outcome, give, misuse, require};
use crate::stream::{self, STREAMS, Work};
use crate::table::Table;

pub(crate) static GRAPHS: Table<Mutex<Graph>> = Table::new("graph");
/// One launch of each runs at a time.
pub(crate) static EXECUTABLES: Table<Mutex<Vec<Work>>> = Table::new("executable graph");

#[derive(Default)]
pub(crate) struct Graph {
    steps: Vec<Work>,
    last_node: Option<Handle>,
    /// The latest kernel node, with the index of its step.
    last_launch: Option<(Handle, usize, Pending)>,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
struct KernelNode {
    launch: KernelLaunch,
    kernel: Handle,
    context: Handle,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
struct FillNode {
    address: u64,
    row_pitch: usize,
    value: c_uint,
    element_bytes: c_uint,
    width: usize,
    height: usize,
}

/// # Safety
///
/// `after` has `count` handles.
unsafe fn append(graph: Handle, after: *const Handle, count: usize, work: Work) -> Outcome<Handle> {
    let graph = GRAPHS.get(graph)?;
    let mut graph = lock(&graph);
    // SAFETY: the caller vouches for the list.
    let follows = (count > 0).then(|| unsafe { *after });
    require(
        count <= 1 && follows == graph.last_node,
        "the node does not follow just the last one",
    )?;
    graph.steps.push(work);
    Ok(*graph.last_node.insert(fresh_handle()))
}

fn check_is_current(context: Handle) -> Outcome {
    require(device_of(context)? == current()?, "the node is for another context than its graph")
}

exports!(
    fn cuStreamBeginCapture_v2(stream: Handle, mode: c_uint) {
        require(mode <= 2, "the mode is unknown")?;
        STREAMS.get(stream)?.begin_capture()
    }

    fn cuStreamEndCapture(stream: Handle, out: *mut Handle) {
        let captured = STREAMS.get(stream)?.end_capture();
        let steps = captured.ok_or_else(|| misuse(INVALID_VALUE, "nothing is being captured"))?;
        give(out, GRAPHS.add(Mutex::new(Graph { steps, ..Graph::default() }))?)
    }

    fn cuGraphCreate(out: *mut Handle, flags: c_uint) {
        require(flags == 0, "the flags are not zero")?;
        give(out, GRAPHS.add(Mutex::default())?)
    }

    fn cuGraphAddKernelNode_v2(
        out: *mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        node: &KernelNode,
    ) {
        require(node.kernel == 0 && node.context == 0, "only functions are stood in for")?;
        let launch = node.launch.check()?;
        let node = append(graph, after, count, launch.clone().into_work())?;
        let graph = GRAPHS.get(graph)?;
        let mut graph = lock(&graph);
        graph.last_launch = Some((node, graph.steps.len() - 1, launch));
        give(out, node)
    }

    fn cuGraphKernelNodeSetAttribute(node: Handle, id: c_uint, value: &AttributeValue) {
        for graph in GRAPHS.of_device(current()?) {
            let Graph { steps, last_launch, .. } = &mut *lock(&graph);
            if let Some((_, step, launch)) = last_launch.as_mut().filter(|it| it.0 == node) {
                launch.set_attribute(id, value)?;
                steps[*step] = launch.clone().into_work();
                return Ok(());
            }
        }
        Err(misuse(INVALID_VALUE, "only a graph's latest kernel node is stood in for"))
    }

    fn cuGraphAddMemcpyNode(
        out: *mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        copy: &Copy3d,
        context: Handle,
    ) {
        check_is_current(context)?;
        let rule = "a device lacks concurrent managed access, so managed memory may not be unified";
        require(!copy.has_unified_managed_memory(), rule)?;
        give(out, append(graph, after, count, copy.work()?)?)
    }

    fn cuGraphAddMemsetNode(
        out: *mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        node: &FillNode,
        context: Handle,
    ) {
        check_is_current(context)?;
        require(
            node.element_bytes == 4 && node.height == 1,
            "only a row of words is stood in for",
        )?;
        give(out, append(graph, after, count, fill(node.address, node.value, node.width)?)?)
    }

    fn cuGraphDestroy(graph: Handle) {
        GRAPHS.remove(graph).map(drop)
    }

    fn cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, flags: u64) {
        require(flags == 0, "the flags are unknown")?;
        let steps = lock(&*GRAPHS.get(graph)?).steps.clone();
        give(out, EXECUTABLES.add(Mutex::new(steps))?)
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        let steps = EXECUTABLES.get(executable)?;
        let run = move |stream: &_| lock(&steps).iter().try_for_each(|step| step(stream));
        stream::get(stream)?.issue_directly(run).map(drop)
    }

    fn cuGraphExecDestroy(executable: Handle) {
        EXECUTABLES.remove(executable).map(drop)
    }
);
