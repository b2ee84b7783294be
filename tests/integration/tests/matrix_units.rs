//! Matrices in WGSL on each of NVIDIA's generations, as the embedded device runs and counts them.

#![allow(clippy::unwrap_used)]

use hal_conformance::Suite;
use hal_core::{Backends, Bundle, Device, Grid, KernelOptions, Program, Result};
use hal_ptx_sim::{SimOptions, take_profiles};
use hal_wgsl::{Bundler, Module};

const GEMM: &str = include_str!("../../../crates/hal-examples/kernels/gemm.wgsl");

fn open(options: SimOptions) -> Device {
    Backends::new().with(options).open("sim").unwrap()
}

/// Multiplies two squares of ones, and checks the product.
fn multiply(
    device: &Device,
    program: &Program,
    options: &KernelOptions,
    tile: u32,
) -> Result<Vec<String>> {
    const SIDE: u32 = 128;
    const ONE: u16 = 0x3c00;

    let kernel = program.kernel_with("gemm", options)?;
    let ones = device.upload(&[ONE; (SIDE * SIDE) as usize])?;
    let product = device.zeros::<f32>(ones.len())?;
    let arguments = (&ones.as_bytes(), &ones.as_bytes(), &product, [SIDE; 3]);
    device.queue().launch(&kernel, Grid::groups([SIDE / tile; 2]), arguments)?;
    assert!(device.queue().read(&product)?.iter().all(|&sum| sum == SIDE as f32));
    Ok(kernel.matrix_shapes().iter().map(ToString::to_string).collect())
}

#[test]
fn older_architectures_conform_under_the_sanitizer() {
    for architecture in [50, 75, 80] {
        let backends =
            Backends::new().with(SimOptions::new().sanitize().architecture(architecture));
        for group in ["wgsl_matrices", "wgsl_tiles", "wgsl_narrow", "wgsl_wide_accesses"] {
            let report = Suite::new().filter(group).run(&backends.adapter("sim").unwrap());
            assert!(report.is_success() && report.passed() >= 4, "sm_{architecture}: {report}");
        }
    }
}

#[test]
fn a_bundle_gives_each_architecture_its_own_tier() -> Result<()> {
    let bytes = Bundler::new(Module::parse("gemm.wgsl", GEMM)?).to_bytes()?;
    // SAFETY: the bytes are those that the bundler has just written.
    let bundle = unsafe { Bundle::from_bytes(&bytes) };
    let tiers = [
        (61, None),
        (75, Some("16x8x8")),
        (89, Some("16x8x16")),
        (90, Some("64x8x16")),
        (120, Some("16x8x16")),
    ];
    for (architecture, shape) in tiers {
        let device = open(SimOptions::new().architecture(architecture));
        let shapes = multiply(&device, &bundle.program(&device)?, &KernelOptions::new(), 64)?;
        assert_eq!(
            shapes,
            Vec::from_iter(shape.map(|it| format!("{it} f16->f32"))),
            "sm_{architecture}"
        );
    }
    for device in
        hal_tests::devices().iter().filter(|it| it.features().contains(hal_core::Features::F16))
    {
        multiply(device, &bundle.program(device)?, &KernelOptions::new(), 64)?;
    }
    Ok(())
}

#[test]
fn the_example_has_no_bank_conflict_and_uses_all_of_each_sector() -> Result<()> {
    for architecture in [75, 80, 90] {
        for [tile, depth, threads] in [[64, 32, 128], [128, 64, 256]] {
            let device = open(SimOptions::new().profile().architecture(architecture));
            let options =
                KernelOptions::new().set("TILE", tile).set("DEPTH", depth).set("THREADS", threads);
            multiply(&device, &hal_wgsl::compile(&device, GEMM)?, &options, tile)?;
            let profiles = take_profiles(&device)?;
            for (line, counts) in &profiles[0].lines {
                assert_eq!(counts.shared.bank_conflicts, 0, "sm_{architecture}: {line:?}");
                for traffic in [counts.global_loads, counts.global_stores] {
                    assert_eq!(traffic.bytes, 32 * traffic.sectors, "sm_{architecture}: {line:?}");
                }
            }
            assert!(profiles[0].lines.values().any(|counts| counts.global_loads.sectors > 0));
        }
    }
    Ok(())
}

#[test]
fn the_sanitizer_reports_a_copy_that_is_not_waited_for() -> Result<()> {
    for architecture in [80, 90] {
        let device = open(SimOptions::new().sanitize().architecture(architecture));
        let source = GEMM.replace("workgroupCopyWait<STAGES - 2>", "workgroupCopyWait<STAGES - 1>");
        let error =
            multiply(&device, &hal_wgsl::compile(&device, &source)?, &KernelOptions::new(), 64)
                .unwrap_err();
        assert!(error.to_string().contains("copy"), "{error}");
    }
    Ok(())
}
