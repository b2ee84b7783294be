//! `cargo xtask bench`: installing the peers, and telling the benchmark where they are.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::install::{Package, or_skip, prefix};
use crate::profile::Profile;
use crate::shell::{cargo, root, run, target_dir};
use crate::{peers, stand_in};

const TOOLKIT: &str = "cuda-toolkit-13.5";

/// `nvcc` finds its parts only beside itself.
const NVCC: &[Package] = &[Package::Wheels(
    TOOLKIT,
    &[
        "nvidia-cuda-nvcc==13.5.37",
        "nvidia-nvvm==13.5.37",
        "nvidia-cuda-crt==13.5.37",
        "nvidia-cuda-runtime==13.5.37",
        "nvidia-cuda-nvdisasm==13.5.37",
    ],
)];

/// It builds a peer and returns its path, unless its tools cannot be had.
type Build = fn() -> Result<Option<PathBuf>>;

const MANIFEST: &str = "--locked --manifest-path benches/Cargo.toml";

/// Compiles the CUDA C++ peers into `folder`, and returns the folder of the tools.
fn compile_peers(folder: &Path) -> Result<OsString> {
    let tools = prefix(TOOLKIT).join("nvidia/cu13/bin");
    fs::create_dir_all(folder)?;
    for kind in ["ptx", "cubin"] {
        run(Command::new(tools.join("nvcc"))
            .args(["-arch=sm_90", &format!("--{kind}"), "-o"])
            .args([
                folder.join("native").with_extension(kind),
                root().join("benches/kernels/native.cu"),
            ]))?;
    }
    Ok(tools.into())
}

/// `arguments` are the benchmark's own. Without any, criterion then measures our paths alone.
pub(crate) fn run_with(arguments: &[OsString]) -> Result<()> {
    // Without these, it measures whatever drivers the machine has.
    for profile in [Profile::Lavapipe, Profile::Pocl] {
        or_skip(&profile.name(), profile.needs())?;
    }
    run(&mut cargo(&format!("build --release {MANIFEST}")))?;
    let mut bench = Command::new(target_of_benches().join("release/hal-benches"));
    if or_skip("the ratio to Oclgrind", Profile::Oclgrind.needs())? {
        bench.env("HAL_OCLGRIND", Profile::Oclgrind.vendors()?);
    }
    if or_skip("the counts of instructions", &[Package::Apt("valgrind")])? {
        bench.env("HAL_VALGRIND", "valgrind");
    }
    if or_skip("the ratios to nvcc and ptxas", NVCC)? {
        let output = target_dir().join("nvcc");
        bench.env("HAL_CUDA_TOOLS", compile_peers(&output)?).env("HAL_NVCC_OUTPUT", output);
    }
    let has_gpu = Command::new("nvidia-smi").arg("-L").output().is_ok_and(|it| it.status.success());
    if cfg!(target_os = "linux") && !has_gpu {
        stand_in::prepare()?;
        bench.envs(stand_in::cuda_environment()?);
    }
    // Each of these takes up to a minute to build, so only the suites that are asked for get theirs.
    let is_suite = |word: &&str| {
        !word.starts_with('-') && !word.ends_with(".svg") && word.parse::<u8>().is_err()
    };
    let suites: Vec<_> = arguments.iter().filter_map(|it| it.to_str()).filter(is_suite).collect();
    let cub = if has_gpu { peers::cub_for_gpus } else { peers::cub_for_stand_in };
    let builds: [(&[&str], &str, Build); 3] = [
        (&["scan.cuda", "sort.cuda"], "HAL_CUB_LIBRARY", cub),
        (&["matmul.sass"], "HAL_TRITON_OUTPUT", peers::triton),
        (&["matmul.opencl", "scan.opencl", "sort.opencl"], "HAL_OPENCL_PEERS", peers::for_opencl),
    ];
    for (users, variable, build) in builds {
        if suites.is_empty()
            || users.iter().any(|user| suites.iter().any(|start| user.starts_with(start)))
        {
            bench.envs(build()?.map(|path| (variable, path)));
        }
    }
    run(bench.args(arguments))?;
    if arguments.is_empty() {
        run(&mut cargo(&format!("bench {MANIFEST} --bench paths --bench ptx")))?;
    }
    Ok(())
}

fn target_of_benches() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "benches/target".into()))
}
