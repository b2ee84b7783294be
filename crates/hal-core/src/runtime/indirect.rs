//! Launches whose group counts are on the device.

use smallvec::SmallVec;

use super::launch;
use crate::contract::error::bail;
use crate::{Arg, Args, Buffer, Commands, Grid, Kernel, Result};

impl Commands {
    /// Runs a kernel on as many groups as the first three of `counts` say when it starts, with no trip to
    /// the host. Each count is held to that of `most`, and `num_workgroups` is the result.
    ///
    /// Only Vulkan has such launches. Elsewhere the groups of `most` start and the surplus ones end at
    /// once, so do not make it much larger than it must be.
    ///
    /// ```
    /// # fn main() -> hal_core::Result<()> {
    /// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
    /// let mark = hal_wgsl::compile(&device, "
    ///     @group(0) @binding(0) var<storage, read_write> marks: array<u32>;
    ///     @compute @workgroup_size(1)
    ///     fn mark(@builtin(workgroup_id) id: vec3u) { marks[id.x] = 1; }")?.kernel("mark")?;
    /// let (counts, marks) = (device.upload(&[2u32, 1, 1])?, device.zeros::<u32>(4)?);
    /// device.queue().launch_indirect(&mark, &counts, hal_core::Grid::groups(4), &marks)?;
    /// assert_eq!(device.queue().read(&marks)?, [1, 1, 0, 0]);
    /// # Ok(()) }
    /// ```
    pub fn launch_indirect(
        &self,
        kernel: &Kernel,
        counts: &Buffer<u32>,
        most: Grid,
        args: impl Args,
    ) -> Result<()> {
        args.with_args(|args| {
            self.device().run("launch_indirect", || {
                let issue = || {
                    let counts = self.bindable(counts, args)?;
                    let args: SmallVec<[_; 17]> =
                        args.iter().copied().chain([Arg::buffer(&counts)]).collect();
                    // SAFETY: the kernel is not native.
                    unsafe { launch::launch::<true>(self, &kernel.0, &most, &args) }
                };
                issue().map_err(|error| launch::blame(&kernel.0, error))
            })
        })
    }

    /// The three counts, where a kernel can be given them and this launch cannot change them.
    fn bindable(&self, counts: &Buffer<u32>, args: &[Arg<'_>]) -> Result<Buffer<u32>> {
        let (device, length) = (self.device(), counts.len());
        counts.view.check_device(device)?;
        let counts = counts.slice(..length.min(3))?;
        let Some(source) = counts.view.access(false).filter(|_| length >= 3) else {
            bail!(OutOfBounds, "the counts are three, for x, y and z, and the buffer has {length}");
        };
        let mut others = args.iter().filter_map(|arg| arg.view()?.access(false));
        if counts.is_bindable() && !others.any(|it| it.overlaps(&source)) {
            return Ok(counts);
        }
        self.snapshot(source)
    }
}
