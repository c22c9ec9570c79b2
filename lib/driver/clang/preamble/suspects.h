/* clang holds back some errors in a __host__ __device__ function until it knows that the function is emitted,
 * such as a call to the other side. A precompiled header loses them. They leave a trace among the symbols of
 * the unoptimised IR: one that is undefined, or a function that has no business on this side. Such a symbol
 * is a suspect, until the real front end has passed a module that has it. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_SUSPECTS_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_SUSPECTS_H

#include "base/buf.h"
#include "base/map.h"

/* Suspicious functions are described by patterns, "SCOPE CODE". SCOPE is the name of a class or a namespace,
 * empty for the global one, or "*" for any. CODE stands for the function as in a mangled name. For a class
 * template it is "<" and a code, which may come anywhere after the class's name. */

/* The codes of an operator such as "+=", two letters each; empty if it is none. */
struct offcut_span offcut_operator_codes(const char *signs);

struct offcut_suspects {
    struct offcut_strv symbols;
    /* One that the real front end must always be asked about, or NULL. It is `barred`, or its name has the
     * number of an unnamed type, which depends on when clang first meets that. */
    const char *hopeless;
};

/* Finds those of a module, text or bitcode, that are not `cleared`. False if it cannot be read. *out lives in
 * the arena of `cleared`. */
bool offcut_suspects_find(struct offcut_span module, bool is_device, const struct offcut_strv *patterns,
                          const struct offcut_strv *barred, const struct offcut_set *cleared,
                          struct offcut_suspects *out);

#endif
