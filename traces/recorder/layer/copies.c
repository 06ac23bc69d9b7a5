/* Copying each distinct launch, for `--describe`. A launch's record names its copy. */
#include "copies.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    CL_ADDRESS_NONE = 0x1130,
    CL_ADDRESS_MIRRORED_REPEAT = 0x1134,
    CL_FILTER_NEAREST = 0x1140,
    CL_FILTER_LINEAR = 0x1141,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152,
    CL_SAMPLER_ADDRESSING_MODE = 0x1153,
    CL_SAMPLER_FILTER_MODE = 0x1154,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_PROGRAM = 0x1194,
};
/* Of one kernel, the first few shapes are copied, and then one for each class of size. So are the
 * first few variants, which differ only in their arguments, and then ever fewer of them. The same
 * goes for repeats, which differ at most in what their buffers hold. */
enum {
    FIRST_SHAPES = 8,
    MOST_SHAPES = 48,
    FIRST_VARIANTS = 12,
    LAST_VARIANT = 10000,
    MOST_NAME_BYTES = 4096,
};

typedef struct {
    cl_uint count;
    argument each[];
} arguments;

typedef struct {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
} range;

/* Hashes of ever more of a launch: its kernel, also its work-groups' size and its class of size,
 * also its sizes, and also its arguments. */
typedef struct {
    uint64_t code, size_class, shape, exact;
} identity;

static dispatch below;
static pthread_mutex_t choosing = PTHREAD_MUTEX_INITIALIZER;

static void assign(argument *place, argument given) {
    if (place->kind == SCALAR) free(place->value);
    *place = given;
    if (given.kind != SCALAR) return;
    if ((place->value = malloc(given.size))) memcpy(place->value, given.value, given.size);
    else place->kind = UNSET;
}

void free_arguments(uint64_t remembered) {
    arguments *all = (arguments *)(uintptr_t)remembered;
    for (cl_uint index = 0; all && index < all->count; index++)
        assign(&all->each[index], (argument){0});
    free(all);
}

/* A new kernel may get an old one's handle, but must set all its arguments before a launch. */
static arguments *arguments_of(cl_kernel kernel) {
    cl_uint count = 0;
    uint64_t remembered = 0;
    if (!ASK(clGetKernelInfo, count, kernel, CL_KERNEL_NUM_ARGS)) return NULL;
    recall(KERNEL_ARGUMENTS, WORD(kernel), &remembered);
    arguments *all = (arguments *)(uintptr_t)remembered;
    if (all && all->count == count) return all;
    free_arguments(remembered);
    if ((all = calloc(1, sizeof *all + count * sizeof *all->each))) all->count = count;
    remember(KERNEL_ARGUMENTS, WORD(kernel), WORD(all));
    return all;
}

static void keep_argument(cl_kernel kernel, cl_uint index, argument given) {
    arguments *all = arguments_of(kernel);
    if (all && index < all->count) assign(&all->each[index], given);
}

static bool ask_sampler(cl_sampler sampler, uint64_t settings[3]) {
    cl_uint normalized, addressing, filter;
    if (!ASK(clGetSamplerInfo, normalized, sampler, CL_SAMPLER_NORMALIZED_COORDS) ||
        !ASK(clGetSamplerInfo, addressing, sampler, CL_SAMPLER_ADDRESSING_MODE) ||
        !ASK(clGetSamplerInfo, filter, sampler, CL_SAMPLER_FILTER_MODE))
        return false;
    settings[0] = normalized, settings[1] = addressing, settings[2] = filter;
    /* Some drivers answer for any object. */
    return addressing >= CL_ADDRESS_NONE && addressing <= CL_ADDRESS_MIRRORED_REPEAT &&
           (filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR);
}

static argument argument_from(cl_kernel kernel, size_t size, const void *value) {
    void *handle = NULL;
    uint64_t settings[3];
    if (!value) return (argument){LOCAL, size, NULL};
    if (size == sizeof handle) memcpy(&handle, value, size);
    if (is_driver_object(kernel, handle)) {
        if (ask_sampler(handle, settings)) return (argument){SAMPLER, 0, handle};
        return (argument){is_memory_object(kernel, handle) ? MEMORY : UNSET, 0, handle};
    }
    return (argument){SCALAR, size, (void *)value};
}

/* What was done in this call since then was our own work. */
static void leave_out(int64_t since_ns) { current_call()->start_ns += now_ns() - since_ns; }

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    cl_int status = below.clSetKernelArg(kernel, index, size, value);
    int64_t since_ns = now_ns();
    if (status == CL_SUCCESS) keep_argument(kernel, index, argument_from(kernel, size, value));
    leave_out(since_ns);
    return status;
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    cl_int status = below.clSetKernelArgSVMPointer(kernel, index, pointer);
    int64_t since_ns = now_ns();
    argument given = {SHARED, shared_bytes_from(pointer), (void *)pointer};
    if (status == CL_SUCCESS) keep_argument(kernel, index, given);
    leave_out(since_ns);
    return status;
}

static cl_kernel clone_kernel(cl_kernel original, cl_int *error) {
    cl_kernel clone = below.clCloneKernel(original, error);
    arguments *all = clone ? arguments_of(original) : NULL;
    for (cl_uint index = 0; all && index < all->count; index++)
        keep_argument(clone, index, all->each[index]);
    return clone;
}

static bool has_contents(const argument *given) {
    return (given->kind == MEMORY || given->kind == SHARED) && given->value;
}

/* Returns the first argument that has the same memory as this one. */
static uint64_t first_with(const arguments *all, cl_uint index) {
    cl_uint first = 0;
    while (all->each[first].value != all->each[index].value) first++;
    return first;
}

static void add_argument(fields *list, const arguments *all, cl_uint index) {
    const argument *given = &all->each[index];
    uint64_t size = given->size, first = first_with(all, index), settings[3];
    if (has_contents(given) && first < index) add_field(list, "same", &first, sizeof first);
    else if (given->kind == MEMORY) add_memory(list, given->value);
    else if (given->kind == SHARED)
        add_field(list, given->value ? "shared" : "null", &size, sizeof size);
    else if (given->kind == LOCAL) add_field(list, "local", &size, sizeof size);
    else if (given->kind == SCALAR) add_field(list, "scalar", given->value, given->size);
    else if (given->kind == SAMPLER && ask_sampler(given->value, settings))
        add_field(list, "sampler", settings, sizeof settings);
    else add_text(list, "other", NULL);
}

static void add_sizes(fields *list, const char *tag, cl_uint count, const size_t *sizes) {
    uint64_t wide[3];
    for (cl_uint axis = 0; sizes && axis < count; axis++) wide[axis] = sizes[axis];
    add_field(list, tag, wide, sizes ? count * sizeof *wide : 0);
}

/* The numbers of work-items in one class agree in their two leading bits. */
static uint64_t size_class(uint64_t code, range sizes) {
    uint64_t parts[6] = {code, 1, 0};
    for (cl_uint axis = 0; axis < sizes.dimensions; axis++) {
        parts[1] *= sizes.global[axis];
        parts[3 + axis] = sizes.local ? sizes.local[axis] : 0;
    }
    for (; parts[1] >= 4; parts[1] >>= 1) parts[2]++;
    return hash_of(parts, sizeof parts);
}

static identity add_launch(fields *list, cl_command_queue queue, cl_kernel kernel, range sizes,
                           const arguments *all) {
    char name[MOST_NAME_BYTES] = "";
    cl_program program = NULL;
    identity its;
    (void)ASK(clGetKernelInfo, name, kernel, CL_KERNEL_FUNCTION_NAME);
    (void)ASK(clGetKernelInfo, program, kernel, CL_KERNEL_PROGRAM);
    uint64_t id = program_id(program, queue);
    add_text(list, "name", name);
    add_field(list, "program", &id, sizeof id);
    its.code = id_of(list);
    add_sizes(list, "global_size", sizes.dimensions, sizes.global);
    add_sizes(list, "local_size", sizes.dimensions, sizes.local);
    its.shape = id_of(list);
    its.size_class = size_class(its.code, sizes);
    add_sizes(list, "offset", sizes.dimensions, sizes.offset);
    for (cl_uint index = 0; index < all->count; index++) add_argument(list, all, index);
    its.exact = id_of(list);
    /* Addresses differ from run to run, so they are no part of the identity. */
    for (cl_uint index = 0; index < all->count; index++) {
        uint64_t address = all->each[index].kind == SHARED ? WORD(all->each[index].value) : 0;
        add_field(list, "address", &address, sizeof address);
    }
    return its;
}

static uint64_t count_one_more(enum topic counter, uint64_t code) {
    uint64_t count = 0;
    recall(counter, code, &count);
    remember(counter, code, ++count);
    return count;
}

static bool is_due(uint64_t count) {
    uint64_t due = FIRST_VARIANTS;
    while (due < count) due += due / 4;
    return count <= FIRST_VARIANTS || (count == due && count <= LAST_VARIANT);
}

static bool is_shape_due(uint64_t code, bool has_class) {
    uint64_t count = 0;
    recall(SHAPE_COUNT, code, &count);
    if (count >= (has_class ? FIRST_SHAPES : MOST_SHAPES)) return false;
    return count_one_more(SHAPE_COUNT, code);
}

static bool is_first_with_contents(const arguments *all, cl_uint index) {
    return has_contents(&all->each[index]) && first_with(all, index) == index;
}

/* Returns whether a launch that was copied before is to be copied again. `copy` becomes that. */
static bool is_repeat_chosen(identity its, const arguments *all, uint64_t *copy) {
    uint64_t count = count_one_more(REPEAT_COUNT, its.code);
    if (!is_due(count)) return false;
    size_t size = 0;
    for (cl_uint index = 0; index < all->count; index++)
        if (is_first_with_contents(all, index)) size += bytes_held_by(&all->each[index]);
    if (!size || !take_room_for_repeat(size)) return false;
    *copy = hash_of((uint64_t[]){its.exact, count}, 16);
    remember(COPIED, its.exact, *copy);
    return true;
}

/* Returns whether a new launch is to be copied. `copy` becomes the copy that stands for it. */
static bool is_chosen(identity its, uint64_t *copy) {
    bool has_shape = recall(LATEST_COPY, its.shape, copy);
    bool has_class = has_shape || recall(LATEST_COPY, its.size_class, copy);
    if (!has_class) recall(LATEST_COPY, its.code, copy);
    if (has_shape && !is_due(count_one_more(VARIANT_COUNT, its.code))) return false;
    if (!has_shape && !is_shape_due(its.code, has_class)) return false;
    *copy = its.exact;
    remember(COPIED, its.exact, *copy);
    remember(LATEST_COPY, its.shape, *copy);
    remember(LATEST_COPY, its.size_class, *copy);
    remember(LATEST_COPY, its.code, *copy);
    return true;
}

static void copy_arguments(chain *reads, const arguments *all, uint64_t copy, bool is_repeat) {
    for (cl_uint index = 0; index < all->count; index++)
        if (is_first_with_contents(all, index))
            copy_contents(reads, &all->each[index], copy, index, is_repeat);
}

static bool is_runnable(range sizes) {
    if (sizes.dimensions < 1 || sizes.dimensions > 3 || !sizes.global) return false;
    for (cl_uint axis = 0; axis < sizes.dimensions; axis++)
        if (!sizes.global[axis]) return false;
    return true;
}

/* Name the launch's copy in its record, after `~` if only a similar launch was copied. */
static void copy_launch(chain *reads, cl_kernel kernel, range sizes) {
    const record *call = current_call();
    arguments *all = is_runnable(sizes) ? arguments_of(kernel) : NULL;
    fields list;
    if (!all || !open_fields(&list)) return;
    identity its = add_launch(&list, reads->queue, kernel, sizes, all);
    uint64_t copy = 0;
    pthread_mutex_lock(&choosing);
    bool is_repeat = recall(COPIED, its.exact, &copy);
    bool is_new = is_repeat ? is_repeat_chosen(its, all, &copy) : is_chosen(its, &copy);
    pthread_mutex_unlock(&choosing);
    if (is_new && save_fields(&list, copy, ".launch"))
        copy_arguments(reads, all, copy, is_repeat);
    close_fields(&list);
    char label[32];
    snprintf(label, sizeof label, "%s%" PRIu64, is_repeat || is_new ? "" : "~", copy);
    append_text(call, WORK_FROM, label);
    restart_call();
}

static cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                             const size_t *offset, const size_t *global, const size_t *local,
                             cl_uint wait_count, const cl_event *wait_for, cl_event *event) {
    chain reads = {queue, wait_count, wait_for, NULL};
    copy_launch(&reads, kernel, (range){dimensions, offset, global, local});
    cl_int status = below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                 reads.wait_count, reads.wait_for, event);
    if (reads.last) driver.clReleaseEvent(reads.last);
    return status;
}

static cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
                           const cl_event *wait_for, cl_event *event) {
    const size_t one = 1;
    chain reads = {queue, wait_count, wait_for, NULL};
    copy_launch(&reads, kernel, (range){1, NULL, &one, &one});
    cl_int status = below.clEnqueueTask(queue, kernel, reads.wait_count, reads.wait_for, event);
    if (reads.last) driver.clReleaseEvent(reads.last);
    return status;
}

/* A marker stands in for a launch that is skipped. It keeps the order, and has an event. */
static cl_int skip_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
                        const cl_event *wait_for, cl_event *event) {
    (void)kernel;
    return below.clEnqueueMarkerWithWaitList(queue, wait_count, wait_for, event);
}

static cl_int skip_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                          const size_t *offset, const size_t *global, const size_t *local,
                          cl_uint wait_count, const cl_event *wait_for, cl_event *event) {
    (void)dimensions, (void)offset, (void)global, (void)local;
    return skip_task(queue, kernel, wait_count, wait_for, event);
}

void install_copies(dispatch *table, const char *folder) {
    use_folder(folder);
    install_sources(table);
    install_contents(table);
    below = *table;
    if (folder_has("skip-kernels")) {
        below.clEnqueueNDRangeKernel = skip_kernel;
        below.clEnqueueTask = skip_task;
    }
    table->clSetKernelArg = set_argument;
    table->clSetKernelArgSVMPointer = set_pointer;
    table->clCloneKernel = clone_kernel;
    table->clEnqueueNDRangeKernel = enqueue_kernel;
    table->clEnqueueTask = enqueue_task;
}
