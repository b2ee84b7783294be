//! Zeroing a large variable with no loop, for a driver that limits the trips of a thread's loops.
//!
//! A store for each element would take such a driver minutes to compile. Instead the array gets a bitmap
//! of the elements that have been written, and the others read as zero. Zeroing the array then clears its
//! bitmap, which may have a bitmap of its own.

use hal_ir::{Compute, MemoryId, Op, Scalar, Space, Value};

use super::builder::Builder;
use super::item::Pointer;
use super::path::Path;
use crate::operation::Arithmetic;

/// An array of up to this many elements is zeroed by a store for each.
const MAX_STORES: u64 = 64;

/// The bit of a bitmap that stands for one element.
struct Bit {
    word: Path,
    mask: Value,
}

impl Builder {
    /// Gives bitmaps to the large arrays of a variable that nothing has used yet, and must now be zeroed.
    pub(super) fn track_writes(&mut self, variable: &Pointer) {
        for leaf in leaves(variable) {
            let mut array = leaf;
            while self.length_of(array) > MAX_STORES {
                let words = self.length_of(array).div_ceil(32);
                let bitmap =
                    self.kernel.add_variable("written", Space::Private, Scalar::U32.into(), words);
                self.locals.push(bitmap);
                self.bitmaps.insert(array, bitmap);
                array = bitmap;
            }
        }
    }

    /// Zeroes a place through its bitmaps, if it has any and is all of its arrays.
    pub(super) fn zero_by_bitmaps(&mut self, place: &Pointer) -> bool {
        let Path { memory, ref terms, guard, .. } = place.address;
        if !self.kernel.memory(memory).is_private() || !terms.is_empty() || guard.is_some() {
            return false;
        }
        let is_whole =
            leaves(place).map(|leaf| self.length_of(leaf)).sum::<u64>() == place.ty.scalars();
        if !is_whole || !leaves(place).any(|leaf| self.bitmaps.contains_key(&leaf)) {
            return false;
        }
        for mut array in leaves(place) {
            while let Some(&bitmap) = self.bitmaps.get(&array) {
                array = bitmap;
            }
            let Some(scalar) = self.kernel.memory(array).variable().map(|it| it.scalar()) else {
                continue;
            };
            for offset in 0..self.length_of(array) {
                self.store_at(Path::at(array, offset), Value::zero(scalar));
            }
        }
        true
    }

    /// Makes a load give zero unless its element has been written, if its array has a bitmap.
    pub(super) fn guard_by_bitmap(&mut self, path: &mut Path) {
        let Some(Bit { word, mask }) = self.bit_of(path) else { return };
        // Out of bounds the word reads as zero, so this also stands for the old guard.
        let bits = self.load_at(word, Scalar::U32);
        let written = self.and(bits, mask);
        path.guard = Some(self.binary(Op::NotEqual, written, Value::uint(0)));
    }

    /// Notes that an element is written, if its array has a bitmap.
    pub(super) fn mark_in_bitmap(&mut self, path: &Path) {
        let Some(Bit { word, mask }) = self.bit_of(path) else { return };
        let bits = self.load_at(word.clone(), Scalar::U32);
        let marked = self.or(bits, mask);
        self.store_at(word, marked);
    }

    fn bit_of(&mut self, path: &Path) -> Option<Bit> {
        let bitmap = *self.bitmaps.get(&path.memory)?;
        let element = self.position(path);
        let mask = self.shift(Op::ShiftLeft, Value::uint(1), element);
        let index = self.shift_by(Op::ShiftRight, element, 5);
        let mut word = Path { guard: path.guard, ..Path::at(bitmap, 0) };
        word.advance(index, 1);
        Some(Bit { word, mask })
    }

    fn length_of(&self, array: MemoryId) -> u64 {
        self.kernel.memory(array).variable().map_or(0, |variable| variable.length)
    }
}

/// The flat arrays that a place in a variable has a part of.
fn leaves(place: &Pointer) -> impl Iterator<Item = MemoryId> + use<> {
    (place.address.memory.0..).take(place.ty.layout().leaves as usize).map(MemoryId)
}
