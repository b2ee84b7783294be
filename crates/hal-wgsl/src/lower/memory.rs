//! Addresses, bounds checks, and moving values to and from memory.

use std::rc::Rc;

use hal_ir::{AtomicOp, Emit, MemoryId, Op, Scalar, Space, Storage, Term, Value};

use super::builder::Builder;
use super::item::{Item, MAX_LOOSE_SCALARS, Numbers, Pointer};
use super::path::Path;
use crate::types::{Shape, Type};

/// An array with more scalars than this is cleared or copied by a loop.
const MAX_UNROLLED_SCALARS: u64 = 16;

impl Builder {
    fn is_binding(&self, pointer: &Pointer) -> bool {
        self.kernel.memory(pointer.address.memory).binding().is_some()
    }

    fn has_vectors(&self, pointer: &Pointer) -> bool {
        self.kernel
            .memory(pointer.address.memory)
            .variable()
            .is_none_or(|it| !it.element.is_scalar())
    }

    /// A variable, as one flat array for each of its leaves. Its size has been checked.
    pub(super) fn declare(&mut self, name: &str, space: Space, ty: &Rc<Type>) -> Pointer {
        let first = MemoryId(self.kernel.memories.len());
        // Only workgroup memory gains from vectors, since private variables are mostly registers.
        let vector = ty.element().filter(|_| space == Space::Workgroup);
        ty.for_each_leaf(name, 1, &mut |name, scalar, scalars| {
            let element = vector.unwrap_or(scalar.into());
            let length = scalars / u64::from(element.components());
            let leaf = self.kernel.add_variable(name, space.clone(), element, length);
            if space == Space::Private {
                self.locals.push(leaf);
            }
        });
        Pointer { ty: ty.clone(), address: Path::at(first, 0) }
    }

    /// The member or element with a constant index.
    pub(super) fn part(&mut self, pointer: &Pointer, index: u32) -> Pointer {
        let Shape::Struct(members) = &pointer.ty.shape else {
            return self.element(pointer, Value::uint(index));
        };
        let member = &members[index as usize];
        let mut address = pointer.address.clone();
        if self.is_binding(pointer) {
            address.offset += member.offset;
        } else {
            address.memory.0 += member.first_leaf as usize;
        }
        Pointer { ty: member.ty.clone(), address }
    }

    /// An index of any integer type as a `u32`. One that is negative or too large stays out of range.
    pub(super) fn index(&mut self, index: Value) -> Value {
        let mut index = self.bitcast(index, index.scalar().unsigned());
        if index.scalar() == Scalar::U64 {
            index = self.min(index, Value::int(Scalar::U64, u32::MAX.into()));
        }
        self.convert(index, Scalar::U32)
    }

    /// The length of the array, vector or matrix behind a pointer.
    pub(super) fn length_at(&mut self, pointer: &Pointer) -> Value {
        match pointer.ty.shape {
            Shape::Sequence { count: Some(count), .. } => Value::uint(count),
            _ => {
                let memory = pointer.address.memory;
                self.length_from_size(memory)
                    .unwrap_or_else(|| self.compute(Op::Length(memory), Scalar::U32, &[]))
            }
        }
    }

    fn length_from_size(&mut self, memory: MemoryId) -> Option<Value> {
        let binding = self.kernel.memory(memory).binding()?;
        let path = Path::at(self.sizes?, 4 * binding.param()? as u64);
        let [header, stride] =
            [binding.bytes, binding.runtime_stride?].map(|it| Value::uint(it as u32));
        let size = self.load_at(path, Scalar::U32);
        // Core refuses a buffer that is smaller than the fixed part.
        let rest = self.sub(size, header);
        Some(self.divide(rest, stride))
    }

    /// An element, guarded by its index being in range.
    pub(super) fn element(&mut self, pointer: &Pointer, index: Value) -> Pointer {
        let Shape::Sequence { element, count, stride } = &pointer.ty.shape else {
            return pointer.clone();
        };
        let mut address = pointer.address.clone();
        let length = self.length_at(pointer);
        let in_range = self.less(index, length);
        let guard = self.and(address.guard.unwrap_or(Value::bool(true)), in_range);
        address.guard = Some(guard).filter(|&guard| guard != Value::bool(true));
        let stride = if self.is_binding(pointer) {
            *stride
        } else {
            // Leaves are flat, so the position so far counts whole rows of this sequence.
            let count = u64::from(count.unwrap_or(1));
            address.offset *= count;
            for term in &mut address.terms {
                term.stride *= count;
            }
            1
        };
        if guard != Value::bool(false) {
            match index.as_int() {
                Some(known) => {
                    address.offset =
                        address.offset.saturating_add((known as u64).saturating_mul(stride));
                }
                None => address.terms.push(Term { index, stride }),
            }
        }
        Pointer { ty: element.clone(), address }
    }

    /// Calls `visit` with each place that one statement reads or writes, in the order of the type.
    pub(super) fn for_each_piece(
        &mut self,
        pointer: &Pointer,
        visit: &mut impl FnMut(&mut Self, &Pointer, Scalar),
    ) {
        let parts = match &pointer.ty.shape {
            Shape::Scalar(scalar) | Shape::Atomic(scalar) => return visit(self, pointer, *scalar),
            Shape::Sequence { element, count, .. } => match element.shape {
                Shape::Scalar(scalar) if pointer.ty.lanes > 1 && self.has_vectors(pointer) => {
                    let address = self.part(pointer, 0).address;
                    return visit(self, &Pointer { ty: pointer.ty.clone(), address }, scalar);
                }
                _ => count.unwrap_or(0),
            },
            Shape::Struct(members) => members.len() as u32,
        };
        for index in 0..parts {
            let part = self.part(pointer, index);
            self.for_each_piece(&part, visit);
        }
    }

    /// Loads a value piece by piece.
    pub(super) fn load_numbers(&mut self, pointer: &Pointer) -> Numbers {
        if pointer.address.is_outside() {
            return Numbers::zeros(&pointer.ty);
        }
        let mut values = Vec::new();
        self.for_each_piece(pointer, &mut |builder, piece, scalar| {
            if let Shape::Atomic(_) = piece.ty.shape {
                return values.push(builder.atomic(AtomicOp::Load, &piece.address, scalar, &[]));
            }
            let ty = hal_ir::Type::with_lanes(scalar, piece.ty.scalars as u8);
            let loaded = builder.load_at(piece.address.clone(), ty);
            values.extend(builder.lanes(loaded));
        });
        Numbers { ty: pointer.ty.clone(), values: values.into() }
    }

    /// Stores a value piece by piece.
    pub(super) fn store_numbers(&mut self, pointer: &Pointer, mut values: &[Value]) {
        if pointer.address.is_outside() {
            return;
        }
        self.for_each_piece(pointer, &mut |builder, piece, scalar| {
            let taken = values.split_off(..piece.ty.scalars as usize).unwrap_or_default();
            if let Shape::Atomic(_) = piece.ty.shape {
                builder.atomic(AtomicOp::Store, &piece.address, scalar, taken);
            } else {
                let value = builder.construct(taken);
                builder.store_at(piece.address.clone(), value);
            }
        });
    }

    /// Copies from `source`, or clears without one. The two do not overlap.
    pub(super) fn copy(&mut self, target: &Pointer, source: Option<&Pointer>) {
        if source.is_none() && self.zero_by_bitmaps(target) {
            return;
        }
        match &target.ty.shape {
            Shape::Sequence { count: Some(count), element, .. }
                if target.ty.scalars > MAX_UNROLLED_SCALARS =>
            {
                self.for_each_index(
                    Value::uint(0),
                    *count,
                    1,
                    element.scalars,
                    |builder, index| {
                        let target = builder.element(target, index);
                        let source = source.map(|source| builder.element(source, index));
                        builder.copy(&target, source.as_ref());
                    },
                );
            }
            Shape::Struct(members) => {
                for index in 0..members.len() as u32 {
                    let target = self.part(target, index);
                    let source = source.map(|source| self.part(source, index));
                    self.copy(&target, source.as_ref());
                }
            }
            _ => {
                let numbers = source
                    .map_or_else(|| Numbers::zeros(&target.ty), |source| self.load_numbers(source));
                self.store_numbers(target, &numbers.values);
            }
        }
    }

    /// The value at a place that does not change while the value is in scope.
    pub(super) fn view(&mut self, pointer: Pointer) -> Item {
        if pointer.ty.scalars > MAX_LOOSE_SCALARS {
            Item::Stored(pointer)
        } else {
            Item::Numbers(self.load_numbers(&pointer))
        }
    }

    /// A constant in memory, to be indexed dynamically.
    pub(super) fn declare_table(&mut self, numbers: &Numbers) -> Pointer {
        let table = self.declare("table", Space::Constant(Vec::new()), &numbers.ty);
        let mut values = numbers.values.iter();
        // A leaf's pieces come in the order of their positions.
        self.for_each_piece(&table, &mut |builder, piece, _| {
            if let Storage::Variable(leaf) =
                &mut builder.kernel.memories[piece.address.memory.0].storage
                && let Space::Constant(data) = &mut leaf.space
            {
                data.extend(values.next());
            }
        });
        table
    }
}
