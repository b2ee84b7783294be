//! A kernel's file, and the flags that go with it.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use hal_core::{Code, Constant, Format, KernelOptions};
use hal_wgsl::{Linker, Module};

use crate::failure::{Failure, Result};
use crate::output::note;

/// No device takes a larger program, so nothing more is read.
const MAX_FILE_BYTES: u64 = 256 << 20;

const NATIVE_EXTENSIONS: [(&str, Format); 7] = [
    ("spv", Format::SpirV),
    ("cl", Format::OpenClC),
    ("ptx", Format::Ptx),
    ("cubin", Format::Cubin),
    ("cu", Format::CudaCpp),
    ("hip", Format::HipCpp),
    ("hsaco", Format::HsaCodeObject),
];

#[derive(clap::Args)]
pub(crate) struct Source {
    /// The kernel's file; its extension gives the language
    pub(crate) file: PathBuf,
    /// The kernel in the file
    #[arg(long, value_name = "NAME")]
    pub(crate) entry: Option<String>,
    /// Set an override, a specialization constant or a macro
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
    /// Find the modules that WGSL imports as NAME::... in a folder
    #[arg(long = "package", value_name = "NAME=DIR", value_parser = package)]
    packages: Vec<(String, PathBuf)>,
    /// Let a WGSL kernel's floats be reassociated and approximated
    #[arg(long)]
    fast_math: bool,
}

fn package(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, folder) = text.split_once('=').ok_or("give a name, `=` and a folder")?;
    Ok((name.to_owned(), folder.into()))
}

impl Source {
    /// The native format; `None` for WGSL.
    pub(crate) fn format(&self) -> Result<Option<Format>> {
        let extension = self.file.extension().unwrap_or_default();
        match NATIVE_EXTENSIONS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)) {
            Some(&(_, format)) => Ok(Some(format)),
            None if ["wgsl", "wesl"].iter().any(|it| extension.eq_ignore_ascii_case(it)) => {
                Ok(None)
            }
            None => {
                let known = NATIVE_EXTENSIONS.map(|(known, _)| known).join(" .");
                Err(Failure::file(
                    &self.file,
                    format_args!(
                        "the extension gives the language, and must be one of .wgsl .wesl .{known}"
                    ),
                ))
            }
        }
    }

    fn read(&self, format: Format) -> Result<Code> {
        let mut bytes = Vec::new();
        let read = File::open(&self.file)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| Failure::file(&self.file, error))? as u64 > MAX_FILE_BYTES {
            return Err(Failure::file(
                &self.file,
                format_args!("it is above the limit of {MAX_FILE_BYTES} bytes"),
            ));
        }
        Ok(Code::new(format, bytes).named(self.file.display().to_string()))
    }

    /// A bare name stands for 1, as it does for a C compiler.
    fn defines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")))
    }

    pub(crate) fn kernel_options(&self) -> Result<KernelOptions> {
        let mut options = KernelOptions::new();
        options.fast_math = self.fast_math;
        self.defines().try_fold(options, |options, (name, text)| match constant(text) {
            Some(value) => Ok(options.set(name, value)),
            None => Err(Failure::usage(format_args!(
                "-D {name}: `{text}` is not a number, true or false"
            ))),
        })
    }

    /// The module with all that it imports.
    pub(crate) fn wgsl(&self) -> Result<Module> {
        let add = |linker: Linker, (name, folder): &(String, PathBuf)| linker.folder(name, folder);
        let linker = self.packages.iter().fold(Linker::new(), add);
        linker.open(&self.file).map_err(Failure::of_kernel)
    }

    /// The code, with the `-D` flags as macros if it is source and as overrides if not.
    pub(crate) fn native(&self, format: Format) -> Result<(Code, KernelOptions)> {
        if self.fast_math {
            return Err(Failure::usage(format_args!(
                "--fast-math is for WGSL, and not for {format}"
            )));
        }
        let code = self.read(format)?;
        if format == Format::SpirV {
            return Ok((code, self.kernel_options()?));
        }
        Ok((
            self.defines().fold(code, |code, (name, value)| code.define(name, value)),
            KernelOptions::new(),
        ))
    }

    /// The kernel that is meant, of those in the file.
    pub(crate) fn choose(&self, kernels: &[String]) -> Result<String> {
        match (&self.entry, kernels) {
            (_, []) => {
                Err(Failure::fault(format_args!("{} has no compute kernel", self.file.display())))
            }
            (Some(name), _) if kernels.contains(name) => Ok(name.clone()),
            (Some(name), _) => Err(Failure::file(
                &self.file,
                format_args!("it has no kernel `{name}`; it has: {}", kernels.join(", ")),
            )),
            (None, [only]) => Ok(only.clone()),
            (None, _) => Err(Failure::file(
                &self.file,
                format_args!("choose a kernel with --entry; it has: {}", kernels.join(", ")),
            )),
        }
    }
}

pub(crate) fn show_warnings(module: &Module) {
    for warning in module.warnings() {
        note(format_args!("warning: {warning}\n"));
    }
}

/// A number in decimal or hexadecimal, or a truth value.
pub(crate) fn constant(text: &str) -> Option<Constant> {
    let text = text.trim();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    if let Some(hexadecimal) = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        return u64::from_str_radix(hexadecimal.trim_end_matches(['u', 'i']), 16)
            .ok()
            .map(|value| Constant::Int(sign * i128::from(value)));
    }
    let plain = |text: &str| {
        // Only a float can be a negative zero.
        let integer = text.parse().ok().filter(|&value| value != 0 || sign > 0).map(Constant::Int);
        integer.or_else(|| text.parse().ok().map(Constant::Float))
    };
    // WGSL's own suffixes are natural to type.
    text.parse()
        .ok()
        .map(Constant::Bool)
        .or_else(|| plain(text))
        .or_else(|| plain(text.strip_suffix(['u', 'i', 'f', 'h'])?))
}
