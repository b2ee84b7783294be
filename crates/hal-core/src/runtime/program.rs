//! Programs, safe and native: what kernels are drawn from.

use std::fmt;
use std::sync::Arc;

use super::device::Device;
use super::kernel::{
    Kernel, KernelShared, NativeKernel, check_code_size, check_format, select_subgroup_size,
};
use crate::contract::artifact::Translator;
use crate::contract::driver;
use crate::contract::error::bail;
use crate::{Code, KernelOptions, Result};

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
/// let queue = device.queue();
/// let word = device.zeros::<u32>(1)?;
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
            let shared =
                KernelShared::translated(device, name, translator.clone(), options.clone())?;
            Ok(Kernel(Arc::new(shared)))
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
            check_code_size(self, code)?;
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
        // These are how the Itanium ABI starts a nested name and a plain one, whatever their parameters.
        let starts = if name.contains("::") {
            [format!("_ZN{path}E"), format!("_ZN{path}I")]
        } else {
            [format!("_Z{path}"), format!("_ZL{path}")]
        };
        symbols.retain(|symbol| starts.iter().any(|start| symbol.starts_with(start)));
        if symbols.len() == 1 { symbols.pop() } else { None }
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
            let subgroup_size = select_subgroup_size(device, options)?;
            let driver =
                self.driver.kernel(name, &KernelOptions { subgroup_size, ..options.clone() })?;
            Ok(NativeKernel(Arc::new(KernelShared::native(device, name, driver)?)))
        })
    }

    /// The compiled program, which the same driver and device load without compiling.
    pub fn binary(&self) -> Result<Code> {
        self.device.run("binary", || self.driver.binary())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?})", self.kernel_names())
    }
}

impl fmt::Debug for NativeProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NativeProgram({:?})", self.kernel_names())
    }
}
