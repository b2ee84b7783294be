// As much of CUDA's runtime as `cub.cu` calls, over the driver's public API.
//
// The real runtime needs tables that only the real driver has. With this in its place, CUB's own host code and kernels
// run on the stand-in. The build defines PTX_FILE, since the stand-in reads no machine code.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <fstream>
#include <map>
#include <sstream>
#include <string>

namespace {

struct Configuration { dim3 grid, block; size_t shared; void* stream; } pushed;

std::map<const void*, std::string>& kernel_names() {
    static std::map<const void*, std::string> names;
    return names;
}

cudaError_t status_of(CUresult result) { return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorUnknown; }

// The stand-in reports a module that is never unloaded, so each lives for one launch.
CUresult launch(const std::string& name, dim3 grid, dim3 block, void** arguments, size_t shared, CUstream stream) {
    std::stringstream text;
    text << std::ifstream(PTX_FILE).rdbuf();
    CUmodule module;
    CUfunction function;
    CUresult result = cuModuleLoadData(&module, text.str().c_str());
    if (result) return result;
    result = cuModuleGetFunction(&function, module, name.c_str());
    if (!result) {
        result = cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream, arguments, nullptr);
    }
    if (!result) result = cuStreamSynchronize(stream);
    cuModuleUnload(module);
    return result;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) { static void* handle; return &handle; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, void*, void*, void*, void*, int*) {
    kernel_names()[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
    pushed = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) { *kernel = stub; return cudaSuccess; }

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared, CUstream stream) {
    return status_of(launch(kernel_names()[stub], grid, block, arguments, shared, stream));
}

cudaError_t cudaGetDevice(int* device) { *device = 0; return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { *count = 1; return cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }

// The two APIs number their attributes alike.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    return status_of(cuDeviceGetAttribute(value, CUdevice_attribute(attribute), device));
}

// CUB asks only which architecture the code is for.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
    *attributes = {};
    attributes->ptxVersion = attributes->binaryVersion = 90;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t, unsigned) {
    *blocks = 1;
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int byte, size_t count, cudaStream_t stream) {
    return status_of(cuMemsetD8Async(CUdeviceptr(target), byte, count, stream));
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t count, cudaMemcpyKind, cudaStream_t stream) {
    return status_of(cuMemcpyAsync(CUdeviceptr(target), CUdeviceptr(source), count, stream));
}

}
