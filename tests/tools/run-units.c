/* run-units LIBRARY: stands in for the CUDA and HIP runtimes, and runs a program from generate-units. As they
 * do, it keeps the first registration of a host address, and looks its name up in the fat binary that it was
 * registered with. For each launch, and each variable that is inspected, it prints the calling unit, the
 * feature, and the unit numbers that it finds in the kernel's code or the variable's contents. */
#include "format/elf/index.h"
#include "format/scan.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ITEMS = 1024, MARK = 0x5eed };

struct wrapper {
    uint32_t magic, version;
    const char *fatbin;
};

struct registration {
    const struct wrapper *wrapper;
    const void *host;
    const char *name;
};

struct lookup {
    size_t offset; /* of the fat binary in its file */
    const char *name;
};

static struct registration registrations[MOST_ITEMS];
static void (*enlisted[MOST_ITEMS])(void);
static size_t registration_count, enlisted_count;
static int unit;
static const char *feature;

static void require(bool condition, const char *text)
{
    if (condition)
        return;
    (void)fprintf(stderr, "run-units: %s\n", text);
    exit(1);
}

static bool print_marks(void *context, const struct offcut_container *container,
                        const struct offcut_inventory_entry *entry, struct offcut_span code,
                        struct offcut_error *err)
{
    const struct lookup *lookup = context;
    if (container->offset != lookup->offset ||
        (entry->kind != OFFCUT_ENTRY_CUBIN && entry->kind != OFFCUT_ENTRY_CODE_OBJECT))
        return true;
    struct offcut_elf_index index;
    bool ok = offcut_elf_index_open(code, &index, err);
    for (size_t i = 0; ok && i < index.definition_count; i++) {
        const struct offcut_elf_definition *symbol = &index.definitions[i];
        struct offcut_span bytes = offcut_elf_index_bytes(&index, symbol->address, symbol->size);
        for (size_t at = 0; strcmp(symbol->name, lookup->name) == 0 && at + 4 <= bytes.size; at += 4)
            if (offcut_load_le(bytes.data + at + 2, 2) == MARK)
                printf(" %u", (unsigned)offcut_load_le(bytes.data + at, 2));
    }
    offcut_elf_index_close(&index);
    return ok;
}

/* Nothing but the file that it was loaded from says where every kind of fat binary ends. */
static void look_up(const struct registration *registration)
{
    const char *fatbin = registration->wrapper->fatbin;
    Dl_info library;
    struct offcut_view file;
    struct offcut_elf_index index;
    struct offcut_inventory inventory;
    struct offcut_error err;
    require(dladdr(fatbin, &library) != 0, "a fat binary is in no library");
    require(offcut_view_open(library.dli_fname, &file, &err) &&
                offcut_elf_index_open(file.bytes, &index, &err),
            err.text);
    struct offcut_span start =
        offcut_elf_index_bytes(&index, (uint64_t)(fatbin - (const char *)library.dli_fbase), 1);
    struct lookup lookup = { (size_t)(start.data - file.bytes.data), registration->name };
    const struct offcut_inventory_options options = { .limit = OFFCUT_DEFAULT_MAX_SIZE,
                                                      .context = &lookup,
                                                      .on_code = print_marks };
    require(offcut_inventory_scan(file.bytes, &options, &inventory, &err), err.text);
    offcut_inventory_free(&inventory);
    offcut_elf_index_close(&index);
    offcut_view_close(&file);
}

/* What the generated code calls. */

void enter_unit(int number)
{
    unit = number;
}

void enter_feature(const char *name)
{
    feature = name;
}

void enlist(void (*run)(void))
{
    require(enlisted_count < MOST_ITEMS, "there are too many units");
    enlisted[enlisted_count++] = run;
}

int inspect(const void *host)
{
    size_t i = 0;
    while (i < registration_count && registrations[i].host != host)
        i++;
    printf("%d %s", unit, feature);
    if (i < registration_count)
        look_up(&registrations[i]);
    puts(i < registration_count ? "" : " is not registered");
    return 0;
}

/* What the compilers' code calls. Later arguments are of no interest, and the two runtimes agree on these. */

const struct wrapper *register_fatbin(const struct wrapper *wrapper)
{
    return wrapper;
}

void register_symbol(const struct wrapper *wrapper, const void *host, const char *unused, const char *name)
{
    (void)unused;
    require(registration_count < MOST_ITEMS, "there are too many registrations");
    registrations[registration_count++] = (struct registration){ wrapper, host, name };
}

int get_kernel(const void **kernel, const void *host)
{
    *kernel = host;
    return 0;
}

int succeed(void)
{
    return 0;
}

#define ALSO(function, name) extern __typeof__(function)(name) __attribute__((alias(#function)))

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the runtimes' names. */
ALSO(register_fatbin, __cudaRegisterFatBinary);
ALSO(register_fatbin, __hipRegisterFatBinary);
ALSO(register_symbol, __cudaRegisterFunction);
ALSO(register_symbol, __cudaRegisterVar);
ALSO(register_symbol, __hipRegisterFunction);
ALSO(register_symbol, __hipRegisterVar);
ALSO(get_kernel, __cudaGetKernel);
ALSO(inspect, __cudaLaunchKernel);
ALSO(inspect, cudaLaunchKernel);
ALSO(inspect, hipLaunchKernel);
ALSO(succeed, __cudaRegisterFatBinaryEnd);
ALSO(succeed, __cudaUnregisterFatBinary);
ALSO(succeed, __cudaPushCallConfiguration);
ALSO(succeed, __cudaPopCallConfiguration);
ALSO(succeed, __hipUnregisterFatBinary);
ALSO(succeed, __hipPushCallConfiguration);
ALSO(succeed, __hipPopCallConfiguration);
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int argc, char **argv)
{
    require(argc == 2, "name a library");
    void *library = dlopen(argv[1], RTLD_LAZY), *symbol = library ? dlsym(library, "run_units") : NULL;
    require(symbol != NULL, symbol ? "" : dlerror());
    void (*run_units)(void);
    memcpy(&run_units, &symbol, sizeof symbol);
    run_units();
    for (size_t i = 0; i < enlisted_count; i++)
        enlisted[i]();
    return 0;
}
