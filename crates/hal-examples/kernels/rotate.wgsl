// Rotates a picture about its centre and shrinks it. The mip level keeps fine detail from aliasing.

struct Turn { radians: f32, shrink: f32 }

@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var how: sampler;
@group(0) @binding(2) var turned: texture_storage_2d<rgba8unorm, write>;
var<immediate> turn: Turn;

@compute @workgroup_size(8, 8)
fn rotate(@builtin(global_invocation_id) id: vec3u) {
    let from_centre = vec2f(id.xy) + 0.5 - vec2f(textureDimensions(turned)) / 2;
    let across = vec2(cos(turn.radians), sin(turn.radians)) * turn.shrink;
    let texels = across * from_centre.x + vec2(-across.y, across.x) * from_centre.y;
    let place = 0.5 + texels / vec2f(textureDimensions(picture));
    textureStore(turned, id.xy, textureSampleLevel(picture, how, place, log2(turn.shrink)));
}
