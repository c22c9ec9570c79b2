/* The heaviest tasks start first, so that none is left running alone at the end. A task waits while those
 * that run may need half of the memory that was available at the start. */
#include "repack/workers.h"

#include "base/resources.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A task holds its input, the new container unpacked and packed, and a compressor's tables. */
enum { COPIES_PER_TASK = 3, TABLES_PER_BYTE = 10, MAX_TABLES = 128 << 20, MAX_THREADS = 1024 };

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    const struct offcut_repack_task *tasks;
    size_t next, end; /* `end` comes down to the first task that failed */
    uint64_t memory_in_use, memory_allowed, done, total;
    offcut_task_function *run;
    const void *context;
    const char *stage;
    const struct offcut_repack_options *options;
    struct offcut_error *err;
};

static uint64_t memory_of(const struct offcut_repack_task *task)
{
    uint64_t weight = task->weight < UINT32_MAX ? task->weight : UINT32_MAX,
             tables = weight * TABLES_PER_BYTE;
    return weight * COPIES_PER_TASK + (tables < MAX_TABLES ? tables : MAX_TABLES);
}

static void report(const struct pool *pool)
{
    if (pool->options->progress)
        pool->options->progress(pool->options->context, pool->stage, pool->done, pool->total);
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (pool->next < pool->end) {
        size_t index = pool->next;
        const struct offcut_repack_task *task = &pool->tasks[index];
        if (pool->memory_in_use && pool->memory_in_use + memory_of(task) > pool->memory_allowed) {
            pthread_cond_wait(&pool->finished, &pool->lock);
            continue;
        }
        pool->next++;
        pool->memory_in_use += memory_of(task);
        pthread_mutex_unlock(&pool->lock);
        struct offcut_error err;
        bool ok = pool->run(task, pool->context, &err);
        pthread_mutex_lock(&pool->lock);
        if (!ok && index < pool->end) {
            pool->end = index;
            *pool->err = err;
        }
        pool->memory_in_use -= memory_of(task);
        pool->done += task->weight;
        report(pool);
        pthread_cond_broadcast(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct offcut_repack_task *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static uint64_t memory_available(void)
{
    struct offcut_memory_limits limits;
    offcut_memory_limits_open(&limits, "");
    uint64_t bytes = offcut_memory_available(&limits);
    offcut_memory_limits_close(&limits);
    return bytes < UINT64_MAX ? bytes : (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
}

bool offcut_workers_run(struct offcut_repack_task *tasks, size_t count, offcut_task_function *run,
                        const void *context, const char *stage, const struct offcut_repack_options *options,
                        struct offcut_error *err)
{
    struct pool pool = { .lock = PTHREAD_MUTEX_INITIALIZER,
                         .finished = PTHREAD_COND_INITIALIZER,
                         .tasks = tasks,
                         .end = count,
                         .run = run,
                         .context = context,
                         .stage = stage,
                         .options = options,
                         .err = err };
    if (!count)
        return true;
    pool.memory_allowed = memory_available() / 2;
    for (size_t i = 0; i < count; i++) {
        tasks[i].order = i;
        pool.total += tasks[i].weight;
    }
    qsort(tasks, count, sizeof *tasks, heaviest_first);
    report(&pool);
    pthread_t threads[MAX_THREADS];
    cpu_set_t cpus;
    size_t wanted = options->jobs ? options->jobs : offcut_processors_available("", &cpus), started = 0;
    /* This thread works too, so the job gets done even if no other can be started. */
    while (started + 1 < wanted && started + 1 < count && started < MAX_THREADS &&
           pthread_create(&threads[started], NULL, work, &pool) == 0)
        started++;
    (void)work(&pool);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_cond_destroy(&pool.finished);
    pthread_mutex_destroy(&pool.lock);
    return pool.end == count;
}
