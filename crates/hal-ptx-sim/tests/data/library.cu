// NVIDIA's own libraries, whose headers compute the same on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include "harness.h"

// The host computes in double precision, so it has the nearest float.
#ifdef __CUDA_ARCH__
#define LIBRARY(name, ...) as<u32>(name##f(__VA_ARGS__))
#define ROUNDED(mode, device, host) device
#else
#include <fenv.h>
#define LIBRARY(name, ...) as<u32>(float(name(__VA_ARGS__)))
#define ROUNDED(mode, device, host) [&] { fesetround(mode); volatile auto it = host; fesetround(FE_TONEAREST); return it; }()
#endif
#define UNARY(name, of) WITHIN(4, name##_near) { float x = of; return LIBRARY(name, double(x)); }

UNARY(sin, modest(a) * (b % 4 ? 1 : 1e9f))
UNARY(tan, modest(a))
UNARY(exp, modest(a) * 10)
UNARY(log, float(a) + 0.25f)
UNARY(atan, modest(a))
UNARY(asin, modest(a) / 8)
UNARY(tanh, modest(a))
UNARY(cbrt, modest(a))
UNARY(erf, modest(a))
WITHIN(4, power) { return LIBRARY(pow, double(modest(a) + 9), double(modest(b))); }
EXACT(remainders) { return LIBRARY(fmod, double(modest(a) * 1000), double(modest(b) + 9)); }
WITHIN(1, doubles) { return as<u32>(float(cos(int(a) * 1e3) + exp(double(modest(b))) + pow(c + 1.5, 0.3) + 2)); }

#define ROUNDINGS(name, mode, suffix) EXACT(name) {                                               \
    volatile float x = modest(a), y = modest(b) + 9, z = modest(c);                               \
    volatile double wide = int(a) / 7.0;                                                          \
    volatile u32 whole = c;                                                                       \
    return as<u32>(ROUNDED(mode, __fadd_##suffix(x, y), x + y))                                   \
        + 3 * as<u32>(ROUNDED(mode, __fmaf_##suffix(x, y, z), fmaf(x, y, z)))                     \
        + 5 * as<u32>(ROUNDED(mode, __fdiv_##suffix(x, y), x / y))                                \
        + 7 * as<u32>(ROUNDED(mode, __fsqrt_##suffix(y), sqrtf(y)))                               \
        + 11 * as<u32>(ROUNDED(mode, __uint2float_##suffix(whole), float((long long)whole)))      \
        + 13 * as<u32>(ROUNDED(mode, __double2float_##suffix(wide), float(wide)))                 \
        + fold(as<u64>(ROUNDED(mode, __dmul_##suffix(wide, wide), wide * wide)))                  \
        + fold(as<u64>(ROUNDED(mode, __dsqrt_##suffix(y), sqrt(double(y)))))                      \
        + as<unsigned short>(__float2half_##suffix(x * x * x * 200))                              \
        + 17 * as<unsigned short>(__float2bfloat16_##suffix(z));                                  \
}
ROUNDINGS(to_nearest, FE_TONEAREST, rn)
ROUNDINGS(to_zero, FE_TOWARDZERO, rz)
ROUNDINGS(upward, FE_UPWARD, ru)
ROUNDINGS(downward, FE_DOWNWARD, rd)

// Floats of any size, but no NaN, whose bits are the processor's own.
FUNCTION inline float any(u32 word) { return modest(word) * as<float>((100 + word % 45) << 23); }

EXACT(halves) {
    __half2 x = __floats2half2_rn(modest(a), any(b) / 4096), y = __floats2half2_rn(modest(c), modest(b));
    __half2 both = __hmax2(__hadd2_rn(__hmul2_rn(x, y), y), __habs2(x));
    return as<u32>(both) + __half2int_rz(x.x) + __hlt(x.y, y.y) + as<u32>(__half2float(x.y));
}
EXACT(brain_floats) {
    __nv_bfloat162 x = __floats2bfloat162_rn(any(a), any(b)), y = __floats2bfloat162_rn(any(c), modest(a));
    return as<u32>(__hmin2(__hsub2_rn(__hmul2_rn(x, y), y), x));
}
EXACT(eight_bit_floats) {
    float2 pair = {any(a), any(b)};
    __nv_fp8_interpretation_t kind = c & 1 ? __NV_E4M3 : __NV_E5M2;
    __nv_fp8x2_storage_t narrow = __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, kind);
    return narrow + 3 * as<u32>(__nv_cvt_fp8x2_to_halfraw2(narrow, kind));
}
EXACT(narrower_floats) {
    float2 pair = {modest(a) / (1 + c % 9), any(b)};
    __nv_fp6_interpretation_t kind = c & 1 ? __NV_E2M3 : __NV_E3M2;
    __nv_fp6x2_storage_t six = __nv_cvt_float2_to_fp6x2(pair, kind, cudaRoundNearest);
    __nv_fp4x2_storage_t four = __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
    return six + (four << 16) + 3 * as<u32>(__nv_cvt_fp6x2_to_halfraw2(six, kind))
        + 5 * as<u32>(__nv_cvt_fp4x2_to_halfraw2(four, __NV_E2M1))
        + 7 * __nv_cvt_float2_to_e8m0x2(pair, __NV_SATFINITE, c & 2 ? cudaRoundZero : cudaRoundPosInf);
}

TOGETHER(bytes_at_once, {
    out[I] = __vabsdiffu4(in[I], in[N + I]) + 3 * __vaddss4(in[I], in[N + I]) + __dp4a(in[I], in[N + I], 0u);
}, {
    EACH for (u32 shift = 0; shift < 32; shift += 8) {
        int x = in[i] >> shift & 255;
        int y = in[N + i] >> shift & 255;
        int sum = (signed char)x + (signed char)y;
        out[i] += (u32(abs(x - y)) << shift) + 3 * (u32((sum < -128 ? -128 : sum > 127 ? 127 : sum) & 255) << shift) + x * y;
    }
})

TOGETHER(copies_in_flight, {
    __shared__ u32 stages[2][THREADS];
    for (int stage = 0; stage < 2; stage++) {
        u32 to = __cvta_generic_to_shared(&stages[stage][T]);
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2; cp.async.commit_group;" ::"r"(to), "l"(in + stage * N + I), "r"(T % 5) : "memory");
    }
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    asm volatile("bar.sync 1, 64;" ::: "memory");
    u32 first = stages[0][T ^ 33];
    asm volatile("cp.async.wait_all;" ::: "memory");
    out[I] = first + stages[1][T];
}, {
    auto part = [](u32 word, u32 i) { return word & u32((1ull << 8 * (i % THREADS % 5)) - 1); };
    EACH out[i] = part(in[i ^ 33], i ^ 33) + part(in[N + i], i);
})

EXACT(heap) {
    u32* cells = (u32*)malloc(4 * (1 + a % 9));
    for (u32 k = 0; k <= a % 9; k++) cells[k] = b * k;
    u32 one = cells[c % (1 + a % 9)];
    free(cells);
    return one;
}
