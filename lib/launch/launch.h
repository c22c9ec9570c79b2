/* The launcher: builds what COMPILER ARG... would, or says that the command should run as it is. */
#ifndef OFFCUT_LAUNCH_LAUNCH_H
#define OFFCUT_LAUNCH_LAUNCH_H

#include "exec/build.h"

/* Opens the build, and fills in its result; the caller closes it. `argv` is the compiler's command line. */
void offcut_launch_run(struct offcut_build *build, char *const argv[]);
/* Whether that is the name of a compiler cache. */
bool offcut_launch_is_cache(const char *program);
/* The command without any compiler cache in front. Such a cache has nothing to add to a split compile, and
 * still gets every other command. */
char *const *offcut_launch_compiler(char *const argv[]);

#endif
