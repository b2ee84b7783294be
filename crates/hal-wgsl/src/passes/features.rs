//! The optional features that a kernel needs.

use hal_core::{AccessMode, BackendError, ErrorKind, Features, ImageKind, Result, Target};

use crate::ir::{Builtin, Image, Kernel, Memory, Op, Scalar, Statement};

fn of_scalar(scalar: Scalar) -> Features {
    match scalar {
        Scalar::F16 => Features::F16,
        Scalar::F64 => Features::F64,
        Scalar::I64 | Scalar::U64 => Features::I64,
        _ => Features::empty(),
    }
}

fn of_statement(statement: &Statement) -> Features {
    use Builtin::*;
    let special = match statement {
        Statement::Subgroup { .. }
        | Statement::Compute {
            op: Op::Builtin(SubgroupSize | SubgroupLane | SubgroupId | SubgroupCount),
            ..
        } => Features::SUBGROUPS,
        Statement::Barrier(barrier) if !barrier.whole_group => Features::SUBGROUPS,
        Statement::Atomic { result, .. } if result.ty == Scalar::F32 => Features::F32_ATOMIC_ADD,
        Statement::Atomic { result, .. } if result.ty.bytes() == 8 => Features::I64_ATOMICS,
        _ => Features::empty(),
    };
    let values = statement.results().iter().chain(statement.operands());
    values.fold(special, |all, value| all | of_scalar(value.ty))
}

fn of_image(image: &Image) -> Features {
    let (mut needed, access) = (Features::TEXTURES, image.storage.map(|(_, access)| access));
    needed.set(Features::STORAGE_IMAGES_3D, access.is_some() && image.kind == ImageKind::D3);
    needed.set(Features::READ_WRITE_IMAGES, access == Some(AccessMode::ReadWrite));
    needed
}

pub(crate) fn features_of(kernel: &Kernel) -> Features {
    let mut needed = Features::empty();
    kernel.walk(|statement| needed |= of_statement(statement));
    needed.extend(kernel.memories.iter().filter_map(Memory::image).map(of_image));
    needed
}

pub(super) fn check(kernel: &Kernel, target: &Target) -> Result<()> {
    let missing: Vec<_> = (features_of(kernel) - target.features).names().collect();
    if !missing.is_empty() {
        let message = format!(
            "`{}` needs the feature {}, which the device lacks",
            kernel.name(),
            missing.join(" and ")
        );
        return Err(BackendError::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}
