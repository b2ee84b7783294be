//! The rules of memories, of addresses, and of the statements that use them.

use hal_core::AccessMode;

use super::{Rule, check_type, require};
use crate::ir::{
    Address, AtomicOp, BindingKind, ImageOp, Kernel, Memory, MemoryId, Scalar, Space, Storage,
    Type, Value,
};

pub(super) fn check_declaration(kernel: &Kernel, id: MemoryId) -> Result<(), Rule> {
    match &kernel.memory(id).storage {
        Storage::Binding(binding) => {
            let follows_binding = id.0 == 0 || kernel.memories[id.0 - 1].binding().is_some();
            require(follows_binding, "the bindings come first")?;
            let is_storage = matches!(binding.kind, BindingKind::Storage { .. });
            let has_valid_stride =
                binding.runtime_stride.is_none_or(|stride| is_storage && stride > 0);
            require(has_valid_stride, "only a storage binding has a runtime-sized array")?;
            require(
                !binding.element.is_some_and(Type::is_fragment),
                "only a private variable holds fragments",
            )?;
            binding.element.map_or(Ok(()), check_type)
        }
        Storage::Variable(variable) => {
            check_type(variable.element)?;
            require(variable.length > 0, "a variable has elements")?;
            match &variable.space {
                Space::Private => Ok(()),
                Space::Workgroup => require(
                    !variable.element.is_fragment(),
                    "only a private variable holds fragments",
                ),
                Space::Constant(data) => require(
                    data.len() as u64 == variable.length
                        && data
                            .iter()
                            .all(|value| value.is_constant() && value.ty == variable.element),
                    "a constant variable has a constant for each element",
                ),
            }
        }
        Storage::Image(image) => require(
            matches!(image.result, Scalar::I32 | Scalar::U32 | Scalar::F32),
            "an image is read as 32-bit numbers",
        ),
    }
}

pub(super) fn check_load(kernel: &Kernel, address: &Address, ty: Type) -> Result<(), Rule> {
    let memory = kernel.memory(address.memory);
    require(!ty.is_fragment() || memory.is_private(), "only a private variable holds fragments")?;
    let holds_type = match &memory.storage {
        Storage::Binding(binding) => {
            let is_indexable = binding.kind != BindingKind::Immediate;
            require(
                is_indexable || address.terms.is_empty(),
                "an immediate is read at fixed offsets",
            )?;
            binding.only_scalar().unwrap_or(ty.scalar()) == ty.scalar()
                && ty.scalar() != Scalar::Bool
        }
        Storage::Variable(variable) if variable.space == Space::Workgroup => {
            variable.scalar() == ty.scalar()
        }
        Storage::Variable(variable) => variable.element == ty,
        Storage::Image(_) => false,
    };
    require(holds_type, "an access has a type that its memory holds")?;

    let mut indices = address.terms.iter().map(|term| term.index);
    require(indices.all(|index| index.ty == Scalar::U32), "an index is a `u32`")?;
    require(address.guard.is_none_or(|guard| guard.ty == Scalar::Bool), "a guard is a `bool`")?;

    let unit = ty.scalar().bytes();
    let mut steps =
        address.terms.iter().map(|term| term.stride).chain([address.offset, address.align]);
    require(steps.all(|bytes| bytes.is_multiple_of(unit)), "an address is aligned to its scalars")?;
    require(
        address.align.is_power_of_two()
            && (!address.terms.is_empty() || address.offset.is_multiple_of(address.align)),
        "an alignment is a power of two that the address has",
    )?;
    let end = address.offset.saturating_add(ty.bytes());
    require(
        !address.is_fixed() || memory.fixed_bytes().is_none_or(|bytes| end <= bytes),
        "a fixed address lies within its memory",
    )
}

pub(super) fn check_store(kernel: &Kernel, address: &Address, ty: Type) -> Result<(), Rule> {
    let is_writable = match &kernel.memory(address.memory).storage {
        Storage::Binding(binding) => binding.is_writable(),
        Storage::Variable(variable) => !matches!(variable.space, Space::Constant(_)),
        Storage::Image(_) => false,
    };
    require(is_writable, "only writable memory is written")?;
    check_load(kernel, address, ty)
}

pub(super) fn check_atomic(
    kernel: &Kernel,
    op: AtomicOp,
    address: &Address,
    ty: Type,
    operands: &[Value],
) -> Result<(), Rule> {
    require(
        kernel.memory(address.memory).is_shared(),
        "an atomic is in memory that threads share",
    )?;
    let (count, takes_floats) = match op {
        AtomicOp::Load => (0, true),
        AtomicOp::Store | AtomicOp::Exchange | AtomicOp::Add => (1, true),
        AtomicOp::And | AtomicOp::Or | AtomicOp::Xor | AtomicOp::Min | AtomicOp::Max => (1, false),
        AtomicOp::CompareExchange => (2, false),
    };
    let is_defined = ty.is_scalar() && ty.scalar().is_integer()
        || takes_floats && (ty == Scalar::F32 || ty == Scalar::F64);
    require(
        is_defined && operands.len() == count && operands.iter().all(|operand| operand.ty == ty),
        "an atomic has the operands that it is defined for",
    )?;
    if op == AtomicOp::Load {
        check_load(kernel, address, ty)
    } else {
        check_store(kernel, address, ty)
    }
}

/// What follows the coordinates depends on the target, so only the rest is checked.
pub(super) fn check_image(
    memory: &Memory,
    op: ImageOp,
    result: Option<Value>,
    operands: &[Value],
) -> Result<(), Rule> {
    let image = memory.image().ok_or("an image operation names an image")?;
    let is_allowed = match op {
        ImageOp::Sample | ImageOp::Fetch => image.storage.is_none(),
        ImageOp::Gather(channel) => image.has_sampler() && channel < 4,
        ImageOp::Read => image.storage.is_some() && image.access() != AccessMode::Write,
        ImageOp::Write => image.access().writes(),
    };
    require(is_allowed, "an image operation suits its image")?;
    let gives_texel = result.is_some_and(|it| !it.ty.is_fragment() && it.scalar().bytes() == 4);
    require(
        if op == ImageOp::Write { result.is_none() } else { gives_texel },
        "all but a write give a texel",
    )?;
    let axis =
        if matches!(op, ImageOp::Sample | ImageOp::Gather(_)) { Scalar::F32 } else { Scalar::U32 };
    let has_coordinates = operands.len() >= image.coordinates()
        && operands[..image.kind.axes()].iter().all(|coordinate| coordinate.ty == axis);
    require(
        has_coordinates && operands.iter().all(|operand| operand.ty.is_scalar()),
        "an image operation takes scalars, its coordinates first",
    )
}
