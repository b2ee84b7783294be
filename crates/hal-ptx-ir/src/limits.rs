//! The sizes past which a file is refused.

/// The most bytes in one file.
pub const MAX_SOURCE_BYTES: usize = 1 << 30;

/// How deep blocks, expressions and arrays may each be nested.
pub const MAX_NESTING: usize = 128;

/// How many errors are reported for one file. One more then says that the rest was not read.
pub const MAX_ERRORS: usize = 100;

/// How many variables and labels, as opposed to registers, a file may make with `name<N>`.
pub const MAX_NUMBERED_VARIABLES: u32 = 1 << 16;

/// The most characters in the name of a kernel or function.
pub const MAX_NAME_BYTES: usize = 1 << 18;
