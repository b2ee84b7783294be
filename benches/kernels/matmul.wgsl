// c = a * b for square matrices whose side is a multiple of 16.

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> n: u32;

var<workgroup> a_tile: array<array<f32, 16>, 16>;
var<workgroup> b_tile: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) here: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < n; start += 16) {
        a_tile[here.y][here.x] = a[id.y * n + start + here.x];
        b_tile[here.y][here.x] = b[(start + here.y) * n + id.x];
        workgroupBarrier();
        for (var i = 0; i < 16; i++) {
            sum += a_tile[here.y][i] * b_tile[i][here.x];
        }
        workgroupBarrier();
    }
    c[id.y * n + id.x] = sum;
}
