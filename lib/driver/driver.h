/* A driver turns one compiler's plan into jobs. */
#ifndef OFFCUT_DRIVER_DRIVER_H
#define OFFCUT_DRIVER_DRIVER_H

#include "exec/action.h"

/* What the arguments alone say of a command. */
enum offcut_driver_hint {
    OFFCUT_HINT_NONE,  /* nothing points to device code */
    OFFCUT_HINT_CLANG, /* HIP, or clang's options for CUDA */
    OFFCUT_HINT_NVCC,  /* nvcc's options, or just a .cu file */
};

/* The user's command. */
struct offcut_invocation {
    struct offcut_build *build;
    struct offcut_strv command; /* it starts with the compiler */
    struct offcut_strv args;    /* the rest, with response files read in */
};

struct offcut_driver {
    const char *const *names;       /* its programs have one of them in theirs; the last is NULL */
    enum offcut_driver_hint hint;   /* for site wrappers such as CC and mpicxx, and for links such as c++ */
    bool (*plan)(void *invocation); /* the first job, which adds all others */
};

bool offcut_driver_is_named(const struct offcut_driver *driver, const char *program);
enum offcut_driver_hint offcut_driver_hint_of(const struct offcut_strv *args);

/* As offcut_build_spawn(), for a command that is run only for what it prints: its answer may come from the
 * local cache. See cache/query/query.h. */
bool offcut_driver_query(struct offcut_build *build, const char *label, struct offcut_command command,
                         struct offcut_exit *out);

/* Gives up unless a code object or cubin that was just made is consistent. */
bool offcut_driver_check_code(struct offcut_build *build, struct offcut_span code);
/* Opens an action in which `compress` writes a fat binary. */
void offcut_driver_open_compression(struct offcut_action *action, struct offcut_build *build,
                                    const char *label, struct offcut_compression how,
                                    bool (*compress)(void *owner), void *owner);

#endif
