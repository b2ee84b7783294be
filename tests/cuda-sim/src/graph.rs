//! Graphs, which are only ever captured.

use std::ffi::c_uint;
use std::sync::Mutex;

use hal_core::driver::lock;

use crate::handles::{Handle, Table};
use crate::outcome::{INVALID_VALUE, give, misuse, require};
use crate::stream::{self, STREAMS, Work};

pub(crate) static GRAPHS: Table<Vec<Work>> = Table::new("graph");
/// One launch of each runs at a time.
pub(crate) static EXECUTABLES: Table<Mutex<Vec<Work>>> = Table::new("executable graph");

exports!(
    fn cuStreamBeginCapture_v2(stream: Handle, mode: c_uint) {
        require(mode <= 2, "the mode is unknown")?;
        STREAMS.get(stream)?.begin_capture()
    }

    fn cuStreamEndCapture(stream: Handle, out: *mut Handle) {
        let captured = STREAMS.get(stream)?.end_capture();
        give(
            out,
            GRAPHS
                .add(captured.ok_or_else(|| misuse(INVALID_VALUE, "nothing is being captured"))?)?,
        )
    }

    fn cuGraphDestroy(graph: Handle) {
        GRAPHS.remove(graph).map(drop)
    }

    fn cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, flags: u64) {
        require(flags == 0, "the flags are unknown")?;
        give(out, EXECUTABLES.add(Mutex::new(GRAPHS.get(graph)?.to_vec()))?)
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
