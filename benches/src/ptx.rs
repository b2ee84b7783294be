//! `hal-ptx` beside NVIDIA's assembler, on one module.

use std::process::Command;

use anyhow::{Result, ensure};
use hal_ptx::{Category, PtxAnalyzer, PtxOptions};

use crate::measure::{interleave, wall_time};
use crate::report::{Report, setting};

/// Large enough that starting the assembler costs under 3% of its time.
const BYTES: usize = 2 << 20;

/// Validating beside its front end, then the whole analysis beside compiling at `-O0`.
pub fn beside_ptxas(report: &mut Report) -> Result<()> {
    let Some(tools) = setting("HAL_CUDA_TOOLS") else { return Ok(()) };
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("module.ptx");
    let output = folder.path().join("module.cubin");
    std::fs::write(&input, crate::ptx_module::module(BYTES)?)?;
    let ours = |options: PtxOptions| {
        wall_time(|| {
            let result = PtxAnalyzer::strict().analyze_with(std::fs::read(&input)?, &options);
            ensure!(
                result.is_valid() && !result.kernels.is_empty(),
                "hal-ptx finds an error in the module"
            );
            Ok(())
        })
    };
    let theirs = |machine: &str| {
        wall_time(|| {
            let run = Command::new(std::path::Path::new(&tools).join("ptxas"))
                .args(["-O0", "-arch", machine, "-o"])
                .args([&output, &input])
                .output()?;
            ensure!(run.status.success(), "ptxas refuses the module");
            Ok(())
        })
    };
    let [validate, front_end, analyse, compile] = interleave(
        5,
        [
            &mut || ours(PtxOptions::new().only(Category::Invalid)),
            &mut || theirs("compute_80"),
            &mut || ours(PtxOptions::new()),
            &mut || theirs("sm_80"),
        ],
    )?;
    report.add_times("ptx.validate/ptxas", [validate, front_end], 1);
    report.add_times("ptx.analyse/ptxas", [analyse, compile], 1);
    Ok(())
}
