// The algorithms of the WGSL kernels beside this file, with no bounds checks.

#define KERNEL(x, y) kernel __attribute__((reqd_work_group_size(x, y, 1))) void
#define IN(type) global const type* restrict
#define OUT(type) global type* restrict

typedef struct { uint n; float a; } Scale;

KERNEL(256, 1) saxpy(IN(float) x, OUT(float) y, Scale job) {
    const size_t id = get_global_id(0);
    if (id < job.n) y[id] += job.a * x[id];
}

KERNEL(256, 1) reduce(IN(float) numbers, OUT(float) sums, uint n) {
    local float partial[256];
    const size_t thread = get_local_id(0);
    float sum = 0.0f;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) sum += numbers[i];
    partial[thread] = sum;
    for (uint width = 128; width > 0; width >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < width) partial[thread] += partial[thread + width];
    }
    if (thread == 0) sums[get_group_id(0)] = partial[0];
}

KERNEL(256, 1) scan(IN(uint4) numbers, OUT(uint4) sums, uint n) {
    local uint totals[256];
    const size_t id = get_global_id(0), thread = get_local_id(0);
    uint4 own = id < n ? numbers[id] : (uint4)(0);
    own.y += own.x;
    own.z += own.y;
    own.w += own.z;
    uint total = own.w;
    for (uint step = 1; step < 256; step <<= 1) {
        totals[thread] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread >= step) total += totals[thread - step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id < n) sums[id] = own + (total - own.w);
}

KERNEL(256, 1) histogram(IN(uint) words, OUT(uint) counts, uint n) {
    local uint bins[256];
    const size_t thread = get_local_id(0);
    bins[thread] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
        const uint word = words[i];
        atomic_inc(&bins[word & 255]);
        atomic_inc(&bins[(word >> 8) & 255]);
        atomic_inc(&bins[(word >> 16) & 255]);
        atomic_inc(&bins[word >> 24]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[thread], bins[thread]);
}

KERNEL(16, 16) matmul(IN(float) a, IN(float) b, OUT(float) c, uint n) {
    local float a_tile[16][16], b_tile[16][16];
    const size_t column = get_global_id(0), row = get_global_id(1);
    const size_t x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (size_t start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < 16; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

KERNEL(32, 8) stencil(IN(float) before, OUT(float) after, uint n) {
    const size_t x = get_global_id(0), y = get_global_id(1);
    if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
    const size_t at = y * n + x;
    const float around = before[at - 1] + before[at + 1] + before[at - n] + before[at + n];
    after[at] = 0.5f * before[at] + 0.125f * around;
}

KERNEL(128, 1) nbody(IN(float4) bodies, OUT(float4) pulls, uint n) {
    local float4 tile[128];
    const size_t id = get_global_id(0), thread = get_local_id(0);
    const float3 here = bodies[id].xyz;
    float3 pull = 0.0f;
    for (size_t start = 0; start < n; start += 128) {
        tile[thread] = bodies[start + thread];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 128; i++) {
            const float4 other = tile[i];
            const float3 apart = other.xyz - here;
            const float nearness = rsqrt(dot(apart, apart) + 0.01f);
            pull += apart * (other.w * nearness * nearness * nearness);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pulls[id] = (float4)(pull, 0.0f);
}

typedef struct { uint count, blocks; } Messages;

constant uint ROUND[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

uint turned(uint x, uint by) { return rotate(x, 32 - by); }

KERNEL(64, 1) sha256(IN(uint) words, OUT(uint) digests, Messages job) {
    const uint id = get_global_id(0);
    if (id >= job.count) return;
    uint state[8] = {
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
        0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
    };
    for (uint block = 0; block < job.blocks; block++) {
        uint w[16];
#pragma unroll
        for (uint i = 0; i < 16; i++) w[i] = words[(block * 16 + i) * job.count + id];
        uint a = state[0], b = state[1], c = state[2], d = state[3];
        uint e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
        for (uint i = 0; i < 64; i++) {
            if (i >= 16) {
                const uint far = w[(i + 1) & 15], near = w[(i + 14) & 15];
                w[i & 15] += w[(i + 9) & 15] + (turned(far, 7) ^ turned(far, 18) ^ (far >> 3))
                    + (turned(near, 17) ^ turned(near, 19) ^ (near >> 10));
            }
            const uint first = h + (turned(e, 6) ^ turned(e, 11) ^ turned(e, 25))
                + ((e & f) ^ (~e & g)) + ROUND[i] + w[i & 15];
            const uint second = (turned(a, 2) ^ turned(a, 13) ^ turned(a, 22))
                + ((a & b) ^ (a & c) ^ (b & c));
            h = g; g = f; f = e; e = d + first;
            d = c; c = b; b = a; a = first + second;
        }
        state[0] += a; state[1] += b; state[2] += c; state[3] += d;
        state[4] += e; state[5] += f; state[6] += g; state[7] += h;
    }
#pragma unroll
    for (uint i = 0; i < 8; i++) digests[i * job.count + id] = state[i];
}
