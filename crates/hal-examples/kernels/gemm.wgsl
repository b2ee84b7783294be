// c = a * b for row-major matrices, on the matrix units where there are any. `a` is m by k, and `b` is k by n.
// Run one workgroup for each tile of `c`.

enable f16, workgroup_matrix;

override TILE = 64u;
override DEPTH = 32u;
override STAGES = 3u;
override THREADS = 128u;

struct Size { m: u32, n: u32, k: u32 }

@group(0) @binding(0) var<storage> a: array<f16>;
@group(0) @binding(1) var<storage> b: array<f16>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> size: Size;

var<workgroup> a_tiles: array<workgroup_tile<f16, DEPTH, TILE>, STAGES>;
var<workgroup> b_tiles: array<workgroup_tile<f16, TILE, DEPTH>, STAGES>;

// Starts to copy the two tiles of one step. The last argument of a copy is the rows and columns that are left.
fn fetch(step: u32, row: u32, column: u32) {
    let along = step * DEPTH;
    if along < size.k {
        let stage = step % STAGES;
        workgroupCopy(&a_tiles[stage], &a, row * size.k + along, size.k, vec2(size.m - row, size.k - along));
        workgroupCopy(&b_tiles[stage], &b, along * size.n + column, size.n, vec2(size.k - along, size.n - column));
    }
    workgroupCopyCommit();
}

@compute @workgroup_size(THREADS)
fn gemm(@builtin(workgroup_id) group: vec3u) {
    let row = group.y * TILE;
    let column = group.x * TILE;
    for (var step = 0u; step < STAGES - 1; step++) {
        fetch(step, row, column);
    }
    var sum = workgroup_matrix<f32, TILE, TILE>();
    let steps = (size.k + DEPTH - 1) / DEPTH;
    for (var step = 0u; step < steps; step++) {
        // Past this barrier no thread still reads the stage that the next copy overwrites.
        workgroupCopyWait<STAGES - 2>();
        fetch(step + STAGES - 1, row, column);
        sum = workgroupMatrixMultiplyAccumulate(&a_tiles[step % STAGES], &b_tiles[step % STAGES], sum);
    }
    workgroupMatrixStore<row_major>(&c, row * size.n + column, sum, size.n, vec2(size.m - row, size.n - column));
}
