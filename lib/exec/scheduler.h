/* The job graph's engine. A task is a function that may run programs and submit further tasks; tasks run on
 * threads, one per token, highest priority first; beside others, only if there is memory for them. While a
 * pool is open, the signals that end a build are blocked and read by the pool instead: they cancel it, and
 * the caller learns of them afterwards. */
#ifndef OFFCUT_EXEC_SCHEDULER_H
#define OFFCUT_EXEC_SCHEDULER_H

#include "base/process.h"
#include "exec/graph.h"

#include <stdatomic.h>

struct offcut_pool;

/* Embedded in its owner, which outlives offcut_pool_wait(). */
struct offcut_task {
    void (*run)(void *owner);
    void *owner;
    uint64_t priority;
    bool light;     /* too short to be worth waiting for a token */
    bool away;      /* waits for another machine: see offcut_pool_allow_away() */
    bool may_share; /* long, with little to follow: it need not wait for a round that would leave processors
                       idle */

    /* The pool's own. */
    struct offcut_task *left, *right;
    uint64_t turn;
    struct offcut_job_mark submitted;
    bool held_back;
};

/* `jobs` is as for offcut_tokens_open(), and `job_memory` as for offcut_memory_open(). `tick`, if not NULL,
 * is called a few times a second from offcut_pool_wait(). */
bool offcut_pool_open(uint32_t jobs, uint64_t job_memory, void (*tick)(void *owner), void *owner,
                      struct offcut_pool **out, struct offcut_error *err);
/* Borrows settings that all later programs get, after those of their own command. */
void offcut_pool_set_environment(struct offcut_pool *pool, const struct offcut_strv *env);
/* Lets so many `away` tasks run at once. They need neither tokens nor memory, and have their own queue. */
void offcut_pool_allow_away(struct offcut_pool *pool, uint32_t most);
void offcut_pool_submit(struct offcut_pool *pool, struct offcut_task *task);
/* Runs tasks until none is left. False if the pool was cancelled. */
bool offcut_pool_wait(struct offcut_pool *pool);
/* Submits one task, and waits likewise. */
bool offcut_pool_perform(struct offcut_pool *pool, void (*run)(void *owner), void *owner, bool light);
/* Drops the waiting tasks and ends the running programs, with all that they started. */
void offcut_pool_cancel(struct offcut_pool *pool);
bool offcut_pool_cancelled(struct offcut_pool *pool);

/* For tasks: runs a program that cancelling can end, and notes it in the timeline under `label`. One that
 * is killed, as for lack of memory, is run again on its own. False if it could not start, or the pool was
 * cancelled. */
bool offcut_pool_run(struct offcut_pool *pool, const char *label, const struct offcut_command *command,
                     struct offcut_exit *out, struct offcut_error *err);
/* For tasks whose program has threads: takes up to `most` further tokens, if no task is waiting, and returns
 * how many. It takes only its share of the free ones among `sharers` such tasks, itself included. */
uint32_t offcut_pool_borrow(struct offcut_pool *pool, uint32_t most, uint32_t sharers);
void offcut_pool_return(struct offcut_pool *pool, uint32_t borrowed);
uint32_t offcut_pool_tokens_held(struct offcut_pool *pool);
/* For tasks: notes work of our own, from `start` (see offcut_now()) until now. */
void offcut_pool_note(struct offcut_pool *pool, const char *label, double start);
/* For tasks: counts *unfinished down, and is true for the one that reaches 0. The job graph then shows that
 * what it does next had to wait for them all. */
bool offcut_pool_arrive(struct offcut_pool *pool, atomic_uint *unfinished);
/* For tasks: the CPU time that this one has taken so far, with its programs. */
double offcut_pool_task_seconds(struct offcut_pool *pool);

struct offcut_pool_summary {
    int signal;             /* the one that cancelled the pool, or 0 */
    bool lacked_threads;    /* that cancelled it */
    const char *job_source; /* "fixed", "jobserver" or "slots" */
    uint32_t most_jobs;     /* that held tokens at once */
    uint32_t held_back;     /* tasks that had a token, but waited for memory */
    uint32_t restarted;     /* programs that were killed and run again */
    json_t *timeline;       /* Chrome trace events; the caller releases it */
};

/* Returns the tokens and unblocks the signals. Accepts NULL. */
struct offcut_pool_summary offcut_pool_close(struct offcut_pool *pool);

#endif
