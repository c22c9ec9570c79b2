/* A query is a command that is run only for what it prints, such as a compiler's dry run. No program lists
 * what that depends on, so the first run is observed (observation.h). Its answer then stands in for later
 * runs with the same arguments, variables and folder, while all that it learnt of files is still true. With
 * a shared cache, it is the second run that is observed. */
#ifndef OFFCUT_CACHE_QUERY_QUERY_H
#define OFFCUT_CACHE_QUERY_QUERY_H

#include "base/process.h"
#include "cache/store.h"

struct offcut_query {
    struct offcut_store *store; /* only its local part is used */
    struct offcut_arena *arena;
    /* The one folder where the command may write, or NULL. Its name is random, and its present name replaces
     * the old one in an answer. What the command left there is put back. */
    const char *scratch;
    bool only_loads; /* none of the program's own code runs, so it need not be one of programs.h */
    /* Runs the command, as offcut_process_run() does. */
    bool (*run)(void *owner, const struct offcut_command *command, struct offcut_exit *out);
    void *owner;
};

/* Has the effect of query->run(), which it calls up to twice. The command has an `out` and a `log`, and reads
 * no input. Only a success is remembered. */
bool offcut_query_ask(const struct offcut_query *query, const struct offcut_command *command,
                      struct offcut_exit *out);

#endif
