// The operands of `C = alpha * A * B + beta * C`, where A is `m` by `k` and B is `k` by `n`.
// The build script writes the module `types`.

import package::types::Factor;

struct Job {
    // The bits of two numbers of the type `Sum`.
    alpha: vec2u,
    beta: vec2u,
    m: u32,
    n: u32,
    k: u32,
    // The inner side is cut into so many splits, of this depth.
    splits: u32,
    split_depth: u32,
    // The elements from each row, column and matrix of a batch to the next.
    a_row: u32, a_column: u32, a_batch: u32,
    b_row: u32, b_column: u32, b_batch: u32,
    c_row: u32, c_column: u32, c_batch: u32,
    // One of these is 1 if there is a bias.
    bias_row: u32, bias_column: u32,
    activation: u32,
    // Whether beta is not zero, and whether C has the type of the factors.
    reads_c: u32,
    is_narrow: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage> a: array<Factor>;
@group(0) @binding(1) var<storage> b: array<Factor>;

// One split of one product in the batch, which is what a row of the grid computes.
struct Part {
    // Where it starts in each buffer.
    a: u32,
    b: u32,
    c: u32,
    depth: u32,
}

fn part_of(grid_row: u32) -> Part {
    let batch = grid_row / job.splits;
    let start = grid_row % job.splits * job.split_depth;
    return Part(
        batch * job.a_batch + start * job.a_column,
        batch * job.b_batch + start * job.b_row,
        grid_row * job.c_batch,
        min(job.split_depth, job.k - start),
    );
}

// The first row and column of a workgroup's tile of C. Tiles are taken down bands of a few rows, so that those
// which run together share their factors in the cache.
fn corner_of(tile: u32, size: vec2u) -> vec2u {
    const BAND = 8u;
    let tiles = (vec2(job.m, job.n) - 1) / size + 1;
    let first = tile / (BAND * tiles.y) * BAND;
    let height = min(BAND, tiles.x - first);
    let within = tile - first * tiles.y;
    return vec2(first + within % height, within / height) * size;
}
