// reverse.spv is this file through `glslangValidator -V`.
#version 450

layout(binding = 0, rgba8ui) readonly uniform uimage2D source;
layout(binding = 1, rgba8ui) writeonly uniform uimage2D sink;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(sink, at, imageLoad(source, at).abgr);
}
