//! The shape of block that a kernel is run with, which is given, declared or guessed.

use foldhash::HashSet;
use hal_ptx_ir::ir::{Function, FunctionId, Module, Operand, Special, Symbol};
use hal_ptx_ir::signature::{MAX_BLOCK_THREADS, threads_of};

pub(super) type Shape = [u32; 3];

/// The usual shapes, by how many axes a kernel reads, with the likeliest first. Most kernels that read
/// all three only do so to number their threads.
const COMMON_SHAPES: [&[Shape]; 4] = [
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

/// How many axes of the block a function reads, not counting what it calls.
fn axes_read(function: &Function) -> u8 {
    use Special::*;
    let axes = |operand: &Operand| match *operand {
        Operand::Special(Tid, axis @ 0..3) => axis + 1,
        Operand::Special(Laneid | Warpid | LanemaskEq | LanemaskLt | LanemaskLe, _) => 1,
        _ => 0,
    };
    function.operands.iter().chain(&function.members).map(axes).max().unwrap_or(0)
}

/// Shapes with so many threads, for a kernel that reads two or three axes.
fn factorisations(threads: u32, axes: u8) -> Vec<Shape> {
    let widths = [16, 32, 8, 64, 4, threads].into_iter().filter(|&it| threads.is_multiple_of(it));
    let mut shapes: Vec<_> = widths.map(|width| [width, threads / width, 1]).collect();
    if axes == 3 {
        let sides = [8, 4].into_iter().filter(|side| threads.is_multiple_of(side * side));
        shapes.extend(sides.map(|side| [side, side, threads / (side * side)]));
        // Most kernels that read all three axes only do so to number their threads.
        shapes.sort_by_key(|shape| shape[1] > 1);
    }
    shapes.dedup();
    shapes
}

pub(super) struct ShapeGuesser<'a> {
    module: &'a Module,
    /// The shape that the user gave.
    given: Option<Shape>,
    /// By function.
    axes_read: Vec<u8>,
}

impl<'a> ShapeGuesser<'a> {
    pub(super) fn new(module: &'a Module, given: Option<Shape>) -> Self {
        Self { module, given, axes_read: module.functions.iter().map(axes_read).collect() }
    }

    /// How many axes a kernel and its callees read.
    fn axes_of(&self, kernel: FunctionId) -> u8 {
        // Without a limit, many kernels that share many callees would take quadratic time.
        let mut references_left = 1024 + self.module.function(kernel).instructions.len();
        let mut visited = HashSet::default();
        let mut worklist = vec![kernel];
        let mut axes = 0;
        while let Some(id) = worklist.pop() {
            let id = self.module.definition(id);
            axes = axes.max(self.axes_read[id.0 as usize]);
            let references = &self.module.function(id).references;
            for &symbol in references.iter().take(references_left) {
                if let Symbol::Function(callee) = symbol
                    && visited.insert(callee)
                {
                    worklist.push(callee);
                }
            }
            references_left = references_left.saturating_sub(references.len());
        }
        axes
    }

    /// One shape if it is known, and else several to try. There are none if no block can be launched.
    pub(super) fn candidates(&self, id: FunctionId) -> Vec<Shape> {
        let kernel = self.module.function(id);
        let max_threads = kernel.max_block.map_or(u32::MAX, threads_of);
        let given = self.given.filter(|&block| threads_of(block) <= max_threads);
        let mut shapes = match kernel.required_block.or(given) {
            Some(block) => vec![block],
            None => self.guesses(id),
        };
        shapes.retain(|&shape| (1..=MAX_BLOCK_THREADS).contains(&threads_of(shape)));
        shapes
    }

    fn guesses(&self, id: FunctionId) -> Vec<Shape> {
        let axes = self.axes_of(id);
        match self.module.function(id).max_block {
            // `__launch_bounds__` gives only the product of the sides.
            Some([threads @ 8..=MAX_BLOCK_THREADS, 1, 1]) if axes > 1 => {
                factorisations(threads, axes)
            }
            // The largest bound there is says that the kernel may be launched so, not that it is.
            Some([MAX_BLOCK_THREADS, 1, 1]) => {
                [1024, 512, 256, 128].map(|threads| [threads, 1, 1]).to_vec()
            }
            Some(block) if threads_of(block) <= MAX_BLOCK_THREADS => vec![block],
            _ => COMMON_SHAPES[usize::from(axes)].to_vec(),
        }
    }
}

/// How well a shape of block suits a kernel's shared arrays.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fit {
    /// The words of static shared memory that the kernel declares, and how many of them it wrote.
    pub(super) declared_words: u64,
    pub(super) written_words: u64,
    /// The accesses to shared memory, counted by lane.
    pub(super) accesses: u64,
    /// Those that were out of bounds, collided with another thread's, or read what nothing wrote.
    pub(super) bad_accesses: u64,
}

impl Fit {
    pub(super) fn fills_its_arrays(self) -> bool {
        self.written_words * 4 >= self.declared_words * 3
    }

    /// Lower is better. The shares are coarse, because a few bad accesses are a bug in the kernel,
    /// and only many show the wrong shape.
    pub(super) fn penalty(self) -> impl Ord + use<> {
        let bad_sixteenths = self.bad_accesses * 16 / self.accesses.max(1);
        let unused_quarters = if self.fills_its_arrays() {
            0
        } else {
            4 - self.written_words * 4 / self.declared_words
        };
        (bad_sixteenths, unused_quarters)
    }
}
