//! A bundle that a release wrote runs in every later one.

use hal_core::{Backends, Bundle, Grid, Result};

/// `inputs/saxpy.wgsl`, in every format. It must never be written again.
const VERSION_1: &[u8] = include_bytes!("inputs/saxpy-v1.hal-bundle");

#[test]
fn a_bundle_of_version_one_runs() -> Result<()> {
    let device = Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
    // SAFETY: `Bundler` wrote it.
    let saxpy = unsafe { Bundle::from_bytes(VERSION_1) }.program(&device)?.kernel("main")?;
    let (queue, x, y) = (device.queue(), device.upload(&[1.0f32, 2.0])?, device.zeros::<f32>(2)?);
    queue.launch(&saxpy, Grid::threads(2), (3.0f32, &x, &y))?;
    queue.launch(&saxpy, Grid::threads(2), (1.0f32, &y, &y))?;
    queue.launch_indirect(
        &saxpy,
        &device.upload(&[1, 1, 1])?,
        Grid::groups(2),
        (1.0f32, &x, &y),
    )?;
    assert_eq!(queue.read(&y)?, [7.0, 14.0]);
    Ok(())
}
