/* The making of buffers, images and shared virtual memory. */
#include "recorder.h"
#include "wrapping.h"

enum {
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
};

static cl_mem parent_of(cl_mem memory) {
    cl_mem parent = NULL;
    (void)ASK(clGetMemObjectInfo, parent, memory, CL_MEM_ASSOCIATED_MEMOBJECT);
    return parent;
}

static void describe(record *call, cl_mem memory) {
    size_t size = 0;
    (void)ASK(clGetMemObjectInfo, size, memory, CL_MEM_SIZE);
    (void)ASK(clGetMemObjectInfo, call->flags, memory, CL_MEM_FLAGS);
    call->object = WORD(memory);
    call->numbers[BYTES] = size;
    call->numbers[SOURCE] = WORD(parent_of(memory));
}

void meet_memory(cl_mem memory) {
    cl_uint type;
    if (!first_sight(memory) || !ASK(clGetMemObjectInfo, type, memory, CL_MEM_TYPE)) return;
    meet_memory(parent_of(memory));
    int kind = type == CL_MEM_OBJECT_BUFFER ? SLOT_clCreateBuffer : SLOT_clCreateImage;
    record *call = whole_call(kind, now_ns());
    call->marks = EARLIER;
    describe(call, memory);
}

/* Every object of a driver begins with the same pointer, to its dispatch table. */
bool is_driver_object(cl_kernel kernel, const void *value) {
    void *table;
    return value && WORD(value) % sizeof table == 0 && try_copy(&table, value, sizeof table) &&
           table == *(void **)kernel;
}

bool is_memory_object(cl_kernel kernel, const void *value) {
    cl_uint type;
    return is_driver_object(kernel, value) &&
           ASK(clGetMemObjectInfo, type, (cl_mem)value, CL_MEM_TYPE) &&
           type >= CL_MEM_OBJECT_BUFFER && type <= CL_MEM_OBJECT_PIPE;
}

static cl_mem created(record *call, cl_mem memory) {
    returned(call, memory ? CL_SUCCESS : CL_INVALID_VALUE);
    if (memory) {
        first_sight(memory);
        describe(call, memory);
        meet_memory(parent_of(memory));
        /* A parent that was met only now has to come first. */
        if (current_call() != call && current_call()->marks == EARLIER)
            call->start_ns = call->end_ns = now_ns();
    }
    resume_host();
    return memory;
}

#define CREATORS(EACH)                                                                             \
    EACH(clCreateBuffer, cl_context, cl_bitfield, size_t, void *, cl_int *)                        \
    EACH(clCreateBufferWithProperties, cl_context, const cl_ulong *, cl_bitfield, size_t, void *,  \
         cl_int *)                                                                                 \
    EACH(clCreateSubBuffer, cl_mem, cl_bitfield, cl_uint, const void *, cl_int *)                  \
    EACH(clCreateImage, cl_context, cl_bitfield, const cl_image_format *, const cl_image_desc *,   \
         void *, cl_int *)                                                                         \
    EACH(clCreateImageWithProperties, cl_context, const cl_ulong *, cl_bitfield,                   \
         const cl_image_format *, const cl_image_desc *, void *, cl_int *)                         \
    EACH(clCreateImage2D, cl_context, cl_bitfield, const cl_image_format *, size_t, size_t,        \
         size_t, void *, cl_int *)                                                                 \
    EACH(clCreateImage3D, cl_context, cl_bitfield, const cl_image_format *, size_t, size_t,        \
         size_t, size_t, size_t, void *, cl_int *)                                                 \
    EACH(clCreatePipe, cl_context, cl_bitfield, cl_uint, cl_uint, const intptr_t *, cl_int *)      \
    EACH(clCreateFromGLBuffer, cl_context, cl_bitfield, cl_uint, cl_int *)                         \
    EACH(clCreateFromGLRenderbuffer, cl_context, cl_bitfield, cl_uint, cl_int *)                   \
    EACH(clCreateFromGLTexture, cl_context, cl_bitfield, cl_uint, cl_int, cl_uint, cl_int *)

#define DEFINE(name, ...)                                                                          \
    static cl_mem recorded_##name(PARAMETERS(__VA_ARGS__)) {                                       \
        record *call = begin_call(SLOT_##name);                                                    \
        return created(call, below_recorder.name(ARGUMENTS(__VA_ARGS__)));                         \
    }
CREATORS(DEFINE)

static void *allocate_shared(cl_context context, cl_bitfield flags, size_t size,
                             cl_uint alignment) {
    record *call = begin_call(SLOT_clSVMAlloc);
    void *pointer = below_recorder.clSVMAlloc(context, flags, size, alignment);
    call->flags = flags;
    call->numbers[BYTES] = size;
    call->numbers[POINTER] = WORD(pointer);
    returned(call, pointer ? CL_SUCCESS : CL_INVALID_VALUE);
    resume_host();
    return pointer;
}

static void free_shared(cl_context context, void *pointer) {
    record *call = begin_call(SLOT_clSVMFree);
    call->numbers[POINTER] = WORD(pointer);
    below_recorder.clSVMFree(context, pointer);
    returned(call, CL_SUCCESS);
    resume_host();
}

void install_memory(dispatch *table) {
#define INSTALL(name, ...) table->name = recorded_##name;
    CREATORS(INSTALL)
    table->clSVMAlloc = allocate_shared;
    table->clSVMFree = free_shared;
}
