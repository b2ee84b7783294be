//! One launch of the kernel, with the checks before it and the copies around it.

use hal_core::{Buffer, Commands, Grid, Kernel, KernelOptions, Program, Result};
use hal_library::{Scratch, check_apart, check_buffer, check_indexable, invalid_argument};

use crate::table::{Kind, Sizes};

/// The words of `States` before its array, of which the second is the count.
const HEADER_WORDS: usize = 2;

/// The forms of result, as `job.wgsl` numbers them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Inclusive,
    Exclusive,
    Totals,
}

/// What the kernel of a built-in operator is told of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operation {
    pub(crate) number: u32,
    pub(crate) identity: [u32; 2],
}

/// The arguments of a call. Those of any type come as bytes.
pub(crate) struct Call<'a> {
    pub(crate) form: Form,
    pub(crate) item_bytes: usize,
    pub(crate) input: Buffer<u8>,
    pub(crate) flags: Option<&'a Buffer<u32>>,
    pub(crate) output: Buffer<u8>,
    pub(crate) count: Option<&'a Buffer<u32>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pass {
    pub(crate) kernel: Kernel,
    /// The items of a workgroup.
    tile: usize,
    state_words: usize,
    operation: Operation,
}

impl Call<'_> {
    fn length(&self) -> usize {
        self.input.len() / self.item_bytes
    }

    fn check(&self, kernel: &Kernel) -> Result<()> {
        let length = self.length();
        let outputs = self.output.len() / self.item_bytes;
        if self.count.is_none() {
            let wanted = if self.form == Form::Totals { 1 } else { length };
            check_length("the output", outputs, wanted)?;
        }
        let device = kernel.device();
        let output = ("the output", &self.output);
        check_buffer(device, "the input", &self.input)?;
        check_buffer(device, "the output", &self.output)?;
        check_apart(("the input", &self.input), output)?;
        if let Some(flags) = self.flags {
            check_length("the buffer of flags", flags.len(), length)?;
            check_buffer(device, "the buffer of flags", flags)?;
            check_apart(("the flags", flags), output)?;
        }
        if let Some(count) = self.count {
            check_length("the buffer for the count", count.len(), 1)?;
            check_buffer(device, "the buffer for the count", count)?;
            check_apart(("the count", count), output)?;
        }
        check_indexable("the size of the input in words", self.input.byte_len() / 4)
    }
}

fn check_length(name: &str, found: usize, wanted: usize) -> Result<()> {
    if found != wanted {
        return Err(invalid_argument(format!(
            "{name} has {found} elements, and must have {wanted}"
        )));
    }
    Ok(())
}

impl Pass {
    /// `adjust` adds the options that the operator has.
    pub(crate) fn new(
        program: &Program,
        sizes: Sizes,
        kind: Kind,
        value_words: u32,
        adjust: impl FnOnce(KernelOptions) -> KernelOptions,
    ) -> Result<Self> {
        Ok(Self {
            kernel: program.kernel_with("scan", &adjust(sizes.options(kind, value_words)))?,
            tile: sizes.tile(kind, value_words),
            // A tile has two folds, and each word of those is stored as two halves.
            state_words: 4 * kind.words(value_words) as usize,
            operation: Operation::default(),
        })
    }

    pub(crate) fn with_operation(self, operation: Operation) -> Self {
        Self { operation, ..self }
    }

    /// So many items make two whole tiles and a part of one.
    pub(crate) fn length_for_check(&self) -> usize {
        2 * self.tile + 77
    }

    pub(crate) fn run(
        &self,
        commands: &Commands,
        scratch: &Scratch,
        call: &Call<'_>,
    ) -> Result<()> {
        call.check(&self.kernel)?;
        let length = call.length();
        // Even no items have a total and a count.
        let tiles = length.div_ceil(self.tile).max(1);
        let mut lease = scratch.lease(commands);
        let states = lease.take::<u32>(HEADER_WORDS + self.state_words * tiles)?;
        // The kernel reads its first item even if there is none, and then ignores it.
        let input =
            if length == 0 { lease.take(call.item_bytes)? } else { lease.stage(&call.input)? };
        let flags = match call.flags.filter(|_| length > 0) {
            Some(flags) => lease.stage(flags)?.as_bytes(),
            None => input.clone(),
        };
        let output = lease.stage(&call.output)?;

        let Operation { number, identity: [low, high] } = self.operation;
        let record_words = call.item_bytes as u32 / 4;
        let job =
            [length as u32, tiles as u32, call.form as u32, record_words, low, high, number, 0];
        commands.fill(&states, 0)?;
        commands.launch(
            &self.kernel,
            Grid::groups(tiles),
            (&input, &flags, &output, &states, job),
        )?;
        lease.unstage(&output, &call.output)?;
        call.count.map_or(Ok(()), |count| commands.copy(&states.slice(1..HEADER_WORDS)?, count))
    }
}
