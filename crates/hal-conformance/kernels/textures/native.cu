// A probe is three rows: its position and level; a gradient and its layer; and another gradient.

#ifdef __HIP__
typedef hipTextureObject_t Texture;
typedef hipSurfaceObject_t Surface;
// ROCm has no levels.
#define SAMPLE(shape, level, ...) tex##shape<float4>(__VA_ARGS__)
#else
typedef cudaTextureObject_t Texture;
typedef cudaSurfaceObject_t Surface;
#define SAMPLE(shape, level, ...) tex##shape##Lod<float4>(__VA_ARGS__, level)
#endif

// Some of AMD's processors have no images, and their headers refuse the functions.
#if !__HIP_NO_IMAGE_SUPPORT

extern "C" __global__ void picture(Texture image, const float4* probes, float4* answers) {
    const float4 at = probes[3 * blockIdx.x];
    answers[blockIdx.x] = SAMPLE(2D, at.w, image, at.x, at.y);
}

extern "C" __global__ void volume(Texture image, const float4* probes, float4* answers) {
    const float4 at = probes[3 * blockIdx.x];
    answers[blockIdx.x] = SAMPLE(3D, at.w, image, at.x, at.y, at.z);
}

extern "C" __global__ void layers(Texture image, const float4* probes, float4* answers) {
    const float4 at = probes[3 * blockIdx.x];
    answers[blockIdx.x] = SAMPLE(2DLayered, at.w, image, at.x, at.y, __float_as_int(probes[3 * blockIdx.x + 1].w));
}

extern "C" __global__ void reverse(Surface source, Surface sink) {
    uchar4 texel;
    surf2Dread(&texel, source, 4 * blockIdx.x, blockIdx.y);
    surf2Dwrite(make_uchar4(texel.w, texel.z, texel.y, texel.x), sink, 4 * blockIdx.x, blockIdx.y);
}

#endif
