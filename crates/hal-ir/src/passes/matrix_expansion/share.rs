//! The elements that one thread holds of a matrix, and moving them to other lanes.

use foldhash::HashMap;

use super::layout::{Bit, COLUMNS, Layout, ROWS, move_bits};
use crate::compute::Compute;
use crate::ir::{Op, Scalar, SubgroupOp, Type, Value};
use crate::rewrite::Rewriter;

/// How a matrix of one type is held.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Arrangement {
    pub(super) layout: Layout,
    pub(super) size: [u32; 2],
    pub(super) scalar: Scalar,
    /// The rows and the columns that one part covers. If that is several elements, they fill a `u32`.
    pub(super) part_size: [u32; 2],
}

impl Arrangement {
    /// One with a part for each element.
    pub(super) fn plain(layout: Layout, size: [u32; 2], scalar: Scalar) -> Self {
        Self { layout, size, scalar, part_size: [1; 2] }
    }

    pub(super) fn is_packed(&self) -> bool {
        self.part_size != [1; 2]
    }

    pub(super) fn part_type(&self) -> Type {
        if self.is_packed() { Scalar::U32 } else { self.scalar }.into()
    }

    /// Where thread 0's parts start along an axis.
    pub(super) fn starts(&self, axis: usize) -> Vec<u32> {
        self.layout.starts(axis, self.size[axis], self.part_size[axis])
    }

    /// The row and the column of each of thread 0's parts, row by row.
    pub(super) fn places(&self) -> Vec<[u32; 2]> {
        let columns = self.starts(COLUMNS);
        let of_row = |row| columns.iter().map(move |&column| [row, column]);
        self.starts(ROWS).into_iter().flat_map(of_row).collect()
    }

    /// The same for each element of the part at a place.
    fn places_in(&self, [row, column]: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
        let [rows, columns] = self.part_size;
        (0..rows * columns).map(move |index| [row + index % rows, column + index / rows])
    }

    /// Each part, by its place.
    pub(super) fn by_place(&self, parts: &[Value]) -> HashMap<[u32; 2], Value> {
        self.places().into_iter().zip(parts.iter().copied()).collect()
    }

    /// Makes the parts from the element at each of thread 0's places.
    pub(super) fn pack(
        &self,
        code: &mut Rewriter<'_>,
        mut element: impl FnMut(&mut Rewriter<'_>, [u32; 2]) -> Value,
    ) -> Vec<Value> {
        let mut parts = Vec::new();
        for place in self.places() {
            let elements: Vec<_> = self.places_in(place).map(|it| element(code, it)).collect();
            let known = elements
                .iter()
                .rev()
                .try_fold(0, |word, it| Some(word << self.scalar.bits().min(32) | it.bits()?));
            parts.push(match known {
                _ if !self.is_packed() => elements[0],
                Some(word) => Value::uint(word as u32),
                None => {
                    let vector = code.construct(&elements);
                    code.compute(Op::Bitcast, Scalar::U32, &[vector])
                }
            });
        }
        parts
    }

    pub(super) fn unpack(&self, code: &mut Rewriter<'_>, parts: &[Value]) -> Share {
        let mut elements = HashMap::default();
        for (place, mut part) in self.places().into_iter().zip(parts.iter().copied()) {
            if self.is_packed() {
                let lanes = self.part_size[ROWS] * self.part_size[COLUMNS];
                part = code.compute(Op::Bitcast, Type::Vector(self.scalar, lanes as u8), &[part]);
            }
            elements.extend(self.places_in(place).zip(code.lanes(part)));
        }
        Share { layout: self.layout.clone(), size: self.size, elements }
    }
}

/// A thread's elements, each under the place that thread 0 has it at.
pub(super) struct Share {
    pub(super) layout: Layout,
    pub(super) size: [u32; 2],
    pub(super) elements: HashMap<[u32; 2], Value>,
}

/// Each number whose bits are some of a mask's.
fn subsets(mask: u32) -> impl Iterator<Item = u32> + Clone {
    (0..=mask).filter(move |bits| bits & !mask == 0)
}

impl Share {
    /// The same matrix in another layout. Only the bits of a lane's number may differ between the two.
    ///
    /// A lane finds which other has the element that it wants. Which of that one's elements it is may depend on
    /// the lane too, so each candidate is shuffled, and the lane selects its own.
    pub(super) fn moved(self, code: &mut Rewriter<'_>, lane: Value, layout: &Layout) -> Self {
        if self.layout == *layout {
            return self;
        }
        let offsets = [ROWS, COLUMNS].map(|axis| layout.offset(code, lane, axis));
        let stays = (0..)
            .zip(&self.layout.0)
            .all(|(position, bit)| *bit == Bit::Copy || layout.0.get(position) == Some(bit));
        let undecided = [ROWS, COLUMNS].map(|axis| layout.mask(axis) & !self.layout.mask(axis));
        let mut elements = HashMap::default();
        for place in Arrangement::plain(layout.clone(), self.size, Scalar::U32).places() {
            let mut holder = Value::uint(0);
            for axis in [ROWS, COLUMNS] {
                let coordinate = code.add(offsets[axis], Value::uint(place[axis]));
                let moves =
                    self.layout.bits_along(axis).map(|(position, value)| (value.ilog2(), position));
                let bits = move_bits(code, coordinate, moves);
                holder = code.add(holder, bits);
            }
            let mut chosen = None;
            for more in subsets(undecided[ROWS])
                .flat_map(|row| subsets(undecided[COLUMNS]).map(move |it| [row, it]))
            {
                let source = [ROWS, COLUMNS]
                    .map(|axis| (place[axis] | more[axis]) & !self.layout.mask(axis));
                let own = self.elements[&source];
                let candidate =
                    if stays { own } else { exchange(code, SubgroupOp::Shuffle, own, holder) };
                let [is_row, is_column] = [ROWS, COLUMNS].map(|axis| {
                    let bits = code.and(offsets[axis], Value::uint(undecided[axis]));
                    code.equal(bits, Value::uint(more[axis]))
                });
                let is_own = code.and(is_row, is_column);
                chosen =
                    Some(chosen.map_or(candidate, |other| code.select(is_own, candidate, other)));
            }
            elements.extend(chosen.map(|element| (place, element)));
        }
        Self { layout: layout.clone(), size: self.size, elements }
    }
}

/// Shuffles a number of any type.
pub(super) fn exchange(
    code: &mut Rewriter<'_>,
    op: SubgroupOp,
    value: Value,
    lane: Value,
) -> Value {
    if value.ty.bytes() >= 4 {
        return code.subgroup(op, &[value, lane]);
    }
    let bits = code.bits_of(value);
    let bits = code.subgroup(op, &[bits, lane]);
    code.with_bits(bits, value.scalar())
}
