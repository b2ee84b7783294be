// affine.spv is this file through `glslangValidator -V --target-env vulkan1.1`.
#version 450

layout(local_size_x_id = 0, local_size_x = 4) in;
layout(constant_id = 1) const uint FACTOR = 2;
layout(constant_id = 2) const bool NEGATE = false;

// Out of order, with gaps, and with one binding that is never used.
layout(set = 2, binding = 0) buffer Output { uint results[]; };
layout(set = 0, binding = 5) readonly buffer Input { uint numbers[]; };
layout(set = 0, binding = 3) buffer Unused { uint unused[]; };
layout(set = 0, binding = 1) uniform Count { uint count; };
layout(push_constant) uniform Addend { uint addend; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) {
        uint result = numbers[i] * FACTOR + addend;
        results[i] = NEGATE ? -result : result;
    }
}
