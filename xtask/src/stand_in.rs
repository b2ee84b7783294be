//! Setting up the stand-ins for NVIDIA's driver and AMD's runtime.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use crate::install::{Package, prefix};
use crate::ptx::{header_folders, nvrtc_folder};
use crate::shell::{build_programs, target_dir};

const ROCM: &str = "hip-runtime-amd=6.3.3";

/// AMD's real runtime and compiler.
pub(crate) const HIP: Package = Package::Conda(ROCM);

pub(crate) type Variables = Vec<(&'static str, OsString)>;

/// What a line of a stand-in's output starts with when it has caught its caller out.
pub(crate) const COMPLAINTS: &[&str] = &["stand-in misuse", "stand-in leak"];

pub(crate) fn rocm_library(name: &str) -> PathBuf {
    prefix(ROCM).join("lib").join(name)
}

/// `name` is `cuda` or `hip`.
pub(crate) fn library(name: &str) -> PathBuf {
    target_dir().join(format!("debug/libhal_{name}_sim.so"))
}

/// The folder of their links, which is laid out as a toolkit is.
fn folder() -> PathBuf {
    target_dir().join("profiles/stand-ins")
}

#[cfg(unix)]
fn link(original: &Path, link: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|old| old == original) {
        return Ok(());
    }
    // Another process may be using the old one.
    let made = |path: &Path| std::os::unix::fs::symlink(original, path);
    Ok(tempfile::Builder::new().make_in(folder(), made)?.persist(link)?)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> Result<()> {
    anyhow::bail!("the stand-in drivers need Linux")
}

/// Builds both, and gives them, NVRTC and its headers their usual names.
pub(crate) fn prepare() -> Result<()> {
    build_programs()?;
    let [libraries, headers] = ["lib", "include"].map(|name| folder().join(name));
    [&libraries, &headers].into_iter().try_for_each(fs::create_dir_all)?;
    for name in ["libcuda.so", "libcuda.so.1", "libcublas.so.13"] {
        link(&library("cuda"), &libraries.join(name))?;
    }
    let merged =
        header_folders().map(|it| (it, &headers)).into_iter().chain([(nvrtc_folder(), &libraries)]);
    for (from, to) in merged {
        for entry in fs::read_dir(from).into_iter().flatten() {
            let entry = entry?;
            link(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Other CUDA programs find the stand-in too, as they would the driver.
pub(crate) fn cuda_environment() -> Result<Variables> {
    let others = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty());
    let paths = [folder().join("lib")].into_iter().chain(others.iter().flat_map(env::split_paths));
    Ok(vec![("LD_LIBRARY_PATH", env::join_paths(paths)?), ("HAL_CUDA_LIBRARY", OsString::new())])
}

/// Where `HAL_STAND_IN_CUDA` is set already, to `libcuda.so.1`, it runs on NVIDIA's real driver.
pub(crate) fn hip_environment() -> Result<Variables> {
    let nvrtc =
        ["libnvrtc-builtins.so.13.0", "libnvrtc.so.13"].map(|it| folder().join("lib").join(it));
    let cuda = env::var_os("HAL_STAND_IN_CUDA").unwrap_or_else(|| library("cuda").into());
    Ok(vec![
        ("HAL_HIP_LIBRARY", library("hip").into()),
        ("HAL_HIPRTC_LIBRARY", library("hip").into()),
        ("HAL_STAND_IN_CUDA", cuda),
        ("HAL_STAND_IN_HIPRTC", rocm_library("libhiprtc.so.6").into()),
        ("HAL_STAND_IN_NVRTC", env::join_paths(nvrtc)?),
        ("HAL_STAND_IN_INCLUDE", folder().join("include").into()),
        ("HAL_STAND_IN_SOURCES", folder().join("sources").into()),
    ])
}
