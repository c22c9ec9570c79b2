/* Short names for the rows of a summary. */
#ifndef OFFCUT_LAUNCH_SUMMARY_NAMES_H
#define OFFCUT_LAUNCH_SUMMARY_NAMES_H

#include "base/buf.h"
#include "base/json.h"

/* Replaces each name that can be demangled. The texts lie in the empty *storage. */
typedef void offcut_demangler(const char **names, size_t count, struct offcut_buf *storage);

/* Gives each object in the array a `name` and a `short_name` for its `symbol`. A failure is the arena's. */
void offcut_summary_name_kernels(struct offcut_arena *arena, json_t *rows, offcut_demangler *demangle);
/* Gives each object in both arrays a `short_file`: the shortest end of its `file` that no other file has. */
void offcut_summary_name_files(struct offcut_arena *arena, json_t *commands, json_t *kernels);

#endif
