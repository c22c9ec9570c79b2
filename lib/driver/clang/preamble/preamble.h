/* A preamble is the headers that sources start with, precompiled. Offcut writes one for each target and set
 * of flags, and a front end that uses it must give what the real one gives: see share/doc/preambles.md. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_PREAMBLE_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_PREAMBLE_H

#include "driver/clang/preamble/front_end.h"

/* For a step that has a snapshot. Runs the front end with a preamble, and gives its output, messages and
 * files as they would be without. If the run has not `passed`, the real front end must follow. */
struct offcut_front_end_run offcut_preamble_use(struct offcut_front_end *front_end);

/* Adds to the real one's command what the next function needs. */
void offcut_preamble_watch(const struct offcut_front_end *front_end, struct offcut_strv *argv);
/* Once that has run: takes what was asked for out of its standard output. */
void offcut_preamble_learn(struct offcut_front_end *front_end, struct offcut_buf *out, bool has_passed);

#endif
