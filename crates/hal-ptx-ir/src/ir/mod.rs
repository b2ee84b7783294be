//! A parsed and validated module.
//!
//! Names are resolved and scopes are gone: everything refers to everything else by index.
//!
//! | Term | Meaning |
//! |---|---|
//! | Mnemonic | An instruction's text before its operands, such as `ld.global.v2.f32`. |
//! | Component | One of a mnemonic's parts between the points, such as `ld` or `global`. |
//! | [`Form`] | A decoded mnemonic. All instructions with the same mnemonic share one. |
//! | [`Operand`] | What stands between two commas. The members of a list lie apart, in the function. |
//! | [`Variable`] | Anything declared in an addressable state space, parameters included. |
//! | [`Register`] | A scalar `.reg`. A vector register is several, with consecutive ids. |
//! | [`Site`] | An instruction's position: its function, and its index there. |
//!
//! In a module without errors, every index is in range and every instruction has operands that the
//! table of forms allows.

mod form;
mod function;
mod index;
mod instruction;
mod keyword;
mod module;
mod special;
mod target;
mod types;
mod variable;

pub use form::{Form, Matrix, Shape};
pub use function::{DebugLoc, Function, Parameter, RegisterNames};
pub use index::{FunctionId, List, Site, Span, Symbol, VariableId};
pub use instruction::{Base, Guard, Instruction, Operand, Register, Selector};
pub use keyword::{Modifier, Modifiers, Opcode, Space};
pub use module::Module;
pub use special::Special;
pub use target::{Architecture, FeatureSet, Version};
pub use types::{Class, Constant, Type};
pub use variable::{Initializer, Linkage, Role, StoredAddress, Variable};
