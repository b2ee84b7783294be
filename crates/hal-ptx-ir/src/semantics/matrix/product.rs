//! The arithmetic of D = A × B + C.
//!
//! The ISA leaves open in what order and how precisely floats are summed. Here each sum is taken in `f64`
//! and is rounded once, which is at least as precise as any GPU.

use std::ops::Range;

use rustc_apfloat::Round;

use super::fragment::{Fragment, is_in_quarters};
use crate::ir::{Form, Matrix, Modifier, Opcode, Shape, Type};
use crate::semantics::format::{Format, elements, rounding};
use crate::semantics::narrow::Minifloat;

/// How many warps run a `wgmma` together. Each computes its own rows.
pub const WARPGROUP_WARPS: usize = 4;

/// What one warp computes in a matrix instruction.
#[derive(Clone, Debug)]
pub struct Product {
    /// The shape of the warp's part.
    pub shape: Shape,
    /// The left factor.
    pub a: Fragment,
    /// The right factor.
    pub b: Fragment,
    /// The addend.
    pub c: Fragment,
    /// The result.
    pub d: Fragment,
    /// Whether it counts the bits that differ, and not those that are both set.
    is_xor: bool,
    saturates: bool,
    round: Round,
}

/// The exact value of each element.
fn decode(ty: Type, dense: &[u64]) -> Vec<f64> {
    let all = |value_of: &dyn Fn(u64) -> f64| dense.iter().map(|&bits| value_of(bits)).collect();
    if let Some((format, _)) = elements(ty) {
        return dense.iter().map(|&bits| format.to_f64(bits)).collect();
    }
    if let Some(minifloat) = Minifloat::element_of(ty) {
        // A 4-bit float lies in the middle of its byte.
        return all(&|bits| minifloat.decode(if ty == Type::E2m1 { bits >> 2 } else { bits }));
    }
    match ty {
        // The last thirteen bits are cut off, and not rounded.
        Type::Tf32 => all(&|bits| Format::F32.to_f64(bits & !0x1fff)),
        Type::S4 => all(&|bits| f64::from((bits as i8) << 4 >> 4)),
        _ => all(&|bits| ty.extend(bits) as i64 as f64),
    }
}

impl Product {
    /// `None` for a product of sparse or scaled matrices.
    pub fn of(form: &Form) -> Option<Self> {
        if form.is_sparse() || form.has_component("block_scale") {
            return None;
        }
        let [d, a, b, c] = match form.types[..] {
            // `wmma` on halves names only the result and the addend, and `wgmma` has no addend of its own.
            [d, c] => [d, Type::F16, Type::F16, c],
            [d, a, b] => [d, a, b, d],
            [d, a, b, c] => [d, a, b, c],
            _ => return None,
        };
        let mut shape = form.shape;
        if form.opcode == Opcode::WgmmaMma {
            shape.m /= WARPGROUP_WARPS as u32;
        }
        Some(Self {
            shape,
            a: Fragment::new(form, shape, Matrix::A, a),
            b: Fragment::new(form, shape, Matrix::B, b),
            c: Fragment::new(form, shape, Matrix::C, c),
            d: Fragment::new(form, shape, Matrix::C, d),
            is_xor: form.has(Modifier::Xor),
            saturates: form.has(Modifier::Satfinite),
            round: rounding(form),
        })
    }

    /// How many multiply-adds a warp makes in an instruction of this form.
    pub fn multiply_adds(form: &Form) -> u64 {
        let Shape { m, n, k } = form.shape;
        let all = u64::from(m * n * k);
        match form.opcode {
            Opcode::WgmmaMma => all / WARPGROUP_WARPS as u64,
            _ if is_in_quarters(form) => 4 * all,
            _ => all,
        }
    }

    /// The rows of A, or else the columns of B, that a warp with this index in its warpgroup reads.
    pub fn lines(&self, is_left: bool, warp: usize) -> Range<usize> {
        let [m, n] = self.shape.of(Matrix::C);
        if is_left { warp * m..(warp + 1) * m } else { 0..n }
    }

    /// Computes the dense result from dense matrices. With `negates`, the product is subtracted.
    #[inline(always)]
    pub fn multiply(&self, a: &[u64], b: &[u64], c: &[u64], negates: bool) -> Vec<u64> {
        let [m, k] = self.shape.of(Matrix::A);
        let n = self.shape.n as usize;
        let a = decode(self.a.ty, a);
        let b = decode(self.b.ty, b);
        let mut sums = decode(self.c.ty, c);
        for (row, (sums, a)) in sums.chunks_mut(n).zip(a.chunks(k)).enumerate() {
            // Where there are several products, their matrices follow each other.
            let b = &b[row / m * k * n..];
            for (&a, b) in a.iter().zip(b.chunks(n)) {
                self.add_row(sums, if negates { -a } else { a }, b);
            }
        }
        sums.into_iter().map(|sum| self.encode(sum)).collect()
    }

    /// Given dense matrices that are zero but for some marked elements, sets all the bits of those elements of
    /// the result that depend on any of them.
    pub fn spread_marks(&self, a: &[u64], b: &[u64], c: &[u64]) -> Vec<u64> {
        let [m, k] = self.shape.of(Matrix::A);
        let n = self.shape.n as usize;
        let is_marked = |index: usize| {
            let [row, column] = [index / n, index % n];
            let b = &b[row / m * k * n..];
            c[index] != 0 || (0..k).any(|depth| a[row * k + depth] | b[depth * n + column] != 0)
        };
        (0..c.len()).map(|index| if is_marked(index) { u64::MAX } else { 0 }).collect()
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut [f64], a: f64, b: &[f64]) {
        let pairs = sums.iter_mut().zip(b);
        if self.is_xor {
            pairs.for_each(|(sum, b)| *sum += (a - b).abs());
        } else if self.d.ty != Type::F64 {
            // An `f64` holds the product of any two narrower elements exactly.
            pairs.for_each(|(sum, b)| *sum += a * b);
        } else if self.round == Round::NearestTiesToEven {
            pairs.for_each(|(sum, &b)| *sum = a.mul_add(b, *sum));
        } else {
            for (sum, &b) in pairs {
                let sources = [a, b, *sum].map(f64::to_bits);
                *sum = f64::from_bits(Format::F64.arithmetic(Opcode::Fma, sources, self.round));
            }
        }
    }

    #[inline]
    fn encode(&self, sum: f64) -> u64 {
        match elements(self.d.ty) {
            Some((format, _)) if self.saturates => {
                let max = format.max_finite();
                format.nearest(if sum.is_nan() { 0.0 } else { sum.clamp(-max, max) })
            }
            Some((format, _)) => format.nearest(sum),
            None if self.saturates => sum as i32 as u64,
            None => sum as i64 as u64,
        }
    }
}
