// CUB's scan and sort of 32-bit words, behind a C interface. With no scratch memory, each gives the size that it needs.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT int peer_scan(void* scratch, size_t* bytes, unsigned* input, unsigned* output, unsigned count, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(scratch, *bytes, input, output, count, stream);
}

// Like ours it sorts in place, with a second buffer of keys. That is the form that needs the least memory.
EXPORT int peer_sort(void* scratch, size_t* bytes, unsigned* keys, unsigned* spare, unsigned count, cudaStream_t stream) {
    cub::DoubleBuffer<unsigned> both(keys, spare);
    const cudaError_t status = cub::DeviceRadixSort::SortKeys(scratch, *bytes, both, count, 0, 32, stream);
    if (status != cudaSuccess || both.Current() == keys) return status;
    return cudaMemcpyAsync(keys, spare, sizeof(unsigned) * count, cudaMemcpyDeviceToDevice, stream);
}
