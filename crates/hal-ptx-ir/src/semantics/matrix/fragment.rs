//! Which lane holds which element of a matrix.

use crate::ir::{Form, Matrix, Opcode, Shape, Type};
use crate::semantics::WARP_SIZE;

/// A register in all the lanes.
type Lanes = [u64; WARP_SIZE];

/// Whether this is the first `mma`, which computes four products at once, each in a quarter of the warp.
pub(super) fn is_in_quarters(form: &Form) -> bool {
    form.opcode == Opcode::Mma && form.shape.k == 4 && form.types.contains(&Type::F16)
}

/// How a matrix is spread over a warp's registers.
#[derive(Clone, Debug)]
pub struct Fragment {
    /// The type of its elements.
    pub ty: Type,
    /// The bits that each element takes in a register.
    bits: u32,
    /// For each element that a lane holds, from the lowest bits of the first register on, its index in
    /// the dense matrix for each lane. A lane that holds nothing there has an index past the end.
    indices: Vec<[u16; WARP_SIZE]>,
}

impl Fragment {
    /// The fragment of a matrix of `ty`, in an instruction of which each warp computes `shape`.
    ///
    /// The ISA leaves the fragments of `wmma` open. They get the arrangement of `mma`, as on an A100.
    pub fn new(form: &Form, shape: Shape, matrix: Matrix, ty: Type) -> Self {
        // A 4-bit float is padded to a byte.
        let bits = if ty == Type::E2m1 { 8 } else { ty.bits() };
        let [rows, columns] = shape.of(matrix);
        let products = if is_in_quarters(form) { 4 } else { 1 };
        let index = |element: usize, lane: usize| {
            if products == 1 {
                let [row, column] = position([rows, columns], matrix, bits, element, lane);
                row * columns + column
            } else {
                let [row, column] = position_in_quarter(form, matrix, bits, element, lane);
                (lane / 4 % 4 * rows + row) * columns + column
            }
        };
        Self::from_fn(ty, bits, products * rows * columns / WARP_SIZE, index)
    }

    /// Some 8×8 tiles of 16-bit elements, with one in each register, as `ldmatrix` and `movmatrix` have them.
    pub fn of_tiles(tiles: usize, is_transposed: bool) -> Self {
        Self::from_fn(Type::B16, 16, 2 * tiles, |element, lane| {
            let line = lane / 4;
            let along = lane % 4 * 2 + element % 2;
            element / 2 * 64 + if is_transposed { along * 8 + line } else { line * 8 + along }
        })
    }

    /// Pieces of `length` elements, which are dealt to the lanes in turn. `index` takes a piece and an element.
    pub(super) fn of_pieces(
        ty: Type,
        count: usize,
        length: usize,
        index: impl Fn(usize, usize) -> usize,
    ) -> Self {
        Self::from_fn(ty, ty.bits(), count.div_ceil(WARP_SIZE) * length, |element, lane| {
            let piece = element / length * WARP_SIZE + lane;
            if piece < count { index(piece, element % length) } else { u16::MAX.into() }
        })
    }

    fn from_fn(
        ty: Type,
        bits: u32,
        per_lane: usize,
        index: impl Fn(usize, usize) -> usize,
    ) -> Self {
        let of_element = |element| std::array::from_fn(|lane| index(element, lane) as u16);
        Self { ty, bits, indices: (0..per_lane).map(of_element).collect() }
    }

    /// How many elements the dense matrix has.
    pub fn elements(&self) -> usize {
        self.indices.len() * WARP_SIZE
    }

    fn per_register(&self) -> usize {
        32usize.div_ceil(self.bits as usize)
    }

    fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Gathers the dense matrix from its registers. Any past the last that it needs are copies.
    pub fn unpack<'a>(&self, registers: impl Iterator<Item = &'a Lanes>) -> Vec<u64> {
        let mut dense = vec![0; self.elements()];
        for (register, elements) in registers.zip(self.indices.chunks(self.per_register())) {
            for (shift, indices) in (0..).step_by(self.bits as usize).zip(elements) {
                for (&index, value) in indices.iter().zip(register) {
                    if let Some(element) = dense.get_mut(usize::from(index)) {
                        *element = value >> shift & self.mask();
                    }
                }
            }
        }
        dense
    }

    /// The register with this index, for a dense matrix.
    pub fn pack(&self, dense: &[u64], register: usize) -> Lanes {
        let first = register * self.per_register() % self.indices.len();
        let elements = &self.indices[first..][..self.per_register()];
        let mut lanes = [0; WARP_SIZE];
        for (shift, indices) in (0..).step_by(self.bits as usize).zip(elements) {
            for (value, &index) in lanes.iter_mut().zip(indices) {
                *value |= dense.get(usize::from(index)).map_or(0, |it| it & self.mask()) << shift;
            }
        }
        lanes
    }
}

/// The row and the column of a lane's element.
///
/// Each four lanes share a row of A or C, or a column of B. A register of the whole warp is thus a tile
/// of eight such lines, and the tiles go down the matrix first.
fn position(
    [rows, _]: [usize; 2],
    matrix: Matrix,
    bits: u32,
    element: usize,
    lane: usize,
) -> [usize; 2] {
    let per_lane = if matrix == Matrix::C { 2 } else { 32usize.div_ceil(bits as usize) };
    let tile = element / per_lane;
    let line = lane / 4;
    let along = lane % 4 * per_lane + element % per_lane;
    let ([height, width], [row, column]) = if matrix == Matrix::B {
        ([4 * per_lane, 8], [along, line])
    } else {
        ([8, 4 * per_lane], [line, along])
    };
    let tiles_down = rows / height;
    [tile % tiles_down * height + row, tile / tiles_down * width + column]
}

/// The same within one of four products. Each has four lanes of the lower half-warp and four of the upper.
fn position_in_quarter(
    form: &Form,
    matrix: Matrix,
    bits: u32,
    element: usize,
    lane: usize,
) -> [usize; 2] {
    let upper = lane / 16 * 4;
    let mut layouts = form.mnemonic.split('.').filter(|it| matches!(*it, "row" | "col"));
    let is_by_rows = layouts.nth(usize::from(matrix == Matrix::B)) == Some("row");
    match matrix {
        Matrix::A if is_by_rows => [lane % 4 + upper, element],
        Matrix::A => [element + upper, lane % 4],
        Matrix::B if is_by_rows => [lane % 4, element + upper],
        Matrix::B => [element, lane % 4 + upper],
        Matrix::C if bits == 16 => [lane % 4 + upper, element],
        Matrix::C => [(lane & 1) + (element & 2) + upper, (element & 5) + (lane & 2)],
    }
}
