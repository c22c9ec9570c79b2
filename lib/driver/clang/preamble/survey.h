/* Preprocesses a preamble before it is written, and looks for what a precompiled header would not keep. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_SURVEY_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_SURVEY_H

#include "driver/clang/preamble/declarations.h"
#include "driver/clang/preamble/front_end.h"

struct offcut_survey {
    struct offcut_set files;      /* as a dependency file has them, after the preamble's own */
    struct offcut_set predefined; /* macros */
    struct offcut_set pushed;     /* macros that "#pragma push_macro" may have left on a stack */
    bool warns_of_private_fields;
    struct offcut_declarations declarations;
};

/* `path` is that of the preamble's own file. Fails, saying why, if the preamble must not be written. */
bool offcut_survey_make(const struct offcut_front_end *front_end, const struct offcut_directive *end,
                        const char *path, struct offcut_survey *out, struct offcut_error *err);

/* Appends the macro that each "push_macro" or "pop_macro" in a source names. */
void offcut_survey_macros_after(struct offcut_span text, const char *pragma, struct offcut_strv *out);

#endif
