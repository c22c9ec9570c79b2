/* NVIDIA's driver interface. It works in the primary context, which it shares with the CUDA runtime. */
#include "runtime/plugins/gpu.h"
#include "runtime/plugins/vendor.h"

#include <stdio.h>

#define COMPUTE_CAPABILITY_MAJOR 75
#define COMPUTE_CAPABILITY_MINOR 76
#define CONCURRENT_MANAGED_ACCESS 89

static struct {
    int (*init)(unsigned flags);
    int (*device)(int *device, int ordinal);
    int (*attribute)(int *value, int attribute, int device);
    int (*state)(int device, unsigned *flags, int *is_active);
    int (*retain)(void **context, int device);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*error_name)(int code, const char **name);
    void *context;
} cuda;

/* On some systems, such as older Jetsons and WSL, a thread faults if it touches managed memory while any
 * kernel runs. A program that uses CUDA may have such memory, and cannot know when our kernels run. */
static bool check_sharing(int device, struct offcut_error *err)
{
    int is_concurrent = 0, is_active = 0;
    unsigned flags;
    return offcut_gpu_check(cuda.attribute(&is_concurrent, CONCURRENT_MANAGED_ACCESS, device),
                            "query the device", err) &&
           offcut_gpu_check(cuda.state(device, &flags, &is_active), "query the device", err) &&
           (is_concurrent || !is_active ||
            offcut_fail(
                err, OFFCUT_EUNSUPPORTED,
                "the program uses this GPU itself, and a kernel would lock it out of its managed memory"));
}

bool offcut_gpu_open(struct offcut_gpu *gpu, struct offcut_error *err)
{
    static const char *const names[] = { "libcuda.so.1", NULL };
    const struct offcut_library_symbol symbols[] = {
        { "cuInit", &cuda.init },
        { "cuDeviceGet", &cuda.device },
        { "cuDeviceGetAttribute", &cuda.attribute },
        { "cuDevicePrimaryCtxGetState", &cuda.state },
        { "cuDevicePrimaryCtxRetain", &cuda.retain },
        { "cuCtxPushCurrent_v2", &cuda.push },
        { "cuCtxPopCurrent_v2", &cuda.pop },
        { "cuGetErrorName", &cuda.error_name },
        { "cuModuleLoadData", &gpu->load },
        { "cuModuleGetFunction", &gpu->find },
        { "cuFuncGetAttribute", &gpu->function_attribute },
        { "cuMemAlloc_v2", &gpu->allocate },
        { "cuMemFree_v2", &gpu->release },
        { "cuPointerGetAttribute", &gpu->pointer_attribute },
        { "cuMemcpyHtoDAsync_v2", &gpu->upload },
        { "cuMemcpyDtoHAsync_v2", &gpu->download },
        { "cuStreamCreate", &gpu->create_stream },
        { "cuThreadExchangeStreamCaptureMode", &gpu->exchange_capture_mode },
        { "cuLaunchKernel", &gpu->launch },
        { "cuStreamSynchronize", &gpu->synchronize },
        { NULL, NULL },
    };
    int device = 0, major = 0, minor = 0;
    if (!offcut_vendor_share("libcuda", names, symbols, err) ||
        !offcut_gpu_check(cuda.init(0), "start the driver", err) ||
        !offcut_gpu_check(cuda.device(&device, 0), "find a device", err) ||
        !offcut_gpu_check(cuda.attribute(&major, COMPUTE_CAPABILITY_MAJOR, device), "query the device",
                          err) ||
        !offcut_gpu_check(cuda.attribute(&minor, COMPUTE_CAPABILITY_MINOR, device), "query the device", err))
        return false;
    (void)snprintf(gpu->architecture, sizeof gpu->architecture, "sm_%d%d", major, minor);
    return check_sharing(device, err) &&
           offcut_gpu_check(cuda.retain(&cuda.context, device), "make a context", err);
}

int offcut_gpu_enter(void)
{
    return cuda.push(cuda.context);
}

void offcut_gpu_leave(void)
{
    void *context;
    (void)cuda.pop(&context);
}

const char *offcut_gpu_error_name(int code)
{
    const char *name = NULL;
    return cuda.error_name(code, &name) == 0 ? name : NULL;
}
