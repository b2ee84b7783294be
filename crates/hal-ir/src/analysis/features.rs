//! The optional features that a kernel needs.

use hal_core::{AccessMode, Features, ImageKind};

use crate::error::Error;
use crate::ir::{Builtin, Image, Kernel, Memory, Op, Scalar, Scope, Statement, Wait};

pub(crate) fn needed_by(kernel: &Kernel) -> Features {
    let mut needed = Features::empty();
    kernel.walk(|statement| needed |= of_statement(statement));
    needed.extend(kernel.memories.iter().filter_map(Memory::image).map(of_image));
    needed
}

/// Refuses a kernel that needs more than the `available` features.
pub(crate) fn check(kernel: &Kernel, available: Features) -> Result<(), Error> {
    let missing = needed_by(kernel) - available;
    if !missing.is_empty() {
        return Err(Error::MissingFeatures { kernel: kernel.name().to_owned(), missing });
    }
    Ok(())
}

fn of_statement(statement: &Statement) -> Features {
    use Builtin::{SubgroupCount, SubgroupId, SubgroupLane, SubgroupSize};
    let mut needed = match statement {
        Statement::Compute {
            op: Op::Builtin(SubgroupSize | SubgroupLane | SubgroupId | SubgroupCount),
            ..
        } => Features::SUBGROUPS,
        Statement::Atomic { result, .. } if result.ty == Scalar::F32 => Features::F32_ATOMIC_ADD,
        Statement::Atomic { result, .. } if result.ty.bytes() == 8 => Features::I64_ATOMICS,
        _ if statement.effects().waits == Wait::For(Scope::Subgroup) => Features::SUBGROUPS,
        _ => Features::empty(),
    };
    for value in statement.results().iter().copied().chain(statement.operands()) {
        needed |= of_scalar(value.scalar());
    }
    needed
}

fn of_scalar(scalar: Scalar) -> Features {
    match scalar {
        Scalar::F16 => Features::F16,
        Scalar::F64 => Features::F64,
        Scalar::I64 | Scalar::U64 => Features::I64,
        Scalar::Bool | Scalar::I32 | Scalar::U32 | Scalar::F32 => Features::empty(),
    }
}

fn of_image(image: &Image) -> Features {
    let mut needed = Features::TEXTURES;
    needed.set(Features::STORAGE_IMAGES_3D, image.storage.is_some() && image.kind == ImageKind::D3);
    needed.set(Features::READ_WRITE_IMAGES, image.access() == AccessMode::ReadWrite);
    needed
}
