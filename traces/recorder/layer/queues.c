/* Queues, which get profiling turned on without showing it, and their devices. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "recorder.h"

enum {
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_CLOCK_FREQUENCY = 0x100C,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_QUEUE_PROPERTIES_ARRAY = 0x1098,
    CL_QUEUE_PROFILING_ENABLE = 2,
};
enum { MOST_DEVICES = 64, ALL_DEVICES = -1 };

/* Entries are only ever added, so reading needs no lock. A handle used again gets its old entry. */
known_queue *_Atomic known_queues;

static known_queue *find(cl_command_queue handle) {
    known_queue *queue = known_queues;
    while (queue && queue->handle != handle) queue = queue->next;
    return queue;
}

static known_queue *add(cl_command_queue handle) {
    known_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->handle = handle;
    queue->next = known_queues;
    while (!atomic_compare_exchange_weak(&known_queues, &queue->next, queue)) continue;
    return queue;
}

/* Return what tells equal devices apart in every process. A sub-device has only its handle. */
static uint64_t place_among_devices(cl_platform_id platform, cl_device_id device) {
    cl_device_id devices[MOST_DEVICES] = {0};
    driver.clGetDeviceIDs(platform, (cl_uint)ALL_DEVICES, MOST_DEVICES, devices, NULL);
    for (uint64_t place = 0; place < MOST_DEVICES; place++)
        if (devices[place] == device) return place;
    return WORD(device);
}

static uint32_t describe_device(cl_device_id device) {
    cl_platform_id platform = NULL;
    cl_uint units = 0, clock_mhz = 0;
    size_t group_size = 0;
    char name[256] = "", platform_name[256] = "";
    record *facts = new_record();
    (void)ASK(clGetDeviceInfo, platform, device, CL_DEVICE_PLATFORM);
    (void)ASK(clGetDeviceInfo, facts->flags, device, CL_DEVICE_TYPE);
    if (ASK(clGetDeviceInfo, units, device, CL_DEVICE_MAX_COMPUTE_UNITS)) facts->numbers[0] = units;
    if (ASK(clGetDeviceInfo, clock_mhz, device, CL_DEVICE_MAX_CLOCK_FREQUENCY))
        facts->numbers[1] = clock_mhz;
    (void)ASK(clGetDeviceInfo, facts->numbers[2], device, CL_DEVICE_GLOBAL_MEM_SIZE);
    if (ASK(clGetDeviceInfo, group_size, device, CL_DEVICE_MAX_WORK_GROUP_SIZE))
        facts->numbers[3] = group_size;
    (void)ASK(clGetDeviceInfo, facts->numbers[4], device, CL_DEVICE_LOCAL_MEM_SIZE);
    facts->object = place_among_devices(platform, device);
    if (ASK(clGetDeviceInfo, name, device, CL_DEVICE_NAME)) append_text(facts, NAME, name);
    if (ASK(clGetPlatformInfo, platform_name, platform, CL_PLATFORM_NAME))
        append_text(facts, PLATFORM, platform_name);
    publish(facts, DEVICE);
    return facts->number;
}

static known_queue *describe(record *call, cl_command_queue handle, bool hides_profiling) {
    known_queue *queue = find(handle);
    if (!queue && !(queue = add(handle))) return NULL;
    cl_context context = NULL;
    (void)ASK(clGetCommandQueueInfo, context, handle, CL_QUEUE_CONTEXT);
    (void)ASK(clGetCommandQueueInfo, queue->device, handle, CL_QUEUE_DEVICE);
    (void)ASK(clGetCommandQueueInfo, call->flags, handle, CL_QUEUE_PROPERTIES);
    queue->has_times = call->flags & CL_QUEUE_PROFILING_ENABLE;
    queue->hides_profiling = hides_profiling;
    queue->asked_bytes = 0;
    if (hides_profiling) call->flags &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    call->queue = WORD(handle);
    call->object = WORD(context);
    call->numbers[SOURCE] = describe_device(queue->device);
    return queue;
}

known_queue *queue_of(cl_command_queue handle) {
    known_queue *queue = find(handle);
    bool is_new = first_sight(handle) || !queue;
    cl_device_id device;
    if (!is_new || !handle || !ASK(clGetCommandQueueInfo, device, handle, CL_QUEUE_DEVICE))
        return queue;
    record *call = whole_call(SLOT_clCreateCommandQueue, now_ns());
    call->marks = EARLIER;
    return describe(call, handle, false);
}

static known_queue *created(record *call, cl_command_queue handle, cl_bitfield asked) {
    returned(call, handle ? CL_SUCCESS : CL_INVALID_VALUE);
    if (!handle) return NULL;
    first_sight(handle);
    return describe(call, handle, !(asked & CL_QUEUE_PROFILING_ENABLE));
}

static cl_command_queue create(cl_context context, cl_device_id device, cl_bitfield asked,
                               cl_int *error) {
    record *call = begin_call(SLOT_clCreateCommandQueue);
    cl_bitfield flags = asked | CL_QUEUE_PROFILING_ENABLE;
    cl_command_queue handle = below_recorder.clCreateCommandQueue(context, device, flags, error);
    created(call, handle, asked);
    resume_host();
    return handle;
}

static cl_command_queue create_with_properties(cl_context context, cl_device_id device,
                                               const cl_ulong *asked, cl_int *error) {
    record *call = begin_call(SLOT_clCreateCommandQueueWithProperties);
    cl_ulong list[MOST_PROPERTIES + 3] = {CL_QUEUE_PROPERTIES}, flags = 0;
    size_t length = 0, kept = 2;
    for (; asked && asked[length] && length + 2 < MOST_PROPERTIES; length += 2) {
        if (asked[length] == CL_QUEUE_PROPERTIES) {
            flags = asked[length + 1];
        } else {
            list[kept++] = asked[length];
            list[kept++] = asked[length + 1];
        }
    }
    list[1] = flags | CL_QUEUE_PROFILING_ENABLE;
    bool as_asked = list[1] == flags || (asked && asked[length]);
    cl_command_queue handle = below_recorder.clCreateCommandQueueWithProperties(
        context, device, as_asked ? asked : list, error);
    known_queue *queue = created(call, handle, as_asked ? list[1] : flags);
    if (queue && asked && !as_asked) {
        queue->asked_bytes = (length + 1) * sizeof *asked;
        memcpy(queue->asked, asked, queue->asked_bytes);
    }
    resume_host();
    return handle;
}

static cl_int get_info(cl_command_queue handle, cl_uint name, size_t size, void *value,
                       size_t *size_out) {
    known_queue *queue = !attached || was_seen(handle) ? find(handle) : NULL;
    bool hides = queue && queue->hides_profiling;
    size_t real_size;
    if (hides && name == CL_QUEUE_PROPERTIES_ARRAY &&
        below_recorder.clGetCommandQueueInfo(handle, name, 0, NULL, &real_size) == CL_SUCCESS) {
        if (value && size < queue->asked_bytes) return CL_INVALID_VALUE;
        if (value) memcpy(value, queue->asked, queue->asked_bytes);
        if (size_out) *size_out = queue->asked_bytes;
        return CL_SUCCESS;
    }
    cl_int status = below_recorder.clGetCommandQueueInfo(handle, name, size, value, size_out);
    if (hides && name == CL_QUEUE_PROPERTIES && value && status == CL_SUCCESS)
        *(cl_bitfield *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

static known_queue *begin_on_queue(record **call, int kind, cl_command_queue handle) {
    *call = prepare_call();
    known_queue *queue = queue_of(handle);
    (*call)->queue = WORD(handle);
    begin_prepared(*call, kind);
    return queue;
}

static cl_int retain(cl_command_queue handle) {
    record *call;
    begin_on_queue(&call, SLOT_clRetainCommandQueue, handle);
    return end_call(returned(call, below_recorder.clRetainCommandQueue(handle)));
}

static cl_int release(cl_command_queue handle) {
    record *call = begin_call(SLOT_clReleaseCommandQueue);
    call->queue = WORD(handle);
    cl_int status = below_recorder.clReleaseCommandQueue(handle);
    returned(call, status);
    collect_times(false);
    return end_call(status);
}

static cl_int flush(cl_command_queue handle) {
    record *call;
    begin_on_queue(&call, SLOT_clFlush, handle);
    return end_call(returned(call, below_recorder.clFlush(handle)));
}

static cl_int finish(cl_command_queue handle) {
    record *call;
    known_queue *queue = begin_on_queue(&call, SLOT_clFinish, handle);
    uint64_t enqueued = queue ? queue->ever_held : 0;
    cl_int status = below_recorder.clFinish(handle);
    returned(call, status);
    if (queue && status == CL_SUCCESS) collect_finished(queue, enqueued);
    return end_call(status);
}

void install_queues(dispatch *table) {
    table->clCreateCommandQueue = create;
    table->clCreateCommandQueueWithProperties = create_with_properties;
    table->clGetCommandQueueInfo = get_info;
    table->clRetainCommandQueue = retain;
    table->clReleaseCommandQueue = release;
    table->clFlush = flush;
    table->clFinish = finish;
}
