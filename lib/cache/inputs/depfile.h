/* Make-style dependency files, as clang writes them. */
#ifndef OFFCUT_CACHE_INPUTS_DEPFILE_H
#define OFFCUT_CACHE_INPUTS_DEPFILE_H

#include "base/buf.h"
#include "base/map.h"

/* Adds the prerequisites of the first rule, whose target must not hold a colon. */
void offcut_depfile_parse(struct offcut_span text, struct offcut_set *files);

/* `targets` are already quoted. With `phony`, every file but `source` also gets an empty rule. */
void offcut_depfile_write(const struct offcut_strv *targets, const struct offcut_strv *files, bool phony,
                          const char *source, struct offcut_buf *out);

/* The path as a dependency file spells it: without "./" in front. */
const char *offcut_depfile_spelling(const char *path);

#endif
