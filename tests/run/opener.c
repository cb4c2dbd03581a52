/* Opens the loader by the name in its argument, builds a program, and closes the loader again,
 * as hashcat and darktable do. It does all that twice. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>

#define CALL(name) ((__typeof__(&name))dlsym(loader, #name))

int main(int argc, char **argv) {
    for (int round = 0; round < 2; round++) {
        void *loader = dlopen(argv[1], RTLD_NOW);
        if (!loader)
            return puts(dlerror()), 1;
        cl_platform_id platform;
        cl_device_id device;
        CALL(clGetPlatformIDs)(1, &platform, NULL);
        CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
        cl_context context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
        const char *text = "kernel void opened(global int *out) { *out = 1; }";
        cl_program program = CALL(clCreateProgramWithSource)(context, 1, &text, NULL, NULL);
        printf("built: %d\n", CALL(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
        CALL(clReleaseProgram)(program);
        dlclose(loader);
    }
    return 0;
}
