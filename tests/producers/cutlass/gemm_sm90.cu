// CUTLASS's products on `wgmma`, in clusters and with warps that only copy. The macros come from
// `cutlass_cases.py`.
#include "launch.cuh"

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cutlass;
using cute::Int;

using TileShape = cute::Shape<Int<TILE_M>, Int<TILE_N>, Int<TILE_K>>;
using ClusterShape = cute::Shape<Int<CLUSTER_M>, Int<CLUSTER_N>, Int<1>>;
constexpr int kInputVector = 16 / sizeof(ELEMENT);
constexpr int kResultVector = 16 / sizeof(RESULT);

using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::Sm90, arch::OpClassTensorOp, TileShape, ClusterShape, epilogue::collective::EpilogueTileAuto,
    SUM, SUM, void, layout::RowMajor, kResultVector, RESULT, layout::RowMajor, kResultVector,
    epilogue::EPILOGUE>::CollectiveOp;
using Mainloop = gemm::collective::CollectiveBuilder<
    arch::Sm90, arch::OpClassTensorOp, ELEMENT, layout::RowMajor, kInputVector, ELEMENT,
    layout::B_LAYOUT, kInputVector, SUM, TileShape, ClusterShape, gemm::collective::StageCount<STAGES>,
    gemm::SCHEDULE>::CollectiveOp;
using Operator = gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;

// One of the first two strides is 1 by its type, and the other is the leading dimension.
template <class Stride>
Stride packed(int rows, int columns) {
  Stride stride{};
  if constexpr (cute::is_static_v<decltype(cute::get<1>(Stride{}))>) {
    cute::get<0>(stride) = columns;
  } else {
    cute::get<1>(stride) = rows;
  }
  return stride;
}

int main() {
  Operator::Arguments arguments;
  arguments.mode = gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = {SIZE_M, SIZE_N, SIZE_K};
  arguments.mainloop = {buffer<ELEMENT>(0), packed<Operator::StrideA>(SIZE_M, SIZE_K),
                        buffer<ELEMENT>(1), packed<Operator::StrideB>(SIZE_N, SIZE_K)};
  arguments.epilogue.ptr_D = buffer<RESULT>(2);
  arguments.epilogue.dD = packed<Operator::StrideD>(SIZE_M, SIZE_N);
  // With so few multiprocessors, each block of a persistent kernel takes several tiles.
  arguments.hw_info.sm_count = CLUSTER_M * CLUSTER_N;
  arguments.hw_info.max_active_clusters = 1;
  const Operator::Params params = Operator::to_underlying_arguments(arguments, nullptr);
  describe(device_kernel<Operator>, params, Operator::get_grid_shape(params),
           Operator::get_block_shape(), dim3(CLUSTER_M, CLUSTER_N), Operator::SharedStorageSize);
}
