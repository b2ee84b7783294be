//! Loading a code object, as the PTX that NVRTC makes of its source.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::{env, ptr};

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;

use crate::atomics;
use crate::device::{MAX_SHARED_BYTES_ATTRIBUTE, attribute, current, processor, within};
use crate::libraries::{Handle, Outcome, complain};
use crate::sources::{self, Source};

const NO_BINARY_FOR_GPU: c_int = 209;
const INVALID_PTX: c_int = 218;
const STATIC_SHARED_BYTES: c_uint = 1;
const MAX_DYNAMIC_SHARED_BYTES: c_uint = 8;
/// What AMD's compiler and headers have built in, in CUDA's terms.
const PRELUDE: &str = include_str!("prelude.cuh");
const IMAGES: &str = include_str!("images.cuh");
/// NVRTC has no vectors of clang's kind.
const VECTOR: &str = "T __attribute__((ext_vector_type(count)))";
const HEADERS: [(&CStr, &CStr); 2] =
    [(c"hip/hip_runtime.h", c""), (c"hip/hip_fp16.h", c"#include <cuda_fp16.h>")];

type Texts = *const *const c_char;

fn nvrtc_options(source: &Source, target: &str) -> Vec<String> {
    let ours = [format!("--gpu-architecture=compute_{target}"), "-w".into()];
    let is_shared =
        |option: &&String| ["-D", "-U", "-I", "-std="].iter().any(|it| option.starts_with(it));
    // Both compilers contract across statements unless they are told otherwise.
    let contraction = source.options.iter().find(|option| *option == "-ffp-contract=on");
    let ours = ours.into_iter().chain(contraction.map(|_| "--fmad=false".into()));
    source.options.iter().filter(is_shared).cloned().chain(ours).collect()
}

/// Terminated PTX.
fn compile(text: String, mut options: Vec<String>) -> Outcome<Vec<u8>> {
    options.extend(env::var("HAL_STAND_IN_INCLUDE").map(|folder| format!("-I{folder}")));
    let terminated = |text: String| CString::new(text).unwrap_or_default();
    let text = terminated(text);
    let options: Vec<_> = options.into_iter().map(terminated).collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let names = HEADERS.map(|it| it.0.as_ptr());
    let headers = HEADERS.map(|it| it.1.as_ptr());
    let mut program = ptr::null_mut();
    let mut bytes = 0;
    // SAFETY: the calls are as `nvrtc.h` has them, and each buffer has the size that was asked for.
    unsafe {
        call!(NVRTC.nvrtcCreateProgram(
            &mut program => *mut Handle, text.as_ptr() => *const c_char, ptr::null() => *const c_char,
            names.len() as c_int => c_int, headers.as_ptr() => Texts, names.as_ptr() => Texts
        ))?;
        let count = options.len() as c_int;
        if call!(NVRTC.nvrtcCompileProgram(program => Handle, count => c_int, options.as_ptr() => Texts)).is_err() {
            call!(NVRTC.nvrtcGetProgramLogSize(program => Handle, &mut bytes => *mut usize))?;
            let mut log = vec![0; bytes];
            call!(NVRTC.nvrtcGetProgramLog(program => Handle, log.as_mut_ptr() => *mut u8))?;
            let log = String::from_utf8_lossy(&log);
            return Err(complain(NO_BINARY_FOR_GPU, format_args!("NVRTC cannot stand in here:\n{log}")));
        }
        call!(NVRTC.nvrtcGetPTXSize(program => Handle, &mut bytes => *mut usize))?;
        let mut ptx = vec![0; bytes];
        call!(NVRTC.nvrtcGetPTX(program => Handle, ptx.as_mut_ptr() => *mut u8))?;
        call!(NVRTC.nvrtcDestroyProgram(&mut program => *mut Handle)).map(|()| ptx)
    }
}

fn ptx_for(code_object: &[u8], target: &str) -> Outcome<Vec<u8>> {
    let unknown = |error| {
        complain(
            NO_BINARY_FOR_GPU,
            format_args!("it runs only what its own hiprtc compiled: {error}"),
        )
    };
    let source = Source::of(code_object).map_err(unknown)?;
    let halves = if source.text.contains("__half") { "#include <cuda_fp16.h>\n" } else { "" };
    let has_images = ["__ockl_image", "Object_t"].iter().any(|word| source.text.contains(word));
    let text = source.text.replace(VECTOR, "stand_in_lanes<T, count>");
    let text = [PRELUDE, if has_images { IMAGES } else { "" }, halves, &text].concat();
    let options = nvrtc_options(&source, target);
    let key = format!("{options:?}{text}");
    match sources::read(key.as_bytes(), "ptx") {
        Ok(ptx) if source.stands_alone() => Ok(ptx),
        _ => {
            let ptx = compile(text, options)?;
            _ = sources::write(key.as_bytes(), "ptx", &ptx);
            Ok(ptx)
        }
    }
}

exports!(
    fn hipModuleLoadData(out: *mut Handle, image: *const u8) {
        // A code object ends with its table of sections.
        let header = image.cast::<FileHeader64<LittleEndian>>().read_unaligned();
        let bytes =
            header.e_shoff(LittleEndian) as usize + usize::from(header.e_shnum(LittleEndian)) * 64;
        if !processor(current()).machines.contains(&(header.e_flags(LittleEndian) as u8)) {
            return Err(NO_BINARY_FOR_GPU);
        }
        let load = |target| {
            let ptx = ptx_for(std::slice::from_raw_parts(image, bytes), target)?;
            within(|| call!(CUDA.cuModuleLoadData(out => *mut Handle, ptx.as_ptr() => *const u8)))?;
            atomics::note_module(*out, &ptx);
            Ok(())
        };
        // Only the second lets a kernel declare the 64 KiB of shared memory that AMD's may.
        load("75").or_else(|code| if code == INVALID_PTX { load("90a") } else { Err(code) })
    }

    /// With HIP, dynamic shared memory need not be asked for.
    fn hipModuleGetFunction(out: *mut Handle, module: Handle, name: *const c_char) {
        let max_bytes = attribute(MAX_SHARED_BYTES_ATTRIBUTE, current())?;
        let mut declared = 0;
        within(|| {
            call!(CUDA.cuModuleGetFunction(out => *mut Handle, module => Handle, name => *const c_char))?;
            atomics::note_function(*out, module);
            call!(CUDA.cuFuncGetAttribute(&mut declared => *mut c_int, STATIC_SHARED_BYTES => c_uint, *out => Handle))?;
            call!(CUDA.cuFuncSetAttribute(*out => Handle, MAX_DYNAMIC_SHARED_BYTES => c_uint, max_bytes - declared => c_int))
        })
    }
);
