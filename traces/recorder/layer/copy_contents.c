/* Copying what buffers, images and shared memory hold when a launch starts.
 *
 * Each read goes straight into a mapped file, and nobody waits for it but the launch. So the
 * program's order and results stay as they are, even if the launch waits for a user event.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "copies.h"

enum {
    CL_COMPLETE = 0,
    CL_MEM_HOST_WRITE_ONLY = 0x80,
    CL_MEM_HOST_NO_ACCESS = 0x200,
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_CONTEXT = 0x1106,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_IMAGE_ARRAY_SIZE = 0x1117,
};
/* Of one argument: while half of the room is left, and after that. */
static const size_t MOST_ARGUMENT_BYTES = (size_t)1 << 28, FEWER_ARGUMENT_BYTES = (size_t)1 << 26;
/* In all: for buffers' first copies, and for their later ones. */
static const int64_t MOST_FIRST_BYTES = (int64_t)1 << 31, MOST_LATER_BYTES = (int64_t)1 << 30;
/* Repeats of a launch are copied whole or not at all, and take no room from other launches. */
static const int64_t MOST_REPEAT_BYTES = (int64_t)1 << 29;

typedef struct span {
    char *start;
    size_t size;
    struct span *next;
} span;

typedef struct {
    void *start;
    size_t size;
    char mark[PATH_MAX + 8]; /* the file that says that this one is complete */
} mapped_file;

typedef struct {
    cl_uint type, format[2];
    size_t element_bytes, width, height, depth, layers;
    size_t region[3]; /* a buffer is one row of bytes */
} layout;

static dispatch below;
static _Atomic int64_t first_bytes_left, later_bytes_left, repeat_bytes_left;
static span *allocations;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t at_least_1(size_t count) { return count ? count : 1; }

static layout layout_of(cl_mem memory) {
    layout its = {.element_bytes = 1};
    (void)ASK(clGetMemObjectInfo, its.type, memory, CL_MEM_TYPE);
    if (its.type == CL_MEM_OBJECT_BUFFER) {
        (void)ASK(clGetMemObjectInfo, its.width, memory, CL_MEM_SIZE);
    } else if (its.type != CL_MEM_OBJECT_PIPE) {
        (void)ASK(clGetImageInfo, its.format, memory, CL_IMAGE_FORMAT);
        (void)ASK(clGetImageInfo, its.element_bytes, memory, CL_IMAGE_ELEMENT_SIZE);
        (void)ASK(clGetImageInfo, its.width, memory, CL_IMAGE_WIDTH);
        (void)ASK(clGetImageInfo, its.height, memory, CL_IMAGE_HEIGHT);
        (void)ASK(clGetImageInfo, its.depth, memory, CL_IMAGE_DEPTH);
        (void)ASK(clGetImageInfo, its.layers, memory, CL_IMAGE_ARRAY_SIZE);
    }
    bool rows_are_layers = its.type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    its.region[0] = its.width;
    its.region[1] = at_least_1(rows_are_layers ? its.layers : its.height);
    its.region[2] = at_least_1(its.layers > 1 && !rows_are_layers ? its.layers : its.depth);
    return its;
}

static size_t bytes_of(const layout *its) {
    return its->element_bytes * its->region[0] * its->region[1] * its->region[2];
}

/* Keep whole slices, or else whole rows, from the start. */
static void shorten(layout *its, size_t most_bytes) {
    for (int axis = 2; axis >= 0 && bytes_of(its) > most_bytes; axis--)
        its->region[axis] = at_least_1(most_bytes / (bytes_of(its) / its->region[axis]));
}

void add_memory(fields *list, cl_mem memory) {
    layout its = layout_of(memory);
    uint64_t numbers[] = {bytes_of(&its), its.type,   its.format[0], its.format[1],
                          its.width,      its.height, its.depth,     its.layers};
    if (its.type == CL_MEM_OBJECT_PIPE) add_text(list, "other", NULL);
    else if (its.type == CL_MEM_OBJECT_BUFFER) add_field(list, "buffer", numbers, sizeof *numbers);
    else add_field(list, "image", numbers, sizeof numbers);
}

/* Make the next command of the chain wait for this one. */
static bool extend(chain *reads, cl_int status, const cl_event *event) {
    if (status != CL_SUCCESS) return false;
    if (reads->last) driver.clReleaseEvent(reads->last);
    reads->last = *event;
    reads->wait_count = 1;
    reads->wait_for = &reads->last;
    return true;
}

#define ENQUEUE(reads, function, ...)                                                              \
    extend(reads,                                                                                  \
           driver.function(reads->queue, __VA_ARGS__, reads->wait_count, reads->wait_for, &event), \
           &event)

/* Images, and buffers that the host may not read, go by way of a buffer of our own. */
static bool read_memory(chain *reads, cl_mem memory, const layout *its, void *to) {
    size_t size = bytes_of(its), origin[3] = {0};
    bool is_buffer = its->type == CL_MEM_OBJECT_BUFFER;
    cl_bitfield flags = 0;
    cl_context context = NULL;
    cl_event event;
    (void)ASK(clGetMemObjectInfo, flags, memory, CL_MEM_FLAGS);
    if (is_buffer && !(flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)))
        return ENQUEUE(reads, clEnqueueReadBuffer, memory, false, 0, size, to);
    (void)ASK(clGetMemObjectInfo, context, memory, CL_MEM_CONTEXT);
    cl_mem own = driver.clCreateBuffer(context, 0, size, NULL, NULL);
    if (!own) return false;
    bool copies =
        is_buffer ? ENQUEUE(reads, clEnqueueCopyBuffer, memory, own, 0, 0, size)
                  : ENQUEUE(reads, clEnqueueCopyImageToBuffer, memory, own, origin, its->region, 0);
    copies = copies && ENQUEUE(reads, clEnqueueReadBuffer, own, false, 0, size, to);
    driver.clReleaseMemObject(own);
    return copies;
}

static bool read_shared(chain *reads, const void *from, size_t size, void *to) {
    cl_event event;
    return ENQUEUE(reads, clEnqueueSVMMemcpy, false, to, from, size);
}

static mapped_file *map_new_file(const char *path, size_t size) {
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return NULL;
    mapped_file *mapping = malloc(sizeof *mapping);
    void *start = MAP_FAILED;
    /* With its room not reserved, a full disk would kill the program in the middle of the read. */
    if (mapping && posix_fallocate(file, 0, (off_t)size) == 0)
        start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (start == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    *mapping = (mapped_file){start, size, ""};
    snprintf(mapping->mark, sizeof mapping->mark, "%s.whole", path);
    return mapping;
}

static void unmap(cl_event event, cl_int status, void *data) {
    mapped_file *mapping = data;
    if (event && status == CL_COMPLETE) mknod(mapping->mark, S_IFREG | 0600, 0);
    munmap(mapping->start, mapping->size);
    free(mapping);
}

/* Let an earlier copy of a buffer, and the mark that it is complete, stand for a new one. */
static void link_earlier(uint64_t copy, uint32_t index, const char *path) {
    char earlier[64], mark[PATH_MAX + 8];
    int length = snprintf(earlier, sizeof earlier, "%" PRIu64 "-%" PRIu32 ".bin", copy, index);
    if (symlink(earlier, path)) return;
    snprintf(earlier + length, sizeof earlier - (size_t)length, ".whole");
    snprintf(mark, sizeof mark, "%s.whole", path);
    if (symlink(earlier, mark)) unlink(path);
}

static layout layout_held_by(const argument *given) {
    if (given->kind == MEMORY) return layout_of(given->value);
    return (layout){.element_bytes = 1, .region = {given->size, 1, 1}};
}

size_t bytes_held_by(const argument *given) {
    layout its = layout_held_by(given);
    return bytes_of(&its);
}

bool take_room_for_repeat(size_t size) {
    if ((int64_t)size > repeat_bytes_left) return false;
    repeat_bytes_left -= (int64_t)size;
    return true;
}

static bool read_into_file(chain *reads, const argument *given, const layout *its,
                           const char *path) {
    size_t size = bytes_of(its);
    mapped_file *to = map_new_file(path, size);
    if (to && (given->kind == MEMORY ? read_memory(reads, given->value, its, to->start)
                                     : read_shared(reads, given->value, size, to->start))) {
        driver.clSetEventCallback(reads->last, CL_COMPLETE, unmap, to);
        return true;
    }
    if (to) unmap(NULL, CL_SUCCESS, to);
    unlink(path);
    return false;
}

void copy_contents(chain *reads, const argument *given, uint64_t copy, uint32_t index,
                   bool is_repeat) {
    char ending[32], path[PATH_MAX];
    snprintf(ending, sizeof ending, "-%" PRIu32 ".bin", index);
    copy_path(path, copy, ending);
    layout its = layout_held_by(given);
    if (is_repeat) {
        read_into_file(reads, given, &its, path);
        return;
    }
    uint64_t earlier, its_index = 0;
    uint64_t buffer = hash_of((uint64_t[]){WORD(given->value), bytes_of(&its)}, 16);
    bool is_later = recall(CONTENTS_COPY, buffer, &earlier);
    _Atomic int64_t *bytes_left = is_later ? &later_bytes_left : &first_bytes_left;
    bool has_room = 2 * *bytes_left > (is_later ? MOST_LATER_BYTES : MOST_FIRST_BYTES);
    shorten(&its, has_room ? MOST_ARGUMENT_BYTES : FEWER_ARGUMENT_BYTES);
    size_t size = bytes_of(&its);
    if (!size || (int64_t)size > *bytes_left) {
        if (recall(CONTENTS_INDEX, buffer, &its_index) && is_later)
            link_earlier(earlier, (uint32_t)its_index, path);
        return;
    }
    if (!read_into_file(reads, given, &its, path)) return;
    *bytes_left -= (int64_t)size;
    remember(CONTENTS_COPY, buffer, copy);
    remember(CONTENTS_INDEX, buffer, index);
}

/* OpenCL has no query for the size of shared memory, so its allocations are listed here. */
static void *allocate(cl_context context, cl_bitfield flags, size_t size, cl_uint alignment) {
    void *start = below.clSVMAlloc(context, flags, size, alignment);
    span *made = start ? malloc(sizeof *made) : NULL;
    if (!made) return start;
    pthread_mutex_lock(&allocations_lock);
    *made = (span){start, size, allocations};
    allocations = made;
    pthread_mutex_unlock(&allocations_lock);
    return start;
}

static void forget(const void *start) {
    pthread_mutex_lock(&allocations_lock);
    span **place = &allocations;
    while (*place && (*place)->start != start) place = &(*place)->next;
    span *found = *place;
    if (found) *place = found->next;
    pthread_mutex_unlock(&allocations_lock);
    free(found);
}

static void free_now(cl_context context, void *start) {
    forget(start);
    below.clSVMFree(context, start);
}

static cl_int free_later(cl_command_queue queue, cl_uint count, void **starts, free_callback notify,
                         void *data, cl_uint wait_count, const cl_event *wait_for,
                         cl_event *event) {
    for (cl_uint index = 0; starts && index < count; index++) forget(starts[index]);
    return below.clEnqueueSVMFree(queue, count, starts, notify, data, wait_count, wait_for, event);
}

size_t shared_bytes_from(const void *pointer) {
    size_t size = 0;
    pthread_mutex_lock(&allocations_lock);
    for (span *each = allocations; each && !size; each = each->next)
        if (WORD(pointer) - WORD(each->start) < each->size)
            size = each->size - (WORD(pointer) - WORD(each->start));
    pthread_mutex_unlock(&allocations_lock);
    return size;
}

void install_contents(dispatch *table) {
    below = *table;
    first_bytes_left = MOST_FIRST_BYTES;
    later_bytes_left = MOST_LATER_BYTES;
    repeat_bytes_left = MOST_REPEAT_BYTES;
    while (allocations) forget(allocations->start);
    table->clSVMAlloc = allocate;
    table->clSVMFree = free_now;
    table->clEnqueueSVMFree = free_later;
}
