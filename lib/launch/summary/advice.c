#include "launch/summary/advice.h"

#include "base/file.h"
#include "launch/summary/groups.h"
#include "launch/summary/lines.h"
#include "launch/summary/phrases.h"

#include <stdlib.h>

#define WHOLE_BY_OPTION "device code is compiled with "
#define LEAST_SHARE 0.02 /* of the build's CPU time, for a change to be worth a mention */
#define IDLE_SHARE 0.6   /* of the processors: a build that keeps fewer busy could run more at once */

enum { MOST_ADVICE = 5, LEAST_COMMANDS_IN_TURN = 4 };

enum advice_topic {
    CACHE_OFF,
    CACHE_SIZE,
    UNCACHEABLE,
    HEADER,
    OPTION,
    PREFIX_MAP,
    SHARED_CACHE,
    FARM_FAILURE,
    FALLBACK,
    WHOLE_MODULE,
    BOTTLENECK,
    PARSING,
    ARCHITECTURES,
    ONE_JOB,
    ONE_COMMAND,
    MEMORY,
    VERIFY,
    TOPIC_COUNT,
};

struct offcut_advice {
    struct offcut_arena *arena;
    struct offcut_command_groups groups[TOPIC_COUNT];
    json_t *slowest; /* the line with the slowest severe bottleneck */
    double cache_limit, processors;
    bool has_shared_cache;
};

/* What a rule is given, and what it says. */
struct suggestion {
    struct offcut_advice *advice;
    const struct offcut_advice_totals *totals;
    const struct offcut_command_group *group; /* its weightiest */
    const char *commands, *time;              /* that group's, in words */
    double weight;                            /* at first the group's time; 0 withdraws it */
    const char *id, *text, *command;
};

#define text_of(suggestion, ...) offcut_arena_printf((suggestion)->advice->arena, __VA_ARGS__)

static void drop_slowest(void *owner)
{
    json_decref(((struct offcut_advice *)owner)->slowest);
}

struct offcut_advice *offcut_advice_open(struct offcut_arena *arena)
{
    struct offcut_advice *self = offcut_arena_new(arena, 1, sizeof *self);
    if (!self || !offcut_arena_defer(arena, drop_slowest, self))
        return NULL;
    self->arena = arena;
    for (size_t i = 0; i < TOPIC_COUNT; i++)
        self->groups[i].arena = arena;
    return self;
}

static void note(struct offcut_advice *self, enum advice_topic topic, const char *key, const char *detail,
                 double seconds)
{
    offcut_groups_add(&self->groups[topic], offcut_span_of(key), detail, seconds);
}

static double seconds_in(const json_t *line, const char *kind)
{
    return offcut_line_number(json_object_get(line, "cpu_seconds_by_kind"), kind);
}

static bool is_nvcc(const json_t *line)
{
    return strstr(offcut_path_name(offcut_line_text(line, "compiler")), "nvcc") ||
           seconds_in(line, "cicc") > 0;
}

static void note_miss(struct offcut_advice *self, const json_t *line, struct offcut_miss_cause cause)
{
    double seconds = offcut_line_number(line, "cpu_seconds");
    if (cause.kind == OFFCUT_MISS_HEADER || cause.kind == OFFCUT_MISS_OPTION)
        offcut_groups_add(&self->groups[cause.kind == OFFCUT_MISS_HEADER ? HEADER : OPTION], cause.subject,
                          "", seconds);
    else if (cause.kind == OFFCUT_MISS_UNCACHEABLE)
        note(self, UNCACHEABLE, "", offcut_line_text(line, "uncacheable"), seconds);
    else if (cause.kind == OFFCUT_MISS_PATH)
        note(self, PREFIX_MAP, is_nvcc(line) ? "-Xcompiler=" : "", "", seconds);
    else if (cause.kind == OFFCUT_MISS_CACHE_OFF)
        note(self, CACHE_OFF, "", "", seconds);
    else if (cause.kind == OFFCUT_MISS_EVICTED)
        note(self, CACHE_SIZE, "", "", seconds);
    else if (cause.kind == OFFCUT_MISS_FIRST)
        note(self, SHARED_CACHE, "", "", seconds);
}

static void note_device_code(struct offcut_advice *self, json_t *line)
{
    const json_t *bottleneck = json_object_get(line, "bottleneck");
    if (json_is_true(json_object_get(bottleneck, "severe")) &&
        offcut_line_number(line, "parts_compiled") > 0 &&
        offcut_line_number(bottleneck, "seconds") >
            offcut_line_number(json_object_get(self->slowest, "bottleneck"), "seconds")) {
        json_decref(self->slowest);
        self->slowest = json_incref(line);
        note(self, BOTTLENECK, "", "", 0);
    }
    const char *whole = offcut_line_text(line, "whole");
    if (offcut_starts(whole, WHOLE_BY_OPTION) && seconds_in(line, "device_whole") > 0)
        note(self, WHOLE_MODULE, whole + strlen(WHOLE_BY_OPTION), "", seconds_in(line, "device_whole"));
    if (seconds_in(line, "device_front_end") > 0)
        note(self, PARSING, "", "",
             seconds_in(line, "device_front_end") + seconds_in(line, "host_front_end"));
    const json_t *architectures = json_object_get(line, "architectures_split");
    const char *first = json_string_value(json_array_get(architectures, 0));
    if (first && json_array_size(architectures) > 1)
        note(self, ARCHITECTURES, offcut_starts(first, "compute_") ? "-arch=sm_" : "--offload-arch=", first,
             seconds_in(line, "device_front_end") + seconds_in(line, "device_back_end") +
                 seconds_in(line, "cicc") + seconds_in(line, "ptxas"));
}

void offcut_advice_note(struct offcut_advice *self, json_t *line, struct offcut_miss_cause cause)
{
    double seconds = offcut_line_number(line, "cpu_seconds");
    self->cache_limit = offcut_line_number(line, "cache_limit");
    self->processors = offcut_line_number(line, "processors");
    self->has_shared_cache |= offcut_line_number(line, "remote_hits") +
                                  offcut_line_number(line, "remote_misses") +
                                  offcut_line_number(line, "remote_failures") >
                              0;
    /* Their time is not known, so each counts as one second until the mean is. */
    if (offcut_line_is(line, "result", "fallback"))
        note(self, FALLBACK, offcut_line_text(line, "fallback"), offcut_line_text(line, "fallback_detail"),
             1);
    if (offcut_line_is_untimed(line))
        return;
    note_miss(self, line, cause);
    note_device_code(self, line);
    if (offcut_line_number(line, "remote_failures") > 0)
        note(self, FARM_FAILURE, "shared cache", offcut_line_text(line, "remote_problem"), seconds);
    if (offcut_line_number(line, "runner_failures") > 0)
        note(self, FARM_FAILURE, "runner", offcut_line_text(line, "runner_problem"), seconds);
    if (offcut_line_number(line, "jobs_restarted") > 0)
        note(self, MEMORY, "", "", seconds);
    if (seconds_in(line, "verify") > 0)
        note(self, VERIFY, "", "", seconds_in(line, "verify"));
    if (cause.kind != OFFCUT_MISS_NONE)
        note(self,
             offcut_line_is(line, "job_source", "fixed") && offcut_line_number(line, "most_jobs") == 1
                 ? ONE_JOB
                 : ONE_COMMAND,
             "", "", seconds);
}

/* As one word for a shell. */
static const char *quoted(const struct suggestion *self, const char *text)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=:,./";
    struct offcut_buf inner = { .arena = self->advice->arena };
    if (*text && !text[strspn(text, plain)])
        return text;
    offcut_buf_add_replacing(&inner, offcut_span_of(text), "'", "'\\''");
    return text_of(self, "'%s'", offcut_buf_text(&inner));
}

static const char *first_line(const struct suggestion *self, const char *text)
{
    return text_of(self, "%.*s", (int)strcspn(text, "\n"), text);
}

/* A command that prints the sources whose `miss` starts with that text. */
static const char *listing(const struct suggestion *self, const char *text)
{
    return text_of(self, "jq -r --arg x %s 'select(.miss // \"\" | startswith($x)).source' %s",
                   quoted(self, text), quoted(self, self->totals->path));
}

static void turn_cache_on(struct suggestion *self)
{
    self->text = text_of(self, "The cache was off for %s (%s). Turn it on:", self->commands, self->time);
    self->command = "export OFFCUT_CACHE=on";
}

static void enlarge_cache(struct suggestion *self)
{
    double gibibytes = self->advice->cache_limit / (1 << 30);
    self->text =
        text_of(self, "The results of %s (%s) had left the cache. Give it more room%s:", self->commands,
                self->time, gibibytes > 0 ? "" : " than this shows, with OFFCUT_CACHE_SIZE");
    self->command = gibibytes > 0
                        ? text_of(self, "export OFFCUT_CACHE_SIZE=%.0fG", gibibytes < 2.5 ? 5 : 2 * gibibytes)
                        : "offcut --stats";
}

static void make_cacheable(struct suggestion *self)
{
    self->text =
        text_of(self, "The cache could not be used for %s (%s), because %s. This lists each cause to remove:",
                self->commands, self->time, self->group->detail);
    self->command = text_of(self, "jq -r 'select(.uncacheable) | .source + \": \" + .uncacheable' %s",
                            quoted(self, self->totals->path));
}

static void divide_header(struct suggestion *self)
{
    self->weight *= self->group->count > 1;
    self->text =
        text_of(self,
                "An edit to %s made %s run again (%s). Move what changes often into a header that fewer "
                "files include. This lists them:",
                offcut_path_name(self->group->key), self->commands, self->time);
    self->command = listing(self, text_of(self, "%s has", self->group->key));
}

static void confine_option(struct suggestion *self)
{
    self->weight *= self->group->count > 1;
    self->text =
        text_of(self,
                "A change to %s made %s run again (%s). If it changes often, give it only to the files "
                "that use it. This lists them all:",
                self->group->key, self->commands, self->time);
    self->command = listing(self, self->group->key);
}

static void map_prefix(struct suggestion *self)
{
    self->text =
        text_of(self,
                "The cache had results for %s (%s), but with other paths in them. At the top of each "
                "checkout, configure with this compiler option:",
                self->commands, self->time);
    self->command = text_of(self, "%s-ffile-prefix-map=$PWD=.", self->group->key);
}

/* Every first build has these, and only some have another machine to share with. */
static void share_cache(struct suggestion *self)
{
    self->weight *= self->advice->has_shared_cache || self->group->count < 2 ? 0 : 0.1;
    self->text =
        text_of(self,
                "%s compiled a source for the first time (%s). If other machines build the same code, "
                "share a cache with them:",
                self->commands, self->time);
    self->command = "export OFFCUT_REMOTE_CACHE=/a/shared/folder";
}

static void mend_farm(struct suggestion *self)
{
    self->text = text_of(self, "The %s failed in %s (%s): %s. Test it:", self->group->key, self->commands,
                         self->time, first_line(self, self->group->detail));
    self->command = "offcut --doctor";
}

/* Nothing that falls back is ever cached, so these are worth a mention however few they are. */
static void avoid_fallback(struct suggestion *self)
{
    const struct offcut_advice_totals *totals = self->totals;
    double least = LEAST_SHARE * totals->cpu_seconds;
    self->weight *= totals->timed_commands ? totals->cpu_seconds / (double)totals->timed_commands : 1;
    self->weight = self->weight > least ? self->weight : least;
    self->text = text_of(self,
                         "%s fell back to the plain compiler, with no cache (%s: %s). Remove the cause. This "
                         "makes the build stop at each such command:",
                         self->commands, self->group->key, first_line(self, self->group->detail));
    self->command = "export OFFCUT_STRICT=1";
}

static void keep_option_from_device(struct suggestion *self)
{
    self->text =
        text_of(self,
                "%s kept the device code of %s in one piece (%s). If only host code needs that, put this "
                "before the option that you gave:",
                self->group->key, self->commands, self->time);
    self->command = "-Xarch_host";
}

static const char *readable_symbol(const struct suggestion *self, const char *symbol)
{
    json_t *rows = json_pack("[{s:s}]", "symbol", symbol);
    offcut_summary_name_kernels(self->advice->arena, rows, self->totals->demangle);
    const char *name = text_of(self, "%s", offcut_line_text(json_array_get(rows, 0), "short_name"));
    json_decref(rows);
    return name;
}

static void divide_part(struct suggestion *self)
{
    const json_t *line = self->advice->slowest, *part = json_object_get(line, "bottleneck");
    const char *symbol = offcut_line_text(part, "symbol");
    self->weight = offcut_line_number(part, "seconds");
    self->text =
        text_of(self, "The slowest part of %s took %s%s%s%s: %s. To shorten it, %s. This shows its kernels:",
                offcut_path_name(offcut_line_subject(line)),
                json_is_true(json_object_get(part, "measured")) ? "" : "an estimated ",
                offcut_phrase_time(self->weight).text, *symbol ? ", because of " : "",
                *symbol ? readable_symbol(self, symbol) : "", offcut_line_text(part, "detail"),
                offcut_line_text(part, "advice"));
    self->command =
        text_of(self, "jq --arg x %s 'select((.source // .output) == $x).bottleneck' %s | c++filt",
                quoted(self, offcut_line_subject(line)), quoted(self, self->totals->path));
}

/* Every compile parses, so this is news only if little else takes time. */
static void parse_less(struct suggestion *self)
{
    self->weight *= 2 * self->weight > self->totals->cpu_seconds ? 0.3 : 0;
    self->text =
        text_of(self,
                "Parsing, which cannot be split, took %s. Include fewer headers. To see which cost most, "
                "compile a slow file with this option:",
                self->time);
    self->command = "-ftime-trace";
}

/* With two architectures, half of the time is at stake. */
static void build_one_architecture(struct suggestion *self)
{
    const char *name = self->group->detail;
    name += offcut_starts(name, "compute_") ? strlen("compute_") : 0;
    self->weight /= 2;
    self->text =
        text_of(self,
                "%s compiled device code for several GPUs (%s). While you develop, name only your own, "
                "for example:",
                self->commands, self->time);
    self->command = quoted(self, text_of(self, "%s%s", self->group->key, name));
}

/* The share of the processors that was left idle, if that is worth mending. */
static double idle_share(const struct suggestion *self)
{
    double room = self->totals->wall_seconds * self->advice->processors;
    return self->totals->most_at_once == 1 && self->advice->processors > 1 &&
                   self->totals->cpu_seconds < IDLE_SHARE * room
               ? 1 - self->totals->cpu_seconds / room
               : 0;
}

static const char *load_in_words(const struct suggestion *self)
{
    return text_of(self, "kept %.1f of %.0f processors busy",
                   self->totals->cpu_seconds / self->totals->wall_seconds, self->advice->processors);
}

static void allow_jobs(struct suggestion *self)
{
    self->weight *= idle_share(self);
    self->text = text_of(self, "%s could run only one job at a time, and the build %s. Lift the limit:",
                         self->commands, load_in_words(self));
    self->command = "export OFFCUT_JOBS=auto";
}

static void run_commands_together(struct suggestion *self)
{
    self->weight *= self->group->count < LEAST_COMMANDS_IN_TURN ? 0 : idle_share(self);
    self->text =
        text_of(self, "The commands ran one at a time, and %s. Let your build tool run several, as in:",
                load_in_words(self));
    self->command = text_of(self, "make -j%.0f", self->advice->processors);
}

static void reserve_memory(struct suggestion *self)
{
    self->text =
        text_of(self,
                "In %s (%s), jobs were killed and run again, as when memory runs out. Say how much a job "
                "needs, for example:",
                self->commands, self->time);
    self->command = "export OFFCUT_JOB_MEMORY=2G";
}

static void stop_verifying(struct suggestion *self)
{
    self->text = text_of(self, "Verification compiled %s a second time (%s). Once you trust the results:",
                         self->commands, self->time);
    self->command = "export OFFCUT_VERIFY=off";
}

static const struct {
    const char *id;
    void (*suggest)(struct suggestion *suggestion);
} rules[TOPIC_COUNT] = {
    [CACHE_OFF] = { "cache-off", turn_cache_on },
    [CACHE_SIZE] = { "cache-size", enlarge_cache },
    [UNCACHEABLE] = { "uncacheable", make_cacheable },
    [HEADER] = { "header", divide_header },
    [OPTION] = { "option", confine_option },
    [PREFIX_MAP] = { "prefix-map", map_prefix },
    [SHARED_CACHE] = { "shared-cache", share_cache },
    [FARM_FAILURE] = { "farm-failure", mend_farm },
    [FALLBACK] = { "fallback", avoid_fallback },
    [WHOLE_MODULE] = { "whole-module", keep_option_from_device },
    [BOTTLENECK] = { "bottleneck", divide_part },
    [PARSING] = { "parsing", parse_less },
    [ARCHITECTURES] = { "architectures", build_one_architecture },
    [ONE_JOB] = { "one-job", allow_jobs },
    [ONE_COMMAND] = { "one-command", run_commands_together },
    [MEMORY] = { "memory", reserve_memory },
    [VERIFY] = { "verify", stop_verifying },
};

static int by_weight(const void *a, const void *b)
{
    const struct suggestion *x = a, *y = b;
    return x->weight != y->weight ? (x->weight < y->weight ? 1 : -1) : strcmp(x->id, y->id);
}

json_t *offcut_advice_list(struct offcut_advice *self, const struct offcut_advice_totals *totals)
{
    struct suggestion all[TOPIC_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < TOPIC_COUNT; i++) {
        if (!self->groups[i].count)
            continue;
        offcut_groups_sort(&self->groups[i], true);
        const struct offcut_command_group *group = self->groups[i].items;
        struct suggestion *next = &all[count];
        *next = (struct suggestion){ self, totals, group, .weight = group->seconds, .id = rules[i].id };
        next->commands = text_of(next, "%s", offcut_phrase_count(group->count, "command").text);
        next->time = text_of(next, "%s of CPU time", offcut_phrase_time(group->seconds).text);
        rules[i].suggest(next);
        count += next->weight > 0 && next->weight >= LEAST_SHARE * totals->cpu_seconds;
    }
    qsort(all, count, sizeof *all, by_weight);
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < MOST_ADVICE; i++)
        self->arena->failed |=
            json_array_append_new(list, json_pack("{s:s, s:o, s:o}", "id", all[i].id, "text",
                                                  offcut_json_text(all[i].text), "command",
                                                  offcut_json_text(all[i].command))) != 0;
    return list;
}
