// Each case is compiled for the device, where it is a kernel of BLOCKS blocks of THREADS threads,
// and for the host, where it is a program that prints what the kernel must leave in `out`.

typedef unsigned int u32;
typedef unsigned long long u64;
enum { BLOCKS = 4, THREADS = 64, N = BLOCKS * THREADS };

#if defined(__CUDA_ARCH__) && defined(__clang__)
// With no toolkit, clang has only its own built-ins.
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#include <__clang_cuda_builtin_vars.h>
#define __syncwarp() __nvvm_bar_warp_sync(~0u)
#define __syncthreads_count __nvvm_bar0_popc
#define __threadfence __nvvm_membar_gl
#define __ballot_sync __nvvm_vote_ballot_sync
#define __shfl_xor_sync(mask, value, by) (u32) __nvvm_shfl_sync_bfly_i32(mask, value, by, 31)
#define __shfl_up_sync(mask, value, by) (u32) __nvvm_shfl_sync_up_i32(mask, value, by, 0)
#define __match_any_sync __nvvm_match_any_sync_i32
#define __reduce_max_sync(mask, value) __nvvm_redux_sync_umax(value, mask)
#define __popc __builtin_popcount
#define atomicAdd(at, value) (u32) __nvvm_atom_add_gen_i((int*)(at), value)
#define atomicCAS(at, old, value) (u32) __nvvm_atom_cas_gen_i((int*)(at), old, value)
#define atomicExch(at, value) __nvvm_atom_xchg_gen_i((int*)(at), value)
#endif

#ifdef __CUDA_ARCH__
#define FUNCTION __device__
#define VARIABLE __device__
#define CONSTANT __constant__
#define T threadIdx.x
#define I (blockIdx.x * THREADS + T)
#define TOGETHER(name, device, host) extern "C" __global__ void name(const u32* in, u32* out) device
#define WITHIN(ulps, name)                                           \
    __device__ u32 name##_of(u32 a, u32 b, u32 c);                   \
    extern "C" __global__ void name(const u32* in, u32* out) {       \
        out[I] = name##_of(in[I], in[N + I], in[2 * N + I]);         \
    }                                                                \
    __device__ u32 name##_of(u32 a, u32 b, u32 c)
#else
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define FUNCTION
#define VARIABLE
#define CONSTANT const

// The first line is the input, with many edges in it. The others are a name, an error, and an output.
struct Case {
    Case(const char* name, int ulps, void (*work)(const u32*, u32*)) {
        static u32 in[3 * N], state;
        if (!state) {
            const u32 edges[] = {0, 1, 31, 32, 0x7fffffff, 0x80000000, 0xffffffff, 0x3f800000};
            for (u32& word : in) {
                state = state * 1664525 + 1013904223;
                word = state >> 29 == 0 ? edges[state >> 26] : state ^ state >> 13;
                printf("%u ", word);
            }
        }
        u32 out[N] = {};
        work(in, out);
        printf("\n%s %d", name, ulps);
        for (u32 word : out) printf(" %u", word);
    }
};
int main() {}

#define EACH for (u32 i = 0; i < N; i++)
#define TOGETHER(name, device, host) Case name##_case(#name, 0, [](const u32* in, u32* out) host);
#define WITHIN(ulps, name)                                                       \
    u32 name##_of(u32 a, u32 b, u32 c);                                          \
    Case name##_case(#name, ulps, [](const u32* in, u32* out) {                  \
        EACH out[i] = name##_of(in[i], in[N + i], in[2 * N + i]);                \
    });                                                                          \
    u32 name##_of(u32 a, u32 b, u32 c)
#endif

// One function of three words, for each thread.
#define EXACT(name) WITHIN(0, name)
#define APART __attribute__((noinline))

template <class To, class From> FUNCTION To as(From from) {
    union { From from; To to; } both = {from};
    return both.to;
}
FUNCTION inline u32 fold(u64 wide) { return u32(wide) ^ u32(wide >> 32) * 31; }
// A float from -8 to 8.
FUNCTION inline float modest(u32 word) { return int(word) * 0x1p-28f; }
