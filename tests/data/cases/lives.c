// Ways in which a program can run and end: cc lives.c -lOpenCL -lpthread; ./a.out MODE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *source =
    "kernel void work(global const float *from, global float *to, long steps) {"
    "    float x = from[0];"
    "    for (long step = 0; step < steps; step++) x = x * 0.999f + 1;"
    "    to[0] = x;"
    "}";
static const cl_long BRIEF = 1, LONG = 30000000;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[3];
static sem_t done;

static void set_up(void) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    kernel = clCreateKernel(program, "work", NULL);
    for (int index = 0; index < 3; index++) {
        buffers[index] = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, NULL, NULL);
        if (index < 2) clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index]);
    }
}

static cl_event launch(cl_kernel chosen, cl_long steps) {
    size_t one = 1;
    cl_event event;
    clSetKernelArg(chosen, 2, sizeof steps, &steps);
    clEnqueueNDRangeKernel(queue, chosen, 1, NULL, &one, &one, 0, NULL, &event);
    return event;
}

static void read_result(void) {
    float result;
    clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, 4, &result, 0, NULL, NULL);
}

static void compute(double seconds) {
    struct timespec now;
    for (double start = -1;;) {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        if (start < 0) start = now.tv_sec + now.tv_nsec * 1e-9;
        if (now.tv_sec + now.tv_nsec * 1e-9 > start + seconds) return;
    }
}

static void *run(void *unused) {
    launch(kernel, LONG);
    clFinish(queue);
    compute(0.02);
    return unused;
}

static void CL_CALLBACK post(cl_event event, cl_int status, void *data) { sem_post(&done); }

static void CL_CALLBACK launch_and_post(cl_event event, cl_int status, void *data) {
    launch(kernel, BRIEF);
    sem_post(&done);
}

#define MODE(name) if (!strcmp(arguments[1], name))

int main(int count, char **arguments) {
    MODE("fork") if (fork()) wait(NULL);
    set_up();
    MODE("thread") {
        pthread_t worker;
        pthread_create(&worker, NULL, run, NULL);
        pthread_join(worker, NULL);
    }
    MODE("callback") {
        clSetEventCallback(launch(kernel, LONG), CL_COMPLETE, post, NULL);
        sem_wait(&done);
    }
    MODE("chain") {
        clSetEventCallback(launch(kernel, LONG), CL_COMPLETE, launch_and_post, NULL);
        sem_wait(&done);
    }
    MODE("poll") {
        cl_event event = launch(kernel, LONG);
        for (cl_int status = CL_QUEUED; status > CL_COMPLETE; usleep(2000))
            clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    }
    MODE("host") {
        launch(kernel, LONG);
        compute(0.02);
        launch(kernel, BRIEF);
        usleep(20000);
    }
    MODE("clone") {
        cl_kernel clone = clCloneKernel(kernel, NULL), second = clCloneKernel(clone, NULL);
        clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[2]);
        clSetKernelArg(clone, 1, sizeof(cl_mem), &buffers[2]);
        launch(kernel, BRIEF);
        launch(clone, BRIEF);
        launch(second, BRIEF);
    }
    MODE("properties") {
        cl_command_queue_properties flags;
        size_t size;
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size);
        printf("%d %zu\n", (int)flags, size);
    }
    MODE("many") {
        for (int index = 0; index < 20000; index++) clFlush(queue);
    }
    read_result();
    MODE("crash") abort();
    MODE("child") {
        if (!fork()) execlp(arguments[0], arguments[0], "plain", NULL);
        wait(NULL);
        read_result();
    }
    return count > 2 ? atoi(arguments[2]) : 0;
}
