//! A user's program, built outside the workspace with `panic = "abort"` and beside toolkits that the
//! binding crates do not know. Whatever is wrong with a vendor's library, it must give a reason.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::install::Package::{self, Conda};
use crate::install::prefix;
use crate::shell::{cargo, is_ci, root, run, target_dir};
use crate::stand_in::{self, rocm_library};

const DRIVER: &str = "cuda-compat-impl";
const STUB: &str = "cuda-driver-dev_linux-64";

pub(crate) const NEEDS: &[Package] = &[Conda(DRIVER), Conda(STUB), stand_in::HIP];

/// A version of cudarc's bindings, and one of cubecl-hip-sys's.
type Bindings = (&'static str, &'static str);

pub(crate) const ALL_BINDINGS: &[Bindings] =
    &[("12000", "41134"), ("12080", "43484"), ("13000", "51831"), ("13040", "60850")];
/// The workspace itself is built with old bindings, so these cover the other end.
pub(crate) const NEWEST_BINDINGS: &[Bindings] = ALL_BINDINGS.split_at(ALL_BINDINGS.len() - 1).1;

const PROGRAM: &str = r#"fn main() {
    let backends = hal_cuda::hal_core::Backends::new().with(hal_cuda::Cuda).with(hal_hip::Hip);
    println!("{}", backends.survey());
}"#;

/// NVIDIA's real driver, which loads with no device.
pub(crate) fn real_driver() -> PathBuf {
    prefix(DRIVER).join("cuda-compat/libcuda.so.1")
}

fn write_project(folder: &Path) -> Result<()> {
    let path = |name| serde_json::json!(root().join("crates").join(name));
    let manifest = format!(
        "[package]\nname = \"outside\"\nedition = \"2024\"\n\
         [[bin]]\nname = \"outside\"\npath = \"main.rs\"\n\
         [dependencies]\nhal-cuda.path = {}\nhal-hip.path = {}\n\
         [profile.dev]\npanic = \"abort\"\ndebug = false\n[workspace]\n",
        path("hal-cuda"),
        path("hal-hip")
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("main.rs"), PROGRAM)?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let toolkits = [
        ("nvcc", "echo; echo; echo; echo 'Cuda compilation tools, release 99.9, V99.9.0'"),
        ("hipconfig", "echo 99.9.99999-0"),
    ];
    for (name, script) in toolkits {
        fs::write(folder.join(name), format!("#!/bin/sh\n{script}\n"))?;
        run(Command::new("chmod").arg("+x").arg(folder.join(name)))?;
    }
    Ok(())
}

/// A copy of a library in which a symbol has another name.
fn without_symbol(library: &Path, symbol: &str, copy: PathBuf) -> Result<PathBuf> {
    let mut bytes = fs::read(library)?;
    let name = format!("{symbol}\0");
    for at in memchr::memmem::find_iter(&bytes, &name).collect::<Vec<_>>() {
        bytes[at] = b'X';
    }
    fs::write(&copy, bytes)?;
    Ok(copy)
}

/// Builds the program with each of `bindings`, and runs the last build.
pub(crate) fn check(bindings: &[Bindings]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let target = target_dir().join("outside");
    let folder = scratch.path();
    write_project(folder)?;
    let others = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([folder.into()].into_iter().chain(env::split_paths(&others)))?;
    for &(cuda, hip) in bindings {
        eprintln!("building against the bindings for CUDA {cuda} and HIP {hip}");
        let versions =
            [("CUDARC_CUDA_VERSION", cuda), ("CUBECL_HIP_SYS_HIP_VERSION_OVERRIDE", hip)];
        let mut build = cargo("build --quiet");
        run(build
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", &target)
            .env("PATH", &path)
            .envs(versions))?;
    }

    let expect = |variables: &[(&str, OsString)], texts: &[&str]| {
        let mut program = Command::new(target.join("debug/outside"));
        program.envs(["HAL_CUDA_LIBRARY", "HAL_HIP_LIBRARY"].map(|name| (name, "/nonexistent")));
        let output = program.envs(variables.iter().cloned()).output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        let is_quiet = output.status.success() && output.stderr.is_empty();
        ensure!(
            is_quiet && texts.iter().all(|it| said.contains(it)),
            "{texts:?} with {variables:?}: {output:?}"
        );
        Ok(())
    };
    let cuda = |file: PathBuf| ("HAL_CUDA_LIBRARY", file.into_os_string());
    let hip = |file: PathBuf| ("HAL_HIP_LIBRARY", file.into_os_string());
    let [our_cuda, our_hip] = ["cuda", "hip"].map(stand_in::library);

    expect(&[], &["CUDA driver did not load", "HIP runtime did not load", "install"])?;
    let stub = prefix(STUB).join("targets/x86_64-linux/lib/stubs/libcuda.so");
    expect(&[cuda(stub)], &["toolkit's stub"])?;
    let text = folder.join("main.rs");
    expect(
        &[cuda(text.clone()), hip(text)],
        &["CUDA driver did not load", "HIP runtime did not load"],
    )?;
    expect(
        &[cuda(our_hip.clone()), hip(our_cuda.clone())],
        &["lacks the function cu", "lacks the function hip"],
    )?;
    let lacking = [
        cuda(without_symbol(&our_cuda, "cuGraphLaunch", folder.join("a.so"))?),
        hip(without_symbol(&our_hip, "hipFreeAsync", folder.join("b.so"))?),
    ];
    expect(&lacking, &["lacks the function cuGraphLaunch", "lacks the function hipFreeAsync"])?;
    let old =
        [("HAL_STAND_IN_VERSION", "11080".into()), ("HAL_STAND_IN_HIP_VERSION", "50731921".into())];
    let old = [&old[..], &[cuda(our_cuda.clone()), hip(our_hip)]].concat();
    expect(&old, &["too old: it serves CUDA 11.8", "too old: it is HIP 5.7"])?;

    // As in NVIDIA's container images, and as a driver before 12.4 is.
    without_symbol(&our_cuda, "cuFuncGetParamInfo", folder.join("libcuda.so.1"))?;
    let searched = [
        cuda(PathBuf::new()),
        ("LD_LIBRARY_PATH", folder.into()),
        ("HAL_NVRTC_LIBRARY", "/nonexistent".into()),
    ];
    expect(&searched, &["cuda:0", "cuda:1", "cannot load CUDA C++: NVRTC did not load"])?;

    // A library is started only once it has every symbol. Only CI is known to have no GPU.
    if is_ci() {
        let real = [cuda(real_driver()), hip(rocm_library("libamdhip64.so.6"))];
        expect(&real, &["libcuda.so.1 found no device", "libamdhip64.so.6 found no device"])?;
    } else {
        eprintln!("SKIPPED: the real drivers' answer of no device: this machine may have a GPU");
    }
    eprintln!("each broken or deviceless library gives its reason");
    Ok(())
}
