//! What follows from the parts of a type: its size, as WGSL's specification lays it out, and what it holds.

use hal_ir::Fragment;

use super::matrix::Tile;
use super::scalar::ScalarType;

bitflags::bitflags! {
    /// What a type has at some depth, which limits where it may be used.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Contents: u8 {
        const BOOL = 1;
        const ATOMIC = 1 << 1;
        const ARRAY = 1 << 2;
        const RUNTIME_SIZE = 1 << 3;
        const OVERRIDE_SIZE = 1 << 4;
        /// It is a pointer, a texture, a sampler or a `buffer`, none of which can be a part of another type.
        const OPAQUE = 1 << 5;
        const FRAGMENT = 1 << 6;
        const TILE = 1 << 7;
    }
}

/// Arrays and structs keep theirs, so that no question about a type takes time that grows with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// The bytes that it takes in a buffer, with no element in a runtime-sized array.
    pub(crate) size: u64,
    pub(crate) align: u64,
    /// The stride of the runtime-sized array that it ends with, which starts at its `size`.
    pub(crate) runtime_stride: Option<u64>,
    /// How deeply composite types nest in it.
    pub(crate) depth: u32,
    /// How many scalars a value has.
    pub(crate) scalars: u64,
    /// How many flat arrays a variable is split into: one for each path through its structs.
    pub(crate) leaves: u64,
    /// The only scalar that it is made of, if there is just one.
    pub(crate) only_scalar: Option<ScalarType>,
    /// The width of the vectors that it is made of, if they all have one width, and otherwise 1.
    pub(crate) lanes: u8,
    pub(crate) contents: Contents,
}

pub(super) fn round_up(value: u64, multiple: u64) -> u64 {
    value.checked_next_multiple_of(multiple).unwrap_or(u64::MAX)
}

impl Layout {
    pub(super) const EMPTY: Self = Self {
        size: 0,
        align: 1,
        runtime_stride: None,
        depth: 0,
        scalars: 0,
        leaves: 0,
        only_scalar: None,
        lanes: 1,
        contents: Contents::empty(),
    };

    /// The layout of a vector, or of a scalar for one lane.
    pub(super) fn vector(scalar: ScalarType, lanes: u8) -> Self {
        let bytes = scalar.ir().bytes();
        Self {
            size: bytes * u64::from(lanes),
            align: bytes * u64::from(lanes.next_power_of_two()),
            runtime_stride: None,
            depth: u32::from(lanes > 1),
            scalars: lanes.into(),
            leaves: 1,
            only_scalar: Some(scalar),
            lanes,
            contents: if scalar == ScalarType::Bool { Contents::BOOL } else { Contents::empty() },
        }
    }

    /// A matrix that threads hold together is one value. Its size is a thread's share in a subgroup of 32.
    pub(super) fn fragment(fragment: Fragment) -> Self {
        let size = round_up(hal_ir::Type::from(fragment).bytes() / 32, 4);
        Self { size, align: 4, scalars: 1, leaves: 1, ..Self::EMPTY.with(Contents::FRAGMENT) }
    }

    pub(super) fn tile(Tile { scalar, rows, columns }: Tile) -> Self {
        let numbers = Self::vector(scalar, 1).repeated(rows * columns);
        Self { align: 16, ..numbers.with(Contents::TILE) }
    }

    /// The bytes from one element of this layout to the next.
    pub(crate) fn stride(self) -> u64 {
        round_up(self.size, self.align)
    }

    pub(super) fn repeated(self, count: u32) -> Self {
        Self {
            size: self.stride().saturating_mul(count.into()),
            depth: self.depth + 1,
            scalars: self.scalars.saturating_mul(count.into()),
            ..self
        }
    }

    pub(super) fn with(self, contents: Contents) -> Self {
        Self { contents: self.contents | contents, ..self }
    }

    /// Adds a member to the end of a struct, and returns its offset.
    pub(super) fn append(&mut self, member: Self) -> u64 {
        let offset = round_up(self.size, member.align);
        let is_first = self.leaves == 0;
        let has_same_scalar = is_first || self.only_scalar == member.only_scalar;
        let has_same_lanes = is_first || self.lanes == member.lanes;
        *self = Self {
            size: offset.saturating_add(member.size),
            align: self.align.max(member.align),
            runtime_stride: member.runtime_stride,
            depth: self.depth.max(member.depth + 1),
            scalars: self.scalars.saturating_add(member.scalars),
            leaves: self.leaves.saturating_add(member.leaves),
            only_scalar: member.only_scalar.filter(|_| has_same_scalar),
            lanes: if has_same_lanes { member.lanes } else { 1 },
            contents: self.contents | member.contents,
        };
        offset
    }

    /// What it is an array of, unless it mixes scalar types. That is a vector if it is all vectors of two
    /// or of four 32-bit numbers.
    pub(crate) fn element(self) -> Option<hal_ir::Type> {
        let scalar = self.only_scalar?;
        let is_word = scalar.ir().bytes() == 4 && scalar != ScalarType::Bool;
        let lanes = if is_word && matches!(self.lanes, 2 | 4) { self.lanes } else { 1 };
        Some(hal_ir::Type::with_lanes(scalar.ir(), lanes))
    }
}
