// Boost.Compute's scan and sort and CLBlast's product, behind one C interface. Each takes a queue, its buffers and
// a size, and returns zero or an error's code.

#define CL_TARGET_OPENCL_VERSION 120

#include <clblast_c.h>

#include <boost/compute/algorithm/exclusive_scan.hpp>
#include <boost/compute/algorithm/sort.hpp>

namespace compute = boost::compute;

template <class Work>
static int on_words(cl_command_queue raw_queue, cl_mem first, cl_mem second, size_t count, Work work) {
    try {
        compute::command_queue queue(raw_queue);
        const compute::buffer input(first), output(second);
        const auto at = compute::make_buffer_iterator<cl_uint>;
        work(at(input, 0), at(input, count), at(output, 0), queue);
        return 0;
    } catch (const compute::opencl_error& error) {
        return error.error_code();
    }
}

extern "C" int peer_scan(cl_command_queue queue, const cl_mem* buffers, size_t count) {
    return on_words(queue, buffers[0], buffers[1], count, [](auto first, auto last, auto output, auto& queue) {
        compute::exclusive_scan(first, last, output, queue);
    });
}

extern "C" int peer_sort(cl_command_queue queue, const cl_mem* buffers, size_t count) {
    return on_words(queue, buffers[0], buffers[0], count, [](auto first, auto last, auto, auto& queue) {
        compute::sort(first, last, queue);
    });
}

extern "C" int peer_matmul(cl_command_queue queue, const cl_mem* buffers, size_t side) {
    return CLBlastSgemm(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, side, side, side,
        1, buffers[0], 0, side, buffers[1], 0, side, 0, buffers[2], 0, side, &queue, nullptr);
}
