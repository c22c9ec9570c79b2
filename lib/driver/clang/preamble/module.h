/* What is done with the unoptimised IR of a front end that used a preamble. */
#ifndef OFFCUT_DRIVER_CLANG_PREAMBLE_MODULE_H
#define OFFCUT_DRIVER_CLANG_PREAMBLE_MODULE_H

#include "base/buf.h"
#include "base/hash.h"
#include "base/strv.h"

/* A precompiled header gives up the definitions that must be emitted in another order than the source has
 * them. HIP's own are a few weak device functions. This moves the named ones to the top of the text, in the
 * order of `names`. */
bool offcut_module_restore_order(const char *path, const struct offcut_strv *names);

/* Whether the text defines anything but such functions and what has `word` in its name. */
bool offcut_module_has_more(struct offcut_span text, const struct offcut_strv *names, const char *word);

/* Equal for two texts that differ only in the numbering of their attributes and metadata, in the places of
 * their declarations, and in the offsets of their inline assembly. */
struct offcut_digest offcut_module_digest(struct offcut_span text);

/* Whether a string in the module, text or bitcode, may hold `part`. */
bool offcut_module_may_hold(struct offcut_span module, const char *part);

#endif
