// The pull on each body by all. A body is its position and its mass; their number is a multiple of 128.

@group(0) @binding(0) var<storage> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> pulls: array<vec4f>;
var<immediate> n: u32;

var<workgroup> tile: array<vec4f, 128>;

@compute @workgroup_size(128)
fn nbody(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let here = bodies[id.x].xyz;
    var pull = vec3f();
    for (var start = 0u; start < n; start += 128) {
        tile[thread] = bodies[start + thread];
        workgroupBarrier();
        for (var i = 0; i < 128; i++) {
            let other = tile[i];
            let apart = other.xyz - here;
            let nearness = inverseSqrt(dot(apart, apart) + 0.01);
            pull += apart * (other.w * nearness * nearness * nearness);
        }
        workgroupBarrier();
    }
    pulls[id.x] = vec4(pull, 0);
}
