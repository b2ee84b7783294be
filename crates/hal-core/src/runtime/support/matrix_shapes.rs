//! What the matrix units of NVIDIA's and AMD's processors compute. Their APIs do not say.

use crate::MatrixShape;
use crate::Scalar::{self, Bf16, F16, F32, F64, I8, I32, U8};

const fn shape(factor: Scalar, result: Scalar, [m, n, k]: [u16; 3]) -> MatrixShape {
    MatrixShape { factor, result, m, n, k }
}

/// Each generation has those of the last, so each has a start of this list.
const NVIDIA: &[MatrixShape] = &[
    shape(F16, F32, [16, 8, 8]),
    shape(F16, F16, [16, 8, 8]),
    shape(I8, I32, [8, 8, 16]),
    shape(U8, I32, [8, 8, 16]),
    shape(F16, F32, [16, 8, 16]),
    shape(F16, F16, [16, 8, 16]),
    shape(Bf16, F32, [16, 8, 16]),
    shape(I8, I32, [16, 8, 32]),
    shape(U8, I32, [16, 8, 32]),
    shape(F64, F64, [8, 8, 4]),
    shape(F16, F32, [64, 8, 16]),
    shape(Bf16, F32, [64, 8, 16]),
    shape(I8, I32, [64, 8, 32]),
    shape(U8, I32, [64, 8, 32]),
];

const RDNA: &[MatrixShape] = &[
    shape(F16, F32, [16, 16, 16]),
    shape(Bf16, F32, [16, 16, 16]),
    shape(I8, I32, [16, 16, 16]),
    shape(U8, I32, [16, 16, 16]),
];

const fn cdna(byte_depth: u16) -> [MatrixShape; 4] {
    [
        shape(F16, F32, [16, 16, 16]),
        shape(Bf16, F32, [16, 16, 16]),
        shape(I8, I32, [16, 16, byte_depth]),
        shape(F32, F32, [16, 16, 4]),
    ]
}

/// The shapes that PTX has for an architecture such as 90. Those with 64 rows are `wgmma`'s.
pub fn nvidia_matrix_shapes(architecture: u32) -> &'static [MatrixShape] {
    match architecture {
        ..75 => &[],
        75..80 => &NVIDIA[..4],
        90 => NVIDIA,
        _ => &NVIDIA[..10],
    }
}

/// The shapes of an architecture such as 0x1100, with wavefronts of the size that HIP gives it.
pub fn amd_matrix_shapes(architecture: u32) -> &'static [MatrixShape] {
    match architecture {
        0x90a => const { &cdna(16) },
        0x940..=0x950 => const { &cdna(32) },
        0x1100..0x1170 | 0x1200..0x1250 => RDNA,
        _ => &[],
    }
}
