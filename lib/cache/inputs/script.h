/* A program may be a shell script that hands its arguments to another. Its text then says nothing of what
 * that one is, and its folder is not the toolchain's. */
#ifndef OFFCUT_CACHE_INPUTS_SCRIPT_H
#define OFFCUT_CACHE_INPUTS_SCRIPT_H

#include "base/buf.h"
#include "base/strv.h"

/* Appends the program's path, and while that is a script, the path of what it runs. Fails with
 * OFFCUT_EUNSUPPORTED at a script whose text does not settle that. */
bool offcut_script_follow(const char *program, struct offcut_strv *chain, struct offcut_error *err);
/* Appends the program's path or, while that is a script with nothing but a line that passes the arguments on
 * as they are, the path of what it runs. False if there is no such program. */
bool offcut_script_skip_bare(const char *program, struct offcut_buf *out);

#endif
