// A softmax that is computed as the tiles of keys go by, on the accumulators of `mma` or `wgmma`.
//
// With either, a warp has 16 rows. A thread has parts of two, whose elements alternate in pairs, and
// shares each with three neighbouring lanes. An operand in registers has the same order.
#pragma once

#include <cute/tensor.hpp>

struct Softmax {
  float peak[2] = {-INFINITY, -INFINITY};
  // This thread's part of each row's sum.
  float mass[2] = {0, 0};

  static __device__ constexpr int row_of(int element) { return element / 2 % 2; }

  // Turns scores into weights, and scales down what has been summed under a lower peak.
  template <class Scores, class Weights, class Total>
  __device__ void weigh(const Scores &scores, Weights &weights, Total &total) {
    const float scale = rsqrtf(HEAD);
    float new_peak[2] = {peak[0], peak[1]};
    CUTE_UNROLL
    for (int i = 0; i < cute::size(scores); ++i) {
      new_peak[row_of(i)] = fmaxf(new_peak[row_of(i)], scale * scores(i));
    }
    float decay[2];
    CUTE_UNROLL
    for (int row = 0; row < 2; ++row) {
      new_peak[row] = fmaxf(new_peak[row], __shfl_xor_sync(~0u, new_peak[row], 1));
      new_peak[row] = fmaxf(new_peak[row], __shfl_xor_sync(~0u, new_peak[row], 2));
      decay[row] = __expf(peak[row] - new_peak[row]);
      peak[row] = new_peak[row];
      mass[row] *= decay[row];
    }
    CUTE_UNROLL
    for (int i = 0; i < cute::size(scores); ++i) {
      const float weight = __expf(scale * scores(i) - peak[row_of(i)]);
      mass[row_of(i)] += weight;
      weights(i) = typename Weights::value_type(weight);
    }
    CUTE_UNROLL
    for (int i = 0; i < cute::size(total); ++i) {
      total(i) *= decay[row_of(i)];
    }
  }

  template <class Total, class Output>
  __device__ void store(const Total &total, Output output) {
    CUTE_UNROLL
    for (int row = 0; row < 2; ++row) {
      mass[row] += __shfl_xor_sync(~0u, mass[row], 1);
      mass[row] += __shfl_xor_sync(~0u, mass[row], 2);
    }
    CUTE_UNROLL
    for (int i = 0; i < cute::size(total); ++i) {
      output(i) = typename Output::value_type(total(i) / mass[row_of(i)]);
    }
  }
};
