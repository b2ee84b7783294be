//! The matrices that threads hold together, and the tiles in workgroup memory that those are products of.

use hal_ir::{Role, Scope};

use super::scalar::ScalarType;

/// The name of each kind of fragment.
pub(crate) const FRAGMENT_KINDS: [(&str, Scope, Role); 4] = [
    ("subgroup_matrix_left", Scope::Subgroup, Role::Left),
    ("subgroup_matrix_right", Scope::Subgroup, Role::Right),
    ("subgroup_matrix_result", Scope::Subgroup, Role::Accumulator),
    ("workgroup_matrix", Scope::Workgroup, Role::Accumulator),
];

/// A matrix in workgroup memory, whose arrangement there belongs to the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tile {
    pub(crate) scalar: ScalarType,
    pub(crate) rows: u32,
    pub(crate) columns: u32,
}

/// Whether neighbours in memory are in one row of a matrix, or in one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Majorness {
    RowMajor,
    ColMajor,
}

impl Majorness {
    /// Turns a row and a column into a line of memory and a position along it, or the other way round.
    pub(crate) fn in_lines<T>(self, [row, column]: [T; 2]) -> [T; 2] {
        if self == Self::ColMajor { [column, row] } else { [row, column] }
    }
}
