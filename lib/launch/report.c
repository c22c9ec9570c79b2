#include "launch/report.h"

#include "base/file.h"
#include "base/resources.h"
#include "cache/stats.h"
#include "exec/step_times.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define TRACE_END "\n]\n"
#define LEAST_SECONDS 1e-4 /* less is rounding */

static void count(json_t *counters, const char *name, unsigned value)
{
    if (value)
        (void)json_object_set_new(counters, name, json_integer(value));
}

static void update_counters(const struct offcut_build *build)
{
    const struct offcut_tally *tally = &build->tally;
    json_t *counters = json_object();
    char fallback[64];
    bool ended = !build->summary.signal;
    if (ended && build->outcome == OFFCUT_FALLBACK) {
        (void)snprintf(fallback, sizeof fallback, OFFCUT_FALLBACK_COUNTER "%s",
                       offcut_reason_name(build->reason));
        count(counters, fallback, 1);
    }
    count(counters, "commands_split", ended && build->outcome == OFFCUT_BUILT);
    count(counters, "commands_with_bottleneck", json_is_true(json_object_get(build->bottleneck, "severe")));
    count(counters, "commands_with_errors", ended && build->outcome == OFFCUT_SOURCE_ERRORS);
    count(counters, "commands_passed_through", ended && build->outcome == OFFCUT_NO_DEVICE_CODE);
    count(counters, "part_hits", tally->parts_cached);
    count(counters, "part_misses", tally->parts_compiled);
    count(counters, "step_hits", tally->steps_cached);
    count(counters, "step_misses", tally->steps - tally->steps_cached);
    count(counters, "steps_uncacheable", tally->steps_uncacheable);
    count(counters, "entries_damaged", build->store.damaged);
    count(counters, "entries_evicted", build->store.evicted);
    count(counters, "write_failures", build->store.write_failures);
    count(counters, "remote_hits", build->remote.hits);
    count(counters, "remote_misses", build->remote.misses);
    count(counters, "remote_writes", build->remote.writes);
    count(counters, "remote_damaged", build->remote.damaged);
    count(counters, "remote_failures", build->remote.failures);
    count(counters, "runner_parts", build->runner.successes);
    count(counters, "runner_failures", build->runner.failures);
    if (counters)
        offcut_stats_add(&build->store, counters);
    json_decref(counters);
}

static double cpu_seconds(int whose)
{
    struct rusage usage = { 0 };
    (void)getrusage(whose, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static json_t *peak_bytes(void)
{
    struct rusage usage = { 0 };
    (void)getrusage(RUSAGE_SELF, &usage);
    return json_integer((json_int_t)usage.ru_maxrss * 1024);
}

static json_t *text_or_null(const char *text)
{
    return offcut_json_text(text && *text ? text : NULL);
}

static json_t *slowest_job(const struct offcut_trace_span *spans)
{
    const struct offcut_trace_span *slowest = NULL;
    for (; spans; spans = spans->next)
        if (spans->cpu_seconds > (slowest ? slowest->cpu_seconds : 0))
            slowest = spans;
    return slowest ? json_pack("{s:o, s:f}", "name", offcut_json_text(slowest->label), "cpu_seconds",
                               slowest->cpu_seconds)
                   : json_null();
}

/* No job runs the stock build that verifies, so that is the time which no span has. */
static json_t *seconds_by_kind(const struct offcut_build *build)
{
    double seconds[OFFCUT_KIND_COUNT] = { 0 }, rest = cpu_seconds(RUSAGE_CHILDREN);
    offcut_step_times_add(build->summary.spans, seconds);
    for (size_t i = 0; i < OFFCUT_KIND_COUNT; i++)
        rest -= seconds[i];
    seconds[build->verification ? OFFCUT_KIND_VERIFY : OFFCUT_KIND_OTHER] += rest;
    seconds[OFFCUT_KIND_OFFCUT] = cpu_seconds(RUSAGE_SELF);
    json_t *kinds = json_object();
    for (size_t i = 0; i < OFFCUT_KIND_COUNT; i++)
        if (seconds[i] >= LEAST_SECONDS)
            (void)json_object_set_new(kinds, offcut_step_kinds[i].name, json_real(seconds[i]));
    return kinds;
}

static json_t *slowest_kernels(const struct offcut_build *build)
{
    json_t *list = json_array();
    for (size_t i = 0; i < OFFCUT_SLOWEST_KERNELS && build->slowest_kernels[i].name; i++) {
        const struct offcut_kernel_time *kernel = &build->slowest_kernels[i];
        (void)json_array_append_new(list, json_pack("{s:o, s:o, s:f, s:b}", "name",
                                                    offcut_json_text(kernel->name), "architecture",
                                                    offcut_json_text(kernel->architecture), "cpu_seconds",
                                                    kernel->seconds, "measured", kernel->is_measured));
    }
    return list;
}

static json_t *architectures(const struct offcut_build *build)
{
    json_t *list = json_array();
    for (size_t i = 0; i < build->architectures.count; i++)
        (void)json_array_append_new(list, offcut_json_text(build->architectures.items[i]));
    return list;
}

/* An integer, since a report's fractions have few digits. */
static json_t *started_ms(const struct offcut_build *build)
{
    struct timespec now = { 0 };
    (void)clock_gettime(CLOCK_REALTIME, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9 - (offcut_now() - build->started);
    return json_integer((json_int_t)(seconds * 1e3));
}

static json_t *processors(void)
{
    cpu_set_t cpus;
    return json_integer(offcut_processors_available("", &cpus));
}

static const char *why_missed(const struct offcut_build *build)
{
    const struct offcut_tally *tally = &build->tally;
    if (build->outcome == OFFCUT_NO_DEVICE_CODE ||
        (build->outcome != OFFCUT_FALLBACK && tally->steps_cached == tally->steps))
        return NULL;
    if (build->outcome == OFFCUT_FALLBACK)
        return build->detail.text;
    if (!build->store.dir)
        return "the cache is off";
    return build->uncacheable ? build->uncacheable
           : build->miss      ? build->miss
                              : "the device code to link is new";
}

static json_t *describe(const struct offcut_build *build, const char *compiler)
{
    static const char *const outcomes[] = { [OFFCUT_NO_DEVICE_CODE] = "passed-through",
                                            [OFFCUT_FALLBACK] = "fallback",
                                            [OFFCUT_BUILT] = "split",
                                            [OFFCUT_SOURCE_ERRORS] = "errors" };
    const struct offcut_tally *tally = &build->tally;
    bool ended = !build->summary.signal, fell_back = ended && build->outcome == OFFCUT_FALLBACK,
         finished = ended && build->outcome >= OFFCUT_BUILT;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        { "compiler", offcut_json_text(compiler) },
        { "source", text_or_null(build->source) },
        { "output", text_or_null(build->output) },
        { "result", json_string(ended ? outcomes[build->outcome] : "interrupted") },
        { "parts", json_integer(tally->parts) },
        { "parts_compiled", json_integer(tally->parts_compiled) },
        { "parts_cached", json_integer(tally->parts_cached) },
        { "kernels_compiled", json_integer(tally->kernels_compiled) },
        { "kernels_cached", json_integer(tally->kernels_cached) },
        { "steps", json_integer(tally->steps) },
        { "steps_cached", json_integer(tally->steps_cached) },
        { "host_objects_cached", json_integer(tally->host_objects_cached) },
        { "preambles_used", json_integer(tally->preambles_used) },
        { "preambles_written", json_integer(tally->preambles_written) },
        { "preamble_problem", text_or_null(build->preamble_problem) },
        { "remote_hits", json_integer(build->remote.hits) },
        { "remote_misses", json_integer(build->remote.misses) },
        { "remote_writes", json_integer(build->remote.writes) },
        { "remote_damaged", json_integer(build->remote.damaged) },
        { "remote_failures", json_integer(build->remote.failures) },
        { "remote_problem", text_or_null(build->remote.problem) },
        { "runner_parts", json_integer(build->runner.successes) },
        { "runner_failures", json_integer(build->runner.failures) },
        { "runner_problem", text_or_null(build->runner.problem) },
        { "miss", text_or_null(ended ? why_missed(build) : NULL) },
        { "uncacheable", text_or_null(build->uncacheable) },
        { "whole", text_or_null(build->whole) },
        { "bottleneck", finished && build->bottleneck ? json_incref(build->bottleneck) : json_null() },
        { "slowest_job", slowest_job(build->summary.spans) },
        { "fallback", text_or_null(fell_back ? offcut_reason_name(build->reason) : NULL) },
        { "fallback_detail", text_or_null(fell_back ? build->detail.text : NULL) },
        { "compression", text_or_null(finished ? build->compression : NULL) },
        { "verification", text_or_null(build->verification) },
        { "job_source", text_or_null(build->summary.job_source) },
        { "most_jobs", json_integer(build->summary.most_jobs) },
        { "jobs_held_back", json_integer(build->summary.held_back) },
        { "jobs_restarted", json_integer(build->summary.restarted) },
        { "seconds", json_real(offcut_now() - build->started) },
        { "cpu_seconds", json_real(cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN)) },
        { "own_cpu_seconds", json_real(cpu_seconds(RUSAGE_SELF)) },
        { "own_peak_bytes", peak_bytes() },
        { "started_ms", started_ms(build) },
        { "cpu_seconds_by_kind", seconds_by_kind(build) },
        { "saved_cpu_seconds", json_real(finished ? (double)tally->microseconds_saved / 1e6 : 0) },
        { "slowest_kernels", slowest_kernels(build) },
        { "architectures_split", architectures(build) },
        { "processors", processors() },
        { "cache_limit", json_integer((json_int_t)build->store.limit) },
    };
    json_t *line = json_object();
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++)
        (void)json_object_set_new(line, fields[i].key, fields[i].value);
    return line;
}

static void add_json(struct offcut_buf *out, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(5));
    out->failed |= !text;
    offcut_buf_add_text(out, text ? text : "");
    free(text);
}

/* Opens the file for appending, locked against other launchers. */
static int open_shared(const char *path, int access, struct offcut_error *err)
{
    int fd = open(path, access | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        offcut_error_set_errno(err, path, "write");
    else
        (void)flock(fd, LOCK_EX);
    return fd;
}

/* On a full disk the file gets back its length and then its `ending`, so that it can still be read. */
static bool append_and_close(int fd, const char *path, struct offcut_buf *text, const char *ending,
                             struct offcut_error *err)
{
    off_t size = lseek(fd, 0, SEEK_END);
    bool ok = offcut_buf_ok(text, err) &&
              (offcut_fd_write(fd, offcut_buf_span(text)) || offcut_fail_errno(err, path, "write"));
    if (!ok && size >= 0 && ftruncate(fd, size) == 0 && size > 0)
        (void)offcut_fd_write(fd, offcut_span_of(ending));
    close(fd);
    offcut_buf_free(text);
    return ok;
}

static bool write_line(const struct offcut_build *build, const char *compiler, struct offcut_error *err)
{
    int fd = open_shared(build->settings->report, O_WRONLY, err);
    if (fd < 0)
        return false;
    struct offcut_buf text = { 0 };
    json_t *line = describe(build, compiler);
    add_json(&text, line);
    json_decref(line);
    offcut_buf_add_char(&text, '\n');
    return append_and_close(fd, build->settings->report, &text, "", err);
}

/* The trace is one JSON array for a whole build: each launcher reopens it, adds its events and closes it. */
static bool write_trace(const struct offcut_build *build, struct offcut_error *err)
{
    const char *path = build->settings->trace;
    int fd = open_shared(path, O_RDWR, err);
    if (fd < 0)
        return false;
    char tail[sizeof TRACE_END - 1];
    off_t size = lseek(fd, 0, SEEK_END), end = size - (off_t)sizeof tail;
    if (size > 0 && !(end > 0 && pread(fd, tail, sizeof tail, end) == sizeof tail &&
                      memcmp(tail, TRACE_END, sizeof tail) == 0 && ftruncate(fd, end) == 0)) {
        close(fd);
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: not a trace of Offcut's; it was left as it is", path);
    }
    struct offcut_buf text = { 0 };
    json_t *title = json_pack("{s:s, s:s, s:i, s:{s:o}}", "name", "process_name", "ph", "M", "pid",
                              (int)getpid(), "args", "name", offcut_json_text(offcut_build_subject(build)));
    offcut_buf_add_text(&text, size > 0 ? ",\n" : "[\n");
    add_json(&text, title);
    json_decref(title);
    json_t *events = offcut_trace_events(&build->graph, build->summary.spans, offcut_thread_seconds());
    for (size_t i = 0; i < json_array_size(events); i++) {
        offcut_buf_add_text(&text, ",\n");
        add_json(&text, json_array_get(events, i));
    }
    json_decref(events);
    offcut_buf_add_text(&text, TRACE_END);
    return append_and_close(fd, path, &text, TRACE_END, err);
}

bool offcut_report_write(const struct offcut_build *build, const char *compiler, struct offcut_error *err)
{
    update_counters(build);
    bool ok = !build->settings->report || write_line(build, compiler, err);
    return (!build->settings->trace || !*offcut_build_subject(build) || write_trace(build, err)) && ok;
}
