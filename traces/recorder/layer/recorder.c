/* Installing the recorder, and the set-up calls of which only the time matters. */
#include <stdio.h>
#include <stdlib.h>

#include "recorder.h"
#include "wrapping.h"

/* A set-up call that is quicker is not journaled, and its time counts for nothing. */
enum { LEAST_SETUP_NS = 20000 };

dispatch below_recorder;

static void end_setup(int kind, int64_t start_ns) {
    if (now_ns() - start_ns > LEAST_SETUP_NS) whole_call(kind, start_ns);
    resume_host();
}

#define SETUP_CALLS(EACH)                                                                          \
    EACH(cl_int, clGetDeviceIDs, cl_platform_id, cl_bitfield, cl_uint, cl_device_id *, cl_uint *)  \
    EACH(cl_int, clGetDeviceInfo, cl_device_id, cl_uint, size_t, void *, size_t *)                 \
    EACH(cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *,             \
         context_callback, void *, cl_int *)                                                       \
    EACH(cl_context, clCreateContextFromType, const intptr_t *, cl_bitfield, context_callback,     \
         void *, cl_int *)                                                                         \
    EACH(cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **,                \
         const size_t *, cl_int *)                                                                 \
    EACH(cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *,         \
         const size_t *, const unsigned char **, cl_int *, cl_int *)                               \
    EACH(cl_program, clCreateProgramWithIL, cl_context, const void *, size_t, cl_int *)            \
    EACH(cl_program, clLinkProgram, cl_context, cl_uint, const cl_device_id *, const char *,       \
         cl_uint, const cl_program *, program_callback, void *, cl_int *)                          \
    /* Asked for binaries, a driver may compile them only now. */                                  \
    EACH(cl_int, clGetProgramInfo, cl_program, cl_uint, size_t, void *, size_t *)                  \
    EACH(cl_int, clUnloadPlatformCompiler, cl_platform_id)                                         \
    EACH(cl_int, clReleaseContext, cl_context)                                                     \
    EACH(cl_int, clReleaseProgram, cl_program)                                                     \
    EACH(cl_int, clReleaseKernel, cl_kernel)                                                       \
    EACH(cl_int, clReleaseMemObject, cl_mem)

#define DEFINE(result, name, ...)                                                                  \
    static result timed_##name(PARAMETERS(__VA_ARGS__)) {                                          \
        int64_t start_ns = pause_host();                                                           \
        result answer = below_recorder.name(ARGUMENTS(__VA_ARGS__));                               \
        end_setup(SLOT_##name, start_ns);                                                          \
        return answer;                                                                             \
    }
SETUP_CALLS(DEFINE)

/* Without this option, most drivers do not say which of a kernel's arguments are `const`. */
static char *with_argument_info(const char *options) {
    char *longer;
    return asprintf(&longer, "%s -cl-kernel-arg-info", options ? options : "") < 0 ? NULL : longer;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, program_callback notify, void *data) {
    record *call = begin_call(SLOT_clBuildProgram);
    char *longer = with_argument_info(options);
    cl_int status = below_recorder.clBuildProgram(
        program, count, devices, longer ? longer : options, notify, data);
    returned(call, status);
    free(longer);
    return end_call(status);
}

static cl_int compile_program(cl_program program, cl_uint count, const cl_device_id *devices,
                              const char *options, cl_uint header_count, const cl_program *headers,
                              const char **names, program_callback notify, void *data) {
    record *call = begin_call(SLOT_clCompileProgram);
    char *longer = with_argument_info(options);
    cl_int status = below_recorder.clCompileProgram(
        program, count, devices, longer ? longer : options, header_count, headers, names, notify,
        data);
    returned(call, status);
    free(longer);
    return end_call(status);
}

static void start_afresh(void) {
    forget_threads();
    forget_commands();
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, start_afresh); }

void install_recorder(dispatch *table) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    forget_threads();
    below_recorder = *table;
#define INSTALL(result, name, ...) table->name = timed_##name;
    SETUP_CALLS(INSTALL)
    table->clBuildProgram = build_program;
    table->clCompileProgram = compile_program;
    install_commands(table);
    install_events(table);
    install_kernels(table);
    install_memory(table);
    install_queues(table);
}
