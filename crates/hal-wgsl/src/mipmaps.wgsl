// One mip level from the one before. Each texel is the mean of the area that it covers there.
// `load`, `distance_from` and `encode` depend on the image, and come before this text.

struct Job {
    before: vec3u,
    first_piece: u32,
    after: vec3u,
    channels: u32,
    // Of one channel.
    bits: u32,
}

var<immediate> job: Job;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

fn mean(number: u32) -> vec4u {
    let texel = vec3(number % job.after.x, number / job.after.x % job.after.y, number / job.after.x / job.after.y);
    // A side of 2n + 1 becomes n, so a texel covers a middle one and parts of both its neighbours.
    let is_halved = job.before != job.after;
    let is_odd = is_halved & (job.before % 2 == vec3(1));
    let first = select(texel, 2 * texel, is_halved);
    let count = 1 + vec3u(is_halved) + vec3u(is_odd);
    let base = load(first);
    var sum = vec4f();
    for (var i = 0u; i < count.x * count.y * count.z; i++) {
        let step = vec3(i % count.x, i / count.x % count.y, i / count.x / count.y);
        let part = select(select(job.after, job.after - texel, step == vec3(0)), texel + 1, step == vec3(2));
        let share = select(1 / vec3f(count), vec3f(part) / vec3f(job.before), is_odd);
        sum += share.x * share.y * share.z * distance_from(base, load(first + step));
    }
    return encode(base, sum);
}

// A thread makes one piece: a texel, or as many as fill a word.
@compute @workgroup_size(64)
fn halve(@builtin(global_invocation_id) id: vec3u) {
    let texel_bits = job.bits * job.channels;
    let texels = max(32 / texel_bits, 1);
    let length = max(texel_bits / 32, 1);
    var piece = array<u32, 4>();
    for (var i = 0u; i < texels; i++) {
        let channels = mean((job.first_piece + id.x) * texels + i);
        for (var channel = 0u; channel < job.channels; channel++) {
            let at = i * texel_bits + channel * job.bits;
            piece[at / 32] = insertBits(piece[at / 32], channels[channel], at % 32, job.bits);
        }
    }
    for (var i = 0u; i < length; i++) {
        words[id.x * length + i] = piece[i];
    }
}
