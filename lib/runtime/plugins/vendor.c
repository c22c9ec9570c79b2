#include "runtime/plugins/vendor.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

bool offcut_vendor_find(void *library, struct offcut_library_symbol symbol)
{
    void *function = dlsym(library, symbol.name);
    memcpy(symbol.slot, &function, sizeof function);
    return function != NULL;
}

void *offcut_vendor_open(const char *const *names, const struct offcut_library_symbol *symbols,
                         struct offcut_error *err)
{
    void *library = NULL;
    for (const char *const *name = names; *name; name++) {
        if ((library = dlopen(*name, RTLD_NOW | RTLD_LOCAL))) {
            for (; symbols->name; symbols++) {
                if (!offcut_vendor_find(library, *symbols)) {
                    offcut_error_set(err, OFFCUT_EUNSUPPORTED, "%s has no function %s", *name, symbols->name);
                    return NULL;
                }
            }
            err->text[0] = '\0';
            break;
        }
        if (name == names)
            offcut_error_set(err, OFFCUT_EUNSUPPORTED, "%s", dlerror());
    }
    return library;
}

struct loaded_library {
    const char *stem;
    char path[PATH_MAX];
};

/* A wheel's copy has a hash in its name, as in libamdhip64-1a2b3c4d.so.6. */
static int match_library(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct loaded_library *wanted = context;
    const char *slash = strrchr(info->dlpi_name, '/'), *name = slash ? slash + 1 : info->dlpi_name;
    if (strncmp(name, wanted->stem, strlen(wanted->stem)) != 0)
        return 0;
    name += strlen(wanted->stem);
    while (*name == '-')
        name += 1 + strspn(name + 1, "0123456789abcdef");
    if (strncmp(name, ".so", strlen(".so")) != 0)
        return 0;
    (void)snprintf(wanted->path, sizeof wanted->path, "%s", info->dlpi_name);
    return 1;
}

/* The loader knows a library by the path that it reports, even if the file or the working folder has changed.
 */
void *offcut_vendor_share(const char *stem, const char *const *names,
                          const struct offcut_library_symbol *symbols, struct offcut_error *err)
{
    struct loaded_library loaded = { .stem = stem };
    const char *const own[] = { loaded.path, NULL };
    return offcut_vendor_open(dl_iterate_phdr(match_library, &loaded) ? own : names, symbols, err);
}
