/* Runs a job graph on threads, one for each token, and beside others only if there is memory for them. It
 * alone knows of tokens, memory and cancelling. While it is open, the signals that end a build are blocked
 * and read by it instead: they cancel it, and the caller learns of them afterwards. */
#ifndef OFFCUT_EXEC_SCHEDULER_H
#define OFFCUT_EXEC_SCHEDULER_H

#include "base/process.h"
#include "exec/trace.h"

struct offcut_scheduler;

struct offcut_scheduler_options {
    uint32_t jobs;        /* see offcut_tokens_open() */
    uint64_t job_memory;  /* see offcut_memory_open() */
    uint32_t remote_jobs; /* the most of that kind at once */
    /* If set, is called a few times a second, on the thread that runs the graph. */
    void (*progress)(void *owner, uint32_t jobs_ended, uint32_t jobs_added);
    void *owner;
};

struct offcut_scheduler_summary {
    int signal;                      /* the one that cancelled the graph, or 0 */
    const char *job_source;          /* "fixed", "jobserver" or "slots" */
    uint32_t most_jobs;              /* that held tokens at once */
    uint32_t held_back;              /* jobs that had a token, but waited for memory */
    uint32_t restarted;              /* programs that were killed and run again */
    struct offcut_trace_span *spans; /* in the graph's arena, in the order in which they ended */
};

bool offcut_scheduler_open(struct offcut_job_graph *graph, const struct offcut_scheduler_options *options,
                           struct offcut_scheduler **out, struct offcut_error *err);
/* Once only: runs the jobs until all are complete. On false, none is running any more. */
bool offcut_scheduler_run(struct offcut_scheduler *scheduler, struct offcut_error *err);
/* Returns the tokens and unblocks the signals. Accepts NULL. */
struct offcut_scheduler_summary offcut_scheduler_close(struct offcut_scheduler *scheduler);

/* The rest is for jobs. */

/* Starts no more jobs, and ends the running programs with all that they started. */
void offcut_scheduler_cancel(struct offcut_scheduler *scheduler);
bool offcut_scheduler_is_cancelled(const struct offcut_scheduler *scheduler);
/* Runs a program that cancelling can end, and traces it under `label`, which it borrows. One that is killed,
 * as for lack of memory, is run again on its own. False if it could not start, or was cancelled. */
bool offcut_scheduler_spawn(struct offcut_scheduler *scheduler, const char *label,
                            const struct offcut_command *command, struct offcut_exit *out,
                            struct offcut_error *err);
/* Ends the job's program, whose start then counts as failed, and lets it start no other. Accepts NULL. */
void offcut_scheduler_stop(struct offcut_scheduler *scheduler, struct offcut_job *job);
/* How many further tokens, up to `most`, could be had now. None, if a job is waiting for one. */
uint32_t offcut_scheduler_idle_tokens(struct offcut_scheduler *scheduler, uint32_t most);
/* For a program that has threads: takes up to `most` further tokens, if no job is waiting, until the calling
 * job returns. It takes only its share of the free ones among `sharers` such jobs, itself included. Returns
 * how many; with none, the program gets one processor. */
uint32_t offcut_scheduler_widen(struct offcut_scheduler *scheduler, uint32_t most, uint32_t sharers);

#endif
