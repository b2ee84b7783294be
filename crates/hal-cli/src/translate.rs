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

/// With no device to ask, nothing is refused that some device could run.
fn roomiest_target(format: Format) -> Target {
    let mut limits = ComputeLimits::default();
    limits.max_block_threads = 1 << 16;
    limits.max_shared_bytes = 16 << 20;
    limits.max_immediate_bytes = 4096;
    Target::new(format, Features::all(), limits)
}

pub(crate) fn translate(options: &Options) -> Result<()> {
    let Options { source, to, output } = options;
    let (format, extensions) = match to {
        Output::Spirv => (Format::SpirV, "spv bin raw"),
        Output::Ptx => (Format::Ptx, "ptx txt"),
        Output::Opencl => (Format::OpenClC, "cl txt"),
        Output::Hip => (Format::HipCpp, "hip cu txt"),
    };
    if source.format()?.is_some() {
        return Err(Failure::file(&source.file, "only .wgsl and .wesl files are translated"));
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
    let code = module
        .to_code(&roomiest_target(format), &kernels, &source.kernel_options()?)
        .map_err(Failure::of_kernel)?;
    match destination {
        Some(destination) => destination.save(|file| file.write_all(&code.bytes)),
        None => print_bytes(&code.bytes),
    }
}
