/* OpenCL 1.2, through the installed loader. It takes the first GPU, else accelerator, else CPU.
 * The few constants and prototypes are spelled out, so that the build needs no OpenCL headers. */
#include "base/bytes.h"
#include "runtime/plugin.h"
#include "runtime/plugins/vendor.h"

#include <stdint.h>
#include <stdlib.h>

#define CL_DEVICE_TYPE_CPU 2
#define CL_DEVICE_TYPE_GPU 4
#define CL_DEVICE_TYPE_ACCELERATOR 8
#define CL_DEVICE_TYPE 0x1000
#define CL_DEVICE_MAX_WORK_ITEM_SIZES 0x1005
#define CL_DEVICE_SINGLE_FP_CONFIG 0x101b
#define CL_DEVICE_DOUBLE_FP_CONFIG 0x1032
#define CL_FP_DENORM 1
#define CL_FP_INF_NAN 2
#define CL_FP_ROUND_TO_NEAREST 4
#define CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT 0x80
#define CL_MEM_READ_WRITE 1
#define CL_PROGRAM_BUILD_LOG 0x1183
#define CL_KERNEL_WORK_GROUP_SIZE 0x11b0

#define MOST_PLATFORMS 16

static struct {
    int (*platforms)(unsigned room, void **platforms, unsigned *count);
    int (*devices)(void *platform, uint64_t type, unsigned room, void **devices, unsigned *count);
    int (*device_info)(void *device, unsigned key, size_t room, void *value, size_t *size);
    void *(*create_context)(const intptr_t *properties, unsigned count, void *const *devices,
                            void (*notify)(void), void *data, int *code);
    void *(*create_queue)(void *context, void *device, uint64_t properties, int *code);
    void *(*create_program)(void *context, unsigned count, const char *const *pieces, const size_t *sizes,
                            int *code);
    int (*build)(void *program, unsigned count, void *const *devices, const char *options,
                 void (*notify)(void), void *data);
    int (*build_info)(void *program, void *device, unsigned key, size_t room, void *value, size_t *size);
    int (*release_program)(void *program);
    void *(*create_kernel)(void *program, const char *name, int *code);
    int (*kernel_info)(void *kernel, void *device, unsigned key, size_t room, void *value, size_t *size);
    int (*set_argument)(void *kernel, unsigned index, size_t size, const void *value);
    void *(*create_buffer)(void *context, uint64_t flags, size_t size, void *host, int *code);
    int (*release_buffer)(void *buffer);
    int (*write)(void *queue, void *buffer, unsigned blocking, size_t offset, size_t size, const void *from,
                 unsigned wait_count, void *const *wait_for, void **event);
    int (*read)(void *queue, void *buffer, unsigned blocking, size_t offset, size_t size, void *to,
                unsigned wait_count, void *const *wait_for, void **event);
    int (*enqueue)(void *queue, void *kernel, unsigned dimensions, const size_t *offset, const size_t *global,
                   const size_t *local, unsigned wait_count, void *const *wait_for, void **event);
    int (*wait)(unsigned count, void *const *events);
    int (*release_event)(void *event);

    void *device, *context, *queue;
    const char *options;
    size_t largest_group;
} cl;

static bool check(int code, const char *action, struct offcut_error *err)
{
    return code == 0 || offcut_fail(err, OFFCUT_ETOOL, "cannot %s: OpenCL error %d", action, code);
}

static bool choose_device(struct offcut_error *err)
{
    static const uint64_t types[] = { CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU };
    void *platforms[MOST_PLATFORMS];
    unsigned count = 0;
    if (cl.platforms(MOST_PLATFORMS, platforms, &count) != 0)
        count = 0;
    for (size_t t = 0; t < OFFCUT_COUNT(types); t++)
        for (unsigned i = 0; i < count && i < MOST_PLATFORMS; i++)
            if (cl.devices(platforms[i], types[t], 1, &cl.device, NULL) == 0)
                return true;
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "no OpenCL device is installed");
}

static bool query(unsigned key, void *value, size_t room, struct offcut_error *err)
{
    return check(cl.device_info(cl.device, key, room, value, NULL), "query the device", err);
}

/* `floats` is the device's configuration for them. One without doubles may refuse the question about those.
 */
static unsigned find_inexact(uint64_t floats)
{
    const uint64_t exact = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    uint64_t doubles = 0;
    (void)cl.device_info(cl.device, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof doubles, &doubles, NULL);
    return ((floats & exact) == exact ? 0 : OFFCUT_RT_INEXACT_FLOAT) |
           ((doubles & exact) == exact ? 0 : OFFCUT_RT_INEXACT_DOUBLE) |
           (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? 0 : OFFCUT_RT_INEXACT_DIVISION);
}

static bool open_device(struct offcut_device_facts *facts, struct offcut_error *err)
{
    static const char *const names[] = { "libOpenCL.so.1", "libOpenCL.so", NULL };
    static const struct offcut_library_symbol symbols[] = {
        { "clGetPlatformIDs", &cl.platforms },
        { "clGetDeviceIDs", &cl.devices },
        { "clGetDeviceInfo", &cl.device_info },
        { "clCreateContext", &cl.create_context },
        { "clCreateCommandQueue", &cl.create_queue },
        { "clCreateProgramWithSource", &cl.create_program },
        { "clBuildProgram", &cl.build },
        { "clGetProgramBuildInfo", &cl.build_info },
        { "clReleaseProgram", &cl.release_program },
        { "clCreateKernel", &cl.create_kernel },
        { "clGetKernelWorkGroupInfo", &cl.kernel_info },
        { "clSetKernelArg", &cl.set_argument },
        { "clCreateBuffer", &cl.create_buffer },
        { "clReleaseMemObject", &cl.release_buffer },
        { "clEnqueueWriteBuffer", &cl.write },
        { "clEnqueueReadBuffer", &cl.read },
        { "clEnqueueNDRangeKernel", &cl.enqueue },
        { "clWaitForEvents", &cl.wait },
        { "clReleaseEvent", &cl.release_event },
        { NULL, NULL },
    };
    uint64_t type = 0, floats = 0;
    size_t sides[16] = { 0 };
    if (!offcut_vendor_open(names, symbols, err) || !choose_device(err) ||
        !query(CL_DEVICE_TYPE, &type, sizeof type, err) ||
        !query(CL_DEVICE_SINGLE_FP_CONFIG, &floats, sizeof floats, err) ||
        !query(CL_DEVICE_MAX_WORK_ITEM_SIZES, sides, sizeof sides, err))
        return false;
    facts->inexact = find_inexact(floats);
    facts->is_cpu = type & CL_DEVICE_TYPE_CPU;
    cl.largest_group = sides[0] < sides[1] ? sides[0] : sides[1];
    /* Some compilers print their count of warnings, in the user's program. */
    cl.options =
        floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    int code = 0;
    cl.context = cl.create_context(NULL, 1, &cl.device, NULL, NULL, &code);
    if (code == 0)
        cl.queue = cl.create_queue(cl.context, cl.device, 0, &code);
    return check(code, "make a context", err);
}

static void add_build_log(void *program, struct offcut_error *err)
{
    size_t size = 0;
    if (cl.build_info(program, cl.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) != 0)
        return;
    char *log = calloc(size + 1, 1);
    if (log && cl.build_info(program, cl.device, CL_PROGRAM_BUILD_LOG, size, log, NULL) == 0)
        offcut_error_set(err, err->code, "%s: %s", err->text, log);
    free(log);
}

static bool load(const struct offcut_rt_image *image, void **module, struct offcut_error *err)
{
    unsigned count = 0;
    while (image->source && image->source[count])
        count++;
    int code = 0;
    *module = cl.create_program(cl.context, count, image->source, NULL, &code);
    if (!check(code, "read the module", err))
        return false;
    if (check(cl.build(*module, 1, &cl.device, cl.options, NULL, NULL), "build the module", err))
        return true;
    add_build_log(*module, err);
    (void)cl.release_program(*module);
    return false;
}

static bool find(void *module, const char *name, void **entry, size_t *largest_group,
                 struct offcut_error *err)
{
    int code = 0;
    size_t size = 0;
    *entry = cl.create_kernel(module, name, &code);
    if (code == 0)
        code = cl.kernel_info(*entry, cl.device, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size, NULL);
    *largest_group = size < cl.largest_group ? size : cl.largest_group;
    return check(code, "find the kernel", err);
}

static bool allocate(size_t size, void **memory, struct offcut_error *err)
{
    int code = 0;
    *memory = cl.create_buffer(cl.context, CL_MEM_READ_WRITE, size, NULL, &code);
    return check(code, "allocate memory", err);
}

static void release(void *memory)
{
    (void)cl.release_buffer(memory);
}

static bool upload(void *memory, size_t offset, const void *from, size_t size, struct offcut_error *err)
{
    return check(cl.write(cl.queue, memory, true, offset, size, from, 0, NULL, NULL), "copy to the device",
                 err);
}

static bool download(void *memory, size_t offset, void *to, size_t size, struct offcut_error *err)
{
    return check(cl.read(cl.queue, memory, true, offset, size, to, 0, NULL, NULL), "copy from the device",
                 err);
}

/* Waits for the event and not for the queue, since only that reports a kernel that failed. */
static bool run(void *entry, const struct offcut_grid *grid, const struct offcut_parameter *parameters,
                unsigned count, struct offcut_error *err)
{
    for (unsigned i = 0; i < count; i++)
        if (!check(cl.set_argument(entry, i, parameters[i].size, parameters[i].value), "pass an argument",
                   err))
            return false;
    size_t global[3];
    for (int axis = 0; axis < 3; axis++)
        global[axis] = grid->groups[axis] * grid->group_size[axis];
    void *event = NULL;
    int code = cl.enqueue(cl.queue, entry, 3, NULL, global, grid->group_size, 0, NULL, &event);
    if (code == 0) {
        code = cl.wait(1, &event);
        (void)cl.release_event(event);
    }
    return check(code, "run the kernel", err);
}

const struct offcut_plugin offcut_plugin = {
    .version = OFFCUT_PLUGIN_VERSION,
    .open = open_device,
    .load = load,
    .find = find,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .run = run,
};
