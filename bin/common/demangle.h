/* C++ names for people to read. */
#ifndef OFFCUT_BIN_DEMANGLE_H
#define OFFCUT_BIN_DEMANGLE_H

#include "check/check.h"

/* Replaces each name that can be demangled. The texts lie in the empty *storage. */
void demangle_names(const char **names, size_t count, struct offcut_buf *storage);

/* Zero-initialise to start. */
struct demangled {
    struct offcut_strv stable;
    const char **names;
    struct offcut_buf storage;
};

/* Sets check->readable, which lasts as long as *out. False if the check has failed. */
bool demangle_check(struct offcut_check *check, struct demangled *out);
void demangled_free(struct demangled *demangled);

#endif
