/* Reads a preamble's preprocessed text for the declarations that a precompiled header may treat otherwise. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_DECLARATIONS_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_DECLARATIONS_H

#include "base/buf.h"
#include "base/map.h"

struct offcut_declarations {
    struct offcut_set patterns; /* see suspects.h */
    /* Patterns too, of the device variables that host code may use. clang forgets that it does, and then
     * neither emits nor registers them. */
    struct offcut_strv shared_variables;
    struct offcut_strv weak; /* the device's weak functions, in order */
    /* clang warns of an unused private field once it has seen all the members and friends of its class. These
     * words, of which a class's ends in "::", show that a later file may define one of them. */
    struct offcut_set completers;
    bool has_private_fields;      /* outside system headers */
    bool has_loose_lambda;        /* one whose number comes from its namespace or class */
    bool has_pragma_outside_code; /* other than those that survey.c follows */
};

/* False if the text is not understood. *out lives in the arena. */
bool offcut_declarations_read(struct offcut_arena *arena, struct offcut_span text, bool is_device,
                              struct offcut_declarations *out);

#endif
