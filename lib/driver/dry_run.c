#include "driver/dry_run.h"

#include "base/file.h"
#include "base/option.h"

#define DOES_MORE "does more than run the compiler"
#define GIVES_NO_PLAN "prints no plan on standard error"

void offcut_dry_run_open(struct offcut_dry_run *self, const struct offcut_invocation *invocation,
                         const char *mark, const char *complaint)
{
    struct offcut_build *build = invocation->build;
    *self = (struct offcut_dry_run){ build,
                                     &invocation->args,
                                     mark,
                                     complaint,
                                     .argv.arena = &build->arena,
                                     .env.arena = &build->arena,
                                     .answer.arena = &build->arena };
    /* Even a dry run leaves temporary files and folders behind. */
    offcut_strv_printf(&self->env, "TMPDIR=%s", build->scratch);
}

/* A GPU compiler may take any source for device code. */
static bool may_compile_device_code(const struct offcut_dry_run *self)
{
    static const char *const queries[] = { "-E", "-M", "-MM", "-fsyntax-only", "--version", "--help" };
    for (size_t i = 0; i < OFFCUT_COUNT(queries); i++)
        if (offcut_strv_has(self->args, queries[i]))
            return false;
    const char *name = offcut_path_name(self->argv.items[0]);
    return !offcut_option_find(self->args, OFFCUT_NAMES("-dump", "print-")) &&
           (offcut_driver_hint_of(self->args) != OFFCUT_HINT_NONE ||
            (offcut_strv_has(self->args, "-c") && (strstr(name, "nvcc") || strstr(name, "hipcc"))));
}

/* The files that the command may write, with their stamps from before the dry run. */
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
    size_t named = offcut_option_output(args),
           depfile = offcut_option_place(args, "-MF", "--dependency-output");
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

/* A wrapper that has written files in place of an answer is remembered, and not asked until it changes. */
static struct offcut_digest key_of_planless(const char *program, const struct offcut_dry_run *self)
{
    struct offcut_stamp stamp = offcut_stamp_at(program);
    struct offcut_hash key;
    offcut_hash_begin(&key, "gives no plan 1");
    offcut_hash_field(&key, "stamp", (struct offcut_span){ (const char *)&stamp, sizeof stamp });
    offcut_hash_text(&key, "name", offcut_path_name(program));
    offcut_hash_number(&key, "for device code", may_compile_device_code(self));
    offcut_hash_number(&key, "hint", offcut_driver_hint_of(self->args));
    return offcut_hash_end(&key);
}

static bool refuse(const struct offcut_dry_run *self, const char *why)
{
    return may_compile_device_code(self) ? offcut_build_refuse(self->build, OFFCUT_REASON_UNKNOWN_PLAN,
                                                               "%s %s", self->argv.items[0], why)
                                         : offcut_build_end(self->build, OFFCUT_NO_DEVICE_CODE);
}

/* The plan of a link depends on the objects, which are new each time. */
static bool only_compiles(const struct offcut_strv *args)
{
    static const char *const options[] = { "-c",
                                           "-S",
                                           "--compile",
                                           "-dc",
                                           "--device-c",
                                           "-ptx",
                                           "--ptx",
                                           "-cubin",
                                           "--cubin",
                                           "-fatbin",
                                           "--fatbin",
                                           "--genco",
                                           "--cuda-device-only",
                                           "--offload-device-only" };
    for (size_t i = 0; i < OFFCUT_COUNT(options); i++)
        if (offcut_strv_has(args, options[i]))
            return true;
    return false;
}

static bool ask(struct offcut_dry_run *self, const struct offcut_digest *planless)
{
    struct offcut_build *build = self->build;
    struct watch watch = { .paths.arena = &build->arena, .stamps.arena = &build->arena };
    watch_outputs(self->args, &watch);
    struct offcut_command command = { &self->argv, &self->env, &build->out, &self->answer,
                                      .log_like_ours = true };
    struct offcut_exit result;
    if (!(only_compiles(self->args) ? offcut_driver_query : offcut_build_spawn)(build, "plan", command,
                                                                                &result))
        return false;
    struct offcut_span answer = offcut_buf_span(&self->answer);
    const char *made = NULL;
    bool written = find_written(&watch, &made);
    if (result.status != 0 && offcut_span_find(answer, self->complaint))
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    if (offcut_span_find(answer, self->mark))
        return (result.status == 0 && !written) || refuse(self, DOES_MORE);
    if (result.status == 0 && written)
        offcut_store_put(&build->store, planless, offcut_span_of("no plan"));
    if (result.status == 0 && made && !offcut_span_find(offcut_buf_span(&build->out), self->mark)) {
        build->ran = true;
        build->output = made;
        offcut_buf_add_span(&build->log, answer);
    }
    return refuse(self, GIVES_NO_PLAN);
}

/* A wrapper that drops the dry run's option would use it up. */
static bool reads_standard_input(const struct offcut_strv *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (strcmp(args->items[i], "/dev/stdin") == 0 ||
            (strcmp(args->items[i], "-") == 0 &&
             (i == 0 || (strcmp(args->items[i - 1], "-o") != 0 && strcmp(args->items[i - 1], "-MF") != 0))))
            return true;
    return false;
}

bool offcut_dry_run_ask(struct offcut_dry_run *self)
{
    struct offcut_build *build = self->build;
    struct offcut_buf program = { .arena = &build->arena }, entry = { .arena = &build->arena };
    if (build->arena.failed)
        return false;
    if (reads_standard_input(self->args))
        return may_compile_device_code(self)
                   ? offcut_build_refuse(build, OFFCUT_REASON_OPTION, "the source is on standard input")
                   : offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    if (!offcut_program_find(self->argv.items[0], &program))
        return offcut_build_end(build, OFFCUT_NO_DEVICE_CODE);
    struct offcut_digest planless = key_of_planless(program.data, self);
    return offcut_store_get(&build->store, &planless, &entry) ? refuse(self, GIVES_NO_PLAN)
                                                              : ask(self, &planless);
}

bool offcut_dry_run_repeat(const struct offcut_dry_run *self)
{
    struct offcut_build *build = self->build;
    size_t named = offcut_option_output(&self->argv);
    if (!named || !offcut_file_is_regular(self->argv.items[named]))
        return true;
    const char *absent =
        offcut_build_text(build, "%s/absent-%s", build->scratch, offcut_path_name(self->argv.items[named]));
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf log = { .arena = &build->arena };
    for (size_t i = 0; i < self->argv.count; i++)
        offcut_strv_add(&argv, i == named ? absent : self->argv.items[i]);
    struct offcut_command command = { .argv = &argv, .env = &self->env, .out = &log, .log = &log };
    struct offcut_exit result;
    return offcut_build_spawn(build, "ask wrapper", command, &result) &&
           ((result.status == 0 && !offcut_file_is_regular(absent)) ||
            offcut_build_refuse(build, OFFCUT_REASON_UNKNOWN_PLAN, "%s " DOES_MORE, argv.items[0]));
}
