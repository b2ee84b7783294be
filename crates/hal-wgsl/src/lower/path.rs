//! Paths, which say where a WGSL pointer points before its scalar type is known, and the accesses at their ends.

use hal_ir::{Address, AtomicOp, Emit, Location, MemoryId, Scalar, Statement, Term, Type, Value};

use super::builder::Builder;

/// No target has a wider access than this, and core aligns buffers to no more.
const MAX_ALIGN: u64 = 16;

/// A constant, plus each index times its stride.
///
/// In a binding those count bytes. A variable is one flat array for each of its leaves, whose scalars may
/// differ in size, so there they count scalars.
#[derive(Clone, Debug)]
pub(super) struct Path {
    pub(super) memory: MemoryId,
    pub(super) offset: u64,
    pub(super) terms: Vec<Term>,
    /// Where this is false, an index on the way was out of range.
    pub(super) guard: Option<Value>,
}

impl Path {
    pub(super) fn at(memory: MemoryId, offset: u64) -> Self {
        Self { memory, offset, terms: Vec::new(), guard: None }
    }

    /// Whether an index on the way is known to be out of range.
    pub(super) fn is_outside(&self) -> bool {
        self.guard == Some(Value::bool(false))
    }
}

impl Builder {
    /// The address of a scalar or a vector, which is aligned as WGSL lays out its type.
    fn address(&self, path: Path, ty: Type) -> Address {
        let is_binding = self.kernel.memory(path.memory).binding().is_some();
        let unit = if is_binding { 1 } else { ty.scalar().bytes() };
        Address {
            memory: path.memory,
            offset: path.offset * unit,
            terms: path
                .terms
                .into_iter()
                .map(|term| Term { stride: term.stride * unit, ..term })
                .collect(),
            align: ty.bytes().next_power_of_two().min(MAX_ALIGN),
            guard: path.guard,
            location: Location::default(),
        }
    }

    pub(super) fn load_at(&mut self, mut path: Path, ty: impl Into<Type>) -> Value {
        let ty = ty.into();
        self.guard_by_bitmap(&mut path);
        self.load(ty, self.address(path, ty))
    }

    pub(super) fn store_at(&mut self, path: Path, value: Value) {
        self.mark_in_bitmap(&path);
        self.store(self.address(path, value.ty), value);
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        path: &Path,
        scalar: Scalar,
        operands: &[Value],
    ) -> Value {
        if path.is_outside() {
            return Value::zero(scalar);
        }
        let result = self.fresh(scalar);
        let address = self.address(path.clone(), result.ty);
        self.push(Statement::Atomic { result, op, address, operands: operands.to_vec() });
        result
    }
}
