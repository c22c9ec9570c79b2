/* Each line "#$ TEXT" sets a variable, or is a command that nvcc hands to the shell. */
#include "driver/nvcc/plan.h"

#include "base/file.h"
#include "base/option.h"
#include "base/process.h"
#include "driver/nvcc/shell.h"
#include "driver/toolkit.h"

#include <stdlib.h>

#define LINE_MARK "#$ "
#define DEPFILE_STEP "-- Filter Dependencies -- > "

bool offcut_nvcc_plan_compiles(struct offcut_span answer)
{
    return offcut_span_find(answer, " -D__CUDA_ARCH__=") != NULL;
}

const char *offcut_nvcc_plan_variable(const struct offcut_nvcc_plan *plan, struct offcut_span name)
{
    for (size_t i = 0; i < plan->env.count; i++)
        if (strncmp(plan->env.items[i], name.data, name.size) == 0 && plan->env.items[i][name.size] == '=')
            return plan->env.items[i] + name.size + 1;
    return NULL;
}

bool offcut_nvcc_plan_find(const struct offcut_nvcc_plan *plan, const char *program, struct offcut_buf *out)
{
    const char *path = offcut_nvcc_plan_variable(plan, offcut_span_of("PATH"));
    return path ? offcut_program_find_on(path, program, out) : offcut_program_find(program, out);
}

/* With --threads, each command ends in " > FILE_stdout 2>FILE_stderr". */
static struct offcut_span without_redirections(struct offcut_span line)
{
    const char *end = line.data + line.size, *last = NULL;
    if (line.size < strlen("_stderr") || memcmp(end - strlen("_stderr"), "_stderr", strlen("_stderr")) != 0)
        return line;
    for (const char *at = line.data; (at = offcut_span_find(offcut_span_between(at, end), " > ")); at++)
        last = at;
    return last && offcut_span_find(offcut_span_between(last, end), "_stdout 2>")
               ? offcut_span_between(line.data, last)
               : line;
}

static bool set_variable(struct offcut_nvcc_plan *plan, struct offcut_span line)
{
    struct offcut_span name = offcut_shell_name(line);
    if (!name.size || name.size == line.size || line.data[name.size] != '=')
        return false;
    struct offcut_strv env = { .arena = plan->arena };
    for (size_t i = 0; i < plan->env.count; i++)
        if (strncmp(plan->env.items[i], name.data, name.size + 1) != 0)
            offcut_strv_add(&env, plan->env.items[i]);
    offcut_strv_add_span(&env, line);
    plan->env = env;
    return true;
}

static enum offcut_nvcc_kind kind_of(const struct offcut_strv *argv)
{
    static const char *const names[] = { [OFFCUT_NVCC_CUDAFE] = "cudafe++",
                                         [OFFCUT_NVCC_CICC] = "cicc",
                                         [OFFCUT_NVCC_PTXAS] = "ptxas",
                                         [OFFCUT_NVCC_FATBINARY] = "fatbinary" };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++)
        if (names[i] && strcmp(offcut_path_name(argv->items[0]), names[i]) == 0)
            return (enum offcut_nvcc_kind)i;
    return offcut_strv_has(argv, "-E") ? OFFCUT_NVCC_PREPROCESS : OFFCUT_NVCC_OTHER;
}

static bool read_job(const struct offcut_nvcc_plan *plan, const struct offcut_strv *env,
                     struct offcut_span line, struct offcut_nvcc_job *job, struct offcut_error *err)
{
    if (offcut_span_starts(line, DEPFILE_STEP)) {
        job->kind = OFFCUT_NVCC_DEPFILE;
        offcut_strv_add_span(&job->argv,
                             offcut_span_between(line.data + strlen(DEPFILE_STEP), line.data + line.size));
        return offcut_strv_ok(&job->argv, err);
    }
    struct offcut_strv variables = { .arena = plan->arena };
    offcut_strv_extend(&variables, &plan->env);
    offcut_strv_extend(&variables, env);
    job->line = line;
    if (!offcut_shell_split(line, &variables, &job->argv) || !job->argv.count)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "this step needs a shell: %.*s", (int)line.size,
                           line.data);
    struct offcut_buf program = { .arena = plan->arena };
    if (offcut_nvcc_plan_find(plan, job->argv.items[0], &program))
        offcut_strv_set(&job->argv, 0, program.data);
    job->kind = kind_of(&job->argv);
    return true;
}

static unsigned number_of(const struct offcut_nvcc_job *job, const char *macro)
{
    const char *value = offcut_nvcc_value(job, macro);
    return value ? (unsigned)strtoul(value, NULL, 10) : 0;
}

bool offcut_nvcc_plan_parse(struct offcut_arena *arena, struct offcut_span answer,
                            const struct offcut_strv *env, struct offcut_nvcc_plan *out,
                            struct offcut_error *err)
{
    *out = (struct offcut_nvcc_plan){ arena, .env.arena = arena, .messages.arena = arena };
    for (struct offcut_span line; offcut_span_line(&answer, &line);) {
        if (!offcut_span_starts(line, LINE_MARK)) {
            offcut_buf_printf(&out->messages, "%.*s\n", (int)line.size, line.data);
            continue;
        }
        line = offcut_span_between(line.data + strlen(LINE_MARK), line.data + line.size);
        if (set_variable(out, line))
            continue;
        struct offcut_nvcc_job *jobs =
            offcut_grow_in(arena, out->jobs, &out->capacity, out->count + 1, sizeof *jobs);
        if (!jobs)
            return offcut_fail_memory(err);
        out->jobs = jobs;
        struct offcut_nvcc_job *job = &jobs[out->count++];
        *job = (struct offcut_nvcc_job){ .argv.arena = arena, .out.arena = arena, .log.arena = arena };
        if (!read_job(out, env, without_redirections(line), job, err))
            return false;
        if (!out->release)
            out->release = OFFCUT_CUDA(number_of(job, "-D__CUDACC_VER_MAJOR__"),
                                       number_of(job, "-D__CUDACC_VER_MINOR__"));
    }
    return offcut_arena_ok(arena, err);
}

/* nvcc puts its own options after the user's. */
const char *offcut_nvcc_value(const struct offcut_nvcc_job *job, const char *option)
{
    return offcut_option_value(&job->argv, option);
}

bool offcut_nvcc_writes_text(const struct offcut_nvcc_job *job)
{
    return !offcut_strv_has(&job->argv, "-lto") && !offcut_strv_has(&job->argv, "-olto") &&
           !offcut_strv_has(&job->argv, "--emit-optix-ir");
}

bool offcut_nvcc_makes_id(const struct offcut_nvcc_job *job)
{
    return offcut_strv_has(&job->argv, "--gen_module_id_file");
}
