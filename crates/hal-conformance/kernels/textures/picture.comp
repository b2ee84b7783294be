// picture.spv is this file through `glslangValidator -V`.
#version 450

layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) readonly buffer Probes { vec4 probes[]; };
layout(binding = 2) buffer Answers { vec4 answers[]; };

void main() {
    vec4 probe = probes[3 * gl_GlobalInvocationID.x];
    answers[gl_GlobalInvocationID.x] = textureLod(picture, probe.xy, probe.w);
}
