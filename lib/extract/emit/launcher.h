/* The host code that hands one nest to the runtime. */
#ifndef OFFCUT_EXTRACT_EMIT_LAUNCHER_H
#define OFFCUT_EXTRACT_EMIT_LAUNCHER_H

#include "extract/emit/kernel.h"

/* After the host's kernel: its tables, and the function NAME_try that launches it. `targets` are those of
 * offcut_rt_kernel. */
void offcut_emit_launcher(struct offcut_emitter *e, unsigned line, unsigned targets);
/* What goes in front of the `for`, on one line. */
void offcut_emit_launch(struct offcut_emitter *e);

#endif
