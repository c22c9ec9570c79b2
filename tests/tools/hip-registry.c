/* hip-registry LIBRARY [FATBIN]: loads a library in place of the HIP runtime, and prints what its
 * constructors register, one item a line. With FATBIN, also saves the fat binary that its first wrapper
 * points to. */
#include "base/file.h"
#include "format/amd/bundle.h"

#include <dlfcn.h>
#include <stdio.h>

struct wrapper {
    uint32_t magic, version;
    const char *bundle;
};

static const char *first_bundle;

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the runtime's names. */
void *__hipRegisterFatBinary(const struct wrapper *wrapper)
{
    printf("fatbin %08x version %u\n", wrapper->magic, wrapper->version);
    if (!first_bundle)
        first_bundle = wrapper->bundle;
    return &first_bundle;
}

void __hipUnregisterFatBinary(void *handle)
{
    (void)handle;
}

void __hipRegisterFunction(void *handle, const void *stub, const char *name)
{
    (void)handle, (void)stub;
    printf("kernel %s\n", name);
}

void __hipRegisterVar(void *handle, void *shadow, const char *name, const char *device_name, int is_extern,
                      size_t size, int is_constant)
{
    (void)handle, (void)shadow, (void)device_name;
    printf("variable %s %zu %d %d\n", name, size, is_extern, is_constant);
}

void __hipRegisterManagedVar(void *handle, void *pointer, void *value, const char *name, size_t size)
{
    (void)handle, (void)pointer, (void)value;
    printf("managed %s %zu\n", name, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int argc, char **argv)
{
    if (argc < 2 || !dlopen(argv[1], RTLD_LAZY)) {
        (void)fprintf(stderr, "hip-registry: %s\n", argc < 2 ? "name a library" : dlerror());
        return 2;
    }
    if (argc < 3)
        return 0;
    /* Like the runtime, this has only a pointer, and learns the size from what is there. */
    struct offcut_bundle bundle = { 0 };
    struct offcut_error err = { .text = "nothing was registered" };
    bool ok = first_bundle &&
              offcut_bundle_read((struct offcut_span){ first_bundle, INT32_MAX }, INT32_MAX, &bundle, &err) &&
              offcut_file_write(argv[2], (struct offcut_span){ first_bundle, bundle.size }, &err);
    offcut_bundle_free(&bundle);
    if (!ok)
        (void)fprintf(stderr, "hip-registry: %s\n", err.text);
    return !ok;
}
