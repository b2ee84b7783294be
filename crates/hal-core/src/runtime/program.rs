//! Programs and kernels, safe and native.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::contract::error::{bail, check_limit};
use crate::runtime::engine::Keep;
use crate::runtime::grid::check_block;
use crate::runtime::launch::plain::Plan;
use crate::translate::{Artifact, Slot, SlotValue, Translator, Variant};
use crate::{
    Code, Description, Device, Format, KernelLimits, KernelOptions, Param, ParamKind, Result,
    Signature, driver,
};

/// One variant of a kernel, loaded.
pub(crate) struct Compiled {
    pub(crate) driver: Arc<dyn driver::Kernel>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) pairs: Vec<(usize, usize)>,
    pub(crate) variant: Variant,
    pub(crate) needs_whole_words: bool,
    /// What work in flight holds: the driver's kernel and its place in the device's count.
    pub(crate) keep: Keep,
    /// Where that lies, which takes a launch several instructions to work out.
    pub(crate) keep_address: usize,
}

impl Compiled {
    fn new(
        device: &Device,
        slots: Vec<Slot>,
        variant: Variant,
        driver: Arc<dyn driver::Kernel>,
    ) -> Result<Self> {
        let keep = Arc::new((driver.clone(), device.shared.kernels.take(1)?));
        let keep_address = Arc::as_ptr(&keep).addr();
        Ok(Self {
            driver,
            slots,
            pairs: Vec::new(),
            variant,
            needs_whole_words: false,
            keep,
            keep_address,
        })
    }

    /// The artifact may have been made with no device, so all of it is held to this one.
    fn from_artifact(device: &Device, artifact: &Artifact) -> Result<Self> {
        let missing: Vec<_> = (artifact.features - device.features()).names().collect();
        if !missing.is_empty() {
            let (name, missing) = (&artifact.entry, missing.join(" and "));
            bail!(Unsupported, "`{name}` needs the feature {missing}, which the device lacks");
        }
        for Param { name, bytes, .. } in
            artifact.signature.params.iter().filter(|it| it.kind == ParamKind::Value)
        {
            let (what, allowed) =
                (format!("the size of `{name}`"), device.limits().max_immediate_bytes);
            check_limit(&what, "max_immediate_bytes", bytes.unwrap_or(0), allowed)?;
        }
        check_size(device, &artifact.code)?;
        let limits = KernelLimits::new(Some(artifact.block), u32::MAX, artifact.shared_bytes);
        check_kernel(device, &artifact.signature, &limits)?;
        let count = artifact.signature.params.len();
        let in_signature = |slot: &Slot| match slot.value {
            SlotValue::Argument(index)
            | SlotValue::Allocation(index)
            | SlotValue::Offset(index)
            | SlotValue::Length(index, ..) => index < count,
            SlotValue::Pair(image, sampler) => artifact.pairs.contains(&(image, sampler)),
            SlotValue::Grid | SlotValue::Sizes | SlotValue::Sampling => true,
        };
        if !artifact.slots.iter().all(in_signature)
            || artifact.pairs.iter().any(|&(image, sampler)| image.max(sampler) >= count)
        {
            bail!(InvalidProgram, "a slot of the artifact names a parameter that it does not have");
        }
        // SAFETY: artifacts come only from a `Translator`, which vouches for them.
        let driver = unsafe { device.shared.driver.load_artifact(artifact) }?;
        check_block(
            artifact.block.map(u64::from),
            driver.limits().max_block_threads,
            device.limits(),
        )?;
        let compiled = Self::new(device, artifact.slots.clone(), artifact.variant, driver)?;
        Ok(Self {
            pairs: artifact.pairs.clone(),
            needs_whole_words: artifact.needs_whole_words,
            ..compiled
        })
    }
}

pub(crate) struct KernelShared {
    pub(crate) name: String,
    pub(crate) signature: Signature,
    pub(crate) limits: KernelLimits,
    pub(crate) usual: Compiled,
    pub(crate) plan: Option<Plan>,
    /// The general variant and the indirect one.
    rare: [OnceLock<Compiled>; 2],
    /// What those are made from; `None` for native code.
    pub(crate) source: Option<(Arc<dyn Translator>, KernelOptions)>,
    pub(crate) device: Device,
}

impl KernelShared {
    /// The general or the indirect variant, compiled when it is first needed.
    #[cold]
    pub(crate) fn variant(&self, variant: Variant) -> Result<&Compiled> {
        let Some((translator, options)) = &self.source else { return Ok(&self.usual) };
        let place = &self.rare[usize::from(variant == Variant::Indirect)];
        if let Some(compiled) = place.get() {
            return Ok(compiled);
        }
        let artifact = translate(&self.device, &**translator, &self.name, options, variant)?;
        let compiled = Compiled::from_artifact(&self.device, &artifact)?;
        Ok(place.get_or_init(|| compiled))
    }
}

fn translate(
    device: &Device,
    translator: &dyn Translator,
    name: &str,
    options: &KernelOptions,
    variant: Variant,
) -> Result<Artifact> {
    let _span = tracing::debug_span!("translate", name).entered();
    check_format(device, device.shared.target.format)?;
    let subgroup_size = selected_subgroup_size(device, options)?;
    Ok(Artifact {
        subgroup_size,
        ..translator.translate(&device.shared.target, name, options, variant)?
    })
}

/// What the driver must be told, which is nothing if it has no choice.
fn selected_subgroup_size(device: &Device, options: &KernelOptions) -> Result<Option<u32>> {
    let Some(wanted) = options.subgroup_size else { return Ok(None) };
    let offered = device.subgroup_sizes();
    if !offered.contains(&wanted) {
        bail!(
            Unsupported,
            "the `subgroup_size` is {wanted}, and the device can be held to {offered:?}"
        );
    }
    Ok(Some(wanted)
        .filter(|_| device.limits().min_subgroup_size < device.limits().max_subgroup_size))
}

impl Drop for KernelShared {
    fn drop(&mut self) {
        let mut variants =
            [&self.usual].into_iter().chain(self.rare.iter().filter_map(OnceLock::get));
        if variants.any(|compiled| Arc::strong_count(&compiled.keep) > 1) {
            self.device.shared.lanes.reclaim_soon(0);
        }
    }
}

fn check_format(device: &Device, format: Format) -> Result<()> {
    let (Description { formats, absent_formats, .. }, id) = (device.description(), device.id());
    if let Some((_, why)) = absent_formats.iter().find(|it| it.0 == format) {
        bail!(Unsupported, "{id} cannot load {format}: {why}");
    }
    if !formats.contains(&format) {
        let known: Vec<_> = formats.iter().map(ToString::to_string).collect();
        let known = if known.is_empty() { "no kernels".to_owned() } else { known.join(", ") };
        bail!(Unsupported, "{id} loads {known}, not {format}");
    }
    Ok(())
}

fn check_size(device: &Device, code: &Code) -> Result<()> {
    let (bytes, allowed) = (code.bytes.len() as u64, device.info().limits.max_artifact_bytes);
    check_limit("the program's size in bytes", "max_artifact_bytes", bytes, allowed)
}

fn check_kernel(device: &Device, signature: &Signature, kernel: &KernelLimits) -> Result<()> {
    let limits = device.limits();
    let (count, allowed) =
        (signature.params.len(), device.info().limits.max_bindings_per_submission);
    check_limit(
        "the number of parameters",
        "max_bindings_per_submission",
        count as u64,
        allowed.into(),
    )?;
    for param in signature.params.iter().filter(|param| param.kind == ParamKind::Uniform) {
        let (what, bytes) = (format!("the size of `{}`", param.name), param.bytes.unwrap_or(0));
        check_limit(&what, "max_uniform_bytes", bytes, limits.max_uniform_bytes)?;
    }
    if let Some(block) = kernel.block {
        check_block(block.map(u64::from), kernel.max_block_threads, limits)?;
    }
    let what = "the kernel's workgroup memory in bytes";
    check_limit(what, "max_shared_bytes", kernel.shared_bytes, limits.max_shared_bytes)
}

fn check_name(name: &str, known: &[String]) -> Result<()> {
    if !known.iter().any(|known| known == name) {
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        bail!(InvalidArgument, "there is no kernel `{name}`; the program has: {known}");
    }
    Ok(())
}

/// A module in a safe language, such as `hal_wgsl::compile` returns.
///
/// ```
/// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
/// use hal_core::{Grid, KernelOptions};
/// let source = "
///     override ANSWER = 1u;
///     @group(0) @binding(0) var<storage, read_write> word: u32;
///     @compute @workgroup_size(1) fn put() { word = ANSWER; }";
/// let program = hal_wgsl::compile(&device, source)?;
/// let kernel = program.kernel_with("put", &KernelOptions::new().set("ANSWER", 42))?;
/// let (queue, word) = (device.queue(), device.zeros::<u32>(1)?);
/// queue.launch(&kernel, Grid::groups(1), &word)?;
/// assert_eq!(queue.read(&word)?, [42]);
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Clone)]
pub struct Program {
    translator: Arc<dyn Translator>,
    device: Device,
}

impl Program {
    /// The kernels of `translator`, for `device`.
    pub fn new(device: &Device, translator: impl Translator) -> Self {
        Self { translator: Arc::new(translator), device: device.clone() }
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> Vec<String> {
        self.translator.kernel_names()
    }

    /// Compiles a kernel with its overrides at their defaults.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &KernelOptions::new())
    }

    /// Compiles several, with their overrides at their defaults.
    pub fn kernels<const N: usize>(&self, names: [&str; N]) -> Result<[Kernel; N]> {
        let kernels: Vec<_> =
            names.into_iter().map(|name| self.kernel(name)).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|index| kernels[index].clone()))
    }

    /// Compiles a kernel with the given overrides.
    pub fn kernel_with(&self, name: &str, options: &KernelOptions) -> Result<Kernel> {
        let Self { translator, device } = self;
        let _span = tracing::debug_span!("kernel", name).entered();
        device.run("kernel", || {
            check_name(name, &translator.kernel_names())?;
            let artifact = translate(device, &**translator, name, options, Variant::Fast)?;
            let usual = Compiled::from_artifact(device, &artifact)?;
            let threads = artifact.block.iter().product();
            Ok(Kernel(Arc::new(KernelShared {
                name: name.to_owned(),
                limits: KernelLimits::new(Some(artifact.block), threads, artifact.shared_bytes),
                plan: Plan::new(
                    &artifact.signature,
                    &usual.slots,
                    false,
                    usual.needs_whole_words,
                    &device.shared.target,
                )
                .filter(|_| usual.variant != Variant::Indirect),
                signature: artifact.signature,
                usual,
                rare: Default::default(),
                source: Some((translator.clone(), options.clone())),
                device: device.clone(),
            })))
        })
    }
}

/// Native code on a device, from [`Device::load`].
#[derive(Clone)]
pub struct NativeProgram {
    driver: Arc<dyn driver::Program>,
    device: Device,
}

impl Device {
    /// Loads native code in one of the device's [`formats`](crate::Description::formats).
    ///
    /// # Safety
    ///
    /// The caller guarantees that a binary is valid for the device: drivers do not check one, and
    /// may crash on it.
    ///
    /// The format, the size and the outer structure are checked, and source that does not compile
    /// gives `InvalidProgram` with the compiler's log.
    pub unsafe fn load(&self, code: &Code) -> Result<NativeProgram> {
        let _span = tracing::debug_span!("load", name = code.name).entered();
        self.run("load", || {
            check_format(self, code.format)?;
            check_size(self, code)?;
            // SAFETY: the caller vouches for the code.
            let driver = unsafe { self.shared.driver.load(code) }?.into();
            Ok(NativeProgram { driver, device: self.clone() })
        })
    }
}

impl NativeProgram {
    /// The names of its kernels.
    pub fn kernel_names(&self) -> Vec<String> {
        self.driver.kernel_names()
    }

    /// The one of its [`kernel_names`](Self::kernel_names) that is `name`, or else the only one that
    /// C++ makes of a function so called, such as `saxpy` or `blas::saxpy`.
    pub fn symbol(&self, name: &str) -> Option<String> {
        let mut symbols = self.kernel_names();
        if symbols.iter().any(|symbol| symbol == name) {
            return Some(name.to_owned());
        }
        let path: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
        let starts = match name.contains("::") {
            true => [format!("_ZN{path}E"), format!("_ZN{path}I")],
            false => [format!("_Z{path}"), format!("_ZL{path}")],
        };
        symbols.retain(|symbol| starts.iter().any(|start| symbol.starts_with(start)));
        symbols.pop().filter(|_| symbols.is_empty())
    }

    /// Creates a kernel with its specialization constants at their defaults. It may be named as for
    /// [`symbol`](Self::symbol).
    pub fn kernel(&self, name: &str) -> Result<NativeKernel> {
        self.kernel_with(name, &KernelOptions::new())
    }

    /// Creates a kernel with the given specialization constants.
    pub fn kernel_with(&self, name: &str, options: &KernelOptions) -> Result<NativeKernel> {
        let device = &self.device;
        device.run("kernel", || {
            let symbol = self.symbol(name);
            let name = symbol.as_deref().unwrap_or(name);
            check_name(name, &self.kernel_names())?;
            let subgroup_size = selected_subgroup_size(device, options)?;
            let driver =
                self.driver.kernel(name, &KernelOptions { subgroup_size, ..options.clone() })?;
            let (signature, limits) = (driver.signature(), driver.limits());
            check_kernel(device, &signature, &limits)?;
            let slots = signature.params.iter().enumerate().map(|(index, param)| {
                Slot::new(param.kind, param.bytes.unwrap_or(0), SlotValue::Argument(index))
            });
            let usual = Compiled::new(device, slots.collect(), Variant::General, driver)?;
            Ok(NativeKernel(Arc::new(KernelShared {
                name: name.to_owned(),
                plan: Plan::new(&signature, &usual.slots, true, false, &device.shared.target),
                usual,
                signature,
                limits,
                rare: Default::default(),
                source: None,
                device: device.clone(),
            })))
        })
    }

    /// The compiled program, which the same driver and device load without compiling.
    pub fn binary(&self) -> Result<Code> {
        self.device.run("binary", || self.driver.binary())
    }
}

/// A kernel that is safe to launch: no index takes it outside its arguments.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<KernelShared>);

/// A kernel in native code, which only [`launch_native`](crate::Commands::launch_native) takes.
#[derive(Clone)]
pub struct NativeKernel(pub(crate) Arc<KernelShared>);

macro_rules! describe {
    ($($kernel:ident of $program:ident),*) => {$(
        impl $kernel {
            /// The entry point's name.
            pub fn name(&self) -> &str {
                &self.0.name
            }

            /// The arguments that it takes.
            pub fn signature(&self) -> &Signature {
                &self.0.signature
            }

            /// Its block size and workgroup memory.
            pub fn limits(&self) -> KernelLimits {
                self.0.limits
            }

            /// The device that it was compiled for.
            pub fn device(&self) -> &Device {
                &self.0.device
            }
        }

        impl fmt::Debug for $kernel {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({}{})", stringify!($kernel), self.name(), self.signature())
            }
        }

        impl fmt::Debug for $program {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:?})", stringify!($program), self.kernel_names())
            }
        }
    )*};
}
describe!(Kernel of Program, NativeKernel of NativeProgram);
