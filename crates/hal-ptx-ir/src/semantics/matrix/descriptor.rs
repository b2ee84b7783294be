//! The operands of `wgmma`, and where it finds a factor in shared memory.

use std::ops::Range;

use crate::ir::Operand;
use crate::semantics::tensor_map::{CHUNK_BYTES, swizzle};

/// A descriptor keeps only the bits of an address that are below this.
pub const DESCRIPTOR_SPAN: u64 = 1 << 18;

/// How many chunks a row of A, or a column of B, has.
const CHUNKS_PER_LINE: usize = 2;

/// Gives shared variables addresses whose low bits differ, so that a descriptor tells which it is for. Those
/// bits fall from one variable to the next, and are 0 for dynamic shared memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct DescriptorSpace {
    used_bytes: u64,
}

impl DescriptorSpace {
    /// Returns the low bits for a variable. A large one is aligned to the period of the widest swizzle, as a
    /// block's first variable is on a GPU.
    pub fn place(&mut self, bytes: u64, align: u64) -> u64 {
        let align = align.max(bytes.clamp(CHUNK_BYTES, 1024).next_power_of_two());
        let start =
            (DESCRIPTOR_SPAN - self.used_bytes).saturating_sub(bytes.max(1)) / align * align;
        self.used_bytes = DESCRIPTOR_SPAN - start;
        start
    }
}

/// What each operand of a `wgmma` is for.
#[derive(Clone, Copy, Debug)]
pub struct WarpgroupOperands<'a> {
    /// The registers of both the addend and the result.
    pub accumulators: &'a Operand,
    /// A and B. Each is a descriptor, unless A is a vector of registers.
    pub factors: [&'a Operand; 2],
    /// Whether each of those is transposed.
    pub are_transposed: [bool; 2],
    /// The predicate that is false if the addend is left out.
    pub accumulates: &'a Operand,
    /// Whether exactly one of the factors is negated.
    pub negates: bool,
}

impl<'a> WarpgroupOperands<'a> {
    /// Sorts the operands of a dense product.
    pub fn of(operands: &'a [Operand]) -> Option<Self> {
        let [accumulators, a, b, accumulates, rest @ ..] = operands else { return None };
        let is = |operand: &Operand, value: i32| matches!(operand, Operand::Constant(it) if it.bits() as i32 == value);
        let (signs, transposes) = rest.split_at(rest.len().min(2));
        let are_transposed = match transposes {
            [a, b] => [is(a, 1), is(b, 1)],
            [b] => [false, is(b, 1)],
            _ => [false; 2],
        };
        let negates = signs.iter().filter(|sign| is(sign, -1)).count() == 1;
        Some(Self { accumulators, factors: [a, b], are_transposed, accumulates, negates })
    }
}

/// Sixteen bytes of a factor.
///
/// A *line* is a row of A or a column of B, and *depth* runs along it. The chunk's elements are neighbours
/// in depth, or in a transposed factor belong to neighbouring lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Its distance from the descriptor's start. The swizzle can make that negative.
    pub offset: i64,
    /// The line of its first element, counting from the first that was asked for.
    pub line: usize,
    /// How many bytes into that line the element is.
    pub depth_bytes: usize,
}

/// A decoded matrix descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The low bits of the factor's address.
    pub start: u64,
    leading_bytes: u64,
    stride_bytes: u64,
    /// Where the swizzle's pattern starts, past a multiple of its period.
    pattern_start: u64,
    /// The width of the swizzle's rows. One of a single chunk changes nothing.
    swizzle_bytes: u64,
}

impl Descriptor {
    /// Decodes the value of an operand.
    pub fn new(bits: u64) -> Self {
        let bytes_at = |shift: u32| (bits >> shift << 4) % DESCRIPTOR_SPAN;
        Self {
            start: bytes_at(0),
            leading_bytes: bytes_at(16),
            stride_bytes: bytes_at(32),
            pattern_start: (bits >> 49 & 7) << 7,
            swizzle_bytes: [CHUNK_BYTES, 128, 64, 32][(bits >> 62) as usize],
        }
    }

    /// The chunks of some lines. Only a factor of 16-bit elements can be transposed.
    pub fn chunks(self, lines: Range<usize>, is_transposed: bool) -> impl Iterator<Item = Chunk> {
        (0..lines.len() * CHUNKS_PER_LINE).map(move |index| {
            let (line, depth_bytes) = if is_transposed {
                (index / 16 * 8, index % 16 * 2)
            } else {
                (index / CHUNKS_PER_LINE, index % CHUNKS_PER_LINE * CHUNK_BYTES as usize)
            };
            let [in_factor, depth] = [lines.start + line, depth_bytes].map(|it| it as u64);
            let plain = if is_transposed {
                self.transposed_offset(in_factor / 8, depth / 2)
            } else {
                self.offset(in_factor, depth / CHUNK_BYTES)
            };
            let in_pattern = (self.start + plain).wrapping_sub(self.pattern_start);
            let address = swizzle(in_pattern, self.swizzle_bytes).wrapping_add(self.pattern_start);
            Chunk { offset: address.wrapping_sub(self.start) as i64, line, depth_bytes }
        })
    }

    /// The offset of a line's chunk before the swizzle. Lines come in groups of eight.
    fn offset(self, line: u64, chunk: u64) -> u64 {
        let is_swizzled = self.swizzle_bytes > CHUNK_BYTES;
        let chunk_stride = if is_swizzled { CHUNK_BYTES } else { self.leading_bytes };
        line / 8 * self.stride_bytes + line % 8 * self.swizzle_bytes + chunk * chunk_stride
    }

    /// The same for the chunk that has one depth of a group of eight lines.
    fn transposed_offset(self, group: u64, depth: u64) -> u64 {
        let groups_per_row = self.swizzle_bytes / CHUNK_BYTES;
        // The swizzle exchanges the meanings of the two strides.
        let [across, deeper] = if groups_per_row == 1 {
            [self.stride_bytes, self.leading_bytes]
        } else {
            [self.leading_bytes, self.stride_bytes]
        };
        group / groups_per_row * across
            + group % groups_per_row * CHUNK_BYTES
            + depth / 8 * deeper
            + depth % 8 * self.swizzle_bytes
    }
}
