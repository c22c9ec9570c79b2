/* Offcut in a compiler's place: as a link with the compiler's name, or in a toolkit's mirror (mirror.h).
 * Results live in the arena. The functions that change variables must be called before there are threads. */
#ifndef OFFCUT_LAUNCH_LINKS_H
#define OFFCUT_LAUNCH_LINKS_H

#include "base/strv.h"

/* Whether Offcut, started under this name, is to act as the compiler of that name. */
bool offcut_links_is_compiler_name(const char *program);

/* The path of the compiler that `program` runs in the end, past links, mirrors and the links of compiler
 * caches. NULL if there is none. */
const char *offcut_links_find(struct offcut_arena *arena, const char *program);

/* Fills `out`, which has an arena, with the command that `argv` stands for. Without `through_link`, that is
 * `argv` itself unless its compiler is a link or in a mirror. Then takes links and mirrors out of our
 * variables, so that the compiler sees what it would without Offcut. */
bool offcut_links_resolve(char *const argv[], bool through_link, struct offcut_strv *out,
                          struct offcut_error *err);

/* Sets our variables so that a build finds the mirrors of its toolkits. */
bool offcut_links_enter(struct offcut_arena *arena, struct offcut_error *err);

#endif
