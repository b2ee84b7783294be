//! How PTX spells types and constants.

use crate::ir::Scalar;

/// The registers of one width.
pub(super) struct RegisterClass {
    /// The type that they are declared with.
    pub(super) ty: &'static str,
    /// What their names start with.
    pub(super) prefix: &'static str,
}

pub(super) const REGISTER_CLASSES: [RegisterClass; 4] = [
    RegisterClass { ty: "pred", prefix: "%p" },
    RegisterClass { ty: "b16", prefix: "%h" },
    RegisterClass { ty: "b32", prefix: "%r" },
    RegisterClass { ty: "b64", prefix: "%rd" },
];

/// The position in [`REGISTER_CLASSES`] of the registers that hold a scalar. A byte is extended to a word.
pub(super) fn register_class(scalar: Scalar) -> usize {
    match scalar {
        Scalar::Bool => 0,
        Scalar::I8 | Scalar::U8 => 2,
        _ => scalar.bytes().ilog2() as usize,
    }
}

/// The type as an instruction that only handles bits names it.
pub(super) fn bit_type(scalar: Scalar) -> &'static str {
    REGISTER_CLASSES[register_class(scalar)].ty
}

/// The type as arithmetic names it.
pub(super) fn arithmetic_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "pred",
        Scalar::I8 => "s8",
        Scalar::U8 => "u8",
        Scalar::I16 => "s16",
        Scalar::U16 => "u16",
        Scalar::I32 => "s32",
        Scalar::U32 => "u32",
        Scalar::I64 => "s64",
        Scalar::U64 => "u64",
        Scalar::Bf16 => "bf16",
        Scalar::F16 => "f16",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
    }
}

/// The type as `mov` and `selp` name it.
pub(super) fn move_type(scalar: Scalar) -> &'static str {
    if scalar.bytes() < 4 { bit_type(scalar) } else { arithmetic_type(scalar) }
}

/// The type as `ld` and `st` name it.
pub(super) fn memory_type(scalar: Scalar) -> &'static str {
    if scalar.bytes() == 1 { arithmetic_type(scalar) } else { move_type(scalar) }
}

pub(super) fn literal(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::F32 => format!("0f{bits:08X}"),
        Scalar::F64 => format!("0d{bits:016X}"),
        Scalar::I8 => (bits as i8).to_string(),
        Scalar::I32 => (bits as i32).to_string(),
        _ if bits < 1 << 16 && scalar != Scalar::F16 => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

/// Several operands as one, such as `{%r1, %r2}`.
pub(super) fn braced(operands: &[String]) -> String {
    format!("{{{}}}", operands.join(", "))
}

pub(super) fn negated(predicate: &str) -> String {
    predicate.strip_prefix('!').map_or_else(|| format!("!{predicate}"), str::to_owned)
}

/// The member mask of a full warp.
pub(super) const ALL_LANES: &str = "0xffffffff";
