//! What a bundle holds when its build script asks for less.

use hal_core::{Backends, Bundle, ErrorKind, Format, Grid, KernelOptions, Result};
use hal_ptx_sim::SimOptions;
use hal_wgsl::{Bundler, Module};

const SOURCE: &str = "
    override FACTOR = 2u;
    override USES_TILE = false;
    @group(0) @binding(0) var<storage> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    var<workgroup> tile: array<vec2u, 100000>;
    @compute @workgroup_size(1) fn scale(@builtin(global_invocation_id) id: vec3u) {
        if USES_TILE { y[0] = tile[id.x].x; }
        y[id.x] = FACTOR * x[id.x] + dot4U8Packed(id.x, 0);
    }";

fn with(factor: u32) -> KernelOptions {
    KernelOptions::new().set("FACTOR", factor)
}

#[test]
fn a_compact_bundle_is_smaller_and_takes_every_direct_launch() -> Result<()> {
    let bundler = Bundler::new(Module::parse("scale.wgsl", SOURCE)?);
    let bytes = bundler.clone().compact().to_bytes()?;
    assert!(2 * bytes.len() < bundler.to_bytes()?.len());
    for device in hal_tests::devices() {
        // SAFETY: the bytes are those that the bundler has just written.
        let scale = unsafe { Bundle::from_bytes(&bytes) }.program(&device)?.kernel("scale")?;
        let queue = device.queue();
        let [x, y] = [device.upload(&[1u32, 2, 3])?, device.zeros(3)?];
        queue.launch(&scale, Grid::threads(3), (&x, &y))?;
        queue.launch(&scale, Grid::threads(3), (&y, &y))?;
        assert_eq!(queue.read(&y)?, [4, 8, 12]);
        let error = queue.launch_indirect(&scale, &x, Grid::groups(1), (&x, &y)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains("compact"),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn a_variant_is_only_for_the_tiers_that_want_it() -> Result<()> {
    let bytes = Bundler::new(Module::parse("scale.wgsl", SOURCE)?)
        .variants([with(3)])
        .variants_for(|tier| tier.format == Format::Ptx && tier.architecture > 0, [with(5)])
        .to_bytes()?;
    for (architecture, refusal) in [(50, Some(ErrorKind::Unsupported)), (80, None)] {
        let device =
            Backends::new().with(SimOptions::new().architecture(architecture)).open("sim")?;
        // SAFETY: the bytes are those that the bundler has just written.
        let program = unsafe { Bundle::from_bytes(&bytes) }.program(&device)?;
        program.kernel_with("scale", &with(3))?;
        assert_eq!(program.kernel_with("scale", &with(5)).err().map(|it| it.kind()), refusal);
    }
    Ok(())
}

#[test]
fn workgroup_memory_counts_only_where_an_override_lets_it_be_used() -> Result<()> {
    let program = hal_wgsl::compile(&hal_tests::backends().open("sim")?, SOURCE)?;
    assert_eq!(program.kernel("scale")?.limits().shared_bytes, 0);
    let error =
        program.kernel_with("scale", &KernelOptions::new().set("USES_TILE", true)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceLimit);
    Ok(())
}
