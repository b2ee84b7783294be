//! Paths, which say where a WGSL pointer points before its scalar type is known, and the accesses at their ends.

use hal_ir::{
    Address, AtomicOp, Compute, Emit, Location, MemoryId, Ordering, Scalar, Statement, Term, Type,
    Value,
};

use super::builder::Builder;

/// No target has a wider access than this, and core aligns buffers to no more.
pub(super) const MAX_ALIGN: u64 = 16;

/// An index, and the length that it must be below.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) index: Value,
    pub(super) length: Value,
}

/// A constant, plus each index times its stride.
///
/// In a binding or a `buffer` those count bytes. Any other variable is one flat array for each of its leaves, whose scalars may
/// differ in size, so there they count scalars.
#[derive(Clone, Debug)]
pub(super) struct Path {
    pub(super) memory: MemoryId,
    pub(super) offset: u64,
    pub(super) terms: Vec<Term>,
    /// Where this is false, an index on the way was out of range.
    pub(super) guard: Option<Value>,
    /// The first such index, if the target asks for reports of those.
    pub(super) failed: Option<Bounds>,
    /// The length of the runtime-sized array that it leads to or ends with, if a view of a `buffer` has set that.
    pub(super) length: Option<Value>,
}

impl Path {
    pub(super) fn at(memory: MemoryId, offset: u64) -> Self {
        Self { memory, offset, terms: Vec::new(), guard: None, failed: None, length: None }
    }

    /// Adds a condition to its guard. A report of its failure shows `bounds`.
    pub(super) fn require(&mut self, builder: &mut Builder, condition: Value, bounds: Bounds) {
        if condition == Value::bool(true) {
            return;
        }
        let so_far = self.guard.unwrap_or(Value::bool(true));
        self.guard = Some(builder.and(so_far, condition));
        if builder.target.reports_bounds {
            let earlier = self.failed.unwrap_or(bounds);
            self.failed = Some(Bounds {
                index: builder.select(so_far, bounds.index, earlier.index),
                length: builder.select(so_far, bounds.length, earlier.length),
            });
        }
    }

    /// Makes it count units so many times smaller.
    pub(super) fn scale(&mut self, count: u64) {
        self.offset *= count;
        for term in &mut self.terms {
            term.stride *= count;
        }
    }

    /// Moves it on by a `u32` times a stride.
    pub(super) fn advance(&mut self, index: Value, stride: u64) {
        match index.bits() {
            _ if self.is_outside() => {}
            Some(known) => self.offset = self.offset.saturating_add(known.saturating_mul(stride)),
            None => self.terms.push(Term { index, stride }),
        }
    }

    /// The values in it, which a function that is given it takes as parameters.
    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let indices = self.terms.iter_mut().map(|term| &mut term.index);
        let failed = self.failed.iter_mut().flat_map(|it| [&mut it.index, &mut it.length]);
        indices.chain(&mut self.guard).chain(failed).chain(&mut self.length)
    }

    /// Whether an index on the way is known to be out of range.
    pub(super) fn is_outside(&self) -> bool {
        self.guard == Some(Value::bool(false))
    }
}

impl Builder {
    /// Whether the paths into a memory count bytes.
    pub(super) fn has_byte_layout(&self, memory: MemoryId) -> bool {
        self.kernel.memory(memory).binding().is_some() || self.untyped.contains(&memory)
    }

    /// Where a path leads, in its own unit. That fits a `u32` wherever its guard holds.
    pub(super) fn position(&mut self, path: &Path) -> Value {
        path.terms.iter().fold(Value::uint(path.offset as u32), |sum, term| {
            let product = self.mul(term.index, Value::uint(term.stride as u32));
            self.add(sum, product)
        })
    }

    /// The address of a scalar or a vector, which is aligned as WGSL lays out its type.
    pub(super) fn address(&self, path: Path, ty: Type) -> Address {
        let component = if ty.is_fragment() { ty } else { ty.scalar().into() };
        let unit = if self.has_byte_layout(path.memory) { 1 } else { component.bytes() };
        let align =
            if ty.is_fragment() { ty.scalar().bytes() } else { ty.bytes().next_power_of_two() };
        Address {
            memory: path.memory,
            offset: path.offset * unit,
            terms: path
                .terms
                .into_iter()
                .map(|term| Term { stride: term.stride * unit, ..term })
                .collect(),
            align: align.min(MAX_ALIGN),
            guard: path.guard,
            location: Location::default(),
        }
    }

    pub(super) fn load_at(&mut self, mut path: Path, ty: impl Into<Type>) -> Value {
        let ty = ty.into();
        if self.untyped.contains(&path.memory) {
            return self.load_untyped(path, ty.scalar());
        }
        self.guard_by_bitmap(&mut path);
        self.load(ty, self.address(path, ty))
    }

    pub(super) fn store_at(&mut self, path: Path, value: Value) {
        if self.untyped.contains(&path.memory) {
            return self.store_untyped(path, value);
        }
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
        self.ordered_atomic(op, Ordering::Relaxed, path, scalar, operands)
    }

    pub(super) fn ordered_atomic(
        &mut self,
        op: AtomicOp,
        ordering: Ordering,
        path: &Path,
        scalar: Scalar,
        operands: &[Value],
    ) -> Value {
        if path.is_outside() {
            return Value::zero(scalar);
        }
        let result = self.fresh(scalar);
        let address = self.address(path.clone(), result.ty);
        self.push(Statement::Atomic { result, op, ordering, address, operands: operands.to_vec() });
        result
    }
}
