/* What a command line says about a front end's inputs. */
#ifndef OFFCUT_CACHE_INPUTS_INPUTS_H
#define OFFCUT_CACHE_INPUTS_INPUTS_H

#include "base/buf.h"
#include "base/map.h"

struct offcut_inputs {
    struct offcut_set search_dirs, system_dirs; /* all, and the system ones; "" or ending in '/' */
    struct offcut_set own_dirs; /* whose headers can be the user's even under a system folder */
    struct offcut_strv forced_includes;
    struct offcut_buf macros;       /* -D options, as #define lines */
    struct offcut_strv named_files; /* other arguments that name a file, such as device libraries */
    bool fixed_clock;               /* __DATE__ and __TIME__ come from the command line */
    /* GCC may report a header by its real path, or not at all if it equals one with "#pragma once". Every
     * header that is found then counts as read, and the preprocessor must tell what it looked for. */
    bool reports_loosely;
};

/* Empty, and in the arena. */
struct offcut_inputs offcut_inputs_in(struct offcut_arena *arena);
/* Takes the value of a -D option. */
void offcut_inputs_add_macro(struct offcut_inputs *inputs, const char *definition);

/* Whether the path lies in a system folder. */
bool offcut_inputs_is_system(const struct offcut_inputs *inputs, const char *path);

/* The file that an argument names, as a whole or after '='; NULL if it names none. */
const char *offcut_named_file(const char *argument);

#endif
