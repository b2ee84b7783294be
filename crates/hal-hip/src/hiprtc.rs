//! Finding hiprtc, and compiling HIP C++ with it.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use cubecl_hip_sys as sys;
use hal_core::{BackendError, Code, ErrorKind, Format, Result};
use hal_streams::{Compiler, CompilerCalls, Library, Output, bind, unsupported};

use crate::convert::hiprtc_error;
use crate::loader::{self, INSTALL, candidates};

/// It makes compiling ten times faster for source that needs no header, as translated WGSL does.
const NO_HEADER: &str = "--hiprtc-no-builtin-header";
const IMPLIED_HEADERS: &[&CStr] = &[c"hip/hip_runtime.h", c"hip/hip_fp16.h"];

/// Compiles HIP C++ to a code object for an architecture such as `gfx90a`. It needs no device.
///
/// # Safety
///
/// The caller guarantees that the architecture is a real one: hiprtc crashes on one that only has the
/// form.
///
/// Source that does not compile gives `InvalidProgram` with the log, and results are cached on disk.
pub unsafe fn compile(code: &Code, architecture: &str) -> Result<Code> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ":+-".contains(letter);
    if code.format != Format::HipCpp
        || !architecture.starts_with("gfx")
        || !architecture.chars().all(is_plain)
    {
        let message =
            format!("hiprtc compiles HIP C++ for a gfx…, not {} for {architecture:?}", code.format);
        return Err(BackendError::new(ErrorKind::InvalidArgument, message));
    }
    let compiler = compiler()?;
    let target = [format!("--offload-arch={architecture}")];
    let log_of = |error: &BackendError| error.detail().log.clone().unwrap_or_default();
    let outputs = compiler.compile(code, &target).or_else(|error| {
        let mut plain = code.clone();
        plain.options.retain(|option| option != NO_HEADER);
        // Not every release knows the option.
        let is_about_option = log_of(&error).contains(NO_HEADER) && plain != *code;
        if is_about_option { compiler.compile(&plain, &target) } else { Err(error) }
    });
    let mut outputs = outputs.map_err(|error| {
        let log = log_of(&error).replace(Compiler::SOURCE, &code.name);
        error.with_log(log)
    })?;
    Ok(Code::new(Format::HsaCodeObject, outputs.remove(0)).named(&code.name))
}

pub(crate) fn compiler() -> Result<&'static Compiler> {
    static COMPILER: OnceLock<Result<Compiler>> = OnceLock::new();
    COMPILER.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// The one beside the runtime comes first, since another release may write what that cannot load.
fn places() -> Vec<PathBuf> {
    let names: Vec<_> = if cfg!(windows) {
        (600..720).rev().filter(|it| it % 100 < 20).map(|it| format!("hiprtc0{it}.dll")).collect()
    } else {
        ["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"].map(String::from).into()
    };
    let runtime = loader::library().map(|library| library.file_of("hipRuntimeGetVersion"));
    let beside = runtime.iter().flat_map(|file| names.iter().map(|name| file.with_file_name(name)));
    beside.filter(|path| path.exists()).chain(candidates(&names)).collect()
}

fn load() -> Result<Compiler> {
    // SAFETY: a library of these names is hiprtc, and the user vouches for another.
    let library = unsafe { Library::open("HAL_HIPRTC_LIBRARY", places()) }
        .map_err(|tried| unsupported(format!("hiprtc did not load ({tried}); {INSTALL}")))?;
    // SAFETY: each symbol is the function that its field describes.
    unsafe {
        let calls = bind!(library, "C" sys, CompilerCalls {
            version: hiprtcVersion(_, _),
            create: hiprtcCreateProgram(_, _, _, _, _, _),
            compile: hiprtcCompileProgram(_, _, _),
            destroy: hiprtcDestroyProgram(_),
            ;
            explain: hiprtc_error,
        });
        let log = bind!(library, "C" sys, Output {
            size: hiprtcGetProgramLogSize(_, _), get: hiprtcGetProgramLog(_, _), ; explain: hiprtc_error
        });
        let code = bind!(library, "C" sys, Output {
            size: hiprtcGetCodeSize(_, _), get: hiprtcGetCode(_, _), ; explain: hiprtc_error
        });

        let (major, minor) = calls.read_version()?;
        let file = library.file_of("hiprtcVersion");
        let name = format!("hiprtc {major}.{minor}");
        Ok(Compiler {
            calls,
            log,
            outputs: vec![code],
            implied_headers: IMPLIED_HEADERS,
            file,
            name,
        })
    }
}
