// What any compiler of CUDA C++ takes.
#include "harness.h"

EXACT(integers) {
    int x = a, y = b | 1;
    return a / (b | 1) + a % 7 + (y == -1 ? 0 : x / y - x % y) + (x >> (c & 31)) + (a << (c & 31) | a >> (-c & 31))
        + (x < y ? x : y) + x / 16 + (a > b) * c;
}
EXACT(narrow_integers) {
    signed char x = a;
    unsigned short y = b;
    short z = c;
    return x * y + z / (x | 1) + (unsigned char)(y >> 3) + short(y * 3u) % 100 + (z >> 5) + (x < z);
}
EXACT(wide_integers) {
    u64 x = u64(a) << 32 | b, y = u64(c) * 0x9e3779b97f4a7c15;
    long long z = x;
    return fold(x * y + x / (y >> 20 | 1) + (z >> (c & 63)) + z % 1000003 + (long long)int(a) * int(b));
}
EXACT(carries) {
    unsigned __int128 x = (unsigned __int128)(u64(a) << 32 | b) * (u64(c) << 31 | a), y = x << 37 | c;
    x = x + y - (y >> 70) + x * y;
    return fold(u64(x)) + fold(u64(x >> 64));
}
EXACT(floats) {
    float x = modest(a), y = modest(b), z = modest(c);
    float mixed = (x * y + z) / (y * y + 1) - (x < z ? x : -y);
    return as<u32>(mixed) + int(x * 1000) + u32(y * y * 1e7f) + as<u32>(float(a)) + as<u32>(float(u64(b) * c));
}
EXACT(doubles) {
    double x = int(a) / 7.0, y = b * 1e-5 + 1;
    return fold(as<u64>(x / y - x * c) + (long long)(x * 1e6)) + as<u32>(float(x * y));
}
EXACT(loops) {
    u32 steps = 0;
    for (u32 x = a % 5000 + 1; x != 1; steps++) {
        if (x % 2 == 0) { x /= 2; continue; }
        if (steps > b % 128) break;
        for (u32 k = 0; k < c % 4; k++) steps += k & x;
        x = 3 * x + 1;
    }
    return steps;
}
EXACT(switches) {
    switch (a % 11) {
        case 0: b += c;
        case 1: b *= 3; break;
        case 2: case 7: return c;
        case 3: b ^= c >> 3;
        case 4: b -= a; break;
        case 5: return b / 9;
        case 6: b = ~b;
        default: c++;
    }
    return b + c;
}
EXACT(private_arrays) {
    u32 sorted[9];
    unsigned char bytes[13] = {};
    for (int k = 0; k < 9; k++) {
        u32 next = a = a * 69069 + b;
        int at = k;
        for (; at > 0 && sorted[at - 1] > next; at--) sorted[at] = sorted[at - 1];
        sorted[at] = next;
        bytes[next % 13] += k;
    }
    return sorted[c % 9] + bytes[b % 13];
}

FUNCTION APART u32 ackermann(u32 m, u32 n) {
    return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}
FUNCTION APART u32 chain(const u32* outer, u32 depth) {
    u32 own[3] = {outer[depth % 3] * 5, depth, outer[0] + 1};
    return depth == 0 ? own[0] : chain(own, depth - 1) + own[outer[1] % 3];
}
EXACT(recursion) {
    u32 start[3] = {a, b, c};
    return ackermann(a % 3, b % 5) + chain(start, c % 20);
}

struct Mixed { char tag; double value; short parts[3]; };
FUNCTION APART Mixed blend(Mixed first, bool swaps, Mixed second) {
    first.parts[second.tag & 1] += second.parts[2];
    first.value += second.value;
    return swaps ? second : first;
}
EXACT(structs_by_value) {
    Mixed made = blend({char(a), b * 0.5, {1, short(c), 3}}, c % 3 == 0, {char(b), 2.0, {4, 5, short(a)}});
    return made.tag % 2 * made.tag % 2 + fold(as<u64>(made.value)) + made.parts[0] + made.parts[1] * made.parts[2];
}

FUNCTION u32 twice(u32 x) { return 2 * x; }
FUNCTION u32 square(u32 x) { return x * x; }
VARIABLE u32 (*steps[2])(u32) = {twice, square};
struct Shape { FUNCTION virtual u32 size(u32 by) const { return by; } };
struct Box : Shape {
    u32 side;
    FUNCTION Box(u32 side) : side(side) {}
    FUNCTION u32 size(u32 by) const override { return side * by; }
};
FUNCTION APART u32 measure(const Shape& shape, u32 by) { return shape.size(by); }
EXACT(indirect_calls) {
    Shape plain;
    Box box(b);
    return steps[a & 1](c) + measure(a & 2 ? plain : box, c);
}

CONSTANT short primes[] = {2, 3, 5, -7, 11};
VARIABLE const char* words[] = {"one", "three", "seventeen"};
EXACT(module_variables) {
    u32 hash = primes[a % 5];
    for (const char* letter = words[b % 3]; *letter; letter++) hash = hash * 33 + *letter;
    return hash;
}

FUNCTION APART u32 sum_of(const u32* some, u32 count) { return count ? *some + sum_of(some + 1, count - 1) : 0; }
TOGETHER(one_pointer_to_each_space, {
    __shared__ u32 tile[THREADS];
    u32 own[2];
    own[0] = T; own[1] = in[I]; tile[T] = in[I] / 2;
    __syncthreads();
    out[I] = sum_of(T % 3 == 0 ? own : T % 3 == 1 ? tile + T - 1 : in + I, 2);
}, {
    EACH { u32 t = i % THREADS; out[i] = t % 3 == 0 ? t + in[i] : t % 3 == 1 ? in[i - 1] / 2 + in[i] / 2 : in[i] + in[i + 1]; }
})

TOGETHER(scan_in_dynamic_memory, {
    extern __shared__ u32 totals[];
    u32 sum = in[I];
    for (int by = 1; by < 32; by *= 2) {
        u32 below = __shfl_up_sync(~0u, sum, by);
        if (T % 32 >= by) sum += below;
    }
    if (T % 32 == 31) totals[T / 32] = sum;
    __syncthreads();
    out[I] = sum + (T >= 32 ? totals[0] : 0);
}, {
    EACH out[i] = in[i] + (i % THREADS ? out[i - 1] : 0);
})

TOGETHER(histogram, {
    __shared__ u32 bins[16];
    if (T < 16) bins[T] = 0;
    __syncthreads();
    for (u32 at = I; at < 3 * N; at += N) atomicAdd(&bins[in[at] % 16], 1);
    u32 odd = __syncthreads_count(in[I] % 2);
    if (T < 17) atomicAdd(&out[T], T < 16 ? bins[T] : odd);
}, {
    for (u32 i = 0; i < 3 * N; i++) out[in[i] % 16]++;
    EACH out[16] += in[i] % 2;
})

TOGETHER(votes, {
    u32 peers = __match_any_sync(~0u, in[I] % 5);
    u32 odd = __ballot_sync(~0u, in[I] % 2);
    out[I] = __popc(peers & odd) + __reduce_max_sync(peers, in[I]) + __shfl_xor_sync(~0u, in[I], 3);
}, {
    EACH {
        u32 most = 0;
        for (u32 k = i & ~31; k <= (i | 31); k++)
            if (in[k] % 5 == in[i] % 5) { out[i] += in[k] % 2; most = in[k] > most ? in[k] : most; }
        out[i] += most + in[i ^ 3];
    }
})

TOGETHER(lock, {
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    __threadfence();
    out[1 + in[I] % 3] += in[N + I];
    __threadfence();
    atomicExch(&out[0], 0);
}, {
    EACH out[1 + in[i] % 3] += in[N + i];
})

struct alignas(16) Four { u32 part[4]; };
TOGETHER(vectors, {
    if (I < N / 4) {
        Four four = ((const Four*)in)[N / 4 - 1 - I];
        four.part[2] += four.part[0];
        ((Four*)out)[I] = four;
    }
}, {
    EACH out[i] = in[i ^ (N - 4)] + (i % 4 == 2 ? in[(i - 2) ^ (N - 4)] : 0);
})
