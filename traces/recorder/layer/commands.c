/* The calls that enqueue a command. */
#include "recorder.h"

enum { CL_IMAGE_ELEMENT_SIZE = 0x1111, CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2 };

/* What a call says of its command. */
typedef struct {
    cl_mem buffer, source; /* `buffer` is the only one, or the target of a copy */
    const void *pointer, *source_pointer;
    size_t bytes;
    const size_t *region; /* in place of `bytes`; in pixels if there is an `image` */
    cl_mem image;
    cl_bitfield flags;
    cl_bool blocking;
    cl_kernel kernel;
    cl_uint dimensions;
    const size_t *global_size, *local_size;
} details;

typedef struct {
    record *call;
    known_queue *queue;
    bool blocks;
    cl_event own_event;
    cl_event *event; /* the program's, or else our own if the command will have times */
} command;

static size_t bytes_of(const details *of) {
    if (!of->region) return of->bytes;
    size_t element = 1;
    if (of->image) (void)ASK(clGetImageInfo, element, of->image, CL_IMAGE_ELEMENT_SIZE);
    return of->region[0] * of->region[1] * of->region[2] * element;
}

static void describe_transfer(record *call, const details *of) {
    meet_memory(of->source);
    meet_memory(of->buffer);
    call->object = WORD(of->buffer);
    call->flags = of->flags;
    call->blocking = of->blocking != 0;
    call->numbers[BYTES] = bytes_of(of);
    call->numbers[POINTER] = WORD(of->pointer);
    call->numbers[SOURCE] = WORD(of->source);
    call->numbers[SOURCE_POINTER] = WORD(of->source_pointer);
}

/* A launch has its local memory in `flags`, and its global and local sizes in `numbers`. */
static void describe_launch(record *call, const details *of, const known_queue *queue) {
    meet_kernel(of->kernel);
    call->object = WORD(of->kernel);
    if (queue)
        (void)ASK(clGetKernelWorkGroupInfo, call->flags, of->kernel, queue->device,
                  CL_KERNEL_LOCAL_MEM_SIZE);
    call->marks = (uint8_t)(of->dimensions <= 3 ? of->dimensions : 0);
    for (int axis = 0; axis < call->marks; axis++) {
        if (of->global_size) call->numbers[axis] = of->global_size[axis];
        if (of->local_size) call->numbers[3 + axis] = of->local_size[axis];
    }
}

static void begin_command(command *this, int kind, cl_command_queue queue, cl_uint count,
                          const cl_event *waits, cl_event *event, const details *of) {
    record *call = prepare_call();
    *this = (command){call, queue_of(queue), of->blocking, NULL, event};
    if (!event && this->queue && this->queue->has_times) this->event = &this->own_event;
    call->queue = WORD(queue);
    if (of->kernel) describe_launch(call, of, this->queue);
    else describe_transfer(call, of);
    append_wait_list(call, count, waits);
    begin_prepared(call, kind);
}

static cl_int end_command(command *this, cl_int status) {
    record *call = this->call;
    returned(call, status);
    cl_event event = status == CL_SUCCESS && this->event ? *this->event : NULL;
    call->event = WORD(event);
    if (event && this->queue && this->queue->has_times && is_recording()) {
        if (!this->own_event) driver.clRetainEvent(event);
        hold(this->queue, call, event);
    } else if (this->own_event) {
        driver.clReleaseEvent(event);
    }
    if (this->blocks) collect_times(true);
    return end_call(status);
}

/* A wrapper's parameters begin with QUEUE and end with EVENTS. BEGIN takes the `details`, and
 * PASS_ON the arguments in between. */
#define QUEUE cl_command_queue queue
#define EVENTS cl_uint count, const cl_event *waits, cl_event *event
#define BEGIN(name, ...)                                                                           \
    command this;                                                                                  \
    __typeof__(below_recorder.name) below = below_recorder.name;                                   \
    begin_command(&this, SLOT_##name, queue, count, waits, event, &(details){__VA_ARGS__})
#define PASS_ON(...) end_command(&this, below(queue, __VA_ARGS__, count, waits, this.event))

typedef const size_t *sizes;

static cl_int launch(QUEUE, cl_kernel kernel, cl_uint dimensions, sizes offset, sizes global,
                     sizes local, EVENTS) {
    BEGIN(clEnqueueNDRangeKernel, .kernel = kernel, .dimensions = dimensions,
          .global_size = global, .local_size = local);
    return PASS_ON(kernel, dimensions, offset, global, local);
}

static cl_int task(QUEUE, cl_kernel kernel, EVENTS) {
    BEGIN(clEnqueueTask, .kernel = kernel);
    return PASS_ON(kernel);
}

static cl_int native_kernel(QUEUE, native_function function, void *arguments, size_t size,
                            cl_uint buffer_count, const cl_mem *buffers, const void **places,
                            EVENTS) {
    BEGIN(clEnqueueNativeKernel, 0);
    return PASS_ON(function, arguments, size, buffer_count, buffers, places);
}

static cl_int read_buffer(QUEUE, cl_mem buffer, cl_bool blocking, size_t offset, size_t bytes,
                          void *host, EVENTS) {
    BEGIN(clEnqueueReadBuffer, .buffer = buffer, .blocking = blocking, .bytes = bytes,
          .pointer = host);
    return PASS_ON(buffer, blocking, offset, bytes, host);
}

static cl_int write_buffer(QUEUE, cl_mem buffer, cl_bool blocking, size_t offset, size_t bytes,
                           const void *host, EVENTS) {
    BEGIN(clEnqueueWriteBuffer, .buffer = buffer, .blocking = blocking, .bytes = bytes,
          .pointer = host);
    return PASS_ON(buffer, blocking, offset, bytes, host);
}

static cl_int read_rectangle(QUEUE, cl_mem buffer, cl_bool blocking, sizes origin,
                             sizes host_origin, sizes region, size_t row, size_t slice,
                             size_t host_row, size_t host_slice, void *host, EVENTS) {
    BEGIN(clEnqueueReadBufferRect, .buffer = buffer, .blocking = blocking, .region = region,
          .pointer = host);
    return PASS_ON(buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice,
                   host);
}

static cl_int write_rectangle(QUEUE, cl_mem buffer, cl_bool blocking, sizes origin,
                              sizes host_origin, sizes region, size_t row, size_t slice,
                              size_t host_row, size_t host_slice, const void *host, EVENTS) {
    BEGIN(clEnqueueWriteBufferRect, .buffer = buffer, .blocking = blocking, .region = region,
          .pointer = host);
    return PASS_ON(buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice,
                   host);
}

static cl_int read_image(QUEUE, cl_mem image, cl_bool blocking, sizes origin, sizes region,
                         size_t row, size_t slice, void *host, EVENTS) {
    BEGIN(clEnqueueReadImage, .buffer = image, .image = image, .blocking = blocking,
          .region = region,
          .pointer = host);
    return PASS_ON(image, blocking, origin, region, row, slice, host);
}

static cl_int write_image(QUEUE, cl_mem image, cl_bool blocking, sizes origin, sizes region,
                          size_t row, size_t slice, const void *host, EVENTS) {
    BEGIN(clEnqueueWriteImage, .buffer = image, .image = image, .blocking = blocking,
          .region = region,
          .pointer = host);
    return PASS_ON(image, blocking, origin, region, row, slice, host);
}

static cl_int copy_buffer(QUEUE, cl_mem source, cl_mem target, size_t from, size_t to, size_t bytes,
                          EVENTS) {
    BEGIN(clEnqueueCopyBuffer, .buffer = target, .source = source, .bytes = bytes);
    return PASS_ON(source, target, from, to, bytes);
}

static cl_int copy_rectangle(QUEUE, cl_mem source, cl_mem target, sizes from, sizes to,
                             sizes region, size_t from_row, size_t from_slice, size_t to_row,
                             size_t to_slice, EVENTS) {
    BEGIN(clEnqueueCopyBufferRect, .buffer = target, .source = source, .region = region);
    return PASS_ON(source, target, from, to, region, from_row, from_slice, to_row, to_slice);
}

static cl_int copy_image(QUEUE, cl_mem source, cl_mem target, sizes from, sizes to, sizes region,
                         EVENTS) {
    BEGIN(clEnqueueCopyImage, .buffer = target, .source = source, .image = source,
          .region = region);
    return PASS_ON(source, target, from, to, region);
}

static cl_int copy_from_image(QUEUE, cl_mem source, cl_mem target, sizes from, sizes region,
                              size_t to, EVENTS) {
    BEGIN(clEnqueueCopyImageToBuffer, .buffer = target, .source = source, .image = source,
          .region = region);
    return PASS_ON(source, target, from, region, to);
}

static cl_int copy_to_image(QUEUE, cl_mem source, cl_mem target, size_t from, sizes to,
                            sizes region, EVENTS) {
    BEGIN(clEnqueueCopyBufferToImage, .buffer = target, .source = source, .image = target,
          .region = region);
    return PASS_ON(source, target, from, to, region);
}

static cl_int fill_buffer(QUEUE, cl_mem buffer, const void *pattern, size_t pattern_bytes,
                          size_t offset, size_t bytes, EVENTS) {
    BEGIN(clEnqueueFillBuffer, .buffer = buffer, .bytes = bytes);
    return PASS_ON(buffer, pattern, pattern_bytes, offset, bytes);
}

static cl_int fill_image(QUEUE, cl_mem image, const void *colour, sizes origin, sizes region,
                         EVENTS) {
    BEGIN(clEnqueueFillImage, .buffer = image, .image = image, .region = region);
    return PASS_ON(image, colour, origin, region);
}

static void *end_map(command *this, void *pointer) {
    this->call->numbers[POINTER] = WORD(pointer);
    end_command(this, pointer ? CL_SUCCESS : CL_INVALID_VALUE);
    return pointer;
}

static void *map_buffer(QUEUE, cl_mem buffer, cl_bool blocking, cl_bitfield flags, size_t offset,
                        size_t bytes, EVENTS, cl_int *error) {
    BEGIN(clEnqueueMapBuffer, .buffer = buffer, .blocking = blocking, .flags = flags,
          .bytes = bytes);
    return end_map(&this, below(queue, buffer, blocking, flags, offset, bytes, count, waits,
                                this.event, error));
}

static void *map_image(QUEUE, cl_mem image, cl_bool blocking, cl_bitfield flags, sizes origin,
                       sizes region, size_t *row, size_t *slice, EVENTS, cl_int *error) {
    BEGIN(clEnqueueMapImage, .buffer = image, .image = image, .blocking = blocking, .flags = flags,
          .region = region);
    return end_map(&this, below(queue, image, blocking, flags, origin, region, row, slice, count,
                                waits, this.event, error));
}

static cl_int unmap(QUEUE, cl_mem buffer, void *pointer, EVENTS) {
    BEGIN(clEnqueueUnmapMemObject, .buffer = buffer, .pointer = pointer);
    return PASS_ON(buffer, pointer);
}

static cl_int copy_shared(QUEUE, cl_bool blocking, void *target, const void *source, size_t bytes,
                          EVENTS) {
    BEGIN(clEnqueueSVMMemcpy, .blocking = blocking, .pointer = target, .source_pointer = source,
          .bytes = bytes);
    return PASS_ON(blocking, target, source, bytes);
}

static cl_int fill_shared(QUEUE, void *pointer, const void *pattern, size_t pattern_bytes,
                          size_t bytes, EVENTS) {
    BEGIN(clEnqueueSVMMemFill, .pointer = pointer, .bytes = bytes);
    return PASS_ON(pointer, pattern, pattern_bytes, bytes);
}

static cl_int map_shared(QUEUE, cl_bool blocking, cl_bitfield flags, void *pointer, size_t bytes,
                         EVENTS) {
    BEGIN(clEnqueueSVMMap, .blocking = blocking, .flags = flags, .pointer = pointer,
          .bytes = bytes);
    return PASS_ON(blocking, flags, pointer, bytes);
}

static cl_int unmap_shared(QUEUE, void *pointer, EVENTS) {
    BEGIN(clEnqueueSVMUnmap, .pointer = pointer);
    return PASS_ON(pointer);
}

static cl_int free_shared(QUEUE, cl_uint pointer_count, void **pointers, free_callback function,
                          void *data, EVENTS) {
    BEGIN(clEnqueueSVMFree, 0);
    /* The addresses may be used again, for the program's ordinary memory. */
    for (cl_uint index = 0; pointers && !function && index < pointer_count; index++)
        whole_call(SLOT_clSVMFree, now_ns())->numbers[POINTER] = WORD(pointers[index]);
    return PASS_ON(pointer_count, pointers, function, data);
}

static cl_int migrate_shared(QUEUE, cl_uint pointer_count, const void **pointers, sizes bytes,
                             cl_bitfield flags, EVENTS) {
    BEGIN(clEnqueueSVMMigrateMem, 0);
    return PASS_ON(pointer_count, pointers, bytes, flags);
}

static cl_int migrate(QUEUE, cl_uint buffer_count, const cl_mem *buffers, cl_bitfield flags,
                      EVENTS) {
    BEGIN(clEnqueueMigrateMemObjects, 0);
    return PASS_ON(buffer_count, buffers, flags);
}

static cl_int acquire_gl(QUEUE, cl_uint buffer_count, const cl_mem *buffers, EVENTS) {
    BEGIN(clEnqueueAcquireGLObjects, 0);
    return PASS_ON(buffer_count, buffers);
}

static cl_int release_gl(QUEUE, cl_uint buffer_count, const cl_mem *buffers, EVENTS) {
    BEGIN(clEnqueueReleaseGLObjects, 0);
    return PASS_ON(buffer_count, buffers);
}

static cl_int marker(QUEUE, EVENTS) {
    BEGIN(clEnqueueMarkerWithWaitList, 0);
    return end_command(&this, below(queue, count, waits, this.event));
}

static cl_int barrier(QUEUE, EVENTS) {
    BEGIN(clEnqueueBarrierWithWaitList, 0);
    return end_command(&this, below(queue, count, waits, this.event));
}

/* The three of OpenCL 1.1, which have no wait list or no event. */

static cl_int old_marker(QUEUE, cl_event *event) {
    command this;
    begin_command(&this, SLOT_clEnqueueMarker, queue, 0, NULL, event, &(details){0});
    return end_command(&this, below_recorder.clEnqueueMarker(queue, event));
}

static cl_int old_barrier(QUEUE) {
    command this;
    begin_command(&this, SLOT_clEnqueueBarrier, queue, 0, NULL, NULL, &(details){0});
    return end_command(&this, below_recorder.clEnqueueBarrier(queue));
}

static cl_int old_wait(QUEUE, cl_uint count, const cl_event *waits) {
    command this;
    begin_command(&this, SLOT_clEnqueueWaitForEvents, queue, count, waits, NULL, &(details){0});
    return end_command(&this, below_recorder.clEnqueueWaitForEvents(queue, count, waits));
}

void install_commands(dispatch *table) {
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueTask = task;
    table->clEnqueueNativeKernel = native_kernel;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueReadBufferRect = read_rectangle;
    table->clEnqueueWriteBufferRect = write_rectangle;
    table->clEnqueueReadImage = read_image;
    table->clEnqueueWriteImage = write_image;
    table->clEnqueueCopyBuffer = copy_buffer;
    table->clEnqueueCopyBufferRect = copy_rectangle;
    table->clEnqueueCopyImage = copy_image;
    table->clEnqueueCopyImageToBuffer = copy_from_image;
    table->clEnqueueCopyBufferToImage = copy_to_image;
    table->clEnqueueFillBuffer = fill_buffer;
    table->clEnqueueFillImage = fill_image;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueMapImage = map_image;
    table->clEnqueueUnmapMemObject = unmap;
    table->clEnqueueSVMMemcpy = copy_shared;
    table->clEnqueueSVMMemFill = fill_shared;
    table->clEnqueueSVMMap = map_shared;
    table->clEnqueueSVMUnmap = unmap_shared;
    table->clEnqueueSVMFree = free_shared;
    table->clEnqueueSVMMigrateMem = migrate_shared;
    table->clEnqueueMigrateMemObjects = migrate;
    table->clEnqueueAcquireGLObjects = acquire_gl;
    table->clEnqueueReleaseGLObjects = release_gl;
    table->clEnqueueMarkerWithWaitList = marker;
    table->clEnqueueBarrierWithWaitList = barrier;
    table->clEnqueueMarker = old_marker;
    table->clEnqueueBarrier = old_barrier;
    table->clEnqueueWaitForEvents = old_wait;
}
