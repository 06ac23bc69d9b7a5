// Images, as GCN's own image instructions. textures.py writes the descriptors that they read.

#define DESCRIPTOR(image) (*__builtin_astype(image, constant int8 *))
#define SAMPLER(sampler) ((int4)((int)__builtin_astype(sampler, long), 0, 0, 0))
enum { WIDTH = 1, HEIGHT, DEPTH, LAYERS, CHANNEL_TYPE, CHANNEL_ORDER, ALL_CHANNELS = 15 };

// A sampler is the constant that names it, in place of a pointer.
__attribute__((always_inline)) constant void *__translate_sampler_initializer(int bits) {
    return (constant void *)(long)bits;
}

#define AXES_1(T) T
#define AXES_2(T) T, T
#define AXES_4(T) T, T, T
#define EACH_1(T, at) (T)at
#define EACH_2(T, at) (T)at.x, (T)at.y
#define EACH_4(T, at) (T)at.x, (T)at.y, (T)at.z
typedef int int1;
typedef float float1;

#define INSTRUCTIONS(shape, N) \
    float4 sample_##shape(int, AXES_##N(float), int8, int4, bool, int, int) \
        __asm("llvm.amdgcn.image.sample.lz." #shape ".v4f32.f32"); \
    float4 load_##shape(int, AXES_##N(int), int8, int, int) \
        __asm("llvm.amdgcn.image.load." #shape ".v4f32.i32"); \
    void store_##shape(float4, int, AXES_##N(int), int8, int, int) \
        __asm("llvm.amdgcn.image.store." #shape ".v4f32.i32");

INSTRUCTIONS(1d, 1)
INSTRUCTIONS(2d, 2)
INSTRUCTIONS(3d, 4)
INSTRUCTIONS(1darray, 2)
INSTRUCTIONS(2darray, 4)

#define FROM_BITS_half4 convert_half4
#define FROM_BITS_float4 as_float4
#define FROM_BITS_int4 as_int4
#define FROM_BITS_uint4 as_uint4
#define TO_BITS_half4 convert_float4
#define TO_BITS_float4 as_float4
#define TO_BITS_int4 as_float4
#define TO_BITS_uint4 as_float4

#define SAMPLE(suffix, T, image_t, shape, N, coordinate_t) \
    BUILTIN T read_image##suffix(read_only image_t image, sampler_t s, coordinate_t##N at) { \
        return FROM_BITS_##T(sample_##shape( \
            ALL_CHANNELS, EACH_##N(float, at), DESCRIPTOR(image), SAMPLER(s), false, 0, 0)); \
    }
#define LOAD(suffix, T, image_t, shape, N) \
    BUILTIN T read_image##suffix(image_t image, int##N at) { \
        return FROM_BITS_##T( \
            load_##shape(ALL_CHANNELS, EACH_##N(int, at), DESCRIPTOR(image), 0, 0)); \
    }
#define STORE(suffix, T, image_t, shape, N) \
    BUILTIN void write_image##suffix(image_t image, int##N at, T color) { \
        store_##shape( \
            TO_BITS_##T(color), ALL_CHANNELS, EACH_##N(int, at), DESCRIPTOR(image), 0, 0); \
    }
#define COLORS(F, ...) \
    F(f, float4, __VA_ARGS__) F(i, int4, __VA_ARGS__) F(ui, uint4, __VA_ARGS__) \
    F(h, half4, __VA_ARGS__)

#define QUERY(T, name, image_t, value) \
    BUILTIN T get_image_##name(image_t image) { int8 d = DESCRIPTOR(image); return value; }
#define QUERIES(image_t) \
    QUERY(int, width, image_t, d[WIDTH]) \
    QUERY(int, height, image_t, d[HEIGHT]) \
    QUERY(int, depth, image_t, d[DEPTH]) \
    QUERY(size_t, array_size, image_t, d[LAYERS]) \
    QUERY(int, channel_data_type, image_t, d[CHANNEL_TYPE]) \
    QUERY(int, channel_order, image_t, d[CHANNEL_ORDER])
#define DIMENSIONS(qualifier) \
    QUERY(int2, dim, qualifier image2d_t, ((int2)(d[WIDTH], d[HEIGHT]))) \
    QUERY(int2, dim, qualifier image2d_array_t, ((int2)(d[WIDTH], d[HEIGHT]))) \
    QUERY(int4, dim, qualifier image3d_t, ((int4)(d[WIDTH], d[HEIGHT], d[DEPTH], 0)))

#define IMAGE(image_t, shape, N) \
    COLORS(SAMPLE, image_t, shape, N, int) \
    COLORS(SAMPLE, image_t, shape, N, float) \
    COLORS(LOAD, read_only image_t, shape, N) \
    COLORS(LOAD, read_write image_t, shape, N) \
    COLORS(STORE, write_only image_t, shape, N) \
    COLORS(STORE, read_write image_t, shape, N) \
    QUERIES(read_only image_t) QUERIES(write_only image_t) QUERIES(read_write image_t)

IMAGE(image1d_t, 1d, 1)
IMAGE(image1d_buffer_t, 1d, 1)
IMAGE(image2d_t, 2d, 2)
IMAGE(image3d_t, 3d, 4)
IMAGE(image1d_array_t, 1darray, 2)
IMAGE(image2d_array_t, 2darray, 4)
DIMENSIONS(read_only)
DIMENSIONS(write_only)
DIMENSIONS(read_write)
