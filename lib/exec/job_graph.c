#include "exec/job_graph.h"

#include "base/process.h"

#include <sys/eventfd.h>
#include <time.h>

void offcut_job_graph_open(struct offcut_job_graph *graph, struct offcut_arena *arena)
{
    *graph = (struct offcut_job_graph){ .arena = arena,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .wake_fd = -1,
                                        .root = { .graph = graph, .open = 1 },
                                        .last_started = &graph->started };
}

double offcut_thread_seconds(void)
{
    struct timespec time = { 0 };
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The static functions need the lock. */

static struct offcut_job *this_job(struct offcut_job_graph *graph)
{
    struct offcut_job *job = graph->running;
    while (job && !pthread_equal(job->thread, pthread_self()))
        job = job->next_running;
    return job ? job : &graph->root;
}

static double seconds_so_far(const struct offcut_job *job)
{
    return job->place ? job->cpu_seconds + offcut_thread_seconds() - job->thread_start : 0;
}

static void add_worth(struct offcut_job *job, double seconds)
{
    for (; job; job = job->cause)
        job->worth += seconds;
}

static bool comes_first(const struct offcut_job *a, const struct offcut_job *b)
{
    return a->priority != b->priority ? a->priority > b->priority
           : a->turn != b->turn       ? a->turn < b->turn
                                      : a->number < b->number;
}

static struct offcut_job *merge(struct offcut_job *a, struct offcut_job *b)
{
    struct offcut_job *top = NULL, **link = &top;
    while (a && b) {
        struct offcut_job *first = comes_first(a, b) ? a : b;
        b = first == a ? b : a;
        a = first->right;
        first->right = first->left;
        *link = first;
        link = &first->left;
    }
    *link = a ? a : b;
    return top;
}

static void meet_need(struct offcut_job *job)
{
    if (--job->unmet > 0)
        return;
    if (job->kind == OFFCUT_JOB_SPARE) {
        job->left = job->graph->spares;
        job->graph->spares = job;
        return;
    }
    struct offcut_job **queue = &job->graph->ready[job->kind];
    job->graph->ready_to_share += job->may_share;
    *queue = merge(*queue, job);
}

static void close_one(struct offcut_job *job)
{
    for (; job && --job->open == 0; job = job->parent)
        for (const struct offcut_job_edge *edge = job->needed_by; edge; edge = edge->next)
            meet_need(edge->job);
}

static void release(struct offcut_job *adder)
{
    double seconds = seconds_so_far(adder);
    for (; adder->held; adder->held = adder->held->next_held) {
        adder->held->cause_seconds = seconds;
        meet_need(adder->held);
    }
}

static void add_child(struct offcut_job *parent, struct offcut_job *job)
{
    job->parent = parent;
    job->sibling = parent->children;
    parent->children = job;
    parent->open++;
}

/* Among equals, a job that goes on with its adder's work keeps the adder's place in the line. */
static void adopt(struct offcut_job *adder, struct offcut_job *job)
{
    job->number = ++job->graph->added_count;
    bool goes_on = adder->priority == job->priority && adder->place;
    job->turn = goes_on ? adder->turn : job->number;
    job->may_share = goes_on && adder->may_share;
    job->cause = adder;
    job->next_held = adder->held;
    adder->held = job;
    if (job->kind != OFFCUT_JOB_SPARE)
        add_child(adder, job);
}

struct offcut_job *offcut_job_add_as(struct offcut_job_graph *graph, enum offcut_job_kind kind,
                                     const char *label, uint64_t priority, bool (*run)(void *owner),
                                     void *owner)
{
    struct offcut_job *job = offcut_arena_new(graph->arena, 1, sizeof *job);
    if (!job)
        return NULL;
    *job = (struct offcut_job){ kind, label, priority, run, owner, .graph = graph, .unmet = 1, .open = 1 };
    pthread_mutex_lock(&graph->lock);
    if (kind != OFFCUT_JOB_EVENT)
        adopt(this_job(graph), job);
    pthread_mutex_unlock(&graph->lock);
    return job;
}

struct offcut_job *offcut_job_add(struct offcut_job_graph *graph, const char *label, uint64_t priority,
                                  bool (*run)(void *owner), void *owner)
{
    return offcut_job_add_as(graph, priority == OFFCUT_PRIORITY_LIGHT ? OFFCUT_JOB_LIGHT : OFFCUT_JOB_LOCAL,
                             label, priority, run, owner);
}

uint64_t offcut_job_priority(struct offcut_job_graph *graph)
{
    pthread_mutex_lock(&graph->lock);
    uint64_t priority = this_job(graph)->priority;
    pthread_mutex_unlock(&graph->lock);
    return priority;
}

double offcut_job_worth(const struct offcut_job *job)
{
    if (!job)
        return 0;
    pthread_mutex_lock(&job->graph->lock);
    double worth = job->worth;
    pthread_mutex_unlock(&job->graph->lock);
    return worth;
}

void offcut_job_add_worth(struct offcut_job_graph *graph, double seconds)
{
    pthread_mutex_lock(&graph->lock);
    add_worth(this_job(graph), seconds);
    pthread_mutex_unlock(&graph->lock);
}

void offcut_job_add_spare(struct offcut_job_graph *graph, const char *label, double delay,
                          bool (*run)(void *owner), void *owner)
{
    struct offcut_job *job =
        offcut_job_add_as(graph, OFFCUT_JOB_SPARE, label, offcut_job_priority(graph), run, owner);
    if (job)
        job->not_before = offcut_now() + delay;
}

struct offcut_job *offcut_job_then(struct offcut_job_graph *graph, struct offcut_job *before,
                                   const char *label, bool (*run)(void *owner), void *owner)
{
    struct offcut_job *job = offcut_job_add(graph, label, offcut_job_priority(graph), run, owner);
    offcut_job_needs(job, before);
    return job;
}

void offcut_job_needs(struct offcut_job *job, struct offcut_job *other)
{
    struct offcut_job_edge *edges =
        job && other ? offcut_arena_new(job->graph->arena, 2, sizeof *edges) : NULL;
    if (!edges)
        return;
    pthread_mutex_lock(&job->graph->lock);
    edges[0] = (struct offcut_job_edge){ other, job->needs };
    edges[1] = (struct offcut_job_edge){ job, other->needed_by };
    job->needs = &edges[0];
    other->needed_by = &edges[1];
    job->unmet += other->open > 0;
    pthread_mutex_unlock(&job->graph->lock);
}

void offcut_job_release(struct offcut_job_graph *graph)
{
    pthread_mutex_lock(&graph->lock);
    release(this_job(graph));
    pthread_mutex_unlock(&graph->lock);
    (void)eventfd_write(graph->wake_fd, 1);
}

struct offcut_job *offcut_event_add(struct offcut_job_graph *graph)
{
    return offcut_job_add_as(graph, OFFCUT_JOB_EVENT, "", 0, NULL, NULL);
}

void offcut_event_signal(struct offcut_job *event)
{
    if (!event)
        return;
    pthread_mutex_lock(&event->graph->lock);
    if (event->open) {
        event->cause = this_job(event->graph);
        event->cause_seconds = seconds_so_far(event->cause);
        close_one(event);
    }
    pthread_mutex_unlock(&event->graph->lock);
    (void)eventfd_write(event->graph->wake_fd, 1);
}

struct offcut_job *offcut_job_graph_take(struct offcut_job_graph *graph, enum offcut_job_kind queue)
{
    struct offcut_job *job = graph->ready[queue];
    graph->ready[queue] = merge(job->left, job->right);
    graph->ready_to_share -= job->may_share;
    return job;
}

struct offcut_job **offcut_job_graph_find_spare(struct offcut_job_graph *graph)
{
    struct offcut_job **link = &graph->spares;
    while (*link && (*link)->not_before > offcut_now())
        link = &(*link)->left;
    return *link && graph->root.open && !graph->ready[OFFCUT_JOB_LOCAL] ? link : NULL;
}

void offcut_job_graph_admit_spare(struct offcut_job **link)
{
    struct offcut_job *job = *link;
    *link = job->left;
    job->left = NULL;
    job->may_share = false;
    add_child(&job->graph->root, job);
    job->graph->ready[OFFCUT_JOB_LOCAL] = job;
}

void offcut_job_graph_begin(struct offcut_job *job)
{
    struct offcut_job_graph *graph = job->graph;
    job->thread = pthread_self();
    job->thread_start = offcut_thread_seconds();
    job->next_running = graph->running;
    graph->running = *graph->last_started = job;
    graph->last_started = &job->next_started;
    job->place = ++graph->started_count;
}

void offcut_job_graph_end(struct offcut_job *job)
{
    release(job);
    job->cpu_seconds = seconds_so_far(job);
    add_worth(job, job->cpu_seconds);
    struct offcut_job **link = &job->graph->running;
    while (*link && *link != job)
        link = &(*link)->next_running;
    if (*link) {
        *link = job->next_running;
        job->graph->ended_count++;
    }
    close_one(job);
}
