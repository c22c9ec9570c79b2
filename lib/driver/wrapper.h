/* What a wrapper gives the real compiler, which no plan shows: its variables, its folder and its arguments.
 * The wrapper is run once more, with an option that has the compiler start a shim (shim.h), and that reads
 * them from its parent. */
#ifndef OFFCUT_DRIVER_WRAPPER_H
#define OFFCUT_DRIVER_WRAPPER_H

#include "driver/dry_run.h"

/* Whether the command is that program, or a script that does nothing but start it. */
bool offcut_wrapper_is_absent(const char *command, const char *program);
/* For a job that runs alone, after `asked`. `describe` fills in a command that starts the shim, whose path
 * has no spaces. All later programs get the wrapper's variables, and *args gets the compiler's arguments.
 * Gives up on failure. */
bool offcut_wrapper_probe(const struct offcut_dry_run *asked,
                          void (*describe)(const struct offcut_dry_run *asked, const char *shim,
                                           struct offcut_dry_run *out),
                          struct offcut_strv *args);

#endif
