//! NVIDIA's run-time compiler, from the folder that `HAL_NVRTC` names.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

type Program = *mut c_void;
type Names = *const *const c_char;

/// The PTX for some source.
pub(crate) fn compile(folder: &Path, source: &str, options: &[String]) -> String {
    let source = CString::new(source).unwrap();
    let options: Vec<_> = options.iter().map(|option| CString::new(&**option).unwrap()).collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the signatures are those of `nvrtc.h`, and each buffer has the size that is asked for.
    unsafe {
        // It is never unloaded, as it leaves handlers for the process's exit.
        let open = |name| Box::leak(Box::new(Library::new(folder.join(name)).unwrap()));
        let [_, nvrtc] = ["libnvrtc-builtins.so.13.0", "libnvrtc.so.13"].map(open);
        macro_rules! call {
            ($name:expr, $($argument:expr => $type:ty),*) => {
                nvrtc.get::<unsafe extern "C" fn($($type),*) -> c_int>($name.as_bytes()).unwrap()($($argument),*)
            };
        }
        let mut program = null_mut();
        call!("nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => *const c_char,
            null() => *const c_char, 0 => c_int, null() => Names, null() => Names);
        let status = call!("nvrtcCompileProgram", program => Program, options.len() as c_int => c_int,
            options.as_ptr() => Names);
        let (getter, mut size) =
            (if status == 0 { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" }, 0);
        call!(format!("{getter}Size"), program => Program, &mut size => *mut usize);
        let mut text = vec![0u8; size];
        call!(getter, program => Program, text.as_mut_ptr() => *mut u8);
        call!("nvrtcDestroyProgram", &mut program => *mut Program);
        let text = CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy().into_owned();
        assert_eq!(status, 0, "{text}");
        text
    }
}
