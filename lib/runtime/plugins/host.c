/* Host threads. The caller posts a job and starts on it at once, so it never waits for a worker that has not
 * woken. The tasks are dealt into lanes, one for each thread. A thread begins with its own, where its cache
 * still has the data of the launch before, and then helps in the others.
 *
 * While jobs follow one another closely, a launch takes no lock and makes no system call: waking a thread
 * costs as much as a short loop. A worker spins briefly for the next job, unless that has lately been in
 * vain; then it sleeps; and it ends after a while, so that it keeps no process alive whose own threads have
 * ended. */
#include "base/bytes.h"
#include "base/resources.h"
#include "runtime/plugin.h"

#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPIN_NANOSECONDS 100000
/* After this much of its spin, a worker lets any other thread have the core. */
#define GREEDY_NANOSECONDS 10000
#define MOST_WASTED_SPINS 4
#define IDLE_SECONDS 1
#define MOST_LANES 64
#define CACHE_LINE 128

/* Bits of the gate. The rest counts the workers that are in the job. */
#define OPEN (1U << 31)
#define CALLER_SLEEPS (1U << 30)

/* The process has one pool, as it has one set of cores. What different threads write is padded apart. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
static struct {
    /* The caller writes these while the gate is shut and no worker is inside. */
    struct pool_job {
        offcut_task *task;
        void *context;
        unsigned lane_count;
        fenv_t environment;
    } job;
    struct lane {
        _Alignas(CACHE_LINE) atomic_long next;
        long end;
    } lanes[MOST_LANES];

    _Alignas(CACHE_LINE) atomic_uint gate;
    _Alignas(CACHE_LINE) atomic_uint jobs_posted;
    atomic_llong posted_at;

    _Alignas(CACHE_LINE) atomic_bool taken;
    atomic_uint workers, sleepers, ever_started;
    unsigned wanted_workers;
    cpu_set_t cores;
} pool;

/* A program that is built with ThreadSanitizer has these. It cannot see this file's atomic operations, and
 * would take every launch for a race. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __tsan_acquire(void *address) __attribute__((weak, visibility("default")));
void __tsan_release(void *address) __attribute__((weak, visibility("default")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void tell_sanitizer(void (*event)(void *), void *object)
{
    if (event)
        event(object);
}

static long long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Returns at once unless the word has the value, and may return early. False if the time ran out. */
static bool sleep_on(atomic_uint *word, unsigned value, const struct timespec *limit)
{
    return syscall(SYS_futex, word, (long)FUTEX_WAIT_PRIVATE, (long)value, limit) == 0 || errno != ETIMEDOUT;
}

static void wake_all(atomic_uint *word)
{
    (void)syscall(SYS_futex, word, (long)FUTEX_WAKE_PRIVATE, (long)INT_MAX);
}

static void work(unsigned own_lane)
{
    const struct pool_job *job = &pool.job;
    for (unsigned i = 0; i < job->lane_count; i++) {
        struct lane *lane = &pool.lanes[(own_lane + i) % job->lane_count];
        for (long index;
             atomic_load_explicit(&lane->next, memory_order_relaxed) < lane->end &&
             (index = atomic_fetch_add_explicit(&lane->next, 1, memory_order_relaxed)) < lane->end;)
            job->task(job->context, index);
    }
}

/* Does nothing if the job is over. */
static void help(unsigned own_lane)
{
    unsigned gate = pool.gate;
    do {
        if (!(gate & OPEN))
            return;
    } while (!atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1));
    (void)fesetenv(&pool.job.environment);
    tell_sanitizer(__tsan_acquire, &pool.job);
    work(own_lane);
    tell_sanitizer(__tsan_release, &pool.gate);
    if (--pool.gate == CALLER_SLEEPS)
        wake_all(&pool.gate);
}

/* Waits for a job after the one `seen`. False if none has come for a long time. */
static bool await_job(unsigned seen, unsigned *wasted_spins)
{
    static const struct timespec limit = { .tv_sec = IDLE_SECONDS };
    long long start = nanoseconds();
    for (long long spent = 0;
         *wasted_spins < MOST_WASTED_SPINS && spent < SPIN_NANOSECONDS && pool.jobs_posted == seen;
         spent = nanoseconds() - start) {
        if (spent < GREEDY_NANOSECONDS)
            relax();
        else
            (void)sched_yield();
    }
    if (pool.jobs_posted == seen) {
        pool.sleepers++;
        while (pool.jobs_posted == seen && sleep_on(&pool.jobs_posted, seen, &limit))
            continue;
        pool.sleepers--;
    }
    bool came_soon = pool.posted_at - start < SPIN_NANOSECONDS;
    *wasted_spins = came_soon ? 0 : *wasted_spins + (*wasted_spins < MOST_WASTED_SPINS);
    return pool.jobs_posted != seen;
}

static void *worker(void *unused)
{
    (void)unused;
    /* Not those of the thread that happened to start it, which may be pinned to one. */
    (void)sched_setaffinity(0, sizeof pool.cores, &pool.cores);
    unsigned own_lane = 1 + pool.ever_started++ % pool.wanted_workers, seen, wasted_spins = 0;
    do {
        seen = pool.jobs_posted;
        help(own_lane);
    } while (await_job(seen, &wasted_spins));
    pool.workers--;
    return NULL;
}

/* Workers take no signal but their own faults. If one cannot start, the others do its share. */
static void start_workers(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF };
    sigset_t blocked, former;
    sigfillset(&blocked);
    for (size_t i = 0; i < OFFCUT_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &former);
    for (pthread_t thread;
         pool.workers < pool.wanted_workers && pthread_create(&thread, NULL, worker, NULL) == 0;) {
        pthread_detach(thread);
        pool.workers++;
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

static void post(offcut_task *task, void *context, long count)
{
    unsigned lanes = pool.wanted_workers < MOST_LANES ? pool.wanted_workers + 1 : MOST_LANES;
    pool.job = (struct pool_job){ .task = task, .context = context, .lane_count = lanes };
    (void)fegetenv(&pool.job.environment);
    for (long i = 0, begin = 0; i < lanes; begin = pool.lanes[i++].end) {
        atomic_store_explicit(&pool.lanes[i].next, begin, memory_order_relaxed);
        pool.lanes[i].end = begin + count / lanes + (i < count % lanes);
    }
    atomic_store_explicit(&pool.posted_at, nanoseconds(), memory_order_relaxed);
    atomic_store_explicit(&pool.gate, OPEN, memory_order_release);
    pool.jobs_posted++;
    if (pool.sleepers)
        wake_all(&pool.jobs_posted);
    if (pool.workers < pool.wanted_workers)
        start_workers();
}

/* Shuts the gate, and waits for those inside. Each has at most one task left, so the caller does not yield:
 * it could lose the core for much longer. */
static void finish(void)
{
    if (atomic_fetch_and(&pool.gate, ~OPEN) == OPEN)
        return;
    for (long long start = nanoseconds(); pool.gate && nanoseconds() - start < SPIN_NANOSECONDS;)
        relax();
    (void)atomic_fetch_or(&pool.gate, CALLER_SLEEPS);
    for (unsigned gate = pool.gate; gate != CALLER_SLEEPS; gate = pool.gate)
        (void)sleep_on(&pool.gate, gate, NULL);
}

static bool spread(offcut_task *task, void *context, long count)
{
    if (count < 2 || atomic_exchange(&pool.taken, true)) {
        for (long index = 0; index < count; index++)
            task(context, index);
        return count < 2;
    }
    tell_sanitizer(__tsan_release, &pool.job);
    post(task, context, count);
    work(0);
    finish();
    tell_sanitizer(__tsan_acquire, &pool.gate);
    atomic_store_explicit(&pool.taken, false, memory_order_release);
    return true;
}

/* A child process has none of the workers. */
static void after_fork_in_child(void)
{
    pool.gate = 0;
    pool.workers = 0;
    pool.sleepers = 0;
    pool.taken = false;
}

static bool open_pool(struct offcut_device_facts *facts, struct offcut_error *err)
{
    (void)err;
    uint32_t available = offcut_processors_available("", &pool.cores);
    if (!facts->threads)
        facts->threads = available;
    facts->is_cpu = true;
    pool.wanted_workers = pthread_atfork(NULL, NULL, after_fork_in_child) == 0 ? facts->threads - 1 : 0;
    return true;
}

const struct offcut_plugin offcut_plugin = { .version = OFFCUT_PLUGIN_VERSION,
                                             .open = open_pool,
                                             .spread = spread };
