// CUTLASS's pipelined product on `mma`. The macros come from `cutlass_cases.py`.
#include "launch.cuh"

#include <cutlass/gemm/device/gemm.h>

using namespace cutlass;
using gemm::GemmShape;

using Gemm = gemm::device::Gemm<
    ELEMENT, layout::RowMajor, ELEMENT, layout::B_LAYOUT, RESULT, layout::RowMajor, SUM, arch::UNITS,
    arch::Sm80, GemmShape<TILE_M, TILE_N, TILE_K>, GemmShape<TILE_M / 2, TILE_N / 2, TILE_K>,
    GemmShape<MMA_M, MMA_N, MMA_K>, epilogue::thread::LinearCombination<RESULT, RESULT_VECTOR, SUM, SUM>,
    gemm::threadblock::GemmIdentityThreadblockSwizzle<>, STAGES>;
using Operator = Gemm::GemmKernel;

int main() {
  const gemm::GemmCoord size(SIZE_M, SIZE_N, SIZE_K);
  const Gemm::ThreadblockSwizzle order;
  const gemm::GemmCoord tiles = order.get_tiled_shape(size, {TILE_M, TILE_N, TILE_K}, 1);
  const Operator::Params params(size, tiles, {buffer<ELEMENT>(0), SIZE_K},
                                {buffer<ELEMENT>(1), Gemm::LayoutB::packed(size.kn())},
                                {nullptr, SIZE_N}, {buffer<RESULT>(2), SIZE_N}, {SUM(1), SUM(0)});
  describe(Kernel<Operator>, params, order.get_grid_shape(tiles), Operator::kThreadCount, 1,
           sizeof(Operator::SharedStorage));
}
