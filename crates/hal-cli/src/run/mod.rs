//! `hal run`.

mod argument;
mod array;
mod image;
mod kernel;
mod objects;
mod picture;
#[cfg(feature = "sim")]
mod sanitize;
mod texture;
mod trace;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use hal_core::{Adapter, Device, Grid, Param};

use self::argument::{Argument, Data};
use self::kernel::Loaded;
use self::objects::Objects;
use crate::devices::backends;
use crate::failure::{Failure, Result};
use crate::output::{note, print};
use crate::source::Source;

const ARGUMENTS: &str = "\
One ARG for each of the kernel's parameters, in order:
  in=FILE               a buffer with the file's data
  out=TYPE:COUNT:FILE   a zeroed buffer, saved afterwards; COUNT may be a shape, 480x640
  inout=FILE,FILE       a buffer read from the first file and saved to the second
  TYPE=V[,V...]         a value: f32=2.5, u32=1,2,3,4
  value=FILE            a value made of the file's bytes, such as a struct
  local=BYTES           an OpenCL local pointer
  tex=FILE[,KEY=VALUE]  a texture from a PNG, or a .npy of shape H, W, C
  sampler=N             the sampling of the Nth tex, counted from 0
  image=FORMAT:WxH:FILE a writable image, such as rgba8unorm:640x480:out.png
TYPE is i8 to i64, u8 to u64, f16, f32 or f64. A .npy file is read and written as NumPy does; any
other is raw little-endian bytes.

The keys of tex=, each with its default first:
  address=clamp|wrap|mirror|border (X:Y:Z for each axis)   border=0|R:G:B:A
  filter=point|linear      normalized=true|false           read=normalized|element
  srgb=false|true          anisotropy=1                    kind=2d|1d|3d|array
  levels=1|all             mipmap_filter=point|linear      bias=0  min_level=0  max_level=32

Examples:
  hal run saxpy.wgsl --threads 1000 f32=2.5 in=x.npy inout=y.npy,result.npy
  hal run rotate.wgsl --threads 320,240 tex=photo.png,filter=linear,levels=all sampler=0 \\
      image=rgba8unorm:320x240:small.png f32=0.5,2";

/// Runs one kernel on data from files: .wgsl, .spv, .cl, .ptx, .cubin, .cu, .hip or .hsaco.
#[derive(clap::Args)]
#[command(after_help = ARGUMENTS, group = clap::ArgGroup::new("grid").required(true))]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    /// BACKEND or BACKEND:INDEX [default: the best device that takes the kernel]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// Run this many blocks
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent, group = "grid")]
    groups: Option<[u64; 3]>,
    /// Run this many threads, rounded up to whole blocks
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent, group = "grid")]
    threads: Option<[u64; 3]>,
    /// The threads in a block, unless the kernel fixes them
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    block: Option<[u64; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u64,
    /// Run N times from the same inputs, and print the device time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Run on the embedded device, and look for races, undefined values and divergent barriers
    #[cfg(feature = "sim")]
    #[arg(long)]
    sanitize: bool,
    /// Save where the time went, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The kernel's arguments; see below
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
}

pub(crate) fn extent(text: &str) -> Result<[u64; 3], String> {
    let mut sizes = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        let place = sizes.get_mut(axis).ok_or("there are at most three dimensions")?;
        *place = size.trim().parse().map_err(|_| format!("`{size}` is not a count"))?;
    }
    Ok(sizes)
}

impl Options {
    /// The device that the command line or the environment names.
    fn adapter(&self) -> Result<Option<Adapter>> {
        #[cfg(feature = "sim")]
        if self.sanitize {
            return sanitize::adapter(self.device.as_deref()).map(Some);
        }
        let from_environment = env::var_os("HAL_DEVICE").filter(|id| !id.is_empty());
        let id = self.device.clone().map(Into::into).or(from_environment);
        id.map(|id| backends().adapter(&id.to_string_lossy()).map_err(Failure::no_device))
            .transpose()
    }

    fn grid(&self) -> Grid {
        let grid = self
            .groups
            .map_or_else(|| Grid::threads(self.threads.unwrap_or_default()), Grid::groups);
        self.block.map_or(grid, |block| grid.block(block)).shared_bytes(self.shared)
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    match &options.trace {
        Some(path) => trace::record(path, || execute(options)),
        None => execute(options),
    }
}

fn execute(options: &Options) -> Result<()> {
    let format = options.source.format()?;
    let arguments =
        tracing::info_span!("read files").in_scope(|| argument::parse_all(&options.arguments))?;
    let kernel = tracing::info_span!("compile")
        .in_scope(|| Loaded::new(&options.source, format, options.adapter()?))?;
    let device = kernel.device();
    if options.device.is_none() {
        note(format_args!("running on {} ({})", device.id(), device.name()));
    }
    if arguments.len() == kernel.signature().params.len() {
        arguments
            .iter()
            .zip(&kernel.signature().params)
            .for_each(|(argument, param)| warn_of_other_type(argument, param));
    }

    let (mut times, mut objects) = (Vec::new(), Objects::default());
    for _ in 0..options.repeat.unwrap_or(1) {
        drop(objects);
        let _span = tracing::info_span!("run").entered();
        objects = Objects::new(device, &arguments, &kernel.signature().params)?;
        let args = objects.args();
        let launch = || kernel.launch(options.grid(), &args);
        let result = match options.repeat {
            Some(_) => timed(device, launch).map(|time| times.push(time)),
            None => launch().and_then(|()| device.wait()),
        };
        #[cfg(feature = "sim")]
        result.map_err(|error| sanitize::explain(error, device, &options.source))?;
        #[cfg(not(feature = "sim"))]
        result.map_err(Failure::of_request)?;
    }
    tracing::info_span!("save").in_scope(|| objects.save())?;

    times.sort();
    let Some(least) = times.first() else { return Ok(()) };
    let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
    let [least, median] = [least, &median].map(|time| time.as_secs_f64() * 1e3);
    print(format_args!(
        "device time over {} runs: minimum {least:.3} ms, median {median:.3} ms",
        times.len()
    ))
}

fn timed(
    device: &Device,
    launch: impl FnOnce() -> hal_core::Result<()>,
) -> hal_core::Result<Duration> {
    let queue = device.queue();
    let start = queue.timestamp()?;
    launch()?;
    queue.timestamp()?.duration_since(&start)
}

/// Buffers go as bytes, so NumPy's default of `float64` would otherwise be misread in silence.
fn warn_of_other_type(argument: &Argument, param: &Param) {
    if let Data::Buffer { array, .. } = &argument.data
        && let Some((given, wanted)) = array.scalar().zip(param.scalar)
        && (given.bytes(), given.is_float()) != (wanted.bytes(), wanted.is_float())
        && given.bytes() > 1
    {
        note(format_args!(
            "warning: `{}` holds {given}, and its bytes are passed as they are to {param}",
            argument.text
        ));
    }
}
