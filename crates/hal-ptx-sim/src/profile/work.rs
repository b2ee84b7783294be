//! What an instruction counts as, apart from its accesses to memory.

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Type};
use hal_ptx_ir::semantics::matrix::Product;

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Branch,
    Barrier,
    /// So many operations for the whole warp.
    Matrix(u64),
    /// So many for each lane.
    Float(u64),
    Integer(u64),
    Other,
}

impl Work {
    pub(crate) fn of(form: &Form) -> Self {
        use Opcode::*;

        let per_element = match form.opcode {
            Bra | Brx => return Self::Branch,
            Bar | Barrier => return Self::Barrier,
            BarrierCluster if form.has(Modifier::Arrive) => return Self::Barrier,
            Mma | WmmaMma | WgmmaMma => return Self::Matrix(2 * Product::multiply_adds(form)),
            Dp4a => 8,
            Dp2a => 4,
            Fma | Mad | Madc | Mad24 => 2,
            Abs | Add | Addc | And | Bfe | Bfi | Bfind | Bmsk | Brev | Clz | Cnot | Copysign
            | Cos | Div | Ex2 | Lg2 | Lop3 | Max | Min | Mul | Mul24 | Neg | Not | Or | Popc
            | Rcp | Rem | Rsqrt | Sad | Shf | Shl | Shr | Sin | Sqrt | Sub | Subc | Tanh | Xor => 1,
            _ => return Self::Other,
        };
        match form.ty() {
            Type::Pred => Self::Other,
            Type::F16 | Type::Bf16 | Type::F32 | Type::F64 => Self::Float(per_element),
            Type::F16x2 | Type::Bf16x2 | Type::F32x2 => Self::Float(2 * per_element),
            Type::U16x2 | Type::S16x2 => Self::Integer(2 * per_element),
            _ => Self::Integer(per_element),
        }
    }
}
