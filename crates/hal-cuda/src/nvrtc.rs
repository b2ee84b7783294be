//! Finding NVRTC, and compiling CUDA C++ with it.

use std::ffi::{CStr, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use hal_core::{Code, Format, Result};
use hal_streams::{Compiler, CompilerCalls, Library, Output, functions, query, unsupported};

use crate::CudaDeviceInfo;
use crate::convert::nvrtc_error;

const INSTALL: &str = "install the CUDA toolkit, or set HAL_NVRTC_LIBRARY to the library in the \
                       Python package nvidia-cuda-nvrtc";
const IMPLIED_HEADERS: &[&CStr] =
    &[c"cuda.h", c"cuda_runtime.h", c"device_launch_parameters.h", c"math.h", c"stdio.h"];

functions! {
    struct Architectures {
        count(count: *mut c_int);
        list(architectures: *mut c_int);
    }
}

pub(crate) struct Nvrtc {
    compiler: Compiler,
    pub(crate) version: (u32, u32),
    /// Each is ten times its major number plus its minor, such as 75 for sm_75.
    architectures: Vec<c_int>,
    /// The folders with its toolkit's headers, such as `cuda_fp16.h`.
    includes: Vec<PathBuf>,
}

/// NVRTC, and the option that makes it compile for the device.
pub(crate) fn for_device(device: &CudaDeviceInfo) -> Result<(&'static Nvrtc, String)> {
    static NVRTC: OnceLock<Result<Nvrtc>> = OnceLock::new();

    let nvrtc =
        NVRTC.get_or_init(|| load(device.driver_version.0)).as_ref().map_err(Clone::clone)?;
    let (major, minor) = device.compute_capability;
    let wanted = (10 * major + minor) as c_int;
    match nvrtc.architectures.iter().filter(|&&known| known <= wanted).max() {
        Some(&known) if known == wanted => Ok((nvrtc, format!("--gpu-architecture=sm_{known}"))),
        // The driver compiles an older machine's PTX.
        Some(older) => Ok((nvrtc, format!("--gpu-architecture=compute_{older}"))),
        None => {
            let name = &nvrtc.compiler.name;
            Err(unsupported(format!(
                "{name} no longer compiles for sm_{wanted}; install an older one"
            )))
        }
    }
}

/// A cubin, which is empty if NVRTC does not know the device, and PTX.
pub(crate) fn compile(device: &CudaDeviceInfo, code: &Code) -> Result<(Code, Code)> {
    let (nvrtc, target) = for_device(device)?;
    let names_target =
        |it: &String| it.starts_with("-arch") || it.starts_with("--gpu-architecture");
    let includes =
        nvrtc.includes.iter().map(|folder| format!("--include-path={}", folder.display()));
    let target = Some(target).filter(|_| !code.options.iter().any(names_target));
    let outputs = nvrtc.compiler.compile(code, &includes.chain(target).collect::<Vec<_>>());
    let mut outputs = outputs.map_err(|error| match &error.detail().log {
        Some(log) => error.clone().with_log(with_places(log, &code.name)),
        None => error,
    })?;
    let mut next =
        |format| Code::new(format, outputs.remove(0)).named(format!("{} as {format}", code.name));
    Ok((next(Format::Cubin), next(Format::Ptx)))
}

/// The log with each `SOURCE(12)` as `name:12`, as the other compilers write it.
fn with_places(log: &str, name: &str) -> String {
    let mut pieces = log.split(Compiler::SOURCE);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |log, piece| {
        match piece.strip_prefix('(').and_then(|it| it.split_once(')')) {
            Some((line, rest)) => log + &format!("{name}:{line}{rest}"),
            None => log + name + piece,
        }
    })
}

/// Where to look, best first. What a later NVRTC writes, an earlier driver may refuse.
fn candidates(driver_major: u32) -> Vec<PathBuf> {
    let majors = (12..=driver_major.min(20)).rev().chain([driver_major + 1]);
    let names = majors.map(|major| {
        if cfg!(windows) {
            format!("nvrtc64_{major}0_0.dll")
        } else {
            format!("libnvrtc.so.{major}")
        }
    });
    let roots = ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let roots =
        roots.filter(|root| !root.is_empty()).chain(cfg!(unix).then(|| "/usr/local/cuda".into()));
    let inner = if cfg!(windows) { ["bin", "bin/x64"] } else { ["lib64", "lib"] };
    let folders: Vec<_> =
        roots.flat_map(|root| inner.map(|it| Path::new(&root).join(it))).collect();
    let places = |name: String| {
        let in_folders =
            folders.iter().map(|folder| folder.join(&name)).filter(|path| path.exists());
        [PathBuf::from(&name)].into_iter().chain(in_folders).collect::<Vec<_>>()
    };
    names.flat_map(places).collect()
}

fn load(driver_major: u32) -> Result<Nvrtc> {
    // SAFETY: a library of these names is NVRTC, and the user vouches for another.
    let library = unsafe { Library::open("HAL_NVRTC_LIBRARY", candidates(driver_major)) }
        .map_err(|tried| unsupported(format!("NVRTC did not load ({tried}); {INSTALL}")))?;
    let file = library.file_of("nvrtcVersion");
    let folder = file.parent().unwrap_or(&file);
    open_builtins(folder);
    // SAFETY: each symbol has the arguments that `nvrtc.h` gives it, and the list has room for all.
    unsafe {
        let explain = nvrtc_error;
        let output =
            |size, get| Ok(Output { size: library.get(size)?, get: library.get(get)?, explain });
        let calls = CompilerCalls {
            version: library.get("nvrtcVersion")?,
            create: library.get("nvrtcCreateProgram")?,
            compile: library.get("nvrtcCompileProgram")?,
            destroy: library.get("nvrtcDestroyProgram")?,
            explain,
        };
        let known = Architectures {
            count: library.get("nvrtcGetNumSupportedArchs")?,
            list: library.get("nvrtcGetSupportedArchs")?,
            explain,
        };
        let mut architectures = vec![0; query(|out| known.count(out))?.unsigned_abs() as usize];
        known.list(architectures.as_mut_ptr())?;
        let outputs = vec![
            output("nvrtcGetCUBINSize", "nvrtcGetCUBIN")?,
            output("nvrtcGetPTXSize", "nvrtcGetPTX")?,
        ];
        let log = output("nvrtcGetProgramLogSize", "nvrtcGetProgramLog")?;
        let version @ (major, minor) = calls.read_version()?;
        let includes = ["../include", "../include/cccl", "../../include", "../../include/cccl"]
            .map(|it| folder.join(it));
        let is_toolkits =
            |it: &PathBuf| ["cuda_fp16.h", "cuda/std"].iter().any(|name| it.join(name).exists());
        let includes = includes.into_iter().filter(is_toolkits).collect();
        let name = format!("NVRTC {major}.{minor}");
        let compiler =
            Compiler { calls, log, outputs, implied_headers: IMPLIED_HEADERS, name, file };
        Ok(Nvrtc { compiler, version, architectures, includes })
    }
}

/// NVRTC asks for these by name, which finds them in its own folder only if they are open already.
fn open_builtins(folder: &Path) {
    let is_builtins = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libnvrtc-builtins.so.") || name.starts_with("nvrtc-builtins64")
    };
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(is_builtins) {
        // SAFETY: it is part of the NVRTC that was just loaded. Without it, compiling says so.
        _ = unsafe { Library::open_first([file]) };
    }
}
