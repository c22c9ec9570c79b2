/* Tells a real tool from a compiled wrapper that starts it. The wrapper prints the tool's version, but has it
 * neither in its own file nor in its libraries. */
#ifndef OFFCUT_CACHE_INPUTS_VERSION_CHECK_H
#define OFFCUT_CACHE_INPUTS_VERSION_CHECK_H

#include "base/strv.h"

/* The path of the dynamic loader that a 64-bit ELF file names; empty if it has none. */
struct offcut_span offcut_program_loader(struct offcut_span file);

/* `files` are the program and its libraries; `env` may be NULL. Fails with OFFCUT_EUNSUPPORTED unless the
 * program is known to be the tool. */
bool offcut_version_check(const struct offcut_strv *files, const struct offcut_strv *env,
                          struct offcut_error *err);

#endif
