/* What a compiler's options do to the portability of its result. An option that is not known rules it all
 * out. */
#ifndef OFFCUT_DRIVER_PORTABLE_OPTIONS_H
#define OFFCUT_DRIVER_PORTABLE_OPTIONS_H

#include "cache/inputs/portability.h"

/* The result may depend on these. */
enum offcut_option_effect {
    OFFCUT_RECORDS_PATHS = 1 << 0, /* in a way that no prefix map is known to hide, and no search to find */
    OFFCUT_RECORDS_FOLDER = 1 << 1,
    OFFCUT_RECORDS_POSITIONS = 1 << 2,
    OFFCUT_RECORDS_COMMENTS = 1 << 3,
    OFFCUT_RECORDS_DEBUG_INFO = 1 << 4,
    OFFCUT_RECORDS_LAYOUT = 1 << 5, /* in its warnings */
    OFFCUT_RECORDS_ANYTHING = (1 << 6) - 1,
};

/* Zero-initialise to start. */
struct offcut_effects {
    unsigned all;
    const char *obstacle; /* the first option that records paths, or NULL */
};

void offcut_effects_add(struct offcut_effects *effects, unsigned more, const char *option);
/* Those of a command of GCC, or of clang's driver or front end. `words` live in an arena. */
void offcut_effects_take_command(struct offcut_effects *effects, const struct offcut_strv *words);
/* Without roots; the caller adds them unless OFFCUT_RECORDS_PATHS is set. */
struct offcut_portability offcut_portability_with(struct offcut_arena *arena,
                                                  const struct offcut_effects *effects, const char *source);

#endif
