/* Makes one kind of OpenCL call many times, and prints the calling thread's CPU time for each.
 * benchmarks/recording.py builds and runs it. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 2000, ROUNDS = 7 };

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[2];
static const size_t ITEMS = 64;
static float host[64];

static void set_argument(void) { clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]); }
static void launch(void) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ITEMS, &ITEMS, 0, NULL, NULL);
}
static void launch_and_wait(void) {
    cl_event event;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ITEMS, &ITEMS, 0, NULL, &event);
    clWaitForEvents(1, &event);
    clReleaseEvent(event);
}
static void copy(void) {
    clEnqueueCopyBuffer(queue, buffers[0], buffers[1], 0, 0, sizeof host, 0, NULL, NULL);
}
static void blocking_read(void) {
    clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, sizeof host, host, 0, NULL, NULL);
}
static void flush(void) { clFlush(queue); }
static void finish(void) { clFinish(queue); }

static const struct {
    const char *name;
    void (*step)(void);
    int calls, is_held_back;
} CASES[] = {
    {"set an argument", set_argument, 1, 0},
    {"launch", launch, 1, 1},
    {"copy", copy, 1, 1},
    {"launch, wait, release", launch_and_wait, 3, 0},
    {"blocking read", blocking_read, 1, 0},
    {"flush", flush, 1, 0},
    {"finish", finish, 1, 0},
};

static double cpu_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void nothing(global float *a) {}";
    if (clGetPlatformIDs(1, &platform, NULL)) return EXIT_FAILURE;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL)) return EXIT_FAILURE;
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    kernel = clCreateKernel(program, "nothing", NULL);
    for (int index = 0; index < 2; index++)
        buffers[index] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof host, NULL, NULL);

    set_argument();
    for (size_t index = 0; index < sizeof CASES / sizeof *CASES; index++) {
        for (int round = 0; round < ROUNDS; round++) {
            /* How often a call has to wake the device's threads varies more than what is measured.
             * So commands that nobody waits for start only once all are enqueued. */
            cl_event gate = clCreateUserEvent(context, NULL);
            if (CASES[index].is_held_back) clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
            double start_us = cpu_us();
            for (int call = 0; call < CALLS; call++) CASES[index].step();
            clSetUserEventStatus(gate, CL_COMPLETE);
            clFinish(queue);
            double each_us = (cpu_us() - start_us) / CALLS / CASES[index].calls;
            printf("%s\t%f\n", CASES[index].name, each_us);
            clReleaseEvent(gate);
        }
    }
    return EXIT_SUCCESS;
}
