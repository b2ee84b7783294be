//! Turning a checked launch into native ones, each with an argument for every slot.

use smallvec::SmallVec;

use super::images::ImageBindings;
use super::scratch::Scratch;
use crate::Result;
use crate::driver::{Argument, Command, Launch};
use crate::runtime::args::{Arg, ArgData};
use crate::runtime::commands::Commands;
use crate::runtime::engine::Access;
use crate::runtime::kernel::Compiled;
use crate::translate::{SlotValue, Variant};

/// A buffer may take three slots, with its offset and its length.
const STACK_SLOTS: usize = 3 * super::STACK_ARGS;

/// Issues one native launch of a kernel that takes no images.
///
/// # Safety
///
/// The launch fits the variant and the device's limits, and makes these accesses.
#[inline(never)]
pub(super) unsafe fn issue(
    commands: &Commands,
    accesses: &[Access<'_>],
    compiled: &Compiled,
    launch: &Command<'_>,
) -> Result<()> {
    commands.issue(
        accesses,
        #[inline(always)]
        move |sink| {
            sink.keep(&compiled.keep);
            // SAFETY: the caller has checked the launch, and its accesses are declared.
            unsafe { sink.encode(launch) }
        },
    )
}

/// A checked launch whose slots are still to be filled.
pub(super) struct Dispatch<'a> {
    pub(super) compiled: &'a Compiled,
    /// It has the whole grid. Its kernel and its arguments are replaced.
    pub(super) launch: Launch<'a>,
    /// One for each parameter, and then those that fill none, such as the counts.
    pub(super) args: &'a [Arg<'a>],
    pub(super) accesses: &'a [Access<'a>],
    /// The grid is beyond the device's limit for one launch.
    pub(super) needs_split: bool,
    /// The indirect variant has a parameter for the counts. With the fast one, the driver reads them.
    pub(super) is_indirect: bool,
}

impl Dispatch<'_> {
    /// # Safety
    ///
    /// The arguments fit the signature and make the accesses, and the variant covers the launch.
    #[inline(never)]
    pub(super) unsafe fn issue(
        &self,
        commands: &Commands,
        images: Option<&ImageBindings>,
    ) -> Result<()> {
        if self.needs_split || images.is_some() {
            // SAFETY: the caller has checked the launch.
            return unsafe { self.issue_in_parts(commands, images) };
        }
        self.with_slots(
            None,
            [0; 3],
            #[inline(always)]
            |launch| {
                // SAFETY: the caller has checked the launch, and its grid is within the limit.
                unsafe { issue(commands, self.accesses, self.compiled, &Command::Launch(launch)) }
            },
        )
    }

    /// Issues as many native launches as the device's limit asks for, which may be one, and keeps the images.
    ///
    /// # Safety
    ///
    /// As for [`issue`](Self::issue).
    #[inline(never)]
    unsafe fn issue_in_parts(
        &self,
        commands: &Commands,
        images: Option<&ImageBindings>,
    ) -> Result<()> {
        let whole = self.launch.groups;
        let max_groups = commands.device().limits().max_groups;
        let starts = |axis: usize| (0..whole[axis]).step_by(max_groups[axis].max(1) as usize);
        commands.issue(self.accesses, |sink| {
            sink.keep(&self.compiled.keep);
            if let Some(images) = images {
                images.keep(sink);
            }
            for z in starts(2) {
                for y in starts(1) {
                    for x in starts(0) {
                        let first = [x, y, z];
                        let groups =
                            [0, 1, 2].map(|axis| (whole[axis] - first[axis]).min(max_groups[axis]));
                        // Validation layers take two dispatches that write one buffer for a race.
                        if self.needs_split {
                            sink.barrier();
                        }
                        self.with_slots(images, first, |launch| {
                            // SAFETY: the launch is checked and declared, and the part is within the limit.
                            unsafe { sink.encode(&Command::Launch(Launch { groups, ..launch })) }
                        })?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Calls `take` with the launch as the variant takes it, for the groups from the `first` on.
    #[inline(always)]
    fn with_slots(
        &self,
        images: Option<&ImageBindings>,
        first: [u32; 3],
        take: impl FnOnce(Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Self { compiled, args, .. } = *self;
        let whole = self.launch.groups;
        let grid = [first[0], first[1], first[2], 0, whole[0], whole[1], whole[2], 0];
        let mut sizes = SmallVec::<[u32; 32]>::new();
        if compiled.takes_sizes {
            sizes.extend(args.iter().map(|arg| byte_len(arg).try_into().unwrap_or(u32::MAX)));
            sizes.resize(args.len().next_multiple_of(4), 0);
        }
        let mut scratch = Scratch::<_, STACK_SLOTS>::new();
        let mut arguments = scratch.list(compiled.slots.len());
        for slot in &compiled.slots {
            arguments.push(match slot.value {
                SlotValue::Argument(index) => as_given(&args[index]),
                SlotValue::Allocation(index) => as_allocation(&args[index]),
                SlotValue::Offset(index) => Argument::Number(byte_offset(&args[index])),
                SlotValue::Length(index, header, stride) => {
                    let elements =
                        byte_len(&args[index]).saturating_sub(header).checked_div(stride);
                    Argument::Number(elements.unwrap_or(0).min(u32::MAX.into()))
                }
                SlotValue::Sizes => Argument::Value(bytemuck::cast_slice(&sizes)),
                SlotValue::Grid => Argument::Value(bytemuck::bytes_of(&grid)),
                SlotValue::Pair(..) | SlotValue::Sampling => Argument::Empty,
            });
        }
        let arguments = arguments.into_slice();
        if let Some(images) = images {
            images.fill(&compiled.slots, arguments);
        }
        let counts = if self.is_indirect && compiled.variant == Variant::Fast {
            args.last().and_then(|counts| Some(counts.view()?.access(false)?.region()))
        } else {
            None
        };
        take(Launch { kernel: &compiled.driver, counts: counts.as_ref(), arguments, ..self.launch })
    }
}

/// What goes into a [`SlotValue::Argument`]. An image's slot is filled afterwards.
#[inline(always)]
fn as_given<'a>(arg: &Arg<'a>) -> Argument<'a> {
    match arg.data {
        ArgData::Buffer(view, _) | ArgData::Reached(view, _) => {
            view.access(false).map_or(Argument::Empty, |access| Argument::Buffer(access.region()))
        }
        ArgData::Value(bytes) => Argument::Value(bytes),
        ArgData::Local(bytes) => Argument::Local(bytes),
        ArgData::Image(_) => Argument::Empty,
    }
}

/// What goes into a [`SlotValue::Allocation`].
fn as_allocation<'a>(arg: &Arg<'a>) -> Argument<'a> {
    match arg.view().and_then(|view| view.access(false)) {
        Some(access) => Argument::Buffer(access.allocation.whole()),
        None => as_given(arg),
    }
}

#[inline]
fn byte_offset(arg: &Arg<'_>) -> u64 {
    match arg.data {
        ArgData::Buffer(view, _) | ArgData::Reached(view, _) if view.bytes > 0 => view.offset,
        _ => 0,
    }
}

#[inline]
fn byte_len(arg: &Arg<'_>) -> u64 {
    match arg.data {
        ArgData::Buffer(view, _) | ArgData::Reached(view, _) => view.bytes,
        ArgData::Value(bytes) => bytes.len() as u64,
        _ => 0,
    }
}
