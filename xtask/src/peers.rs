//! Building the vendors' libraries that ours are compared with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::install::Package::Apt;
use crate::install::{or_skip, prefix};
use crate::producers::{self, CUTLASS, TRITON};
use crate::shell::{in_root, root, run, target_dir};
use crate::stand_in;

fn folder() -> Result<PathBuf> {
    let folder = target_dir().join("peers");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// `nvcc` on CUB's source, with `options` that say what to make of it.
fn nvcc(options: &str, output: &Path) -> Command {
    let toolkit = prefix(CUTLASS).join("nvidia/cu13");
    let mut nvcc = Command::new(toolkit.join("bin/nvcc"));
    nvcc.args(options.split(' ')).args(["-O3", "-Xcompiler=-fPIC", "-o"]).arg(output);
    nvcc.arg("-L").arg(toolkit.join("lib")).arg(root().join("crates/hal-peers/native/cub.cu"));
    nvcc
}

/// CUB's scan and sort for real GPUs, as a library that needs only their driver. `None` if `nvcc` cannot be had.
pub(crate) fn cub_for_gpus() -> Result<Option<PathBuf>> {
    if !producers::install()? {
        return Ok(None);
    }
    let library = folder()?.join("libcub_peer.so");
    let targets =
        [80, 90, 100, 120].map(|it| format!("-gencode=arch=compute_{it},code=sm_{it}")).join(" ");
    run(&mut nvcc(&format!("--shared --threads=2 {targets}"), &library))?;
    Ok(Some(library))
}

/// The same for the stand-in, which has been prepared.
pub(crate) fn cub_for_stand_in() -> Result<Option<PathBuf>> {
    if !producers::install()? {
        return Ok(None);
    }
    let [ptx, library] = [folder()?.join("cub.ptx"), folder()?.join("libcub_peer_for_stand_in.so")];
    run(&mut nvcc("--ptx -arch=sm_90", &ptx))?;
    run(nvcc("--shared -arch=compute_90 -cudart=none -cudadevrt=none", &library)
        .arg(root().join("crates/hal-peers/native/runtime_for_stand_in.cpp"))
        .arg(format!("-DPTX_FILE={}", serde_json::json!(ptx)))
        .args(["-Xlinker".as_ref(), stand_in::library("cuda").as_os_str()]))?;
    Ok(Some(library))
}

/// The folder with the machine code of Triton's product.
pub(crate) fn triton() -> Result<Option<PathBuf>> {
    if !producers::install()? {
        return Ok(None);
    }
    let folder = folder()?;
    let mut script = in_root("python3", "-B benches/kernels/triton_matmul.py");
    run(script.arg(&folder).env("PYTHONPATH", prefix(TRITON)).env("TRITON_HOME", &folder))?;
    Ok(Some(folder))
}

/// A library with Boost.Compute's scan and sort, and CLBlast's product.
pub(crate) fn for_opencl() -> Result<Option<PathBuf>> {
    let needs = ["g++", "libboost-dev", "libclblast-dev", "ocl-icd-opencl-dev"].map(Apt);
    if !or_skip("the ratios to Boost.Compute and CLBlast", &needs)? {
        return Ok(None);
    }
    let library = folder()?.join("libopencl_peers.so");
    run(in_root(
        "g++",
        "-O2 -shared -fPIC benches/kernels/opencl_peers.cpp -lclblast -lOpenCL -o",
    )
    .arg(&library))?;
    Ok(Some(library))
}
