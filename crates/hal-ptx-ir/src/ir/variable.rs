//! Variables and their initial values.

use super::index::{FunctionId, Span, Symbol};
use super::keyword::Space;
use super::types::Type;

/// The linking directive of a variable or a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// It has none, so only this module sees it.
    #[default]
    Internal,
    /// `.visible`.
    Visible,
    /// `.extern`.
    Extern,
    /// `.weak`.
    Weak,
    /// `.common`.
    Common,
}

/// What a variable is to the function that declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is not a formal parameter. In `.param`, it is an argument or a result of a call.
    Plain,
    /// It is a parameter of a kernel.
    KernelInput,
    /// It is an input parameter of a device function.
    Input,
    /// It is a return parameter of a device function.
    Result,
}

/// A variable in an addressable state space.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name, which is unique only within its scope.
    pub name: String,
    /// Where its declaration has that name.
    pub span: Span,
    /// The state space that holds it.
    pub space: Space,
    /// Its linking directive.
    pub linkage: Linkage,
    /// Whether it is a parameter, and of which kind.
    pub role: Role,
    /// The function that declares it, or `None` at module scope.
    pub owner: Option<FunctionId>,
    /// The type of each scalar in it.
    pub ty: Type,
    /// The N of `.vN`, or 1.
    pub vector: u32,
    /// Whether it is declared with brackets.
    pub is_array: bool,
    /// Its size, or `None` for an array whose length is not given.
    pub bytes: Option<u64>,
    /// Its alignment in bytes, which is at least the size of an element.
    pub align: u64,
    /// The state space that `.ptr` says a kernel's parameter points into.
    pub points_to: Option<Space>,
    /// Its initial value.
    pub initializer: Initializer,
}

impl Variable {
    /// Whether it names the shared memory whose size the launch gives.
    pub fn is_dynamic_shared(&self) -> bool {
        self.space == Space::Shared && self.bytes.is_none()
    }

    /// Whether it is a `.param` that a function declares to pass to a call, or to get a result in.
    pub fn is_call_parameter(&self) -> bool {
        self.space == Space::Param && self.role == Role::Plain
    }

    /// The size of one element, which is a scalar or a vector.
    pub fn element_bytes(&self) -> u32 {
        self.ty.bytes() * self.vector
    }
}

/// A variable's initial value. Whatever neither list covers is zero.
#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Runs of constant bytes, each after its offset, by rising offset.
    pub runs: Vec<(u64, Vec<u8>)>,
    /// The addresses that the loader must fill in, by rising offset.
    pub addresses: Vec<StoredAddress>,
}

/// An address in an initializer, or one byte of it: what a linker calls a relocation.
#[derive(Clone, Copy, Debug)]
pub struct StoredAddress {
    /// Where in the variable it is stored.
    pub offset: u64,
    /// What it is the address of.
    pub symbol: Symbol,
    /// What is added to that address.
    pub addend: i64,
    /// Whether it is written `generic(name)`. Otherwise it is in the symbol's own state space.
    pub is_generic: bool,
    /// How many bits the address is shifted right by: 8 for the mask in `0xff00(name)`.
    pub shift: u32,
}
