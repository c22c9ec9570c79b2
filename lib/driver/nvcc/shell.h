/* What /bin/sh makes of a simple command, without running one. */
#ifndef OFFCUT_DRIVER_NVCC_SHELL_H
#define OFFCUT_DRIVER_NVCC_SHELL_H

#include "base/buf.h"
#include "base/strv.h"

/* Adds the words to a list in an arena, with quotes removed and $NAME and ${NAME} expanded. `env` is as in
 * offcut_command. False if the shell would do more, or if shells differ. */
bool offcut_shell_split(struct offcut_span line, const struct offcut_strv *env, struct offcut_strv *out);
/* The name of a variable that the text starts with; it may be empty. */
struct offcut_span offcut_shell_name(struct offcut_span text);

#endif
