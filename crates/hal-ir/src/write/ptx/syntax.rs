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

/// The position in [`REGISTER_CLASSES`] of the registers that hold a scalar.
pub(super) fn register_class(scalar: Scalar) -> usize {
    if scalar == Scalar::Bool { 0 } else { scalar.bytes().ilog2() as usize }
}

/// The type as an instruction that only handles bits names it.
pub(super) fn bit_type(scalar: Scalar) -> &'static str {
    REGISTER_CLASSES[register_class(scalar)].ty
}

/// The type as arithmetic names it.
pub(super) fn arithmetic_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "pred",
        Scalar::I32 => "s32",
        Scalar::U32 => "u32",
        Scalar::I64 => "s64",
        Scalar::U64 => "u64",
        Scalar::F16 => "f16",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
    }
}

/// The type as `mov`, `selp`, `ld` and `st` name it.
pub(super) fn move_type(scalar: Scalar) -> &'static str {
    if scalar == Scalar::F16 { "b16" } else { arithmetic_type(scalar) }
}

pub(super) fn literal(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::F32 => format!("0f{bits:08X}"),
        Scalar::F64 => format!("0d{bits:016X}"),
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
