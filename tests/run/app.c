/* An application that prints all that it can learn about its programs. The tests compare what it
 * prints with and without `oclkit run`. Usage: app SCENE... */

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_platform_id platform;
static cl_device_id devices[8];
static cl_uint device_count;
static cl_context context;
static cl_command_queue queue;
static cl_int code;
static int has_launched;

#define SHOW(call) printf("%d: %s = %d\n", __LINE__, #call, (int)(call))

/* Prints the code and the bytes of a clGet*Info call. */
#define INFO(is_text, get, ...)                                       \
    do {                                                              \
        size_t size = 0;                                              \
        static char bytes[1 << 16];                                   \
        memset(bytes, 0, 64);                                         \
        cl_int got = get(__VA_ARGS__, sizeof bytes, bytes, &size);    \
        print_answer(#__VA_ARGS__, got, is_text, bytes, size);        \
    } while (0)

static void print_answer(const char *what, cl_int got, int is_text, const char *bytes, size_t size) {
    printf("  %s: %d ", what, got);
    if (got == CL_SUCCESS && is_text)
        printf("%s\"%.*s\"", size ? "" : "nothing ", (int)size, bytes);
    for (size_t i = 0; got == CL_SUCCESS && !is_text && i < size; i++)
        printf("%02x", (unsigned char)bytes[i]);
    puts("");
}

static cl_program from_source(const char *text) {
    return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static void show_build(cl_program program) {
    INFO(0, clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
    INFO(0, clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
    /* A driver's threads let go of a command's objects in their own time. */
    if (!has_launched)
        INFO(0, clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
    INFO(0, clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BUILD_STATUS);
    INFO(1, clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BUILD_OPTIONS);
    INFO(1, clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BUILD_LOG);
    INFO(0, clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BINARY_TYPE);
}

static void show_kernel(cl_kernel kernel, cl_program program) {
    cl_program owner = NULL;
    cl_uint count = 0;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL);
    SHOW(owner == program);
    INFO(1, clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    INFO(1, clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES);
    INFO(0, clGetKernelInfo, kernel, CL_KERNEL_REFERENCE_COUNT);
    INFO(0, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_WORK_GROUP_SIZE);
    INFO(0, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    INFO(0, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_LOCAL_MEM_SIZE);
    INFO(0, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_PRIVATE_MEM_SIZE);
    INFO(0, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    for (cl_uint i = 0; i <= count; i++) {
        INFO(1, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_NAME);
        INFO(1, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_NAME);
        INFO(0, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
        INFO(0, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ACCESS_QUALIFIER);
        INFO(0, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_QUALIFIER);
        SHOW(clSetKernelArg(kernel, i, 3, "abc"));
    }
}

/* Runs a kernel that writes one int. */
static int launch(cl_kernel kernel) {
    int value = -1;
    if (getenv("NO_LAUNCH")) /* for a driver without its hardware */
        return value;
    has_launched = 1;
    size_t one = 1;
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof value, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    clFinish(queue);
    clReleaseMemObject(out);
    return value;
}

static void show_value(cl_program program) {
    cl_kernel kernel = clCreateKernel(program, "k", &code);
    if (!kernel) {
        printf("no kernel: %d\n", code);
        return;
    }
    printf("value %d\n", launch(kernel));
    clReleaseKernel(kernel);
}

static int by_name(const void *a, const void *b) {
    char first[64], second[64];
    clGetKernelInfo(*(cl_kernel *)a, CL_KERNEL_FUNCTION_NAME, sizeof first, first, NULL);
    clGetKernelInfo(*(cl_kernel *)b, CL_KERNEL_FUNCTION_NAME, sizeof second, second, NULL);
    return strcmp(first, second);
}

static void show_program(cl_program program) {
    cl_kernel kernels[4];
    cl_uint count = 0;
    show_build(program);
    INFO(0, clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS);
    SHOW(clCreateKernelsInProgram(program, 4, kernels, &count));
    /* rusticl lists kernels in another order each time. */
    char name[256];
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (strstr(name, "rusticl"))
        qsort(kernels, count, sizeof *kernels, by_name);
    else
        INFO(1, clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
    INFO(0, clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
    for (cl_uint i = 0; i < count; i++) {
        show_kernel(kernels[i], program);
        clReleaseKernel(kernels[i]);
    }
}

static const char SIMPLE[] = "kernel void k(global int *out) { *out = V; }\n";

static void queries(void) {
    const char *pieces[] = {
        "#warning look here\ntypedef struct { int a; float b; } pair;XXX",
        "\nkernel void k(global int *out) { *out = V + __LINE__; }\n",
        "__attribute__((reqd_work_group_size(4, 2, 1))) __attribute__((vec_type_hint(float4)))\n"
        "kernel void a(global const volatile float4 *restrict in, constant pair *p, local uint *t, pair v) {\n"
        "    local int own[64]; own[get_local_id(0)] = v.a; barrier(CLK_LOCAL_MEM_FENCE); *t = own[p->a]; }\n"};
    size_t lengths[] = {strlen(pieces[0]) - 3, 0, 0};
    const char *options[] = {"-D V=40  -cl-kernel-arg-info", "-DV=50 -cl-fast-relaxed-math"};
    for (int i = 0; i < 2; i++) {
        cl_program program = clCreateProgramWithSource(context, 3, pieces, lengths, NULL);
        show_build(program);
        SHOW(clBuildProgram(program, 0, NULL, options[i], NULL, NULL));
        INFO(1, clGetProgramInfo, program, CL_PROGRAM_SOURCE);
        char small[2];
        SHOW(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof small, small, NULL));
        show_program(program);
        SHOW((clCreateKernel(program, "missing", &code), code));

        /* A kernel outlives the application's reference to its program. */
        cl_kernel kernel = clCreateKernel(program, "k", NULL);
        SHOW(clRetainProgram(program));
        INFO(0, clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
        clReleaseProgram(program);
        clReleaseProgram(program);
        printf("value %d\n", launch(kernel));
        clReleaseKernel(kernel);
    }
}

static void binaries(void) {
    cl_program program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 0, NULL, "-DV=7", NULL, NULL));
    size_t sizes[8];
    unsigned char *bytes[8];
    SHOW(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, device_count * sizeof *sizes, sizes, NULL));
    for (cl_uint i = 0; i < device_count; i++)
        bytes[i] = (unsigned char *)malloc(sizes[i]);
    SHOW(clGetProgramInfo(program, CL_PROGRAM_BINARIES, device_count * sizeof *bytes, bytes, NULL));
    printf("the binary begins with %02x%02x%02x%02x\n", bytes[0][0], bytes[0][1], bytes[0][2], bytes[0][3]);
    cl_program loaded = clCreateProgramWithBinary(context, device_count, devices, sizes, (const unsigned char **)bytes, NULL, &code);
    SHOW(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    show_value(loaded);
    clReleaseProgram(loaded);
    clReleaseProgram(program);
}

static void rebuilds(void) {
    cl_program program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 1, devices, "-DV=1", NULL, NULL));
    SHOW(clBuildProgram(program, 1, devices, "-DV=2", NULL, NULL));
    show_build(program);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    SHOW(clBuildProgram(program, 1, devices, "-DV=1", NULL, NULL));
    SHOW(clBuildProgram(program, 1, devices, "-DV=1", NULL, NULL));
    printf("value %d\n", launch(kernel));
    clReleaseKernel(kernel);
    clReleaseProgram(program);

    program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 1, devices, "-DV=2", NULL, NULL));
    SHOW(clBuildProgram(program, 1, NULL, "-DV=1", NULL, NULL));
    SHOW(clBuildProgram(program, 1, devices, "-DV=1", NULL, &code));
    show_value(program);
    clReleaseProgram(program);
}

static void failures(void) {
    const char *sources[] = {
        "kernel void k(global int *out) { *out = unknown; }\n",
        "#include \"missing.h\"\n",
        "int f(void);\nkernel void k(global int *out) { *out = f(); }\n",
        "int nothing(void) { return 0; }\n"};
    for (int i = 0; i < 4; i++) {
        cl_program program = from_source(sources[i]);
        SHOW(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        show_build(program);
        clReleaseProgram(program);
    }
    cl_program program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 0, NULL, "-DV=1 -cl-no-such-option", NULL, NULL));
    show_build(program);
    clReleaseProgram(program);
    SHOW(clBuildProgram(NULL, 0, NULL, NULL, NULL, NULL));
}

struct notice { sem_t done; pthread_t thread; cl_program program; cl_build_status status; };

static void CL_CALLBACK notify(cl_program program, void *data) {
    struct notice *notice = (struct notice *)data;
    notice->thread = pthread_self();
    notice->program = program;
    clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_STATUS, sizeof notice->status, &notice->status, NULL);
    sem_post(&notice->done);
}

static void callbacks(void) {
    const char *options[] = {"-DV=3", "-DV=unknown"};
    for (int i = 0; i < 2; i++) {
        static struct notice notice;
        sem_init(&notice.done, 0, 0);
        cl_program program = from_source(SIMPLE);
        SHOW(clBuildProgram(program, 0, NULL, options[i], notify, &notice));
        sem_wait(&notice.done);
        SHOW(notice.program == program);
        SHOW(notice.status);
        SHOW(pthread_equal(notice.thread, pthread_self()));
        show_value(program);
        clReleaseProgram(program);
    }
}

/* The variable OFFSET changes one of the two objects. */
static void links(void) {
    char options[64];
    snprintf(options, sizeof options, "-cl-kernel-arg-info -DOFFSET=%s", getenv("OFFSET") ? getenv("OFFSET") : "0");
    const char *name = "lib/twice.h";
    cl_program header = from_source("int twice(int);\n");
    cl_program helper = from_source("int twice(int x) { return 2 * x; }\nkernel void other(global float *data) { *data = 1; }\n");
    cl_program main = from_source("#include \"lib/twice.h\"\nkernel void k(global int *out) { *out = twice(21) + OFFSET; }\n");
    SHOW(clCompileProgram(helper, 0, NULL, "-cl-kernel-arg-info", 0, NULL, NULL, NULL, NULL));
    SHOW(clCompileProgram(main, 0, NULL, options, 1, &header, &name, NULL, NULL));
    clReleaseProgram(header);
    show_build(main);
    show_value(main);
    cl_program library = clLinkProgram(context, 0, NULL, "-create-library", 1, &helper, NULL, NULL, &code);
    SHOW(code);
    clReleaseProgram(helper);
    show_build(library);
    cl_program inputs[] = {main, library};
    cl_program program = clLinkProgram(context, 0, NULL, "", 2, inputs, NULL, NULL, &code);
    SHOW(code);
    if (code == CL_SUCCESS) {
        INFO(1, clGetProgramInfo, program, CL_PROGRAM_SOURCE);
        show_program(program);
        show_value(program);
        clReleaseProgram(program);
    }
    clReleaseProgram(main);
    clReleaseProgram(library);
}

static void *count_kernels(void *count) {
    for (int i = 0; i < 5; i++) {
        cl_program program = from_source(SIMPLE), owner = NULL;
        clBuildProgram(program, 0, NULL, "-DV=4", NULL, NULL);
        cl_kernel kernel = clCreateKernel(program, "k", NULL);
        clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL);
        *(int *)count += owner == program;
        clReleaseProgram(program);
        clReleaseKernel(kernel);
    }
    return NULL;
}

/* Four threads build the same program at once, again and again. */
static void threads(void) {
    pthread_t all[4];
    int counts[4] = {0};
    for (int i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, count_kernels, &counts[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    printf("kernels: %d\n", counts[0] + counts[1] + counts[2] + counts[3]);
}

/* Builds `constant.spv`, whose kernel writes the specialisation constant 3. */
static void spirv(void) {
    static char module[4096], version[256];
    clGetDeviceInfo(devices[0], CL_DEVICE_IL_VERSION, sizeof version, version, NULL);
    if (!strstr(version, "SPIR-V")) {
        puts("no SPIR-V");
        return;
    }
    size_t size = fread(module, 1, sizeof module, fopen("constant.spv", "rb"));
    for (int value = 5; value < 8; value++) {
        cl_program program = clCreateProgramWithIL(context, module, size, NULL);
        if (value > 5)
            SHOW(clSetProgramSpecializationConstant(program, 3, sizeof value, &value));
        SHOW(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        INFO(0, clGetProgramInfo, program, CL_PROGRAM_IL);
        show_build(program);
        show_value(program);
        clReleaseProgram(program);
    }
}

/* Builds the text in SOURCE with the options in OPTIONS. */
static void given(void) {
    cl_program program = from_source(getenv("SOURCE"));
    SHOW(clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL));
    show_build(program);
    show_value(program);
    clReleaseProgram(program);
}

/* Launches 100 times, and shows what a profile might change. */
static void launches(void) {
    cl_program program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 0, NULL, "-DV=9", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += launch(kernel);
    SHOW(sum);
    cl_command_queue_properties list[] = {CL_QUEUE_PROPERTIES, 0, 0};
    cl_command_queue queues[] = {
        queue,
        clCreateCommandQueueWithProperties(context, devices[0], NULL, NULL),
        clCreateCommandQueueWithProperties(context, devices[0], list, NULL),
        clCreateCommandQueue(context, devices[0], CL_QUEUE_PROFILING_ENABLE, NULL)};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof sum, NULL, NULL);
    for (int i = 0; i < 4; i++) {
        cl_event event;
        cl_ulong time;
        INFO(0, clGetCommandQueueInfo, queues[i], CL_QUEUE_PROPERTIES);
        INFO(0, clGetCommandQueueInfo, queues[i], CL_QUEUE_PROPERTIES_ARRAY);
        SHOW(clEnqueueWriteBuffer(queues[i], buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, &event));
        SHOW(clWaitForEvents(1, &event));
        SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
        SHOW(clReleaseEvent(event));
    }
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
}

/* Obeys the file `script`. Its records end in a form feed, and each is a verb and two fields:
 *   write PATH TEXT, header NAME TEXT (for the next build), build OPTIONS SOURCE, enter FOLDER */
static void script(void) {
    FILE *file = fopen("script", "r");
    char *record = NULL;
    size_t room = 0;
    cl_program headers[8];
    const char *names[8];
    cl_uint count = 0;
    while (getdelim(&record, &room, '\f', file) > 0) {
        char *rest = strdup(record), *verb = strsep(&rest, "\t"), *first = strsep(&rest, "\t"), *text = strsep(&rest, "\f");
        if (!strcmp(verb, "enter")) {
            chdir(first);
        } else if (!strcmp(verb, "write")) {
            write_file(first, text);
        } else if (!strcmp(verb, "header")) {
            names[count] = first;
            headers[count++] = from_source(text);
        } else {
            cl_program program = from_source(text);
            code = count ? clCompileProgram(program, 0, NULL, first, count, headers, names, NULL, NULL)
                         : clBuildProgram(program, 0, NULL, first, NULL, NULL);
            if (count && !code)
                program = clLinkProgram(context, 0, NULL, "", 1, &program, NULL, NULL, &code);
            char kernels[1024] = "";
            if (!code)
                clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof kernels, kernels, NULL);
            printf("%d;%s\n", code, kernels);
            count = 0;
        }
    }
}

/* Builds with a header, which then changes and goes. The program must stay as it was built. */
static void edits(void) {
    write_file("v.h", "#define V 1\n");
    cl_program program = from_source(
        "#include \"v.h\"\nkernel void k(global int *out) { *out = V; }\n"
        "__attribute__((reqd_work_group_size(V, 2, 1))) kernel void shaped(global int *out) {}\n");
    SHOW(clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL));
    cl_kernel kept = clCreateKernel(program, "shaped", NULL);
    write_file("v.h", "#define V 2\n");
    SHOW(clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL));
    show_value(program);
    remove("v.h");
    INFO(1, clGetKernelInfo, kept, CL_KERNEL_ATTRIBUTES);
}

/* The header changes before a link, and before a rebuild with an option that no driver knows. */
static void late_edits(void) {
    const char *source = "#include \"v.h\"\nkernel void k(global int *out) { *out = V; }\n";
    write_file("v.h", "#define V 1\n");
    cl_program object = from_source(source), built = from_source(source);
    SHOW(clCompileProgram(object, 0, NULL, "-I . -cl-kernel-arg-info", 0, NULL, NULL, NULL, NULL));
    SHOW(clBuildProgram(built, 0, NULL, "-I .", NULL, NULL));
    write_file("v.h", "#define V 2\n");
    cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &object, NULL, NULL, NULL);
    show_value(linked);
    INFO(1, clGetKernelArgInfo, clCreateKernel(linked, "k", NULL), 0, CL_KERNEL_ARG_NAME);
    SHOW(clBuildProgram(built, 0, NULL, "-cl-no-such-option", NULL, NULL));
    INFO(0, clGetProgramBuildInfo, built, devices[0], CL_PROGRAM_BUILD_STATUS);
}

static void *poll_status(void *program) {
    cl_build_status status = CL_BUILD_NONE;
    while (status != CL_BUILD_SUCCESS)
        clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    show_value(program);
    return NULL;
}

/* Another thread uses the program as soon as its status says that it is built. */
static void polls(void) {
    pthread_t thread;
    cl_program program = from_source(SIMPLE);
    pthread_create(&thread, NULL, poll_status, program);
    clBuildProgram(program, 0, NULL, "-DV=6", NULL, NULL);
    pthread_join(thread, NULL);
}

/* Asks about a sub-device of the device that the program is built for. */
static void parts(void) {
    cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part;
    cl_program program = from_source(SIMPLE);
    SHOW(clBuildProgram(program, 0, NULL, "-DV=1", NULL, NULL));
    cl_uint most = 0;
    clGetDeviceInfo(devices[0], CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof most, &most, NULL);
    if (most > 1 && clCreateSubDevices(devices[0], one_unit, 1, &part, NULL) == CL_SUCCESS)
        INFO(0, clGetProgramBuildInfo, program, part, CL_PROGRAM_BUILD_STATUS);
}

/* Reads a program's variable through Intel's extension. */
static void variable(void) {
    cl_int (*find)(cl_device_id, cl_program, const char *, size_t *, void **) =
        clGetExtensionFunctionAddressForPlatform(platform, "clGetDeviceGlobalVariablePointerINTEL");
    cl_program program = from_source("global int count = 41; kernel void k(global int *out) { *out = ++count; }");
    SHOW(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
    show_value(program);
    int *count = NULL;
    SHOW(find(devices[0], program, "count", NULL, (void **)&count));
    printf("count %d\n", count ? *count : -1);
}

/* Each profiling queue from the extension is likely to get the address of a released plain one. */
static void recycles(void) {
    cl_command_queue (*create)(cl_context, cl_device_id, cl_queue_properties *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandQueueWithPropertiesKHR");
    cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof code, NULL, NULL);
    int timed = 0;
    for (int i = 0; i < 20; i++) {
        clReleaseCommandQueue(clCreateCommandQueue(context, devices[0], 0, NULL));
        cl_command_queue own = create(context, devices[0], list, NULL);
        cl_event event;
        cl_ulong time;
        clEnqueueWriteBuffer(own, buffer, CL_TRUE, 0, sizeof code, &code, 0, NULL, &event);
        timed += !clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    }
    printf("timed %d\n", timed);
}

static atomic_int live_buffers;

static void CL_CALLBACK count_freed(cl_mem buffer, void *data) { live_buffers--; }

/* Makes, reads and releases one large buffer after another, and says how many lived at once. */
static void buffers(void) {
    int most = 0, value = 0;
    for (int i = 0; i < 20; i++) {
        cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 32 << 20, NULL, NULL);
        clSetMemObjectDestructorCallback(buffer, count_freed, NULL);
        int live = ++live_buffers;
        most = live > most ? live : most;
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
        clReleaseMemObject(buffer);
    }
    printf("few buffers at once: %d\n", most < 10);
}

static void list_devices(void) {
    cl_platform_id platforms[8];
    cl_uint count = 0, found;
    clGetPlatformIDs(8, platforms, &count);
    printf("platforms: %u\n", count);
    for (cl_uint i = 0; i < count; i++) {
        cl_device_id own[8];
        char name[256];
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 8, own, &found) != CL_SUCCESS)
            continue;
        for (cl_uint j = 0; j < found; j++) {
            clGetDeviceInfo(own[j], CL_DEVICE_NAME, sizeof name, name, NULL);
            printf("device: %s\n", name);
        }
    }
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context all = clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(all, CL_CONTEXT_NUM_DEVICES, sizeof found, &found, NULL);
    printf("in a context of all: %u\n", found);
}

static void CL_CALLBACK complain(const char *error, const void *details, size_t size, void *data) {
    fprintf(stderr, "the context says: %s\n", error);
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*play)(void); } scenes[] = {
        {"queries", queries}, {"binaries", binaries}, {"rebuilds", rebuilds}, {"failures", failures},
        {"callbacks", callbacks}, {"links", links}, {"spirv", spirv}, {"given", given},
        {"launches", launches}, {"threads", threads}, {"devices", list_devices},
        {"script", script}, {"edits", edits}, {"late-edits", late_edits},
        {"polls", polls}, {"parts", parts},
        {"variable", variable}, {"recycles", recycles}, {"buffers", buffers}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, &device_count))
        return puts("there is no device"), 1;
    context = clCreateContext(NULL, device_count, devices, complain, NULL, NULL);
    queue = clCreateCommandQueue(context, devices[0], 0, NULL);
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof scenes / sizeof *scenes; j++)
            if (!strcmp(argv[i], scenes[j].name)) {
                printf("== %s\n", argv[i]);
                scenes[j].play();
            }
    return 0;
}
