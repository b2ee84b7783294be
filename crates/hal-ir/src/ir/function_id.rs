//! How a statement names a function.

/// The position of a function in [`Kernel::functions`](crate::Kernel::functions).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionId(pub usize);
