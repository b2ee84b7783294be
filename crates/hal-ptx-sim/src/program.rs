//! LoadedModule modules, and their kernels.

use std::sync::Arc;

use hal_core::translate::{Artifact, SlotValue};
use hal_core::{
    BackendError, Code, ErrorKind, KernelLimits, KernelOptions, Result, Signature, driver,
};
use hal_ptx_ir::KernelSignature;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::listing::Listing;

use crate::decode::{Executable, Statics};
use crate::machine::Machine;

/// A module with its variables.
pub(crate) struct LoadedModule {
    pub(crate) listing: Listing,
    pub(crate) statics: Statics,
}

pub(crate) struct SimProgram {
    loaded: Arc<LoadedModule>,
    name: String,
}

impl SimProgram {
    pub(crate) fn new(machine: &Machine, code: &Code) -> Result<Self> {
        let program = Self::read(machine, code)?;
        // One kernel that cannot run does not spoil a module: it is refused when it is asked for.
        let mut attempts =
            program.loaded.listing.module.kernels().map(|(id, _)| program.decode(id));
        if let Some(Err(refusal)) = attempts.next()
            && attempts.all(|attempt| attempt.is_err())
        {
            return Err(refusal);
        }
        drop(attempts);
        Ok(program)
    }

    fn read(machine: &Machine, code: &Code) -> Result<Self> {
        driver::refuse_options(code)?;
        let listing = Listing::new(&code.name, &code.bytes)?;
        let statics = Statics::new(&listing.module, &machine.heap)
            .map_err(|error| error.about(&code.name))?;
        Ok(Self { loaded: Arc::new(LoadedModule { listing, statics }), name: code.name.clone() })
    }

    fn decode(&self, id: FunctionId) -> Result<SimKernel> {
        let loaded = self.loaded.clone();
        let signature = hal_ptx_ir::signature::signature_of(&loaded.listing.module, id);
        let executable = Executable::new(&loaded, id, &signature).map_err(|refusal| {
            let (line, why) = (loaded.listing.line(refusal.span), refusal.why);
            BackendError::new(ErrorKind::Unsupported, format!("{}:{line}: {why}", self.name))
        })?;
        Ok(SimKernel { loaded, id, executable, signature, pooled_bytes: 0, is_translated: false })
    }

    fn named(&self, name: &str) -> Result<SimKernel> {
        match self.loaded.listing.module.kernels().find(|(_, kernel)| kernel.name == name) {
            Some((id, _)) => self.decode(id),
            None => {
                let message = format!("{} has no kernel `{name}`", self.name);
                Err(BackendError::new(ErrorKind::InvalidArgument, message))
            }
        }
    }
}

// SAFETY: as for the kernels.
unsafe impl driver::Program for SimProgram {
    fn kernel_names(&self) -> Vec<String> {
        self.loaded.listing.module.kernels().map(|(_, kernel)| kernel.name.clone()).collect()
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn driver::Kernel>> {
        driver::refuse_overrides("PTX", options)?;
        Ok(Arc::new(self.named(name)?))
    }
}

pub(crate) struct SimKernel {
    pub(crate) loaded: Arc<LoadedModule>,
    pub(crate) id: FunctionId,
    pub(crate) executable: Executable,
    pub(crate) signature: KernelSignature,
    /// The dynamic shared memory that each launch has without asking.
    pub(crate) pooled_bytes: u64,
    /// Whether its PTX was generated, so that its user knows only the lines of the source.
    pub(crate) is_translated: bool,
}

pub(crate) fn load_artifact(machine: &Machine, artifact: &Artifact) -> Result<SimKernel> {
    let mut kernel = SimProgram::read(machine, &artifact.code)?.named(&artifact.entry)?;
    let signature = &mut kernel.signature;
    for (param, slot) in signature.signature.params.iter_mut().zip(&artifact.slots) {
        if let SlotValue::Argument(index) = slot.value {
            (param.name, param.kind) = (artifact.signature.params[index].name.clone(), slot.kind);
        }
    }
    kernel.pooled_bytes = artifact.shared_bytes.saturating_sub(signature.limits.shared_bytes);
    kernel.is_translated = true;
    Ok(kernel)
}

// SAFETY: whatever its arguments are, it reaches only the device's own allocations.
unsafe impl driver::Kernel for SimKernel {
    fn signature(&self) -> Signature {
        self.signature.signature.clone()
    }

    fn limits(&self) -> KernelLimits {
        self.signature.limits
    }
}
