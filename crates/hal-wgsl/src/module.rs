//! A parsed module, and the way from it to an artifact.

use std::sync::Arc;
use std::{fmt, slice, thread};

use hal_core::translate::{Artifact, Slot, Translator, Variant};
use hal_core::{
    BackendError, Code, Device, ErrorKind, Format, KernelOptions, Program, Result, Signature,
    Target,
};

use crate::front::Parsed;
use crate::{ir, lower, passes};

/// WGSL that has been parsed and validated. It needs no device, and serves any number of them.
///
/// ```
/// use hal_core::{Format, KernelOptions, Target};
///
/// let module = hal_wgsl::Module::parse("idle.wgsl", "@compute @workgroup_size(1) fn idle() {}")?;
/// let target = Target::new(Format::OpenClC, Default::default(), Default::default());
/// let code = module.to_code(&target, &["idle"], &KernelOptions::new())?;
/// assert!(code.text()?.contains("kernel"));
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Clone)]
pub struct Module(pub(crate) Arc<Parsed>);

/// What a writer says of each kernel in its output.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) slots: Vec<Slot>,
    pub(crate) shared_bytes: u64,
}

impl Module {
    /// Parses and validates `source`. Errors show `name`, the line and column, and the source there.
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        let _span = tracing::debug_span!("parse", name).entered();
        on_deep_stack(|| Parsed::new(name, source)).map(|parsed| Self(Arc::new(parsed)))
    }

    /// The names of its compute entry points.
    pub fn kernel_names(&self) -> Vec<String> {
        self.0.kernel_names().map(str::to_owned).collect()
    }

    /// The module as a program for a device. Each kernel is compiled when it is asked for.
    pub fn program(&self, device: &Device) -> Program {
        Program::new(device, self.clone())
    }

    /// The fast variants of some kernels as one piece of native code, to read or to use elsewhere.
    pub fn to_code(
        &self,
        target: &Target,
        kernels: &[&str],
        options: &KernelOptions,
    ) -> Result<Code> {
        on_deep_stack(|| {
            let lower = |name: &&str| Ok(self.lower(target, name, options, Variant::Fast)?.0);
            let kernels = kernels.iter().map(lower).collect::<Result<Vec<_>>>()?;
            Ok(self.write(target, &kernels, options)?.0)
        })
    }

    fn lower(
        &self,
        target: &Target,
        name: &str,
        options: &KernelOptions,
        variant: Variant,
    ) -> Result<(ir::Kernel, Signature)> {
        let instance = self.0.instantiate(name, options)?;
        let (mut kernel, signature) = lower::kernel(&instance, target, variant)?;
        kernel.fast_math = options.fast_math;
        passes::run(&mut kernel, &self.0.source, target)?;
        Ok((kernel, signature))
    }

    fn write(
        &self,
        target: &Target,
        kernels: &[ir::Kernel],
        options: &KernelOptions,
    ) -> Result<(Code, Vec<Entry>)> {
        let (code, entries): (Code, _) = match target.format {
            #[cfg(feature = "spirv")]
            Format::SpirV => crate::spirv::write(kernels),
            #[cfg(feature = "opencl")]
            Format::OpenClC => crate::c::write_opencl(kernels, options.fast_math),
            #[cfg(feature = "ptx")]
            Format::Ptx => crate::ptx::write(kernels, &self.0.source),
            #[cfg(feature = "hip")]
            Format::HipCpp => crate::c::write_hip(kernels, options.fast_math),
            format => {
                let message = format!("this build of hal-wgsl does not write {format}");
                return Err(BackendError::new(ErrorKind::Unsupported, message));
            }
        };
        Ok((code.named(format!("{} as {}", self.0.source.name, target.format)), entries))
    }
}

// SAFETY: the lowering guards every index that is not known to be in bounds, bounds every loop, and
// leaves no operation that its target calls undefined. Writes go only to writable bindings, which
// naga's validation ensures and the signature reports.
#[allow(unsafe_code)]
unsafe impl Translator for Module {
    fn kernel_names(&self) -> Vec<String> {
        Self::kernel_names(self)
    }

    fn translate(
        &self,
        target: &Target,
        kernel: &str,
        options: &KernelOptions,
        variant: Variant,
    ) -> Result<Artifact> {
        on_deep_stack(|| {
            let (kernel, signature) = self.lower(target, kernel, options, variant)?;
            let (code, mut entries) = self.write(target, slice::from_ref(&kernel), options)?;
            let Entry { name, slots, shared_bytes } = entries.remove(0);
            let mut artifact = Artifact::new(code, name, kernel.block);
            artifact.signature = signature;
            artifact.slots = slots;
            artifact.shared_bytes = shared_bytes;
            artifact.private_bytes = kernel.private_bytes();
            if target.format == Format::OpenClC {
                let live = passes::bytes_across_barriers(&kernel);
                artifact.private_bytes = artifact.private_bytes.saturating_add(live);
            }
            artifact.features = passes::features_of(&kernel);
            artifact.pairs = kernel.pairs;
            artifact.variant = variant;
            artifact.needs_whole_words = target.format == Format::SpirV;
            Ok(artifact)
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({}, {:?})", self.0.source.name, self.kernel_names())
    }
}

/// naga and the lowering recurse as deep as the source nests. The limits in `front` bound that
/// depth, and this stack holds it whatever the caller's is. Only the pages that are used cost memory.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const STACK_BYTES: usize = 256 << 20;

    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .name("hal-wgsl".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let worker = worker.map_err(|error| {
            BackendError::new(ErrorKind::OutOfMemory, format!("cannot start a thread: {error}"))
        })?;
        worker.join().unwrap_or_else(|_| {
            Err(BackendError::invalid_program(
                "the WGSL compiler crashed",
                "report this source as a bug",
            ))
        })
    })
}
