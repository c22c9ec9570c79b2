#include "driver/clang/linker_wrapper.h"

#include "base/file.h"
#include "driver/clang/plan/lto.h"
#include "driver/shim.h"

#include <stdio.h>
#include <stdlib.h>

/* In place of the temporary folder, whose name may hold spaces. */
#define FOLDER_MARK "\001"

static const char *option_name(const char *argument)
{
    return *argument == '-' ? argument + strspn(argument, "-") : "";
}

bool offcut_linker_wrapper_is(const struct offcut_strv *job)
{
    return strstr(offcut_path_name(job->items[0]), "clang-linker-wrapper") != NULL;
}

bool offcut_linker_wrapper_is_packager(const struct offcut_strv *job)
{
    const char *name = offcut_path_name(job->items[0]);
    return strstr(name, "offload-packager") || strstr(name, "offload-binary");
}

static bool check_options(struct offcut_launch *launch, const struct offcut_strv *job)
{
    static const struct {
        const char *name;
        enum offcut_reason reason;
    } refused[] = {
        { "save-temps", OFFCUT_REASON_INTERMEDIATE_OUTPUT },
        { "embed-bitcode", OFFCUT_REASON_INTERMEDIATE_OUTPUT },
        { "wrapper-verbose", OFFCUT_REASON_EXTRA_OUTPUT },
        { "wrapper-time-trace", OFFCUT_REASON_EXTRA_OUTPUT },
        { "print-wrapped-module", OFFCUT_REASON_EXTRA_OUTPUT },
        { "dry-run", OFFCUT_REASON_OPTION },
        { "override-image", OFFCUT_REASON_OPTION },
    };
    for (size_t i = 1; i < job->count; i++)
        for (size_t r = 0; r < OFFCUT_COUNT(refused); r++)
            if (offcut_starts(option_name(job->items[i]), refused[r].name))
                return offcut_launch_refuse(launch, refused[r].reason, "the linker wrapper is given %s",
                                            job->items[i]);
    return true;
}

/* One run of the wrapper, in a folder of its own. Of two options, the wrapper takes the later. */
struct run {
    struct offcut_buf folder, temporary;
    struct offcut_strv argv, env;
};

static bool open_run(const struct offcut_launch *launch, const struct offcut_strv *job, const char *name,
                     size_t number, struct run *run, struct offcut_error *err)
{
    offcut_buf_printf(&run->folder, "%s/%s%zu", launch->scratch.data, name, number);
    offcut_buf_printf(&run->temporary, "%s/" OFFCUT_SHIM_TEMPORARY, offcut_buf_text(&run->folder));
    offcut_strv_printf(&run->env, "TMPDIR=%s", offcut_buf_text(&run->temporary));
    offcut_strv_extend(&run->argv, job);
    offcut_strv_add(&run->argv, "--wrapper-jobs=1");
    offcut_strv_printf(&run->argv, "--linker-path=%s/" OFFCUT_SHIM_HOST_LINKER,
                       offcut_buf_text(&run->folder));
    return offcut_buf_ok(&run->folder, err) && offcut_buf_ok(&run->temporary, err) &&
           offcut_dir_make(run->temporary.data, err) &&
           offcut_shim_make(run->folder.data, OFFCUT_SHIM_HOST_LINKER, err);
}

static void close_run(struct run *run)
{
    offcut_buf_free(&run->folder);
    offcut_buf_free(&run->temporary);
    offcut_strv_free(&run->argv);
    offcut_strv_free(&run->env);
}

static void add_quoted(struct offcut_span word, const char *folder, struct offcut_buf *out)
{
    struct offcut_buf whole = { 0 };
    offcut_buf_add_replacing(&whole, word, FOLDER_MARK, folder);
    offcut_buf_add_text(out, " \"");
    for (size_t i = 0; i < whole.size; i++)
        offcut_buf_printf(out, "\\%c", whole.data[i]);
    offcut_buf_add_char(out, '"');
    out->failed |= whole.failed;
    offcut_buf_free(&whole);
}

/* `line` is the program in quotes up to `end`, then its arguments without. Only the folder holds spaces. */
static void requote(struct offcut_span line, const char *end, const char *folder, struct offcut_buf *out)
{
    struct offcut_buf arguments = { 0 };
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
    out->failed |= arguments.failed;
    offcut_buf_free(&arguments);
}

/* The log has the wrapper's commands, and within it the plans of the drivers that it ran. Takes those plans'
 * jobs and warnings, and the bundler's command. */
bool offcut_linker_wrapper_read_log(struct offcut_span log, const char *folder, struct offcut_plan *out,
                                    struct offcut_error *err)
{
    struct offcut_buf answer = { 0 };
    for (struct offcut_span line; offcut_span_line(&log, &line);) {
        const char *end = offcut_span_starts(line, " \"") ? offcut_span_find(line, "\" ") : NULL;
        if (end ? offcut_span_starts(offcut_span_between(end, line.data + line.size), "\" \"")
                : offcut_span_find(line, "warning: ") != NULL)
            offcut_buf_printf(&answer, "%.*s\n", (int)line.size, line.data);
        else if (end && offcut_span_find(offcut_span_between(line.data, end), "clang-offload-bundler") &&
                 offcut_span_find(line, " -targets="))
            requote(line, end + 1, folder, &answer);
    }
    bool ok = offcut_buf_ok(&answer, err) && offcut_plan_parse(offcut_buf_span(&answer), out, err);
    offcut_buf_free(&answer);
    return ok;
}

static bool has_bundler(const struct offcut_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (strstr(offcut_path_name(plan->jobs[i].items[0]), "clang-offload-bundler"))
            return true;
    return false;
}

/* The stand-in has moved the temporary folder out of the wrapper's reach. */
static bool take_back_files(struct offcut_launch *launch, const struct run *run, const char *log)
{
    struct offcut_buf path = { 0 };
    struct offcut_error err;
    offcut_buf_printf(&path, "%s/" OFFCUT_SHIM_KEPT, run->folder.data);
    bool ok = rename(offcut_buf_text(&path), run->temporary.data) == 0;
    if (!ok) {
        const char *error = strstr(log, "error: ");
        ok = offcut_launch_refuse(launch, OFFCUT_REASON_JOB_FAILED, "the linker wrapper failed: %s",
                                  error ? error : log);
    }
    ok = ok && (offcut_shim_find_object(run->temporary.data, &path, &err) ||
                offcut_launch_give_up(launch, OFFCUT_REASON_UNKNOWN_PLAN, &err));
    offcut_buf_free(&path);
    return ok;
}

static bool links_host(const struct offcut_strv *job)
{
    return !offcut_strv_has(job, "--emit-fatbin-only");
}

static bool check_links(struct offcut_launch *launch, const struct offcut_plan *plan)
{
    for (size_t i = 0; i + 1 < plan->count; i++)
        if (!offcut_lto_is(&plan->jobs[i]))
            return offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "the linker wrapper runs %s",
                                        plan->jobs[i].items[0]);
    return true;
}

/* With -###, the driver that would link prints its job instead, and the wrapper goes on with an empty file.
 */
bool offcut_linker_wrapper_ask(struct offcut_launch *launch, const struct offcut_strv *job, size_t number,
                               struct offcut_plan *out)
{
    *out = (struct offcut_plan){ 0 };
    if (!check_options(launch, job))
        return false;
    struct run run = { 0 };
    struct offcut_buf log = { 0 }, ignored = { 0 };
    struct offcut_error err;
    struct offcut_exit result;
    bool ok = open_run(launch, job, "ask", number, &run, &err);
    offcut_strv_add_each(&run.argv, "--wrapper-verbose", "--device-compiler=-###", "-o", NULL);
    offcut_strv_printf(&run.argv, "%s/output", offcut_buf_text(&run.temporary));
    struct offcut_command command = { .argv = &run.argv, .env = &run.env, .out = &ignored, .log = &log };
    ok = (ok && offcut_pool_run(launch->pool, "plan device links", &command, &result, &err) &&
          offcut_buf_ok(&log, &err)) ||
         offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    ok = ok && (offcut_linker_wrapper_read_log(offcut_buf_span(&log), run.temporary.data, out, &err) ||
                offcut_launch_give_up(launch, OFFCUT_REASON_UNKNOWN_PLAN, &err));
    if (ok && !has_bundler(out))
        offcut_plan_free(out);
    else if (ok)
        ok = check_links(launch, out) &&
             (!links_host(job) || take_back_files(launch, &run, offcut_buf_text(&log)));
    close_run(&run);
    offcut_buf_free(&log);
    offcut_buf_free(&ignored);
    return ok;
}

static const char *host_linker_of(const struct offcut_strv *job)
{
    const char *linker = "";
    for (size_t i = 1; i < job->count; i++)
        if (offcut_starts(option_name(job->items[i]), "linker-path="))
            linker = strchr(job->items[i], '=') + 1;
    return linker;
}

bool offcut_linker_wrapper_finish(struct offcut_launch *launch, const struct offcut_strv *job, size_t number,
                                  const char *fat_binary)
{
    struct run run = { 0 };
    struct offcut_strv paths = { 0 };
    struct offcut_error err;
    bool ok = open_run(launch, job, "finish", number, &run, &err);
    const char *folder = offcut_buf_text(&run.folder);
    offcut_strv_printf(&run.argv, "--device-compiler=--ld-path=%s/" OFFCUT_SHIM_DEVICE_LINKER, folder);
    offcut_strv_printf(&paths, "%s/" OFFCUT_SHIM_LINKER, folder);
    offcut_strv_printf(&paths, "%s/" OFFCUT_SHIM_FAT_BINARY, folder);
    ok = ok && offcut_strv_ok(&paths, &err) && offcut_shim_make(folder, OFFCUT_SHIM_DEVICE_LINKER, &err) &&
         offcut_file_write(paths.items[0], offcut_span_of(host_linker_of(job)), &err) &&
         (rename(fat_binary, paths.items[1]) == 0 || offcut_fail_errno(&err, fat_binary, "rename"));
    ok = ok ? offcut_launch_planned_job(launch, &run.argv, &run.env)
            : offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    close_run(&run);
    offcut_strv_free(&paths);
    return ok;
}
