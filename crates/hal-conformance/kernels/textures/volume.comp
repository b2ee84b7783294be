// volume.spv is this file through `glslangValidator -V`.
#version 450

layout(set = 0, binding = 0) uniform texture3D volume;
layout(set = 0, binding = 3) uniform sampler how;
layout(set = 1, binding = 0) readonly buffer Probes { vec4 probes[]; };
layout(set = 1, binding = 1) buffer Answers { vec4 answers[]; };

void main() {
    vec4 probe = probes[3 * gl_GlobalInvocationID.x];
    answers[gl_GlobalInvocationID.x] = textureLod(sampler3D(volume, how), probe.xyz, probe.w);
}
