// gather.spv is this file through `glslangValidator -V --target-env vulkan1.2`.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 1) in;
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Numbers { uint at[]; };
layout(binding = 0) buffer Output { uint results[]; };
layout(push_constant) uniform Source { Numbers source; };

void main() {
    results[gl_GlobalInvocationID.x] = source.at[gl_GlobalInvocationID.x];
}
