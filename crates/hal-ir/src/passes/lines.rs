//! The addresses and the bounds checks of a window, for the passes that expand matrices and copies.
//!
//! Each access has two forms. Where one test shows that the whole window is inside its array, addresses are plain
//! sums. Elsewhere each line gets a *limit*, which is how many of its numbers exist.

use crate::analysis::alignment::Alignments;
use crate::capabilities::Capabilities;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Address, Op, Scalar, Term, Type, Value, Window};
use crate::rewrite::Rewriter;
use crate::tile_layout::{Index, TileLayout};

/// What the expansions need besides the statement.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) target: &'a Capabilities,
    pub(super) alignments: &'a Alignments,
}

/// A window, seen as `count` lines of `length` numbers of the type `component`.
pub(super) struct Lines {
    pub(super) window: Window,
    pub(super) component: Scalar,
    pub(super) count: u32,
    pub(super) length: u32,
    pub(super) tile: Option<TileLayout>,
}

/// One line, which may be partly outside.
#[derive(Clone, Copy)]
pub(super) struct Line {
    number: Value,
    /// The element that it starts at, if it has any numbers.
    start: Value,
    pub(super) limit: Value,
}

impl Lines {
    pub(super) fn new(
        target: &Capabilities,
        window: Window,
        component: Scalar,
        [count, length]: [u32; 2],
    ) -> Self {
        let tile = window.is_tile.then(|| TileLayout::of(target, component, count, length));
        Self { window, component, count, length, tile }
    }

    pub(super) fn bytes_of(&self, numbers: u32) -> u64 {
        u64::from(numbers) * self.component.bytes()
    }

    /// The widest access that the array's own address allows.
    pub(super) fn max_access_bytes(&self) -> u64 {
        self.window.array.align.min(16)
    }

    /// Whether every line starts at a multiple of so many bytes.
    pub(super) fn test_alignment(
        &self,
        code: &mut Rewriter<'_>,
        context: Context<'_>,
        bytes: u64,
    ) -> Value {
        let unit = self.window.element_bytes();
        let mut is_aligned = Value::bool(bytes <= self.max_access_bytes());
        for value in [self.window.offset, self.window.stride] {
            if !context.alignments.is_multiple(value, unit, bytes) {
                let rest = code.and(value, Value::uint((bytes / unit - 1) as u32));
                let has_none = code.equal(rest, Value::uint(0));
                is_aligned = code.and(is_aligned, has_none);
            }
        }
        is_aligned
    }

    /// Whether all its numbers exist. No step of this wraps around unnoticed.
    pub(super) fn test_bounds(&self, code: &mut Rewriter<'_>) -> Value {
        let Window { length, offset, stride, extent: [lines, line_length], .. } = self.window;
        let last_line = self.bytes_of(self.length).div_ceil(self.window.element_bytes()) as u32;
        let steps = self.count - 1;
        let to_last = code.mul(stride, Value::uint(steps));
        let span = code.add(to_last, Value::uint(last_line));
        let room = code.sub(length, span);
        let conditions = [
            code.less_equal(stride, Value::uint((u32::MAX - last_line) / steps.max(1))),
            code.less_equal(span, length),
            code.less_equal(Value::uint(self.count), lines),
            code.less_equal(Value::uint(self.length), line_length),
            self.window.array.guard.unwrap_or(Value::bool(true)),
            // This one most likely changes in a loop, so it comes last.
            code.less_equal(offset, room),
        ];
        conditions.into_iter().fold(Value::bool(true), |all, one| code.and(all, one))
    }

    fn address(&self, element: Value, scalars: Index, align: u64) -> Address {
        let mut address = Address { guard: None, ..self.window.array.clone() };
        let scalar_bytes = self.window.scalar.bytes();
        address.offset += u64::from(scalars.fixed) * scalar_bytes;
        for (index, stride) in
            [(element, self.window.element_bytes()), (scalars.varying, scalar_bytes)]
        {
            if index != Value::uint(0) {
                address.terms.push(Term { index, stride });
            }
        }
        Address { align, ..address }
    }

    /// The array's scalar that a number of a line starts in.
    fn scalar_of(&self, code: &mut Rewriter<'_>, along: Index) -> Index {
        let own = self.component.bytes() as u32;
        let held = self.window.scalar.bytes() as u32;
        let scaled = code.mul(along.varying, Value::uint((own / held).max(1)));
        let varying = code.binary(Op::Divide, scaled, Value::uint((held / own).max(1)));
        Index { varying, fixed: along.fixed * own / held }
    }

    /// The address of a number, where [`test_bounds`](Self::test_bounds) holds. It must start a scalar of the array.
    pub(super) fn place(
        &self,
        code: &mut Rewriter<'_>,
        line: Index,
        along: Index,
        align: u64,
    ) -> Address {
        if let Some(tile) = self.tile {
            return self.address(Value::uint(0), tile.position(code, line, along), align);
        }
        let Window { offset, stride, .. } = self.window;
        let skipped = code.mul(line.varying, stride);
        let start = code.add(offset, skipped);
        let scalars = self.scalar_of(code, along);
        // Where the array is one of scalars, a thread's lines share one index, and each is one step from that.
        let is_of_scalars = self.window.element_bytes() == self.window.scalar.bytes();
        let (element, scalars) = if is_of_scalars {
            (code.add(start, scalars.varying), Index { varying: Value::uint(0), ..scalars })
        } else {
            (start, scalars)
        };
        let mut address = self.address(element, scalars, align);
        let further = u64::from(line.fixed) * self.window.element_bytes();
        match stride.bits() {
            Some(stride) => address.offset += stride * further,
            None if further > 0 => address.terms.push(Term { index: stride, stride: further }),
            None => {}
        }
        address
    }

    /// Finds how much of a line exists. Its number is below 2^16.
    pub(super) fn line(&self, code: &mut Rewriter<'_>, number: Value) -> Line {
        let Window { length, offset, stride, extent: [lines, line_length], .. } = self.window;
        // The product has 48 bits, so it is made in two halves to see whether it fits.
        let high = code.shift_by(Op::ShiftRight, stride, 16);
        let high = code.mul(high, number);
        let low = code.and(stride, Value::uint(0xffff));
        let low = code.mul(low, number);
        let carry = code.shift_by(Op::ShiftRight, low, 16);
        let high = code.add(high, carry);
        let skipped = code.mul(stride, number);
        let start = code.add(offset, skipped);
        let conditions = [
            code.less(high, Value::uint(1 << 16)),
            code.less_equal(offset, start),
            code.less(start, length),
            code.less(number, lines),
            self.window.array.guard.unwrap_or(Value::bool(true)),
        ];
        let exists = conditions.into_iter().fold(Value::bool(true), |all, one| code.and(all, one));

        let elements = code.sub(length, start);
        let elements = code.min(elements, Value::uint(self.length));
        let room = code.mul(
            elements,
            Value::uint((self.window.element_bytes() / self.component.bytes()) as u32),
        );
        let wanted = code.min(line_length, Value::uint(self.length));
        let limit = code.min(room, wanted);
        Line { number, start, limit: code.select(exists, limit, Value::uint(0)) }
    }

    /// The address of a number of such a line, which is guarded by its limit.
    pub(super) fn guarded_place(
        &self,
        code: &mut Rewriter<'_>,
        line: Line,
        along: Value,
    ) -> Address {
        let align = self.window.scalar.bytes();
        let address = match self.tile {
            Some(_) => self.place(code, line.number.into(), along.into(), align),
            None => {
                let scalars = self.scalar_of(code, along.into());
                self.address(line.start, scalars, align)
            }
        };
        Address { guard: Some(code.less(along, line.limit)), ..address }
    }

    /// Reads the number at an address, which is the one at `along` in its line.
    pub(super) fn read(&self, code: &mut Rewriter<'_>, address: Address, along: Value) -> Value {
        let held = self.window.scalar;
        if held == self.component {
            return code.load(held, address);
        }
        let mut word = Value::uint(0);
        for offset in (0..self.component.bytes()).step_by(held.bytes() as usize) {
            let piece = code.load(held, address.advanced(offset));
            let bits = code.bits_of(piece);
            let bits = code.shift_by(Op::ShiftLeft, bits, 8 * offset as u32);
            word = code.or(word, bits);
        }
        let position = code.and(along, Value::uint(self.numbers_in_scalar() - 1));
        let shift = code.mul(position, Value::uint(self.component.bits()));
        let word = code.binary(Op::ShiftRight, word, shift);
        code.with_bits(word, self.component)
    }

    /// Reads a number of a line, or zero if it does not exist.
    pub(super) fn read_guarded(&self, code: &mut Rewriter<'_>, line: Line, along: Value) -> Value {
        let address = self.guarded_place(code, line, along);
        self.read(code, address, along)
    }

    /// How many numbers one thread must write at once, because they share a scalar of the array.
    pub(super) fn numbers_in_scalar(&self) -> u32 {
        (self.window.scalar.bytes() / self.component.bytes()).max(1) as u32
    }

    /// Writes those of so many neighbouring numbers that exist. The first starts a scalar of the array.
    pub(super) fn write_guarded(
        &self,
        code: &mut Rewriter<'_>,
        line: Line,
        along: Value,
        numbers: &[Value],
    ) {
        let held = self.window.scalar;
        let address = self.guarded_place(code, line, along);
        if held == self.component {
            return code.store(address, numbers[0]);
        }
        let mut word = code.bits_of(numbers[0]);
        let per_scalar = self.numbers_in_scalar();
        let may_end_inside = !self.length.is_multiple_of(per_scalar)
            || self.window.extent[1] != Value::uint(u32::MAX);
        let old = (per_scalar > 1 && may_end_inside).then(|| code.load(held, address.clone()));
        for position in 1..per_scalar {
            let shift = position * self.component.bits();
            let new = numbers.get(position as usize).map_or(Value::uint(0), |&it| code.bits_of(it));
            let mut bits = code.shift_by(Op::ShiftLeft, new, shift);
            if let Some(old) = old {
                let old = code.bits_of(old);
                let kept = code.and(old, Value::uint(((1 << self.component.bits()) - 1) << shift));
                let own = code.add(along, Value::uint(position));
                let exists = code.less(own, line.limit);
                bits = code.select(exists, bits, kept);
            }
            word = code.or(word, bits);
        }
        for offset in (0..self.component.bytes()).step_by(held.bytes() as usize) {
            let bits = code.shift_by(Op::ShiftRight, word, 8 * offset as u32);
            let piece = code.with_bits(bits, held);
            code.store(address.advanced(offset), piece);
        }
    }

    /// The type of an access to so many bytes of the array.
    pub(super) fn access_type(&self, bytes: u64) -> Type {
        Type::with_lanes(self.window.scalar, (bytes / self.window.scalar.bytes()) as u8)
    }
}
