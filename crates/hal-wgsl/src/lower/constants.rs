//! Constants in memory, where they can be indexed dynamically.

use std::collections::HashMap;

use hal_core::translate::SlotValue;
use hal_core::{AccessMode, Param, ParamKind, Signature};
use hal_ir::{BindingKind, MemoryId, Space, Storage, Value};

use super::Lowering;
use super::item::Pointer;
use super::path::Path;
use crate::operation::{MAX_LOOSE_SCALARS, Numbers};
use crate::types::Type;

/// Whether a constant belongs in a buffer, on a target that has no good place for it.
pub(super) fn is_large(ty: &Type) -> bool {
    ty.scalars() > 128
}

/// The constants that are in memory.
#[derive(Default)]
pub(super) struct Tables {
    by_contents: HashMap<Numbers, Pointer>,
    /// This spares each use of a constant from hashing all of it. An entry holds the numbers, so that their
    /// address stays theirs.
    by_address: HashMap<(*const Value, Type), (Numbers, Pointer)>,
}

/// A buffer of the kernel's large constants, which core fills.
pub(super) struct ConstantBuffer {
    memory: MemoryId,
    /// This is never empty, since core would then supply no buffer.
    pub(super) bytes: Vec<u8>,
}

impl Lowering<'_> {
    pub(super) fn bind_constants(&mut self, signature: &mut Signature) {
        let supply = SlotValue::Argument(signature.params.len());
        signature.params.push_mut(Param::new("constants", ParamKind::Buffer)).access =
            AccessMode::Read;
        let buffer =
            self.bind("constants", BindingKind::Storage { writable: false }, supply, &Type::U32);
        let memory = buffer.address.memory;
        self.builder.untyped.insert(memory);
        self.constant_buffer = Some(ConstantBuffer { memory, bytes: vec![0; 4] });
    }

    /// The place of a constant, which is put there when it is first asked for.
    pub(super) fn table(&mut self, numbers: &Numbers) -> Pointer {
        let address = (numbers.values.as_ptr(), numbers.ty.clone());
        if let Some((_, known)) = self.tables.by_address.get(&address) {
            return known.clone();
        }
        self.builder.cost += numbers.ty.scalars() / MAX_LOOSE_SCALARS;
        let known = self.tables.by_contents.get(numbers).cloned();
        let table = known
            .or_else(|| self.table_in_buffer(numbers))
            .unwrap_or_else(|| self.table_in_variable(numbers));
        self.tables.by_contents.insert(numbers.clone(), table.clone());
        self.tables.by_address.insert(address, (numbers.clone(), table.clone()));
        table
    }

    fn table_in_buffer(&mut self, numbers: &Numbers) -> Option<Pointer> {
        let layout = numbers.ty.layout();
        // Padding can make a type far larger than its numbers.
        let is_dense = layout.size <= 16 * layout.scalars;
        let ConstantBuffer { memory, bytes } =
            self.constant_buffer.as_mut().filter(|_| is_large(&numbers.ty) && is_dense)?;
        let start = (bytes.len() as u64).next_multiple_of(8);
        let end = (start + layout.size).next_multiple_of(4);
        bytes.resize(end as usize, 0);
        if let Storage::Binding(binding) = &mut self.builder.kernel.memories[memory.0].storage {
            binding.bytes = end;
        }
        let table = Pointer { ty: numbers.ty.clone(), address: Path::at(*memory, start) };
        let mut values = numbers.values.iter();
        self.builder.for_each_piece(&table, &mut |_, piece, scalar| {
            let bits = values.next().and_then(|value| value.bits()).unwrap_or(0);
            let size = scalar.bytes() as usize;
            bytes[piece.address.offset as usize..][..size]
                .copy_from_slice(&bits.to_le_bytes()[..size]);
        });
        Some(table)
    }

    fn table_in_variable(&mut self, numbers: &Numbers) -> Pointer {
        let table = self.builder.declare("table", Space::Constant(Vec::new()), &numbers.ty);
        let mut values = numbers.values.iter();
        // A leaf's pieces come in the order of their positions.
        self.builder.for_each_piece(&table, &mut |builder, piece, _| {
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
