//! Checking a launch, and turning it into native ones.

mod layout;
pub(crate) mod plain;
mod snapshot;

use smallvec::SmallVec;

use crate::contract::error::{bail, check_limit};
use crate::driver::{Argument, Command, Launch};
use crate::runtime::args::ArgData;
use crate::runtime::buffer::View;
use crate::runtime::engine::{Access, Sink};
use crate::runtime::image::Bound;
use crate::runtime::program::{Compiled, KernelShared};
use crate::translate::{SlotValue, Variant};
use crate::{
    AccessMode, Arg, BackendError, Commands, ComputeLimits, Device, ErrorKind, Grid, Param,
    ParamKind, Result,
};

/// A grid that needs more native launches than this is refused.
const MAX_PARTS: u64 = 1 << 20;

type Accesses<'a> = SmallVec<[Access<'a>; 16]>;

/// With `INDIRECT`, the last of `args` is the three counts, which no other one overlaps.
///
/// # Safety
///
/// If the kernel is native, the caller guarantees what `Commands::launch_native` asks.
pub(crate) unsafe fn launch<const INDIRECT: bool>(
    commands: &Commands,
    kernel: &KernelShared,
    grid: &Grid,
    all_args: &[Arg<'_>],
) -> Result<()> {
    let (args, counts) = all_args.split_at(all_args.len() - usize::from(INDIRECT));
    let device = commands.device();
    let limits = device.limits();
    device.check_owns(&kernel.device, "kernel")?;
    let (groups, block) = grid.resolve(&kernel.limits, limits)?;

    let (params, mut accesses, bound) =
        (&kernel.signature.params, Accesses::new(), &mut Vec::new());
    let args = match args.len() == params.len() {
        true => args,
        false => without_reached(device, kernel, args, bound, &mut accesses)?,
    };
    let mut extras = Extras { dynamic_bytes: grid.shared_bytes, has_images: false };
    for (index, (arg, param)) in args.iter().zip(params).enumerate() {
        check_arg(device, kernel, arg, param, &mut accesses, &mut extras)
            .map_err(|error| blame_argument(index, param, error))?;
    }
    if extras.dynamic_bytes > 0 {
        check_shared_memory(kernel, grid, extras.dynamic_bytes)?;
    }
    let counts = counts.first().and_then(Arg::view);
    if let Some(counts) = counts {
        declare(device, counts, AccessMode::Read, &mut accesses)?;
    }
    if groups.contains(&0) {
        return Ok(());
    }

    let fits = (0..3).all(|axis| groups[axis] <= limits.max_groups[axis]);
    if !fits || (0..3).any(|axis| groups[axis].checked_mul(block[axis]).is_none()) {
        check_large_grid(kernel, groups, block, limits)?;
    }
    let usual = &kernel.usual;
    let has_overlap = kernel.source.is_some() && writes_overlap(&accesses);
    if has_overlap
        && let Some((index, copy)) = snapshot::overwritten_uniform(commands, params, args)?
    {
        let mut args = all_args.to_vec();
        args[index] = Arg::buffer(&copy);
        // SAFETY: the kernel is not native.
        return unsafe { launch::<INDIRECT>(commands, kernel, grid, &args) };
    }
    let is_ragged = |arg: &Arg<'_>| arg.view().is_some_and(|view| !is_whole_words(view.bytes));
    let misleads_driver = usual.needs_whole_words && args.iter().any(is_ragged);
    let suits = usual.variant == Variant::General || (fits && !misleads_driver && !has_overlap);
    // The general variant takes the size of its grid from the host.
    let is_native = INDIRECT
        && suits
        && usual.variant == Variant::Fast
        && device.shared.driver.launches_indirectly();
    let fallback = if INDIRECT { Variant::Indirect } else { Variant::General };
    let compiled =
        if is_native || (suits && !INDIRECT) { usual } else { kernel.variant(fallback)? };
    let part = Part {
        compiled,
        args: if INDIRECT { all_args } else { args },
        counts: counts.filter(|_| is_native),
        images: None,
        whole: groups,
        block,
        shared_bytes: grid.shared_bytes,
    };
    // SAFETY: the arguments fit the signature, and the variant covers the grid and the buffers.
    unsafe {
        match extras.has_images {
            true => issue_with_images(commands, kernel, &accesses, part, fits),
            false => part.issue(commands, &accesses, fits),
        }
    }
}

/// What the arguments bring besides their accesses.
struct Extras {
    dynamic_bytes: u64,
    has_images: bool,
}

/// # Safety
///
/// As for [`Part::issue`], but that the variant need not cover the textures.
#[inline(never)]
unsafe fn issue_with_images<'a>(
    commands: &Commands,
    kernel: &'a KernelShared,
    accesses: &[Access<'_>],
    mut part: Part<'a>,
    fits: bool,
) -> Result<()> {
    let mut images = Bound::new(kernel, part.compiled, part.args)?;
    if images.needs_general && part.compiled.variant == Variant::Fast {
        let variant =
            if part.counts.take().is_some() { Variant::Indirect } else { Variant::General };
        part.compiled = kernel.variant(variant)?;
        images = Bound::new(kernel, part.compiled, part.args)?;
    }
    // SAFETY: the caller has checked the launch, and now the variant covers the textures too.
    unsafe { Part { images: Some(&images), ..part }.issue(commands, accesses, fits) }
}

/// Declares the buffers that fill no parameter, and returns the others if there is one for each.
#[cold]
fn without_reached<'a, 'b>(
    device: &Device,
    kernel: &KernelShared,
    args: &[Arg<'a>],
    rest: &'b mut Vec<Arg<'a>>,
    accesses: &mut Accesses<'a>,
) -> Result<&'b [Arg<'a>]> {
    for arg in args {
        match arg.data {
            ArgData::Reached(..) if kernel.source.is_some() => {
                bail!(Incompatible, "only native kernels reach buffers through device addresses")
            }
            ArgData::Reached(view, mode) => declare(device, view, mode, accesses)?,
            _ => rest.push(*arg),
        }
    }
    let (wanted, signature) = (kernel.signature.params.len(), &kernel.signature);
    if rest.len() != wanted {
        bail!(InvalidArgument, "it takes {wanted} arguments, not {}: {signature}", rest.len());
    }
    Ok(rest)
}

#[inline(always)]
fn declare<'a>(
    device: &Device,
    view: &'a View,
    mode: AccessMode,
    accesses: &mut Accesses<'a>,
) -> Result<()> {
    view.check_device(device)?;
    let usage = view.owner.options.usage;
    if !usage.allows_access(mode) {
        bail!(PermissionDenied, "the buffer's {usage:?} does not allow {mode:?} access");
    }
    if let Some(access) = view.access(mode.writes()) {
        accesses.push(access);
    }
    Ok(())
}

#[inline]
fn check_arg<'a>(
    device: &Device,
    kernel: &KernelShared,
    arg: &Arg<'a>,
    param: &Param,
    accesses: &mut Accesses<'a>,
    extras: &mut Extras,
) -> Result<()> {
    let scalars = arg.scalar.zip(param.scalar).filter(|(given, wanted)| given != wanted);
    match (arg.data, param.kind) {
        (
            ArgData::Buffer(view, claimed),
            ParamKind::Buffer | ParamKind::Uniform | ParamKind::Unknown,
        ) => {
            let mode = match claimed {
                Some(claimed) if kernel.source.is_none() => claimed,
                Some(claimed) if claimed != param.access && claimed != AccessMode::ReadWrite => {
                    bail!(
                        Incompatible,
                        "the kernel needs {:?} access, not {claimed:?}",
                        param.access
                    )
                }
                _ => param.access,
            };
            declare(device, view, mode, accesses)?;
            if let Some((given, _)) = scalars {
                bail!(Incompatible, "got a buffer of {given}; cast it if that is meant");
            }
            layout::check(arg, param)?;
            check_binding(view, param, device.limits())
        }
        (ArgData::Value(bytes), ParamKind::Value | ParamKind::Uniform | ParamKind::Unknown) => {
            if bytes.is_empty() || param.bytes.is_some_and(|wanted| wanted != bytes.len() as u64) {
                bail!(Incompatible, "got {arg:?}");
            }
            // An integer of the other sign is let through: Rust makes a bare literal an `i32`.
            match scalars {
                Some((given, wanted))
                    if given.is_float() != wanted.is_float() || given.bytes() != wanted.bytes() =>
                {
                    bail!(Incompatible, "got a value of {given}")
                }
                _ => Ok(()),
            }
        }
        (ArgData::Local(0), ParamKind::Local | ParamKind::Unknown) => {
            bail!(InvalidArgument, "it needs at least a byte")
        }
        (ArgData::Local(bytes), ParamKind::Local | ParamKind::Unknown) => {
            extras.dynamic_bytes = extras.dynamic_bytes.saturating_add(bytes);
            Ok(())
        }
        (ArgData::Image(image), _) => {
            accesses.extend(image.check(kernel, param)?);
            extras.has_images = true;
            Ok(())
        }
        _ => bail!(Incompatible, "got {arg:?}"),
    }
}

#[inline]
fn check_binding(view: &View, param: &Param, limits: &ComputeLimits) -> Result<()> {
    let View { offset, bytes, .. } = *view;
    let least = param.bytes.filter(|_| param.kind != ParamKind::Unknown);
    if let Some(least) = least.filter(|&least| bytes < least) {
        bail!(Incompatible, "the buffer has {bytes} bytes, but its type needs at least {least}");
    }
    let alignment = limits.binding_alignment;
    if offset != 0 && bytes != 0 && !offset.is_multiple_of(alignment) {
        bail!(
            InvalidArgument,
            "the view starts at byte {offset}, not at a multiple of {alignment} (binding_alignment)"
        );
    }
    if param.kind == ParamKind::Buffer {
        check_limit(
            "the buffer's size in bytes",
            "max_binding_bytes",
            bytes,
            limits.max_binding_bytes,
        )?;
    }
    Ok(())
}

#[cold]
fn check_shared_memory(kernel: &KernelShared, grid: &Grid, dynamic_bytes: u64) -> Result<()> {
    let target = &kernel.device.shared.target;
    let has_dynamic = kernel.source.is_none() && kernel.usual.driver.takes_dynamic_shared_memory();
    if grid.shared_bytes > 0 && !has_dynamic {
        bail!(
            Unsupported,
            "it has no dynamic shared memory; OpenCL C takes a local argument instead"
        );
    }
    let total = dynamic_bytes.saturating_add(kernel.limits.shared_bytes);
    let what = "the block's workgroup memory in bytes";
    check_limit(what, "max_shared_bytes", total, target.limits.max_shared_bytes)
}

#[cold]
fn check_large_grid(
    kernel: &KernelShared,
    groups: [u32; 3],
    block: [u32; 3],
    limits: &ComputeLimits,
) -> Result<()> {
    let mut parts = 1u64;
    for axis in 0..3 {
        let (count, most) = (u64::from(groups[axis]), u64::from(limits.max_groups[axis]));
        if kernel.source.is_none() {
            check_limit("the number of groups along an axis", "max_groups", count, most)?;
        } else {
            let threads = count * u64::from(block[axis]);
            check_limit(
                "the number of threads along an axis",
                "32-bit thread ids",
                threads,
                1 << 32,
            )?;
        }
        parts = parts.saturating_mul(count.div_ceil(most.max(1)));
    }
    check_limit("the number of native launches that the grid needs", "grid parts", parts, MAX_PARTS)
}

#[inline]
fn is_whole_words(bytes: u64) -> bool {
    bytes != 0 && bytes.is_multiple_of(4)
}

#[inline]
fn writes_overlap(accesses: &[Access<'_>]) -> bool {
    accesses
        .iter()
        .enumerate()
        .any(|(index, a)| accesses[..index].iter().any(|b| (a.write || b.write) && a.overlaps(b)))
}

/// What the native launches of one grid have in common.
#[derive(Clone, Copy)]
struct Part<'a> {
    compiled: &'a Compiled,
    args: &'a [Arg<'a>],
    /// The counts, if the driver reads them.
    counts: Option<&'a View>,
    images: Option<&'a Bound>,
    whole: [u32; 3],
    block: [u32; 3],
    shared_bytes: u64,
}

impl Part<'_> {
    /// # Safety
    ///
    /// The arguments fit the signature and make these accesses, the variant covers the launch, and
    /// `fits` says whether the grid is within the device's limit.
    #[inline(always)]
    unsafe fn issue(self, commands: &Commands, accesses: &[Access<'_>], fits: bool) -> Result<()> {
        commands.issue(accesses, |sink| {
            sink.keep(&self.compiled.keep);
            self.images.inspect(|images| images.keep(sink));
            // SAFETY: the launch is checked and declared, and each part is within the limit.
            unsafe {
                match fits {
                    true => self.encode(sink, [0; 3], self.whole),
                    false => self.encode_split(sink, commands.device().limits()),
                }
            }
        })
    }

    /// # Safety
    ///
    /// The launch has been checked and declared, and `groups` is within the device's limit.
    #[inline(always)]
    unsafe fn encode(self, sink: &mut dyn Sink, first: [u32; 3], groups: [u32; 3]) -> Result<()> {
        let Self { compiled, args, counts, images, whole, block, shared_bytes } = self;
        let grid = [first[0], first[1], first[2], 0, whole[0], whole[1], whole[2], 0];
        let mut sizes = SmallVec::<[u32; 32]>::new();
        if compiled.variant != Variant::Fast {
            sizes.extend(args.iter().map(|arg| extent(arg).1.try_into().unwrap_or(u32::MAX)));
            sizes.resize(args.len().next_multiple_of(4), 0);
        }
        let arguments =
            &mut SmallVec::<[_; 32]>::from_elem(Argument::Empty, compiled.slots.len())[..];
        for (slot, argument) in compiled.slots.iter().zip(&mut *arguments) {
            match slot.value {
                SlotValue::Argument(index) => pass(&args[index], false, argument),
                SlotValue::Allocation(index) => pass(&args[index], true, argument),
                SlotValue::Offset(index) => *argument = Argument::Number(extent(&args[index]).0),
                SlotValue::Length(index, header, stride) => {
                    *argument = length(extent(&args[index]).1, header, stride)
                }
                SlotValue::Sizes => *argument = Argument::Value(bytemuck::cast_slice(&sizes)),
                SlotValue::Grid => *argument = Argument::Value(bytemuck::bytes_of(&grid)),
                SlotValue::Pair(..) | SlotValue::Sampling => {}
            }
        }
        if let Some(images) = images {
            images.fill(&compiled.slots, arguments);
        }
        let region = counts.and_then(|view| view.access(false)).map(|access| access.region());
        let (kernel, counts) = (&compiled.driver, region.as_ref());
        let launch = Launch { kernel, groups, counts, block, shared_bytes, arguments };
        // SAFETY: the caller has checked the launch, and there is an argument for each slot.
        unsafe { sink.encode(&Command::Launch(launch)) }
    }

    /// # Safety
    ///
    /// The launch has been checked and declared, and the variant is the general one.
    #[cold]
    unsafe fn encode_split(self, sink: &mut dyn Sink, limits: &ComputeLimits) -> Result<()> {
        let starts =
            |axis: usize| (0..self.whole[axis]).step_by(limits.max_groups[axis].max(1) as usize);
        for z in starts(2) {
            for y in starts(1) {
                for x in starts(0) {
                    let first = [x, y, z];
                    let groups =
                        [0, 1, 2].map(|i| (self.whole[i] - first[i]).min(limits.max_groups[i]));
                    // Validation layers take two dispatches that write one buffer for a race.
                    sink.barrier();
                    // SAFETY: the part is within the limit.
                    unsafe { self.encode(sink, first, groups) }?;
                }
            }
        }
        Ok(())
    }
}

/// `out` starts as `Argument::Empty`.
#[inline(always)]
fn pass<'a>(arg: &Arg<'a>, whole_allocation: bool, out: &mut Argument<'a>) {
    match arg.data {
        ArgData::Buffer(view, _) | ArgData::Reached(view, _) => match view.access(false) {
            Some(access) if whole_allocation => *out = Argument::Buffer(access.allocation.whole()),
            Some(access) => *out = Argument::Buffer(access.region()),
            None => {}
        },
        ArgData::Value(bytes) => *out = Argument::Value(bytes),
        ArgData::Local(bytes) => *out = Argument::Local(bytes),
        ArgData::Image(_) => {}
    }
}

/// What goes into a [`SlotValue::Length`].
#[inline]
fn length(bytes: u64, header: u64, stride: u64) -> Argument<'static> {
    Argument::Number(
        bytes.saturating_sub(header).checked_div(stride).unwrap_or(0).min(u32::MAX.into()),
    )
}

/// An argument's offset and length in bytes.
#[inline]
fn extent(arg: &Arg<'_>) -> (u64, u64) {
    match arg.data {
        ArgData::Buffer(view, _) if view.bytes > 0 => (view.offset, view.bytes),
        ArgData::Value(bytes) => (0, bytes.len() as u64),
        _ => (0, 0),
    }
}

/// Says which kernel a failed launch was of.
#[cold]
pub(crate) fn blame(kernel: &KernelShared, error: BackendError) -> BackendError {
    match error.kind() {
        // The fault may lie in any earlier work.
        ErrorKind::DeviceLost => error,
        _ => error.about(format_args!("kernel `{}`", kernel.name)),
    }
}

#[cold]
pub(crate) fn blame_argument(index: usize, param: &Param, error: BackendError) -> BackendError {
    error.about(format_args!("argument {index} ({param})"))
}
