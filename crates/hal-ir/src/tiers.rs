//! The processors for which a kernel is worth compiling apart, where there is no device to ask.

use hal_core::Scalar::{F16, F32, I8, I32, U8, U32};
use hal_core::{Format, MatrixShape, Target};

use crate::analysis::products::Product;
use crate::ir::{IntrinsicOp, Kernel, Op, Ordering, Scalar, Statement};

/// What a target has beyond its format's least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tier {
    architecture: u32,
    matrix_shapes: &'static [MatrixShape],
    subgroup_sizes: [u32; 2],
}

impl Tier {
    /// A target that has it.
    pub fn applied_to(self, mut target: Target) -> Target {
        target.architecture = self.architecture;
        target.matrix_shapes = self.matrix_shapes;
        [target.limits.min_subgroup_size, target.limits.max_subgroup_size] = self.subgroup_sizes;
        target
    }
}

const fn shapes(side: u16, byte_depth: u16) -> [MatrixShape; 4] {
    let halves = MatrixShape { factor: F16, result: F32, m: side, n: side, k: side };
    let bytes = MatrixShape { factor: I8, result: I32, k: byte_depth, ..halves };
    [
        halves,
        MatrixShape { result: F16, ..halves },
        bytes,
        MatrixShape { factor: U8, result: U32, ..bytes },
    ]
}

/// The cooperative matrices of lavapipe, of AMD's drivers and of NVIDIA's.
const VULKAN: [Tier; 3] = [
    Tier { architecture: 0, matrix_shapes: &shapes(8, 8), subgroup_sizes: [8, 8] },
    Tier { architecture: 0, matrix_shapes: &shapes(16, 16), subgroup_sizes: [32, 64] },
    Tier { architecture: 0, matrix_shapes: &shapes(16, 32), subgroup_sizes: [32, 32] },
];

/// The first of NVIDIA's architectures that has instructions for a statement, and then each that has better ones.
fn nvidia_architectures(statement: &Statement) -> &'static [u32] {
    let is_on_tiles = matches!(statement, Statement::Intrinsic(_));
    match (statement, Product::of(statement).map(|product| product.factor)) {
        (_, Some(Scalar::F16 | Scalar::I8 | Scalar::U8)) if is_on_tiles => &[75, 80, 90],
        (_, Some(Scalar::F16 | Scalar::I8 | Scalar::U8)) => &[75, 80],
        (_, Some(Scalar::Bf16)) if is_on_tiles => &[80, 90],
        (_, Some(Scalar::Bf16 | Scalar::F64)) => &[80],
        (Statement::Intrinsic(it), _) if it.op == IntrinsicOp::CopyWindow => &[80],
        (Statement::Compute { result, op: Op::Convert, .. }, _)
            if result.scalar() == Scalar::Bf16 =>
        {
            &[80]
        }
        (Statement::Compute { op: Op::DotBytes, .. }, _) => &[61],
        (Statement::Atomic { ordering, .. }, _) if *ordering != Ordering::Relaxed => &[70],
        _ => &[],
    }
}

/// The oldest tier in which nothing of some kernels is emulated that any has instructions for.
pub fn oldest_native_tier(kernels: &[Kernel], format: Format) -> Tier {
    let of_kernel = |kernel| match format {
        Format::Ptx => {
            let mut oldest = 0;
            Kernel::walk(kernel, |it| {
                oldest = oldest.max(nvidia_architectures(it).first().copied().unwrap_or(0))
            });
            Some(Tier { architecture: oldest, ..Tier::default() })
        }
        // The shapes that AMD's and NVIDIA's drivers share come after lavapipe's.
        Format::SpirV => tiers(kernel, format).get(2).copied(),
        _ => tiers(kernel, format).get(1).copied(),
    };
    kernels.iter().filter_map(of_kernel).max_by_key(|tier| tier.architecture).unwrap_or_default()
}

/// The tiers in which a kernel has other code, from the least on. The first runs on every device of the format.
pub fn tiers(kernel: &Kernel, format: Format) -> Vec<Tier> {
    let mut numbers = std::collections::BTreeSet::from([0]);
    let mut has_product = false;
    kernel.walk(|statement| {
        let is_product = Product::of(statement).is_some();
        has_product |= is_product;
        if format == Format::Ptx {
            numbers.extend(nvidia_architectures(statement));
        } else if format == Format::HipCpp
            && (is_product || matches!(statement, Statement::Compute { op: Op::DotBytes, .. }))
        {
            numbers.extend([0x90a, 0x940, 0x1100, 0x1200]);
        }
    });
    let numbered = numbers.into_iter().map(|architecture| Tier { architecture, ..Tier::default() });
    numbered.chain(VULKAN.into_iter().filter(|_| has_product && format == Format::SpirV)).collect()
}
