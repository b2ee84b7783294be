//! The shapes of block and cluster that a kernel is run with, which are given, declared or guessed.

use foldhash::HashSet;
use hal_ptx_ir::ir::{Function, Special};
use hal_ptx_ir::signature::{MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS, threads_of};

use super::survey::{Does, Traits};
use crate::PtxOptions;

pub(super) type Shape = [u32; 3];

/// The coordinates of the cell with this number in a shape, where x runs fastest.
pub(super) fn position(number: u32, [width, height, _]: Shape) -> [u32; 3] {
    [number % width, number / width % height, number / width / height]
}

const COMMON_CLUSTERS: [Shape; 7] =
    [[2, 1, 1], [1, 1, 1], [1, 2, 1], [2, 2, 1], [4, 1, 1], [1, 4, 1], [8, 1, 1]];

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

/// One way to launch a kernel.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) block: Shape,
    pub(super) cluster: Shape,
}

/// The shapes to try. There is one if it is known, and none if the kernel cannot be launched.
pub(super) struct Candidates {
    pub(super) blocks: Vec<Shape>,
    pub(super) clusters: Vec<Shape>,
}

impl Candidates {
    pub(super) fn of(kernel: &Function, traits: &Traits, options: &PtxOptions) -> Self {
        let max_threads = kernel.max_block.map_or(u32::MAX, threads_of);
        let given = options.block.filter(|&block| threads_of(block) <= max_threads);
        let mut blocks = match kernel.required_block.or(given) {
            Some(block) => vec![block],
            None => guess_blocks(kernel, traits.thread_axes),
        };
        blocks.retain(|&block| (1..=MAX_BLOCK_THREADS).contains(&threads_of(block)));

        let mut clusters = match kernel.required_cluster.or(options.cluster) {
            _ if !traits.does.contains(Does::USE_CLUSTERS) => vec![[1; 3]],
            Some(cluster) => vec![cluster],
            None => COMMON_CLUSTERS.to_vec(),
        };
        if clusters.len() > 1 && !traits.does.contains(Does::EXPECT_PEERS) {
            clusters.sort_by_key(|&cluster| cluster != [1; 3]);
        }
        let max_blocks = kernel.max_cluster_blocks.unwrap_or(u32::MAX).clamp(1, MAX_CLUSTER_BLOCKS);
        clusters.retain(|&cluster| (1..=max_blocks).contains(&threads_of(cluster)));
        Self { blocks, clusters }
    }

    /// Each block with the likeliest cluster, and then the likeliest block with each other cluster.
    pub(super) fn launches(&self) -> Vec<Launch> {
        let (Some(&block), Some(&cluster)) = (self.blocks.first(), self.clusters.first()) else {
            return Vec::new();
        };
        let by_block = self.blocks.iter().map(|&block| Launch { block, cluster });
        by_block
            .chain(self.clusters[1..].iter().map(|&cluster| Launch { block, cluster }))
            .collect()
    }

    /// Other blocks for a kernel that tests its block's shape: those on each side of what it compares that with,
    /// and then the usual ones.
    pub(super) fn alternatives(
        &self,
        chosen: Shape,
        kernel: &Function,
        traits: &Traits,
    ) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for (axis, constant) in
            traits.compared_with(Special::Ntid).filter(|&(_, it)| it <= MAX_BLOCK_THREADS)
        {
            let step = if axis == 0 && constant >= 32 { 32 } else { 1 };
            for side in
                [constant, (constant + 1).next_multiple_of(step), constant.saturating_sub(step)]
            {
                let mut shape = chosen;
                shape[axis] = side;
                // A kernel that adds rows most likely keeps its threads.
                if axis != 0 {
                    shape[0] = (chosen[0] * chosen[axis] / side.max(1)).max(1);
                }
                shapes.push(shape);
                // So wide a block may have no room for the chosen rows.
                if axis == 0 {
                    shapes.push([side, 1, 1]);
                }
            }
        }
        shapes.extend(&self.blocks);
        let max_threads = kernel.max_block.map_or(u32::MAX, threads_of).min(MAX_BLOCK_THREADS);
        let mut tried = HashSet::from_iter([chosen]);
        shapes
            .retain(|&shape| (1..=max_threads).contains(&threads_of(shape)) && tried.insert(shape));
        shapes
    }
}

fn guess_blocks(kernel: &Function, axes: u8) -> Vec<Shape> {
    match kernel.max_block {
        // `__launch_bounds__` gives only the product of the sides.
        Some([threads @ 8..=MAX_BLOCK_THREADS, 1, 1]) if axes > 1 => factorisations(threads, axes),
        // The largest bound there is says that the kernel may be launched so, not that it is.
        Some([MAX_BLOCK_THREADS, 1, 1]) => {
            [1024, 512, 256, 128].map(|threads| [threads, 1, 1]).to_vec()
        }
        Some(block) if threads_of(block) <= MAX_BLOCK_THREADS => vec![block],
        _ => COMMON_SHAPES[usize::from(axes)].to_vec(),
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
    /// Whether any was out of bounds.
    pub(super) has_overrun: bool,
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
