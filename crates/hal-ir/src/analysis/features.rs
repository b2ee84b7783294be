//! The optional features that a kernel needs.

use hal_core::{AccessMode, Features, ImageKind};

use crate::error::Error;
use crate::ir::{
    Builtin, Image, Intrinsic, IntrinsicOp, Kernel, Memory, Op, Ordering, Scalar, Scope, Shape,
    Statement, Wait,
};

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

pub(crate) fn has_fragments(kernel: &Kernel) -> bool {
    let mut found = false;
    kernel.walk(|it| {
        found |= it.results().iter().copied().chain(it.operands()).any(|it| it.ty.is_fragment())
    });
    found
}

pub(crate) fn has_read_write_image(kernel: &Kernel) -> bool {
    kernel
        .memories
        .iter()
        .filter_map(Memory::image)
        .any(|image| image.access() == AccessMode::ReadWrite)
}

/// The products that matrix units compute, in a kernel whose matrices have been expanded.
pub(crate) fn native_shapes(kernel: &Kernel) -> Vec<Shape> {
    let mut shapes = Vec::new();
    kernel.walk(|statement| shapes.extend(shape_of(statement).filter(|it| !shapes.contains(it))));
    shapes
}

fn shape_of(statement: &Statement) -> Option<Shape> {
    match statement {
        Statement::Intrinsic(Intrinsic { op: IntrinsicOp::UnitProduct(shape), .. }) => Some(*shape),
        // It takes any number of blocks of 8 columns.
        Statement::Intrinsic(Intrinsic { op: IntrinsicOp::WarpgroupProduct(shape), .. }) => {
            Some(Shape { n: 8, ..*shape })
        }
        Statement::Compute { result, op: Op::MatrixMultiplyAdd, operands } => {
            let left = operands.first()?.ty.fragment()?;
            let sum = result.ty.fragment()?;
            let [m, n, k] = [sum.rows, sum.columns, left.columns];
            Some(Shape { factor: left.scalar, result: sum.scalar, m, n, k })
        }
        _ => None,
    }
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
    if matches!(statement, Statement::Atomic { ordering, .. } if *ordering != Ordering::Relaxed) {
        needed |= Features::ATOMIC_ORDERINGS;
    }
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
        Scalar::I8 | Scalar::U8 | Scalar::I16 | Scalar::U16 | Scalar::Bf16 => {
            Features::NARROW_TYPES
        }
        Scalar::Bool | Scalar::I32 | Scalar::U32 | Scalar::F32 => Features::empty(),
    }
}

fn of_image(image: &Image) -> Features {
    let mut needed = Features::TEXTURES;
    needed.set(Features::STORAGE_IMAGES_3D, image.storage.is_some() && image.kind == ImageKind::D3);
    needed.set(Features::READ_WRITE_IMAGES, image.access() == AccessMode::ReadWrite);
    needed
}
