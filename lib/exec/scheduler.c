/* The thread that runs the graph does all the bookkeeping: it takes tokens, starts workers, joins them and
 * gives their tokens back. A worker keeps its token for as long as jobs are ready and there is memory for
 * them. One job may always run, so a command never needs more memory than the stock compiler would. */
#include "exec/scheduler.h"

#include "base/process_tree.h"
#include "exec/memory.h"
#include "exec/tokens.h"

#include <poll.h>
#include <signal.h>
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
    struct offcut_scheduler *scheduler;
    struct offcut_job *job;
    pthread_t thread;
    pid_t child;                /* 0 if none */
    uint32_t lane;              /* its row in the trace */
    enum offcut_job_kind queue; /* that it was started for; a local worker holds a token, or shares */
    uint32_t borrowed;          /* further tokens */
    bool shares;                /* the processors of those with tokens, until one hands its token over */
    bool confined, finished;
    cpu_set_t cpus; /* from before it was confined */
    enum { RESTART_NONE, RESTART_WAITING, RESTART_RUNNING } restart;
    uint64_t resident; /* the child's bytes, at the last tick */
    double longest;    /* CPU seconds of a program of this job */
    struct worker *next;
};

/* The graph's lock guards this, and the workers' fields. */
struct offcut_scheduler {
    struct offcut_job_graph *graph;
    struct offcut_scheduler_options options;
    struct worker *workers;
    atomic_bool cancelled;
    struct offcut_tokens tokens;
    struct offcut_memory memory;
    uint32_t sharers;
    uint32_t ceiling;                   /* on jobs at once; it falls when a program is killed */
    const struct offcut_job *held_back; /* the latest */
    int signal_fd;
    sigset_t previous_mask;
    struct offcut_scheduler_summary summary;
    struct offcut_trace_span **last_span;
};

bool offcut_scheduler_open(struct offcut_job_graph *graph, const struct offcut_scheduler_options *options,
                           struct offcut_scheduler **out, struct offcut_error *err)
{
    /* SIGXFSZ is here so that a cache entry past the file size limit is a failed write, not our end. */
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ };
    struct offcut_scheduler *self = *out = offcut_arena_new(graph->arena, 1, sizeof *self);
    if (!self)
        return offcut_fail_memory(err);
    *self = (struct offcut_scheduler){
        .graph = graph, .options = *options, .ceiling = UINT32_MAX, .last_span = &self->summary.spans
    };
    offcut_tokens_open(&self->tokens, options->jobs);
    offcut_memory_open(&self->memory, options->job_memory);
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < OFFCUT_COUNT(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&mask, signals[i]);
    }
    pthread_sigmask(SIG_BLOCK, &mask, &self->previous_mask);
    self->signal_fd = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);
    graph->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return (self->signal_fd >= 0 && graph->wake_fd >= 0) ||
           offcut_fail_errno(err, "scheduler", "open a descriptor");
}

static void lock(const struct offcut_scheduler *self)
{
    pthread_mutex_lock(&self->graph->lock);
}

static void unlock(const struct offcut_scheduler *self)
{
    pthread_mutex_unlock(&self->graph->lock);
}

/* A job that ran out of memory may have left anything behind, so nothing follows it. */
bool offcut_scheduler_is_cancelled(const struct offcut_scheduler *self)
{
    return self->cancelled || self->graph->arena->failed;
}

/* The functions from here to work() need the lock. */

static void cancel(struct offcut_scheduler *self)
{
    if (atomic_exchange(&self->cancelled, true))
        return;
    pid_t children[CHILDREN_AT_ONCE];
    size_t count = 0;
    for (const struct worker *worker = self->workers; worker; worker = worker->next) {
        if (worker->child)
            children[count++] = worker->child;
        if (count == CHILDREN_AT_ONCE || !worker->next) {
            offcut_process_end_trees(children, count);
            count = 0;
        }
    }
}

static struct worker *this_worker(const struct offcut_scheduler *self)
{
    struct worker *worker = self->workers;
    while (!pthread_equal(worker->thread, pthread_self()))
        worker = worker->next;
    return worker;
}

struct worker_load {
    uint32_t running, restarting;
    uint64_t memory_to_come;
};

/* Of the workers that hold tokens, but for `except`. */
static struct worker_load measure_load(const struct offcut_scheduler *self, const struct worker *except)
{
    struct worker_load load = { 0 };
    for (const struct worker *worker = self->workers; worker; worker = worker->next) {
        if (worker == except || worker->finished || worker->queue != OFFCUT_JOB_LOCAL)
            continue;
        load.restarting += worker->restart != RESTART_NONE;
        if (worker->restart != RESTART_WAITING) {
            load.running++;
            if (worker->job->kind != OFFCUT_JOB_LIGHT)
                load.memory_to_come +=
                    offcut_memory_to_come(&self->memory, worker->job->priority, worker->resident);
        }
    }
    return load;
}

/* Whether the first local job may start on a token. `taker` is the worker that would run it, or NULL. */
static bool admits(struct offcut_scheduler *self, const struct worker *taker)
{
    struct worker_load load = measure_load(self, taker);
    const struct offcut_job *job = self->graph->ready[OFFCUT_JOB_LOCAL];
    /* Published first, so that two launchers cannot both count on the same room. */
    offcut_memory_publish(&self->memory,
                          load.memory_to_come + offcut_memory_to_come(&self->memory, job->priority, 0));
    if (!load.restarting && load.running < self->ceiling &&
        (load.running == 0 || offcut_memory_suffices(&self->memory)))
        return true;
    offcut_memory_publish(&self->memory, load.memory_to_come);
    self->summary.held_back += self->held_back != job;
    self->held_back = job;
    return false;
}

static void observe_children(struct offcut_scheduler *self)
{
    for (struct worker *worker = self->workers; worker; worker = worker->next) {
        worker->resident = worker->child ? offcut_resident_bytes(worker->child) : 0;
        if (worker->job->kind != OFFCUT_JOB_LIGHT)
            offcut_memory_observe(&self->memory, worker->job->priority, worker->resident);
    }
    offcut_memory_publish(&self->memory, measure_load(self, NULL).memory_to_come);
}

static bool has_ready(const struct offcut_scheduler *self, enum offcut_job_kind queue)
{
    return self->graph->ready[queue] && !offcut_scheduler_is_cancelled(self);
}

static struct worker *find_sharer(const struct offcut_scheduler *self)
{
    struct worker *worker = self->workers;
    while (worker && (!worker->shares || worker->finished))
        worker = worker->next;
    return worker;
}

/* Any worker takes light jobs, so that a token is not lost to another launcher over one. */
static bool take_next_job(struct offcut_scheduler *self, struct worker *worker)
{
    struct worker *sharer = worker->queue == OFFCUT_JOB_LOCAL && !worker->shares ? find_sharer(self) : NULL;
    if (sharer) {
        sharer->shares = false;
        worker->shares = true;
    }
    enum offcut_job_kind queue = has_ready(self, OFFCUT_JOB_LIGHT) ? OFFCUT_JOB_LIGHT : worker->queue;
    if (worker->shares || !has_ready(self, queue) || (queue == OFFCUT_JOB_LOCAL && !admits(self, worker)))
        worker->finished = true;
    else
        worker->job = offcut_job_graph_take(self->graph, queue);
    return !worker->finished;
}

static void add_span(const struct worker *worker, struct offcut_trace_span span)
{
    struct offcut_scheduler *self = worker->scheduler;
    if (!(*self->last_span = offcut_arena_new(self->graph->arena, 1, sizeof span)))
        return;
    span.end = offcut_now();
    span.lane = worker->lane;
    **self->last_span = span;
    self->last_span = &(*self->last_span)->next;
}

static void run_job(struct worker *worker)
{
    struct offcut_scheduler *self = worker->scheduler;
    struct offcut_job *job = worker->job;
    double start = offcut_now();
    offcut_job_graph_begin(job);
    unlock(self);
    bool ok = job->run(job->owner);
    if (worker->confined)
        (void)sched_setaffinity(0, sizeof worker->cpus, &worker->cpus);
    lock(self);
    if (!ok)
        cancel(self);
    for (worker->confined = false; worker->borrowed > 0; worker->borrowed--)
        offcut_tokens_give_back(&self->tokens);
    if (!job->longest_program)
        add_span(worker, (struct offcut_trace_span){ .label = job->label, .start = start });
    offcut_job_graph_end(job);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct offcut_scheduler *self = worker->scheduler;
    lock(self);
    do {
        run_job(worker);
        (void)eventfd_write(self->graph->wake_fd, 1);
    } while (take_next_job(self, worker));
    unlock(self);
    return NULL;
}

/* The next six need the lock. */

static void count_jobs(struct offcut_scheduler *self)
{
    if (self->tokens.held + self->sharers > self->summary.most_jobs)
        self->summary.most_jobs = self->tokens.held + self->sharers;
}

/* Nine long jobs take two rounds on eight processors, or little more than one if they share them. Only
 * processors that no other launcher uses are shared, and never a limit that the user or make has set. */
static bool can_share(const struct offcut_scheduler *self)
{
    return self->graph->ready[OFFCUT_JOB_LOCAL]->may_share && self->tokens.source == OFFCUT_TOKENS_SLOTS &&
           self->tokens.held == self->tokens.limit &&
           self->graph->ready_to_share + self->sharers < self->tokens.limit;
}

static bool start_worker(struct offcut_scheduler *self, enum offcut_job_kind queue, bool shares)
{
    struct worker *worker = offcut_arena_new(self->graph->arena, 1, sizeof *worker), **link = &self->workers;
    if (!worker)
        return false;
    *worker = (struct worker){
        .scheduler = self, .job = self->graph->ready[queue], .queue = queue, .shares = shares
    };
    for (; *link && (*link)->lane == worker->lane; link = &(*link)->next)
        worker->lane++;
    if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
        offcut_arena_release(self->graph->arena, worker);
        return false;
    }
    (void)offcut_job_graph_take(self->graph, queue);
    self->sharers += shares;
    worker->next = *link;
    *link = worker;
    return true;
}

enum shortage { SHORT_OF_NOTHING, SHORT_OF_TOKENS, SHORT_OF_MEMORY, SHORT_OF_THREADS };

/* A token that it has to wait for is not idle. */
static void admit_spare(struct offcut_scheduler *self)
{
    struct offcut_job **spare = offcut_job_graph_find_spare(self->graph);
    if (!spare || offcut_scheduler_is_cancelled(self) || !offcut_memory_suffices(&self->memory) ||
        !offcut_tokens_take(&self->tokens))
        return;
    offcut_job_graph_admit_spare(spare);
    if (admits(self, NULL) && start_worker(self, OFFCUT_JOB_LOCAL, false))
        count_jobs(self);
    else
        offcut_tokens_give_back(&self->tokens);
}

static enum shortage start_workers(struct offcut_scheduler *self)
{
    while (has_ready(self, OFFCUT_JOB_LIGHT))
        if (!start_worker(self, OFFCUT_JOB_LIGHT, false))
            return SHORT_OF_THREADS;
    for (; has_ready(self, OFFCUT_JOB_REMOTE) && self->options.remote_jobs > 0; self->options.remote_jobs--)
        if (!start_worker(self, OFFCUT_JOB_REMOTE, false))
            return SHORT_OF_THREADS;
    admit_spare(self);
    while (has_ready(self, OFFCUT_JOB_LOCAL)) {
        bool shares = !offcut_tokens_take(&self->tokens);
        if (shares && !can_share(self))
            return SHORT_OF_TOKENS;
        bool admitted = admits(self, NULL);
        if (!admitted || !start_worker(self, OFFCUT_JOB_LOCAL, shares)) {
            if (!shares)
                offcut_tokens_give_back(&self->tokens);
            return admitted ? SHORT_OF_THREADS : SHORT_OF_MEMORY;
        }
        count_jobs(self);
    }
    offcut_memory_publish(&self->memory, measure_load(self, NULL).memory_to_come);
    return SHORT_OF_NOTHING;
}

static void join_finished(struct offcut_scheduler *self)
{
    for (struct worker **link = &self->workers; *link;) {
        struct worker *worker = *link;
        if (!worker->finished) {
            link = &worker->next;
            continue;
        }
        pthread_join(worker->thread, NULL);
        self->sharers -= worker->shares;
        if (worker->queue == OFFCUT_JOB_LOCAL && !worker->shares)
            offcut_tokens_give_back(&self->tokens);
        self->options.remote_jobs += worker->queue == OFFCUT_JOB_REMOTE;
        *link = worker->next;
        offcut_arena_release(self->graph->arena, worker);
    }
}

void offcut_scheduler_cancel(struct offcut_scheduler *self)
{
    lock(self);
    cancel(self);
    unlock(self);
}

static void read_signals(struct offcut_scheduler *self)
{
    for (struct signalfd_siginfo info; read(self->signal_fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo != SIGXFSZ) {
            self->summary.signal = (int)info.ssi_signo;
            offcut_scheduler_cancel(self);
        }
    }
}

static bool conclude(const struct offcut_scheduler *self, enum shortage shortage, struct offcut_error *err)
{
    if (!offcut_arena_ok(self->graph->arena, err))
        return false;
    return (!self->cancelled && self->graph->root.open == 0) ||
           offcut_fail(err, OFFCUT_ETOOL, "%s",
                       self->cancelled                ? "the build was cancelled"
                       : shortage == SHORT_OF_THREADS ? "no thread could be started"
                                                      : "jobs wait for what never comes");
}

bool offcut_scheduler_run(struct offcut_scheduler *self, struct offcut_error *err)
{
    struct offcut_job_graph *graph = self->graph;
    offcut_job_graph_end(&graph->root);
    for (double last_tick = offcut_now();;) {
        read_signals(self);
        lock(self);
        bool ticks = offcut_now() - last_tick >= TICK_MS / 1e3;
        join_finished(self);
        if (ticks)
            observe_children(self);
        enum shortage shortage = start_workers(self);
        bool wants_token = shortage == SHORT_OF_TOKENS, idle = !self->workers && !wants_token;
        bool wants_slot = wants_token && self->tokens.source == OFFCUT_TOKENS_SLOTS &&
                          self->tokens.held < self->tokens.limit;
        uint32_t ended = graph->ended_count, added = graph->added_count;
        unlock(self);
        if (idle)
            return conclude(self, shortage, err);
        if (ticks)
            last_tick = offcut_now();
        if (ticks && self->options.progress)
            self->options.progress(self->options.owner, ended, added);
        struct pollfd fds[] = {
            { self->signal_fd, POLLIN, 0 },
            { graph->wake_fd, POLLIN, 0 },
            { wants_token && self->tokens.source == OFFCUT_TOKENS_JOBSERVER ? self->tokens.fd : -1, POLLIN,
              0 },
        };
        (void)poll(fds, OFFCUT_COUNT(fds), wants_slot ? SLOT_RETRY_MS : TICK_MS);
        eventfd_t count;
        (void)eventfd_read(graph->wake_fd, &count);
    }
}

/* Keeps this thread, and so its children, on the processor where it runs now. There is no need if we hold a
 * token for every processor. */
static bool confine(const struct offcut_scheduler *self, cpu_set_t *before)
{
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof *before, before) != 0 ||
        self->tokens.held >= (uint32_t)CPU_COUNT(before))
        return false;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)cpu, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

uint32_t offcut_scheduler_widen(struct offcut_scheduler *self, uint32_t most, uint32_t sharers)
{
    sharers += sharers == 0;
    lock(self);
    struct worker *worker = this_worker(self);
    uint32_t taken = 0;
    while (!has_ready(self, OFFCUT_JOB_LOCAL) && taken / sharers < most && offcut_tokens_take(&self->tokens))
        taken++;
    uint32_t share = taken / sharers;
    worker->borrowed += share;
    for (; taken > share; taken--)
        offcut_tokens_give_back(&self->tokens);
    count_jobs(self);
    worker->confined = worker->confined || (!worker->borrowed && confine(self, &worker->cpus));
    unlock(self);
    return share;
}

uint32_t offcut_scheduler_idle_tokens(struct offcut_scheduler *self, uint32_t most)
{
    lock(self);
    uint32_t taken = 0;
    while (!has_ready(self, OFFCUT_JOB_LOCAL) && taken < most && offcut_tokens_take(&self->tokens))
        taken++;
    for (uint32_t i = 0; i < taken; i++)
        offcut_tokens_give_back(&self->tokens);
    unlock(self);
    return taken;
}

void offcut_scheduler_stop(struct offcut_scheduler *self, struct offcut_job *job)
{
    if (!job)
        return;
    lock(self);
    job->is_stopped = true;
    for (const struct worker *worker = self->workers; worker; worker = worker->next)
        if (worker->job == job && worker->child)
            offcut_process_end_trees(&worker->child, 1);
    unlock(self);
}

static void set_child(struct worker *worker, pid_t child)
{
    lock(worker->scheduler);
    worker->child = child;
    worker->resident = 0;
    if (child && (worker->scheduler->cancelled || worker->job->is_stopped))
        offcut_process_end_trees(&child, 1);
    unlock(worker->scheduler);
}

static bool spawn_once(struct worker *worker, const char *label, const struct offcut_command *command,
                       struct offcut_exit *out, struct offcut_error *err)
{
    struct offcut_scheduler *self = worker->scheduler;
    double start = offcut_now();
    struct offcut_process process;
    if (!offcut_scheduler_is_cancelled(self) && !worker->job->is_stopped) {
        if (!offcut_process_start(command, &process, err))
            return false;
        set_child(worker, process.pid);
        offcut_process_drain(command, &process);
        set_child(worker, 0); /* Before reaping, so that the pid is never another process's. */
        *out = offcut_process_reap(&process);
        lock(self);
        add_span(worker, (struct offcut_trace_span){ label, start, .is_program = true,
                                                     .cpu_seconds = out->cpu_seconds });
        worker->job->cpu_seconds += out->cpu_seconds;
        if (!worker->job->longest_program || out->cpu_seconds > worker->longest) {
            worker->job->longest_program = label;
            worker->longest = out->cpu_seconds;
        }
        unlock(self);
    }
    return offcut_arena_ok(self->graph->arena, err) &&
           (!self->cancelled || offcut_fail(err, OFFCUT_ETOOL, "the build was cancelled")) &&
           (!worker->job->is_stopped || offcut_fail(err, OFFCUT_ETOOL, "%s was stopped", label));
}

/* Lets the running jobs end, and starts no others. Other programs get a while to free memory too. */
static void wait_to_run_alone(struct worker *worker)
{
    struct offcut_scheduler *self = worker->scheduler;
    lock(self);
    uint32_t half = (measure_load(self, worker).running + 1) / 2;
    if (half < self->ceiling)
        self->ceiling = half ? half : 1;
    self->summary.restarted++;
    worker->restart = RESTART_WAITING;
    for (double alone_since = offcut_now(); !offcut_scheduler_is_cancelled(self);) {
        if (measure_load(self, worker).running > 0) {
            alone_since = offcut_now();
        } else {
            offcut_memory_publish(&self->memory,
                                  offcut_memory_to_come(&self->memory, worker->job->priority, 0));
            if (offcut_memory_suffices(&self->memory) ||
                offcut_now() - alone_since > RESTART_PATIENCE_SECONDS)
                break;
            offcut_memory_publish(&self->memory, 0);
        }
        unlock(self);
        (void)poll(NULL, 0, TICK_MS);
        lock(self);
    }
    worker->restart = RESTART_RUNNING;
    unlock(self);
}

/* Falling back after a kill would need more memory, not less, and give other bytes than a clean build. The
 * status is the same if a wrapper script's child was killed. */
bool offcut_scheduler_spawn(struct offcut_scheduler *self, const char *label,
                            const struct offcut_command *command, struct offcut_exit *out,
                            struct offcut_error *err)
{
    lock(self);
    struct worker *worker = this_worker(self);
    unlock(self);
    size_t printed = command->out ? command->out->size : 0, logged = command->log ? command->log->size : 0;
    bool ok = spawn_once(worker, label, command, out, err);
    for (int restarts = 0; ok && out->status == 128 + SIGKILL && restarts < MOST_RESTARTS; restarts++) {
        if (command->out)
            offcut_buf_resize(command->out, printed);
        if (command->log)
            offcut_buf_resize(command->log, logged);
        wait_to_run_alone(worker);
        ok = spawn_once(worker, label, command, out, err);
    }
    lock(self);
    worker->restart = RESTART_NONE;
    unlock(self);
    return ok;
}

struct offcut_scheduler_summary offcut_scheduler_close(struct offcut_scheduler *self)
{
    if (!self)
        return (struct offcut_scheduler_summary){ 0 };
    if (self->signal_fd >= 0) {
        read_signals(self);
        close(self->signal_fd);
    }
    if (self->graph->wake_fd >= 0)
        close(self->graph->wake_fd);
    self->graph->wake_fd = -1;
    self->summary.job_source = offcut_tokens_describe(&self->tokens);
    offcut_memory_close(&self->memory);
    offcut_tokens_close(&self->tokens);
    pthread_sigmask(SIG_SETMASK, &self->previous_mask, NULL);
    return self->summary;
}
