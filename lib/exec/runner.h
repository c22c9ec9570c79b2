/* Sends requests (protocol.h) through OFFCUT_RUNNER, a command prefix that runs "offcut --serve-part"
 * somewhere else. Where and when is the prefix's business. Safe to use from threads. */
#ifndef OFFCUT_EXEC_RUNNER_H
#define OFFCUT_EXEC_RUNNER_H

#include "config/settings.h"
#include "exec/scheduler.h"

struct offcut_runner {
    struct offcut_arena *arena;
    const struct offcut_scheduler *scheduler;
    struct offcut_strv argv; /* empty if there is no runner */
    struct offcut_buf outage;
    uint32_t timeout;
    bool resting; /* after an earlier command's outage */
    atomic_uint requests, successes, failures, timeouts;
    const char *_Atomic problem; /* the first, or NULL */
};

/* How many requests may be under way at once. */
uint32_t offcut_runner_jobs(const struct offcut_settings *settings);
/* *runner starts zeroed. `cache_dir`, which may be NULL, is for cache/remote/outage.h. */
void offcut_runner_open(struct offcut_runner *runner, const struct offcut_settings *settings,
                        struct offcut_arena *arena, const struct offcut_scheduler *scheduler,
                        const char *cache_dir);
void offcut_runner_close(const struct offcut_runner *runner);

/* False if there is none, or it has failed too often. */
bool offcut_runner_is_worth_trying(struct offcut_runner *runner);
/* Frees *request, and fills *reply with the answer's contents. `estimate` is in microseconds. */
bool offcut_runner_exchange(struct offcut_runner *runner, const char *scratch, struct offcut_buf *request,
                            uint64_t estimate, struct offcut_buf *reply);
/* For a request that could not be made. */
void offcut_runner_note_failure(struct offcut_runner *runner, const struct offcut_error *why);

#endif
