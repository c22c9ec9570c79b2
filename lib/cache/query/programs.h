/* The programs whose output is known to follow from their arguments, their variables and the files that they
 * use. Of any other, observing says too little: reading a clock or drawing a number takes no system call. */
#ifndef OFFCUT_CACHE_QUERY_PROGRAMS_H
#define OFFCUT_CACHE_QUERY_PROGRAMS_H

#include "base/strv.h"

/* Whether it is one of them, when started by the program at `starter`, or with NULL by us. */
bool offcut_program_is_repeatable(const char *starter, const char *path, const struct offcut_strv *argv);
/* Whether an argument, a variable or a file with this text may have one of them draw a number after all. */
bool offcut_text_asks_for_chance(struct offcut_span text);

#endif
