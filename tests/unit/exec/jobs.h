/* A graph of jobs that are named by letters, and that write their letters down as they start. cmocka's
 * assertions work on the main thread only, so jobs take notes and the test looks at them afterwards. */
#ifndef OFFCUT_TESTS_EXEC_JOBS_H
#define OFFCUT_TESTS_EXEC_JOBS_H

#include "exec/scheduler.h"

#include "config/settings.h"
#include "samples.h"

#include <semaphore.h>
#include <unistd.h>

/* A fault in a scheduler often shows as a hang. */
enum { HANG_SECONDS = 120 };

struct task {
    char name[2];
    bool (*body)(void); /* may be NULL */
    struct offcut_job *job;
    sem_t started;
};

static struct {
    struct offcut_arena arena;
    struct offcut_job_graph graph;
    struct offcut_scheduler_options options;
    struct offcut_scheduler *scheduler;
    struct offcut_scheduler_summary summary;
    struct offcut_error err;
    struct offcut_job *event;
    struct task tasks['z' - 'a' + 1];
    char order[64];
    atomic_uint count;
} jobs;

static inline struct task *task(char name)
{
    return &jobs.tasks[name - 'a'];
}

static inline void note(char letter)
{
    jobs.order[jobs.count++] = letter;
}

static inline bool run_task(void *owner)
{
    struct task *self = owner;
    note(self->name[0]);
    sem_post(&self->started);
    return !self->body || self->body();
}

static inline struct offcut_job *add_as(enum offcut_job_kind kind, char name, uint64_t priority,
                                        bool (*body)(void))
{
    struct task *self = task(name);
    self->body = body;
    return self->job = offcut_job_add_as(&jobs.graph, kind, self->name, priority, run_task, self);
}

static inline struct offcut_job *add(char name, uint64_t priority, bool (*body)(void))
{
    return add_as(OFFCUT_JOB_LOCAL, name, priority, body);
}

static inline bool await_start(char name)
{
    return sem_wait(&task(name)->started) == 0 && sem_post(&task(name)->started) == 0;
}

static inline bool run_jobs(uint32_t tokens)
{
    jobs.options.jobs = tokens;
    assert_true(offcut_scheduler_open(&jobs.graph, &jobs.options, &jobs.scheduler, &jobs.err));
    bool ok = offcut_scheduler_run(jobs.scheduler, &jobs.err);
    jobs.summary = offcut_scheduler_close(jobs.scheduler);
    return ok;
}

static inline int jobs_open(void **state)
{
    (void)state;
    alarm(HANG_SECONDS);
    memset(&jobs, 0, sizeof jobs);
    jobs.options.job_memory = OFFCUT_MEMORY_UNCHECKED;
    jobs.options.remote_jobs = 1;
    offcut_arena_open(&jobs.arena);
    offcut_job_graph_open(&jobs.graph, &jobs.arena);
    jobs.event = offcut_event_add(&jobs.graph);
    for (size_t i = 0; i < OFFCUT_COUNT(jobs.tasks); i++) {
        jobs.tasks[i].name[0] = (char)('a' + i);
        sem_init(&jobs.tasks[i].started, 0, 0);
    }
    return 0;
}

static inline int jobs_close(void **state)
{
    (void)state;
    for (size_t i = 0; i < OFFCUT_COUNT(jobs.tasks); i++)
        sem_destroy(&jobs.tasks[i].started);
    offcut_arena_close(&jobs.arena);
    return 0;
}

#define JOBS_TEST(test) cmocka_unit_test_setup_teardown(test, jobs_open, jobs_close)

#endif
