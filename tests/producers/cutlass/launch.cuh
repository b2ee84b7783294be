// Tells the launch of a kernel as the arguments of `hal run`, where a real program would launch it.
//
// CUTLASS packs addresses and tensor maps into one struct. The host's code is given addresses that
// stand for its buffers, and a maker of maps that only takes notes. Both are then found in the struct.
#pragma once

#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL

#include <cuda.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

// The upper half of a word tells these apart. The lower one has the number of a buffer or of a map.
constexpr uint64_t kBufferTag = 0x00007e57'00000000;
constexpr uint64_t kMapTag = 0x7e577e57'00000000;
constexpr uint64_t kBufferSpacing = 1 << 28;

template <class T>
T *buffer(int number) {
  return reinterpret_cast<T *>(kBufferTag + number * kBufferSpacing);
}

// Python's `format` puts the buffer's argument here.
inline std::string placeholder(uint64_t address) {
  return "{" + std::to_string((address - kBufferTag) / kBufferSpacing) + "}";
}

// The driver has the fastest axis first, and `hal run` has it last.
template <class T>
std::string sizes(const T *values, int count) {
  std::string list;
  for (int axis = count - 1; axis >= 0; --axis) {
    list += std::to_string(values[axis]) + (axis > 0 ? "x" : "");
  }
  return list;
}

inline std::vector<std::string> maps;

extern "C" CUresult cuTensorMapEncodeTiled(
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
    const cuuint64_t *shape, const cuuint64_t *strides, const cuuint32_t *box,
    const cuuint32_t *steps, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  const std::vector<std::string> types = {"u8",  "u16", "u32", "i32",  "u64", "i64",
                                          "f16", "f32", "f64", "bf16", "f32", "tf32"};
  *map = {};
  map->opaque[0] = kMapTag + maps.size();
  maps.push_back("map=" + types.at(type) + ":" + sizes(shape, rank) + ":" + sizes(box, rank) +
                 ",strides=" + sizes(strides, rank - 1) + ",steps=" + sizes(steps, rank) +
                 ",swizzle=" + std::to_string(swizzle == 0 ? 0 : 16 << swizzle) + "," +
                 placeholder(reinterpret_cast<uint64_t>(address)));
  return CUDA_SUCCESS;
}

inline std::string text(dim3 size) {
  return std::to_string(size.x) + "," + std::to_string(size.y) + "," + std::to_string(size.z);
}

// Prints an argument on each line, and saves the struct. Naming the kernel makes nvcc compile it.
template <class Params>
void describe(void (*kernel)(Params), const Params &params, dim3 grid, dim3 block, dim3 cluster,
              size_t shared_bytes) {
  std::cout << "--groups=" << text(grid) << "\n--block=" << text(block) << '\n';
  std::cout << "--shared=" << shared_bytes << '\n';
  if (cluster.x * cluster.y * cluster.z > 1) {
    std::cout << "--cluster=" << text(cluster) << '\n';
  }
  const char *bytes = reinterpret_cast<const char *>(&params);
  std::ofstream("params.bin", std::ios::binary).write(bytes, sizeof params);
  std::cout << "value=params.bin\n";
  for (size_t offset = 0; offset + sizeof(uint64_t) <= sizeof params; offset += sizeof(uint64_t)) {
    uint64_t word;
    std::memcpy(&word, bytes + offset, sizeof word);
    if (word >> 32 == kBufferTag >> 32) {
      std::cout << "field=" << offset << ',' << placeholder(word) << '\n';
    } else if (word >> 32 == kMapTag >> 32) {
      std::cout << "field=" << offset << ',' << maps.at(word - kMapTag) << '\n';
    }
  }
}
