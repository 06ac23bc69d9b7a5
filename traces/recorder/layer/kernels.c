/* The making of kernels, and the setting of their arguments. */
#include <stdlib.h>
#include <string.h>

#include "recorder.h"

enum {
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    CL_KERNEL_ARG_ACCESS_QUALIFIER = 0x1197,
    CL_KERNEL_ARG_TYPE_QUALIFIER = 0x1199,
};

static void append_name(const record *call, cl_kernel kernel) {
    size_t size = 0;
    driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = calloc(size + 1, 1);
    if (name) driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    append_text(call, NAME, name);
    free(name);
}

static void append_qualifiers(const record *call, cl_kernel kernel, cl_uint count) {
    struct {
        cl_uint address, access;
        cl_bitfield type;
    } *all = calloc(count, sizeof *all), *each = all;
    for (cl_uint index = 0; all && index < count; index++, each++) {
        if (!ASK(clGetKernelArgInfo, each->address, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER))
            count = 0;
        (void)ASK(clGetKernelArgInfo, each->access, kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER);
        (void)ASK(clGetKernelArgInfo, each->type, kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER);
    }
    append_data(call, QUALIFIERS, all, count * sizeof *all);
    free(all);
}

static void describe(record *call, cl_kernel kernel) {
    cl_uint count = 0;
    first_sight(kernel);
    (void)ASK(clGetKernelInfo, count, kernel, CL_KERNEL_NUM_ARGS);
    call->object = WORD(kernel);
    call->numbers[COUNT] = count;
    append_name(call, kernel);
    append_qualifiers(call, kernel, count);
}

void meet_kernel(cl_kernel kernel) {
    if (!first_sight(kernel)) return;
    record *call = whole_call(SLOT_clCreateKernel, now_ns());
    call->marks = EARLIER;
    describe(call, kernel);
}

static cl_kernel created(record *call, cl_kernel kernel) {
    returned(call, kernel ? CL_SUCCESS : CL_INVALID_VALUE);
    if (kernel) describe(call, kernel);
    resume_host();
    return kernel;
}

static cl_kernel create(cl_program program, const char *name, cl_int *error) {
    record *call = begin_call(SLOT_clCreateKernel);
    return created(call, below_recorder.clCreateKernel(program, name, error));
}

static cl_kernel clone_kernel(cl_kernel original, cl_int *error) {
    record *call = prepare_call();
    meet_kernel(original);
    call->numbers[SOURCE] = WORD(original);
    begin_prepared(call, SLOT_clCloneKernel);
    return created(call, below_recorder.clCloneKernel(original, error));
}

static cl_int create_all(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count_out) {
    cl_uint own_count = 0, *count = count_out ? count_out : &own_count;
    record *call = begin_call(SLOT_clCreateKernelsInProgram);
    cl_int status = below_recorder.clCreateKernelsInProgram(program, room, kernels, count);
    returned(call, status);
    for (cl_uint index = 0; kernels && status == CL_SUCCESS && index < *count; index++)
        describe(whole_call(SLOT_clCreateKernel, now_ns()), kernels[index]);
    return end_call(status);
}

static record *prepare_argument(cl_kernel kernel, cl_uint index) {
    record *call = prepare_call();
    meet_kernel(kernel);
    call->object = WORD(kernel);
    call->numbers[INDEX] = index;
    return call;
}

/* A value of a handle's size is journaled, since it may be a buffer. No other value is. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    record *call = prepare_argument(kernel, index);
    cl_mem memory = NULL;
    if (value && size == sizeof memory) memcpy(&memory, value, size);
    if (attached && memory && !was_seen(memory) && is_memory_object(kernel, memory))
        meet_memory(memory);
    call->numbers[SOURCE] = WORD(memory);
    call->numbers[BYTES] = value ? 0 : size;
    begin_prepared(call, SLOT_clSetKernelArg);
    return end_call(returned(call, below_recorder.clSetKernelArg(kernel, index, size, value)));
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    record *call = prepare_argument(kernel, index);
    call->numbers[POINTER] = WORD(pointer);
    begin_prepared(call, SLOT_clSetKernelArgSVMPointer);
    cl_int status = below_recorder.clSetKernelArgSVMPointer(kernel, index, pointer);
    return end_call(returned(call, status));
}

static cl_int set_execution(cl_kernel kernel, cl_uint name, size_t size, const void *value) {
    record *call = prepare_argument(kernel, 0);
    call->flags = name;
    begin_prepared(call, SLOT_clSetKernelExecInfo);
    return end_call(returned(call, below_recorder.clSetKernelExecInfo(kernel, name, size, value)));
}

void install_kernels(dispatch *table) {
    table->clCreateKernel = create;
    table->clCloneKernel = clone_kernel;
    table->clCreateKernelsInProgram = create_all;
    table->clSetKernelArg = set_argument;
    table->clSetKernelArgSVMPointer = set_pointer;
    table->clSetKernelExecInfo = set_execution;
}
