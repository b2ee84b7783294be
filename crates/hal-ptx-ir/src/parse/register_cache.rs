//! A cache that resolves names such as `%r12` without a hash table. Most operands are such names.

use crate::ir::Register;

const SLOT_COUNT: usize = 64;

/// The most bytes in a stem, which must fit in a key.
const MAX_STEM_BYTES: usize = size_of::<u64>();

/// A declaration such as `.reg .b32 %r<20>`.
#[derive(Clone, Copy)]
struct Entry {
    stem: u64,
    first: Register,
    count: u32,
}

/// A direct-mapped cache of parameterized scalar registers, by their stem.
///
/// An entry must be evicted when any other name with its stem is declared, since that may hide one
/// of its registers, and when it goes out of scope.
pub(super) struct RegisterCache {
    slots: [Option<Entry>; SLOT_COUNT],
}

impl Default for RegisterCache {
    fn default() -> Self {
        Self { slots: [None; SLOT_COUNT] }
    }
}

impl RegisterCache {
    /// The register with this name, if the cache has it.
    #[inline]
    pub(super) fn find(&self, name: &str) -> Option<Register> {
        let (stem, number) = split(name)?;
        let entry = self.slots[slot_of(stem)]?;
        (entry.stem == stem && number < entry.count).then(|| entry.first.offset_by(number))
    }

    /// Remembers `name<count>`, unless `name` has a digit or is too long.
    pub(super) fn insert(&mut self, name: &str, first: Register, count: u32) {
        if !name.ends_with(|c: char| c.is_ascii_digit())
            && let Some((stem, _)) = split(name)
        {
            self.slots[slot_of(stem)] = Some(Entry { stem, first, count });
        }
    }

    /// Forgets the registers that have the same stem as `name`.
    pub(super) fn evict(&mut self, name: &str) {
        if let Some((stem, _)) = split(name) {
            self.slots[slot_of(stem)].take_if(|entry| entry.stem == stem);
        }
    }
}

/// Splits a name into the bytes of its stem, as one integer, and its number.
///
/// It is `None` if the stem is too long, or if a letter follows a digit. A number that is missing
/// or too large is `u32::MAX`, which no range of registers reaches.
#[inline]
fn split(name: &str) -> Option<(u64, u32)> {
    let mut stem = 0u64;
    let mut rest = name.as_bytes();
    while let [byte, after @ ..] = rest
        && !byte.is_ascii_digit()
    {
        stem = (stem << 8) | u64::from(*byte);
        rest = after;
    }
    let mut number = 0u32;
    for byte in rest {
        if !byte.is_ascii_digit() {
            return None;
        }
        number = number.wrapping_mul(10).wrapping_add((byte - b'0').into());
    }
    if name.len() - rest.len() > MAX_STEM_BYTES {
        return None;
    }
    let has_number = (1..=9).contains(&rest.len());
    Some((stem, if has_number { number } else { u32::MAX }))
}

/// Hashes a stem by Fibonacci hashing.
#[inline]
fn slot_of(stem: u64) -> usize {
    (stem.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_COUNT.ilog2())) as usize
}
