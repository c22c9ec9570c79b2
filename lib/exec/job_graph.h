/* The work of one command, as jobs and the edges between them. A job may add jobs, as a split adds its parts,
 * and is complete only when those are. It starts once the jobs that it needs are complete and the job that
 * added it has returned. scheduler.h runs the graph. Safe to use from threads.
 *
 * A NULL job is one that there is no need to wait for. When memory runs out the functions here return that,
 * and the scheduler stops. */
#ifndef OFFCUT_EXEC_JOB_GRAPH_H
#define OFFCUT_EXEC_JOB_GRAPH_H

#include "base/arena.h"

/* Of the jobs that are ready, the one with the highest priority gets the next token. A part's priority is its
 * estimated time in microseconds. Work that holds up other work ranks above all parts, from 0 downwards. */
#define OFFCUT_PRIORITY_URGENT(rank) (UINT64_MAX - 1 - (rank))
#define OFFCUT_PRIORITY_LIGHT UINT64_MAX /* too short to be worth waiting for a token */

enum offcut_job_kind {
    OFFCUT_JOB_LIGHT,
    OFFCUT_JOB_REMOTE, /* waits for another machine, and needs no token either */
    OFFCUT_JOB_LOCAL,
    OFFCUT_JOB_SPARE, /* see offcut_job_add_spare() */
    OFFCUT_JOB_EVENT,
};

struct offcut_job {
    enum offcut_job_kind kind;
    const char *label;
    uint64_t priority;
    bool (*run)(void *owner); /* false ends the whole graph */
    void *owner;
    /* Its adder may set this: it is one of a few long jobs of like length, which need not wait for a round
     * that would leave most processors idle. A job that goes on with its work inherits that. */
    bool may_share;
    atomic_bool is_stopped; /* see offcut_scheduler_stop() */

    struct offcut_job_graph *graph;
    struct offcut_job *parent, *children, *sibling;
    struct offcut_job *held, *next_held; /* that it has added, and that may still get edges */
    struct offcut_job_edge *needs, *needed_by;
    uint32_t unmet; /* edges, and one while it is held */
    uint32_t open;  /* itself and its children, as far as they are not complete */
    uint32_t turn, number;
    struct offcut_job *left, *right; /* in a skew heap */
    double not_before;               /* for a spare job */

    /* For the trace. */
    struct offcut_job *cause; /* that added or signalled it */
    double cause_seconds;     /* of CPU time that the cause had taken by then */
    double cpu_seconds;
    double worth; /* see offcut_job_worth() */
    const char *longest_program;
    uint32_t place; /* among the jobs that have started, from 1 */
    struct offcut_job *next_started;

    pthread_t thread;
    double thread_start;
    struct offcut_job *next_running;
};

struct offcut_job_edge {
    struct offcut_job *job;
    struct offcut_job_edge *next;
};

struct offcut_job_graph {
    struct offcut_arena *arena;
    pthread_mutex_t lock;
    int wake_fd;            /* an eventfd that hears of jobs that became ready, or -1 */
    struct offcut_job root; /* complete when all are */
    struct offcut_job *ready[OFFCUT_JOB_LOCAL + 1], *running, *started, **last_started;
    struct offcut_job *spares; /* that are ready, as a list through `left` */
    uint32_t added_count, started_count, ended_count;
    uint32_t ready_to_share; /* of the jobs in `ready` */
};

/* *graph must not move. It needs no closing. */
void offcut_job_graph_open(struct offcut_job_graph *graph, struct offcut_arena *arena);

/* Borrows `label`. */
struct offcut_job *offcut_job_add(struct offcut_job_graph *graph, const char *label, uint64_t priority,
                                  bool (*run)(void *owner), void *owner);
struct offcut_job *offcut_job_add_as(struct offcut_job_graph *graph, enum offcut_job_kind kind,
                                     const char *label, uint64_t priority, bool (*run)(void *owner),
                                     void *owner);
/* Adds a job that runs after so many seconds, on a token that no other job wants. Nothing waits for it until
 * it has started, so it may never run. It has the priority of the job that adds it. */
void offcut_job_add_spare(struct offcut_job_graph *graph, const char *label, double delay,
                          bool (*run)(void *owner), void *owner);
/* Adds a job that needs `before`, with the priority of the job that adds it. */
struct offcut_job *offcut_job_then(struct offcut_job_graph *graph, struct offcut_job *before,
                                   const char *label, bool (*run)(void *owner), void *owner);
/* For the job that has added `job`. */
void offcut_job_needs(struct offcut_job *job, struct offcut_job *other);
/* Lets the jobs that the caller has added so far start before it returns. They get no more edges. */
void offcut_job_release(struct offcut_job_graph *graph);
/* The caller's own. */
uint64_t offcut_job_priority(struct offcut_job_graph *graph);

/* The CPU time that it would take to do a job's work again with no cache: that of the job and of all that it
 * has caused, as far as they have ended, and what they have added for work that was done elsewhere or
 * earlier. */
double offcut_job_worth(const struct offcut_job *job);
void offcut_job_add_worth(struct offcut_job_graph *graph, double seconds);

/* A point within some job, which others can need. It is complete once it has been signalled. */
struct offcut_job *offcut_event_add(struct offcut_job_graph *graph);
void offcut_event_signal(struct offcut_job *event);

/* The rest is for the scheduler, which holds the lock. */

/* Takes the first job of a queue in `ready`. */
struct offcut_job *offcut_job_graph_take(struct offcut_job_graph *graph, enum offcut_job_kind queue);
/* The link to a spare job whose time has come, or NULL. The second makes that job the first local one. */
struct offcut_job **offcut_job_graph_find_spare(struct offcut_job_graph *graph);
void offcut_job_graph_admit_spare(struct offcut_job **link);
/* These two are called on the thread that runs the job. To end the root is to start the graph. */
void offcut_job_graph_begin(struct offcut_job *job);
void offcut_job_graph_end(struct offcut_job *job);
/* The CPU time of the calling thread. */
double offcut_thread_seconds(void);

#endif
