/* The host compiler is asked to compile an empty file with -v. Its answer has the header search list, the
 * program behind the driver, and the effect of specs files, CPATH and -march=native. All that is part of its
 * identity. */
#include "driver/nvcc/tools.h"

#include "base/args.h"
#include "base/file.h"
#include "driver/nvcc/id.h"

#include <stdlib.h>
#include <unistd.h>

#define FIRST_RELEASE_WITH_SEED OFFCUT_CUDA(12, 9)

void offcut_nvcc_open_action(const struct offcut_nvcc_tools *tools, struct offcut_action *action,
                             const char *label, unsigned flags)
{
    offcut_action_open(action, tools->build, label, tools->folder, flags);
    action->env = &tools->plan.env;
    action->reason = OFFCUT_REASON_JOB_FAILED;
}

void offcut_nvcc_take_messages(struct offcut_nvcc_job *job, const struct offcut_action *action)
{
    offcut_buf_add_span(&job->out, offcut_buf_span(&action->out));
    offcut_buf_add_span(&job->log, offcut_buf_span(&action->log));
}

void offcut_nvcc_stub_guess(struct offcut_nvcc_stub *stub, struct offcut_span guess, struct offcut_span id)
{
    if (stub && !atomic_exchange(&stub->has_guess, true)) {
        stub->guess = guess;
        stub->guessed_id = id;
        offcut_event_signal(stub->guessed);
    }
}

/* cicc finds it through the environment unless an option names it. */
const char *offcut_nvcc_tools_libdevice(const struct offcut_nvcc_tools *tools,
                                        const struct offcut_nvcc_job *cicc)
{
    const char *folder = offcut_nvcc_plan_variable(&tools->plan, offcut_span_of("NVVMIR_LIBRARY_DIR"));
    const char *named = offcut_nvcc_value(cicc, "-nvvmir-library");
    if (!folder)
        folder = offcut_env_get(&tools->build->env, "NVVMIR_LIBRARY_DIR");
    return named ? named : offcut_build_text(tools->build, "%s/libdevice.10.bc", folder ? folder : ".");
}

static void add_search_dir(struct offcut_nvcc_tools *tools, struct offcut_span name)
{
    bool lacks_slash = name.size && name.data[name.size - 1] != '/';
    offcut_set_add(&tools->inputs.search_dirs,
                   offcut_span_of(offcut_build_text(tools->build, "%.*s%s", (int)name.size, name.data,
                                                    lacks_slash ? "/" : "")));
}

static void make_query(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit,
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
    offcut_strv_printf(out, "%sprobe.s", tools->folder);
}

/* Lines that start with a space are folders within the search list, and commands elsewhere. */
static bool read_answer(struct offcut_nvcc_tools *tools, struct offcut_span answer,
                        struct offcut_strv *programs)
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
    return listed || offcut_build_refuse(tools->build, OFFCUT_REASON_SYSTEM,
                                         "the host compiler does not list its header folders");
}

static bool add_file(struct offcut_build *build, const char *path, struct offcut_hash *identity)
{
    offcut_files_pin(&build->files, path);
    const struct offcut_known_file *file = offcut_files_get(&build->files, path, false);
    if (file)
        offcut_hash_digest(identity, "file", &file->digest);
    return file || offcut_build_refuse(build, OFFCUT_REASON_SYSTEM, "%s is not a regular file at rest", path);
}

static bool add_program(const struct offcut_nvcc_tools *tools, const char *program,
                        struct offcut_hash *identity)
{
    struct offcut_digest digest = { 0 };
    bool ok = offcut_build_identify(tools->build, program, &tools->plan.env, &digest);
    offcut_hash_digest(identity, "program", &digest);
    return ok;
}

/* The host compiler's driver may be any wrapper, for its answer names the compiler behind it. */
static bool add_driver(const struct offcut_nvcc_tools *tools, const char *program,
                       struct offcut_hash *identity)
{
    struct offcut_build *build = tools->build;
    struct offcut_strv env = offcut_build_env(build, &tools->plan.env);
    struct offcut_digest digest;
    struct offcut_error err;
    if (!offcut_identity_of(&build->identities, program, &env, &digest, &err))
        return err.code == OFFCUT_EUNSUPPORTED ? add_file(build, program, identity)
                                               : offcut_build_blame(build, &err);
    offcut_hash_digest(identity, "program", &digest);
    return true;
}

static bool ask_host(const struct offcut_nvcc_tools *tools, const char *label, struct offcut_command command)
{
    struct offcut_exit result;
    return offcut_driver_query(tools->build, label, command, &result) &&
           (result.status == 0 ||
            offcut_build_refuse(tools->build, OFFCUT_REASON_JOB_FAILED, "%s failed with status %d: %s", label,
                                result.status, offcut_buf_text(command.log)));
}

/* A compiler with an assembler of its own names one that need not exist. */
static bool add_assembler(const struct offcut_nvcc_tools *tools, struct offcut_strv *query,
                          struct offcut_hash *identity)
{
    struct offcut_buf path = { .arena = query->arena }, name = path, log = path;
    offcut_strv_add(query, "-print-prog-name=as");
    if (!ask_host(tools, "host assembler",
                  (struct offcut_command){ query, &tools->plan.env, &name, .log = &log }))
        return false;
    offcut_buf_resize(&name, strcspn(offcut_buf_text(&name), "\n"));
    return !offcut_nvcc_plan_find(&tools->plan, offcut_buf_text(&name), &path) ||
           add_program(tools, path.data, identity);
}

/* It repeats the folders of the command, which each action has in its key as far as they matter. */
static void hash_answer(struct offcut_build *build, const struct offcut_strv *query,
                        struct offcut_span answer, struct offcut_hash *identity)
{
    struct offcut_roots roots = offcut_roots_in(&build->arena, NULL);
    struct offcut_buf hidden = { .arena = &build->arena }, plain = hidden, here = hidden;
    char *folder = get_current_dir_name();
    offcut_buf_add_replacing(&here, answer, build->scratch, "");
    offcut_buf_add_replacing(&plain, offcut_buf_span(&here),
                             offcut_build_text(build, "-compilation-dir=%s ", folder ? folder : ""), " ");
    free(folder);
    offcut_roots_take_command(&roots, query);
    offcut_roots_hide(&roots, offcut_buf_span(&plain), &hidden);
    offcut_hash_field(identity, "answer", offcut_buf_span(&hidden));
}

static bool identify_host(const struct offcut_nvcc_tools *tools, struct offcut_strv *query,
                          struct offcut_span answer, const struct offcut_strv *programs)
{
    static const char *const variables[] = { "LC_ALL", "LC_MESSAGES", "LC_CTYPE",
                                             "LANG",   "LANGUAGE",    "GCC_COLORS" };
    struct offcut_build *build = tools->build;
    struct offcut_hash identity;
    offcut_hash_begin(&identity, "host compiler 1");
    hash_answer(build, query, answer, &identity);
    offcut_hash_number(&identity, "terminal", (uint64_t)isatty(STDERR_FILENO));
    for (size_t i = 0; i < OFFCUT_COUNT(variables); i++) {
        const char *value = offcut_env_get(&build->env, variables[i]);
        offcut_hash_text(&identity, variables[i], value ? value : "");
    }
    bool ok = add_driver(tools, query->items[0], &identity);
    for (size_t i = 0; ok && i < programs->count; i++)
        ok = !offcut_file_is_regular(programs->items[i]) || add_program(tools, programs->items[i], &identity);
    for (size_t i = 1; ok && i < query->count; i++) { /* such as -fsanitize-ignorelist=FILE */
        const char *word = query->items[i];
        const char *file = *word == '-' && !offcut_starts(word, "-D") ? offcut_named_file(word) : NULL;
        ok = !file || add_file(build, file, &identity);
    }
    if (!ok || !add_assembler(tools, query, &identity))
        return false;
    struct offcut_digest digest = offcut_hash_end(&identity);
    offcut_identity_set(&build->identities, query->items[0], &digest);
    return true;
}

static bool examine_host(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit)
{
    struct offcut_arena *arena = &tools->build->arena;
    struct offcut_strv argv = { .arena = arena }, env = { .arena = arena }, programs = { .arena = arena };
    struct offcut_buf out = { .arena = arena }, answer = out;
    make_query(tools, unit, &argv);
    offcut_strv_add_each(&env, "LC_ALL=C", "CCACHE_DISABLE=1", NULL); /* ccache would replay an old answer. */
    offcut_strv_extend(&env, &tools->plan.env);
    return ask_host(tools, "host compiler", (struct offcut_command){ &argv, &env, &out, .log = &answer }) &&
           read_answer(tools, offcut_buf_span(&answer), &programs) &&
           (!tools->build->store.dir || identify_host(tools, &argv, offcut_buf_span(&answer), &programs));
}

/* All but the user's -I. GCC may call their headers by their real paths. */
static void find_system_dirs(struct offcut_nvcc_tools *tools, const struct offcut_strv *preprocessor)
{
    const struct offcut_strv *dirs = &tools->inputs.search_dirs.list;
    for (size_t i = 0; i < dirs->count; i++) {
        const char *dir = dirs->items[i];
        const char *bare = offcut_build_text(tools->build, "-I%.*s", (int)strlen(dir) - 1, dir);
        bool is_own = offcut_strv_has(preprocessor, bare) ||
                      offcut_strv_has(preprocessor, offcut_build_text(tools->build, "%s/", bare));
        char *real = realpath(dir, NULL);
        if (real && *dir == '/' && (!is_own || (tools->headers && strcmp(dir, tools->headers) == 0))) {
            offcut_set_add(&tools->inputs.system_dirs, offcut_span_of(dir));
            offcut_set_add(&tools->inputs.system_dirs,
                           offcut_span_of(offcut_build_text(tools->build, "%s/", real)));
        }
        free(real);
    }
}

bool offcut_nvcc_tools_examine(struct offcut_nvcc_tools *tools, const struct offcut_nvcc_recipe *unit)
{
    struct offcut_build *build = tools->build;
    const char *includes = offcut_nvcc_plan_variable(&tools->plan, offcut_span_of("INCLUDES"));
    struct offcut_strv words = { .arena = &build->arena };
    offcut_args_split(offcut_span_of(includes ? includes : ""), &words);
    if (words.count && offcut_starts(words.items[0], "-I"))
        tools->headers = offcut_build_text(build, "%s/", words.items[0] + strlen("-I"));
    tools->host_words.arena = &build->arena;
    tools->inputs = offcut_inputs_in(&build->arena);
    bool ok = examine_host(tools, unit);
    find_system_dirs(tools, &unit->ciccs[0].feeder->argv);
    for (const struct offcut_nvcc_job *job = tools->plan.jobs;
         ok && job < tools->plan.jobs + tools->plan.count; job++)
        if (job->unit && job->kind >= OFFCUT_NVCC_CUDAFE && job->kind <= OFFCUT_NVCC_FATBINARY)
            ok = offcut_build_identify(build, job->argv.items[0], &tools->plan.env, NULL);
    return ok;
}

bool offcut_nvcc_tools_take_seed(const struct offcut_nvcc_tools *tools)
{
    return tools->plan.release >= FIRST_RELEASE_WITH_SEED;
}

void offcut_nvcc_tools_seed(const struct offcut_nvcc_tools *tools, const struct offcut_nvcc_job *job,
                            struct offcut_strv *argv)
{
    if (offcut_nvcc_tools_take_seed(tools) && !offcut_strv_has(&job->argv, "--frandom-seed"))
        offcut_strv_add_each(argv, "--frandom-seed", OFFCUT_NVCC_BLANK_SEED, NULL);
}
