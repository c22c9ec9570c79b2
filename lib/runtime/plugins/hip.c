/* AMD's HIP runtime, from ROCm 5 on. */
#include "runtime/plugins/gpu.h"
#include "runtime/plugins/vendor.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    int (*init)(unsigned flags);
    int (*get_device)(int *device);
    int (*set_device)(int device);
    int (*properties)(void *properties, int device);
    const char *(*error_name)(int code);
    int (*peek_error)(void);
    int (*take_error)(void);
    int former_device, former_error;
} hip;

/* hipDeviceProp_t changes its layout between releases. In all of them it begins with the product's name, and
 * gcnArchName is the only later text that starts with "gfx". */
static bool read_architecture(struct offcut_gpu *gpu, struct offcut_error *err)
{
    enum { NAME_SIZE = 256, ROOM = 8192 };
    _Alignas(16) char properties[ROOM + sizeof gpu->architecture] = { 0 };
    if (!offcut_gpu_check(hip.properties(properties, 0), "query the device", err))
        return false;
    for (const char *at = properties + NAME_SIZE; at < properties + ROOM; at++) {
        if (memcmp(at, "gfx", 3) == 0 && isdigit((unsigned char)at[3])) {
            memcpy(gpu->architecture, at, strnlen(at, sizeof gpu->architecture - 1));
            return true;
        }
    }
    return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device does not name its architecture");
}

bool offcut_gpu_open(struct offcut_gpu *gpu, struct offcut_error *err)
{
    const char *root = secure_getenv("ROCM_PATH");
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/lib/libamdhip64.so", root && *root ? root : "/opt/rocm");
    const char *const names[] = {
        "libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", path, NULL
    };
    const struct offcut_library_symbol symbols[] = {
        { "hipInit", &hip.init },
        { "hipGetDevice", &hip.get_device },
        { "hipSetDevice", &hip.set_device },
        { "hipGetErrorName", &hip.error_name },
        { "hipPeekAtLastError", &hip.peek_error },
        { "hipGetLastError", &hip.take_error },
        { "hipModuleLoadData", &gpu->load },
        { "hipModuleGetFunction", &gpu->find },
        { "hipFuncGetAttribute", &gpu->function_attribute },
        { "hipMalloc", &gpu->allocate },
        { "hipFree", &gpu->release },
        { "hipPointerGetAttribute", &gpu->pointer_attribute },
        { "hipMemcpyHtoDAsync", &gpu->upload },
        { "hipMemcpyDtoHAsync", &gpu->download },
        { "hipStreamCreateWithFlags", &gpu->create_stream },
        { "hipThreadExchangeStreamCaptureMode", &gpu->exchange_capture_mode },
        { "hipModuleLaunchKernel", &gpu->launch },
        { "hipStreamSynchronize", &gpu->synchronize },
        { NULL, NULL },
    };
    void *library = offcut_vendor_share("libamdhip64", names, symbols, err);
    if (!library)
        return false;
    if (!offcut_vendor_find(
            library, (struct offcut_library_symbol){ "hipGetDevicePropertiesR0600", &hip.properties }) &&
        !offcut_vendor_find(library,
                            (struct offcut_library_symbol){ "hipGetDeviceProperties", &hip.properties }))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "libamdhip64 has no function hipGetDeviceProperties");
    return offcut_gpu_check(hip.init(0), "start the driver", err) && read_architecture(gpu, err);
}

/* HIP keeps a thread's last error for hipGetLastError(), where the program must not find one of ours. */
int offcut_gpu_enter(void)
{
    hip.former_error = hip.peek_error();
    int code = hip.get_device(&hip.former_device);
    return code || hip.former_device == 0 ? code : hip.set_device(0);
}

void offcut_gpu_leave(void)
{
    if (hip.former_device != 0)
        (void)hip.set_device(hip.former_device);
    if (!hip.former_error)
        (void)hip.take_error();
}

const char *offcut_gpu_error_name(int code)
{
    return hip.error_name(code);
}
