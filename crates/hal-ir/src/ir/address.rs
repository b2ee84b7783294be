//! Byte addresses, with their known alignment and their guard.

use super::memory::MemoryId;
use super::types::Scalar;
use super::value::Value;

/// The source text that a statement comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The position of its file in [`Kernel::files`](crate::Kernel::files).
    pub file: u32,
    /// The line, counted from one. Zero means that it is not known.
    pub line: u32,
}

/// A part of an address that is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// A `u32`.
    pub index: Value,
    /// The bytes that each step of the index adds. The product does not wrap.
    pub stride: u64,
}

/// A place in a memory: so many bytes from its start, plus the sum of some terms.
#[derive(Clone, Debug)]
pub struct Address {
    /// A binding or a variable.
    pub memory: MemoryId,
    /// The constant part, in bytes.
    pub offset: u64,
    /// The parts that vary.
    pub terms: Vec<Term>,
    /// A power of two that the place's real address is known to be a multiple of.
    pub align: u64,
    /// Where this `bool` is false the place does not exist: a read gives zero, and a write is dropped.
    pub guard: Option<Value>,
    /// The source text that makes the access.
    pub location: Location,
}

impl Address {
    /// The place of a scalar at a constant offset.
    pub fn fixed(memory: MemoryId, offset: u64, scalar: Scalar) -> Self {
        let align = scalar.bytes();
        Self {
            memory,
            offset,
            terms: Vec::new(),
            align,
            guard: None,
            location: Location::default(),
        }
    }

    /// Whether it is the same place whenever it is used, and always exists.
    pub fn is_fixed(&self) -> bool {
        self.terms.is_empty() && self.guard.is_none()
    }

    /// The place so many bytes further on, with what is then still known of its alignment.
    pub fn advanced(&self, bytes: u64) -> Self {
        let align = 1 << (self.align | bytes).trailing_zeros();
        Self { offset: self.offset + bytes, align, ..self.clone() }
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|term| term.index).chain(self.guard)
    }

    pub(super) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.terms.iter_mut().map(|term| &mut term.index).chain(&mut self.guard)
    }
}
