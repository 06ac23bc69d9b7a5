/* Copying each program as it is built, since its headers may be changed or deleted afterwards. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "copies.h"

enum {
    CL_QUEUE_DEVICE = 0x1091,
    CL_PROGRAM_SOURCE = 0x1164,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_OPTIONS = 0x1182,
};
enum { MOST_HEADERS = 1024 };

typedef struct {
    fields list;
    const char *options;
    char *headers[MOST_HEADERS]; /* the paths of those that have been added */
    size_t header_count;
} build;

static dispatch below;

static char *source_of(cl_program program) {
    size_t size = 0;
    driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    char *source = calloc(size + 1, 1);
    if (source && size) driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    return source;
}

static bool is_in(const char *folder, size_t length, const char *name, char found[PATH_MAX]) {
    char path[PATH_MAX];
    struct stat status;
    if (*name == '/') length = 0;
    if (snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name) >= PATH_MAX) return false;
    return realpath(path, found) && stat(found, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_in_options(const char *options, const char *name, char found[PATH_MAX]) {
    for (const char *flag = options; flag && (flag = strstr(flag, "-I")); flag += 2) {
        if (flag > options && !strchr(" \t\n", flag[-1])) continue;
        const char *folder = flag + 2 + strspn(flag + 2, " \t");
        size_t length = *folder == '"' ? strcspn(++folder, "\"") : strcspn(folder, " \t\n");
        if (is_in(folder, length, name, found)) return true;
    }
    return false;
}

/* `includer` is a header's path, or empty for text that the program gave. */
static bool find_header(const char *options, const char *includer, const char *name, bool quoted,
                        char found[PATH_MAX]) {
    const char *beside = *includer ? includer : "./";
    return (quoted && is_in(beside, (size_t)(strrchr(beside, '/') - beside), name, found)) ||
           is_in_options(options, name, found) || is_in(".", 1, name, found);
}

static void add_includes(build *copy, const char *includer, const char *text);

static void add_header(build *copy, const char *path) {
    for (size_t index = 0; index < copy->header_count; index++)
        if (strcmp(copy->headers[index], path) == 0) return;
    char *text = copy->header_count < MOST_HEADERS ? read_file(path) : NULL;
    char *kept = text ? strdup(path) : NULL;
    if (kept) {
        copy->headers[copy->header_count++] = kept;
        add_text(&copy->list, "header", path);
        add_text(&copy->list, "header_text", text);
        add_includes(copy, kept, text);
    }
    free(text);
}

/* Add every file that `text` may include. The preprocessor later decides which it does. */
static void add_includes(build *copy, const char *includer, const char *text) {
    for (const char *at = text; (at = strchr(at, '#')); at++) {
        const char *word = at + 1 + strspn(at + 1, " \t");
        if (strncmp(word, "include", strlen("include"))) continue;
        const char *opening = word + strlen("include");
        opening += strspn(opening, " \t");
        if (*opening != '"' && *opening != '<') continue;
        char *name = strndup(opening + 1, strcspn(opening + 1, "\">\n")), *path = malloc(PATH_MAX);
        if (name && path && find_header(copy->options, includer, name, *opening == '"', path)) {
            add_text(&copy->list, "includer", includer);
            add_text(&copy->list, "included_name", name);
            add_text(&copy->list, "included_path", path);
            add_header(copy, path);
        }
        free(name);
        free(path);
    }
}

static void save_program(cl_program program, fields *list) {
    uint64_t id = id_of(list);
    save_fields(list, id, ".program");
    close_fields(list);
    remember(PROGRAM_ID, WORD(program), id);
}

/* A program that was made from a binary has no source, and keeps the ID that it was given then. */
static void copy_program(cl_program program, const char *options, cl_uint header_count,
                         const cl_program *headers, const char **names) {
    char *source = source_of(program), folder[PATH_MAX];
    build copy = {.options = options};
    if (source && *source && open_fields(&copy.list)) {
        add_text(&copy.list, "source", source);
        add_text(&copy.list, "options", options);
        add_text(&copy.list, "folder", getcwd(folder, sizeof folder));
        add_includes(&copy, "", source);
        for (cl_uint index = 0; headers && names && index < header_count; index++) {
            char *text = source_of(headers[index]);
            add_text(&copy.list, "embedded", names[index]);
            add_text(&copy.list, "embedded_text", text);
            if (text) add_includes(&copy, "", text);
            free(text);
        }
        save_program(program, &copy.list);
    }
    while (copy.header_count) free(copy.headers[--copy.header_count]);
    free(source);
}

/* For a program that was built before the recording began. */
static void copy_earlier_program(cl_program program, cl_command_queue queue) {
    cl_device_id device = NULL;
    size_t size = 0;
    (void)ASK(clGetCommandQueueInfo, device, queue, CL_QUEUE_DEVICE);
    driver.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size);
    char *options = calloc(size + 1, 1);
    if (!options) return;
    driver.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, size, options, NULL);
    copy_program(program, options, 0, NULL, NULL);
    free(options);
}

uint64_t program_id(cl_program program, cl_command_queue queue) {
    uint64_t id = 0;
    if (!recall(PROGRAM_ID, WORD(program), &id)) {
        copy_earlier_program(program, queue);
        recall(PROGRAM_ID, WORD(program), &id);
    }
    return id;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, program_callback notify, void *data) {
    copy_program(program, options, 0, NULL, NULL);
    restart_call();
    return below.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int compile_program(cl_program program, cl_uint count, const cl_device_id *devices,
                              const char *options, cl_uint header_count, const cl_program *headers,
                              const char **names, program_callback notify, void *data) {
    copy_program(program, options, header_count, headers, names);
    restart_call();
    return below.clCompileProgram(program, count, devices, options, header_count, headers, names,
                                  notify, data);
}

static cl_program link_program(cl_context context, cl_uint count, const cl_device_id *devices,
                               const char *options, cl_uint input_count, const cl_program *inputs,
                               program_callback notify, void *data, cl_int *error) {
    cl_program linked = below.clLinkProgram(context, count, devices, options, input_count, inputs,
                                            notify, data, error);
    fields list;
    if (!linked || !open_fields(&list)) return linked;
    for (cl_uint index = 0; index < input_count; index++) {
        uint64_t id = 0;
        recall(PROGRAM_ID, WORD(inputs[index]), &id);
        add_field(&list, "input", &id, sizeof id);
    }
    save_program(linked, &list);
    return linked;
}

static void save_binary(const void *binary, size_t size, uint64_t id) {
    fields list;
    if (!binary || !size || !open_fields(&list)) return;
    fprintf(list.stream, "%" PRIu64, id);
    save_fields(&list, hash_of(binary, size), ".binary");
    close_fields(&list);
}

/* Libraries keep the binaries of their programs, and make later programs from those. */
static cl_int get_program_info(cl_program program, cl_uint name, size_t size, void *value,
                               size_t *size_out) {
    cl_int status = below.clGetProgramInfo(program, name, size, value, size_out);
    uint64_t id = 0;
    if (name != CL_PROGRAM_BINARIES || !value || status != CL_SUCCESS) return status;
    /* Sizes and pointers are equally wide, so `size` fits both lists. */
    size_t *sizes = calloc(size, 1);
    if (sizes && recall(PROGRAM_ID, WORD(program), &id) && id)
        driver.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, size, sizes, NULL);
    for (size_t index = 0; sizes && index < size / sizeof *sizes; index++)
        save_binary(((void **)value)[index], sizes[index], id);
    free(sizes);
    return status;
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *sizes, const unsigned char **binaries,
                              cl_int *statuses, cl_int *error) {
    cl_program program =
        below.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, error);
    if (!program) return program;
    char path[PATH_MAX];
    copy_path(path, hash_of(binaries[0], sizes[0]), ".binary");
    char *id = read_file(path);
    remember(PROGRAM_ID, WORD(program), id ? strtoull(id, NULL, 10) : 0);
    free(id);
    return program;
}

/* Its handle may be that of a program that was released. */
static cl_program from_il(cl_context context, const void *code, size_t size, cl_int *error) {
    cl_program program = below.clCreateProgramWithIL(context, code, size, error);
    remember(PROGRAM_ID, WORD(program), 0);
    return program;
}

void install_sources(dispatch *table) {
    below = *table;
    table->clBuildProgram = build_program;
    table->clCompileProgram = compile_program;
    table->clLinkProgram = link_program;
    table->clGetProgramInfo = get_program_info;
    table->clCreateProgramWithBinary = from_binary;
    table->clCreateProgramWithIL = from_il;
}
