/* Asks comgr, the library through which the HIP runtime reads device code, what it sees in a file.
 *
 *   comgr-oracle unbundle BUNDLE ENTRY-ID OUT    needs comgr 2.8 or later
 *   comgr-oracle kernels CODE-OBJECT             prints one name a line
 *
 * $OFFCUT_TEST_COMGR names the library. It is loaded at run time and its interface is repeated here, so
 * that one build can question every version. Exits 1 on failure, and 2 on a wrong call.
 *
 * comgr's disk cache stays on, as users have it. A test that reads several bundles as one program would names
 * its folder in $AMD_COMGR_CACHE_DIR; otherwise it is an empty one, so that the user's own is left alone. */
#include "base/file.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { KIND_EXECUTABLE = 0x8, KIND_OBJ_BUNDLE = 0x14, UNBUNDLE_IN_2 = 0x12, UNBUNDLE_IN_3 = 0xf };

/* Every comgr object is passed as a struct of one number. */
typedef struct {
    uint64_t id;
} handle;

static struct {
    void (*get_version)(size_t *, size_t *);
    int (*create_data)(int, handle *);
    int (*set_data)(handle, size_t, const char *);
    int (*set_data_name)(handle, const char *);
    int (*get_data)(handle, size_t *, char *);
    int (*create_data_set)(handle *);
    int (*data_set_add)(handle, handle);
    int (*create_action_info)(handle *);
    int (*action_info_set_bundle_entry_ids)(handle, const char **, size_t);
    int (*do_action)(int, handle, handle, handle);
    int (*action_data_get_data)(handle, int, size_t, handle *);
    int (*get_data_metadata)(handle, handle *);
    int (*metadata_lookup)(handle, const char *, handle *);
    int (*get_metadata_list_size)(handle, size_t *);
    int (*index_list_metadata)(handle, size_t, handle *);
    int (*get_metadata_string)(handle, size_t *, char *);
} comgr;

static void *library;
static struct offcut_buf own_cache;

/* comgr's objects are left to the end of the process, which a leak checker should not see. */
static _Noreturn void finish(int status)
{
    if (own_cache.size)
        (void)offcut_dir_remove(own_cache.data);
    _Exit(fflush(stdout) == 0 ? status : 1);
}

static void require(bool ok, const char *problem)
{
    if (ok)
        return;
    (void)fprintf(stderr, "comgr-oracle: %s\n", problem);
    finish(1);
}

static void load(void *function, const char *name)
{
    void *address = dlsym(library, name);
    require(address != NULL, dlerror());
    memcpy(function, &address, sizeof address);
}

#define LOAD(name) load(&comgr.name, "amd_comgr_" #name)
#define CALL(name, ...) (LOAD(name), require(comgr.name(__VA_ARGS__) == 0, "amd_comgr_" #name " failed"))

static handle read_data(const char *path, int kind)
{
    struct offcut_buf file = { 0 };
    struct offcut_error err;
    require(offcut_file_read(path, &file, &err), err.text);
    /* The runtime is given only a pointer, and takes a compressed bundle's size from its header. */
    size_t size = file.size;
    if (size >= 12 && offcut_span_starts(offcut_buf_span(&file), "CCOB"))
        size = offcut_load_le(file.data + 8, 4);
    require(size <= file.size, "the bundle is shorter than its header says");
    handle data;
    CALL(create_data, kind, &data);
    CALL(set_data, data, size, file.data);
    CALL(set_data_name, data, "hipfatbin");
    offcut_buf_free(&file);
    return data;
}

static void unbundle(const char *path, const char *id, const char *out)
{
    size_t major, minor, size;
    handle inputs, outputs, info, result;
    LOAD(get_version);
    comgr.get_version(&major, &minor);
    require(major > 2 || minor >= 8, "unbundling needs comgr 2.8 or later");
    CALL(create_data_set, &inputs);
    CALL(create_data_set, &outputs);
    CALL(data_set_add, inputs, read_data(path, KIND_OBJ_BUNDLE));
    CALL(create_action_info, &info);
    CALL(action_info_set_bundle_entry_ids, info, &id, 1);
    CALL(do_action, major == 2 ? UNBUNDLE_IN_2 : UNBUNDLE_IN_3, info, inputs, outputs);
    CALL(action_data_get_data, outputs, KIND_EXECUTABLE, 0, &result);
    CALL(get_data, result, &size, NULL);
    require(size > 0, "no entry matches"); /* comgr calls that a success. */

    char *bytes = malloc(size);
    struct offcut_error err;
    require(bytes != NULL, "out of memory");
    CALL(get_data, result, &size, bytes);
    require(offcut_file_write(out, (struct offcut_span){ bytes, size }, &err), err.text);
    free(bytes);
}

static void print_kernels(const char *path)
{
    handle root, kernels, kernel, name;
    size_t count, size;
    CALL(get_data_metadata, read_data(path, KIND_EXECUTABLE), &root);
    CALL(metadata_lookup, root, "amdhsa.kernels", &kernels);
    CALL(get_metadata_list_size, kernels, &count);
    for (size_t i = 0; i < count; i++) {
        CALL(index_list_metadata, kernels, i, &kernel);
        CALL(metadata_lookup, kernel, ".name", &name);
        CALL(get_metadata_string, name, &size, NULL);
        char *text = calloc(size + 1, 1);
        require(text != NULL, "out of memory");
        CALL(get_metadata_string, name, &size, text);
        puts(text);
        free(text);
    }
}

int main(int argc, char **argv)
{
    bool unbundling = argc == 5 && strcmp(argv[1], "unbundle") == 0;
    const char *path = getenv("OFFCUT_TEST_COMGR");
    if (!path || !*path || !(unbundling || (argc == 3 && strcmp(argv[1], "kernels") == 0))) {
        (void)fputs("usage: OFFCUT_TEST_COMGR=LIBRARY comgr-oracle unbundle BUNDLE ENTRY-ID OUT\n"
                    "       OFFCUT_TEST_COMGR=LIBRARY comgr-oracle kernels CODE-OBJECT\n",
                    stderr);
        return 2;
    }
    struct offcut_error err;
    if (!getenv("AMD_COMGR_CACHE_DIR")) {
        require(offcut_dir_make_temporary(&own_cache, &err), err.text);
        require(setenv("AMD_COMGR_CACHE_DIR", own_cache.data, 1) == 0, "out of memory");
    }
    library = dlopen(path, RTLD_NOW);
    require(library != NULL, dlerror());
    if (unbundling)
        unbundle(argv[2], argv[3], argv[4]);
    else
        print_kernels(argv[2]);
    finish(0);
}
