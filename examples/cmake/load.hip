// Loads the embedded code that fits GPU 0. Given a device name such as gfx90a:sramecc+:xnack-, it only looks
// the code up, which needs no GPU.
#include "kernels_fatbin.h"

#include <hip/hip_runtime.h>

#include <cstdio>

static int fail(const char *what)
{
    std::fprintf(stderr, "load: %s\n", what);
    return 1;
}

int main(int argc, char **argv)
{
    hipDeviceProp_t device;
    if (argc < 2 && hipGetDeviceProperties(&device, 0) != hipSuccess)
        return fail("no usable GPU");
    const char *name = argc < 2 ? device.gcnArchName : argv[1];

    size_t size;
    const void *image = kernels_fatbin_find(name, &size);
    if (!image)
        return fail("no code for this device");
    std::printf("%s: %zu bytes\n", name, size);
    if (argc >= 2)
        return 0;

    hipModule_t module;
    hipFunction_t scale;
    if (hipModuleLoadData(&module, image) != hipSuccess ||
        hipModuleGetFunction(&scale, module, "scale") != hipSuccess)
        return fail("the runtime refused the code");
    std::puts("scale is ready for hipModuleLaunchKernel()");
    return hipModuleUnload(module) != hipSuccess;
}
