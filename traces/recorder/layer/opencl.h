/* The part of OpenCL's binary interface that the layer uses, so that building it needs no headers.
 * A test compares all of it, and every `CL_NAME = value` in this folder, with Khronos' headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint, cl_bool;
typedef uint64_t cl_ulong, cl_bitfield;

typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_sampler *cl_sampler;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
typedef struct _cl_image_format cl_image_format;
typedef struct _cl_image_desc cl_image_desc;

typedef void (*context_callback)(const char *, const void *, size_t, void *);
typedef void (*program_callback)(cl_program, void *);
typedef void (*event_callback)(cl_event, cl_int, void *);
typedef void (*free_callback)(cl_command_queue, cl_uint, void **, void *);
typedef void (*native_function)(void *);

enum { CL_SUCCESS = 0, CL_OUT_OF_HOST_MEMORY = -6, CL_INVALID_VALUE = -30 };

enum { SLOTS = 149 };

/* A dispatch table. `table->clFinish(queue)` calls through it. */
typedef union {
    void (*slots[SLOTS])(void);
#define FUNCTION(slot, result, name, ...)                                                          \
    struct {                                                                                       \
        void *before_##name[slot];                                                                 \
        result (*name)(__VA_ARGS__);                                                               \
    };
#include "functions.h"
#undef FUNCTION
} dispatch;

/* SLOT_clFinish and so on. */
enum {
#define FUNCTION(slot, result, name, ...) SLOT_##name = slot,
#include "functions.h"
#undef FUNCTION
};
