//! Kernels that were translated when the program was built.

mod codec;
mod migrate;

use std::fmt;

use self::codec::{Codec, Reader};
use crate::contract::error::bail;
use crate::translate::{Artifact, Translator, Variant};
use crate::{BackendError, Constant, Device, Format, KernelOptions, Program, Result, Target};

const MAGIC: &[u8] = b"hal-bundle\0\0";

/// Embeds the [`Bundle`] that the crate's build script wrote under this name with `hal_wgsl::Bundler`.
///
/// ```text
/// let saxpy = hal_core::include_bundle!("kernels").program(&device)?.kernel("saxpy")?;
/// ```
#[macro_export]
macro_rules! include_bundle {
    ($name:literal) => {{
        const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".hal-bundle"));
        // SAFETY: only the crate's own build script writes there, and `hal_wgsl` gives files this ending.
        unsafe { $crate::Bundle::from_bytes(BYTES) }
    }};
}

/// A module's kernels, translated ahead of time for several formats and values of its overrides. They
/// are as safe as any others, and the program needs no WGSL compiler. See [`include_bundle`].
#[derive(Clone, Copy)]
pub struct Bundle<'a>(&'a [u8]);

impl<'a> Bundle<'a> {
    /// The version of the format that is written. Every earlier one is read too.
    pub const VERSION: u32 = 2;

    /// A bundle that is stored in another way than by [`include_bundle`].
    ///
    /// # Safety
    ///
    /// The caller guarantees that the bytes are what a [`BundleWriter`] gave, since drivers trust the
    /// code in them. A later version, another kind of file, and one that is cut short are refused.
    pub const unsafe fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Its kernels for a device. Each is loaded when it is asked for, with one of the bundled options.
    pub fn program(&self, device: &Device) -> Result<Program> {
        device.run("bundle", || {
            let loaded = self.read()?;
            let (wanted, mut formats) = (device.shared.target.format, Vec::new());
            for format in loaded.contents.artifacts.iter().map(|artifact| artifact.code.format) {
                formats.extend((!formats.contains(&format)).then_some(format));
            }
            if !formats.is_empty() && !formats.contains(&wanted) {
                let formats: Vec<_> = formats.iter().map(Format::to_string).collect();
                bail!(
                    Unsupported,
                    "{} needs {wanted}, and the bundle was built for {}",
                    device.id(),
                    formats.join(", ")
                );
            }
            Ok(Program::new(device, loaded))
        })
    }

    fn read(&self) -> Result<Loaded> {
        let rebuild = "build it again, with the hal-wgsl that goes with this hal-core";
        let invalid = |problem: String| BackendError::invalid_program(problem, rebuild);
        let rest = self
            .0
            .strip_prefix(MAGIC)
            .ok_or_else(|| invalid("it is not a kernel bundle".into()))?;
        let damaged = || invalid("the bundle is damaged".into());
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=Self::VERSION).contains(&version) {
            return Err(invalid(format!(
                "the bundle has format version {version}, and this hal-core reads 1 to {}",
                Self::VERSION
            )));
        }
        let mut reader = Reader { rest, version };
        let contents = BundleWriter::read(&mut reader).filter(|_| reader.rest.is_empty());
        Ok(Loaded { contents: contents.ok_or_else(damaged)?, version })
    }
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bundle({} bytes)", self.0.len())
    }
}

#[derive(Clone, Debug)]
struct Override {
    name: String,
    id: Option<u32>,
    default: Option<f64>,
}

/// The value of each override where it is known, and whether maths is fast.
type Choice = (Vec<Option<f64>>, bool);

#[derive(Clone, Debug)]
struct Entry {
    kernel: String,
    choice: Choice,
    artifact: u32,
    /// Whether it was translated for a driver that limits the trips of loops.
    spares_trips: bool,
}

/// Collects a [`Bundle`], for the authors of translators.
#[derive(Clone, Debug, Default)]
pub struct BundleWriter {
    overrides: Vec<Override>,
    entries: Vec<Entry>,
    /// No two are equal.
    artifacts: Vec<Artifact>,
}

impl BundleWriter {
    /// Declares an override, so that its name and id, or its default and no value, find the same kernel.
    pub fn declare(&mut self, name: &str, id: Option<u32>, default: Option<f64>) {
        self.overrides.push(Override { name: name.to_owned(), id, default });
    }

    /// Adds every variant of a kernel for one target. The overrides have been declared.
    pub fn add(
        &mut self,
        translator: &dyn Translator,
        target: &Target,
        kernel: &str,
        options: &KernelOptions,
    ) -> Result<()> {
        if let Format::Other(name) = target.format {
            bail!(Unsupported, "a bundle cannot hold {name}");
        }
        // A launch may run any of the three on one's checks, so none is added without the others.
        let variants = [Variant::Fast, Variant::General, Variant::Indirect];
        let [fast, general, indirect] =
            variants.map(|it| translator.translate(target, kernel, options, it));
        let choice = self.choice(options)?;
        for artifact in [fast?, general?, indirect?] {
            let index =
                self.artifacts.iter().position(|known| *known == artifact).unwrap_or_else(|| {
                    self.artifacts.push(artifact);
                    self.artifacts.len() - 1
                });
            self.entries.push(Entry {
                kernel: kernel.to_owned(),
                choice: choice.clone(),
                artifact: index as u32,
                spares_trips: target.limits.max_loop_trips.is_some(),
            });
        }
        Ok(())
    }

    /// The bundle.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        Bundle::VERSION.write(&mut bytes);
        self.write(&mut bytes);
        bytes
    }

    fn choice(&self, options: &KernelOptions) -> Result<Choice> {
        let mut values: Vec<_> = self.overrides.iter().map(|it| it.default).collect();
        for (name, &value) in &options.overrides {
            let is_meant =
                |it: &Override| it.name == *name || it.id.is_some_and(|id| id.to_string() == *name);
            let Some(index) = self.overrides.iter().position(is_meant) else {
                let known: Vec<_> = self.overrides.iter().map(|it| &*it.name).collect();
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                bail!(InvalidArgument, "there is no override `{name}`; the module has: {known}");
            };
            values[index] = Some(match value {
                Constant::Bool(truth) => truth.into(),
                number => number.to_float()?,
            });
        }
        Ok((values, options.fast_math))
    }

    fn describe(&self, (values, fast_math): &Choice) -> String {
        let known = self
            .overrides
            .iter()
            .zip(values)
            .filter_map(|(it, value)| Some(format!("{} = {}", it.name, (*value)?)));
        format!(
            "[{}]",
            known.chain(fast_math.then(|| "fast_math".into())).collect::<Vec<_>>().join(", ")
        )
    }
}

struct Loaded {
    contents: BundleWriter,
    version: u32,
}

impl Loaded {
    /// An entry's artifact, with what its version lacked or got wrong mended.
    fn up_to_date(&self, entry: &Entry, artifact: &Artifact) -> Result<Artifact> {
        if self.version > 1 {
            return Ok(artifact.clone());
        }
        let BundleWriter { entries, artifacts, .. } = &self.contents;
        let siblings = entries
            .iter()
            .filter(|other| other.kernel == entry.kernel)
            .filter_map(|other| artifacts.get(other.artifact as usize));
        let (_, fast_math) = entry.choice;
        migrate::from_version_1(artifact.clone(), siblings, fast_math)
    }
}

// SAFETY: a translator made each artifact, for the format and with the features that it names. Core
// holds those, and its sizes, to the device.
unsafe impl Translator for Loaded {
    fn kernel_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for Entry { kernel, .. } in &self.contents.entries {
            names.extend((!names.contains(kernel)).then(|| kernel.clone()));
        }
        names
    }

    fn translate(
        &self,
        target: &Target,
        kernel: &str,
        options: &KernelOptions,
        variant: Variant,
    ) -> Result<Artifact> {
        let bundle = &self.contents;
        let mut others = Vec::new();
        let wanted = bundle.choice(options)?;
        // Either kind of entry is right on every device, and the device's own kind is better.
        let mut entries: Vec<_> = bundle.entries.iter().filter(|it| it.kernel == kernel).collect();
        entries.sort_by_key(|entry| entry.spares_trips != target.limits.max_loop_trips.is_some());
        for entry in entries {
            match bundle.artifacts.get(entry.artifact as usize) {
                Some(it) if (it.code.format, it.variant) != (target.format, variant) => {}
                Some(artifact) if entry.choice == wanted => {
                    return self.up_to_date(entry, artifact);
                }
                _ if entry.spares_trips => {}
                _ => others.push(bundle.describe(&entry.choice)),
            }
        }
        let (wanted, others) = (bundle.describe(&wanted), others.join(", "));
        bail!(
            InvalidArgument,
            "`{kernel}` was not bundled with {wanted}, only with {others}; add that variant in the build script"
        )
    }
}
