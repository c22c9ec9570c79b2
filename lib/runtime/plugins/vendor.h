/* Finds a vendor's library and its functions at run time, so that neither building nor starting needs them.
 */
#ifndef OFFCUT_RUNTIME_PLUGINS_VENDOR_H
#define OFFCUT_RUNTIME_PLUGINS_VENDOR_H

#include "base/error.h"

struct offcut_library_symbol {
    const char *name;
    void *slot; /* the address of a function pointer */
};

/* Loads the first of `names` that it can, for good, and fills the slots. Both lists end with a null name. */
void *offcut_vendor_open(const char *const *names, const struct offcut_library_symbol *symbols,
                         struct offcut_error *err);
/* The same for a library of which a process must have only one copy. If the program has loaded one, from any
 * folder and of any version, that is taken and `names` is not tried. `stem` is such as "libamdhip64". */
void *offcut_vendor_share(const char *stem, const char *const *names,
                          const struct offcut_library_symbol *symbols, struct offcut_error *err);
/* False if the library has no such function. */
bool offcut_vendor_find(void *library, struct offcut_library_symbol symbol);

#endif
