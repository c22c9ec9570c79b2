/* What a wrapper gives the real compiler, which no plan shows: its variables, its folder and its arguments.
 * The wrapper is run once more, with an option that has the compiler start a stand-in (stand_in.h), and that
 * reads them from its parent. */
#ifndef OFFCUT_DRIVER_WRAPPER_H
#define OFFCUT_DRIVER_WRAPPER_H

#include "driver/dry_run.h"

/* Whether the command is that program, or a script that does nothing but start it. */
bool offcut_wrapper_is_absent(const char *command, const char *program);
/* For a task that runs alone, after `asked`. `summon` fills in a command that starts the stand-in, whose path
 * has no spaces. All later jobs get the wrapper's variables, and *args gets the compiler's arguments. Gives
 * up on failure. */
bool offcut_wrapper_probe(struct offcut_launch *launch, const struct offcut_dry_run *asked,
                          void (*summon)(const struct offcut_dry_run *asked, const char *witness,
                                         struct offcut_dry_run *out),
                          struct offcut_strv *args);

/* The stand-in's side: leaves its testimony in `folder`. */
bool offcut_witness_testify(struct offcut_span folder, struct offcut_error *err);

#endif
