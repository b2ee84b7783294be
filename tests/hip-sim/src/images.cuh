// HIP's textures and surfaces, and the image functions of AMD's device library, in CUDA's terms.

typedef cudaTextureObject_t hipTextureObject_t;

// Its highest 16 bits have the array's format, channels and bytes in a channel.
struct hipSurfaceObject_t {
    unsigned long long bits;
    __device__ operator cudaSurfaceObject_t() const { return bits << 16 >> 16; }
    __device__ unsigned format() const { return bits >> 48 & 255; }
    __device__ int channels() const { return bits >> 56 & 15; }
    __device__ int bytes() const { return bits >> 60; }
};

typedef stand_in_lanes<float, 4> stand_in_texel;
typedef stand_in_lanes<float, 2> stand_in_floats;
typedef stand_in_lanes<int, 2> stand_in_pair;
typedef stand_in_lanes<int, 4> stand_in_quad;
#define address_space(number)

template <class Row> __device__ stand_in_texel stand_in_load(hipSurfaceObject_t surface, int x, Row row) {
    stand_in_texel texel = {};
    #pragma unroll 1
    for (int channel = 0; channel < surface.channels(); channel++) {
        const int at = (x * surface.channels() + channel) * surface.bytes(), format = surface.format();
        const unsigned bits = surface.bytes() == 1 ? row.template read<unsigned char>(at) : surface.bytes() == 2 ? row.template read<unsigned short>(at) : row.template read<unsigned>(at);
        texel.at[channel] = format == 16 ? (float)__builtin_bit_cast(stand_in_half, (unsigned short)bits)
            : __int_as_float(format == 8 ? (signed char)bits : format == 9 ? (short)bits : (int)bits);
    }
    return texel;
}

template <class Row> __device__ void stand_in_store(hipSurfaceObject_t surface, int x, stand_in_texel texel, Row row) {
    #pragma unroll 1
    for (int channel = 0; channel < surface.channels(); channel++) {
        const int at = (x * surface.channels() + channel) * surface.bytes();
        const unsigned bits = surface.format() == 16 ? stand_in_half(texel.at[channel]).bits : __float_as_uint(texel.at[channel]);
        if (surface.bytes() == 1) row.write((unsigned char)bits, at);
        else if (surface.bytes() == 2) row.write((unsigned short)bits, at);
        else row.write(bits, at);
    }
}

// The last arguments are the further coordinates, each after a comma. A load takes a texture too.
#define STAND_IN_IMAGE(shape, cuda, Floats, Ints, x, geometry, operand, first, second, third, ...) \
    struct stand_in_##shape { \
        hipSurfaceObject_t surface; \
        Ints c; \
        template <class T> __device__ T read(int at) const { return surf##cuda##read<T>(surface, at __VA_ARGS__); } \
        template <class T> __device__ void write(T bits, int at) const { surf##cuda##write(bits, surface, at __VA_ARGS__); } \
    }; \
    extern "C" __device__ inline stand_in_texel __ockl_image_sample_##shape(unsigned* image, unsigned*, Floats c) { \
        return __builtin_bit_cast(stand_in_texel, tex##cuda<float4>((cudaTextureObject_t)image, x __VA_ARGS__)); \
    } \
    extern "C" __device__ inline stand_in_texel __ockl_image_load_##shape(unsigned* image, Ints c) { \
        const hipSurfaceObject_t surface = {(unsigned long long)image}; \
        if (surface.bytes() > 0) { \
            return stand_in_load(surface, x, stand_in_##shape{surface, c}); \
        } \
        stand_in_texel t; \
        asm("tex." geometry ".v4.f32.s32 {%0, %1, %2, %3}, [%4, " operand "];" \
            : "=f"(t.at[0]), "=f"(t.at[1]), "=f"(t.at[2]), "=f"(t.at[3]) : "l"(surface.bits), "r"(first), "r"(second), "r"(third)); \
        return t; \
    } \
    extern "C" __device__ inline void __ockl_image_store_##shape(unsigned* image, Ints c, stand_in_texel texel) { \
        const hipSurfaceObject_t surface = {(unsigned long long)image}; \
        stand_in_store(surface, x, texel, stand_in_##shape{surface, c}); \
    }
STAND_IN_IMAGE(1D, 1D, float, int, c, "1d", "{%5}", c, 0, 0, )
STAND_IN_IMAGE(2D, 2D, stand_in_floats, stand_in_pair, c.at[0], "2d", "{%5, %6}", c.at[0], c.at[1], 0, , c.at[1])
STAND_IN_IMAGE(2Da, 2DLayered, stand_in_texel, stand_in_quad, c.at[0], "a2d", "{%5, %6, %7, %7}", c.at[2], c.at[0], c.at[1], , c.at[1], (int)c.at[2])
STAND_IN_IMAGE(3D, 3D, stand_in_texel, stand_in_quad, c.at[0], "3d", "{%5, %6, %7, %7}", c.at[0], c.at[1], c.at[2], , c.at[1], c.at[2])
