#include "driver/driver.h"

#include "base/file.h"
#include "cache/query/query.h"
#include "check/quick.h"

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

bool offcut_driver_is_named(const struct offcut_driver *driver, const char *program)
{
    const char *const *name = driver->names;
    while (*name && !strstr(offcut_path_name(program), *name))
        name++;
    return *name;
}

struct spawning {
    struct offcut_build *build;
    const char *label;
    struct offcut_error err;
};

/* A refused start is followed by another, so this does not give up. */
static bool spawn(void *spawning, const struct offcut_command *command, struct offcut_exit *out)
{
    struct spawning *self = spawning;
    return offcut_scheduler_spawn(self->build->scheduler, self->label, command, out, &self->err);
}

bool offcut_driver_query(struct offcut_build *build, const char *label, struct offcut_command command,
                         struct offcut_exit *out)
{
    struct spawning spawning = { build, .label = label };
    struct offcut_query query = { &build->store, &build->arena, build->scratch, .run = spawn,
                                  .owner = &spawning };
    struct offcut_strv env = offcut_build_env(build, command.env);
    command.env = &env;
    return offcut_query_ask(&query, &command, out) || offcut_build_fail(build, &spawning.err);
}

bool offcut_driver_check_code(struct offcut_build *build, struct offcut_span code)
{
    struct offcut_error err;
    return offcut_check_quickly(code, &err) ||
           offcut_build_give_up(
               build, err.code == OFFCUT_ENOMEM ? OFFCUT_REASON_SYSTEM : OFFCUT_REASON_CHECK_FAILED, &err);
}

/* High levels take longer than a cached build's other work, so their result is cached too. */
void offcut_driver_open_compression(struct offcut_action *action, struct offcut_build *build,
                                    const char *label, struct offcut_compression how,
                                    bool (*compress)(void *owner), void *owner)
{
    bool quick = how.mode == OFFCUT_COMPRESS_OFF || how.mode == OFFCUT_COMPRESS_FAST;
    offcut_action_open(action, build, label, build->scratch, quick ? OFFCUT_ACTION_UNCACHED : 0);
    offcut_action_setting(action, "mode", how.mode);
    offcut_action_setting(action, "level", (uint64_t)how.level);
    action->make = compress;
    action->owner = owner;
}
