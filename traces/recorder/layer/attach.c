/* Recording a block of a program that is already running.
 *
 * A loader reads OPENCL_LAYERS only once. But it makes every call through its driver's dispatch
 * table, which each object points to. So the layer's functions are put into those tables, and
 * taken out again afterwards.
 */
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder.h"
#include "wrapping.h"

enum { CL_PLATFORM_VERSION = 0x0901, CL_CONTEXT_PLATFORM = 0x1084 };
enum { MOST_VENDORS = 32 };
/* With cl_khr_icd 2, a table begins with this, and an object's second word has the one in use. */
static const uint64_t SECOND_WORD_TAG = 0x4F50454E434C3331;

typedef struct {
    dispatch *table;
    dispatch original;
    int slots;
} vendor;

static vendor vendors[MOST_VENDORS];
static int vendor_count;

static void *seen;
static pthread_mutex_t seen_lock = PTHREAD_MUTEX_INITIALIZER;

static int by_address(const void *one, const void *other) {
    return (WORD(one) > WORD(other)) - (WORD(one) < WORD(other));
}

static bool look_up(const void *handle, bool add) {
    pthread_mutex_lock(&seen_lock);
    bool found = tfind(handle, &seen, by_address);
    if (add && !found) tsearch(handle, &seen, by_address);
    pthread_mutex_unlock(&seen_lock);
    return found;
}

bool was_seen(const void *handle) { return look_up(handle, false); }

bool first_sight(const void *handle) { return attached && handle && !look_up(handle, true); }

/* Copy through a pipe, where a bad address is an error and not a crash. */
bool try_copy(void *to, const void *from, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return false;
    bool copied = write(ends[1], from, size) == (ssize_t)size && read(ends[0], to, size) > 0;
    close(ends[0]);
    close(ends[1]);
    return copied;
}

static dispatch *table_of(const void *object) {
    dispatch *const *words = object;
    return WORD(words[0]->slots[0]) == SECOND_WORD_TAG ? words[1] : words[0];
}

static const dispatch *original_for(const void *object) {
    for (int index = 1; object && index < vendor_count; index++)
        if (vendors[index].table == table_of(object)) return &vendors[index].original;
    return &vendors[0].original;
}

/* Return the object that says which driver a call is for. As a rule it is the first argument. */
static const void *deciding_object(int slot, const uintptr_t *arguments) {
    const intptr_t *properties = (const intptr_t *)arguments[0];
    switch (slot) {
    case SLOT_clWaitForEvents:
        return *(void *const *)arguments[1];
    case SLOT_clCreateContext:
        if (arguments[2]) return *(void *const *)arguments[2];
        /* fall through */
    case SLOT_clCreateContextFromType:
        for (; properties && *properties; properties += 2)
            if (*properties == CL_CONTEXT_PLATFORM) return (const void *)properties[1];
        return NULL;
    case SLOT_clGetExtensionFunctionAddress:
        return NULL;
    default:
        return (const void *)arguments[0];
    }
}

#define AS_WORD(type, name) (uintptr_t)(name)
#define FUNCTION(slot, result, name, ...)                                                          \
    static result forward_##name(PARAMETERS(__VA_ARGS__)) {                                        \
        const uintptr_t words[] = {EACH_OF(AS_WORD, __VA_ARGS__)};                                 \
        return original_for(deciding_object(slot, words))->name(ARGUMENTS(__VA_ARGS__));           \
    }
#include "functions.h"
#undef FUNCTION

/* A driver's table ends with the last function of its version of OpenCL. */
static int slots_of(cl_platform_id platform) {
    char version[256] = "";
    int major = 0, minor = 0;
    table_of(platform)->clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version,
                                          NULL);
    sscanf(version, "OpenCL %d.%d", &major, &minor);
    if (major != 2) return major > 2 ? SLOTS : SLOT_clCreateCommandQueueWithProperties;
    return minor == 0   ? SLOT_clCloneKernel
           : minor == 1 ? SLOT_clGetKernelSubGroupInfo + 1
                        : SLOT_clCreateBufferWithProperties;
}

static void add_vendor(cl_platform_id platform) {
    dispatch *table = table_of(platform);
    for (int index = 0; index < vendor_count; index++)
        if (vendors[index].table == table) return;
    if (vendor_count == MOST_VENDORS) return;
    vendor added = {.table = table, .slots = slots_of(platform)};
    memcpy(&added.original, table, (size_t)added.slots * sizeof *table->slots);
    vendors[vendor_count++] = added;
}

/* Most drivers' tables are in read-only memory, and are left so. */
static bool put(void (**slot)(void), void (*function)(void)) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)slot / page_bytes * page_bytes);
    bool is_protected = !try_copy(slot, slot, sizeof *slot);
    if (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)) return false;
    *slot = function;
    return !is_protected || !mprotect(page, page_bytes, PROT_READ);
}

static bool fill_tables(bool with_layer) {
    bool filled = true;
    for (vendor *each = vendors; each < vendors + vendor_count; each++)
        for (int slot = 0; slot < each->slots; slot++)
            if (top.slots[slot] != driver.slots[slot] && each->original.slots[slot])
                filled &= put(&each->table->slots[slot],
                              (with_layer ? &top : &each->original)->slots[slot]);
    return filled;
}

static void keep_handle(void *handle) { (void)handle; }

EXPORTED bool wavecast_is_recording(void) { return is_recording(); }

EXPORTED void wavecast_stop(void) {
    if (attached) fill_tables(false);
    stop_recording();
    pthread_mutex_lock(&seen_lock);
    tdestroy(seen, keep_handle);
    seen = NULL;
    pthread_mutex_unlock(&seen_lock);
}

EXPORTED bool wavecast_attach(const cl_platform_id *platforms, int count, const char *journal,
                              const char *answers, const char *copies) {
    for (int index = 0; index < count; index++) add_vendor(platforms[index]);
#define FUNCTION(slot, result, name, ...) driver.name = forward_##name;
#include "functions.h"
    attached = true;
    return start_recording(journal, answers, copies) && fill_tables(true);
}
