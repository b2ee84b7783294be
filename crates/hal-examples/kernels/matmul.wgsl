// c = a * b for row-major matrices: a is m by k, and b is k by n. Run n by m threads.

override TILE = 16u;

struct Size { m: u32, n: u32, k: u32 }

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> size: Size;

var<workgroup> a_tile: array<f32, TILE * TILE>;
var<workgroup> b_tile: array<f32, TILE * TILE>;

@compute @workgroup_size(TILE, TILE)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) here: vec3u) {
    var sum = 0.0;
    let tiles = (size.k + TILE - 1) / TILE;
    for (var tile = 0u; tile < tiles; tile++) {
        let along = tile * TILE + here.xy;
        a_tile[here.y * TILE + here.x] = select(0.0, a[id.y * size.k + along.x], along.x < size.k);
        b_tile[here.y * TILE + here.x] = select(0.0, b[along.y * size.n + id.x], along.y < size.k);
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            sum += a_tile[here.y * TILE + i] * b_tile[i * TILE + here.x];
        }
        workgroupBarrier();
    }
    if id.x < size.n && id.y < size.m {
        c[id.y * size.n + id.x] = sum;
    }
}
