//! `hal translate`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use hal_core::{ComputeLimits, Features, Format, Target};

use crate::destination::Destination;
use crate::failure::{Failure, Result};
use crate::file_format::check_extension;
use crate::output::print_bytes;
use crate::source::{Source, show_warnings};

/// Shows what WGSL becomes for a backend: every kernel in the file, or the one that is named.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hal translate matmul.wgsl --to opencl")]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    /// The format to write
    #[arg(long, value_enum)]
    to: Output,
    /// The processor to write for, such as sm_80 or gfx1100 [default: the oldest that runs the kernels natively]
    #[arg(long, value_name = "NAME", value_parser = architecture)]
    arch: Option<Architecture>,
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Spirv,
    Ptx,
    Opencl,
    Hip,
}

/// A processor, as the format that it takes and its [`Target::architecture`].
#[derive(Clone, Copy)]
struct Architecture {
    format: Format,
    number: u32,
}

fn architecture(name: &str) -> std::result::Result<Architecture, &'static str> {
    let nvidia = || {
        let number = name.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok()?;
        (50..1000).contains(&number).then_some(Architecture { format: Format::Ptx, number })
    };
    let amd = || {
        let number = u32::from_str_radix(name.strip_prefix("gfx")?, 16).ok()?;
        (0x600..0x10000)
            .contains(&number)
            .then_some(Architecture { format: Format::HipCpp, number })
    };
    nvidia()
        .or_else(amd)
        .ok_or("it is neither NVIDIA's sm_50 or later, nor a name such as AMD's gfx1100")
}

/// With no device to ask, nothing is refused that some device could run.
fn roomiest_target(format: Format) -> Target {
    let mut limits = ComputeLimits::default();
    limits.max_block_threads = 1 << 16;
    limits.max_shared_bytes = 16 << 20;
    limits.max_immediate_bytes = 4096;
    Target::new(format, Features::all(), limits)
}

pub(crate) fn translate(options: &Options) -> Result<()> {
    let Options { source, to, arch, output } = options;
    let (format, extensions) = match to {
        Output::Spirv => (Format::SpirV, "spv bin raw"),
        Output::Ptx => (Format::Ptx, "ptx txt"),
        Output::Opencl => (Format::OpenClC, "cl txt"),
        Output::Hip => (Format::HipCpp, "hip cu txt"),
    };
    if source.format()?.is_some() {
        return Err(Failure::file(&source.file, "only .wgsl and .wesl files are translated"));
    }
    if let Some(arch) = arch.filter(|arch| arch.format != format) {
        return Err(Failure::usage(format!(
            "that processor takes {}, and not {format}",
            arch.format
        )));
    }
    if format == Format::SpirV && output.is_none() && stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V is binary; give -o FILE, or pipe it to spirv-dis"));
    }
    let module = source.wgsl()?;
    let destination = output.as_deref().map(Destination::new).transpose()?;
    if let Some((path, destination)) = output.as_ref().zip(destination.as_ref()) {
        if module.files().iter().any(|file| destination.overwrites(file)) {
            return Err(Failure::file(path, "it is the kernel's own file, which would be lost"));
        }
        check_extension(path, &format.to_string(), extensions)?;
    }
    let mut kernels = module.kernel_names();
    if source.entry.is_some() || kernels.is_empty() {
        kernels = vec![source.choose(&kernels)?];
    }
    show_warnings(&module);
    let kernels: Vec<_> = kernels.iter().map(String::as_str).collect();
    let kernel_options = source.kernel_options()?;
    let mut target = roomiest_target(format);
    match arch {
        Some(arch) => target.architecture = arch.number,
        None => {
            target = module
                .oldest_native_target(target, &kernels, &kernel_options)
                .map_err(Failure::of_kernel)?
        }
    }
    let code = module.to_code(&target, &kernels, &kernel_options).map_err(Failure::of_kernel)?;
    match destination {
        Some(destination) => destination.save(|file| file.write_all(&code.bytes)),
        None => print_bytes(&code.bytes),
    }
}
