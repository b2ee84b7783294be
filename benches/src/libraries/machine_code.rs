//! The machine instructions in the main loop of a large `f16` product, beside Triton's.

#[path = "../../../crates/hal-matmul/build/link.rs"]
#[allow(dead_code, reason = "the library's build script uses the rest")]
mod link;
#[path = "../../../crates/hal-matmul/src/table.rs"]
#[allow(dead_code, reason = "the library uses the rest")]
mod table;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hal_core::Backends;
use hal_ptx_sim::SimOptions;

use crate::output_of;
use crate::report::{Report, Unit, setting};
use crate::sass::{Instruction, Kernel};

const UNITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/hal-matmul/kernels/units.wgsl");

/// The multiply-adds that an instruction makes for each warp that issues it.
fn multiply_adds(instruction: &Instruction<'_>) -> u32 {
    let mut parts = instruction.opcode.split('.');
    match (parts.next(), parts.next()) {
        (Some("HMMA"), Some("16816")) => 16 * 8 * 16,
        // Four warps share a shape such as `64x128x16`.
        (Some("HGMMA"), Some(shape)) => {
            shape.split('x').flat_map(str::parse::<u32>).product::<u32>() / 4
        }
        _ => 0,
    }
}

/// The instructions for each million multiply-adds, on a trip of the main loop that copies whole tiles.
fn cost(listing: &str) -> Result<f64> {
    let kernel = Kernel::parse(listing, "product")?;
    let is_copy = |it: &Instruction<'_>| it.opcode.starts_with("LDGSTS");
    let trip = kernel.usual_trip(|it| multiply_adds(it) > 0, is_copy)?;
    ensure!(
        trip.iter().filter(|it| is_copy(it)).count() >= 8,
        "the trip that was found copies no whole tiles"
    );
    Ok(1e6 * trip.len() as f64 / f64::from(trip.into_iter().map(multiply_adds).sum::<u32>()))
}

/// The PTX of the variant that an architecture gets, for row-major factors.
fn our_ptx(architecture: u32) -> Result<Vec<u8>> {
    let device = Backends::new().with(SimOptions::new().architecture(architecture)).open("sim")?;
    // Constructing it also checks its results.
    let name = hal_matmul::Matmul::<hal_matmul::half::f16>::new(&device)?.variant();
    let variant = table::LARGE.iter().find(|it| it.name == name).context("the tables differ")?;
    let options = variant.sizes.options(2).pop().context("it has no kernel")?;
    let module = link::TYPES[0].link(UNITS)?;
    let general = hal_core::translate::Variant::General;
    let target = &device.description().target;
    Ok(hal_core::translate::Translator::translate(&module, target, "product", &options, general)?
        .code
        .bytes)
}

pub fn beside_triton(report: &mut Report) -> Result<()> {
    let Some((folder, tools)) = setting("HAL_TRITON_OUTPUT").zip(setting("HAL_CUDA_TOOLS")) else {
        return Ok(());
    };
    let tool = |name| Command::new(Path::new(&tools).join(name));
    let cost_of = |cubin: &Path| cost(&output_of(tool("nvdisasm").arg("--print-code").arg(cubin))?);
    let mut all = Vec::new();
    for (architecture, name) in [(80, "sm_80"), (90, "sm_90a")] {
        let file = |side: &str, kind: &str| {
            Path::new(&folder).join(format!("{side}_sm_{architecture}.{kind}"))
        };
        fs::write(file("ours", "ptx"), our_ptx(architecture)?)?;
        output_of(
            tool("ptxas")
                .args(["-arch", name, "-o"])
                .args([file("ours", "cubin"), file("ours", "ptx")]),
        )?;
        let costs =
            all.push_mut([cost_of(&file("ours", "cubin"))?, cost_of(&file("triton", "cubin"))?]);
        report.add(&format!("matmul.sass.{name}/triton"), Unit::Instructions, *costs);
    }
    let worse = all.into_iter().max_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    report.add(
        "matmul.sass/triton",
        Unit::Instructions,
        worse.context("there is no architecture")?,
    );
    Ok(())
}
