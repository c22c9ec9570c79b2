/* The host compiler is asked to compile an empty file with -v. Its answer has the header search list, the
 * program behind the driver, and the effect of specs files, CPATH and -march=native. */
#include "driver/nvcc/tools.h"

#include "base/args.h"
#include "base/file.h"
#include "driver/clang/plan/cc1.h"
#include "driver/nvcc/id.h"
#include "driver/toolkit.h"

#include <stdlib.h>
#include <unistd.h>

#define FIRST_RELEASE_WITH_SEED OFFCUT_CUDA(12, 9)

static void find_headers(struct offcut_nvcc_tools *tools)
{
    const char *includes = offcut_nvcc_plan_variable(tools->plan, offcut_span_of("INCLUDES"));
    struct offcut_strv words = { 0 };
    offcut_args_split(offcut_span_of(includes ? includes : ""), &words);
    if (words.count && offcut_starts(words.items[0], "-I"))
        offcut_buf_printf(&tools->headers, "%s/", words.items[0] + strlen("-I"));
    offcut_strv_free(&words);
}

static bool add_file(struct offcut_nvcc_tools *tools, const char *path, struct offcut_hash *identity,
                     struct offcut_error *err)
{
    offcut_files_pin(&tools->launch->files, path);
    const struct offcut_known_file *file = offcut_files_get(&tools->launch->files, path, false);
    if (!file)
        return offcut_fail(err, OFFCUT_EIO, "%s is not a regular file at rest", path);
    offcut_hash_digest(identity, "file", &file->digest);
    return true;
}

static bool identify(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                     struct offcut_digest *out, struct offcut_error *err)
{
    return !job || offcut_launch_identify(tools->launch, job->argv.items[0], &tools->plan->env, out, err);
}

static bool add_program(struct offcut_nvcc_tools *tools, const char *program, struct offcut_hash *identity,
                        struct offcut_error *err)
{
    struct offcut_digest digest = { 0 };
    bool ok = offcut_launch_identify(tools->launch, program, &tools->plan->env, &digest, err);
    offcut_hash_digest(identity, "program", &digest);
    return ok;
}

/* The host compiler's driver may be any wrapper, for its answer names the compiler behind it. */
static bool add_driver(struct offcut_nvcc_tools *tools, const char *program, struct offcut_hash *identity,
                       struct offcut_error *err)
{
    struct offcut_digest digest;
    if (!offcut_launch_identity_of(tools->launch, program, &tools->plan->env, &digest, err))
        return err->code == OFFCUT_EUNSUPPORTED && add_file(tools, program, identity, err);
    offcut_hash_digest(identity, "program", &digest);
    return true;
}

/* cicc finds it through the environment unless an option names it. */
void offcut_nvcc_tools_libdevice(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *cicc,
                                 struct offcut_buf *out)
{
    const char *folder = offcut_nvcc_plan_variable(tools->plan, offcut_span_of("NVVMIR_LIBRARY_DIR"));
    const char *named = offcut_nvcc_value(cicc, "-nvvmir-library");
    if (!folder)
        folder = offcut_env_get(&tools->launch->env, "NVVMIR_LIBRARY_DIR");
    if (named)
        offcut_buf_add_text(out, named);
    else
        offcut_buf_printf(out, "%s/libdevice.10.bc", folder ? folder : ".");
}

static bool identify_cicc(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                          struct offcut_error *err)
{
    struct offcut_buf library = { 0 };
    struct offcut_hash identity;
    offcut_hash_begin(&identity, "cicc 1");
    offcut_nvcc_tools_libdevice(tools, job, &library);
    bool ok = add_program(tools, job->argv.items[0], &identity, err) &&
              add_file(tools, offcut_buf_text(&library), &identity, err);
    tools->cicc = offcut_hash_end(&identity);
    offcut_buf_free(&library);
    return ok;
}

static void add_search_dir(struct offcut_nvcc_tools *tools, struct offcut_span name)
{
    struct offcut_buf dir = { 0 };
    offcut_buf_add_span(&dir, name);
    if (name.size && name.data[name.size - 1] != '/')
        offcut_buf_add_char(&dir, '/');
    offcut_set_add(&tools->inputs.search_dirs, offcut_buf_span(&dir));
    tools->inputs.search_dirs.list.failed |= dir.failed;
    offcut_buf_free(&dir);
}

static void make_question(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                          struct offcut_strv *out)
{
    const struct offcut_strv *job = &unit->ciccs[0].feeder->argv;
    struct offcut_inputs *inputs = &tools->inputs;
    inputs->reports_loosely = true;
    /* GCC's own, and those of the code that nvcc's tools generate. */
    offcut_strv_add_each(&inputs->forced_includes, "stdc-predef.h", "crt/host_runtime.h",
                         "fatbinary_section.h", NULL);
    for (size_t i = 0; i < job->count; i++) {
        const char *word = job->items[i], *next = i + 1 < job->count ? job->items[i + 1] : "";
        bool is_forced = strcmp(word, "-include") == 0 || strcmp(word, "-imacros") == 0;
        if (is_forced)
            offcut_strv_add(&inputs->forced_includes, next);
        if (is_forced || strcmp(word, "-o") == 0)
            i++;
        else if (strcmp(word, unit->source) != 0)
            offcut_strv_add(out, strcmp(word, "-E") == 0 ? "-S" : word);
        if (offcut_starts(word, "-I") ||
            strcmp(word, "-isystem") == 0) /* The answer omits those that are missing. */
            add_search_dir(tools, offcut_span_of(word[1] == 'I' && word[2] ? word + strlen("-I") : next));
        if (offcut_starts(word, "-D"))
            offcut_inputs_add_macro(inputs, word[strlen("-D")] ? word + strlen("-D") : next);
    }
    offcut_strv_add_each(out, "-v", "/dev/null", "-o", NULL);
    offcut_strv_printf(out, "%sprobe.s", tools->folder.data);
}

/* Lines that start with a space are folders within the search list, and commands elsewhere. */
static bool read_answer(struct offcut_nvcc_tools *tools, struct offcut_span answer,
                        struct offcut_strv *programs, struct offcut_error *err)
{
    bool in_list = false, listed = false;
    for (struct offcut_span line; offcut_span_line(&answer, &line);) {
        listed |= offcut_span_is(line, "End of search list.");
        in_list = !listed && (in_list || offcut_span_starts(line, "#include "));
        size_t first = tools->host_words.count;
        if (offcut_span_starts(line, " ") && in_list)
            add_search_dir(tools, (struct offcut_span){ line.data + 1, line.size - 1 });
        else if (offcut_span_starts(line, " "))
            offcut_args_split(line, &tools->host_words);
        if (tools->host_words.count > first)
            offcut_strv_add(programs, tools->host_words.items[first]);
    }
    const struct offcut_inputs *inputs = &tools->inputs;
    return offcut_strv_ok(&inputs->search_dirs.list, err) && offcut_strv_ok(&inputs->forced_includes, err) &&
           offcut_buf_ok(&inputs->macros, err) && offcut_strv_ok(&tools->host_words, err) &&
           offcut_strv_ok(programs, err) &&
           (listed ||
            offcut_fail(err, OFFCUT_EUNSUPPORTED, "the host compiler does not list its header folders"));
}

/* A compiler with an assembler of its own names one that need not exist. */
static bool add_assembler(struct offcut_nvcc_tools *tools, struct offcut_strv *question,
                          struct offcut_hash *identity, struct offcut_error *err)
{
    struct offcut_memo answer = { 0 };
    struct offcut_buf path = { 0 };
    offcut_strv_add(question, "-print-prog-name=as");
    struct offcut_memo_run run = { .label = "host assembler", .argv = question, .env = &tools->plan->env };
    bool ok = offcut_memo_run(tools->launch, &run, &answer, err);
    offcut_buf_resize(&answer.out, strcspn(offcut_buf_text(&answer.out), "\n"));
    if (ok && offcut_nvcc_plan_find(tools->plan, offcut_buf_text(&answer.out), &path))
        ok = add_program(tools, path.data, identity, err);
    offcut_buf_free(&path);
    offcut_memo_free(&answer);
    return ok;
}

static bool identify_host(struct offcut_nvcc_tools *tools, struct offcut_strv *question,
                          struct offcut_span answer, const struct offcut_strv *programs,
                          struct offcut_error *err)
{
    static const char *const variables[] = { "LC_ALL", "LC_MESSAGES", "LC_CTYPE",
                                             "LANG",   "LANGUAGE",    "GCC_COLORS" };
    struct offcut_hash identity;
    offcut_hash_begin(&identity, "host compiler 1");
    offcut_hash_field(&identity, "answer", answer);
    offcut_hash_number(&identity, "terminal", (uint64_t)isatty(STDERR_FILENO));
    for (size_t i = 0; i < OFFCUT_COUNT(variables); i++) {
        const char *value = offcut_env_get(&tools->launch->env, variables[i]);
        offcut_hash_text(&identity, variables[i], value ? value : "");
    }
    bool ok = add_driver(tools, question->items[0], &identity, err);
    for (size_t i = 0; ok && i < programs->count; i++)
        ok = !offcut_file_is_regular(programs->items[i]) ||
             add_program(tools, programs->items[i], &identity, err);
    for (size_t i = 1; ok && i < question->count; i++) { /* such as -fsanitize-ignorelist=FILE */
        const char *word = question->items[i];
        const char *file = *word == '-' && !offcut_starts(word, "-D") ? offcut_named_file(word) : NULL;
        ok = !file || add_file(tools, file, &identity, err);
    }
    ok = ok && add_assembler(tools, question, &identity, err);
    tools->host = offcut_hash_end(&identity);
    return ok;
}

static bool examine_host(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                         struct offcut_error *err)
{
    struct offcut_strv argv = { 0 }, env = { 0 }, programs = { 0 };
    struct offcut_memo answer = { 0 };
    make_question(tools, unit, &argv);
    offcut_strv_add_each(&env, "LC_ALL=C", "CCACHE_DISABLE=1", NULL); /* ccache would replay an old answer. */
    offcut_strv_extend(&env, &tools->plan->env);
    struct offcut_memo_run run = {
        .label = "host compiler", .argv = &argv, .env = &env, .folder = tools->folder.data
    };
    bool ok = offcut_memo_run(tools->launch, &run, &answer, err) &&
              read_answer(tools, offcut_buf_span(&answer.log), &programs, err) &&
              (!tools->launch->store.dir ||
               identify_host(tools, &argv, offcut_buf_span(&answer.log), &programs, err));
    offcut_memo_free(&answer);
    offcut_strv_free(&argv);
    offcut_strv_free(&env);
    offcut_strv_free(&programs);
    return ok;
}

bool offcut_nvcc_tools_examine(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
                               struct offcut_error *err)
{
    find_headers(tools);
    if (!examine_host(tools, unit, err))
        return false;
    const struct offcut_nvcc_job *ptxas = NULL;
    for (size_t i = 0; i < tools->plan->count; i++)
        if (tools->plan->jobs[i].kind == OFFCUT_NVCC_PTXAS)
            ptxas = &tools->plan->jobs[i];
    return !tools->launch->store.dir || (identify_cicc(tools, unit->ciccs[0].job, err) &&
                                         identify(tools, unit->cudafe.job, &tools->cudafe, err) &&
                                         identify(tools, ptxas, &tools->ptxas, err) &&
                                         identify(tools, unit->fatbinary, &tools->fatbinary, err));
}

void offcut_nvcc_tools_free(struct offcut_nvcc_tools *tools)
{
    offcut_buf_free(&tools->folder);
    offcut_buf_free(&tools->headers);
    offcut_strv_free(&tools->host_words);
    offcut_inputs_free(&tools->inputs);
}

bool offcut_nvcc_tools_take_seed(const struct offcut_nvcc_tools *tools)
{
    return tools->plan->release >= FIRST_RELEASE_WITH_SEED;
}

void offcut_nvcc_take_messages(struct offcut_nvcc_job *job, const struct offcut_memo *memo)
{
    offcut_buf_add_span(&job->out, offcut_buf_span(&memo->out));
    offcut_buf_add_span(&job->log, offcut_buf_span(&memo->log));
}

/* The compilers call it by $PWD, if that leads to it. */
void offcut_nvcc_key_folder(struct offcut_hash *key)
{
    char *real = getcwd(NULL, 0), *called = get_current_dir_name();
    offcut_hash_text(key, "folder", real ? real : "");
    offcut_hash_text(key, "folder's name", called ? called : "");
    free(real);
    free(called);
}

void offcut_nvcc_tools_seed(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                            struct offcut_strv *argv)
{
    if (offcut_nvcc_tools_take_seed(tools) && !offcut_strv_has(&job->argv, "--frandom-seed"))
        offcut_strv_add_each(argv, "--frandom-seed", OFFCUT_NVCC_BLANK_SEED, NULL);
}
