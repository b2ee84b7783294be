// Both CUDA C++ and HIP C++.

struct Pair { unsigned* far; unsigned near; };

extern "C" __global__ void affine(const unsigned* numbers, unsigned* results, unsigned addend) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    results[index] = FACTOR * numbers[index] + addend;
}

// It goes through the last words of its shared memory.
extern "C" __global__ void __launch_bounds__(64) reverse(unsigned* numbers, unsigned words) {
    extern __shared__ unsigned room[];
    room[words - 1 - threadIdx.x] = numbers[threadIdx.x];
    __syncthreads();
    numbers[threadIdx.x] = room[words - blockDim.x + threadIdx.x];
}

namespace mangled {
__global__ void values(unsigned* out, unsigned char byte, Pair pair, double wide, const int* nothing) {
    out[0] = byte;
    out[1] = pair.near;
    out[2] = *pair.far;
    out[3] = wide;
    out[4] = nothing == nullptr;
}
}
