// Each kernel is compiled twice, with BUG as 1 and as 0. The line before it gives its rule and block.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <mma.h>

#define KERNEL(name, threads) \
    extern "C" __global__ void __launch_bounds__(threads) name(const float* in, float* out, int n)
#define T ((int)threadIdx.x)
#define UNLESS_BUG(code) if (!BUG) { code; }
#define ROLLED _Pragma("unroll 1")

__device__ inline void copy4(float* to, const float* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from) : "memory");
}
__device__ inline void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int N> __device__ inline void wait() { asm volatile("cp.async.wait_group %0;" ::"n"(N) : "memory"); }

// shared-race 256,1,1
KERNEL(scan, 256) {
    __shared__ float s[256];
    s[T] = in[T]; __syncthreads();
    for (int d = 1; d < 256; d *= 2) {
        float v = T >= d ? s[T - d] : 0;
        UNLESS_BUG(__syncthreads());
        s[T] += v; __syncthreads();
    }
    out[T] = s[T];
}
// shared-race 128,1,1
KERNEL(volatile_tail, 128) {
    __shared__ float s[128];
    s[T] = in[T]; __syncthreads();
    if (T < 64) s[T] += s[T + 64];
    __syncthreads();
    if (T < 32) {
        volatile float* w = s;
        for (int d = 32; d; d /= 2) { float v = w[T] + w[T + d]; UNLESS_BUG(__syncwarp()); w[T] = v; UNLESS_BUG(__syncwarp()); }
    }
    if (T == 0) out[0] = s[0];
}
// shared-race 128,1,1
KERNEL(histogram, 128) {
    __shared__ int s[32];
    if (T < 32) s[T] = 0;
    __syncthreads();
    int bin = (int)in[T] & 31;
    if (BUG) s[bin]++; else atomicAdd(&s[bin], 1);
    __syncthreads();
    if (T < 32) out[T] = s[T];
}
// shared-race 128,1,1
KERNEL(counter_reset, 128) {
    __shared__ int count;
    if (T == 0) count = 0;
    UNLESS_BUG(__syncthreads());
    if (in[T] > 0.5f) atomicAdd(&count, 1);
    __syncthreads();
    out[T] = count;
}
// shared-race 128,1,1
KERNEL(dynamic_rotate, 128) {
    extern __shared__ float s[];
    s[T] = in[T];
    UNLESS_BUG(__syncthreads());
    out[T] = s[(T + n) % blockDim.x];
}
// shared-race 128,1,1
KERNEL(guarded_stencil, 128) {
    __shared__ float s[130];
    int i = blockIdx.x * blockDim.x + T;
    s[T + 1] = i < n ? in[i] : 0;
    if (T < 2) s[T * 129] = 0;
    UNLESS_BUG(__syncthreads());
    if (i < n) out[i] = s[T] + s[T + 2];
}
// shared-race 128,1,1
KERNEL(partial_sums, 128) {
    __shared__ float s[4];
    float v = in[T];
    ROLLED for (int round = 0; round < n; round++) {
        for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
        if (T % 32 == 0) s[T / 32] = v;
        __syncthreads();
        v = s[0] + s[1] + s[2] + s[3] + in[round * 128 + T];
        UNLESS_BUG(__syncthreads());
    }
    out[T] = v;
}
// shared-race 128,1,1
KERNEL(bitonic, 128) {
    __shared__ float s[128];
    s[T] = in[T]; __syncthreads();
    ROLLED for (int k = 2; k <= 128; k *= 2) ROLLED for (int j = k / 2; j; j /= 2) {
        int p = T ^ j;
        if (p > T && (s[T] > s[p]) == ((T & k) == 0)) { float v = s[T]; s[T] = s[p]; s[p] = v; }
        if (!BUG || j == 1) __syncthreads();
    }
    out[T] = s[T];
}
// shared-race 64,1,1
KERNEL(named_reuse, 64) {
    __shared__ float s[32];
    ROLLED for (int i = 0; i < n; i++) {
        if (T < 32) {
            s[T] = in[i * 32 + T];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            UNLESS_BUG(asm volatile("bar.sync 2, 64;" ::: "memory"));
            if (BUG) asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            if (BUG) asm volatile("bar.arrive 2, 64;" ::: "memory");
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[i * 32 + T] = s[63 - T];
            UNLESS_BUG(asm volatile("bar.arrive 2, 64;" ::: "memory"));
        }
    }
}
// shared-race 128,1,1
KERNEL(fence_only, 128) {
    __shared__ float s[128];
    s[T] = in[T];
    if (BUG) __threadfence_block(); else __syncthreads();
    out[T] = s[127 - T];
}
// shared-race 64,1,1
KERNEL(flag, 64) {
    __shared__ float value;
    __shared__ volatile int ready;
    if (T == 0) ready = 0;
    __syncthreads();
    if (T == 32) { value = in[0]; __threadfence_block(); ready = 1; }
    if (T == 0) { UNLESS_BUG(while (!ready); __threadfence_block()); out[0] = value; }
}
// shared-race 64,1,1
KERNEL(lock, 64) {
    __shared__ int held;
    __shared__ float total;
    if (T == 0) held = 0, total = 0;
    __syncthreads();
    UNLESS_BUG(while (atomicCAS(&held, 0, 1)); __threadfence_block());
    total += in[T];
    UNLESS_BUG(__threadfence_block(); atomicExch(&held, 0));
    __syncthreads();
    out[T] = total;
}
// shared-race 128,1,1
KERNEL(split_barrier, 128) {
    __shared__ float s[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> gate;
    if (T == 0) init(&gate, 128);
    __syncthreads();
    s[T] = in[T];
    auto token = gate.arrive();
    float early = BUG ? s[127 - T] : 0;
    gate.wait(std::move(token));
    out[T] = early + s[(T + 40) & 127];
}
// shared-race 64,1,1
KERNEL(tile_sync, 64) {
    __shared__ float s[64];
    auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
    s[T] = in[T]; tile.sync();
    out[T] = s[T ^ (BUG ? 8 : 4)];
}
// shared-race 128,1,1
KERNEL(optional_path, 128) {
    __shared__ float s[128];
    float v = in[T];
    if (n == 77) { s[T] = v; UNLESS_BUG(__syncthreads()); v = s[127 - T]; }
    out[T] = v;
}
// shared-race 128,1,1
KERNEL(wide_and_narrow, 128) {
    __shared__ __align__(8) float s[258];
    ((float2*)s)[T] = make_float2(in[T], 1);
    s[2 * T + (BUG ? 2 : 1)] = in[T + 128];
    __syncthreads();
    out[T] = s[255 - T];
}
// shared-race 64,1,1
KERNEL(fragments, 64) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half s[256];
    for (int i = T; i < 256; i += 64) s[i] = in[i];
    UNLESS_BUG(__syncthreads());
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    load_matrix_sync(a, s, 16);
    out[T] = a.x[0];
}
// shared-race 128,1,1
KERNEL(compaction, 128) {
    __shared__ float s[128];
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    float v = in[T];
    if (v > 0) s[atomicAdd(&count, 1)] = v;
    UNLESS_BUG(__syncthreads());
    if (T < count) out[T] = s[T];
}
// shared-race 128,1,1
KERNEL(permutation, 128) {
    __shared__ float s[128];
    s[((const int*)in)[128 + T] & 127] = in[T];
    UNLESS_BUG(__syncthreads());
    out[T] = s[127 - T];
}
// divergent-barrier 128,1,1
KERNEL(whole_warps_skip, 128) {
    __shared__ float s[128];
    s[T] = in[T];
    UNLESS_BUG(__syncthreads());
    float v = 0;
    if (T < 64) { if (BUG) __syncthreads(); v = s[T + 64]; }
    out[T] = v;
}
// divergent-barrier 128,1,1
KERNEL(on_data, 128) {
    float v = in[T];
    if ((BUG ? v : in[0]) > 0) { __syncthreads(); v *= 2; }
    out[T] = v;
}
// divergent-barrier 128,1,1
KERNEL(uneven_trips, 128) {
    ROLLED for (int i = BUG ? T : 0; i < 200; i += 128) { out[i + T] = in[i]; __syncthreads(); }
    out[512 + T] = 1;
}
// divergent-barrier 128,1,1
KERNEL(strided_loop, 128) {
    ROLLED for (int i = 0; i + (BUG ? T : 0) < n; i += 128) { if (i + T < n) out[i + T] = in[i]; __syncthreads(); }
}
// divergent-barrier 128,1,1
KERNEL(both_arms, 128) {
    if (T < 64) { out[T] = in[T]; if (BUG) asm volatile("bar.sync 0; // low" ::: "memory"); }
    else { atomicAdd(out + 128, 1); if (BUG) asm volatile("bar.sync 0; // high" ::: "memory"); }
    UNLESS_BUG(__syncthreads());
}
// divergent-barrier 64,1,1
KERNEL(wrong_count, 64) {
    asm volatile("bar.sync 1, %0;" ::"n"(BUG ? 96 : 64) : "memory");
    out[T] = in[T];
}
// divergent-barrier 128,1,1
KERNEL(early_break, 128) {
    __shared__ int done;
    ROLLED for (int i = 0; i < 8; i++) {
        if (T == 0) done = in[i] > 100;
        __syncthreads();
        if (BUG ? in[i * 128 + T] < 0 : done) break;
        __syncthreads();
    }
    out[T] = 1;
}
// warp-mask 64,1,1
KERNEL(ballot_in_branch, 64) {
    unsigned mask = BUG ? ~0u : __ballot_sync(~0u, T % 2), votes = 0;
    if (T % 2) votes = __ballot_sync(mask, in[T] > 0);
    __syncthreads();
    out[T] = votes;
}
// warp-mask 32,1,1
KERNEL(own_lane, 32) {
    out[T] = __shfl_xor_sync(BUG ? 0xffffu : T < 16 ? 0xffffu : 0xffff0000u, in[T], 1);
}
// warp-mask 48,1,1
KERNEL(partial_warp, 48) {
    float v = in[T];
    for (int d = BUG ? 16 : 8; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    out[T] = v;
}
// warp-mask 64,1,1
KERNEL(tail_lanes, 64) {
    float v = T < n ? in[T] : 0;
    if (!BUG || T < n) v += __shfl_down_sync(~0u, v, 1);
    out[T] = v;
}
// warp-mask 32,1,1
KERNEL(two_masks, 32) {
    if (T < 16) { out[T] = 1; __syncwarp(BUG ? 0x00ffffffu : 0xffffu); } else { atomicAdd(out + 32, 2); __syncwarp(0xffff0000u); }
    __syncthreads();
}
// out-of-bounds 128,1,1
KERNEL(before_start, 128) {
    __shared__ float s[128];
    s[T] = in[T]; __syncthreads();
    out[T] = BUG || T > 0 ? s[T - 1] : 0;
}
// out-of-bounds 16,16,1
KERNEL(swapped_axes, 256) {
    __shared__ float s[16][17];
    s[threadIdx.y + BUG][T] = in[threadIdx.y * 16 + T]; __syncthreads();
    out[threadIdx.y * 16 + T] = s[T][threadIdx.y];
}
// out-of-bounds 64,1,1
KERNEL(local_array, 64) {
    float a[8];
    for (int i = 0; i < 8; i++) a[i] = in[i * 64 + T];
    out[T] = a[T % (BUG ? 9 : 8)];
}
__constant__ float weights[32];
// out-of-bounds 64,1,1
KERNEL(constant_table, 64) { out[T] = weights[BUG ? T : T / 2]; }
// out-of-bounds 128,1,1
KERNEL(loose_mask, 128) {
    __shared__ int s[64];
    if (T < 64) s[T] = 0;
    __syncthreads();
    atomicAdd(&s[__float_as_int(in[T]) >> 8 & (BUG ? 127 : 63)], 1); __syncthreads();
    out[T] = s[T & 63];
}
// out-of-bounds 128,1,1
KERNEL(bounded_by_argument, 128) {
    __shared__ float s[128];
    s[T] = in[T]; __syncthreads();
    float v = 0;
    for (int i = 0; i < n; i++) v += s[BUG ? T + i : (T + i) & 127];
    out[T] = v;
}
// misaligned 64,1,1
KERNEL(odd_pitch, 64) { float4 v = *(const float4*)(in + T * (BUG ? 6 : 8)); out[T] = v.x + v.y * v.z + v.w; }
// misaligned 64,1,1
KERNEL(odd_offset, 64) { *(float4*)(out + 4 * T + (BUG ? 1 : 4)) = make_float4(in[T], 1, 2, 3); }
// misaligned 64,1,1
KERNEL(carved, 64) {
    extern __shared__ __align__(16) char bytes[];
    double* s = (double*)(bytes + (BUG ? 4 : 8));
    s[T] = in[T]; __syncthreads();
    out[T] = s[63 - T];
}
// misaligned 64,1,1
KERNEL(row_of_argument, 64) {
    const float* row = in + blockIdx.x * n * 4 + T * n * 4;
    float2 a = *(const float2*)row, b = *(const float2*)(row + (BUG ? 3 : 6));
    out[T] = a.x * b.x + a.y * b.y;
}
// address-space 64,1,1
KERNEL(unconverted, 64) {
    __shared__ float s[64];
    size_t address = BUG ? (size_t)&s[T] : __cvta_generic_to_shared(&s[T]);
    asm volatile("st.shared.f32 [%0], %1;" ::"l"(address), "f"(in[T]) : "memory");
    __syncthreads();
    out[T] = s[63 - T];
}
// address-space 64,1,1
KERNEL(truncated, 64) {
    __shared__ float s[64];
    s[T] = in[T];
    float v;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(v) : "r"(BUG ? (unsigned)(size_t)&s[T] : (unsigned)__cvta_generic_to_shared(&s[T])) : "memory");
    out[T] = v;
}
// uninit-shared 128,1,1
KERNEL(accumulate, 128) {
    __shared__ float s[128];
    UNLESS_BUG(s[T] = 0);
    ROLLED for (int i = 0; i < n; i++) { s[T] += in[i * 128 + T]; __syncthreads(); }
    out[T] = s[127 - T];
}
// uninit-shared 128,1,1
KERNEL(bins_not_cleared, 128) {
    __shared__ int s[64];
    if (T < (BUG ? 32 : 64)) s[T] = 0;
    __syncthreads();
    atomicAdd(&s[__float_as_int(in[T]) >> 8 & 63], 1); __syncthreads();
    if (T < 64) out[T] = s[T];
}
// uninit-shared 128,1,1
KERNEL(too_few_warps, 128) {
    __shared__ float s[32];
    if (T % 32 == 0) s[T / 32] = in[T];
    __syncthreads();
    if (T < 32) {
        float v = BUG || T < 4 ? s[T] : 0;
        for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
        if (T == 0) out[0] = v;
    }
}
// uninit-shared 128,1,1
KERNEL(ragged_reduction, 128) {
    __shared__ float s[128];
    if (T < n) s[T] = in[T]; else UNLESS_BUG(s[T] = 0);
    __syncthreads();
    for (int d = 64; d; d /= 2) { if (T < d) s[T] += s[T + d]; __syncthreads(); }
    if (T == 0) out[0] = s[0];
}
// uninit-register 64,1,1
KERNEL(accumulator, 64) {
    float v;
    asm volatile("{ .reg .f32 sum; .reg .pred p; setp.ne.s32 p, %2, 0; @!p mov.f32 sum, 0f00000000; add.f32 %0, sum, %1; }" : "=f"(v) : "f"(in[T]), "n"(BUG));
    out[T] = v;
}
// async-copy 128,1,1
KERNEL(no_wait, 128) {
    __shared__ float s[128];
    copy4(s + T, in + T); commit();
    UNLESS_BUG(wait<0>());
    __syncthreads();
    out[T] = s[127 - T];
}
// async-copy 128,1,1
KERNEL(no_commit, 128) {
    __shared__ float s[128];
    copy4(s + T, in + T);
    UNLESS_BUG(commit());
    wait<0>();
    out[T] = s[T];
}
// async-copy 128,1,1
KERNEL(no_barrier_after_wait, 128) {
    __shared__ float s[128];
    copy4(s + T, in + T); commit(); wait<0>();
    UNLESS_BUG(__syncthreads());
    out[T] = s[127 - T];
}
// async-copy 128,1,1
KERNEL(pipeline, 128) {
    __shared__ float s[3][128];
    float v = 0;
    for (int i = 0; i < 2; i++) { copy4(s[i] + T, in + i * 128 + T); commit(); }
    ROLLED for (int i = 0; i < n; i++) {
        wait<BUG ? 2 : 1>(); __syncthreads();
        if (i + 2 < n) copy4(s[(i + 2) % 3] + T, in + (i + 2) * 128 + T);
        commit();
        v += s[i % 3][127 - T];
    }
    out[T] = v;
}
// bank-conflict 64,1,1
KERNEL(doubles, 64) {
    __shared__ double s[256];
    int i = BUG ? 4 * T : T;
    s[i] = in[T]; __syncthreads();
    out[T] = s[i ^ (BUG ? 4 : 1)];
}
// bank-conflict 128,1,1
KERNEL(interleaved, 128) {
    __shared__ float s[256];
    s[T] = in[T]; s[T + 128] = in[T + 128]; __syncthreads();
    out[T] = BUG ? s[2 * T] + s[2 * T + 1] * s[(2 * T + 3) & 255] : s[T] + s[255 - T];
}
// uncoalesced 128,1,1
KERNEL(column, 128) { out[T] = in[BUG ? T * n : T + n]; }
// uncoalesced 32,4,1
KERNEL(transposed, 128) { out[BUG ? T * 64 + threadIdx.y : threadIdx.y * 64 + T] = 1; }
// local-memory 64,1,1
KERNEL(indexed_by_data, 64) {
    float a[16];
    for (int i = 0; i < 16; i++) a[i] = in[i * 64 + T];
    out[T] = a[BUG ? (int)in[T] & 15 : 3] + a[7];
}
