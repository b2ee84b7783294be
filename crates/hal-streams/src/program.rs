//! Loaded modules and their kernels.

use std::ffi::CString;
use std::sync::Arc;

use hal_core::translate::Artifact;
use hal_core::{
    BackendError, Code, ErrorKind, Format, KernelLimits, KernelOptions, ParamKind, Result,
    Signature, driver,
};

use crate::{Api, Context, Handle, query};

/// A module in the driver, which is unloaded with its last kernel.
#[derive(Debug)]
pub struct Module<A: Api> {
    handle: Handle,
    /// What it was loaded from. A driver may read that again for as long as it is loaded.
    code: Code,
    context: Arc<Context<A>>,
}

impl<A: Api> Module<A> {
    /// Runs `load` on the code's bytes, with the device current.
    ///
    /// # Safety
    ///
    /// If it succeeds, it has written a new module's handle.
    pub unsafe fn load(
        context: &Arc<Context<A>>,
        code: Code,
        load: impl FnOnce(*mut Handle, &[u8]) -> Result<()>,
    ) -> Result<Self> {
        let handle = context.within(|_| query(|out| load(out, &code.bytes)))?;
        Ok(Self { handle, code, context: context.clone() })
    }

    /// The driver's name for it.
    pub fn handle(&self) -> Handle {
        self.handle
    }
}

impl<A: Api> Drop for Module<A> {
    fn drop(&mut self) {
        let handle = self.handle;
        let image = std::mem::take(&mut self.code.bytes);
        self.context.free_later(0, move |calls| {
            // SAFETY: it is ours, and core has kept its kernels until their launches ended.
            let unloaded = unsafe { calls.module_unload(handle) };
            drop(image);
            unloaded
        });
    }
}

/// What a module says of one kernel. A parameter of no stated size is an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prototype {
    /// Its symbol.
    pub name: String,
    /// Its parameters.
    pub signature: Signature,
    /// Its limits.
    pub limits: KernelLimits,
}

/// A module with its kernels' prototypes.
#[derive(Debug)]
pub struct Program<A: Api> {
    module: Arc<Module<A>>,
    kernels: Vec<Prototype>,
}

impl<A: Api> Program<A> {
    /// # Safety
    ///
    /// Each prototype has the very parameters of its kernel, since the driver reads those sizes.
    pub unsafe fn new(module: Module<A>, kernels: Vec<Prototype>) -> Self {
        Self { module: Arc::new(module), kernels }
    }

    fn prototype(&self, name: &str) -> Result<&Prototype> {
        self.kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
            let message = format!("{} has no kernel `{name}`", self.module.code.name);
            BackendError::new(ErrorKind::InvalidArgument, message)
        })
    }

    fn create(&self, mut prototype: Prototype) -> Result<StreamKernel<A>> {
        let module = self.module.clone();
        let context = &self.module.context;
        let name = CString::new(&*prototype.name).unwrap_or_default();
        // SAFETY: the device is current, and the function is the prototype's.
        let function = context.within(|calls| unsafe {
            let function = query(|out| calls.module_function(out, module.handle, name.as_ptr()))?;
            context.api.prepare(function, &mut prototype)?;
            Ok(function)
        })?;
        let is_uniform = vec![false; prototype.signature.params.len()].into();
        let is_simple = !prototype.signature.params.is_empty();
        Ok(StreamKernel {
            function,
            is_uniform,
            is_simple,
            pooled_bytes: 0,
            prototype,
            _module: module,
        })
    }

    pub(crate) fn translated(&self, artifact: &Artifact) -> Result<StreamKernel<A>> {
        let declared = self.prototype(&artifact.entry)?;
        let mut kernel = self.create(declared.clone())?;
        let sizes = kernel.prototype.signature.params.iter().map(|param| param.bytes.unwrap_or(8));
        let slots = artifact.slots.iter();
        if !sizes.eq(slots
            .clone()
            .map(|slot| if slot.kind == ParamKind::Value { slot.bytes } else { 8 }))
        {
            let signature = &kernel.prototype.signature;
            let message = format!("the translated kernel takes {signature}, unlike its slots");
            return Err(BackendError::new(ErrorKind::InvalidProgram, message));
        }
        kernel.is_uniform = slots.map(|slot| slot.kind == ParamKind::Uniform).collect();
        kernel.is_simple &= !kernel.is_uniform.contains(&true);
        // PTX declares at most 48 KiB, and takes more than that with each launch.
        if artifact.code.format == Format::Ptx && declared.limits.shared_bytes == 0 {
            kernel.pooled_bytes = artifact.shared_bytes;
        }
        Ok(kernel)
    }
}

// SAFETY: as for the kernels.
unsafe impl<A: Api> driver::Program for Program<A> {
    fn kernel_names(&self) -> Vec<String> {
        self.kernels.iter().map(|kernel| kernel.name.clone()).collect()
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn driver::Kernel>> {
        driver::refuse_overrides("the program", options)?;
        Ok(Arc::new(self.create(self.prototype(name)?.clone())?))
    }

    fn binary(&self) -> Result<Code> {
        Ok(self.module.code.clone())
    }
}

pub(crate) struct StreamKernel<A: Api> {
    pub(crate) function: Handle,
    /// For each parameter, whether it takes the address of a value that is given to it.
    pub(crate) is_uniform: Box<[bool]>,
    /// Whether it has parameters and none is a uniform, so that a launch copies no values first.
    pub(crate) is_simple: bool,
    /// The dynamic shared memory that each launch has without asking.
    pub(crate) pooled_bytes: u64,
    prototype: Prototype,
    _module: Arc<Module<A>>,
}

// SAFETY: the signature has each parameter's size, and the limits are the driver's.
unsafe impl<A: Api> driver::Kernel for StreamKernel<A> {
    fn signature(&self) -> Signature {
        self.prototype.signature.clone()
    }

    fn limits(&self) -> KernelLimits {
        self.prototype.limits
    }

    fn takes_textures_as_pointers(&self) -> bool {
        A::TEXTURES_ARE_POINTERS
    }
}
