/* A job is a line that starts with a space and a quote. Every argument is quoted, with a backslash before
 * '"', '\' and '$'; a newline inside one stands as it is. */
#include "driver/clang/plan/plan.h"

#include "base/file.h"
#include "base/process.h"

#include <stdlib.h>

#define RESET_COLOUR "\033[0m"

void offcut_plan_query(const struct offcut_strv *command, struct offcut_strv *out)
{
    /* First, because after "--" it would be a file. */
    offcut_strv_add_each(out, command->items[0], "-###", NULL);
    for (size_t i = 1; i < command->count; i++)
        offcut_strv_add(out, command->items[i]);
}

/* Takes one job off the front of *rest. */
static bool read_job(struct offcut_span *rest, struct offcut_strv *job, struct offcut_error *err)
{
    struct offcut_buf word = { .arena = job->arena };
    const char *p = rest->data, *end = p + rest->size;
    bool closed = true;
    while (closed && offcut_span_starts(offcut_span_between(p, end), " \"")) {
        offcut_buf_resize(&word, 0);
        for (p += 2; p < end && *p != '"'; p++)
            offcut_buf_add(&word, *p == '\\' && p + 1 < end ? ++p : p, 1);
        closed = p < end;
        p += closed;
        offcut_strv_add_span(job, offcut_buf_span(&word));
    }
    bool ok = offcut_arena_ok(job->arena, err) &&
              ((closed && (p == end || *p == '\n')) ||
               offcut_fail(err, OFFCUT_EFORMAT, "the compiler's plan has a job that cannot be read"));
    *rest = offcut_span_between(p + (p < end), end);
    return ok;
}

static bool is_banner(struct offcut_span line)
{
    static const char *const starts[] = { "Target: ",
                                          "Thread model: ",
                                          "InstalledDir: ",
                                          "Build config: ",
                                          "Configuration file: ",
                                          " (in-process)",
                                          "System configuration file directory: ",
                                          "User configuration file directory: " };
    for (size_t i = 0; i < OFFCUT_COUNT(starts); i++)
        if (offcut_span_starts(line, starts[i]))
            return true;
    return false;
}

bool offcut_plan_parse(struct offcut_arena *arena, struct offcut_span answer, struct offcut_plan *out,
                       struct offcut_error *err)
{
    *out = (struct offcut_plan){ arena, .version.arena = arena, .messages.arena = arena };
    for (struct offcut_span line; answer.size;) {
        /* Some releases reset a warning's colour after its newline. */
        if (offcut_span_starts(answer, RESET_COLOUR)) {
            offcut_buf_add_text(&out->messages, RESET_COLOUR);
            answer = offcut_span_between(answer.data + strlen(RESET_COLOUR), answer.data + answer.size);
        } else if (offcut_span_starts(answer, " \"")) {
            struct offcut_strv *jobs =
                offcut_grow_in(arena, out->jobs, &out->capacity, out->count + 1, sizeof *jobs);
            if (!jobs)
                return offcut_fail_memory(err);
            out->jobs = jobs;
            jobs[out->count] = (struct offcut_strv){ .arena = arena };
            if (!read_job(&answer, &jobs[out->count++], err))
                return false;
        } else if (offcut_span_line(&answer, &line) && offcut_span_starts(answer, "Target: ")) {
            offcut_buf_add_span(&out->version, line);
        } else if (!is_banner(line)) {
            out->has_errors |= offcut_span_find(line, "error: ") != NULL;
            offcut_buf_add_span(&out->messages, line);
            offcut_buf_add_char(&out->messages, '\n');
        }
    }
    return offcut_arena_ok(arena, err);
}

bool offcut_plan_ask(struct offcut_arena *arena, const struct offcut_strv *command, const char *scratch,
                     struct offcut_plan *out, struct offcut_error *err)
{
    *out = (struct offcut_plan){ 0 };
    struct offcut_strv query = { .arena = arena }, env = { .arena = arena };
    struct offcut_buf answer = { .arena = arena }, ignored = { .arena = arena };
    offcut_plan_query(command, &query);
    offcut_strv_printf(&env, "TMPDIR=%s", scratch);
    struct offcut_command dry_run = { .argv = &query, .env = &env, .out = &ignored, .log = &answer };
    struct offcut_exit result;
    if (!offcut_process_run(&dry_run, &result, err) ||
        !offcut_plan_parse(arena, offcut_buf_span(&answer), out, err))
        return false;
    const char *messages = offcut_buf_text(&out->messages);
    return (result.status == 0 && !out->has_errors) ||
           offcut_fail(err, OFFCUT_ETOOL, "%s refuses the command: %.*s", command->items[0],
                       (int)strcspn(messages, "\n"), messages);
}

bool offcut_plan_is_temporary(const struct offcut_plan *plan, const char *path)
{
    return plan->scratch && offcut_starts(path, plan->scratch);
}

unsigned offcut_plan_clang_release(const struct offcut_plan *plan)
{
    const char *version = strstr(offcut_buf_text(&plan->version), "version ");
    return version ? (unsigned)strtoul(version + strlen("version "), NULL, 10) : 0;
}

bool offcut_plan_pads_entry_ids(const struct offcut_plan *plan)
{
    enum { FIRST_CLANG_TO_PAD_IDS = 17 };
    return offcut_plan_clang_release(plan) >= FIRST_CLANG_TO_PAD_IDS;
}

bool offcut_plan_runs(const struct offcut_strv *job, const char *program)
{
    return strstr(offcut_path_name(job->items[0]), program) != NULL;
}

bool offcut_plan_is_linker_wrapper(const struct offcut_strv *job)
{
    return offcut_plan_runs(job, "clang-linker-wrapper");
}

bool offcut_plan_is_packager(const struct offcut_strv *job)
{
    return offcut_plan_runs(job, "offload-packager") || offcut_plan_runs(job, "offload-binary");
}
