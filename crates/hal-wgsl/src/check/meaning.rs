//! What a name can stand for.

use crate::builtin::Builtin;
use crate::link::DeclarationId;
use crate::tree::Expression;
use crate::types::Type;

pub(super) enum Meaning {
    Value(Expression),
    Type(Type),
    /// It is a type generator with no template list, which only a constructor can infer.
    Generator(Generator),
    Function(DeclarationId),
    Builtin(Builtin),
}

/// A type generator whose arguments a constructor can infer.
#[derive(Clone, Copy)]
pub(super) enum Generator {
    Vector(u8),
    Matrix { columns: u8, rows: u8 },
    Array,
}
