#include "driver/dry_run.h"

#include "base/file.h"

#define DOES_MORE "does more than run the compiler"
#define GIVES_NO_PLAN "prints no plan on standard error"

static bool has_extension(const char *arg, const char *extension)
{
    const char *dot = strrchr(arg, '.');
    return *arg != '-' && dot && strcmp(dot, extension) == 0;
}

/* The value of -x at that argument, or "". */
static const char *language_at(const struct offcut_strv *args, size_t index)
{
    const char *arg = args->items[index];
    if (!offcut_starts(arg, "-x"))
        return "";
    arg += strlen("-x");
    return *arg ? arg + (*arg == '=') : index + 1 < args->count ? args->items[index + 1] : "";
}

enum offcut_driver_hint offcut_driver_hint_of(const struct offcut_strv *args)
{
    bool for_nvcc = false, has_cuda_file = false, names_language = false;
    for (size_t i = 0; i < args->count; i++) {
        const char *arg = args->items[i], *language = language_at(args, i);
        if (offcut_starts(arg, "--offload-arch=") || offcut_starts(arg, "--cuda-gpu-arch=") ||
            strcmp(arg, "--hip-link") == 0 || has_extension(arg, ".hip") || strcmp(language, "hip") == 0 ||
            strcmp(language, "cuda") == 0)
            return OFFCUT_HINT_CLANG;
        for_nvcc |= strcmp(language, "cu") == 0 || offcut_starts(arg, "-gencode") ||
                    offcut_starts(arg, "--generate-code") || offcut_starts(arg, "-arch=sm_");
        has_cuda_file |= has_extension(arg, ".cu");
        names_language |= strcmp(language, "c") == 0 || strcmp(language, "c++") == 0;
    }
    return for_nvcc || (has_cuda_file && !names_language) ? OFFCUT_HINT_NVCC : OFFCUT_HINT_NONE;
}

/* A GPU compiler may take any source for device code. */
static bool may_compile_device_code(const struct offcut_dry_run *question)
{
    static const char *const queries[] = { "-E", "-M", "-MM", "-fsyntax-only", "--version", "--help" };
    const struct offcut_strv *args = question->args;
    for (size_t i = 0; i < OFFCUT_COUNT(queries); i++)
        if (offcut_strv_has(args, queries[i]))
            return false;
    for (size_t i = 0; i < args->count; i++)
        if (offcut_starts(args->items[i], "-dump") || offcut_starts(args->items[i], "-print-") ||
            offcut_starts(args->items[i], "--print-"))
            return false;
    const char *name = offcut_path_name(question->argv.items[0]);
    return offcut_driver_hint_of(args) != OFFCUT_HINT_NONE ||
           (offcut_strv_has(args, "-c") && (strstr(name, "nvcc") || strstr(name, "hipcc")));
}

/* The place of the last word that follows one of two options; 0 if there is none. */
static size_t find_value(const struct offcut_strv *words, const char *option, const char *long_option)
{
    for (size_t i = words->count; i-- > 1;)
        if (strcmp(words->items[i - 1], option) == 0 || strcmp(words->items[i - 1], long_option) == 0)
            return i;
    return 0;
}

/* The files that the command may write, with their stamps from before the question. */
struct watch {
    struct offcut_strv paths; /* the outputs, then the dependency files */
    size_t output_count;
    struct offcut_buf stamps;
};

static void add_with_extension(const char *path, const char *extension, struct offcut_strv *out)
{
    const char *dot = strrchr(offcut_path_name(path), '.');
    offcut_strv_printf(out, "%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path, extension);
}

/* Without -o, each file that a compiler might choose. */
static void watch_outputs(const struct offcut_strv *args, struct watch *out)
{
    size_t named = find_value(args, "-o", "--output-file"),
           depfile = find_value(args, "-MF", "--dependency-output");
    offcut_strv_add(&out->paths, named ? args->items[named] : "a.out");
    for (size_t i = 0; !named && i < args->count; i++) {
        const char *arg = args->items[i], *dot = strrchr(offcut_path_name(arg), '.');
        if (offcut_starts(arg, "-o"))
            offcut_strv_add(&out->paths, arg + strlen("-o") + (arg[strlen("-o")] == '='));
        else if (*arg != '-' && dot && strcmp(dot, ".o") != 0)
            add_with_extension(offcut_path_name(arg), ".o", &out->paths);
    }
    out->output_count = out->paths.count;
    if (depfile)
        offcut_strv_add(&out->paths, args->items[depfile]);
    for (size_t i = 0; !depfile && i < out->output_count; i++)
        add_with_extension(out->paths.items[i], ".d", &out->paths);
    for (size_t i = 0; i < out->paths.count; i++) {
        struct offcut_stamp stamp = offcut_stamp_at(out->paths.items[i]);
        offcut_buf_add(&out->stamps, &stamp, sizeof stamp);
    }
}

/* Whether any was written. *made gets an output that is new and not empty, which only a compile explains. */
static bool find_written(const struct watch *watch, const char **made)
{
    bool written = false;
    for (size_t i = 0; i < watch->paths.count; i++) {
        const char *path = watch->paths.items[i];
        struct offcut_stamp then, now = offcut_stamp_at(path);
        memcpy(&then, watch->stamps.data + i * sizeof then, sizeof then);
        if (offcut_stamp_equal(&then, &now) || !offcut_file_is_regular(path))
            continue;
        written = true;
        if (i < watch->output_count && !then.inode && now.size)
            *made = path;
    }
    return written;
}

/* A wrapper that has written files in place of an answer is remembered, and not asked again until it changes.
 */
static struct offcut_digest key_of_mute(const char *program, const struct offcut_dry_run *question)
{
    struct offcut_stamp stamp = offcut_stamp_at(program);
    struct offcut_hash key;
    offcut_hash_begin(&key, "gives no plan 1");
    offcut_hash_field(&key, "stamp", (struct offcut_span){ (const char *)&stamp, sizeof stamp });
    offcut_hash_text(&key, "name", offcut_path_name(program));
    offcut_hash_number(&key, "for device code", may_compile_device_code(question));
    offcut_hash_number(&key, "hint", offcut_driver_hint_of(question->args));
    return offcut_hash_end(&key);
}

static bool refuse(struct offcut_launch *launch, const struct offcut_dry_run *question, const char *why)
{
    return may_compile_device_code(question) &&
           offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "%s %s", question->argv.items[0], why);
}

static bool judge(struct offcut_launch *launch, const struct offcut_dry_run *question, int status,
                  const struct watch *watch, const struct offcut_digest *mute)
{
    struct offcut_span answer = offcut_buf_span(&question->answer);
    const char *made = NULL;
    bool written = find_written(watch, &made);
    if (status != 0 && offcut_span_find(answer, question->complaint))
        return false;
    if (offcut_span_find(answer, question->mark))
        return (status == 0 && !written) || refuse(launch, question, DOES_MORE);
    if (status == 0 && written)
        offcut_store_put(&launch->store, mute, offcut_span_of("mute"));
    if (status == 0 && made && !offcut_span_find(offcut_buf_span(&launch->out), question->mark)) {
        launch->ran = true;
        offcut_buf_add_span(&launch->log, answer);
        pthread_mutex_lock(&launch->lock);
        offcut_buf_add_text(&launch->output, made);
        pthread_mutex_unlock(&launch->lock);
    }
    return refuse(launch, question, GIVES_NO_PLAN);
}

static bool ask(struct offcut_launch *launch, struct offcut_dry_run *question,
                const struct offcut_digest *mute)
{
    struct watch watch = { 0 };
    watch_outputs(question->args, &watch);
    struct offcut_command command = { .argv = &question->argv,
                                      .env = &question->env,
                                      .out = &launch->out,
                                      .log = &question->answer,
                                      .log_like_ours = true };
    struct offcut_exit result;
    struct offcut_error err;
    bool ok = (offcut_strv_ok(&watch.paths, &err) && offcut_buf_ok(&watch.stamps, &err) &&
               offcut_pool_run(launch->pool, "plan", &command, &result, &err) &&
               offcut_buf_ok(&question->answer, &err))
                  ? judge(launch, question, result.status, &watch, mute)
                  : offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err);
    offcut_strv_free(&watch.paths);
    offcut_buf_free(&watch.stamps);
    return ok;
}

/* A wrapper that drops the question would use it up. */
static bool reads_standard_input(const struct offcut_strv *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (strcmp(args->items[i], "/dev/stdin") == 0 ||
            (strcmp(args->items[i], "-") == 0 &&
             (i == 0 || (strcmp(args->items[i - 1], "-o") != 0 && strcmp(args->items[i - 1], "-MF") != 0))))
            return true;
    return false;
}

bool offcut_dry_run_ask(struct offcut_launch *launch, struct offcut_dry_run *question)
{
    if (reads_standard_input(question->args))
        return may_compile_device_code(question) &&
               offcut_launch_refuse(launch, OFFCUT_REASON_OPTION, "the source is on standard input");
    struct offcut_buf program = { 0 }, entry = { 0 };
    struct offcut_error err;
    bool ok = (offcut_strv_ok(&question->argv, &err) ||
               offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err)) &&
              offcut_program_find(question->argv.items[0], &program);
    if (ok) {
        struct offcut_digest mute = key_of_mute(program.data, question);
        ok = offcut_store_get(&launch->store, &mute, &entry) ? refuse(launch, question, GIVES_NO_PLAN)
                                                             : ask(launch, question, &mute);
    }
    offcut_buf_free(&program);
    offcut_buf_free(&entry);
    return ok;
}

bool offcut_dry_run_repeat(struct offcut_launch *launch, const struct offcut_dry_run *question)
{
    const struct offcut_strv *words = &question->argv;
    size_t named = find_value(words, "-o", "--output-file");
    if (!named || !offcut_file_is_regular(words->items[named]))
        return true;
    struct offcut_strv argv = { 0 };
    struct offcut_buf log = { 0 };
    for (size_t i = 0; i < words->count; i++) {
        if (i == named)
            offcut_strv_printf(&argv, "%s/absent-%s", launch->scratch.data,
                               offcut_path_name(words->items[i]));
        else
            offcut_strv_add(&argv, words->items[i]);
    }
    struct offcut_command command = { .argv = &argv, .env = &question->env, .out = &log, .log = &log };
    struct offcut_exit result;
    struct offcut_error err;
    bool ok = (offcut_pool_run(launch->pool, "ask wrapper", &command, &result, &err) ||
               offcut_launch_give_up(launch, OFFCUT_REASON_SYSTEM, &err)) &&
              ((result.status == 0 && !offcut_file_is_regular(argv.items[named])) ||
               offcut_launch_refuse(launch, OFFCUT_REASON_UNKNOWN_PLAN, "%s " DOES_MORE, words->items[0]));
    offcut_strv_free(&argv);
    offcut_buf_free(&log);
    return ok;
}

void offcut_dry_run_free(struct offcut_dry_run *question)
{
    offcut_strv_free(&question->argv);
    offcut_strv_free(&question->env);
    offcut_buf_free(&question->answer);
}
