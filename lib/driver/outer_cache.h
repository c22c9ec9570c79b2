/* A compiler cache, such as ccache or sccache, that has started Offcut. It keeps the output and the messages
 * under a key that covers the command line, but none of Offcut's settings and nothing that Offcut learns of
 * the machine. So there the output must depend on the command line alone. */
#ifndef OFFCUT_DRIVER_OUTER_CACHE_H
#define OFFCUT_DRIVER_OUTER_CACHE_H

#include "exec/build.h"

/* If there is one, names it in *settings, and moves what would sway the output to settings->overruled. */
void offcut_outer_cache_find(struct offcut_settings *settings);
/* Where messages go that such a cache must not store and replay: standard error, unless it offers better. */
int offcut_outer_cache_message_fd(void);

/* Adds a warning that the setting is ignored, which ends with `advice` on what to do in its place. */
void offcut_outer_cache_warn(struct offcut_build *build, const char *variable, const char *advice);
/* Once a build has ended: warns of the overruled settings that hip_runtime.c has not seen to. */
void offcut_outer_cache_review(struct offcut_build *build);

/* Under `ccache offcut COMPILER`, ccache takes Offcut for the compiler, and would miss a change of the real
 * one. The first tells whether `argv` is a command whose output ccache will hash. The second runs it, and
 * adds the compiler's identity to that output. */
bool offcut_outer_cache_is_preprocessing(char *const argv[]);
bool offcut_outer_cache_preprocess(char *const argv[], int *status, struct offcut_error *err);

#endif
