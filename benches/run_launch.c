/* Prints the nanoseconds that one launch of an empty kernel takes through the C API, as the median
 * of many rounds. With the argument `event` each launch gets an event, and with `timed` its queue
 * records times too. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 41, LAUNCHES = 500 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    int has_event = argc > 1, is_timed = has_event && !strcmp(argv[1], "timed");
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, is_timed ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    const char *text = "kernel void k(int unused) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);

    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int i = 0; i < LAUNCHES; i++) {
            size_t one = 1;
            cl_event event;
            clSetKernelArg(kernel, 0, sizeof i, &i);
            if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, has_event ? &event : NULL))
                return 1;
            if (has_event)
                clReleaseEvent(event);
        }
        clFinish(queue);
        times[round] = (now() - start) / LAUNCHES;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%.0f\n", times[ROUNDS / 2]);
    return 0;
}
