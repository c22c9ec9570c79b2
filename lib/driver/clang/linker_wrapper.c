#include "driver/clang/linker_wrapper.h"

#include "base/file.h"
#include "driver/clang/plan/lto.h"
#include "driver/driver.h"
#include "driver/shim.h"

#include <stdio.h>

/* In place of the temporary folder, whose name may hold spaces. */
#define FOLDER_MARK "\001"
#define NO_INPUT "/dev/null"

static bool check_options(struct offcut_build *build, const struct offcut_strv *job)
{
    static const struct offcut_option refused[] = {
        { "save-temps", OFFCUT_JOINED, OFFCUT_REASON_INTERMEDIATE_OUTPUT, 0 },
        { "embed-bitcode", OFFCUT_JOINED, OFFCUT_REASON_INTERMEDIATE_OUTPUT, 0 },
        { "wrapper-verbose", OFFCUT_JOINED, OFFCUT_REASON_EXTRA_OUTPUT, 0 },
        { "wrapper-time-trace", OFFCUT_JOINED, OFFCUT_REASON_EXTRA_OUTPUT, 0 },
        { "print-wrapped-module", OFFCUT_JOINED, OFFCUT_REASON_EXTRA_OUTPUT, 0 },
        { "dry-run", OFFCUT_JOINED, OFFCUT_REASON_OPTION, 0 },
        { "override-image", OFFCUT_JOINED, OFFCUT_REASON_OPTION, 0 },
    };
    for (size_t i = 1; i < job->count; i++) {
        int reason = offcut_option_match(refused, OFFCUT_COUNT(refused), job->items + i).option->meaning;
        if (reason)
            return offcut_build_refuse(build, (enum offcut_reason)reason, "the linker wrapper is given %s",
                                       job->items[i]);
    }
    return true;
}

/* One run of the wrapper, in a folder of its own. Of two options, the wrapper takes the later. */
struct wrapper_run {
    const char *folder, *temporary;
    struct offcut_strv argv, env;
};

static bool open_run(struct offcut_build *build, const struct offcut_strv *job, const char *name,
                     size_t number, struct wrapper_run *run)
{
    *run = (struct wrapper_run){ offcut_build_text(build, "%s/%s%zu", build->scratch, name, number),
                                 .argv.arena = &build->arena, .env.arena = &build->arena };
    run->temporary = offcut_build_text(build, "%s/" OFFCUT_SHIM_TEMPORARY, run->folder);
    offcut_strv_printf(&run->env, "TMPDIR=%s", run->temporary);
    offcut_strv_extend(&run->argv, job);
    offcut_strv_add(&run->argv, "--wrapper-jobs=1");
    offcut_strv_printf(&run->argv, "--linker-path=%s/" OFFCUT_SHIM_HOST_LINKER, run->folder);
    struct offcut_error err;
    return (offcut_arena_ok(&build->arena, &err) && offcut_dir_make(run->temporary, &err) &&
            offcut_shim_make(&build->arena, run->folder, OFFCUT_SHIM_HOST_LINKER, &err)) ||
           offcut_build_fail(build, &err);
}

static void add_quoted(struct offcut_span word, const char *folder, struct offcut_buf *out)
{
    struct offcut_buf whole = { .arena = out->arena };
    offcut_buf_add_replacing(&whole, word, FOLDER_MARK, folder);
    offcut_buf_add_text(out, " \"");
    for (size_t i = 0; i < whole.size; i++)
        offcut_buf_printf(out, "\\%c", whole.data[i]);
    offcut_buf_add_char(out, '"');
}

/* `line` is the program in quotes up to `end`, then its arguments without. Only the folder holds spaces. */
static void requote(struct offcut_span line, const char *end, const char *folder, struct offcut_buf *out)
{
    struct offcut_buf arguments = { .arena = out->arena };
    offcut_buf_add_span(out, offcut_span_between(line.data, end));
    offcut_buf_add_replacing(&arguments, offcut_span_between(end, line.data + line.size), folder,
                             FOLDER_MARK);
    for (const char *word = offcut_buf_text(&arguments); *(word += strspn(word, " "));) {
        struct offcut_span span = { word, strcspn(word, " ") };
        if (!offcut_span_is(span, "-verbose"))
            add_quoted(span, folder, out);
        word += span.size;
    }
    offcut_buf_add_char(out, '\n');
}

/* The quote that closes the program's name, if the line is one of the wrapper's own commands; or NULL. */
static const char *program_end(struct offcut_span line)
{
    const char *end = offcut_span_starts(line, " \"") ? offcut_span_find(line, "\" ") : NULL;
    return end && !offcut_span_starts(offcut_span_between(end, line.data + line.size), "\" \"") ? end : NULL;
}

/* The log has the wrapper's commands, and within it the plans of the drivers that it ran. Takes those plans'
 * jobs and warnings, and the bundler's command. */
bool offcut_linker_wrapper_read_log(struct offcut_arena *arena, struct offcut_span log, const char *folder,
                                    struct offcut_plan *out, struct offcut_error *err)
{
    struct offcut_buf answer = { .arena = arena };
    for (struct offcut_span line; offcut_span_line(&log, &line);) {
        const char *end = program_end(line);
        if (!end && (offcut_span_starts(line, " \"") ? offcut_span_find(line, "\" \"")
                                                     : offcut_span_find(line, "warning: ")))
            offcut_buf_printf(&answer, "%.*s\n", (int)line.size, line.data);
        else if (end && offcut_span_find(offcut_span_between(line.data, end), "clang-offload-bundler") &&
                 offcut_span_find(line, " -targets="))
            requote(line, end + 1, folder, &answer);
    }
    return offcut_plan_parse(arena, offcut_buf_span(&answer), out, err);
}

/* The shim has moved the temporary folder out of the wrapper's reach. */
static bool take_back_files(struct offcut_build *build, const struct wrapper_run *run, const char *log)
{
    if (rename(offcut_build_text(build, "%s/" OFFCUT_SHIM_KEPT, run->folder), run->temporary) != 0) {
        const char *error = strstr(log, "error: ");
        return offcut_build_refuse(build, OFFCUT_REASON_JOB_FAILED, "the linker wrapper failed: %s",
                                   error ? error : log);
    }
    struct offcut_buf path = { .arena = &build->arena };
    struct offcut_error err;
    return offcut_shim_find_object(run->temporary, &path, &err) ||
           offcut_build_give_up(build, OFFCUT_REASON_UNKNOWN_PLAN, &err);
}

static bool check_links(struct offcut_build *build, const struct offcut_plan *links)
{
    for (size_t i = 0; i + 1 < links->count; i++)
        if (!offcut_lto_is(&links->jobs[i]))
            return offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN, "the linker wrapper runs %s",
                                       links->jobs[i].items[0]);
    return true;
}

static void list_commands(struct offcut_span log, const char *folder, struct offcut_buf *out)
{
    for (struct offcut_span line; offcut_span_line(&log, &line);) {
        if (program_end(line)) {
            offcut_buf_add_replacing(out, line, folder, FOLDER_MARK);
            offcut_buf_add_char(out, '\n');
        }
    }
}

/* With -###, the driver that would link prints its job instead, and the wrapper goes on with an empty file.
 */
bool offcut_linker_wrapper_ask(struct offcut_build *build, const struct offcut_strv *job, size_t number,
                               struct offcut_plan *out, struct offcut_buf *commands)
{
    struct wrapper_run run;
    if (!check_options(build, job) || !open_run(build, job, "ask", number, &run))
        return false;
    offcut_strv_add_each(&run.argv, "--wrapper-verbose", "--device-compiler=-###", "-o", NULL);
    offcut_strv_printf(&run.argv, "%s/output", run.temporary);
    struct offcut_buf log = { .arena = &build->arena }, ignored = { .arena = &build->arena };
    struct offcut_command command = { .argv = &run.argv, .env = &run.env, .out = &ignored, .log = &log };
    struct offcut_exit result;
    struct offcut_error err;
    if (!offcut_build_spawn(build, "plan device links", command, &result))
        return false;
    if (!offcut_linker_wrapper_read_log(&build->arena, offcut_buf_span(&log), run.temporary, out, &err))
        return offcut_build_give_up(build, OFFCUT_REASON_UNKNOWN_PLAN, &err);
    bool has_bundler = false;
    for (size_t i = 0; i < out->count; i++)
        has_bundler |= offcut_plan_runs(&out->jobs[i], "clang-offload-bundler");
    if (!has_bundler) {
        *out = (struct offcut_plan){ .arena = &build->arena };
        return true;
    }
    if (commands && result.status == 0)
        list_commands(offcut_buf_span(&log), run.temporary, commands);
    return check_links(build, out) && (offcut_strv_has(job, "--emit-fatbin-only") ||
                                       take_back_files(build, &run, offcut_buf_text(&log)));
}

/* A driver makes sure that its input is there, but does not read it. Returns the name that it had. */
static const char *take_input(struct offcut_strv *argv, const char *folder)
{
    for (size_t i = 1; i < argv->count; i++) {
        if (offcut_starts(argv->items[i], folder) &&
            !offcut_option_is(argv->items[i - 1], OFFCUT_NAMES("-o", "-dumpdir"))) {
            const char *name = offcut_arena_printf(argv->arena, "%s", argv->items[i]);
            offcut_strv_set(argv, i, NO_INPUT);
            return name;
        }
    }
    return NULL;
}

bool offcut_linker_wrapper_replay(struct offcut_build *build, struct offcut_span commands, size_t number,
                                  struct offcut_plan *out)
{
    struct offcut_arena *arena = &build->arena;
    const char *folder = offcut_build_text(build, "%s/replay%zu", build->scratch, number);
    struct offcut_buf text = { .arena = arena }, log = text, ignored = text;
    struct offcut_strv env = { .arena = arena }, inputs = env;
    struct offcut_plan own;
    struct offcut_error err;
    *out = (struct offcut_plan){ .arena = arena };
    for (struct offcut_span line; offcut_span_line(&commands, &line) && program_end(line);)
        requote(line, program_end(line) + 1, folder, &text);
    if (!offcut_plan_parse(arena, offcut_buf_span(&text), &own, &err) || own.count == 0)
        return !arena->failed;
    offcut_strv_printf(&env, "TMPDIR=%s", build->scratch);
    for (size_t i = 0; i + 1 < own.count; i++) {
        const char *input = take_input(&own.jobs[i], folder);
        struct offcut_command command = { .argv = &own.jobs[i], .env = &env, .out = &ignored, .log = &log };
        struct offcut_exit result;
        if (!input)
            return true;
        offcut_strv_add(&inputs, input);
        if (!offcut_driver_query(build, "plan device link", command, &result))
            return false;
        if (result.status != 0)
            return true;
    }
    struct offcut_plan links;
    if (!offcut_linker_wrapper_read_log(arena, offcut_buf_span(&log), folder, &links, &err) ||
        links.count != inputs.count)
        return !arena->failed;
    for (size_t i = 0; i < links.count; i++) {
        own.jobs[i] = links.jobs[i];
        offcut_strv_replace(&own.jobs[i], NO_INPUT, inputs.items[i]);
    }
    own.messages = links.messages;
    *out = own;
    return check_links(build, out);
}

bool offcut_linker_wrapper_finish(struct offcut_build *build, const struct offcut_strv *job, size_t number,
                                  const char *fat_binary)
{
    struct wrapper_run run;
    struct offcut_error err;
    const char *linker = offcut_option_value(job, "linker-path");
    if (!open_run(build, job, "finish", number, &run) ||
        !offcut_build_write(build, offcut_build_text(build, "%s/" OFFCUT_SHIM_LINKER, run.folder),
                            offcut_span_of(linker ? linker : "")))
        return false;
    offcut_strv_printf(&run.argv, "--device-compiler=--ld-path=%s/" OFFCUT_SHIM_DEVICE_LINKER, run.folder);
    bool ready =
        offcut_shim_make(&build->arena, run.folder, OFFCUT_SHIM_DEVICE_LINKER, &err) &&
        (rename(fat_binary, offcut_build_text(build, "%s/" OFFCUT_SHIM_FAT_BINARY, run.folder)) == 0 ||
         offcut_fail_errno(&err, fat_binary, "rename"));
    return ready ? offcut_build_run_planned(build, &run.argv, &run.env) : offcut_build_fail(build, &err);
}
