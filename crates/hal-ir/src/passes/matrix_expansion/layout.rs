//! Which thread holds which element of a matrix.
//!
//! Each bit of a thread's number is one bit of a row's number or of a column's, or else tells apart threads that
//! hold copies. A thread has every element whose row and column agree with it in those bits. All of NVIDIA's and
//! AMD's layouts have this form.

use crate::compute::Compute;
use crate::ir::{Op, Value};

pub(super) const ROWS: usize = 0;
pub(super) const COLUMNS: usize = 1;

/// What one bit of a thread's number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bit {
    /// It is the bit with this value, of the coordinate along an axis.
    Of {
        axis: usize,
        value: u32,
    },
    Copy,
}

pub(super) const fn row(value: u32) -> Bit {
    Bit::Of { axis: ROWS, value }
}

pub(super) const fn column(value: u32) -> Bit {
    Bit::Of { axis: COLUMNS, value }
}

/// The bits, from the lowest on. Any higher ones tell copies apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Layout(pub(super) Vec<Bit>);

impl Layout {
    /// Adds bits until there are so many, each where a thread still has most. `unit` is the size of the blocks
    /// that stay whole, and the result divides `size` evenly.
    pub(super) fn spread(mut self, bits: u32, size: [u32; 2], unit: [u32; 2]) -> Self {
        let first_new = self.0.len();
        while self.0.len() < bits as usize {
            let candidate = |axis: usize| {
                let taken = self.mask(axis) | (unit[axis] - 1);
                let value = 1 << taken.trailing_ones();
                let share = size[axis] >> self.mask(axis).count_ones();
                size[axis].is_multiple_of(2 * value).then_some((share, Bit::Of { axis, value }))
            };
            let best =
                [ROWS, COLUMNS].into_iter().filter_map(candidate).max_by_key(|&(share, _)| share);
            self.0.push(best.map_or(Bit::Copy, |(_, bit)| bit));
        }
        // Neighbouring threads then have neighbouring columns.
        self.0[first_new..].sort_by_key(|bit| match *bit {
            Bit::Of { axis, .. } => COLUMNS - axis,
            Bit::Copy => 2,
        });
        self
    }

    pub(super) fn transposed(&self) -> Self {
        self.map(|axis, value| Bit::Of { axis: 1 - axis, value })
    }

    /// The layout in which the threads that differ only along an axis have copies.
    pub(super) fn without(&self, dropped: usize) -> Self {
        self.map(|axis, value| if axis == dropped { Bit::Copy } else { Bit::Of { axis, value } })
    }

    fn map(&self, new: impl Fn(usize, u32) -> Bit) -> Self {
        let of_bit = |bit: &Bit| {
            if let Bit::Of { axis, value } = *bit { new(axis, value) } else { Bit::Copy }
        };
        Self(self.0.iter().map(of_bit).collect())
    }

    /// The position in a thread's number and the value in a coordinate, of each bit along an axis.
    pub(super) fn bits_along(&self, wanted: usize) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(&self.0).filter_map(move |(position, bit)| match *bit {
            Bit::Of { axis, value } if axis == wanted => Some((position, value)),
            _ => None,
        })
    }

    /// The bits of a coordinate that the thread's number decides.
    pub(super) fn mask(&self, axis: usize) -> u32 {
        self.bits_along(axis).fold(0, |mask, (_, value)| mask | value)
    }

    /// The bits of a thread's number that do not just tell copies apart.
    pub(super) fn owner_mask(&self) -> u32 {
        let positions = self.bits_along(ROWS).chain(self.bits_along(COLUMNS));
        positions.fold(0, |mask, (position, _)| mask | 1 << position)
    }

    /// Whether every thread has as many elements of a matrix as the others.
    pub(super) fn divides(&self, size: [u32; 2]) -> bool {
        [ROWS, COLUMNS]
            .into_iter()
            .all(|axis| size[axis].is_multiple_of((self.mask(axis) + 1).next_power_of_two()))
    }

    /// The coordinates along an axis that thread 0 has, of those that are multiples of `step`.
    pub(super) fn starts(&self, axis: usize, size: u32, step: u32) -> Vec<u32> {
        let mask = self.mask(axis);
        (0..size).step_by(step as usize).filter(|start| start & mask == 0).collect()
    }

    /// What a thread adds to those.
    pub(super) fn offset(&self, code: &mut impl Compute, thread: Value, axis: usize) -> Value {
        move_bits(
            code,
            thread,
            self.bits_along(axis).map(|(position, value)| (position, value.ilog2())),
        )
    }
}

/// Takes some bits of a `u32` from one position each to another, and leaves out the rest.
pub(super) fn move_bits(
    code: &mut impl Compute,
    value: Value,
    moves: impl Iterator<Item = (u32, u32)>,
) -> Value {
    // Bits that move equally far go together.
    let mut masks = std::collections::BTreeMap::<i32, u32>::new();
    for (from, to) in moves {
        *masks.entry(to as i32 - from as i32).or_default() |= 1 << to;
    }
    masks.into_iter().fold(Value::uint(0), |moved, (distance, mask)| {
        let op = if distance < 0 { Op::ShiftRight } else { Op::ShiftLeft };
        let shifted = code.shift_by(op, value, distance.unsigned_abs());
        let bits = code.and(shifted, Value::uint(mask));
        code.add(moved, bits)
    })
}
