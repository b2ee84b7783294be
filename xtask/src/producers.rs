//! Judging the embedded device and the analyzer by kernels from Triton and CUTLASS.
//!
//! The kernels and the judge are in `tests/producers`. They are in Python, as Triton and NumPy are.

use anyhow::Result;

use crate::install::Package::{self, Apt, Wheels};
use crate::install::{or_skip, prefix};
use crate::shell::{build_programs, in_root, run, target_dir};

pub(crate) const TRITON: &str = "triton-3.6.0";
pub(crate) const CUTLASS: &str = "cutlass-4.2.0";

const NEEDS: &[Package] = &[
    Wheels(TRITON, &["triton==3.6.0", "numpy==2.2.6", "ml_dtypes==0.5.3", "setuptools==80.9.0"]),
    Wheels(
        CUTLASS,
        &[
            "nvidia-cutlass==4.2.0.0",
            "nvidia-cuda-nvcc==13.0.88",
            "nvidia-nvvm==13.0.88",
            "nvidia-cuda-crt==13.0.88",
            "nvidia-cuda-runtime==13.0.96",
            "nvidia-cuda-cccl==13.0.85",
            "nvidia-curand==10.4.0.35",
        ],
    ),
    // nvcc needs a compiler for the host.
    Apt("g++"),
];

#[derive(Default, clap::Args)]
pub(crate) struct Options {
    /// Take all types, tiles and stage counts
    #[arg(long)]
    pub(crate) wide: bool,
    /// Only the kernels with this in their names
    pub(crate) filter: Option<String>,
}

/// Installs the two compilers, and says whether that could be done.
pub(crate) fn install() -> Result<bool> {
    or_skip("the kernels from Triton and CUTLASS", NEEDS)
}

pub(crate) fn check(options: &Options) -> Result<()> {
    if !install()? {
        return Ok(());
    }
    build_programs()?;
    let folder = target_dir().join("producers");
    let mut judge = in_root("python3", "-B tests/producers/judge.py");
    judge.arg(target_dir().join("debug/hal")).arg(&folder).args(&options.filter);
    if options.wide {
        judge.args(["--wide", "--jobs=2"]);
    }
    run(judge
        .env("PYTHONPATH", prefix(TRITON))
        .env("TRITON_HOME", &folder)
        .env("HAL_CUTLASS", prefix(CUTLASS)))
}
