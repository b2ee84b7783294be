//! AMD's hiprtc, with a note of the source of each code object that it makes.
//!
//! Its answers are kept too, so that a bundle runs on a machine that lacks it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use crate::libraries::{Handle, Outcome, checked, complain};
use crate::sources::{self, Source};

const COMPILATION_ERROR: c_int = 6;
const INTERNAL_ERROR: c_int = 11;

type Texts = *const *const c_char;

#[derive(Default)]
struct Program {
    text: CString,
    name: CString,
    headers: Vec<CString>,
    header_names: Vec<CString>,
    log: Vec<u8>,
    /// Empty if it did not compile.
    code: Vec<u8>,
}

/// # Safety
///
/// The list has `count` terminated strings.
unsafe fn owned(texts: Texts, count: c_int) -> Vec<CString> {
    // SAFETY: the caller vouches for them.
    (0..count as usize).map(|index| unsafe { CStr::from_ptr(*texts.add(index)) }.into()).collect()
}

impl Program {
    fn ask_hiprtc(&mut self, options: &[CString]) -> Outcome {
        let pointers =
            |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>();
        let [headers, names, options] = [&self.headers, &self.header_names, options].map(pointers);
        let mut real = ptr::null_mut();
        let mut bytes = 0;
        // SAFETY: the calls are as `hiprtc.h` has them, and each buffer has the size that was asked for.
        unsafe {
            call!(HIPRTC.hiprtcCreateProgram(
                &mut real => *mut Handle, self.text.as_ptr() => *const c_char, self.name.as_ptr() => *const c_char,
                names.len() as c_int => c_int, headers.as_ptr() => Texts, names.as_ptr() => Texts
            ))?;
            let count = options.len() as c_int;
            if call!(HIPRTC.hiprtcCompileProgram(real => Handle, count => c_int, options.as_ptr() => Texts)).is_ok() {
                call!(HIPRTC.hiprtcGetCodeSize(real => Handle, &mut bytes => *mut usize))?;
                self.code = vec![0; bytes];
                call!(HIPRTC.hiprtcGetCode(real => Handle, self.code.as_mut_ptr() => *mut u8))?;
            }
            call!(HIPRTC.hiprtcGetProgramLogSize(real => Handle, &mut bytes => *mut usize))?;
            self.log = vec![0; bytes];
            if bytes > 0 {
                call!(HIPRTC.hiprtcGetProgramLog(real => Handle, self.log.as_mut_ptr() => *mut u8))?;
            }
            call!(HIPRTC.hiprtcDestroyProgram(&mut real => *mut Handle))
        }
    }

    /// It must compile for the architectures of `HAL_STAND_IN_ALSO_FOR` too, which are never run. Code with
    /// the instructions of one family is excused.
    fn ask_for_each(&mut self, options: &[CString], others: &str) -> Outcome {
        let text = self.text.to_string_lossy();
        let is_for_one_family = ["amdgcn_wmma", "amdgcn_sudot"].iter().any(|it| text.contains(it));
        let others = if is_for_one_family { "" } else { others };
        for architecture in others.split_terminator(',') {
            let target = CString::new(format!("--offload-arch={architecture}")).unwrap_or_default();
            let kept = options.iter().filter(|it| !it.as_bytes().starts_with(b"--offload-arch"));
            self.ask_hiprtc(&kept.cloned().chain([target]).collect::<Vec<_>>())?;
            if std::mem::take(&mut self.code).is_empty() {
                return Ok(());
            }
        }
        self.ask_hiprtc(options)
    }

    fn compile(&mut self, options: &[CString]) -> Outcome {
        let text = |text: &CString| text.to_string_lossy().into_owned();
        let source = Source { text: text(&self.text), options: options.iter().map(text).collect() };
        let others = std::env::var("HAL_STAND_IN_ALSO_FOR").unwrap_or_default();
        let key =
            format!("{:?}", (&others, &self.text, &self.header_names, &self.headers, options));
        let kept = |extension| sources::read(key.as_bytes(), extension).ok();
        match kept("log").zip(kept("hsaco")).filter(|_| source.stands_alone()) {
            Some(answer) => (self.log, self.code) = answer,
            None => {
                self.ask_for_each(options, &others)?;
                let keep = |extension, bytes| sources::write(key.as_bytes(), extension, bytes);
                let kept = source
                    .remember(&self.code)
                    .and(keep("log", &self.log))
                    .and(keep("hsaco", &self.code));
                kept.map_err(|error| complain(INTERNAL_ERROR, error))?;
            }
        }
        checked(if self.code.is_empty() { COMPILATION_ERROR } else { 0 })
    }
}

exports!(
    /// hiprtc 6 says 9.0 too.
    fn hiprtcVersion(major: *mut c_int, minor: *mut c_int) {
        *major = 9;
        *minor = 0;
        Ok(())
    }

    fn hiprtcCreateProgram(
        out: *mut *mut Program,
        text: *const c_char,
        name: *const c_char,
        count: c_int,
        headers: Texts,
        names: Texts,
    ) {
        let [text, name] = [text, name].map(|it| CStr::from_ptr(it).to_owned());
        let [headers, header_names] = [headers, names].map(|it| owned(it, count));
        *out = Box::into_raw(Box::new(Program {
            text,
            name,
            headers,
            header_names,
            ..Default::default()
        }));
        Ok(())
    }

    fn hiprtcCompileProgram(program: *mut Program, count: c_int, options: Texts) {
        (*program).compile(&owned(options, count))
    }

    fn hiprtcGetProgramLogSize(program: &Program, out: *mut usize) {
        *out = program.log.len();
        Ok(())
    }

    fn hiprtcGetProgramLog(program: &Program, out: *mut u8) {
        out.copy_from(program.log.as_ptr(), program.log.len());
        Ok(())
    }

    fn hiprtcGetCodeSize(program: &Program, out: *mut usize) {
        *out = program.code.len();
        Ok(())
    }

    fn hiprtcGetCode(program: &Program, out: *mut u8) {
        out.copy_from(program.code.as_ptr(), program.code.len());
        Ok(())
    }

    fn hiprtcDestroyProgram(program: *mut *mut Program) {
        drop(Box::from_raw(*program));
        Ok(())
    }
);
