// CUB's raking scans, in a block whose size leaves the last segment short. They apply the operator to
// that segment's padding, which nothing has written, and drop the results.
#include "launch.cuh"

#include <cub/block/block_scan.cuh>

struct Params {
  const int *values;
  int *results;
};

// For small numbers this is the maximum. Its division makes the compiler branch.
struct Larger {
  __device__ long long operator()(long long a, long long b) const { return a > b ? a : b + a / (b + 1000000); }
};

template <cub::BlockScanAlgorithm algorithm>
__device__ void scan(const int *values, int *results) {
  using Scan = cub::BlockScan<long long, THREADS, algorithm>;
  __shared__ typename Scan::TempStorage storage;
  long long value = values[threadIdx.x];
  Scan(storage).InclusiveScan(value, value, Larger{});
  results[threadIdx.x] = value;
}

__global__ void __launch_bounds__(THREADS) scan_both_ways(Params params) {
  scan<cub::BLOCK_SCAN_RAKING>(params.values, params.results);
  scan<cub::BLOCK_SCAN_RAKING_MEMOIZE>(params.values, params.results + THREADS);
}

int main() { describe(scan_both_ways, Params{buffer<int>(0), buffer<int>(1)}, 1, THREADS, 1, 0); }
