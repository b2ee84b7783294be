//! Loading code objects and HIP C++.

use std::sync::Arc;

use hal_core::driver::refuse_options;
use hal_core::{Code, Format, Result};
use hal_streams::{Context, Module, Program};

use crate::device::HipDevice;
use crate::{code_object, hiprtc};

/// # Safety
///
/// A code object is valid, as far as the runtime relies on that.
pub(crate) unsafe fn load(
    context: &Arc<Context<HipDevice>>,
    code: &Code,
) -> Result<Program<HipDevice>> {
    let HipDevice { runtime, architecture, .. } = context.api();
    let binary = match code.format {
        // SAFETY: the runtime named the architecture.
        Format::HipCpp => unsafe { hiprtc::compile(code, architecture) }?,
        _ => refuse_options(code).and_then(|()| code_object::unbundled(code, architecture))?,
    };
    let kernels = code_object::kernels(&binary, architecture)?;
    // SAFETY: the caller vouches for the code, and the prototypes are its own.
    unsafe {
        let module = Module::load(context, binary, |out, image| {
            runtime.own.load_module(out, image.as_ptr())
        });
        Ok(Program::new(module.map_err(|error| error.about(&code.name))?, kernels))
    }
}
