// One step of gravity between all pairs. A body is its position and its mass.

const BLOCK = 64u;

struct Step { seconds: f32, softening: f32 }

@group(0) @binding(0) var<storage> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> velocities: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> moved: array<vec4f>;
var<immediate> advance: Step;

var<workgroup> tile: array<vec4f, BLOCK>;

fn pull(on: vec3f, by: vec4f) -> vec3f {
    let apart = by.xyz - on;
    let nearness = inverseSqrt(dot(apart, apart) + advance.softening);
    return apart * (by.w * nearness * nearness * nearness);
}

@compute @workgroup_size(BLOCK)
fn nbody(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let body = bodies[id.x];
    var acceleration = vec3f();
    let tiles = (arrayLength(&bodies) + BLOCK - 1) / BLOCK;
    for (var index = 0u; index < tiles; index++) {
        // A body past the end reads as zero, and so has no mass.
        tile[thread] = bodies[index * BLOCK + thread];
        workgroupBarrier();
        for (var other = 0u; other < BLOCK; other++) {
            acceleration += pull(body.xyz, tile[other]);
        }
        workgroupBarrier();
    }
    let velocity = velocities[id.x] + vec4(acceleration * advance.seconds, 0);
    velocities[id.x] = velocity;
    moved[id.x] = body + velocity * advance.seconds;
}
