// The built-in functions that libclc lacks. This is compiled as OpenCL C 2.0, and linked with
// each program that calls any of them.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

#define BUILTIN __attribute__((overloadable, always_inline))

// Each gives the macro F a suffix for types, and its own further arguments.
#define VECTORS(F, ...) \
    F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define WIDTHS(F, ...) F(, __VA_ARGS__) VECTORS(F, __VA_ARGS__)

#include "atomics.cl"
#include "generic.cl"
#include "groups.cl"
#include "halves.cl"
#include "images.cl"
#include "media.cl"
