// One product by each shape of `mma` that the other kernels leave out. CuTe knows which lane holds
// which element. The macros come from `cutlass_cases.py`.
#include "launch.cuh"

#include <cute/tensor.hpp>

using namespace cute;

struct Params {
  const int *a, *b;
  int *c;
};

template <class Instruction>
__device__ void multiply(const Params &params, int *c) {
  using Atom = MMA_Atom<Instruction>;
  // Volta's instruction is four products, each by eight lanes.
  using Parts = conditional_t<size(typename Atom::ThrID{}) == 8, Shape<_2, _2>, Shape<_1, _1>>;
  const auto mma = make_tiled_mma(Atom{}, Layout<Parts>{});
  const auto own = mma.get_slice(threadIdx.x);
  const auto shape = Shape<Int<SIZE>, Int<DEPTH>>{};
  Tensor own_a = own.partition_A(make_tensor(params.a, shape, LayoutRight{}));
  Tensor own_b = own.partition_B(make_tensor(params.b, shape, LayoutRight{}));
  Tensor own_c = own.partition_C(make_tensor(c, Shape<Int<SIZE>, Int<SIZE>>{}, LayoutRight{}));
  Tensor a = own.make_fragment_A(own_a);
  Tensor b = own.make_fragment_B(own_b);
  Tensor sum = own.make_fragment_C(own_c);
  clear(a);
  clear(b);
  clear(sum);
  for_each(make_int_sequence<size(a)>{}, [&](auto i) { a(i) = typename Atom::ValTypeA(own_a(i)); });
  for_each(make_int_sequence<size(b)>{}, [&](auto i) { b(i) = typename Atom::ValTypeB(own_b(i)); });
  gemm(mma, a, b, sum);
  for_each(make_int_sequence<size(sum)>{}, [&](auto i) { own_c(i) = int(float(sum(i))); });
}

template <class... Instructions>
__global__ void __launch_bounds__(32) multiply_by_each(Params params) {
  int done = 0;
  (multiply<Instructions>(params, params.c + done++ * SIZE * SIZE), ...);
}

int main() {
  describe(multiply_by_each<
#include "instructions.txt"
               >,
           Params{buffer<int>(0), buffer<int>(1), buffer<int>(2)}, 1, 32, 1, 0);
}
