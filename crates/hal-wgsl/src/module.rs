//! A parsed module, and the way from it to an artifact.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, thread};

use hal_core::translate::{Artifact, Translator, Variant};
use hal_core::{BackendError, Code, Device, ErrorKind, KernelOptions, Program, Result, Target};
use hal_ir::Capabilities;

use crate::front::Front;
use crate::link::{Packages, Text};
use crate::lower::{self, Lowered};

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
pub struct Module(pub(crate) Arc<Front>);

impl Module {
    /// Parses and validates `source`. Errors show `name`, the line and column, and the source there.
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        Self::link(&Packages::default(), Text::new(name, source))
    }

    /// The same for a file, which may import the files in its folder. [`Linker`](crate::Linker) adds other modules.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::link(&Packages::default(), Text::read(path.as_ref())?)
    }

    pub(crate) fn link(packages: &Packages, root: Text) -> Result<Self> {
        let _span = tracing::debug_span!("parse", name = root.name).entered();
        let front = on_deep_stack(|| Front::new(packages, root))?;
        for warning in &front.warnings {
            tracing::warn!("{warning}");
        }
        Ok(Self(Arc::new(front)))
    }

    /// What is valid in it but likely a mistake, each with its place and the source there.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The files that were read for it.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.linked.files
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
            // Code that is used elsewhere has no core to supply its constants.
            let capabilities = Capabilities {
                has_large_constants: true,
                ..Capabilities::of(target).map_err(report)?
            };
            let lower = |name: &&str| {
                Ok(self.lower(target, capabilities, name, options, Variant::Fast)?.kernel)
            };
            let kernels = kernels.iter().map(lower).collect::<Result<_>>()?;
            let code = hal_ir::to_code(kernels, target).map_err(report)?;
            Ok(code.named(self.output_name(target)))
        })
    }

    /// The same target with the oldest architecture that emulates nothing of some kernels, as far as any of its
    /// format has instructions for them. That is `sm_75` for a product of `f16` matrices in PTX.
    pub fn oldest_native_target(
        &self,
        target: Target,
        kernels: &[&str],
        options: &KernelOptions,
    ) -> Result<Target> {
        let tier = |kernels: &[_]| hal_ir::oldest_native_tier(kernels, target.format);
        Ok(self.inspect(&target, kernels, options, tier)?.applied_to(target))
    }

    /// What `look` finds in the IR of some kernels.
    pub(crate) fn inspect<T: Send>(
        &self,
        target: &Target,
        kernels: &[&str],
        options: &KernelOptions,
        look: impl FnOnce(&[hal_ir::Kernel]) -> T + Send,
    ) -> Result<T> {
        on_deep_stack(|| {
            let capabilities = Capabilities::of(target).map_err(report)?;
            let lower = |name: &&str| {
                Ok(self.lower(target, capabilities, name, options, Variant::Fast)?.kernel)
            };
            Ok(look(&kernels.iter().map(lower).collect::<Result<Vec<_>>>()?))
        })
    }

    fn lower(
        &self,
        target: &Target,
        capabilities: Capabilities,
        name: &str,
        options: &KernelOptions,
        variant: Variant,
    ) -> Result<Lowered> {
        let instance = self.0.instantiate(name, options)?;
        let mut lowered = lower::kernel(&instance, &target.limits, capabilities, variant)?;
        lowered.kernel.fast_math = options.fast_math;
        Ok(lowered)
    }

    /// The file name that a driver's diagnostics show.
    fn output_name(&self, target: &Target) -> String {
        format!("{} as {}", self.0.name(), target.format)
    }
}

fn report(error: hal_ir::Error) -> BackendError {
    BackendError::new(error.kind(), error.to_string())
}

// SAFETY: the lowering guards every index that is not known to be in bounds, bounds every loop, and
// leaves no operation that its target calls undefined. Writes go only to writable bindings, which
// the checker ensures and the signature reports.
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
            let capabilities = Capabilities::of(target).map_err(report)?;
            let Lowered { kernel, signature, pairs, needs_stable_reads, constants, print_formats } =
                self.lower(target, capabilities, kernel, options, variant)?;
            let mut artifact = hal_ir::to_artifact(kernel, target).map_err(report)?;
            artifact.code.name = self.output_name(target);
            artifact.signature = signature;
            artifact.pairs = pairs;
            artifact.needs_stable_reads = needs_stable_reads;
            artifact.constants = constants;
            artifact.print_formats = print_formats;
            artifact.variant = variant;
            Ok(artifact)
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({}, {:?})", self.0.name(), self.kernel_names())
    }
}

/// Every stage recurses as deep as the source nests. The parser's limits bound that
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

#[cfg(test)]
mod tests {
    use hal_core::{ComputeLimits, Features, Format};

    use super::*;

    #[test]
    fn the_text_form_keeps_all_that_the_output_depends_on() {
        let sources = [
            include_str!("../tests/inputs/histogram.wgsl"),
            include_str!("../tests/inputs/flow.wgsl"),
            include_str!("../tests/inputs/textures.wgsl"),
        ];
        for source in sources {
            let module = Module::parse("k.wgsl", source).unwrap();
            for format in [Format::Ptx, Format::OpenClC] {
                let target = Target::new(format, Features::all(), ComputeLimits::default());
                let lowered = module.lower(
                    &target,
                    Capabilities::of(&target).unwrap(),
                    "main",
                    &KernelOptions::new(),
                    Variant::General,
                );
                let kernel = lowered.unwrap().kernel;
                let parsed = kernel.to_string().parse().unwrap();
                let [direct, through_text] =
                    [kernel, parsed].map(|it| hal_ir::to_code(vec![it], &target).unwrap());
                assert_eq!(direct.text(), through_text.text());
            }
        }
    }
}
