// Attention in CuTe, on tensor copies and `wgmma`. The last warp only copies. The macros come from
// `cutlass_cases.py`.
#include "launch.cuh"
#include "softmax.cuh"

#include <cutlass/arch/barrier.h>

using namespace cute;
using cutlass::arch::ClusterBarrier;
using cutlass::arch::ClusterTransactionBarrier;

constexpr int kConsumers = 2 * ROWS;
constexpr int kThreads = kConsumers + 32;
using QShape = Shape<Int<ROWS>, Int<HEAD>>;
using KShape = Shape<Int<KEYS>, Int<HEAD>>;

using Warpgroups = Layout<Shape<Int<ROWS / 64>, _1, _1>>;
using ScoreMma = decltype(make_tiled_mma(
    GMMA::ss_op_selector<ELEMENT, ELEMENT, float, Shape<Int<ROWS>, Int<KEYS>, Int<HEAD>>>(), Warpgroups{}));
using TotalMma = decltype(make_tiled_mma(
    GMMA::rs_op_selector<ELEMENT, ELEMENT, float, Shape<Int<ROWS>, Int<HEAD>, Int<KEYS>>,
                         GMMA::Major::K, GMMA::Major::MN>(),
    Warpgroups{}));
using Swizzled = GMMA::Layout_K_SW128_Atom<ELEMENT>;
using QLayout = decltype(tile_to_shape(Swizzled{}, QShape{}));
using KLayout = decltype(tile_to_shape(Swizzled{}, Shape<Int<KEYS>, Int<HEAD>, Int<STAGES>>{}));
using TransposedLayout = decltype(composition(
    KLayout{}, make_ordered_layout(Shape<Int<HEAD>, Int<KEYS>, Int<STAGES>>{}, Step<_2, _1, _3>{})));

template <class SharedLayout>
auto make_load(int number, SharedLayout layout) {
  Tensor matrix = make_tensor(make_gmem_ptr(buffer<ELEMENT>(number)), make_shape(LENGTH, Int<HEAD>{}),
                              LayoutRight{});
  return make_tma_copy(SM90_TMA_LOAD{}, matrix, layout);
}

struct Storage {
  array_aligned<ELEMENT, cosize_v<QLayout>, 128> q;
  array_aligned<ELEMENT, cosize_v<KLayout>, 128> k, v;
  ClusterTransactionBarrier has_queries, is_full[STAGES];
  ClusterBarrier is_empty[STAGES];
};

struct Params {
  decltype(make_load(0, QLayout{})) q;
  decltype(make_load(0, take<0, 2>(KLayout{}))) k, v;
  ELEMENT *o;
  int length;
};

template <class Load, class TileShape, class Destination>
__device__ void start_load(const Load &load, TileShape shape, int index, int length,
                           Destination destination, ClusterTransactionBarrier &barrier) {
  Tensor tile = local_tile(load.get_tma_tensor(make_shape(length, Int<HEAD>{})), shape, make_coord(index, 0));
  auto all = load.get_slice(0);
  copy(load.with(reinterpret_cast<uint64_t &>(barrier)), all.partition_S(tile), all.partition_D(destination));
}

template <class Mma, class Left, class Right, class Sum>
__device__ void multiply(Mma mma, const Left &left, const Right &right, Sum &sum) {
  warpgroup_fence_operand(sum);
  warpgroup_arrive();
  gemm(mma, left, right, sum);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sum);
}

__global__ void __launch_bounds__(kThreads) attention(__grid_constant__ const Params params) {
  extern __shared__ __align__(1024) char memory[];
  Storage &storage = *reinterpret_cast<Storage *>(memory);
  Tensor shared_q = make_tensor(make_smem_ptr(storage.q.data()), QLayout{});
  Tensor shared_k = make_tensor(make_smem_ptr(storage.k.data()), KLayout{});
  Tensor shared_v = make_tensor(make_smem_ptr(storage.v.data()), KLayout{});
  Tensor transposed_v = make_tensor(make_smem_ptr(storage.v.data()), TransposedLayout{});
  const int tiles = params.length / KEYS;

  if (threadIdx.x == 0) {
    storage.has_queries.init(1);
    for (int stage = 0; stage < STAGES; ++stage) {
      storage.is_full[stage].init(1);
      storage.is_empty[stage].init(kConsumers);
    }
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();

  if (threadIdx.x == kConsumers) {
    storage.has_queries.arrive_and_expect_tx(sizeof storage.q);
    start_load(params.q, QShape{}, blockIdx.x, params.length, shared_q, storage.has_queries);
    for (int index = 0; index < tiles; ++index) {
      const int stage = index % STAGES;
      storage.is_empty[stage].wait((index / STAGES + 1) % 2);
      storage.is_full[stage].arrive_and_expect_tx(2 * sizeof storage.k / STAGES);
      start_load(params.k, KShape{}, index, params.length, shared_k(_, _, stage), storage.is_full[stage]);
      start_load(params.v, KShape{}, index, params.length, shared_v(_, _, stage), storage.is_full[stage]);
    }
  } else if (threadIdx.x < kConsumers) {
    const auto scorer = ScoreMma{}.get_slice(threadIdx.x);
    const auto summer = TotalMma{}.get_slice(threadIdx.x);
    Tensor queries = scorer.make_fragment_A(scorer.partition_A(shared_q));
    Tensor keys = scorer.make_fragment_B(scorer.partition_B(shared_k));
    Tensor values = summer.make_fragment_B(summer.partition_B(transposed_v));
    Tensor total = partition_fragment_C(TotalMma{}, QShape{});
    clear(total);
    Softmax softmax;
    storage.has_queries.wait(0);
    for (int index = 0; index < tiles; ++index) {
      const int stage = index % STAGES;
      storage.is_full[stage].wait(index / STAGES % 2);
      Tensor scores = partition_fragment_C(ScoreMma{}, Shape<Int<ROWS>, Int<KEYS>>{});
      clear(scores);
      multiply(ScoreMma{}, queries, keys(_, _, _, stage), scores);
      Tensor weights = make_tensor<ELEMENT>(partition_shape_A(TotalMma{}, Shape<Int<ROWS>, Int<KEYS>>{}));
      softmax.weigh(scores, weights, total);
      warpgroup_fence_operand(weights);
      multiply(TotalMma{}, weights, values(_, _, _, stage), total);
      storage.is_empty[stage].arrive();
    }
    Tensor output = make_tensor(make_gmem_ptr(params.o + blockIdx.x * ROWS * HEAD), QShape{}, LayoutRight{});
    softmax.store(total, summer.partition_C(output));
  }
}

int main() {
  const auto stage = take<0, 2>(KLayout{});
  const Params params{make_load(0, QLayout{}), make_load(1, stage), make_load(2, stage), buffer<ELEMENT>(3), LENGTH};
  describe(attention, params, LENGTH / ROWS, kThreads, 1, sizeof(Storage));
}
