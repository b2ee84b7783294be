// One step of heat flow on a square. The edge is left as it is.

@group(0) @binding(0) var<storage> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(32, 8)
fn stencil(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0 || id.y == 0 || id.x >= n - 1 || id.y >= n - 1 {
        return;
    }
    let at = id.y * n + id.x;
    let around = before[at - 1] + before[at + 1] + before[at - n] + before[at + n];
    after[at] = 0.5 * before[at] + 0.125 * around;
}
