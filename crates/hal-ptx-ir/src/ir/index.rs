//! The indices by which the parts of a module refer to each other, and to the source.

use std::ops::Range;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// The empty span at `offset`.
    pub fn empty_at(offset: u32) -> Self {
        Self { start: offset, end: offset }
    }

    /// The range that slices the source.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// An index into [`Module::variables`](super::Module::variables).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub u32);

/// An index into [`Module::functions`](super::Module::functions).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A variable.
    Variable(VariableId),
    /// A kernel or a device function.
    Function(FunctionId),
}

/// The position of an instruction in a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The number in its function's [`FunctionId`].
    pub function: u32,
    /// Its index in [`Function::instructions`](super::Function::instructions).
    pub index: u32,
}

/// A run of a function's [`operands`](super::Function::operands) or
/// [`members`](super::Function::members).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List {
    /// The index of the first.
    pub start: u32,
    /// How many there are.
    pub len: u32,
}

impl List {
    /// The range that slices the function's operands or members.
    #[inline]
    pub fn range(self) -> Range<usize> {
        let start = self.start as usize;
        start..start + self.len as usize
    }
}
