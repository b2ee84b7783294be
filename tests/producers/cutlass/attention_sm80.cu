// Attention in CuTe, on `cp.async`, `ldmatrix` and `mma`. The macros come from `cutlass_cases.py`.
#include "launch.cuh"
#include "softmax.cuh"

using namespace cute;

constexpr int kWarps = ROWS / 16;
constexpr int kThreads = 32 * kWarps;
using QShape = Shape<Int<ROWS>, Int<HEAD>>;
using KShape = Shape<Int<KEYS>, Int<HEAD>>;

using Instruction = conditional_t<is_same_v<ELEMENT, half_t>, SM80_16x8x16_F32F16F16F32_TN,
                                  SM80_16x8x16_F32BF16BF16F32_TN>;
using Mma = TiledMMA<MMA_Atom<Instruction>, Layout<Shape<Int<kWarps>, _1, _1>>, Tile<Int<ROWS>, _16, _16>>;
using Load = decltype(make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, ELEMENT>{},
                                      Layout<Shape<Int<kThreads / 8>, _8>, Stride<_8, _1>>{},
                                      Layout<Shape<_1, _8>>{}));
using Swizzled = decltype(composition(Swizzle<3, 3, 3>{}, Layout<Shape<_8, _64>, Stride<_64, _1>>{}));
using QLayout = decltype(tile_to_shape(Swizzled{}, QShape{}));
using KLayout = decltype(tile_to_shape(Swizzled{}, Shape<Int<KEYS>, Int<HEAD>, Int<STAGES>>{}));
using TransposedLayout = decltype(composition(
    KLayout{}, make_ordered_layout(Shape<Int<HEAD>, Int<KEYS>, Int<STAGES>>{}, Step<_2, _1, _3>{})));

struct Storage {
  array_aligned<ELEMENT, cosize_v<QLayout>> q;
  array_aligned<ELEMENT, cosize_v<KLayout>> k, v;
};

struct Params {
  const ELEMENT *q, *k, *v;
  ELEMENT *o;
  int length;
};

// Loads the right operand of a product.
template <class Movement, class Source>
__device__ auto load_right(const Source &tile) {
  Tensor fragment = Mma{}.get_slice(threadIdx.x).partition_fragment_B(tile);
  auto movement = make_tiled_copy_B(Copy_Atom<Movement, ELEMENT>{}, Mma{});
  auto own = movement.get_slice(threadIdx.x);
  copy(movement, own.partition_S(tile), own.retile_D(fragment));
  return fragment;
}

__global__ void __launch_bounds__(kThreads) attention(Params params) {
  extern __shared__ __align__(128) char memory[];
  Storage &storage = *reinterpret_cast<Storage *>(memory);
  Tensor shared_q = make_tensor(make_smem_ptr(storage.q.data()), QLayout{});
  Tensor shared_k = make_tensor(make_smem_ptr(storage.k.data()), KLayout{});
  Tensor shared_v = make_tensor(make_smem_ptr(storage.v.data()), KLayout{});
  Tensor transposed_v = make_tensor(make_smem_ptr(storage.v.data()), TransposedLayout{});
  const auto tile = [](auto *matrix, auto shape, int index) {
    return make_tensor(make_gmem_ptr(matrix + index * size(shape)), shape, LayoutRight{});
  };
  const auto loader = Load{}.get_slice(threadIdx.x);
  const int tiles = params.length / KEYS;
  const auto start_loads = [&](int index) {
    if (index < tiles) {
      copy(Load{}, loader.partition_S(tile(params.k, KShape{}, index)),
           loader.partition_D(shared_k(_, _, index % STAGES)));
      copy(Load{}, loader.partition_S(tile(params.v, KShape{}, index)),
           loader.partition_D(shared_v(_, _, index % STAGES)));
    }
    cp_async_fence();
  };

  copy(Load{}, loader.partition_S(tile(params.q, QShape{}, blockIdx.x)), loader.partition_D(shared_q));
  for (int index = 0; index < STAGES - 1; ++index) {
    start_loads(index);
  }
  const auto multiplier = Mma{}.get_slice(threadIdx.x);
  Tensor total = partition_fragment_C(Mma{}, QShape{});
  clear(total);
  Softmax softmax;
  for (int index = 0; index < tiles; ++index) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    start_loads(index + STAGES - 1);

    Tensor queries = multiplier.partition_fragment_A(shared_q);
    auto movement = make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, ELEMENT>{}, Mma{});
    auto own = movement.get_slice(threadIdx.x);
    copy(movement, own.partition_S(shared_q), own.retile_D(queries));
    Tensor scores = partition_fragment_C(Mma{}, Shape<Int<ROWS>, Int<KEYS>>{});
    clear(scores);
    gemm(Mma{}, queries, load_right<SM75_U32x4_LDSM_N>(shared_k(_, _, index % STAGES)), scores);

    Tensor weights = make_tensor<ELEMENT>(partition_shape_A(Mma{}, Shape<Int<ROWS>, Int<KEYS>>{}));
    softmax.weigh(scores, weights, total);
    gemm(Mma{}, weights, load_right<SM75_U16x8_LDSM_T>(transposed_v(_, _, index % STAGES)), total);
  }
  softmax.store(total, multiplier.partition_C(tile(params.o, QShape{}, blockIdx.x)));
}

int main() {
  const Params params{buffer<ELEMENT>(0), buffer<ELEMENT>(1), buffer<ELEMENT>(2), buffer<ELEMENT>(3), LENGTH};
  describe(attention, params, LENGTH / ROWS, kThreads, 1, sizeof(Storage));
}
