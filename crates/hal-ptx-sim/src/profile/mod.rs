//! What a profile is made of. The interpreter counts in `run::count`.

mod counts;
mod work;

use std::collections::BTreeMap;

use hal_ptx_ir::SourceLine;

pub use self::counts::{Counts, GlobalTraffic, SharedTraffic, Widths};
pub(crate) use self::work::Work;

/// What all the launches of one kernel have done. These are counts of PTX, and say nothing of time.
///
/// ```
/// use hal_ptx_sim::hal_core::{Backends, Grid};
/// use hal_ptx_sim::{SimOptions, take_profiles};
///
/// let device = Backends::new().with(SimOptions::new().profile()).open("sim")?;
/// let clear = hal_wgsl::compile(&device, "
///     @group(0) @binding(0) var<storage, read_write> x: array<u32>;
///     @compute @workgroup_size(32)
///     fn clear(@builtin(global_invocation_id) id: vec3u) { x[2 * id.x] = 0; }")?.kernel("clear")?;
/// device.queue().launch(&clear, Grid::groups(1), &device.zeros::<u32>(64)?)?;
/// device.wait()?;
/// let stores = take_profiles(&device)?[0].total.global_stores;
/// assert_eq!((stores.bytes, stores.sectors, stores.used_share()), (128, 8, Some(0.5)));
/// # Ok::<(), hal_ptx_sim::hal_core::BackendError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The kernel's name.
    pub kernel: String,
    /// How often it has been launched.
    pub launches: u64,
    /// The sum over all its lines.
    pub total: Counts,
    /// The counts of each line that has run.
    pub lines: BTreeMap<Line, Counts>,
}

/// The line that an instruction is counted under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// The line of WGSL that it was compiled from, or the one that its `.loc` names.
    Source(SourceLine),
    /// Its own line in the PTX, from 1, if it has neither.
    Ptx(usize),
}

impl Profile {
    /// Adds a launch.
    pub(crate) fn add(&mut self, lines: impl Iterator<Item = (Line, Counts)>) {
        self.launches += 1;
        for (line, counts) in lines {
            self.total += counts;
            *self.lines.entry(line).or_default() += counts;
        }
    }
}
