/* The waiting thread does all the bookkeeping: it takes tokens, starts workers, joins them and gives their
 * tokens back. A worker keeps its token for as long as tasks are waiting and there is memory for them.
 * One task may always run, so a command never needs more memory to go on than the stock compiler would. */
#include "exec/scheduler.h"

#include "base/process_tree.h"
#include "exec/memory.h"
#include "exec/tokens.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    TICK_MS = 200,
    SLOT_RETRY_MS = 15,
    MOST_RESTARTS = 2,
    RESTART_PATIENCE_SECONDS = 10,
    CHILDREN_AT_ONCE = 256
};

struct worker {
    struct offcut_pool *pool;
    struct offcut_task *first;
    pthread_t thread;
    pid_t child;   /* 0 if none */
    uint32_t lane; /* its row in the timeline */
    bool has_token, away, finished;
    bool shares; /* the processors of those with tokens, until one hands its token over */
    enum { RESTART_NONE, RESTART_WAITING, RESTART_RUNNING } restart;
    uint64_t resident; /* the child's bytes, at the last tick */
    struct offcut_job_node node;
    struct worker *next;
};

struct offcut_pool {
    pthread_mutex_t lock;             /* guards this paragraph, and the workers' fields */
    struct offcut_task *waiting;      /* a skew heap */
    struct offcut_task *waiting_away; /* another */
    uint32_t away_room;               /* how many more of those may run */
    uint64_t turns;
    uint32_t may_share; /* how many of the waiting tasks do */
    struct worker *workers;
    bool cancelled;
    json_t *timeline;
    struct offcut_job_graph graph;
    struct offcut_tokens tokens;
    struct offcut_memory memory;
    uint32_t ceiling; /* on tasks at once; it falls when a program is killed */

    const struct offcut_strv *env;
    int signal_fd, wake_fd;
    sigset_t previous_mask;
    struct offcut_pool_summary summary;
    void (*tick)(void *owner);
    void *owner;
};

bool offcut_pool_open(uint32_t jobs, uint64_t job_memory, void (*tick)(void *owner), void *owner,
                      struct offcut_pool **out, struct offcut_error *err)
{
    /* SIGXFSZ is here so that a cache entry past the file size limit is a failed write, not our end. */
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ };
    struct offcut_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return offcut_fail_memory(err);
    offcut_tokens_open(&pool->tokens, jobs);
    offcut_memory_open(&pool->memory, job_memory);
    pool->ceiling = UINT32_MAX;
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < OFFCUT_COUNT(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&mask, signals[i]);
    }
    pthread_mutex_init(&pool->lock, NULL);
    pthread_sigmask(SIG_BLOCK, &mask, &pool->previous_mask);
    pool->signal_fd = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);
    pool->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    pool->timeline = json_array();
    pool->tick = tick;
    pool->owner = owner;
    if (pool->signal_fd < 0 || pool->wake_fd < 0) {
        offcut_error_set_errno(err, "job pool", "open a descriptor");
        json_decref(offcut_pool_close(pool).timeline);
        return false;
    }
    *out = pool;
    return true;
}

static void wake(const struct offcut_pool *pool)
{
    (void)eventfd_write(pool->wake_fd, 1);
}

/* Of equal priorities, the task that was submitted first is on top. */
static struct offcut_task *merge(struct offcut_task *a, struct offcut_task *b)
{
    struct offcut_task *top = NULL, **link = &top;
    while (a && b) {
        bool a_first = a->priority != b->priority ? a->priority > b->priority : a->turn < b->turn;
        struct offcut_task *first = a_first ? a : b;
        b = a_first ? b : a;
        a = first->right;
        first->right = first->left;
        *link = first;
        link = &first->left;
    }
    *link = a ? a : b;
    return top;
}

/* The next six need the lock. */

static void drop_first_task(struct offcut_pool *pool, struct offcut_task **queue)
{
    pool->may_share -= (*queue)->may_share;
    *queue = merge((*queue)->left, (*queue)->right);
}

/* NULL for the waiting thread. */
static struct worker *this_worker(const struct offcut_pool *pool)
{
    struct worker *worker = pool->workers;
    while (worker && !pthread_equal(worker->thread, pthread_self()))
        worker = worker->next;
    return worker;
}

struct load {
    uint32_t running, restarts_waiting, restarts_running;
    uint64_t memory_to_come;
};

/* Of the workers that hold or share tokens, but for `except`. */
static struct load measure_load(const struct offcut_pool *pool, const struct worker *except)
{
    struct load load = { 0 };
    for (const struct worker *worker = pool->workers; worker; worker = worker->next) {
        if (worker == except || worker->finished || !(worker->has_token || worker->shares))
            continue;
        load.restarts_waiting += worker->restart == RESTART_WAITING;
        load.restarts_running += worker->restart == RESTART_RUNNING;
        if (worker->restart != RESTART_WAITING) {
            load.running++;
            load.memory_to_come +=
                offcut_memory_to_come(&pool->memory, worker->node.priority, worker->resident);
        }
    }
    return load;
}

/* Whether the first waiting task may start on a token. `taker` is the worker that would run it, or NULL. */
static bool admits(struct offcut_pool *pool, const struct worker *taker)
{
    struct load load = measure_load(pool, taker);
    struct offcut_task *task = pool->waiting;
    /* Published first, so that two launchers cannot both count on the same room. */
    offcut_memory_publish(&pool->memory,
                          load.memory_to_come + offcut_memory_to_come(&pool->memory, task->priority, 0));
    if (!load.restarts_waiting && !load.restarts_running && load.running < pool->ceiling &&
        (load.running == 0 || offcut_memory_suffices(&pool->memory)))
        return true;
    offcut_memory_publish(&pool->memory, load.memory_to_come);
    pool->summary.held_back += !task->held_back;
    task->held_back = true;
    return false;
}

static void observe_children(struct offcut_pool *pool)
{
    for (struct worker *worker = pool->workers; worker; worker = worker->next) {
        worker->resident = worker->child ? offcut_resident_bytes(worker->child) : 0;
        offcut_memory_observe(&pool->memory, worker->node.priority, worker->resident);
    }
    offcut_memory_publish(&pool->memory, measure_load(pool, NULL).memory_to_come);
}

/* The task that the worker goes on with, or NULL. */
static struct offcut_task *next_task(struct offcut_pool *pool, struct worker *worker)
{
    worker->shares = false;
    for (struct worker *other = pool->workers; other && worker->has_token; other = other->next) {
        if (other->shares) {
            other->shares = worker->has_token = false;
            other->has_token = true;
        }
    }
    struct offcut_task *task =
        worker->has_token && pool->waiting && admits(pool, worker) ? pool->waiting : NULL;
    if (task)
        drop_first_task(pool, &pool->waiting);
    worker->finished = !task;
    return task;
}

void offcut_pool_set_environment(struct offcut_pool *pool, const struct offcut_strv *env)
{
    pool->env = env;
}

void offcut_pool_allow_away(struct offcut_pool *pool, uint32_t most)
{
    pthread_mutex_lock(&pool->lock);
    pool->away_room = most;
    pthread_mutex_unlock(&pool->lock);
}

void offcut_pool_submit(struct offcut_pool *pool, struct offcut_task *task)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->cancelled) {
        const struct worker *worker = this_worker(pool);
        task->submitted = worker ? offcut_job_graph_mark(&worker->node) : (struct offcut_job_mark){ 0 };
        task->left = task->right = NULL;
        task->turn = pool->turns++;
        task->held_back = false;
        pool->may_share += task->may_share;
        struct offcut_task **queue = task->away ? &pool->waiting_away : &pool->waiting;
        *queue = merge(*queue, task);
    }
    pthread_mutex_unlock(&pool->lock);
    wake(pool);
}

void offcut_pool_cancel(struct offcut_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pid_t children[CHILDREN_AT_ONCE];
    size_t count = 0;
    for (const struct worker *worker = pool->workers; worker && !pool->cancelled; worker = worker->next) {
        if (worker->child)
            children[count++] = worker->child;
        if (count == CHILDREN_AT_ONCE || !worker->next) {
            offcut_process_end_trees(children, count);
            count = 0;
        }
    }
    pool->cancelled = true;
    pool->waiting = pool->waiting_away = NULL;
    pthread_mutex_unlock(&pool->lock);
}

bool offcut_pool_cancelled(struct offcut_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    bool cancelled = pool->cancelled;
    pthread_mutex_unlock(&pool->lock);
    return cancelled;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct offcut_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    for (struct offcut_task *task = worker->first; task; task = next_task(pool, worker)) {
        offcut_job_graph_begin(&pool->graph, &worker->node, task->priority, task->light || task->away,
                               task->submitted);
        pthread_mutex_unlock(&pool->lock);
        task->run(task->owner);
        pthread_mutex_lock(&pool->lock);
        offcut_job_graph_end(&pool->graph, &worker->node);
    }
    pthread_mutex_unlock(&pool->lock);
    wake(pool);
    return NULL;
}

/* The next six need the lock. */

static uint32_t count_sharers(const struct offcut_pool *pool)
{
    uint32_t count = 0;
    for (const struct worker *worker = pool->workers; worker; worker = worker->next)
        count += worker->shares;
    return count;
}

static void count_jobs(struct offcut_pool *pool)
{
    uint32_t jobs = pool->tokens.held + count_sharers(pool);
    if (jobs > pool->summary.most_jobs)
        pool->summary.most_jobs = jobs;
}

/* Three long tasks take two rounds on two processors, or one and a half if they share them. Only processors
 * that no other launcher uses are shared, and never a limit that the user or make has set. */
static bool can_share(const struct offcut_pool *pool)
{
    return pool->waiting->may_share && pool->tokens.source == OFFCUT_TOKENS_SLOTS &&
           pool->tokens.held == pool->tokens.limit &&
           pool->may_share + count_sharers(pool) < pool->tokens.limit;
}

static bool start_worker(struct offcut_pool *pool, struct offcut_task **queue, bool has_token, bool shares)
{
    struct worker *worker = calloc(1, sizeof *worker), **link = &pool->workers;
    if (!worker)
        return false;
    *worker = (struct worker){ .pool = pool,
                               .first = *queue,
                               .away = (*queue)->away,
                               .has_token = has_token,
                               .shares = shares,
                               .node.priority = (*queue)->priority };
    for (; *link && (*link)->lane == worker->lane; link = &(*link)->next)
        worker->lane++;
    if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
        free(worker);
        return false;
    }
    drop_first_task(pool, queue);
    worker->next = *link;
    *link = worker;
    return true;
}

enum shortage { SHORT_OF_NOTHING, SHORT_OF_TOKENS, SHORT_OF_MEMORY, SHORT_OF_THREADS };

static enum shortage start_workers(struct offcut_pool *pool)
{
    for (; pool->waiting_away && pool->away_room > 0; pool->away_room--)
        if (!start_worker(pool, &pool->waiting_away, false, false))
            return SHORT_OF_THREADS;
    while (pool->waiting) {
        bool needs_token = !pool->waiting->light;
        bool has_token = needs_token && offcut_tokens_take(&pool->tokens);
        if (needs_token && !has_token && !can_share(pool))
            return SHORT_OF_TOKENS;
        bool admitted = !needs_token || admits(pool, NULL);
        if (!admitted || !start_worker(pool, &pool->waiting, has_token, needs_token && !has_token)) {
            if (has_token)
                offcut_tokens_give_back(&pool->tokens);
            return admitted ? SHORT_OF_THREADS : SHORT_OF_MEMORY;
        }
        count_jobs(pool);
    }
    offcut_memory_publish(&pool->memory, measure_load(pool, NULL).memory_to_come);
    return SHORT_OF_NOTHING;
}

static void join_finished(struct offcut_pool *pool)
{
    for (struct worker **link = &pool->workers; *link;) {
        struct worker *worker = *link;
        if (!worker->finished) {
            link = &worker->next;
            continue;
        }
        pthread_join(worker->thread, NULL);
        if (worker->has_token)
            offcut_tokens_give_back(&pool->tokens);
        pool->away_room += worker->away;
        *link = worker->next;
        free(worker);
    }
}

static void read_signals(struct offcut_pool *pool)
{
    for (struct signalfd_siginfo info; read(pool->signal_fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo != SIGXFSZ) {
            pool->summary.signal = (int)info.ssi_signo;
            offcut_pool_cancel(pool);
        }
    }
}

bool offcut_pool_wait(struct offcut_pool *pool)
{
    for (double last_tick = offcut_now();;) {
        read_signals(pool);
        pthread_mutex_lock(&pool->lock);
        bool ticks = offcut_now() - last_tick >= TICK_MS / 1e3;
        join_finished(pool);
        if (ticks)
            observe_children(pool);
        enum shortage shortage = start_workers(pool);
        bool wants_token = shortage == SHORT_OF_TOKENS;
        bool stuck = shortage == SHORT_OF_THREADS && !pool->workers,
             done = !pool->workers && !pool->waiting && !pool->waiting_away;
        pool->graph.phase += done;
        bool below_limit = pool->tokens.held < pool->tokens.limit;
        pthread_mutex_unlock(&pool->lock);
        pool->summary.lacked_threads |= stuck;
        if (stuck)
            offcut_pool_cancel(pool);
        if (stuck || done)
            return !offcut_pool_cancelled(pool);
        if (ticks)
            last_tick = offcut_now();
        if (ticks && pool->tick)
            pool->tick(pool->owner);

        enum offcut_token_source source = pool->tokens.source;
        struct pollfd fds[] = {
            { pool->signal_fd, POLLIN, 0 },
            { pool->wake_fd, POLLIN, 0 },
            { wants_token && source == OFFCUT_TOKENS_JOBSERVER ? pool->tokens.fd : -1, POLLIN, 0 },
        };
        bool wants_slot = wants_token && source == OFFCUT_TOKENS_SLOTS && below_limit;
        (void)poll(fds, OFFCUT_COUNT(fds), wants_slot ? SLOT_RETRY_MS : TICK_MS);
        eventfd_t count;
        (void)eventfd_read(pool->wake_fd, &count);
    }
}

bool offcut_pool_perform(struct offcut_pool *pool, void (*run)(void *owner), void *owner, bool light)
{
    struct offcut_task task = { .run = run, .owner = owner, .light = light };
    offcut_pool_submit(pool, &task);
    return offcut_pool_wait(pool);
}

uint32_t offcut_pool_borrow(struct offcut_pool *pool, uint32_t most, uint32_t sharers)
{
    sharers += sharers == 0;
    pthread_mutex_lock(&pool->lock);
    uint32_t taken = 0;
    while (!pool->waiting && taken / sharers < most && offcut_tokens_take(&pool->tokens))
        taken++;
    uint32_t share = taken / sharers;
    for (; taken > share; taken--)
        offcut_tokens_give_back(&pool->tokens);
    count_jobs(pool);
    pthread_mutex_unlock(&pool->lock);
    return share;
}

void offcut_pool_return(struct offcut_pool *pool, uint32_t borrowed)
{
    pthread_mutex_lock(&pool->lock);
    while (borrowed-- > 0)
        offcut_tokens_give_back(&pool->tokens);
    pthread_mutex_unlock(&pool->lock);
    wake(pool);
}

uint32_t offcut_pool_tokens_held(struct offcut_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    uint32_t held = pool->tokens.held;
    pthread_mutex_unlock(&pool->lock);
    return held;
}

/* Takes over `details`. */
static void add_event(struct offcut_pool *pool, const char *label, double start, double program_seconds,
                      json_t *details)
{
    json_int_t begin = (json_int_t)(start * 1e6), end = (json_int_t)(offcut_now() * 1e6);
    pthread_mutex_lock(&pool->lock);
    (void)json_array_append_new(pool->timeline, json_pack("{s:o, s:s, s:I, s:I, s:i, s:i, s:o}", "name",
                                                          offcut_json_text(label), "ph", "X", "ts", begin,
                                                          "dur", end - begin, "pid", (int)getpid(), "tid",
                                                          (int)this_worker(pool)->lane + 1, "args", details));
    offcut_job_graph_note(&pool->graph, &this_worker(pool)->node, label, program_seconds);
    pthread_mutex_unlock(&pool->lock);
}

void offcut_pool_note(struct offcut_pool *pool, const char *label, double start)
{
    add_event(pool, label, start, 0, json_object());
}

bool offcut_pool_arrive(struct offcut_pool *pool, atomic_uint *unfinished)
{
    pthread_mutex_lock(&pool->lock);
    bool last = --*unfinished == 0;
    struct worker *worker = this_worker(pool);
    if (worker)
        offcut_job_graph_arrive(&pool->graph, &worker->node, unfinished, last);
    pthread_mutex_unlock(&pool->lock);
    return last;
}

double offcut_pool_task_seconds(struct offcut_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    double seconds = offcut_job_graph_mark(&this_worker(pool)->node).cpu_seconds;
    pthread_mutex_unlock(&pool->lock);
    return seconds;
}

static void set_child(struct offcut_pool *pool, pid_t child)
{
    pthread_mutex_lock(&pool->lock);
    this_worker(pool)->child = child;
    this_worker(pool)->resident = 0;
    if (child && pool->cancelled)
        offcut_process_end_trees(&child, 1);
    pthread_mutex_unlock(&pool->lock);
}

static bool start_program(const struct offcut_pool *pool, struct offcut_command command,
                          struct offcut_process *out, struct offcut_error *err)
{
    struct offcut_strv env = { 0 };
    if (command.env)
        offcut_strv_extend(&env, command.env);
    if (pool->env)
        offcut_strv_extend(&env, pool->env);
    command.env = &env;
    bool ok = offcut_process_start(&command, out, err);
    offcut_strv_free(&env);
    return ok;
}

static bool run_once(struct offcut_pool *pool, const char *label, const struct offcut_command *command,
                     struct offcut_exit *out, struct offcut_error *err)
{
    double start = offcut_now();
    struct offcut_process process;
    if (!offcut_pool_cancelled(pool)) {
        if (!start_program(pool, *command, &process, err))
            return false;
        set_child(pool, process.pid);
        offcut_process_drain(command, &process);
        set_child(pool, 0); /* Before reaping, so that the pid is never another process's. */
        *out = offcut_process_reap(&process);
        add_event(pool, label, start, out->cpu_seconds, json_pack("{s:f}", "cpu_seconds", out->cpu_seconds));
    }
    return !offcut_pool_cancelled(pool) || offcut_fail(err, OFFCUT_ETOOL, "the build was cancelled");
}

/* Lets the running tasks end, and starts no others. Other programs get a while to free memory too. */
static void wait_to_run_alone(struct offcut_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct worker *worker = this_worker(pool);
    uint32_t half = (measure_load(pool, worker).running + 1) / 2;
    if (half < pool->ceiling)
        pool->ceiling = half ? half : 1;
    pool->summary.restarted++;
    worker->restart = RESTART_WAITING;
    for (double alone_since = offcut_now(); !pool->cancelled;) {
        if (measure_load(pool, worker).running > 0) {
            alone_since = offcut_now();
        } else {
            offcut_memory_publish(&pool->memory,
                                  offcut_memory_to_come(&pool->memory, worker->node.priority, 0));
            if (offcut_memory_suffices(&pool->memory) ||
                offcut_now() - alone_since > RESTART_PATIENCE_SECONDS)
                break;
            offcut_memory_publish(&pool->memory, 0);
        }
        pthread_mutex_unlock(&pool->lock);
        (void)poll(NULL, 0, TICK_MS);
        pthread_mutex_lock(&pool->lock);
    }
    worker->restart = RESTART_RUNNING;
    pthread_mutex_unlock(&pool->lock);
}

/* Falling back after a kill would need more memory, not less, and give other bytes than a clean build. The
 * status is the same if a wrapper script's child was killed. */
bool offcut_pool_run(struct offcut_pool *pool, const char *label, const struct offcut_command *command,
                     struct offcut_exit *out, struct offcut_error *err)
{
    size_t printed = command->out ? command->out->size : 0, logged = command->log ? command->log->size : 0;
    bool ok = run_once(pool, label, command, out, err);
    for (int restarts = 0; ok && out->status == 128 + SIGKILL && restarts < MOST_RESTARTS; restarts++) {
        if (command->out)
            offcut_buf_resize(command->out, printed);
        if (command->log)
            offcut_buf_resize(command->log, logged);
        wait_to_run_alone(pool);
        ok = run_once(pool, label, command, out, err);
    }
    pthread_mutex_lock(&pool->lock);
    this_worker(pool)->restart = RESTART_NONE;
    pthread_mutex_unlock(&pool->lock);
    return ok;
}

struct offcut_pool_summary offcut_pool_close(struct offcut_pool *pool)
{
    if (!pool)
        return (struct offcut_pool_summary){ 0 };
    if (pool->signal_fd >= 0) {
        read_signals(pool);
        close(pool->signal_fd);
    }
    if (pool->wake_fd >= 0)
        close(pool->wake_fd);
    struct offcut_pool_summary summary = pool->summary;
    summary.job_source = offcut_tokens_describe(&pool->tokens);
    summary.timeline = pool->timeline;
    (void)json_array_append_new(summary.timeline, offcut_job_graph_close(&pool->graph));
    offcut_memory_close(&pool->memory);
    offcut_tokens_close(&pool->tokens);
    pthread_sigmask(SIG_SETMASK, &pool->previous_mask, NULL);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
    return summary;
}
