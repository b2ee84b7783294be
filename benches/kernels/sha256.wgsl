// The digest of one padded message for each thread. Word w of message m is at w * count + m.

struct Job { count: u32, blocks: u32 }

@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> digests: array<u32>;
var<immediate> job: Job;

const ROUND = array<u32, 64>(
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
);

fn turned(x: u32, by: u32) -> u32 {
    return (x >> by) | (x << (32 - by));
}

@compute @workgroup_size(64)
fn sha256(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.count {
        return;
    }
    var state = array<u32, 8>(
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
        0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
    );
    for (var block = 0u; block < job.blocks; block++) {
        var w: array<u32, 16>;
        for (var i = 0u; i < 16; i++) {
            w[i] = words[(block * 16 + i) * job.count + id.x];
        }
        var a = state[0]; var b = state[1]; var c = state[2]; var d = state[3];
        var e = state[4]; var f = state[5]; var g = state[6]; var h = state[7];
        for (var i = 0u; i < 64; i++) {
            if i >= 16 {
                let far = w[(i + 1) & 15];
                let near = w[(i + 14) & 15];
                w[i & 15] += w[(i + 9) & 15] + (turned(far, 7) ^ turned(far, 18) ^ (far >> 3))
                    + (turned(near, 17) ^ turned(near, 19) ^ (near >> 10));
            }
            let first = h + (turned(e, 6) ^ turned(e, 11) ^ turned(e, 25)) + ((e & f) ^ (~e & g))
                + ROUND[i] + w[i & 15];
            let second = (turned(a, 2) ^ turned(a, 13) ^ turned(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
            h = g; g = f; f = e; e = d + first;
            d = c; c = b; b = a; a = first + second;
        }
        state[0] += a; state[1] += b; state[2] += c; state[3] += d;
        state[4] += e; state[5] += f; state[6] += g; state[7] += h;
    }
    for (var i = 0u; i < 8; i++) {
        digests[i * job.count + id.x] = state[i];
    }
}
