//! How `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store` reach memory.
//!
//! The matrix is cut into *pieces*, each of which one lane accesses as a vector. A warp takes 32 of them in a
//! *pass*. The rest of the instruction only rearranges registers, between the pieces and the fragment.

use super::fragment::Fragment;
use crate::ir::{Form, Matrix, Modifier, Opcode, Type};
use crate::semantics::{Mask, WARP_SIZE};

const MAX_PIECE_BITS: usize = 128;

/// How the matrix of a `wmma` lies in memory: as lines, which are its rows or its columns.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    count: usize,
    /// How many elements each has, which is also the stride that an instruction may leave out.
    pub length: usize,
    element_bits: u64,
    piece_bytes: u64,
}

impl Lines {
    /// How far from the matrix's address a lane's piece is, if the lines are `stride` elements apart.
    /// Neighbouring lanes take neighbouring lines, as they do in `ldmatrix`.
    #[inline]
    pub fn offset(self, pass: usize, lane: usize, stride: u32) -> u64 {
        let piece = pass * WARP_SIZE + lane;
        let [column, line] = [piece / self.count, piece % self.count].map(|it| it as u64);
        line * u64::from(stride) * self.element_bits / 8 + column * self.piece_bytes
    }
}

/// What an instruction moves between memory and a fragment.
#[derive(Clone, Debug)]
pub struct Movement {
    /// How the instruction's operand holds the matrix.
    pub fragment: Fragment,
    /// How the registers of all the passes together hold it.
    pub pieces: Fragment,
    /// The type of those registers.
    pub word: Type,
    /// How many of them a piece has.
    pub piece_words: usize,
    /// Where the pieces are. It is `None` if each lane gives the address of its own.
    pub lines: Option<Lines>,
    piece_count: usize,
}

impl Movement {
    /// `None` for an instruction whose elements are packed or converted on the way.
    pub fn of(form: &Form) -> Option<Self> {
        if matches!(form.opcode, Opcode::WmmaLoad | Opcode::WmmaStore) {
            return Some(Self::of_wmma(form));
        }
        let tiles = form.repeat as usize;
        (form.types[..] == [Type::B16]).then(|| Self {
            fragment: Fragment::of_tiles(tiles, form.has_component("trans")),
            pieces: Fragment::of_pieces(Type::B16, 8 * tiles, 8, |row, column| 8 * row + column),
            word: Type::B32,
            piece_words: 4,
            lines: None,
            piece_count: 8 * tiles,
        })
    }

    fn of_wmma(form: &Form) -> Self {
        let matrix = match form.which(&[Modifier::A, Modifier::B]) {
            Some(Modifier::A) => Matrix::A,
            Some(_) => Matrix::B,
            None => Matrix::C,
        };
        let ty = form.ty();
        let bits = ty.bits() as usize;
        let [rows, columns] = form.shape.of(matrix);
        let is_by_columns = form.has(Modifier::Col);
        let [count, length] = if is_by_columns { [columns, rows] } else { [rows, columns] };
        let piece_length = length.min(MAX_PIECE_BITS / bits);
        let piece_count = count * length / piece_length;
        let index = |piece: usize, element: usize| {
            let line = piece % count;
            let along = piece / count * piece_length + element;
            if is_by_columns { along * count + line } else { line * length + along }
        };
        let word = if bits == 64 { Type::B64 } else { Type::B32 };
        let piece_bytes = (piece_length * bits / 8) as u64;
        Self {
            fragment: Fragment::new(form, form.shape, matrix, ty),
            pieces: Fragment::of_pieces(ty, piece_count, piece_length, index),
            word,
            piece_words: piece_length * bits / word.bits() as usize,
            lines: Some(Lines { count, length, element_bits: bits as u64, piece_bytes }),
            piece_count,
        }
    }

    /// The size of a piece, which its address is aligned to.
    pub fn piece_bytes(&self) -> u32 {
        self.piece_words as u32 * self.word.bytes()
    }

    /// For each pass, the lanes that have a piece.
    pub fn passes(&self) -> impl Iterator<Item = Mask> + use<> {
        let count = self.piece_count;
        let firsts = (0..count).step_by(WARP_SIZE);
        firsts.map(move |first| Mask::MAX >> (first + WARP_SIZE).saturating_sub(count))
    }
}
