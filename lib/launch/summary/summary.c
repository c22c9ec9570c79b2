/* Lines are read one at a time, and only a row is kept of each. What a line does not have is left out of the
 * sums, and is null where no line has it. */
#include "launch/summary/summary.h"

#include "exec/step_times.h"
#include "launch/summary/advice.h"
#include "launch/summary/groups.h"

#include <stdlib.h>

#define UNRECORDED "unrecorded"

enum { SCHEMA = 1, MOST_KERNELS = 1000 };

static const char *const cache_counts[] = { "parts_cached", "parts_compiled", "kernels_cached",
                                            "kernels_compiled", "remote_hits" };

/* The start or the end of a command. */
struct moment {
    double ms;
    int change; /* in the number of commands that run */
};

struct kernel_row {
    json_t *row;
    double seconds;
    size_t number; /* keeps equals in the report's order */
};

struct summing {
    struct offcut_arena arena;
    struct offcut_advice *advice;
    struct offcut_command_groups results, kinds, misses, fallbacks;
    json_t *commands;
    struct kernel_row kernels[2 * MOST_KERNELS];
    size_t kernel_count, kernels_seen;
    double fastest_kernel; /* of those that are kept, once there are too many */
    struct moment *moments;
    size_t moment_count, moment_capacity;
    size_t untimed, unrecorded;
    double cpu_seconds, saved_seconds, cache[OFFCUT_COUNT(cache_counts)];
    struct offcut_buf cause;
};

static void append(struct summing *self, json_t *list, json_t *item)
{
    self->arena.failed |= json_array_append_new(list, item) != 0;
}

static json_t *text_or_null(const char *text)
{
    return offcut_json_text(*text ? text : NULL);
}

static json_t *real_if(bool is_known, double value)
{
    return is_known ? json_real(value) : json_null();
}

static bool has_number(const json_t *line, const char *key)
{
    return json_is_number(json_object_get(line, key));
}

static int by_kernel_time(const void *a, const void *b)
{
    const struct kernel_row *x = a, *y = b;
    return x->seconds != y->seconds ? (x->seconds < y->seconds ? 1 : -1) : x->number > y->number ? 1 : -1;
}

/* Keeps the slowest. A file that was compiled several times has each kernel once. */
static void prune_kernels(struct summing *self)
{
    struct offcut_set seen = { 0 };
    struct offcut_buf key = { 0 };
    size_t kept = 0;
    qsort(self->kernels, self->kernel_count, sizeof *self->kernels, by_kernel_time);
    for (const struct kernel_row *kernel = self->kernels; kernel < self->kernels + self->kernel_count;
         kernel++) {
        offcut_buf_resize(&key, 0);
        offcut_buf_printf(&key, "%s\n%s", offcut_line_text(kernel->row, "symbol"),
                          offcut_line_text(kernel->row, "file"));
        if (kept < MOST_KERNELS && offcut_set_add(&seen, offcut_buf_span(&key)))
            self->kernels[kept++] = *kernel;
        else
            json_decref(kernel->row);
    }
    self->kernel_count = kept;
    self->fastest_kernel = kept == MOST_KERNELS ? self->kernels[kept - 1].seconds : 0;
    self->arena.failed |= key.failed || seen.list.failed;
    offcut_buf_free(&key);
    offcut_set_free(&seen);
}

static void add_kernels(struct summing *self, const json_t *line)
{
    const json_t *list = json_object_get(line, "slowest_kernels");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *kernel = json_array_get(list, i);
        double seconds = offcut_line_number(kernel, "cpu_seconds");
        if (seconds <= self->fastest_kernel || !*offcut_line_text(kernel, "name"))
            continue;
        json_t *row = json_pack("{s:s, s:o, s:s, s:f, s:b}", "symbol", offcut_line_text(kernel, "name"),
                                "architecture", text_or_null(offcut_line_text(kernel, "architecture")),
                                "file", offcut_line_subject(line), "cpu_seconds", seconds, "measured",
                                json_is_true(json_object_get(kernel, "measured")));
        self->arena.failed |= !row;
        self->kernels[self->kernel_count++] = (struct kernel_row){ row, seconds, self->kernels_seen++ };
        if (self->kernel_count == OFFCUT_COUNT(self->kernels))
            prune_kernels(self);
    }
}

/* Returns the kind that took longest, or "". */
static const char *add_kinds(struct summing *self, const json_t *line)
{
    json_t *kinds = json_object_get(line, "cpu_seconds_by_kind"), *value;
    const char *name, *slowest = "";
    double most = 0;
    if (!json_is_object(kinds)) {
        offcut_groups_add(&self->kinds, offcut_span_of(UNRECORDED), "",
                          offcut_line_number(line, "cpu_seconds"));
        self->unrecorded++;
    }
    json_object_foreach (kinds, name, value) {
        double seconds = offcut_line_number(kinds, name);
        offcut_groups_add(&self->kinds, offcut_span_of(name), "", seconds);
        slowest = seconds > most ? name : slowest;
        most = seconds > most ? seconds : most;
    }
    return slowest;
}

/* A start is known to a millisecond and a duration to five digits, so commands that ran in turn could seem to
 * overlap. */
static void add_moments(struct summing *self, const json_t *line)
{
    double start = offcut_line_number(line, "started_ms"), ms = 1e3 * offcut_line_number(line, "seconds");
    double sure = ms * (1 - 1e-4) - 1;
    struct moment *grown = start > 0 && sure > 0
                               ? offcut_grow_in(&self->arena, self->moments, &self->moment_capacity,
                                                self->moment_count + 2, sizeof *grown)
                               : NULL;
    if (!grown)
        return;
    self->moments = grown;
    grown[self->moment_count++] = (struct moment){ start, 1 };
    grown[self->moment_count++] = (struct moment){ start + sure, -1 };
}

static void add_command(struct summing *self, json_t *line)
{
    struct offcut_miss_cause miss = offcut_miss_cause_of(line, &self->cause);
    bool is_timed = !offcut_line_is_untimed(line), is_built = offcut_line_is(line, "result", "split");
    double seconds = offcut_line_number(line, "cpu_seconds"),
           saved = offcut_line_number(line, "saved_cpu_seconds");
    bool is_hit = miss.kind == OFFCUT_MISS_NONE;
    const char *result = !is_built ? offcut_line_text(line, "result") : is_hit ? "hit" : "miss";
    const char *slowest_kind = add_kinds(self, line), *cause = offcut_line_text(line, "miss");
    offcut_groups_add(&self->results, offcut_span_of(result), "", seconds);
    if (miss.kind != OFFCUT_MISS_NONE)
        offcut_groups_add(&self->misses, offcut_buf_span(&self->cause), "", seconds);
    if (offcut_line_is(line, "result", "fallback"))
        offcut_groups_add(&self->fallbacks, offcut_span_of(offcut_line_text(line, "fallback")),
                          cause = offcut_line_text(line, "fallback_detail"), 0);
    self->untimed += !is_timed;
    self->cpu_seconds += seconds;
    self->saved_seconds += saved;
    for (size_t i = 0; is_built && i < OFFCUT_COUNT(cache_counts); i++)
        self->cache[i] += offcut_line_number(line, cache_counts[i]);
    add_kernels(self, line);
    add_moments(self, line);
    offcut_advice_note(self->advice, line, miss);
    json_int_t start = (json_int_t)offcut_line_number(line, "started_ms");
    append(self, self->commands,
           json_pack("{s:s, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "file", offcut_line_subject(line),
                     "output", text_or_null(offcut_line_text(line, "output")), "result", result, "cause",
                     text_or_null(cause), "started_ms", start ? json_integer(start) : json_null(), "seconds",
                     real_if(is_timed, offcut_line_number(line, "seconds")), "cpu_seconds",
                     real_if(is_timed, seconds), "saved_cpu_seconds",
                     real_if(is_timed && has_number(line, "saved_cpu_seconds"), saved), "slowest_kind",
                     text_or_null(is_timed ? slowest_kind : "")));
}

static int by_moment(const void *a, const void *b)
{
    const struct moment *x = a, *y = b;
    return x->ms != y->ms ? (x->ms > y->ms ? 1 : -1) : x->change - y->change;
}

/* A report may hold several builds, so time in which nothing ran does not count. */
static void measure_overlap(struct summing *self, struct offcut_advice_totals *totals)
{
    if (!self->moment_count || self->unrecorded)
        return;
    qsort(self->moments, self->moment_count, sizeof *self->moments, by_moment);
    long running = 0;
    for (size_t i = 0; i < self->moment_count; i++) {
        totals->wall_seconds += running > 0 ? (self->moments[i].ms - self->moments[i - 1].ms) / 1e3 : 0;
        running += self->moments[i].change;
        if (running > (long)totals->most_at_once)
            totals->most_at_once = (size_t)running;
    }
}

static json_t *list_results(struct summing *self)
{
    json_t *counts = json_pack("{s:i, s:i, s:i, s:i, s:i, s:i}", "hit", 0, "miss", 0, "errors", 0, "fallback",
                               0, "passed-through", 0, "interrupted", 0);
    for (size_t i = 0; i < self->results.count; i++)
        self->arena.failed |= json_object_set_new(counts, self->results.items[i].key,
                                                  json_integer(self->results.items[i].count)) != 0;
    return counts;
}

static const char *title_of(const char *kind)
{
    for (size_t i = 0; i < OFFCUT_KIND_COUNT; i++)
        if (strcmp(offcut_step_kinds[i].name, kind) == 0)
            return offcut_step_kinds[i].title;
    return strcmp(kind, UNRECORDED) == 0 ? "not recorded" : kind;
}

static json_t *describe_kind(const struct offcut_command_group *group)
{
    return json_pack("{s:s, s:s, s:f}", "kind", group->key, "title", title_of(group->key), "cpu_seconds",
                     group->seconds);
}

static json_t *describe_miss(const struct offcut_command_group *group)
{
    return json_pack("{s:s, s:I, s:f}", "cause", group->key, "count", (json_int_t)group->count, "cpu_seconds",
                     group->seconds);
}

static json_t *describe_fallback(const struct offcut_command_group *group)
{
    return json_pack("{s:s, s:I, s:s}", "reason", group->key, "count", (json_int_t)group->count, "example",
                     group->detail);
}

static json_t *list_groups(struct summing *self, struct offcut_command_groups *groups, bool by_time,
                           json_t *(*describe)(const struct offcut_command_group *group))
{
    json_t *list = json_array();
    offcut_groups_sort(groups, by_time);
    for (size_t i = 0; i < groups->count; i++)
        append(self, list, describe(&groups->items[i]));
    return list;
}

static json_t *describe_cache(struct summing *self)
{
    json_t *cache =
        json_pack("{s:o}", "saved_cpu_seconds",
                  real_if(self->unrecorded < json_array_size(self->commands), self->saved_seconds));
    for (size_t i = 0; i < OFFCUT_COUNT(cache_counts); i++) {
        json_int_t count = self->cache[i] < (double)INT64_MAX ? (json_int_t)self->cache[i] : INT64_MAX;
        self->arena.failed |= json_object_set_new(cache, cache_counts[i], json_integer(count)) != 0;
    }
    return cache;
}

static json_t *conclude(struct summing *self, const char *path, offcut_demangler *demangle)
{
    struct offcut_advice_totals totals = { path, json_array_size(self->commands) - self->untimed,
                                           .cpu_seconds = self->cpu_seconds, .demangle = demangle };
    json_t *kernels = json_array();
    prune_kernels(self);
    for (size_t i = 0; i < self->kernel_count; i++)
        append(self, kernels, json_incref(self->kernels[i].row));
    offcut_summary_name_kernels(&self->arena, kernels, demangle);
    offcut_summary_name_files(&self->arena, self->commands, kernels);
    measure_overlap(self, &totals);
    return json_pack(
        "{s:i, s:o, s:o, s:I, s:I, s:f, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:O}", "schema", SCHEMA,
        "report", offcut_json_text(path), "results", list_results(self), "untimed_commands",
        (json_int_t)self->untimed, "unrecorded_commands", (json_int_t)self->unrecorded, "cpu_seconds",
        self->cpu_seconds, "wall_seconds", real_if(totals.most_at_once, totals.wall_seconds), "most_at_once",
        totals.most_at_once ? json_integer((json_int_t)totals.most_at_once) : json_null(), "cache",
        describe_cache(self), "kinds", list_groups(self, &self->kinds, true, describe_kind), "misses",
        list_groups(self, &self->misses, false, describe_miss), "fallbacks",
        list_groups(self, &self->fallbacks, false, describe_fallback), "advice",
        offcut_advice_list(self->advice, &totals), "kernels", kernels, "commands", self->commands);
}

static bool read_lines(struct summing *self, struct offcut_report_reader *reader, struct offcut_error *err)
{
    for (json_t *line; offcut_arena_ok(&self->arena, err) && offcut_report_next(reader, &line, err);) {
        if (!line)
            return json_array_size(self->commands) ||
                   offcut_fail(err, OFFCUT_EFORMAT, "%s: the report has no %s", reader->path,
                               reader->is_cut_short ? "whole line" : "commands");
        add_command(self, line);
        json_decref(line);
    }
    return false;
}

bool offcut_summary_make(struct offcut_report_reader *reader, offcut_demangler *demangle, json_t **out,
                         struct offcut_error *err)
{
    struct summing self = { .commands = json_array() };
    offcut_arena_open(&self.arena);
    self.results.arena = self.kinds.arena = self.misses.arena = self.fallbacks.arena = self.cause.arena =
        &self.arena;
    self.advice = offcut_advice_open(&self.arena);
    bool ok = read_lines(&self, reader, err);
    *out = ok ? conclude(&self, reader->path, demangle) : NULL;
    if (ok && (!*out || self.arena.failed)) {
        json_decref(*out);
        *out = NULL;
        ok = offcut_fail_memory(err);
    }
    for (size_t i = 0; i < self.kernel_count; i++)
        json_decref(self.kernels[i].row);
    json_decref(self.commands);
    offcut_arena_close(&self.arena);
    return ok;
}
