//! Loading PTX, cubins and CUDA C++, and learning what their kernels take.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction_attribute as Attribute, CUjit_option, CUresult};
use hal_core::driver::refuse_options;
use hal_core::{BackendError, Code, ErrorKind, Format, KernelLimits, Result, Signature};
use hal_streams::{Context, Handle, Module, Program, Prototype, query, text};

use crate::convert::is;
use crate::device::CudaDevice;
use crate::loader::Reflection;
use crate::{cubin, nvrtc};

type Shared = Arc<Context<CudaDevice>>;

const LOG_BYTES: usize = 16 << 10;

/// # Safety
///
/// A cubin is valid, as far as the driver relies on that.
pub(crate) unsafe fn load(context: &Shared, code: &Code) -> Result<Program<CudaDevice>> {
    if code.format != Format::CudaCpp {
        refuse_options(code)?;
    }
    match code.format {
        // SAFETY: the caller vouches for it.
        Format::Cubin => unsafe { load_cubin(context, code, cubin::kernels(code)?) },
        Format::CudaCpp => load_source(context, code),
        _ => load_ptx(context, code),
    }
}

/// Machine code is preferred: it loads at once, and also where the PTX is too new for the driver.
fn load_source(context: &Shared, code: &Code) -> Result<Program<CudaDevice>> {
    let (cubin, ptx) = nvrtc::compile(&context.api().info, code)?;
    if !cubin.bytes.is_empty() {
        let kernels = declared_kernels(&ptx).or_else(|_| cubin::kernels(&cubin))?;
        // SAFETY: it is NVRTC's own output.
        match unsafe { load_cubin(context, &cubin, kernels) } {
            Err(error) if error.kind() == ErrorKind::InvalidProgram => {
                tracing::debug!(%error, "the driver compiles NVRTC's PTX instead");
            }
            loaded => return loaded,
        }
    }
    load_ptx(context, &ptx)
}

/// # Safety
///
/// The cubin is valid, and the prototypes are its own.
unsafe fn load_cubin(
    context: &Shared,
    code: &Code,
    kernels: Vec<Prototype>,
) -> Result<Program<CudaDevice>> {
    // SAFETY: the caller vouches for both.
    let loaded = unsafe { load_image(context, code.clone()).map(|it| Program::new(it, kernels)) };
    loaded.map_err(|error| {
        if is(&error, CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU) {
            let (major, minor) = context.api().info.compute_capability;
            error
                .about(format_args!("{} is not machine code for this sm_{major}{minor}", code.name))
        } else {
            error.about(&code.name)
        }
    })
}

fn load_ptx(context: &Shared, code: &Code) -> Result<Program<CudaDevice>> {
    let declared = declared_kernels(code);
    let ptx = code.text().map(|text| text.trim_end_matches('\0'));
    // The driver would stop reading at a NUL, and so see another module than we do.
    let Some(ptx) = ptx.as_ref().ok().filter(|text| !text.contains('\0')) else {
        return Err(declared.err().or(ptx.err()).unwrap_or_else(|| {
            BackendError::invalid_program(
                format!("{} has a NUL byte", code.name),
                "save it as text",
            )
        }));
    };
    // Some drivers refuse what is not ASCII even in a comment or a file's name, where alone it is valid.
    let plain = ptx.bytes().map(|byte| if byte.is_ascii() { byte } else { b'?' });
    let terminated = Code::new(Format::Ptx, plain.chain([0]).collect::<Vec<_>>()).named(&code.name);
    // SAFETY: it is terminated text, which the driver checks.
    let module = match unsafe { load_image(context, terminated) } {
        Ok(module) => module,
        Err(error) => return Err(explain_refusal(context, &code.name, ptx, error, declared.err())),
    };
    let kernels = match (declared, &context.api().driver.reflection) {
        (Err(_), Some(reflection)) => listed_kernels(context, reflection, &module)?,
        (declared, _) => declared?,
    };
    // SAFETY: the prototypes were read from this text, or are filled in by `prepare`.
    Ok(unsafe { Program::new(module, kernels) })
}

/// # Safety
///
/// The image is terminated PTX, or a valid cubin.
unsafe fn load_image(context: &Shared, image: Code) -> Result<Module<CudaDevice>> {
    let mut log = vec![0 as c_char; LOG_BYTES];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
            .map(|option| option as c_uint);
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
    let calls = &context.api().driver.own;
    // SAFETY: the caller vouches for the image, and each option has its value.
    let loaded = unsafe {
        Module::load(context, image, |out, image| {
            calls.load_module(out, image.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        })
    };
    loaded.map_err(|error| match text(&log) {
        log if log.is_empty() => error,
        log => error.with_log(log),
    })
}

/// Adds what we know to the driver's refusal of some PTX. Its own log stays.
fn explain_refusal(
    context: &Shared,
    name: &str,
    ptx: &str,
    error: BackendError,
    finding: Option<BackendError>,
) -> BackendError {
    let driver @ (major, minor) = context.api().driver.version;
    if is(&error, CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
        let declared = declared_version(ptx).unwrap_or("newer");
        let (newest, tenths) = newest_ptx(driver);
        let message = format!(
            "{name} is PTX {declared}, and this driver, of CUDA {major}.{minor}, takes up to PTX {newest}.{tenths}"
        );
        let remedy = "update the driver, or compile with an older toolkit or to a cubin";
        let mut refusal = BackendError::invalid_program(message, remedy);
        if let Some(log) = &error.detail().log {
            refusal = refusal.with_log(log);
        }
        return refusal.with_native_code(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION as i64);
    }
    match finding.filter(|_| error.kind() == ErrorKind::InvalidProgram) {
        Some(finding) => {
            let logs =
                [&finding, &error].map(|it| it.detail().log.as_deref().unwrap_or("").trim_end());
            let log = format!("{}\nThe driver says: {}", logs[0], logs[1]);
            error.with_log(log).about(&finding.detail().message)
        }
        None => error.about(name),
    }
}

fn declared_version(ptx: &str) -> Option<&str> {
    let directive = ptx.lines().find_map(|line| line.trim_start().strip_prefix(".version"))?;
    directive.trim_start().split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()
}

/// The PTX of each CUDA is four versions behind it, except where 12.6 brought none.
fn newest_ptx((major, minor): (u32, u32)) -> (u32, u32) {
    (major - 4, if major == 12 && minor >= 6 { minor - 1 } else { minor })
}

fn declared_kernels(code: &Code) -> Result<Vec<Prototype>> {
    let prototype = |kernel: hal_ptx::KernelSignature| Prototype {
        name: kernel.name,
        signature: kernel.signature,
        limits: kernel.limits,
    };
    Ok(hal_ptx::signatures(&code.name, &code.bytes)?.into_iter().map(prototype).collect())
}

/// Lists the kernels of PTX that the driver takes and `hal-ptx` does not. Their parameters are left to [`prepare`].
fn listed_kernels(
    context: &Shared,
    reflection: &Reflection,
    module: &Module<CudaDevice>,
) -> Result<Vec<Prototype>> {
    // SAFETY: the module is loaded, the list has the room that is stated, and names are terminated.
    context.within(|_| unsafe {
        let count = query(|out| reflection.count(out, module.handle()))?;
        let mut functions = vec![Handle::default(); count as usize];
        if count > 0 {
            reflection.enumerate(functions.as_mut_ptr(), count, module.handle())?;
        }
        let prototype = |function| {
            let name = CStr::from_ptr(query(|out| reflection.name(out, function))?);
            let signature = Signature::default();
            let limits = KernelLimits::new(None, u32::MAX, 0);
            Ok(Prototype { name: name.to_string_lossy().into_owned(), signature, limits })
        };
        functions.into_iter().map(prototype).collect()
    })
}

/// # Safety
///
/// As for `Api::prepare`.
pub(crate) unsafe fn prepare(
    device: &CudaDevice,
    function: Handle,
    prototype: &mut Prototype,
) -> Result<()> {
    let calls = &device.driver.own;
    let read = |attribute: Attribute| {
        // SAFETY: the function is loaded.
        query(|out| unsafe { calls.function_attribute(out, attribute as c_uint, function) })
            .map(c_int::unsigned_abs)
    };
    let threads = read(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    let static_bytes = read(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
    let Prototype { limits, signature, .. } = prototype;
    limits.max_block_threads = limits.max_block_threads.min(threads);
    limits.shared_bytes = static_bytes.into();
    // More than 48 KiB must be asked for. Asking once for all spares each launch a lock and a call.
    if device.info.max_shared_bytes > device.info.max_static_shared_bytes {
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as c_uint;
        let max_bytes = device.info.max_shared_bytes.saturating_sub(limits.shared_bytes) as c_int;
        // SAFETY: the function is loaded.
        unsafe { calls.set_function_attribute(function, attribute, max_bytes) }?;
    }
    if let Some(reflection) = &device.driver.reflection {
        // SAFETY: the function is loaded.
        let sizes = unsafe { parameter_sizes(reflection, function) }?;
        if !signature.params.iter().map(|param| param.bytes.unwrap_or(8)).eq(sizes.iter().copied())
        {
            *signature = cubin::signature(sizes);
        }
    }
    Ok(())
}

/// # Safety
///
/// The function is loaded.
unsafe fn parameter_sizes(reflection: &Reflection, function: Handle) -> Result<Vec<u64>> {
    let mut sizes = Vec::new();
    loop {
        // SAFETY: an index past the last is answered with an error.
        match query(|out| unsafe { reflection.parameter(function, sizes.len(), &mut 0, out) }) {
            Ok(bytes) => sizes.push(bytes as u64),
            Err(error) if is(&error, CUresult::CUDA_ERROR_INVALID_VALUE) => return Ok(sizes),
            Err(error) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_driver_has_the_ptx_of_its_release_notes() {
        let releases = [(12, 0), (12, 5), (12, 6), (12, 7), (12, 9), (13, 0), (13, 2)];
        assert_eq!(
            releases.map(newest_ptx),
            [(8, 0), (8, 5), (8, 5), (8, 6), (8, 8), (9, 0), (9, 2)]
        );
        assert_eq!(declared_version("// .version 1.0\r\n\t.version\t9.12// new"), Some("9.12"));
    }
}
