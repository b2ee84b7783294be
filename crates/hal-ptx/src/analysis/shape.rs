//! The block that a kernel is run with: given, declared, or guessed.

use foldhash::HashSet;
use hal_ptx_ir::ir::{FunctionId, Module, Operand, Special, Symbol};
use hal_ptx_ir::signature::{MAX_BLOCK_THREADS, threads_of};

pub(super) type Shape = [u32; 3];

/// By how many axes a kernel reads, with the likeliest first. Most that read all three only do
/// so to number their threads.
const COMMON: [&[Shape]; 4] = [
    &[[1, 1, 1], [32, 1, 1], [256, 1, 1]],
    &[[256, 1, 1], [128, 1, 1], [64, 1, 1], [32, 1, 1], [512, 1, 1], [1024, 1, 1], [16, 1, 1]],
    &[
        [16, 16, 1],
        [32, 8, 1],
        [8, 8, 1],
        [32, 4, 1],
        [32, 32, 1],
        [32, 16, 1],
        [4, 4, 1],
        [256, 1, 1],
        [32, 1, 1],
    ],
    &[
        [256, 1, 1],
        [8, 8, 4],
        [4, 4, 4],
        [8, 8, 8],
        [16, 16, 1],
        [32, 8, 1],
        [128, 1, 1],
        [32, 1, 1],
    ],
];

/// By function, how many axes of the block it reads itself.
pub(super) fn axes_read(module: &Module) -> Vec<u8> {
    let axes = |operand: &Operand| match *operand {
        Operand::Special(Special::Tid, axis @ ..3) => axis + 1,
        Operand::Special(
            Special::Laneid
            | Special::Warpid
            | Special::LanemaskEq
            | Special::LanemaskLt
            | Special::LanemaskLe,
            _,
        ) => 1,
        _ => 0,
    };
    module
        .functions
        .iter()
        .map(|function| {
            function.operands.iter().chain(&function.members).map(axes).max().unwrap_or(0)
        })
        .collect()
}

/// The same for a kernel and what it calls, as far as `steps` lets that be followed.
fn axes_of(module: &Module, axes: &[u8], kernel: FunctionId, mut steps: usize) -> u8 {
    let (mut seen, mut pending, mut most) = (HashSet::default(), vec![kernel], 0);
    while let Some(id) = pending.pop().map(|id| module.definition(id)) {
        most = most.max(axes[id.0 as usize]);
        let references = &module.function(id).references;
        pending.extend(references.iter().take(steps).filter_map(|&symbol| match symbol {
            Symbol::Function(callee) if seen.insert(callee) => Some(callee),
            _ => None,
        }));
        steps = steps.saturating_sub(references.len());
    }
    most
}

/// One shape if it is known, and else several to try. None if no block can be launched.
pub(super) fn candidates(
    module: &Module,
    axes: &[u8],
    id: FunctionId,
    given: Option<Shape>,
) -> Vec<Shape> {
    let kernel = module.function(id);
    let most = kernel.max_block.map_or(u32::MAX, threads_of);
    let axes = axes_of(module, axes, id, 1024 + kernel.instructions.len());
    let mut shapes = match (
        kernel.required_block.or(given.filter(|&block| threads_of(block) <= most)),
        kernel.max_block,
    ) {
        (Some(block), _) => vec![block],
        // `__launch_bounds__` gives only the product.
        (None, Some([threads @ 8..=MAX_BLOCK_THREADS, 1, 1])) if axes > 1 => {
            let widths =
                [16, 32, 8, 64, 4, threads].into_iter().filter(|width| threads % width == 0);
            let mut shapes: Vec<_> = widths.map(|width| [width, threads / width, 1]).collect();
            shapes.extend(
                [8, 4]
                    .into_iter()
                    .filter(|side| axes > 2 && threads % (side * side) == 0)
                    .map(|side| [side, side, threads / (side * side)]),
            );
            // Most kernels that read all three axes only do so to number their threads.
            shapes.sort_by_key(|shape| axes > 2 && shape[1] > 1);
            shapes.dedup();
            shapes
        }
        // The largest bound there is says that the kernel may be launched so, not that it is.
        (None, Some([MAX_BLOCK_THREADS, 1, 1])) => {
            [1024, 512, 256, 128].map(|threads| [threads, 1, 1]).to_vec()
        }
        (None, Some(block)) if most <= MAX_BLOCK_THREADS => vec![block],
        _ => COMMON[usize::from(axes)].to_vec(),
    };
    shapes.retain(|&shape| (1..=MAX_BLOCK_THREADS).contains(&threads_of(shape)));
    shapes
}

/// How well a block suits a kernel's shared arrays.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fit {
    /// The words of static shared memory that it declares, and that were written.
    pub(super) declared: u64,
    pub(super) written: u64,
    /// Accesses by one lane, and how many of those made no sense.
    pub(super) accesses: u64,
    pub(super) strays: u64,
}

impl Fit {
    pub(super) fn fills_its_arrays(self) -> bool {
        self.written * 4 >= self.declared * 3
    }

    /// Lower is better. A few strays are a bug, but many show the wrong block.
    pub(super) fn rank(self, misfits: usize) -> impl Ord {
        let stray_share = self.strays * 16 / self.accesses.max(1);
        let unused_share = 4 - self.written.min(self.declared) * 4 / self.declared.max(1);
        (stray_share, if self.fills_its_arrays() { 0 } else { unused_share }, misfits)
    }
}
