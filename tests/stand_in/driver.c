// An OpenCL driver that wraps a real one, to show what the drivers at hand cannot. It hands out
// the real driver's objects, and replaces some entries of their table of functions.
//
//   STAND_IN_DRIVER    the real driver's library
//   STAND_IN_PLATFORM  the name to give its platform
//   STAND_IN_OFFLINE   AMD's offline devices to offer as ordinary ones: "gfx1030 gfx90c"
//   STAND_IN           the habits to take on, named below: "refuses-kernels compiles-late"
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define INFO_PARAMS cl_uint what, size_t size, void *value, size_t *size_ret
#define INFO_ARGS what, size, value, size_ret
#define ANSWER(bytes, length) answer(bytes, length, size, value, size_ret)

static cl_icd_dispatch real, *table;
static cl_platform_id platform;

static int lists(const char *variable, const char *word) {
    const char *list = getenv(variable), *at = list ? strstr(list, word) : NULL;
    return at && at[strlen(word)] <= ' ';
}

static cl_int answer(const void *bytes, size_t length, size_t size, void *value, size_t *size_ret) {
    if (value && size < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, bytes, length);
    if (size_ret) *size_ret = length;
    return CL_SUCCESS;
}

static cl_int named_platform(cl_platform_id id, INFO_PARAMS) {
    const char *name = getenv("STAND_IN_PLATFORM");
    if (what == CL_PLATFORM_NAME) return ANSWER(name, strlen(name) + 1);
    return real.clGetPlatformInfo(id, INFO_ARGS);
}

// Offline devices. They compile, but have no queues, so each gets one that takes no command.

static cl_int offline_devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
    static cl_device_id chosen[128];
    static cl_uint found;
    if (!found) {
        const cl_context_properties offline_devices_amd = 0x403F;
        cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform, offline_devices_amd, 1, 0};
        cl_context context = real.clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
        size_t size = 0;
        if (context) real.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof chosen, chosen, &size);
        for (size_t i = 0; i < size / sizeof *chosen; i++) {
            char name[256];
            real.clGetDeviceInfo(chosen[i], CL_DEVICE_NAME, sizeof name, name, NULL);
            if (lists("STAND_IN_OFFLINE", name)) chosen[found++] = chosen[i];
        }
    }
    if (out) memcpy(out, chosen, (room < found ? room : found) * sizeof *out);
    if (count) *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

struct _cl_command_queue {
    cl_icd_dispatch *table;
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
};

static cl_command_queue idle_queue(cl_context context, cl_device_id device, cl_bitfield properties, cl_int *code) {
    cl_command_queue queue = malloc(sizeof *queue);
    *queue = (struct _cl_command_queue){table, context, device, properties};
    if (code) *code = CL_SUCCESS;
    return queue;
}

static cl_int idle_queue_info(cl_command_queue queue, INFO_PARAMS) {
    if (what == CL_QUEUE_CONTEXT) return ANSWER(&queue->context, sizeof queue->context);
    if (what == CL_QUEUE_DEVICE) return ANSWER(&queue->device, sizeof queue->device);
    if (what == CL_QUEUE_PROPERTIES) return ANSWER(&queue->properties, sizeof queue->properties);
    return CL_INVALID_VALUE;
}

static cl_int do_nothing(cl_command_queue queue) { return CL_SUCCESS; }

static cl_int available_device(cl_device_id device, INFO_PARAMS) {
    cl_bool yes = CL_TRUE;
    if (what == CL_DEVICE_AVAILABLE || what == CL_DEVICE_LINKER_AVAILABLE) return ANSWER(&yes, sizeof yes);
    return real.clGetDeviceInfo(device, INFO_ARGS);
}

// refuses-kernels: like Intel's GPU driver and Apple's, it builds a program and then refuses
// single kernels. Here they are those whose names begin with "refused".

static cl_kernel refusing_create_kernel(cl_program program, const char *name, cl_int *code) {
    if (strncmp(name, "refused", 7)) return real.clCreateKernel(program, name, code);
    if (code) *code = CL_OUT_OF_RESOURCES;
    return NULL;
}

// compiles-late: like ARM's Mali, it compiles a kernel when that is created, and a binary holds
// only what has been compiled. It says on standard error how many kernels a binary has.

static _Thread_local cl_program late_program;
static _Thread_local int late_kernels;

static cl_kernel late_create_kernel(cl_program program, const char *name, cl_int *code) {
    late_kernels = program == late_program ? late_kernels + 1 : 1;
    late_program = program;
    return real.clCreateKernel(program, name, code);
}

static cl_int late_program_info(cl_program program, INFO_PARAMS) {
    if (what == CL_PROGRAM_BINARIES && value)
        fprintf(stderr, "a binary with %d compiled kernels\n", program == late_program ? late_kernels : 0);
    return real.clGetProgramInfo(program, INFO_ARGS);
}

// clears-devices: like AMD's driver, each build clears the code of every device. It remembers
// only the last program that was built.

static cl_program last_built;
static cl_device_id last_devices[16];
static cl_uint last_count;

static cl_int clearing_build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                             void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    last_built = count ? program : NULL;
    last_count = count;
    if (count) memcpy(last_devices, devices, count * sizeof *devices);
    return real.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int clearing_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint waits, const cl_event *events,
                              cl_event *event) {
    cl_program program;
    cl_device_id device;
    real.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    real.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    if (program == last_built && !memmem(last_devices, last_count * sizeof device, &device, sizeof device))
        return CL_INVALID_PROGRAM_EXECUTABLE;
    return real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, events, event);
}

// lacks-compile: like Wine's own loader, it has no clCompileProgram.

static cl_int missing_compile() { return CL_INVALID_OPERATION; }

// lacks-compiler: like an FPGA, the device "basic" is an accelerator that takes only binaries.

static cl_int fpga_info(cl_device_id device, INFO_PARAMS) {
    char name[256];
    real.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    const cl_bool no = CL_FALSE;
    const cl_device_type type = CL_DEVICE_TYPE_ACCELERATOR;
    if (strstr(name, "basic") && what == CL_DEVICE_COMPILER_AVAILABLE) return ANSWER(&no, sizeof no);
    if (strstr(name, "basic") && what == CL_DEVICE_TYPE) return ANSWER(&type, sizeof type);
    return real.clGetDeviceInfo(device, INFO_ARGS);
}

// aborts-on-sizeof: it crashes on a source with that word, as our questions about types have.

static cl_program fragile_source(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                 cl_int *code) {
    for (cl_uint i = 0; i < count; i++)
        if (memmem(texts[i], lengths && lengths[i] ? lengths[i] : strlen(texts[i]), "sizeof", 6)) abort();
    return real.clCreateProgramWithSource(context, count, texts, lengths, code);
}

static void replace_functions(void) {
    if (getenv("STAND_IN_PLATFORM")) table->clGetPlatformInfo = named_platform;
    if (getenv("STAND_IN_OFFLINE")) {
        table->clGetDeviceIDs = offline_devices;
        table->clGetDeviceInfo = available_device;
        table->clCreateCommandQueue = idle_queue;
        table->clGetCommandQueueInfo = idle_queue_info;
        table->clRetainCommandQueue = table->clReleaseCommandQueue = table->clFlush = table->clFinish = do_nothing;
    }
    if (lists("STAND_IN", "refuses-kernels")) table->clCreateKernel = refusing_create_kernel;
    if (lists("STAND_IN", "compiles-late")) {
        table->clCreateKernel = late_create_kernel;
        table->clGetProgramInfo = late_program_info;
    }
    if (lists("STAND_IN", "clears-devices")) {
        table->clBuildProgram = clearing_build;
        table->clEnqueueNDRangeKernel = clearing_launch;
    }
    if (lists("STAND_IN", "lacks-compile")) table->clCompileProgram = missing_compile;
    if (lists("STAND_IN", "lacks-compiler")) table->clGetDeviceInfo = fpga_info;
    if (lists("STAND_IN", "aborts-on-sizeof")) table->clCreateProgramWithSource = fragile_source;
}

static void *(*find_in_real)(const char *);

__attribute__((constructor)) static void start(void) {
    void *library = dlopen(getenv("STAND_IN_DRIVER"), RTLD_NOW);
    if (!library) fprintf(stderr, "stand-in: %s\n", dlerror()), exit(1);
    find_in_real = dlsym(library, "clGetExtensionFunctionAddress");
    ((clIcdGetPlatformIDsKHR_fn)find_in_real("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
    table = *(cl_icd_dispatch **)platform;
    real = *table;
    uintptr_t page = (uintptr_t)table & -getpagesize();
    mprotect((void *)page, (uintptr_t)(table + 1) - page, PROT_READ | PROT_WRITE);
    replace_functions();
}

// The loader finds all else through this function.
void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clGetPlatformInfo") ? find_in_real(name) : (void *)table->clGetPlatformInfo;
}
