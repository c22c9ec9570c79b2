#include "runtime/plugins/vendor.h"

#include <dlfcn.h>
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
