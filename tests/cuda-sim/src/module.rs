//! Modules and their functions.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use hal_core::driver::{self, lock};
use hal_core::{BackendError, Code, ErrorKind, Format, KernelLimits, KernelOptions};
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection};

use crate::context::current;
use crate::device::{DEFAULT_SHARED_BYTES, MODELS, architecture, machine, version};
use crate::handles::Handle;
use crate::outcome::{
    INVALID_IMAGE, INVALID_PTX, INVALID_VALUE, NO_BINARY_FOR_GPU, NOT_FOUND, NOT_SUPPORTED,
    Outcome, UNSUPPORTED_PTX_VERSION, give, misuse, require,
};
use crate::stream::wait_for_device;
use crate::table::Table;

const ERROR_LOG: c_uint = 5;
const ERROR_LOG_BYTES: c_uint = 6;
const MAX_DYNAMIC_SHARED_BYTES: c_uint = 8;

pub(crate) static MODULES: Table<Module> = Table::new("module");
pub(crate) static FUNCTIONS: Table<Function> = Table::new("function");

pub(crate) struct Module {
    program: Box<dyn driver::Program>,
    functions: Mutex<HashMap<String, Handle>>,
}

pub(crate) struct Function {
    name: CString,
    pub(crate) kernel: Arc<dyn driver::Kernel>,
    pub(crate) limits: KernelLimits,
    pub(crate) parameter_sizes: Vec<usize>,
    pub(crate) max_dynamic_bytes: AtomicU32,
}

/// A code, and what the log says.
type Refusal = (c_int, String);

fn refusal(error: BackendError) -> Refusal {
    match error.kind() {
        ErrorKind::InvalidProgram => (INVALID_PTX, format!("ptxas of the stand-in: {error}")),
        _ => (NOT_SUPPORTED, format!("the stand-in cannot run this: {error}")),
    }
}

/// The stand-in runs no machine code, only the PTX that `-lineinfo` leaves in a cubin.
///
/// # Safety
///
/// The image is a whole ELF file.
unsafe fn embedded_ptx(image: *const u8) -> Result<String, Refusal> {
    let order = LittleEndian;
    let none = "the stand-in runs only cubins built with -lineinfo";
    // SAFETY: the file has its header, and ends with the later of its two tables.
    let bytes = unsafe {
        let header = image.cast::<FileHeader64<LittleEndian>>().read_unaligned();
        let sections = header.e_shoff(order) + u64::from(header.e_shnum(order)) * 64;
        let segments = header.e_phoff(order) + u64::from(header.e_phnum(order)) * 56;
        std::slice::from_raw_parts(image, sections.max(segments) as usize)
    };
    let file =
        ElfFile64::<LittleEndian>::parse(bytes).map_err(|why| (INVALID_IMAGE, why.to_string()))?;
    let lines = file.section_by_name(".nv_debug_ptx_txt").and_then(|section| section.data().ok());
    Ok(String::from_utf8_lossy(lines.ok_or((NO_BINARY_FOR_GPU, none.into()))?).replace('\0', "\n"))
}

fn check_header(ptx: &str, architecture: u32) -> Result<(), Refusal> {
    let operand = |directive| {
        let line = ptx.lines().find_map(|line| line.trim_start().strip_prefix(directive))?;
        line.split([' ', '\t', ',', '/', '\r']).find(|word| !word.is_empty())
    };
    let newest = match (version() / 1000, version() % 1000 / 10) {
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major.saturating_sub(4), minor),
    };
    if let Some((major, minor)) = operand(".version").and_then(|it| it.split_once('.'))
        && major.parse().ok().zip(minor.parse().ok()).is_some_and(|declared| declared > newest)
    {
        return Err((
            UNSUPPORTED_PTX_VERSION,
            "ptxas of the stand-in: unsupported .version".into(),
        ));
    }
    let target = operand(".target").and_then(|it| it.strip_prefix("sm_")).unwrap_or("0");
    let is_exact = target.ends_with(['a', 'f']);
    match target.trim_end_matches(['a', 'f']).parse::<u32>() {
        Ok(number) if number > architecture || (is_exact && number != architecture) => Err((
            INVALID_PTX,
            format!("ptxas of the stand-in: sm_{target} does not run on sm_{architecture}"),
        )),
        Ok(..70) if ptx.lines().any(has_computed_mask) => Err((
            INVALID_PTX,
            format!(
                "the stand-in cannot promise that a mask's lanes arrive together on sm_{target}"
            ),
        )),
        _ => Ok(()),
    }
}

/// Before sm_70 a warp instruction does not wait for the lanes that it names, so a mask that follows the
/// kernel's branches gives undefined results there.
fn has_computed_mask(line: &str) -> bool {
    let names_lanes =
        ["vote.sync", "shfl.sync", "bar.warp.sync"].iter().any(|it| line.contains(it));
    names_lanes && line.rsplit([' ', '\t', ',']).next().is_some_and(|mask| mask.starts_with('%'))
}

/// # Safety
///
/// The image is terminated text, or a whole ELF file.
unsafe fn load(image: *const u8) -> Outcome<Result<Handle, Refusal>> {
    let architecture = architecture(current()?);
    let machine = machine()?;
    // SAFETY: the caller vouches for the image, and an ELF header has a NUL. The simulator checks PTX.
    let compile = || unsafe {
        let text = CStr::from_ptr(image.cast()).to_string_lossy();
        let is_cubin = text.starts_with("\x7fELF");
        let ptx = if is_cubin { embedded_ptx(image)?.into() } else { text };
        if !ptx.is_ascii() {
            return Err((INVALID_PTX, "ptxas of the stand-in: a character is not ASCII".into()));
        }
        check_header(&ptx, architecture)
            .map_err(|(code, log)| (if is_cubin { NO_BINARY_FOR_GPU } else { code }, log))?;
        machine.load(&Code::new(Format::Ptx, &*ptx).named("input")).map_err(refusal)
    };
    match compile() {
        Ok(program) => MODULES.add(Module { program, functions: Mutex::default() }).map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    }
}

impl Module {
    fn function(&self, name: &str) -> Outcome<Handle> {
        let mut functions = lock(&self.functions);
        if let Some(&handle) = functions.get(name) {
            return Ok(handle);
        }
        let kernel = self.program.kernel(name, &KernelOptions::new()).map_err(|error| {
            eprintln!("stand-in: {error}");
            if error.kind() == ErrorKind::Unsupported { NOT_SUPPORTED } else { NOT_FOUND }
        })?;
        let limits = kernel.limits();
        let params = kernel.signature().params;
        let handle = FUNCTIONS.add(Function {
            name: CString::new(name).unwrap_or_default(),
            parameter_sizes: params.iter().map(|param| param.bytes.unwrap_or(8) as usize).collect(),
            max_dynamic_bytes: DEFAULT_SHARED_BYTES
                .saturating_sub(limits.shared_bytes as u32)
                .into(),
            kernel,
            limits,
        })?;
        functions.insert(name.to_owned(), handle);
        Ok(handle)
    }
}

exports!(
    fn cuModuleLoadData(out: *mut Handle, image: *const u8) {
        give(out, load(image)?.map_err(|(code, _)| code)?)
    }

    fn cuModuleLoadDataEx(
        out: *mut Handle,
        image: *const u8,
        count: c_uint,
        options: *const c_uint,
        values: *const *mut u8,
    ) {
        let (code, log) = match load(image)? {
            Ok(module) => return give(out, module),
            Err(refusal) => refusal,
        };
        let value = |wanted| {
            (0..count as usize).find(|&at| *options.add(at) == wanted).map(|at| *values.add(at))
        };
        if let Some((buffer, room)) = value(ERROR_LOG).zip(value(ERROR_LOG_BYTES)) {
            require(room.addr() > 0, "the log has no room")?;
            let length = log.len().min(room.addr() - 1);
            buffer.copy_from(log.as_ptr(), length);
            buffer.add(length).write(0);
        }
        Err(code.into())
    }

    fn cuModuleUnload(module: Handle) {
        for &function in lock(&MODULES.remove(module)?.functions).values() {
            FUNCTIONS.forget(function);
        }
        wait_for_device()
    }

    fn cuModuleGetFunction(out: *mut Handle, module: Handle, name: *const c_char) {
        give(out, MODULES.get(module)?.function(&CStr::from_ptr(name).to_string_lossy())?)
    }

    fn cuModuleGetFunctionCount(out: *mut c_uint, module: Handle) {
        give(out, MODULES.get(module)?.program.kernel_names().len() as c_uint)
    }

    fn cuModuleEnumerateFunctions(out: *mut Handle, count: c_uint, module: Handle) {
        let module = MODULES.get(module)?;
        let names = module.program.kernel_names().into_iter().take(count as usize);
        names
            .enumerate()
            .try_for_each(|(index, name)| give(out.add(index), module.function(&name)?))
    }

    fn cuFuncGetName(out: *mut *const c_char, function: Handle) {
        give(out, FUNCTIONS.get(function)?.name.as_ptr())
    }

    /// It gives no offsets, which nothing here needs.
    fn cuFuncGetParamInfo(function: Handle, index: usize, _offset: *mut usize, bytes: *mut usize) {
        give(bytes, *FUNCTIONS.get(function)?.parameter_sizes.get(index).ok_or(INVALID_VALUE)?)
    }

    fn cuFuncGetAttribute(out: *mut u32, attribute: c_uint, function: Handle) {
        let function = FUNCTIONS.get(function)?;
        match attribute {
            0 => give(out, function.limits.max_block_threads),
            1 => give(out, function.limits.shared_bytes as u32),
            MAX_DYNAMIC_SHARED_BYTES => give(out, function.max_dynamic_bytes.load(Relaxed)),
            _ => Err(misuse(INVALID_VALUE, "the attribute is unknown")),
        }
    }

    fn cuFuncSetAttribute(function: Handle, attribute: c_uint, bytes: u32) {
        require(attribute == MAX_DYNAMIC_SHARED_BYTES, "the attribute is unknown")?;
        let function = FUNCTIONS.get(function)?;
        let max_bytes = MODELS[current()?].max_shared_bytes;
        require(
            u64::from(bytes) + function.limits.shared_bytes <= max_bytes.into(),
            "the device has less shared memory",
        )?;
        function.max_dynamic_bytes.store(bytes, Relaxed);
        Ok(())
    }
);
