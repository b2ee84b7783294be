//! The writers, which spell a kernel that has been through the passes in one native format each.

#[cfg(any(feature = "opencl", feature = "hip"))]
mod c;
mod names;
#[cfg(feature = "ptx")]
mod ptx;
#[cfg(feature = "spirv")]
mod spirv;

use std::ops::RangeInclusive;

use hal_core::translate::Slot;
use hal_core::{Code, Format, Target};

use crate::error::Error;
use crate::ir::{IntrinsicOp, Kernel, Op};

/// The code of some kernels.
pub(crate) struct Output {
    pub(crate) code: Code,
    /// There is one for each kernel.
    pub(crate) entries: Vec<Entry>,
    /// The processors that run it.
    pub(crate) architectures: RangeInclusive<u32>,
}

const ANY_ARCHITECTURE: RangeInclusive<u32> = 0..=u32::MAX;

/// How one kernel is launched.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) slots: Vec<Slot>,
    pub(crate) shared_bytes: u64,
}

/// An operation that a format cannot spell, and that a pass should therefore have replaced.
///
/// A writer notes the first one and goes on with a placeholder, so that only its entry point returns a `Result`.
#[derive(Clone, Copy, Debug)]
enum Unwritable {
    Operation(Op),
    Intrinsic(IntrinsicOp),
    Report,
}

pub(crate) fn write(target: &Target, kernels: &[Kernel]) -> Result<Output, Error> {
    let format = target.format;
    let written: Result<Output, Unwritable> = match format {
        #[cfg(feature = "spirv")]
        Format::SpirV => spirv::write(kernels),
        #[cfg(feature = "opencl")]
        Format::OpenClC => c::write_opencl(kernels),
        #[cfg(feature = "ptx")]
        Format::Ptx => ptx::write(target.architecture, kernels),
        #[cfg(feature = "hip")]
        Format::HipCpp => c::write_hip(target.architecture, kernels),
        _ => return Err(Error::UnknownFormat(format)),
    };
    written.map_err(|unwritable| {
        let what = match unwritable {
            Unwritable::Operation(op) => format!("{op:?}"),
            Unwritable::Intrinsic(op) => format!("{op:?}"),
            Unwritable::Report => "a report".to_owned(),
        };
        Error::Internal {
            stage: "a writer",
            problem: format!("{format} has no spelling of {what}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_pass_should_have_replaced_is_refused_by_every_writer() {
        let kernels = ["fn main() { %ones: f32x2 = splat 1.0f32 }".parse().unwrap()];
        for format in [Format::SpirV, Format::OpenClC, Format::Ptx, Format::HipCpp] {
            let error =
                write(&Target::new(format, Default::default(), Default::default()), &kernels)
                    .err()
                    .unwrap()
                    .to_string();
            assert!(error.contains("has no spelling of Splat"), "{error}");
        }
    }
}
