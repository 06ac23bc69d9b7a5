/* Answering queries as another device would, from the table that disguise.py writes.
 * Each line of it has: who is asked, the query, a rule, and the answer's bytes in hexadecimal.
 * The queries that are asked are listed beside the table, in a file whose name ends in `.asked`. */
#include "answers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_EXTENSIONS_WITH_VERSION = 0x1060,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
};
enum { MOST_ANSWERS = 128, ANSWER_BYTES = 2048, REPLY_BYTES = 16384, MOST_ASKS_LISTED = 64 };
enum { VERSION_1_0_0 = 1 << 22 };
#define ANY_TYPE 0xFFFFFFFF

typedef struct {
    char asked_of, rule;
    atomic_ullong times_asked;
    cl_uint query;
    size_t size;
    char bytes[ANSWER_BYTES];
} answer;

/* First the real device's answer, and then the one that the program gets. */
typedef struct {
    cl_int status;
    size_t size;
    char bytes[REPLY_BYTES];
} reply;

typedef struct {
    cl_uint version;
    char name[64];
} versioned_name;

static dispatch below;
static answer answers[MOST_ANSWERS];
static int answer_count;
static char asked_path[PATH_MAX];

static void read_table(FILE *file) {
    char hex[2 * ANSWER_BYTES];
    for (answer_count = 0; answer_count < MOST_ANSWERS; answer_count++) {
        answer *next = memset(&answers[answer_count], 0, sizeof *next);
        if (fscanf(file, " %c %x %c %4094s", &next->asked_of, &next->query, &next->rule, hex) < 4)
            return;
        while (sscanf(hex + 2 * next->size, "%2hhx", (unsigned char *)next->bytes + next->size) > 0)
            next->size++;
    }
}

/* Each line is one write, so the processes of a program can share the file. */
static const answer *note_asked(answer *found) {
    if (found->times_asked++ >= MOST_ASKS_LISTED) return found;
    int file = open(asked_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return found;
    dprintf(file, "%c %x\n", found->asked_of, found->query);
    close(file);
    return found;
}

static const answer *find(char asked_of, cl_uint query) {
    for (int index = 0; index < answer_count; index++)
        if (answers[index].query == query && answers[index].asked_of == asked_of)
            return note_asked(&answers[index]);
    return NULL;
}

/* Read a number of 4 or 8 bytes. */
static uint64_t number_at(const char *bytes, size_t size) {
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof narrow) return *(uint32_t *)memcpy(&narrow, bytes, sizeof narrow);
    return *(uint64_t *)memcpy(&wide, bytes, sizeof wide);
}

const char *setting_text(enum setting setting) {
    const answer *found = find('x', setting);
    return found ? found->bytes : "";
}

uint64_t setting_number(enum setting setting) {
    const answer *found = find('x', setting);
    return found ? number_at(found->bytes, found->size) : 0;
}

static void keep_bound(reply *real, const answer *chip, bool smaller) {
    size_t width = chip->size < sizeof(size_t) ? chip->size : sizeof(size_t);
    for (size_t at = 0; at < chip->size && at < real->size; at += width)
        if ((number_at(chip->bytes + at, width) < number_at(real->bytes + at, width)) == smaller)
            memcpy(real->bytes + at, chip->bytes + at, width);
}

static bool has_word(const char *text, const char *word) {
    size_t length = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at += length)
        if ((at == text || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

static void keep_common_extensions(reply *real, const answer *chip) {
    char wanted[ANSWER_BYTES], kept[ANSWER_BYTES + 1] = "", *rest;
    strcpy(wanted, chip->bytes);
    for (char *word = strtok_r(wanted, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (has_word(real->bytes, word)) strcat(strcat(kept, word), " ");
    real->size = 1 + sprintf(real->bytes, "%s%s", kept, setting_text(PROVIDED_EXTENSIONS));
}

/* The rules are explained in queries.py. */
static void apply(reply *real, const answer *chip) {
    if (chip->rule == '=') {
        real->size = chip->size;
        memcpy(real->bytes, chip->bytes, chip->size);
    } else if (chip->rule == '<' || chip->rule == '>') {
        keep_bound(real, chip, chip->rule == '<');
    } else if (chip->rule == '&') {
        for (size_t at = 0; at < chip->size; at++) real->bytes[at] &= chip->bytes[at];
    } else if (chip->rule == 'w') {
        keep_common_extensions(real, chip);
    } else if (chip->rule == '+' && real->size + chip->size <= REPLY_BYTES) {
        real->size = 1 + strlen(strcat(real->bytes, chip->bytes));
    }
}

static cl_int hand_over(const reply *made, size_t size, void *value, size_t *size_out) {
    if (made->status != CL_SUCCESS) return made->status;
    if (value && size < made->size) return CL_INVALID_VALUE;
    if (value) memcpy(value, made->bytes, made->size);
    if (size_out) *size_out = made->size;
    return CL_SUCCESS;
}

/* OpenCL 3.0 also gives the extensions as an array, which must agree with the text. */
static void list_with_versions(reply *made) {
    char text[2 * ANSWER_BYTES], *rest;
    strcpy(text, made->bytes);
    made->size = 0;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        versioned_name entry = {.version = VERSION_1_0_0};
        snprintf(entry.name, sizeof entry.name, "%s", word);
        memcpy(made->bytes + made->size, &entry, sizeof entry);
        made->size += sizeof entry;
    }
}

static cl_int get_device_info(cl_device_id device, cl_uint query, size_t size, void *value,
                              size_t *size_out) {
    bool with_versions = query == CL_DEVICE_EXTENSIONS_WITH_VERSION;
    const answer *chip = find('d', with_versions ? CL_DEVICE_EXTENSIONS : query);
    if (!chip) return below.clGetDeviceInfo(device, query, size, value, size_out);
    /* The real device may not know a vendor's query. Its type is asked to check the handle. */
    cl_uint asked = chip->rule == '=' ? CL_DEVICE_TYPE : chip->query;
    reply made;
    made.status = below.clGetDeviceInfo(device, asked, REPLY_BYTES, made.bytes, &made.size);
    if (made.status == CL_SUCCESS) apply(&made, chip);
    if (made.status == CL_SUCCESS && with_versions) list_with_versions(&made);
    return hand_over(&made, size, value, size_out);
}

static cl_int get_platform_info(cl_platform_id platform, cl_uint query, size_t size, void *value,
                                size_t *size_out) {
    const answer *chip = find('p', query);
    if (!chip) return below.clGetPlatformInfo(platform, query, size, value, size_out);
    reply made;
    made.status = below.clGetPlatformInfo(platform, query, REPLY_BYTES, made.bytes, &made.size);
    if (made.status == CL_SUCCESS) apply(&made, chip);
    return hand_over(&made, size, value, size_out);
}

size_t required_group_size(cl_kernel kernel, cl_device_id device, size_t sizes[3]) {
    cl_int status = below.clGetKernelWorkGroupInfo(
        kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 3 * sizeof *sizes, sizes, NULL);
    return status == CL_SUCCESS ? sizes[0] * sizes[1] * sizes[2] : 0;
}

static cl_int get_work_group_info(cl_kernel kernel, cl_device_id device, cl_uint query, size_t size,
                                  void *value, size_t *size_out) {
    const answer *chip = find('k', query);
    if (!chip) return below.clGetKernelWorkGroupInfo(kernel, device, query, size, value, size_out);
    reply made;
    made.status =
        below.clGetKernelWorkGroupInfo(kernel, device, query, REPLY_BYTES, made.bytes, &made.size);
    if (made.status != CL_SUCCESS) return made.status;
    apply(&made, chip);
    if (query == CL_KERNEL_WORK_GROUP_SIZE) {
        size_t sizes[3], required = required_group_size(kernel, device, sizes);
        if (required && required < number_at(made.bytes, sizeof required))
            memcpy(made.bytes, &required, sizeof required);
    }
    return hand_over(&made, size, value, size_out);
}

/* Every device passes for the chip. A request for another type, such as a CPU, goes on as it is, so
 * a program written for the machine that it is recorded on still finds its device. */
static cl_bitfield real_type(cl_bitfield wanted) {
    const answer *chip = find('d', CL_DEVICE_TYPE);
    return chip && wanted & number_at(chip->bytes, chip->size) ? ANY_TYPE : wanted;
}

static cl_int get_device_ids(cl_platform_id platform, cl_bitfield type, cl_uint room,
                             cl_device_id *devices, cl_uint *count_out) {
    return below.clGetDeviceIDs(platform, real_type(type), room, devices, count_out);
}

static cl_context create_context_from_type(const intptr_t *properties, cl_bitfield type,
                                           context_callback notify, void *data, cl_int *status) {
    return below.clCreateContextFromType(properties, real_type(type), notify, data, status);
}

void install_answers(dispatch *table, const char *path) {
    FILE *file = fopen(path, "re");
    answer_count = 0;
    if (!file) return;
    read_table(file);
    snprintf(asked_path, sizeof asked_path, "%s.asked", path);
    fclose(file);
    below = *table;
    table->clGetPlatformInfo = get_platform_info;
    table->clGetDeviceIDs = get_device_ids;
    table->clGetDeviceInfo = get_device_info;
    table->clCreateContextFromType = create_context_from_type;
    table->clGetKernelWorkGroupInfo = get_work_group_info;
}
