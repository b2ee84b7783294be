// `Real` is declared before this text.

const STEPS = 4;

@group(0) @binding(0) var<storage> source: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> sink: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> results: array<Real>;
var<immediate> rounds: u32;

@compute @workgroup_size(128)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    sink[id.x] = source[id.x];
}

// Sixteen chains that do not wait for each other, each of four multiply-adds a round. With a factor of
// one, which the compiler cannot know, they count exactly.
@compute @workgroup_size(128)
fn multiply_and_add(@builtin(global_invocation_id) id: vec3u) {
    let one = results[id.x];
    var a = vec4<Real>(0, 1, 2, 3) * one;
    var b = a + 4;
    var c = a + 8;
    var d = a + 12;
    for (var round = 0u; round < rounds; round++) {
        for (var step = 0; step < STEPS; step++) {
            a = fma(a, vec4(one), vec4(one));
            b = fma(b, vec4(one), vec4(one));
            c = fma(c, vec4(one), vec4(one));
            d = fma(d, vec4(one), vec4(one));
        }
    }
    results[id.x] = dot(a + b + c + d, vec4(1));
}
