//! The short way for the launches that programs make most: whole lists of buffers and values, on a queue,
//! in a grid that fits.
//!
//! It refuses nothing. Whatever it does not recognise as right goes the general way, which says what is
//! wrong. It is inlined for each type of argument list, so what the types show costs nothing.
//! That holds only while the arguments are indexed: with an iterator over them, they stay in memory.

use std::mem::MaybeUninit;

use super::layout::Layout;
use crate::driver::{Argument, Command, Launch};
use crate::runtime::args::ArgData;
use crate::runtime::buffer::View;
use crate::runtime::engine::{Access, Claim, Lane, Sink};
use crate::runtime::program::KernelShared;
use crate::translate::{Slot, SlotValue};
use crate::{
    AccessMode, Arg, ComputeLimits, Grid, Param, ParamKind, Result, Scalar, Signature, Target,
};

const MAX_PARAMS: usize = 16;
/// A buffer may come with its offset and its length.
const MAX_SLOTS: usize = 3 * MAX_PARAMS;

/// What one parameter takes, and which slots that fills.
struct Rule {
    /// The least size of a buffer, which is never zero, and how much more it may have.
    least_bytes: u64,
    more_bytes: u64,
    /// The size of a value, or zero if it takes none.
    value_bytes: u64,
    scalar: Option<Scalar>,
    layout: Option<Layout>,
    access: AccessMode,
    /// It is passed as its allocation and an offset.
    is_offset: bool,
    /// The header and the stride, if its length follows.
    length: Option<(u64, u64)>,
}

impl Rule {
    /// Takes the slots of the parameter at `index` from the front of `slots`.
    fn new(
        index: usize,
        param: &Param,
        slots: &mut &[Slot],
        limits: &ComputeLimits,
    ) -> Option<Self> {
        let mut take = |wanted| {
            let is_next = slots.first().is_some_and(|slot| slot.value == wanted);
            is_next && slots.split_off_first().is_some()
        };
        let is_offset = take(SlotValue::Allocation(index));
        take(if is_offset { SlotValue::Offset(index) } else { SlotValue::Argument(index) })
            .then_some(())?;
        let length = match slots.first().map(|slot| slot.value) {
            Some(SlotValue::Length(of, header, stride @ 1..)) if of == index => {
                slots.split_off_first().map(|_| (header, stride))
            }
            _ => None,
        };
        let bytes = param.bytes.unwrap_or(0);
        let (least_bytes, most_bytes, value_bytes) = match param.kind {
            ParamKind::Buffer => (bytes.max(1), limits.max_binding_bytes, 0),
            ParamKind::Uniform => (bytes.max(1), u64::MAX, bytes),
            ParamKind::Unknown => (1, u64::MAX, bytes),
            // No buffer is that large.
            ParamKind::Value => (u64::MAX, u64::MAX, bytes),
            _ => return None,
        };
        let (more_bytes, Param { scalar, access, .. }) =
            (most_bytes.checked_sub(least_bytes)?, param);
        Some(Self {
            least_bytes,
            more_bytes,
            value_bytes,
            scalar: *scalar,
            layout: Layout::of(param),
            access: *access,
            is_offset,
            length,
        })
    }
}

/// What a kernel's checks come to.
pub(crate) struct Plan {
    rules: Box<[Rule]>,
    /// Within the device's limit, and so few that no block makes a thread's id pass 32 bits.
    most_groups: [u32; 3],
    /// The bits that a view's offset must not have.
    misaligned: u64,
    is_native: bool,
    needs_words: bool,
    has_hidden_slots: bool,
}

impl Plan {
    /// `None` for a kernel whose launches all go the general way.
    pub(crate) fn new(
        signature: &Signature,
        mut slots: &[Slot],
        is_native: bool,
        needs_words: bool,
        Target { limits, .. }: &Target,
    ) -> Option<Self> {
        let (params, has_hidden_slots) = (&signature.params, slots.len() > signature.params.len());
        let rules = params
            .iter()
            .enumerate()
            .map(|(index, param)| Rule::new(index, param, &mut slots, limits));
        let rules = rules.collect::<Option<_>>()?;
        let most = |axis: usize| {
            limits.max_groups[axis].min(u32::MAX / limits.max_block_size[axis].max(1))
        };
        let suits = slots.is_empty()
            && params.len() <= MAX_PARAMS
            && limits.binding_alignment.is_power_of_two();
        let misaligned = limits.binding_alignment.wrapping_sub(1);
        suits.then(|| Self {
            rules,
            most_groups: [0, 1, 2].map(most),
            misaligned,
            is_native,
            needs_words,
            has_hidden_slots,
        })
    }

    /// Whether the argument is right. It writes its buffer if the result has `true` in it.
    #[inline(always)]
    fn check(&self, kernel: &KernelShared, rule: &Rule, arg: &Arg<'_>) -> Option<bool> {
        if arg.scalar.is_some() && arg.scalar != rule.scalar && rule.scalar.is_some() {
            return None;
        }
        match arg.data {
            ArgData::Buffer(view, claimed) if claimed.is_none() || self.is_native => {
                let mode = claimed.unwrap_or(rule.access);
                let is_right = view.owner.device == kernel.device
                    && view.owner.options.usage.allows_access(mode)
                    && view.bytes.wrapping_sub(rule.least_bytes) <= rule.more_bytes
                    && rule.layout.is_none_or(|layout| layout.fits(arg))
                    && view.offset & self.misaligned == 0
                    && (!self.needs_words || super::is_whole_words(view.bytes));
                is_right.then_some(mode.writes())
            }
            ArgData::Value(bytes) => {
                (!bytes.is_empty() && bytes.len() as u64 == rule.value_bytes).then_some(false)
            }
            _ => None,
        }
    }
}

/// That of an argument that has been checked, and so is not empty.
#[inline(always)]
fn access<'a>(arg: &Arg<'a>, write: bool) -> Option<Access<'a>> {
    let View { owner, offset, bytes } = arg.view()?;
    Some(Access::new(owner.allocation.as_ref()?, *offset..offset + bytes, write))
}

/// Returns `None` if the launch must go the general way.
///
/// # Safety
///
/// The lane is of the kernel's device, and the rest is as for the general way.
#[inline(always)]
pub(crate) unsafe fn launch(
    lane: &Lane,
    kernel: &KernelShared,
    grid: Grid,
    args: &[Arg<'_>],
) -> Option<Result<()>> {
    let plan = kernel.plan.as_ref()?;
    let rules =
        Some(&*plan.rules).filter(|rules| rules.len() == args.len() && args.len() <= MAX_PARAMS)?;
    let (groups, block) = grid.resolve(&kernel.limits, kernel.device.limits()).ok()?;
    if grid.shared_bytes != 0
        || (0..3).any(|axis| groups[axis].wrapping_sub(1) >= plan.most_groups[axis])
    {
        return None;
    }
    let mut writes = [false; MAX_PARAMS];
    for index in 0..args.len() {
        writes[index] = plan.check(kernel, &rules[index], &args[index])?;
    }
    if !plan.is_native {
        for later in 1..args.len() {
            for earlier in 0..later {
                if let Some((a, b)) = access(&args[earlier], false).zip(access(&args[later], false))
                    && a.overlaps(&b)
                    && (writes[earlier] || writes[later])
                {
                    return None;
                }
            }
        }
    }

    let mut stream = lane.stream.lock();
    if let Err(error) = stream.make_room() {
        return Some(Err(error));
    }
    stream.advance(1);
    let (mut slots, mut filled) = ([const { MaybeUninit::uninit() }; MAX_SLOTS], 0);
    let mut pass = |argument| {
        slots[filled].write(argument);
        filled += 1;
    };
    for index in 0..args.len() {
        let (rule, access) = (&rules[index], access(&args[index], writes[index]));
        let (argument, offset, bytes) = match (&access, args[index].data) {
            (Some(access), _) => {
                match stream.claim_one(access) {
                    Ok(Claim::Granted) => {}
                    Ok(Claim::Behind { .. }) => return None,
                    Err(error) => return Some(Err(error)),
                }
                (Argument::Buffer(access.region()), access.offset, access.bytes)
            }
            (None, ArgData::Value(value)) => (Argument::Value(value), 0, value.len() as u64),
            _ => return None,
        };
        if !plan.has_hidden_slots {
            pass(argument);
            continue;
        }
        pass(
            access
                .filter(|_| rule.is_offset)
                .map_or(argument, |it| Argument::Buffer(it.allocation.whole())),
        );
        if rule.is_offset {
            pass(Argument::Number(offset));
        }
        if let Some((header, stride)) = rule.length {
            pass(super::length(bytes, header, stride));
        }
    }
    stream.keep_at(kernel.usual.keep_address, &kernel.usual.keep);
    // SAFETY: so many slots have been written, which is one for each of the kernel's. The arguments fit its
    // signature and are claimed, none that is written overlaps another, and the grid is within the limit.
    unsafe {
        let arguments = slots[..filled].assume_init_ref();
        Some(stream.encode(&Command::Launch(Launch::new(
            &kernel.usual.driver,
            groups,
            block,
            arguments,
        ))))
    }
}
