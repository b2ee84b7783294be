//! Addresses, bounds checks, and moving values to and from memory.

use hal_ir::{AtomicOp, Compute, MemoryId, Op, Scalar, Space, Value};

use super::buffer::WORD_BYTES;
use super::builder::Builder;
use super::item::{Item, Pointer};
use super::path::{Bounds, Path};
use crate::operation::{Arithmetic, MAX_LOOSE_SCALARS, Numbers};
use crate::types::{Sequence, Type};

/// An array with more scalars than this is cleared or copied by a loop.
const MAX_UNROLLED_SCALARS: u64 = 16;

/// Calls `visit` with the name, element and length of each flat array of a variable, in order.
fn for_each_leaf(
    ty: &Type,
    name: &str,
    repeats: u64,
    visit: &mut impl FnMut(&str, hal_ir::Type, u64),
) {
    /// Longer names help no reader, and would make deep types cost more than their size.
    const MAX_NAME_BYTES: usize = 48;

    if let Type::Struct(structure) = ty {
        for member in &structure.members {
            let name = format!("{name}_{}", member.name);
            for_each_leaf(
                &member.ty,
                &name[..name.floor_char_boundary(MAX_NAME_BYTES)],
                repeats,
                visit,
            );
        }
    } else if let Some(Sequence { element, count }) = ty.sequence() {
        for_each_leaf(&element, name, repeats * u64::from(count.unwrap_or(0)), visit);
    } else if let Some(fragment) = ty.fragment() {
        visit(name, fragment.into(), repeats);
    } else if let Some(scalar) = ty.layout().only_scalar {
        visit(name, scalar.ir().into(), repeats * ty.scalars());
    }
}

impl Builder {
    fn has_vectors(&self, pointer: &Pointer) -> bool {
        let memory = pointer.address.memory;
        let variable = self.kernel.memory(memory).variable();
        variable.is_none_or(|it| matches!(it.element, hal_ir::Type::Vector(..)))
            && !self.untyped.contains(&memory)
    }

    /// A variable, as one flat array for each of its leaves. Its size has been checked.
    pub(super) fn declare(&mut self, name: &str, space: Space, ty: &Type) -> Pointer {
        let first = MemoryId(self.kernel.memories.len());
        // Only workgroup memory gains from vectors, since private variables are mostly registers.
        let vector = ty.layout().element().filter(|_| space == Space::Workgroup);
        for_each_leaf(ty, name, 1, &mut |name, component, count| {
            let element = vector.unwrap_or(component);
            let length = count / u64::from(vector.map_or(1, hal_ir::Type::components));
            let leaf = self.kernel.add_variable(name, space.clone(), element, length);
            if space == Space::Private {
                self.locals.push(leaf);
            }
        });
        Pointer { ty: ty.clone(), address: Path::at(first, 0) }
    }

    /// The member or element with a constant index.
    pub(super) fn part(&mut self, pointer: &Pointer, index: u32) -> Pointer {
        let Type::Struct(structure) = &pointer.ty else {
            return self.element(pointer, Value::uint(index));
        };
        let member = &structure.members[index as usize];
        let mut address = pointer.address.clone();
        if self.has_byte_layout(address.memory) {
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

    /// The length of the array, vector or matrix behind a pointer, or the bytes of a `buffer`.
    pub(super) fn length_at(&mut self, pointer: &Pointer) -> Value {
        let (fixed, unit) = match &pointer.ty {
            Type::Buffer(size) => (size.fixed(), WORD_BYTES as u32),
            other => (other.sequence().and_then(|sequence| sequence.count), 1),
        };
        if let Some(known) = fixed.map(Value::uint).or(pointer.address.length) {
            return known;
        }
        let memory = pointer.address.memory;
        let length = self.length_from_size(memory);
        let mut length =
            length.unwrap_or_else(|| self.compute(Op::Length(memory), Scalar::U32, &[]));
        if unit > 1 {
            length = self.min(length, Value::uint(u32::MAX / unit));
        }
        self.mul(length, Value::uint(unit))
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
        let Some(Sequence { element, count }) = pointer.ty.sequence() else {
            return pointer.clone();
        };
        let mut address = Path { length: None, ..pointer.address.clone() };
        let length = self.length_at(pointer);
        let in_range = self.less(index, length);
        address.require(self, in_range, Bounds { index, length });
        if self.has_byte_layout(address.memory) {
            address.advance(index, element.layout().stride());
        } else {
            // Leaves are flat, so the position so far counts whole rows of this sequence.
            address.scale(count.unwrap_or(1).into());
            address.advance(index, 1);
        }
        Pointer { ty: element, address }
    }

    /// Calls `visit` with each place that one statement reads or writes, in the order of the type.
    pub(super) fn for_each_piece(
        &mut self,
        pointer: &Pointer,
        visit: &mut impl FnMut(&mut Self, &Pointer, Scalar),
    ) {
        let parts = match &pointer.ty {
            Type::Scalar(scalar) | Type::Atomic(scalar) => {
                return visit(self, pointer, scalar.ir());
            }
            Type::Fragment(fragment) => return visit(self, pointer, fragment.scalar),
            Type::Vector(scalar, _) if self.has_vectors(pointer) => {
                let address = self.part(pointer, 0).address;
                return visit(self, &Pointer { ty: pointer.ty.clone(), address }, scalar.ir());
            }
            Type::Struct(structure) => structure.members.len() as u32,
            other => other.sequence().and_then(|sequence| sequence.count).unwrap_or(0),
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
            if let Type::Atomic(_) = piece.ty {
                return values.push(builder.atomic(AtomicOp::Load, &piece.address, scalar, &[]));
            }
            if let Type::Fragment(fragment) = piece.ty {
                return values.push(builder.load_at(piece.address.clone(), fragment));
            }
            let ty = hal_ir::Type::with_lanes(scalar, piece.ty.scalars() as u8);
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
            let taken = values.split_off(..piece.ty.scalars() as usize).unwrap_or_default();
            if let Type::Atomic(_) = piece.ty {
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
        match (&target.ty, target.ty.sequence()) {
            (_, Some(Sequence { element, count: Some(count) }))
                if target.ty.scalars() > MAX_UNROLLED_SCALARS =>
            {
                self.for_each_index(
                    Value::uint(0),
                    count,
                    1,
                    element.scalars(),
                    |builder, index| {
                        let target = builder.element(target, index);
                        let source = source.map(|source| builder.element(source, index));
                        builder.copy(&target, source.as_ref());
                    },
                );
            }
            (Type::Struct(structure), _) => {
                for index in 0..structure.members.len() as u32 {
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
        if pointer.ty.scalars() > MAX_LOOSE_SCALARS {
            Item::Stored(pointer)
        } else {
            Item::Numbers(self.load_numbers(&pointer))
        }
    }
}
