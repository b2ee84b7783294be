// Marches a ray for each pixel through a volume that glows and absorbs in proportion to its density.

const STEPS = 64;
const RIGHT = vec3(0.8, 0.0, -0.6);
const DOWN = vec3(-0.36, 0.8, -0.48);
const AHEAD = vec3(0.48, 0.6, 0.64);

@group(0) @binding(0) var volume: texture_3d<f32>;
@group(0) @binding(1) var how: sampler;
@group(0) @binding(2) var view: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn raymarch(@builtin(global_invocation_id) id: vec3u) {
    let pixel = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(view)) - 0.5;
    var colour = vec3f();
    var clearness = 1.0;
    for (var step = 0; step < STEPS; step++) {
        let depth = (f32(step) + 0.5) / STEPS - 0.5;
        let place = 0.5 + RIGHT * pixel.x + DOWN * pixel.y + AHEAD * depth;
        // Outside the volume this is the border, which is empty.
        let opacity = textureSampleLevel(volume, how, place, 0).r / 4;
        colour += clearness * opacity * place * (1.3 - 1.5 * depth);
        clearness *= 1 - opacity;
    }
    textureStore(view, id.xy, vec4(colour, 1));
}
