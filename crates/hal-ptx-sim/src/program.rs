//! Loaded modules, and their kernels.

use std::sync::Arc;

use hal_core::translate::{Artifact, SlotValue};
use hal_core::{
    BackendError, Code, ErrorKind, KernelLimits, KernelOptions, Result, Signature, driver,
};
use hal_ptx_ir::KernelSignature;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::listing::Listing;
use hal_ptx_ir::signature::signature_of;
use percent_encoding::percent_decode_str;

use crate::decode::{Executable, Statics, decode};
use crate::machine::Machine;
use crate::options::SimOptions;

/// A module with its variables. Its program and its kernels share it.
pub(crate) struct LoadedModule {
    pub(crate) listing: Listing,
    pub(crate) statics: Statics,
}

pub(crate) struct SimProgram {
    loaded: Arc<LoadedModule>,
    /// What messages call the module's file.
    name: String,
    options: SimOptions,
}

fn parse(code: &Code) -> Result<Listing> {
    driver::refuse_options(code)?;
    Listing::new(&code.name, &code.bytes)
}

impl SimProgram {
    /// Loads a module, unless it has kernels and none of them can run.
    ///
    /// One kernel that cannot run does not spoil the others. It is refused when it is asked for.
    pub(crate) fn new(machine: &Machine, code: &Code) -> Result<Self> {
        let program = Self::load(machine, code, parse(code)?)?;
        program.check_some_kernel_runs()?;
        Ok(program)
    }

    /// Allocates a module's variables.
    fn load(machine: &Machine, code: &Code, listing: Listing) -> Result<Self> {
        let statics = Statics::new(&listing.module, &machine.heap)
            .map_err(|error| error.about(&code.name))?;
        let loaded = Arc::new(LoadedModule { listing, statics });
        Ok(Self { loaded, name: code.name.clone(), options: machine.options.clone() })
    }

    /// Fails with the first kernel's error if every kernel has one.
    fn check_some_kernel_runs(&self) -> Result<()> {
        let mut first_error = None;
        for (id, _) in self.loaded.listing.module.kernels() {
            let Err(error) = self.decode_kernel(id) else { return Ok(()) };
            first_error.get_or_insert(error);
        }
        first_error.map_or(Ok(()), Err)
    }

    fn decode_kernel(&self, id: FunctionId) -> Result<SimKernel> {
        let LoadedModule { listing, statics } = &*self.loaded;
        let signature = signature_of(&listing.module, id);
        let executable =
            decode(&listing.module, statics, id, &signature, &self.options).map_err(|error| {
                let message = format!("{}:{}: {error}", self.name, listing.line(error.span));
                BackendError::new(ErrorKind::Unsupported, message)
            })?;
        let loaded = self.loaded.clone();
        Ok(SimKernel { loaded, id, executable, signature, pooled_bytes: 0, is_translated: false })
    }

    fn find_kernel(&self, name: &str) -> Result<SimKernel> {
        let mut kernels = self.loaded.listing.module.kernels();
        let Some((id, _)) = kernels.find(|(_, kernel)| kernel.name == name) else {
            let message = format!("{} has no kernel `{name}`", self.name);
            return Err(BackendError::new(ErrorKind::InvalidArgument, message));
        };
        self.decode_kernel(id)
    }
}

// SAFETY: its kernels keep the module alive, and reach only the device's own allocations.
unsafe impl driver::Program for SimProgram {
    fn kernel_names(&self) -> Vec<String> {
        self.loaded.listing.module.kernels().map(|(_, kernel)| kernel.name.clone()).collect()
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn driver::Kernel>> {
        driver::refuse_overrides("PTX", options)?;
        Ok(Arc::new(self.find_kernel(name)?))
    }
}

pub(crate) struct SimKernel {
    pub(crate) loaded: Arc<LoadedModule>,
    pub(crate) id: FunctionId,
    pub(crate) executable: Executable,
    pub(crate) signature: KernelSignature,
    /// The dynamic shared memory that each launch has without asking, because a compiler put the
    /// source's workgroup variables there.
    pub(crate) pooled_bytes: u64,
    /// Whether its PTX was generated, so that its user knows only the lines of the source.
    pub(crate) is_translated: bool,
}

impl SimKernel {
    /// Loads the PTX that a compiler wrote, and gives its files and its parameters their names in the source.
    pub(crate) fn from_artifact(machine: &Machine, artifact: &Artifact) -> Result<Self> {
        let mut listing = parse(&artifact.code)?;
        for file in listing.module.files.values_mut() {
            *file = percent_decode_str(file).decode_utf8_lossy().into();
        }
        let mut kernel =
            SimProgram::load(machine, &artifact.code, listing)?.find_kernel(&artifact.entry)?;
        let KernelSignature { signature, limits, .. } = &mut kernel.signature;
        for (param, slot) in signature.params.iter_mut().zip(&artifact.slots) {
            if let SlotValue::Argument(index) = slot.value {
                param.name = artifact.signature.params[index].name.clone();
                param.kind = slot.kind;
            }
        }
        kernel.pooled_bytes = artifact.shared_bytes.saturating_sub(limits.shared_bytes);
        kernel.is_translated = true;
        Ok(kernel)
    }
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
